"""Distinguishes a triggered schedule's own writes from other people's.

An action that writes a watched table records the table's mark before and after, under its lock. If
such pairs lead from the last seen mark to the present one, the schedule made the change.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from hashlib import sha256

from msgspec import structs

from sqlbaton.engine.arrival.metadata import mark_of
from sqlbaton.engine.arrival.watches import Watch, watch_of
from sqlbaton.engine.ports import Rejected, Warehouse, routine_sql
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Intent, OwnWrite, Plan, Result
from sqlbaton_compiler.model.action_sql import scripts_of
from sqlbaton_compiler.model.graph import Action, PythonTask, Target
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import references

_ABSENT = ""


def marks_before(
    ledger: Ledger, warehouse: Warehouse, plan: Plan, action: Action, now: datetime
) -> dict[str, str]:
    """Return the marks of the watched tables that an action is about to write."""
    request = plan.request
    if not (request.schedule and request.watches):
        return {}
    watched = [Target.named(name).path for name in request.watches]
    written = dict.fromkeys(_written_by(action, plan.project, warehouse))
    tables = [str(name) for name in written if any(each.may_mean(name) for each in watched)]
    if tables:
        _spoil_looks(ledger, request.schedule, plan.run, now)
    return dict(_marks(warehouse, tables))


def with_own_writes(warehouse: Warehouse, intent: Intent, result: Result) -> Result:
    writes = tuple(
        OwnWrite(table=table, before=intent.marks[table], after=mark)
        for table, mark in _marks(warehouse, intent.marks)
        if mark not in (_ABSENT, intent.marks[table])
    )
    return structs.replace(result, own_writes=writes) if writes else result


def record_own_writes(ledger: Ledger, plan: Plan, result: Result) -> None:
    """Record the writes. Pass only the stored result: a stalled delivery may see a later write."""
    for write in result.own_writes:
        ledger.create(
            _write_that_left(plan.request.schedule or "", write.table, write.after), write
        )


def is_own(ledger: Ledger, schedule: str, table: str, seen: str | None, mark: str) -> bool:
    """Whether the schedule's own writes alone took the table from the mark `seen` to `mark`."""
    passed = set()  # A view can go back to an earlier definition.
    while mark not in (seen, _ABSENT):
        if mark in passed or not (write := ledger.get(_write_that_left(schedule, table, mark))):
            return False
        passed.add(mark)
        mark = write.before
    return True


def _write_that_left(schedule: str, table: str, mark: str) -> Key[OwnWrite]:
    # Under runs/, so that the record expires with its run. No run's id holds a dot.
    digest = sha256(f"{table.casefold()} {mark}".encode()).hexdigest()[:32]
    return Key(f"runs/own.writes/{keys.slug(schedule)}/{digest}", OwnWrite)


def _spoil_looks(ledger: Ledger, schedule: str, run: str, now: datetime) -> None:
    """Change the watch, so that a check that began before this write cannot store its marks."""
    while True:
        watch, generation = ledger.get_with_generation(watch_of(schedule))
        ours = structs.replace(watch or Watch(since=now), writer=run)
        if watch == ours or ledger.replace(watch_of(schedule), ours, generation):
            return


def _marks(warehouse: Warehouse, tables: Iterable[str]) -> Iterator[tuple[str, str]]:
    for table in tables:
        with suppress(Rejected):  # The trigger's own check reports this.
            info = warehouse.describe_input(Target.named(table))
            yield table, mark_of(info) if info else _ABSENT


def _written_by(action: Action, project: str, warehouse: Warehouse) -> Iterator[Name]:
    """List the tables that an action or its procedures write. Names built from data are missed."""
    names = [action.target.path]
    if isinstance(action, PythonTask):
        names += map(Name.parse, action.tables.get("out", {}).values())
    scripts, called = list(scripts_of(action)), set()
    while scripts:
        for reference in references(scripts.pop()):
            name = reference.name.within(project, action.default_dataset)
            if reference.verb == "CALL" and name.dataset and name not in called:
                called.add(name)
                scripts.append(routine_sql(warehouse, Target(*name)) or "")
            elif reference.kind == "table" and reference.is_written and not reference.is_temporary:
                names.append(name)
    whole = (name.within(project, action.default_dataset) for name in names)
    return (name for name in whole if name.dataset)
