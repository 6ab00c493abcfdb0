"""Queries, and the relational operators that they are made of."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeGuard

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.types import INT64, UNKNOWN
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.sql_types import refuse_lacking
from sqlbaton.local.warehouse.writer.aggregates import AggregateWriter
from sqlbaton.local.warehouse.writer.comparisons import sort_key
from sqlbaton.local.warehouse.writer.outputs import Query, Source
from sqlbaton.local.warehouse.writer.state import Rows, Rules, Writer, inside
from sqlbaton.local.warehouse.writer.values import Named, SortKey, Value, failure, listed, order_by

_MOST_ITERATIONS = 500
_MOST_CHAINED = 64
_LONG_UNION = 1000


def query(node: tree.Query, writer: Writer, keeps_order: bool, is_derived: bool = False) -> Query:
    definitions = [_common_table(each, writer) for each in node.common_tables]
    if keeps_order and not is_derived and _is_long_union(node.input):
        rows = _numbered_union(node.input, writer)
    else:
        rows = writer.rows(node.input)
    values = [writer.value(column.value) for column in node.columns]
    items = [
        writer.define(column, value) for column, value in zip(node.columns, values, strict=True)
    ]
    order = rows.order if keeps_order else ()
    sql = rows.select([*items, *dict.fromkeys(key.sql for key in order)])
    if definitions:
        recursive = "RECURSIVE " * any(each.step for each in node.common_tables)
        sql = f"(WITH {recursive}{', '.join(definitions)} {sql[1:]}"
    return Query(sql, [Named(each.name, writer.columns[each]) for each in node.columns], order)


def chained(branches: Sequence[str], operator: str) -> str:
    """Join the branches of a set operation. Nest a long one evenly, as DuckDB limits depth."""
    if len(branches) <= _MOST_CHAINED or operator.startswith("EXCEPT"):
        return f"({f' {operator} '.join(branches)})"
    half = len(branches) // 2
    halves = [chained(branches[:half], operator), chained(branches[half:], operator)]
    return chained(halves, operator)


def _common_table(table: tree.CommonTable, writer: Writer) -> str:
    name, base = writer.alias(), writer.query(table.query, keeps_order=False).source
    writer.tables[table] = name
    if not table.step:
        return f"{name} AS {base}"
    # The last column counts the iterations. DuckDB would go on until memory ran out.
    step, count = writer.query(table.step, keeps_order=False).source, writer.name(INT64).sql
    fail = failure(
        f"A recursive CTE has reached the maximum number of iterations: {_MOST_ITERATIONS}"
    )
    counted = f"(SELECT *, (SELECT max({count}) + 1 FROM {name}) AS {count} FROM {step})"
    # OFFSET keeps the test from being moved to before the step, which may have no rows.
    test = f"CASE WHEN {count} > {_MOST_ITERATIONS} THEN {fail} ELSE TRUE END"
    again = f"FROM (FROM {counted} OFFSET 0) WHERE {test}"
    return f"{name} AS MATERIALIZED (SELECT *, 0 AS {count} FROM {base} UNION ALL {again})"


def _renamed(source: str, columns: Sequence[tree.Column], writer: Writer) -> Rows:
    return Rows(f"{source} AS {writer.alias()}({', '.join(map(writer.declare, columns))})")


def _scan(node: tree.Scan, writer: Writer) -> Rows:
    if node.as_of:
        raise Unsupported("FOR SYSTEM_TIME AS OF")
    assert isinstance(node.table, Source)
    return _renamed(node.table.sql, node.columns[: len(node.columns) - node.table.lacking], writer)


def _common_scan(node: tree.CommonScan, writer: Writer) -> Rows:
    rows = _renamed(writer.tables[node.table], node.columns, writer)
    if not node.table.step:
        return rows
    return Rows(rows.select([writer.columns[each].sql for each in node.columns]))


def _unnest(node: tree.Unnest, writer: Writer) -> Rows:
    array, position = writer.value(node.element.value), writer.name(INT64).sql
    if node.offset:
        writer.columns[node.offset] = Value(f"({position} - 1)", INT64, is_simple=True)
    names = f"{writer.alias()}({writer.declare(node.element)}, {position})"
    return Rows(f"unnest({array.sql}) WITH ORDINALITY AS {names}", order=[SortKey(position)])


def _table_call(node: tree.TableCall, writer: Writer) -> Rows:
    writer.columns |= {each: writer.value(each.value) for each in node.parameters}
    definitions = [_common_table(each, writer) for each in node.tables]
    with inside(f"function {node.routine.name}"):
        body = writer.query(node.query, keeps_order=False).source
    return Rows(f"(WITH {', '.join(definitions)} FROM {body})" if definitions else body)


def _opaque(node: tree.Opaque, writer: Writer) -> Rows:
    raise Unsupported(node.feature)


def _join(node: tree.Join, writer: Writer) -> Rows:
    left, right = writer.rows(node.left), writer.rows(node.right)
    first = left.whole if left.conditions or not left.source else left.source
    sql = f"{first} {node.kind} JOIN {right.whole}"
    if node.kind != "CROSS":
        sql += f" ON {writer.value(node.condition).sql if node.condition else 'TRUE'}"
    # The elements of an array stay in order, as they do in BigQuery.
    return Rows(
        sql,
        order=[*left.order, *right.order] if isinstance(node.right, tree.Unnest) else (),
        is_join=True,
    )


def _filter(node: tree.Filter, writer: Writer) -> Rows:
    rows = writer.rows(node.input)
    return rows._replace(conditions=(*rows.conditions, writer.value(node.condition).sql))


def _sample(node: tree.Sample, writer: Writer) -> Rows:
    """TABLESAMPLE picks whole blocks, and a table of local size is one block."""
    rows, percent = writer.rows(node.input), writer.value(node.percent).sql
    fail = failure("The percentage of TABLESAMPLE must be from 0 to 100")
    picks_any = f"CASE WHEN {percent} BETWEEN 0 AND 100 THEN {percent} > 0 ELSE {fail} END"
    return rows._replace(conditions=(*rows.conditions, picks_any))


def _compute(node: tree.Compute, writer: Writer) -> Rows:
    calls = AggregateWriter(writer.rows(node.input), writer)
    items = [writer.define(each, _computed(each.value, calls, writer)) for each in node.columns]
    return calls.input.adding(items)


def _computed(value: tree.Expression, calls: AggregateWriter, writer: Writer) -> Value:
    return calls.call(value) if isinstance(value, tree.Aggregation) else writer.value(value)


def _aggregate(node: tree.Aggregate, writer: Writer) -> Rows:
    calls = AggregateWriter(writer.rows(node.input), writer)
    refuse_lacking(*(key.type for key in node.keys))
    if node.sets is None:
        keys = [writer.define(key, writer.value(key.value)) for key in node.keys]
        groups = ", ".join(str(n + 1) for n in range(len(keys))) or "()"
    else:
        # DuckDB would take two keys for one if it found their expressions equal.
        writer.columns |= {key: calls.column(writer.value(key.value)) for key in node.keys}
        keys = [writer.columns[key].sql for key in node.keys]
        sets = (f"({', '.join(writer.columns[key].sql for key in each)})" for each in node.sets)
        groups = f"GROUPING SETS ({', '.join(sets)})"
    items = [
        writer.define(
            each,
            Value("0::BIGINT", INT64)
            if node.sets is None and _is_grouping(each)
            else _computed(each.value, calls, writer),
        )
        for each in node.aggregates
    ]
    items = [*keys, *items] or ["count(*)"]
    return Rows(calls.input.select(items, f" GROUP BY {groups}" * (groups != "()")))


def _is_grouping(column: tree.Column) -> bool:
    return isinstance(column.value, tree.Aggregation) and column.value.name == "GROUPING"


def _sort(node: tree.Sort, writer: Writer) -> Rows:
    rows, items, order = writer.rows(node.input), [], []
    for key in node.keys:
        name = writer.name(UNKNOWN).sql
        sql, direction = sort_key(key, writer.value(key.operands[0]))
        items.append(f"{sql} AS {name}")
        order.append(SortKey(name, direction))
    return rows.adding(items)._replace(order=order)


def _limit(node: tree.Limit, writer: Writer) -> Rows:
    rows, tail = writer.rows(node.input), ""
    for clause, count in (("LIMIT", node.count), ("OFFSET", node.offset)):
        if count and (value := writer.value(count)):
            fail = failure(f"{clause} cannot be NULL or negative")
            is_known = value.constant is not None and value.constant >= 0
            checked = f"CASE WHEN {value.sql} >= 0 THEN {value.sql} ELSE {fail} END"
            tail += f" {clause} {value.constant if is_known else checked}"
    return rows.adding([], order_by(rows.order) + tail)


def _set_operation(node: tree.SetOperation, writer: Writer) -> Rows:
    branches = list(_branches(node, writer))
    if node.operator != "UNION ALL":
        refuse_lacking(*(column.type for column in node.columns))
    return _renamed(chained(branches, node.operator), node.columns, writer)


def _is_long_union(node: tree.Relation) -> TypeGuard[tree.SetOperation]:
    if not isinstance(node, tree.SetOperation) or node.operator != "UNION ALL":
        return False
    return sum(not _is_literal_row(each) for each in node.queries) > _LONG_UNION


def _numbered_union(node: tree.SetOperation, writer: Writer) -> Rows:
    """Number the rows of each group of branches, so that a sort can put the groups in order.

    DuckDB's own way to keep branches in order costs the square of their number. No filter can be
    pushed past the numbering, so this is only for a union whose rows are all read.
    """
    branches = list(_branches(node, writer))
    group, row = writer.name(INT64).sql, writer.name(INT64).sql
    groups = [
        f"(SELECT *, {at} AS {group}, row_number() OVER () AS {row}"
        f" FROM {chained(branches[at : at + _MOST_CHAINED], node.operator)})"
        for at in range(0, len(branches), _MOST_CHAINED)
    ]
    rows = _renamed(chained(groups, node.operator), node.columns, writer)
    return rows._replace(order=[SortKey(group), SortKey(row)])


def _branches(node: tree.SetOperation, writer: Writer) -> Iterator[str]:
    """Write rows of literals as one VALUES, as a union costs DuckDB the square of its length."""
    for is_literal, queries in groupby(node.queries, _is_literal_row):
        if is_literal and node.operator == "UNION ALL":
            rows = (listed(writer.value(c.value) for c in each.columns) for each in queries)
            yield f"(VALUES {', '.join(f'({row})' for row in rows)})"
        else:
            yield from (writer.query(each, keeps_order=False).source for each in queries)


def _is_literal_row(node: tree.Query) -> bool:
    is_literal = all(isinstance(column.value, tree.Literal) for column in node.columns)
    return is_literal and isinstance(node.input, tree.OneRow) and not node.common_tables


def _derived(node: tree.Query, writer: Writer) -> Rows:
    written = query(node, writer, keeps_order=True, is_derived=True)
    return Rows(written.source, order=written.order)


RULES: Rules = {
    tree.OneRow: lambda node, writer: Rows(),
    tree.Scan: _scan,
    tree.CommonScan: _common_scan,
    tree.Unnest: _unnest,
    tree.TableCall: _table_call,
    tree.Opaque: _opaque,
    tree.Join: _join,
    tree.Filter: _filter,
    tree.Compute: _compute,
    tree.Aggregate: _aggregate,
    tree.Sort: _sort,
    tree.Limit: _limit,
    tree.Sample: _sample,
    tree.SetOperation: _set_operation,
    tree.Query: _derived,
}
