"""Checks a schedule's trigger: the tables whose changes start the schedule."""

from collections.abc import Iterator

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import is_table
from sqlbaton_compiler.model.schedules import MAX_WATCHED, Schedule, is_whole_name
from sqlbaton_compiler.policies.durations import read_duration
from sqlbaton_compiler.policies.selectors import Severity, TableNames

_TRIGGER_KEYS = ("require", "min_gap", "max_gap")


def watched_tables(
    schedule: Schedule,
    tables: TableNames,
    part: Part,
    diagnostics: list[Diagnostic],
    if_none: Severity,
) -> tuple[str, ...]:
    """Return the full name of each table that `when_updated` selects."""
    names: list[str] = []
    for index, written in enumerate(schedule.when_updated):
        entry = part.at("when_updated", index)
        if is_whole_name(written) and not tables.is_a_name(written):
            message = f'The project does not declare "{written}". It is watched as it is written.'
            fix = "Declare it, or correct the name."
            diagnostics.append(entry.fault(message, fix, "warning", code="undeclared-trigger"))
            names.append(written)
            continue
        found = tables.select(written, entry, diagnostics, if_none)
        names += (chosen := [each.name for each in found if is_table(each)])
        if found and not chosen:
            fix = "Name the table that it writes, as project.dataset.table."
            diagnostics.append(
                entry.fault(f'"{written}" is not a table.', fix, code="invalid-trigger")
            )
    if len(distinct := tuple(dict.fromkeys(names))) > MAX_WATCHED:
        message = f"This selects {len(distinct):,} tables, and the most is {MAX_WATCHED}."
        fix = "Watch fewer, such as the table that each load writes last."
        diagnostics.append(part.at("when_updated").fault(message, fix, code="invalid-trigger"))
    return distinct


def check_trigger(schedule: Schedule, part: Part) -> Iterator[Diagnostic]:
    written, problems = part.written(), list[Diagnostic]()
    if "when_updated" not in written:
        for key in filter(written.__contains__, _TRIGGER_KEYS):
            message = f'"{key}" means nothing without when_updated.'
            fix = "List the tables to watch, or remove the key."
            yield part.at(key).fault(message, fix, code="invalid-trigger")
        return
    least = read_duration(schedule.min_gap, part.at("min_gap"), problems)
    most = read_duration(schedule.max_gap, part.at("max_gap"), problems)
    yield from problems
    if most is not None and most < max(least or 0, 1):
        message = "max_gap must be above zero, and no shorter than min_gap."
        yield part.at("max_gap").fault(message, "Lengthen it.", code="invalid-trigger")
