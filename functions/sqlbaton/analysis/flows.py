"""The column lineage of one action. lineage.py joins the actions' edges together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from sqlbaton.analysis.checking.faults import InSql
from sqlbaton.analysis.checking.jobs import NEW_ROWS, Job
from sqlbaton.googlesql import statements, syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED, Table
from sqlbaton.googlesql.origins import VARIABLES, FieldPath, Origin, provenance
from sqlbaton.googlesql.types import Type

Kind = Literal["value", "filter", "join", "group", "order", "assert"]

_ANY_FIELD = "\0"  # A made-up field. It reaches an origin only if the struct is passed on whole.
_DEEPEST_PATH = 16


class ColumnName(NamedTuple):
    """A column or a field within it. An empty path means all of the table's unknown columns."""

    table: str
    path: FieldPath

    def __str__(self) -> str:
        return ".".join([self.table, *(self.path or [UNLISTED])])

    @property
    def key(self) -> "ColumnName":
        return ColumnName(self.table, tuple(name.lower() for name in self.path))


class Edge(NamedTuple):
    """A column's effect on a table. Any kind except `value` decides rows and has no target path."""

    source: ColumnName
    target: ColumnName
    kind: Kind = "value"
    action: str = ""
    keeps_fields: bool = False  # Each field of the source becomes that field of the target.
    through: str = ""  # An opaque step on the way, which makes the edge only a possibility.
    skips: frozenset[str] = frozenset()  # The known columns, which an empty path excludes.
    place: InSql | None = None


class Flows(NamedTuple):
    edges: list[Edge]
    opaque: list[tuple[ColumnName, str]]  # Each column that an opaque step computes, and the step.


def join_edges(first: Edge, second: Edge) -> Edge | None:
    """Join two edges into one, if the first's target overlaps the second's source."""
    made, read = first.target.key.path, second.source.key.path
    shared = min(len(made), len(read))
    below_made, below_read = second.source.path[shared:], first.target.path[shared:]
    if made[:shared] != read[:shared]:
        return None
    if not shared and (set(read[:1]) & first.skips or set(made[:1]) & second.skips):
        return None
    source = first.source._replace(path=first.source.path + below_made * first.keeps_fields)
    target = second.target._replace(path=second.target.path + below_read * second.keeps_fields)
    if max(len(source.path), len(target.path)) > _DEEPEST_PATH:
        return None
    keeps_fields = first.keeps_fields and second.keeps_fields
    through, skips = first.through or second.through, first.skips | second.skips
    return Edge(
        source, target, second.kind, second.action, keeps_fields, through, skips, second.place
    )


def flows_of(jobs: Sequence[Job], action: str, own_table: str) -> Flows:
    """Return the edges between permanent tables, joined across temporary tables and variables."""
    edges: dict[object, Edge] = {}
    opaque: dict[tuple[ColumnName, str], None] = {}
    for job in jobs:
        reader = _JobFlows(job, action, own_table)
        for edge in reader.permanent_edges():
            edges.setdefault(edge[:3], edge)
        opaque |= dict.fromkeys(reader.opaque)
    return Flows(list(edges.values()), list(opaque))


class _JobFlows:
    def __init__(self, job: Job, action: str, own_table: str) -> None:
        self.opaque: list[tuple[ColumnName, str]] = []
        self._job, self._action, self._own_table = job, action, own_table
        self._edges: list[Edge] = []
        self._deciding: list[tuple[str, Origin, Kind]] = []
        self._written: dict[str, None] = {}
        for statement, trees in job.resolution.statements:
            if table := self._statement(statement, trees):
                self._written[table] = None
                self._deciding += [
                    (table, *each) for root in trees for each in _deciding_columns(root)
                ]

    def permanent_edges(self) -> Iterator[Edge]:
        into: dict[str, list[Edge]] = defaultdict(list)
        for edge in self._edges:
            into[edge.target.table].append(edge)
        permanent = list(filter(_is_permanent, self._written))
        pending = [edge for table in permanent for edge in into[table]]
        for table, origin, kind in self._deciding:
            targets = [table] if _is_permanent(table) else permanent
            pending += [self._edge(origin, ColumnName(each, ()), kind) for each in targets]
        temporary_opaque, seen = (
            [each for each in self.opaque if not _is_permanent(each[0].table)],
            set(),
        )
        self.opaque = [each for each in self.opaque if _is_permanent(each[0].table)]
        for edge in pending:  # The loop appends to this list.
            if edge[:3] in seen:
                continue
            seen.add(edge[:3])
            if _is_permanent(edge.source.table):
                yield edge
                continue
            pending += filter(None, (join_edges(each, edge) for each in into[edge.source.table]))
            for column, step in temporary_opaque if edge.kind == "value" else ():
                if column.table == edge.source.table and join_edges(Edge(column, column), edge):
                    self.opaque.append((edge.target, step))

    def _statement(self, node: syntax.Node, trees: list[tree.Node]) -> str:
        """Record the edges of a statement. Return the table that it writes, or ""."""
        last = trees[-1] if trees else None
        match node, last:
            case statements.Create(head=head), tree.Query(columns=columns):
                return self._write(self._table(head.path), ((c.name, c) for c in columns))
            case statements.Create(head=head, original=syntax.Table(path=path)), _:
                return (
                    self._copy(self._table(path), self._table(head.path))
                    if node.copies_rows
                    else ""
                )
            case statements.Alter(
                path=path, actions=[statements.Alteration(verb="RENAME TO") as to]
            ), _:
                renamed = self._job.table_named([*path.parts[:-1], to.new_name])
                return self._copy(self._table(path), renamed)
            case _, tree.Insert() as insert:
                return self._write(insert.target.table.name, _inserted_columns(insert))
            case _, tree.Change(target=target, clauses=clauses):
                assigned = (each for clause in clauses for each in clause.assignments)
                values = ((column.name, tree.computed("", value)) for column, value in assigned)
                return self._write(target.table.name, values)
            case statements.Declare() | statements.Set(), tree.Expression() as value:
                names = (name.text.lower() for name in node.names)
                return self._write(VARIABLES.name, ((n, tree.computed(n, value)) for n in names))
            case statements.For(name=name), tree.Query(columns=columns):
                for column in columns:
                    self._value(ColumnName(VARIABLES.name, (name.text, column.name)), column)
                return VARIABLES.name
        return ""

    def _table(self, path: syntax.Path) -> str:
        name = self._job.table_named(path.parts)
        return self._own_table if name == NEW_ROWS else name

    def _write(self, table: str, values: Iterable[tuple[str, tree.Column]]) -> str:
        listed = list(values)
        known = frozenset(name.lower() for name, _ in listed)
        for name, column in listed:
            path = () if name == UNLISTED else (name,)
            self._value(ColumnName(table, path), column, skips=frozenset() if path else known)
        return table

    def _copy(self, source: str, target: str) -> str:
        names = ColumnName(source, ()), ColumnName(target, ())
        self._edges.append(Edge(*names, "value", self._action, keeps_fields=True))
        return target

    def _value(
        self, target: ColumnName, column: tree.Column, skips: frozenset[str] = frozenset()
    ) -> None:
        place = InSql(self._job.sql, column.span)
        for path, origins, kept, steps in _split_fields(column, (), column.type):
            part = target._replace(path=target.path + path)
            self.opaque += [(part, step) for step in steps]
            for origin in origins:
                edge = self._edge(origin, part, "value")
                keeps_fields = origin in kept
                self._edges.append(
                    edge._replace(keeps_fields=keeps_fields, skips=edge.skips | skips, place=place)
                )

    def _edge(self, origin: Origin, target: ColumnName, kind: Kind) -> Edge:
        skips = frozenset() if origin.path else _known_columns(origin.table)
        source = ColumnName(origin.table.name, origin.path)
        return Edge(source, target, kind, self._action, through=origin.through, skips=skips)


def _split_fields(
    column: tree.Column, path: FieldPath, type: Type
) -> Iterator[tuple[FieldPath, list[Origin], set[Origin], list[str]]]:
    """Split a struct into its fields, unless the value is another struct passed on whole.

    Yield each part's path, its origins, the origins that keep their fields, and its opaque steps.
    """
    origins, steps = provenance(column, path)
    kept: set[Origin] = set()
    if type.element.kind in ("STRUCT", "UNKNOWN"):
        deeper, _ = provenance(column, (*path, _ANY_FIELD))
        kept = {o._replace(path=o.path[:-1]) for o in deeper if o.path[-1:] == (_ANY_FIELD,)}
    fields = type.element.fields
    if fields and all(name for name, _ in fields) and not (origins and kept == origins):
        for name, of in fields:
            yield from _split_fields(column, (*path, name), of)
    else:
        yield path, sorted(origins, key=str), kept, sorted(steps)


def _inserted_columns(insert: tree.Insert) -> Iterator[tuple[str, tree.Column]]:
    names = [column.name for column in insert.columns]
    for row in insert.rows:
        yield from ((n, tree.computed(n, value)) for n, value in zip(names, row, strict=False))
    columns = insert.query.columns if insert.query else []
    if UNLISTED in names:  # The table's columns are unknown, so assume the query's names.
        yield from ((column.name or UNLISTED, column) for column in columns)
    elif any(column.name == UNLISTED for column in columns):
        sources = tuple(map(tree.reference, columns))
        any_of = tree.Unknown(insert.span, columns[0].type, sources, feature="unknown columns")
        yield from ((name, tree.computed(name, any_of)) for name in names)
    else:
        yield from zip(names, columns, strict=False)


def _deciding_columns(root: tree.Node) -> Iterator[tuple[Origin, Kind]]:
    """Yield the columns that decide a statement's rows, each with the kind of its use."""
    for node in tree.walk(root):
        for kind, values in _conditions(node):
            origins = {origin for value in values for origin in provenance(value)[0]}
            yield from ((origin, kind) for origin in sorted(origins, key=str))


def _conditions(node: tree.Node) -> Iterator[tuple[Kind, Iterable[tree.Column | tree.Expression]]]:
    match node:
        case tree.Filter() | tree.When() if node.condition:
            yield "filter", [node.condition]
        case tree.Join() | tree.Change() if node.condition:
            is_join = isinstance(node, tree.Join) or node.source
            yield "join" if is_join else "filter", [node.condition]
        case tree.Unnest():
            yield "join", [node.element]
        case tree.Aggregate():
            yield "group", node.keys
        case tree.Sort():
            yield "order", node.keys
        case tree.SetOperation() if node.operator.startswith("EXCEPT"):
            yield "filter", [column for query in node.queries[1:] for column in query.columns]
        case tree.Aggregation():
            yield "filter", filter(None, (node.where, node.having))
            yield "group", node.over.partition if node.over else ()
            yield "order", (*node.order, *(node.over.order if node.over else ()))


def _known_columns(table: Table) -> frozenset[str]:
    return frozenset(column.name.lower() for column in table.columns)


def _is_permanent(table: str) -> bool:
    return "." in table
