"""Written queries, and the form in which tables hold their values."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlbaton.googlesql.catalog import Table
from sqlbaton.googlesql.literals import EXACT
from sqlbaton.googlesql.resolver.layout import INGESTION_DATE, INGESTION_TIME
from sqlbaton.googlesql.types import BIGNUMERIC, DATE, INT64, NUMERIC, STRING, TIMESTAMP
from sqlbaton.local.warehouse.catalog import Field, Key, Relation
from sqlbaton.local.warehouse.sql_types import KEPT_AS_TEXT, duckdb_name
from sqlbaton.local.warehouse.writer.comparisons import compare
from sqlbaton.local.warehouse.writer.macros import call
from sqlbaton.local.warehouse.writer.values import (
    Named,
    SortKey,
    Value,
    at_any_depth,
    constant,
    each,
    failure,
    fields,
    listed,
    once,
    order_by,
    rebuilt,
)


class Query(NamedTuple):
    """A written query. The SQL of each column and sort key is its name within `source`."""

    source: str  # A FROM item.
    columns: Sequence[Named]
    order: Sequence[SortKey] = ()


class Demand(NamedTuple):
    """A table that may be read only with a filter on its partitions."""

    table: Key
    column: str
    known_as: frozenset[str]  # The columns of a Source that carry its values, in lower case.


class Source(Table, frozen=True, eq=False):
    """A table as the local warehouse reads it."""

    sql: str  # A FROM item. It gives the columns in order, without the `lacking` ones.
    lacking: int = 0  # How many of the last columns only BigQuery can fill.
    demands: tuple[Demand, ...] = ()


def in_order(query: Query, columns: Sequence[Named]) -> str:
    """Select expressions over the query's columns, in the query's order."""
    items = ", ".join(f"{value.sql} AS {duckdb_name(name)}" for name, value in columns)
    return f"SELECT {items} FROM {query.source}{order_by(query.order)}"


def stored_columns(table: Relation, prefix: str = "") -> list[Named]:
    """Read each column of a table, and then its pseudocolumns."""
    columns = [
        Named(c.name, from_stored(Value(prefix + duckdb_name(c.name), c.type, is_simple=True)))
        for c in table.columns
    ]
    time = prefix + duckdb_name(INGESTION_TIME.name)
    pseudocolumns = {
        INGESTION_TIME: Value(time, TIMESTAMP),
        INGESTION_DATE: Value(f"{time}::TIMESTAMP::DATE", DATE),
    }
    return columns + [Named(each.name, pseudocolumns[each]) for each in table.pseudocolumns]


def stored_rows(key: Key, table: Relation) -> str:
    if not table.pseudocolumns and not any(c.type.holds(*KEPT_AS_TEXT) for c in table.columns):
        return key.duckdb
    return f"(SELECT {listed(value for _, value in stored_columns(table))} FROM {key.duckdb})"


def from_stored(value: Value) -> Value:
    return at_any_depth(
        value, KEPT_AS_TEXT, lambda each: call(f"READ_{each.type.kind}", Value(each.sql, STRING))
    )


def as_stored(value: Value) -> Value:
    return at_any_depth(
        value, KEPT_AS_TEXT, lambda each: call("CAST_AS_STRING", each)._replace(type=each.type)
    )


def ingestion_time(table: Relation, given: Value | None = None) -> Value:
    """The start of the partition that a new row goes to."""
    grain = table.partitioning.partition(" ")[2]
    if given is None:
        return Value(f"date_trunc('{grain}', now()::TIMESTAMP)::TIMESTAMPTZ", TIMESTAMP)
    fail = failure(
        f"{INGESTION_TIME.name} must be the start of a partition, which is a whole {grain}"
    )

    def checked(at: Value) -> Value:
        is_within = f"date_trunc('{grain}', {at.sql}::TIMESTAMP) <> {at.sql}::TIMESTAMP"
        return Value(f"CASE WHEN {is_within} THEN {fail} ELSE {at.sql} END", TIMESTAMP)

    return once([given], checked)


def fitted(value: Value, column: Field) -> Value:
    """Round a value to the column's scale, and check its length or precision."""
    value = storable(value, column.name)
    if not column.limits:
        return value
    size, scale = (*column.limits, 0)[:2]
    too_big = failure(f"A value does not fit {column.name}, a {column.type}{list(column.limits)}")
    is_number = column.type in (NUMERIC, BIGNUMERIC)

    def checked(given: Value) -> Value:
        if is_number:
            greatest = EXACT.subtract(10 ** (size - scale), EXACT.scaleb(1, -scale))
            fits = compare("<=", call("ABS", given), constant(greatest, given.type))
        else:
            fits = compare("<=", call("LENGTH", given), constant(size, INT64))
        return Value(f"CASE WHEN NOT {fits.sql} THEN {too_big} ELSE {given.sql} END", given.type)

    if column.type == NUMERIC:
        value = Value(f"round({value.sql}, {scale})::DECIMAL(38, 9)", NUMERIC)
    elif is_number:
        value = call("ROUND", value, constant(scale, INT64))
    return once([value], checked)


def storable(value: Value, name: str) -> Value:
    """A table or a result holds a NULL array as an empty one, and cannot hold a NULL element."""
    if not value.type.holds("ARRAY"):
        return value

    def of_struct(whole: Value) -> list[Named]:
        return [Named(n, storable(part, f"{name}.{n}")) for n, part in fields(whole)]

    def of_element(element: Value) -> Value:
        fail = failure(f"Array cannot have a null element; error in writing field {name}")
        kept = storable(element, name).sql
        return Value(f"CASE WHEN {element.sql} IS NULL THEN {fail} ELSE {kept} END", element.type)

    if value.type.kind == "STRUCT":
        return rebuilt(value, of_struct)
    return Value(f"coalesce({each(value, of_element).sql}, [])", value.type)
