"""CAST and SAFE_CAST. The conversions themselves are in macros/casts.sql."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.literals import FROM_TEXT
from sqlbaton.googlesql.types import BYTES, COLLATED, NULL, STRING, Type
from sqlbaton.local.warehouse.sql_types import duckdb_type, refuse_lacking
from sqlbaton.local.warehouse.writer.macros import call
from sqlbaton.local.warehouse.writer.values import (
    Named,
    Value,
    constant,
    each,
    fields,
    once,
    rebuilt,
    text,
)

_AS_IN_DUCKDB = {
    ("INT64", "NUMERIC"),
    ("INT64", "FLOAT64"),
    ("DATE", "DATETIME"),
    ("STRING", COLLATED.kind),
}


def cast(value: Value, to: Type) -> Value:
    """Write a cast. The resolver has checked that BigQuery allows the cast."""
    if value.type == to:
        return value
    if value.type.kind == to.kind == "ARRAY":
        return each(value, lambda element: cast(element, to.element))
    if value.type.kind == to.kind == "STRUCT":  # DuckDB would match the fields by name.
        return rebuilt(value, lambda whole: _cast_fields(whole, to))
    if value.type == NULL or (value.type.kind, to.kind) in _AS_IN_DUCKDB:
        return Value(f"{value.sql}::{duckdb_type(to)}", to, is_simple=value.is_simple)
    if value.type == STRING and value.constant is not None and to.kind in FROM_TEXT:
        with suppress(QueryError):  # Bad text fails only if the cast is evaluated.
            return constant(FROM_TEXT[to.kind](value.constant), to)
    refuse_lacking(value.type, to)
    return call(f"CAST_AS_{to.kind}", value)


def cast_with_format(value: Value, to: Type, format: Value, zone: Value | None) -> Value:
    if value.type == NULL:
        return cast(value, to)
    if to in (STRING, BYTES):
        return call(f"FORMAT_AS_{to.kind}", value, format, *filter(None, [zone]))
    instant = call("FORMAT_AS_TIMESTAMP", value, format, zone or text("UTC"), text(to.kind))
    return cast(instant, to)


def safely(arguments: Sequence[Value], function: Callable[..., Value]) -> Value:
    """Give NULL if the function fails. A failure in an argument is still a failure."""

    def tried(*given: Value) -> Value:
        result = function(*given)
        return Value(f"TRY({result.sql})", result.type)

    return once(arguments, tried)


def _cast_fields(whole: Value, to: Type) -> list[Named]:
    pairs = zip(fields(whole), to.fields, strict=True)
    return [Named(name, cast(part.value, type)) for part, (name, type) in pairs]
