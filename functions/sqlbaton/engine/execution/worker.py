"""The worker: takes one action as far as it can in one short delivery."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec import structs

from sqlbaton.engine.arrival.own_writes import marks_before, record_own_writes, with_own_writes
from sqlbaton.engine.execution.blame import blame_action
from sqlbaton.engine.execution.column_changes import with_column_changes
from sqlbaton.engine.execution.creations import mark_creations
from sqlbaton.engine.execution.dry_run import dry_run
from sqlbaton.engine.execution.first_rows import first_failing_rows
from sqlbaton.engine.execution.job_runner import JobRunner, Unfinished
from sqlbaton.engine.execution.preparation import intent_for
from sqlbaton.engine.execution.source_checks import SourceChecker
from sqlbaton.engine.execution.task_jobs import TaskJobs
from sqlbaton.engine.messages import Completion, Status, Work
from sqlbaton.engine.ports import Bus, Clock, Jobs, Warehouse
from sqlbaton.engine.recovery import half_applied
from sqlbaton.engine.reuse.forecast import record_would_change
from sqlbaton.engine.reuse.receipts import receipt_for, save_receipt
from sqlbaton.engine.reuse.verdicts import judge
from sqlbaton.engine.state import keys, locks
from sqlbaton.engine.state.events import ActionEnded, ActionStarted, HalfAppliedFound, Observer
from sqlbaton.engine.state.history import not_resumed
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import (
    HalfApplied,
    Holder,
    Intent,
    Plan,
    Refusal,
    Result,
    Verdict,
)
from sqlbaton.engine.state.releases import load_action
from sqlbaton_compiler.model.errors import SqlFailed, UserError
from sqlbaton_compiler.model.graph import Action, Declaration

# A worker polls a younger job by publishing its message again. The tick polls an older job.
RELAY_AGE = timedelta(minutes=5)
_CANCELLED = Refusal(status=Status.CANCELLED, reason="Cancelled before it began.")


class Worker:
    """Any number of workers may handle one action at once, and each may die at any point."""

    def __init__(
        self, ledger: Ledger, bus: Bus, warehouse: Warehouse, clock: Clock, observe: Observer
    ) -> None:
        self._ledger = ledger
        self._bus = bus
        self._warehouse = warehouse
        self._clock = clock
        self._observe = observe
        self._sources = SourceChecker(ledger, warehouse, clock, observe)

    def handle(self, work: Work) -> None:
        """Advance the action, and report its completion once it has a result."""
        plan = self._ledger.get(keys.plan(work.run))
        if plan is None:
            return
        key = keys.result(work.run, work.action)
        result = self._ledger.get(key)
        if result is None:
            advance = self._dry_run if plan.request.dry_run else self._advance
            try:
                if (proposal := advance(plan, work)) is None:
                    return
            except Unfinished as unfinished:
                if work.relay and self._clock.now() - unfinished.since < RELAY_AGE:
                    self._bus.publish([work])
                return
            if (result := self._ledger.settle(key, proposal)) is proposal:
                self._observe(ActionEnded(work.run, work.action, result))
        self._complete(plan, work, result)

    def _complete(self, plan: Plan, work: Work, result: Result) -> None:
        """Tell the dispatcher of a stored result, and free the locks. A repeat is harmless."""
        if result.status is Status.SUCCEEDED:
            for earlier in result.follows:
                half_applied.settle(self._ledger, plan.warehouse, earlier)
        record_own_writes(self._ledger, plan, result)
        billed, saved = result.bytes_billed or 0, result.bytes_saved or 0
        self._bus.publish(
            [Completion(work.run, work.action, result.status, result.seconds, billed, saved)]
        )
        self._unlock(plan, work, result.locks or [work.action])

    def _dry_run(self, plan: Plan, work: Work) -> Result:
        action = self._action(plan, work)
        if isinstance(action, Declaration):
            return self._sources.predict(plan, action)
        if not plan.request.skip_unchanged:
            return dry_run(self._warehouse, self._ledger.store, plan, action, self._clock)
        verdict = self._judge(plan, action)
        if verdict.is_reused:
            return self._reused_result(Intent(decided_at=self._clock.now(), verdict=verdict))
        record_would_change(self._ledger, self._warehouse, plan, action)
        result = dry_run(self._warehouse, self._ledger.store, plan, action, self._clock)
        return structs.replace(result, reason=verdict.reason)

    def _advance(self, plan: Plan, work: Work) -> Result | None:
        """Return the action's result, or None while it waits for a lock or for source data."""
        key = keys.intent(work.run, work.action)
        if intent := self._ledger.get(key):
            return self._run_jobs(plan, work, intent, is_first=False)
        if (proposal := self._propose(plan, work)) is None:
            return None  # The release of the lock, or the tick, sends the message again.
        intent = self._ledger.settle(key, proposal)
        if intent is proposal and intent.steps:
            for earlier in not_resumed(plan, intent.follows):
                if earlier not in plan.half_applied:
                    self._observe(HalfAppliedFound(work.run, earlier))
            job_id = keys.job_id(plan, work.action, step=0, attempt=0)
            self._observe(ActionStarted(work.run, work.action, intent, job_id))
        return self._run_jobs(plan, work, intent, is_first=intent is proposal)

    def _propose(self, plan: Plan, work: Work) -> Intent | None:
        """Choose what the action will do. Return None while it must wait."""
        action = self._action(plan, work)
        tables = locks.tables_to_lock(action, plan.project)
        if self._is_cancelled(plan):
            if isinstance(action, Declaration) and (last := self._sources.cancelled(plan, action)):
                return Intent(decided_at=self._clock.now(), finding=last)
            intent = self._intent_to_refuse(_CANCELLED)
        elif isinstance(action, Declaration):
            finding = self._sources.check(plan, action)
            return Intent(decided_at=self._clock.now(), finding=finding) if finding else None
        elif not self._lock(plan, work, tables):
            return None
        else:
            intent = self._choose(plan, action)
        if intent.steps:
            marks = marks_before(self._ledger, self._warehouse, plan, action, self._clock.now())
            intent = structs.replace(intent, marks=marks)
        follows = self._half_applied(plan, work.action)
        return structs.replace(intent, locks=tables, idempotent=action.idempotent, follows=follows)

    def _choose(self, plan: Plan, action: Action) -> Intent:
        """Reuse the table or plan its jobs. The caller holds the locks, so the table is stable."""
        verdict = self._judge(plan, action)
        if verdict.is_reused:
            return Intent(decided_at=self._clock.now(), verdict=verdict)
        try:
            intent = intent_for(self._warehouse, plan, action, self._clock)
        except UserError as error:
            intent = self._intent_to_refuse(_refusal_for(error))
        return structs.replace(intent, verdict=verdict)

    def _judge(self, plan: Plan, action: Action) -> Verdict:
        return judge(self._ledger, self._warehouse, self._clock, plan, action)

    def _reused_result(self, intent: Intent) -> Result:
        return Result(
            status=Status.REUSED,
            started_at=intent.decided_at,
            ended_at=intent.decided_at,
            recorded_at=self._clock.now(),
            locks=intent.locks,
            reason=intent.verdict.reason,
            bytes_saved=intent.verdict.bytes_saved,
            reservation=intent.verdict.reservation,
        )

    def _half_applied(self, plan: Plan, action: str) -> tuple[HalfApplied, ...]:
        known = [each for each in plan.half_applied if (each.heir or each.action) == action]
        if plan.overlaps and (late := self._ledger.get(keys.half_applied(plan.warehouse, action))):
            known += [late] if late.run != plan.run else []
        return tuple(dict.fromkeys(known))

    def _lock(self, plan: Plan, work: Work, tables: Sequence[str]) -> bool:
        me, wake = Holder(run=work.run, action=work.action), structs.replace(work, relay=True)
        return all(
            locks.acquire(self._ledger, keys.table_lock(plan.warehouse, table), me, wake) == me
            for table in tables
        )

    def _unlock(self, plan: Plan, work: Work, tables: Sequence[str]) -> None:
        me = Holder(run=work.run, action=work.action)
        held = (keys.table_lock(plan.warehouse, table) for table in tables)
        if waiting := [each for lock in held for each in locks.release(self._ledger, lock, me)]:
            self._bus.publish(list(dict.fromkeys(waiting)))

    def _run_jobs(self, plan: Plan, work: Work, intent: Intent, is_first: bool) -> Result:
        if intent.verdict.is_reused:
            return self._reused_result(intent)
        if intent.finding:
            return intent.finding
        jobs: Jobs = self._warehouse
        if intent.is_task:
            jobs = TaskJobs(self._ledger, self._bus, self._clock, work, is_first)
        runner = JobRunner(
            plan,
            work.action,
            intent,
            jobs,
            self._warehouse,
            self._clock,
            self._observe,
            is_cancelled=lambda: self._is_cancelled(plan),
            is_first=is_first,
        )
        result = structs.replace(runner.to_the_end(), reason=intent.verdict.reason)
        if result.status is Status.SUCCEEDED:
            self._save_receipt(plan, work, intent, result, runner)
        elif result.steps_done or result.partway:
            # Recorded before the result frees the locks, so that the next run sees the record.
            half_applied.note(self._ledger, plan, self._action(plan, work), intent, result)
        if result.status is Status.FAILED:
            result = self._with_diagnosis(plan, work, intent, result)
        mark_creations(self._warehouse, plan, intent, result)
        result = with_own_writes(self._warehouse, intent, result)
        return with_column_changes(self._warehouse, intent, result)

    def _save_receipt(
        self, plan: Plan, work: Work, intent: Intent, result: Result, runner: JobRunner
    ) -> None:
        if intent.steps and (evidence := intent.verdict.evidence):
            ended = runner.ended.values()
            if receipt := receipt_for(self._warehouse, plan, evidence, result, ended, runner.patch):
                save_receipt(self._ledger, plan, work.action, receipt)

    def _with_diagnosis(self, plan: Plan, work: Work, intent: Intent, result: Result) -> Result:
        action = self._action(plan, work)
        sql = [intent.refusal.probe] if intent.refusal else result.sql
        at = blame_action(self._ledger.store, plan, action, result.error or "", sql)
        rows = first_failing_rows(self._warehouse, plan, action) if result.failing_rows else None
        return structs.replace(result, code=_code_of(intent, result), at=at, first_rows=rows)

    def _intent_to_refuse(self, refusal: Refusal) -> Intent:
        return Intent(decided_at=self._clock.now(), refusal=refusal)

    def _action(self, plan: Plan, work: Work) -> Action:
        return load_action(self._ledger, plan.release, work.offset, work.length)

    def _is_cancelled(self, plan: Plan) -> bool:
        return self._ledger.get(keys.cancel(plan.run)) is not None


def _refusal_for(error: UserError) -> Refusal:
    probe = error.sql if isinstance(error, SqlFailed) else ""
    return Refusal(status=Status.FAILED, reason=error.as_prose(), code=error.code, probe=probe)


def _code_of(intent: Intent, failure: Result) -> str | None:
    if intent.refusal:
        return intent.refusal.code
    if failure.failing_rows:
        code = "assertion-failed"
    elif intent.is_task:
        code = "task-failed"
    else:
        code = "sql-failed"
    return code
