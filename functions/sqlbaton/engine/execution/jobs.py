"""What every job of an action has in common, whether a worker or a Python task asks for it."""

from collections.abc import Iterable

from sqlbaton.engine.ports import JobRef, JobRequest
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.records import JobSettings, Plan
from sqlbaton_compiler.model.graph import Action, Target

RUN_LABEL = "sqlbaton_run"


def settings_of(action: Action) -> JobSettings:
    return JobSettings(
        reservation=action.reservation,
        max_bytes_billed=action.max_bytes_billed,
        default_dataset=action.default_dataset,
    )


def job_ref(plan: Plan, job_id: str) -> JobRef:
    return JobRef(plan.project, plan.location, job_id)


def job_request(
    plan: Plan, action: str, settings: JobSettings, ref: JobRef, sql: str
) -> JobRequest:
    return JobRequest(
        ref,
        sql,
        settings.reservation,
        job_labels(plan, action),
        settings.max_bytes_billed,
        settings.default_dataset,
    )


def run_label(run: str) -> str:
    return run.lower()[-63:]


def job_labels(plan: Plan, action: str) -> dict[str, str]:
    ours = {RUN_LABEL: run_label(plan.run), "sqlbaton_action": keys.slug(action)}
    return plan.request.job_labels | ours


def in_project(plan: Plan, name: str) -> Target:
    """Read `dataset.table` or `project.dataset.table` as a job of this run would."""
    named = Target.named(name)
    return Target(named.database or plan.project, named.schema, named.name)


def total(figures: Iterable[int | None]) -> int | None:
    """Add up the known figures. Return None if no figure is known."""
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None
