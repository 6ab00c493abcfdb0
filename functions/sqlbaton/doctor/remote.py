"""Checks a running deployment, or `serve`, through its /status report."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from sqlbaton import __version__
from sqlbaton.doctor.checks import (
    Findings,
    Outcome,
    no_schedule_fires,
    outcome_of,
    unknown,
    warning,
)
from sqlbaton.gcp.api_client import Client
from sqlbaton.service.status import ChoreStatus, ScheduleStatus, ServiceStatus
from sqlbaton_compiler.model.errors import Diagnostic, NotFound, UsageError, UserError

_TIMEOUT_SECONDS = 30
# A deployment ticks every minute, and polls the branch every five.
_MAX_TICK_AGE = timedelta(minutes=5)
_MAX_POLL_AGE = timedelta(minutes=20)
_PREFIX = "PREFIX is the deployment's prefix setting, by default sqlbaton."


def examine_remote(url: str) -> list[Outcome]:
    try:
        with Client(url, _TIMEOUT_SECONDS) as client:
            status = client.call("GET", "/status", ServiceStatus)
    except UsageError:
        raise
    except UserError as failure:
        unseen = [unknown("The deployment gave no report.")]
        return [
            outcome_of("api", partial(_refusal, failure)),
            *(outcome_of(name, lambda: unseen) for name in CHECKS),
        ]
    return [
        outcome_of("api", lambda: [f"{url} answers."]),
        *(outcome_of(name, partial(check, status)) for name, check in CHECKS.items()),
    ]


def _refusal(failure: UserError) -> Findings:
    if isinstance(failure, NotFound):
        fix = "Check the address. If the deployment is older than this command, deploy again."
        yield Diagnostic("The address has no /status.", fix, code="api-unavailable")
    else:
        yield from (
            Diagnostic(each.message, each.fix, code="api-unavailable")
            for each in failure.diagnostics
        )


def _version(status: ServiceStatus) -> Findings:
    yield f"It runs SQLBaton {status.version}."
    if status.version != __version__:
        message = f"This command is {__version__}, so the two may compile a project differently."
        yield warning(message, "Upgrade the older one.", code="version-differs")


def _release(status: ServiceStatus) -> Findings:
    release = status.release
    if release.commit and release.released_at:
        profile = f' with the profile "{status.profile}"' if status.profile else ""
        yield f"{release.commit[:12]} was released{profile} at {_instant(release.released_at)}."
    elif not (release.errors or status.repository.errors):
        fix = "Push to the branch, or wait five minutes for the next poll."
        yield Diagnostic("Nothing has been released yet.", fix, code="no-release")
    if release.pinned_at:
        message = f"It is pinned since {_instant(release.pinned_at)}, so no push is released."
        yield warning(message, "Run `sqlbaton releases unpin --remote URL`.", code="pinned")
    for each in release.errors:
        message = f"{(release.failed_commit or '')[:12]} was not released: {each.message}"
        yield Diagnostic(message, each.fix, each.at, each.severity, code="release-failed")
    yield from _failures(
        status.repository, "The branch cannot be read", code="repository-unreadable"
    )
    if (looked := status.repository.checked_at) and status.now - looked > _MAX_POLL_AGE:
        message = f"The branch was last polled at {_instant(looked)}."
        yield warning(
            message, f"Resume the Scheduler job PREFIX-poll. {_PREFIX}", code="poll-stopped"
        )


def _tick(status: ServiceStatus) -> Findings:
    fix = (
        f"Long jobs depend on the Scheduler job PREFIX-tick: resume it, or read its logs. {_PREFIX}"
    )
    released = status.release.released_at
    if status.ticked_at is None and not (released and status.now - released > _MAX_TICK_AGE):
        yield unknown(
            "It has not ticked yet, perhaps because it is new.", "Look again in a minute."
        )
    elif status.ticked_at is None:
        yield Diagnostic("It has never ticked.", fix, code="tick-stopped")
    elif status.now - status.ticked_at > _MAX_TICK_AGE:
        yield Diagnostic(
            f"It last ticked at {_instant(status.ticked_at)}.", fix, code="tick-stopped"
        )
    else:
        yield f"It last ticked at {_instant(status.ticked_at)}."


def _schedules(status: ServiceStatus) -> Findings:
    yield from _failures(status.timers, "The timers cannot be set", code="timers-failing")
    if not status.schedules:
        yield "There are none."
    elif all(each.state == "other_profile" for each in status.schedules):
        yield no_schedule_fires()
    for schedule in status.schedules:
        name = f'"{schedule.name}"'
        match schedule.state:
            case "enabled" | "unconfirmed" if not schedule.cron:
                pass  # It has no timer.
            case "enabled":
                when = _instant(schedule.next_firing) if schedule.next_firing else "no known time"
                yield f"{name} ({schedule.cron}, {schedule.time_zone}) next fires at {when}."
            case "paused":
                yield f"{name} is paused in sqlbaton.yaml."
            case "other_profile":
                yield f'{name} fires only on a deployment of the profile "{schedule.profile}".'
            case "paused_in_scheduler":
                fix = (
                    f"Run `gcloud scheduler jobs resume PREFIX-schedule-{schedule.name}`. {_PREFIX}"
                )
                yield warning(f"{name} is paused in Cloud Scheduler.", fix, code="schedule-paused")
            case "unconfirmed":
                yield unknown(f"{name} has no confirmed timer.", "Look again in five minutes.")
        if schedule.when_updated and schedule.state not in ("paused", "other_profile"):
            yield from _trigger(name, schedule)


def _trigger(name: str, schedule: ScheduleStatus) -> Findings:
    if schedule.state == "unconfirmed" and not schedule.cron:
        yield unknown(f"{name} has not looked at its tables yet.", "Look again in a minute.")
    else:
        yield f"{name} watches {', '.join(schedule.when_updated)}."
    for table, problem in schedule.unwatchable.items():
        yield Diagnostic(f"{name} cannot watch {table}.", problem, code="trigger-blind")


def _failures(chore: ChoreStatus, what: str, *, code: str) -> Findings:
    since = f" since {_instant(chore.failing_since)}" if chore.failing_since else ""
    yield from (
        Diagnostic(f"{what}{since}: {each.message}", each.fix, code=code) for each in chore.errors
    )


def _instant(instant: datetime) -> str:
    return f"{instant:%Y-%m-%d %H:%M %Z}"


CHECKS: dict[str, Callable[[ServiceStatus], Findings]] = {
    "version": _version,
    "release": _release,
    "tick": _tick,
    "schedules": _schedules,
}
