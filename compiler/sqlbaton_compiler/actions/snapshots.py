"""Reads the config of a snapshot, and finds what is wrong with it."""

from collections.abc import Iterator

from sqlbaton_compiler.actions.configs import ConfigError, RelationConfig, SnapshotConfig, listed
from sqlbaton_compiler.model.graph import Snapshot

_FOR_INCREMENTS = (
    "incrementalStrategy",
    "incrementalPredicates",
    "updatePartitionFilter",
    "onSchemaChange",
)


def snapshot_of(config: SnapshotConfig) -> Snapshot:
    return Snapshot(
        listed(config.unique_key),
        listed(config.check_columns),
        config.updated_at,
        config.close_missing,
        config.protected,
    )


def named_columns(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """Yield pairs of a config key and a column that it names, which the query must have."""
    yield from (("uniqueKey", name) for name in snapshot.unique_key)
    yield from (("checkColumns", name) for name in snapshot.check_columns)
    yield from (("updatedAt", name) for name in listed(snapshot.updated_at))


def snapshot_contradictions(config: SnapshotConfig) -> Iterator[ConfigError]:
    if not config.unique_key:
        message = "A snapshot needs a key, to tell whose history a row belongs to."
        yield ConfigError("type", message, 'Set uniqueKey, such as uniqueKey: ["id"].')
    for key, name in named_columns(snapshot_of(config)):
        if not name.strip(" .`"):
            yield ConfigError(key, f"{key} holds an empty name.", "Name a column of the query.")
    if config.check_columns and config.updated_at:
        message = "checkColumns and updatedAt are two ways to tell that a row has changed."
        yield ConfigError("updatedAt", message, "Keep one.")
    for field, key in zip(config.__struct_fields__, config.__struct_encode_fields__, strict=True):
        if key in _FOR_INCREMENTS and getattr(config, field):
            yield ConfigError(key, f"Only an incremental table takes {key}.", "Remove it.")
    if key := _expiry(config):
        message = f"{key} would make BigQuery delete the snapshot's history."
        yield ConfigError(key, message, "Remove it. To delete old versions, write a DELETE.")


def _expiry(config: RelationConfig) -> str:
    if config.partition_expiration_days:
        return "partitionExpirationDays"
    options = config.additional_options.items()
    is_set = (key for key, sql in options if str(sql).strip().upper() != "NULL")
    return next((key for key in is_set if "expiration" in key.lower()), "")
