"""The schemas of the tables that a project reads and does not build."""

from collections.abc import Callable
from typing import NamedTuple

from sqlbaton.googlesql.catalog import TableColumn
from sqlbaton_compiler.model.graph import ColumnDoc
from sqlbaton_compiler.sql.names import Name


class SourceSchema(NamedTuple):
    columns: tuple[TableColumn, ...]
    docs: tuple[ColumnDoc, ...] = ()
    inferred_from: str = ""  # The sample's file, if any column was inferred from its rows.


# Returns None for an unknown table, and raises UserError for an unreadable sample.
Sources = Callable[[Name], SourceSchema | None]


def no_sources(table: Name) -> None:
    return None
