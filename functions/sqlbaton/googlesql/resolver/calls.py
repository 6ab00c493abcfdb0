"""Finds the function that a call means."""

from collections.abc import Sequence

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.functions import OPEN_NAMESPACES, Function, function_named, function_names
from sqlbaton.googlesql.resolver import date_parts, routines
from sqlbaton.googlesql.resolver.aggregates import add_aggregation, built_in_aggregation
from sqlbaton.googlesql.resolver.operators import comparable_type, concatenation
from sqlbaton.googlesql.resolver.overloads import no_signature, resolve_call
from sqlbaton.googlesql.resolver.scopes import Rules, Scope
from sqlbaton.googlesql.tree import Expression
from sqlbaton.googlesql.types import UNKNOWN
from sqlbaton_compiler.model.errors import did_you_mean


def unknown_function(path: Sequence[str]) -> QueryError:
    name = ".".join(path)
    advice = did_you_mean(name, function_names(), "").replace('"', "")
    is_built_in = len(path) == 1 or advice.upper().startswith(f"DID YOU MEAN {path[0].upper()}.")
    advice = advice if is_built_in else "Run the action that creates it."
    return QueryError(f"Function not found: {name}", Code.UNKNOWN_FUNCTION, fix=advice)


def open_feature(path: Sequence[str]) -> str:
    """What a message calls a function in one of OPEN_NAMESPACES. Empty for any other function."""
    name = ".".join(path).upper()
    if len(path) != 2 or path[0].upper() not in OPEN_NAMESPACES:
        return ""
    return f"BigQuery ML ({name})" if name[:3] in ("ML.", "AI.") else f"the function {name}"


def _call(node: syntax.Call, scope: Scope) -> Expression:
    path = node.path.parts
    is_safe = len(path) > 1 and path[0].upper() == "SAFE"
    path = path[is_safe:]
    function = function_named(".".join(path).upper())
    if feature := node.unread or open_feature(path):
        return _unknown(node, feature, scope)
    if function and function.folds_rows:
        if is_safe:
            return _unknown(node, f"SAFE. before {function.name}", scope)
        return built_in_aggregation(function, node, scope)
    # A temporary function may have the name of a built-in one that is newer than the script.
    routine = scope.context.catalog.routine(path) if len(path) == 1 or not function else None
    if routine and not routine.kind:
        return _unknown(node, f"the function {routine.name}", scope)
    if routine and routine.kind == "AGGREGATE FUNCTION":
        return routines.call(routine, node, is_safe, scope)
    if not routine and (not function or "table" in function.qualities):
        name = node.path.names[-len(path) :][0] if is_safe else node.path
        scope.report(unknown_function(path).at(Span(name.span.start, node.path.span.end)))
        return _unknown(node, "", scope, checks_arguments=False)
    if any((node.over, node.distinct, node.nulls, node.order, node.limit, node.having, node.where)):
        what = "an OVER clause" if node.over else "the clauses of an aggregate function"
        raise QueryError(f"Function {node.path} does not support {what}", Code.INVALID_ARGUMENT)
    if routine:
        return routines.call(routine, node, is_safe, scope)
    assert function
    result = _scalar(function, node, scope)
    result.is_safe = is_safe
    return result


def _scalar(function: Function, node: syntax.Call, scope: Scope) -> tree.Call:
    arguments = [
        date_parts.word(each) if at == function.word_at else scope.value(each)
        for at, each in enumerate(node.arguments)
    ]
    named = {each.alias.text.lower(): scope.value(each.value) for each in node.named if each.alias}
    if function.name == "CONCAT" and not named:
        return concatenation(node.span, arguments)
    if function.name in ("NULLIF", "GREATEST", "LEAST"):
        try:
            comparable_type("=" if function.name == "NULLIF" else "<", arguments)
        except QueryError:
            raise no_signature(function.name, arguments) from None
    return date_parts.check_date_part(
        resolve_call(function, node.span, arguments, named), arguments
    )


def _unknown(
    node: syntax.Call, feature: str, scope: Scope, checks_arguments: bool = True
) -> Expression:
    """Resolve a call of an unknown function, which may be an aggregate and may take keywords."""

    def call(inner: Scope) -> tree.Call:
        arguments = *node.arguments, *(each.value for each in node.named)
        values = [each for each in arguments if not isinstance(each, syntax.Star | syntax.Table)]
        errors = inner.context.errors
        count, operands = len(errors), tuple(map(inner.value, values))
        del errors[len(errors) if checks_arguments else count :]
        if node.unread or node.order or node.where or node.having:  # These may read any column.
            operands += tuple(entry.at(node.span) for entry in inner.names.star)
        return tree.Call(node.span, UNKNOWN, operands, name=str(node.path).upper())

    if node.over and not scope.no_windows:
        operands: tuple[Expression, ...] = (add_aggregation(node, scope, call),)
    else:
        operands = call(scope).operands
    return tree.Unknown(node.span, UNKNOWN, operands, feature=feature or "an unknown function")


RULES: Rules = {syntax.Call: _call}
