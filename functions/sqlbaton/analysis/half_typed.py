"""Repairs SQL that someone is still typing, so that it parses and can be completed."""

from collections import Counter, deque
from collections.abc import Iterator

from sqlbaton.googlesql.errors import CURSOR, Code
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton_compiler.sql.tokens import tokens

# Text to try inserting, just after the cursor or at the first syntax error.
_MISSING = (")", ",", "NULL", "END", "THEN NULL END", "]", "BY NULL", "ON TRUE", "AS STRING")
_MAX_PARSED_CHARACTERS = 400_000  # For all attempts together, since the editor is waiting.
_MAX_EDITS = 8


def repair_at_cursor(head: str, tail: str) -> Iterator[Iterator[str]]:
    """Insert CURSOR between the two halves: first as it is, and then after a comma.

    For each form, yield its repaired versions, which differ in where they close open brackets.
    """
    for comma in ("",) if head.rstrip().endswith(".") else ("", ","):
        yield _repaired_versions(f"{head}{comma}{CURSOR}", tail)


def _repaired_versions(head: str, tail: str) -> Iterator[str]:
    parsed = 0
    for sql in _close_brackets(head, tail):
        for _ in range(_MAX_EDITS):
            if (stop := _first_error(sql)) is None or parsed > _MAX_PARSED_CHARACTERS:
                break
            attempts: list[tuple[tuple[int, int], int, str]] = []
            for attempt in _single_edits(sql, stop):
                attempts.append((_distance(attempt), len(attempts), attempt))
                parsed += len(attempt)
                if attempts[-1][0] == (0, 0):
                    break
            sql = min(attempts)[2]
        yield sql


def _close_brackets(head: str, tail: str) -> list[str]:
    """Close the open brackets at the cursor or at the end. The best parse comes first."""
    missing = min(max(0, _open_brackets(head + tail)), _MAX_EDITS)
    splits = range(missing, -1, -1)
    return sorted((f"{head}{')' * n}{tail}\n{')' * (missing - n)}" for n in splits), key=_distance)


def _open_brackets(sql: str) -> int:
    counts = Counter(token[0] for token in tokens(sql))
    return counts["("] - counts[")"]


def _single_edits(sql: str, stop: int) -> Iterator[str]:
    """Yield the SQL with one insertion or one deleted token, given its first error's offset."""
    after_cursor = sql.index(CURSOR) + len(CURSOR)
    for at in dict.fromkeys((after_cursor, stop)):
        if not sql.startswith(CURSOR, at):
            yield from (f"{sql[:at]}\n{missing}\n{sql[at:]}" for missing in _MISSING)
    yield f"{sql}\nSELECT 1"
    before, after = deque(tokens(sql[:stop]), maxlen=1), next(tokens(sql[stop:]), None)
    spans = [each.span() for each in before] + ([(stop, stop + after.end())] if after else [])
    for start, end in spans:
        if CURSOR not in sql[start:end] and not sql.startswith(f".{CURSOR}", start):
            yield f"{sql[:start]} {sql[end:]}"


def _distance(sql: str) -> tuple[int, int]:
    """Measure how far SQL is from parsing: by unmatched brackets, then by unparsed text."""
    if (stop := _first_error(sql)) is None:
        return 0, 0
    return abs(_open_brackets(sql)), 1 + len(sql[stop:].strip())


def _first_error(sql: str) -> int | None:
    spans = (each.span for each in parse_script(sql).errors if each.code == Code.SYNTAX)
    return next((span.start for span in spans if span), None)
