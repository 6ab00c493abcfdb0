"""What a triggered schedule has seen of its tables, and the pure decision of when it fires."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from msgspec import structs

from sqlbaton.engine.arrival.sightings import Sighting
from sqlbaton.engine.messages import Status
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Key
from sqlbaton.engine.state.records import Record
from sqlbaton_compiler.model.schedules import Schedule

# A load may drop a table and create it again. A problem that lasts longer fails a run, once a day.
PATIENCE = timedelta(minutes=10)
_REMINDER = timedelta(days=1)
_BILLED_EVERY = timedelta(minutes=5)

# Whether a table went from one mark to the other by the schedule's own writes alone.
IsOwn = Callable[[str, str | None, str], bool]


class Firing(Record, frozen=True, kw_only=True):
    """A run that must start. Its id is fixed here, so every try to start it starts the same run."""

    run: str
    changed: tuple[str, ...] = ()
    problem: str = ""  # If set, the run only fails with this message, to alert people.


class Watch(Record, frozen=True, kw_only=True):
    """A trigger's state. It changes by compare-and-set, so each change fires exactly once."""

    since: datetime
    marks: dict[str, dict[str, str]] = {}  # By watched table, as it was last seen.
    changed: tuple[str, ...] = ()  # The tables whose changes have not started a run yet.
    firing: Firing | None = None  # Until its run has ended.
    firing_count: int = 0
    started_at: datetime | None = None  # Of the last triggered run.
    billed_at: datetime | None = None  # Of the last query of a `loaded_at` column.
    problems: dict[str, str] = {}  # By watched table.
    report_at: datetime | None = None  # When the problems will next fail a run.
    writer: str | None = None  # The last run to write a watched table.

    def may_bill(self, schedule: Schedule, now: datetime) -> bool:
        if self.billed_at is None or not self.marks.keys() >= set(schedule.when_updated):
            return True
        return now - self.billed_at >= max(_BILLED_EVERY, schedule.shortest_gap)


def watch_of(schedule: str) -> Key[Watch]:
    return Key(f"triggers/{keys.slug(schedule)}", Watch)


def after_run(watch: Watch, status: Status, started_at: datetime) -> Watch:
    """Clear the firing. Its changes are used up even by a failed run, but not by a skipped one."""
    firing, watch = watch.firing, structs.replace(watch, firing=None)
    if firing is None or firing.problem:
        return watch
    if status is Status.SKIPPED:
        return structs.replace(watch, changed=(*firing.changed, *watch.changed))
    return structs.replace(watch, started_at=started_at)


def after_look(
    watch: Watch, sightings: Mapping[str, Sighting], is_own: IsOwn, now: datetime
) -> Watch:
    """Record what a check found. A table's first check is not a change, and nor is its absence."""
    marks, changed, problems = {}, [], {}
    for table, sighting in sightings.items():
        before = watch.marks.get(table)
        if table in watch.changed or (before is not None and _differs(before, sighting, is_own)):
            changed.append(table)
        # A table that could not be read keeps its mark, so that its return is not a change.
        marks[table] = sighting.marks if sighting.problem == "" else (before or {}) | sighting.marks
        if problem := watch.problems.get(table) if sighting.problem is None else sighting.problem:
            problems[table] = problem
    was_billed = any(sighting.was_billed for sighting in sightings.values())
    return structs.replace(
        watch,
        marks=marks,
        changed=tuple(changed),
        problems=problems,
        report_at=(watch.report_at or now + PATIENCE) if problems else None,
        billed_at=now if was_billed else watch.billed_at,
    )


def with_firing(watch: Watch, name: str, schedule: Schedule, now: datetime) -> Watch:
    """Add the firing that is due, if any."""
    count = watch.firing_count + 1
    run = f"{name}-{now:%Y%m%d-%H%M%S}-update{count}"
    if watch.report_at and now >= watch.report_at:
        problem = "\n".join(f"It cannot watch {t}. {why}" for t, why in watch.problems.items())
        firing = Firing(run=run, problem=problem)
        return structs.replace(watch, firing=firing, firing_count=count, report_at=now + _REMINDER)
    if _is_due(watch, schedule, now):
        firing = Firing(run=run, changed=watch.changed)
        return structs.replace(watch, firing=firing, firing_count=count, changed=())
    return watch


def _differs(before: Mapping[str, str], sighting: Sighting, is_own: IsOwn) -> bool:
    """Whether anything has changed other than by the schedule's own writes."""
    changed = {table for table, mark in sighting.marks.items() if mark != before.get(table)}
    own = {table for table in changed if is_own(table, before.get(table), sighting.marks[table])}
    redefined_at = max((sighting.defined_at[v] for v in own & {*sighting.defined_at}), default=None)

    def came_with_a_view(table: str) -> bool:
        """Whether the table is new only because the schedule's own view has begun to read it."""
        if redefined_at is None or _was_watched(table, before):
            return False
        return sighting.changed_at.get(table, redefined_at) <= redefined_at

    return not all(map(came_with_a_view, changed - own))


def _was_watched(table: str, marks: Mapping[str, str]) -> bool:
    return table in marks or any(name[-1] == "*" and table.startswith(name[:-1]) for name in marks)


def _is_due(watch: Watch, schedule: Schedule, now: datetime) -> bool:
    if watch.started_at and now - watch.started_at < schedule.shortest_gap:
        return False
    if schedule.longest_gap and now - (watch.started_at or watch.since) >= schedule.longest_gap:
        return True
    return len(watch.changed) >= (len(schedule.when_updated) if schedule.require == "all" else 1)
