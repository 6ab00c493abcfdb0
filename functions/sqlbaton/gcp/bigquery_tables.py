"""Converts BigQuery's tables to the types of the warehouse port, and applies notes to them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from google.cloud.bigquery import Routine, Table

from sqlbaton.engine.ports import Column, Notes, RoutineInfo, TableInfo
from sqlbaton_compiler.model.graph import ColumnDoc
from sqlbaton_compiler.sql.quoting import quote_name

_LEGACY_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_ROUTINE_KINDS = {"SCALAR_FUNCTION": "FUNCTION", "TABLE_VALUED_FUNCTION": "TABLE FUNCTION"}

Field = dict[str, Any]  # As in the API's table schema.


def table_info(table: Table) -> TableInfo:
    resource = table.to_api_repr()
    fields = _fields(table)
    docs = (_doc(path, field) for path, field in _with_paths(fields))
    buffer = table.streaming_buffer
    cloned_at = table.clone_definition and table.clone_definition.clone_time
    return TableInfo(
        type=type_in_words(table.table_type),
        columns=tuple(map(as_column, fields)),
        # BigQuery does not document that replacing a table with a clone resets `created`.
        created_at=max(table.created, cloned_at) if cloned_at else table.created,
        modified_at=table.modified,
        row_count=table.num_rows if table.table_type in ("TABLE", "SNAPSHOT", None) else None,
        has_streaming_buffer="streamingBuffer" in resource,
        buffered_rows=(buffer and buffer.estimated_rows) or 0,
        buffered_since=buffer and buffer.oldest_entry_time,
        expires=table.expires is not None,
        has_expiring_partitions=bool(resource.get("timePartitioning", {}).get("expirationMs")),
        has_max_staleness=bool(resource.get("maxStaleness")),
        query=table.view_query or table.mview_query or "",
        partition_by=_partition_expression(table),
        requires_partition_filter=bool(
            table.require_partition_filter
            or resource.get("timePartitioning", {}).get("requirePartitionFilter")
        ),
        cluster_by=tuple(table.clustering_fields or ()),
        key_columns=_key_columns(resource.get("tableConstraints", {})),
        is_iceberg="biglakeConfiguration" in resource,
        description=table.description or "",
        labels=table.labels,
        docs=tuple(doc for doc in docs if doc.description or doc.is_guarded),
    )


def routine_info(routine: Routine) -> RoutineInfo:
    resource = routine.to_api_repr()
    kind = resource.get("routineType", "")
    types = [resource.get(key) for key in ("arguments", "returnType", "returnTableType")]
    return RoutineInfo(
        kind=_ROUTINE_KINDS.get(kind, kind.replace("_", " ")),
        parameters=tuple(each.get("name", "") for each in resource.get("arguments", ())),
        types=json.dumps(types, sort_keys=True),
        sql=routine.body or "" if routine.language in ("SQL", None) else "",
        modified_at=routine.modified,
    )


def type_in_words(table_type: str | None) -> str:
    return (table_type or "TABLE").lower().replace("_", " ")


def annotate(table: Table, notes: Notes) -> list[str]:
    """Write the notes into the resource, and return the properties that this changed."""
    before = _fields(table)
    fields = deepcopy(before)
    _extend(fields, notes.structs, is_nested=False)
    docs = {_casefold(doc.path): doc for doc in notes.columns}
    for path, field in _with_paths(fields):
        if doc := docs.get(_casefold(path)):
            field.update(_properties(doc, _doc(path, field)))
    clustering = table.clustering_fields if notes.cluster_by is None else list(notes.cluster_by)
    wanted = {
        "description": (table.description, notes.description or table.description),
        "labels": (table.labels, table.labels | notes.labels),
        "schema": (before, fields),
        "clustering_fields": (table.clustering_fields, clustering or None),
    }
    changes = {name: new for name, (old, new) in wanted.items() if new != old}
    for name, value in changes.items():
        setattr(table, name, value)
    return list(changes)


def unguarded_columns(table: Table, notes: Notes) -> list[str]:
    """Name the columns that lack a guard which the notes give them."""
    present = {_casefold(path): _doc(path, field) for path, field in _with_paths(_fields(table))}
    return [
        ".".join(doc.path)
        for doc in notes.columns
        if (now := present.get(_casefold(doc.path)))
        and _properties(doc, now).keys() - {"description"}
    ]


def _fields(table: Table) -> list[Field]:
    fields: list[Field] = table.to_api_repr().get("schema", {}).get("fields", [])
    return fields


def _doc(path: tuple[str, ...], field: Field) -> ColumnDoc:
    policies = (field.get("dataPolicyList") or field).get("dataPolicies") or ()
    tags = (field.get("dataGovernanceTagsInfo") or {}).get("dataGovernanceTags") or {}
    return ColumnDoc(
        path,
        field.get("description") or "",
        policy_tags=tuple((field.get("policyTags") or {}).get("names", ())),
        data_policies=tuple(sorted(policy["name"] for policy in policies)),
        governance_tags=tuple(sorted(tags.items())),
    )


def _properties(doc: ColumnDoc, now: ColumnDoc) -> Field:
    """Return the properties of a field that must change to match `doc`."""
    properties: Field = {}
    if doc.description not in ("", now.description):
        properties["description"] = doc.description
    if doc.policy_tags not in ((), now.policy_tags):
        properties["policyTags"] = {"names": list(doc.policy_tags)}
    if doc.data_policies not in ((), now.data_policies):
        properties["dataPolicies"] = [{"name": name} for name in doc.data_policies]
    if doc.governance_tags not in ((), now.governance_tags):
        properties["dataGovernanceTagsInfo"] = {"dataGovernanceTags": dict(doc.governance_tags)}
    return properties


def _extend(fields: list[Field], columns: Sequence[Column], is_nested: bool) -> None:
    present = {field["name"].casefold(): field for field in fields}
    for column in columns:
        if field := present.get(column.name.casefold()):
            _extend(field.get("fields", []), column.fields, is_nested=True)
        elif is_nested:
            fields.append(_as_field(column))


def _as_field(column: Column) -> Field:
    type, _, element = column.type.removesuffix(">").partition("<")
    mode = "REPEATED" if column.repeated else "NULLABLE"
    field: Field = {"name": column.name, "type": type.partition("(")[0], "mode": mode}
    if column.fields:
        field |= {"type": "RECORD", "fields": list(map(_as_field, column.fields))}
    return field | {"rangeElementType": {"type": element}} if element else field


def _key_columns(constraints: Mapping[str, Any]) -> tuple[str, ...]:
    references = (
        each for key in constraints.get("foreignKeys", ()) for each in key["columnReferences"]
    )
    foreign = (reference["referencingColumn"] for reference in references)
    return (*constraints.get("primaryKey", {}).get("columns", ()), *foreign)


def _casefold(path: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(str.casefold, path))


def as_column(field: Mapping[str, Any]) -> Column:
    """Read a field of the API's table schema."""
    type: str = _LEGACY_TYPES.get(field["type"], field["type"])
    if type == "RANGE":
        type += f"<{field['rangeElementType']['type']}>"
    elif limits := [str(field[key]) for key in ("maxLength", "precision", "scale") if key in field]:
        type += f"({', '.join(limits)})"
    fields, mode = tuple(map(as_column, field.get("fields", ()))), field.get("mode")
    return Column(field["name"], type, fields, mode == "REPEATED", mode == "REQUIRED")


def _with_paths(
    fields: list[Field], above: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Field]]:
    for field in fields:
        yield (path := (*above, field["name"])), field
        yield from _with_paths(field.get("fields", []), path)


def _partition_expression(table: Table) -> str:
    if time := table.time_partitioning:
        return f"TIMESTAMP_TRUNC({quote_name(time.field or '_PARTITIONTIME')}, {time.type_})"
    if ranges := table.range_partitioning:
        bounds = f"{ranges.range_.start}, {ranges.range_.end}, {ranges.range_.interval}"
        return f"RANGE_BUCKET({quote_name(ranges.field)}, GENERATE_ARRAY({bounds}))"
    return ""
