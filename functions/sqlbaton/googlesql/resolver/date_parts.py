"""INTERVAL, and the functions that take a date part such as MONTH or WEEK(MONDAY)."""

import re
from collections.abc import Sequence

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.literals import interval_literal
from sqlbaton.googlesql.resolver.scopes import Rules, Scope
from sqlbaton.googlesql.tree import Expression
from sqlbaton.googlesql.types import DATE, INT64, INTERVAL, STRING, WORD, Type
from sqlbaton_compiler.model.errors import did_you_mean

WEEKDAYS = ("SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY")
_CLOCK = {"MICROSECOND", "MILLISECOND", "SECOND", "MINUTE", "HOUR"}
_STEPS = {"DAY", "WEEK", "MONTH", "QUARTER", "YEAR"}
_CALENDAR = {*_STEPS, "ISOWEEK", "ISOYEAR", *(f"WEEK({day})" for day in WEEKDAYS)}
_EXTRACTED = {*_CALENDAR, "DAYOFWEEK", "DAYOFYEAR"}
_AS_TYPES = {"DATE", "TIME", "DATETIME"}


def _by_type(calendar: set[str], of_instant: set[str]) -> dict[str, set[str]]:
    of_civil = calendar | _CLOCK
    return {
        "DATE": calendar,
        "DATETIME": of_civil,
        "TIMESTAMP": of_instant | _CLOCK,
        "TIME": _CLOCK,
    }


# For the last word of a function's name and the type of its first argument, the parts it takes.
_PARTS = {
    "ADD": _by_type(_STEPS, {"DAY"}),
    "SUB": _by_type(_STEPS, {"DAY"}),
    "ARRAY": _by_type(_STEPS, {"DAY"}),
    "TRUNC": _by_type(_CALENDAR, _CALENDAR),
    "DIFF": _by_type(_CALENDAR, {"DAY"}),
    "DAY": dict.fromkeys(("DATE", "DATETIME"), _CALENDAR - {"DAY"}),
    "EXTRACT": {
        **_by_type(_EXTRACTED, _EXTRACTED | _AS_TYPES),
        "DATETIME": _EXTRACTED | _CLOCK | {"DATE", "TIME"},
        "INTERVAL": _CLOCK | {"YEAR", "MONTH", "DAY"},
    },
    "NORMALIZE": {"STRING": {"NFC", "NFKC", "NFD", "NFKD"}},
}
_PARTS["CASEFOLD"] = _PARTS["NORMALIZE"]
_TAKE_A_STEP = re.compile(
    r"(DATE|DATETIME|TIME|TIMESTAMP)_(ADD|SUB)|GENERATE_(DATE|TIMESTAMP)_ARRAY"
)


def word(node: syntax.Node) -> Expression:
    match node:
        case syntax.Call(arguments=[syntax.Name() as day]):
            return tree.Word(node.span, WORD, text=f"{node.path}({day.text})".upper())
    if not isinstance(node, syntax.Name):
        message = "A keyword belongs here, such as DAY, without quotes"
        raise QueryError(message, Code.INVALID_ARGUMENT, node.span)
    return tree.Word(node.span, WORD, text=node.text.upper())


def check_date_part(call: tree.Call, arguments: Sequence[Expression]) -> tree.Call:
    """Check the date part or the mode, if the function takes one."""
    operands = call.operands
    if _TAKE_A_STEP.fullmatch(call.name) and arguments[-1].type == INTERVAL:
        operands = operands[-1].operands
        if not (operands and isinstance(operands[-1], tree.Word)):
            message = f"The step of {call.name} must be written out, as in INTERVAL 1 DAY"
            raise QueryError(message, Code.INVALID_ARGUMENT, call.operands[-1].span)
    part = next((each for each in operands if isinstance(each, tree.Word)), None)
    if part is None:
        return call
    type, by_type = call.operands[0].type, _PARTS[call.name.rpartition("_")[2]]
    if arguments[0].type == DATE and "DIFF" not in call.name:
        type = DATE  # A DATE that was coerced to a DATETIME still has no hours.
    allowed = by_type.get(type.kind) or set().union(*by_type.values())
    if part.text not in allowed:
        what = "mode" if type == STRING else "date part"
        message = f"{call.name} does not support the {part.text} {what}"
        message += f" for a {type}" * (type.kind in by_type)
        advice = did_you_mean(part.text, allowed, "")
        raise QueryError(message, Code.INVALID_ARGUMENT, part.span, advice)
    if part.text in _AS_TYPES:
        call.type = Type(part.text)
    return call


def _interval(node: syntax.Interval, scope: Scope) -> Expression:
    amount, part = scope.value(node.amount), node.part.text.upper()
    if part not in _STEPS | _CLOCK:
        advice = did_you_mean(part, _STEPS | _CLOCK, "")
        message = f"An INTERVAL cannot be counted in {part}"
        raise QueryError(message, Code.INVALID_ARGUMENT, node.part.span, advice)
    if isinstance(amount, tree.Literal) and amount.type == STRING:
        if node.last_part or not re.fullmatch(r"[+-]?[0-9]{1,18}", amount.value):
            value = interval_literal(amount.value, part, (node.last_part or node.part).text.upper())
            return tree.Literal(node.span, INTERVAL, value=value, is_typed=True)
        amount = tree.Literal(amount.span, INT64, value=int(amount.value))
    elif node.last_part:
        message = "An INTERVAL with two parts needs a string literal"
        raise QueryError(message, Code.INVALID_ARGUMENT, amount.span)
    operands = scope.coerced(amount, INT64, "The value of an INTERVAL"), word(node.part)
    return tree.Call(node.span, INTERVAL, operands, name="INTERVAL")


RULES: Rules = {syntax.Interval: _interval}
