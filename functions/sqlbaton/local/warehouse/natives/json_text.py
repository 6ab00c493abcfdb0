"""Reads JSON held in a STRING, which BigQuery does more leniently than PARSE_JSON.

It allows single quotes, trailing commas and raw line breaks, and it stops at the value that it
is looking for, so that a fault further on does not matter.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlbaton.local.warehouse.natives.json_values import Number, loads, object_of

_TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null|\S""",
    re.DOTALL,
)
_WORDS = {"true": True, "false": False, "null": None}
UNFINISHED = object()  # The last member of an array or object that the text does not close.


def read_leniently(text: str) -> Any:
    with suppress(ValueError):
        return loads(text)
    document: list[Any] = []
    tokens = iter(_TOKEN.findall(text))
    with suppress(ValueError):
        _read(next(tokens, ""), tokens, document)
    return document[0] if document else UNFINISHED


def is_finished(value: Any) -> bool:
    members = value.values() if isinstance(value, dict) else value if type(value) is list else ()
    return value is not UNFINISHED and UNFINISHED not in members


def _read(token: str, tokens: Iterator[str], into: list[Any]) -> None:
    """Append the value that starts with the token, as far as it goes."""
    if token not in ("[", "{"):
        into.append(_scalar(token))
        return
    closing = "]" if token == "[" else "}"
    keys: list[Any] = []
    members: list[Any] = []
    try:
        while (token := next(tokens, "")) != closing:
            if closing == "}":
                keys.append(_scalar(token))
                token = next(tokens, "") if next(tokens, "") == ":" else ""
            _read(token, tokens, members)
            if (token := next(tokens, "")) == closing:
                break
            if token != ",":
                raise ValueError(token)
    except ValueError:
        keys.append(UNFINISHED)
        members.append(UNFINISHED)
        raise
    finally:
        into.append(members if closing == "]" else object_of(zip(keys, members, strict=False)))


def _scalar(token: str) -> Any:
    if token in _WORDS:
        return _WORDS[token]
    if len(token) > 1 and token[0] in "\"'":
        body = re.sub(
            r"""\\.|\"""", lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), token[1:-1]
        )
        return json.loads(f'"{body}"', strict=False)
    float(token)
    return Number(token)
