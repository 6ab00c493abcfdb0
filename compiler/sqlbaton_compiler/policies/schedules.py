"""Checks a project's schedules, so that none fails on release or at its first firing."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from msgspec import structs, to_builtins

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.model.errors import Diagnostic, UsageError, did_you_mean
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.run_limits import MAX_CONCURRENCY, check_labels
from sqlbaton_compiler.model.schedules import Schedule
from sqlbaton_compiler.model.selectors import Selector
from sqlbaton_compiler.policies.selectors import Severity, TableNames, select_or_report
from sqlbaton_compiler.policies.triggers import check_trigger, watched_tables
from sqlbaton_compiler.settings import parameters, run_parameters
from sqlbaton_compiler.settings.configuration import Configuration
from sqlbaton_compiler.settings.profiles import Profiles
from sqlbaton_compiler.settings.project_file import ScheduleKeys

# Cloud Scheduler allows 500 characters, but the name is also part of each run's id.
_NAME = re.compile(r"[A-Za-z0-9_-]{1,100}")
_VALUE = r"(?:[0-9]+|[A-Za-z]{3})"
_TERM = rf"(?:\*|{_VALUE}(?:-{_VALUE})?)(?:/[0-9]+)?"
_FIELD = re.compile(rf"{_TERM}(?:,{_TERM})*")
_CRON_ADVICE = 'Write minute, hour, day, month and weekday, as in "0 3 * * MON-FRI".'
_IF_BLANK = {
    "profile": "Name a profile, or remove the key to fire on every deployment.",
    "actions": "List some, or remove the key to run every action.",
    "when_updated": "List the tables to watch, or remove the key.",
    "require": "Write any or all.",
    "min_gap": "Give a duration, or remove the key.",
}


def with_schedules(
    graph: Graph, selector: Selector, configuration: Configuration, diagnostics: list[Diagnostic]
) -> Graph:
    schedules, tables = {}, TableNames(selector, graph.actions)
    for name, keys in configuration.file.keys.schedules.items():
        part = configuration.file.part.at("schedules", name)
        if not _NAME.fullmatch(name):
            fix = "Use up to 100 letters, digits, _ and -."
            diagnostics.append(
                part.fault(f'"{name}" cannot name a schedule.', fix, code="invalid-schedule")
            )
        texts = {parameter: _as_yaml(value) for parameter, value in keys.parameters.items()}
        fields: dict[str, Any] = structs.asdict(keys) | {"parameters": texts}
        schedule = Schedule(**fields)
        diagnostics += _check_timer(schedule, part, configuration.options.now)
        diagnostics += check_trigger(schedule, part)
        diagnostics += _check_blanks(part)
        diagnostics += _check_profile(schedule, part, configuration)
        diagnostics += _check_parameters(schedule, part.at("parameters"), configuration)
        diagnostics += _check_types(keys, part.at("parameters"), configuration)
        diagnostics += _check_limits(schedule, part)
        # With another profile, or other parameters, the project may have other actions.
        if_absent: Severity = "error" if schedule.belongs_to(graph.profile) else "warning"
        if_none: Severity = "warning" if schedule.parameters else if_absent
        select_or_report(selector, schedule.actions, part.at("actions"), diagnostics, if_none)
        select_or_report(selector, schedule.exclude, part.at("exclude"), diagnostics, if_none)
        watched = watched_tables(schedule, tables, part, diagnostics, if_absent)
        schedules[name] = structs.replace(schedule, when_updated=watched)
    return structs.replace(graph, schedules=schedules)


def _as_yaml(value: Any) -> str:
    """Write a value so that it reads back the same. JSON alone would turn a date into text."""
    match value:
        case date():
            return value.isoformat()
        case list():
            return f"[{', '.join(map(_as_yaml, value))}]"
        case dict():
            pairs = (f"{_as_yaml(key)}: {_as_yaml(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
    return json.dumps(value, ensure_ascii=False)


def _check_profile(
    schedule: Schedule, part: Part, configuration: Configuration
) -> Iterator[Diagnostic]:
    profiles = configuration.profiles
    if schedule.profile is not None and schedule.profile not in profiles.names:
        yield part.at("profile").fault(*profiles.unknown(schedule.profile), code="unknown-profile")


def _check_blanks(part: Part) -> Iterator[Diagnostic]:
    """Refuse blank keys. Treating one as unset would make the schedule do more than was meant."""
    written = part.written()
    for key, fix in _IF_BLANK.items():
        if key in written and written[key] in (None, []):
            yield part.at(key).fault(f'"{key}" has no value.', fix, code="empty-setting")


def _check_parameters(
    schedule: Schedule, part: Part, configuration: Configuration
) -> Iterator[Diagnostic]:
    declared = configuration.declared_parameters
    for name in sorted(schedule.parameters.keys() - {*declared, *parameters.DATES}):
        yield part.at(name).fault(*parameters.undeclared(name, declared), code="unknown-parameter")
    dates = {name: text for name, text in schedule.parameters.items() if name in parameters.DATES}
    options = CompileOptions(now=configuration.options.now, parameters=dates)
    problems: list[Diagnostic] = []
    parameters.resolve(declared, Profiles([], None), options, problems)
    yield from (part.fault(problem.message, problem.fix, code=problem.code) for problem in problems)


def _check_types(
    keys: ScheduleKeys, part: Part, configuration: Configuration
) -> Iterator[Diagnostic]:
    types = configuration.run_parameters
    for name in sorted(keys.parameters.keys() & types.keys()):
        try:
            run_parameters.check(types, {name: to_builtins(keys.parameters[name])})
        except UsageError as error:
            [problem] = error.diagnostics
            fix = problem.fix or "Change the value, or its type under run_parameters."
            yield part.at(name).fault(problem.message, fix, code=problem.code)


def _check_limits(schedule: Schedule, part: Part) -> Iterator[Diagnostic]:
    if schedule.concurrency is not None and not 1 <= schedule.concurrency <= MAX_CONCURRENCY:
        message = f"A run cannot take {schedule.concurrency} actions at a time."
        yield part.at("concurrency").fault(
            message, f"Give 1 to {MAX_CONCURRENCY}.", code="invalid-schedule"
        )
    try:
        check_labels(schedule.job_labels)
    except UsageError as error:
        [problem] = error.diagnostics
        yield part.at("job_labels").fault(
            problem.message, problem.fix or "Remove some.", code=problem.code
        )


def _check_timer(schedule: Schedule, part: Part, now: datetime) -> Iterator[Diagnostic]:
    written = part.written()
    if written.get("cron") is None and "when_updated" not in written:
        message = f'"schedules.{part.path[-1]}" has no "cron", and watches no table.'
        yield part.fault(message, "Add it.", code="missing-key")
    if not isinstance(written.get("cron"), str):
        return
    if problem := cron_problem(schedule.cron, now):
        message = f'"{schedule.cron}" is not a schedule: {problem}.'
        yield part.at("cron").fault(message, _CRON_ADVICE, code="invalid-cron")
    zone = schedule.time_zone
    if zone == "UTC":
        return
    zones = time_zones()
    if zone not in zones:
        fix = did_you_mean(zone, zones, "Use a name of the tz database, such as Europe/Paris.")
        yield part.at("time_zone").fault(
            f'"{zone}" is not a time zone.', fix, code="unknown-time-zone"
        )
    elif _has_daylight_saving(ZoneInfo(zone), now):
        message = f"{zone} has daylight saving, so a run near a change may be lost or repeated."
        fix = "Use UTC, or keep the schedule away from the hours when the clocks change."
        yield part.at("time_zone").fault(message, fix, "warning", code="daylight-saving")


def time_zones() -> set[str]:
    # Some databases list the machine's own zone, which would be another zone in the cloud.
    return available_timezones() - {"localtime", "Factory"}


def cron_problem(cron: str, now: datetime) -> str | None:
    fields = cron.split()
    if len(fields) != 5:
        return f"a cron line has five fields, and this has {len(fields)}"
    if odd := next((field for field in fields if not _FIELD.fullmatch(field)), None):
        return f'Cloud Scheduler does not take "{odd}"'
    try:
        return None if next(CronSim(cron, now), None) else "that day never comes"
    except CronSimError as error:
        return str(error).lower()


def _has_daylight_saving(zone: ZoneInfo, now: datetime) -> bool:
    weeks = (now.replace(tzinfo=UTC) + timedelta(weeks=week) for week in range(53))
    return len({instant.astimezone(zone).utcoffset() for instant in weeks}) > 1
