"""Answers the planner's questions about the warehouse, for one action of a run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256

from sqlbaton.engine.execution.job_runner import PATIENCE, POLL_INTERVAL, Unfinished
from sqlbaton.engine.execution.jobs import job_ref, job_request
from sqlbaton.engine.ports import (
    Clock,
    Column,
    Fault,
    Grant,
    Job,
    JobExists,
    JobRequest,
    Listed,
    Rejected,
    TableInfo,
    Unanswered,
    Warehouse,
    routine_sql,
)
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.records import JobSettings, Plan
from sqlbaton_compiler.model.errors import Diagnostic, SqlFailed
from sqlbaton_compiler.model.graph import Target

QUERY_TRIES = 4


class RunInspector:
    def __init__(self, warehouse: Warehouse, plan: Plan, action: str, clock: Clock) -> None:
        self.project = plan.project
        self.settings = JobSettings()  # Set once the full or incremental build is chosen.
        self._warehouse = warehouse
        self._plan = plan
        self._action = action
        self._clock = clock
        self._describe = cache(warehouse.describe)

    def table(self, target: Target) -> TableInfo | None:
        return self._describe(target)

    def routine(self, target: Target) -> str | None:
        return routine_sql(self._warehouse, target)

    def tables(self, dataset: Target) -> Sequence[Listed]:
        return self._warehouse.tables(dataset)

    def may_have_row_policies(self, target: Target, every_row: str) -> bool:
        return self._warehouse.may_have_row_policies(target, every_row)

    def grants(self, target: Target) -> Sequence[Grant]:
        return self._warehouse.grants(target)

    def columns(self, probe: str) -> Sequence[Column] | None:
        """Raises `Unfinished` if the probe is slow. The next delivery then finds the same job."""
        if self._plan.request.dry_run:
            return self._estimated_columns(probe)
        reason = "The pre-operations ended before the query."
        for attempt in range(QUERY_TRIES):
            request = self._request(probe, attempt)
            try:
                error = job_when_done(self._warehouse, request, self._clock).error
            except Rejected as rejection:
                raise SqlFailed(probe, *rejection.diagnostics) from None
            if error is None and (columns := self._warehouse.columns(request.ref)):
                return columns
            reason = error.message if error else reason
            if error and error.fault is Fault.PERMANENT:
                break
        raise SqlFailed(probe, Diagnostic(reason, code="sql-failed"))

    def _estimated_columns(self, probe: str) -> Sequence[Column] | None:
        try:
            estimate = self._warehouse.estimate(self._request(probe, attempt=0))
        except Rejected:
            return None  # The dry run of the write will give the reason.
        return estimate.columns or None if estimate else None

    def _request(self, probe: str, attempt: int) -> JobRequest:
        digest = sha256(probe.encode()).hexdigest()[:8]
        job_id = f"{keys.job_id(self._plan, self._action, 0, attempt)}_probe_{digest}"
        ref = job_ref(self._plan, job_id)
        return job_request(self._plan, self._action, self.settings, ref, probe)


def job_when_done(warehouse: Warehouse, request: JobRequest, clock: Clock) -> Job:
    """Start or join a job that changes nothing. Raise `Unfinished` if it is slow."""
    with suppress(JobExists, Unanswered):
        warehouse.submit(request)
    began = clock.now()
    while True:
        left = began + PATIENCE - clock.now()
        job = warehouse.job(request.ref, max(0.0, left.total_seconds()))
        if job and job.ended_at:
            return job
        if clock.now() + POLL_INTERVAL > began + PATIENCE:
            raise Unfinished(job.created_at if job else began)
        clock.sleep(POLL_INTERVAL.total_seconds())
