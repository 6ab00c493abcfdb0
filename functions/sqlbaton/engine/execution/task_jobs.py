"""Python tasks as jobs, so that a worker runs and fences a task as it does a SQL job.

A task runs at most once: the host that runs it, or the worker that fences it, must first create the
claim record of its job id.
"""

from datetime import datetime, timedelta

from sqlbaton.engine.execution.job_runner import FENCE_LABEL, PATIENCE
from sqlbaton.engine.execution.jobs import job_ref
from sqlbaton.engine.messages import RunTask, Work
from sqlbaton.engine.ports import (
    Bus,
    Clock,
    Fault,
    Job,
    JobError,
    JobExists,
    JobRef,
    JobRequest,
    Jobs,
)
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Claim, Outcome, Plan

# A host kills its task at the deadline. A host that has reported nothing this much later is dead.
_GRACE = timedelta(minutes=1)
_MOST_REFUSED_IN_A_ROW = 10  # SQL that the warehouse refused leaves a number with no job.
DIED = JobError(Fault.PERMANENT, "The task's process ended before the task did.")


class TaskJobs:
    def __init__(self, ledger: Ledger, bus: Bus, clock: Clock, work: Work, is_first: bool) -> None:
        self._ledger = ledger
        self._bus = bus
        self._clock = clock
        self._work = work
        # A task may wait long for a host, and sending it at each poll would flood the subscription.
        self._may_send = is_first or not work.relay

    def submit(self, request: JobRequest) -> None:
        work, job_id = self._work, request.ref.id
        key = keys.claim(work.run, job_id)
        if FENCE_LABEL in request.labels:
            now = self._clock.now()
            fence = Claim(host="", claimed_at=now, deadline=now, labels=request.labels)
            if self._ledger.settle(key, fence) is not fence:
                raise JobExists(job_id)
        elif self._ledger.get(key):
            raise JobExists(job_id)
        elif self._may_send:
            self._bus.publish([RunTask(work.run, work.action, work.offset, work.length, job_id)])

    def job(self, ref: JobRef, wait_seconds: float = 0) -> Job | None:
        run, now = self._work.run, self._clock.now()
        if outcome := self._ledger.get(keys.outcome(run, ref.id)):
            return outcome.job
        if (claim := self._ledger.get(keys.claim(run, ref.id))) is None:
            return None
        if claim.host and now > claim.deadline + _GRACE:
            return _record_death(self._ledger, run, ref.id, claim, now)
        return Job(created_at=claim.claimed_at, labels=claim.labels)

    def cancel(self, ref: JobRef) -> None:
        """Nothing to do: a task's host watches for the run's cancel itself."""


def abandon_tasks(ledger: Ledger, run: str, now: datetime) -> None:
    """Fail a run's unfinished tasks at once. The caller must know that their host is dead."""
    for job_id in map(keys.job_of_claim, ledger.store.keys(keys.claims(run))):
        _record_death(ledger, run, job_id, ledger.require(keys.claim(run, job_id)), now)


def stop_jobs_of_tasks(ledger: Ledger, plan: Plan, warehouse: Jobs) -> None:
    """Cancel the SQL that a dead host left running, and wait for that SQL to end."""
    for task_job in map(keys.job_of_claim, ledger.store.keys(keys.claims(plan.run))):
        if ledger.get(keys.outcome(plan.run, task_job)):
            continue
        number, missing = 0, 0
        while missing < _MOST_REFUSED_IN_A_ROW:
            number += 1
            ref = job_ref(plan, keys.job_of_task(task_job, number))
            job = warehouse.job(ref)
            missing = 0 if job else missing + 1
            while job and not job.ended_at:
                warehouse.cancel(ref)
                job = warehouse.job(ref, PATIENCE.total_seconds())


def _record_death(ledger: Ledger, run: str, job_id: str, claim: Claim, now: datetime) -> Job:
    job = Job(created_at=claim.claimed_at, ended_at=now, error=DIED, labels=claim.labels)
    return ledger.settle(keys.outcome(run, job_id), Outcome(job=job)).job
