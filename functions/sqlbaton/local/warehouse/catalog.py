"""What BigQuery would know of each table, routine and dataset. DuckDB holds only the rows."""

import zlib
from datetime import datetime
from typing import Any, NamedTuple, TypeGuard

from msgspec import Struct, structs

from sqlbaton.googlesql.catalog import Routine, TableColumn
from sqlbaton.googlesql.resolver.layout import INGESTION_TIME, Partitioning
from sqlbaton.googlesql.types import Type
from sqlbaton.local.warehouse.sql_types import duckdb_name, stored_type

SESSION = "_SESSION"  # The dataset of a script's temporary tables and functions.
Options = dict[str, Any]  # As in OPTIONS(…): labels are a list of pairs.


class Key(NamedTuple):
    space: str  # "table", "routine" or "dataset": a name may be used once in each.
    project: str
    dataset: str
    name: str = ""

    def __str__(self) -> str:
        parts = [self.name] if self.temporary else [self.project, self.dataset, self.name]
        return ".".join(filter(None, parts))

    @property
    def temporary(self) -> bool:
        return self.dataset == SESSION

    @property
    def duckdb(self) -> str:
        """BigQuery's table names are case sensitive and DuckDB's are not, so add a checksum."""
        name = f"{SESSION}.{self}" if self.temporary else str(self)
        return duckdb_name(
            name if name == name.lower() else f"{name}#{zlib.crc32(name.encode()):x}"
        )


class Field(Struct, frozen=True, omit_defaults=True):
    """A column."""

    name: str
    type: Type
    required: bool = False
    default: str = ""
    limits: tuple[int, ...] = ()  # As in STRING(10) or NUMERIC(10, 2).
    options: Options = {}
    nested_options: dict[str, Options] = {}  # By the path of a field within the column.

    @property
    def duckdb(self) -> str:
        return f"{duckdb_name(self.name)} {stored_type(self.type)}{' NOT NULL' * self.required}"


class Constraint(Struct, frozen=True):
    """A primary or foreign key, which BigQuery records but does not enforce."""

    name: str
    kind: str
    columns: tuple[str, ...]


class Relation(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="relation"):
    kind: str  # "table", "view" or "materialized view".
    columns: tuple[Field, ...]
    created_at: datetime
    query: str = ""  # Of a view.
    lists_columns: bool = False  # Whether a view's column names are listed, or come from its query.
    partition_by: str = ""  # As written.
    partition_column: str = ""  # In lower case.
    partitioning: str = ""  # Equal for expressions that mean the same, such as DAY.
    cluster_by: tuple[str, ...] = ()
    options: Options = {}
    constraints: tuple[Constraint, ...] = ()
    sample: str = ""  # The digest of the sample files that were loaded, if any were.
    is_as_loaded: bool = False  # Whether no statement has changed a sample's table since.
    is_external: bool = False  # Whether a sample stands for an external table.
    seed: tuple[str, str] | None = None  # The sample's dataset and name, if an action adds to it.
    text_paths: tuple[str, ...] = ()  # A sample's undeclared fields that hold text, in lower case.

    def changed(self) -> "Relation":
        """The entry once a statement has changed the table. A seed is then no longer a sample."""
        if not is_only_a_sample(self):
            return self
        return structs.replace(self, is_as_loaded=False, sample="" if self.seed else self.sample)

    def column(self, name: str) -> Field | None:
        return next((each for each in self.columns if each.name.lower() == name.lower()), None)

    @property
    def pseudocolumns(self) -> list[TableColumn]:
        return Partitioning(
            self.partition_column, self.partitioning.rpartition(" ")[2]
        ).pseudocolumns

    @property
    def table_columns(self) -> tuple[TableColumn, ...]:
        """As the resolver sees them."""
        own = (TableColumn(each.name, each.type, default=each.default) for each in self.columns)
        return *own, *self.pseudocolumns

    @property
    def duckdb(self) -> str:
        """The definitions of the stored columns."""
        time = [Field(INGESTION_TIME.name, INGESTION_TIME.type)] * bool(self.pseudocolumns)
        return ", ".join(each.duckdb for each in (*self.columns, *time))


class StoredRoutine(Routine, frozen=True, kw_only=True, omit_defaults=True, tag="routine"):
    unsupported: str = ""  # Set only by an early version, for a routine that it could not store.


class Dataset(Struct, frozen=True, omit_defaults=True, tag="dataset"):
    location: str = ""
    options: Options = {}


Entry = Relation | StoredRoutine | Dataset
Changes = dict[Key, Entry | None]  # None removes the entry.


def is_only_a_sample(entry: Entry | None) -> TypeGuard[Relation]:
    """Whether a table holds just what its sample does, so that dropping it loses nothing."""
    return isinstance(entry, Relation) and bool(entry.sample) and entry.is_as_loaded


class Catalog:
    """Entries by dataset, so that no statement has to look through them all."""

    def __init__(self) -> None:
        self._datasets: dict[tuple[str, str], dict[Key, Entry]] = {}

    def get(self, key: Key) -> Entry | None:
        return self._datasets.get((key.project, key.dataset), {}).get(key)

    def within(self, project: str, dataset: str) -> dict[Key, Entry]:
        return dict(self._datasets.get((project, dataset), {}))

    def datasets(self) -> list[tuple[str, str]]:
        return [name for name, entries in list(self._datasets.items()) if entries]

    def apply(self, changes: Changes) -> None:
        for key, entry in changes.items():
            entries = self._datasets.setdefault((key.project, key.dataset), {})
            if entry is None:
                entries.pop(key, None)
            else:
                entries[key] = entry
