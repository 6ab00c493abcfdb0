"""Translates what a workflow selects into SQLBaton's selectors."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from sqlbaton.importer.resources import Invocation, Table
from sqlbaton_compiler.model.errors import UsageError
from sqlbaton_compiler.model.graph import Action, Declaration, Foreign, Graph, is_table
from sqlbaton_compiler.model.schedules import is_whole_name
from sqlbaton_compiler.model.selectors import Selector, reachable, reversed_edges, selectors_for


@dataclass
class Selection:
    actions: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()  # The actions that only Dataform can run.
    is_empty: bool = False  # Needed because empty `actions` means every action.
    unmatched: list[str] = field(default_factory=list)
    spelled_out: list[str] = field(default_factory=list)  # Tags that no selector expresses.
    added: list[str] = field(default_factory=list)  # Dependencies whose dependents run too.


def unchecked_selection(invocation: Invocation) -> Selection:
    """Write the selectors when there is no compiled project to check them against."""
    names = (str(table) for table in invocation.included_targets)
    return Selection(_with_signs(names, invocation.included_tags, invocation))


def whole_name(table: Table) -> str | None:
    return str(table) if is_whole_name(str(table)) else None


class Catalogue:
    """The actions of the project under one profile."""

    def __init__(self, graph: Graph) -> None:
        self.project = graph.project
        self.actions = {action.name: action for action in graph.actions}
        self.parents = {name: action.dependencies for name, action in self.actions.items()}
        self.children = reversed_edges(self.parents)
        self._selector = Selector(graph.actions)
        self.by_table: dict[str, list[Action]] = {}
        for action in graph.actions:
            for name in {action.target.name, action.canonical_target.name}:
                self.by_table.setdefault(name, []).append(action)

    def select(self, *selectors: str) -> set[str]:
        try:
            return self._selector.require(selectors, "actions")
        except UsageError:
            return set()

    def can_run(self, names: Iterable[str]) -> set[str]:
        return {name for name in names if not isinstance(self.actions[name], Declaration)}


class Translator:
    """Writes selectors for the project under one profile, `own`.

    `plain` is the project with no profile. A selector should also match in each of `others`.
    """

    def __init__(
        self, own: Catalogue, plain: Catalogue | None, others: Sequence[Catalogue]
    ) -> None:
        self._own = own
        self._plain = plain
        self._others = others

    def selection(self, invocation: Invocation) -> Selection:
        own, selection = self._own, Selection()
        chosen = set(own.actions)
        if invocation.included_targets or invocation.included_tags:
            names, tags = self._named(invocation, selection)
            selection.actions = _with_signs(map(self._spelling, names), tags, invocation)
            if (
                invocation.transitive_dependencies_included
                and invocation.transitive_dependents_included
            ):
                selection.added = [self._spelling(name) for name in self._extra_roots(selection)]
                selection.actions += selectors_for(selection.added, (), descendants=True)
            chosen = own.select(*selection.actions)
        foreign = [
            name
            for name in sorted(chosen)
            if isinstance(action := own.actions[name], Foreign) and not action.disabled
        ]
        selection.exclude = tuple(map(self._spelling, foreign))
        selection.is_empty = not own.can_run(chosen).difference(foreign)
        return selection

    def watched(self, table: Table) -> str | None:
        """A trigger names a table as BigQuery does, so no override applies to the name."""
        whole = table.within(self._own.project)
        action = self._own.actions.get(str(whole))
        if action and table.name:
            return self._spelling(action.name) if is_table(action) else None
        return whole_name(whole)

    def _named(self, invocation: Invocation, selection: Selection) -> tuple[list[str], list[str]]:
        """Return the actions to select by name, and the tags."""
        names, tags = [], []
        for table in invocation.included_targets:
            if name := self._find(table):
                names.append(name)
            else:
                selection.unmatched.append(f'the action "{table}"')
        for tag in dict.fromkeys(invocation.included_tags):
            tagged = {name for name, action in self._own.actions.items() if tag in action.tags}
            if not tagged:
                selection.unmatched.append(f'the tag "{tag}"')
            elif not set(tag) & set("*+&") and self._own.select(f"tag:{tag}") == tagged:
                tags.append(tag)
            else:
                selection.spelled_out.append(tag)
                names += sorted(tagged)
        return list(dict.fromkeys(names)), tags

    def _find(self, table: Table) -> str | None:
        """Find an action by its final name, or by its name before the release's overrides."""
        candidates = self._own.by_table.get(table.name, [])
        built = [each for each in candidates if _fits(table, *each.target.path)]
        canonical = [each for each in candidates if _fits(table, *each.canonical_target.path)]
        found = built or canonical or list(self._by_file(table))
        return found[0].name if len(found) == 1 else None

    def _by_file(self, table: Table) -> Iterator[Action]:
        """Find an action by its name under no profile.

        SQLBaton's canonical target includes the profile's project and dataset, and Dataform's does
        not.
        """
        for plain in self._plain.by_table.get(table.name, []) if self._plain else []:
            if _fits(table, *plain.canonical_target.path):
                namesakes = self._own.by_table.get(plain.canonical_target.name, [])
                yield from (each for each in namesakes if each.file == plain.file)

    def _extra_roots(self, selection: Selection) -> Iterator[str]:
        """Yield the dependencies whose dependents `+name+` would leave out.

        Dataform adds the dependencies first, and then the dependents of those too.
        """
        own = self._own
        covered = own.select(*selection.actions)
        upstream = own.can_run(own.select(*(each.removesuffix("+") for each in selection.actions)))
        for name in sorted(upstream):
            if not upstream.intersection(own.parents[name]):
                below = reachable([name], own.children)
                if not below <= covered:
                    covered |= below
                    yield name

    def _spelling(self, name: str) -> str:
        """Prefer a name that matches under every profile, so that no compile warns about it."""
        target = self._own.actions[name].canonical_target
        for spelling in (f"{target.schema}.{target.name}", target.name):
            if self._own.select(spelling) == {name} and all(
                other.select(spelling) for other in self._others
            ):
                return spelling
        return name


def _fits(table: Table, database: str, schema: str, name: str) -> bool:
    return table.name == name and table.schema in ("", schema) and table.database in ("", database)


def _with_signs(
    names: Iterable[str], tags: Iterable[str], invocation: Invocation
) -> tuple[str, ...]:
    return selectors_for(
        names,
        tags,
        ancestors=invocation.transitive_dependencies_included,
        descendants=invocation.transitive_dependents_included,
    )
