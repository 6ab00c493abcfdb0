"""Puts the planner's statements between a relation's pre- and post-operations."""

from collections.abc import Sequence

from sqlbaton.engine.planning.scripts import is_retry_safe, script
from sqlbaton.engine.ports import Notes
from sqlbaton.engine.state.records import Step
from sqlbaton_compiler.model.action_sql import is_target
from sqlbaton_compiler.model.graph import Build, Relation, Target
from sqlbaton_compiler.sql.references import renamed


def with_operations(
    build: Build, ours: Sequence[str], notes: Notes | None, repeatable: bool
) -> Step:
    """Join the statements and the operations into one job.

    `repeatable` means that the planner's statements are as safe to retry as a single MERGE.
    """
    as_one = script(*build.pre_operations, "MERGE", *build.post_operations)
    return Step(
        sql=script(*build.pre_operations, *ours, *build.post_operations) or "SELECT 1",
        retry_safe=repeatable and is_retry_safe(as_one),
        notes=notes,
    )


def redirect(sql: str, table: Relation, other: Target, project: str) -> str:
    """Make SQL read and write another table in place of this one."""
    is_table = is_target(table, project)
    return renamed(sql, lambda reference: other.path if is_table(reference) else None)
