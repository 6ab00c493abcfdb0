"""Reads a literal of JavaScript without running it."""

import json
import re
from typing import Any

from sqlbaton_compiler.sqlx.js_lexer import unescaped

# Comments and strings are matched only to be skipped. Unclosed ones match too, which keeps the scan
# linear. The groups are the literals that JSON5 lacks.
_PART = re.compile(
    r"""//.* | /\*[\s\S]*?(?:\*/|\Z) | "(?:[^"\\]|\\[\s\S])*+"? | '(?:[^'\\]|\\[\s\S])*+'?
      | `(?P<template>(?:[^`\\$]|\\[\s\S]|\$(?!\{))*+)(?:`|(?P<is_computed>))
      | (?<![\w$.])(?P<number>\d[\d_]*+)(?P<is_key>(?=\s*+:))?""",
    re.VERBOSE,
)


def value_of_entry(entry: str) -> Any:
    """Return the value of `key: value`, or raise ValueError if the value has to be computed."""
    import pyjson5

    try:
        (value,) = pyjson5.decode(f"{{{_PART.sub(_as_json5, entry)}\n}}").values()
    except pyjson5.Json5Exception as error:
        raise ValueError(entry) from error
    return value


def _as_json5(part: re.Match[str]) -> str:
    if part["template"] is not None and part["is_computed"] is None:
        return json.dumps(unescaped(part["template"]))
    if part["number"]:
        digits = part["number"].replace("_", "")
        return digits if part["is_key"] is None else f'"{digits}"'
    return part[0]
