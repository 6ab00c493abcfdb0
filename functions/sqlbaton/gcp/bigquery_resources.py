"""Converts BigQuery's jobs to the types of the warehouse port."""

import re
from collections.abc import Iterable, Sequence

from google.cloud.bigquery import QueryJob, TableReference

from sqlbaton.engine.ports import Fault, Job, JobError
from sqlbaton.gcp.failures import ErrorReply, fix_for, is_transient_reason
from sqlbaton.gcp.services import BIGQUERY
from sqlbaton_compiler.model.graph import WORKING_TABLE

# BigQuery gives a collision with another writer the same reason code as faulty SQL.
_COLLISION = re.compile("due to concurrent update|Too many DML statements outstanding")
_RESERVATION_ID = re.compile(r"(.+):([\w-]+)\.([\w-]+)")
# Matches "reservation" only as a plain word, because a table or a column may have that name.
_ABOUT_RESERVATION = re.compile(
    r"bigquery\.reservations\.use|reservation_override_mode|@@reservation"
    r"|^(?!.* at \[\d+:\d+\]).*(?<![\w.`-])reservation(?![\w`]|\.\w)",
    re.IGNORECASE | re.DOTALL,
)
_ALLOW_ON_DEMAND = (
    "To run on demand, set the project's regional option reservation_override_mode to "
    "ALLOW_ANY_OVERRIDE, with ALTER PROJECT SET OPTIONS."
)
_ALLOW_RESERVATION = (
    "To use a reservation, the caller needs the permission bigquery.reservations.use on it, it "
    "must exist in the job's location, and the option reservation_override_mode must not be "
    "DENY_ANY_OVERRIDE."
)


def job_fix(message: str, reservation: str | None) -> str:
    """Name the fix for a job that was refused its reservation or ran in the wrong place."""
    if "was not found in location" in message:
        return "Check the dataset's name, and that the project's defaultLocation is its location."
    if not _ABOUT_RESERVATION.search(message):
        return ""
    if reservation is None:  # The SQL chose one itself.
        return f"{_ALLOW_RESERVATION} {_ALLOW_ON_DEMAND}"
    return _ALLOW_ON_DEMAND if reservation == "none" else _ALLOW_RESERVATION


def finished_job(job: QueryJob, statements: Sequence[QueryJob], rows_written: int | None) -> Job:
    """Describe a job that is done. A script's reservation shows only on its statements."""
    reservations = {each.reservation_id for each in (job, *statements) if each.reservation_id}
    slot_ms = job._properties["statistics"].get("totalSlotMs")  # The client has no property for it.
    return Job(
        created_at=job.created,
        ended_at=job.ended or job.created,
        error=_job_error(job),
        labels=job.labels,
        rows_written=rows_written,
        bytes_billed=job.total_bytes_billed,
        slot_ms=job.slot_millis if slot_ms is None else int(slot_ms),
        reservation=", ".join(sorted(map(_resource_name, reservations))) or None,
        was_filtered=any(map(_was_filtered, (job, *statements))),
    )


def _was_filtered(job: QueryJob) -> bool:
    statistics = job._properties["statistics"]  # The client has no properties for these.
    return bool(
        statistics.get("rowLevelSecurityStatistics", {}).get("rowLevelSecurityApplied")
        or statistics.get("dataMaskingStatistics", {}).get("dataMaskingApplied")
    )


def tables_built(statements: Iterable[QueryJob]) -> set[TableReference]:
    """Find the permanent tables that were created from a query. No job reports their rows."""
    return {
        statement.ddl_target_table
        for statement in statements
        if statement.statement_type == "CREATE_TABLE_AS_SELECT"
        and statement.ddl_operation_performed != "SKIP"
        and statement.ddl_target_table
        and not _is_temporary(statement.ddl_target_table)
    }


def rows_changed(statements: Iterable[QueryJob]) -> int | None:
    """Add up the rows that DML changed in permanent tables."""
    counts = [
        statement.num_dml_affected_rows
        for statement in statements
        if statement.num_dml_affected_rows is not None and not _is_temporary(statement.destination)
    ]
    return sum(counts) if counts else None


def _is_temporary(table: TableReference | None) -> bool:
    if table is None:
        return False
    return table.dataset_id.startswith("_script") or table.table_id.startswith(WORKING_TABLE)


def _job_error(job: QueryJob) -> JobError | None:
    if not job.error_result:
        return None
    reason, message = job.error_result.get("reason", ""), job.error_result.get("message", "")
    if reason == "stopped":  # BigQuery also stops a job that has run out of time.
        return JobError(Fault.PERMANENT if "timed out" in message else Fault.STOPPED, message)
    if is_transient_reason(reason, message) or _COLLISION.search(message):
        return JobError(Fault.TRANSIENT, message)
    fix = job_fix(message, job.configuration.reservation)
    fix = fix or fix_for(ErrorReply(400, reason, message), BIGQUERY)
    return JobError(Fault.PERMANENT, f"{message}\n  fix: {fix}" if fix else message)


def _resource_name(reservation_id: str) -> str:
    """Convert `project:US.name` to the resource name that a job's configuration takes."""
    parts = _RESERVATION_ID.fullmatch(reservation_id)
    return parts.expand(r"projects/\1/locations/\2/reservations/\3") if parts else reservation_id
