"""Reads the config of a table or a view: how it is stored, and how it takes in new rows."""

import re
from collections.abc import Collection, Iterator
from typing import Literal

from sqlbaton_compiler.actions.assertions import unique_keys
from sqlbaton_compiler.actions.configs import (
    Checks,
    ConfigError,
    IcebergConfig,
    RelationConfig,
    Scalar,
    SnapshotConfig,
    listed,
)
from sqlbaton_compiler.actions.snapshots import snapshot_contradictions
from sqlbaton_compiler.javascript.drafts import Rendering
from sqlbaton_compiler.model.graph import (
    Build,
    Iceberg,
    IcebergDefaults,
    Increment,
    Settings,
    TableOptions,
    Target,
)
from sqlbaton_compiler.model.labels import MAX_OWN_LABELS, RESERVED
from sqlbaton_compiler.sql.tokens import has_code, without_final_semicolons

_NO_OPTIONS = TableOptions()
_CONNECTION = r"DEFAULT|[\w-]+\.[\w-]+\.[\w-]+|projects/[^/]+/locations/[^/]+/connections/[^/]+"
_SCHEMA_CHANGES: dict[str, Literal["ignore", "fail", "extend", "synchronize"]] = {
    "": "ignore",
    "IGNORE": "ignore",
    "FAIL": "fail",
    "EXTEND": "extend",
    "SYNCHRONIZE": "synchronize",
}


def build_of(rendering: Rendering) -> Build:
    query = without_final_semicolons("\n".join(rendering.statements)).strip()
    return Build(query, _pieces(rendering.pre_operations), _pieces(rendering.post_operations))


def _pieces(statements: list[str]) -> tuple[str, ...]:
    if not statements:
        return ()
    return tuple(filter(has_code, (without_final_semicolons(sql).strip() for sql in statements)))


def increment_of(config: RelationConfig, rendering: Rendering) -> Increment:
    return Increment(
        build=build_of(rendering),
        where="\n".join(_pieces(rendering.where)),
        unique_key=listed(config.unique_key),
        strategy="insert_overwrite" if _strategy(config) == "INSERT_OVERWRITE" else "merge",
        on_schema_change=_SCHEMA_CHANGES.get(config.on_schema_change.upper(), "ignore"),
        update_partition_filter=config.update_partition_filter,
        predicates=listed(config.incremental_predicates),
        protected=config.protected,
    )


def options_of(config: RelationConfig, target: Target, settings: Settings) -> TableOptions | None:
    """Return the storage options, if any. `target` has no suffixes or prefixes yet."""
    preserves = config.preserve_governance_controls
    options = TableOptions(
        config.partition_by,
        listed(config.cluster_by),
        config.partition_expiration_days,
        config.require_partition_filter,
        _as_text(config.labels),
        _as_text(config.additional_options),
        _iceberg(config.iceberg, target, settings) if config.iceberg else None,
        settings.preserve_governance_controls if preserves is None else preserves,
    )
    return None if options == _NO_OPTIONS else options


def _as_text(values: dict[str, Scalar]) -> dict[str, str]:
    if not values:
        return {}
    return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in values.items()}


def _iceberg(own: IcebergConfig, target: Target, settings: Settings) -> Iceberg:
    default = settings.default_iceberg_config or IcebergDefaults()
    bucket = own.bucket_name or default.bucket_name
    root = own.table_folder_root or default.table_folder_root or "_dataform"
    path = own.table_folder_subpath or default.table_folder_subpath
    uri = f"gs://{bucket}/{root}/{path or f'{target.schema}/{target.name}'}"
    return Iceberg(own.connection or default.connection or "DEFAULT", uri)


def _strategy(config: RelationConfig) -> str:
    return config.incremental_strategy.upper().removeprefix("INCREMENTAL_STRATEGY_")


def contradictions(
    type: str, config: RelationConfig, options: TableOptions | None
) -> Iterator[ConfigError]:
    """Yield what is wrong in a config whose keys are each well formed."""
    if config.protected and type not in ("incremental", "snapshot"):
        fix = 'Remove it, or set the type to "incremental".'
        yield ConfigError("protected", f"A {type} is rebuilt by every run, protected or not.", fix)
    if config.materialized and type != "view":
        fix = 'Remove it, or set the type to "view".'
        yield ConfigError("materialized", "Only a view can be materialized.", fix)
    if type == "incremental":
        yield from _increment_contradictions(config)
    if isinstance(config, SnapshotConfig):
        yield from snapshot_contradictions(config)
    if config.assertions:
        yield from _assertion_contradictions(config.assertions)
    if options is None:
        return
    yield from _label_contradictions(options.labels)
    if type == "view" and not config.materialized and (options.partition_by or options.cluster_by):
        key = "partitionBy" if options.partition_by else "clusterBy"
        fix = 'Remove it, or set "materialized: true".'
        yield ConfigError(key, f"A plain view stores no rows, so it takes no {key}.", fix)
    for key, is_set, option in (
        ("partitionExpirationDays", options.partition_expiration_days, "partition_expiration_days"),
        ("requirePartitionFilter", options.require_partition_filter, "require_partition_filter"),
    ):
        if is_set and option in options.additional:
            yield ConfigError(key, f"{key} is set in additionalOptions too.", "Keep one.")
    if config.iceberg and options.iceberg:
        yield from _iceberg_contradictions(config.iceberg, options.iceberg)


def keys_without_effect(config: RelationConfig) -> Iterator[str]:
    if config.require_partition_filter and not config.partition_by:
        yield "requirePartitionFilter"
    if config.partition_expiration_days and not config.partition_by:
        yield "partitionExpirationDays"


def _label_contradictions(labels: Collection[str]) -> Iterator[ConfigError]:
    for key in sorted(set(labels) & set(RESERVED)):
        yield ConfigError(key, f"SQLBaton sets the label {key} itself.", "Rename it.")
    if len(labels) > MAX_OWN_LABELS:
        message = f"{len(labels)} labels leave no room for SQLBaton's, as BigQuery allows 64."
        yield ConfigError("labels", message, f"Keep at most {MAX_OWN_LABELS}.")


def _increment_contradictions(config: RelationConfig) -> Iterator[ConfigError]:
    key, strategy = "incrementalStrategy", _strategy(config)
    if strategy not in ("", "UNSPECIFIED", "MERGE", "INSERT_OVERWRITE"):
        yield ConfigError(key, f'"{strategy}" is no {key}.', "Use MERGE or INSERT_OVERWRITE.")
    if strategy == "MERGE" and not config.unique_key:
        yield ConfigError(key, "A merge needs a key to match rows on.", "Set uniqueKey.")
    if strategy == "INSERT_OVERWRITE" and not config.partition_by:
        yield ConfigError(key, "INSERT_OVERWRITE replaces partitions.", "Set partitionBy.")
    if config.on_schema_change.upper() not in _SCHEMA_CHANGES:
        message = f'"{config.on_schema_change}" is no value of onSchemaChange.'
        yield ConfigError("onSchemaChange", message, "Use IGNORE, FAIL, EXTEND or SYNCHRONIZE.")
    if config.update_partition_filter and config.incremental_predicates:
        message = "updatePartitionFilter and incrementalPredicates are both set."
        yield ConfigError("updatePartitionFilter", message, "Keep incrementalPredicates.")


def _assertion_contradictions(checks: Checks) -> Iterator[ConfigError]:
    if checks.unique_key and checks.unique_keys:
        message = "The assertions have both uniqueKey and uniqueKeys."
        yield ConfigError("uniqueKeys", message, "List every key in uniqueKeys.")
    if not all(unique_keys(checks)):
        yield ConfigError("assertions", "A unique key is empty.", "Name its columns.")


def _iceberg_contradictions(written: IcebergConfig, iceberg: Iceberg) -> Iterator[ConfigError]:
    if written.file_format.upper() not in ("", "PARQUET"):
        message = f'An Iceberg table cannot be stored as "{written.file_format}".'
        yield ConfigError("fileFormat", message, "Use PARQUET.")
    if iceberg.storage_uri.startswith("gs:///"):
        fix = "Set bucketName here, or in the settings' defaultIcebergConfig."
        yield ConfigError("iceberg", "This Iceberg table has no bucket.", fix)
    if not re.fullmatch(_CONNECTION, iceberg.connection):
        fix = "Write DEFAULT, project.location.id or projects/…/locations/…/connections/…."
        yield ConfigError("connection", f'"{iceberg.connection}" is not a connection.', fix)
