"""The JSON functions that take a JSONPath.

JSON_QUERY and JSON_VALUE quote a key as `."a.b"`; the `legacy` JSON_EXTRACT family as `['a.b']`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.local.warehouse.natives.json_text import is_finished, read_leniently
from sqlbaton.local.warehouse.natives.json_values import dumps, from_sql, loads, normal_form
from sqlbaton.local.warehouse.natives.registry import native, typed_arguments

_Step = str | int
_ABSENT = object()
_LAX = re.compile(r"\s*(?:lax(?:\s+recursive)?|recursive\s+lax)\s+", re.IGNORECASE)
_STANDARD = re.compile(r"""\.([^.\[\]"*@]+)|\."((?:[^"\\]|\\.)*)"|\[\s*(\d+)\s*\]""")
_LEGACY = re.compile(r"""\.([^.\[\]"*@]+)|\[\s*'((?:[^'\\]|\\.)*)'\s*\]|\[\s*(\w+)\s*\]""")


@native
def json_member(text: str, key: str) -> str | None:
    return _as_json(_follow(loads(text), (key,)))


@native
def json_element(text: str, index: int) -> str | None:
    return _as_json(_follow(loads(text), (index,)))


@native
def json_query(text: str, path: str, legacy: bool) -> str | None:
    return _as_json(_found(text, path, legacy))


@native
def json_query_laxly(text: str, path: str) -> str | None:
    """JSON_QUERY on JSON. In lax mode, a key looks inside arrays and an index wraps a scalar."""
    if not (mode := _LAX.match(path)):
        return json_query(text, path, False)
    found, is_recursive = [loads(text)], "recursive" in mode[0].lower()
    for step in _steps(path[mode.end() :], False):
        if isinstance(step, str):
            found = [each for value in found for each in _unwrapped(value, is_recursive)]
        else:
            found = [value if isinstance(value, list) else [value] for value in found]
        found = [each for value in found if (each := _follow(value, (step,))) is not _ABSENT]
    return dumps(found)


def _unwrapped(value: Any, is_recursive: bool) -> list[Any]:
    if not isinstance(value, list):
        return [value]
    return [inner for each in value for inner in _unwrapped(each, True)] if is_recursive else value


@native
def json_array_add(*arguments: Any) -> str | None:
    """JSON_ARRAY_APPEND, or JSON_ARRAY_INSERT if the third argument is true."""
    (text, spreads, inserts), given = arguments[:3], typed_arguments(arguments[3:])
    if len(given) % 2 or any(
        type.kind != "STRING" and path is not None for type, path in given[::2]
    ):
        raise QueryError("JSON_ARRAY_APPEND and JSON_ARRAY_INSERT take a value for each JSONPath")
    if text is None or spreads is None:
        return None if text is None else str(text)
    document = loads(text)
    for (_, path), (type, value) in zip(given[::2], given[1::2], strict=True):
        steps, new = _steps(path or "$", False), from_sql(type, value)
        added = new if spreads and type.kind == "ARRAY" and value is not None else [new]
        at = steps[-1] if inserts and steps else None
        array = _follow(document, steps := steps[:-1] if inserts else steps)
        if (
            path is not None
            and isinstance(array, list | None)
            and (isinstance(at, int) or not inserts)
        ):
            old = array or []
            at = at if isinstance(at, int) else len(old)
            document = _with(
                document, steps, [*old[:at], *[None] * (at - len(old)), *added, *old[at:]]
            )
    return dumps(normal_form(document))


@native
def json_value(text: str, path: str, legacy: bool) -> str | None:
    return _as_scalar(_found(text, path, legacy))


@native
def json_query_array(text: str, path: str, legacy: bool) -> list[str] | None:
    found = _found(text, path, legacy)
    return list(map(dumps, found)) if isinstance(found, list) else None


@native
def json_value_array(text: str, path: str, legacy: bool) -> list[str | None] | None:
    found = _found(text, path, legacy)
    if not isinstance(found, list) or any(isinstance(each, dict | list) for each in found):
        return None
    return list(map(_as_scalar, found))


@native
def json_keys(text: str, max_depth: int, mode: str) -> list[str]:
    mode = mode.lower()
    if max_depth < 1 or mode not in ("strict", "lax", "lax recursive"):
        raise QueryError("JSON_KEYS needs a positive depth, and strict, lax or lax recursive")

    def keys(value: Any, prefix: str, depth: int) -> Iterator[str]:
        if isinstance(value, list) and mode != "strict":
            for each in value:
                if mode == "lax recursive" or not isinstance(each, list):
                    yield from keys(each, prefix, depth)
        elif isinstance(value, dict) and depth:
            for key, member in value.items():
                path = prefix + (key if re.fullmatch(r"[\w -]+", key) else dumps(key))
                yield from (path, *keys(member, f"{path}.", depth - 1))

    return sorted(set(keys(loads(text), "", max_depth)))


@native
def json_remove(text: str, paths: list[str]) -> str:
    document = loads(text)
    for steps in (_steps(path, False) for path in paths if path is not None):
        if not steps:
            raise QueryError("The JSONPath of JSON_REMOVE cannot be '$'")
        if _follow(document, steps) is not _ABSENT:
            del _follow(document, steps[:-1])[steps[-1]]
    return dumps(document)


@native
def json_set(*arguments: Any) -> str | None:
    text, create, given = arguments[0], arguments[1], typed_arguments(arguments[2:])
    if len(given) % 2:
        raise QueryError("JSON_SET takes a value for each JSONPath")
    if text is None or create is None:
        return None if text is None else str(text)
    document = loads(text)
    for (_, path), value in zip(given[::2], given[1::2], strict=True):
        if path is not None and (create or _follow(document, _steps(path, False)) is not _ABSENT):
            document = _with(document, _steps(path, False), from_sql(*value))
    return dumps(normal_form(document))


@native
def json_strip_nulls(text: str, path: str, in_arrays: bool, remove_empty: bool) -> str:
    def emptied(value: Any) -> bool:
        return value is None or (remove_empty and (value == {} or (in_arrays and value == [])))

    def stripped(value: Any) -> Any:
        if isinstance(value, dict):
            members = {key: stripped(member) for key, member in value.items()}
            return {key: member for key, member in members.items() if not emptied(member)}
        if isinstance(value, list):
            return [each for each in map(stripped, value) if not (in_arrays and emptied(each))]
        return value

    document, steps = loads(text), _steps(path, False)
    if (found := _follow(document, steps)) is _ABSENT:
        return text
    return dumps(_with(document, steps, None if emptied(kept := stripped(found)) else kept))


@lru_cache(maxsize=1024)
def _steps(path: str, legacy: bool) -> tuple[_Step, ...]:
    if not path.startswith("$"):
        raise QueryError("JSONPath must start with '$'")
    steps: list[_Step] = []
    position = 1
    while path[position:] not in ("", "."):
        step = (_LEGACY if legacy else _STANDARD).match(path, position)
        if not step:
            raise QueryError(f"Invalid token in JSONPath at: {path[position:]}")
        name = step[1] or step[3] or re.sub(r"\\(.)", r"\1", step[2])
        steps.append(int(name) if step[3] and not legacy else name)
        position = step.end()
    return tuple(steps)


def _found(text: str, path: str, legacy: bool) -> Any:
    found = _follow(_document(text), _steps(path, legacy), loosely=legacy)
    return found if is_finished(found) else _ABSENT


# A query often takes many values from each document. DuckDB works on 2,048 rows at a time.
_document = lru_cache(maxsize=2048)(read_leniently)


def _follow(value: Any, steps: tuple[_Step, ...], loosely: bool = False) -> Any:
    for step in steps:
        if loosely and str(step).isdecimal():
            step = int(step) if isinstance(value, list) else str(step)
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and 0 <= step < len(value) else _ABSENT
        else:
            value = value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _with(value: Any, steps: tuple[_Step, ...], new: Any) -> Any:
    """Set a path, making what is missing. A step into a value of another kind changes nothing."""
    if not steps:
        return new
    step, rest = steps[0], steps[1:]
    if isinstance(step, int) and isinstance(value, list | None):
        padded = [*(value or []), *[None] * (step + 1 - len(value or []))]
        return [*padded[:step], _with(padded[step], rest, new), *padded[step + 1 :]]
    if isinstance(step, str) and isinstance(value, dict | None):
        return {**(value or {}), step: _with((value or {}).get(step), rest, new)}
    return value


def _as_json(found: Any) -> str | None:
    return None if found is _ABSENT else dumps(found)


def _as_scalar(found: Any) -> str | None:
    if isinstance(found, bool):
        return dumps(found)
    return str(found) if isinstance(found, str) else None
