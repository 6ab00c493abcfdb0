"""The FROM clause: tables, subqueries, UNNEST and joins."""

from collections.abc import Sequence

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED, Table, open_table
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.resolver import pivots, table_functions
from sqlbaton.googlesql.resolver.coercion import coerce, common_type, settle, settle_columns
from sqlbaton.googlesql.resolver.expressions import array_operand
from sqlbaton.googlesql.resolver.names import Entry, Names, Range, one_of, table_names
from sqlbaton.googlesql.resolver.operators import as_one_column, comparison
from sqlbaton.googlesql.resolver.overloads import built_in
from sqlbaton.googlesql.resolver.scopes import Rows, Scope
from sqlbaton.googlesql.tree import Column, Expression
from sqlbaton.googlesql.types import BOOL, FLOAT64, INT64, TIMESTAMP, array_of
from sqlbaton_compiler.model.errors import did_you_mean


class Sources:
    """Resolves the items of one FROM clause, or of a pipe operator such as JOIN."""

    def __init__(self, outer: Scope, piped: Rows | None = None) -> None:
        self._outer = outer
        self._piped = piped

    def rows(self, node: syntax.Node, left: Names | None = None) -> Rows:
        """`left` holds the names that an UNNEST may use."""
        try:
            return self._rows(node, left or Names())
        except QueryError as error:
            self._outer.report(error.at(node.span))
            alias = getattr(node, "alias", None)
            return table_functions.opaque("", [], alias.text if alias else "", node.span)

    def _rows(self, node: syntax.Node, left: Names) -> Rows:
        outer = self._outer
        match node:
            case syntax.Table():
                return self._table(node, left)
            case syntax.Join():
                return self._joins(node, left)
            case syntax.Unnest():
                array = array_operand(node.array, outer.over(left, "UNNEST"))
                return _unnest(array, _text(node.alias), node.offset, node.span)
            case syntax.Derived(source=syntax.Query() as query):
                return query_rows(outer.query(query), _text(node.alias))
            case syntax.Derived(source=syntax.Call() as call):
                return table_functions.call(call, _text(node.alias), outer, self.rows)
            case syntax.Pivot():
                return pivots.pivot(node, self.rows(node.input, left), outer)
            case syntax.Unpivot():
                return pivots.unpivot(node, self.rows(node.input, left), outer)
            case syntax.Sample():
                percent = outer.typed(node.percent, FLOAT64, "The size of the sample")
                relation, names = self.rows(node.input, left)
                return Rows(tree.Sample(node.span, relation, percent), names)
            case syntax.Reshaped():
                inputs = [self.rows(node.input, left)] if node.input else []
                return table_functions.opaque(node.feature, inputs, _text(node.alias), node.span)
        assert self._piped
        return self._piped

    def _table(self, node: syntax.Table, left: Names) -> Rows:
        outer, names = self._outer, node.path.names
        name = (node.alias or names[-1]).text
        if len(names) == 1 and (table := outer.tables.get(names[0].text.lower())):
            columns = [Column(c.name, c.type, c.span, [tree.reference(c)]) for c in table.columns]
            scan = tree.CommonScan(node.span, table, columns)
            return Rows(scan, table_names(name, columns, table.query.shape == "value"))
        lateral = outer.over(left, "FROM")
        if len(names) > 1 and any(each.names.range(names[0].text) for each in lateral.outward()):
            path: syntax.Node = names[0]
            for each in names[1:]:
                path = syntax.Dot(Span(node.span.start, each.span.end), path, each)
            return _unnest(array_operand(path, lateral), name, node.offset, node.span)
        rows = table_rows(node, outer)
        if node.offset:
            outer.fail("WITH OFFSET can follow only an array", Code.INVALID_QUERY, node.offset.span)
        return rows

    def _joins(self, last: syntax.Join, lateral: Names) -> Rows:
        joins = [last]
        while isinstance(first := joins[-1].left, syntax.Join):
            joins.append(first)
        rows = self.rows(first, lateral)
        for join in reversed(joins):
            rows = _join(rows, self.rows(join.right, rows.names), join, self._outer)
        return rows


def table_rows(node: syntax.Table, scope: Scope) -> Rows:
    """Read a table of the catalog."""
    try:
        table: Table = scope.context.catalog.table(node.path.parts)
    except QueryError as error:
        if len(node.path.parts) == 1 and not error.fix:
            error.known |= {each.name: "" for each in scope.tables.values()}
            error.fix = did_you_mean(str(node.path), error.known, "")
        scope.report(error.at(node.path.span))
        table = open_table(str(node.path))
    columns = [Column(each.name, each.type, node.path.span, [], table) for each in table.columns]
    pairs = zip(table.columns, columns, strict=True)
    entries = [Entry(column.name, column, None, each.is_hidden) for each, column in pairs]
    as_of = scope.typed(node.as_of, TIMESTAMP, "FOR SYSTEM_TIME AS OF") if node.as_of else None
    name = node.alias.text if node.alias else node.path.names[-1].text
    return Rows(tree.Scan(node.span, table, columns, as_of), Names(entries, [Range(name, entries)]))


def query_rows(query: tree.Query, name: str = "") -> Rows:
    query = as_one_column(settle_columns(query))
    return Rows(query, table_names(name, query.columns, query.shape == "value"))


def _text(alias: syntax.Name | None) -> str:
    return alias.text if alias else ""


def _unnest(array: Expression, name: str, offset: syntax.Name | None, span: Span) -> Rows:
    if array.type.kind not in ("ARRAY", "NULL", "UNKNOWN"):
        message = f"Values referenced in UNNEST must be arrays, not {array.type}"
        raise QueryError(message, Code.TYPE_MISMATCH, array.span)
    array = coerce(array, array_of(INT64)) if array.type.kind == "NULL" else settle(array)
    element = Column(name, array.type.element, span, [array])
    position = Column(offset.text, INT64, offset.span) if offset else None
    names = table_names(name, [element], is_value=True)
    names += Names([Entry(position.name, position)] if position else [])
    return Rows(tree.Unnest(span, element, position), names)


def _join(left: Rows, right: Rows, join: syntax.Join, outer: Scope) -> Rows:
    both = left.names + right.names
    if join.using:
        return _using(left, right, join, outer)
    condition = None
    if join.on:
        condition = outer.over(both, "the ON clause").condition(join.on, "The ON clause")
    elif join.kind != "CROSS" and not isinstance(right.relation, tree.Unnest | tree.Opaque):
        outer.fail("A JOIN must have an ON or USING clause", Code.INVALID_QUERY, join.span)
    return Rows(tree.Join(join.span, join.kind, left.relation, right.relation, condition), both)


def _using(left: Rows, right: Rows, join: syntax.Join, outer: Scope) -> Rows:
    merged, tests = [], []
    for name in join.using:
        a, b = _key(name, left.names, "left", outer), _key(name, right.names, "right", outer)
        value = b if join.kind == "RIGHT" else a
        try:
            tests.append(comparison("=", name.span, a, b))
            if join.kind == "FULL":
                type = common_type([a, b], f"Column {name.text} in USING")
                value = built_in("COALESCE", name.span, coerce(a, type), coerce(b, type))
        except QueryError as error:
            value = outer.report(error.at(name.span))
        merged.append((name.text, value))
    condition = tree.Call(join.span, BOOL, tuple(tests), name="AND")
    relation: tree.Relation = tree.Join(
        join.span, join.kind, left.relation, right.relation, condition
    )
    entries = [_entry(name, value) for name, value in merged]
    both = left.names + right.names
    existing = {entry.column for entry in both.entries}
    if new := [entry.column for entry in entries if entry.column not in existing]:
        relation = tree.Compute(join.span, relation, new)
    keys = {name.text.lower() for name in join.using}
    entries += [entry for entry in both.entries if entry.name.lower() not in keys]
    # The merged column also stands for an array element that has its name.
    ranges = [each for each in both.ranges if not (each.value and each.name.lower() in keys)]
    return Rows(relation, Names(entries, ranges))


def _entry(name: str, value: Expression) -> Entry:
    """The entry of a USING key. It reuses one side's column, so GROUP BY accepts either name."""
    if isinstance(value, tree.Reference):
        return Entry(name, value.column)
    if (
        isinstance(value, tree.Field)
        and value.position is not None
        and isinstance(value.operands[0], tree.Reference)
    ):
        return Entry(name, value.operands[0].column, value.position)
    return Entry(name, tree.computed(name, value))


def _key(name: syntax.Name, names: Names, side: str, outer: Scope) -> Expression:
    found: Sequence[Expression] = [
        e.at(name.span) for e in names.by_name.get(name.text.lower(), ())
    ]
    if not found and (within := names.range(name.text, by_last_part=False)) and within.value:
        found = [within.row(name.span)]
    if not found and (guesses := names.guesses([name])):
        return one_of(guesses)
    if len(found) == 1:
        return found[0]
    problem = "is ambiguous" if found else "not found"
    message = f"Column {name.text} in USING clause {problem} on {side} side of join"
    advice = (
        ""
        if found
        else did_you_mean(name.text, (e.name for e in names.star if e.name != UNLISTED), "")
    )
    code = Code.AMBIGUOUS_NAME if found else Code.UNKNOWN_NAME
    return outer.report(
        QueryError(message, code, name.span, advice).among(() if found else names.types)
    )
