"""Lengths of time, as sqlbaton.yaml writes them: 90s, 5m, 1h30m, 2d."""

import re

_UNITS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_TERM = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *([wdhms]) *")
_MOST_SECONDS = 100 * 365 * _UNITS["d"]


def seconds_in(text: str) -> int | None:
    """Read a duration. Capitals are refused, since 1M may be meant as a month."""
    text = text.strip()
    if text == "0":
        return 0
    if not text or _TERM.sub("", text):
        return None
    seconds = round(sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text)))
    return seconds if seconds <= _MOST_SECONDS else None


def duration(seconds: float, most_units: int = 4) -> str:
    """Write a duration, with at most `most_units` of its largest units."""
    left = int(seconds)
    counts: list[tuple[int, str]] = []
    for unit in "dhms":
        count, left = divmod(left, _UNITS[unit])
        if count or counts:
            counts.append((count, unit))
    return "".join(f"{count}{unit}" for count, unit in counts[:most_units] if count) or "0s"
