"""BIGNUMERIC. DuckDB holds one as a whole number of units of 1e-38, and passes that as text."""

import re
from decimal import Decimal

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.literals import EXACT, bignumeric, numeric, text_to_bignumeric
from sqlbaton.local.warehouse.natives.conversions import numeric_to_text
from sqlbaton.local.warehouse.natives.numbers import OPERATIONS, decimal_range, rounded
from sqlbaton.local.warehouse.natives.registry import native

_LOOSE_NUMBER = re.compile(r"([+-]?)\s*([\d,]*\.?\d*(?:[eE][+-]?\d+)?)\s*([+-]?)", re.ASCII)


@native
def big_operation(name: str, a: str, b: str) -> str:
    return _units(OPERATIONS[name](_number(a), _number(b)))


@native
def big_round(units: str, places: int, mode: str) -> str:
    return _units(rounded(_number(units), places, mode))


@native
def big_range(first: str, last: str, step: str) -> list[str]:
    return [*map(_units, decimal_range(*map(_number, (first, last, step))))]


@native
def text_to_big(text: str) -> str:
    return _units(text_to_bignumeric(text))


@native
def float_to_big(number: float) -> str:
    return _units(Decimal(number))


@native
def big_to_text(units: str) -> str:
    return numeric_to_text(_number(units))


@native
def plain_number(text: str) -> str:
    """PARSE_NUMERIC allows commas among the digits, and a sign that is spaced off or comes last."""
    match = _LOOSE_NUMBER.fullmatch(text.strip())
    if not match or (match[1] and match[3]):
        raise QueryError(f"Invalid input to PARSE_NUMERIC: {text}")
    return match[1] + match[3] + match[2].replace(",", "")


@native
def numeric_total(small: Decimal, units: str, count: int) -> Decimal:
    """Finish a SUM or an AVG of NUMERIC whose large values were added separately, as `units`."""
    return numeric(EXACT.divide(EXACT.add(small, EXACT.scaleb(Decimal(units), -9)), count))


def _number(units: str) -> Decimal:
    return EXACT.scaleb(Decimal(units), -38)


def _units(number: Decimal) -> str:
    return str(int(EXACT.scaleb(bignumeric(number), 38)))
