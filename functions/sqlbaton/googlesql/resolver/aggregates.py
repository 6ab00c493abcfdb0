"""Calls of aggregate and window functions. Each becomes a column of the query that it is in."""

from collections.abc import Callable

from msgspec import structs

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.functions import Function
from sqlbaton.googlesql.resolver.coercion import settle
from sqlbaton.googlesql.resolver.expressions import checked_array_of
from sqlbaton.googlesql.resolver.grouping import expression_key
from sqlbaton.googlesql.resolver.overloads import no_signature, resolve_call
from sqlbaton.googlesql.resolver.scopes import Scope, Stage
from sqlbaton.googlesql.tree import Expression
from sqlbaton.googlesql.types import INT64, UNKNOWN, settled

GATHERING = ("ARRAY_AGG", "ARRAY_CONCAT_AGG", "STRING_AGG")
# The arguments that must be the same for every row.
_CONSTANT_ARGUMENTS = {
    **dict.fromkeys(("LAG", "LEAD"), (1, 2)),
    **dict.fromkeys(("NTH_VALUE", "PERCENTILE_CONT", "PERCENTILE_DISC", "STRING_AGG"), (1,)),
    **dict.fromkeys(("APPROX_QUANTILES", "APPROX_TOP_COUNT", "HLL_COUNT.INIT"), (1,)),
    "APPROX_TOP_SUM": (2,),
    "NTILE": (0,),
}
_DISTANCES = ("INT64", "NUMERIC", "BIGNUMERIC", "FLOAT64", "UNKNOWN")


def sort_key(node: syntax.Ordered, value: Expression, scope: Scope) -> tree.SortKey:
    if not value.type.is_orderable:
        message = f"ORDER BY does not support expressions of type {value.type}"
        scope.fail(message, Code.TYPE_MISMATCH, node.span)
    value = settle(value)
    return tree.SortKey(
        node.span, value.type, (value,), descending=node.descending, nulls_first=node.nulls_first
    )


def add_aggregation(
    node: syntax.Call, scope: Scope, call: Callable[[Scope], tree.Call]
) -> Expression:
    """Add a call to its query as a column. `call` resolves the function and its arguments."""
    name, place = str(node.path).upper(), scope.no_windows if node.over else scope.no_aggregates
    if scope.is_in_aggregate and not node.over:
        raise QueryError("Aggregations of aggregations are not allowed", Code.MISPLACED_AGGREGATE)
    if place or not scope.aggregations:
        what = "Window" if node.over else "Aggregate"
        raise QueryError(f"{what} function {name} is not allowed {place}", Code.MISPLACED_AGGREGATE)
    if node.over:
        inner = scope.but(
            no_windows=f"in {name}, which cannot contain another", stage=Stage.BEFORE_WINDOWS
        )
    else:
        inner = scope.but(no_windows="in an aggregate function", is_in_aggregate=name != "GROUPING")
    try:
        aggregation = _with_clauses(node, call(inner), inner)
        _check_distinct_order(aggregation)
    except QueryError as error:
        # Keep the faulty call as an aggregate, or the query would get errors about grouping too.
        scope.report(error.at(node.span))
        aggregation = tree.Aggregation(node.span, UNKNOWN, name=name)
    column = tree.computed("", aggregation)
    (scope.aggregations.windows if node.over else scope.aggregations.aggregates).append(column)
    return tree.reference(column)


def built_in_aggregation(function: Function, node: syntax.Call, scope: Scope) -> Expression:
    name, qualities = function.name, function.qualities
    if "window" in qualities and not node.over:
        message = f"Analytic function {name} cannot be called without an OVER clause"
        raise QueryError(message, Code.INVALID_WINDOW)
    if "unwindowed" in qualities and node.over:
        raise QueryError(f"Function {name} does not support an OVER clause", Code.INVALID_WINDOW)

    def call(inner: Scope) -> tree.Call:
        if name == "COUNT" and [type(each) for each in node.arguments] == [syntax.Star]:
            return tree.Call(node.span, INT64, name=name)
        arguments = [inner.value(each) for each in node.arguments]
        named = {
            str(each.alias and each.alias.text.lower()): inner.value(each.value)
            for each in node.named
        }
        result = resolve_call(function, node.span, arguments, named)
        result.operands, result.type = tuple(map(settle, result.operands)), settled(result.type)
        _check_arguments(node, result)
        if node.over:
            _check_window(function, _specification(node.over, scope))
        return result

    return add_aggregation(node, scope, call)


def _check_arguments(node: syntax.Call, call: tree.Call) -> None:
    name, operands = call.name, call.operands
    if name == "ARRAY_AGG":
        checked_array_of(operands[0].type)
    if name in ("MIN", "MAX", "MIN_BY", "MAX_BY") and not operands[-1].type.is_orderable:
        raise no_signature(name, operands)
    if node.distinct and not all(each.type.is_groupable for each in operands):
        raise QueryError(
            f"DISTINCT cannot compare values of type {operands[0].type}", Code.TYPE_MISMATCH
        )
    if (node.order or node.limit) and name not in GATHERING:
        raise QueryError(f"{name} does not take ORDER BY or LIMIT", Code.INVALID_ARGUMENT)
    for at, operand in enumerate(operands):
        if at in _CONSTANT_ARGUMENTS.get(name, ()) and _varies(operand):
            message = f"Argument {at + 1} of {name} must be constant"
            raise QueryError(message, Code.INVALID_ARGUMENT, operand.span)


def _check_distinct_order(call: tree.Aggregation) -> None:
    keys = [key.operands[0] for key in call.order] if call.distinct else []
    parts = (part for value in (*keys, *call.operands) for part in tree.walk(value, False))
    # Subqueries and unknown expressions cannot be compared, so they are not checked.
    if keys and not any(
        isinstance(p, tree.Subquery) or getattr(p, "type", None) == UNKNOWN for p in parts
    ):
        for key in (
            each for each in keys if expression_key(each) not in map(expression_key, call.operands)
        ):
            message = f"With DISTINCT, {call.name} can be ordered only by its argument"
            raise QueryError(message, Code.INVALID_ARGUMENT, key.span)


def _varies(value: Expression) -> bool:
    if isinstance(value, tree.Unknown | tree.Correlated):
        return False
    return isinstance(value, tree.Reference) or any(map(_varies, value.operands))


def _check_window(function: Function, window: syntax.Window) -> None:
    if "ordered" in function.qualities and not window.order:
        message = f"Window ORDER BY is required for analytic function {function.name}"
        raise QueryError(message, Code.INVALID_WINDOW, window.span)
    if "unframed" in function.qualities and window.frame:
        message = f"Window framing clause is not allowed for analytic function {function.name}"
        raise QueryError(message, Code.INVALID_WINDOW, window.frame.span)


def _with_clauses(node: syntax.Call, call: tree.Call, scope: Scope) -> tree.Aggregation:
    def key(ordered: syntax.Ordered) -> tree.SortKey:
        return sort_key(ordered, scope.value(ordered.value), scope)

    return tree.Aggregation(
        node.span,
        call.type,
        call.operands,
        name=call.name,
        names=call.names,
        distinct=node.distinct,
        nulls=node.nulls,
        having=key(node.having) if node.having else None,
        where=scope.condition(node.where, "WHERE") if node.where else None,
        order=tuple(map(key, node.order)),
        limit=scope.typed(node.limit, INT64, "LIMIT") if node.limit else None,
        over=_over(_specification(node.over, scope), scope) if node.over else None,
    )


def _specification(window: syntax.Window, scope: Scope) -> syntax.Window:
    """Fill in the parts that a window takes from a named one."""
    named = dict(scope.aggregations.named_windows if scope.aggregations else {})
    while name := window.base:
        if not (base := named.pop(name.text.lower(), None)):
            raise QueryError(f"Unrecognized window alias {name.text}", Code.UNKNOWN_NAME, name.span)
        partition, order = window.partition or base.partition, window.order or base.order
        window = structs.replace(
            base,
            span=window.span,
            partition=partition,
            order=order,
            frame=window.frame or base.frame,
        )
    return window


def _over(window: syntax.Window, scope: Scope) -> tree.Over:
    partition = tuple(settle(scope.value(each)) for each in window.partition)
    for key in partition:
        if not key.type.is_groupable:
            message = f"Partitioning by expressions of type {key.type} is not allowed"
            scope.fail(message, Code.TYPE_MISMATCH, key.span)
    order = tuple(sort_key(each, scope.value(each.value), scope) for each in window.order)
    return tree.Over(partition, order, _frame(window.frame, order, scope) if window.frame else None)


def _frame(frame: syntax.Frame, order: tuple[tree.SortKey, ...], scope: Scope) -> tree.Frame:
    start, end, type = frame.start, frame.end, INT64
    sides = ("PRECEDING", "CURRENT", "FOLLOWING")
    is_endless = any(
        not b.distance and b.side == s for b, s in ((start, "FOLLOWING"), (end, "PRECEDING"))
    )
    if is_endless or sides.index(start.side) > sides.index(end.side):
        raise QueryError(
            "A window frame cannot end before it starts", Code.INVALID_WINDOW, frame.span
        )
    if frame.unit == "RANGE" and (start.distance or end.distance):
        if len(order) != 1 or order[0].type.kind not in _DISTANCES:
            message = "A RANGE frame with a distance needs one ORDER BY key, which is a number"
            raise QueryError(message, Code.INVALID_WINDOW, frame.span)
        type = order[0].type
    first, last = (
        tree.Bound(
            b.side, scope.typed(b.distance, type, "The frame's distance") if b.distance else None
        )
        for b in (start, end)
    )
    for distance in filter(None, (first.distance, last.distance)):
        if _varies(distance):
            raise QueryError(
                "A frame's distance must be constant", Code.INVALID_WINDOW, distance.span
            )
    return tree.Frame(frame.unit, first, last)
