"""An action of a run, as users see it."""

from datetime import datetime, timedelta

from msgspec import Struct, structs

from sqlbaton.engine.messages import Status
from sqlbaton.engine.state.commands import Remedy
from sqlbaton.engine.state.records import Intent, Node, Result, Rows, SourceCheck
from sqlbaton_compiler.model.errors import Location

_UNFENCED = "Unfenced: the warehouse would not confirm that the job can never start."


class ActionReport(Struct, frozen=True, kw_only=True):
    name: str
    type: str
    tags: tuple[str, ...] = ()
    status: Status
    effect: str | None = None
    sql: tuple[str, ...] = ()
    step_count: int = 0  # The number of planned jobs. `sql` has only the jobs that were sent.
    reservation: str | None = None
    reservation_used: str | None = None
    started_at: datetime | None = None
    seconds: float | None = None
    bytes_billed: int | None = None
    slot_ms: int | None = None
    rows_written: int | None = None
    failing_rows: int | None = None
    first_rows: Rows | None = None  # The first failing rows, in a local run.
    job_ids: tuple[str, ...] = ()
    error: str | None = None
    code: str | None = None  # The kind of error, as in a diagnostic.
    at: Location | None = None  # Where in the project the error is.
    bytes_estimated: int | None = None
    unchecked: str | None = None
    freshness: SourceCheck | None = None  # Of a source that has limits.
    awaited_until: datetime | None = None  # While the run waits for a source's data.
    output: tuple[str, ...] = ()  # The last lines of a Python task's output, in a local run.
    remedy: Remedy | None = None
    partly_done: bool = False  # It did not succeed, and some of its SQL may have taken effect.
    skipped_after: str | None = None  # The ancestor whose failure kept it from running.
    reason: str | None = None  # Why it was run or reused, in a run that skips what is unchanged.
    bytes_saved: int | None = None  # What the reused build was billed.


def action_report(
    node: Node, status: Status, record: Result | Intent | None, culprit: str | None
) -> ActionReport:
    """Describe an action from its result or, while it runs, from its intent."""
    report = ActionReport(
        name=node.name, type=node.type, tags=node.tags, status=status, skipped_after=culprit
    )
    if isinstance(record, Intent):
        sql = tuple(step.sql for step in record.steps if step.sql)
        return structs.replace(
            report,
            sql=sql,
            step_count=len(record.steps),
            reservation=record.settings.reservation,
            started_at=record.decided_at,
        )
    if isinstance(record, Result):
        return structs.replace(
            report,
            status=record.status,
            effect=record.effect or None,
            sql=record.sql,
            step_count=record.step_count,
            reservation=record.reservation,
            reservation_used=record.reservation_used,
            started_at=record.started_at,
            seconds=record.seconds,
            bytes_billed=record.bytes_billed,
            slot_ms=record.slot_ms,
            rows_written=record.rows_written,
            failing_rows=record.failing_rows,
            first_rows=record.first_rows,
            job_ids=record.job_ids,
            bytes_estimated=record.bytes_estimated,
            unchecked=record.unchecked,
            freshness=record.freshness,
            reason=record.reason,
            bytes_saved=record.bytes_saved,
            code=record.code,
            at=record.at,
            partly_done=_is_partly_done(node, record),
            error=record.error if record.fenced else f"{record.error}\n{_UNFENCED}",
        )
    return report


def last_instant(action: ActionReport) -> datetime | None:
    return action.started_at and action.started_at + timedelta(seconds=action.seconds or 0)


def without_time_after(died_at: datetime, action: ActionReport) -> ActionReport:
    """Drop the times after a killed run's death, which only show when the run was cleaned up."""
    if action.status.is_success or (last_instant(action) or died_at) <= died_at:
        return action
    had_begun = action.started_at and action.started_at <= died_at
    return structs.replace(
        action, started_at=action.started_at if had_begun else None, seconds=None
    )


def _is_partly_done(node: Node, result: Result) -> bool:
    if result.status.is_success or node.type == "assertion":
        return False
    if node.type == "operation":
        return result.partway or result.steps_done > 0
    return (
        result.partway and result.rows_partway != 0
    ) or 0 < result.step_count == result.steps_done
