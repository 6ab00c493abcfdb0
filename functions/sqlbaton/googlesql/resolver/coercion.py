"""BigQuery's implicit conversions, and those that CAST allows."""

from collections.abc import Sequence
from decimal import Decimal

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.literals import FROM_TEXT
from sqlbaton.googlesql.tree import Column, Expression, Literal
from sqlbaton.googlesql.types import (
    COLLATED,
    NULL,
    RANGES,
    STRING,
    UNKNOWN,
    Type,
    array_of,
    settled,
    struct_of,
)

_NUMBERS = ("INT64", "NUMERIC", "BIGNUMERIC", "FLOAT64")
_MOMENTS = ("DATE", "DATETIME", "TIME", "TIMESTAMP")
_WIDENINGS = {
    *((narrow, wide) for at, narrow in enumerate(_NUMBERS) for wide in _NUMBERS[at + 1 :]),
    ("DATE", "DATETIME"),
    (COLLATED.kind, "STRING"),
    ("STRING", COLLATED.kind),
}
_OF_LITERALS = {
    ("FLOAT64", "NUMERIC"),
    ("FLOAT64", "BIGNUMERIC"),
    *(("STRING", kind) for kind in _MOMENTS),
}
_AS_TEXT = (*_NUMBERS, *_MOMENTS, *RANGES, "BOOL", "BYTES", "INTERVAL")
_CASTS = {
    *((one, other) for one in _NUMBERS for other in _NUMBERS),
    *((kind, "STRING") for kind in _AS_TEXT),
    *((text, kind) for kind in _AS_TEXT for text in ("STRING", COLLATED.kind)),
    *((one, other) for one in ("DATETIME", "TIMESTAMP") for other in _MOMENTS),
    ("DATE", "TIMESTAMP"),
    ("BOOL", "INT64"),
    ("INT64", "BOOL"),
}


def is_literal(value: Expression) -> bool:
    """Whether a value coerces as an untyped literal does. A STRING parameter does too."""
    if isinstance(value, Literal):
        return not value.is_typed
    if isinstance(value, tree.Row) or (isinstance(value, tree.Array) and not value.is_typed):
        return all(map(is_literal, value.operands))
    is_parameter = isinstance(value, tree.Variable) and value.name[:1] == "@" != value.name[1:2]
    return is_parameter and value.type == STRING


def coercible(value: Expression, to: Type) -> bool:
    source, target = value.type.kind, to.kind
    if source in ("NULL", "UNKNOWN") or target == "UNKNOWN" or value.type == to:
        return True
    if source == target == "STRUCT":
        parts = _parts(value)
        return len(parts) == len(to.fields) and all(
            coercible(part, type) for part, (_, type) in zip(parts, to.fields, strict=True)
        )
    if source == target == "ARRAY":
        is_loose = value.type.element.kind in ("STRUCT", "NULL", "UNKNOWN", COLLATED.kind)
        if is_loose or is_literal(value):
            return all(coercible(part, to.element) for part in _parts(value))
        return to.element == UNKNOWN
    kinds = source, target
    return kinds in _WIDENINGS or (kinds in _OF_LITERALS and is_literal(value))


def castable(source: Type, to: Type) -> bool:
    if source.kind == to.kind == "STRUCT" and len(source.fields) == len(to.fields):
        pairs = zip(source.fields, to.fields, strict=True)
        return all(castable(one, other) for (_, one), (_, other) in pairs)
    if source.kind == to.kind == "ARRAY":
        return castable(source.element, to.element)
    return (source.kind, to.kind) in _CASTS or coercible(of_type(source), to)


def coerce(value: Expression, to: Type, place: str = "The value") -> Expression:
    if value.type is to or value.type == to or to.kind == "UNKNOWN":
        return value
    if not coercible(value, to):
        message = f"{place} has type {settled(value.type)}, which does not coerce to {to}"
        raise QueryError(message, Code.TYPE_MISMATCH, value.span)
    if isinstance(value, Literal):
        return Literal(value.span, to, value=_converted(value, to), is_typed=value.is_typed)
    if isinstance(value, tree.Row):
        fields = zip(value.operands, to.fields, strict=True)
        return tree.Row(value.span, to, tuple(coerce(each, type) for each, (_, type) in fields))
    if isinstance(value, tree.Array):
        elements = tuple(coerce(each, to.element) for each in value.operands)
        return tree.Array(value.span, to, elements, is_typed=value.is_typed)
    return tree.Cast(value.span, to, (value,))


def settle(value: Expression) -> Expression:
    """Make each bare NULL in a value an INT64."""
    type = value.type
    return coerce(value, settled(type)) if type.kind == "NULL" or type.fields else value


def retype(column: Column, to: Type, place: str = "The value") -> None:
    """Coerce a column of a query that nothing refers to yet. A literal still coerces as one."""
    column.inputs[0] = coerce(column.value, to, place)
    column.type = column.value.type


def settle_columns(query: tree.Query) -> tree.Query:
    for column in query.columns:
        if column.type.kind == "NULL" or column.type.fields:
            retype(column, settled(column.type))
    return query


def supertype(values: Sequence[Expression]) -> Type | None:
    """The type that all the values coerce to."""
    typed = [value for value in values if value.type.kind != "NULL"]
    if not typed:
        return NULL
    first = typed[0].type
    if all(value.type == first for value in typed):
        return first
    if any(value.type.kind == "UNKNOWN" for value in typed):
        return UNKNOWN
    if first.fields:
        return _supertype_of_containers(typed)
    candidates = dict.fromkeys(value.type for value in sorted(typed, key=is_literal))
    return next((to for to in candidates if all(coercible(value, to) for value in typed)), None)


def common_type(values: Sequence[Expression], place: str) -> Type:
    if found := supertype(values):
        return found
    types = dict.fromkeys(str(value.type) for value in values if value.type != NULL)
    raise QueryError(f"{place} has incompatible types: {', '.join(types)}", Code.TYPE_MISMATCH)


def of_type(type: Type) -> Expression:
    """A placeholder for any value of a type."""
    return Expression(Span(0, 0), type)


def _converted(literal: Literal, to: Type) -> object:
    if literal.value is None or to.kind in ("STRING", COLLATED.kind):
        return literal.value
    if to.kind == "FLOAT64":
        return Decimal(literal.value)
    try:
        return FROM_TEXT[to.kind](str(literal.value))
    except QueryError as error:
        raise error.at(literal.span) from None


def _supertype_of_containers(values: Sequence[Expression]) -> Type | None:
    first = values[0].type
    if any((v.type.kind, len(v.type.fields)) != (first.kind, len(first.fields)) for v in values):
        return None
    if first.kind == "ARRAY":
        element = supertype([part for value in values for part in _parts(value)])
        to = element and array_of(element)
        return to if to and all(coercible(value, to) for value in values) else None
    columns = zip(*map(_parts, values), strict=True)
    types = [type for column in columns if (type := supertype(column))]
    if len(types) < len(first.fields):
        return None
    return struct_of((name, type) for (name, _), type in zip(first.fields, types, strict=True))


def _parts(value: Expression) -> Sequence[Expression]:
    if isinstance(value, tree.Row | tree.Array) and value.operands:
        return value.operands
    return [of_type(type) for _, type in value.type.fields]
