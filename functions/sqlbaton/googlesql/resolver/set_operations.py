"""UNION, INTERSECT and EXCEPT."""

from collections.abc import Sequence

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.resolver.coercion import common_type, retype, settle_columns
from sqlbaton.googlesql.resolver.operators import as_one_column
from sqlbaton.googlesql.resolver.scopes import Scope
from sqlbaton.googlesql.tree import Column
from sqlbaton.googlesql.types import NULL, UNKNOWN, settled


def set_operation(node: syntax.SetOperation, queries: list[tree.Query], scope: Scope) -> tree.Query:
    operator, span = node.operators[0], node.span
    for other in node.operators:
        if _kind(other) != _kind(operator):
            message = "Different set operations need parentheses between them"
            scope.fail(message, Code.INVALID_QUERY, other.span)
    if len({query.shape for query in queries}) > 1:
        queries = [as_one_column(query) for query in queries]
    shapes = {query.shape for query in queries}
    try:
        is_open = any(column.name == UNLISTED for query in queries for column in query.columns)
        columns = (
            _open_columns(queries, operator)
            if is_open
            else _known_columns(queries, operator, scope)
        )
    except QueryError as error:
        scope.report(error.at(operator.span))
        columns = _open_columns(queries, operator)
    relation = tree.SetOperation(span, operator.name, queries, columns)
    outputs = [Column(c.name, c.type, c.span, [tree.reference(c)]) for c in columns]
    is_value = "value" in shapes and len(outputs) == 1
    return tree.Query(span, relation, outputs, "value" if is_value else queries[0].shape)


def _kind(operator: syntax.SetOperator) -> object:
    return operator.name, operator.matching, [name.text.lower() for name in operator.columns]


def _known_columns(
    queries: list[tree.Query], operator: syntax.SetOperator, scope: Scope
) -> list[Column]:
    if operator.matching:
        _align_by_name(queries, operator)
    for position, query in enumerate(queries, 1):
        if len(query.columns) != len(queries[0].columns):
            message = (
                f"Queries in {operator.name} have mismatched column count: query 1 has "
                f"{len(queries[0].columns)} columns, query {position} has {len(query.columns)}"
            )
            raise QueryError(message, Code.COLUMN_COUNT, query.span)
    columns = []
    for position, inputs in enumerate(zip(*(query.columns for query in queries), strict=True), 1):
        try:
            type = settled(
                common_type([c.value for c in inputs], f"Column {position} in {operator.name}")
            )
            if operator.name != "UNION ALL" and not type.is_groupable:
                message = f"Column {position} has type {type}, which {operator.name} cannot compare"
                raise QueryError(message, Code.TYPE_MISMATCH)
            for column in inputs:
                retype(column, type)
        except QueryError as error:
            odd = next((c for c in inputs if c.type not in (inputs[0].type, NULL)), inputs[0])
            type = scope.report(error.at(odd.value.span)).type
        sources = inputs[:1] if operator.name.startswith("EXCEPT") else inputs
        columns.append(
            Column(inputs[0].name, type, inputs[0].span, [*map(tree.reference, sources)])
        )
    return columns


def _open_columns(queries: list[tree.Query], operator: syntax.SetOperator) -> list[Column]:
    """The result's columns when a query has unknown columns, so that positions are unknown."""
    everything = tuple(
        tree.reference(c) for query in queries[1:] for c in settle_columns(query).columns
    )
    first, columns = settle_columns(queries[0]).columns, []
    for column in first:
        same_name = [each for each in everything if each.column.name.lower() == column.name.lower()]
        unknown = [tree.Unknown(column.span, UNKNOWN, everything, feature="unknown columns")]
        columns.append(
            Column(
                column.name, UNKNOWN, column.span, [tree.reference(column), *(same_name or unknown)]
            )
        )
    if operator.matching and all(column.name != UNLISTED for column in first):
        columns.append(Column(UNLISTED, UNKNOWN, operator.span, [*everything]))
    return columns


def _align_by_name(queries: Sequence[tree.Query], operator: syntax.SetOperator) -> None:
    listed = [name.text.lower() for name in operator.columns]
    tables = [_by_name(query, listed) for query in queries]
    spelled = {key: column.name for table in reversed(tables) for key, column in table.items()}
    keys = list(dict.fromkeys(key for table in tables for key in table))
    shared = [key for key in keys if all(key in table for table in tables)]
    available = {"LEFT": list(tables[0]), "FULL": keys}.get(operator.matching, shared)
    if operator.matching == "STRICT" and set(listed or shared) != set(keys):
        raise QueryError(
            "BY NAME requires all its queries to have the same columns", Code.COLUMN_COUNT
        )
    if not available or not set(listed) <= set(available) or len(set(listed)) < len(listed):
        message = "The queries do not have the columns that they are to be matched on"
        raise QueryError(message, Code.UNKNOWN_NAME)
    spelled |= {name.text.lower(): name.text for name in operator.columns}
    for query, table in zip(queries, tables, strict=True):
        query.columns = [table.get(key) or _padding(query.span) for key in listed or available]
        for column, key in zip(query.columns, listed or available, strict=True):
            column.name = spelled[key]


def _by_name(query: tree.Query, listed: Sequence[str]) -> dict[str, Column]:
    names = [column.name.lower() for column in query.columns]
    if query.shape == "value" or any(not n or names.count(n) > 1 for n in listed or names):
        message = "To match columns by name, each needs a name of its own"
        raise QueryError(message, Code.DUPLICATE_NAME, query.span)
    return dict(zip(names, query.columns, strict=True))


def _padding(span: Span) -> Column:
    return tree.computed("", tree.Literal(span, NULL, value=None))
