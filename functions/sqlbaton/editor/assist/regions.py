"""Finds the language at each place in a file, even if the file is incomplete."""

import re
from collections import deque
from typing import Literal, NamedTuple

from sqlbaton_compiler.sql.tokens import tokens_and_comments
from sqlbaton_compiler.sqlx import lexer
from sqlbaton_compiler.sqlx.js_lexer import structure

_OPENING = re.compile(r"\$\{|(config|js)\s*\{")


class Region(NamedTuple):
    language: Literal["config", "javascript", "sql", "yaml"]
    start: int  # The offset after the JavaScript's opening brace.


def region_at(path: str, text: str, offset: int) -> Region:
    """Judge only by the text before the offset, since the rest may not parse yet."""
    if path.endswith((".js", ".cjs")):
        return Region("javascript", 0)
    if path.endswith((".yaml", ".yml")):
        return Region("yaml", 0)
    try:
        lexer.parse(text[:offset])
    except lexer.SqlxError as error:
        opening = _OPENING.match(text, error.offset)
        if opening and "never closed" in str(error):
            return Region("config" if opening[1] == "config" else "javascript", opening.end())
    return Region("sql", 0)


def is_in_prose(before: str) -> bool:
    """Say whether SQL that is cut short ends inside a comment or a string."""
    code = code_of(".sqlx", before)
    if code != before:  # JavaScript has other quotes and comments, so it is taken out.
        before = "".join(
            own if kept.isspace() else " " for own, kept in zip(before, code, strict=True)
        )
    last = deque(tokens_and_comments(f"{before} word"), maxlen=1)[0]
    return last[0] != "word" and not last[0].startswith("`")


def code_of(path: str, text: str) -> str:
    """Blank the SQL of a SQLX file, and JavaScript's comments. Offsets do not change."""
    if not path.endswith((".sqlx", ".js", ".cjs")):
        return text
    scripts = [(0, text)]
    if path.endswith(".sqlx"):
        try:
            scripts = _scripts_in(lexer.parse(text))
        except lexer.SqlxError:
            return text
    pieces, taken = [], 0
    for start, code in scripts:
        pieces += [_blank(text[taken:start]), _without_comments(code)]
        taken = start + len(code)
    return "".join(pieces) + _blank(text[taken:])


def _scripts_in(sqlx: lexer.Sqlx) -> list[tuple[int, str]]:
    blocks = [sqlx.config, *sqlx.scripts] if sqlx.config else sqlx.scripts
    pieces = (piece for block in sqlx.blocks for each in block.statements for piece in each.pieces)
    placeholders = [(p.offset + 2, p.code) for p in pieces if isinstance(p, lexer.Script)]
    return sorted([(block.offset + 1, block.code) for block in blocks] + placeholders)


def _without_comments(code: str) -> str:
    pieces, taken = [], 0
    for token in structure(code) if "/" in code else ():
        if token[0].startswith("/"):
            pieces += [code[taken : token.start()], _blank(token[0])]
            taken = token.end()
    return "".join(pieces) + code[taken:]


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))
