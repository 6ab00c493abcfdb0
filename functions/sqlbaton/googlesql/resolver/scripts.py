"""Resolves a whole script without running it. Every branch and every routine's body is followed."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlbaton.googlesql import statements, syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED, Catalog, open_table, unknown_routine
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton.googlesql.resolver import routines
from sqlbaton.googlesql.resolver.definitions import Definitions, alter_table, define_table
from sqlbaton.googlesql.resolver.names import row_of
from sqlbaton.googlesql.resolver.resolver import ERROR, SYSTEM_VARIABLES, Resolver
from sqlbaton.googlesql.types import BOOL, STRING, UNKNOWN, Type, struct_of


class Resolved(NamedTuple):
    """A statement, with its queries and expressions. A block has only those of its header."""

    statement: syntax.Node
    trees: list[tree.Node]


@dataclass
class Resolution:
    definitions: Definitions  # What the script creates, alters and drops, over the catalog.
    statements: list[Resolved] = field(default_factory=list)
    errors: list[QueryError] = field(default_factory=list)


def resolve_script(
    sql: str,
    catalog: Catalog,
    variables: Mapping[str, Type] | None = None,
    project: str = "",
    dataset: str = "",
) -> Resolution:
    """Resolve any text, as a job with those defaults. Errors come in the order of their places."""
    script = parse_script(sql)
    definitions = Definitions(catalog, False, project, dataset)
    script_resolver = _ScriptResolver(definitions, {**SYSTEM_VARIABLES, **(variables or {})}, sql)
    script_resolver.body(script.body)
    resolution = script_resolver.resolution
    resolution.errors = sorted(
        [*script.errors, *resolution.errors], key=lambda e: e.span.start if e.span else 0
    )
    return resolution


class _ScriptResolver:
    def __init__(self, definitions: Definitions, variables: dict[str, Type], sql: str) -> None:
        self._sql = sql
        self.resolution = Resolution(definitions)
        self._definitions = definitions
        self._variables = ChainMap({}, variables)

    def body(self, body: statements.Body) -> None:
        for statement in body:
            resolver = Resolver(self._definitions, self._variables)
            trees: list[tree.Node] = []
            self.resolution.statements.append(Resolved(statement, trees))
            try:
                trees += filter(None, self._statement(statement, resolver))
            except QueryError as error:
                resolver.errors.append(error.at(statement.span))
            except RecursionError:  # BigQuery allows deeper nesting than Python's stack does.
                self._allow_any_name()
            self.resolution.errors += resolver.errors

    @contextmanager
    def _block(self, variables: dict[str, Type]) -> Iterator[None]:
        outer, self._variables = self._variables, self._variables.new_child(variables)
        try:
            yield
        finally:
            self._variables = outer

    def _branch(self, body: statements.Body, variables: dict[str, Type] | None = None) -> None:
        with self._block(variables or {}), self._definitions.branch():
            self.body(body)

    def _allow_any_name(self) -> None:
        """After a statement that is not understood, any variable or temporary table may exist."""
        self._variables[UNLISTED] = UNKNOWN
        self._definitions.is_open = True

    def _statement(self, node: syntax.Node, resolver: Resolver) -> Iterator[tree.Node | None]:
        definitions = self._definitions
        match node:
            case syntax.Query():
                yield resolver.result(node)
            case (
                statements.Insert() | statements.Update() | statements.Delete() | statements.Merge()
            ):
                yield resolver.change(node)
            case statements.Truncate():
                definitions.table(node.path.parts)
            case statements.Create():
                yield from (resolver.expression(each) for each in node.options.values())
                yield define_table(node, resolver, definitions)
            case statements.CreateRoutine():
                yield self._routine(node, resolver)
            case statements.Alter():
                alter_table(node, resolver, definitions)
            case statements.Drop():
                definitions.drop(node)
            case statements.Other():
                yield resolver.result(node.query) if node.query else None
                if node.loads:
                    definitions.define(node.loads.parts, open_table(str(node.loads)))
            case statements.Invalid() | syntax.Unread():
                self._allow_any_name()
            case statements.Declare() | statements.Set():
                yield self._assignment(node, resolver)
            case _:
                yield from self._control(node, resolver)

    def _control(self, node: syntax.Node, resolver: Resolver) -> Iterator[tree.Node | None]:
        match node:
            case statements.Block():
                with self._block({}):
                    self.body(node.body)
                self._branch(node.handler or (), {"@@error": ERROR})
            case statements.If():
                for condition, body in node.branches:
                    yield resolver.expression(condition, BOOL, "The condition")
                    self._branch(body)
                self._branch(node.otherwise)
            case statements.Loop():
                if node.while_:
                    yield resolver.expression(node.while_, BOOL, "The condition")
                self._branch(node.body)
                if node.until:
                    yield resolver.expression(node.until, BOOL, "The condition")
            case statements.For():
                yield (query := resolver.result(node.query))
                row = row_of([(column.name, column.value) for column in query.columns], node.span)
                self._branch(node.body, {node.name.text.lower(): row.type})
            case statements.Raise() if node.message:
                yield resolver.expression(node.message, STRING, "The message")
            case statements.Assert():
                yield resolver.expression(node.condition.node, BOOL, "The condition")
            case statements.CallProcedure():
                yield from self._call(node, resolver)
            case statements.Execute():
                yield resolver.expression(node.sql, STRING, "The SQL of EXECUTE IMMEDIATE")
                yield from (resolver.expression(each.value) for each in node.using)
                self._types_of(node.into)
                if "ADD COLUMN" in self._sql.upper():
                    self._definitions.allow_more_columns()
                self._definitions.is_open = True

    def _types_of(self, names: Sequence[syntax.Name]) -> list[Type]:
        for name in names:
            key = name.text.lower()
            if key not in self._variables and key[0] != "@" and UNLISTED not in self._variables:
                raise QueryError(f"Undeclared variable: {name.text}", Code.UNKNOWN_NAME, name.span)
        return [self._variables.get(name.text.lower(), UNKNOWN) for name in names]

    def _assignment(
        self, node: statements.Declare | statements.Set, resolver: Resolver
    ) -> tree.Node | None:
        if isinstance(node, statements.Set):
            if node.names[0].text.lower() == "@@dataset_id":  # A bare name may now be any table.
                self._definitions.is_open = True
            types = self._types_of(node.names)
            wanted = struct_of(("", each) for each in types) if node.unpacks else types[0]
            return resolver.expression(node.value, wanted, f"The value for {node.names[0].text}")
        type = resolver.type(node.type) if node.type else None
        value = (
            resolver.expression(node.default, type, f"The default of {node.names[0].text}")
            if node.default
            else None
        )
        for name in node.names:
            if name.text.lower() in self._variables:
                resolver.scope.fail(
                    f"Variable '{name.text}' redeclaration", Code.DUPLICATE_NAME, name.span
                )
            self._variables[name.text.lower()] = type or (value.type if value else UNKNOWN)
        return value

    def _routine(self, node: statements.CreateRoutine, resolver: Resolver) -> tree.Node | None:
        routine, body = resolver.routine(node), node.body.node if node.body else None
        checker = Resolver(self._definitions, SYSTEM_VARIABLES)
        resolved = checker.function_body(routine, body) if body else None
        resolver.errors += checker.errors
        # A faulty body is reported here, and not again at each call.
        defined = unknown_routine(routine.name) if checker.errors else routine
        self._definitions.define(node.head.path.parts, defined, node.head.is_temporary)
        if isinstance(body, statements.Block):
            parameters = {each.name.lower(): each.type or UNKNOWN for each in routine.parameters}
            # The caller may have made any temporary table.
            definitions = Definitions(self._definitions, True, *self._definitions.defaults)
            script_resolver = _ScriptResolver(
                definitions, {**SYSTEM_VARIABLES, **parameters}, self._sql
            )
            script_resolver.body((body,))
            self.resolution.statements += script_resolver.resolution.statements
            resolver.errors += script_resolver.resolution.errors
        return resolved

    def _call(self, node: statements.CallProcedure, resolver: Resolver) -> Iterator[tree.Node]:
        procedure = self._definitions.routine(node.path.parts)
        self._definitions.is_open = True
        if procedure is None and node.path.parts[0].upper() not in ("BQ", "ML", "AI"):
            raise QueryError(
                f"Procedure not found: {node.path}", Code.UNKNOWN_FUNCTION, node.path.span
            )
        if procedure is None or not procedure.kind:
            yield from map(
                resolver.expression, (*node.arguments, *(each.value for each in node.named))
            )
            return
        routines.expect_kind(procedure, "PROCEDURE")
        for parameter, argument in routines.in_order(procedure, node.arguments, node.named):
            type = parameter.type if parameter.mode != "OUT" else None
            yield resolver.expression(argument, type, f"Argument {parameter.name}")
