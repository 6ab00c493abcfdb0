"""Calls of JavaScript functions. The result comes back as JSON with text for every scalar."""

import json
from collections.abc import Sequence

from sqlbaton.googlesql.catalog import Routine
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.parser.scripts import parse_expression
from sqlbaton.googlesql.syntax import Literal
from sqlbaton.googlesql.types import BYTES, JSON, STRING, Type, struct_of
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.natives.javascript import SCALARS
from sqlbaton.local.warehouse.natives.registry import encode_type
from sqlbaton.local.warehouse.sql_types import duckdb_text, duckdb_type
from sqlbaton.local.warehouse.writer.casts import cast
from sqlbaton.local.warehouse.writer.macros import call, typed
from sqlbaton.local.warehouse.writer.values import Named, Value, each, field_at, fields, rebuilt


def call_of(routine: Routine, arguments: Sequence[Value], is_safe: bool) -> Value:
    body, returns = parse_expression(routine.body), routine.returns
    if not isinstance(body, Literal) or body.type != STRING or returns is None:
        raise QueryError(
            f"The JavaScript function {routine.name} needs RETURNS, and its code in a string"
        )
    if routine.libraries:
        raise Unsupported(f"JavaScript libraries in Cloud Storage ({routine.name})")
    for type in (returns, *(value.type for value in arguments)):
        _check(type, routine)
    source = json.dumps([", ".join(p.name for p in routine.parameters), body.value])
    # DuckDB would call a function of constants once for all rows.
    heading = [
        *map(duckdb_text, (routine.name, source, encode_type(returns))),
        str(is_safe),
        "0" if routine.is_deterministic else "random()",
    ]
    boxed = struct_of([("result", _as_text(returns))])
    given = ", ".join([*heading, *map(typed, arguments)])
    sql = f"py_javascript({given})::JSON::{duckdb_type(boxed)}"
    return _read(field_at(Value(sql, boxed), 0), returns)


def _check(type: Type, routine: Routine) -> None:
    if not type.fields and type.kind not in SCALARS:
        raise Unsupported(f"the type {type} in a JavaScript function ({routine.name})")
    for _, inner in type.fields:
        _check(inner, routine)


def _as_text(type: Type) -> Type:
    return (
        Type(type.kind, tuple((n, _as_text(t)) for n, t in type.fields)) if type.fields else STRING
    )


def _read(value: Value, to: Type) -> Value:
    if to.kind == "ARRAY":
        return each(value, lambda element: _read(element, to.element))
    if to.kind == "STRUCT":
        return rebuilt(
            value,
            lambda whole: [
                Named(n, _read(v, t))
                for (n, v), (_, t) in zip(fields(whole), to.fields, strict=True)
            ],
        )
    if to in (BYTES, JSON):
        return call("FROM_BASE64" if to == BYTES else "PARSE_JSON", value)
    return cast(value, to)
