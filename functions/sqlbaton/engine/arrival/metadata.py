"""Reads when a table's rows last changed from free metadata, through views and wildcards."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from sqlbaton.engine.planning.inspector import sources_of
from sqlbaton.engine.ports import Row, TableInfo, Warehouse, routine_sql
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sql.quoting import quote_text
from sqlbaton_compiler.sql.tokens import tokens

# Runs a read-only query and returns its rows. It raises `UserError` if the query fails.
Ask = Callable[[str], Sequence[Row]]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
GIVE_A_COLUMN = "Give the source a loaded_at column under sources in sqlbaton.yaml."
_MILLISECOND = timedelta(milliseconds=1)
_STORED = ("table", "snapshot")
_VIEWS = ("view", "materialized view")
# Only the most recently changed shards need marks, because any shard that changes joins them.
_MARKED_SHARDS = 50
_DESCRIBED_SHARDS = 2  # Only `describe` shows a streaming buffer, so the last shards get one.
_SHARD_NUMBER = re.compile(r"(?<![0-9_])_*([0-9][0-9_]*)$")


@dataclass
class Reading:
    """The metadata of a table or a view, and of everything that it reads."""

    # For each table and view, its mark: text that changes whenever its rows may have changed.
    marks: dict[str, str] = field(default_factory=dict)
    # For each table and wildcard, the earliest time at which its newest data can have arrived.
    loaded_at: dict[str, datetime] = field(default_factory=dict)
    changed_at: dict[str, datetime] = field(default_factory=dict)  # For each table and shard.
    defined_at: dict[str, datetime] = field(default_factory=dict)  # For each view.
    streaming: list[str] = field(default_factory=list)  # Their data may be newer than `loaded_at`.
    missing: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # Messages on how rows can change unseen.
    is_refused: bool = False  # The source itself is forbidden, so a column would not help.

    @property
    def why_hidden(self) -> str:
        return self.hidden[0] if self.is_refused else f"{self.hidden[0]} {GIVE_A_COLUMN}"


def read_metadata(target: Target, project: str, warehouse: Warehouse, ask: Ask) -> Reading:
    reading = Reading()
    catalog = _Catalog(warehouse, reading)
    sources = sources_of(f"SELECT * FROM {target.sql}", project, "", catalog)
    for table, info in sources.tables.items():
        if table.name.endswith("*"):
            _add_wildcard(reading, table, catalog, ask)
        elif info:
            _add(reading, str(table), info)
        elif "." in table.name or not table.schema:
            reading.hidden.append(f"{table} has no time of its last change.")
        elif table not in catalog.refused:
            reading.missing.append(str(table))
    if not sources.is_complete:
        reading.hidden.append(f"{target} uses a model, or a routine that cannot be read.")
    if any(token[0].upper() == "EXTERNAL_QUERY" for sql in catalog.sql for token in tokens(sql)):
        reading.hidden.append(f"{target} reads another database.")
    reading.is_refused = bool(catalog.refused) and not reading.marks
    return reading


def mark_of(info: TableInfo) -> str:
    """Return a relation's mark. A view that is rebuilt from the same SQL keeps its mark."""
    if info.type in _VIEWS:
        return sha256(info.query.encode()).hexdigest()[:16]
    mark = _mark(info.modified_at or info.created_at, info.row_count)
    if info.has_streaming_buffer:
        mark += f"+{info.buffered_rows} since {info.buffered_since}"
    return mark


def _mark(modified_at: datetime, row_count: int | None) -> str:
    return f"{(modified_at - EPOCH) // _MILLISECOND} {row_count}"


def _add(reading: Reading, name: str, info: TableInfo) -> None:
    reading.marks[name] = mark_of(info)
    if info.type == "materialized view":  # A refresh may count as a modification.
        reading.defined_at[name] = info.created_at
    else:
        times = reading.defined_at if info.type == "view" else reading.changed_at
        times[name] = _loaded_at(info)
    if info.type in _STORED:
        reading.loaded_at[name] = _loaded_at(info)
        reading.streaming += [name] * info.has_streaming_buffer
    elif info.type not in _VIEWS:
        reading.hidden.append(f"{name} is {info.type}, so its rows change without a trace.")
    elif not info.query:
        reading.hidden.append(f"The query of the view {name} cannot be read.")
    elif info.has_max_staleness:
        reading.hidden.append(f"{name} has max_staleness, so it lags behind its tables.")


def _loaded_at(info: TableInfo) -> datetime:
    modified_at = info.modified_at or info.created_at
    if info.buffered_rows and info.buffered_since:
        return max(modified_at, info.buffered_since)
    return modified_at


class _Catalog:
    """Describes tables. It records a refusal and goes on, so that the rest are still read."""

    def __init__(self, warehouse: Warehouse, reading: Reading) -> None:
        self._warehouse = warehouse
        self._reading = reading
        self.refused: set[Target] = set()
        self.sql: list[str] = []  # Of each view and routine.

    def table(self, target: Target) -> TableInfo | None:
        try:
            info = self._warehouse.describe_input(target)
        except UserError as error:
            self.refuse(target, error)
            return None
        self.sql.append(info.query if info else "")
        return info

    def routine(self, target: Target) -> str | None:
        body = routine_sql(self._warehouse, target)
        self.sql.append(body or "")
        return body

    def refuse(self, target: Target, error: UserError) -> None:
        self.refused.add(target)
        self._reading.hidden.append(f"{target} cannot be read: {error.as_prose()}")


class _Shard(NamedTuple):
    """Shards sort by the date or number that ends the name, and then by their last change."""

    number: str
    loaded_at: datetime
    name: str
    mark: str
    has_rows: bool
    is_streaming: bool = False


def _add_wildcard(reading: Reading, wildcard: Target, catalog: _Catalog, ask: Ask) -> None:
    """Take the age from the last shard with rows, so that reloading an old day does not count."""
    try:
        shards = sorted(map(_shard_of_row, ask(_listing_query(wildcard))), reverse=True)
    except UserError as error:
        catalog.refuse(wildcard, error)
        return
    if not shards:
        reading.missing.append(str(wildcard))
        return
    dataset = wildcard.database, wildcard.schema
    reading.marks[str(wildcard)] = "wildcard"  # Shows that new shards are watched too.
    for position, shard in enumerate(shards[:_DESCRIBED_SHARDS]):
        if info := catalog.table(Target(*dataset, shard.name)):
            shards[position] = _with_description(shard, info)
    latest = sorted(shards, key=lambda shard: shard.loaded_at)[-_MARKED_SHARDS:]
    for shard in (*latest, *shards[:_DESCRIBED_SHARDS]):
        name = str(Target(*dataset, shard.name))
        reading.marks[name], reading.changed_at[name] = shard.mark, shard.loaded_at
    last = next((shard for shard in shards if shard.has_rows), shards[-1])
    reading.loaded_at[str(wildcard)] = last.loaded_at
    reading.streaming += [str(wildcard)] * last.is_streaming


def _listing_query(wildcard: Target) -> str:
    """Query __TABLES__: tables.list has no times, and INFORMATION_SCHEMA is billed and lags."""
    summary = Target(wildcard.database, wildcard.schema, "__TABLES__")
    return (
        f"SELECT table_id, last_modified_time, row_count FROM {summary.sql}\n"
        f"WHERE STARTS_WITH(table_id, {quote_text(wildcard.name.removesuffix('*'))})"
    )


def _shard_of_row(row: Row) -> _Shard:
    name, rows = str(row["table_id"]), int(str(row["row_count"] or 0))
    modified_at = EPOCH + int(str(row["last_modified_time"])) * _MILLISECOND
    ending = _SHARD_NUMBER.search(name)
    number = ending[1].replace("_", "").zfill(32) if ending else ""
    return _Shard(number, modified_at, name, _mark(modified_at, rows), has_rows=rows > 0)


def _with_description(shard: _Shard, info: TableInfo) -> _Shard:
    return shard._replace(
        loaded_at=_loaded_at(info),
        mark=mark_of(info),
        has_rows=bool(info.row_count or info.buffered_rows),
        is_streaming=info.has_streaming_buffer,
    )
