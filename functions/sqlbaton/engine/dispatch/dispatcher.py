"""The dispatcher: turns completions into the run's next state, and publishes the ready actions."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from threading import Lock

from sqlbaton.engine.messages import Completion, Status, Wake, Work
from sqlbaton.engine.ports import Bus, Clock
from sqlbaton.engine.state import keys, locks
from sqlbaton.engine.state.events import ActionsSkipped, Observer, RunEnded
from sqlbaton.engine.state.failures import failures_of
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.progress import Progress, admissions, decide, verdict
from sqlbaton.engine.state.records import Holder, Marker, Plan, State, Stop, Summary
from sqlbaton.engine.state.source_findings import findings_of
from sqlbaton.engine.state.states import load_progress
from sqlbaton.engine.state.timings import save_timings

_CACHED_RUNS = 64

# Called at least once for every run's end: a call that fails is repeated, unlike an observer's.
OnEnd = Callable[[RunEnded], None]


@dataclass
class _Run:
    plan: Plan
    progress: Progress
    # Actions that another dispatcher admitted. It may have died before publishing them.
    unannounced: set[int]


class Dispatcher:
    """Any number of dispatchers may serve one run: they agree on each state through the store."""

    def __init__(
        self, ledger: Ledger, bus: Bus, clock: Clock, observe: Observer, on_end: OnEnd | None = None
    ) -> None:
        self._ledger = ledger
        self._bus = bus
        self._clock = clock
        self._observe = observe
        self._on_end = on_end
        self._cache: dict[str, _Run] = {}
        self._cache_lock = Lock()

    def advance(self, run_id: str, messages: Sequence[Completion | Wake]) -> None:
        """Handle messages about one run. Once this returns, the messages may be acknowledged."""
        run = self._check_out(run_id)
        if run is None:
            return
        if any(isinstance(message, Wake) for message in messages):
            run.unannounced |= run.progress.running
        completions = [message for message in messages if isinstance(message, Completion)]
        while not self._step(run, completions):
            self._catch_up(run)
        if run.progress.finished:
            self._close(run.plan, self._summarise(run))
        else:
            # A resent message is not relayed, or each tick would start another polling loop.
            self._publish(run, sorted(run.unannounced & run.progress.running), relay=False)
            run.unannounced.clear()
            self._check_in(run)

    def _check_out(self, run_id: str) -> _Run | None:
        """Take a live run out of the cache, so that a failure cannot leave it half updated."""
        with self._cache_lock:
            run = self._cache.pop(run_id, None)
        if run:
            self._catch_up(run)
            return run
        plan = self._ledger.get(keys.plan(run_id))
        if plan is None:
            self._forget_if_expired(run_id)
            return None
        if summary := self._ledger.get(keys.summary(run_id)):
            self._close(plan, summary)
            return None
        progress, newest = load_progress(self._ledger, plan)
        return _Run(plan, progress, set(admissions(newest) if newest else ()))

    def _forget_if_expired(self, run_id: str) -> None:
        # Read the marker first, since a run that is starting writes its plan before its marker.
        if self._ledger.get(keys.active(run_id)) and not self._ledger.get(keys.plan(run_id)):
            self._ledger.store.delete(keys.active(run_id).path)

    def _check_in(self, run: _Run) -> None:
        with self._cache_lock:
            self._cache[run.plan.run] = run
            if len(self._cache) > _CACHED_RUNS:
                del self._cache[next(iter(self._cache))]

    def _catch_up(self, run: _Run) -> None:
        while state := self._ledger.get(keys.state(run.plan.run, run.progress.next_state)):
            run.progress.apply(state)
            run.unannounced.update(admissions(state))

    def _step(self, run: _Run, completions: Sequence[Completion]) -> bool:
        """Store and act on the next state, if any. Return False if another dispatcher was first."""
        plan, progress = run.plan, run.progress
        stop = progress.stop or plan.stop or self._reason_to_stop(run)
        proposal = decide(progress, completions, stop, plan)
        if proposal is None:
            return True
        state = self._ledger.settle(keys.state(plan.run, progress.next_state), proposal)
        progress.apply(state)
        self._publish(run, admissions(state), relay=True)
        if state is proposal:
            self._report_skips(run, state)
        return state is proposal

    def _reason_to_stop(self, run: _Run) -> Stop | None:
        plan = run.plan
        if self._clock.now() > plan.deadline:
            reason = f"It was still running at its deadline, {plan.deadline:%Y-%m-%d %H:%M} UTC."
            overdue = Stop(status=Status.CANCELLED, reason=reason)
            return self._ledger.settle(keys.cancel(plan.run), overdue)
        if cancel := self._ledger.get(keys.cancel(plan.run)):
            return cancel
        is_new = run.progress.next_state == 0 and not plan.request.dry_run
        rival = self._reason_to_yield(plan) if is_new else None
        return Stop(status=Status.SKIPPED, reason=rival) if rival else None

    def _reason_to_yield(self, plan: Plan) -> str | None:
        """Take the schedule's lock and the right to resume. Say why if another run has either."""
        me, request = Holder(run=plan.run), plan.request
        if request.schedule:
            holder = locks.acquire(self._ledger, keys.schedule_lock(request.schedule), me)
            if holder != me:
                return f"The schedule's run {holder.run} had not finished."
        if request.resume:
            holder = self._ledger.settle(keys.successor(request.resume), me)
            if holder != me:
                return f"Run {holder.run} had already resumed run {request.resume}."
        return None

    def _publish(self, run: _Run, positions: Iterable[int], relay: bool) -> None:
        nodes = [run.progress.graph.nodes[position] for position in positions]
        if nodes:
            self._bus.publish(
                [Work(run.plan.run, n.name, n.offset, n.length, relay) for n in nodes]
            )

    def _report_skips(self, run: _Run, state: State) -> None:
        nodes = run.progress.graph.nodes
        skipped = sorted(at for at, status in state.changes.items() if status is Status.SKIPPED)
        if names := tuple(nodes[at].name for at in skipped if nodes[at].part == "runs"):
            self._observe(ActionsSkipped(run.plan.run, names))

    def _summarise(self, run: _Run) -> Summary:
        plan = run.plan
        status, reason = verdict(run.progress)
        totals = dict(Counter(status for _, status in run.progress.listed()))
        found = findings_of(self._ledger, plan.run, run.progress.graph.nodes)
        summary = Summary(
            status=status,
            reason=reason,
            ended_at=self._clock.now(),
            totals=totals,
            sources={} if plan.request.now else {name: it.status for name, it in found.items()},
            bytes_saved=run.progress.bytes_saved,
        )
        if run.progress.seconds and not plan.request.dry_run:
            nodes = run.progress.graph.nodes
            seconds = {nodes[at].name: took for at, took in run.progress.seconds.items()}
            save_timings(self._ledger, plan.warehouse, seconds)
        # The process that started the run may have died before adding it to the history.
        self._ledger.create(keys.history(plan.run, plan.started_at), Marker())
        return self._ledger.settle(keys.summary(plan.run), summary)

    def _close(self, plan: Plan, summary: Summary) -> None:
        # The marker is deleted last, so the tick repeats this until the end is reported.
        if self._ledger.get(keys.active(plan.run)):
            if plan.request.schedule:
                lock = keys.schedule_lock(plan.request.schedule)
                locks.release(self._ledger, lock, Holder(run=plan.run))
            end = RunEnded(plan, summary, failures_of(self._ledger, plan, summary))
            self._observe(end)
            if self._on_end:
                self._on_end(end)
            self._ledger.store.delete(keys.active(plan.run).path)
