"""Works out what is left to run of an action that an earlier run of the chain began."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from sqlbaton.engine.planning.inspector import Definitions
from sqlbaton.engine.recovery.advice import NEW_RUN, UNSAFE_RESUME_CODE, new_run_command
from sqlbaton.engine.recovery.effects import UNKNOWN, effects_of_build, effects_of_script
from sqlbaton.engine.recovery.repeats import could_repeat, order_matters, overlap
from sqlbaton.engine.state.records import Effect, Kind, Landed, Plan, Planned, Step
from sqlbaton_compiler.model.action_sql import SEPARATOR
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Action, Operation, PythonTask, Relation
from sqlbaton_compiler.sql.statements import statements

_CHANGED = "Statements that landed in run {} were changed, and the new ones could write again."
_COPIED = "A statement that landed in run {} now has more or fewer copies, so none can be skipped."
_MOVED = "A statement that has not run now comes before one that landed in run {}, on one table."
_PARTWAY = "failed partway in run {}, and may have made writes that another try would repeat."
_WRITTEN = "Run {} made writes that this action could now make again."
_IF_IDEMPOTENT = "If it is safe to repeat, list it under `idempotent` in sqlbaton.yaml, and resume."
_EARLY = "An earlier version started this resumption of run {}, and recorded too little."


class _UnsafeResume(Exception):
    """Says why resuming could repeat or lose a write, and what would make it safe."""

    def __init__(self, reason: str, remedy: str = "Undo that edit, and resume.") -> None:
        self.reason = reason
        self.remedy = remedy


def remainder(action: Action, planned: Planned, plan: Plan, stored: Definitions) -> Planned:
    """Remove the landed statements from a plan. Raise if the rest could repeat a write."""
    if (landed := plan.landed.get(action.name)) is None:
        return planned
    try:
        if landed.doubtful is None:
            raise _UnsafeResume(_EARLY, "Resume once more.")
        if isinstance(action, Operation):
            steps = _steps_left(action, planned.steps, landed, plan.project, stored)
            return Planned(planned.effect, steps)
        if landed.all_steps and isinstance(action, Relation):
            # Only its notes failed. Running the whole plan might add the rows again.
            notes = planned.steps[-1].notes
            return Planned("described table", (Step(sql="SELECT 1", notes=notes),))
        coming = _effects_of_rerun(action, plan.project, plan.request.full_refresh, stored)
        _check_doubts(action, landed, landed.done, coming, untried=())
        return planned
    except _UnsafeResume as unsafe:
        command = new_run_command(plan.request, plan.options, landed.restart or [action.name])
        fix = f"{unsafe.remedy} Or check what it wrote, and run all of it again."
        message = unsafe.reason.format(landed.run)
        raise UserError(
            Diagnostic(message, f"{fix}\n{NEW_RUN}{command}", code=UNSAFE_RESUME_CODE)
        ) from None


def can_run_again(action: Action, earlier: Sequence[Effect], project: str, afresh: bool) -> bool:
    """Whether a table or a task may run from its start after the `earlier` statements."""
    return action.idempotent or not could_repeat(
        earlier, _effects_of_rerun(action, project, afresh)
    )


def _effects_of_rerun(
    action: Action, project: str, full_refresh: bool, stored: Definitions | None = None
) -> list[Effect]:
    if isinstance(action, Relation):
        return effects_of_build(action, project, action.keeps_rows(full_refresh), stored)
    return [UNKNOWN] if isinstance(action, PythonTask) else []


def _steps_left(
    action: Operation, steps: Sequence[Step], landed: Landed, project: str, stored: Definitions
) -> tuple[Step, ...]:
    """Remove the landed statements from the steps, which an edit may have split or joined."""
    scripts = [
        effects_of_script(step.sql, project, action.default_dataset, stored) for step in steps
    ]
    effects = [each for script in scripts for each in script]
    _check_copies(effects, landed)
    _, skips = _pair_off(landed.done, effects)
    unmatched, _ = _pair_off(effects, landed.done)
    coming = [each for each, is_skipped in zip(effects, skips, strict=True) if not is_skipped]
    _check_order(effects, skips, landed.done, unmatched)
    _check_doubts(action, landed, unmatched, coming, landed.untried)
    flags = iter(skips)
    left = (
        _without(step, [next(flags) for _ in script])
        for step, script in zip(steps, scripts, strict=True)
    )
    return tuple(filter(None, left))


def _pair_off(
    known: Sequence[Effect], effects: Sequence[Effect]
) -> tuple[list[Effect], list[bool]]:
    """Pair equal statements. Return the unpaired `effects`, and a flag for each that is paired."""
    spare = Counter(each.fingerprint for each in known)
    paired = []
    for each in effects:
        paired.append(spare[each.fingerprint] > 0)
        spare[each.fingerprint] -= 1
    return [each for each, found in zip(effects, paired, strict=True) if not found], paired


def _check_copies(effects: Sequence[Effect], landed: Landed) -> None:
    """Refuse if an edit has made it unclear which copies of a statement have landed."""
    done = Counter(each.fingerprint for each in landed.done if each.changes_rows)
    now, untried = Counter(each.fingerprint for each in effects), Counter(landed.untried)
    for statement, count in done.items():
        is_plain = now[statement] in (0, count + untried[statement])
        if not is_plain and (untried[statement] or now[statement] > count):
            raise _UnsafeResume(_COPIED)


def _check_order(
    effects: Sequence[Effect],
    skips: Sequence[bool],
    done: Sequence[Effect],
    unmatched: Sequence[Effect],
) -> None:
    """Refuse if skipping the landed statements would apply the writes in the wrong order."""
    overtaken: list[Effect] = []
    for effect, is_skipped in zip(effects, skips, strict=True):
        if not is_skipped:
            overtaken.append(effect)
        elif any(order_matters(each, effect) for each in overtaken):
            raise _UnsafeResume(_MOVED)
    # If an edit was undone, the table still holds the rows of the edited statement.
    for edited in (each for each in unmatched if each.kind is Kind.REPLACE):
        before = done[: done.index(edited)]
        if any(
            e not in unmatched and e.kind is Kind.REPLACE and overlap(e.writes, edited.writes)
            for e in before
        ):
            raise _UnsafeResume(_CHANGED)


def _check_doubts(
    action: Action,
    landed: Landed,
    unmatched: Sequence[Effect],
    coming: Sequence[Effect],
    untried: Sequence[str],
) -> None:
    """Refuse if the coming statements could repeat a write.

    `unmatched` are landed statements that the action no longer has, or has in an edited form.
    """
    if could_repeat(unmatched, coming, set(untried)):
        raise _UnsafeResume(_CHANGED)
    earlier = [*unmatched, *(landed.doubtful or ())]
    if not action.idempotent and could_repeat(earlier, coming, set(untried)):
        what = "The task" if isinstance(action, PythonTask) else "Its script"
        raise _UnsafeResume(f"{what} {_PARTWAY}" if landed.partway else _WRITTEN, _IF_IDEMPOTENT)


def _without(step: Step, skips: Sequence[bool]) -> Step | None:
    if not any(skips):
        return step
    found = zip(statements(step.sql), skips, strict=True)
    sql = SEPARATOR.join(each.sql for each, is_skipped in found if not is_skipped)
    return structs.replace(step, sql=sql or "SELECT 1") if sql or step.notes else None
