"""What SQL can name outside itself: tables, routines and variables."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from sqlbaton.googlesql.types import UNKNOWN, Type

UNLISTED = "*"  # The name of a column that stands for all the unknown columns of a table.


class TableColumn(Struct, frozen=True):
    name: str
    type: Type
    is_hidden: bool = False  # A pseudocolumn, which `*` leaves out.
    default: str = ""  # An expression.


class Table(Struct, frozen=True, eq=False):
    """A table or a view. A catalog may return a subclass that says more."""

    name: str
    columns: tuple[TableColumn, ...]

    @property
    def is_open(self) -> bool:
        """Whether the table may have more columns than those listed."""
        return any(column.name == UNLISTED for column in self.columns)


class UnseenTable(Table, frozen=True, eq=False):
    """A table that is not known to exist, so CREATE TABLE IF NOT EXISTS decides its columns."""


class Parameter(Struct, frozen=True):
    name: str
    type: Type | None  # None for ANY TYPE and ANY TABLE. A table's columns make a STRUCT.
    mode: str = "IN"  # Or OUT, INOUT, TABLE, or NOT AGGREGATE.


class Routine(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="routine"):
    name: str
    kind: str  # FUNCTION, AGGREGATE FUNCTION, TABLE FUNCTION or PROCEDURE. Empty if unknown.
    parameters: tuple[Parameter, ...] = ()
    body: str = ""  # As written, so a JavaScript function's body is a string literal.
    returns: Type | None = None  # A table's columns make a STRUCT.
    language: str = "SQL"
    is_deterministic: bool = False  # As declared, by a routine in another language than SQL.
    libraries: tuple[str, ...] = ()


class Catalog(Protocol):
    """Looks up tables and routines. It raises a QueryError for a name known to be wrong."""

    def table(self, path: Sequence[str]) -> Table: ...

    def routine(self, path: Sequence[str]) -> Routine | None:
        """None means that there is no such routine."""


def open_table(name: str) -> Table:
    """A table whose columns are not known."""
    return Table(name, (TableColumn(UNLISTED, UNKNOWN),))


def with_unlisted(table: Table) -> Table:
    """The same table, which may have other columns too."""
    more = open_table(table.name).columns
    return table if table.is_open else Table(table.name, (*table.columns, *more))


def unknown_routine(name: str) -> Routine:
    """A routine that is taken to exist, and to accept anything."""
    return Routine(name=name, kind="")


class OpenCatalog:
    """A catalog in which every table, and every routine with a qualified name, exists."""

    def table(self, path: Sequence[str]) -> Table:
        return open_table(".".join(path))

    def routine(self, path: Sequence[str]) -> Routine | None:
        return unknown_routine(".".join(path)) if len(path) > 1 else None
