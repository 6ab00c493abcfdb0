"""Finds the keys and the strings of a config in its JavaScript, without running it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlbaton_compiler.sqlx import lexer
from sqlbaton_compiler.sqlx.js_lexer import structure

REFERENCE_KEYS = ("dependencies", "dependencyTargets", "dataset")  # Their values name actions.
_LONGEST_DEFINITION = 20_000  # In characters. One file may define thousands of actions.
_COLON = re.compile(r"\s*:")


class Item(NamedTuple):
    """A key or a string, without its quotes. A key's path ends with the key itself."""

    path: tuple[str, ...]
    is_key: bool
    text: str
    start: int

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.start + len(self.text)


def config_of(file: str, text: str, start: int = 0) -> list[Item]:
    """Read the config of a SQLX file, or what a JavaScript file has from `start` on."""
    if file.endswith(".js"):
        return list(_items(text[start : start + _LONGEST_DEFINITION], start))
    try:
        config = lexer.parse(text).config if file.endswith(".sqlx") else None
    except lexer.SqlxError:
        return []
    return list(_items(config.code, config.offset + 1)) if config else []


def key_at(items: Sequence[Item], path: Sequence[str]) -> Item | None:
    wanted = key_path(path)
    return next((each for each in items if each.is_key and each.path == wanted), None)


def name_under(items: Sequence[Item], key: str, name: str) -> int | None:
    """Return where a key's value names a column, or None if several places could be meant."""
    are_keys = key == "columns"  # There the names are keys, and the strings are descriptions.
    inside = [each for each in items if each.path[:1] == (key,) and each.is_key == are_keys]
    if not are_keys and (whole := next((each for each in inside if each.text == name), None)):
        return whole.start
    word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
    starts = [each.start + found.start() for each in inside for found in word.finditer(each.text)]
    return starts[0] if len(starts) == 1 else None


def _items(code: str, base: int) -> Iterator[Item]:
    keys: list[str | None] = [""]  # The current key in each open bracket. Only braces have one.
    for token in structure(code):
        text = token[0]
        is_quoted = text[0] in "\"'`"
        if text in ("{", "[", "("):
            keys.append("" if text == "{" else None)
        elif text in ("}", "]", ")"):
            keys.pop()
            keys = keys or [""]
        elif text == ",":
            keys[-1] = keys[-1] and ""
        elif not text.startswith("/"):
            text = text[1:-1] if is_quoted else text
            if is_key := keys[-1] == "" and bool(_COLON.match(code, token.end())):
                keys[-1] = text
            if is_key or is_quoted:
                yield Item(key_path(keys), is_key, text, base + token.start() + is_quoted)


def key_path(keys: Sequence[str | None]) -> tuple[str, ...]:
    """Return the path of a key, which is the same inside `bigquery` as outside it."""
    path = tuple(filter(None, keys))
    return path[1:] if path[1:] and path[0] == "bigquery" else path
