"""Calls of table functions: those that users create, and unknown ones."""

from collections.abc import Callable, Sequence

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED, Parameter, Routine
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.functions import function_named
from sqlbaton.googlesql.parser.scripts import parse_query
from sqlbaton.googlesql.resolver import routines
from sqlbaton.googlesql.resolver.calls import open_feature, unknown_function
from sqlbaton.googlesql.resolver.coercion import retype, settle_columns
from sqlbaton.googlesql.resolver.names import one_of, table_names
from sqlbaton.googlesql.resolver.operators import as_one_column
from sqlbaton.googlesql.resolver.scopes import Rows, Scope
from sqlbaton.googlesql.tree import Column
from sqlbaton.googlesql.types import UNKNOWN, Type

_Source = Callable[[syntax.Node], Rows]


def opaque(feature: str, inputs: Sequence[Rows | tree.Expression], name: str, span: Span) -> Rows:
    """Rows with any columns, whose values may come from any of the inputs."""
    tables = [each for each in inputs if isinstance(each, Rows)]
    values = [each for each in inputs if not isinstance(each, Rows)]
    sources = *values, *(entry.at(span) for rows in tables for entry in rows.names.star)
    rest = tree.computed(UNLISTED, tree.Unknown(span, UNKNOWN, sources, feature=feature))
    relation = tree.Opaque(span, feature, [*(rows.relation for rows in tables), *values], [rest])
    return Rows(relation, table_names(name, [rest]))


def as_query(rows: Rows, span: Span) -> tree.Query:
    """All the columns that `*` would give. A lone value table stays a value table."""
    ranges, star = rows.names.ranges, rows.names.star
    if len(ranges) == 1 and ranges[0].value and star == list(ranges[0].entries):
        row = tree.computed(ranges[0].value.name, tree.reference(ranges[0].value))
        return tree.Query(span, rows.relation, [row], "value")
    return tree.Query(
        span, rows.relation, [tree.computed(e.name, e.at(e.column.span)) for e in star]
    )


def unknown_query(span: Span) -> tree.Query:
    """A placeholder for a query that has an error."""
    return as_query(opaque("", [], "", span), span)


def call(node: syntax.Call, name: str, scope: Scope, source: _Source) -> Rows:
    path = node.path.parts
    function = function_named(str(node.path).upper())
    feature = open_feature(path)
    if function and "table" in function.qualities:
        feature = f"the function {function.name}"
    routine = None if feature else scope.context.catalog.routine(path)
    if not feature and not routine:
        raise unknown_function(path).at(node.path.span)
    if routine is None or not routine.kind:
        arguments = *node.arguments, *(each.value for each in node.named)
        inputs = [_table(each, source) or scope.value(each) for each in arguments]
        return opaque(feature or f"the function {node.path}", inputs, name, node.span)
    routines.expect_kind(routine, "TABLE FUNCTION")
    return _inline_call(routine, node, name, scope, source)


def conform(query: tree.Query, declared: Type, place: str) -> tree.Query:
    """Keep the declared columns of a table, each with its declared type."""
    names = table_names("", query.columns, query.shape == "value")
    columns = []
    for name, type in declared.fields:
        path = [syntax.Name(query.span, name)]
        found = names.find(path)
        if not found and not names.guesses(path):
            raise QueryError(f"{place} has no column {name}", Code.UNKNOWN_NAME, query.span)
        columns.append(tree.computed(name, found[0] if found else one_of(names.guesses(path))))
        retype(columns[-1], type, f"Column {name}")
    return tree.Query(query.span, query, columns)


def result_of(routine: Routine, body: syntax.Query, scope: Scope) -> tree.Query:
    query = as_one_column(settle_columns(scope.query(body)))
    return conform(query, routine.returns, "Its result") if routine.returns else query


def _table(node: syntax.Node, source: _Source) -> Rows | None:
    """The rows of an argument that is a table."""
    if isinstance(node, syntax.Subquery) and node.kind == "SCALAR":
        node = syntax.Derived(node.span, node.query, None)
    return source(node) if isinstance(node, syntax.Table | syntax.Derived | syntax.Piped) else None


def _table_argument(parameter: Parameter, node: syntax.Node, source: _Source) -> tree.CommonTable:
    if not (rows := _table(node, source)):
        message = f"Argument {parameter.name} must be a table. Write TABLE before its name"
        raise QueryError(message, Code.NO_SIGNATURE, node.span)
    query = as_query(rows, node.span)
    query = (
        conform(query, parameter.type, f"Argument {parameter.name}") if parameter.type else query
    )
    return tree.CommonTable(parameter.name, node.span, query, columns=query.columns)


def _inline_call(
    routine: Routine, node: syntax.Call, name: str, scope: Scope, source: _Source
) -> Rows:
    pairs = routines.in_order(routine, node.arguments, node.named)
    tables = [_table_argument(p, each, source) for p, each in pairs if p.mode == "TABLE"]
    values: list[Column] = [
        routines.argument(routine, p, each, scope) for p, each in pairs if p.mode != "TABLE"
    ]
    with routines.body_scope(routine, values, node.span, scope) as inner:
        inner.tables = {table.name.lower(): table for table in tables}
        query = result_of(routine, parse_query(routine.body), inner)
        relation = tree.TableCall(node.span, routine, values, tables, query)
        return Rows(relation, table_names(name, query.columns, query.shape == "value"))
    return opaque("", [], name, node.span)
