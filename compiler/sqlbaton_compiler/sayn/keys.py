"""The keys of each type of task."""

from typing import Any, Literal

from msgspec import Struct, field

from sqlbaton_compiler.actions.configs import ConfigError, Names, Scalar


class _Keys(Struct, kw_only=True, forbid_unknown_fields=True):
    """Keys of type Any say where SAYN stages a table. They are accepted and ignored."""


class TaskKeys(_Keys, kw_only=True):
    type: str
    tags: Names = ()
    parents: Names | None = None
    sources: Names = ()
    outputs: Names = ()
    on_fail: Literal["skip", "no_skip"] = "skip"
    description: str = ""
    disabled: bool = False
    reservation: str = ""


class PythonKeys(TaskKeys, kw_only=True):
    class_: str = field(name="class")
    timeout_seconds: int | None = None


class QueryKeys(TaskKeys, kw_only=True):
    file_name: str
    db: str | None = None


class _Destination(_Keys, kw_only=True):
    table: str
    schema: str = ""
    db: str | None = None
    tmp_schema: Any = None


class ColumnTest(_Keys, kw_only=True):
    name: Literal["unique", "not_null", "allowed_values"] = "allowed_values"
    allowed_values: tuple[Scalar, ...] = ()
    execute: bool = True


class Column(_Keys, kw_only=True):
    name: str
    description: str = ""
    tests: tuple[Literal["unique", "not_null"] | ColumnTest, ...] = ()
    type: str = ""  # Ignored. On BigQuery, SAYN also takes a column's type from the query.


class TableProperties(_Keys, kw_only=True):
    partition: str = ""
    cluster: Names = ()


class _Hook(_Keys):
    sql: str


class SqlKeys(QueryKeys, kw_only=True):
    materialisation: Literal["table", "view", "incremental", "script", ""] = ""
    destination: str | _Destination | None = None
    delete_key: Names = ()
    columns: tuple[str | Column, ...] = ()
    table_properties: TableProperties | None = None
    post_hook: tuple[_Hook, ...] = ()
    tmp_db: Any = None
    tmp_schema: Any = None

    @property
    def table(self) -> str | None:
        """The destination, as `out` takes it."""
        if isinstance(self.destination, _Destination):
            return ".".join(filter(None, [self.destination.schema, self.destination.table]))
        return self.destination


KEYS_OF_TYPE: dict[str, type[TaskKeys]] = {
    "sql": SqlKeys,
    "autosql": SqlKeys,
    "dummy": TaskKeys,
    "python": PythonKeys,
    "test": QueryKeys,
}


def with_config(keys: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """Apply the `config(…)` call of a task's file to the task's keys."""
    keys = dict(keys)
    for key, value in config.items():
        if key in ("tags", "parents", "sources", "outputs"):
            keys[key] = [*_as_list(keys.get(key)), *_as_list(value)]
        elif key in ("schema", "table") and keys["type"] == "autosql":
            destination = keys.get("destination")
            keys["destination"] = (destination if type(destination) is dict else {}) | {key: value}
        elif value is not None:
            keys[key] = value
    return keys


def check(keys: TaskKeys, connection: str | None) -> None:
    """Raise ConfigError for a value that is out of range, or for keys that conflict."""
    seconds = getattr(keys, "timeout_seconds", None)
    if seconds is not None and not 0 < seconds <= 86_400:
        raise ConfigError("timeout_seconds", "This time limit is out of range.", "Give 1 to 86400.")
    destination = getattr(keys, "destination", None)
    for key, db in (
        ("db", getattr(keys, "db", None)),
        ("destination", getattr(destination, "db", None)),
    ):
        if db not in (None, connection):
            message = f'"{db}" is another database, and SQLBaton reaches only BigQuery.'
            raise ConfigError(key, message, 'Remove "db", or move this task out of the project.')
    if isinstance(keys, SqlKeys):
        _check_table(keys)


def _check_table(keys: SqlKeys) -> None:
    is_script = keys.materialisation in ("", "script")
    if is_script and (keys.table is not None or keys.type == "autosql"):
        fix = "Set materialisation to table, view or incremental."
        raise ConfigError("destination", "This task does not say how to build its table.", fix)
    for key in ("columns", "table_properties", "post_hook") if is_script else ():
        if getattr(keys, key):
            message = f'This task is a script, so it has no table for "{key}".'
            raise ConfigError(key, message, "Remove it, or set materialisation and destination.")
    if not is_script and not keys.table:
        raise ConfigError("materialisation", "This task has no destination.", "Name its table.")
    if (keys.materialisation == "incremental") != bool(keys.delete_key):
        message = "An incremental task needs a delete_key, and no other takes one."
        key = "delete_key" if keys.delete_key else "materialisation"
        raise ConfigError(key, message, "Set both, or neither.")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
