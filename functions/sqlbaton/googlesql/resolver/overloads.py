"""Chooses among a function's signatures."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.functions import Function, Parameter, Signature, T, function_named
from sqlbaton.googlesql.resolver.coercion import (
    coerce,
    coercible,
    is_literal,
    of_type,
    settle,
    supertype,
)
from sqlbaton.googlesql.tree import Expression
from sqlbaton.googlesql.types import NULL, UNKNOWN, Type, array_of, settled


class _Match(NamedTuple):
    cost: tuple[int, int]  # How many expressions, then how many literals, must be coerced.
    wanted: list[Type | None]  # For each argument. None leaves it as it is.
    returns: Type


_CHOSEN: dict[object, _Match] = {}  # A cache for calls on scalars, which have few distinct keys.
_MOST_ARGUMENTS_REMEMBERED = 4


def built_in(name: str, span: Span, *arguments: Expression) -> tree.Call:
    function = function_named(name)
    assert function, name
    return resolve_call(function, span, arguments, {})


def resolve_call(
    function: Function, span: Span, arguments: Sequence[Expression], named: Mapping[str, Expression]
) -> tree.Call:
    """Coerce the arguments to the signature that fits them best."""
    given = [*arguments, *named.values()]
    if named or len(given) > _MOST_ARGUMENTS_REMEMBERED or any(each.type.fields for each in given):
        match = _choose(function, arguments, named)
    else:
        key = function.name, *[(each.type.kind, is_literal(each)) for each in given]
        match = _CHOSEN.get(key) or _CHOSEN.setdefault(key, _choose(function, arguments, named))
    pairs = zip(given, match.wanted, strict=True)
    operands = tuple([coerce(value, to) if to else settle(value) for value, to in pairs])
    return tree.Call(span, match.returns, operands, name=function.name, names=tuple(named))


def no_signature(name: str, arguments: Sequence[Expression]) -> QueryError:
    types = ", ".join(str(settled(each.type)) for each in arguments if each.type.kind != "WORD")
    what = "function" if name[0].isalpha() and " " not in name else "operator"
    given = f"for argument types: {types}" if arguments else "with no arguments"
    return QueryError(f"No matching signature for {what} {name} {given}", Code.NO_SIGNATURE)


def _choose(
    function: Function, arguments: Sequence[Expression], named: Mapping[str, Expression]
) -> _Match:
    given = [*arguments, *named.values()]
    matches = [m for each in function.signatures if (m := _match(each, arguments, named))]
    if not matches:
        raise no_signature(function.name, given)
    best = min(matches, key=lambda match: match.cost)
    if len(matches) == 1 or not any(value.type.holds("UNKNOWN") for value in given):
        return best
    agree = all(match.returns == best.returns for match in matches)
    return _Match(best.cost, [None] * len(given), best.returns if agree else UNKNOWN)


def _match(
    signature: Signature, arguments: Sequence[Expression], named: Mapping[str, Expression]
) -> _Match | None:
    parameters = _parameters(signature.parameters, len(arguments), list(named))
    if parameters is None:
        return None
    pairs = list(zip(parameters, [*arguments, *named.values()], strict=True))
    generic = supertype([part for p, value in pairs for part in _as_generic(value, p.type)])
    if generic is None:
        return None
    # IF(c, NULL, NULL) and ARRAY_CONCAT([], []) may yet become any type.
    generic = generic if signature.returns.element == T else settled(generic)
    cost, wanted = [0, 0], []
    for parameter, value in pairs:
        to = None if parameter.type.kind == "ANY" else _instance(parameter.type, generic)
        if to and value.type != to:
            if not coercible(value, to):
                return None
            cost[is_literal(value)] += 1
        wanted.append(to)
    return _Match((cost[0], cost[1]), wanted, _instance(signature.returns, generic))


def _parameters(
    declared: Sequence[Parameter], count: int, names: list[str]
) -> list[Parameter] | None:
    """The parameter of each argument, or None if the arguments do not fill the signature."""
    positional: list[Parameter] = []
    by_name = {}
    for parameter in declared:
        if left := count - len(positional):
            positional += [parameter] * (left if parameter.repeats else 1)
        elif parameter.name in names:
            by_name[parameter.name] = parameter
        elif not parameter.is_optional:
            return None
    if len(positional) < count or len(by_name) < len(names):
        return None
    return [*positional, *(by_name[name] for name in names)]


def _as_generic(value: Expression, declared: Type) -> Sequence[Expression]:
    if declared.element != T:
        return ()
    if declared == T:
        return [value]
    if isinstance(value, tree.Array) and is_literal(value):
        return value.operands
    return [of_type(NULL if value.type == NULL else value.type.element)]


def _instance(declared: Type, generic: Type) -> Type:
    if not declared.fields:
        return generic if declared == T else declared
    if declared.kind == "ARRAY":
        return array_of(_instance(declared.element, generic))
    return Type("STRUCT", tuple((name, _instance(type, generic)) for name, type in declared.fields))
