"""The grammar of expressions."""

from abc import abstractmethod
from functools import cached_property

from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.parser.calls import CallParser
from sqlbaton.googlesql.parser.reader import Unexpected, syntax_error
from sqlbaton.googlesql.syntax import Item, Literal, Name, Node, Operator, Path, Subquery
from sqlbaton.googlesql.types import BOOL, FLOAT64, INT64, NULL, STRING

_NOT, COMPARISON, _UNARY = 3, 4, 11
_PRECEDENCE = {
    "OR": 1,
    "AND": 2,
    **dict.fromkeys(("=", "!=", "<>", "<", "<=", ">", ">="), COMPARISON),
    **dict.fromkeys(("IS", "IN", "LIKE", "BETWEEN", "NOT"), COMPARISON),
    "|": 5,
    "^": 6,
    "&": 7,
    **dict.fromkeys(("<<", ">>"), 8),
    **dict.fromkeys(("+", "-"), 9),
    **dict.fromkeys(("*", "/", "||"), 10),
}
_CONSTANTS = {"TRUE": (BOOL, True), "FALSE": (BOOL, False), "NULL": (NULL, None)}
_TYPED_LITERALS = {"DATE", "DATETIME", "TIME", "TIMESTAMP", "JSON"}
_TYPED_LITERALS |= {"NUMERIC", "DECIMAL", "BIGNUMERIC", "BIGDECIMAL"}
_RESERVED_FUNCTIONS = {"IF", "LEFT", "RIGHT", "GROUPING", "COLLATE", "RANGE"}
_SUBSCRIPTS = ("OFFSET", "ORDINAL", "SAFE_OFFSET", "SAFE_ORDINAL")
_AFTER_A_QUERY = {")", ";", "", "ORDER", "LIMIT"}


class ExpressionParser(CallParser):
    @abstractmethod
    def query(self) -> syntax.Query: ...

    @abstractmethod
    def is_set_operator(self, at: int) -> bool: ...

    def expression(self, above: int = 0) -> Node:
        """Read an expression whose operators all bind more tightly than `above`."""
        start = self.at
        left, has_compared = self._prefixed(above), False
        while (precedence := _PRECEDENCE.get(symbol := self.symbol(), 0)) > above:
            if precedence == COMPARISON:
                if symbol == "NOT" and self.peek(1) not in ("IN", "LIKE", "BETWEEN"):
                    break
                if has_compared:
                    fix = "Join the two with AND, or put one in parentheses."
                    message = "One comparison cannot follow another."
                    raise syntax_error(message, self.span_of(self.at), fix)
                left, has_compared = self._comparison(start, left, symbol), True
                continue
            operands = [left]
            while len(operands) == 1 or (symbol in ("AND", "OR", "||") and self.symbol() == symbol):
                self.at += 1 if symbol.isalpha() else len(symbol)
                operands.append(self.expression(precedence))
            left = Operator(self.since(start), symbol, tuple(operands))
        return left

    def item(self) -> Item:
        start = self.at
        value, alias = self.expression(), self.alias()
        return Item(self.since(start), value, alias)

    def is_query(self, at: int) -> bool:
        """Whether a query begins at a token, and is not just the first operand of something."""
        while self.words[at] == "(":
            if self.words[at + 1] not in ("(", "SELECT", "FROM", "WITH"):
                return False
            after = self._closers.get(at, len(self.tokens) - 1) + 1
            is_pipe = self.words[after : after + 2] == ["|", ">"]
            if not (self.words[after] in _AFTER_A_QUERY or is_pipe or self.is_set_operator(after)):
                return False
            at += 1
        word = self.words[at]
        return word in ("SELECT", "FROM") or (word == "WITH" and self.words[at + 1] != "(")

    def query_in_parentheses(self) -> syntax.Query:
        self.expect("(")
        query = self.query()
        self.expect(")")
        return query

    @cached_property
    def _closers(self) -> dict[int, int]:
        closers, opened = {}, []
        for at, word in enumerate(self.words):
            if word == "(":
                opened.append(at)
            elif word == ")" and opened:
                closers[opened.pop()] = at
        return closers

    @cached_property
    def _question_marks(self) -> dict[int, int]:
        return {at: n for n, at in enumerate(at for at, w in enumerate(self.words) if w == "?")}

    def _comparison(self, start: int, left: Node, symbol: str) -> Node:
        if not symbol.isalpha():
            self.at += len(symbol)
            operands = left, self.expression(COMPARISON)
            return Operator(self.since(start), "!=" if symbol == "<>" else symbol, operands)
        is_negated = bool(self.accept("NOT"))
        match self.expect("IS", "IN", "LIKE", "BETWEEN"):
            case "IS":
                is_negated = bool(self.accept("NOT"))
                word = self.expect("NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM")
                rest = [self.expression(COMPARISON)] if word == "DISTINCT FROM" else []
                test: Node = Operator(self.since(start), f"IS {word}", (left, *rest))
            case "BETWEEN":
                low = self.expression(COMPARISON)
                self.expect("AND")
                high = self.expression(COMPARISON)
                test = Operator(self.since(start), "BETWEEN", (left, low, high))
            case "IN":
                test = self._among(start, "IN", left)
            case _ if quantifier := self.accept("ANY", "SOME", "ALL"):
                name = f"{'NOT ' * is_negated}LIKE {quantifier.replace('SOME', 'ANY')}"
                return self._among(start, name, left)
            case _:
                pattern = self.expression(COMPARISON)
                test = Operator(self.since(start), "LIKE", (left, pattern))
        return Operator(test.span, "NOT", (test,)) if is_negated else test

    def _among(self, start: int, name: str, subject: Node) -> Node:
        if self.accept("UNNEST"):
            _, array, _ = self.expect("("), self.expression(), self.expect(")")
            return Operator(self.since(start), f"{name} UNNEST", (subject, array))
        if self.sees("(") and self.is_query(self.at + 1):
            query = self.query_in_parentheses()
            if name == "IN":
                return Subquery(self.since(start), "IN", query, subject)
            return syntax.Unread(self.since(start), f"{name} with a subquery")
        choices = self.parenthesised(self.expression)
        return Operator(self.since(start), name, (subject, *choices))

    def _prefixed(self, above: int) -> Node:
        start, word = self.at, self.words[self.at]
        if word in ("NOT", "-", "+", "~"):
            self.at += 1
            operand = self.expression(max(above, _NOT) if word == "NOT" else _UNARY)
            is_sign = word == "-" and self.words[start + 1] not in ("(", "-")
            if is_sign and isinstance(operand, Literal) and operand.type in (INT64, FLOAT64):
                value = operand.value
                negative = -value if isinstance(value, int) else value.copy_negate()
                return Literal(self.since(start), operand.type, negative)
            return Operator(self.since(start), word, (operand,))
        node = self._primary()
        return self.postfixed(start, node) if self.words[self.at] in (".", "[", "(") else node

    def postfixed(self, start: int, node: Node) -> Node:
        """Read the fields, subscripts and calls that follow."""
        is_path = isinstance(node, Name) and self.words[start] != "("
        while True:
            if self.sees("(") and is_path:
                path = Path(node.span, tuple(syntax.names_in(node) or ()))
                node, is_path = self.call(start, path), False
            elif self.accept("["):
                mode = self.accept(*_SUBSCRIPTS) if self.peek(1) == "(" else ""
                index, _ = self.expression(), self.expect("]")
                node, is_path = syntax.Subscript(self.since(start), node, index, mode), False
            elif self.sees(". ("):  # As in (x).(SAFE.SQRT)().
                _, path, _ = self.accept(". ("), self.path(), self.expect(")")
                node, is_path = self.call(start, path, node), False
            elif self.sees(".") and self.peek(1) != "*":
                self.at += 1
                name = self.word()
                if self.sees("(") and not is_path:
                    node = self.call(start, Path(name.span, (name,)), node)
                else:
                    node = syntax.Dot(self.since(start), node, name)
            else:
                return node

    def _primary(self) -> Node:
        start, word = self.at, self.words[self.at]
        if self.is_string():
            return self.string()
        if self.is_name():
            if word == "SAFE_CAST" and self.peek(1) == "(":
                return self._cast()
            if word in _TYPED_LITERALS and self.is_string(1):
                return self._typed_literal()
            return self.word()
        if self.is_number():
            return self.number()
        if word in _CONSTANTS:
            self.at += 1
            return Literal(self.since(start), *_CONSTANTS[word])
        if word in _RESERVED_FUNCTIONS and self.peek(1) == "(":
            return self.word()
        return self._construct(start, word)

    def _construct(self, start: int, word: str) -> Node:
        match word:
            case "(" if self.is_query(start + 1):
                query = self.query_in_parentheses()
                return Subquery(self.since(start), "SCALAR", query)
            case "(":
                self.at += 1
                values, _ = self.separated(self.expression), self.expect(")")
                fields = tuple(Item(value.span, value) for value in values)
                return values[0] if len(values) == 1 else syntax.Row(self.since(start), fields)
            case "ARRAY" | "EXISTS" if self.peek(1) == "(":
                self.at += 1
                query = self.query_in_parentheses()
                return Subquery(self.since(start), word, query)
            case "ARRAY" | "[":
                return self._array()
            case "STRUCT":
                return self._struct()
            case "CASE":
                return self._case()
            case "CAST":
                return self._cast()
            case "EXTRACT":
                return self._extract()
            case "INTERVAL":
                return self._interval()
            case "RANGE" if self.peek(1) == "<":
                return self._typed_literal()
            case "WITH" if self.peek(1) == "(":
                return self._let()
            case "@":
                name = self.expect("@ @", "@").replace(" ", "") + self.word().text
                return syntax.Parameter(self.since(start), name)
            case "?":
                self.at += 1
                return syntax.Parameter(self.since(start), f"@{self._question_marks[start]}")
        raise Unexpected(start, "an expression")

    def _typed_literal(self) -> Node:
        start = self.at
        type, at, text = self.type_name(), self.at, self.string()
        if text.type != STRING:
            raise Unexpected(at, "a string")
        return syntax.TypedLiteral(self.since(start), type, text.value)

    def _array(self) -> Node:
        start = self.at
        type = self.type_name() if self.sees("ARRAY <") else None
        self.expect("[", *["ARRAY ["] * (type is None))
        elements = () if self.sees("]") else self.separated(self.expression)
        self.expect("]")
        return syntax.Array(self.since(start), elements, type)

    def _struct(self) -> Node:
        def field() -> Item:
            start, value = self.at, self.expression()
            alias = self.name() if self.accept("AS") else None
            return Item(self.since(start), value, alias)

        start = self.at
        type = self.type_name() if self.sees("STRUCT <") else None
        self.at += type is None
        fields = self.parenthesised(field, may_be_empty=True)
        return syntax.Row(self.since(start), fields, type, is_named=True)

    def _case(self) -> Node:
        start, _ = self.at, self.expect("CASE")
        subject = None if self.sees("WHEN") else self.expression()
        branches: list[tuple[Node, Node]] = []
        while self.accept("WHEN") if branches else self.expect("WHEN"):
            test, _, result = self.expression(), self.expect("THEN"), self.expression()
            branches.append((test, result))
        otherwise = self.expression() if self.accept("ELSE") else None
        self.expect("END")
        return syntax.Case(self.since(start), subject, tuple(branches), otherwise)

    def _cast(self) -> Node:
        start, word, _ = self.at, self.expect("CAST", "SAFE_CAST"), self.expect("(")
        value, _, type = self.expression(), self.expect("AS"), self.type_name()
        format = (self.expression(), *self._time_zone()) if self.accept("FORMAT") else ()
        self.expect(")")
        return syntax.Cast(self.since(start), value, type, word == "SAFE_CAST", format)

    def _extract(self) -> Node:
        start, name, _ = self.at, self.word(), self.expect("(")
        part, _, value = self.expression(), self.expect("FROM"), self.expression()
        arguments = value, part, *self._time_zone()
        self.expect(")")
        return syntax.Call(self.since(start), Path(name.span, (name,)), arguments)

    def _time_zone(self) -> list[Node]:
        return [self.expression()] if self.accept("AT TIME ZONE") else []

    def _interval(self) -> Node:
        start, _ = self.at, self.expect("INTERVAL")
        amount, part = self.expression(), self.name()
        last_part = self.name() if self.accept("TO") else None
        return syntax.Interval(self.since(start), amount, part, last_part)

    def _let(self) -> Node:
        start, _ = self.at, self.expect("WITH (")
        bindings: list[tuple[Name, Node]] = []
        while not bindings or self.peek(1) == "AS":
            name, _, value = self.name(), self.expect("AS"), self.expression()
            bindings.append((name, value))
            self.expect(",")
        body, _ = self.expression(), self.expect(")")
        return syntax.Let(self.since(start), tuple(bindings), body)
