"""Starts runs of the release in use, on request, on schedule, and when watched tables change."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from msgspec import structs

from sqlbaton.engine.arrival.watches import Firing, watch_of
from sqlbaton.engine.engine import Engine
from sqlbaton.engine.messages import Fire, Status
from sqlbaton.engine.recovery.resumption import last_attempt, request_to_resume, resumable
from sqlbaton.engine.requests.compiling import needs_own_compile
from sqlbaton.engine.requests.control import new_run_id, run_id_for
from sqlbaton.engine.state.history import LATEST
from sqlbaton.engine.state.records import (
    DEFAULT_CONCURRENCY,
    Origin,
    Plan,
    Record,
    RunRequest,
    Stop,
)
from sqlbaton.engine.state.releases import load_release
from sqlbaton.service.current import Current, Live, describe_profile, load_current
from sqlbaton_compiler.model.errors import (
    Diagnostic,
    Misconfigured,
    NotFound,
    UsageError,
    UserError,
)
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.schedules import Schedule
from sqlbaton_compiler.settings.run_parameters import check


class Recompile(Record, frozen=True, kw_only=True):
    """Asks for a release for one run, from the stored source of a commit."""

    source: str
    options: CompileOptions
    request: RunRequest
    is_backfill: bool = False


_CLOCK_SKEW = timedelta(seconds=30)


class Launcher:
    def __init__(self, engine: Engine, recompile: Callable[[Recompile], str]) -> None:
        self._engine = engine
        self._recompile = recompile

    def on_request(
        self, request: RunRequest, idempotency_key: str | None, origin: Origin | None = None
    ) -> Plan:
        control, now = self._engine.control, self._engine.clock.now()
        run = run_id_for(idempotency_key) if idempotency_key else new_run_id(now)
        if plan := control.join(run):
            if not self._matches_request(plan, request):
                message = f"That key started run {plan.run} with another request."
                raise UsageError(
                    "Idempotency-Key",
                    message,
                    "Use a new key for a new request.",
                    code="key-reused",
                )
            return plan
        current, live = self._in_use()
        if request.resume:
            earlier = resumable(self._engine.ledger, request.resume)
            request = request_to_resume(earlier, request)
            options = structs.replace(earlier.options, profile=live.profile)
        else:
            options = _options_for(request, live, now)
        return self._start(run, current, live, request, options, origin)

    def on_schedule(self, name: str, due: datetime | None, origin: Origin | None = None) -> Plan:
        """Start the one run of a firing, however often the firing is delivered."""
        control = self._engine.control
        run, instant = _firing(name, due, self._engine.clock.now())
        if plan := control.join(run):
            return plan
        current, live = self._in_use()
        schedule = _schedule_to_fire(live, current.profile, name, is_timer=due is not None)
        return self._fire(Firing(run=run), name, schedule, current, live, instant, origin)

    def on_update(self, fire: Fire) -> None:
        """Start the pending run of a triggered schedule. Repeated messages start only one run."""
        watch = self._engine.ledger.get(watch_of(fire.schedule))
        if not (watch and watch.firing) or self._engine.control.join(watch.firing.run):
            return
        current, live = self._in_use()
        # If the schedule was paused or removed, its firing stays pending until it returns.
        if schedule := current.triggers.get(fire.schedule):
            now = self._engine.clock.now()
            self._fire(watch.firing, fire.schedule, schedule, current, live, now)

    def _fire(
        self,
        firing: Firing,
        name: str,
        schedule: Schedule,
        current: Current,
        live: Live,
        instant: datetime,
        origin: Origin | None = None,
    ) -> Plan:
        request = RunRequest(
            actions=schedule.actions,
            exclude=schedule.exclude,
            full_refresh=schedule.full_refresh,
            skip_unchanged=schedule.reuses,
            concurrency=schedule.concurrency or DEFAULT_CONCURRENCY,
            job_labels=schedule.job_labels,
            schedule=name,
            watches=self._watched_by(name, schedule),
            triggered_by=firing.changed,
        )
        options = _options_for(request, live, instant)
        options = structs.replace(options, parameters=schedule.parameters)
        try:
            if not (reason := firing.problem):
                return self._start(firing.run, current, live, request, options, origin)
        except Misconfigured:
            raise  # For example, the compiler is down. The timer's retries may succeed.
        except UserError as error:
            reason = f"It could not start.\n{error}"
        # Nobody reads the reply to a timer, so record the failure as a failed run.
        stop = Stop(status=Status.FAILED, reason=reason)
        release = load_release(self._engine.ledger, live.release)
        return self._engine.control.start(
            firing.run, release, request, options, live.commit, stop, origin=origin
        )

    def _watched_by(self, name: str, schedule: Schedule) -> tuple[str, ...]:
        """List a schedule's tables and those that their views read. A wildcard covers shards."""
        watch = self._engine.ledger.get(watch_of(name)) if schedule.when_updated else None
        tables = {*schedule.when_updated}.union(*watch.marks.values() if watch else ())
        stems = tuple(table[:-1] for table in tables if table.endswith("*"))
        return tuple(sorted(t for t in tables if t.endswith("*") or not t.startswith(stems)))

    def _matches_request(self, plan: Plan, request: RunRequest) -> bool:
        resumed, wanted, ledger = plan.request.resume, request.resume, self._engine.ledger
        if resumed and wanted:
            # `latest` may now be another run, and all the runs in a chain of resumes are equal.
            return wanted == LATEST or last_attempt(ledger, wanted) == last_attempt(ledger, resumed)
        return plan.request == request

    def _in_use(self) -> tuple[Current, Live]:
        current = load_current(self._engine.ledger)
        if current.live is None:
            fix = "Push a commit that compiles; GET /releases/current shows why the last did not."
            raise NotFound(Diagnostic("There is no release yet.", fix, code="no-release"))
        return current, current.live

    def _start(
        self,
        run: str,
        current: Current,
        live: Live,
        request: RunRequest,
        options: CompileOptions,
        origin: Origin | None = None,
    ) -> Plan:
        if current.mismatch:
            raise UserError(current.mismatch)
        release_id, source_map = live.release, live.source_map
        if live.reads_clock or options.parameters or needs_own_compile(request):
            is_backfill = bool(origin and origin.is_backfill)
            order = Recompile(
                source=live.source, options=options, request=request, is_backfill=is_backfill
            )
            release_id, source_map = self._recompile(order), ""
        release = load_release(self._engine.ledger, release_id, source_map)
        return self._engine.control.start(
            run, release, request, options, live.commit, origin=origin
        )


def _schedule_to_fire(live: Live, profile: str | None, name: str, is_timer: bool) -> Schedule:
    """Check the schedule against the release, because a timer may briefly outlive its schedule."""
    if (schedule := live.schedules.get(name)) is None:
        raise NotFound(
            Diagnostic(f'The release in use has no schedule "{name}".', code="unknown-schedule")
        )
    if not schedule.belongs_to(profile):
        ours = describe_profile(profile)
        message = f'"{name}" is for the profile "{schedule.profile}". This deployment has {ours}.'
        raise NotFound(
            Diagnostic(
                message, "Fire it on a deployment of its own profile.", code="schedule-not-claimed"
            )
        )
    if schedule.paused and is_timer:
        raise NotFound(Diagnostic(f'The schedule "{name}" is paused.', code="schedule-paused"))
    return schedule


def _firing(schedule: str, due: datetime | None, now: datetime) -> tuple[str, datetime]:
    """Give the id and the instant of a firing's run."""
    if due and due <= now + _CLOCK_SKEW:
        instant = due.astimezone(UTC)
        return f"{schedule}-{instant:%Y%m%d-%H%M%S}", instant
    # A forced firing may carry the next firing's time, and must not take that firing's run id.
    instant = now.replace(second=0, microsecond=0)
    return f"{schedule}-{instant:%Y%m%d-%H%M%S}-forced", instant


def _options_for(request: RunRequest, live: Live, now: datetime) -> CompileOptions:
    if request.now and "start_dt" not in live.run_parameters:
        fix = "List start_dt and end_dt under run_parameters in sqlbaton.yaml."
        raise UsageError(
            "now",
            "This project lets no caller choose a run's dates.",
            fix,
            code="parameter-not-allowed",
        )
    return CompileOptions(
        now=request.now or now,
        profile=live.profile,
        parameters=check(live.run_parameters, request.parameters),
        full_load=request.full_refresh,
    )
