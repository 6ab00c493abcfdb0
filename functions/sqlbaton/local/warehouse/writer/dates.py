"""The date and time functions that take a date part, such as MONTH or WEEK(MONDAY).

Each converts its argument to a civil time, which is a DuckDB TIMESTAMP, and the result back.
"""

from collections.abc import Callable, Sequence

from sqlbaton.googlesql.resolver.date_parts import WEEKDAYS
from sqlbaton.googlesql.types import DATE, DATETIME, INT64, INTERVAL, TIME, TIMESTAMP, Type
from sqlbaton.local.warehouse.sql_types import duckdb_type
from sqlbaton.local.warehouse.writer.macros import call
from sqlbaton.local.warehouse.writer.values import Value, constant, once

_WEEKS = {"WEEK": 0, "ISOWEEK": 1, **{f"WEEK({day})": n for n, day in enumerate(WEEKDAYS)}}
_MICROSECONDS = {
    "MICROSECOND": 1,
    "MILLISECOND": 1_000,
    "SECOND": 1_000_000,
    "MINUTE": 60_000_000,
    "HOUR": 3_600_000_000,
}
_DAY = 86_400_000_000
_DAYS = {"DAY": 1, "WEEK": 7}
_MONTHS = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
_EXTRACTED = {
    **{part: f"{part.lower()}({{0}})" for part in ("DAY", "DAYOFYEAR", "ISOYEAR", *_MONTHS)},
    **{part: f"{part.lower()}({{0}})" for part in ("HOUR", "MINUTE", "SECOND")},
    **{
        part: f"((dayofyear({{0}}) + 6 - (dayofweek({{0}}) + {7 - first}) % 7) // 7)"
        for part, first in _WEEKS.items()
    },
    "ISOWEEK": "week({0})",
    "DAYOFWEEK": "(dayofweek({0}) + 1)",
    "MILLISECOND": "(millisecond({0}) % 1000)",
    "MICROSECOND": "(microsecond({0}) % 1000000)",
}


def _civil(moment: Value, zone: Sequence[Value] = ()) -> str:
    if zone:
        return call("DATETIME", moment, *zone).sql
    return (
        f"(DATE '2000-01-01' + {moment.sql})" if moment.type == TIME else f"{moment.sql}::TIMESTAMP"
    )


def _result(civil: str, type: Type) -> Value:
    return Value(f"{civil}::{duckdb_type(type)}", type)


def _counts(amount: Value, part: str) -> tuple[str, str]:
    """Which of an interval's three counts a part adds to, and how much."""
    units = {"microseconds": _MICROSECONDS, "days": _DAYS, "months": _MONTHS}
    return next(
        (name, f"{amount.sql} * {sizes[part]}") for name, sizes in units.items() if part in sizes
    )


def _interval(name: str, amount: Value, part: Value) -> Value:
    unit, count = _counts(amount, part.constant)
    return Value(f"bq_{unit}_in_range({count})", INTERVAL)


def _shift(name: str, moment: Value, amount: Value, part: Value) -> Value:
    unit, count = _counts(amount, part.constant)
    shifted = f"({_civil(moment)} {'+' if name.endswith('ADD') else '-'} to_{unit}({count}))"
    return _result(shifted if moment.type == TIME else f"bq_in_range({shifted})", moment.type)


def _truncated(civil: str, part: str) -> str:
    if part in _WEEKS:
        shift = f"INTERVAL {(8 - _WEEKS[part]) % 7} DAY"
        return f"(date_trunc('week', {civil} + {shift}) - {shift})"
    return f"date_trunc('{part}', {civil})"


def _truncate(name: str, moment: Value, part: Value, *zone: Value) -> Value:
    if zone and part.constant in _MICROSECONDS:
        # Subtract, because a civil time is ambiguous in the hour that daylight saving repeats.
        return call("TRUNCATE CLOCK", moment, *zone, constant(_MICROSECONDS[part.constant], INT64))
    start = _truncated(_civil(moment, zone), part.constant)
    if part.constant in _WEEKS:  # The first week starts before the year 1.
        start = f"bq_in_range({start})"
    return call("TIMESTAMP", Value(start, DATETIME), *zone) if zone else _result(start, moment.type)


def _difference(name: str, last: Value, first: Value, word: Value) -> Value:
    """Count the whole units between two TIMESTAMPs, or the boundaries between other values."""
    end, start, part = _civil(last), _civil(first), word.constant
    if part in _MONTHS or part == "ISOYEAR":
        return Value(f"date_diff('{part}', {start}, {end})", INT64)
    unit = _MICROSECONDS.get(part, _DAY if part == "DAY" else 7 * _DAY)
    if last.type != TIMESTAMP:
        end, start = _truncated(end, part), _truncated(start, part)
    return Value(f"((epoch_us({end}) - epoch_us({start})) // {unit})", INT64)


def _last_day(name: str, moment: Value, word: Value | None = None) -> Value:
    part = word.constant if word else "MONTH"
    longest = 7 if part in _WEEKS else 371 if part == "ISOYEAR" else 31 * _MONTHS[part]
    next_start = _truncated(f"({_truncated(_civil(moment), part)} + INTERVAL {longest} DAY)", part)
    return Value(f"bq_in_range({next_start}::DATE - 1)", DATE)


def _extract(name: str, moment: Value, word: Value, *zone: Value) -> Value:
    if (part := word.constant) in ("DATE", "DATETIME", "TIME"):
        return call(part, moment, *zone)
    subject = moment if moment.type == INTERVAL else Value(_civil(moment, zone), DATETIME)
    return once([subject], lambda given: Value(_EXTRACTED[part].format(given.sql), INT64))


# Each takes the function's name, then its arguments. A step comes as its amount and its part.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{
        f"{kind}_{verb}": function
        for kind in ("DATE", "DATETIME", "TIME", "TIMESTAMP")
        for verb, function in (
            ("ADD", _shift),
            ("SUB", _shift),
            ("TRUNC", _truncate),
            ("DIFF", _difference),
        )
    },
    "EXTRACT": _extract,
    "INTERVAL": _interval,
    "LAST_DAY": _last_day,
}
