"""Compares two results as tables: columns by name, and rows in any order."""

from collections import Counter
from collections.abc import Hashable, Sequence
from decimal import Decimal

from sqlbaton.engine.ports import Row


def unmatched_rows(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    """Return the multiset difference: each row of `others` cancels one equal row."""
    unmatched = Counter(map(_comparable, others))
    left = []
    for row in rows:
        key = _comparable(row)
        unmatched[key] -= 1
        if unmatched[key] < 0:
            left.append(row)
    return left


def column_mismatch(actual: Sequence[Row], expected: Sequence[Row]) -> str | None:
    if not (actual and expected):
        return None
    complaints = []
    for verb, one, other in ("lacks", expected, actual), ("also has", actual, expected):
        known = set(map(str.casefold, other[0]))
        if names := [name for name in one[0] if name.casefold() not in known]:
            complaints.append(f"{verb} {', '.join(names)}")
    return f"The columns differ: the result {' and '.join(complaints)}." if complaints else None


def _comparable(value: object) -> Hashable:
    """As in SQL, 1 equals 1.0 and not TRUE. Unlike in SQL, NULL and NaN equal themselves."""
    match value:
        case dict():
            return frozenset((name.casefold(), _comparable(each)) for name, each in value.items())
        case list() | tuple():
            return tuple(map(_comparable, value))
        case int() | float() | Decimal() if not isinstance(value, bool):
            number = Decimal(str(value))
            return "NaN" if number.is_nan() else number
    return type(value).__name__, str(value)
