"""Selects a run's actions from a release, and orders them."""

from collections.abc import Mapping, Sequence, Set
from graphlib import TopologicalSorter
from statistics import median
from typing import Literal

from sqlbaton.engine.state.records import Node, RunGraph, RunRequest
from sqlbaton.engine.state.releases import Entry, Topology
from sqlbaton_compiler.model.errors import Diagnostic, Location, UsageError, UserError
from sqlbaton_compiler.model.selectors import Selector, reachable, reversed_edges

NO_ACTIONS = RunGraph(nodes=(), snapshot_every=1)


def run_graph(
    topology: Topology, request: RunRequest, succeeded: Set[str], seconds: Mapping[str, float]
) -> RunGraph:
    """Order the selected actions, with the unselected ones that lie between them."""
    entries = {str(entry.target): entry for entry in topology.entries}
    selected = selected_by(topology, request) - succeeded
    parents = {name: entry.dependencies for name, entry in entries.items()}
    kept = reachable(selected, parents) & reachable(selected, reversed_edges(parents))
    parents = {name: tuple(p for p in parents[name] if p in kept) for name in sorted(kept)}
    order = _most_urgent_first(parents, _weights(kept, selected, seconds))
    positions = {name: position for position, name in enumerate(order)}
    nodes = tuple(
        Node(
            name,
            entries[name].type,
            _part(entries[name], name in selected),
            tuple(positions[parent] for parent in parents[name]),
            entries[name].offset,
            entries[name].length,
            entries[name].tags,
            entries[name].spares_children or request.dry_run,
            entries[name].may_wait and _part(entries[name], name in selected) == "runs",
        )
        for name in positions
    )
    # A larger run has larger snapshots, so it takes them less often. The total stays linear.
    return RunGraph(
        nodes=nodes,
        snapshot_every=max(32, len(nodes) // 256),
        succeeded_earlier=tuple(sorted(succeeded)),
    )


def selected_by(topology: Topology, request: RunRequest) -> set[str]:
    entries = {str(entry.target): entry for entry in topology.entries}
    selector = Selector(entries.values(), topology.changed)
    matched = selector.select(request.actions, request.exclude)
    selected = {name for name in matched if entries[name].type != "declaration"}
    if limited := {name for name, entry in entries.items() if entry.has_limits}:
        # A run checks every source upstream of its actions, even through unselected actions.
        parents = {name: entry.dependencies for name, entry in entries.items()}
        above = reachable((name for name in selected if not entries[name].disabled), parents)
        selected |= (limited & (matched | above)) - selector.require(request.exclude, "exclude")
    if not selected and (request.actions or request.exclude) and not topology.changed:
        fix = "Declarations never run; NAME+ selects what reads one."
        raise UsageError(
            "actions", "The selection leaves nothing to run.", fix, code="empty-selection"
        )
    foreign = [
        Diagnostic(
            f"{name} is a {entry.type}, which only Dataform's hosted service can run.",
            f"Leave it out with --exclude {name}",
            Location(entry.file),
            code="hosted-only",
        )
        for name, entry in entries.items()
        if entry.foreign and not entry.disabled and name in selected
    ]
    if foreign:
        raise UserError(*foreign)
    return selected


def _part(entry: Entry, selected: bool) -> Literal["runs", "disabled", "between"]:
    if not selected:
        return "between"
    return "disabled" if entry.disabled else "runs"


def _weights(names: Set[str], selected: Set[str], seconds: Mapping[str, float]) -> dict[str, float]:
    """Guess how long each node takes. Never zero, so that a parent always outweighs its child."""
    known = {name: seconds[name] for name in selected if name in seconds}
    typical = median(known.values()) if known else 1
    guesses = {name: known.get(name, typical) if name in selected else 0 for name in names}
    return {name: max(guess, 0.001) for name, guess in guesses.items()}


def _most_urgent_first(
    parents: Mapping[str, Sequence[str]], weights: Mapping[str, float]
) -> list[str]:
    """Put first the actions that begin the longest paths, which also puts parents first."""
    path = dict(weights)
    for name in reversed(list(TopologicalSorter(parents).static_order())):
        for parent in parents[name]:
            path[parent] = max(path[parent], weights[parent] + path[name])
    return sorted(parents, key=lambda name: -path[name])
