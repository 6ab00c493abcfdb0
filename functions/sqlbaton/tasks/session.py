"""The host's side of one run of a Python task: its SQL, its log and its time limit."""

from collections import deque
from datetime import timedelta
from typing import Literal

from msgspec import structs

from sqlbaton.engine.engine import Engine
from sqlbaton.engine.execution.inspection import RunInspector
from sqlbaton.engine.execution.jobs import in_project, job_ref, job_request, settings_of, total
from sqlbaton.engine.execution.queries import run_to_end
from sqlbaton.engine.planning.ownership import require_right_to_write
from sqlbaton.engine.ports import Fault, Job, JobError, JobRef, Warehouse
from sqlbaton.engine.recovery.effects import as_remembered, effects_of_script
from sqlbaton.engine.recovery.repeats import could_repeat
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.events import TaskSpoke
from sqlbaton.engine.state.failures import shortened
from sqlbaton.engine.state.records import Claim, Effect, Marker, Plan
from sqlbaton_compiler.model.graph import Operation, PythonTask, Target
from sqlbaton_compiler.sql.partitions import any_partition

WATCH_SECONDS = 1
# Analysing more writes would slow a task, so a task with more counts as unsafe to repeat.
_MOST_EFFECTS = 100
_LINES_KEPT, _LONGEST_LINE = 20, 500


class TaskStopped(Exception):
    """The task failed, was cancelled or ran out of time."""

    def __init__(self, fault: Fault, message: str) -> None:
        self.error = JobError(fault, message)


class Session:
    def __init__(
        self,
        engine: Engine,
        warehouse: Warehouse,
        plan: Plan,
        action: PythonTask,
        job_id: str,
        claim: Claim,
    ) -> None:
        self._engine = engine
        self._warehouse = warehouse
        self.plan = plan
        self.action = action
        self._job_id = job_id
        self.claim = claim
        self.last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._jobs: list[Job] = []
        self._submitted = 0
        self._effects: list[Effect] = []
        self._has_accumulated = False
        self._next_check = claim.claimed_at

    def answer(self, verb: str, text: str) -> object:
        """Do what the task asks."""
        match verb:
            case "execute":
                self._require_right_to_write(text)
                self._note_if_cumulative(text)
                self._run(text)
            case "read":
                self._require_right_to_write(text)
                self._note_if_cumulative(text)
                return list(self._warehouse.rows(self._run(text)))
            case "stage":  # SQL for a staging table, which no other run of the task sees.
                self._run(text)
            case "exists":
                return self._warehouse.describe(in_project(self.plan, text)) is not None
            case "is_protected":
                return self._is_protected(in_project(self.plan, text))
            case "ensure_dataset":
                self._warehouse.ensure_dataset(in_project(self.plan, text), self.plan.location)
            case "debug" | "info" | "warning" | "error":
                self.say(verb, text)
        return None

    def say(self, level: Literal["debug", "info", "warning", "error"], text: str) -> None:
        self._engine.observe(TaskSpoke(self.plan.run, self.action.name, level, text))
        # A service stores no lines: a task may print rows that the run's readers must not see.
        if level != "debug" and not self.plan.commit:
            lines = (text if level == "info" else f"{level}: {text}").splitlines()[-_LINES_KEPT:]
            self.last_lines.extend([shortened(line, _LONGEST_LINE) for line in lines])

    def check(self) -> None:
        """Raise if the task must stop."""
        now = self._engine.clock.now
        if now() >= self._next_check:
            self._next_check = now() + timedelta(seconds=WATCH_SECONDS)
            if self._engine.ledger.get(keys.cancel(self.plan.run)):
                raise TaskStopped(Fault.STOPPED, "The task was cancelled.")
        # Check the deadline last, because the read above may be slow.
        if now() >= self.claim.deadline:
            limit = (self.claim.deadline - self.claim.claimed_at).total_seconds()
            message = f"The task was stopped at its time limit, {limit:g} s."
            raise TaskStopped(Fault.PERMANENT, message)

    def as_job(self, error: JobError | None) -> Job:
        return Job(
            created_at=self.claim.claimed_at,
            ended_at=self._engine.clock.now(),
            error=error,
            bytes_billed=total(job.bytes_billed for job in self._jobs),
            slot_ms=total(job.slot_ms for job in self._jobs),
            reservation=next((job.reservation for job in self._jobs if job.reservation), None),
        )

    def _is_protected(self, target: Target) -> bool:
        """Whether the table exists, and has guarded columns or row access policies."""
        if (table := self._warehouse.describe(target)) is None:
            return False
        every_row = any_partition(table.partition_by) if table.requires_partition_filter else "TRUE"
        is_guarded = any(doc.is_guarded for doc in table.docs)
        return is_guarded or self._warehouse.may_have_row_policies(target, every_row)

    def _note_if_cumulative(self, sql: str) -> None:
        """Before SQL that is unsafe to repeat, store a marker, so a resume knows after a crash."""
        if self._has_accumulated:
            return
        project, dataset = self.plan.project, self.action.default_dataset
        new = as_remembered(effects_of_script(sql, project, dataset, self._inspector()))
        self._effects += new
        effects = self._effects
        if not any(each.changes_rows for each in new):
            return
        # The task's code may be edited, so an earlier TRUNCATE does not excuse an INSERT.
        adds = any(each.accumulates for each in new)
        is_long = sum(each.changes_rows for each in effects) > _MOST_EFFECTS
        if adds or is_long or could_repeat(effects, effects):
            self._engine.ledger.create(keys.accumulated(self.plan.run, self.action.name), Marker())
            self._has_accumulated = True

    def _require_right_to_write(self, sql: str) -> None:
        """A task's SQL is known only now, so check it as an operation's is checked before a run."""
        task = self.action
        operation = Operation(
            target=task.target,
            canonical_target=task.canonical_target,
            file=task.file,
            default_dataset=task.default_dataset,
            queries=(sql,),
        )
        require_right_to_write(operation, self.plan, self._inspector())

    def _inspector(self) -> RunInspector:
        return RunInspector(self._warehouse, self.plan, self.action.name, self._engine.clock)

    def _run(self, sql: str) -> JobRef:
        self._submitted += 1
        ref = job_ref(self.plan, keys.job_of_task(self._job_id, self._submitted))
        request = job_request(self.plan, self.action.name, settings_of(self.action), ref, sql)
        # If this host dies, the job must not outlast the task's locks.
        time_left = self.claim.deadline - self._engine.clock.now()
        request = structs.replace(request, timeout_seconds=time_left.total_seconds())
        self._jobs.append(run_to_end(self._warehouse, request, self.check))
        return ref
