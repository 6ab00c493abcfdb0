"""The INFORMATION_SCHEMA views, made from the catalog. Reading a missing column is refused."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

from sqlbaton.googlesql.catalog import TableColumn
from sqlbaton.googlesql.types import INT64, STRING, TIMESTAMP, UNKNOWN, Type
from sqlbaton.local.warehouse.catalog import (
    Dataset,
    Entry,
    Field,
    Key,
    Options,
    Relation,
    StoredRoutine,
)
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.sql_types import duckdb_name
from sqlbaton.local.warehouse.writer.outputs import Source
from sqlbaton.local.warehouse.writer.relations import chained
from sqlbaton.local.warehouse.writer.values import constant, listed, null, text

_Entries = Iterable[tuple[Key, Entry]]
_Modified = Callable[[Key], datetime | None]
_Rows = Iterator[tuple[object, ...]]
_TABLE = "table_catalog table_schema table_name"
_CONSTRAINT = f"constraint_catalog constraint_schema constraint_name {_TABLE}"
_TYPES = {"creation_time": TIMESTAMP}
_TYPES |= dict.fromkeys(("ordinal_position", "clustering_ordinal_position"), INT64)
_LACKING = [
    TableColumn(name, UNKNOWN, is_hidden=True)
    for name in """ddl last_altered size_bytes total_logical_bytes total_billable_bytes
    storage_tier collation_name rounding_mode policy_tags base_table_name""".split()  # noqa: SIM905
]
_PARTITION_IDS = {"HOUR": "%Y%m%d%H", "DAY": "%Y%m%d", "MONTH": "%Y%m", "YEAR": "%Y"}
_OPTION_TYPES = {bool: "BOOL", int: "FLOAT64", float: "FLOAT64", str: "STRING"}


def view(name: str, entries: _Entries, modified: _Modified) -> Source:
    if name in ("PARTITIONS", "__TABLES__"):
        relations = [
            (key, each, modified(key) or each.created_at)
            for key, each in entries
            if isinstance(each, Relation)
        ]
        return _partitions(relations) if name == "PARTITIONS" else _summary(relations)
    if name not in _VIEWS:
        raise Unsupported(f"INFORMATION_SCHEMA.{name}")
    kind, heading, rows_of = _VIEWS[name]
    columns = {each: _TYPES.get(each, STRING) for each in heading.split()}
    if kind is Dataset:  # Some datasets have no entry of their own.
        entries = {key._replace(space="", name=""): Dataset() for key, _ in entries}.items()
    rows = [row for key, entry in entries if isinstance(entry, kind) for row in rows_of(key, entry)]
    written = [f"({listed(map(constant, row, columns.values()))})" for row in rows]
    return _source(name, columns, [f"(VALUES {', '.join(written)})"] if rows else [])


def _source(name: str, columns: dict[str, Type], queries: list[str]) -> Source:
    sql = chained(
        [f"(SELECT {listed(map(null, columns.values()))} LIMIT 0)", *queries], "UNION ALL"
    )
    own = (TableColumn(each, type) for each, type in columns.items())
    title = name if name == "__TABLES__" else f"INFORMATION_SCHEMA.{name}"
    return Source(title, (*own, *_LACKING), sql, len(_LACKING))


def _partitions(relations: Iterable[tuple[Key, Relation, datetime]]) -> Source:
    """Each partition has the time of the last change to any row of its table."""
    columns = dict.fromkeys([*_TABLE.split(), "partition_id"], STRING)
    queries = [
        f"(SELECT {listed(map(text, key[1:]))}, {_partition_id(table)}, count(*), "
        f"{constant(at, TIMESTAMP).sql} FROM {key.duckdb} "
        f"GROUP BY {4 if table.partitioning else '()'})"
        for key, table, at in relations
        if table.kind == "table"
    ]
    return _source(
        "PARTITIONS", columns | {"total_rows": INT64, "last_modified_time": TIMESTAMP}, queries
    )


def _summary(relations: Iterable[tuple[Key, Relation, datetime]]) -> Source:
    """The older view of a dataset's tables, whose times are milliseconds."""
    columns = dict.fromkeys(("project_id", "dataset_id", "table_id"), STRING)
    columns |= dict.fromkeys(("creation_time", "last_modified_time", "row_count", "type"), INT64)
    queries = []
    for key, relation, at in relations:
        times = (str(int(each.timestamp() * 1000)) for each in (relation.created_at, at))
        rest = f"count(*), 1 FROM {key.duckdb}" if relation.kind == "table" else "0, 2"
        queries.append(f"(SELECT {listed(map(text, key[1:]))}, {', '.join(times)}, {rest})")
    return _source("__TABLES__", columns, queries)


def _partition_id(table: Relation) -> str:
    grain = table.partitioning.removeprefix(f"{table.partition_column} ")
    if not grain:
        return "NULL"
    if grain not in _PARTITION_IDS:
        raise Unsupported("INFORMATION_SCHEMA.PARTITIONS in a dataset with range partitions")
    moment = f"{duckdb_name(table.partition_column)}::TIMESTAMP"
    return (
        f"CASE WHEN {moment} IS NULL THEN '__NULL__' WHEN year({moment}) BETWEEN 1960 AND 2159"
        f" THEN strftime({moment}, '{_PARTITION_IDS[grain]}') ELSE '__UNPARTITIONED__' END"
    )


def _yes_no(condition: object) -> str:
    return "YES" if condition else "NO"


def _tables(key: Key, relation: Relation) -> _Rows:
    is_table = relation.kind == "table"
    kind = "BASE TABLE" if is_table else relation.kind.upper()
    yield *key[1:], kind, _yes_no(is_table), "NO", relation.created_at


def _columns(key: Key, relation: Relation) -> _Rows:
    clustering = {name.lower(): position for position, name in enumerate(relation.cluster_by, 1)}
    for position, column in enumerate(relation.columns, 1):
        name = column.name.lower()
        nullable = not column.required and column.type.kind != "ARRAY"
        partitions = name == relation.partition_column
        described = (column.name, position, _yes_no(nullable), _declared_type(column), "NO", "NO")
        default = column.default or "NULL"
        yield *key[1:], *described, _yes_no(partitions), clustering.get(name), default
    for each in relation.pseudocolumns[:1]:
        yield *key[1:], each.name, None, "NO", str(each.type), "YES", "YES", "YES", None, "NULL"


def _declared_type(column: Field) -> str:
    limits = f"({', '.join(map(str, column.limits))})" if column.limits else ""
    return f"{column.type}{limits}"


def _field_paths(key: Key, relation: Relation) -> _Rows:
    def paths(path: str, type: Type) -> Iterator[tuple[str, Type]]:
        yield path, type
        for name, inner in type.element.fields:
            yield from paths(f"{path}.{name}", inner)

    for column in relation.columns:
        for path, type in paths(column.name, column.type):
            nested = path.removeprefix(column.name).removeprefix(".")
            options = column.nested_options.get(nested, {}) if nested else column.options
            written = str(type) if nested else _declared_type(column)
            yield *key[1:], column.name, path, written, options.get("description")


def _options(options: Options) -> _Rows:
    for name, value in options.items():
        if name == "labels":
            pairs = (f"STRUCT({json.dumps(key)}, {json.dumps(label)})" for key, label in value)
            yield name, "ARRAY<STRUCT<STRING, STRING>>", f"[{', '.join(pairs)}]"
        elif name.endswith("timestamp"):
            yield name, "TIMESTAMP", f"TIMESTAMP {json.dumps(value)}"
        else:
            kind = _OPTION_TYPES.get(type(value), "ARRAY<STRING>")
            yield (
                name,
                kind,
                json.dumps(float(value) if kind == "FLOAT64" else value, ensure_ascii=False),
            )


def _table_options(key: Key, relation: Relation) -> _Rows:
    return ((*key[1:], *option) for option in _options(relation.options))


def _views(key: Key, relation: Relation) -> _Rows:
    if relation.kind == "view":
        yield *key[1:], relation.query, None, "YES"


def _constraints(key: Key, relation: Relation) -> _Rows:
    for each in relation.constraints:
        yield *key[1:3], f"{key.name}.{each.name}", *key[1:], each.kind, "NO", "NO", "NO"


def _key_columns(key: Key, relation: Relation) -> _Rows:
    for each in relation.constraints:
        for position, column in enumerate(each.columns, 1):
            yield *key[1:3], f"{key.name}.{each.name}", *key[1:], column, position


def _routines(key: Key, routine: StoredRoutine) -> _Rows:
    yield *key[1:], routine.kind, routine.returns and str(routine.returns), routine.body


_VIEWS: dict[str, tuple[type, str, Callable[[Key, Any], _Rows]]] = {
    "COLUMN_FIELD_PATHS": (
        Relation,
        f"{_TABLE} column_name field_path data_type description",
        _field_paths,
    ),
    "COLUMNS": (
        Relation,
        f"{_TABLE} column_name ordinal_position is_nullable data_type is_hidden is_system_defined"
        " is_partitioning_column clustering_ordinal_position column_default",
        _columns,
    ),
    "KEY_COLUMN_USAGE": (Relation, f"{_CONSTRAINT} column_name ordinal_position", _key_columns),
    "ROUTINES": (
        StoredRoutine,
        "routine_catalog routine_schema routine_name routine_type data_type routine_definition",
        _routines,
    ),
    "SCHEMATA": (Dataset, "catalog_name schema_name", lambda key, _: iter([key[1:3]])),
    "TABLE_CONSTRAINTS": (
        Relation,
        f"{_CONSTRAINT} constraint_type is_deferrable initially_deferred enforced",
        _constraints,
    ),
    "TABLE_OPTIONS": (Relation, f"{_TABLE} option_name option_type option_value", _table_options),
    "TABLES": (Relation, f"{_TABLE} table_type is_insertable_into is_typed creation_time", _tables),
    "VIEWS": (Relation, f"{_TABLE} view_definition check_option use_standard_sql", _views),
}
