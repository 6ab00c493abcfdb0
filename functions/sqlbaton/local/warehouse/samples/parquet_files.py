"""Stages a Parquet sample, in the types that BigQuery gives its columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlbaton.googlesql.types import (
    BIGNUMERIC,
    BOOL,
    BYTES,
    DATE,
    FLOAT64,
    GEOGRAPHY,
    INT64,
    INTERVAL,
    JSON,
    NUMERIC,
    STRING,
    TIME,
    TIMESTAMP,
    Type,
    array_of,
    struct_of,
)
from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.failures import LocalError
from sqlbaton.local.warehouse.samples.schemas import FieldPath, Schema
from sqlbaton.local.warehouse.samples.staging import file_names, stage
from sqlbaton.local.warehouse.sql_types import duckdb_name, stored_type
from sqlbaton.local.warehouse.writer.values import Named, Value

_READ_AS = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT"), INT64),
    **dict.fromkeys(("UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT"), INT64),
    **dict.fromkeys(("VARCHAR", "UUID", "ENUM", "NULL"), STRING),
    "BLOB": BYTES,
    "BOOLEAN": BOOL,
    "DATE": DATE,
    "FLOAT": FLOAT64,
    "GEOMETRY": GEOGRAPHY,
    "INTERVAL": INTERVAL,
}
_NUMERIC_SCALE = 9


def stage_parquet(paths: Sequence[Path], schema: Schema, connection: Connection) -> list[Named]:
    source = f"read_parquet({file_names(paths)}, hive_partitioning = false)"
    # DuckDB reads a decimal of more than 38 digits as a DOUBLE. The file tells which is which.
    doubles = connection.execute(
        f"SELECT type <> 'DOUBLE' FROM parquet_schema({file_names(paths[:1])})"
        " WHERE type = 'DOUBLE' OR precision > 38"
    )
    are_decimals = (bool(is_decimal) for (is_decimal,) in doubles)
    columns = []
    for name, duckdb_type in connection.columns_of(f"FROM {source}"):
        type = _type(duckdb_type, (name.lower(),), schema, are_decimals)
        columns.append(Named(name, Value(f"_file.{duckdb_name(name)}::{stored_type(type)}", type)))
    return stage(columns, f"{source} AS _file", connection)


def _type(duckdb_type: Any, path: FieldPath, schema: Schema, are_decimals: Iterator[bool]) -> Type:
    """`are_decimals` says, for each DOUBLE in turn, whether the file holds a decimal there."""
    kind = duckdb_type.id.upper()
    if kind == "STRUCT":
        return struct_of(
            (name, _type(child, (*path, name.lower()), schema, are_decimals))
            for name, child in duckdb_type.children
        )
    if kind in ("LIST", "MAP"):
        parts = [_type(child, path, schema, are_decimals) for _, child in duckdb_type.children]
        if kind == "LIST" and parts[0].kind != "ARRAY":
            return array_of(parts[0])
        return BIGNUMERIC if any(part.holds("BIGNUMERIC") for part in parts) else JSON
    if kind == "DOUBLE":
        return BIGNUMERIC if next(are_decimals) else FLOAT64
    if kind == "DECIMAL":
        if dict(duckdb_type.children)["scale"] <= _NUMERIC_SCALE and not _is_big(path, schema):
            return NUMERIC
        return STRING if path in schema.fields else BIGNUMERIC
    if kind.startswith("TIME"):
        return TIMESTAMP if kind.startswith("TIMESTAMP") else TIME
    if str(duckdb_type) == "JSON":
        return JSON
    if kind not in _READ_AS:
        raise LocalError(
            f"column {'.'.join(path)} has the type {duckdb_type}, which BigQuery does not load. "
            "Write the file without the column"
        )
    return _READ_AS[kind]


def _is_big(path: FieldPath, schema: Schema) -> bool:
    declared = schema.type_at(path)
    return declared is not None and declared.element == BIGNUMERIC
