"""Finds the tables and routines that must exist before a project can run."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from sqlbaton_compiler.model.action_sql import SEPARATOR, scripts_of
from sqlbaton_compiler.model.graph import (
    Action,
    Declaration,
    Graph,
    Operation,
    PythonTask,
    Relation,
    Target,
)
from sqlbaton_compiler.model.selectors import reachable
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import Reference, references
from sqlbaton_compiler.sql.statements import ROW_CHANGES

Kind = Literal["table", "routine"]
_Key = tuple[Kind, Name]

_USES = {"READ", "CALL", "ALTER", *ROW_CHANGES}
_MAKES = {"CREATE", "LOAD", "RENAME"}
_DATASET = re.compile(r"\w+")
# This leaves out INFORMATION_SCHEMA's views, a string's placeholders, and anything like a path.
_TABLE = re.compile(r'(?!__\w+__$)[^./\\:*?"<>|%{}\[\]\x00-\x1f]*\*?')


@dataclass
class Need:
    target: Target
    kind: Kind
    sample: tuple[str, str]  # The dataset and the name under which samples/ holds it.
    used_in: dict[str, None] = field(default_factory=dict)  # Files, in order.
    is_certain: bool = False  # False if it is only declared, or only named in a string.
    # An incremental table in another project that this sample would wrongly seed.
    would_seed: Target | None = None

    @property
    def prefix(self) -> str | None:
        """For a wildcard, the prefix of its tables' names."""
        return self.target.name[:-1] if self.target.name.endswith("*") else None


def needs_of(graph: Graph, definition: Callable[[Need], str]) -> list[Need]:
    """List the needs. `definition` returns a needed routine's SQL, whose needs are added too."""
    return _Survey(graph, definition).needs()


class _Survey:
    def __init__(self, graph: Graph, definition: Callable[[Need], str]) -> None:
        self._graph = graph
        self._definition = definition
        self._actions = {each.name: each for each in graph.actions}
        self._parents = {each.name: each.dependencies for each in graph.actions}
        self._running = [each for each in graph.actions if not each.disabled]
        self._named = {
            each.name: [found for sql in scripts_of(each) for found in references(sql)]
            for each in self._running
        }
        self._makers: dict[_Key, list[Action]] = defaultdict(list)
        for action in self._running:
            for key in dict.fromkeys(self._made_by(action)):
                self._makers[key].append(action)
        self._needs: dict[_Key, Need] = {}

    def needs(self) -> list[Need]:
        for action in self._running:
            for key, is_certain in self._used_by(action):
                if self._must_exist(key, action):
                    self._add(key, action.file, is_certain)
        for action in self._running:
            name = self._own(action)
            is_known = any(
                (kind, name) in known
                for kind in ("table", "routine")
                for known in (self._needs, self._makers)
            )
            if isinstance(action, Declaration) and not is_known:
                self._add(("table", name), action.file, is_certain=False)
        self._place_seeds()
        return sorted(self._needs.values(), key=lambda need: (need.target, need.kind))

    def _add(self, key: _Key, file: str, is_certain: bool) -> None:
        kind, name = key
        if not (name.table and _DATASET.fullmatch(name.dataset) and _TABLE.fullmatch(name.table)):
            return
        is_new = key not in self._needs
        need = self._needs.setdefault(key, Need(Target(*name), kind, (name.dataset, name.table)))
        need.used_in[file] = None
        need.is_certain |= is_certain
        if is_new and kind == "routine":
            named = references(self._definition(need))
            made = {_key(each, name.project) for each in named if each.verb in _MAKES}
            for each in named:
                inner = _key(each, name.project)
                if inner and each.verb in _USES and inner not in self._makers and inner not in made:
                    self._add(inner, file, is_certain and not each.in_string)

    def _own(self, action: Action) -> Name:
        return action.target.path.within(self._graph.project)

    def _key_in(self, reference: Reference, action: Action) -> _Key | None:
        return _key(reference, self._graph.project, action.default_dataset)

    def _of_task(self, task: PythonTask, role: str) -> list[_Key]:
        names = task.tables.get(role, {}).values()
        return [("table", Name.parse(name).within(self._graph.project)) for name in names]

    def _made_by(self, action: Action) -> Iterator[_Key]:
        named = self._named[action.name]
        yield from filter(
            None, (self._key_in(each, action) for each in named if each.verb in _MAKES)
        )
        own = self._own(action)
        if isinstance(action, PythonTask):
            yield from self._of_task(action, "out")
        elif isinstance(action, Operation):
            # Assume that an operation creates its output, perhaps in dynamic SQL, unless it is seen
            # to change that table's rows.
            changed = (self._key_in(each, action) for each in named if each.verb in ROW_CHANGES)
            if action.has_output and ("table", own) not in changed:
                yield from (("table", own), ("routine", own))
        elif named or isinstance(action, Relation):
            yield "table", own

    def _used_by(self, action: Action) -> Iterator[tuple[_Key, bool]]:
        if isinstance(action, PythonTask):
            yield from ((key, True) for key in self._of_task(action, "src"))
        for each in self._named[action.name]:
            if each.verb in _USES and (key := self._key_in(each, action)):
                yield key, not each.in_string

    def _must_exist(self, key: _Key, user: Action) -> bool:
        """Whether the name must exist beforehand, because a first run has not created it yet."""
        kind, name = key
        if name.table.endswith("*"):
            matched = (made for _, made in self._makers if made[:2] == name[:2])
            is_built = any(made.table.startswith(name.table[:-1]) for made in matched)
            return not is_built or isinstance(self._actions.get(str(name)), Declaration)
        if isinstance(user, Relation) and (kind, name) == ("table", self._own(user)):
            return self._reads_itself_first(user)
        return all(self._runs_after(maker, user) for maker in self._makers.get(key, ()))

    def _reads_itself_first(self, table: Relation) -> bool:
        first = references(SEPARATOR.join([*table.build.pre_operations, table.build.query]))
        own = ("table", self._own(table))
        uses = [each for each in first if self._key_in(each, table) == own and not each.in_string]
        return bool(uses) and uses[0].verb in _USES

    def _runs_after(self, action: Action, other: Action) -> bool:
        """Whether `action` runs after `other`, which then reads what an earlier run wrote."""
        if action is other or action.name in other.dependencies:
            return False
        return other.name in reachable(action.dependencies, self._parents)

    def _place_seeds(self) -> None:
        """Match samples to the incremental tables that they seed, in any project or suffix."""
        seeded = {}
        for action in self._running:
            if isinstance(action, Relation) and action.keeps_rows():
                canonical = action.canonical_target.schema, action.canonical_target.name
                seeded[canonical] = seeded[action.target.schema, action.target.name] = action
        for (kind, name), need in self._needs.items():
            if kind == "table" and (table := seeded.get(need.sample)):
                if name == self._own(table):
                    need.sample = table.canonical_target.schema, table.canonical_target.name
                elif name != table.canonical_target.path.within(self._graph.project):
                    need.would_seed = table.target


def _key(reference: Reference, project: str, dataset: str = "") -> _Key | None:
    if reference.is_temporary or reference.kind not in ("table", "routine"):
        return None
    return reference.kind, reference.name.within(project, dataset)
