"""Keeps a backfill from recording the rows of a past window as today's history."""

from datetime import UTC, date, datetime, time

from msgspec import structs

from sqlbaton.engine.ports import TableInfo
from sqlbaton.engine.state.records import Plan, Planned
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Action, Relation

_UNCHANGED = Planned("left snapshot as it is, since this run is for a window of a backfill", ())


def is_spared(action: Action, plan: Plan) -> bool:
    """Whether a backfill must leave this snapshot unchanged.

    A window may write a snapshot only if `updatedAt` dates its rows and missing keys stay open.
    """
    if not (isinstance(action, Relation) and action.snapshot and _is_a_window(plan)):
        return False
    return action.snapshot.close_missing or not action.snapshot.updated_at


def in_window(action: Action, plan: Plan) -> Action:
    """Flag a snapshot in a backfill, so that a row that is too old fails and is not ignored."""
    if isinstance(action, Relation) and action.snapshot and _is_a_window(plan):
        snapshot = structs.replace(action.snapshot, is_backfilled=True)
        return structs.replace(action, snapshot=snapshot)
    return action


def spared_by_backfill(action: Action, plan: Plan, existing: TableInfo | None) -> Planned | None:
    """Return a plan with no jobs if a backfill must leave this snapshot unchanged."""
    if not is_spared(action, plan):
        return None
    if existing is None:
        message = (
            f"The snapshot {action.target} does not exist, and a backfill cannot date its rows."
        )
        fix = "Build it with an ordinary run, and repeat the backfill."
        raise UserError(Diagnostic(message, fix, code="snapshot-in-backfill"))
    return _UNCHANGED


def _is_a_window(plan: Plan) -> bool:
    """A backfill sets the clock of each run to the start of the run's first day."""
    try:
        first_day = date.fromisoformat(str(plan.parameters.get("start_dt")))
    except ValueError:
        return False
    return plan.request.now == datetime.combine(first_day, time(), UTC)
