"""Stages a JSON sample, with its nesting. A declared scalar is staged as text."""

import json
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from sqlbaton.googlesql.types import (
    BOOL,
    FLOAT64,
    INT64,
    JSON,
    NUMERIC,
    STRING,
    Type,
    array_of,
    struct_of,
)
from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.failures import LocalError
from sqlbaton.local.warehouse.samples.schemas import FieldPath, Schema
from sqlbaton.local.warehouse.samples.staging import quoted, stage, text_files
from sqlbaton.local.warehouse.sql_types import (
    duckdb_name,
    duckdb_text,
    is_stored_as_text,
    keys_of,
    stored_type,
)
from sqlbaton.local.warehouse.writer.values import Named, Value

# What json_structure gives: an object of structures, a list of one, or the name of a type.
_Structure = Any
_SCALARS = {
    **dict.fromkeys(("BIGINT", "UBIGINT", "HUGEINT"), INT64),
    **dict.fromkeys(("VARCHAR", "NULL"), STRING),
    "BOOLEAN": BOOL,
    "DOUBLE": FLOAT64,
}
_ROWS_AT_ONCE = 2_000


def stage_json(paths: Sequence[Path], schema: Schema, connection: Connection) -> list[Named]:
    files = f"{text_files(paths)}, format = 'auto'"
    objects = f"read_json_objects({files})"
    structure = _structure(objects, connection)
    has_no_keys = structure == "NULL" or (structure == "JSON" and schema.columns)
    if not (isinstance(structure, dict) or has_no_keys):
        raise LocalError('each of its lines must be an object, such as {"id": 1}')
    members = _members(structure, (), schema, schema_names=[c.name for c in schema.columns])
    if not members:
        return stage([], objects, connection)
    types = ", ".join(
        f"{duckdb_text(name)}: {duckdb_text(stored_type(type))}" for name, type in members
    )
    columns = [Named(name, Value(f"_file.{duckdb_name(name)}", type)) for name, type in members]
    source = f"read_json({files}, records = true, columns = {{{types}}}) AS _file"
    return stage(columns, source, connection)


def _structure(objects: str, connection: Connection) -> _Structure:
    """Merge the structures of all rows. DuckDB's detection fails on keys inside a JSON column."""
    batches = connection.execute(
        f"""SELECT json_structure('[' || string_agg(json, ',') || ']')
        FROM (SELECT json, row_number() OVER () // {_ROWS_AT_ONCE} AS batch FROM {objects})
        GROUP BY batch ORDER BY batch"""
    )
    return reduce(_merged, (json.loads(batch)[0] for (batch,) in batches), "NULL")


def _merged(first: _Structure, second: _Structure) -> _Structure:
    if first == second or "NULL" in (first, second):
        return second if first == "NULL" else first
    if isinstance(first, dict) and isinstance(second, dict):
        first.update({key: _merged(first.get(key, "NULL"), each) for key, each in second.items()})
        return first
    if isinstance(first, list) and isinstance(second, list):
        return [_merged(first[0], second[0])]
    if "JSON" in (first, second):  # "JSON" is also the structure of an empty object.
        return next((each for each in (first, second) if isinstance(each, dict)), "JSON")
    types = {_SCALARS.get(each) if isinstance(each, str) else None for each in (first, second)}
    return first if types == {INT64} else "DOUBLE" if types == {INT64, FLOAT64} else "JSON"


def _members(
    structure: _Structure, path: FieldPath, schema: Schema, schema_names: Sequence[str] = ()
) -> list[tuple[str, Type]]:
    """An object's keys, spelled as in the file, each with the type to read it as."""
    found = structure if isinstance(structure, dict) else dict.fromkeys(schema_names, "NULL")
    spellings: dict[str, str] = {}
    for key in found:
        if not key:
            raise LocalError("an object has an empty key. Name the key")
        if (other := spellings.setdefault(key.lower(), key)) != key:
            keys = f"{quoted(other)} and {quoted(key)}"
            raise LocalError(f"the keys {keys} name one field. Spell them alike")
    paths = {key: (*path, key.lower()) for key in found}
    return [(key, _type(found[key], schema.type_at(at), at, schema)) for key, at in paths.items()]


def _type(structure: _Structure, declared: Type | None, path: FieldPath, schema: Schema) -> Type:
    is_list, is_object = isinstance(structure, list), isinstance(structure, dict)
    if declared is None:
        if is_list:
            element = _type(structure[0], None, path, schema)
            return JSON if element.kind == "ARRAY" else array_of(element)
        if is_object:
            return struct_of(_members(structure, path, schema))
        return _SCALARS.get(structure, JSON)
    if declared.kind == "ARRAY":
        return array_of(_type(structure[0] if is_list else "NULL", declared.element, path, schema))
    if declared.kind == "STRUCT":
        return struct_of(_members(structure, path, schema, keys_of(declared)))
    if declared != JSON and (is_list or (is_object and not is_stored_as_text(declared))):
        given, fix = ("arrays", "REPEATED") if is_list else ("objects", "RECORD")
        raise LocalError(
            f"column {'.'.join(path)} is declared as {declared}, but holds {given}. "
            f"Declare it {fix} or JSON"
        )
    # If it were read as text, a NUMERIC without quotes would pass through a FLOAT64.
    return declared if declared in (JSON, NUMERIC) else STRING
