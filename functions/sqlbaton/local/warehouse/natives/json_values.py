"""JSON values as Python objects, and the functions that make and convert them.

A JSON value is held as text in BigQuery's normal form: keys sorted, the first duplicate kept.
"""

import base64
import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.literals import FROM_TEXT, NUMBER
from sqlbaton.googlesql.types import Type
from sqlbaton.local.warehouse.natives.conversions import (
    clock_to_text,
    float_to_text,
    numeric_to_text,
)
from sqlbaton.local.warehouse.natives.intervals import interval_to_iso
from sqlbaton.local.warehouse.natives.registry import native, typed_arguments

_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_SEPARATOR = re.compile("[\u2028\u2029]")  # BigQuery escapes these two, except in a JSON value.


class _Key(str):
    """A key that equals no other, so that a dict can hold a repeated or empty name twice."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__


class Number(str):
    """A number as it was written."""


class _Float(Number):
    """A number from a FLOAT64. TO_JSON keeps its decimal point, and TO_JSON_STRING does not."""


def loads(text: str) -> Any:
    """Raise ValueError for text that is not JSON."""
    return _DECODER.decode(text)


def dumps(value: Any, indent: str | None = None) -> str:
    """With an `indent`, write a member to a line."""
    if not isinstance(value, dict | list):
        return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)
    deeper = None if indent is None else f"{indent}  "
    if isinstance(value, dict):
        colon = ":" if indent is None else ": "
        members = [f"{dumps(str(key))}{colon}{dumps(each, deeper)}" for key, each in value.items()]
    else:
        members = [dumps(each, deeper) for each in value]
    inside = ",".join(members if deeper is None else (f"\n{deeper}{each}" for each in members))
    inside += f"\n{indent}" if members and indent is not None else ""
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


def object_of(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Keep every member, as JSON_QUERY on a STRING does. A lookup finds a key's first value."""
    members: dict[Any, Any] = {}
    for key, value in pairs:
        members[_Key(key) if key in members else key] = value
    return members


def normal_form(value: Any, exact: bool = False) -> Any:
    if isinstance(value, dict):
        first = {str(key): each for key, each in reversed(value.items())}
        return {key: normal_form(first[key], exact) for key in sorted(first)}
    if isinstance(value, list):
        return [normal_form(each, exact) for each in value]
    if not isinstance(value, Number) or (_is_integer(value) and -(2**63) <= int(value) < 2**64):
        return value
    rounded = repr(float(value))
    if "inf" in rounded or (exact and Decimal(rounded) != Decimal(value)):
        raise QueryError(f"Invalid input: the number {value} cannot round-trip through FLOAT64")
    return Number(rounded)


def from_sql(type: Type, value: Any, quote_wide_numbers: bool = False) -> Any:
    if value is None or type.kind in ("BOOL", "STRING"):
        return value
    match type.kind:
        case "ARRAY":
            return [from_sql(type.element, each, quote_wide_numbers) for each in value]
        case "STRUCT":
            pairs = zip(type.fields, value.values(), strict=True)
            return {_Key(n): from_sql(of, v, quote_wide_numbers) for (n, of), v in pairs}
        case "INT64" | "NUMERIC" | "BIGNUMERIC":
            digits = numeric_to_text(Decimal(value))
            wide = "." in digits or abs(int(digits)) > 2**53
            return digits if wide and quote_wide_numbers else Number(digits)
        case "FLOAT64":
            return _Float(float_to_text(value)) if math.isfinite(value) else json.dumps(value)
        case "INTERVAL":
            return interval_to_iso(FROM_TEXT["INTERVAL"](value))
        case _ if type.bound:
            bounds = FROM_TEXT[type.kind](value)._asdict()
            return {name: from_sql(type.bound, each) for name, each in bounds.items()}
        case "JSON":
            return loads(value)
        case "BYTES":
            return base64.b64encode(value).decode()
        case "TIMESTAMP":
            return f"{clock_to_text(value.astimezone(UTC), 'T')}Z"
    return value.isoformat() if type.kind == "DATE" else clock_to_text(value, "T")


@native
def parse_json(text: str, wide_number_mode: str) -> str:
    if wide_number_mode not in ("exact", "round"):
        raise QueryError(f"Invalid wide_number_mode: {wide_number_mode}")
    try:
        return dumps(normal_form(loads(text), exact=wide_number_mode == "exact"))
    except ValueError as error:
        raise QueryError(f"Invalid JSON: {error}") from None


@native
def to_json_string(*arguments: Any) -> str | None:
    [(type, value)], pretty = typed_arguments(arguments[:2]), arguments[2]
    if pretty is None:
        return None
    text = dumps(from_sql(type, value, True), "" if pretty else None)
    return text if type.kind == "JSON" else _SEPARATOR.sub(lambda m: json.dumps(m[0])[1:-1], text)


@native
def to_json(*arguments: Any) -> str:
    [(type, value)] = typed_arguments(arguments[:2])
    return dumps(normal_form(from_sql(type, value, arguments[2])))


@native
def json_array(*arguments: Any) -> str:
    return dumps(normal_form([from_sql(*each) for each in typed_arguments(arguments)]))


@native
def json_object(*arguments: Any) -> str:
    given = typed_arguments(arguments)
    values = [from_sql(*each) for each in given]
    if len(given) == 2 and given[0][0].kind == "ARRAY":
        keys, members = values
    else:
        keys, members = values[::2], values[1::2]
    if (
        None in (keys, members)
        or len(keys) != len(members)
        or any(type(k) is not str for k in keys)
    ):
        raise QueryError("JSON_OBJECT takes one value for each key, and a key must be a string")
    return dumps(normal_form(object_of(zip(keys, members, strict=True))))


@native
def json_flatten(text: str) -> list[str]:
    def leaves(value: Any) -> list[Any]:
        return (
            [leaf for each in value for leaf in leaves(each)]
            if isinstance(value, list)
            else [value]
        )

    return [dumps(each) for each in leaves(loads(text))]


@native
def json_type(text: str) -> str:
    return _KINDS.get(type(loads(text)), "number")


@native
def json_scalar(text: str, kind: str) -> str:
    """The text of a JSON scalar. Raise an error unless the scalar is of the given kind."""
    value, found = loads(text), json_type(text)
    if kind == "integer" and found == "number" and Decimal(value) == int(Decimal(value)):
        return str(int(Decimal(value)))
    if found != kind:
        raise QueryError(f"The provided JSON input is not a{'n' * (kind == 'integer')} {kind}")
    return str(value)


@native
def lax_string(text: str) -> str | None:
    value = loads(text)
    if isinstance(value, Number) and not _is_integer(value):
        return float_to_text(float(value))
    return str(value) if isinstance(value, str) else text if isinstance(value, bool) else None


@native
def lax_bool(text: str) -> bool | None:
    value = loads(text)
    if isinstance(value, Number):
        return float(value) != 0
    return {"true": True, "false": False}.get(str(value).lower())


@native
def lax_int64(text: str) -> int | None:
    value = loads(text)
    if isinstance(value, str) and re.fullmatch(NUMBER, value.strip(), re.ASCII):
        rounded = Decimal(value).to_integral_value(ROUND_HALF_UP)
        return int(rounded) if -(2**63) <= rounded < 2**63 else None
    return int(value) if isinstance(value, bool) else None


@native
def lax_float64(text: str) -> str | None:
    """As text, because DuckDB would take a NaN from Python for NULL."""
    with suppress(ValueError):
        if isinstance(value := loads(text), str) and "_" not in value:
            return str(float(value))
    return None


def _is_integer(number: Number) -> bool:
    return number.lstrip("-").isdigit() and not isinstance(number, _Float)


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(
    object_pairs_hook=object_of,
    parse_float=Number,
    parse_int=Number,
    parse_constant=_no_constant,
)
