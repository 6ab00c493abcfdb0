"""The catalog of a whole project, which grows as its actions are checked."""

from collections.abc import Mapping

from sqlbaton.analysis.checking.actions import Outcome
from sqlbaton.analysis.checking.catalog import Definition
from sqlbaton.analysis.checking.faults import PSEUDOCOLUMNS
from sqlbaton.analysis.checking.makers import Maker, ObjectName
from sqlbaton.analysis.sources import Sources, SourceSchema
from sqlbaton.googlesql.catalog import (
    Table,
    TableColumn,
    UnseenTable,
    open_table,
    unknown_routine,
    with_unlisted,
)
from sqlbaton.googlesql.resolver.layout import INGESTION_DATE, INGESTION_TIME
from sqlbaton.googlesql.types import STRING
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.sql.names import Name

_OUTSIDE = Maker()
_TYPED = {each.name: each for each in (INGESTION_TIME, INGESTION_DATE)}
_HIDDEN = [_TYPED.get(name) or TableColumn(name, STRING, True) for name in sorted(PSEUDOCOLUMNS)]


class ProjectCatalog:
    def __init__(self, makers: Mapping[ObjectName, Maker], sources: Sources) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.schemas: dict[Name, SourceSchema | None] = {}  # A cache of `schema`.
        self.faults: list[Diagnostic] = []  # The errors of unreadable samples.
        self.unreadable: set[Name] = set()  # The tables of those samples.
        self._makers = makers
        self._sources = sources
        self._tables: dict[Name, Table] = {}

    def maker(self, subject: ObjectName) -> Maker:
        return self._makers.get(subject, _OUTSIDE)

    def find(self, subject: ObjectName, reader: str = "") -> Definition:
        """Return the definition that the action `reader` sees before its own SQL runs."""
        maker = self.maker(subject)
        outcome = None if maker.action == reader else self.outcomes.get(maker.action)
        found = outcome.makes.get(subject) if outcome else None
        if subject.kind == "routine":
            return found if found and not maker.is_contested else unknown_routine(str(subject.name))
        is_unchecked = maker.action not in ("", reader) and not found
        if maker.is_contested or is_unchecked:
            return open_table(str(subject.name))
        table = found if isinstance(found, Table) else self._source_table(subject.name)
        if maker.has_more:
            return with_unlisted(table)
        is_absent = bool(reader) and maker.action == reader and not self.schema(subject.name)
        return UnseenTable(table.name, table.columns) if is_absent else table

    def schema(self, name: Name) -> SourceSchema | None:
        if name not in self.schemas:
            try:
                self.schemas[name] = None if is_metadata(name) else self._sources(name)
            except UserError as error:
                self.schemas[name] = None
                self.faults += error.diagnostics
                self.unreadable.add(name)
        return self.schemas[name]

    def _source_table(self, name: Name) -> Table:
        if name not in self._tables:
            table = open_table(str(name))
            if schema := self.schema(name):
                listed = {column.name.upper() for column in schema.columns}
                possible = listed | ({"_TABLE_SUFFIX"} if name.table[-1:] != "*" else set())
                hidden = (each for each in _HIDDEN if each.name not in possible)
                table = Table(str(name), (*schema.columns, *hidden))
            self._tables[name] = table
        return self._tables[name]


def is_metadata(name: Name) -> bool:
    """Whether BigQuery itself provides the table."""
    return name.table.upper().startswith(("INFORMATION_SCHEMA.", "__TABLES"))
