"""Looks at the warehouse and plans an action for one run."""

from typing import NamedTuple

from sqlbaton.engine.execution.column_changes import field_paths
from sqlbaton.engine.execution.inspection import RunInspector
from sqlbaton.engine.execution.jobs import in_project, settings_of
from sqlbaton.engine.planning.backfills import in_window, spared_by_backfill
from sqlbaton.engine.planning.clones import original_of
from sqlbaton.engine.planning.ownership import may_create, require_right_to_write, with_marks
from sqlbaton.engine.planning.relations import takes_increment
from sqlbaton.engine.planning.reservations import lift_reservation
from sqlbaton.engine.planning.steps import plan_action
from sqlbaton.engine.ports import Clock, TableInfo, Warehouse
from sqlbaton.engine.recovery.remainder import remainder
from sqlbaton.engine.state.records import Intent, Plan, Planned, Step
from sqlbaton_compiler.model.graph import Action, PythonTask, Relation

_RUNNING_A_TASK = Planned("ran task", (Step(sql=""),))


class Prepared(NamedTuple):
    action: Action  # With its reservation and its owner's labels.
    planned: Planned
    existing: TableInfo | None
    incrementally: bool


def prepare(warehouse: Warehouse, plan: Plan, action: Action, clock: Clock) -> Prepared:
    inspector = RunInspector(warehouse, plan, action.name, clock)
    existing = inspector.table(action.target) if action.target.schema else None
    full_refresh = plan.request.full_refresh
    existing = existing or original_of(action, inspector, full_refresh)
    incrementally = isinstance(action, Relation) and takes_increment(action, existing, full_refresh)
    require_right_to_write(action, plan, inspector)
    action = with_marks(lift_reservation(action, incrementally), plan, existing)
    inspector.settings = settings_of(action)
    whole = spared_by_backfill(action, plan, existing) or plan_action(
        in_window(action, plan), inspector, full_refresh
    )
    planned = remainder(action, whole, plan, inspector)
    return Prepared(action, planned, existing, incrementally)


def intent_for(warehouse: Warehouse, plan: Plan, action: Action, clock: Clock) -> Intent:
    """Choose an action's jobs, and create the datasets that they need."""
    existing = None
    if isinstance(action, PythonTask):
        inspector = RunInspector(warehouse, plan, action.name, clock)
        require_right_to_write(action, plan, inspector)
        planned = remainder(action, _RUNNING_A_TASK, plan, inspector)
        outputs = action.tables.get("out", {}).values()
        new = [action.target, *(in_project(plan, name) for name in outputs if "." in name)]
    else:
        action, planned, existing, _ = prepare(warehouse, plan, action, clock)
        may_clone = isinstance(action, Relation) and action.clone_of
        new = [] if existing and not may_clone else [action.target]
    for target in new:
        if target.schema:
            warehouse.ensure_dataset(target, plan.location)
    stored = existing.columns if existing and existing.type == "table" else ()
    return Intent(
        decided_at=clock.now(),
        effect=planned.effect,
        steps=planned.steps,
        settings=settings_of(action),
        is_task=isinstance(action, PythonTask),
        table=action.target if stored else None,
        columns=tuple(field_paths(stored)),
        may_create=may_create(action, plan.project),
    )
