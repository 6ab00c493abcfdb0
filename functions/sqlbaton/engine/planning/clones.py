"""Starts a table that keeps its rows as a clone of another profile's, for `--defer --clone`.

The other table is only described and cloned. Every write goes to this action's own target.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlbaton.engine.planning.inspector import Inspector
from sqlbaton.engine.planning.queries import new_rows
from sqlbaton.engine.planning.relations import plan_relation, takes_increment
from sqlbaton.engine.ports import Column, Grant, TableInfo
from sqlbaton.engine.state.records import Planned, Step
from sqlbaton_compiler.model.action_sql import is_target
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Action, Relation, Target
from sqlbaton_compiler.sql.references import renamed


def original_of(action: Action, inspector: Inspector, full_refresh: bool) -> TableInfo | None:
    """Describe the table that this run will clone, if any. No clone replaces an existing table."""
    if not isinstance(action, Relation) or not action.clone_of or inspector.table(action.target):
        return None
    original = inspector.table(action.clone_of)
    return original if takes_increment(action, original, full_refresh) else None


def plan_on_clone(
    table: Relation, original: TableInfo, inspector: Inspector, full_refresh: bool
) -> Planned:
    """Plan a job that makes the clone, and then the jobs that the other profile would run."""
    assert table.clone_of
    reason = table.options.why_not_cloned if table.options else ""
    if reason or original.is_iceberg:
        message = f"{table.clone_of} cannot be cloned: {reason or 'it is an Iceberg table'}."
        fix = "Exclude this action, or run without --clone."
        raise UserError(Diagnostic(message, fix, code="cannot-clone"))
    cloned = _AsIfCloned(inspector, table, table.clone_of)
    planned = plan_relation(table, cloned, full_refresh)
    sql = f"CREATE TABLE IF NOT EXISTS {table.target.sql} CLONE {table.clone_of.sql}"
    # A dry run makes no clone to write to, so it checks the query of the new rows.
    rows = new_rows(table.increment) if table.increment else table.build.query
    return planned._replace(
        effect=f"{planned.effect}, cloned from {table.clone_of}",
        steps=(Step(sql=sql, retry_safe=True), *planned.steps),
        check=cloned.reading_original(rows),
    )


@dataclass(frozen=True)
class _AsIfCloned:
    """An inspector that describes the original in place of the clone, which does not exist yet."""

    inspector: Inspector
    clone: Relation
    original: Target

    @property
    def project(self) -> str:
        return self.inspector.project

    def table(self, target: Target) -> TableInfo | None:
        return self.inspector.table(self.original if target == self.clone.target else target)

    def routine(self, target: Target) -> str | None:
        return self.inspector.routine(target)

    def may_have_row_policies(self, target: Target, every_row: str) -> bool:
        return self.inspector.may_have_row_policies(
            self.original if target == self.clone.target else target, every_row
        )

    def grants(self, target: Target) -> Sequence[Grant]:
        return () if target == self.clone.target else self.inspector.grants(target)

    def columns(self, probe: str) -> Sequence[Column] | None:
        return self.inspector.columns(self.reading_original(probe))

    def reading_original(self, sql: str) -> str:
        is_clone, original = is_target(self.clone, self.project), self.original.path
        return renamed(sql, lambda r: original if r.verb == "READ" and is_clone(r) else None)
