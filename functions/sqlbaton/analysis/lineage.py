"""Follows a column upstream and downstream through a whole project."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from sqlbaton.analysis.check import Analysis
from sqlbaton.analysis.checking.configs import type_at
from sqlbaton.analysis.checking.jobs import Job
from sqlbaton.analysis.checking.makers import ObjectName, may_have_statements
from sqlbaton.analysis.flows import ColumnName, Edge, Flows, flows_of, join_edges
from sqlbaton.googlesql import tree
from sqlbaton.googlesql.errors import QueryError
from sqlbaton_compiler.model.action_sql import tables_changed
from sqlbaton_compiler.model.errors import UsageError, did_you_mean
from sqlbaton_compiler.model.graph import Action, Assertion, Foreign, Operation, PythonTask, type_of
from sqlbaton_compiler.model.selectors import reversed_edges
from sqlbaton_compiler.sql.names import Name


class Trace(NamedTuple):
    """For each column that a trace reached, its next edges, and opaque steps that may hide more."""

    edges: dict[ColumnName, list[Edge]]
    opaque: dict[ColumnName, list[str]]


class Lineage:
    """The column lineage of a project. An action's SQL is resolved only when a trace reaches it."""

    def __init__(self, analysis: Analysis, follows_counts: bool = True) -> None:
        """Without `follows_counts`, a column is not a source of its own `COUNT`."""
        self._analysis = analysis
        self._follows_counts = follows_counts
        self._flows: dict[str, Flows] = {}
        self._into: dict[str, _Index] = {}
        self._out_of: dict[str, _Index] = {}

    def flows(self, action: Action) -> Flows:
        """Return an action's edges. An assertion stores no values, so each edge is an `assert`."""
        if action.name not in self._flows:
            own = str(self._analysis.name_of(action))
            jobs = self._analysis.jobs(action)
            if not self._follows_counts:
                _remove_counted_columns(jobs)
            found = flows_of(jobs, action.name, own)
            if isinstance(action, Assertion):
                tested = {e.source: e for e in found.edges if e.kind != "value"}
                found = Flows([e._replace(kind="assert") for e in tested.values()], [])
            self._flows[action.name] = found
        return self._flows[action.name]

    def column(self, written: str) -> ColumnName:
        """Find `TABLE.COLUMN`, where the table may lack its project and its dataset."""
        parts = written.replace("`", "").split(".")
        for length in range(len(parts) - 1, 0, -1):
            if tables := self._spellings.get(".".join(parts[:length])):
                return self._column_of(sorted(tables), parts[length:], written)
        advice = "Write TABLE.COLUMN, such as orders.total or shop.orders.address.city."
        if written not in self._spellings:
            advice = did_you_mean(".".join(parts[:-1]), self._spellings, advice)
        message = f'"{written}" names no column of a table that the project builds or reads.'
        raise UsageError("column", message, advice, code="no-such-column")

    def sources_of(self, column: ColumnName) -> list[Edge]:
        """Return the edges that supply a column's values."""
        near = self._edges_into(column)
        return _distinct(_narrow(each, join_edges(each, _identity_edge(column))) for each in near)

    def uses_of(self, column: ColumnName) -> list[Edge]:
        """Return the edges that carry a column's values onward, or use it to decide rows."""
        if column.table not in self._out_of:
            edges = (e for a in self._actions_naming(column.table) for e in self.flows(a).edges)
            self._out_of[column.table] = _Index(edges, column.table, lambda edge: edge.source)
        near = self._out_of[column.table].near(column)
        return _distinct(_narrow(each, join_edges(_identity_edge(column), each)) for each in near)

    def deciders_of(self, table: str) -> list[Edge]:
        """Return the edges of the columns that filter, join, group or order a table's rows."""
        edges = (edge for action in self._writers(table) for edge in self.flows(action).edges)
        return [edge for edge in edges if edge.target.table == table and edge.kind != "value"]

    def upstream(self, column: ColumnName) -> Trace:
        return _trace(column, self.sources_of, lambda edge: edge.source, self.hidden_above)

    def downstream(self, column: ColumnName) -> Trace:
        return _trace(column, self.uses_of, lambda edge: edge.target, self.hidden_below)

    def _edges_into(self, column: ColumnName) -> list[Edge]:
        if column.table not in self._into:
            edges = (e for a in self._writers(column.table) for e in self.flows(a).edges)
            values = (edge for edge in edges if edge.kind == "value")
            self._into[column.table] = _Index(values, column.table, lambda edge: edge.target)
        return self._into[column.table].near(column)

    def hidden_above(self, column: ColumnName) -> Iterator[str]:
        """Yield the opaque steps that may give a column further sources."""
        for action in self._writers(column.table):
            for computed, step in self.flows(action).opaque:
                if computed.table == column.table and join_edges(
                    _identity_edge(computed), _identity_edge(column)
                ):
                    yield step
        for action in self._outputs.get(column.table, ()):
            if isinstance(action, Operation) and self.sources_of(column):
                continue
            if step := self._opaque_step(action):
                yield step

    def hidden_below(self, column: ColumnName) -> Iterator[str]:
        """Yield the opaque steps that may read a column."""
        owner = self._analysis.actions_by_table.get(Name.parse(column.table))
        for name in self._dependents.get(owner.name, ()) if owner else ():
            if step := self._opaque_step(self._analysis.outcomes[name].action):
                yield step

    def _opaque_step(self, action: Action) -> str:
        if isinstance(action, PythonTask | Foreign):
            return f"the {type_of(action)} {action.name}"
        is_dynamic = self._analysis.outcomes[action.name].is_dynamic
        return f"a CALL or EXECUTE IMMEDIATE in {action.name}" * is_dynamic

    def _writers(self, table: str) -> list[Action]:
        """Return the actions that may write a table. A plain query writes only its own table."""
        return [
            action
            for action in self._actions_naming(table)
            if ObjectName("table", Name.parse(table)) in self._analysis.outcomes[action.name].makes
            or may_have_statements(action)
        ]

    def _actions_naming(self, table: str) -> list[Action]:
        name, analysis = Name.parse(table), self._analysis
        actions = dict.fromkeys([*self._makers.get(name, ()), *analysis.readers.get(name, ())])
        return [analysis.outcomes[each].action for each in actions]

    def _column_of(self, tables: list[Name], path: list[str], written: str) -> ColumnName:
        if len(tables) > 1:
            choices = ", ".join(map(str, tables))
            message = f'"{written}" is ambiguous.'
            raise UsageError(
                "column", message, f"Name one of {choices}.", code="ambiguous-selector"
            )
        table = self._analysis.table(tables[0])
        try:
            type_at(table, path)
        except QueryError as error:
            fix = error.fix or f"Its columns are {', '.join(error.known)}."
            raise UsageError("column", f"{error.message}.", fix, code="no-such-column") from None
        fields, spelled = tuple((c.name, c.type) for c in table.columns), []
        for name in path:
            own, type = next(((n, t) for n, t in fields if n.lower() == name.lower()), (name, None))
            spelled.append(own)
            fields = type.element.fields if type else ()
        return ColumnName(str(tables[0]), tuple(spelled))

    @cached_property
    def _spellings(self) -> dict[str, set[Name]]:
        analysis, found = self._analysis, defaultdict(set)
        named = {name: name for name in (*analysis.readers, *self._makers)}
        for name, action in analysis.actions_by_table.items():
            named |= {name: name, action.canonical_target.path.within(analysis.graph.project): name}
        for spelling, name in named.items():
            for start in range(len(spelling)):
                found[".".join(filter(None, spelling[start:]))].add(name)
        return dict(found)

    @cached_property
    def _makers(self) -> dict[Name, list[str]]:
        found = defaultdict(list)
        for name, outcome in self._analysis.outcomes.items():
            for subject in outcome.makes:
                found[subject.name].append(name)
        return dict(found)

    @cached_property
    def _outputs(self) -> dict[str, list[Action]]:
        """For each table, the actions that declare it as an output, whether or not SQL names it."""
        analysis, found = self._analysis, defaultdict[str, list[Action]](list)
        for action in analysis.graph.actions:
            if isinstance(action, PythonTask):
                for table in tables_changed(action, analysis.graph.project):
                    found[str(table.path)].append(action)
            elif isinstance(action, Operation | Foreign):
                found[str(analysis.name_of(action))].append(action)
        return dict(found)

    @cached_property
    def _dependents(self) -> Mapping[str, Iterable[str]]:
        return reversed_edges({a.name: a.dependencies for a in self._analysis.graph.actions})


class _Index:
    """The edges that have one end in a table, indexed by that end's top-level column."""

    def __init__(
        self, edges: Iterator[Edge], table: str, end: Callable[[Edge], ColumnName]
    ) -> None:
        self._by_column: dict[tuple[str, ...], list[Edge]] = defaultdict(list)
        for edge in edges:
            if end(edge).table == table:
                self._by_column[end(edge).key.path[:1]].append(edge)

    def near(self, column: ColumnName) -> list[Edge]:
        if not column.path:
            return [edge for edges in self._by_column.values() for edge in edges]
        return [*self._by_column.get(column.key.path[:1], ()), *self._by_column.get((), ())]


def _remove_counted_columns(jobs: Iterable[Job]) -> None:
    """Turn each `COUNT(column)` into `COUNT(*)`, in place.

    A count of any other expression stays, since `COUNT(NULLIF(x, 1))` tests a value.
    """
    for node in (node for job in jobs for node in job.nodes()):
        if isinstance(node, tree.Aggregation) and node.name in ("COUNT", "APPROX_COUNT_DISTINCT"):
            node.operands = tuple(each for each in node.operands if not _is_column(each))


def _is_column(value: tree.Expression) -> bool:
    while isinstance(value, tree.Field):
        value = value.operands[0]
    return isinstance(value, tree.Reference)


def _identity_edge(column: ColumnName) -> Edge:
    return Edge(column, column, keeps_fields=True)


def _narrow(edge: Edge, part: Edge | None) -> Edge | None:
    """Give an edge the ends of `part`, which names only the fields being traced."""
    return part and edge._replace(source=part.source, target=part.target)


def _distinct(edges: Iterator[Edge | None]) -> list[Edge]:
    found = {(e.source.key, e.target.key, e.kind): e for e in edges if e}
    return [found[key] for key in sorted(found) if key[0] != key[1]]


def _trace(
    start: ColumnName,
    step: Callable[[ColumnName], list[Edge]],
    far_end: Callable[[Edge], ColumnName],
    hidden: Callable[[ColumnName], Iterator[str]],
) -> Trace:
    trace, pending, seen = Trace({}, {}), [start], {start.key}
    for column in pending:  # The loop appends to this list.
        trace.edges[column] = edges = step(column)
        trace.opaque[column] = list(dict.fromkeys(hidden(column)))
        for other in (far_end(edge) for edge in edges if edge.kind == "value"):
            if other.key not in seen:
                seen.add(other.key)
                pending.append(other)
    return trace
