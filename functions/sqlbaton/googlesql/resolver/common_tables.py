"""The WITH clause."""

from collections.abc import Iterator, Mapping

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.resolver.coercion import retype, settle_columns
from sqlbaton.googlesql.resolver.operators import as_one_column
from sqlbaton.googlesql.resolver.scopes import Scope
from sqlbaton.googlesql.resolver.table_functions import unknown_query
from sqlbaton.googlesql.tree import Column, CommonTable


def define(clause: syntax.With, scope: Scope) -> tuple[list[CommonTable], Scope]:
    """Return the tables, and the scope in which they can be read."""
    seen: set[str] = set()
    for name, _ in clause.tables:
        if name.text.lower() in seen:
            message = f"The WITH subquery {name.text} is defined twice"
            scope.fail(message, Code.DUPLICATE_NAME, name.span)
        seen.add(name.text.lower())
    visible = dict(scope.tables)
    inner, tables = scope.but(tables=visible), []
    for name, node in _in_order(clause, scope) if clause.is_recursive else clause.tables:
        is_recursive = clause.is_recursive and name.text.lower() in _tables_named(node)
        table = _recursive(name, node, inner) if is_recursive else _table(name, inner.query(node))
        visible[name.text.lower()] = table
        tables.append(table)
    return tables, inner


def _table(name: syntax.Name, query: tree.Query) -> CommonTable:
    query = as_one_column(settle_columns(query))
    return CommonTable(name.text, name.span, query, columns=query.columns)


def _tables_named(node: syntax.Node) -> set[str]:
    """The bare names in FROM that the query does not itself define."""
    if isinstance(node, syntax.Table):
        return {str(node.path).lower()}
    found = set().union(*map(_tables_named, syntax.children(node)))
    own = node.with_.tables if isinstance(node, syntax.Query) and node.with_ else ()
    return found - {name.text.lower() for name, _ in own}


def _in_order(clause: syntax.With, scope: Scope) -> Iterator[tuple[syntax.Name, syntax.Query]]:
    """Yield each table after those that it reads. Under RECURSIVE it may read a later one."""
    pending: Mapping[str, tuple[syntax.Name, syntax.Query]] = {
        n.text.lower(): (n, q) for n, q in clause.tables
    }
    needs = {key: _tables_named(query) - {key} for key, (_, query) in pending.items()}
    while pending:
        ready = [key for key in pending if needs[key].isdisjoint(pending)]
        if not ready:
            message = f"The WITH subqueries {', '.join(pending)} read each other in a circle"
            raise QueryError(message, Code.INVALID_RECURSION, clause.span)
        yield from (pending[key] for key in ready)
        pending = {key: each for key, each in pending.items() if key not in ready}


def _recursive(name: syntax.Name, node: syntax.Query, scope: Scope) -> CommonTable:
    shared: list[CommonTable] = []
    while isinstance(node.body, syntax.Query) and not (node.with_ or node.order or node.limit):
        node = node.body
    union = node.body
    if (
        not isinstance(union, syntax.SetOperation)
        or any(each.name != "UNION ALL" for each in union.operators)
        or node.order
        or node.limit
        or node.pipes
        or any(name.text.lower() in _tables_named(each) for each in union.operands[:-1])
    ):
        message = (
            f"The recursive subquery {name.text} must be a UNION ALL whose last query reads it"
        )
        scope.fail(message, Code.INVALID_RECURSION, name.span)
        return _table(name, unknown_query(name.span))
    if node.with_:
        shared, scope = define(node.with_, scope)
    *bases, last = union.operands
    first = (
        syntax.SetOperation(union.span, union.operators, tuple(bases)) if bases[1:] else bases[0]
    )
    table = _table(name, scope.query(syntax.Query(first.span, first)))
    table.columns = [Column(c.name, c.type, c.span, [tree.reference(c)]) for c in table.columns]
    inner = scope.but(tables={**scope.tables, name.text.lower(): table})
    step = as_one_column(inner.query(syntax.Query(last.span, last)))
    try:
        _match_step(table, step, union.operators[-1])
    except QueryError as error:
        scope.report(error.at(step.span))
    table.step = step
    for term in (table.query, step):
        term.common_tables = [*shared, *term.common_tables]
    return table


def _match_step(table: CommonTable, step: tree.Query, operator: syntax.SetOperator) -> None:
    """Coerce the recursive term to the base term, which decides the columns and their types."""
    if any(column.name == UNLISTED for column in (*table.columns, *step.columns)):
        return
    if operator.matching:
        by_name = {column.name.lower(): column for column in step.columns}
        step.columns = [by_name[key] for c in table.columns if (key := c.name.lower()) in by_name]
    if len(step.columns) != len(table.columns):
        message = f"The two sides of {table.name} have different numbers of columns"
        raise QueryError(message, Code.COLUMN_COUNT)
    for column, added in zip(table.columns, step.columns, strict=True):
        retype(added, column.type, f"Column {column.name}")
        column.inputs.append(tree.reference(added))
    scans = [e for e in tree.walk(step) if isinstance(e, tree.CommonScan) and e.table is table]
    if len(scans) > 1:
        message = f"The recursive subquery {table.name} may read itself only once"
        raise QueryError(message, Code.INVALID_RECURSION, scans[1].span)
