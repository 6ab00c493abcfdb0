"""Pairs each table with the same action's table under another profile, and finds its key."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sqlbaton.engine.execution.jobs import settings_of
from sqlbaton.engine.requests.deferring import counterparts
from sqlbaton.engine.state.records import JobSettings
from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton_compiler.actions.increments import column_path
from sqlbaton_compiler.model.graph import (
    VALID_FROM,
    Action,
    Assertion,
    Graph,
    Operation,
    Relation,
    Target,
)

Key = Sequence[Sequence[str]]  # The path of each of its columns.


class Pair(NamedTuple):
    before: Target
    after: Target
    keys: Sequence[Key] = ()  # The first key that both tables have is used.
    settings: JobSettings = JobSettings()


def pairs_of(graph: Graph, other: Graph, names: Collection[str]) -> list[Pair]:
    """Pair the named actions' tables with those of `other`, the project under the base profile."""
    counterpart = counterparts(other)
    generated = defaultdict(list)
    for action in graph.actions:
        if isinstance(action, Assertion):
            generated[action.parent].append(action)
    return [
        Pair(
            Target(*theirs.target.path.within(other.project)),
            Target(*action.target.path.within(graph.project)),
            list(_keys_of(action, generated[action.target])),
            settings_of(action),
        )
        for action in graph.actions
        if action.name in names and _has_table(action) and (theirs := counterpart(action))
    ]


def _has_table(action: Action) -> bool:
    has_output = isinstance(action, Operation) and action.has_output
    return not action.disabled and (has_output or isinstance(action, Relation))


def _keys_of(action: Action, assertions: Sequence[Assertion]) -> Iterator[Key]:
    if isinstance(action, Relation) and action.snapshot:
        yield [*map(column_path, action.snapshot.unique_key), [VALID_FROM]]
    if isinstance(action, Relation) and action.increment and action.increment.unique_key:
        yield list(map(column_path, action.increment.unique_key))
    for assertion in assertions:
        for statement in parse_script(assertion.query).body:
            yield from _group_by_keys(statement)


def _group_by_keys(node: syntax.Node) -> Iterator[Key]:
    """Read the key of a generated `uniqueKey` assertion, which is its subquery's GROUP BY."""
    if not isinstance(node, syntax.Select):
        for child in syntax.children(node):
            yield from _group_by_keys(child)
    elif node.group:
        paths = [syntax.names_in(member) or () for member in node.group.members]
        if all(paths):
            yield [[name.text for name in path] for path in paths]
    elif node.source:
        yield from _group_by_keys(node.source)
