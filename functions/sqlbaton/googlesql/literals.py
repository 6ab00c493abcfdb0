"""Reads the text of dates, times, decimals, intervals and ranges, as literals and casts do."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache, partial
from typing import Any, NamedTuple, NewType
from zoneinfo import ZoneInfo

from sqlbaton.googlesql.errors import QueryError

Instant = NewType("Instant", datetime)  # A TIMESTAMP. A plain datetime is a DATETIME.

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
EXACT = Context(prec=200, rounding=ROUND_HALF_UP, traps=[])
_DATE = r"(\d{4})-(\d\d?)-(\d\d?)"
_TIME = r"(\d\d?):(\d\d?):(\d\d?)(?:\.(\d{1,6}))?"
_DATETIME = rf"{_DATE}(?:[ Tt]{_TIME})?"
_TIMESTAMP = rf"{_DATE}(?:[ Tt]{_TIME}( ?[+-][\d:]+|[Zz]| [A-Za-z]\S*)?| ([A-Za-z]\S+))?"
_OFFSET = re.compile(r"(?:UTC)?([+-])(\d\d?)(?::?([0-5]\d))?")
_HOUR = 3_600_000_000
# For each part: the separator before it, the index of the Interval field that it adds to, and
# its size in that field's units.
_INTERVAL_PARTS = {
    "YEAR": ("", 0, 12),
    "MONTH": ("-", 0, 1),
    "DAY": (" ", 1, 1),
    "HOUR": (" ", 2, _HOUR),
    "MINUTE": (":", 2, 60_000_000),
    "SECOND": (":", 2, 1_000_000),
}
_INTERVAL_FORMS = [
    *(("YEAR", last) for last in ("SECOND", "MINUTE", "HOUR", "DAY", "MONTH")),
    *(("MONTH", last) for last in ("SECOND", "MINUTE")),
    *((first, "SECOND") for first in ("DAY", "HOUR")),
    ("DAY", "MINUTE"),
]
_ISO_DURATION = re.compile(
    r"P(?=.)(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)W)?(?:(-?\d+)D)?"
    r"(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?\d+(?:[.,]\d*)?)S)?)?",
    re.ASCII,
)


class Interval(NamedTuple):
    months: int = 0
    days: int = 0
    microseconds: int = 0

    def checked(self) -> "Interval":
        """Raise an error if any field is longer than 10,000 years."""
        limits = (120_000, 3_660_000, 87_840_000 * _HOUR)
        for name, count, limit in zip(self._fields, self, limits, strict=True):
            if abs(count) > limit:
                raise QueryError(f"Interval field {name} '{count}' is out of range")
        return self


class Range(NamedTuple):
    """A RANGE value. A bound of None is unbounded."""

    start: Any
    end: Any


@lru_cache(maxsize=1024)
def zone_named(name: str) -> tzinfo:
    if name.upper() in ("UTC", "Z"):
        return UTC
    if (offset := _OFFSET.fullmatch(name)) and int(offset[2]) <= 14:
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-span if offset[1] == "-" else span)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise QueryError(f"Invalid time zone: {name}") from None


def instant_of(civil: datetime, zone: str) -> Instant:
    """Convert a civil time to UTC. If the time occurs twice, BigQuery takes the earlier."""
    return Instant(civil.replace(tzinfo=zone_named(zone)).astimezone(UTC))


def text_to_date(text: str) -> date:
    if match := re.fullmatch(_DATE, text, re.ASCII):
        with suppress(ValueError):
            return date(*map(int, match.groups()))
    raise QueryError(f"Invalid date: '{text}'")


def text_to_datetime(text: str) -> datetime:
    match = re.fullmatch(_DATETIME, text, re.ASCII)
    if civil := match and _civil(*match.groups("0")):
        return civil
    raise QueryError(f"Invalid datetime string '{text}'")


def text_to_time(text: str) -> time:
    match = re.fullmatch(_TIME, text, re.ASCII)
    if civil := match and _civil("1970", "1", "1", *match.groups("0")):
        return civil.time()
    raise QueryError(f"Invalid time string '{text}'")


def text_to_timestamp(text: str, zone: str = "UTC") -> Instant:
    match = re.fullmatch(_TIMESTAMP, text, re.ASCII)
    if match and (civil := _civil(*match.groups("0")[:7])):
        with suppress(QueryError, OverflowError):
            return instant_of(civil, (match[8] or match[9] or zone).strip())
    zone_named(zone)
    raise QueryError(f"Invalid timestamp: '{text}'")


def numeric(number: Decimal) -> Decimal:
    """Round to nine places, half away from zero."""
    rounded = EXACT.quantize(number, Decimal("1e-9"))
    if not rounded.is_finite() or rounded.copy_abs() >= 10**29:
        raise QueryError(f"NUMERIC out of range: {number}")
    return EXACT.plus(rounded)


def bignumeric(number: Decimal) -> Decimal:
    """Round to 38 places. Without its point, the result must fit in 256 bits."""
    rounded = EXACT.quantize(number, Decimal("1e-38"))
    if not rounded.is_finite() or not -(2**255) <= EXACT.scaleb(rounded, 38) < 2**255:
        raise QueryError(f"BIGNUMERIC out of range: {number}")
    return EXACT.plus(rounded)


def text_to_numeric(text: str) -> Decimal:
    return numeric(_decimal(text, "NUMERIC"))


def text_to_bignumeric(text: str) -> Decimal:
    return bignumeric(_decimal(text, "BIGNUMERIC"))


def interval_literal(text: str, first: str, last: str) -> Interval:
    """Read a literal such as INTERVAL '1 2:30' DAY TO MINUTE."""
    if found := _interval(text, first, last):
        return found.checked()
    raise QueryError(f"Invalid INTERVAL value '{text}'")


def text_to_interval(text: str) -> Interval:
    """Read an ISO 8601 duration, or an interval whose parts are clear from the text alone."""
    if iso := _ISO_DURATION.fullmatch(text):
        year, month, week, day, hour, minute = map(int, iso.groups("0")[:6])
        fraction = int(EXACT.scaleb(Decimal((iso[7] or "0").replace(",", ".")), 6))
        clock = (hour * 60 + minute) * 60_000_000 + fraction
        return Interval(year * 12 + month, week * 7 + day, clock).checked()
    form = next((form for form in _INTERVAL_FORMS if _interval(text, *form)), _INTERVAL_FORMS[0])
    return interval_literal(text, *form)


def text_to_range(kind: str, text: str) -> Range:
    """Read text such as `[2026-01-01, UNBOUNDED)`. `kind` is the type of the bounds."""
    match = re.fullmatch(r"\s*\[([^,]*),([^,]*)\)\s*", text)
    if not match:
        raise QueryError(f"Invalid RANGE value '{text}'. It should look like '[start, end)'")
    start, end = (
        None if bound.upper() in ("NULL", "UNBOUNDED") else FROM_TEXT[kind](bound)
        for bound in map(str.strip, match.groups())
    )
    if start is not None and end is not None and start >= end:
        raise QueryError("Range start element must be smaller than range end element")
    return Range(start, end)


def _decimal(text: str, kind: str) -> Decimal:
    if not re.fullmatch(NUMBER, text.strip(), re.ASCII):
        raise QueryError(f"Invalid {kind} value: {text}")
    return EXACT.create_decimal(text.strip())


def _civil(*fields: str) -> datetime | None:
    year, month, day, hour, minute, second = map(int, fields[:6])
    microsecond = int(fields[6].ljust(6, "0"))
    with suppress(ValueError, OverflowError):
        start = datetime(year, month, day, hour, minute)  # noqa: DTZ001
        if second == 60:  # A leap second is the start of the next minute.
            return start + timedelta(minutes=1)
        return start.replace(second=second, microsecond=microsecond)
    return None


def _interval(text: str, first: str, last: str) -> Interval | None:
    names = list(_INTERVAL_PARTS)
    parts = names[names.index(first) : names.index(last) + 1] if {first, last} <= {*names} else []
    pattern = "".join(
        (_INTERVAL_PARTS[part][0] if n else "")
        + ("([+-]?)" if not n or _INTERVAL_PARTS[part][0] == " " else "()")
        + (r"(\d{1,20}(?:\.\d{1,6}0*)?|\.\d{1,6})" if part == "SECOND" else r"(\d{1,20})")
        for n, part in enumerate(parts)
    )
    match = re.fullmatch(pattern, text, re.ASCII)
    if not parts or not match:
        return None
    counts, negative = [0, 0, 0], [False] * 3
    for part, sign, digits in zip(parts, match.groups()[::2], match.groups()[1::2], strict=True):
        _, count, size = _INTERVAL_PARTS[part]
        negative[count] |= sign == "-"
        counts[count] += int(Decimal(digits) * size) * (-1 if negative[count] else 1)
    return Interval(*counts)


FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "BIGNUMERIC": text_to_bignumeric,
    "DATE": text_to_date,
    "DATETIME": text_to_datetime,
    "INTERVAL": text_to_interval,
    "NUMERIC": text_to_numeric,
    "TIME": text_to_time,
    "TIMESTAMP": text_to_timestamp,
    **{
        f"RANGE<{kind}>": partial(text_to_range, kind) for kind in ("DATE", "DATETIME", "TIMESTAMP")
    },
}
