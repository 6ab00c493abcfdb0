"""Works out from an action's intent and result which writes landed, that is, were committed."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from sqlbaton.engine.recovery.effects import (
    UNKNOWN,
    effects_of,
    effects_of_build,
    effects_of_scripts,
)
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Effect, Intent, Kind, Landed, Plan, Result
from sqlbaton_compiler.model.graph import Action, Operation, PythonTask, Relation


def landing(
    ledger: Ledger, plan: Plan, action: Action, intent: Intent, result: Result
) -> Landed | None:
    """Return what a failed or cancelled attempt has written, or may have written."""
    if not (result.steps_done or result.partway):
        return None
    landed = Landed(run=plan.run, partway=result.partway, doubtful=())
    match action:
        case Operation():
            return _of_operation(landed, plan.project, intent, result)
        case Relation():
            return _of_relation(landed, plan, action, intent, result)
        case PythonTask() if ledger.get(keys.accumulated(plan.run, action.name)):
            return structs.replace(landed, doubtful=(UNKNOWN,))
        case PythonTask():
            return landed
    return None


def landed_by_success(action: Action, run: str, project: str) -> Landed:
    """Return what an action that succeeded has written."""
    effects = tuple(effects_of(action, project))
    if isinstance(action, Operation):
        return Landed(run=run, done=effects, doubtful=())
    return Landed(run=run, doubtful=effects)


def combine_attempts(before: Landed | None, latest: Landed) -> Landed:
    """Combine two attempts. A statement is untried only if both attempts left it untried."""
    if before is None:
        return latest
    finished = {each.fingerprint for each in latest.done}
    doubtful = (each for each in before.doubtful or () if each.fingerprint not in finished)
    return structs.replace(
        latest,
        done=before.done + latest.done,
        doubtful=(*doubtful, *(latest.doubtful or ())),
        untried=tuple(each for each in latest.untried if each in before.untried),
    )


def as_doubtful(landed: Landed) -> Landed:
    """Mark every landed statement as doubtful, so that a full rerun skips none of them."""
    return Landed(run=landed.run, partway=landed.partway, doubtful=landed.effects)


def without_effects(landed: Landed, effects: Iterable[Effect]) -> Landed:
    """Remove the given statements from those that landed."""
    known = {each.fingerprint for each in effects}
    return structs.replace(
        landed,
        done=tuple(each for each in landed.done if each.fingerprint not in known),
        doubtful=tuple(each for each in landed.doubtful or () if each.fingerprint not in known),
    )


def _of_operation(landed: Landed, project: str, intent: Intent, result: Result) -> Landed:
    def effects(start: int, stop: int | None) -> list[Effect]:
        scripts = (step.sql for step in intent.steps[start:stop])
        return effects_of_scripts(scripts, project, intent.settings.default_dataset)

    failed = result.steps_done
    stopped, later = effects(failed, failed + 1), effects(failed + 1, None)
    doubtful = _may_have_landed(stopped, result) if result.partway else []
    tried = {each.fingerprint for each in doubtful}
    return structs.replace(
        landed,
        done=tuple(effects(0, failed)),
        doubtful=tuple(doubtful),
        untried=tuple(e.fingerprint for e in (*stopped, *later) if e.fingerprint not in tried),
    )


def _of_relation(
    landed: Landed, plan: Plan, table: Relation, intent: Intent, result: Result
) -> Landed | None:
    """Return what a table's attempt wrote. Only its last step can change the table's rows."""
    left = intent.steps[result.steps_done :]
    begun = intent.steps[: result.steps_done + result.partway]
    if len(begun) < len(intent.steps) and all(step.retry_safe for step in begun):
        return None
    is_kept = table.keeps_rows(plan.request.full_refresh)
    effects = effects_of_build(table, plan.project, is_kept and intent.table is not None)
    if not left:
        return structs.replace(landed, all_steps=True, doubtful=tuple(effects))
    if result.rows_partway == 0 and table.keeps_rows():
        effects = [each for each in effects if each.fingerprint]
    return structs.replace(landed, doubtful=tuple(_may_have_landed(effects, result)))


def _may_have_landed(effects: Sequence[Effect], result: Result) -> list[Effect]:
    """Select the effects that a failed script may have had.

    The job does not report where the script stopped, and its count of rows does not cover DDL.
    """
    *_, last = effects or [UNKNOWN]
    # The planner's write, which has no fingerprint, may be several statements.
    is_one_statement = last.fingerprint and last.kind is not Kind.UNKNOWN
    has_written = result.rows_partway and not any(each.changes_rows for each in effects[:-1])
    if result.failed_for_good and is_one_statement and not has_written:
        effects = effects[:-1]
    idle = (Kind.APPEND, Kind.UPDATE) if result.rows_partway == 0 else ()
    return [each for each in effects if each.changes_rows and each.kind not in idle]
