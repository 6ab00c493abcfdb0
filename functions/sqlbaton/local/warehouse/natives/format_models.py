"""CAST … FORMAT between text and dates or times."""

import re
from calendar import isleap
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.literals import Instant, instant_of, zone_named
from sqlbaton.local.warehouse.natives.registry import native
from sqlbaton.local.warehouse.natives.time_formats import DAYS, MONTHS

_ELEMENT = re.compile(
    r"YYYY|YYY|YY|Y|RRRR|RR|MONTH|MON|MM|DDD|DD|DAY|DY|D|HH24|HH12|HH|MI|SSSSS|SS|FF[1-9]"
    r'|[AP]\.M\.|[AP]M|TZH|TZM|"(?:[^"\\]|\\["\\])*"| +|[-./,\';:]',
    re.IGNORECASE,
)
# For each element: the part of the time that it stands for, and the most digits that it reads.
_PARTS = {
    **{element: ("year", len(element)) for element in ("YYYY", "YYY", "YY", "Y", "RRRR", "RR")},
    **dict.fromkeys(("MONTH", "MON", "MM"), ("month", 2)),
    **{element: ("day", len(element)) for element in ("DDD", "DD")},
    **dict.fromkeys(("DAY", "DY", "D"), ("weekday", 1)),
    **dict.fromkeys(("HH24", "HH12", "HH"), ("hour", 2)),
    **dict.fromkeys(("A.M.", "P.M.", "AM", "PM"), ("meridian", 0)),
    **{f"FF{n}": ("fraction", n) for n in range(1, 10)},
    "MI": ("minute", 2),
    "SS": ("second", 2),
    "SSSSS": ("seconds", 5),
    "TZH": ("zone hour", 2),
    "TZM": ("zone minute", 2),
}
_CALENDAR = {"year", "month", "day", "weekday"}
_ZONE = {"zone hour", "zone minute"}
_CLOCK = {part for part, _ in _PARTS.values()} - _CALENDAR - _ZONE
_PARTS_OF = {"DATE": _CALENDAR, "TIME": _CLOCK, "DATETIME": _CALENDAR | _CLOCK}


@native
def write_by_model(instant: Instant, format: str, zone: str, kind: str) -> str:
    at = instant.astimezone(zone_named(zone))
    return "".join(_written(element, at) for element in _elements(format, kind))


@native
def read_by_model(text: str, format: str, zone: str, kind: str) -> Instant:
    pattern, elements = _reader(format, kind)
    try:
        if match := pattern.fullmatch(text):
            return _instant(dict(zip(elements, match.groups(), strict=True)), zone)
    except (ValueError, OverflowError):
        pass
    raise QueryError(f"Failed to parse '{text}' with the format '{format}'")


@lru_cache(maxsize=256)
def _elements(format: str, kind: str) -> list[str]:
    elements: list[str] = _ELEMENT.findall(format)
    if "".join(elements) != format:
        raise QueryError(f"Cannot find a format element in part of '{format}'")
    for element in elements:
        part, _ = _PARTS.get(element.upper(), ("", 0))
        if part and part not in _PARTS_OF.get(kind, {part}):
            raise QueryError(f"{kind} does not support '{element}'")
    return elements


def _unquoted(element: str) -> str:
    return re.sub(r"\\(.)", r"\1", element[1:-1]) if element[0] == '"' else element


def _written(element: str, at: datetime) -> str:
    name = element.upper()
    part, width = _PARTS.get(name, ("", 0))
    if name in ("MONTH", "MON", "DAY", "DY"):
        word = MONTHS[at.month - 1] if part == "month" else DAYS[at.weekday()]
        word = word if name in ("MONTH", "DAY") else word[:3]
        return (
            word.lower() if element[0].islower() else word if element[1].islower() else word.upper()
        )
    if part == "meridian":
        word = "AP"[at.hour >= 12] + name[1:]
        return word.lower() if element[0].islower() else word
    if part in _ZONE:
        return f"{at:%z}"[:3] if name == "TZH" else f"{at:%z}"[3:5]
    if part == "fraction":
        return f"{at.microsecond:06}000"[:width]
    numbers = {
        "DDD": at.timetuple().tm_yday,
        "D": at.isoweekday() % 7 + 1,
        "SSSSS": (at.hour * 60 + at.minute) * 60 + at.second,
        **dict.fromkeys(("HH", "HH12"), (at.hour - 1) % 12 + 1),
    }
    if not part:
        return _unquoted(element)
    return f"{numbers[name] if name in numbers else getattr(at, part):0{width}}"[-width:]


@lru_cache(maxsize=256)
def _reader(format: str, kind: str) -> tuple[re.Pattern[str], list[str]]:
    pattern, names = "", []
    for element in _elements(format, kind):
        name = element.upper()
        if name not in _PARTS:
            pattern += r"(?:\s+|^|$)" if element.isspace() else re.escape(_unquoted(element))
            continue
        words = {"MONTH": "|".join(MONTHS), "MON": "|".join(month[:3] for month in MONTHS)}
        words |= dict.fromkeys(("A.M.", "P.M."), r"[AP]\.M\.") | dict.fromkeys(
            ("AM", "PM"), "[AP]M"
        )
        digits = rf"{'[-+ ]?' * (name == 'TZH')}\d{{1,{_PARTS[name][1]}}}+"
        pattern += f"((?i:{words.get(name, digits)}))"
        names.append(name)
    parts = [_PARTS[name][0] for name in names]
    is_half_day = "HH" in names or "HH12" in names
    clashes = (
        len(set(parts)) < len(parts),
        "weekday" in parts,
        "DDD" in names and "month" in parts,
        is_half_day != ("meridian" in parts),
        "seconds" in parts and not {"hour", "minute", "second"}.isdisjoint(parts),
    )
    if any(clashes):
        raise QueryError(f"The elements of the format '{format}' do not go together")
    return re.compile(rf"\s*{pattern}\s*", re.ASCII), names


def _instant(found: dict[str, str], zone: str) -> Instant:
    """A missing year or month is the current one. Any other missing part has its least value."""
    now = datetime.now(zone_named(zone))
    parts = {_PARTS[name][0]: (name, text) for name, text in found.items()}
    numbers = {part: int(text) for part, (_, text) in parts.items() if text.isdigit()}
    year = _year(*parts["year"], now.year) if "year" in parts else now.year
    month = numbers.get("month", now.month)
    if "month" in parts and "month" not in numbers:
        month = [each[:3] for each in MONTHS].index(parts["month"][1][:3].title()) + 1
    hour = numbers.get("hour", 0)
    if "meridian" in parts:
        hour = hour % 12 + 12 * (parts["meridian"][1][0] in "Pp") if 1 <= hour <= 12 else 24
    day, days = numbers.get("day", 1), 0
    if "DDD" in found:
        month, day, days = 1, 1, day - 1
    seconds = numbers.get("seconds", 0)
    if not 0 <= days < 365 + isleap(year) or seconds >= 86_400:
        raise ValueError
    fraction = int(parts.get("fraction", ("", ""))[1].ljust(6, "0")[:6])
    civil = datetime(
        year, month, day, hour, numbers.get("minute", 0), numbers.get("second", 0), fraction, UTC
    )
    if not _ZONE.isdisjoint(parts):
        hours = found.get("TZH", "0").strip()
        zone = f"{'+' * hours[0].isdigit()}{hours}:{numbers.get('zone minute', 0):02}"
    return instant_of(civil + timedelta(days, seconds), zone)


def _year(element: str, digits: str, this_year: int) -> int:
    if element == "RR":  # The year within 50 of the nearest turn of a century.
        century = this_year // 100 + (this_year % 100 >= 50) - (int(digits) >= 50)
        return century * 100 + int(digits)
    size = 10 ** len(element)
    return int(this_year // size * size + int(digits))
