"""A release: a compiled graph, stored so that a worker can read one action and no more."""

from collections.abc import Iterable
from hashlib import sha256
from secrets import token_hex
from typing import Any

from msgspec import Struct

from sqlbaton.engine.state.ledger import Key, Ledger, decode, encode
from sqlbaton.engine.state.owners import environment_of
from sqlbaton.engine.state.records import Node, Record
from sqlbaton.engine.state.source_maps import save_source_map
from sqlbaton_compiler.model.graph import (
    Action,
    Declaration,
    Foreign,
    Graph,
    Target,
    type_of,
)
from sqlbaton_compiler.model.schedules import Schedule


class Entry(Struct, frozen=True, omit_defaults=True):
    """Enough of an action to select and order it, and where to find the rest."""

    target: Target
    canonical_target: Target
    type: str
    file: str
    offset: int
    length: int
    dependencies: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    disabled: bool = False
    foreign: bool = False
    task: str = ""
    group: str = ""
    spares_children: bool = False
    has_limits: bool = False  # It is a source whose age a run checks.
    may_wait: bool = False


class Topology(Record, frozen=True, kw_only=True):
    project: str
    location: str
    entries: tuple[Entry, ...]
    schedules: dict[str, Schedule]
    reads_clock: bool
    run_bytes: int | None = None
    parameters: dict[str, Any] = {}
    changed: dict[str, tuple[str, ...]] = {}
    name: str = ""
    environment: str = ""


class Python(Record, frozen=True, kw_only=True):
    """The code of a release's Python tasks."""

    files: dict[str, str]


class Release(Struct, frozen=True):
    id: str
    topology: Topology
    source_map: str = ""  # Left out of the id, so that moving a line makes no new release.


def save_release(ledger: Ledger, graph: Graph, for_one_run: bool = False) -> Release:
    """Store a graph under its content's hash. A graph for one run expires with the run instead."""
    definitions = bytearray()
    entries = []
    for action in graph.actions:
        definition = encode(action) + b"\n"
        entries.append(_entry(action, len(definitions), len(definition)))
        definitions += definition
    topology = Topology(
        project=graph.project,
        location=graph.location,
        entries=tuple(entries),
        schedules=graph.schedules,
        reads_clock=graph.reads_clock,
        run_bytes=graph.run_bytes,
        parameters=graph.parameters,
        changed=graph.changed,
        name=graph.name,
        environment=environment_of(graph),
    )
    python = Python(files=graph.python)
    if for_one_run:
        release = f"once/{token_hex(16)}"
    else:
        release = sha256(encode(topology) + encode(python) + definitions).hexdigest()[:32]
    # The topology is written last, so a reader that finds it will find the rest.
    ledger.store.write(_definitions(release), bytes(definitions))
    if python.files:
        ledger.create(_python(release), python)
    source_map = save_source_map(ledger.store, release, graph.source_map, not for_one_run)
    ledger.create(_topology(release), topology)
    return Release(release, topology, source_map)


def load_release(ledger: Ledger, release: str, source_map: str = "") -> Release:
    return Release(release, ledger.require(_topology(release)), source_map)


def load_action(ledger: Ledger, release: str, offset: int, length: int) -> Action:
    definition = ledger.store.read_range(_definitions(release), offset, length)
    if definition is None:
        raise LookupError(f"release {release} is missing from the store")
    action: Action = decode(definition, Action)
    return action


def load_actions(ledger: Ledger, release: str, nodes: Iterable[Node]) -> dict[str, Action]:
    """Read many definitions in one call. A release that has expired gives none."""
    stored = ledger.store.read(_definitions(release))
    if stored is None:
        return {}
    return {n.name: decode(stored.data[n.offset : n.offset + n.length], Action) for n in nodes}


def load_all_actions(ledger: Ledger, release: Release) -> dict[str, Action]:
    if (stored := ledger.store.read(_definitions(release.id))) is None:
        raise LookupError(f"release {release.id} is missing from the store")
    actions: Iterable[Action] = (decode(line, Action) for line in stored.data.splitlines())
    return {action.name: action for action in actions}


def load_python(ledger: Ledger, release: str) -> dict[str, str]:
    return ledger.require(_python(release)).files


def _entry(action: Action, offset: int, length: int) -> Entry:
    limits = action.freshness if isinstance(action, Declaration) else None
    return Entry(
        action.target,
        action.canonical_target,
        type_of(action),
        action.file,
        offset,
        length,
        action.dependencies,
        action.tags,
        action.disabled,
        foreign=isinstance(action, Foreign),
        task=action.task,
        group=action.group,
        spares_children=action.failure_spares_children,
        has_limits=limits is not None,
        may_wait=bool(limits and limits.wait),
    )


def _topology(release: str) -> Key[Topology]:
    return Key(f"releases/{release}/topology", Topology)


def _python(release: str) -> Key[Python]:
    return Key(f"releases/{release}/python", Python)


def _definitions(release: str) -> str:
    return f"releases/{release}/actions"
