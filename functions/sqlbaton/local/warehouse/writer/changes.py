"""INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Iterable, Sequence

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import TableColumn
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.resolver.layout import INGESTION_DATE, INGESTION_TIME
from sqlbaton.local.warehouse.catalog import Key, Relation
from sqlbaton.local.warehouse.sql_types import duckdb_name
from sqlbaton.local.warehouse.writer.outputs import (
    as_stored,
    fitted,
    in_order,
    ingestion_time,
    stored_columns,
)
from sqlbaton.local.warehouse.writer.state import Writer
from sqlbaton.local.warehouse.writer.values import Named, Value, failure, listed, null

_TOO_MANY_MATCHES = failure("UPDATE/MERGE must match at most one source row for each target row")
_Given = Iterable[tuple[TableColumn, Value]]


def write_change(
    node: tree.Insert | tree.Change, key: Key, table: Relation, writer: Writer
) -> list[str]:
    """The last statement makes the change. An earlier one checks for BigQuery's errors."""
    if isinstance(node, tree.Insert):
        return [_insert(node, key, table, writer)]
    stored = (value for _, value in stored_columns(table, "_stored."))
    writer.columns |= dict(zip(node.target.columns, stored, strict=True))
    source = writer.rows(node.source).whole if node.source else ""
    target, on = f"{key.duckdb} AS _stored", writer.value(node.condition).sql
    if node.verb == "DELETE":
        return [f"DELETE FROM {target} WHERE {on}"]
    clauses, updates_if = [], []
    for when in node.clauses:
        test = writer.value(when.condition).sql if when.condition else "TRUE"
        case = f"{when.case} AND {test}" if when.condition else when.case
        clauses.append(f"WHEN {case} THEN {_action(when, table, writer)}")
        if (when.case, when.verb) == ("MATCHED", "UPDATE"):
            updates_if.append(test)
    if node.verb == "MERGE":
        change = f"MERGE INTO {target} USING {source} ON {on} {' '.join(clauses)}"
    else:
        assignments, joined = _set(node.clauses[0], table, writer), source and f" FROM {source}"
        change = f"UPDATE {target} {assignments}{joined} WHERE {on}"
    if not (source and updates_if):
        return [change]
    return [_one_match_each(key, source, f"{on} AND ({' OR '.join(updates_if)})"), change]


def _insert(node: tree.Insert, key: Key, table: Relation, writer: Writer) -> str:
    if node.query:
        query = writer.query(node.query)
        row = _whole_row(
            zip(node.columns, (value for _, value in query.columns), strict=True), table
        )
        return f"INSERT INTO {key.duckdb} {_names(row)} {in_order(query, row)}"
    rows = [
        _whole_row(zip(node.columns, map(writer.value, each), strict=True), table)
        for each in node.rows
    ]
    return f"INSERT INTO {key.duckdb} {_names(rows[0])} VALUES {', '.join(map(_values, rows))}"


def _names(row: Sequence[Named]) -> str:
    return f"({', '.join(duckdb_name(name) for name, _ in row)})"


def _values(row: Sequence[Named]) -> str:
    return f"({listed(value for _, value in row)})"


def _stored_values(given: _Given, table: Relation) -> list[Named]:
    """The values as the table's columns hold them."""
    columns, held = {column.name: column for column in table.columns}, []
    for column, value in given:
        if column == INGESTION_DATE:
            message = f"{column.name} cannot be written. Write {INGESTION_TIME.name}"
            raise QueryError(message, Code.INVALID_STATEMENT)
        is_time = column == INGESTION_TIME
        value = (
            ingestion_time(table, value)
            if is_time
            else as_stored(fitted(value, columns[column.name]))
        )
        held.append(Named(column.name, value))
    return held


def _whole_row(given: _Given, table: Relation) -> list[Named]:
    row = _stored_values(given, table)
    listed_names = {name for name, _ in row}
    rest = (TableColumn(c.name, c.type) for c in table.columns if c.name not in listed_names)
    row += _stored_values(((column, null(column.type)) for column in rest), table)
    if table.pseudocolumns and INGESTION_TIME.name not in listed_names:
        row.append(Named(INGESTION_TIME.name, ingestion_time(table)))
    return row


def _set(when: tree.When, table: Relation, writer: Writer) -> str:
    held = _stored_values(
        ((column, writer.value(value)) for column, value in when.assignments), table
    )
    return f"SET {', '.join(f'{duckdb_name(name)} = {value.sql}' for name, value in held)}"


def _action(when: tree.When, table: Relation, writer: Writer) -> str:
    if when.verb != "INSERT":
        return f"UPDATE {_set(when, table, writer)}" if when.verb == "UPDATE" else "DELETE"
    row = _whole_row(((column, writer.value(value)) for column, value in when.assignments), table)
    return f"INSERT {_names(row)} VALUES {_values(row)}"


def _one_match_each(key: Key, source: str, condition: str) -> str:
    """A query that fails if a target row has two matches. DuckDB would pick one silently."""
    numbered = f'(SELECT *, row_number() OVER () AS "$row" FROM {key.duckdb}) AS _stored'
    return (
        f'SELECT CASE WHEN count(*) > count(DISTINCT "$row") THEN {_TOO_MANY_MATCHES} END'
        f" FROM {numbered}, {source} WHERE {condition}"
    )
