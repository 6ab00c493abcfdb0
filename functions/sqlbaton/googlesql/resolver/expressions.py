"""Literals, names, casts, and the constructors and subscripts of arrays and structs."""

from functools import reduce

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.literals import FROM_TEXT
from sqlbaton.googlesql.resolver import names
from sqlbaton.googlesql.resolver.coercion import castable, coerce, coercible, common_type, settle
from sqlbaton.googlesql.resolver.overloads import built_in
from sqlbaton.googlesql.resolver.scopes import Rules, Scope
from sqlbaton.googlesql.tree import Expression
from sqlbaton.googlesql.types import (
    INT64,
    JSON,
    STRING,
    TYPE_NAMES,
    UNKNOWN,
    Type,
    array_of,
    settled,
)
from sqlbaton_compiler.model.errors import did_you_mean

_WITHOUT_PARENTHESES = ("CURRENT_DATE", "CURRENT_DATETIME", "CURRENT_TIME", "CURRENT_TIMESTAMP")
_FORMATTED = ("BYTES", "DATE", "DATETIME", "TIME", "TIMESTAMP")
_OF_OTHER_DIALECTS = {
    "FLOAT": "FLOAT64",
    "DOUBLE": "FLOAT64",
    "VARCHAR": "STRING",
    "TEXT": "STRING",
}


def type_of(node: syntax.TypeName, scope: Scope) -> Type:
    for name in node.misspelt:
        advice = did_you_mean(_OF_OTHER_DIALECTS.get(name.text.upper(), name.text), TYPE_NAMES, "")
        scope.fail(f"Type not found: {name.text}", Code.UNKNOWN_TYPE, name.span, advice)
    return node.type


def name_of(item: syntax.Item, value: Expression) -> str:
    """The alias of a column or a field, or the name that its expression implies."""
    name = item.alias or syntax.implied_name(item.value)
    is_bare_call = not item.alias and isinstance(value, tree.Call)
    return name.text if name and not is_bare_call else ""


def array_operand(node: syntax.Node, scope: Scope) -> Expression:
    """In UNNEST a path may go on through an array, as in `orders.items.price`."""
    path = syntax.names_in(node)
    try:
        found = scope.find(path) if path else None
        return reduce(_through_arrays, found[1], found[0]) if found else scope.value(node)
    except QueryError as error:
        return scope.report(error.at(node.span))


def _through_arrays(value: Expression, name: syntax.Name) -> Expression:
    if value.type.kind != "ARRAY":
        return names.field(value, name)
    local = tree.Column("", value.type.element, value.span, [value])
    each = names.field(tree.Local(value.span, local.type, column=local), name)
    type = each.type if each.type.kind == "ARRAY" else array_of(each.type)
    return tree.Each(each.span, type, (value, each), local=local)


def _literal(node: syntax.Literal, scope: Scope) -> Expression:
    if node.type is INT64 and not -(2**63) <= node.value < 2**63:
        raise QueryError(f"Invalid integer literal: {node.value}")
    return tree.Literal(node.span, node.type, value=node.value)


def _typed_literal(node: syntax.TypedLiteral, scope: Scope) -> Expression:
    type = type_of(node.type, scope)
    return tree.Literal(
        node.span, type, value=FROM_TEXT.get(type.kind, str)(node.text), is_typed=True
    )


def _name(node: syntax.Name, scope: Scope) -> Expression:
    name = node.text.upper()
    if name in _WITHOUT_PARENTHESES and not scope.find([node], may_guess=False):
        return built_in(name, node.span)
    return scope.resolve([node])


def _dot(node: syntax.Dot, scope: Scope) -> Expression:
    path = syntax.names_in(node)
    return scope.resolve(path) if path else names.field(scope.value(node.base), node.name)


def _parameter(node: syntax.Parameter, scope: Scope) -> Expression:
    name, variables = node.name.lower(), scope.context.variables
    if name in variables or "@*" in variables or (name.startswith("@@") and name != "@@error"):
        return tree.Variable(node.span, variables.get(name, UNKNOWN), name=name)
    if name == "@@error":
        raise QueryError("@@error exists only in an exception handler", Code.UNKNOWN_NAME)
    raise QueryError(f"Query parameter '{node.name[1:]}' not found", Code.UNKNOWN_NAME)


def _cast(node: syntax.Cast, scope: Scope) -> Expression:
    value, to = scope.value(node.value), type_of(node.type, scope)
    format = [scope.typed(each, STRING, "The format or time zone") for each in node.format]
    if node.type.limits or node.type.has_nested_limits:
        return tree.Unknown(node.span, to, (value,), feature="a length or precision in a CAST")
    if format:
        _check_format(value.type, to, has_zone=len(format) > 1)
    elif coercible(value, to) and value.type.kind not in ("STRING", "STRUCT"):
        # Coercion keeps a literal's digits. A literal that does not fit fails only at run time.
        try:
            value = coerce(value, to)
        except QueryError:
            value = settle(value)
    elif not (castable(value.type, to) or coercible(value, to)):
        raise QueryError(f"Invalid cast from {settled(value.type)} to {to}", Code.INVALID_CAST)
    return tree.Cast(node.span, to, (value, *format), is_safe=node.is_safe)


def _check_format(source: Type, to: Type, has_zone: bool) -> None:
    if "UNKNOWN" in (source.kind, to.kind) or source.kind == "NULL":
        return
    numbers = ("INT64", "NUMERIC", "BIGNUMERIC", "FLOAT64")
    writes = to == STRING and source.kind in (*_FORMATTED, *numbers)
    if not writes and not (source == STRING and to.kind in _FORMATTED):
        raise QueryError(
            f"FORMAT is not allowed in a cast from {source} to {to}", Code.INVALID_CAST
        )
    if has_zone and "TIMESTAMP" not in (source.kind, to.kind):
        raise QueryError("AT TIME ZONE is allowed only in a cast of a TIMESTAMP", Code.INVALID_CAST)


def _array(node: syntax.Array, scope: Scope) -> Expression:
    elements = [scope.value(each) for each in node.elements]
    element = type_of(node.type, scope).element if node.type else common_type(elements, "The array")
    operands = tuple(scope.coerced(each, element, "An array element") for each in elements)
    return tree.Array(node.span, checked_array_of(element), operands, is_typed=bool(node.type))


def checked_array_of(element: Type) -> Type:
    if element.kind == "ARRAY":
        raise QueryError(f"Cannot construct an array of arrays ({element})", Code.TYPE_MISMATCH)
    return array_of(element)


def _row(node: syntax.Row, scope: Scope) -> Expression:
    values = [scope.value(field.value) for field in node.fields]
    is_named = node.is_named and not node.type
    fields = zip(node.fields, values, strict=True)
    row = names.row_of([(name_of(f, value) * is_named, value) for f, value in fields], node.span)
    if not node.type:
        return row
    type = type_of(node.type, scope)
    return tree.Cast(node.span, type, (coerce(row, type, "The STRUCT"),))


def _subscript(node: syntax.Subscript, scope: Scope) -> Expression:
    container, index = scope.value(node.base), scope.value(node.index)
    if container.type == UNKNOWN:
        return tree.Call(node.span, UNKNOWN, (container, index), name=f"[{node.mode or 'OFFSET'}]")
    if container.type == JSON and not node.mode:
        return built_in("[JSON]", node.span, container, index)
    if container.type.kind == "STRUCT":
        return _field_by_position(container, index, node.mode, node.span)
    return built_in(f"[{node.mode or 'OFFSET'}]", node.span, container, index)


def _field_by_position(struct: Expression, index: Expression, mode: str, span: Span) -> Expression:
    if isinstance(index, tree.Literal) and index.type == INT64 and "SAFE" not in mode:
        position = index.value - (mode == "ORDINAL")
        if 0 <= position < len(struct.type.fields):
            return names.field_at(struct, position, span)
    message = f"A subscript of {struct.type} must be the position of a field"
    raise QueryError(message, Code.INVALID_ARGUMENT, index.span)


def _let(node: syntax.Let, scope: Scope) -> Expression:
    bound: list[tree.Column] = []
    for name, value in node.bindings:
        bound.append(tree.computed(name.text, settle(scope.value(value))))
        scope = scope.but(locals={**scope.locals, name.text.lower(): bound[-1]})
    body = scope.value(node.body)
    for local in reversed(bound):
        body = tree.Let(node.span, body.type, (local.value, body), local=local)
    return body


def _misplaced(node: syntax.Node, scope: Scope) -> Expression:
    what = "A * can stand only in a SELECT list or in COUNT(*)"
    message = what if isinstance(node, syntax.Star) else "A table cannot stand for a value"
    raise QueryError(message, Code.INVALID_ARGUMENT)


RULES: Rules = {
    syntax.Literal: _literal,
    syntax.TypedLiteral: _typed_literal,
    syntax.Name: _name,
    syntax.Dot: _dot,
    syntax.Parameter: _parameter,
    syntax.Cast: _cast,
    syntax.Array: _array,
    syntax.Row: _row,
    syntax.Subscript: _subscript,
    syntax.Let: _let,
    syntax.Unread: lambda node, _: tree.Unknown(node.span, UNKNOWN, feature=node.feature),
    **dict.fromkeys((syntax.Star, syntax.Table, syntax.Derived, syntax.Piped), _misplaced),
}
