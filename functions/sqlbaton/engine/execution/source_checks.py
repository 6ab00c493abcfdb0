"""Checks a source's freshness in a run. The source passes, fails, or waits without a worker."""

from collections.abc import Callable
from datetime import datetime, timedelta
from hashlib import sha256
from secrets import token_hex

from sqlbaton.engine.arrival.freshness import Age, age_of, judge
from sqlbaton.engine.execution.inspection import QUERY_TRIES, job_when_done
from sqlbaton.engine.execution.jobs import job_ref, job_request, settings_of, total
from sqlbaton.engine.execution.queries import run_to_end
from sqlbaton.engine.messages import Status
from sqlbaton.engine.ports import Clock, Fault, Job, JobRef, JobRequest, Rejected, Row, Warehouse
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.events import Observer, SourceAwaited
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import JobSettings, Plan, Result, SourceCheck
from sqlbaton.engine.state.source_findings import Waiting, waiting_for
from sqlbaton_compiler.model.durations import duration
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.freshness import Freshness
from sqlbaton_compiler.model.graph import Declaration

_LABELS = {"sqlbaton_purpose": "source"}
# A check that runs a job is repeated this many times in a wait, and at least every few minutes.
_JOBS_IN_A_WAIT, _LONGEST_PAUSE = 20, timedelta(minutes=5)


class SourceChecker:
    def __init__(
        self, ledger: Ledger, warehouse: Warehouse, clock: Clock, observe: Observer
    ) -> None:
        self._ledger = ledger
        self._warehouse = warehouse
        self._clock = clock
        self._observe = observe

    def check(self, plan: Plan, source: Declaration) -> Result | None:
        """Return None while the run waits for data. The tick then sends the message again."""
        limits, now = source.freshness or Freshness(), self._clock.now()
        key = waiting_for(plan.run, source.name)
        stored, generation = self._ledger.get_with_generation(key)
        waiting = stored or Waiting(since=now, not_before=now)
        if now < waiting.not_before:
            return None
        queries = _Queries(self._warehouse, self._clock, plan, source, waiting.looks)
        age = age_of(source.target, limits.loaded_at, plan.project, self._warehouse, queries, now)
        check = judge(age, limits, _as_of(plan, self._clock.now()))
        billed = waiting.bytes_billed | {id: job.bytes_billed for id, job in queries.jobs.items()}
        wait = timedelta(seconds=limits.wait)
        give_up_at = plan.started_at + wait
        looked_at = min([now, *(job.created_at for job in queries.jobs.values())])
        if not (check.stops_a_run and _may_still_arrive(age) and wait and looked_at < give_up_at):
            return self._result(source, check, waiting.since, billed, queries.sql)
        if queries.jobs or not (waiting.check and waiting.check.loaded_at == check.loaded_at):
            pause = min(wait / _JOBS_IN_A_WAIT, _LONGEST_PAUSE) * bool(queries.jobs)
            later = Waiting(
                since=waiting.since,
                not_before=min(now + pause, give_up_at),
                looks=waiting.looks + 1,
                bytes_billed=billed,
                check=check,
                until=give_up_at,
            )
            if self._ledger.replace(key, later, generation) and stored is None:
                self._observe(SourceAwaited(plan.run, source.name, check, give_up_at))
        return None

    def cancelled(self, plan: Plan, source: Declaration) -> Result | None:
        """End the wait for a source, if there is a wait, and report what the last check found."""
        waiting, now = self._ledger.get(waiting_for(plan.run, source.name)), self._clock.now()
        if not (waiting and waiting.check):
            return None
        return Result(
            status=Status.CANCELLED,
            started_at=waiting.since,
            ended_at=now,
            recorded_at=now,
            error="Cancelled while the run waited for its data.",
            freshness=waiting.check,
            job_ids=tuple(waiting.bytes_billed),
            bytes_billed=total(waiting.bytes_billed.values()),
        )

    def predict(self, plan: Plan, source: Declaration) -> Result:
        """A dry run neither waits nor sends a job."""
        limits, now = source.freshness or Freshness(), self._clock.now()
        try:
            age = age_of(
                source.target, limits.loaded_at, plan.project, self._warehouse, _no_job, now
            )
        except _NeedsAJob:
            unchecked = "only a query can tell its age"
            return Result(
                status=Status.SUCCEEDED,
                started_at=now,
                ended_at=now,
                recorded_at=now,
                unchecked=unchecked,
            )
        return self._result(source, judge(age, limits, _as_of(plan, now)), now, {}, [])

    def _result(
        self,
        source: Declaration,
        check: SourceCheck,
        since: datetime,
        billed: dict[str, int | None],
        sql: list[str],
    ) -> Result:
        now = self._clock.now()
        word = "fresh" if check.status == "fresh" else "warning"
        effect, error, code = f"{word}: {check.message}", None, None
        if check.stops_a_run:
            waited = (now - since).total_seconds()
            error = check.message
            if source.freshness and source.freshness.wait and waited >= 1:
                error += f" The run waited {duration(waited, 2)}."
            is_stale, effect = check.status == "error", ""
            code = "source-stale" if is_stale else "source-age-unknown"
        return Result(
            status=Status.FAILED if error else Status.SUCCEEDED,
            started_at=since,
            ended_at=now,
            recorded_at=now,
            effect=effect,
            error=error,
            code=code,
            freshness=check,
            sql=tuple(sql),
            job_ids=tuple(billed),
            bytes_billed=total(billed.values()),
            reservation=source.reservation if billed else None,
        )


def rows_outside_a_run(
    warehouse: Warehouse,
    place: tuple[str, str],
    source: Declaration | None,
    sql: str,
    meanwhile: Callable[[], None] = lambda: None,
) -> list[Row]:
    """Run a query about a source, under the source's budget. `place` is a project and location."""
    ref = JobRef(*place, f"sqlbaton_source_{token_hex(12)}")
    settings = settings_of(source) if source else JobSettings()
    request = JobRequest(ref, sql, settings.reservation, _LABELS, settings.max_bytes_billed)
    run_to_end(warehouse, request, meanwhile)
    return list(warehouse.rows(ref))


def _as_of(plan: Plan, now: datetime) -> datetime:
    """A run that was given an instant, as in a backfill, needs the data of that instant."""
    return plan.request.now + (now - plan.started_at) if plan.request.now else now


def _may_still_arrive(age: Age) -> bool:
    return age.is_missing or not age.problem


class _NeedsAJob(Exception):
    """Only a query can tell the source's age, and a dry run sends no query."""


def _no_job(sql: str) -> list[Row]:
    raise _NeedsAJob(sql)


class _Queries:
    """Runs one check's queries. A slow query raises `Unfinished`; the next delivery joins it."""

    def __init__(
        self, warehouse: Warehouse, clock: Clock, plan: Plan, source: Declaration, look: int
    ) -> None:
        self._warehouse = warehouse
        self._clock = clock
        self._plan = plan
        self._source = source
        self._look = look
        self.jobs: dict[str, Job] = {}
        self.sql: list[str] = []

    def __call__(self, sql: str) -> list[Row]:
        plan, name = self._plan, self._source.name
        self.sql.append(sql)
        digest, reason = sha256(sql.encode()).hexdigest()[:8], ""
        for attempt in range(QUERY_TRIES):
            ref = job_ref(plan, f"{keys.job_id(plan, name, self._look, attempt)}_{digest}")
            request = job_request(plan, name, settings_of(self._source), ref, sql)
            self.jobs[ref.id] = job = job_when_done(self._warehouse, request, self._clock)
            if job.error:
                reason = job.error.message
                if job.error.fault is Fault.PERMANENT:
                    break
                continue
            try:
                return list(self._warehouse.rows(ref))
            except Rejected as rejection:  # The result may have been lost in a restart.
                reason = rejection.as_prose()
        raise UserError(Diagnostic(reason, code="sql-failed"))
