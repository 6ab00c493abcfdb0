"""The last step of aggregates that DuckDB would compute inexactly. Numbers come as text.

A result that may be NaN goes back as text too, because DuckDB would take that for NULL.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.literals import EXACT
from sqlbaton.local.warehouse.natives.registry import native

_MOST_TOP_VALUES = 100_000


@native
def statistic(name: str, xs: list[str], ys: list[str]) -> str | None:
    """Compute a covariance or a correlation. For a variance, `xs` and `ys` are the same."""
    pairs = [(Fraction(x), Fraction(y)) for x, y in zip(xs, ys, strict=True) if None not in (x, y)]
    count = len(pairs) - (not name.endswith("POP"))
    if count < 1:
        return None
    a, b = zip(*pairs, strict=True)
    if name != "CORR":
        moment = _decimal(_spread(a, b) / count)
        return str(EXACT.sqrt(moment) if name.startswith("STDDEV") else moment)
    scale = EXACT.sqrt(_decimal(_spread(a, a) * _spread(b, b)))
    return str(EXACT.divide(_decimal(_spread(a, b)), scale))


@native
@lru_cache(maxsize=1024)
def percentile_rank(which: str, fraction: str, is_float: bool, count: int) -> int:
    """The rank, from 1, of the row at a percentile, or of the one below or above it."""
    share = _share(fraction, is_float)
    if which == "discrete":
        return max(math.ceil(share * count), 1)
    position = share * max(count - 1, 0)
    return 1 + (math.floor(position) if which == "low" else math.ceil(position))


@native
@lru_cache(maxsize=1024)
def interpolate(*arguments: Any) -> str | None:
    """The value that lies at a percentile, given the two that are nearest to it."""
    low, high, fraction, is_float, count = arguments
    if fraction is None:
        raise QueryError("The percentile cannot be NULL")
    weight = _share(fraction, is_float) * (count - 1) % 1
    if low is None or high is None or not weight:
        return str(low or high) if low or high else None
    if not (math.isfinite(float(low)) and math.isfinite(float(high))):
        return str(float(low) + float(high))
    a, b = (Fraction(float(each) if is_float else each) for each in (low, high))
    return f"{_decimal(a + (b - a) * weight):f}"


@native
def top_totals(identities: list[str], weights: list[str], count: int) -> list[str]:
    """For the values with the greatest totals, give the first position, from 1, and the total."""
    if not 1 <= count <= _MOST_TOP_VALUES:
        raise QueryError(f"The number of values to return must be from 1 to {_MOST_TOP_VALUES}")
    first: dict[str, int] = {}
    totals: dict[int, Decimal | None] = {}
    for at, (identity, text) in enumerate(zip(identities, weights, strict=True), 1):
        total = totals.setdefault(key := first.setdefault(identity, at), None)
        if text is not None:
            if (weight := Decimal(text)).is_nan() or weight < 0:
                raise QueryError("APPROX_TOP_SUM does not take a weight that is negative or NaN")
            totals[key] = EXACT.add(total or 0, weight)
    heaviest = sorted(
        totals.items(), key=lambda each: -1 if each[1] is None else each[1], reverse=True
    )
    return [f"{at} {'' if total is None else f'{total:f}'}" for at, total in heaviest[:count]]


def _spread(xs: Sequence[Fraction], ys: Sequence[Fraction]) -> Fraction:
    products = sum((x * y for x, y in zip(xs, ys, strict=True)), Fraction())
    return products - sum(xs, Fraction()) * sum(ys, Fraction()) / len(xs)


def _decimal(number: Fraction) -> Decimal:
    return EXACT.divide(number.numerator, number.denominator)


def _share(fraction: str, is_float: bool) -> Fraction:
    if not 0 <= float(fraction) <= 1:
        raise QueryError(f"The percentile must be from 0 to 1, not {fraction}")
    return Fraction(float(fraction) if is_float else fraction)
