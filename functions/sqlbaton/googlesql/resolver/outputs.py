"""The columns that a query gives to a table, a view or a result."""

from collections.abc import Sequence
from itertools import count

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import UNLISTED, TableColumn
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.resolver.coercion import retype, settle_columns
from sqlbaton.googlesql.resolver.names import table_names
from sqlbaton.googlesql.types import UNKNOWN


def flatten_value_table(query: tree.Query) -> tree.Query:
    """Make a column of each field, if the query gives a value table of structs."""
    if query.shape != "value" or query.columns[0].type.kind not in ("STRUCT", "UNKNOWN"):
        query.shape = "columns"
        return query
    entries = table_names("", settle_columns(query).columns, is_value=True).entries
    return tree.Query(query.span, query, [tree.computed(e.name, e.at(query.span)) for e in entries])


def as_result(query: tree.Query) -> tree.Query:
    """Unnamed columns become f0_, f1_…, and a repeated name gains _1, _2…"""
    query, unnamed, taken = settle_columns(flatten_value_table(query)), count(), set()
    for column in query.columns:
        stem, suffixes = column.name or f"f{next(unnamed)}_", count(1)
        column.name = stem
        while column.name.lower() in taken and stem != UNLISTED:
            column.name = f"{stem}_{next(suffixes)}"
        taken.add(column.name.lower())
    return query


def as_table(query: tree.Query, listed: Sequence[TableColumn] = ()) -> tree.Query:
    """Give a query the columns that a table or view lists, and check the columns' names."""
    query, seen = flatten_value_table(query), set()
    if listed and any(column.name == UNLISTED for column in query.columns):
        rest = tree.Unknown(
            query.span,
            UNKNOWN,
            tuple(map(tree.reference, query.columns)),
            feature="unknown columns",
        )
        return tree.Query(
            query.span, query, [tree.Column(c.name, c.type, query.span, [rest]) for c in listed]
        )
    if listed and len(listed) != len(query.columns):
        message = f"{len(listed)} columns are listed, but the query has {len(query.columns)}"
        raise QueryError(message, Code.COLUMN_COUNT, query.span)
    for column, declared in zip(query.columns, listed, strict=False):
        column.name = declared.name
        retype(column, declared.type, f"The value for {declared.name}")
    for position, column in enumerate(query.columns, 1):
        if not column.name:
            message = f"Every column must have a name, but column {position} has none"
            raise QueryError(message, Code.UNNAMED_COLUMN, column.span, "Name it with AS.")
        if column.name.lower() in seen and column.name != UNLISTED:
            message = f"There is more than one column named {column.name}"
            raise QueryError(message, Code.DUPLICATE_NAME, column.span)
        seen.add(column.name.lower())
    return settle_columns(query)
