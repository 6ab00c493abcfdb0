"""Aggregate and window functions: the clauses inside their parentheses, and OVER."""

from collections.abc import Sequence

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.origins import is_volatile
from sqlbaton.googlesql.resolver.aggregates import GATHERING
from sqlbaton.googlesql.resolver.grouping import expression_key
from sqlbaton.googlesql.types import BIGNUMERIC, FLOAT64, INT64, NUMERIC, STRING, array_of
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.sql_types import refuse_lacking
from sqlbaton.local.warehouse.writer.casts import cast
from sqlbaton.local.warehouse.writer.comparisons import compare, sort_key, sorted_by
from sqlbaton.local.warehouse.writer.macros import call, choose, expand
from sqlbaton.local.warehouse.writer.state import Rows, Writer, has_subquery
from sqlbaton.local.warehouse.writer.values import (
    Named,
    SortKey,
    Value,
    constant,
    each,
    failure,
    listed,
    order_by,
    struct,
    text,
)

# The functions that this module writes itself.
WITHOUT_MACROS = (
    *GATHERING,
    "PERCENTILE_CONT",
    "PERCENTILE_DISC",
    "APPROX_TOP_COUNT",
    "APPROX_TOP_SUM",
)
_STATISTICS = ("STDDEV", "VAR", "COVAR", "CORR")  # How their names start.


class AggregateWriter:
    """Writes the aggregate or window calls over one input."""

    def __init__(self, input: Rows, writer: Writer) -> None:
        self._input, self._writer = input, writer
        self._arguments: list[str] = []  # Computed first, for each row.
        self._counts: list[str] = []  # Windows that other windows need.

    @property
    def input(self) -> Rows:
        """The input, with the columns that the calls written so far have asked for."""
        return self._input.adding(self._arguments).adding(self._counts)

    def column(self, value: Value, into: list[str] | None = None) -> Value:
        name = self._writer.name(value.type)
        (self._arguments if into is None else into).append(f"{value.sql} AS {name.sql}")
        return name

    def call(self, node: tree.Aggregation) -> Value:
        try:
            return self._call(node)
        except QueryError as error:
            raise error.at(node.span) from None

    def _argument(self, node: tree.Expression) -> Value:
        """Write an argument, as a column of the input where that is needed.

        A macro may evaluate its argument twice, and DuckDB moves an aggregate of only outer
        columns to the outer query.
        """
        value = self._writer.value(node)
        if isinstance(node, tree.Reference | tree.Literal):
            return value
        is_outer = any(isinstance(each, tree.Correlated | tree.Local) for each in tree.walk(node))
        needs_column = (
            (is_outer and value.constant is None) or has_subquery(node) or is_volatile(node)
        )
        return self.column(value) if needs_column else value

    def _keys(self, keys: Sequence[tree.SortKey]) -> list[SortKey]:
        return [sort_key(key, self._argument(key.operands[0])) for key in keys]

    def _call(self, node: tree.Aggregation) -> Value:
        name, arguments = node.name, [self._argument(each) for each in node.operands]
        conditions = [self._argument(node.where).sql] if node.where else []
        window = f" OVER ({self._window(node.over)})" if node.over else ""
        if node.having:
            if name != "ANY_VALUE":
                raise Unsupported(f"HAVING MAX or HAVING MIN in {name}")
            name = "MAX_BY" if node.having.descending else "MIN_BY"
            arguments.append(self._argument(node.having.operands[0]))
        compares_whole = node.distinct or name.startswith("APPROX_")
        refuse_lacking(*(e.type for e in arguments if compares_whole or not e.type.fields))
        if name in GATHERING:
            return self._array_aggregate(node, arguments, conditions, window)
        if name.startswith("PERCENTILE_") and node.over:
            return self._percentile(node, node.over, *arguments)
        over = _filter(conditions) + window
        if name == "COUNT" and not arguments:
            return Value(f"(count(*){over})", INT64)
        if name == "APPROX_QUANTILES" and node.nulls == "RESPECT":
            name = "APPROX_QUANTILES WITH NULLS"
        picks_one = name.startswith("APPROX_TOP_") or (node.distinct and name in ("SUM", "AVG"))
        if picks_one and arguments[0].type.holds("INTERVAL"):
            # A month equals thirty days, and the result would show which of the two was kept.
            raise Unsupported(f"{name} of distinct INTERVAL values")
        if name.startswith("APPROX_TOP_"):
            weight = cast(arguments[1], STRING) if name.endswith("SUM") else text("1")
            name, arguments = "TOP TOTALS", [arguments[0], weight, arguments[-1]]
        elif name.startswith(_STATISTICS) and arguments[0].type != FLOAT64:
            name, arguments = "EXACT STATISTIC", [text(name), *(cast(e, STRING) for e in arguments)]
        if node.names:
            raise Unsupported(f"the function {name} with named arguments")
        match = choose(name, arguments, {})
        if node.distinct and "$distinct" not in match.macro.body:
            raise Unsupported(f"DISTINCT in {node.name}")
        if node.nulls == "RESPECT" and "$nulls" not in match.macro.body and name == node.name:
            raise Unsupported(f"RESPECT NULLS in {name}")
        clauses = {
            "distinct": "DISTINCT" * node.distinct,
            "nulls": "IGNORE NULLS" * (node.nulls == "IGNORE"),
            "over": over,
        }
        result = expand(match, clauses)
        return _top(node, result) if name == "TOP TOTALS" else result

    def _array_aggregate(
        self, node: tree.Aggregation, arguments: list[Value], conditions: list[str], window: str
    ) -> Value:
        element, *others = arguments
        keys = self._keys(node.order) or ([] if node.distinct or window else self._input.order)
        if node.nulls == "IGNORE" or node.name != "ARRAY_AGG":
            conditions = [*conditions, f"{element.sql} IS NOT NULL"]
        # Under DISTINCT, DuckDB sorts only by the very expression that it gathers.
        gathered = keys[0].sql if node.distinct and keys else element.sql
        if (
            node.distinct
            and keys
            and any(
                expression_key(e.operands[0]) != expression_key(node.operands[0])
                for e in node.order
            )
        ):
            raise Unsupported(f"DISTINCT in {node.name} with ORDER BY on something else")
        sql = f"list({'DISTINCT ' * node.distinct}{gathered}{order_by(keys)})"
        sql = f"({sql}{_filter(conditions)}{window})"
        if node.limit:
            count = f"nullif(bq_length({self._writer.value(node.limit).sql}, 'LIMIT'), 0)"
            sql = f"list_slice({sql}, 1, {count})"  # LIMIT 0 gives NULL, as no rows do.
        result = Value(sql, array_of(element.type))
        if node.distinct and keys and element.type == FLOAT64:
            result = each(result, lambda negated: call("-", negated))
        if node.name == "ARRAY_CONCAT_AGG":
            return Value(f"flatten({sql})", node.type)
        return call("STRING_AGG", result, *others) if node.name == "STRING_AGG" else result

    def _percentile(
        self, node: tree.Aggregation, over: tree.Over, value: Value, fraction: Value
    ) -> Value:
        """Take the rows at the two ranks nearest to the percentile. DuckDB's is not exact."""
        window = f"OVER ({self._window(tree.Over(over.partition))})"
        has_nulls, is_discrete = node.nulls == "RESPECT", node.name == "PERCENTILE_DISC"
        count = self.column(
            Value(f"count({'*' if has_nulls else value.sql}) {window}", INT64), self._counts
        )
        place = f"{cast(fraction, STRING).sql}, {fraction.type == FLOAT64}, {count.sql}"
        order = order_by([sorted_by(value, nulls_first=has_nulls)])

        def ranked(which: str) -> Value:
            rank = f"py_percentile_rank('{which}', {place})"
            return Value(f"nth_value({value.sql}, {rank}{order}) {window}", value.type)

        if is_discrete:
            return Value(f"({ranked('discrete').sql})", value.type)
        low, high = (cast(ranked(which), STRING).sql for which in ("low", "high"))
        return cast(Value(f"py_interpolate({low}, {high}, {place})", STRING), value.type)

    def _window(self, over: tree.Over) -> str:
        partition = [self._argument(each) for each in over.partition]
        refuse_lacking(*(each.type for each in partition))
        clauses = [f"PARTITION BY {listed(partition)}"] if partition else []
        frame, measured = over.frame, None
        if frame and frame.unit == "RANGE" and (frame.start.distance or frame.end.distance):
            [key] = over.order
            measured = sort_key(key, _widened(self._argument(key.operands[0])))
        clauses.append(order_by([measured] if measured else self._keys(over.order)))
        if frame:
            start, end = self._bound(frame.start, measured), self._bound(frame.end, measured, True)
            clauses.append(f"{frame.unit} BETWEEN {start} AND {end}")
        return " ".join(clauses)

    def _bound(self, bound: tree.Bound, measured: SortKey | None, is_end: bool = False) -> str:
        """A distance is measured along the key of a RANGE frame, or else in rows."""
        if not bound.distance:
            return "CURRENT ROW" if bound.side == "CURRENT" else f"UNBOUNDED {bound.side}"
        distance = self._writer.value(bound.distance)
        if distance.constant is None or not distance.constant >= 0:
            fail = failure("A window frame's distance cannot be NULL or negative")
            is_valid = compare(">=", cast(distance, FLOAT64), constant(0, FLOAT64))
            sql = f"CASE WHEN {is_valid.sql} THEN {distance.sql} ELSE {fail} END"
            distance = Value(sql, distance.type)
        sql = (_widened(distance) if measured else distance).sql
        if measured and is_end and bound.side == "PRECEDING":
            # Where the distance does not move the key, DuckDB may end the frame at any of the
            # row's peers. It takes a NULL distance to mean the last of them.
            key, way = measured
            sql = f"(CASE WHEN {key} {'+' if 'DESC' in way else '-'} {sql} <> {key} THEN {sql} END)"
        return f"{sql} {bound.side}"


def _filter(conditions: Sequence[str]) -> str:
    return f" FILTER (WHERE {' AND '.join(conditions)})" if conditions else ""


def _widened(number: Value) -> Value:
    """Convert a RANGE frame's key or distance, so that their sum cannot overflow."""
    if number.type == BIGNUMERIC:
        raise Unsupported("a RANGE frame with a distance over BIGNUMERIC")
    if number.type == NUMERIC:
        return Value(f"replace({number.sql}::VARCHAR, '.', '')::HUGEINT", NUMERIC)
    return Value(
        f"{number.sql}::HUGEINT" if number.type == INT64 else f"({number.sql} / 2)", number.type
    )


def _top(node: tree.Aggregation, found: Value) -> Value:
    """Make the result of APPROX_TOP_COUNT or _SUM from the macro's values and totals as text."""
    _, (name, type) = node.type.element.fields

    def entry(pair: Value) -> Value:
        value = Value(f"{pair.sql}[1]", node.operands[0].type)
        return struct(
            [Named("value", value), Named(name, cast(Value(f"{pair.sql}[2]", STRING), type))]
        )

    return each(found, entry)
