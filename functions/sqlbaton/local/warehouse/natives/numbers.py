"""Arithmetic where DuckDB would overflow early or fall back on floating point."""

from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from fractions import Fraction
from itertools import accumulate, repeat, takewhile

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.literals import EXACT, numeric
from sqlbaton.local.warehouse.natives.registry import native

_ROUNDINGS = {
    "ROUND_HALF_AWAY_FROM_ZERO": ROUND_HALF_UP,
    "ROUND_HALF_EVEN": ROUND_HALF_EVEN,
    # The macros of CEIL, FLOOR and TRUNC pass these names.
    "CEIL()": ROUND_CEILING,
    "FLOOR()": ROUND_FLOOR,
    "TRUNC()": ROUND_DOWN,
}
_LONGEST_RANGE = 2**20
OPERATIONS: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "+": EXACT.add,
    "-": EXACT.subtract,
    "*": EXACT.multiply,
    "/": lambda a, b: EXACT.divide(a, _divisor(a, b)),
    "DIV": lambda a, b: EXACT.divide_int(a, _divisor(a, b)),
    "MOD": lambda a, b: EXACT.remainder(a, _divisor(a, b)),
    "POW": lambda a, b: EXACT.power(a, b) if b else Decimal(1),
    "LOG": lambda a, b: EXACT.divide(EXACT.ln(a), EXACT.ln(b)) if a and b else Decimal("NaN"),
    # These take one operand.
    "ABS": lambda a, _: a.copy_abs(),
    "SIGN": lambda a, _: a.compare(0),
    "SQRT": lambda a, _: EXACT.sqrt(a),
    "CBRT": lambda a, _: EXACT.power(a.copy_abs(), EXACT.divide(1, 3)).copy_sign(a),
    "EXP": lambda a, _: EXACT.exp(a),
    "LN": lambda a, _: EXACT.ln(a),
    "LOG10": lambda a, _: EXACT.log10(a),
}


@native
def float_to_numeric(number: float) -> Decimal:
    return numeric(Decimal(number))


@native
def numeric_multiply(a: Decimal, b: Decimal) -> Decimal:
    return numeric(EXACT.multiply(a, b))


@native
def numeric_divide(a: Decimal, b: Decimal) -> Decimal:
    return numeric(EXACT.divide(a, _divisor(a, b)))


@native
def numeric_operation(name: str, a: Decimal, b: Decimal) -> Decimal:
    return numeric(OPERATIONS[name](a, b))


@native
def numeric_round(number: Decimal, places: int, mode: str) -> Decimal:
    return numeric(rounded(number, places, mode))


def rounded(number: Decimal, places: int, mode: str) -> Decimal:
    if mode not in _ROUNDINGS:
        raise QueryError(f"Invalid rounding mode: {mode}")
    return number.quantize(Decimal(1).scaleb(-max(min(places, 38), -40)), _ROUNDINGS[mode], EXACT)


@native
def float_truncate(number: float, places: int) -> float:
    """Truncate the exact binary value, so 0.21 to two places is 0.2."""
    scale = Fraction(10) ** max(min(places, 400), -400)
    return float(int(Fraction(number) * scale) / scale)


@native
def float_range(first: float, last: float, step: float) -> list[float]:
    """Each element is the one before plus the step, rounding errors and all."""
    if not (last - first) / step <= _LONGEST_RANGE:
        raise QueryError(f"GENERATE_ARRAY({first}, {last}, {step}) produced too many elements")
    sums = accumulate(repeat(step, _LONGEST_RANGE), initial=first)
    return list(takewhile(lambda each: each <= last if step > 0 else each >= last, sums))


@native
def decimal_range(first: Decimal, last: Decimal, step: Decimal) -> list[Decimal]:
    if not step:
        raise QueryError("Sequence step cannot be 0")
    count = (Fraction(last) - Fraction(first)) // Fraction(step) + 1
    if count > _LONGEST_RANGE:
        raise QueryError(f"GENERATE_ARRAY({first}, {last}, {step}) produced too many elements")
    return [EXACT.fma(n, step, first) for n in range(count)]


def _divisor(a: Decimal, b: Decimal) -> Decimal:
    if not b:
        raise QueryError(f"division by zero: {a.normalize():f} / 0")
    return b
