"""Checks the tables of each triggered schedule, and requests the runs that are due."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import NamedTuple

from sqlbaton.engine.arrival.own_writes import is_own
from sqlbaton.engine.arrival.sightings import Sighting, sight
from sqlbaton.engine.arrival.watches import Watch, after_look, after_run, watch_of, with_firing
from sqlbaton.engine.execution.source_checks import rows_outside_a_run
from sqlbaton.engine.messages import Fire, Look
from sqlbaton.engine.ports import Bus, Clock, Warehouse
from sqlbaton.engine.state import keys, locks
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.releases import load_action, load_release
from sqlbaton.service.current import load_current
from sqlbaton.service.logs import Logs
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Declaration, Target

_QUERY_TIME_LIMIT = timedelta(seconds=60)  # For all of one check. A worker has two minutes.


class Survey(NamedTuple):
    """The tables that one check reads, and whether it may run billed queries."""

    release: str
    tables: tuple[str, ...]
    may_bill: bool


Sightings = Mapping[str, Sighting]


def request_looks(ledger: Ledger, bus: Bus) -> None:
    """Ask workers to check each trigger, because the tick has no access to the warehouse."""
    if looks := [Look(name) for name in load_current(ledger).triggers]:
        bus.publish(looks)


class Watcher:
    """Several watchers may check at once, and each may stall or die at any point."""

    def __init__(
        self, ledger: Ledger, bus: Bus, clock: Clock, logs: Logs, see: Callable[[Survey], Sightings]
    ) -> None:
        self._ledger = ledger
        self._bus = bus
        self._clock = clock
        self._logs = logs
        self._see = see

    def handle(self, look: Look) -> None:
        ledger, name = self._ledger, look.schedule
        # Read the watch first, so that the write below fails if the watch has changed since.
        stored, generation = ledger.get_with_generation(watch_of(name))
        current = load_current(ledger)
        if current.live is None or (schedule := current.triggers.get(name)) is None:
            return
        watch = self._without_ended_firing(stored or Watch(since=self._clock.now()))
        if locks.is_held(ledger, keys.schedule_lock(name)):
            return  # The schedule is running, and its own writes are known only when they end.
        if watch.firing:
            self._bus.publish([Fire(name)])  # In case the earlier message or start was lost.
            return
        may_bill = watch.may_bill(schedule, self._clock.now())
        sightings = self._see(Survey(current.live.release, schedule.when_updated, may_bill))
        now = self._clock.now()
        seen = after_look(watch, sightings, partial(is_own, ledger, name), now)
        decided = with_firing(seen, name, schedule, now)
        if decided != stored and ledger.replace(watch_of(name), decided, generation):
            self._logs.tables_checked(name, watch, decided)
            if decided.firing:
                self._bus.publish([Fire(name)])

    def _without_ended_firing(self, watch: Watch) -> Watch:
        run = watch.firing and watch.firing.run
        if run and (summary := self._ledger.get(keys.summary(run))):
            plan = self._ledger.get(keys.plan(run))
            return after_run(watch, summary.status, plan.started_at if plan else summary.ended_at)
        return watch


class _Place(NamedTuple):
    project: str
    location: str
    sources: dict[str, Declaration]  # The watched tables that have freshness limits.


class Surveyor:
    """Reads the warehouse for a watcher."""

    def __init__(self, ledger: Ledger, clock: Clock) -> None:
        self._ledger = ledger
        self._clock = clock
        self.place = lru_cache(maxsize=256)(self._place)

    def see(self, warehouse: Warehouse, survey: Survey) -> Sightings:
        place, now = self.place(survey.release, survey.tables), self._clock.now()
        sightings, check_deadline = {}, partial(self._check_deadline, now + _QUERY_TIME_LIMIT)
        for table in survey.tables:
            source = place.sources.get(table)
            column = source.freshness.loaded_at if source and source.freshness else ""
            ask = partial(
                rows_outside_a_run, warehouse, place[:2], source, meanwhile=check_deadline
            )
            sightings[table] = sight(
                Target.named(table), column, survey.may_bill, place.project, warehouse, ask, now
            )
        return sightings

    def _place(self, release: str, tables: tuple[str, ...]) -> _Place:
        topology = load_release(self._ledger, release).topology
        entries = (e for e in topology.entries if e.has_limits and str(e.target) in tables)
        actions = (load_action(self._ledger, release, e.offset, e.length) for e in entries)
        sources = {each.name: each for each in actions if isinstance(each, Declaration)}
        return _Place(topology.project, topology.location, sources)

    def _check_deadline(self, deadline: datetime) -> None:
        if self._clock.now() > deadline:
            raise UserError(Diagnostic("Its query took over a minute.", code="look-too-slow"))
