"""Marks the Python functions that macros call as `py_<name>`, and reads their SQL types."""

import inspect
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, Union, get_args, get_origin

import msgspec

from sqlbaton.googlesql.literals import Instant
from sqlbaton.googlesql.types import Type

_Function = TypeVar("_Function", bound=Callable[..., object])
_SQL_TYPES: dict[object, str] = {
    bool: "BOOLEAN",
    bytes: "BLOB",
    date: "DATE",
    datetime: "TIMESTAMP",
    Decimal: "DECIMAL(38, 9)",
    float: "DOUBLE",
    Instant: "TIMESTAMPTZ",
    int: "BIGINT",
    str: "VARCHAR",
    time: "TIME",
}
_MARKED: dict[str, Callable[..., object]] = {}


class Native(NamedTuple):
    function: Callable[..., object]
    parameters: list[str] | None  # None for any number of any type.
    returns: str


def native(function: _Function) -> _Function:
    """A NULL argument gives NULL without a call, unless the function takes `*arguments`."""
    _MARKED[f"py_{function.__name__}"] = function
    return function


@cache
def all_natives() -> dict[str, Native]:
    for module in iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return {name: _declared(function) for name, function in _MARKED.items()}


def encode_type(type: Type) -> str:
    """How a macro tells a function the type of the argument that follows."""
    return msgspec.json.encode(type).decode()


def typed_arguments(arguments: tuple[Any, ...]) -> list[tuple[Type, Any]]:
    return list(zip(map(decode_type, arguments[::2]), arguments[1::2], strict=True))


@cache
def decode_type(description: str) -> Type:
    return msgspec.json.decode(description, type=Type)


def _declared(function: Callable[..., object]) -> Native:
    signature = inspect.signature(function, eval_str=True)
    returns = _sql_type(signature.return_annotation)
    parameters = signature.parameters.values()
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return Native(lambda *arguments: function(*arguments), None, returns)

    @wraps(function)
    def unless_null(*arguments: object) -> object:
        return None if None in arguments else function(*arguments)

    return Native(unless_null, [_sql_type(each.annotation) for each in parameters], returns)


def _sql_type(annotation: object) -> str:
    inner = [each for each in get_args(annotation) if each is not NoneType]
    if get_origin(annotation) in (UnionType, Union):
        return _sql_type(inner[0])
    return f"{_sql_type(inner[0])}[]" if inner else _SQL_TYPES[annotation]
