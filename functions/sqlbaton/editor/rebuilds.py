"""Chooses what `watch --run` runs after a save."""

from collections.abc import Callable, Iterable, Set
from typing import NamedTuple

from sqlbaton.analysis.check import Analysis
from sqlbaton.engine.planning.relations import takes_increment
from sqlbaton.engine.ports import TableInfo
from sqlbaton_compiler.model.graph import Action, Declaration, Graph, Relation, Target, is_table
from sqlbaton_compiler.model.selectors import reachable
from sqlbaton_compiler.settings.file_names import MAIN_SETTINGS, PROJECT_FILE


def readers_of_samples(paths: Iterable[str], analysis: Analysis) -> set[str]:
    """Return the actions that read the samples among the paths."""
    samples = [path.split("/")[1:] for path in paths if path.startswith("samples/")]
    return {
        reader
        for name, readers in analysis.readers.items()
        for dataset, *rest in samples
        if dataset == name.dataset and (not rest or _is_sample_of(rest[0], name.table))
        for reader in readers
    }


def with_descendants(names: Set[str], graph: Graph) -> set[str]:
    children: dict[str, list[str]] = {action.name: [] for action in graph.actions}
    for action in graph.actions:
        for parent in action.dependencies:
            children[parent].append(action.name)
    return {*names, *reachable(set(names), children)}


class Rebuild(NamedTuple):
    """What to run after a save. A full refresh applies to a whole run, so it needs its own."""

    plain: list[Action]  # These run first, and are reused if nothing has changed.
    refreshed: list[Action]  # The tables that need a full refresh, and their descendants.
    kept: list[Action]  # These do not run, because a save must not add rows to a table.


def plan_rebuild(
    affected: Set[str],
    outdated: Set[str],
    graph: Graph,
    describe: Callable[[Target], TableInfo | None],
) -> Rebuild:
    """`outdated` are the incremental tables among `affected` that need a full refresh."""
    actions = {action.name: action for action in graph.actions}

    def is_kept(action: Action) -> bool:
        return (
            isinstance(action, Relation)
            and action.keeps_rows()
            and takes_increment(action, describe(action.target), action.name in outdated)
        )

    def is_missing(action: Action) -> bool:
        return not (is_table(action) and describe(action.target))

    def is_needed(parent: Action, child: Action) -> bool:
        """An operation or a task cannot be reused, so it runs only if a table is missing."""
        if isinstance(parent, Relation):
            return not is_kept(parent)
        return is_missing(parent if is_table(parent) else child)

    kept = {name for name in affected if is_kept(actions[name])}
    chosen = set(affected) - kept
    waiting = [actions[name] for name in chosen]
    for action in waiting:
        for parent in (actions[name] for name in action.dependencies if name not in chosen):
            if not isinstance(parent, Declaration) and is_needed(parent, action):
                chosen.add(parent.name)
                waiting.append(parent)

    def runnable(names: Set[str]) -> list[Action]:
        named = (each for each in graph.actions if each.name in names)
        return [each for each in named if not (each.disabled or isinstance(each, Declaration))]

    later = with_descendants(chosen & outdated, graph)
    return Rebuild(runnable(chosen - later), runnable(chosen & later), runnable(kept))


def is_code(path: str, graph: Graph) -> bool:
    """Whether a compile reads a file. A run's tasks may write other files, such as samples."""
    return (
        path in graph.source_map.files
        or path in (*MAIN_SETTINGS, PROJECT_FILE)
        or path.partition("/")[0] in ("definitions", "includes", "python", "sql", "tasks")
    )


def _is_sample_of(file: str, table: str) -> bool:
    stem = file.partition(".")[0]
    return stem.startswith(table[:-1]) if table.endswith("*") else stem == table
