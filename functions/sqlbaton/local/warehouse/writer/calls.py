"""Calls of built-in functions, and of those that users create."""

from collections.abc import Callable
from functools import partial

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.types import BOOL, BYTES, INT64, STRING, array_of
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.natives.text import capturing_group
from sqlbaton.local.warehouse.sql_types import duckdb_type, refuse_lacking
from sqlbaton.local.warehouse.writer import aggregates, comparisons, dates, javascript, operators
from sqlbaton.local.warehouse.writer.casts import cast, safely
from sqlbaton.local.warehouse.writer.comparisons import compare, joined
from sqlbaton.local.warehouse.writer.macros import call, macros
from sqlbaton.local.warehouse.writer.state import Rules, Writer, has_subquery, inside
from sqlbaton.local.warehouse.writer.values import Value, constant, each, fields, null, once

# These run on BYTES by converting them to text with one character for each byte.
_BYTE_FOR_CHARACTER = set(
    """EDIT_DISTANCE ENDS_WITH INSTR LEFT LIKE LPAD LTRIM REGEXP_CONTAINS REGEXP_EXTRACT
    REGEXP_EXTRACT_ALL REGEXP_REPLACE REGEXP_SUBSTR REPEAT REPLACE REVERSE RIGHT RPAD
    RTRIM SPLIT STARTS_WITH STRPOS TRANSLATE TRIM""".split()  # noqa: SIM905
) | {"LIKE ANY", "LIKE ALL", "NOT LIKE ANY", "NOT LIKE ALL"}


def is_written(name: str) -> bool:
    """Whether the local warehouse runs a built-in function, on at least some types."""
    by_rule = (operators.BY_NAME, dates.FUNCTIONS, _BY_VALUE, aggregates.WITHOUT_MACROS)
    return bool(macros(name)) or any(name in each for each in by_rule)


def _call(node: tree.Call, writer: Writer) -> Value:
    name, operands = node.name, node.operands
    if name in operators.BY_NAME:
        return operators.BY_NAME[name](node, writer)
    if name in dates.FUNCTIONS and name.endswith(("_ADD", "_SUB")):
        operands = operands[0], *operands[1].operands
    values = [writer.value(each) for each in operands]
    if name != "IS NULL":
        refuse_lacking(*(each.type for each in values if not each.type.fields))

    def apply(*given: Value) -> Value:
        count = len(given) - len(node.names)
        return _apply(name, *given[:count], **dict(zip(node.names, given[count:], strict=True)))

    result = safely(values, apply) if node.is_safe else apply(*values)
    if result.type != node.type:  # The result of ERROR() has no type of its own.
        return Value(f"{result.sql}::{duckdb_type(node.type)}", node.type)
    return result


def _apply(name: str, /, *arguments: Value, **named: Value) -> Value:
    if name in _BYTE_FOR_CHARACTER and arguments[0].type == BYTES:
        result = _apply(name, *(_recode("BYTES AS TEXT", e) for e in arguments), **named)
        return _recode("TEXT AS BYTES", result)
    if name in dates.FUNCTIONS:
        return dates.FUNCTIONS[name](name, *arguments)
    if name in _BY_VALUE and not named:
        return _BY_VALUE[name](*arguments)
    return call(name, *arguments, **named)


def _recode(how: str, value: Value) -> Value:
    source = BYTES if how.startswith("BYTES") else STRING
    if value.type == array_of(source):
        return each(value, partial(call, how))
    return call(how, value) if value.type == source else value


def _null_if(*arguments: Value) -> Value:
    return once(arguments, lambda x, y: call("IF", compare("=", x, y), null(x.type), x))


def _with_group(name: str, subject: Value, pattern: Value, *rest: Value) -> Value:
    """Extract the pattern's capturing group, or the whole match if it has no group."""
    if isinstance(pattern.constant, str):
        group = constant(capturing_group(pattern.constant), INT64)
    else:
        group = Value(f"py_capturing_group({pattern.sql})", INT64)
    return call(name, subject, pattern, group, *rest)


def _normalize(name: str, subject: Value, *form: Value) -> Value:
    return call(name, subject, *(constant(each.constant, STRING) for each in form))


def _contains_substr(subject: Value, wanted: Value, *scope: Value) -> Value:
    def within(value: Value) -> Value:
        if value.type.kind == "JSON":
            raise Unsupported("CONTAINS_SUBSTR on JSON")
        if value.type.kind == "ARRAY":
            return call("ANY TRUE", each(value, within))
        if value.type.kind == "STRUCT":
            return joined("OR", (within(part) for _, part in fields(value)))
        return call("CONTAINS_SUBSTR", cast(value, STRING), wanted)

    return once([subject], within)


def _routine_call(node: tree.RoutineCall, writer: Writer) -> Value:
    arguments, routine = [writer.value(each) for each in node.operands], node.routine
    if routine.language == "JS":
        return javascript.call_of(routine, arguments, node.is_safe)
    if (expression := node.body) is None:
        raise Unsupported(f"functions in the language {routine.language} ({routine.name})")
    if node.is_safe and has_subquery(expression):
        raise Unsupported(f"SAFE. before a function that has a subquery ({routine.name})")

    def body(*given: Value) -> Value:
        writer.columns |= dict(zip(node.parameters, given, strict=True))
        with inside(f"function {routine.name}"):
            return writer.value(expression)

    return (
        safely(arguments, body) if node.is_safe else once(arguments, body, has_subquery(expression))
    )


_BY_VALUE: dict[str, Callable[..., Value]] = {
    **{
        symbol: partial(compare, symbol)
        for symbol in ("=", "!=", "<", "<=", ">", ">=", "IS DISTINCT FROM")
    },
    "AND": lambda *conditions: joined("AND", conditions),
    "IS NULL": lambda value: Value(f"({value.sql} IS NULL)", BOOL),
    "IS TRUE": lambda value: Value(f"({value.sql} IS NOT DISTINCT FROM TRUE)", BOOL),
    "IS FALSE": lambda value: Value(f"({value.sql} IS NOT DISTINCT FROM FALSE)", BOOL),
    "BETWEEN": comparisons.between,
    "IN": comparisons.is_among,
    "IN UNNEST": comparisons.is_in_array,
    "CONCAT": lambda *parts: joined("||", parts)._replace(type=parts[0].type),
    "NULLIF": _null_if,
    "CONTAINS_SUBSTR": _contains_substr,
    **{name: partial(_normalize, name) for name in ("NORMALIZE", "NORMALIZE_AND_CASEFOLD")},
    **{
        f"REGEXP_{verb}": partial(_with_group, f"REGEXP_{verb}")
        for verb in ("EXTRACT", "EXTRACT_ALL", "SUBSTR")
    },
}
RULES: Rules = {tree.Call: _call, tree.RoutineCall: _routine_call}
