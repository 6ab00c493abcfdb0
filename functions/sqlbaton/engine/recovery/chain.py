"""Reads what a chain of runs has done. A chain is a run and each resume that followed it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlbaton.engine.messages import Status
from sqlbaton.engine.recovery.effects import effects_of
from sqlbaton.engine.recovery.landings import (
    as_doubtful,
    combine_attempts,
    landed_by_success,
    landing,
    without_effects,
)
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Landed, Plan
from sqlbaton.engine.state.releases import load_actions
from sqlbaton.engine.state.states import load_progress
from sqlbaton_compiler.model.errors import UsageError
from sqlbaton_compiler.model.graph import Action, Assertion
from sqlbaton_compiler.model.selectors import reachable


class Success(NamedTuple):
    action: Action  # As it was defined then.
    run: str
    dropped: Landed | None  # Statements that earlier attempts ran, and the action no longer has.

    def landed(self, project: str) -> Landed:
        return combine_attempts(self.dropped, landed_by_success(self.action, self.run, project))


@dataclass
class Chain:
    project: str
    succeeded: dict[str, Success] = field(default_factory=dict)
    landed: dict[str, Landed] = field(default_factory=dict)  # By actions that did not succeed.
    began: dict[str, Action] = field(default_factory=dict)  # The latest definitions of those.
    first: dict[str, Action] = field(default_factory=dict)  # The definitions of the first run.

    def finished(self) -> dict[str, Action]:
        """Return the actions whose SQL all ran, even if setting their notes then failed."""
        written = {name: self.began[name] for name, each in self.landed.items() if each.all_steps}
        return written | {name: each.action for name, each in self.succeeded.items()}

    def definitions(self) -> dict[str, Action]:
        """Return each action that has written something, as it was defined when it last ran."""
        return self.began | {name: each.action for name, each in self.succeeded.items()}

    def built_on(self, names: Collection[str], children: Mapping[str, Sequence[str]]) -> set[str]:
        """Select, from these actions and their descendants, those that finished or wrote rows.

        An action still counts as a descendant if it has since been renamed or lost the dependency.
        """
        definitions, below = self.definitions(), {name: [*each] for name, each in children.items()}
        for name, action in definitions.items():
            for parent in action.dependencies:
                below.setdefault(parent, []).append(name)
        writers = [name for name in names if not isinstance(definitions[name], Assertion)]
        begun = {name for name, landed in self.landed.items() if landed.has_rows}
        return {*names, *reachable(writers, below)} & (self.finished().keys() | begun)

    def written_by(self, name: str) -> Landed:
        return self.landed.get(name) or self.succeeded[name].landed(self.project)


def load_chain(ledger: Ledger, plans: Iterable[Plan], project: str) -> Chain:
    chain = Chain(project)
    for plan in plans:
        _add_run(chain, ledger, plan)
    return chain


def _add_run(chain: Chain, ledger: Ledger, plan: Plan) -> None:
    progress, _ = load_progress(ledger, plan)
    nodes = progress.graph.nodes
    actions = load_actions(ledger, plan.release, nodes)
    if nodes and not actions:
        raise UsageError(
            "resume",
            f"The code of run {plan.run} has expired.",
            "Start a new run.",
            code="run-expired",
        )
    chain.first = chain.first or actions
    _note_rebuilds(chain, plan, (node.name for node in nodes if node.part == "runs"))
    for node, status in zip(nodes, progress.statuses, strict=True):
        name, action = node.name, actions[node.name]
        if node.part != "runs":
            continue
        if status.is_success:
            earlier = chain.landed.pop(name, None)
            dropped = earlier and without_effects(earlier, effects_of(action, chain.project))
            chain.succeeded[name] = Success(action, plan.run, dropped)
        elif status in (Status.FAILED, Status.CANCELLED):
            intent = ledger.require(keys.intent(plan.run, name))
            result = ledger.require(keys.result(plan.run, name))
            if latest := landing(ledger, plan, action, intent, result):
                chain.landed[name], chain.began[name] = (
                    combine_attempts(chain.landed.get(name), latest),
                    action,
                )


def _note_rebuilds(chain: Chain, plan: Plan, running: Iterable[str]) -> None:
    """Stop counting as done the actions that this run was to redo, and those built on them."""
    only_notes = {name for name, landed in plan.landed.items() if landed.all_steps}
    redone = (chain.finished().keys() & running) - only_notes
    definitions = chain.definitions()
    for name in chain.built_on(redone, {}):
        chain.landed[name], chain.began[name] = (
            as_doubtful(chain.written_by(name)),
            definitions[name],
        )
        chain.succeeded.pop(name, None)
