"""DECLARE and SET."""

from collections.abc import Sequence

from sqlbaton.googlesql import statements
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.syntax import Name
from sqlbaton.googlesql.types import STRING, Type, struct_of
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.session import Session
from sqlbaton.local.warehouse.statements.columns import plain_type
from sqlbaton.local.warehouse.writer.values import Value, fields, null

_WITHOUT_LOCAL_EFFECT = ("@@query_label", "@@reservation", "@@location")


def declared(name: Name, session: Session) -> Value:
    if name.text.lower() not in session.variables:
        raise QueryError(f"Undeclared variable: {name.text}", Code.UNKNOWN_NAME, name.span)
    return session.variables[name.text.lower()]


def assign(name: Name, value: Value, session: Session) -> None:
    """Set a variable in the block that declared it."""
    key = name.text.lower()
    next(each for each in session.variables.maps if key in each)[key] = value


def assign_fields(names: Sequence[Name], row: Value, session: Session) -> None:
    values = [session.hold(value) for _, value in fields(row)]
    for name, value in zip(names, values, strict=True):
        assign(name, value, session)


def row_type(names: Sequence[Name], session: Session) -> Type:
    return struct_of(("", declared(name, session).type) for name in names)


def declare(node: statements.Declare, session: Session) -> None:
    type = plain_type(node.type, session) if node.type else None
    place = f"The default of {node.names[0].text}"
    value = session.evaluate(node.default, type, place) if node.default else null(type or STRING)
    for name in node.names:
        if name.text.lower() in session.variables:
            raise QueryError(
                f"Variable '{name.text}' redeclaration", Code.DUPLICATE_NAME, name.span
            )
        session.variables[name.text.lower()] = value


def set_variables(node: statements.Set, session: Session) -> None:
    first = node.names[0]
    if first.text.startswith("@@"):
        _set_system(first.text.lower(), node, session)
    elif node.unpacks:
        assign_fields(
            node.names, session.evaluate(node.value, row_type(node.names, session)), session
        )
    else:
        type = declared(first, session).type
        assign(first, session.evaluate(node.value, type, f"The value for {first.text}"), session)


def _set_system(name: str, node: statements.Set, session: Session) -> None:
    value = session.evaluate(node.value, STRING)
    if name == "@@dataset_id":
        session.tables.default_dataset = value.constant or ""
    elif name not in _WITHOUT_LOCAL_EFFECT and (name, value.constant) != ("@@time_zone", "UTC"):
        raise Unsupported(f"setting {name}")
    session.system[name] = value
