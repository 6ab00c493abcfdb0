"""What the planner may ask about the warehouse. No question changes a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from sqlbaton.engine.ports import Column, Grant, Rejected, TableInfo
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sql.references import references


class Definitions(Protocol):
    def table(self, target: Target) -> TableInfo | None: ...

    def routine(self, target: Target) -> str | None: ...


class Inspector(Definitions, Protocol):
    @property
    def project(self) -> str:
        """The project of a name that gives none."""

    def may_have_row_policies(self, target: Target, every_row: str) -> bool:
        """Whether the table may have row access policies."""

    def grants(self, target: Target) -> Sequence[Grant]: ...

    def columns(self, probe: str) -> Sequence[Column] | None:
        """Return the columns of a script's last query, or None if a dry run cannot find them."""


@dataclass(frozen=True)
class Visible:
    """Treats a table that may not be described as a missing one."""

    definitions: Definitions

    def table(self, target: Target) -> TableInfo | None:
        try:
            return self.definitions.table(target)
        except Rejected:
            return None

    def routine(self, target: Target) -> str | None:
        return self.definitions.routine(target)


class Sources(NamedTuple):
    """The tables that SQL reads, directly or through views and routines."""

    tables: dict[Target, TableInfo | None]  # None for a wildcard or a missing table.
    routines: dict[Target, str | None]  # Each one's SQL, which is empty in another language.
    is_complete: bool  # False if it uses a model, or a routine whose definition cannot be read.


def sources_of(sql: str, project: str, dataset: str, inspector: Definitions) -> Sources:
    tables: dict[Target, TableInfo | None] = {}
    routines: dict[Target, str | None] = {}
    unread = [(sql, project, dataset)]
    while unread:
        sql, *defaults = unread.pop()
        for reference in references(sql):
            target, body = Target(*reference.name.within(*defaults)), None
            if reference.is_written or reference.is_temporary:
                continue
            if reference.kind == "table" and target not in tables:
                is_plain = target.schema and "*" not in target.name and "." not in target.name
                tables[target] = table = inspector.table(target) if is_plain else None
                body = table and table.query
            elif reference.kind != "table" and target not in routines:
                is_routine = reference.kind == "routine" and target.schema
                body = routines[target] = inspector.routine(target) if is_routine else None
            if body:
                unread.append((body, target.database, target.schema))
    return Sources(tables, routines, None not in routines.values())
