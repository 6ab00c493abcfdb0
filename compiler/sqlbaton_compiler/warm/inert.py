"""Decides whether JavaScript is inert: whether it can neither read nor change shared state.

Inert code is literals, and calls of the context's own functions, such as `ref("orders")`. Anything
with another name in it is taken to be active.
"""

import re
from collections.abc import Set

from sqlbaton_compiler.sqlx.lexer import Script, Sqlx

_CONTEXT = frozenset(
    {"database", "incremental", "name", "ref", "resolve", "schema", "self", "when"}
)
_CONSTANTS = frozenset({"true", "false", "null"})
_WORD = re.compile(r"[\w$]+")
_TOKEN = re.compile(
    r"""(?P<space> [ \t\n]++ | //[^\n\u2028\u2029]*+ | /\*.*?\*/ )
      | (?P<literal> "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+' | [0-9]++(?:\.[0-9]++)?+ )
      | (?P<key> [A-Za-z_]\w*+ (?=\s*+:) )
      | (?:ctx\.)?(?P<name> [A-Za-z]\w*+ )
      | [][(){},:!`] | \+(?![+=])""",
    re.VERBOSE | re.DOTALL,
)
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]++|\\.|\$(?!\{))*+(`|\$\{)", re.DOTALL)


def active_code(sqlx: Sqlx) -> list[object]:
    """Return a file's active code, in the blocks that run it.

    Two versions of a file with the same active code have the same effect on other files.
    """
    scripts = [script.code for script in sqlx.scripts]
    mentioned = {word for code in scripts for word in _WORD.findall(code)}
    names = (
        frozenset() if "ctx" in mentioned else _CONTEXT - mentioned
    )  # A js block may shadow one.
    config = sqlx.config.code if sqlx.config else ""
    active: list[object] = [scripts, "" if is_inert(config, frozenset()) else config]
    for block in sqlx.blocks:
        pieces = (piece for statement in block.statements for piece in statement.pieces)
        codes = (piece.code for piece in pieces if isinstance(piece, Script))
        active.append((block.keyword, [code for code in codes if not is_inert(code, names)]))
    return active


def is_inert(code: str, functions: Set[str]) -> bool:
    """Say whether code has no name but those functions, and reads no property."""
    opened: list[str] = []  # "{", or "${" in a template.
    position, follows_value = 0, False
    while position < len(code):
        if not (token := _TOKEN.match(code, position)):
            return False
        position, text = token.end(), token[0]
        if token["space"]:
            continue
        if token["name"] and token["name"] not in functions and text not in _CONSTANTS:
            return False
        if (text == "[" and follows_value) or (text == "}" and not opened):
            return False
        if text == "{":
            opened.append(text)
        elif text == "`" or (text == "}" and opened.pop() == "${"):
            if not (rest := _TEMPLATE_TEXT.match(code, position)):
                return False
            position, text = rest.end(), rest[1]
            if text == "${":
                opened.append(text)
        follows_value = text not in ("(", "[", "{", "${", ",", ":", "!", "+")
    return not opened
