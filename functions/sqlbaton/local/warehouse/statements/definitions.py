"""CREATE TABLE, VIEW, MATERIALIZED VIEW and SCHEMA."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import structs

from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.catalog import TableColumn
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.statements import Create, Head
from sqlbaton.local.warehouse.catalog import (
    SESSION,
    Dataset,
    Field,
    Key,
    Relation,
    is_only_a_sample,
)
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.results import NO_ROWS
from sqlbaton.local.warehouse.session import Session
from sqlbaton.local.warehouse.sql_types import stored_type
from sqlbaton.local.warehouse.statements.columns import field_of, set_options, with_constraint
from sqlbaton.local.warehouse.statements.layout import with_layout
from sqlbaton.local.warehouse.writer.outputs import Query, as_stored, fitted, in_order
from sqlbaton.local.warehouse.writer.values import Named, Value

_ONLY_ON_BIGQUERY = {
    "EXTERNAL TABLE": "external tables",
    "SNAPSHOT TABLE": "table snapshots",
    "AGGREGATE FUNCTION": "user-defined aggregate functions",
}


def create(node: Create, session: Session) -> None:
    head = node.head
    refuse_kind(head.kind)
    if node.unread or (node.original and node.original.as_of):
        raise Unsupported(node.unread or "FOR SYSTEM_TIME AS OF")
    if head.kind == "SCHEMA":
        key, make = dataset_key(head.path.parts, session), _create_dataset
    elif head.kind == "TABLE":
        key, make = key_of(head, "table", session), _create_table
    else:
        key, make = lasting_key("table", head.path.parts, session), _create_view
    if may_create(head, key, session):
        make(key, node, session)


def refuse_kind(kind: str) -> None:
    if kind in _ONLY_ON_BIGQUERY:
        raise Unsupported(_ONLY_ON_BIGQUERY[kind])


def key_of(head: Head, space: str, session: Session) -> Key:
    *qualifiers, name = path = head.path.parts
    if not head.is_temporary:
        return lasting_key(space, path, session)
    if qualifiers not in ([], [SESSION]):
        message = "The name of a temporary table or function cannot be qualified"
        raise QueryError(message, Code.INVALID_STATEMENT, head.path.span)
    return Key(space, "", SESSION, name)


def may_create(head: Head, key: Key, session: Session) -> bool:
    # Only IF NOT EXISTS treats a sample as an existing table, whether or not it has been loaded.
    old = session.tables.current_entry(key) if head.if_absent else session.connection.entry(key)
    if old is None or head.replaces or (is_only_a_sample(old) and not head.if_absent):
        return True
    if not head.if_absent:
        raise QueryError(f"Already exists: {head.kind.capitalize()} {key}", Code.DUPLICATE_NAME)
    return False


def lasting_key(space: str, path: Sequence[str], session: Session) -> Key:
    """Give the key of a table, routine or dataset that DDL may change, and is not temporary."""
    key = session.tables.key(space, path)
    if key.temporary:
        message = f'"{key}" must be qualified with a dataset (e.g. dataset.{key})'
        raise QueryError(message, Code.INVALID_STATEMENT)
    if session.connection.in_transaction:
        message = f"A transaction cannot create, alter or drop {key}, as it is not temporary"
        raise QueryError(message, Code.INVALID_STATEMENT)
    return key


def dataset_key(path: Sequence[str], session: Session) -> Key:
    return lasting_key("dataset", [*path, ""], session)


def _create_dataset(key: Key, node: Create, session: Session) -> None:
    options = set_options({}, node.options, session)
    session.connection.write({key: Dataset(options.get("location", ""), options)})


def _create_view(key: Key, node: Create, session: Session) -> None:
    assert node.query
    assert isinstance(node.query.node, syntax.Query)
    listed = [field_of(column, session) for column in node.columns]
    source = session.tables.view(
        key, node.query.sql, [each.name for each in listed], node.query.node
    )
    bare = [Field(each.name, each.type) for each in source.columns]
    view = Relation(
        kind=node.head.kind.lower(),
        columns=tuple(
            structs.replace(c, type=t.type) for c, t in zip(listed or bare, bare, strict=True)
        ),
        created_at=datetime.now(UTC),
        query=node.query.sql,
        lists_columns=bool(listed),
    )
    session.rows = NO_ROWS
    drop = [f"DROP TABLE {key.duckdb}"] * is_only_a_sample(session.connection.seen[key])
    session.connection.write({key: _with_clauses(key, view, node, session)}, drop)


def _create_table(key: Key, node: Create, session: Session) -> None:
    listed = [field_of(column, session) for column in node.columns]
    table, rows = Relation(kind="table", columns=tuple(listed), created_at=datetime.now(UTC)), None
    if node.original:
        source = session.tables.key("table", node.original.path.parts)
        original = session.tables.existing(source)
        if original.kind != "table":
            message = f"A {original.kind} cannot follow LIKE, COPY or CLONE"
            raise QueryError(message, Code.INVALID_STATEMENT, node.original.span)
        table = structs.replace(original, created_at=table.created_at, sample="")
        rows = f"SELECT * FROM {source.duckdb}" if node.copies_rows else None
    if node.query and isinstance(written := node.query.node, syntax.Query):
        wanted = [TableColumn(each.name, each.type) for each in table.columns]
        query = session.writer().query(session.resolved(lambda r: r.table(written, wanted)))
        columns = table.columns or tuple(Field(name, value.type) for name, value in query.columns)
        table, rows = structs.replace(table, columns=columns), _as_stored(query, columns)
    table = _with_clauses(key, table, node, session)
    if node.query and table.pseudocolumns:
        message = "A table that is partitioned by ingestion time cannot be created from a query"
        raise QueryError(message, Code.INVALID_LAYOUT)
    session.rows = NO_ROWS
    session.connection.write(
        {key: table},
        _statements_to_build(key, table, rows),
        rows_of=key if rows else None,
        fills_table=True,
    )


def _as_stored(query: Query, columns: Sequence[Field]) -> str:
    pairs = zip(columns, query.columns, strict=True)
    held = ((column, as_stored(fitted(value, column)).sql) for column, (_, value) in pairs)
    return in_order(
        query, [Named(c.name, Value(f"{sql}::{stored_type(c.type)}", c.type)) for c, sql in held]
    )


def _statements_to_build(key: Key, table: Relation, rows: str | None) -> list[str]:
    create = f"CREATE OR REPLACE {'TEMP ' * key.temporary}TABLE {key.duckdb}"
    empty = f"{create} ({table.duckdb})"
    if rows is None:
        return [empty]
    if not any(column.required for column in table.columns):
        return [f"{create} AS {rows}"]
    # The query may read the table that it replaces.
    staged = f"CREATE OR REPLACE TEMP TABLE _staged AS {rows}"
    return [staged, empty, f"INSERT INTO {key.duckdb} BY NAME FROM _staged"]


def _with_clauses(key: Key, relation: Relation, node: Create, session: Session) -> Relation:
    """Add the layout, keys and options, and check that the relation may replace the old one."""
    names = [column.name.lower() for column in relation.columns]
    if len(set(names)) < len(names):
        raise QueryError(f"{key} lists a column name more than once", Code.DUPLICATE_NAME)
    if untyped := [each for each in relation.columns if each.type.kind == "UNKNOWN"]:
        raise QueryError(f"The column {untyped[0].name} needs a type", Code.UNKNOWN_TYPE)
    constraints = relation.constraints
    for each in node.keys:
        constraints = with_constraint(constraints, each, relation.columns)
    options = set_options(relation.options, node.options, session)
    relation = structs.replace(relation, constraints=constraints, options=options)
    relation = with_layout(relation, node.partition_by, node.cluster_by)
    old = session.connection.seen[key]
    if isinstance(old, Relation) and old.kind != relation.kind and not is_only_a_sample(old):
        message = f"{key} is a {old.kind}, which a {relation.kind} cannot replace"
        raise QueryError(message, Code.INVALID_STATEMENT, fix="Drop it first.")
    if isinstance(old, Relation) and old.partitioning != relation.partitioning and not old.sample:
        raise QueryError(
            f"Cannot replace {key} with a different partitioning spec. Drop it first. "
            f"The new spec is {relation.partition_by or 'none'}, "
            f"and the existing spec is {old.partition_by or 'none'}.",
            Code.INVALID_LAYOUT,
        )
    return relation
