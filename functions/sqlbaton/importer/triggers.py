"""Turns a workflow's table-update triggers into a schedule's `when_updated`."""

from collections.abc import Callable

from msgspec import structs

from sqlbaton.importer.notes import note
from sqlbaton.importer.resources import Duration, Table, Triggers, Workflow
from sqlbaton_compiler.model.durations import duration, seconds_in
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.schedules import MAX_WATCHED, Schedule

# Returns a table's name for `when_updated`, or None if the table cannot be watched.
Spell = Callable[[Table], str | None]

_ALL = (1, "ALL")
_ANY = (0, "", "CONDITION_UNSPECIFIED", 2, "ANY")


def with_trigger(
    schedule: Schedule, workflow: Workflow, spell: Spell, notes: list[Diagnostic]
) -> Schedule:
    """Import all of a trigger or none, since a part could start a run before its data is in."""
    config = workflow.workflow_trigger_config
    tables = [each.table_update_trigger.table for each in config.workflow_triggers]
    if config == Triggers():
        return schedule
    names = [spell(table) for table in tables]
    watched = tuple(dict.fromkeys(filter(None, names)))
    least, most = _seconds(config.min_execution_duration), _seconds(config.max_wait_duration)
    if not tables:
        problem = "it lists no table"
    elif None in names:
        table = tables[names.index(None)]
        problem = f'"{table}" is not a full table name' if table.name else "one names no table"
    elif len(watched) > MAX_WATCHED:
        problem = f"a schedule watches {MAX_WATCHED} tables at most"
    elif config.condition not in _ALL + _ANY:
        problem = f"the condition {config.condition} is unknown"
    elif least is None or most is None:
        problem = "one of their durations cannot be read"
    else:
        return structs.replace(
            schedule,
            when_updated=watched,
            require="all" if config.condition in _ALL else "any",
            min_gap=duration(least) if least else None,
            max_gap=duration(max(least, most)) if most else None,
        )
    message = f"the triggers of its workflowTriggerConfig are not imported, since {problem}."
    fix = "Give the schedule when_updated by hand."
    notes.append(note(workflow, message, fix, code="no-equivalent"))
    return schedule


def _seconds(written: str | Duration) -> int | None:
    return seconds_in((written or "0") if isinstance(written, str) else f"{written.seconds}s")
