"""Gets a table that has a sample ready for the action that builds it.

The outcome is the same whether or not a query has read the sample before.
"""

from contextlib import closing, suppress
from functools import partial

from msgspec import structs

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.parser.scripts import parse_expression, parse_path, parse_query
from sqlbaton.googlesql.statements import Written
from sqlbaton.googlesql.types import Type
from sqlbaton.local.warehouse.catalog import Field, Key, Relation, is_only_a_sample
from sqlbaton.local.warehouse.connection import Connection, Stale
from sqlbaton.local.warehouse.database import Database
from sqlbaton.local.warehouse.failures import LocalError
from sqlbaton.local.warehouse.samples.loading import load, unload
from sqlbaton.local.warehouse.samples.schemas import Schema, schema_of
from sqlbaton.local.warehouse.session import Session
from sqlbaton.local.warehouse.statements.layout import with_layout
from sqlbaton.local.warehouse.statements.scripts import run_script
from sqlbaton.local.warehouse.tables import Project, Tables
from sqlbaton_compiler.model import graph
from sqlbaton_compiler.sql.statements import statements


def concerns_a_sample(key: Key, table: Relation | None, project: Project) -> bool:
    return bool(table.sample if table else _seed_of(key, project))


def settle_sample(key: Key, project: Project, database: Database) -> None:
    """Seed a table that keeps its rows. Unload the sample of a table that is built whole."""
    while True:
        with closing(Connection(database)) as connection, suppress(Stale):
            return _settle(key, project, Session(connection, Tables(project, connection), ""))


def refresh_sample(key: Key, project: Project, database: Database) -> None:
    """Load the table's sample if a query would."""
    while True:
        with closing(Connection(database)) as connection, suppress(Stale):
            Tables(project, connection).current_entry(key)
            return


def _settle(key: Key, project: Project, session: Session) -> None:
    connection, action = session.connection, project.builder(key)
    if not isinstance(action, graph.Relation):
        session.tables.current_entry(key)
        return
    seed = _seed_of(key, project) if action.keeps_rows() else None
    sample = project.samples.find(*seed) if seed else None
    schema = _schema_of(action, session) if sample and not sample.schema else Schema()
    table = connection.entry(key)
    if isinstance(table, Relation) and not is_only_a_sample(table):
        if table.sample:  # What was written to the table now belongs to the action.
            kept = _with_action_layout(key, action, table) if action.keeps_rows() else table
            connection.write({key: structs.replace(kept, sample="")}, for_job=False)
    elif sample:
        load(key, sample, connection, schema, partial(_with_action_layout, key, action, seed=seed))
    elif table:
        unload(key, connection)


def _seed_of(key: Key, project: Project) -> tuple[str, str] | None:
    """The dataset and name of the table's sample, which need not have the table's suffixes."""
    if project.samples.has(key.dataset, key.name):
        return key.dataset, key.name
    action = project.builder(key)
    if isinstance(action, graph.Relation) and action.keeps_rows():
        name = action.canonical_target.schema, action.canonical_target.name
        return name if project.samples.has(*name) else None
    return None


def _schema_of(action: graph.Relation, session: Session) -> Schema:
    """The columns that the action would create, without running its query."""
    before = (each for sql in action.build.pre_operations for each in statements(sql))
    needed = [each.sql for each in before if each.is_temporary and not each.depth]
    session.tables.default_dataset = action.default_dataset.rpartition(".")[2]
    try:
        run_script("\n;\n".join(needed), session)
        resolver = session.resolver()
        query = resolver.table(parse_query(action.build.query))
    except QueryError:
        return Schema()
    # The first build may read what exists only on BigQuery. The sample then decides the types.
    if resolver.errors or any(column.type.holds("UNKNOWN") for column in query.columns):
        return Schema()
    added = (Field(name, Type(type)) for name, type in action.added_columns.items())
    return schema_of([*(Field(column.name, column.type) for column in query.columns), *added])


def _with_action_layout(
    key: Key, action: graph.Relation, table: Relation, seed: tuple[str, str] | None = None
) -> Relation:
    options = action.options or graph.TableOptions()
    try:
        written = options.partition_by
        partition_by = Written(parse_expression(written), written) if written else None
        table = with_layout(table, partition_by, [parse_path(each) for each in options.cluster_by])
    except QueryError as error:
        raise LocalError(
            f"the sample of {key} does not fit the layout in {action.file}: {error.message}. "
            "Give the sample that column, and its type in a .schema.json file"
        ) from None
    required = {"require_partition_filter": True} if options.require_partition_filter else {}
    return structs.replace(table, options=table.options | required, seed=seed)
