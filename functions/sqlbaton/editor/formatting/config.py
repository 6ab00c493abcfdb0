"""Indents a config block. No line break is removed, so the JavaScript keeps its meaning."""

import re

from sqlbaton.editor.formatting.page import INDENT
from sqlbaton_compiler.sqlx.js_lexer import structure

_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_SIMPLE_PLACEHOLDER = re.compile(r"""\$\{[^`'"{}/]*+\}""")
_PIECE = re.compile(r"(\s*+)(\S++)")


def pieces_of(code: str) -> list[tuple[str, str]]:
    """Return each token and each run of operators, with the white space before it."""
    pieces, end = [], 0
    for token in structure(code):
        between = code[end : token.start()]
        pieces += _PIECE.findall(between.rstrip())
        pieces.append((between[len(between.rstrip()) :], token[0]))
        end = token.end()
    return pieces


def format_config(code: str) -> str:
    """Format a config with its braces, unless it has syntax that `structure` cannot read."""
    pieces = pieces_of(code)
    opened = _opened_brackets(pieces)
    if opened is None or any(_is_intricate(text) for _, text in pieces):
        return code
    stack: list[tuple[str, bool]] = []
    written, before, last_code, depth = [], "", "", 0
    pieces = _space_conditionals(pieces)
    for at, (space, text) in enumerate(pieces):
        bracket, is_open = stack[-1] if stack else ("", False)
        is_closer = text in _CLOSERS.values()
        starts_entry = last_code in (",", bracket)
        if is_closer:
            depth -= stack.pop()[1]
        must_break = is_closer or last_code == bracket or (last_code == "," and bracket == "{")
        if "\n" in space or (is_open and must_break and not _is_comment(text)):
            is_blank = space.count("\n") > 1 and not is_closer and before != bracket
            hangs = not (starts_entry or is_closer or text == "," or _is_comment(text))
            written.append("\n" * (1 + is_blank) + INDENT * (depth + hangs))
        elif at and _is_spaced(before, text, bool(space)):
            written.append(" ")
        written.append(text)
        if text in _CLOSERS:
            stack.append((text, at in opened))
            depth += at in opened
        before, last_code = text, last_code if _is_comment(text) else text
    return "".join(written)


def _space_conditionals(pieces: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Put spaces around the two signs of `a ? b : c`."""
    spaced, asked, follows_sign = [], [0], False  # `asked` counts each bracket's open `?`.
    for space, text in pieces:
        is_sign = text == "?" or (text == ":" and asked[-1] > 0)
        if is_sign:
            asked[-1] += 1 if text == "?" else -1
        elif text in _CLOSERS:
            asked.append(0)
        elif text in _CLOSERS.values():
            asked.pop()
        spaced.append((space or " " * (is_sign or follows_sign), text))
        follows_sign = is_sign
    return spaced


def _is_comment(text: str) -> bool:
    return text.startswith(("//", "/*"))


def _is_intricate(text: str) -> bool:
    """Whether a piece may hold a statement, a regular expression or a nested template."""
    if text[0] == "`":
        return "${" in _SIMPLE_PLACEHOLDER.sub("", text)
    return text[0] not in "'\"" and not _is_comment(text) and ("/" in text or ";" in text)


def _opened_brackets(pieces: list[tuple[str, str]]) -> set[int] | None:
    """Find the brackets that directly contain a line break. Return None if any is unmatched."""
    opened: set[int] = set()
    stack: list[int] = []
    for at, (space, text) in enumerate(pieces):
        if "\n" in space:
            opened |= {0, *stack[-1:]}
        if text in _CLOSERS:
            stack.append(at)
        elif text in _CLOSERS.values() and (not stack or _CLOSERS[pieces[stack.pop()][1]] != text):
            return None
    return opened


def _is_spaced(before: str, text: str, was_spaced: bool) -> bool:
    if _is_comment(text):
        return True
    if before in ("[", "(") or text in ("]", ")", ",") or (before, text) == ("{", "}"):
        return False
    return was_spaced or before in ("{", ",", ":") or text == "}"
