"""Whole queries: WITH, then a body, then ORDER BY, LIMIT and pipe operators."""

from msgspec import structs

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.resolver import common_tables, pipes
from sqlbaton.googlesql.resolver.names import Names
from sqlbaton.googlesql.resolver.scopes import Rows, Scope
from sqlbaton.googlesql.resolver.selects import Selection
from sqlbaton.googlesql.resolver.set_operations import set_operation
from sqlbaton.googlesql.resolver.sources import Sources, query_rows
from sqlbaton.googlesql.resolver.table_functions import as_query, opaque, unknown_query


def outermost(node: syntax.Query, scope: Scope) -> tree.Query:
    """Resolve the query of a statement, which alone may be recursive."""
    return resolve(node, scope, is_outermost=True)


def resolve(node: syntax.Query, scope: Scope, is_outermost: bool = False) -> tree.Query:
    tables: list[tree.CommonTable] = []
    try:
        if node.with_ and node.with_.is_recursive and not is_outermost:
            message = "WITH RECURSIVE is only allowed at the top level of a query"
            scope.fail(message, Code.INVALID_RECURSION, node.with_.span)
        if node.with_:
            tables, scope = common_tables.define(node.with_, scope)
        query = (
            _piped(node, scope, tables)
            if node.pipes or isinstance(node.body, syntax.From)
            else _body(node, scope, is_outermost and not node.with_)
        )
    except QueryError as error:
        scope.report(error.at(node.span))
        query = unknown_query(node.span)
    query.common_tables = [*tables, *query.common_tables]
    return query


def _body(node: syntax.Query, scope: Scope, is_outermost: bool = False) -> tree.Query:
    body = node.body
    if isinstance(body, syntax.Select):
        query = _select(body, node.order, scope)
    else:
        if isinstance(body, syntax.SetOperation):
            query = set_operation(body, [_operand(each, scope) for each in body.operands], scope)
        else:
            assert isinstance(body, syntax.Query)
            query = resolve(body, scope, is_outermost)
        if node.order:
            shape, rows = query.shape, query_rows(structs.replace(query, shape="columns"))
            relation = pipes.sorted_rows(node.order, rows, scope)
            query = as_query(Rows(relation, rows.names), node.span)
            query.shape = shape
    if node.limit:
        query.input = pipes.apply_limit(query.input, node.limit, scope)
    return query


def _operand(node: syntax.Node, scope: Scope) -> tree.Query:
    if isinstance(node, syntax.Select):
        return _select(node, (), scope)
    assert isinstance(node, syntax.Query)
    return scope.query(node)


def _select(node: syntax.Select, order: tuple[syntax.Ordered, ...], outer: Scope) -> tree.Query:
    relation, names = (
        Sources(outer).rows(node.source) if node.source else Rows(tree.OneRow(node.span), Names())
    )
    errors = len(outer.context.errors)
    if node.where:
        condition = outer.over(names, "the WHERE clause").condition(node.where, "The WHERE clause")
        relation = tree.Filter(node.where.span, relation, condition)
    if node.unread:  # Its aggregate functions have arguments of their own.
        return as_query(opaque(node.unread, [Rows(relation, names)], "", node.span), node.span)
    selection = Selection(Rows(relation, names), outer, node.windows)
    selection.select(node.items)
    _explain_early_aliases(node, outer.context.errors[errors:])
    if node.group:
        selection.group_by(node.group)
    if node.having:
        selection.having(node.having)
    if node.qualify:
        selection.qualify(node.qualify, "The QUALIFY clause")
    if order:
        selection.order_by(order)
    relation, columns = selection.build(node.span, node.distinct)
    if node.shape == "value" and len(columns) != 1:
        if all(column.name != UNLISTED for column in columns):
            outer.fail("SELECT AS VALUE must have exactly one column", Code.COLUMN_COUNT, node.span)
        columns = columns[:1]
    return tree.Query(node.span, relation, columns, node.shape)


def _explain_early_aliases(node: syntax.Select, errors: list[QueryError]) -> None:
    """Add advice where WHERE or the SELECT list uses an alias, as other databases allow."""
    items = (each for each in node.items if isinstance(each, syntax.Item)) if errors else ()
    aliases = {item.alias.text.lower(): item.span for item in items if item.alias}
    for error in errors:
        item = aliases.get(error.message.removeprefix("Unrecognized name: ").lower())
        if item and error.span and not item.start <= error.span.start < item.end:
            error.fix = "An alias of this SELECT is not known here yet. Make it in a subquery."


def _piped(node: syntax.Query, scope: Scope, tables: list[tree.CommonTable]) -> tree.Query:
    """Resolve a query in pipe syntax. The tables of a WITH operator are added to `tables`."""
    if not isinstance(node.body, syntax.From):
        rows = query_rows(_body(node, scope))
    else:
        rows = Sources(scope).rows(node.body.source)
        if node.order or node.limit:
            message = "ORDER BY and LIMIT cannot follow a query that starts with FROM"
            span = (node.order or node.limit)[0].span
            scope.fail(message, Code.INVALID_QUERY, span, "Put |> before them.")
    for pipe in node.pipes:
        match pipe:
            case syntax.With():
                more, scope = common_tables.define(pipe, scope)
                tables += more
            case syntax.From():
                rows = Sources(scope, rows).rows(pipe.source)
            case syntax.SetOperation():
                others = [_operand(each, scope) for each in pipe.operands[1:]]
                rows = query_rows(set_operation(pipe, [as_query(rows, pipe.span), *others], scope))
            case syntax.Pipe():
                rows = pipes.apply_pipe(pipe, rows, scope)
    return as_query(rows, node.span)
