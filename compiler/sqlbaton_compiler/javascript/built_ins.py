"""Decides which files see the default values of start_dt, end_dt and full_load.

This applies only to a project that declares no parameters. Such a project may have been written for
Dataform with its own default for one of these vars, and yesterday's date would change which rows it
loads. So the code first runs with the vars unset. A file is then granted a var only if that cures a
flaw: an error, or an `undefined` in an action.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator

import msgspec
from msgspec import structs

from sqlbaton_compiler.javascript.drafts import Draft, Fault, Outcome, Read

_Reads = frozenset[Read]
_Flaws = Counter[tuple[str, str]]  # By file and description.
_MADE_OF_UNSET = re.compile(r"undefined|NaN|Invalid Date")


def with_needed_built_ins(unset: Outcome, run: Callable[[_Reads], Outcome]) -> Outcome:
    """Return the outcome with the fewest grants that cure flaws. `run` runs with given grants."""
    if not unset.refused:
        return unset
    best, flaws = unset, _flaws(unset)
    granted: _Reads = frozenset()
    tried: set[_Reads] = {granted}
    while step := next((s for s in _steps(best, flaws) if granted | s not in tried), None):
        tried.add(granted | step)
        trial = run(granted | step)
        if not (cured := {file for file, _ in flaws - _flaws(trial)} | _got_further(best, trial)):
            continue
        if (needed := frozenset(read for read in step if read[0] in cured)) and needed != step:
            step, trial = needed, run(granted | needed)
        best, flaws, granted = trial, _flaws(trial), granted | step
    faults = [*best.faults, *_overridden_defaults(unset, best)]
    return structs.replace(best, faults=faults, granted=sorted(granted))


def _steps(outcome: Outcome, flaws: _Flaws) -> Iterator[_Reads]:
    """Yield grants to try, smallest first: for the flawed files, one include, and every file."""
    if not flaws:
        return
    readers = {file for file, _ in outcome.refused}
    includes = ({file} for file in sorted(readers) if file.startswith("includes/"))
    for files in ({file for file, _ in flaws}, *includes, readers):
        reads = frozenset(read for read in outcome.refused if read[0] in files)
        for name in sorted({name for _, name in reads}):
            yield frozenset(read for read in reads if read[1] == name)
        yield reads


def _got_further(before: Outcome, after: Outcome) -> set[str]:
    """Find the files that failed before, and now get as far as reading another unset var."""
    readers = {file for file, _ in {*after.refused} - {*before.refused}}
    return readers & {fault.origin[0] for fault in before.faults}


def _flaws(outcome: Outcome) -> _Flaws:
    flaws = Counter((fault.origin[0], fault.message) for fault in outcome.faults)
    flaws.update((draft.origin[0], word) for draft in outcome.drafts for word in _unset_in(draft))
    return flaws


def _unset_in(draft: Draft) -> list[str]:
    written = draft.target, draft.config, draft.renderings, draft.test, draft.contents
    return _MADE_OF_UNSET.findall(msgspec.json.encode(written).decode())


def _overridden_defaults(unset: Outcome, final: Outcome) -> Iterator[Fault]:
    """Report each action that had its own default, and that a grant for another has changed."""
    failed = {fault.origin[0] for fault in unset.faults}
    sound = {
        (draft.origin, draft.target): draft.renderings
        for draft in unset.drafts
        if draft.renderings and draft.origin[0] not in failed and not _unset_in(draft)
    }
    for draft in final.drafts:
        if sound.get((draft.origin, draft.target), draft.renderings) != draft.renderings:
            message = (
                f'"{draft.target}" has its own default for start_dt, end_dt or full_load, '
                "and shares the var with code that needs the built-in value."
            )
            fix = "Read the var in a separate file for each, or give it a default everywhere."
            yield Fault(message, (), draft.origin, code="ambiguous-default", fix=fix)
