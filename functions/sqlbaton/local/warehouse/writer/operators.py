"""The operators and functions that do not simply evaluate their operands."""

from collections.abc import Callable, Sequence
from itertools import groupby

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.origins import is_volatile
from sqlbaton.googlesql.types import BOOL, COLLATED, FLOAT64
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.writer.comparisons import compare, is_among, joined, negated
from sqlbaton.local.warehouse.writer.macros import call
from sqlbaton.local.warehouse.writer.state import Writer, has_subquery
from sqlbaton.local.warehouse.writer.values import Value, failure, is_finite_constant, once, text

_OVERFLOW = failure("Floating point overflow")
_ARITHMETIC = ("+", "-", "*", "/")
_Step = tree.Expression | tuple[str, int]  # An operand, or an operator and its number of operands.


def _arithmetic(node: tree.Call, writer: Writer) -> Value:
    """Write a whole formula. In floating point, finite operands must give a finite result."""
    steps = _postfix(node)
    leaves = [step for step in steps if isinstance(step, tree.Expression)]
    operands = [writer.value(each) for each in leaves]

    def checked(*given: Value) -> Value:
        result = _computed(steps, given).sql
        unsure = (v for v in given if v.type == FLOAT64 and not is_finite_constant(v))
        finite = (f"isfinite({v.sql})" for v in unsure)
        overflows = " AND ".join([f"NOT isfinite({result})", *dict.fromkeys(finite)])
        return Value(f"CASE WHEN {overflows} THEN {_OVERFLOW} ELSE {result} END", FLOAT64)

    could_overflow = node.type == FLOAT64 and len(leaves) > 1 and not all(map(_is_moderate, leaves))
    return once(operands, checked) if could_overflow else _computed(steps, operands)


def _is_moderate(operand: tree.Expression) -> bool:
    """Whether the operand is known to be far from the greatest and the smallest FLOAT64."""
    if isinstance(operand, tree.Literal):
        return not operand.value or 1e-20 < abs(operand.value) < 1e20
    return isinstance(operand, tree.Cast) and operand.operands[0].type.kind in ("INT64", "NUMERIC")


def _postfix(formula: tree.Expression) -> list[_Step]:
    """Generated SQL has very long sums, so this function does not recurse."""
    steps: list[_Step] = []
    pending = [formula]
    while pending:
        node = pending.pop()
        if isinstance(node, tree.Call) and node.name in _ARITHMETIC and node.type == formula.type:
            steps.append((node.name, len(node.operands)))
            pending += node.operands
        else:
            steps.append(node)
    return steps[::-1]


def _computed(steps: Sequence[_Step], operands: Sequence[Value]) -> Value:
    stack: list[Value] = []
    given = iter(operands)
    for step in steps:
        if isinstance(step, tuple):
            stack[-step[1] :] = [call(step[0], *stack[-step[1] :])]
        else:
            stack.append(next(given))
    return stack[0]


def _case(node: tree.Call, writer: Writer) -> Value:
    *branches, last = node.operands[1 - len(node.operands) % 2 :]

    def chosen(subject: Value | None = None) -> Value:
        tests = [writer.value(each) for each in branches[::2]]
        tests = [compare("=", subject, each) for each in tests] if subject else tests
        pairs = zip(tests, map(writer.value, branches[1::2]), strict=True)
        whens = " ".join(f"WHEN {test.sql} THEN {result.sql}" for test, result in pairs)
        return Value(f"CASE {whens} ELSE {writer.value(last).sql} END", node.type)

    if len(node.operands) % 2:
        return chosen()
    subject = writer.value(node.operands[0])
    if is_volatile(node.operands[0]):  # Evaluate it once, and not for each WHEN.
        return once([subject], chosen, has_subquery(*branches, last))
    return chosen(subject)


def _not(node: tree.Call, writer: Writer) -> Value:
    """DuckDB uses a hash join for IS NOT DISTINCT FROM, but not for NOT (IS DISTINCT FROM)."""
    match node.operands[0]:
        case tree.Call(name="IS DISTINCT FROM", operands=(left, right)):
            return compare("IS NOT DISTINCT FROM", writer.value(left), writer.value(right))
    return negated(writer.value(node.operands[0]))


def _or(node: tree.Call, writer: Writer) -> Value:
    """Write `x = 1 OR x = 2` with IN. DuckDB would do so too, but in quadratic time."""
    conditions: list[Value] = []
    for column, group in groupby(node.operands, _equated_column):
        first, *others = tests = list(group)
        if column and others:
            literals = (writer.value(each.operands[1]) for each in tests)
            conditions.append(is_among(writer.value(first.operands[0]), *literals))
        else:
            conditions += map(writer.value, tests)
    return joined("OR", conditions)


def _equated_column(test: tree.Expression) -> tree.Column | None:
    match test:
        case tree.Call(name="=", operands=(tree.Reference(column=column), tree.Literal())):
            return column
    return None


def _if_error(node: tree.Call, writer: Writer) -> Value:
    if has_subquery(node.operands[0]):
        raise Unsupported(f"a subquery in {node.name}")
    tried, *fallback = map(writer.value, node.operands)
    boxed = f"TRY([{tried.sql}])"  # The list tells a NULL result from a failure.
    if node.name == "ISERROR":
        return Value(f"({boxed} IS NULL)", BOOL)
    return Value(f"coalesce({boxed}, [{fallback[0].sql if fallback else 'NULL'}])[1]", tried.type)


def _type_of(node: tree.Call, writer: Writer) -> Value:
    return text(str(node.operands[0].type).replace(COLLATED.kind, "STRING"))


BY_NAME: dict[str, Callable[[tree.Call, Writer], Value]] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(("IFERROR", "ISERROR", "NULLIFERROR"), _if_error),
    "CASE": _case,
    "NOT": _not,
    "OR": _or,
    "TYPEOF": _type_of,
}
