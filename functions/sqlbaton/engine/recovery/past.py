"""Compares a chain of runs with the current project, to decide what a resume must run."""

from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import product
from typing import NamedTuple

from msgspec import structs

from sqlbaton.engine.dispatch.selection import selected_by
from sqlbaton.engine.recovery.advice import NEW_RUN, UNSAFE_RESUME_CODE, new_run_command
from sqlbaton.engine.recovery.chain import Chain, load_chain
from sqlbaton.engine.recovery.effects import effects_of, exact_fingerprint
from sqlbaton.engine.recovery.landings import as_doubtful, combine_attempts, without_effects
from sqlbaton.engine.recovery.remainder import can_run_again
from sqlbaton.engine.recovery.repeats import could_repeat, overlap
from sqlbaton.engine.recovery.resumption import chain_of
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Effect, Kind, Landed, RunRequest
from sqlbaton.engine.state.releases import Release, load_all_actions
from sqlbaton_compiler.model.action_sql import with_sql
from sqlbaton_compiler.model.errors import Diagnostic, UsageError, UserError
from sqlbaton_compiler.model.graph import Action, Operation, PythonTask, Relation, type_of
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.selectors import reachable, reversed_edges, selectors_of


class Past(NamedTuple):
    """The actions that a run skips, and what the other actions have already written."""

    succeeded: frozenset[str] = frozenset()
    landed: dict[str, Landed] = {}


def past_of(ledger: Ledger, release: Release, request: RunRequest, options: CompileOptions) -> Past:
    """Find what a resume may skip. Raise if an edit would make the resume repeat a write."""
    if request.resume is None:
        return Past()
    plans = chain_of(ledger, request.resume)
    if options.profile != plans[-1].options.profile:
        message = f"Run {request.resume} had another profile than this run would have."
        raise UsageError(
            "resume",
            message,
            "It may have written other tables. Start a new run.",
            code="resume-mismatch",
        )
    chain = load_chain(ledger, plans, release.topology.project)
    selected = selected_by(release.topology, request)
    resume = _Resume(chain, load_all_actions(ledger, release), selected, request)
    if stuck := resume.stuck():
        raise resume.refusal(stuck, options)
    return resume.past()


class _Inheritance(NamedTuple):
    """Landed statements that are now in another action, as when an action is renamed."""

    heir: str
    source: str
    landed: Landed


class _Resume:
    def __init__(
        self, chain: Chain, actions: Mapping[str, Action], selected: Set[str], request: RunRequest
    ) -> None:
        self._chain = chain
        self._actions = actions
        self._request = request
        self._children = reversed_edges({n: each.dependencies for n, each in actions.items()})
        self._selected = {name for name in selected if not actions[name].disabled}
        self._finished = chain.finished()
        self._changed = [
            name
            for name in sorted(self._selected & self._finished.keys())
            if _differs(self._finished[name], actions[name], chain.project)
        ]
        self._outdated = chain.built_on(self._changed, self._children)
        self._stale = self._outdated & self._selected
        self._to_run = self._selected - (chain.succeeded.keys() - self._stale)
        self._inheritances = list(self._find_inheritances())

    def stuck(self) -> list[str]:
        """List the actions that must run again, and would repeat a write if they did."""
        heirs = (
            heir
            for heir, source, landed in self._inheritances
            if source in self._outdated and landed.has_rows and not self._actions[heir].idempotent
        )
        return sorted({*heirs, *(name for name in self._stale if not self._can_redo(name))})

    def past(self) -> Past:
        chain = self._chain
        landed = chain.landed | {name: as_doubtful(chain.written_by(name)) for name in self._stale}
        for heir, source, written in self._inheritances:
            inherited = as_doubtful(written) if source in self._outdated else written
            landed[heir] = (
                combine_attempts(inherited, landed[heir]) if heir in landed else inherited
            )
        for name in (landed.keys() & self._selected) - self._stale:
            below = reachable([name], self._children) & self._to_run
            restart = selectors_of(below, self._children)
            landed[name] = structs.replace(landed[name], restart=restart)
        return Past(
            succeeded=frozenset(chain.succeeded.keys() - self._stale),
            landed={name: landed[name] for name in sorted(landed.keys() & self._selected)},
        )

    def refusal(self, stuck: Sequence[str], options: CompileOptions) -> UserError:
        """Build the error, which suggests a new run of only what the resume had left to do."""
        named = ", ".join(f"the {type_of(self._actions[name])} {name}" for name in stuck)
        message = (
            f"Run {self._request.resume} cannot be resumed: the SQL of {', '.join(self._changed)}"
            f" changed after it ran, and building on the new SQL would repeat the writes of"
            f" {named}."
        )
        fix = "Undo that edit, and resume. Or check what was written, and make those writes again."
        if kept := [name for name in stuck if _is_incremental(self._actions[name])]:
            fix += f" First delete the rows that the run added to {', '.join(kept)}."
        half_applied = self._half_applied(self._to_run - {*stuck})
        wanted = self._to_run - reachable(half_applied, self._children)
        if not wanted:
            fix += f" A new run could repeat the writes that landed in {', '.join(half_applied)}."
        elif half_applied:
            fix += (
                f" The command leaves out {', '.join(half_applied)} and the actions below,"
                " because a new run could repeat the writes that landed there."
            )
        if wanted:
            selectors = selectors_of(wanted, self._children)
            fix += f"\n{NEW_RUN}{new_run_command(self._request, options, selectors)}"
        return UserError(Diagnostic(message, fix, code=UNSAFE_RESUME_CODE))

    def _can_redo(self, name: str) -> bool:
        action, old = self._actions[name], self._finished.get(name)
        if action.idempotent:
            return True
        if old is None:
            return False  # Its landed steps used the rows that are about to be replaced.
        earlier = self._chain.written_by(name).effects
        if isinstance(old, Operation):
            return not any(each.changes_rows for each in earlier)
        if isinstance(action, Operation):
            return False
        return can_run_again(action, earlier, self._chain.project, self._request.full_refresh)

    def _half_applied(self, names: Set[str]) -> list[str]:
        earlier = {name: landed.effects for name, landed in self._chain.landed.items()}
        for heir, _, landed in self._inheritances:
            earlier[heir] = (*earlier.get(heir, ()), *landed.effects)
        return [
            name
            for name in sorted(names & earlier.keys())
            if not self._actions[name].idempotent
            and could_repeat(earlier[name], effects_of(self._actions[name], self._chain.project))
        ]

    def _find_inheritances(self) -> Iterator[_Inheritance]:
        left = dict(self._left_behind())
        for heir in sorted(self._to_run) if left else ():
            if self._actions[heir] == self._chain.first.get(heir):
                continue
            effects = effects_of(self._actions[heir], self._chain.project)
            for name, landed in left.items():
                if name != heir and _shares(landed, effects, is_gone=name not in self._actions):
                    yield _Inheritance(heir, name, structs.replace(landed, all_steps=False))

    def _left_behind(self) -> Iterator[tuple[str, Landed]]:
        """Yield the landed statements that are no longer in the action that ran them."""
        chain = self._chain
        for name, old in chain.definitions().items():
            new = self._actions.get(name)
            if old != new or old != chain.first.get(name):
                kept = effects_of(new, chain.project) if new else ()
                yield name, without_effects(chain.written_by(name), kept)


def _differs(old: Action, new: Action, project: str) -> bool:
    """Whether the new definition would write something that the old one did not."""
    if old == new or (isinstance(old, PythonTask) and isinstance(new, PythonTask)):
        return False
    if isinstance(old, Operation) and isinstance(new, Operation):
        ran = iter(each.fingerprint for each in effects_of(old, project))
        return not all(each.fingerprint in ran for each in effects_of(new, project))
    if type(old) is not type(new):
        return True
    old, new = with_sql(old, exact_fingerprint), with_sql(new, exact_fingerprint)
    parts = ("type", "build", "increment", "snapshot", "options", "audits", "query")
    return any(getattr(old, part, None) != getattr(new, part, None) for part in parts)


def _is_incremental(action: Action) -> bool:
    return isinstance(action, Relation) and action.increment is not None


def _shares(landed: Landed, effects: Sequence[Effect], is_gone: bool) -> bool:
    """Whether the effects include a landed statement, or write a table of a removed action."""
    earlier = [each for each in landed.effects if each.changes_rows]
    fingerprints = {each.fingerprint for each in earlier if each.fingerprint}
    if any(each.fingerprint in fingerprints for each in effects):
        return True
    return is_gone and any(
        overlap(old.writes, new.writes) or old.kind is new.kind is Kind.UNKNOWN
        for old, new in product(earlier, effects)
    )
