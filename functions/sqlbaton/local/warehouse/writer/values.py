"""A written expression: its DuckDB SQL, and the type that BigQuery gives it."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import count
from math import inf, isfinite
from typing import Any, NamedTuple

from sqlbaton.googlesql.literals import EXACT, Interval, Range
from sqlbaton.googlesql.types import BIGNUMERIC, FLOAT64, NULL, STRING, Type, array_of, struct_of
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.sql_types import duckdb_text, duckdb_type, keys_of

_PARAMETERS = count(1)  # No two lambdas share a name, so none can hide another's.


class Value(NamedTuple):
    sql: str  # Needs no parentheses, wherever it is put.
    type: Type
    constant: Any = None  # The value in Python, if it is known before the SQL runs.
    is_simple: bool = False  # A name or a literal, which is as cheap to repeat as to bind.


class Named(NamedTuple):
    """A column or a field. The name is empty if it has none."""

    name: str
    value: Value


class SortKey(NamedTuple):
    sql: str
    direction: str = "ASC"


def null(type: Type = NULL) -> Value:
    return Value("NULL" if type == NULL else f"NULL::{duckdb_type(type)}", type, is_simple=True)


def constant(python: object, type: Type) -> Value:
    """Write a Python scalar as SQL."""
    match python:
        case None:
            return null(type)
        case bool():
            sql = str(python).upper()
        case str():
            sql = duckdb_text(python) + ("" if type == STRING else f"::{duckdb_type(type)}")
        case bytes():
            sql = f"unhex('{python.hex()}')"
        case Interval(months, days, microseconds):
            sql = f"(to_months({months}) + to_days({days}) + to_microseconds({microseconds}))"
        case Range(start, end):
            first, last = (f"'{each}'" for each in (start or "-infinity", end or "infinity"))
            sql = f"{{'start': {first}, 'end': {last}}}::{duckdb_type(type)}"
        case Decimal() if type == BIGNUMERIC:
            sql = f"'{int(EXACT.scaleb(python, 38))}'::BIGNUM"
        case Decimal() | float() if type == FLOAT64 and 0 < float(python) < inf:
            digits = repr(float(python))  # With an exponent it is a DOUBLE, and needs no cast.
            sql = digits if "e" in digits else f"{digits}e0"
        case int() if python >= 0:
            sql = f"{python}::{duckdb_type(type)}"
        case int() | float() | Decimal() | date() | time():
            sql = f"'{python}'::{duckdb_type(type)}"
        case _:
            raise TypeError(python)
    return Value(sql, type, python, is_simple=True)


def is_finite_constant(number: Value) -> bool:
    return number.constant is not None and isfinite(number.constant)


def text(python: str) -> Value:
    return constant(python, STRING)


def failure(message: str) -> str:
    """SQL that fails with the message if it is ever evaluated."""
    # Unlike error(), a cast may stand inside TRY, which SAFE. needs.
    return f'{duckdb_text(f"sqlbaton:{message}:sqlbaton")}::INTEGER::"NULL"'


def struct(fields: Sequence[Named]) -> Value:
    if not fields:
        raise Unsupported("a STRUCT without fields")
    type = struct_of((name, value.type) for name, value in fields)
    pairs = zip(keys_of(type), fields, strict=True)
    return Value(f"{{{', '.join(f'{duckdb_text(k)}: {f.value.sql}' for k, f in pairs)}}}", type)


def array(elements: Sequence[Value], element: Type) -> Value:
    type = array_of(element)
    return Value(f"[{listed(elements)}]" if elements else f"[]::{duckdb_type(type)}", type)


def field_at(of: Value, position: int) -> Value:
    key = duckdb_text(keys_of(of.type)[position])
    return Value(
        f"struct_extract({of.sql}, {key})", of.type.fields[position][1], None, of.is_simple
    )


def fields(of: Value) -> list[Named]:
    return [Named(name, field_at(of, at)) for at, (name, _) in enumerate(of.type.fields)]


def listed(values: Iterable[Value]) -> str:
    return ", ".join(value.sql for value in values)


def order_by(keys: Sequence[SortKey]) -> str:
    return f" ORDER BY {', '.join(f'{sql} {way}' for sql, way in keys)}" if keys else ""


def once(values: Sequence[Value], body: Callable[..., Value], has_subquery: bool = False) -> Value:
    """Evaluate each value once, outside the body, however often the body mentions it."""
    names = {n: f"_v{next(_PARAMETERS)}" for n, value in enumerate(values) if not value.is_simple}
    if not names:
        return body(*values)
    given = (
        Value(names[n], v.type, v.constant, True) if n in names else v for n, v in enumerate(values)
    )
    result = body(*given)
    if has_subquery:  # DuckDB allows none in a lambda.
        row = ", ".join(f"{values[n].sql} AS {name}" for n, name in names.items())
        return Value(f"(SELECT {result.sql} FROM (SELECT {row}))", result.type)
    bound = listed(values[n] for n in names)
    return Value(f"invoke(lambda {', '.join(names.values())}: {result.sql}, {bound})", result.type)


def each(elements: Value, body: Callable[[Value], Value]) -> Value:
    """Map an array."""
    name = f"_v{next(_PARAMETERS)}"
    result = body(Value(name, elements.type.element, is_simple=True))
    sql = f"list_transform({elements.sql}, lambda {name}: {result.sql})"
    return Value(sql, array_of(result.type))


def rebuilt(whole: Value, new_fields: Callable[[Value], Sequence[Named]]) -> Value:
    """Make one struct from the fields of another. NULL stays NULL."""

    def unless_null(given: Value) -> Value:
        made = struct(new_fields(given))
        return Value(f"CASE WHEN {given.sql} IS NOT NULL THEN {made.sql} END", made.type)

    return once([whole], unless_null)


def at_any_depth(value: Value, kinds: Sequence[str], change: Callable[[Value], Value]) -> Value:
    """Change each value of those kinds, within arrays and structs too."""
    if not value.type.holds(*kinds):
        return value
    if value.type.kind == "ARRAY":
        return each(value, lambda element: at_any_depth(element, kinds, change))
    if value.type.kind == "STRUCT":
        return rebuilt(
            value,
            lambda whole: [Named(n, at_any_depth(v, kinds, change)) for n, v in fields(whole)],
        )
    return change(value)
