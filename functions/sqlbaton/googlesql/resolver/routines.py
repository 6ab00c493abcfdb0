"""Calls of the routines that users create. The body of a SQL routine is resolved for each call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import Parameter, Routine
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.parser.scripts import parse_expression
from sqlbaton.googlesql.resolver.aggregates import add_aggregation
from sqlbaton.googlesql.resolver.coercion import settle
from sqlbaton.googlesql.resolver.scopes import Scope
from sqlbaton.googlesql.tree import Column, Expression
from sqlbaton.googlesql.types import UNKNOWN


def in_order(
    routine: Routine, arguments: Sequence[syntax.Node], named: Sequence[syntax.Item]
) -> list[tuple[Parameter, syntax.Node]]:
    """Pair each parameter with its argument."""
    parameters = routine.parameters
    by_name = {each.alias.text.lower(): each.value for each in named if each.alias}
    rest = (parameter.name.lower() for parameter in parameters[len(arguments) :])
    given = [*arguments, *(by_name[name] for name in rest if name in by_name)]
    if not len(given) == len(arguments) + len(named) == len(parameters):
        message = f"{routine.kind.capitalize()} {routine.name} takes {len(parameters)} arguments"
        raise QueryError(message, Code.NO_SIGNATURE)
    return list(zip(parameters, given, strict=True))


def argument(routine: Routine, parameter: Parameter, node: syntax.Node, scope: Scope) -> Column:
    value, place = scope.value(node), f"Argument {parameter.name} of {routine.name}"
    typed = scope.coerced(value, parameter.type, place) if parameter.type else settle(value)
    return Column(parameter.name, parameter.type or typed.type, typed.span, [typed])


def expect_kind(routine: Routine, *kinds: str) -> None:
    if routine.kind not in kinds:
        message = f"{routine.name} is a {routine.kind.lower()}, not a {kinds[0].lower()}"
        raise QueryError(message, Code.UNKNOWN_FUNCTION)


@contextmanager
def body_scope(
    routine: Routine, locals: Sequence[Column], use: Span, caller: Scope
) -> Iterator[Scope]:
    """The scope of a routine's body. Its errors are reported where the routine is used."""
    if any(each is routine for each in caller.context.callers):
        raise QueryError(f"Function {routine.name} cannot call itself", Code.INVALID_RECURSION)
    system = {name: type for name, type in caller.context.variables.items() if name[:2] == "@@"}
    callers = (*caller.context.callers, routine)
    context = replace(caller.context, variables=system, errors=[], callers=callers)
    try:
        yield Scope(context, locals={each.name.lower(): each for each in locals})
    except QueryError as error:
        context.errors.append(error)
    for each in context.errors:
        caller.report(each.inside(f"function {routine.name}", use))


def result_of(routine: Routine, body: syntax.Node, scope: Scope) -> Expression:
    return (
        scope.typed(body, routine.returns, "Its result")
        if routine.returns
        else settle(scope.value(body))
    )


def call(routine: Routine, node: syntax.Call, is_safe: bool, scope: Scope) -> Expression:
    expect_kind(routine, "FUNCTION", "AGGREGATE FUNCTION")
    pairs = in_order(routine, node.arguments, node.named)
    if routine.kind == "AGGREGATE FUNCTION":

        def aggregate(inner: Scope) -> tree.Call:
            operands = tuple(argument(routine, *pair, inner).value for pair in pairs)
            return tree.Call(node.span, routine.returns or UNKNOWN, operands, name=routine.name)

        return add_aggregation(node, scope, aggregate)
    parameters = tuple(argument(routine, *pair, scope) for pair in pairs)
    body = None
    if routine.language == "SQL":
        with body_scope(routine, parameters, node.span, scope) as inner:
            body = result_of(routine, parse_expression(routine.body), inner)
    return tree.RoutineCall(
        node.span,
        routine.returns or (body.type if body else UNKNOWN),
        tuple(each.value for each in parameters),
        routine=routine,
        parameters=parameters,
        body=body,
        is_safe=is_safe,
    )
