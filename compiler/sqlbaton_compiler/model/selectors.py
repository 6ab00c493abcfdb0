"""The one selector syntax of flags, schedules and the API.

orders   shop.orders   proj.shop.*   tag:daily   group:sales   path:definitions/outputs   +orders+
type:view   changed:main   affected:main   tag:daily&tag:finance   assertions:+tag:daily
+(tag:daily&tag:finance)
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from fnmatch import translate
from functools import cache, cached_property
from posixpath import normpath
from typing import Protocol

from sqlbaton_compiler.model.errors import MAX_COMPARISONS, UsageError, did_you_mean
from sqlbaton_compiler.model.graph import Action, BaseAction, Target, type_of
from sqlbaton_compiler.model.selector_syntax import Part, parts_of

_METHODS = ("tag", "group", "type")
# The types that a config spells differently from the name that a run shows.
_TYPE_WORDS = {
    "incremental table": "incremental",
    "operation": "operations",
    "python task": "python",
}
_ALL_TYPES = (
    "table",
    "view",
    "materialized_view",
    "snapshot",
    "assertion",
    "declaration",
    *_TYPE_WORDS.values(),
)


class Selectable(Protocol):
    """What a release keeps of an action for selectors."""

    @property
    def type(self) -> str: ...
    @property
    def target(self) -> Target: ...
    @property
    def canonical_target(self) -> Target: ...
    @property
    def file(self) -> str: ...
    @property
    def tags(self) -> Sequence[str]: ...
    @property
    def task(self) -> str: ...
    @property
    def group(self) -> str: ...
    @property
    def dependencies(self) -> Sequence[str]: ...


class NoMatch(UsageError):
    """A selector is valid, but matches nothing."""

    def __init__(self, field: str, term: str, fix: str) -> None:
        super().__init__(field, f'No action matches "{term}".', fix, code="no-match")
        self.term = term


class Selector:
    """Matches selectors against one graph, and returns sets of action names."""

    def __init__(
        self,
        actions: Iterable[Action | Selectable],
        changed: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._changed = changed or {}
        self._comparisons = 0  # How many names have been compared to make suggestions.
        self._listed = actions
        self._sorted_keys: dict[str, tuple[list[str], list[str]]] = {}

    def select(self, include: Sequence[str], exclude: Sequence[str] = ()) -> set[str]:
        """Return what any of `include` matches, or everything if it is empty, less `exclude`."""
        chosen = self.require(include, "actions") if include else set(self._actions)
        return chosen - self.require(exclude, "exclude")

    def require(self, selectors: Iterable[str], field: str) -> set[str]:
        """Return what the selectors match. Each must match something; errors blame `field`."""
        return set().union(*(self._required(selector, field) for selector in selectors))

    def _required(self, selector: str, field: str) -> set[str]:
        whole = Part.parse(selector)
        if whole.group:
            return self._extended(self._intersection(whole.group, field), whole)
        return self._intersection(selector, field)

    def _intersection(self, selector: str, field: str) -> set[str]:
        parts, whole = parts_of(selector), Part.parse(selector)
        method, pattern = _method_of(whole.term)
        if pattern in self._indexes[method] or not all(part.term for part in parts):  # As in R&D.
            parts = [whole]
        found = set.intersection(*(self._selected(part, field) for part in parts))
        # It is not a mistake if nothing has changed, or if a table has no assertion.
        if not found and not any(part.comparison or part.assertions for part in parts):
            fix = "No action matches both sides." if parts[1:] else "The project has none."
            raise NoMatch(field, selector.strip(), fix)
        return found

    def _selected(self, part: Part, field: str) -> set[str]:
        if part.comparison and part.comparison.key in self._changed:
            found = set(self._changed[part.comparison.key])
        else:
            found = self._matching(part.term, field)
        return self._extended(found, part)

    def _extended(self, found: set[str], part: Part) -> set[str]:
        """Apply a part's `+` and `assertions:` to the actions that its term matches."""
        above = reachable(found, self._parents) if part.ancestors else set()
        below = reachable(found, self._children) if part.descendants else set()
        found |= above | below
        if part.assertions:
            near = found.union(*(self._children.get(name, ()) for name in found))
            return {name for name in near if _type_of(self._actions[name]) == "assertion"}
        return found

    def _matching(self, term: str, field: str) -> set[str]:
        method, pattern = _method_of(term)
        index = self._indexes[method]
        if "*" in pattern:
            found = {name for key in self._keys_like(method, pattern) for name in index[key]}
        elif method == "name" and pattern in self._indexes["task"]:
            found = set(self._indexes["task"][pattern])  # Another task's table may have the name.
        else:
            found = set(index.get(pattern, ()))
            if method == "name" and len(found) > 1:
                choices = ", ".join(sorted(found))
                raise UsageError(
                    field,
                    f'"{term}" is ambiguous.',
                    f"Name one of {choices}.",
                    code="ambiguous-selector",
                )
        if not found and not (method == "type" and pattern in _ALL_TYPES):
            advice = "Select by name, dataset.name, tag:, type:, group: or path:, or with *."
            self._comparisons += len(index)
            known = (key if method == "name" else f"{method}:{key}" for key in index)
            is_affordable = self._comparisons < MAX_COMPARISONS + len(index)
            fix = did_you_mean(term, known, advice) if is_affordable else advice
            raise NoMatch(field, term, fix)
        return found

    def _keys_like(self, method: str, pattern: str) -> Iterator[str]:
        """Match a pattern with stars. Only keys with its start, or with its end, are tried."""
        if method not in self._sorted_keys:
            keys = self._indexes[method]
            self._sorted_keys[method] = sorted(keys), sorted(keys, key=lambda key: key[::-1])
        by_start, by_end = self._sorted_keys[method]
        start, end = pattern.partition("*")[0], pattern.rpartition("*")[2]
        if len(start) >= len(end):
            candidates = _run_of(by_start, start, lambda key: key[: len(start)])
        else:
            candidates = _run_of(by_end, end[::-1], lambda key: key[::-1][: len(end)])
        only_stars = pattern.replace("[", "[[]").replace("?", "[?]")
        return filter(re.compile(translate(only_stars)).match, candidates)

    @cached_property
    def _actions(self) -> dict[str, Action | Selectable]:
        return {str(action.target): action for action in self._listed}

    @cached_property
    def _indexes(self) -> dict[str, dict[str, list[str]]]:
        indexes: dict[str, dict[str, list[str]]] = {
            method: defaultdict(list) for method in ("name", "task", "path", *_METHODS)
        }
        for name, action in self._actions.items():
            for key in _spellings(action.target) | _spellings(action.canonical_target):
                indexes["name"][key].append(name)
            if action.task:
                indexes["task"][action.task].append(name)
                indexes["name"][action.task].append(name)
            if action.group:
                indexes["group"][action.group].append(name)
            for word in type_words(_type_of(action)):
                indexes["type"][word].append(name)
            for tag in action.tags:
                indexes["tag"][tag].append(name)
            parts = action.file.split("/")
            for depth in range(len(parts)):
                indexes["path"]["/".join(parts[: depth + 1])].append(name)
        return indexes

    @cached_property
    def _parents(self) -> dict[str, Sequence[str]]:
        return {name: action.dependencies for name, action in self._actions.items()}

    @cached_property
    def _children(self) -> Mapping[str, Sequence[str]]:
        return reversed_edges(self._parents)


def selectors_for(
    actions: Iterable[str], tags: Iterable[str], ancestors: bool = False, descendants: bool = False
) -> tuple[str, ...]:
    """Turn Dataform's --actions, --tags and two --include flags into selectors."""
    selectors = [*actions, *(f"tag:{tag}" for tag in tags)]
    if ancestors or descendants:
        selectors = [_grouped(selector) for selector in selectors]
    if ancestors:
        selectors = ["+" + selector.removeprefix("+") for selector in selectors]
    if descendants:
        selectors = [selector.removesuffix("+") + "+" for selector in selectors]
    return tuple(selectors)


def _grouped(selector: str) -> str:
    """Add brackets if a `+` would otherwise apply to only a part of the selector."""
    whole = Part.parse(selector)
    return (
        f"({selector})" if ("&" in selector or whole.assertions) and not whole.group else selector
    )


def selectors_of(names: Set[str], children: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """Select exactly these actions, using NAME+ if all of NAME's descendants are among them."""
    below = reachable(names, children)
    parents = reversed_edges({name: children.get(name, ()) for name in below})
    whole = names - reachable(below - names, parents)
    return tuple(
        f"{name}+" if name in whole else name
        for name in sorted(names)
        if whole.isdisjoint(parents.get(name, ()))
    )


def reachable(starts: Iterable[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    """Return the starts and every name that edges lead to from them."""
    seen = set(starts)
    frontier = list(seen)
    while frontier:
        fresh = [name for name in edges.get(frontier.pop(), ()) if name not in seen]
        seen.update(fresh)
        frontier += fresh
    return seen


def reversed_edges(edges: Mapping[str, Sequence[str]]) -> Mapping[str, Sequence[str]]:
    """Turn each action's parents into each action's children."""
    turned = defaultdict(list)
    for name, others in edges.items():
        for other in others:
            turned[other].append(name)
    return turned


def _type_of(action: Action | Selectable) -> str:
    return type_of(action) if isinstance(action, BaseAction) else action.type


@cache
def type_words(type: str) -> set[str]:
    """Return the words that select a type. A materialized view is also a view, as in its config."""
    broader = ["view"] if type == "materialized view" else []
    return {type.replace(" ", "_"), _TYPE_WORDS.get(type, type), *broader}


def _method_of(term: str) -> tuple[str, str]:
    if ":" in term and term.partition(":")[0] in _METHODS:
        method, _, pattern = term.partition(":")
        return method, pattern
    if term.startswith("path:"):
        return "path", normpath(term.removeprefix("path:").replace("\\", "/"))
    return "name", term


def _spellings(target: Target) -> set[str]:
    return {target.name, f"{target.schema}.{target.name}", str(target)}


def _run_of(keys: list[str], wanted: str, part: Callable[[str], str]) -> list[str]:
    """Return the keys whose part is the wanted one. The keys must be sorted by that part."""
    return keys[bisect_left(keys, wanted, key=part) : bisect_right(keys, wanted, key=part)]
