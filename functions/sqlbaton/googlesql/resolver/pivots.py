"""PIVOT and UNPIVOT, as the aggregation and the cross join that they stand for."""

from collections.abc import Iterable

from msgspec import structs

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.origins import is_volatile
from sqlbaton.googlesql.resolver.coercion import coerce, common_type, settle
from sqlbaton.googlesql.resolver.grouping import expression_key
from sqlbaton.googlesql.resolver.names import Entry, Names, Range, row_of, table_names
from sqlbaton.googlesql.resolver.operators import comparison
from sqlbaton.googlesql.resolver.scopes import Aggregations, Rows, Scope
from sqlbaton.googlesql.tree import Column, Expression
from sqlbaton.googlesql.types import BOOL, STRING, UNKNOWN, array_of, settled


def pivot(node: syntax.Pivot, rows: Rows, outer: Scope) -> Rows:
    scope, span = outer.over(rows.names, "PIVOT"), node.span
    subject = tree.computed("", settle(scope.value(node.subject)))
    calls = [_measure(each, scope) for each in node.measures]
    kept = _unused(rows.names, [subject.value, *calls])
    # Every column of a measure sees the same value of each row.
    shared = [subject]
    for call in calls:
        drawn = {each: tree.computed("", each) for each in call.operands if is_volatile(each)}
        call.operands = tuple(tree.reference(drawn[e]) if e in drawn else e for e in call.operands)
        shared += drawn.values()
    keys, measures = [tree.computed(entry.name, entry.at(span)) for entry in kept], []
    for item in node.values:
        value = outer.value(item.value)
        differs = comparison("IS DISTINCT FROM", item.span, tree.reference(subject), value)
        matches = tree.Call(item.span, BOOL, (differs,), name="NOT")
        suffix = item.alias.text if item.alias else _name_of(differs.operands[1], item.value)
        for measure, call in zip(node.measures, calls, strict=True):
            name = f"{measure.alias.text}_{suffix}" if measure.alias else suffix
            name = UNLISTED if suffix == UNLISTED else f"_{name}" if name[:1].isdigit() else name
            measures.append(
                Column(name, call.type, item.span, [structs.replace(call, where=matches)])
            )
    relation = tree.Aggregate(span, tree.Compute(span, rows.relation, shared), keys, measures)
    return Rows(relation, table_names(node.alias.text if node.alias else "", [*keys, *measures]))


def unpivot(node: syntax.Unpivot, rows: Rows, outer: Scope) -> Rows:
    scope, span = outer.over(rows.names, "UNPIVOT"), node.span
    groups, used, seen = [], [], set()
    for columns, label in node.groups:
        for column in columns:
            if (path := tuple(name.text.lower() for name in syntax.names_in(column) or ())) in seen:
                scope.fail("UNPIVOT lists a column twice", Code.DUPLICATE_NAME, column.span)
            seen |= {path} - {()}
        if len(columns) != len(node.value_names):
            message = "Each set of columns in UNPIVOT must match its value columns"
            raise QueryError(message, Code.COLUMN_COUNT, columns[0].span)
        values = [scope.value(column) for column in columns]
        implied = "_".join(name.text for name in map(syntax.implied_name, columns) if name)
        title = outer.value(label) if label else tree.Literal(span, STRING, value=implied)
        names = (name.text for name in (*node.value_names, node.label_name))
        groups.append(row_of(list(zip(names, [*values, title], strict=True)), span))
        used += values
    type = settled(common_type(groups, "UNPIVOT"))
    array = tree.Array(span, array_of(type), tuple(coerce(each, type) for each in groups))
    element = Column("", type, span, [array])
    made = [Entry(name, element, at) for at, (name, _) in enumerate(type.fields)]
    relation: tree.Relation = tree.Join(
        span, "CROSS", rows.relation, tree.Unnest(span, element, None), None
    )
    if not node.keeps_nulls:
        nulls = tuple(tree.Call(span, BOOL, (each.at(span),), name="IS NULL") for each in made[:-1])
        all_null = tree.Call(span, BOOL, nulls, name="AND")
        relation = tree.Filter(span, relation, tree.Call(span, BOOL, (all_null,), name="NOT"))
    entries = [*_unused(rows.names, used), *made]
    return Rows(relation, Names(entries, [Range(node.alias.text, entries)] if node.alias else []))


def _measure(item: syntax.Item, scope: Scope) -> tree.Aggregation:
    aggregations = Aggregations()
    value = scope.but(aggregations=aggregations, no_aggregates="").value(item.value)
    call = aggregations.aggregates[0].value if aggregations.aggregates else None
    if isinstance(value, tree.Reference) and isinstance(call, tree.Aggregation):
        return call
    if not isinstance(value, tree.Unknown):
        message = "A PIVOT expression must be a call of an aggregate function"
        scope.fail(message, Code.INVALID_QUERY, item.span)
    return tree.Aggregation(item.span, UNKNOWN, (value,), name="ANY_VALUE")


def _unused(names: Names, values: Iterable[Expression]) -> list[Entry]:
    """The columns that the operator does not mention."""
    parts = (part for value in values for part in tree.walk(value))
    used = {expression_key(part) for part in parts if isinstance(part, tree.Reference | tree.Field)}
    return [
        e
        for e in names.star
        if e.name == UNLISTED or expression_key(e.at(e.column.span)) not in used
    ]


def _name_of(value: Expression, node: syntax.Node) -> str:
    """The name that BigQuery gives a value's column. UNLISTED if that is not known here."""
    if isinstance(node, syntax.Name):
        return node.text
    while isinstance(value, tree.Cast):
        value = value.operands[0]
    if not isinstance(value, tree.Literal):
        return UNLISTED
    if value.value is None or value.type.kind == "BOOL":
        return str(value.value).upper().replace("NONE", "NULL")
    if value.type.kind in ("DATE", "STRING"):
        return str(value.value).replace("-", "_") if value.type.kind == "DATE" else str(value.value)
    if value.type.kind not in ("INT64", "NUMERIC", "BIGNUMERIC"):
        return UNLISTED
    digits = (
        f"{value.value:f}".rstrip("0").removesuffix(".")
        if value.type.kind != "INT64"
        else str(value.value)
    )
    return digits.replace("-", "minus_").replace(".", "_point_")
