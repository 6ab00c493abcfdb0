"""Says why an incremental table needs a full refresh after a change, if it does."""

from collections.abc import Callable

from sqlbaton.analysis.diffing.changes import ColumnChanges
from sqlbaton.analysis.diffing.fingerprints import ROWS
from sqlbaton.analysis.diffing.impact import Impact
from sqlbaton.engine.planning.definitions import options_of
from sqlbaton_compiler.model.graph import Action, Relation, type_of
from sqlbaton_compiler.sql.partitions import Partitioning


def refresh_reason(
    old: Action, new: Action, columns: ColumnChanges, rebuilt: Callable[[], Impact]
) -> str | None:
    if not (isinstance(old, Relation) and old.increment and isinstance(new, Relation)):
        return None
    if new.disabled or new.snapshot:
        return None
    if not new.increment:
        return f"it becomes a {type_of(new)}, and a plain run will not discard its rows"
    reason = _why_next_run_fails(old, new, columns) or _why_rows_are_stale(
        old, new, columns, rebuilt()
    )
    return f"{reason}, but it is protected" if reason and new.increment.protected else reason


def _why_next_run_fails(old: Relation, new: Relation, columns: ColumnChanges) -> str | None:
    """Return the change that would make the next incremental run fail, if any."""
    assert new.increment
    mode = new.increment.on_schema_change
    before, after = (Partitioning.parse(options_of(each).partition_by) for each in (old, new))
    if before != after:
        return "its partitioning changes"
    if columns.retyped:
        return f"the type of {', '.join(each.name for each in columns.retyped)} changes"
    if columns.removed and (mode != "synchronize" or new.increment.protected):
        return f"it loses {', '.join(columns.removed)}, and onSchemaChange is {mode.upper()}"
    if columns.added and mode in ("ignore", "fail"):
        return f"it gains {', '.join(columns.added)}, and onSchemaChange is {mode.upper()}"
    return None


def _why_rows_are_stale(
    old: Relation, new: Relation, columns: ColumnChanges, rebuilt: Impact
) -> str | None:
    """Return how the stored table would differ from a rebuilt one, if it would."""
    assert old.increment
    assert new.increment
    changed = rebuilt.changed.get(new.name, set())
    if ROWS in changed:
        return "its stored rows were chosen by the old logic"
    if new.increment.unique_key and new.increment.unique_key != old.increment.unique_key:
        return "its stored rows may repeat the new key"
    if columns.added:
        return f"its stored rows would have NULL in {', '.join(columns.added)}"
    if stale := [name for name in columns.changed if name.lower() in changed]:
        return f"its stored rows keep the old values of {', '.join(stale)}"
    is_same = rebuilt.old_meanings(new.name)[0].storage == rebuilt.meanings(new.name)[0].storage
    return None if is_same else "a later run does not change its table's options"
