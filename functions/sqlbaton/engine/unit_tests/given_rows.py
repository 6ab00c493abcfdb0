"""Fits the rows that a test gives to the columns of the table that they stand for."""

from collections.abc import Iterator, Sequence

from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.catalog import UNLISTED, OpenCatalog, TableColumn
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.parser.scripts import parse_query
from sqlbaton.googlesql.resolver.resolver import Resolver
from sqlbaton.googlesql.types import spelled
from sqlbaton_compiler.sql.quoting import quote_name
from sqlbaton_compiler.sql.tokens import splice


def as_table(subquery: str, real: Sequence[TableColumn]) -> str:
    """Give the rows the table's columns, in the table's order. Those left out are NULL."""
    if not (real and (given := columns_in(subquery))):
        return subquery
    values = {
        column.name.casefold(): f"CAST(NULL AS {type}) AS {quote_name(column.name)}"
        for column in real
        if (type := spelled(column.type))
    }
    values |= {folded: quote_name(name) for folded, name in given.items()}
    order = dict.fromkeys([*(column.name.casefold() for column in real), *given])
    names, subquery = (
        [name for name in order if name in values],
        cast_untyped_values(subquery, real),
    )
    if names == list(given):
        return subquery
    return f"(SELECT {', '.join(values[name] for name in names)} FROM {subquery})"


def cast_untyped_values(query: str, real: Sequence[TableColumn]) -> str:
    """Cast each bare NULL and [] to its column's type. SQL would otherwise choose INT64."""
    types = {column.name.casefold(): spelled(column.type) for column in real}
    if not (types and (names := columns_in(query))):
        return query
    rows = list(_rows(parse_query(query)))
    edits = []
    for at, name in enumerate(names):
        values = [row[at] if len(row) == len(names) else None for row in rows]
        # A column that holds any other value gets its type from that one.
        if types.get(name) and values[0] and all(map(_is_untyped, values)):
            start, end = values[0].span.start, values[0].span.end
            edits.append((start, end, f"CAST({query[start:end]} AS {types[name]})"))
    return splice(query, edits)


def columns_in(query: str) -> dict[str, str]:
    """Map each lower-case column name of a query to its spelling. Return {} if any is unknown."""
    try:
        table = Resolver(OpenCatalog(), {}).table(parse_query(query))
    except (QueryError, RecursionError):
        return {}
    names = {each.name.casefold(): each.name for each in table.columns if each.name}
    return names if len(names) == len(table.columns) and UNLISTED not in names else {}


def _rows(node: syntax.Node) -> Iterator[list[syntax.Node]]:
    """Yield the values of each SELECT in a union, or [] for an operand that is not understood."""
    match node:
        case syntax.Query(pipes=()):
            yield from _rows(node.body)
        case syntax.SetOperation() if not any(each.matching for each in node.operators):
            yield from (row for each in node.operands for row in _rows(each))
        case syntax.Select():
            yield [each.value for each in node.items if isinstance(each, syntax.Item)]
        case _:
            yield []


def _is_untyped(value: syntax.Node | None) -> bool:
    match value:
        case syntax.Literal(value=None) | syntax.Array(elements=(), type=None):
            return True
    return False
