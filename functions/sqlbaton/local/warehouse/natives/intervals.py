"""INTERVAL values. Each is passed as its counts of months, days and microseconds."""

from calendar import monthrange
from datetime import datetime, timedelta
from fractions import Fraction
from math import isfinite

from sqlbaton.googlesql import literals
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.literals import Interval
from sqlbaton.local.warehouse.natives.registry import native

_DAY = 86_400_000_000
_MONTH = 30 * _DAY


@native
def text_to_interval(text: str) -> list[int]:
    return list(literals.text_to_interval(text))


@native
def interval_to_text(counts: list[int]) -> str:
    months, days, microseconds = counts
    seconds, fraction = divmod(abs(microseconds), 1_000_000)
    calendar = f"{'-' * (months < 0)}{abs(months) // 12}-{abs(months) % 12} {days}"
    clock = f"{'-' * (microseconds < 0)}{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}"
    return f"{calendar} {clock}" + (f".{fraction:06}".removesuffix("000") if fraction else "")


def interval_to_iso(interval: Interval) -> str:
    """Write an ISO 8601 duration, which is how JSON holds an interval."""
    years, months = _divided(interval.months, 12)
    hours, rest = _divided(interval.microseconds, 3_600_000_000)
    minutes, rest = _divided(rest, 60_000_000)
    seconds = f"{'-' * (rest < 0)}{abs(rest) // 10**6}.{abs(rest) % 10**6:06}".rstrip(
        "0"
    ).removesuffix(".")
    calendar = "".join(
        f"{n}{unit}" for n, unit in zip((years, months, interval.days), "YMD", strict=True) if n
    )
    clock = "".join(
        f"{n}{unit}" for n, unit in zip((hours, minutes, rest and seconds), "HMS", strict=True) if n
    )
    return f"P{calendar}{'T' * bool(clock)}{clock}" if calendar or clock else "P0Y"


@native
def interval_scaled(counts: list[str], multiplier: float, divisor: int) -> list[int] | None:
    """What is left of a month goes to the days, and what is left of a day to the time."""
    if counts[0] is None:
        return None
    if not divisor or not isfinite(multiplier):
        raise QueryError("Interval overflow" if divisor else "division by zero")
    months, days, microseconds = (int(each) * Fraction(multiplier) / divisor for each in counts)
    days += (months - int(months)) * 30
    microseconds += (days - int(days)) * _DAY
    return list(Interval(int(months), int(days), int(microseconds)).checked())


@native
def interval_justified(counts: list[int], unit: str) -> list[int]:
    months, days, microseconds = counts
    if unit == "HOURS":
        days, microseconds = _divided(days * _DAY + microseconds, _DAY)
    elif unit == "DAYS":
        months, days = _divided(months * 30 + days, 30)
    else:
        months, rest = _divided(months * _MONTH + days * _DAY + microseconds, _MONTH)
        days, microseconds = _divided(rest, _DAY)
    return list(Interval(months, days, microseconds).checked())


@native
def bucket_start(moment: datetime, width: list[int], origin: datetime) -> datetime:
    months, days, microseconds = width
    if min(width) < 0 or sum(map(bool, width)) != 1:
        raise QueryError("A bucket's width must be positive, and in one of months, days and time")
    if not months:
        step = timedelta(days, microseconds=microseconds)
        return origin + (moment - origin) // step * step
    count = ((moment.year - origin.year) * 12 + moment.month - origin.month) // months * months
    start = _months_after(origin, count)
    return start if start <= moment else _months_after(origin, count - months)


def _months_after(origin: datetime, count: int) -> datetime:
    year, month = divmod(origin.year * 12 + origin.month - 1 + count, 12)
    if year < 1:
        raise OverflowError
    return origin.replace(year, month + 1, min(origin.day, monthrange(year, month + 1)[1]))


def _divided(number: int, size: int) -> tuple[int, int]:
    """Like divmod, but the quotient and the remainder both have the number's sign."""
    whole = int(Fraction(number, size))
    return whole, number - whole * size
