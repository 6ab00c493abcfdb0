"""Runs a Python task at most once, in a child process with a time limit."""

from datetime import timedelta
from pathlib import Path
from secrets import token_hex
from threading import Event

from sqlbaton.engine.engine import Engine
from sqlbaton.engine.messages import RunTask
from sqlbaton.engine.ports import Fault, JobError, Warehouse
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.records import Claim, Outcome
from sqlbaton.engine.state.releases import load_action, load_python
from sqlbaton.tasks.process import run_in_child
from sqlbaton.tasks.session import Session, TaskStopped
from sqlbaton_compiler.model.graph import PythonTask


class TaskHost:
    """Tasks run in the folder `within`, if given, and never for longer than `most_seconds`."""

    def __init__(
        self,
        engine: Engine,
        warehouse: Warehouse,
        within: Path | None = None,
        most_seconds: float = float("inf"),
    ) -> None:
        self._engine = engine
        self._warehouse = warehouse
        self._within = within
        self._most_seconds = most_seconds
        self._closing = Event()

    def close(self) -> None:
        """End the tasks that are running, so that the process can exit without waiting for them."""
        self._closing.set()

    def handle(self, order: RunTask) -> None:
        ledger, clock = self._engine.ledger, self._engine.clock
        if (plan := ledger.get(keys.plan(order.run))) is None:
            return
        action = load_action(ledger, plan.release, order.offset, order.length)
        assert isinstance(action, PythonTask)
        files = load_python(ledger, plan.release)
        seconds, now = min(action.timeout_seconds, self._most_seconds), clock.now()
        claim = Claim(host=token_hex(8), claimed_at=now, deadline=now + timedelta(seconds=seconds))
        if ledger.settle(keys.claim(order.run, order.job_id), claim) is not claim:
            return
        session = Session(self._engine, self._warehouse, plan, action, order.job_id, claim)
        error = None
        try:
            session.check()  # This host may have stalled past the claim's deadline.
            self.perform(session, files)
        except TaskStopped as stop:
            error = stop.error
        except Exception as fault:
            # This host holds the claim, so no other delivery can run the task.
            error = JobError(Fault.PERMANENT, f"The task's host failed: {fault!r}")
        outcome = Outcome(job=session.as_job(error), output=tuple(session.last_lines))
        ledger.create(keys.outcome(order.run, order.job_id), outcome)

    def perform(self, session: Session, files: dict[str, str]) -> None:
        """Return once the task has succeeded, or raise `TaskStopped`."""
        run_in_child(session, files, self._within, self._closing)
