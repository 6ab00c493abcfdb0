"""Records what a build that succeeded was made from, if that is known for certain."""

from collections.abc import Iterable
from datetime import datetime

from sqlbaton.engine.ports import Job, Patch, Rejected, TableInfo, Warehouse
from sqlbaton.engine.reuse import stamps
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Evidence, Plan, Receipt, Result, Stamp


def receipt_for(
    warehouse: Warehouse,
    plan: Plan,
    evidence: Evidence,
    result: Result,
    jobs: Iterable[Job],
    patch: Patch | None,
) -> Receipt | None:
    """`patch` is the last change that this delivery made to the notes of a table."""
    if any(job.was_filtered for job in jobs) or not _were_settled(evidence, result.started_at):
        return None
    definitions = (each for each in evidence.basis.inputs if each.kind != "table")
    try:
        output = warehouse.describe(evidence.output)
        held_still = all(_held_still(warehouse, each, result.started_at) for each in definitions)
    except Rejected:
        return None
    if not (held_still and output and _is_untouched(output, result.ended_at, patch)):
        return None
    created_at, row_count = evidence.adds_to or (None, None)
    return Receipt(
        run=plan.run,
        basis=evidence.basis,
        output=stamps.of_table(output),
        started_at=result.started_at,
        incrementally=created_at == output.created_at,
        changed_rows=result.rows_written != 0 or row_count != output.row_count,
        had_rows=bool(row_count),
        bytes_billed=result.bytes_billed,
        reservation=result.reservation_used or result.reservation,
    )


def save_receipt(ledger: Ledger, plan: Plan, action: str, receipt: Receipt) -> None:
    """Every receipt is true of its own build, so losing a race costs at most one needless run."""
    key = keys.receipt(plan.warehouse, action)
    stored, generation = ledger.get_with_generation(key)
    if stored is None or stored.started_at < receipt.started_at:
        ledger.replace(key, receipt, generation)


def _were_settled(evidence: Evidence, started_at: datetime) -> bool:
    """An input that changed in the job's first clock tick could change again with the same time."""
    return evidence.newest_input is None or evidence.newest_input < started_at


def _is_untouched(output: TableInfo, ended_at: datetime, patch: Patch | None) -> bool:
    """Whether nobody has written the table since its last job ended, except to set its notes."""
    modified_at = output.modified_at
    if patch and patch.after == modified_at:
        modified_at = patch.before
    return modified_at is not None and modified_at <= ended_at


def _held_still(warehouse: Warehouse, stamp: Stamp, started_at: datetime) -> bool:
    """Check the time too, since a definition that was changed back has its old stamp."""
    look = warehouse.describe_routine if stamp.kind == "routine" else warehouse.describe_input
    found = look(stamp.target)
    if found is None or stamps.of_input(found) != stamp.digest:
        return False
    # A routine that an early version stored has no time, and any change would give it a time.
    return found.modified_at is None or found.modified_at < started_at
