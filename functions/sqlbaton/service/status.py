"""The status of a deployment: its release, its periodic work and its schedules."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sqlbaton import __version__
from sqlbaton.engine.arrival.watches import Watch, watch_of
from sqlbaton.engine.ports import Timer
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.service.current import Current, load_current
from sqlbaton.service.health import TICK, Check, Chore, check_of
from sqlbaton.service.timers import next_firing
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.schedules import Schedule

Instant = Annotated[datetime, Meta(tz=True)]
TimerState = Literal["enabled", "paused", "paused_in_scheduler", "other_profile", "unconfirmed"]


class ReleaseStatus(Struct, kw_only=True):
    """The release in use, if any, and the errors of a newer commit that failed."""

    commit: str | None
    released_at: Instant | None
    schedules: tuple[str, ...]
    failed_commit: str | None
    errors: tuple[Diagnostic, ...]
    pinned_at: Instant | None = None
    newest_commit: str | None = None  # The newest that compiled. In use unless there is a pin.


class ChoreStatus(Struct, kw_only=True):
    checked_at: Instant | None = None
    failing_since: Instant | None = None
    errors: tuple[Diagnostic, ...] = ()


class ScheduleStatus(Struct, kw_only=True):
    name: str
    cron: str
    time_zone: str
    profile: str | None
    state: TimerState
    next_firing: Instant | None
    when_updated: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()  # The watched tables whose changes await a run.
    unwatchable: dict[str, str] = {}  # By table, why a change to it could go unseen.


class ServiceStatus(Struct, kw_only=True):
    version: str
    now: Instant  # By the service's clock. Compare the other instants with this one.
    profile: str | None
    release: ReleaseStatus
    ticked_at: Instant | None
    repository: ChoreStatus
    timers: ChoreStatus
    schedules: tuple[ScheduleStatus, ...]


def release_status(current: Current) -> ReleaseStatus:
    live, mismatch = current.live, current.mismatch
    held_back = live.commit if live and mismatch else None
    return ReleaseStatus(
        commit=live.commit if live else None,
        released_at=live.released_at if live else None,
        schedules=tuple(current.own_schedules),
        failed_commit=current.head if current.errors else held_back,
        errors=(*current.errors, mismatch) if mismatch else current.errors,
        pinned_at=current.pin.at if current.pin else None,
        newest_commit=current.newest.commit if current.newest else None,
    )


def service_status(ledger: Ledger, now: datetime) -> ServiceStatus:
    current, tick = load_current(ledger), ledger.get(TICK)
    schedules = current.live.schedules if current.live else {}
    timers = ledger.get(check_of(Chore.TIMERS))
    watches = {name: ledger.get(watch_of(name)) for name in current.triggers}
    return ServiceStatus(
        version=__version__,
        now=now,
        profile=current.profile,
        release=release_status(current),
        ticked_at=tick.at if tick else None,
        repository=_chore_status(ledger.get(check_of(Chore.REPOSITORY))),
        timers=_chore_status(timers),
        schedules=tuple(
            _schedule(name, each, current.profile, timers, watches.get(name), now)
            for name, each in schedules.items()
        ),
    )


def _chore_status(check: Check | None) -> ChoreStatus:
    if check is None:
        return ChoreStatus()
    if trouble := check.trouble:
        return ChoreStatus(checked_at=check.at, failing_since=trouble.since, errors=trouble.errors)
    return ChoreStatus(checked_at=check.at)


def _schedule(
    name: str,
    schedule: Schedule,
    profile: str | None,
    check: Check | None,
    watch: Watch | None,
    now: datetime,
) -> ScheduleStatus:
    timer = Timer(schedule.cron, schedule.time_zone)
    state: TimerState
    if not schedule.belongs_to(profile):
        state = "other_profile"
    elif schedule.paused:
        state = "paused"
    elif not schedule.cron:
        state = "enabled" if watch else "unconfirmed"
    elif check is None or check.timers.get(name) != timer:
        state = "unconfirmed"
    else:
        state = "paused_in_scheduler" if name in check.paused else "enabled"
    return ScheduleStatus(
        name=name,
        cron=schedule.cron,
        time_zone=schedule.time_zone,
        profile=schedule.profile,
        state=state,
        next_firing=next_firing(timer, now) if state == "enabled" and schedule.cron else None,
        when_updated=schedule.when_updated,
        changed=watch.changed if watch else (),
        unwatchable=watch.problems if watch else {},
    )
