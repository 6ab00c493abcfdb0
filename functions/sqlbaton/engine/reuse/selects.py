"""Questions about the outermost SELECT of a query, as it is written."""

from collections.abc import Iterator

from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.functions import function_named
from sqlbaton.googlesql.parser.scripts import parse_script
from sqlbaton.googlesql.syntax import outline


def select_of(sql: str) -> tuple[syntax.Query, syntax.Select] | None:
    match parse_script(sql).body:
        case (syntax.Query(body=syntax.Select() as select) as query,):
            return query, select
    return None


def keeps_every_row(query: syntax.Query, select: syntax.Select) -> bool:
    """Whether each row that passes WHERE reaches the result, and no group is a total."""
    # ROLLUP, CUBE, GROUPING SETS and () are groupings within the list of keys.
    keys = select.group.members if select.group else ()
    has_totals = any(isinstance(each, syntax.Grouping) for each in keys)
    drops_rows = query.limit or query.pipes or select.having or select.qualify
    return select.shape == "columns" and not (has_totals or drops_rows or select.unread)


def aggregates(query: syntax.Query, select: syntax.Select) -> bool:
    """Whether the SELECT calls an aggregate function outside its subqueries."""
    windows = (window for _, window in select.windows)
    pending: list[syntax.Node] = [*select.items, *windows, *query.order]
    while pending:
        node = pending.pop()
        if isinstance(node, syntax.Call) and not node.over:
            function = function_named(str(node.path).upper().removeprefix("SAFE."))
            if function and function.folds_rows:
                return True
        pending += (each for each in syntax.children(node) if not isinstance(each, syntax.Query))
    return False


def conjuncts(condition: syntax.Node | None) -> list[syntax.Node]:
    if isinstance(condition, syntax.Operator) and condition.name == "AND":
        return [part for each in condition.operands for part in conjuncts(each)]
    return [condition] if condition else []


def stores(select: syntax.Select, value: syntax.Node, column: str) -> bool:
    """Whether the result's column of that name holds the value."""
    for item in select.items:
        if isinstance(item, syntax.Item):
            name = item.alias or syntax.implied_name(item.value)
            if name and name.text.lower() == column:
                return outline(item.value) == outline(value)
    is_whole_row = any(
        isinstance(each, syntax.Star) and not (each.base or each.excepted or each.replaced)
        for each in select.items
    )
    return is_whole_row and outline(value) == column


def within(node: syntax.Node) -> Iterator[syntax.Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += syntax.children(node)
