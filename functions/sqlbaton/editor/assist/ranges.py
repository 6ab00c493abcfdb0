"""The characters that a problem is about."""

import re
from collections.abc import Iterator

from sqlbaton.editor.assist.mentions import mentions_in
from sqlbaton.editor.assist.regions import code_of
from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.sqlx.config_items import Item, config_of, name_under
from sqlbaton_compiler.sqlx.js_lexer import JsLexer

# The name at fault in a message. SQLBaton puts it in double quotes, and V8 has its own forms.
_NAMED = re.compile(
    r""""([^"\n]+)" | ([\w$.]+)\ is\ not\ (?:defined|a\ function) | '([^'\n]+)'""", re.VERBOSE
)
_TOKEN = re.compile(r"\$\{[^\n]*?\}|`[^`\n]*`|[\w.]+|[^\n]?")
_OF_PLACEHOLDERS = ("-placeholder", "-ref", "javascript-error", "javascript-limit")
_JINJA_TAG = re.compile(r"(\{[{%][^{}]*+\})")
_YAML_COMMENT = re.compile(r"(?<!\S)#.*")
_KEY_AND_COLUMN = re.compile(r'(\w+) names "')
_LINES_OF_A_CALL = 6  # JavaScript gives a call's first line, and its argument may be further on.


def offset_of(text: str, line: int, column: int = 1) -> int:
    start = len(text) - len(text.split("\n", line - 1)[-1])
    return min(start + column - 1, _end_of_line(text, start))


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def location_of(path: str, text: str, start: int, end: int) -> Location:
    return Location(path, *line_and_column(text, start), None, *line_and_column(text, end))


def span_of(at: Location, text: str) -> tuple[int, int]:
    """Return a place's range or, if it has no end, its word or its line."""
    start = offset_of(text, at.line or 1, at.column or 1)
    if at.end_line and at.end_column:
        return start, offset_of(text, at.end_line, at.end_column)
    if at.column and (token := _TOKEN.match(text, start)):
        return token.span()
    line = text[start : _end_of_line(text, start)].rstrip()
    return start + len(line) - len(line.lstrip()), start + len(line)


def range_of(problem: Diagnostic, text: str) -> tuple[int, int]:
    """Return the range to mark. If the problem has only a line, search it for the faulty name."""
    if span := certain_range(problem, text):
        return span
    at = problem.at or Location("")
    start, end = span_of(at, text)
    if at.column:
        return start, end
    is_of_ref = problem.code.endswith("-ref")
    for source in (_code(at.file, text), "" if is_of_ref else text) if at.line else ():
        for name in _names_in(problem.message):
            if spans := _occurrences(name, source, start, end):
                return spans[0]
    placeholders = list(_placeholders(text, start, end))
    is_of_placeholder = problem.code.endswith(_OF_PLACEHOLDERS)
    return placeholders[0] if is_of_placeholder and len(placeholders) == 1 else (start, end)


def certain_range(problem: Diagnostic, text: str) -> tuple[int, int] | None:
    """Return the range of the faulty word, or None if another occurrence could be meant."""
    at = problem.at
    if not (at and at.line) or at.approximate:
        return None
    start, end = span_of(at, text)
    if at.column:
        return _word_before(text, start) if problem.code == "unknown-block" else (start, end)
    if not (name := next(_names_in(problem.message), None)):
        return None
    if not at.file.endswith((".sqlx", ".js")):
        spans = _occurrences(name, _code(at.file, text), start, end)
    elif problem.code in ("unknown-ref", "ambiguous-ref"):
        last = offset_of(text, at.line + _LINES_OF_A_CALL, len(text))
        calls = (each for each in mentions_in(at.file, text) if start <= each.start <= last)
        spans = [(e.start, e.end) for e in calls if ".".join(filter(None, e.parts)) == name][:1]
    else:
        spans = _in_config(problem.message, name, config_of(at.file, text, start), start, end)
    if not spans and at.file.endswith(".sqlx"):
        spans = _occurrences(name, _jinja(text), start, end)
    return spans[0] if len(spans) == 1 else None


def _in_config(
    message: str, name: str, items: list[Item], start: int, end: int
) -> list[tuple[int, int]]:
    if naming := _KEY_AND_COLUMN.match(message):
        found = name_under(items, naming[1], name)
        return [] if found is None else [(found, found + len(name))]
    keys = [each for each in items if each.is_key and each.text == name]
    keys = [each for each in keys if start <= each.start < end]
    # The message names the parent keys, which distinguishes a key from a column of the same name.
    return [each.span for each in keys if all(above in message for above in each.path[:-1])]


def _placeholders(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while (start := text.find("${", start, end)) >= 0:
        if (brace := JsLexer(text).closing_brace(start + 2)) is None:
            return
        yield start, brace + 1
        start = brace


def _code(file: str, text: str) -> str:
    """Blank the SQL and the comments. The other text keeps its offsets."""
    if file.endswith((".yaml", ".yml")):
        return _YAML_COMMENT.sub(lambda found: " " * len(found[0]), text)
    return _jinja(text) if file.endswith(".sql") else code_of(file, text)


def _jinja(text: str) -> str:
    parts = _JINJA_TAG.split(text)
    return "".join(part if index % 2 else " " * len(part) for index, part in enumerate(parts))


def _names_in(message: str) -> Iterator[str]:
    for found in _NAMED.finditer(message):
        name = found[1] or found[2] or found[3]
        yield from dict.fromkeys([name, name.rpartition(".")[2] or name])


def _occurrences(name: str, text: str, start: int, end: int) -> list[tuple[int, int]]:
    pattern = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
    return [found.span() for found in pattern.finditer(text, start, end)]


def _word_before(text: str, offset: int) -> tuple[int, int]:
    end = start = len(text[:offset].rstrip())
    while start and (text[start - 1].isalnum() or text[start - 1] == "_"):
        start -= 1
    return start, end


def _end_of_line(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end
