"""The DuckDB bodies of functions and operators, as macros/*.sql declare them.

    FUNCTION NAME, OTHER_NAME (a TYPE, b TYPE = default, c TYPE...) RETURNS TYPE AS body;

The types are GoogleSQL's and the body is DuckDB's, with `$a` for an argument. The resolver has
coerced the arguments, so the first declaration with exactly their types applies. `A|B` makes one
declaration of each alternative, `T` and `ANY` are any type, and `TYPED` hands a Python function the
argument's type before its value. An AGGREGATE or WINDOW marks with `$distinct`, `$nulls` and
`$over` where those clauses go. A `CREATE MACRO` is a helper that DuckDB expands.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from string import Template
from typing import NamedTuple

from sqlbaton.googlesql.functions import T, declared_type
from sqlbaton.googlesql.types import Type, array_of
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.natives.registry import encode_type
from sqlbaton.local.warehouse.sql_types import KEPT_AS_TEXT, duckdb_text, refuse_lacking
from sqlbaton.local.warehouse.writer.values import Value, at_any_depth, failure, once

_DECLARATION = re.compile(r"(\w+) (.+?) \((.*?)\)\s+RETURNS (\S+) AS (.*)")
_PARAMETER = re.compile(r"(\w+) ([\w|<>]+)(\.\.\.)?(?: = ('[^']*'|[^,]+))?")
_ONE_CALL = re.compile(r"\w+\([^()]*\)(?:::\w+)?|\$\w+")


class Parameter(NamedTuple):
    name: str
    type: Type
    repeats: bool
    default: str

    def takes(self, type: Type) -> bool:
        is_free = self.type.kind in ("T", "ANY", "TYPED")
        return is_free or self.type == type or (self.type.element == T and type.kind == "ARRAY")


class Macro(NamedTuple):
    parameters: tuple[Parameter, ...]
    returns: Type
    body: str
    binds_arguments: bool  # Whether the body repeats an argument, or cannot hold a subquery.


class Match(NamedTuple):
    macro: Macro
    arguments: list[tuple[Parameter, Value]]


def call(name: str, /, *arguments: Value, **named: Value) -> Value:
    """Apply a scalar function or an operator."""
    return expand(choose(name, arguments, named))


def choose(name: str, arguments: Sequence[Value], named: Mapping[str, Value]) -> Match:
    for macro in macros(name):
        paired = _paired(macro.parameters, arguments, named)
        if paired is not None and all(parameter.takes(value.type) for parameter, value in paired):
            return Match(macro, paired)
    what = f"the {'function' if name[0].isalpha() else 'operator'} {name}"
    if not macros(name):
        raise Unsupported(what)
    given = ", ".join([*(str(each.type) for each in arguments), *(f"{each} =>" for each in named)])
    raise Unsupported(f"{what} on {given}")


def expand(match: Match, clauses: Mapping[str, str] | None = None) -> Value:
    """Write a macro's body around its arguments."""
    macro = match.macro
    generic = next(
        (
            v.type if p.type == T else v.type.element
            for p, v in match.arguments
            if p.type.element == T
        ),
        T,
    )
    returns = {T: generic, array_of(T): array_of(generic)}.get(macro.returns, macro.returns)

    def body(*arguments: Value) -> Value:
        written: dict[str, list[str]] = {each.name: [] for each in macro.parameters}
        for (parameter, _), value in zip(match.arguments, arguments, strict=True):
            written[parameter.name].append(
                typed(value) if parameter.type.kind == "TYPED" else value.sql
            )
        texts = {p.name: ", ".join(written[p.name]) or p.default for p in macro.parameters}
        return Value(Template(macro.body).safe_substitute(clauses or {}, **texts), returns)

    given = [value for _, value in match.arguments]
    return once(given, body) if macro.binds_arguments else body(*given)


def for_python(value: Value) -> Value:
    """Convert to text the values that DuckDB cannot pass to Python exactly."""
    return at_any_depth(
        value, (*KEPT_AS_TEXT, "INTERVAL"), lambda each: call("CAST_AS_STRING", each)
    )


def typed(value: Value) -> str:
    """Two arguments for a Python function: the type, and the value."""
    refuse_lacking(value.type)
    return f"{duckdb_text(encode_type(value.type))}, {for_python(value).sql}"


@cache
def macros(name: str) -> tuple[Macro, ...]:
    return tuple(each for found in declarations().get(name, ()) for each in _alternatives(found))


@cache
def helpers() -> dict[str, str]:
    """The definition of each helper macro, from its name on."""
    definitions = (s.removeprefix("CREATE MACRO ") for s in _statements() if s.startswith("CREATE"))
    return {definition.partition("(")[0]: definition for definition in definitions}


@cache
def _statements() -> list[str]:
    folder = files("sqlbaton.local.warehouse") / "macros"
    sources = sorted(folder.iterdir(), key=lambda file: file.name)
    code = "".join(re.sub(r"(?m)^ *--.*\n", "", file.read_text("utf-8")) for file in sources)
    code = re.sub(r"bq_fail\('([^']*)'\)", lambda fixed: failure(fixed[1]), code)
    return [re.sub(r"\n *", " ", statement.strip()) for statement in code.split(";\n")[:-1]]


@cache
def declarations() -> dict[str, list[re.Match[str]]]:
    by_name: dict[str, list[re.Match[str]]] = {}
    for statement in _statements():
        if not statement.startswith("CREATE"):
            found = _DECLARATION.fullmatch(statement)
            assert found, statement
            for name in found[2].split(", "):
                by_name.setdefault(name, []).append(found)
    return by_name


def _alternatives(declaration: re.Match[str]) -> Iterator[Macro]:
    kind, _, parameter_list, returns, body = declaration.groups()
    parameters, mentions = _PARAMETER.findall(parameter_list), re.findall(r"\$\w+", body)
    is_confined = "lambda" in body or "TRY(" in body or re.search(r"\bbq_(?!length|fail)", body)
    binds = kind == "FUNCTION" and bool(is_confined or len(mentions) > len(set(mentions)))
    body = body if _ONE_CALL.fullmatch(body) else f"({body})"
    for n in range(1 + max((types.count("|") for _, types, _, _ in parameters), default=0)):
        declared = (
            Parameter(name, declared_type(types, n), bool(dots), default)
            for name, types, dots, default in parameters
        )
        yield Macro(tuple(declared), declared_type(returns, n), body, binds)


def _paired(
    parameters: Sequence[Parameter], arguments: Sequence[Value], named: Mapping[str, Value]
) -> list[tuple[Parameter, Value]] | None:
    paired = []
    positional, by_name = list(arguments), dict(named)
    for parameter in parameters:
        if positional:
            count = len(positional) if parameter.repeats else 1
            paired += [(parameter, value) for value in positional[:count]]
            del positional[:count]
        elif parameter.name in by_name:
            paired.append((parameter, by_name.pop(parameter.name)))
        elif not parameter.default:
            return None
    return None if positional or by_name else paired
