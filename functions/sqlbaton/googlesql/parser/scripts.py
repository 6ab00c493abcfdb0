"""The grammar of scripts, and the parser's entry points."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from msgspec import structs

from sqlbaton.googlesql import statements
from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.parser.definitions import DefinitionParser
from sqlbaton.googlesql.parser.explanations import explain
from sqlbaton.googlesql.parser.reader import END, Unexpected, syntax_error
from sqlbaton.googlesql.statements import Body, Script
from sqlbaton.googlesql.syntax import Item, Name, Node, Operator, Path, Query, TypeName, Unread

_Part = TypeVar("_Part")

TOO_DEEP = "SQL that is nested this deeply"
_JUMPS = {"BREAK": "BREAK", "LEAVE": "BREAK", "CONTINUE": "CONTINUE", "ITERATE": "CONTINUE"}
_BODY_ENDS = (END, "END", "ELSE", "ELSEIF", "EXCEPTION", "UNTIL", "WHEN")
_OPEN_COMMENT = re.compile(r"(?:\s|(?:--|#).*|/\*(?s:.*?)\*/)*+/\*")
_MOST_ERRORS = 20


def parse_script(sql: str) -> Script:
    """Parse any text. After a syntax error, parsing goes on with the next statement."""
    return _ScriptParser(sql).script()


@lru_cache(maxsize=256)  # The body of a routine is resolved at each call.
def parse_expression(sql: str) -> Node:
    """Raise a QueryError unless the whole text is one expression."""
    return _whole(sql, lambda parser: parser.expression())


def parse_query(sql: str) -> Query:
    return _whole(sql, lambda parser: parser.query())


def parse_path(sql: str) -> Path:
    return _whole(sql, lambda parser: parser.path())


def parse_type(sql: str) -> TypeName:
    return _whole(sql, lambda parser: parser.type_name())


def _whole(sql: str, part: Callable[["_ScriptParser"], _Part]) -> _Part:
    parser = _ScriptParser(sql)
    try:
        found = part(parser)
        if parser.peek() != END:
            raise Unexpected(parser.at, "")
    except Unexpected as fault:
        raise explain(parser, 0, fault, lambda _: False) from None
    return found


def _parses(sql: str) -> bool:
    return not _ScriptParser(sql, is_trial=True).script().errors


class _ScriptParser(DefinitionParser):
    def __init__(self, sql: str, is_trial: bool = False) -> None:
        super().__init__(sql)
        self._is_trial = is_trial  # Whether this parse only tests a correction.
        self._errors: list[QueryError] = []
        self._open: list[tuple[str, str]] = []  # The kind and label of each loop and block.

    def script(self) -> Script:
        body = self._body(declares=True)
        while self.peek() != END:
            # After an error, this may be the end of a block whose start was not understood.
            fault = None if self._errors else Unexpected(self.at, "a statement")
            body += (self._recover(self.at, fault), *self._body())
        code_end = self.span_of(self.at).end
        if comment := _OPEN_COMMENT.match(self.sql, code_end):
            span = Span(comment.end() - 2, comment.end())
            self._errors = [each for each in self._errors if each.span != Span(code_end, code_end)]
            self._errors.append(syntax_error("This comment never ends.", span, "End it with */."))
        return Script(self.sql, body, tuple(self._errors))

    def procedure_body(self) -> Node:
        outer, self._open = self._open, []
        try:
            return self._block("")
        finally:
            self._open = outer

    def _body(self, declares: bool = False) -> Body:
        body: list[Node] = []
        while self.peek() not in _BODY_ENDS:
            if self.accept(";"):
                continue
            start, depth = self.at, len(self._open)
            if self.sees("DECLARE") and not declares:
                message = "Variable declarations are allowed only at the start of a block or script"
                self._errors.append(
                    QueryError(message, Code.INVALID_STATEMENT, self.span_of(start))
                )
            declares = declares and self.sees("DECLARE")
            try:
                statement = self._statement()
                if self.peek() not in (";", END):
                    raise Unexpected(self.at, "")
            except (Unexpected, QueryError) as fault:
                statement = self._recover(start, fault)
            except RecursionError:  # BigQuery allows deeper nesting than Python's stack does.
                statement = Unread(self._recover(start, None).span, TOO_DEEP)
            del self._open[depth:]
            body.append(statement)
        return tuple(body)

    def _recover(self, start: int, fault: Unexpected | QueryError | None) -> Node:
        """Record a fault, and skip the rest of its statement."""
        if isinstance(fault, Unexpected):
            is_first = not (self._is_trial or self._errors)
            fault = explain(self, start, fault, _parses if is_first else lambda _: False)
        self._errors += [fault] if fault else []
        gives_up = fault and (self._is_trial or len(self._errors) >= _MOST_ERRORS)
        self.at = len(self.tokens) if gives_up else max(self.at, start + 1)
        while self.peek() not in (";", END):
            self.at += 1
        return statements.Invalid(self.since(start))

    def _statement(self) -> Node:
        start, label = self.at, ""
        if self.peek(1) == ":" and self.peek(2) in ("BEGIN", "LOOP", "WHILE", "REPEAT", "FOR"):
            label, _ = self.name().text.lower(), self.expect(":")
        if self.sees("BEGIN") and self.peek(1) not in ("TRANSACTION", ";", END):
            statement = self._block(label)
        elif self.peek() in ("LOOP", "WHILE", "REPEAT", "FOR"):
            statement = self._loop(label)
        else:
            return self._unlabelled(start)
        if label and self.is_name() and (last := self.name()).text.lower() != label:
            raise syntax_error(f"The label at the end does not match {label}.", last.span)
        return statement

    def _unlabelled(self, start: int) -> Node:
        match word := self.peek():
            case "SELECT" | "WITH" | "FROM" | "(":
                return self.query()
            case "INSERT" | "UPDATE" | "DELETE" | "MERGE" | "CREATE" | "ALTER" | "DROP":
                statement: Node = getattr(self, word.lower())()
                return statement
            case "IF" | "CASE":
                return self._choice(start, self.expect(word))
            case "BREAK" | "LEAVE" | "CONTINUE" | "ITERATE" | "RETURN":
                return self._jump(start, self.expect(word))
            case "BEGIN" | "COMMIT" | "ROLLBACK":
                self.expect(f"{word} TRANSACTION", word)
                return statements.Transaction(self.since(start), word)
            case "GRANT" | "REVOKE" | "EXPORT" | "UNDROP" | "GRAPH":
                names_a_kind = word in ("EXPORT", "UNDROP")
                return self.other(start, f"{word} {self.peek(1)}" if names_a_kind else word)
        return self._simple(start)

    def _simple(self, start: int) -> Node:
        verbs = "DECLARE", "SET", "RAISE", "ASSERT", "CALL", "EXECUTE IMMEDIATE"
        match self.accept(*verbs, "TRUNCATE TABLE", "LOAD DATA"):
            case "DECLARE":
                names = self.separated(self.name)
                type = None if self.sees("DEFAULT") else self.type_name()
                default = self.expression() if self.accept("DEFAULT") else None
                return statements.Declare(self.since(start), names, type, default)
            case "SET":
                unpacks = self.sees("(")
                names = self.parenthesised(self.name) if unpacks else (self._variable(),)
                _, value = self.expect("="), self.expression()
                return statements.Set(self.since(start), names, value, unpacks)
            case "RAISE":
                message = self.expression() if self.accept("USING MESSAGE =") else None
                return statements.Raise(self.since(start), message)
            case "ASSERT":
                condition = self.written(self.expression)
                text = self.string().value if self.accept("AS") else ""
                return statements.Assert(self.since(start), condition, text)
            case "CALL":
                call = self.call(start, self.path())
                return statements.CallProcedure(call.span, call.path, call.arguments, call.named)
            case "EXECUTE IMMEDIATE":
                sql = self.expression()
                into = self.separated(self.name) if self.accept("INTO") else ()
                using: tuple[Item, ...] = self.separated(self.item) if self.accept("USING") else ()
                return statements.Execute(self.since(start), sql, into, using)
            case "TRUNCATE TABLE":
                path = self.path()
                return statements.Truncate(self.since(start), path)
            case "LOAD DATA":
                self.expect("INTO", "OVERWRITE")
                _, path = self.accept("TEMP TABLE", "TEMPORARY TABLE"), self.path()
                return structs.replace(self.other(start, "LOAD DATA"), loads=path)
        raise Unexpected(start, "a statement")

    def _variable(self) -> Name:
        start = self.at
        if not self.accept("@ @"):
            return self.name()
        path = self.path()
        return Name(self.since(start), f"@@{path}")

    def _block(self, label: str) -> Node:
        start, _ = self.at, self.expect("BEGIN")
        self._open.append(("BEGIN", label))
        body = self._body(declares=True)
        handler = self._body() if self.accept("EXCEPTION WHEN ERROR THEN") else None
        self._open.pop()
        self._close("END")
        return statements.Block(self.since(start), label, body, handler)

    def _choice(self, start: int, kind: str) -> Node:
        subject = self.expression() if kind == "CASE" and not self.sees("WHEN") else None
        if kind == "CASE":
            self.expect("WHEN")
        branches: list[tuple[Node, Body]] = []
        while not branches or self.accept("WHEN" if kind == "CASE" else "ELSEIF"):
            test, _ = self.expression(), self.expect("THEN")
            condition = Operator(test.span, "=", (subject, test)) if subject else test
            branches.append((condition, self._body()))
        otherwise = self._body() if self.accept("ELSE") else ()
        self._close(f"END {kind}")
        return statements.If(self.since(start), tuple(branches), otherwise)

    def _loop(self, label: str) -> Node:
        start, kind = self.at, self.expect("LOOP", "WHILE", "REPEAT", "FOR")
        name = self.name() if kind == "FOR" else None
        query = self.query_in_parentheses() if name and self.expect("IN") else None
        while_ = self.expression() if kind == "WHILE" else None
        if query or while_:
            self.expect("DO")
        self._open.append((kind, label))
        body = self._body()
        self._open.pop()
        until = self.expression() if kind == "REPEAT" and self._close("UNTIL") else None
        self._close(f"END {kind}")
        if name and query:
            return statements.For(self.since(start), label, name, query, body)
        return statements.Loop(self.since(start), label, body, while_, until)

    def _close(self, phrase: str) -> str:
        """Read the end of a block. It may be missing if recovery from an error skipped it."""
        return self.accept(phrase) if self._errors and self.sees(END) else self.expect(phrase)

    def _jump(self, start: int, word: str) -> Node:
        label = self.name().text.lower() if word != "RETURN" and self.is_name() else ""
        leaves_block = bool(label) and _JUMPS.get(word) == "BREAK"
        targets = [each for kind, each in self._open if kind != "BEGIN" or leaves_block]
        is_stray = word != "RETURN" and (label not in targets if label else not targets)
        if is_stray and not self._errors:
            message = f"{word} is not inside a loop{f' labelled {label}' if label else ''}"
            raise QueryError(message, Code.INVALID_STATEMENT, self.since(start))
        return statements.Jump(self.since(start), _JUMPS.get(word, word), label)
