"""How SQLBaton tells users what is wrong: the place, the problem and the fix."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

MAX_COMPARISONS = 200_000  # How many names one check may compare to make its suggestions.
MAX_SHOWN_CHARACTERS = 200
_MIN_SIMILARITY = 60  # In percent, for a name to be suggested.


class Location(Struct, frozen=True, omit_defaults=True):
    """A place in a project. `file` is relative to its root; lines and columns count from 1.

    A column counts characters. A range ends just before `end_column`.
    """

    file: str
    line: int | None = None
    column: int | None = None
    source_line: str | None = None
    end_line: int | None = None
    end_column: int | None = None
    approximate: bool = False  # This is only the nearest place that was found. See mapping/.

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


def location_at(file: str, text: str, offset: int) -> Location:
    """Locate a character of a file's text."""
    start = text.rfind("\n", 0, offset) + 1
    line = shown_line(text[start:].partition("\n")[0])
    return Location(file, text.count("\n", 0, start) + 1, offset - start + 1, line)


def shown_line(line: str) -> str:
    """Return as much of a file's line as a diagnostic quotes."""
    return line.rstrip()[:MAX_SHOWN_CHARACTERS]


class Diagnostic(Struct, frozen=True, omit_defaults=True):
    """One thing that is wrong, and what to do about it.

    The `code` names the kind of problem in a few words, such as `unknown-ref`. Programs test the
    code and never the message, so a message may be reworded and a code may not.
    """

    message: str
    fix: str = ""
    at: Location | None = None
    severity: Literal["error", "warning"] = "error"
    code: str = ""

    def __str__(self) -> str:
        lines = [f"{self.at}: " * bool(self.at) + f"{self.severity}: {self.message}"]
        if self.at and self.at.source_line:
            lines.append(f"  {self.at.line} | {self.at.source_line}")
        if self.at and self.at.approximate:
            lines.append("  note: This place is approximate.")
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        return "\n".join(lines)


class UserError(Exception):
    """Something that the user can fix. It is shown as its diagnostics, never as a traceback."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__("\n\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics

    @property
    def code(self) -> str | None:
        """The code of the first diagnostic."""
        return next((each.code for each in self.diagnostics), None)

    def as_prose(self) -> str:
        """The problems and their fixes as sentences, where there is no file to point into."""
        return "\n".join(f"{each.message} {each.fix}".strip() for each in self.diagnostics)


class UsageError(UserError):
    """The command or request is at fault, rather than the project."""

    def __init__(self, field: str, message: str, fix: str = "", *, code: str = "") -> None:
        super().__init__(Diagnostic(message, fix, code=code))
        self.field = field


class SqlFailed(UserError):
    """The warehouse refused some SQL. A line and column in the message count within `sql`."""

    def __init__(self, sql: str, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.sql = sql


class NotFound(UserError):
    """The run or release that was asked for does not exist."""


class Misconfigured(UserError):
    """The installation is at fault, as with a missing permission, rather than the project."""


def did_you_mean(name: str, known: Iterable[str], otherwise: str) -> str:
    """Suggest the known name nearest to a mistaken one, or give the fallback advice."""
    from rapidfuzz import fuzz, process

    close = process.extractOne(
        name, list(known), scorer=fuzz.ratio, processor=str.casefold, score_cutoff=_MIN_SIMILARITY
    )
    return f'Did you mean "{close[0]}"?' if close else otherwise
