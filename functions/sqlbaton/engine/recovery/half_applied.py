"""Remembers each action that a run left half applied, until a later run of the action succeeds."""

from collections.abc import Collection

from msgspec import structs

from sqlbaton.engine.ports import ABSENT
from sqlbaton.engine.recovery.effects import effects_of
from sqlbaton.engine.recovery.landings import landing
from sqlbaton.engine.recovery.remainder import can_run_again
from sqlbaton.engine.recovery.repeats import overlap
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Ledger, encode
from sqlbaton.engine.state.records import HalfApplied, Intent, Plan, Result
from sqlbaton.engine.state.releases import Release, load_all_actions
from sqlbaton_compiler.model.graph import Action, Operation


def note(ledger: Ledger, plan: Plan, action: Action, intent: Intent, result: Result) -> None:
    """Record the action as half applied, if its failed attempt may have written rows."""
    if action.idempotent or not (landed := landing(ledger, plan, action, intent, result)):
        return
    effects = [each for each in landed.effects if each.changes_rows]
    is_harmless = not isinstance(action, Operation) and can_run_again(
        action, effects, plan.project, afresh=False
    )
    if effects and not is_harmless:
        tables = tuple(dict.fromkeys(name for each in effects for name in each.writes))
        record = HalfApplied(run=plan.run, action=action.name, tables=tables)
        path = keys.half_applied(plan.warehouse, action.name).path
        stored = ledger.store.read(path)
        ledger.store.write(path, encode(record), stored.generation if stored else ABSENT)


def among(
    ledger: Ledger, warehouse: str, release: Release, running: Collection[str]
) -> tuple[HalfApplied, ...]:
    """List the half-applied actions whose writes a run of these actions could repeat."""
    paths = ledger.store.keys(keys.half_applied_in(warehouse))
    if not paths:
        return ()
    records = [
        keys.half_applied(warehouse, "").decode(d) for d in ledger.store.read_many(paths) if d
    ]
    found = [each for each in records if each.action in running]
    known = {str(entry.target) for entry in release.topology.entries}
    if gone := [each for each in records if each.action not in known]:
        actions = load_all_actions(ledger, release)
        for name in sorted(running):
            effects = effects_of(actions[name], release.topology.project)
            writes = [table for each in effects for table in each.writes]
            found += (structs.replace(g, heir=name) for g in gone if overlap(g.tables, writes))
    return tuple(found)


def settle(ledger: Ledger, warehouse: str, record: HalfApplied) -> None:
    """Delete the record, unless a later run has left the action half applied again."""
    key = keys.half_applied(warehouse, record.action)
    stored = ledger.store.read(key.path)
    if stored and key.decode(stored.data).run == record.run:
        ledger.store.delete(key.path, stored.generation)
