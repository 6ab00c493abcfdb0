"""INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Sequence

from sqlbaton.googlesql import statements, syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED, Routine, Table, TableColumn
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.parser.scripts import parse_expression
from sqlbaton.googlesql.resolver import names
from sqlbaton.googlesql.resolver.names import Names
from sqlbaton.googlesql.resolver.outputs import flatten_value_table
from sqlbaton.googlesql.resolver.queries import outermost
from sqlbaton.googlesql.resolver.routines import body_scope
from sqlbaton.googlesql.resolver.scopes import Scope
from sqlbaton.googlesql.resolver.sources import Sources, table_rows
from sqlbaton.googlesql.tree import Expression
from sqlbaton.googlesql.types import NULL, UNKNOWN
from sqlbaton_compiler.model.errors import did_you_mean


def resolve(node: statements.Change, scope: Scope) -> tree.Insert | tree.Change:
    scan, stored = table_rows(node.table, scope)
    assert isinstance(scan, tree.Scan)
    target = _Target(scan, stored, scope)
    if isinstance(node, statements.Insert):
        return target.insert(node)
    source, joined = None, Names()
    if not isinstance(node, statements.Delete) and node.source:
        source, joined = Sources(scope).rows(node.source)
    both = scope.over(stored + joined, "a statement that changes rows")
    if isinstance(node, statements.Merge):
        scopes = {
            "MATCHED": both,
            "NOT MATCHED": scope.over(joined),
            "NOT MATCHED BY SOURCE": scope.over(stored),
        }
        on = both.condition(node.on, "The ON clause")
        clauses = [target.when(each, scopes[each.case]) for each in node.clauses]
        return tree.Change(node.span, "MERGE", scan, source, on, clauses)
    verb = "UPDATE" if isinstance(node, statements.Update) else "DELETE"
    assignments = (
        target.assignments(node.assignments, both) if isinstance(node, statements.Update) else []
    )
    if node.where:
        condition = both.condition(node.where, "The WHERE clause")
    else:
        condition = scope.fail(
            f"{verb} must have a WHERE clause", Code.INVALID_STATEMENT, node.span
        )
    clause = tree.When(node.span, "MATCHED", None, verb, assignments)
    return tree.Change(node.span, verb, scan, source, condition, [clause])


class _Target:
    def __init__(self, scan: tree.Scan, stored: Names, scope: Scope) -> None:
        self._scan, self._stored, self._scope = scan, stored, scope
        self._table: Table = scan.table

    def insert(self, node: statements.Insert) -> tree.Insert:
        listed = self._listed(node.columns)
        columns = [*listed, *self._defaulted(listed)]
        if not node.query:
            rows = [
                self._row(listed, self._values(listed, row, self._scope), row[0].span)
                for row in node.rows
            ]
            return tree.Insert(node.span, self._scan, columns, rows)
        query = flatten_value_table(outermost(node.query, self._scope))
        if UNLISTED not in [*(c.name for c in query.columns), *(c.name for c in listed)]:
            row = self._row(listed, [column.value for column in query.columns], query.span)
            query.columns = [tree.computed(c.name, v) for c, v in zip(columns, row, strict=False)]
        return tree.Insert(node.span, self._scan, columns, [], query)

    def when(self, node: statements.When, scope: Scope) -> tree.When:
        condition = scope.condition(node.condition, "A WHEN condition") if node.condition else None
        assignments = self.assignments(node.assignments, scope)
        if node.verb == "INSERT":
            listed, star = self._listed(node.columns), scope.names.star
            values = (
                self._values(listed, node.row, scope)
                if node.row
                else [e.at(node.span) for e in star]
            )
            if node.row or all(entry.name != UNLISTED for entry in star):
                row = self._row(listed, values, node.span)
                assignments = list(zip([*listed, *self._defaulted(listed)], row, strict=False))
        return tree.When(node.span, node.case, condition, node.verb, assignments)

    def assignments(self, nodes: Sequence[statements.Assignment], scope: Scope) -> tree.Assignments:
        assigned: dict[str, tuple[TableColumn, Expression]] = {}
        for node in nodes:
            try:
                column, fields = self._assigned(node.target)
                [value], key = self._values([column], [node.value], scope), column.name.lower()
                if key in assigned and not fields:
                    message = f"Column {column.name} is assigned more than once"
                    raise QueryError(message, Code.DUPLICATE_NAME)
                old = assigned[key][1] if key in assigned else self._old_value(column, node.span)
                place = f"The value for {fields[-1].text if fields else column.name}"
                assigned[key] = column, _with_field(old, fields, value, place, scope)
            except QueryError as error:
                scope.report(error.at(node.target.span))
        return list(assigned.values())

    def _assigned(self, target: syntax.Node) -> tuple[TableColumn, list[syntax.Name]]:
        """The column, and the path of a field within it."""
        if not (path := syntax.names_in(target)):
            raise QueryError("SET can assign only to a column or a field", Code.INVALID_STATEMENT)
        found = self._stored.find_range(path) if len(path) > 1 else None
        name, *fields = found[1] if found and found[1] else path
        return self._column(name), fields

    def _old_value(self, column: TableColumn, span: Span) -> Expression:
        entries = self._stored.by_name.get(column.name.lower())
        return entries[0].at(span) if entries else tree.Unknown(span, UNKNOWN)

    def _column(self, name: syntax.Name) -> TableColumn:
        columns = self._table.columns
        if found := next((c for c in columns if c.name.lower() == name.text.lower()), None):
            return found
        if not self._table.is_open:
            advice = did_you_mean(name.text, (column.name for column in columns), "")
            message = f"Column {name.text} is not present in table {self._table.name}"
            self._scope.fail(message, Code.UNKNOWN_NAME, name.span, advice)
        return TableColumn(name.text, UNKNOWN)

    def _listed(self, written: Sequence[syntax.Name]) -> list[TableColumn]:
        seen = set()
        for name in written:
            if name.text.lower() in seen:
                self._scope.fail(
                    "INSERT names a column more than once", Code.DUPLICATE_NAME, name.span
                )
            seen.add(name.text.lower())
        return [*map(self._column, written)] or [c for c in self._table.columns if not c.is_hidden]

    def _defaulted(self, listed: Sequence[TableColumn]) -> list[TableColumn]:
        return [each for each in self._table.columns if each.default and each not in listed]

    def _default(self, column: TableColumn, span: Span) -> Expression:
        if not column.default:
            return tree.Literal(span, NULL, value=None)
        routine = Routine(name=f"the default of {column.name}", kind="FUNCTION")
        with body_scope(routine, [], span, self._scope) as inner:
            body = inner.typed(parse_expression(column.default), column.type, "The default")
            return tree.RoutineCall(span, body.type, routine=routine, body=body)
        return tree.Unknown(span, UNKNOWN)

    def _values(
        self, columns: Sequence[TableColumn], nodes: Sequence[syntax.Node], scope: Scope
    ) -> list[Expression]:
        padded = [*columns, *[TableColumn("", UNKNOWN)] * len(nodes)]
        pairs = zip(nodes, padded, strict=False)
        return [
            self._default(c, n.span) if isinstance(n, syntax.Default) else scope.value(n)
            for n, c in pairs
        ]

    def _row(
        self, listed: Sequence[TableColumn], values: list[Expression], span: Span
    ) -> list[Expression]:
        """Coerce the values to the listed columns, and add the defaults of the others."""
        if any(column.name == UNLISTED for column in listed):
            return values
        if len(values) != len(listed):
            message = (
                f"Inserted row has wrong column count; has {len(values)}, expected {len(listed)}"
            )
            self._scope.fail(message, Code.COLUMN_COUNT, span)
            return values
        pairs = zip(listed, values, strict=True)
        given = [
            self._scope.coerced(value, c.type, f"The value for {c.name}") for c, value in pairs
        ]
        return [*given, *(self._default(column, span) for column in self._defaulted(listed))]


def _with_field(
    whole: Expression, path: Sequence[syntax.Name], new: Expression, place: str, scope: Scope
) -> Expression:
    if not path:
        return scope.coerced(new, whole.type, place)
    old = names.field(whole, path[0])
    if whole.type == UNKNOWN:
        return tree.Unknown(new.span, UNKNOWN, (whole, new))
    if not isinstance(old, tree.Field) or old.position is None:
        raise QueryError(
            f"Cannot assign to field {path[0].text} of a value with type {whole.type}",
            Code.TYPE_MISMATCH,
        )
    changed = _with_field(old, path[1:], new, place, scope)
    return tree.WithField(new.span, whole.type, (whole, changed), position=old.position)
