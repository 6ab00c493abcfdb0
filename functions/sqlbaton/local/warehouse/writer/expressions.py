"""Literals, names, casts, and the constructors and fields of arrays and structs."""

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.types import JSON
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.natives.json_values import parse_json
from sqlbaton.local.warehouse.writer.casts import cast, cast_with_format, safely
from sqlbaton.local.warehouse.writer.macros import call
from sqlbaton.local.warehouse.writer.state import Rules, Writer, has_subquery
from sqlbaton.local.warehouse.writer.values import (
    Named,
    Value,
    array,
    constant,
    each,
    failure,
    field_at,
    fields,
    once,
    struct,
    text,
)


def _literal(node: tree.Literal, writer: Writer) -> Value:
    is_json = node.type == JSON and node.value is not None
    return constant(parse_json(node.value, "exact") if is_json else node.value, node.type)


def _reference(node: tree.Reference | tree.Local, writer: Writer) -> Value:
    if node.column not in writer.columns and node.column.table:
        raise Unsupported(f"the column {node.column.name} of {node.column.table.name}")
    return writer.columns[node.column]


def _variable(node: tree.Variable, writer: Writer) -> Value:
    if node.name not in writer.variables:
        raise Unsupported(f"the system variable {node.name}")
    return writer.variables[node.name]


def _field(node: tree.Field, writer: Writer) -> Value:
    whole = writer.value(node.operands[0])
    return (
        call("[JSON]", whole, text(node.name))
        if node.position is None
        else field_at(whole, node.position)
    )


def _with_field(node: tree.WithField, writer: Writer) -> Value:
    whole, new = map(writer.value, node.operands)
    parts = fields(whole)
    name = parts[node.position].name
    parts[node.position] = Named(name, new)
    fail = failure(f"Cannot set field {name} of a NULL {whole.type}")
    return Value(
        f"CASE WHEN {whole.sql} IS NULL THEN {fail} ELSE {struct(parts).sql} END", whole.type
    )


def _row(node: tree.Row, writer: Writer) -> Value:
    pairs = zip(node.type.fields, node.operands, strict=True)
    return struct([Named(name, writer.value(each)) for (name, _), each in pairs])


def _cast(node: tree.Cast, writer: Writer) -> Value:
    def converted(value: Value, format: Value | None = None, zone: Value | None = None) -> Value:
        return (
            cast_with_format(value, node.type, format, zone) if format else cast(value, node.type)
        )

    operands = [writer.value(each) for each in node.operands]
    can_fail = node.is_safe and operands[0].type != node.type
    return safely(operands, converted) if can_fail else converted(*operands)


def _let(node: tree.Let, writer: Writer) -> Value:
    def body(given: Value) -> Value:
        writer.columns[node.local] = given
        return writer.value(node.operands[1])

    value = writer.value(node.operands[0])
    if not isinstance(node, tree.Each):
        return once([value], body, has_subquery(node.operands[1]))
    found = each(value, body)
    return found if found.type == node.type else Value(f"flatten({found.sql})", node.type)


def _unknown(node: tree.Unknown, writer: Writer) -> Value:
    raise Unsupported(node.feature)


RULES: Rules = {
    tree.Literal: _literal,
    tree.Word: lambda node, _: Value("", node.type, node.text, is_simple=True),
    tree.Reference: _reference,
    tree.Local: _reference,
    tree.Correlated: lambda node, writer: writer.value(node.operands[0]),
    tree.Variable: _variable,
    tree.Field: _field,
    tree.WithField: _with_field,
    tree.Row: _row,
    tree.Array: lambda node, writer: array([*map(writer.value, node.operands)], node.type.element),
    tree.Cast: _cast,
    tree.Let: _let,
    tree.Each: _let,
    tree.Unknown: _unknown,
}
