"""The keys of each type of action's config, in every version of Dataform.

JavaScript has already taken the keys that name and link an action, and has flattened `bigquery`.
"""

from typing import Any

from msgspec import Struct

Names = str | tuple[str, ...]
Scalar = str | bool | int | float

READ_IN_JAVASCRIPT = (
    "type",
    "name",
    "schema",
    "dataset",
    "database",
    "project",
    "filename",
    "dependencies",
    "dependencyTargets",
    "bigquery",
    "preOperations",
    "postOperations",
)


class _Keys(Struct, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """Keys of type Any were for other warehouses or Dataform's web app. They are ignored."""


class Column(_Keys, kw_only=True):
    description: str = ""
    columns: "dict[str, str | Column]" = {}
    path: tuple[str, ...] = ()  # Where columns are a list, as in actions.yaml.
    tags: Names = ()
    bigquery_policy_tags: Names = ()
    aggregator: Any = None
    dimension: Any = None
    display_name: Any = None
    expression: Any = None


class UniqueKey(_Keys):
    unique_key: Names


class Checks(_Keys, kw_only=True):
    unique_key: str | tuple[Names, ...] = ()  # Dataform takes [["a", "b"]] as ["a", "b"].
    unique_keys: tuple[Names | UniqueKey, ...] = ()
    non_null: Names = ()
    row_conditions: Names = ()


class IcebergConfig(_Keys, kw_only=True):
    file_format: str = "PARQUET"
    table_format: Any = None
    connection: str = ""
    bucket_name: str = ""
    table_folder_root: str = ""
    table_folder_subpath: str = ""


class Config(_Keys, kw_only=True):
    """What any action may have."""

    tags: tuple[str, ...] = ()
    description: str = ""
    columns: dict[str, str | Column] | tuple[Column, ...] = ()
    disabled: bool = False
    hermetic: bool = False
    depend_on_dependency_assertions: bool = False
    reservation: str = ""
    metadata: dict[str, Any] | None = None


class OperationConfig(Config, kw_only=True):
    has_output: bool = False


class RelationConfig(Config, kw_only=True):
    """A table, a view or an incremental table. Projects switch among them on one config."""

    assertions: Checks | None = None
    materialized: bool = False
    partition_by: str = ""
    cluster_by: Names = ()
    partition_expiration_days: int = 0
    require_partition_filter: bool = False
    labels: dict[str, Scalar] = {}
    additional_options: dict[str, Scalar] = {}
    iceberg: IcebergConfig | None = None
    preserve_governance_controls: bool | None = None
    protected: bool = False
    unique_key: Names = ()
    update_partition_filter: str = ""
    incremental_predicates: Names = ()
    incremental_strategy: str = ""
    on_schema_change: str = ""
    presto: Any = None
    redshift: Any = None
    snowflake: Any = None
    sqldatawarehouse: Any = None


class SnapshotConfig(RelationConfig, kw_only=True):
    check_columns: Names = ()
    updated_at: str = ""
    close_missing: bool = True


class PreparationConfig(Config, kw_only=True):
    error_table: dict[str, Any] = {}
    load_mode: dict[str, Any] = {}


CONFIG_OF_TYPE: dict[str, type[Config]] = {
    "table": RelationConfig,
    "view": RelationConfig,
    "incremental": RelationConfig,
    "snapshot": SnapshotConfig,
    "operations": OperationConfig,
    "dataPreparation": PreparationConfig,
}


class ConfigError(Exception):
    """A key whose value has the right type but is still wrong."""

    def __init__(self, key: str, message: str, fix: str) -> None:
        super().__init__(message)
        self.key = key
        self.fix = fix


def where_key_belongs(key: str) -> str | None:
    """Return the fix for a key that belongs to another type of action."""
    if key == "parameters":
        return 'Only SQLX takes it, and only once sqlbaton.yaml has "parameters".'
    types = [name for name, keys in CONFIG_OF_TYPE.items() if key in keys.__struct_encode_fields__]
    return f"Remove it, or set the type to {' or '.join(types)}." if types else None


def listed(names: Names) -> tuple[str, ...]:
    """Return names as a tuple. Dataform accepts one name in place of a list."""
    return names if isinstance(names, tuple) else (names,) if names else ()
