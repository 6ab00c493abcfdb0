"""What each name means at one place in a statement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import reduce
from typing import Any, NamedTuple

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED, Catalog, Routine
from sqlbaton.googlesql.errors import CURSOR, Code, QueryError, Span
from sqlbaton.googlesql.resolver import names
from sqlbaton.googlesql.resolver.coercion import coerce
from sqlbaton.googlesql.resolver.names import Names
from sqlbaton.googlesql.syntax import Name
from sqlbaton.googlesql.tree import Column, Expression
from sqlbaton.googlesql.types import BOOL, UNKNOWN, Type
from sqlbaton_compiler.model.errors import did_you_mean

Rules = Mapping[type, Callable[[Any, "Scope"], Expression]]
_MOST_SUGGESTIONS = 100  # In one statement. Each compares a name with every column.


class Rows(NamedTuple):
    """A relation, and what the SQL calls its columns."""

    relation: tree.Relation
    names: Names


class Stage(IntEnum):
    """When an item of a SELECT list is computed, if a later clause refers to it."""

    BEFORE_HAVING = 0
    BEFORE_WINDOWS = 1
    BEFORE_QUALIFY = 2
    BEFORE_ORDER = 3


@dataclass
class Aggregations:
    """Collects the aggregate and window calls of one query. Each becomes a column."""

    aggregates: list[Column] = field(default_factory=list)
    windows: list[Column] = field(default_factory=list)
    named_windows: dict[str, syntax.Window] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    """What all the scopes of one statement share."""

    catalog: Catalog
    variables: Mapping[str, Type]  # By name in lower case. UNLISTED stands for any other.
    rules: Rules
    query: Callable[[syntax.Query, "Scope"], tree.Query]
    errors: list[QueryError] = field(default_factory=list)
    callers: tuple[Routine, ...] = ()  # The routines whose bodies are being resolved.


@dataclass(slots=True)
class Scope:
    context: Context
    outer: "Scope | None" = None
    names: Names = field(default_factory=Names)
    tables: Mapping[str, tree.CommonTable] = field(default_factory=dict)
    locals: Mapping[str, Column] = field(default_factory=dict)
    # Finds an item of the SELECT list by its alias, which hides a column.
    alias: Callable[[Name, "Scope"], Expression | None] | None = None
    stage: Stage = Stage.BEFORE_ORDER
    aggregations: Aggregations | None = None
    # The end of the message that refuses such a call, as "in GROUP BY". Empty if it is allowed.
    no_aggregates: str = "here"
    no_windows: str = "here"
    is_in_aggregate: bool = False
    correlated: list[Expression] | None = None  # Set in the outermost scope of a subquery.

    def value(self, node: syntax.Node) -> Expression:
        try:
            return self.context.rules[type(node)](node, self)
        except QueryError as error:
            return self.report(error.at(node.span))

    def typed(self, node: syntax.Node, type: Type, place: str) -> Expression:
        return self.coerced(self.value(node), type, place)

    def condition(self, node: syntax.Node, place: str) -> Expression:
        return self.typed(node, BOOL, place)

    def coerced(self, value: Expression, type: Type, place: str) -> Expression:
        try:
            return coerce(value, type, place)
        except QueryError as error:
            return self.report(error)

    def query(self, node: syntax.Query) -> tree.Query:
        return self.context.query(node, self)

    def report(self, error: QueryError) -> Expression:
        """Record an error, and return a placeholder for the faulty expression."""
        assert error.span
        recent = ((each.span, each.message) for each in self.context.errors[-20:])
        if (error.span, error.message) not in recent:
            self.context.errors.append(error)
        return tree.Unknown(error.span, UNKNOWN)

    def fail(self, message: str, code: Code, span: Span, fix: str = "") -> Expression:
        return self.report(QueryError(message, code, span, fix))

    def over(self, names: Names, clause: str = "") -> "Scope":
        """The scope of a clause that looks at one row at a time."""
        place = f"in {clause}" if clause else "here"
        return Scope(self.context, self, names, self.tables, no_aggregates=place, no_windows=place)

    def but(self, **changes: Any) -> "Scope":
        return replace(self, **changes)

    def outward(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def find(
        self, path: Sequence[Name], may_guess: bool = True
    ) -> tuple[Expression, Sequence[Name]] | None:
        """Resolve the start of a path in the innermost scope that has it. Also return the rest.

        A table with unknown columns might hold any name, and so hide an outer scope's.
        """
        guesses: list[Expression] = []
        crossed: list[Expression] | None = None  # The correlated values of the subquery just left.
        for scope in self.outward():
            try:
                if found := scope._find_outside(path, guesses, crossed):
                    return found
            except QueryError:
                if not guesses:
                    raise
                return names.one_of(guesses), ()
            if may_guess:
                found_here = scope.names.guesses(path)
                guesses += [g if crossed is None else _correlated(g, (), [])[0] for g in found_here]
            crossed = crossed if scope.correlated is None else scope.correlated
        key, variables = path[0].text.lower(), self.context.variables
        if key in variables or (may_guess and UNLISTED in variables):
            variable = tree.Variable(path[0].span, variables.get(key, UNKNOWN), name=key)
            return (names.one_of([*guesses, variable]), ()) if guesses else (variable, path[1:])
        return (names.one_of(guesses), ()) if guesses else None

    def resolve(self, path: Sequence[Name]) -> Expression:
        if found := self.find(path, may_guess=path[0].text != CURSOR):
            return reduce(names.field, found[1], found[0])
        known: list[tuple[str, object]] = []
        suggests = len(self.context.errors) < _MOST_SUGGESTIONS or path[0].text == CURSOR
        for scope in self.outward() if suggests else ():
            known += [(name, local.type) for name, local in scope.locals.items()]
            known += [*scope.names.types, *((each.name, "") for each in scope.names.ranges)]
        known += [each for each in self.context.variables.items() if each[0][0] != "@"]
        name = path[0]
        advice = did_you_mean(name.text, (each for each, _ in known), "")
        error = QueryError(f"Unrecognized name: {name.text}", Code.UNKNOWN_NAME, name.span, advice)
        raise error.among(known)

    def _find_outside(
        self, path: Sequence[Name], guesses: list[Expression], crossed: list[Expression] | None
    ) -> tuple[Expression, Sequence[Name]] | None:
        """Look in this scope. `guesses` holds what the name might mean in the inner scopes."""
        if not (found := self._find_here(path)):
            return None
        value, rest = found
        is_sure = not guesses or (len(path) > 1 and self.names.find_range(path))
        if crossed is not None and not isinstance(value, tree.Local):
            value, rest = _correlated(value, rest, crossed if is_sure else [])
        return (value, rest) if is_sure else (names.one_of([*guesses, value]), ())

    def _find_here(self, path: Sequence[Name]) -> tuple[Expression, Sequence[Name]] | None:
        head = path[0]
        if self.locals and (local := self.locals.get(head.text.lower())):
            return tree.Local(head.span, local.type, column=local), path[1:]
        is_qualified = self.alias and len(path) > 1 and self.names.find_range(path)
        if self.alias and not is_qualified and (item := self.alias(head, self)):
            return item, path[1:]
        return self.names.find(path) if self.names.entries or self.names.ranges else None


def _correlated(
    value: Expression, rest: Sequence[Name], operands: list[Expression]
) -> tuple[Expression, Sequence[Name]]:
    """Mark a value as correlated. Read its fields first, as the outer query may group by one."""
    while rest and value.type.kind != "ARRAY":
        value, rest = names.field(value, rest[0]), rest[1:]
    operands.append(tree.Correlated(value.span, value.type, (value,)))
    return operands[-1], rest
