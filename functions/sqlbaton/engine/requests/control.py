"""Starting, cancelling and ticking runs."""

from collections.abc import Callable
from datetime import datetime, timedelta
from hashlib import sha256
from secrets import token_hex

from sqlbaton.engine.dispatch.selection import NO_ACTIONS, run_graph
from sqlbaton.engine.messages import Status, Wake
from sqlbaton.engine.ports import Bus, Clock
from sqlbaton.engine.recovery import half_applied
from sqlbaton.engine.recovery.past import past_of
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.events import HalfAppliedFound, Observer, RunStarted
from sqlbaton.engine.state.history import active_runs, not_resumed
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.owners import Home, owner_of
from sqlbaton.engine.state.records import Marker, Origin, Plan, RunRequest, Stop
from sqlbaton.engine.state.releases import Release
from sqlbaton.engine.state.timings import load_timings
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.run_limits import check_labels

# BigQuery may queue a script for 6 hours and then run it for 24.
RUN_DEADLINE = timedelta(hours=48)
ON_REQUEST = "It was cancelled on request."


def new_run_id(now: datetime) -> str:
    return f"{now:%Y%m%d-%H%M%S}-{token_hex(3)}"


def run_id_for(key: str) -> str:
    """Name the one run that an idempotency key starts."""
    return f"key-{sha256(key.encode()).hexdigest()[:24]}"


def request_cancel(ledger: Ledger, run: str, reason: str = ON_REQUEST) -> None:
    """Store a request to cancel, which the run's next handler acts on."""
    ledger.create(keys.cancel(run), Stop(status=Status.CANCELLED, reason=reason))


class Control:
    """The engine's interface for commands, requests and timers. Each call is safe to repeat."""

    def __init__(
        self, ledger: Ledger, bus: Bus, clock: Clock, observe: Observer, warehouse: str, home: Home
    ) -> None:
        self._ledger = ledger
        self._bus = bus
        self._clock = clock
        self._observe = observe
        self._warehouse = warehouse
        self._home = home

    def start(
        self,
        run: str,
        release: Release,
        request: RunRequest,
        options: CompileOptions,
        commit: str | None = None,
        stop: Stop | None = None,
        announce: Callable[[Plan], None] = lambda plan: None,
        origin: Origin | None = None,
    ) -> Plan:
        """Start a run, or join the one that has this id. With a `stop`, it has no actions.

        `announce` is called before any action can begin.
        """
        check_labels(request.job_labels)
        past = past_of(self._ledger, release, request, options)
        timings = load_timings(self._ledger, self._warehouse)
        graph = (
            NO_ACTIONS if stop else run_graph(release.topology, request, past.succeeded, timings)
        )
        running = {node.name for node in graph.nodes if node.part == "runs"}
        # Keep this order: a run records its half-applied actions before it stops being active.
        overlaps = any(other != run for other in self.active())
        unsettled = half_applied.among(self._ledger, self._warehouse, release, running)
        now = self._clock.now()
        proposal = Plan(
            run=run,
            nonce=token_hex(8),
            request=request,
            release=release.id,
            source_map=release.source_map,
            commit=commit,
            warehouse=self._warehouse,
            project=release.topology.project,
            location=release.topology.location,
            started_at=now,
            deadline=now + RUN_DEADLINE,
            options=options,
            parameters=dates_given(options) | release.topology.parameters,
            max_bytes_billed=release.topology.run_bytes,
            landed=past.landed,
            half_applied=unsettled,
            overlaps=overlaps,
            stop=stop,
            owner=owner_of(release.topology.name, release.topology.environment, self._home),
            origin=origin or Origin(),
        )
        self._ledger.create(keys.graph(proposal), graph)
        plan = self._ledger.settle(keys.plan(run), proposal)
        if plan is proposal:
            self._observe(RunStarted(plan, len(running)))
            for each in not_resumed(plan, plan.half_applied):
                self._observe(HalfAppliedFound(run, each))
        announce(plan)
        self._launch(plan)
        return plan

    def join(self, run: str) -> Plan | None:
        """Finish starting a run that has a plan already, in case its first start was cut short."""
        if plan := self._ledger.get(keys.plan(run)):
            self._launch(plan)
        return plan

    def cancel(self, run: str, reason: str = ON_REQUEST) -> None:
        """Start no more actions, and stop the jobs that are running."""
        request_cancel(self._ledger, run, reason)
        self.wake(run)

    def wake(self, run: str) -> None:
        self._bus.publish([Wake(run)])

    def active(self) -> list[str]:
        return active_runs(self._ledger.store)

    def tick(self) -> None:
        """Wake every unfinished run, to cover lost messages, crashes, lock waits and long jobs."""
        self._bus.publish([Wake(run) for run in self.active()])

    def _launch(self, plan: Plan) -> None:
        if not self._ledger.get(keys.summary(plan.run)):
            self._ledger.create(keys.active(plan.run), Marker())
            self._ledger.create(keys.history(plan.run, plan.started_at), Marker())
            self.wake(plan.run)


def dates_given(options: CompileOptions) -> dict[str, str]:
    dates = {"start_dt": options.start_dt, "end_dt": options.end_dt}
    return {name: day.isoformat() for name, day in dates.items() if day}
