"""FORMAT_DATE, PARSE_DATE and the like. DuckDB lacks some elements and misreads others."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.literals import Instant, instant_of, zone_named
from sqlbaton.local.warehouse.natives.registry import native

_ELEMENT = re.compile(r"%(?:E[\d*]+[SYf]|[-EO]?.)", re.DOTALL)
MONTHS = ["January", "February", "March", "April", "May", "June", "July", "August"]
MONTHS += ["September", "October", "November", "December"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_REMEMBERED = 16_384  # A column holds few distinct dates.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SHORTHANDS = {
    "%c": "%a %b %e %H:%M:%S %Y",
    "%D": "%m/%d/%y",
    "%F": "%E4Y-%m-%d",
    "%h": "%b",
    "%n": "\n",
    "%R": "%H:%M",
    "%r": "%I:%M:%S %p",
    "%T": "%H:%M:%S",
    "%t": "\t",
    "%X": "%H:%M:%S",
    "%x": "%m/%d/%y",
}
_OF_CLOCK, _OF_CALENDAR, _OF_ZONE = "HIklMPpSfRrTX", "AaBbCdeGgjmQUuVWwYyDFhxc", "Zz"
_FOREIGN = {
    "DATE": _OF_CLOCK + _OF_ZONE + "cs",
    "TIME": _OF_CALENDAR + _OF_ZONE,
    "DATETIME": _OF_ZONE,
}


def _offset_name(at: datetime) -> str:
    """BigQuery names a zone by its offset, such as UTC-8 or UTC+0530, and never as PST."""
    offset = f"{at:%z}"[:5]
    if not offset.endswith("00"):
        return f"UTC{offset}"
    return f"UTC{int(offset[:3]):+}".removesuffix("+0")


_WRITERS: dict[str, Callable[[datetime], object]] = {
    "%": lambda at: "%",
    "A": lambda at: DAYS[at.weekday()],
    "a": lambda at: DAYS[at.weekday()][:3],
    "B": lambda at: MONTHS[at.month - 1],
    "b": lambda at: MONTHS[at.month - 1][:3],
    "C": lambda at: f"{at.year // 100:02}",
    "e": lambda at: f"{at.day:2}",
    "E4Y": lambda at: f"{at.year:04}",
    "Ez": lambda at: f"{at:%z}"[:3] + ":" + f"{at:%z}"[3:5],
    "G": lambda at: at.isocalendar().year,
    "g": lambda at: f"{at.isocalendar().year % 100:02}",
    "k": lambda at: f"{at.hour:2}",
    "l": lambda at: f"{(at.hour - 1) % 12 + 1:2}",
    "P": lambda at: "am" if at.hour < 12 else "pm",
    "p": lambda at: "AM" if at.hour < 12 else "PM",
    "Q": lambda at: (at.month + 2) // 3,
    "s": lambda at: (at - _EPOCH) // timedelta(seconds=1),
    "Y": lambda at: at.year,
    "Z": _offset_name,
}
_READERS = {
    **dict.fromkeys("CdegHIklMmSUVWy", r"\s*\d\d?+"),
    **dict.fromkeys("Aa", "|".join(f"{day[:3]}(?:{day[3:]})?+" for day in DAYS)),
    **dict.fromkeys("Bb", "|".join(f"{month[:3]}(?:{month[3:]})?+" for month in MONTHS)),
    **dict.fromkeys("Pp", "[ap]m"),
    **dict.fromkeys("uwQ", r"\d"),
    **dict.fromkeys(("z", "Ez"), r"Z|[+-]\d\d?(?::?\d\d)?"),
    **dict.fromkeys(("Y", "G", "E4Y"), r"\s*\d{1,4}+"),
    "E*S": r"\d\d?+(?:\.\d+)?",
    "j": r"\d{1,3}+",
    "s": r"-?\d+",
    "Z": r"\S+",
}


@native
@lru_cache(maxsize=_REMEMBERED)
def format_civil(kind: str, format: str, civil: datetime) -> str:
    return _written(kind, format, civil.replace(tzinfo=UTC))


@native
def format_instant(format: str, instant: Instant, zone: str) -> str:
    return _written("TIMESTAMP", format, instant.astimezone(zone_named(zone)))


@native
@lru_cache(maxsize=_REMEMBERED)
def parse_civil(kind: str, format: str, text: str) -> datetime:
    return _read(kind, format, text)[0]


@native
def parse_instant(format: str, text: str, zone: str) -> Instant:
    civil, own_zone = _read("TIMESTAMP", format, text)
    return instant_of(civil, own_zone or zone)


def _written(kind: str, format: str, at: datetime) -> str:
    def element(match: re.Match[str]) -> str:
        code = match[0][1:]
        if code[-1] in _FOREIGN.get(kind, ""):
            return match[0]
        if match[0] in _SHORTHANDS:
            return _written(kind, _SHORTHANDS[match[0]], at)
        if code[0] == "-":
            return _written(kind, f"%{code[1:]}", at).lstrip("0 ") or "0"
        if code in _WRITERS:
            return str(_WRITERS[code](at))
        if len(code) > 2 and code[-1] in "Sf":
            digits = f"{at.microsecond:06}"
            places = len(digits.rstrip("0")) if "*" in code else int(code[1:-1])
            fraction = digits.ljust(places, "0")[:places]
            if code[-1] == "f":
                return fraction or "0" * ("*" in code)
            return f"{at.second:02}.{fraction}".removesuffix(".")
        return at.strftime(f"%{code[-1]}") if code[-1] in "dHIjMmSUuVWwyz" else match[0]

    return _ELEMENT.sub(element, format)


@lru_cache(maxsize=256)
def _reader(kind: str, format: str) -> tuple[re.Pattern[str], list[str]]:
    spelled_out = _ELEMENT.sub(lambda match: _SHORTHANDS.get(match[0], match[0]), format)
    pattern, codes = "", []
    for piece in re.findall(rf"{_ELEMENT.pattern}|\s+|.", spelled_out, re.DOTALL):
        code = re.sub(r"^E\d+S$", "E*S", piece[1:])
        if piece.isspace() or not code or code == "%":
            pattern += r"\s*+" if piece.isspace() else re.escape(piece[0])
        elif code in _READERS and code[-1] not in _FOREIGN.get(kind, ""):
            pattern += f"((?i:{_READERS[code]}))"
            codes.append(code)
        else:
            raise QueryError(f"Invalid format: {piece} is not allowed for the {kind} type")
    return re.compile(rf"\s*+{pattern}\s*", re.ASCII), codes


def _read(kind: str, format: str, text: str) -> tuple[datetime, str | None]:
    pattern, codes = _reader(kind, format)
    try:
        if match := pattern.fullmatch(text):
            found = dict(zip(codes, match.groups(), strict=True))
            if "s" in found:
                return (_EPOCH + timedelta(seconds=int(found["s"]))).replace(tzinfo=None), "UTC"
            civil = datetime.combine(_date(found), datetime.min.time()) + _time_of_day(found)
            return civil, _last(found, "z", "Ez", "Z")
    except (ValueError, OverflowError):
        pass
    raise QueryError(f'Failed to parse input string "{text}" with the format "{format}"')


def _last(found: dict[str, str], *codes: str) -> str | None:
    """The text of whichever of these elements came last in the format."""
    return next((found[code] for code in reversed(found) if code in codes), None)


def _date(found: dict[str, str]) -> date:
    year = int(_last(found, "Y", "E4Y") or 1970)
    if "y" in found or "C" in found:
        short = int(found.get("y", 0))
        year = int(found.get("C", 20 if short < 69 else 19)) * 100 + short
    weekday = _weekday(found)
    if iso_year := _last(found, "G", "g"):
        full = int(iso_year) + (0 if "G" in found else 2000 if int(iso_year) < 69 else 1900)
        return date.fromisocalendar(full, int(found.get("V", 1)), (weekday or 0) + 1)
    if "j" in found:
        day = date(year, 1, 1) + timedelta(int(found["j"]) - 1)
        return day if day.year == year else date(year, 1, 0)
    if (week := _last(found, "U", "W")) and not _last(found, "d", "e"):
        if int(week) > 53:
            raise ValueError(week)
        opens = 6 if "U" in found else 0
        first = date(year, 1, 1)
        into_week = 0 if weekday is None else (weekday - opens) % 7
        return first + timedelta((opens - first.weekday()) % 7 + 7 * (int(week) - 1) + into_week)
    month = _last(found, "m", "B", "b") or str(3 * int(found.get("Q", 1)) - 2)
    names = [name[:3] for name in MONTHS]
    number = names.index(month[:3].title()) + 1 if month.isalpha() else int(month)
    return date(year, number, int(_last(found, "d", "e") or 1))


def _weekday(found: dict[str, str]) -> int | None:
    """Monday is 0."""
    day = _last(found, "A", "a", "u", "w")
    if day is None:
        return None
    return (
        [name[:3] for name in DAYS].index(day[:3].title()) if day.isalpha() else (int(day) - 1) % 7
    )


def _time_of_day(found: dict[str, str]) -> timedelta:
    hour, minute = int(_last(found, "H", "k") or 0), int(found.get("M", 0))
    if twelve := _last(found, "I", "l"):
        afternoon = (_last(found, "p", "P") or "").lower() == "pm"
        hour = int(twelve) % 12 + 12 * afternoon if 1 <= int(twelve) <= 12 else 24
    whole, _, fraction = (_last(found, "S", "E*S") or "0").partition(".")
    if hour > 23 or minute > 59 or int(whole) > 60:
        raise ValueError
    microseconds = int(fraction[:6].ljust(6, "0")) if int(whole) < 60 else 0
    return timedelta(hours=hour, minutes=minute, seconds=int(whole), microseconds=microseconds)
