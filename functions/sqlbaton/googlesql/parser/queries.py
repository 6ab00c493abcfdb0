"""The grammar of queries, with pipe syntax."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import structs

from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.parser.reader import Unexpected, syntax_error
from sqlbaton.googlesql.parser.sources import JOIN_WORDS, TABLE_OPERATORS, SourceParser
from sqlbaton.googlesql.syntax import Grouping, Item, Name, Node, Pipe, Select, SetOperator, Star

_Item = TypeVar("_Item")
_SHAPES: dict[str, syntax.Shape] = {"": "columns", "AS STRUCT": "struct", "AS VALUE": "value"}
_PIPES = ["EXTEND", "WINDOW", "AGGREGATE", "SET", "DROP", "RENAME", "AS", "WHERE", "DISTINCT"]
_PIPES += ["ORDER BY", "LIMIT"]
_AFTER_A_LIST = {"FROM", ")", ";", "", "|", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT"}
_AFTER_A_LIST |= {"WHERE", "GROUP", "HAVING", "WINDOW"}


class QueryParser(SourceParser):
    def query(self) -> syntax.Query:
        start = self.at
        with_ = self._with() if self.sees("WITH") else None
        if self.accept("FROM"):
            source = self.from_clause()
            body: Node = syntax.From(source.span, source)
        else:
            body = self._set_operation()
        order, limit = self.order_by(), self._limit() if self.accept("LIMIT") else ()
        pipes = []
        while self.accept_pair("|>"):
            pipes.append(self._pipe())
        return syntax.Query(self.since(start), body, with_, order, limit, tuple(pipes))

    def is_set_operator(self, at: int) -> bool:
        at += self.words[at] in ("FULL", "LEFT", "INNER")
        at += self.words[at] == "OUTER"
        word = self.words[at]
        return word in ("UNION", "INTERSECT") or (word == "EXCEPT" and self.words[at + 1] != "(")

    def _with(self, is_pipe: bool = False) -> syntax.With:
        def table() -> tuple[Name, syntax.Query]:
            name, _ = self.name(), self.expect("AS")
            return name, self.query_in_parentheses()

        start, _, is_recursive = self.at, self.expect("WITH"), self.accept("RECURSIVE")
        tables = self._listed(table) if is_pipe else self.separated(table)
        return syntax.With(self.since(start), tables, bool(is_recursive))

    def _limit(self) -> tuple[Node, ...]:
        count = self.expression()
        return (count, self.expression()) if self.accept("OFFSET") else (count,)

    def _listed(self, item: Callable[[], _Item]) -> tuple[_Item, ...]:
        """A list that may end in a comma."""
        items = [item()]
        while self.accept(",") and self.peek() not in _AFTER_A_LIST:
            items.append(item())
        return tuple(items)

    def _set_operation(self) -> Node:
        start, operands = self.at, [self._operand()]
        operators: list[SetOperator] = []
        while self.is_set_operator(self.at):
            operators.append(self._set_operator())
            operands.append(self._operand())
        if not operators:
            return operands[0]
        return syntax.SetOperation(self.since(start), tuple(operators), tuple(operands))

    def _operand(self) -> Node:
        return self.query_in_parentheses() if self.sees("(") else self._select()

    def _set_operator(self) -> SetOperator:
        start, side = self.at, self.accept("FULL", "LEFT", "INNER")
        side = side or "FULL" * self.sees("OUTER")
        self.accept("OUTER")
        name = f"{self.expect('UNION', 'INTERSECT', 'EXCEPT')} {self.expect('ALL', 'DISTINCT')}"
        words = self.accept("BY NAME", "STRICT CORRESPONDING", "CORRESPONDING")
        if side and not words:
            raise syntax_error(f"{side} before {name} needs BY NAME after it.", self.since(start))
        has_list = words and self.accept("ON" if words == "BY NAME" else "BY")
        matching = words and (side or ("INNER" if words == "CORRESPONDING" else "STRICT"))
        columns = self.parenthesised(self.name) if has_list else ()
        return SetOperator(self.since(start), name, matching, columns)

    def _select(self, is_pipe: bool = False) -> Select:
        start, _ = self.at, self.expect("SELECT")
        parts: dict[str, Any] = {}
        if self.sees("WITH") and self.peek(1) != "(":
            self.at += 1
            parts["unread"] = f"SELECT WITH {self.name().text.upper()}"
            self.options()
        distinct = self.accept("ALL", "DISTINCT") == "DISTINCT"
        shape = _SHAPES[self.accept("AS STRUCT", "AS VALUE")]
        items = self._listed(self._select_item)
        if not is_pipe:
            parts["source"] = self.from_clause() if self.accept("FROM") else None
            parts["where"] = self.expression() if self.accept("WHERE") else None
            parts["group"] = self._group_by() if self.accept("GROUP") else None
            parts["having"] = self.expression() if self.accept("HAVING") else None
            parts["qualify"] = self.expression() if self.accept("QUALIFY") else None
        parts["windows"] = self._windows()
        return Select(self.since(start), items, distinct, shape, **parts)

    def _windows(self) -> tuple[tuple[Name, syntax.Window], ...]:
        def definition() -> tuple[Name, syntax.Window]:
            name, _ = self.name(), self.expect("AS")
            return name, self.window()

        return self.separated(definition) if self.accept("WINDOW") else ()

    def _select_item(self) -> Item | Star:
        start = self.at
        base = None if self.accept("*") else self.expression()
        if base is not None and not self.accept(". *"):
            alias = self.alias()
            return Item(self.since(start), base, alias)
        excepted = self.parenthesised(self.name) if self._modifier("EXCEPT") else ()
        replaced = self.parenthesised(self._replacement) if self._modifier("REPLACE") else ()
        return Star(self.since(start), base, excepted, replaced)

    def _modifier(self, word: str) -> bool:
        return self.peek(1) == "(" and bool(self.accept(word))

    def _replacement(self) -> Item:
        item = self.item()
        if item.alias is None:
            raise Unexpected(self.at, "AS")
        return item

    def _group_by(self) -> Grouping:
        start, _ = self.at - 1, self.expect("BY")
        if self.accept("ALL"):
            return Grouping(self.since(start), "ALL")
        members = self.separated(self._group_member)
        return Grouping(self.since(start), "LIST", members)

    def _group_member(self, is_nested: bool = False) -> Node:
        start = self.at
        if self.accept("( )"):
            return Grouping(self.since(start), "LIST")
        if kind := self.accept("ROLLUP", "CUBE", "GROUPING SETS"):
            members = self.parenthesised(lambda: self._group_member(is_nested=True))
            return Grouping(self.since(start), kind, members)
        key = self.expression()
        if is_nested and isinstance(key, syntax.Row) and self.words[start] == "(":
            return Grouping(key.span, "LIST", tuple(field.value for field in key.fields))
        return key

    def _pipe(self) -> Node:
        start, word = self.at, self.peek()
        piped = syntax.Piped(self.span_of(start))
        if self.is_set_operator(start):
            operator, operands = self._set_operator(), self._listed(self.query_in_parentheses)
            return syntax.SetOperation(self.since(start), (operator,), (piped, *operands))
        if word == "WITH":
            return self._with(is_pipe=True)
        if word in JOIN_WORDS:
            source: Node = self.join(piped)
        elif word in TABLE_OPERATORS:
            source = self.table_operator(start, piped)
        elif self.accept("CALL"):
            call, alias = self.call(start, self.path(), piped), self.table_alias()
            source = syntax.Derived(self.since(start), call, alias)
        else:
            return self._plain_pipe(start)
        return syntax.From(self.since(start), source)

    def _plain_pipe(self, start: int) -> Pipe:
        operands: tuple[Node, ...] = ()
        if self.sees("SELECT"):
            select = self._select(is_pipe=True)
            return Pipe(select.span, "SELECT", select=select)
        match word := self.accept(*_PIPES):
            case "EXTEND" | "WINDOW":
                items, windows = self._listed(self._select_item), self._windows()
                select = Select(self.since(start), items, windows=windows)
                return Pipe(select.span, "EXTEND", select=select)
            case "AGGREGATE":
                return self._aggregate(start)
            case "SET":
                operands = self._listed(self._setting)
            case "DROP":
                operands = self._listed(self.name)
            case "RENAME":
                operands = self._listed(self._renaming)
            case "AS":
                operands = (self.name(),)
            case "WHERE":
                operands = (self.expression(),)
            case "ORDER BY":
                operands = self._listed(self.ordered)
            case "LIMIT":
                operands = self._limit()
            case "":
                raise Unexpected(start, "a pipe operator")
        return Pipe(self.since(start), word, operands)

    def _setting(self) -> Item:
        start, name, _, value = self.at, self.name(), self.expect("="), self.expression()
        return Item(self.since(start), value, name)

    def _renaming(self) -> Item:
        start, old, _, new = self.at, self.name(), self.accept("AS"), self.name()
        return Item(self.since(start), old, new)

    def _aggregate(self, start: int) -> Pipe:
        """Read AGGREGATE. The pipe's operands are the keys and items that it sorts by."""
        by_keys: list[Node] = []
        by_items: list[Node] = []

        def noted(item: _Item, order: list[Node], always: object = False) -> _Item:
            if isinstance(item, Item) and (always or self.peek() in ("ASC", "DESC", "NULLS")):
                order.append(self.direction(self.at - 1, item))
            return item

        def key() -> Node:
            at, member = self.at, self._group_member()
            if isinstance(member, Grouping):
                return member
            alias = self.alias()
            return noted(Item(self.since(at), member, alias), by_keys, sorts)

        has_items = not self.sees("GROUP")
        items = self._listed(lambda: noted(self._select_item(), by_items)) if has_items else ()
        select, at = Select(self.since(start), items), self.at
        if self.accept("GROUP"):
            sorts, _ = self.accept("AND ORDER"), self.expect("BY")
            keys = self._listed(key)
            select = structs.replace(select, group=Grouping(self.since(at), "LIST", keys))
        return Pipe(self.since(start), "AGGREGATE", (*by_keys, *by_items), select)
