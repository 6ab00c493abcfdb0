"""Reads and writes Terraform's variables files, which hold only literal values.

python-hcl2 is not used, because it gives no line for a value and writes a cache into its own
installation.
"""

import json
import re
from collections.abc import Mapping
from textwrap import dedent
from typing import Any, NoReturn

from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError

_GAP = re.compile(r"(?:\s+|(?:#|//)[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_NAME = re.compile(r"[^\W\d][\w-]*")
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_CONSTANT = re.compile(r"(?:true|false|null)\b")
_STRING = re.compile(r'"((?:\$\$\{|%%\{|(?![$%]\{)[^"\\\n]|\\[nrt"\\uU])*+)"')
_HEREDOC = re.compile(r"<<(-?)(\w+)\n(.*?)^[ \t]*\2$", re.DOTALL | re.MULTILINE)
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[nrt"\\])')
_TEMPLATE = re.compile(r"([$%])\{")
_ESCAPED_TEMPLATE = re.compile(r"([$%])\1\{")
_MAX_DEPTH = 20


def dump(values: Mapping[str, str | list[str]]) -> str:
    width = max(map(len, values), default=0)
    lines = (f"{name:{width}} = {literal(value)}\n" for name, value in values.items())
    return "".join(lines)


def literal(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    escaped = re.sub(r'["\\]', r"\\\g<0>", _TEMPLATE.sub(r"\1\1{", value))
    return '"' + re.sub(r"[\x00-\x1f]", lambda found: f"\\u{ord(found[0]):04x}", escaped) + '"'


def parse(text: str, file: str) -> tuple[dict[str, Any], dict[str, int]]:
    """Return the values and the line of each. An error quotes nothing, in case of a secret."""
    return _Parser(text, file).mapping(closer="", depth=0)


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self._text = text
        self._file = file
        self._at = 0
        self._line = 1

    def mapping(self, closer: str, depth: int) -> tuple[dict[str, Any], dict[str, int]]:
        values: dict[str, Any] = {}
        lines: dict[str, int] = {}
        while not self._take(re.escape(closer) or r"\Z"):
            line = self._line
            key = self._take(_NAME) or self._take(_STRING) or self._fail("a name")
            name = key[0] if key.re is _NAME else _unescape(key[1])
            if name in values and not depth:
                self._refuse(f"{name} is already set on line {lines[name]}.", "Remove one of them.")
            if not self._take("[=:]" if depth else "="):
                self._fail("an equals sign")
            if self._take_line_end():
                self._line = line
                self._fail("a plain value")
            values[name], lines[name] = self._value(depth + 1), line
            is_ended = self._take_line_end()
            if not ((depth and self._take(r",|(?=\})")) or is_ended):
                self._fail("a comma or a new line" if depth else "a new line")
        return values, lines

    def _value(self, depth: int) -> Any:
        if found := self._take(_STRING):
            return _unescape(found[1])
        if found := self._take(_HEREDOC):
            return _ESCAPED_TEMPLATE.sub(r"\1{", dedent(found[3]) if found[1] else found[3])
        if found := self._take(_CONSTANT):
            return json.loads(found[0])
        if found := self._take(_NUMBER):
            return float(found[0]) if found[1] or found[2] else int(found[0])
        if depth < _MAX_DEPTH and self._take(r"\{"):
            return self.mapping("}", depth)[0]
        if depth < _MAX_DEPTH and self._take(r"\["):
            return self._items(depth)
        return self._fail("a plain value")

    def _items(self, depth: int) -> list[Any]:
        items: list[Any] = []
        while not self._take(r"\]"):
            items.append(self._value(depth + 1))
            if not self._take(r",|(?=\])"):
                self._fail("a comma or a ]")
        return items

    def _take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        self._advance(_GAP)
        return self._advance(re.compile(pattern))

    def _take_line_end(self) -> bool:
        line = self._line
        return bool(self._take(r"\Z")) or self._line > line

    def _advance(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
            self._line += found[0].count("\n")
        return found

    def _fail(self, wanted: str) -> NoReturn:
        fix = 'Write each setting as name = "text", ["a", "list"], a number, true or false.'
        self._refuse(f"Terraform expects {wanted} here.", fix)

    def _refuse(self, message: str, fix: str) -> NoReturn:
        at = Location(self._file, self._line)
        raise UserError(Diagnostic(message, fix, at, code="invalid-tfvars"))


def _unescape(text: str) -> str:
    text = _ESCAPED_TEMPLATE.sub(r"\1{", text)
    return _ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), text)
