"""The FORMAT function."""

import math
import re
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from typing import Any

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.literals import EXACT
from sqlbaton.googlesql.types import Type
from sqlbaton.local.warehouse.natives.conversions import (
    clock_to_text,
    float_to_text,
    numeric_to_text,
    timestamp_to_text,
)
from sqlbaton.local.warehouse.natives.json_values import dumps, loads
from sqlbaton.local.warehouse.natives.registry import native, typed_arguments

_SPECIFIER = re.compile(r"%([-+ #0']*)(\*|\d+)?(?:\.(\*|\d*))?(.?)", re.DOTALL)
_ACCEPTS = {
    **dict.fromkeys("dioxX", ("INT64",)),
    **dict.fromkeys("fFeEgG", ("FLOAT64", "NUMERIC", "BIGNUMERIC", "INT64")),
    **dict.fromkeys("pP", ("JSON",)),
    "s": ("STRING",),
}
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\"}


class _NullArgument(Exception):
    pass


@native
def format(*arguments: Any) -> str | None:
    template, given = arguments[0], iter(typed_arguments(arguments[1:]))
    try:
        result = _SPECIFIER.sub(lambda match: _format_argument(match, given), _not_null(template))
    except _NullArgument:
        return None
    except StopIteration:
        raise QueryError(f'Too few arguments to FORMAT for pattern "{template}"') from None
    if next(given, None):
        raise QueryError(f'Too many arguments to FORMAT for pattern "{template}"')
    return result


def _printed(type: Type, value: Any, as_literal: bool) -> str:
    """What %t gives, or with `as_literal` %T."""
    if value is None:
        return "NULL"
    if type.kind == "ARRAY":
        return f"[{', '.join(_printed(type.element, each, as_literal) for each in value)}]"
    if type.kind == "STRUCT":
        pairs = zip(type.fields, value.values(), strict=True)
        parts = [_printed(of, each, as_literal) for (_, of), each in pairs]
        return f"{'STRUCT' * (as_literal and len(parts) < 2)}({', '.join(parts)})"
    text = _scalar(type.kind, value)
    if not as_literal or type.kind in ("BOOL", "INT64"):
        return text
    if type.kind == "FLOAT64":
        return text if math.isfinite(value) else f'CAST("{text}" AS FLOAT64)'
    quote = "'" if '"' in text and "'" not in text else '"'
    if type.kind != "BYTES":
        text = re.sub(r"[\x00-\x1f\\]", lambda match: _escaped(match[0]), text)
    prefix = {"STRING": "", "BYTES": "b"}.get(type.kind, f"{type.kind} ")
    suffix = " YEAR TO SECOND" * (type.kind == "INTERVAL")
    return prefix + quote + text.replace(quote, f"\\{quote}") + quote + suffix


def _scalar(kind: str, value: Any) -> str:
    match kind:
        case "BOOL":
            return str(value).lower()
        case "FLOAT64" if value == 0:
            return str(value)
        case "FLOAT64":
            return re.sub(r"^-?\d+$", r"\g<0>.0", float_to_text(value))
        case "NUMERIC":
            return numeric_to_text(value)
        case "BYTES":
            return re.sub(r"[^ -~]|\\", _escaped_byte, value.decode("latin-1"))
        case "TIMESTAMP":
            return timestamp_to_text(value)
    return clock_to_text(value) if kind in ("DATETIME", "TIME") else str(value)


def _escaped(character: str) -> str:
    return _ESCAPES.get(character, f"\\x{ord(character):02x}")


def _escaped_byte(match: re.Match[str]) -> str:
    return r"\\" if match[0] == "\\" else f"\\x{ord(match[0]):02x}"


def _not_null(value: Any) -> Any:
    if value is None:
        raise _NullArgument
    return value


def _format_argument(match: re.Match[str], given: Iterator[tuple[Type, Any]]) -> str:
    flags, width, precision, code = match.groups()
    if code == "%":
        return "%"
    width, precision = (_not_null(next(given)[1]) if n == "*" else n for n in (width, precision))
    places = None if precision is None else int(precision or 0)
    type, value = next(given)
    if code in ("t", "T"):
        text = _printed(type, value, code == "T")[:places]
    elif code not in _ACCEPTS:
        raise QueryError(f"Invalid format specifier in FORMAT: {match[0]}")
    elif _not_null(value) is not None and type.kind not in _ACCEPTS[code]:
        raise QueryError(f"FORMAT expected {_ACCEPTS[code][0]} for {match[0]}, but got {type}")
    elif code in "spP":
        text = (dumps(loads(value), "") if code == "P" else value)[:places]
    else:
        value = Decimal(value) if type.kind == "BIGNUMERIC" else value
        text = _number(value, flags, places, code)
        if "0" in flags and "-" not in flags and math.isfinite(value):
            text = text.zfill(int(width or 0))
    size = int(width or 0)
    return text.ljust(abs(size)) if "-" in flags or size < 0 else text.rjust(size)


def _number(value: Any, flags: str, places: int | None, code: str) -> str:
    sign = "+" if "+" in flags else " " if " " in flags else ""
    if code in "dioxX":
        digits = f"{abs(value):{code.replace('i', 'd')}}".zfill(places or 0)
        if "'" in flags:
            size, mark = (3, ",") if code in "di" else (4, "," if code == "o" else ":")
            digits = re.sub(rf"(?<=.)(?=(.{{{size}}})+$)", mark, digits)
        base = {"o": "0", "x": "0x", "X": "0X"}.get(code, "") if "#" in flags and value else ""
        return f"{'-' if value < 0 else sign}{base}{digits}"
    if isinstance(value, Decimal) and code not in "fF":
        text = _significant_digits(value, flags, 6 if places is None else places, code.lower())
        return ("-" if value < 0 else sign) + (text.upper() if code.isupper() else text)
    options = "#" * ("#" in flags and code not in "fF") + "," * ("'" in flags)
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{value:{sign}z{options}.{6 if places is None else places}{code}}"


def _significant_digits(value: Decimal, flags: str, places: int, code: str) -> str:
    """Format a decimal for %e or %g, without its sign. A float would lose digits."""
    count = places + 1 if code == "e" else max(places, 1)
    rounded = Context(prec=count, rounding=ROUND_HALF_UP).abs(value)
    exponent = rounded.adjusted() if rounded else 0
    if code == "g" and -4 <= exponent < count:
        comma = "," * ("'" in flags)
        digits, suffix = f"{rounded:{comma}.{count - 1 - exponent}f}", ""
    else:
        digits, suffix = f"{EXACT.scaleb(rounded, -exponent):.{count - 1}f}", f"e{exponent:+03}"
    if "." not in digits:
        return digits + "." * ("#" in flags) + suffix
    keeps_zeros = code == "e" or "#" in flags
    return (digits if keeps_zeros else digits.rstrip("0").removesuffix(".")) + suffix
