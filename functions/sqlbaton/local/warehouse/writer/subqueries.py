"""Queries used as expressions."""

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.types import BOOL, FLOAT64, array_of
from sqlbaton.local.warehouse.sql_types import refuse_lacking
from sqlbaton.local.warehouse.writer.state import Rules, Writer, has_subquery
from sqlbaton.local.warehouse.writer.values import Value, failure, fields, once, order_by


def _subquery(node: tree.Subquery, writer: Writer) -> Value:
    if node.kind != "IN" and (found := _over_an_array(node.query, writer, node.kind != "EXISTS")):
        return _of_array(node, found)
    query = writer.query(node.query, keeps_order=node.kind == "ARRAY")
    row = query.columns[0].value
    match node.kind:
        case "SCALAR":
            return Value(query.source, node.type)
        case "EXISTS":
            return Value(f"(EXISTS {query.source})", BOOL)
        case "ARRAY":
            elements = f"coalesce(list({row.sql}{order_by(query.order)}), [])"
            return Value(f"(SELECT {elements} FROM {query.source})", node.type)
    refuse_lacking(row.type)
    # DuckDB would find NaN equal to itself, so the subject's NaN gets another spelling.
    subject, candidate = _keys(writer.value(node.operands[0]), "NaN"), _keys(row, "nan")
    return Value(f"(({subject}) IN (SELECT {candidate} FROM {query.source}))", BOOL)


def _over_an_array(query: tree.Query, writer: Writer, needs_values: bool) -> Value | None:
    """The rows of `SELECT … FROM UNNEST(…) WHERE …` as an array. None for any other query.

    Analytics models have hundreds of these, and DuckDB takes seconds to plan so many joins.
    """
    source, [column], tail = query.input, query.columns[:1], ""
    if isinstance(source, tree.Limit) and isinstance(count := source.count, tree.Literal):
        source, tail = source if source.offset else source.input, f"[1 : {count.value}]"
    conditions = [source.condition] if isinstance(source, tree.Filter) else []
    source = source.input if isinstance(source, tree.Filter) else source
    is_plain = not query.common_tables and not has_subquery(column.value, *conditions)
    if not isinstance(source, tree.Unnest) or source.offset or not is_plain:
        return None
    array, element = writer.value(source.element.value).sql, writer.declare(source.element)
    for condition in conditions:
        array = f"list_filter({array}, lambda {element}: {writer.value(condition).sql})"
    value = writer.value(column.value).sql if needs_values else "0"
    rows = f"list_transform(({array}){tail}, lambda {element}: {value})"
    return Value(rows, array_of(column.type))


def _of_array(node: tree.Subquery, rows: Value) -> Value:
    def only(given: Value) -> Value:
        fail = failure("Scalar subquery produced more than one element")
        return Value(
            f"CASE WHEN len({given.sql}) > 1 THEN {fail} ELSE {given.sql}[1] END", node.type
        )

    if node.kind == "SCALAR":
        return once([rows], only)
    whole = f"coalesce({rows.sql}, [])"
    return Value(whole if node.kind == "ARRAY" else f"(len({whole}) > 0)", node.type)


def _keys(value: Value, nan: str) -> str:
    """List what IN compares. A struct gives its fields, so that a NULL in one gives NULL."""
    if value.type.kind == "STRUCT":
        return ", ".join(_keys(part, nan) for _, part in fields(value))
    if value.type == FLOAT64:  # Adding zero turns -0.0 into 0.0.
        return f"replace(({value.sql} + 0)::VARCHAR, 'nan', '{nan}')"
    return value.sql


RULES: Rules = {tree.Subquery: _subquery}
