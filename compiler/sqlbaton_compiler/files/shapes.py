"""Checks what users wrote in a config or a settings file against the Struct that it should fit."""

import re
from collections.abc import Sequence
from datetime import date
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

import msgspec

from sqlbaton_compiler.model.errors import did_you_mean

T = TypeVar("T")
KeyPath = tuple[str | int, ...]

_IN_WORDS: dict[Any, str] = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    tuple: "a list",
    dict: "a mapping of keys to values",
}
_DIGITS = re.compile(r"[0-9]{1,18}")
_REFUSED = object()


class Misfit(NamedTuple):
    """A key or a value that does not belong where it is."""

    path: KeyPath
    message: str
    fix: str
    code: str


def fit(
    value: Any, shape: type[T], other_keys: Sequence[str] = ()
) -> tuple[T | None, Sequence[Misfit]]:
    """Convert a value to a shape. Return the parts that fit, and a misfit for each other part.

    `other_keys` are valid at the top level but read elsewhere. They are used only in suggestions.
    """
    try:
        return msgspec.convert(value, shape), ()
    except msgspec.ValidationError:
        pruning = _Pruning(other_keys)
        kept = pruning.prune(value, shape, ())
        return None if kept is _REFUSED else msgspec.convert(kept, shape), pruning.misfits


class _Pruning:
    """Walks a value to find every misfit, since msgspec stops at the first."""

    def __init__(self, other_keys: Sequence[str]) -> None:
        self._other_keys = other_keys
        self.misfits: list[Misfit] = []

    def prune(self, value: Any, shape: Any, path: KeyPath) -> Any:
        try:
            msgspec.convert(value, shape)
        except msgspec.ValidationError:
            return self._prune_parts(value, shape, path)
        return value

    def _prune_parts(self, value: Any, shape: Any, path: KeyPath) -> Any:
        choices = get_args(shape) if get_origin(shape) in (Union, UnionType) else (shape,)
        for choice in choices:
            if isinstance(value, dict) and _is_struct(choice):
                return self._prune_fields(value, choice, path)
            if isinstance(value, dict) and get_origin(choice) is dict:
                inner = get_args(choice)[1]
                kept = {str(k): self.prune(v, inner, (*path, k)) for k, v in value.items()}
                return {key: item for key, item in kept.items() if item is not _REFUSED}
            if isinstance(value, list) and get_origin(choice) is tuple:
                inner = get_args(choice)[0]
                items = [self.prune(item, inner, (*path, at)) for at, item in enumerate(value)]
                return [item for item in items if item is not _REFUSED]
            if choice is bool and value in ("True", "False"):  # Jinja gives only text.
                return value == "True"
            if choice is int and isinstance(value, str) and _DIGITS.fullmatch(value):
                return int(value)
        wanted = " or ".join(_in_words(choice) for choice in choices if choice is not NoneType)
        given = msgspec.json.encode(value).decode()
        message = f"{_name(path)} cannot be {given[:60]}{'…' * (len(given) > 60)}."
        quotes = " Put it in quotes." * (str in choices and isinstance(value, int | float | date))
        self.misfits.append(
            Misfit(path, message, f"It must be {wanted}.{quotes}", code="invalid-value")
        )
        return _REFUSED

    def _prune_fields(self, value: dict[Any, Any], shape: Any, path: KeyPath) -> Any:
        fields = {field.encode_name: field for field in msgspec.structs.fields(shape)}
        known = [*fields, *(() if path else self._other_keys)]
        kept = {}
        for key, item in value.items():
            if key not in fields:
                fix = did_you_mean(str(key), known, f"The keys are {', '.join(sorted(known))}.")
                place = f" in {_name(path)}" if path else ""
                message = f'Unknown key "{key}"{place}.'
                self.misfits.append(Misfit((*path, key), message, fix, code="unknown-key"))
            # A key with nothing after it is unset, unless it must be given and may be null.
            elif item is not None or (fields[key].required and _is_nullable(fields[key].type)):
                kept[key] = self.prune(item, fields[key].type, (*path, key))
        required = [key for key, field in fields.items() if field.required]
        self.misfits += [
            Misfit(path, f'{_name(path)} has no "{key}".', "Add it.", code="missing-key")
            for key in required
            if key not in kept
        ]
        kept = {key: item for key, item in kept.items() if item is not _REFUSED}
        return kept if all(key in kept for key in required) else _REFUSED


def _is_nullable(shape: Any) -> bool:
    return NoneType in get_args(shape)


def _is_struct(shape: Any) -> bool:
    return get_origin(shape) is None and issubclass(shape, msgspec.Struct)


def _in_words(shape: Any) -> str:
    if get_origin(shape) is Literal:
        return " or ".join(f'"{choice}"' for choice in get_args(shape))
    return _IN_WORDS.get(get_origin(shape) or shape, _IN_WORDS[dict])


def _name(path: KeyPath) -> str:
    keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return f'"{keys.removeprefix(".")}"' if path else "The file"
