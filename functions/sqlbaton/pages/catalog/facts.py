"""Formats an action's settings and SQL for the catalog."""

from collections.abc import Iterator

from sqlbaton.figures import size
from sqlbaton.pages.wording import Fact, some_of
from sqlbaton_compiler.model.action_sql import SEPARATOR
from sqlbaton_compiler.model.durations import duration
from sqlbaton_compiler.model.graph import (
    Action,
    Assertion,
    Build,
    Declaration,
    Foreign,
    Operation,
    Relation,
)
from sqlbaton_compiler.model.schedules import Schedule


def facts_of(action: Action) -> tuple[Fact, ...]:
    return tuple((label, text) for label, text in _settings(action) if text)


def sql_of(action: Action) -> tuple[Fact, ...]:
    match action:
        case Relation(build=build, increment=increment):
            later = [("Incremental SQL", _script(increment.build))] if increment else []
            audits = ((f"Audit {name}", query.strip()) for name, query in action.audits.items())
            return ("Compiled SQL", _script(build)), *later, *audits
        case Operation():
            return (("Compiled SQL", SEPARATOR.join(map(str.strip, action.queries))),)
        case Assertion():
            return (("Compiled SQL", action.query.strip()),)
        case Foreign() if action.contents:
            return (("Contents", action.contents),)
    return ()


def timing_of(schedule: Schedule) -> str:
    profile = schedule.profile and f"profile {schedule.profile}"
    cron = schedule.cron and f"{schedule.cron} {schedule.time_zone}"
    watched = schedule.when_updated and f"when updated: {some_of(schedule.when_updated)}"
    parts = [cron, watched or "", profile, "paused" * schedule.paused]
    return " · ".join(filter(None, parts))


def _settings(action: Action) -> Iterator[Fact]:
    if action.reservation:
        yield "Reservation chosen by", action.reservation_rule
    if action.max_bytes_billed:
        yield "May be billed", size(action.max_bytes_billed)
    if isinstance(action, Declaration) and (limits := action.freshness):
        for label, seconds in (
            ("Warns after", limits.warn_after),
            ("Fails after", limits.error_after),
        ):
            yield label, "" if seconds is None else duration(seconds)
        yield "Dated by", limits.loaded_at or "its last modification"
    if not isinstance(action, Relation):
        return
    if options := action.options:
        yield "Partitioned by", options.partition_by
        yield "Clustered by", ", ".join(options.cluster_by)
        yield "Labels", ", ".join(f"{key}={value}" for key, value in options.labels.items())
    if keyed := action.increment or action.snapshot:
        yield "Unique key", ", ".join(keyed.unique_key)
    if snapshot := action.snapshot:
        compared = snapshot.updated_at or ", ".join(snapshot.check_columns)
        yield "A new version on a change to", compared or "any column"
    if increment := action.increment:
        appends = increment.strategy == "merge" and not increment.unique_key
        yield "Takes new rows by", "append" if appends else increment.strategy


def _script(build: Build) -> str:
    pieces = (*build.pre_operations, build.query, *build.post_operations)
    return SEPARATOR.join(filter(None, map(str.strip, pieces)))
