"""Converts between the catalog's entries and the warehouse port's descriptions and notes."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import structs

from sqlbaton.engine.ports import Column, Notes, Rejected, RoutineInfo, TableInfo
from sqlbaton.googlesql.types import Type, array_of
from sqlbaton.local.warehouse.catalog import Field, Key, Options, Relation, StoredRoutine
from sqlbaton.local.warehouse.sql_types import duckdb_name, keys_of, stored_type
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import ColumnDoc


def table_info(relation: Relation, modified_at: datetime, row_count: int | None) -> TableInfo:
    return TableInfo(
        type=relation.kind,
        columns=tuple(as_column(each.name, each.type, each.required) for each in relation.columns),
        created_at=relation.created_at,
        modified_at=modified_at,
        row_count=row_count,
        expires=bool(relation.options.get("expiration_timestamp")),
        has_expiring_partitions=bool(relation.options.get("partition_expiration_days")),
        has_max_staleness=bool(relation.options.get("max_staleness")),
        query=relation.query,
        partition_by=relation.partition_by,
        requires_partition_filter=bool(relation.options.get("require_partition_filter")),
        key_columns=tuple(name for key in relation.constraints for name in key.columns),
        is_iceberg=str(relation.options.get("table_format")).upper() == "ICEBERG",
        cluster_by=relation.cluster_by,
        description=relation.options.get("description") or "",
        labels=dict(relation.options.get("labels") or ()),
        docs=tuple(doc for column in relation.columns for doc in docs_of(column)),
    )


def routine_info(routine: StoredRoutine, modified_at: datetime | None) -> RoutineInfo:
    return RoutineInfo(
        kind=routine.kind,
        parameters=tuple(each.name for each in routine.parameters),
        types=repr([routine.parameters, routine.returns]),
        sql=routine.body if routine.language == "SQL" else "",
        modified_at=modified_at,
    )


def as_column(name: str, type: Type, required: bool = False) -> Column:
    element = type.element
    names = zip(keys_of(element), element.fields, strict=True)
    fields = tuple(as_column(key, of) for key, (_, of) in names)
    return Column(name, element.kind, fields, type.kind == "ARRAY", required)


def with_notes(relation: Relation, notes: Notes) -> Relation:
    options = dict(relation.options)
    if notes.description:
        options["description"] = notes.description
    if notes.labels:
        labels = dict(options.get("labels") or ()) | notes.labels
        options["labels"] = list(map(list, labels.items()))
    columns = {column.name.casefold(): column for column in relation.columns}
    for struct in notes.structs:
        if column := columns.get(struct.name.casefold()):
            type = _with_new_fields(column.type, struct)
            columns[column.name.casefold()] = structs.replace(column, type=type)
    for doc in notes.columns:
        if column := columns.get(doc.path[0].casefold()):
            columns[column.name.casefold()] = _with_doc(column, doc)
    cluster_by = relation.cluster_by if notes.cluster_by is None else notes.cluster_by
    if missing := [name for name in cluster_by if name.casefold() not in columns]:
        message = f"CLUSTER BY names {missing[0]}, which is not a top-level column."
        raise Rejected(Diagnostic(message, "Correct clusterBy.", code="unknown-cluster-column"))
    return structs.replace(
        relation, options=options, columns=tuple(columns.values()), cluster_by=cluster_by
    )


def conversions(key: Key, old: Relation, new: Relation) -> list[str]:
    """Return the statements that give stored structs their new fields. DuckDB matches by name."""
    return [
        f"ALTER TABLE {key.duckdb} ALTER COLUMN {duckdb_name(after.name)} "
        f"TYPE {stored_type(after.type)}"
        for before, after in zip(old.columns, new.columns, strict=True)
        if before.type != after.type
    ]


def _with_new_fields(type: Type | None, column: Column) -> Type:
    if type and type.element.kind != "STRUCT":
        return type
    wanted = {each.name.casefold(): each for each in column.fields}
    fields = [
        (name, _with_new_fields(of, each) if (each := wanted.pop(name.casefold(), None)) else of)
        for name, of in (type.element.fields if type else ())
    ]
    fields += [(each.name, _with_new_fields(None, each)) for each in wanted.values()]
    element = Type(column.type, tuple(fields))
    return array_of(element) if column.repeated else element


def docs_of(column: Field) -> Iterator[ColumnDoc]:
    nested = {(column.name, *path.split(".")): each for path, each in column.nested_options.items()}
    for path, options in {(column.name,): column.options, **nested}.items():
        description, tags = options.get("description") or "", options.get("policy_tags", ())
        if description or tags:
            yield ColumnDoc(path, description, tuple(tags))


def _with_doc(column: Field, doc: ColumnDoc) -> Field:
    given: Options = {"description": doc.description, "policy_tags": list(doc.policy_tags)}
    given = {name: value for name, value in given.items() if value}
    if not (path := ".".join(doc.path[1:])):
        return structs.replace(column, options=column.options | given)
    nested = column.nested_options | {path: column.nested_options.get(path, {}) | given}
    return structs.replace(column, nested_options=nested)
