"""Makes a run read another profile's tables wherever it does not build its own."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from msgspec import structs

from sqlbaton_compiler.model.action_sql import tables_written, with_sql
from sqlbaton_compiler.model.graph import (
    Action,
    Declaration,
    Graph,
    Operation,
    PythonTask,
    Relation,
    Target,
)
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import Reference, renamed


def with_deferred_reads(graph: Graph, other: Graph, selected: Collection[str]) -> Graph:
    """Point the selected actions' reads at `other`, the project under the other profile."""
    elsewhere = _deferred_names(graph, other, selected)
    actions = (
        _redirect_reads(each, elsewhere, graph.project) if each.name in selected else each
        for each in graph.actions
    )
    return structs.replace(graph, actions=tuple(actions))


def with_clones(graph: Graph, other: Graph, selected: Collection[str]) -> Graph:
    """Make each selected incremental table and snapshot start as a clone of the other profile's."""
    counterpart = counterparts(other)

    def cloning(action: Action) -> Action:
        if not isinstance(action, Relation) or action.name not in selected or action.disabled:
            return action
        if (action.increment or action.snapshot) and (original := counterpart(action)):
            return structs.replace(
                action, clone_of=Target(*original.target.path.within(other.project))
            )
        return action

    return structs.replace(graph, actions=tuple(map(cloning, graph.actions)))


def _deferred_names(graph: Graph, other: Graph, selected: Collection[str]) -> dict[Name, Name]:
    """Map each table that this run does not build to its name under the other profile."""
    counterpart = counterparts(other)
    moves: dict[Name, Name] = {}
    built: set[Name] = set()
    for action in graph.actions:
        tables = _tables(action, graph.project)
        if action.name in selected and not isinstance(action, Declaration):
            built.update(tables)
        elif theirs := counterpart(action):
            moves.update(zip(tables, _tables(theirs, other.project), strict=False))
    return {name: to for name, to in moves.items() if name not in built}


def _tables(action: Action, project: str) -> list[Name]:
    """List the tables that an action stands for."""
    if isinstance(action, PythonTask):
        outputs = action.tables.get("out", {}).values()
        return [Name.parse(name).within(project) for name in outputs]
    if action.task and isinstance(action, Operation):  # A SAYN script is not named for a table.
        return [target.path for target in tables_written(action, project)]
    return [action.target.path]


def counterparts(other: Graph) -> Callable[[Action], Action | None]:
    """Return a lookup of an action under another profile, where even its name may differ."""

    def identities(action: Action) -> list[object]:
        canonical = action.canonical_target
        return [canonical, (action.file, canonical.name), (action.file, type(action))]

    by_identity: dict[object, list[Action]] = defaultdict(list)
    for action in other.actions:
        for identity in identities(action):
            by_identity[identity].append(action)
    return lambda action: next(
        (by_identity[m][0] for m in identities(action) if len(by_identity[m]) == 1), None
    )


def _redirect_reads(action: Action, elsewhere: Mapping[Name, Name], project: str) -> Action:
    """Rename a table only where it is read, so that no write can leave this profile."""

    def moved(name: Name) -> Name | None:
        return elsewhere.get(name.within(project, action.default_dataset))

    def new_name(reference: Reference) -> Name | None:
        return moved(reference.name) if reference.verb == "READ" else None

    if not isinstance(action, PythonTask):
        return with_sql(action, lambda sql: renamed(sql, new_name))
    sources = action.tables.get("src", {})
    read = {key: str(moved(Name.parse(name)) or name) for key, name in sources.items()}
    return structs.replace(action, tables=action.tables | {"src": read})
