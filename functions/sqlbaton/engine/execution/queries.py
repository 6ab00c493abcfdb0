"""Runs a query that is no step of an action, and waits for its result."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from secrets import token_hex

from sqlbaton.engine.ports import Job, JobExists, JobRef, JobRequest, Row, Warehouse
from sqlbaton_compiler.model.errors import Diagnostic, UserError

_WAIT_SECONDS = 1


def fetch_rows(warehouse: Warehouse, sql: str, project: str, location: str) -> Iterator[Row]:
    return warehouse.rows(run_query(warehouse, sql, project, location))


def run_query(warehouse: Warehouse, sql: str, project: str, location: str) -> JobRef:
    ref = new_query_ref(project, location)
    run_to_end(warehouse, JobRequest(ref, sql))
    return ref


def new_query_ref(project: str, location: str) -> JobRef:
    return JobRef(project, location, f"sqlbaton_query_{token_hex(12)}")


def run_to_end(
    warehouse: Warehouse, request: JobRequest, meanwhile: Callable[[], None] = lambda: None
) -> Job:
    """Return the job once it has succeeded. Leaving early, as by Ctrl-C, cancels it."""
    with suppress(JobExists):  # The client may retry a request that had succeeded.
        warehouse.submit(request)
    try:
        while not ((job := warehouse.job(request.ref, _WAIT_SECONDS)) and job.ended_at):
            meanwhile()
    except BaseException:
        warehouse.cancel(request.ref)
        warehouse.job(request.ref, _WAIT_SECONDS)
        raise
    if job.error:
        raise UserError(Diagnostic(job.error.message, code="sql-failed"))
    return job
