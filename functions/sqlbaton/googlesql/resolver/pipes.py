"""The pipe operators, other than those that a FROM clause also has, such as JOIN."""

from collections.abc import Collection, Sequence

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import Code
from sqlbaton.googlesql.resolver.coercion import settle, settle_columns
from sqlbaton.googlesql.resolver.grouping import Grouping
from sqlbaton.googlesql.resolver.names import Entry, Names, Range, one_of, table_names
from sqlbaton.googlesql.resolver.scopes import Rows, Scope
from sqlbaton.googlesql.resolver.selects import Selection
from sqlbaton.googlesql.resolver.sources import query_rows
from sqlbaton.googlesql.resolver.table_functions import as_query
from sqlbaton.googlesql.tree import Column
from sqlbaton.googlesql.types import INT64, UNKNOWN
from sqlbaton_compiler.model.errors import did_you_mean


def apply_limit(
    relation: tree.Relation, counts: Sequence[syntax.Node], outer: Scope
) -> tree.Relation:
    values = []
    for clause, node in zip(("LIMIT", "OFFSET"), counts, strict=False):
        value = inner = outer.typed(node, INT64, clause)
        while isinstance(inner, tree.Cast):
            inner = inner.operands[0]
        count = inner.value if isinstance(inner, tree.Literal) and inner.type == INT64 else None
        is_count = count is not None and count >= 0
        if not is_count and not isinstance(inner, tree.Variable | tree.Local | tree.Unknown):
            message = f"{clause} expects a non-negative integer literal or parameter"
            outer.fail(message, Code.INVALID_ARGUMENT, node.span)
        values.append(value)
    return tree.Limit(counts[0].span, relation, values[0], values[1] if values[1:] else None)


def apply_pipe(node: syntax.Pipe, rows: Rows, outer: Scope) -> Rows:
    if node.select:
        return _select(node, node.select, rows, outer)
    match node.operator:
        case "WHERE":
            selection = _selection(rows, outer, "pipe WHERE")
            selection.qualify(node.operands[0], "The WHERE clause")
            return Rows(selection.build(node.span)[0], rows.names)
        case "ORDER BY":
            return Rows(sorted_rows(node.operands, rows, outer), rows.names)
        case "LIMIT":
            return Rows(apply_limit(rows.relation, node.operands, outer), rows.names)
        case "AS":
            return _alias(node, rows)
        case "DISTINCT":
            return _distinct(node, rows, outer)
    return _edit_columns(node, rows, outer)


def sorted_rows(order: Sequence[syntax.Node], rows: Rows, outer: Scope) -> tree.Relation:
    """Apply an ORDER BY that has no SELECT list of its own, as after a UNION."""
    selection = _selection(rows, outer, "this ORDER BY")
    selection.number(rows.names.star)
    selection.order_by([each for each in order if isinstance(each, syntax.Ordered)])
    return selection.build(order[0].span)[0]


def _selection(
    rows: Rows, outer: Scope, clause: str, select: syntax.Select | None = None
) -> Selection:
    selection = Selection(rows, outer, select.windows if select else ())
    selection.scope.no_aggregates = f"in {clause}"
    return selection


def _select(node: syntax.Pipe, select: syntax.Select, rows: Rows, outer: Scope) -> Rows:
    selection = _selection(rows, outer, f"pipe {node.operator}", select)
    if node.operator == "AGGREGATE":
        _aggregate(node, select, selection)
    else:
        selection.select(select.items)
    relation, columns = selection.build(node.span, select.distinct)
    query = tree.Query(node.span, relation, columns, select.shape)
    if node.operator != "EXTEND":
        return query_rows(query)
    relation = tree.Compute(node.span, relation, settle_columns(query).columns)
    return Rows(
        relation, _without_ranges(rows.names, [c.name for c in columns]) + table_names("", columns)
    )


def _aggregate(node: syntax.Pipe, select: syntax.Select, selection: Selection) -> None:
    scope = selection.scope
    scope.no_aggregates, scope.no_windows = "", "in pipe AGGREGATE"
    selection.group_by(_with_items(select.group or syntax.Grouping(node.span, "LIST")))
    keys = len(selection.items)
    selection.select(select.items)
    for item in selection.items[keys:]:
        if not item.has_aggregate and not any(
            isinstance(e, tree.Unknown) for e in tree.walk(item.value)
        ):
            message = "Each item of pipe AGGREGATE must hold an aggregate function"
            scope.fail(message, Code.NOT_GROUPED, item.span)
    for ordered in node.operands:
        assert isinstance(ordered, syntax.Ordered)
        written = ordered.value
        item = next(
            i
            for i in selection.items
            if isinstance(written, syntax.Item) and i.node is written.value
        )
        selection.sort(ordered, selection.refer(item, scope.stage, ordered.span))


def _with_items(group: syntax.Grouping) -> syntax.Grouping:
    """Make an item of each key, as the keys are columns of the result."""

    def member(node: syntax.Node) -> syntax.Node:
        if isinstance(node, syntax.Grouping):
            return _with_items(node)
        return node if isinstance(node, syntax.Item) else syntax.Item(node.span, node)

    return syntax.Grouping(group.span, group.kind, tuple(map(member, group.members)))


def _alias(node: syntax.Pipe, rows: Rows) -> Rows:
    [alias] = node.operands
    assert isinstance(alias, syntax.Name)
    query = as_query(rows, node.span)
    if query.shape == "value":
        return query_rows(query, alias.text)
    return Rows(rows.relation, Names(rows.names.entries, [Range(alias.text, rows.names.entries)]))


def _distinct(node: syntax.Pipe, rows: Rows, outer: Scope) -> Rows:
    """The tables keep their aliases, with the columns that can still be seen."""
    grouping, keys = Grouping(), {}
    for entry in rows.names.star:
        if not entry.column.type.is_groupable:
            message = f"A column of type {entry.column.type} cannot be used in DISTINCT"
            outer.fail(message, Code.TYPE_MISMATCH, node.span)
        keys[entry.column] = grouping.add(tree.reference(entry.column), entry.column.name)

    def kept(entries: Sequence[Entry]) -> list[Entry]:
        return [e._replace(column=keys[e.column]) for e in entries if e.column in keys]

    ranges = [
        Range(each.name, kept(each.entries), each.value and keys[each.value])
        for each in rows.names.ranges
        if not each.value or each.value in keys
    ]
    relation = tree.Aggregate(node.span, rows.relation, grouping.keys, [])
    return Rows(relation, Names(kept(rows.names.entries), ranges))


def _edit_columns(node: syntax.Pipe, rows: Rows, outer: Scope) -> Rows:
    """SET, DROP and RENAME. A table's alias still reaches the columns as they were."""
    selection, names = _selection(rows, outer, f"pipe {node.operator}"), rows.names
    edits: dict[str, list[Entry]] = {}  # What takes the place of each column that is named.
    new: list[Column] = []
    for operand in node.operands:
        match operand:
            case syntax.Item(value=value, alias=syntax.Name() as name) if node.operator == "SET":
                new.append(tree.computed(name.text, settle(selection.scope.value(value))))
                made = [Entry(name.text, new[-1])]
            case syntax.Item(value=syntax.Name() as name, alias=syntax.Name() as alias):
                entries = names.by_name.get(name.text.lower())
                if not entries:
                    guesses = names.guesses([name]) or [tree.Unknown(name.span, UNKNOWN)]
                    new.append(tree.computed(alias.text, one_of(guesses)))
                made = [
                    entries[0]._replace(name=alias.text) if entries else Entry(alias.text, new[-1])
                ]
            case syntax.Name() as name:
                made = []
        _check_edit(name, node.operator, names, edits, outer)
        edits[name.text.lower()] = made
    kept = [each for entry in names.entries for each in edits.get(entry.name.lower(), [entry])]
    kept += [each for key, made in edits.items() if key not in names.by_name for each in made]
    if all(entry.is_hidden for entry in kept):
        outer.fail("Pipe DROP leaves no columns", Code.COLUMN_COUNT, node.span)
        return rows
    relation = tree.Compute(node.span, selection.build(node.span)[0], new)
    return Rows(relation, _without_ranges(Names(kept, names.ranges), edits))


def _check_edit(
    name: syntax.Name, operator: str, names: Names, seen: Collection[str], outer: Scope
) -> None:
    key = name.text.lower()
    found = [entry for entry in names.by_name.get(key, ()) if not entry.is_hidden]
    if key in seen:
        outer.fail(f"Pipe {operator} names {name.text} twice", Code.DUPLICATE_NAME, name.span)
    elif len(found) > 1 and operator != "DROP":
        outer.fail(f"Column name {name.text} is ambiguous", Code.AMBIGUOUS_NAME, name.span)
    elif not found and UNLISTED not in names.by_name:
        advice = did_you_mean(key, (entry.name for entry in names.star), "")
        outer.fail(f"Unrecognized name: {name.text}", Code.UNKNOWN_NAME, name.span, advice)


def _without_ranges(names: Names, columns: Collection[str]) -> Names:
    """A new column hides a table's alias, or an array element, that has its name."""
    hidden = {name.lower() for name in columns}
    return Names(names.entries, [each for each in names.ranges if each.name.lower() not in hidden])
