"""The grammar of function calls: arguments, the clauses of an aggregate, and OVER."""

from typing import Any

from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.parser.reader import Unexpected
from sqlbaton.googlesql.parser.type_names import TypeParser
from sqlbaton.googlesql.syntax import Bound, Item, Node, Ordered, Path, Window

_AND = 2  # The precedence of AND.


class CallParser(TypeParser):
    def call(self, start: int, path: Path, *receiver: Node) -> syntax.Call:
        """Read from the opening parenthesis on. A chained call has its first argument already."""
        self.expect("(")
        clauses: dict[str, Any] = {"distinct": True} if self.accept("DISTINCT") else {}
        arguments: list[Node] = [*receiver]
        named: list[Item] = []
        more = self.peek() not in (
            ")",
            *(("ORDER", "LIMIT", "IGNORE", "HAVING") if receiver else ()),
        )
        while more:
            at = self.at
            if self.words[at + 1 : at + 3] == ["=", ">"]:
                name, _, value = self.word(), self.accept("= >"), self._argument()
                named.append(Item(self.since(at), value, name))
            elif named:
                raise Unexpected(at, "another named argument")
            else:
                arguments.append(self._argument())
                if self.sees("AS") and self.peek(2) in (",", ")"):  # As in TRANSFORM(a AS b).
                    self.alias()
                    clauses["unread"] = "an alias on an argument"
            more = bool(self.accept(","))
        if not self.sees(")"):
            clauses |= self._aggregate_clauses()
        self.expect(")")
        if self.accept("OVER"):
            clauses["over"] = self.window()
        return syntax.Call(self.since(start), path, tuple(arguments), tuple(named), **clauses)

    def ordered(self) -> Ordered:
        start, value = self.at, self.expression()
        if self.sees("COLLATE"):
            name, collation = self.word(), self.expression()
            value = syntax.Call(self.since(start), Path(name.span, (name,)), (value, collation))
        return self.direction(start, value)

    def direction(self, start: int, value: Node) -> Ordered:
        descending = self.accept("ASC", "DESC") == "DESC"
        nulls = self.accept("NULLS FIRST", "NULLS LAST")
        nulls_first = nulls == "NULLS FIRST" if nulls else not descending
        return Ordered(self.since(start), value, descending, nulls_first)

    def order_by(self) -> tuple[Ordered, ...]:
        return self.separated(self.ordered) if self.accept("ORDER") and self.expect("BY") else ()

    def window(self) -> Window:
        start = self.at
        if not self.accept("("):
            name = self.name()
            return Window(name.span, name)
        base = self.name() if self.is_name() else None
        is_partitioned = self.accept("PARTITION") and self.expect("BY")
        partition = self.separated(self.expression) if is_partitioned else ()
        order, frame, _ = self.order_by(), self._frame(), self.expect(")")
        return Window(self.since(start), base, partition, order, frame)

    def _argument(self) -> Node:
        start, word = self.at, self.peek()
        if word == "*":
            self.at += 1
            return syntax.Star(self.since(start))
        is_object = word in ("TABLE", "MODEL", "CONNECTION")
        if is_object and (self.is_name(1) or self.peek(1) == "DEFAULT"):
            self.at += 1
            path = None if self.accept("DEFAULT") else self.path()
            if path and self.sees("("):
                call = self.call(start, path)
                return syntax.Derived(call.span, call, None)
            if path and word == "TABLE":
                return syntax.Table(self.since(start), path)
            return syntax.Unread(self.since(start), f"a {word} as an argument")
        value = self.expression()
        if self.accept_pair("->"):
            self.expression()
            return syntax.Unread(self.since(start), "a lambda")
        return value

    def _aggregate_clauses(self) -> dict[str, Any]:
        clauses: dict[str, Any] = {}
        if nulls := self.accept("IGNORE NULLS", "RESPECT NULLS"):
            clauses["nulls"] = nulls.split()[0]
        if self.accept("WHERE"):
            clauses["where"] = self.expression()
        if extreme := self.accept("HAVING MAX", "HAVING MIN"):
            value = self.expression()
            clauses["having"] = Ordered(value.span, value, extreme == "HAVING MAX", False)
        if self.accept("GROUP BY"):
            self.separated(self.expression)
            if self.accept("HAVING"):
                self.expression()
            clauses["unread"] = "GROUP BY inside an aggregate"
        clauses["order"] = self.order_by()
        if self.accept("LIMIT"):
            clauses["limit"] = self.expression()
        return clauses

    def _frame(self) -> syntax.Frame | None:
        start, unit = self.at, self.accept("ROWS", "RANGE")
        if not unit:
            return None
        has_end, first = self.accept("BETWEEN"), self._bound()
        last = self._bound() if has_end and self.expect("AND") else Bound(first.span, "CURRENT")
        return syntax.Frame(self.since(start), unit, first, last)

    def _bound(self) -> Bound:
        start = self.at
        if self.accept("CURRENT ROW"):
            return Bound(self.since(start), "CURRENT")
        distance = None if self.accept("UNBOUNDED") else self.expression(_AND)
        side = self.expect("PRECEDING", "FOLLOWING")
        return Bound(self.since(start), side, distance)
