"""Marks the tables that an action's scripts or code have really created.

A CREATE in a script is no proof: it may be in a branch that did not run, or the table may exist.
"""

from contextlib import suppress

from sqlbaton.engine.ports import Notes, Rejected, TableInfo, Warehouse
from sqlbaton.engine.state.owners import Owner, marked_owner, marks_of
from sqlbaton.engine.state.records import Intent, Plan, Result
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.model.labels import OPERATION


def mark_creations(warehouse: Warehouse, plan: Plan, intent: Intent, result: Result) -> None:
    """A script that failed may have created tables too."""
    for target in intent.may_create:
        with suppress(Rejected):  # Missing marks only make `prune` leave the table alone.
            table = warehouse.describe(target)
            if plan.owner and table and _is_made_by(plan.owner, result, target, table):
                marks = marks_of(plan.owner, target, table.labels)
                warehouse.annotate(Notes(target, labels=marks and marks | {OPERATION: "true"}))


def _is_made_by(owner: Owner, result: Result, target: Target, table: TableInfo) -> bool:
    """An earlier run's table counts too, since a deployment may have taken the table over."""
    earlier = marked_owner(target, table.labels) if OPERATION in table.labels else None
    is_new = result.started_at <= table.created_at <= result.ended_at
    return is_new or bool(earlier and earlier.shares_place(owner))
