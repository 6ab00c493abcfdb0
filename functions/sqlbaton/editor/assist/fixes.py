"""Turns a "Did you mean" into an edit, if the place of the mistaken name is certain."""

import re
from typing import NamedTuple

from sqlbaton.editor.assist.ranges import certain_range
from sqlbaton.editor.assist.regions import region_at
from sqlbaton_compiler.model.errors import Diagnostic, did_you_mean
from sqlbaton_compiler.sql.quoting import quote_if_needed, quote_name

_SUGGESTED = re.compile(r'Did you mean "?([^"\n?]+)"?\?')
_WHOLE_NAME = re.compile(r"(?<!\w)(?:[\w.*/ -]+|`[^`]+`)(?!\w)")
# Other suggestions are keywords, functions and keys, which take no backticks.
_OF_SQL_NAMES = (
    "unknown-name",
    "unknown-field",
    "unknown-table",
    "unknown-guarded-column",
    "stale-description",
)


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


def quick_fix(problem: Diagnostic, text: str) -> Replacement | None:
    suggested = _SUGGESTED.search(problem.fix)
    if not (suggested and problem.at and (span := certain_range(problem, text))):
        return None
    (start, end), right = span, suggested[1]
    written = text[start:end]
    if not _WHOLE_NAME.fullmatch(written) or re.match(r"\w", text[end : end + 1]):
        return None  # The range is not a name. It may be a placeholder that wrote the name.
    if problem.code == "unknown-ref" and right.count(".") > written.count("."):
        # The dataset is a separate argument, so only the name can be corrected here.
        dataset, _, name = right.rpartition(".")
        return (
            Replacement(start, end, name) if f'"{dataset}.{written}"' in problem.message else None
        )
    if "." in written and "." not in right and problem.code in _OF_SQL_NAMES:
        return _in_path(written, right, start)
    if written.startswith("`"):
        return Replacement(start, end, quote_name(right))
    if problem.code in _OF_SQL_NAMES and quote_if_needed(right) != right:
        is_sql = region_at(problem.at.file, text, start).language == "sql"
        # In JavaScript a backtick may end the string.
        return Replacement(start, end, quote_name(right)) if is_sql else None
    return Replacement(start, end, right)


def _in_path(written: str, right: str, start: int) -> Replacement | None:
    """Correct the one part of a dotted path that resembles the suggestion."""
    parts = (part for part in re.finditer(r"\w+", written) if part[0] != right)
    like = [part for part in parts if did_you_mean(part[0], [right], "")]
    if len(like) != 1 or quote_if_needed(right) != right:
        return None
    return Replacement(start + like[0].start(), start + like[0].end(), right)
