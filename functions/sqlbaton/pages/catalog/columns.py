"""The catalog's columns, each with its direct links. The page's script follows the links."""

from collections.abc import Callable, Iterable, Iterator

from sqlbaton.analysis.check import Analysis
from sqlbaton.analysis.flows import ColumnName
from sqlbaton.analysis.lineage import Lineage
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.types import Type, spelled
from sqlbaton.pages.catalog.entries import Tables
from sqlbaton.pages.catalog.model import Column
from sqlbaton_compiler.model.graph import Assertion, Declaration, Relation
from sqlbaton_compiler.sql.names import Name

Path = tuple[str, ...]


def columns_of(analysis: Analysis, tables: Tables) -> list[Column]:
    columns = _Columns(analysis, tables)
    columns.add_columns_named_in_sql()
    columns.link()
    return columns.listed


def known_columns(analysis: Analysis, table: Name) -> list[tuple[Path, Type]]:
    """List a table's columns, each followed by its fields. An assertion stores none."""
    action = analysis.actions_by_table.get(table)
    if isinstance(action, Assertion):
        return []
    is_plain = isinstance(action, Declaration | Relation)
    found = analysis.checked(action.name).columns if action and is_plain else None
    shown = (c for c in found or analysis.table(table).columns if not c.is_hidden)
    return list(_with_fields((c.name, c.type) for c in shown if c.name != UNLISTED))


def _with_fields(
    fields: Iterable[tuple[str, Type]], above: Path = ()
) -> Iterator[tuple[Path, Type]]:
    for name, type in fields:
        if name:
            yield (*above, name), type
            if type.element.kind == "STRUCT":
                yield from _with_fields(type.element.fields, (*above, name))


class _Columns:
    def __init__(self, analysis: Analysis, tables: Tables) -> None:
        self.listed: list[Column] = []
        self._analysis = analysis
        self._tables = tables
        self._lineage = Lineage(analysis)
        self._names: list[ColumnName] = []
        self._positions: dict[ColumnName, int] = {}
        self._open: set[str] = set()
        for table in tables.names:
            self._add_table(table)

    def add_columns_named_in_sql(self) -> None:
        """Add the columns that SQL names in tables without a schema."""
        for action in self._analysis.graph.actions:
            for edge in self._lineage.flows(action).edges:
                for end in (edge.source, edge.target):
                    if end.path and end.table in self._open:
                        self._list_column(end)

    def link(self) -> None:
        starts = range(len(self.listed))
        _visit_reachable(starts, self._link_above)
        _visit_reachable(starts, self._link_below)

    def _add_table(self, table: Name) -> None:
        for path, type in known_columns(self._analysis, table):
            column = self.listed[self._position(ColumnName(str(table), path))]
            column.standing, column.type = "known", spelled(type) or ""
        if is_open := self._analysis.table(table).is_open:
            self._open.add(str(table))
        # The config's description wins over the schema file's.
        for doc in reversed(self._analysis.docs(table)):
            name = ColumnName(str(table), doc.path)
            if is_open or name.key in self._positions:
                column = self._list_column(name)
                column.description = doc.description or column.description
                column.is_guarded |= doc.is_guarded

    def _list_column(self, name: ColumnName) -> Column:
        column = self.listed[self._position(name)]
        if column.standing == "passing":
            column.standing = "named"
        return column

    def _position(self, name: ColumnName) -> int:
        position = self._positions.setdefault(name.key, len(self.listed))
        if position == len(self.listed):
            entry = self._tables.position(name.table)
            self.listed.append(Column(entry, ".".join(name.path) or UNLISTED, "passing"))
            self._names.append(name)
        return position

    def _link_above(self, position: int) -> Iterator[int]:
        name, column = self._names[position], self.listed[position]
        edges = self._lineage.sources_of(name)
        column.sources = tuple((self._position(edge.source), edge.through) for edge in edges)
        column.hidden_above = tuple(dict.fromkeys(self._lineage.hidden_above(name)))
        return (other for other, _ in column.sources)

    def _link_below(self, position: int) -> Iterator[int]:
        name, column = self._names[position], self.listed[position]
        edges = self._lineage.uses_of(name)
        values = (edge for edge in edges if edge.kind == "value")
        column.targets = tuple((self._position(edge.target), edge.through) for edge in values)
        uses = ((self._tables.position(e.target.table), e.kind) for e in edges if e.kind != "value")
        column.decides = tuple(dict.fromkeys(uses))
        column.hidden_below = tuple(dict.fromkeys(self._lineage.hidden_below(name)))
        return (other for other, _ in column.targets)


def _visit_reachable(starts: Iterable[int], visit: Callable[[int], Iterable[int]]) -> None:
    """Visit each start, and each position that a visit returns, once."""
    pending = list(starts)
    seen = set(pending)
    while pending:
        fresh = [other for other in visit(pending.pop()) if other not in seen]
        seen.update(fresh)
        pending += fresh
