"""Runs the jobs of an intent, in order.

Every delivery starts from the first job, and its next job depends only on jobs that have ended. So
all deliveries take the same path. The warehouse accepts each job id once, so no write is repeated.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import count

from sqlbaton.engine.execution.jobs import job_labels, job_ref, job_request, total
from sqlbaton.engine.messages import Status
from sqlbaton.engine.ports import (
    Clock,
    Fault,
    Job,
    JobExists,
    JobRef,
    JobRequest,
    Jobs,
    Patch,
    Rejected,
    Unanswered,
    Warehouse,
)
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.events import JobRetried, Observer
from sqlbaton.engine.state.records import Intent, Plan, Result, Step

# Longer waits would throttle the whole push subscription.
PATIENCE = timedelta(seconds=5)
FENCE_LABEL = "sqlbaton_fence"
POLL_INTERVAL = timedelta(seconds=0.5)
_REFUSED_EARLIER = "The warehouse refused the job. Run it again to see why."


class Unfinished(Exception):
    """This delivery's time is up. The job or the back-off that it waits for began at `since`."""

    def __init__(self, since: datetime) -> None:
        self.since = since


class _Halt(Exception):
    """Ends the action as failed or cancelled."""

    def __init__(self, status: Status, reason: str, fenced: bool = True) -> None:
        self.status = status
        self.reason = reason
        self.fenced = fenced


class JobRunner:
    """Runs the jobs for one delivery. It `is_first` if this delivery stored the intent."""

    def __init__(
        self,
        plan: Plan,
        action: str,
        intent: Intent,
        jobs: Jobs,
        warehouse: Warehouse,
        clock: Clock,
        observe: Observer,
        is_cancelled: Callable[[], bool],
        is_first: bool,
    ) -> None:
        self._plan = plan
        self._action = action
        self._intent = intent
        self._jobs = jobs
        self._warehouse = warehouse
        self._clock = clock
        self._observe = observe
        self._is_cancelled = is_cancelled
        self._give_up_at = clock.now() + PATIENCE
        self._is_first = is_first
        self._may_have_jobs = not is_first
        self.ended: dict[str, Job] = {}  # By id.
        self.patch: Patch | None = None  # The last change that this delivery made to notes.
        self._steps_done = 0
        self._partway: Job | None = None  # A failed job that may have made some of its writes.
        self._sent: dict[int, str] = {}
        self._failing_rows: int | None = None

    def to_the_end(self) -> Result:
        """Return the action's result, or raise `Unfinished`."""
        if refusal := self._intent.refusal:
            return self._result(refusal.status, refusal.reason)
        try:
            for index, step in enumerate(self._intent.steps):
                if self._succeeded_unrecorded(index):
                    self._sent[index] = step.sql
                    self._steps_done += 1
                else:
                    self._follow_up(step, self._run_step(index, step))
        except _Halt as halt:
            return self._result(halt.status, halt.reason, halt.fenced)
        except Rejected as rejection:
            # Even a lookup was refused. A job may still be writing, so only a cancel ends the wait.
            if self._may_have_jobs and not self._is_cancelled():
                raise
            return self._result(Status.FAILED, rejection.as_prose(), fenced=False)
        return self._result(Status.SUCCEEDED)

    def _succeeded_unrecorded(self, index: int) -> bool:
        """Recognise a step of an early version, which recorded no local job that changed nothing.

        The job of a later step proves that this step succeeded.
        """
        if self._intent.locks or self._plan.warehouse != "duckdb":
            return False
        later = range(index + 1, len(self._intent.steps))
        # Later steps first, since another delivery may be running both steps meanwhile.
        return any(map(self._has_job, later)) and not self._has_job(index)

    def _has_job(self, index: int) -> bool:
        job_id = keys.job_id(self._plan, self._action, index, attempt=0)
        return self._jobs.job(job_ref(self._plan, job_id)) is not None

    def _run_step(self, index: int, step: Step) -> JobRef:
        """Run a step, with retries where they are safe. Return the job that succeeded."""
        earlier_error = None
        for attempt in count():
            job_id = keys.job_id(self._plan, self._action, index, attempt)
            ref = job_ref(self._plan, job_id)
            # Look first: a submit sends all of the SQL, and a duplicate goes into the audit log.
            seen = None if self._is_first else self._jobs.job(ref)
            if self._ensure_job(ref, index, step, seen) and earlier_error:
                self._observe(JobRetried(self._plan.run, self._action, job_id, earlier_error))
            self._may_have_jobs = True
            job, ended_at = self._await(ref, seen)
            self._sent[index] = step.sql
            self.ended[job_id] = job
            if job.error is None:
                self._steps_done += 1
                self._partway = None
                break
            earlier_error = job.error.message
            # A step may fail after its one write, as when it drops a working table.
            left_nothing = step.retry_safe and not job.rows_written
            if not left_nothing:
                self._partway = job
            if job.error.fault is Fault.STOPPED and self._is_cancelled():
                raise _Halt(Status.CANCELLED, self._with_aftermath(earlier_error))
            transient = job.error.fault is Fault.TRANSIENT
            may_repeat = left_nothing or (step.retry_safe and self._intent.idempotent)
            if not (transient and may_repeat and attempt + 1 < self._intent.max_tries):
                raise _Halt(Status.FAILED, self._with_aftermath(earlier_error))
            self._back_off(ended_at, self._intent.backoff_seconds * 2**attempt)
        return ref

    def _ensure_job(self, ref: JobRef, index: int, step: Step, seen: Job | None) -> bool:
        """Make sure that a job has this id. Return whether this delivery started the step's SQL."""
        if seen and seen.ended_at:
            return False
        if self._is_cancelled():
            if not seen:
                self._fence(ref, _cancelled())
            self._jobs.cancel(ref)
            return False
        if seen:
            return False
        request = job_request(self._plan, self._action, self._intent.settings, ref, step.sql)
        try:
            self._jobs.submit(request)
        except (JobExists, Unanswered):  # If the job never starts, a later delivery resubmits.
            return False
        except Rejected as rejection:
            self._sent[index] = step.sql
            self._fence(ref, _Halt(Status.FAILED, rejection.as_prose()))
            return False
        return True

    def _fence(self, ref: JobRef, halt: _Halt) -> None:
        """Use up the id, so that no other delivery can start the real SQL, and raise `halt`.

        If a job already has the id, return, so that the caller follows that job.
        """
        labels = job_labels(self._plan, self._action) | {FENCE_LABEL: halt.status.value}
        try:
            self._jobs.submit(JobRequest(ref, "SELECT 1", labels=labels))
        except JobExists:
            return
        except Rejected:
            if self._jobs.job(ref):
                return
            halt.fenced = False
        raise halt

    def _await(self, ref: JobRef, seen: Job | None) -> tuple[Job, datetime]:
        """Return the job once it is done, with the time at which it ended."""
        while True:
            is_done = seen and seen.ended_at
            job = seen if is_done else self._jobs.job(ref, self._seconds_until(self._give_up_at))
            if job and FENCE_LABEL in job.labels:
                if job.labels[FENCE_LABEL] == Status.CANCELLED:
                    raise _cancelled()
                raise _Halt(Status.FAILED, _REFUSED_EARLIER)
            if job and job.ended_at:
                return job, job.ended_at
            # A new job may be invisible for a while, so a missing job is still awaited.
            since = job.created_at if job else self._intent.decided_at
            self._pause(self._clock.now() + POLL_INTERVAL, since)

    def _back_off(self, failed_at: datetime, seconds: float) -> None:
        due = failed_at + timedelta(seconds=seconds)
        if self._clock.now() < due and not self._is_cancelled():
            self._pause(due, since=failed_at)

    def _pause(self, until: datetime, since: datetime) -> None:
        self._clock.sleep(self._seconds_until(min(until, self._give_up_at)))
        if until > self._give_up_at:
            raise Unfinished(since)

    def _seconds_until(self, instant: datetime) -> float:
        return max(0.0, (instant - self._clock.now()).total_seconds())

    def _follow_up(self, step: Step, ref: JobRef) -> None:
        try:
            if step.notes:
                self.patch = self._warehouse.annotate(step.notes) or self.patch
            if step.counts_failures:
                (row,) = self._warehouse.rows(ref)
                self._failing_rows = int(str(row["failing_rows"]))
        except Rejected as rejection:
            raise _Halt(Status.FAILED, f"Its SQL ran. Then: {rejection.as_prose()}") from None
        if rows := self._failing_rows:
            noun = "row" if rows == 1 else "rows"
            raise _Halt(Status.FAILED, f"Assertion failed: {rows:,} {noun}.")

    def _with_aftermath(self, error: str) -> str:
        if self._partway and not self._intent.is_task:
            return f"{error}\nThe script stopped partway: what came before may have taken effect."
        return error

    def _result(self, status: Status, error: str | None = None, fenced: bool = True) -> Result:
        jobs = list(self.ended.values())
        now, partway = self._clock.now(), self._partway
        fault = partway.error.fault if partway and partway.error else None
        return Result(
            status=status,
            started_at=min((job.created_at for job in jobs), default=self._intent.decided_at),
            ended_at=max((job.ended_at for job in jobs if job.ended_at), default=now),
            recorded_at=now,
            effect=self._intent.effect if status is Status.SUCCEEDED else "",
            sql=tuple(filter(None, self._sent.values())),
            job_ids=tuple(self.ended),
            step_count=len(self._intent.steps),
            steps_done=self._steps_done,
            partway=partway is not None or not fenced,
            rows_partway=partway.rows_written if partway and fenced else None,
            failed_for_good=fault is Fault.PERMANENT and fenced,
            locks=self._intent.locks,
            follows=self._intent.follows,
            error=error,
            fenced=fenced,
            failing_rows=self._failing_rows,
            rows_written=total(job.rows_written for job in jobs),
            bytes_billed=total(job.bytes_billed for job in jobs),
            slot_ms=total(job.slot_ms for job in jobs),
            reservation=self._intent.settings.reservation,
            reservation_used=next((job.reservation for job in jobs if job.reservation), None),
        )


def _cancelled() -> _Halt:
    return _Halt(Status.CANCELLED, "Cancelled before its next job began.")
