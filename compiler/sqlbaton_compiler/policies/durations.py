"""Reads a duration from sqlbaton.yaml, and reports a bad one at its line."""

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.model.durations import seconds_in
from sqlbaton_compiler.model.errors import Diagnostic


def read_duration(text: str | int | None, part: Part, diagnostics: list[Diagnostic]) -> int | None:
    if text is None:
        return None
    if (seconds := seconds_in(str(text))) is None:
        fix = "Write a number and then s, m, h, d or w, such as 90s, 5m, 1h30m or 2d."
        diagnostics.append(part.fault(f'"{text}" is not a duration.', fix, code="invalid-duration"))
    return seconds
