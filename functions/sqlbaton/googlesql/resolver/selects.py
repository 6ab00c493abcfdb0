"""One SELECT, from its WHERE clause to its ORDER BY."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from msgspec import structs

from sqlbaton.googlesql import syntax, tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.resolver.aggregates import sort_key
from sqlbaton.googlesql.resolver.coercion import settle
from sqlbaton.googlesql.resolver.expressions import name_of
from sqlbaton.googlesql.resolver.grouping import Grouping, Sets, expression_key, grouping_sets
from sqlbaton.googlesql.resolver.names import Entry
from sqlbaton.googlesql.resolver.scopes import Aggregations, Rows, Scope, Stage
from sqlbaton.googlesql.resolver.stars import expand_star
from sqlbaton.googlesql.tree import Column, Expression
from sqlbaton.googlesql.types import INT64, UNKNOWN


@dataclass(slots=True, eq=False)
class Item:
    """A column of the SELECT list."""

    name: str
    value: Expression
    span: Span
    node: syntax.Node | None  # None if a star made it.
    has_aggregate: bool = False
    has_window: bool = False
    column: Column | None = None  # Holds the value, if a later clause refers to the item.
    stage: Stage = Stage.BEFORE_ORDER


class Selection:
    """Resolves the clauses in the order of their scopes, then builds them in the order they run."""

    def __init__(
        self, rows: Rows, outer: Scope, windows: Sequence[tuple[syntax.Name, syntax.Window]] = ()
    ) -> None:
        self.items: list[Item] = []
        self.grouping: Grouping | None = None
        self.aggregations = Aggregations(
            named_windows={name.text.lower(): each for name, each in windows}
        )
        self.scope = Scope(
            outer.context,
            outer,
            rows.names,
            outer.tables,
            aggregations=self.aggregations,
            no_aggregates="",
            no_windows="",
        )
        self._relation = rows.relation
        self._grouped: dict[Item, Column] = {}  # The items that are keys.
        self._sets: Sets | None = None
        self._having: Expression | None = None
        self._qualify: Expression | None = None
        self._order: list[tree.SortKey] = []

    def select(self, nodes: Sequence[syntax.Item | syntax.Star]) -> None:
        aggregations = self.aggregations
        for node in nodes:
            aggregates, windows = len(aggregations.aggregates), len(aggregations.windows)
            if isinstance(node, syntax.Star):
                items = [Item(n, v, node.span, None) for n, v in expand_star(node, self.scope)]
            else:
                items = self._items_of(node)
            if len(aggregations.aggregates) > aggregates or len(aggregations.windows) > windows:
                for item in items:
                    used = {each.column for each in _references(item.value)}
                    item.has_window = not used.isdisjoint(aggregations.windows[windows:])
                    item.has_aggregate = not used.isdisjoint(aggregations.aggregates[aggregates:])
            self.items += items

    def _items_of(self, node: syntax.Item) -> list[Item]:
        errors = len(self.scope.context.errors)
        value = self.scope.value(node.value)
        items = [Item(name_of(node, value), value, (node.alias or node).span, node.value)]
        if items[0].name and not node.alias and len(self.scope.context.errors) > errors:
            # The result gets the misspelt name too. Let later queries use the right name.
            items.append(Item(UNLISTED, tree.Unknown(node.span, UNKNOWN), node.span, None))
        return items

    def number(self, entries: Sequence[Entry]) -> None:
        """Let ORDER BY refer to the input's columns by position."""
        for entry in entries:
            span = entry.column.span
            self.items.append(
                Item(entry.name * (entry.name == UNLISTED), entry.at(span), span, None)
            )

    def group_by(self, group: syntax.Grouping) -> None:
        self.grouping = Grouping()
        if group.kind == "ALL":
            plain = [each for each in self.items if not (each.has_aggregate or each.has_window)]
            keys = [each for each in plain if _references(each.value)]
            whole = {expression_key(each.value) for each in keys}
            for item in keys:
                if not _is_field_of(item.value, whole):
                    self._key_of(item)
            return
        try:
            sets = self._sets_of(group)
            is_plain = all(
                not isinstance(each, syntax.Grouping) or each.kind == "LIST"
                for each in group.members
            )
            self._sets = None if is_plain else sets
        except QueryError as error:
            self.scope.report(error.at(group.span))

    def key(self, value: Expression, name: str = "") -> Column:
        assert self.grouping
        if not value.type.is_groupable:
            message = f"Grouping by expressions of type {value.type} is not allowed"
            self.scope.fail(message, Code.TYPE_MISMATCH, value.span)
        return self.grouping.add(settle(value), name)

    def having(self, node: syntax.Node) -> None:
        scope = self._later(Stage.BEFORE_HAVING, no_windows="in the HAVING clause")
        self._having = scope.condition(node, "The HAVING clause")
        if not (
            self.grouping
            or self.aggregations.aggregates
            or _has_unknown([self._having, *(i.value for i in self.items)])
        ):
            message = "The HAVING clause requires GROUP BY or aggregation"
            scope.fail(message, Code.NOT_GROUPED, node.span)

    def qualify(self, node: syntax.Node, clause: str) -> None:
        self._qualify = self._later(Stage.BEFORE_QUALIFY).condition(node, clause)
        values = [self._qualify, *(item.value for item in self.items)]
        if "QUALIFY" in clause and not (self.aggregations.windows or _has_unknown(values)):
            message = "QUALIFY needs a window function, in itself or in the SELECT list"
            self.scope.fail(message, Code.INVALID_WINDOW, node.span, "Use WHERE or HAVING.")

    def order_by(self, nodes: Sequence[syntax.Ordered]) -> None:
        is_grouped = (
            self.grouping
            or self.aggregations.aggregates
            or _has_unknown([i.value for i in self.items])
        )
        place = "in ORDER BY, unless the query groups or aggregates" * (not is_grouped)
        scope = self._later(Stage.BEFORE_ORDER, no_aggregates=self.scope.no_aggregates or place)
        for node in nodes:
            if _is_ordinal(node.value):
                item = self._at(node.value, "ORDER BY")
                value = (
                    self.refer(item, Stage.BEFORE_ORDER, node.span)
                    if item
                    else tree.Unknown(node.span, UNKNOWN)
                )
            else:
                value = scope.value(node.value)
            self.sort(node, value)

    def sort(self, node: syntax.Ordered, value: Expression) -> None:
        self._order.append(sort_key(node, value, self.scope))

    def refer(self, item: Item, stage: Stage, span: Span) -> Expression:
        """Refer to an item from a later clause, and have the item computed before that clause."""
        if item.has_window and stage < Stage.BEFORE_QUALIFY:
            message = f"{item.name} holds a window function, which is not allowed here"
            raise QueryError(message, Code.MISPLACED_AGGREGATE, span)
        item.column = item.column or Column(item.name, settle(item.value).type, item.span)
        item.stage = min(item.stage, stage)
        return tree.reference(item.column, span)

    def build(self, span: Span, distinct: bool = False) -> tuple[tree.Relation, list[Column]]:
        """Return the rows, and the columns of the SELECT list, which are yet to be computed."""
        relation, aggregations = self._relation, self.aggregations
        if self.grouping or aggregations.aggregates:
            grouping = self.grouping or Grouping()
            self._regroup(grouping)
            relation = tree.Aggregate(
                span, relation, grouping.keys, aggregations.aggregates, self._sets
            )
        relation = self._compute_stage(relation, Stage.BEFORE_HAVING)
        if self._having:
            relation = tree.Filter(self._having.span, relation, self._having)
        relation = self._compute_stage(relation, Stage.BEFORE_WINDOWS)
        if aggregations.windows:
            relation = tree.Compute(span, relation, aggregations.windows)
        relation = self._compute_stage(relation, Stage.BEFORE_QUALIFY)
        if self._qualify:
            relation = tree.Filter(self._qualify.span, relation, self._qualify)
        relation = self._compute_stage(relation, Stage.BEFORE_ORDER)
        values = [self._final(item) for item in self.items]
        if distinct:
            relation, values = self._distinct(relation, values)
        if self._order:
            relation = tree.Sort(span, relation, self._order)
        pairs = zip(self.items, values, strict=True)
        return relation, [
            Column(item.name, value.type, item.span, [value]) for item, value in pairs
        ]

    def _later(self, stage: Stage, **changes: str) -> Scope:
        return self.scope.but(alias=self._by_alias, stage=stage, **changes)

    def _named(self, name: syntax.Name) -> Item | None:
        key = name.text.lower()
        found = [item for item in self.items if item.name.lower() == key]
        if (
            len(found) > 1
            and len({expression_key(item.value) for item in found}) > 1
            and not _has_unknown([i.value for i in found])
        ):
            raise QueryError(
                f"Column name {name.text} is ambiguous", Code.AMBIGUOUS_NAME, name.span
            )
        return found[0] if found else None

    def _by_alias(self, name: syntax.Name, scope: Scope) -> Expression | None:
        if not (item := self._named(name)):
            return None
        if not scope.is_in_aggregate:
            return self.refer(item, scope.stage, name.span)
        if item.has_aggregate or item.has_window:
            message = "Aggregations of aggregations are not allowed"
            advice = f"{name.text} here means the item of the SELECT list."
            raise QueryError(message, Code.MISPLACED_AGGREGATE, name.span, advice)
        return scope.but(alias=None).value(item.node) if item.node else None

    def _at(self, ordinal: syntax.Literal, clause: str) -> Item | None:
        """The item at a position. None if the position is among or after unknown columns."""
        if any(item.name == UNLISTED for item in self.items[: ordinal.value]):
            return None
        if not 1 <= ordinal.value <= len(self.items):
            message = f"{clause} is out of SELECT column number range: {ordinal.value}"
            self.scope.fail(message, Code.INVALID_QUERY, ordinal.span)
            return None
        item: Item = self.items[ordinal.value - 1]
        return item

    def _sets_of(self, node: syntax.Node) -> Sets:
        if isinstance(node, syntax.Grouping):
            return grouping_sets(node.kind, [self._sets_of(member) for member in node.members])
        if isinstance(node, syntax.Item):  # In a pipe, each key is a column of the result too.
            value = self.scope.but(no_aggregates="in GROUP BY").value(node.value)
            key = self.key(value, name_of(node, value))
            if node.alias or key not in self._grouped.values():
                self.items.append(Item(name_of(node, value), value, node.span, node.value))
                self._grouped[self.items[-1]] = key
            return [[key]]
        if _is_ordinal(node):
            item = self._at(node, "GROUP BY")
            return [[self._key_of(item) if item else self.key(tree.Unknown(node.span, UNKNOWN))]]
        if item := self._named(node) if isinstance(node, syntax.Name) else self._written_as(node):
            return [[self._key_of(item, node.span)]]
        path = syntax.names_in(node)
        aliases = (lambda name, _: (found := self._named(name)) and found.value) if path else None
        scope = self.scope.but(no_aggregates="in GROUP BY", no_windows="in GROUP BY", alias=aliases)
        return [[self.key(scope.value(node))]]

    def _written_as(self, node: syntax.Node) -> Item | None:
        """Subqueries are not compared once they are resolved, so compare how they are written."""
        candidates = (
            i
            for i in self.items
            if type(i.node) is type(node) and i.node and _has_subquery(i.value)
        )
        return next(
            (item for item in candidates if syntax.outline(item.node) == syntax.outline(node)), None
        )

    def _key_of(self, item: Item, span: Span | None = None) -> Column:
        assert self.grouping
        if item.has_aggregate or item.has_window:
            what = "an aggregate" if item.has_aggregate else "a window"
            message = f"GROUP BY cannot use {item.name or 'a column'}, which holds {what} function"
            return self.key(self.scope.fail(message, Code.MISPLACED_AGGREGATE, span or item.span))
        if item not in self._grouped:
            self._grouped[item] = self.key(item.value, item.name)
        return self._grouped[item]

    def _regroup(self, grouping: Grouping) -> None:
        aggregations = self.aggregations
        grouping.admit(
            [
                *aggregations.aggregates,
                *aggregations.windows,
                *(i.column for i in self.items if i.column),
            ]
        )

        def grouped(value: Expression, clause: str) -> Expression:
            result, remaining = grouping.rewrite(value)
            self._reject(
                remaining,
                grouping,
                f"{clause} references {{}}, which is neither grouped nor aggregated",
            )
            return result

        for item in self.items:
            key = self._grouped.get(item)
            is_constant = isinstance(item.value, tree.Literal) and self._sets is None
            item.value = (
                tree.reference(key, item.value.span)
                if key and not is_constant
                else grouped(item.value, "The SELECT list")
            )
        self._having = self._having and grouped(self._having, "The HAVING clause")
        self._qualify = self._qualify and grouped(self._qualify, "The QUALIFY clause")
        for sort in self._order:
            sort.operands = (grouped(sort.operands[0], "The ORDER BY clause"),)
        for column in aggregations.windows:
            _rewrite_window(column.value, grouped)
        for column in aggregations.aggregates:
            self._bind_grouping_call(column.value, grouping)

    def _bind_grouping_call(self, call: Expression, grouping: Grouping) -> None:
        if not (isinstance(call, tree.Aggregation) and call.name == "GROUPING" and call.operands):
            return
        [value] = call.operands
        aliased = (
            i.value
            for i in self.items
            if isinstance(value, tree.Reference) and i.column is value.column
        )
        if key := grouping.key(next(aliased, value)):
            call.operands = (tree.reference(key, value.span),)
        elif not grouping.is_uncertain and not _has_unknown([value]):
            self.scope.fail(
                "The argument of GROUPING must be a key of GROUP BY", Code.NOT_GROUPED, value.span
            )

    def _reject(
        self, remaining: Sequence[tree.Reference], grouping: Grouping, message: str
    ) -> None:
        """Report an ungrouped column. One of unknown type may be a key under another name."""
        known = [each for each in remaining if each.type != UNKNOWN]
        if not grouping.is_uncertain and (known or (remaining and not grouping.keys)):
            first = (known or remaining)[0]
            name = (
                f"column {first.column.name}" if first.column.name.strip(UNLISTED) else "a column"
            )
            self.scope.fail(message.format(name), Code.NOT_GROUPED, first.span)

    def _compute_stage(self, relation: tree.Relation, stage: Stage) -> tree.Relation:
        columns = []
        for item in self.items:
            if item.column and item.stage == stage:
                item.column.inputs = [settle(item.value)]
                columns.append(item.column)
        return tree.Compute(relation.span, relation, columns) if columns else relation

    def _final(self, item: Item) -> Expression:
        """An item's result. A literal stays a literal, so that a UNION or INSERT can coerce it."""
        if item.column and not isinstance(item.value, tree.Literal):
            return tree.reference(item.column, item.value.span)
        return item.value

    def _distinct(
        self, relation: tree.Relation, values: list[Expression]
    ) -> tuple[tree.Relation, list[Expression]]:
        grouping = Grouping()
        results: list[Expression] = []
        for item, value in zip(self.items, values, strict=True):
            if not value.type.is_groupable:
                message = f"A column of type {value.type} cannot be used in SELECT DISTINCT"
                self.scope.fail(message, Code.TYPE_MISMATCH, item.span)
            key = grouping.add(settle(value), item.name)
            grouping.add_synonyms(
                key, [item.value, *map(tree.reference, filter(None, [item.column]))]
            )
            results.append(
                value if isinstance(value, tree.Literal) else tree.reference(key, value.span)
            )
        for sort in self._order:
            value, remaining = grouping.rewrite(sort.operands[0])
            self._reject(remaining, grouping, "ORDER BY uses {}, which SELECT DISTINCT leaves out")
            sort.operands = (value,)
        return tree.Aggregate(relation.span, relation, grouping.keys, []), results


def _rewrite_window(call: Expression, grouped: Callable[[Expression, str], Expression]) -> None:
    assert isinstance(call, tree.Aggregation)
    over = call.over or tree.Over()
    call.operands = tuple(grouped(each, "A window function") for each in call.operands)
    partition = tuple(grouped(each, "PARTITION BY") for each in over.partition)
    call.over = structs.replace(over, partition=partition)
    for key in (*call.order, *over.order, *filter(None, [call.having])):
        key.operands = (grouped(key.operands[0], "A window's ORDER BY"),)


def _is_ordinal(node: syntax.Node) -> TypeGuard[syntax.Literal]:
    return isinstance(node, syntax.Literal) and node.type == INT64


def _references(value: Expression) -> list[tree.Reference]:
    """The columns of its own query that an expression uses."""
    return Grouping().rewrite(value)[1]


def _has_unknown(values: Sequence[Expression]) -> bool:
    return any(
        isinstance(node, tree.Unknown) for value in values for node in tree.walk(value, False)
    )


def _has_subquery(value: Expression) -> bool:
    return any(isinstance(node, tree.Subquery) for node in tree.walk(value, False))


def _is_field_of(value: Expression, wholes: set[object]) -> bool:
    while isinstance(value, tree.Field):
        if expression_key(value := value.operands[0]) in wholes:
            return True
    return False
