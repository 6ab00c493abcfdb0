"""Makes an action depend on each source with freshness limits that it reads without `ref`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from sqlbaton_compiler.model.action_sql import scripts_of, tables_changed, tables_read
from sqlbaton_compiler.model.graph import Action, Declaration, Graph, Operation, Target
from sqlbaton_compiler.model.selectors import reachable
from sqlbaton_compiler.sql.statements import statements

_WORD = re.compile(r"\w+\*?")


def with_readers_linked(graph: Graph) -> Graph:
    """Add the edges. An action that loads the source gets none, and nor do its ancestors."""
    sources: defaultdict[str, list[Target]] = defaultdict(list)  # By the first word of the name.
    for action in graph.actions:
        if isinstance(action, Declaration) and action.freshness:
            sources[[*_WORD.findall(action.target.name), ""][0]] += [action.target]
    if not sources:
        return graph
    wildcards = [word for word in sources if word.endswith("*")]
    unlinked = {
        action.name: found
        for action in graph.actions
        if (found := [*_unlinked_sources(action, sources, wildcards, graph.project)])
        and not _may_load_unseen(action)
    }
    if not unlinked:
        return graph
    changed = [(each.name, tables_changed(each, graph.project)) for each in graph.actions]
    parents = {action.name: action.dependencies for action in graph.actions}
    exempt = {}
    for source in {source for found in unlinked.values() for source in found}:
        loaders = {name for name, tables in changed if _is_among(source, tables)} | {str(source)}
        exempt[source] = reachable(loaders, parents)

    def linked(action: Action) -> Action:
        more = [str(s) for s in unlinked.get(action.name, ()) if action.name not in exempt[s]]
        return (
            structs.replace(action, dependencies=(*action.dependencies, *more)) if more else action
        )

    return structs.replace(graph, actions=tuple(map(linked, graph.actions)))


def _unlinked_sources(
    action: Action, sources: Mapping[str, list[Target]], wildcards: Sequence[str], project: str
) -> Iterator[Target]:
    """Yield the sources that an action reads without an edge. A word search avoids most scans."""
    words = {word for script in scripts_of(action) for word in _WORD.findall(script)}
    found = words & sources.keys()
    found |= {key for key in wildcards if any(word.startswith(key[:-1]) for word in words)}
    found |= {key for w in words if w.endswith("*") for key in sources if key.startswith(w[:-1])}
    named = (source for word in sorted(found) for source in sources[word])
    if suspects := [source for source in named if str(source) not in action.dependencies]:
        read = tables_read(action, project)
        yield from (source for source in suspects if _is_among(source, read))


def _may_load_unseen(action: Action) -> bool:
    """A procedure or dynamic SQL in an operation may be what loads the source."""
    found = (each for script in scripts_of(action) for each in statements(script))
    return isinstance(action, Operation) and any(each.verb in ("CALL", "EXECUTE") for each in found)


def _is_among(source: Target, tables: Sequence[Target]) -> bool:
    return any(source.path.may_mean(t.path) or t.path.may_mean(source.path) for t in tables)
