"""Turns an action into scripts that create what a run would create, and resolves them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlbaton.analysis.checking.catalog import ActionCatalog
from sqlbaton.engine.planning.queries import new_rows
from sqlbaton.googlesql import statements, syntax, tree
from sqlbaton.googlesql.resolver.scripts import Resolution, resolve_script
from sqlbaton_compiler.actions.increments import NEW, OLD, conditions_of
from sqlbaton_compiler.model.action_sql import SEPARATOR
from sqlbaton_compiler.model.graph import (
    WORKING_TABLE,
    Action,
    Assertion,
    Build,
    Increment,
    Operation,
    Relation,
)
from sqlbaton_compiler.sql.partitions import PSEUDO_COLUMNS

NEW_ROWS = f"{WORKING_TABLE}rows"  # The temporary table that holds a later run's rows.


class Job(NamedTuple):
    sql: str
    resolution: Resolution

    @property
    def trees(self) -> list[tree.Node]:
        """The resolved trees of all the statements, in order."""
        return [root for each in self.resolution.statements for root in each.trees]

    def nodes(self, into_routines: bool = True) -> Iterator[tree.Node]:
        for root in self.trees:
            yield from tree.walk(root, into_routines=into_routines)

    def table_named(self, path: Sequence[str]) -> str:
        """Return a permanent table's full name, or a temporary table's name in lower case."""
        return ".".join(self.resolution.definitions.key(path))

    def table_created_by(self, statement: syntax.Node) -> str:
        if isinstance(statement, statements.Create):
            return self.table_named(statement.head.path.parts)
        return ""

    def created_columns(self) -> Iterator[tuple[str, tree.Column]]:
        """Yield each column that a query gives to a new table or view, after the table's name."""
        for statement, trees in self.resolution.statements:
            table = self.table_created_by(statement)
            if table and trees and isinstance(query := trees[-1], tree.Query):
                yield from ((table, column) for column in query.columns)


def scripts_of(action: Action) -> list[str]:
    """Return an action's scripts. An incremental table has a first run and a later run."""
    match action:
        case Relation():
            later = [_later_run(action, action.increment)] if action.increment else []
            return [_first_run(action), *later]
        case Assertion():
            return [f"CREATE OR REPLACE VIEW {action.target.sql} AS\n{action.query}"]
        case Operation():
            return list(action.queries)
    return []


def resolve_jobs(scripts: list[str], catalog: ActionCatalog) -> Iterator[Job]:
    """Resolve scripts in order. Each sees the permanent tables and routines of earlier ones."""
    for sql in scripts:
        resolution = resolve_script(sql, catalog, None, *catalog.defaults)
        catalog.keep(resolution.definitions)
        yield Job(sql, resolution)


def _first_run(table: Relation) -> str:
    layout = table.options.partition_by if table.options else ""
    # Other partitioning is checked in configs.py, which can locate a fault in the config.
    is_by_ingestion = any(name.upper() in layout.upper() for name in PSEUDO_COLUMNS)
    partitions = f" PARTITION BY {layout}\n" * is_by_ingestion
    create = f"CREATE OR REPLACE {table.type.upper()} {table.target.sql}{partitions} AS"
    added = (
        f"ALTER TABLE {table.target.sql} ADD COLUMN {name} {type}"
        for name, type in table.added_columns.items()
    )
    return _with_operations(table.build, f"{create}\n{table.build.query}", *added)


def _later_run(table: Relation, increment: Increment) -> str:
    # As in the planner's MERGE, a bare name in a condition means the stored row's column.
    rows = f"{table.target.sql} AS {OLD}, (SELECT each AS {NEW} FROM {NEW_ROWS} AS each)"
    conditions = (f"SELECT 1 FROM {rows} WHERE\n{sql}" for _, sql in conditions_of(increment))
    stage = f"CREATE TEMP TABLE {NEW_ROWS} AS\n{new_rows(increment)}"
    return _with_operations(increment.build, stage, *conditions)


def _with_operations(build: Build, *own: str) -> str:
    return SEPARATOR.join([*build.pre_operations, *own, *build.post_operations])
