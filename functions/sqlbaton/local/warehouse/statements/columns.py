"""The parts that definitions share: types, columns, key constraints and OPTIONS."""

from collections.abc import Sequence

from sqlbaton.googlesql import statements, syntax
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.resolver.definitions import declared
from sqlbaton.googlesql.types import COLLATED, Type
from sqlbaton.local.warehouse.catalog import Constraint, Field, Options
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.session import Session


def set_options(options: Options, settings: statements.Options, session: Session) -> Options:
    """Setting an option to NULL removes it."""
    merged = options | {name: session.option(node) for name, node in settings.items()}
    if merged.get("rounding_mode") == "ROUND_HALF_EVEN" or merged.get("default_rounding_mode"):
        raise Unsupported("a rounding mode on a table or column")
    return {name: value for name, value in merged.items() if value is not None}


def plain_type(node: syntax.TypeName, session: Session) -> Type:
    type = session.resolved(lambda resolver: resolver.type(node))
    if node.limits or node.has_nested_limits:
        raise Unsupported(f"a length or precision on {type} outside a table's column", node.span)
    return type


def field_of(node: statements.ColumnDefinition, session: Session) -> Field:
    column, written = session.resolved(lambda resolver: declared(node, resolver)), node.type
    if node.unread:
        raise Unsupported(node.unread, node.span)
    if written and written.has_nested_limits:
        raise Unsupported("a length or precision inside an ARRAY or STRUCT", written.span)
    nested = written.field_options if written else {}
    return Field(
        column.name,
        column.type,
        node.is_required,
        column.default,
        written.limits if written and column.type != COLLATED else (),
        set_options({}, node.options, session),
        {path: set_options({}, each, session) for path, each in nested.items()},
    )


def with_constraint(
    existing: Sequence[Constraint], key: statements.Key, columns: Sequence[Field]
) -> tuple[Constraint, ...]:
    names = {constraint.name for constraint in existing}
    free = next(name for n in range(len(names) + 1) if (name := f"fk${n + 1}") not in names)
    name, kind = "pk$" if key.kind == "PRIMARY KEY" else key.name or free, key.kind.lower()
    if name in names:
        raise QueryError(f"The table already has the {kind} {name}", Code.DUPLICATE_NAME, key.span)
    for each in key.columns:
        if all(each.text.lower() != column.name.lower() for column in columns):
            message = f"The {kind} names {each.text}, which is not a column"
            raise QueryError(message, Code.UNKNOWN_NAME, each.span)
    return *existing, Constraint(name, key.kind, tuple(each.text for each in key.columns))
