"""Makes a schedule of each workflow configuration."""

import shlex
from collections.abc import Iterator
from datetime import datetime

from sqlbaton.importer.notes import note
from sqlbaton.importer.resources import Invocation, Workflow
from sqlbaton.importer.selection import Selection
from sqlbaton.importer.triggers import Spell, with_trigger
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.run_limits import MAX_CONCURRENCY
from sqlbaton_compiler.model.schedules import Schedule
from sqlbaton_compiler.policies.schedules import cron_problem, time_zones

_RUNS_ACTIONS = (0, "", "EXECUTION_MODE_UNSPECIFIED", 1, "DEFAULT", 2, "ALL_EXCEPT_UNIT_TESTS")
_INTERACTIVE = (0, "", "QUERY_PRIORITY_UNSPECIFIED", 1, "INTERACTIVE")


def schedule_of(
    workflow: Workflow,
    profile: str,
    selection: Selection,
    spell: Spell,
    now: datetime,
    notes: list[Diagnostic],
) -> Schedule | None:
    invocation = workflow.invocation_config
    schedule = Schedule(
        cron=" ".join(workflow.cron_schedule.split()),
        time_zone=workflow.time_zone or "UTC",
        actions=selection.actions,
        exclude=selection.exclude,
        full_refresh=invocation.fully_refresh_incremental_tables_enabled,
        profile=profile,
        concurrency=min(max(invocation.concurrent_actions_limit, 0), MAX_CONCURRENCY) or None,
        paused=workflow.disabled,
    )
    schedule = with_trigger(schedule, workflow, spell, notes)
    notes += _differences(workflow, selection)
    if obstacle := _obstacle(schedule, invocation, selection, now):
        problem, fix = obstacle
        notes.append(
            note(workflow, f"{problem}, so it gets no schedule.", fix, code="not-scheduled")
        )
        return None
    return schedule


def _obstacle(
    schedule: Schedule, invocation: Invocation, selection: Selection, now: datetime
) -> tuple[str, str] | None:
    if invocation.execution_mode not in _RUNS_ACTIONS:
        mode = f"its executionMode, {invocation.execution_mode}, runs no actions"
        return mode, "For unit tests, run `sqlbaton test` in CI."
    if selection.is_empty:
        return "it selects nothing that can run", "Import in a checkout of the release's branch."
    if not (schedule.cron or schedule.when_updated):
        return "it has no cronSchedule", f"Start it with: {_command(schedule)}"
    by_hand = f"Add a schedule by hand that does what this does: {_command(schedule)}"
    if schedule.cron and (problem := cron_problem(schedule.cron, now)):
        return f'"{schedule.cron}" cannot be used ({problem})', by_hand
    if schedule.time_zone != "UTC" and schedule.time_zone not in time_zones():
        return f'"{schedule.time_zone}" is not a time zone', by_hand
    return None


def _command(schedule: Schedule) -> str:
    words = ["sqlbaton", "run", "--remote", "API_URL"]
    for flag, selectors in (("--actions", schedule.actions), ("--exclude", schedule.exclude)):
        words += [flag, *selectors] if selectors else []
    return shlex.join(words + ["--full-refresh"] * schedule.full_refresh)


def _differences(workflow: Workflow, selection: Selection) -> Iterator[Diagnostic]:
    invocation = workflow.invocation_config
    for missing in selection.unmatched:
        message = f"the project has nothing for {missing}, which is left out."
        fix = "If the release's branch has it, import in a checkout of that branch."
        yield note(workflow, message, fix, code="no-match")
    for tag in selection.spelled_out:
        message = f'no selector can express the tag "{tag}", so its actions are named one by one.'
        fix = "Rename the tag, and select by the new name."
        yield note(workflow, message, fix, code="frozen-selection")
    if selection.added:
        message = (
            "with both dependencies and dependents, Dataform also runs the dependents of the "
            f"dependencies. So the selection also starts from {', '.join(selection.added)}."
        )
        fix = "Keep those in step with the project, or remove them."
        yield note(workflow, message, fix, code="frozen-selection")
    if selection.exclude:
        message = f"only Dataform can run {', '.join(selection.exclude)}, which is excluded."
        yield note(workflow, message, "Keep a workflow in Dataform for that.", code="no-equivalent")
    if invocation.query_priority not in _INTERACTIVE:
        message = f"queryPriority {invocation.query_priority} has no equivalent."
        fix = "Jobs are interactive. A lower concurrency eases the load."
        yield note(workflow, message, fix, code="no-equivalent")
    if invocation.concurrent_actions_limit > MAX_CONCURRENCY:
        message = f"concurrentActionsLimit is lowered to {MAX_CONCURRENCY}, the most for a run."
        yield note(workflow, message, "", code="no-equivalent")
