"""Writes the CREATE statement of a table or a view, and the SQL for parts of its config."""

from collections.abc import Mapping, Sequence
from hashlib import sha256

from msgspec import json

from sqlbaton.engine.planning.scripts import bracketed, verbatim
from sqlbaton.engine.ports import TableInfo
from sqlbaton_compiler.actions.increments import column_path
from sqlbaton_compiler.model.graph import Relation, TableOptions, Target
from sqlbaton_compiler.model.labels import DEFINITION, INCREMENTAL, SNAPSHOT
from sqlbaton_compiler.sql.partitions import any_partition
from sqlbaton_compiler.sql.quoting import quote_name, quote_text, unquote


def create(relation: Relation, target: Target, query: str | None = None) -> str:
    options = options_of(relation)
    lines = [f"CREATE OR REPLACE {relation.type.upper()} {target.sql}"]
    if options.partition_by:
        lines.append(f"PARTITION BY {partition_expression(relation)}")
    if clustering := clustering_of(relation):
        lines.append(f"CLUSTER BY {', '.join(map(quote_name, clustering))}")
    if options.iceberg:
        connection = options.iceberg.connection
        named = "DEFAULT" if connection.upper() in ("", "DEFAULT") else quote_name(connection)
        lines.append(f"WITH CONNECTION {named}")
    if settings := settings_of(relation):
        lines.append(options_clause(settings))
    return "\n".join([*lines, "AS", query or verbatim(relation.build.query)])


def options_of(relation: Relation) -> TableOptions:
    return relation.options or TableOptions()


def labels_of(relation: Relation) -> dict[str, str]:
    labels = options_of(relation).labels | relation.marks
    if relation.snapshot:  # The first label protects it from older versions of SQLBaton.
        return labels | {INCREMENTAL: "true", SNAPSHOT: "true"}
    if relation.increment:
        return labels | {INCREMENTAL: "true"}
    if relation.type == "materialized view":
        definition = json.encode([relation.build.query, relation.options, relation.description])
        return labels | {DEFINITION: sha256(definition).hexdigest()[:32]}
    return labels


def clustering_of(relation: Relation) -> tuple[str, ...]:
    """List the clustering columns. As in Dataform, one entry may name several, with commas."""
    entries = options_of(relation).cluster_by
    names = (name.strip() for entry in entries for name in entry.split(","))
    return tuple(unquote(name) for name in names if name)


def same_names(one: Sequence[str], other: Sequence[str]) -> bool:
    return list(map(str.casefold, one)) == list(map(str.casefold, other))


def column_name(written: str) -> str:
    """Quote a column or a path to a field."""
    return ".".join(map(quote_name, column_path(written)))


def required_filter(table: Relation, existing: TableInfo | None, alias: str = "") -> str:
    """Return a condition that keeps every row, if the table requires a partition filter."""
    is_asked = (
        settings_of(table).get("require_partition_filter", "FALSE").strip().upper() != "FALSE"
    )
    if existing is None:
        return any_partition(options_of(table).partition_by, alias) if is_asked else ""
    is_required = is_asked or existing.requires_partition_filter
    return any_partition(existing.partition_by, alias) if is_required else ""


def partition_expression(relation: Relation) -> str:
    written = options_of(relation).partition_by.strip()
    return quote_name(written) if written.isidentifier() and written[0] != "_" else written


def options_clause(settings: Mapping[str, str]) -> str:
    listed = [f"{key} = {sql}" for key, sql in settings.items()]
    return "OPTIONS " + bracketed(",\n".join(listed))


def set_options(table: Target, settings: Mapping[str, str]) -> str:
    return f"ALTER TABLE {table.sql} SET {options_clause(settings)}" if settings else ""


def labels_literal(labels: Mapping[str, str]) -> str:
    pairs = (f"({quote_text(key)}, {quote_text(value)})" for key, value in labels.items())
    return f"[{', '.join(pairs)}]"


def days_from_now(days: int) -> str:
    return f"TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL {days} DAY)"


def settings_of(relation: Relation) -> dict[str, str]:
    """Return the SQL of each option that the config sets."""
    options = options_of(relation)
    settings = {}
    if relation.description:
        settings["description"] = quote_text(relation.description)
    if labels := labels_of(relation):
        settings["labels"] = labels_literal(labels)
    if options.partition_by and options.partition_expiration_days:
        settings["partition_expiration_days"] = str(options.partition_expiration_days)
    if options.partition_by and options.require_partition_filter:
        settings["require_partition_filter"] = "TRUE"
    if options.iceberg:
        settings["table_format"] = quote_text("ICEBERG")
        settings["file_format"] = quote_text(options.iceberg.file_format)
        settings["storage_uri"] = quote_text(options.iceberg.storage_uri)
    return settings | {key.lower(): verbatim(sql) for key, sql in options.additional.items()}
