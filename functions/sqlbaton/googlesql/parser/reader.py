"""A cursor over the tokens of a script, which also reads names and literals."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TypeVar

from sqlbaton.googlesql.errors import Code, QueryError, Span
from sqlbaton.googlesql.syntax import Literal, Name, Path
from sqlbaton.googlesql.types import BYTES, FLOAT64, INT64, STRING
from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.tokens import RESERVED_WORDS, tokens

_Item = TypeVar("_Item")

END = ""
CLOSERS = {"(": ")", "[": "]", "{": "}"}
_PAIRS = frozenset({"<=", ">=", "<>", "!=", "<<", ">>", "||", "|>", "=>", "->"})
_NUMBER = re.compile(r"0[xX][0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_CLOSED = re.compile(r"""('''|\"\"\"|'(?!'')|"(?!"")|`)(?:\\.|[^\\])*\1""", re.DOTALL)
_ESCAPE = re.compile(
    r"""\\(?:[abfnrtv\\?"'`]|[0-3][0-7]{2}|[xX][0-9a-fA-F]{2}"""
    r"|(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|(.))",
    re.DOTALL,
)
_STRING_PREFIXES = ("R", "B", "RB", "BR")
_LOOKAHEAD = 4


class Unexpected(Exception):
    """A token that the grammar does not allow. explanations.py makes the message."""

    def __init__(self, at: int, expected: str) -> None:
        self.at, self.expected = at, expected


def syntax_error(message: str, span: Span, fix: str = "") -> QueryError:
    return QueryError(message, Code.SYNTAX, span, fix)


class Reader:
    def __init__(self, sql: str) -> None:
        self.sql = sql
        self.tokens = list(tokens(sql))
        self.words = [token[0].upper() for token in self.tokens] + [END] * _LOOKAHEAD
        self.kinds = [token.lastgroup for token in self.tokens] + [END] * _LOOKAHEAD
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        """A token in capitals, or END."""
        return self.words[self.at + ahead]

    def symbol(self) -> str:
        """The next token, or the operator of two characters that it begins."""
        if self.kinds[self.at] == "symbol":
            start = self.tokens[self.at].start()
            if (pair := self.sql[start : start + 2]) in _PAIRS:
                return pair
        return self.words[self.at]

    def sees(self, phrase: str) -> bool:
        if " " not in phrase:
            return self.words[self.at] == phrase
        words = phrase.split()
        return self.words[self.at : self.at + len(words)] == words

    def accept(self, *phrases: str) -> str:
        """Consume and return the first of the phrases that comes next, if any does."""
        word = self.words[self.at]
        for phrase in phrases:
            if phrase == word or (word and phrase.startswith(word) and self.sees(phrase)):
                self.at += phrase.count(" ") + 1
                return phrase
        return ""

    def accept_pair(self, pair: str) -> bool:
        found = self.symbol() == pair
        self.at += 2 * found
        return found

    def expect(self, *phrases: str) -> str:
        if found := self.accept(*phrases):
            return found
        shown = (phrase if phrase[0].isalpha() else f'"{phrase}"' for phrase in phrases)
        raise Unexpected(self.at, " or ".join(shown))

    def span_of(self, at: int) -> Span:
        if at < len(self.tokens):
            return Span(*self.tokens[at].span())
        end = self.tokens[-1].end() if self.tokens else 0
        return Span(end, end)

    def since(self, start: int) -> Span:
        """The span from the token at `start` to the last token read."""
        return Span(self.tokens[start].start(), self.tokens[self.at - 1].end())

    def text_since(self, start: int) -> str:
        return self.sql[self.tokens[start].start() : self.tokens[self.at - 1].end()]

    def touches(self, at: int) -> bool:
        """Whether a token directly follows the one before it, with no space between."""
        return 0 < at < len(self.tokens) and self.tokens[at - 1].end() == self.tokens[at].start()

    def separated(self, item: Callable[[], _Item]) -> tuple[_Item, ...]:
        items = [item()]
        while self.words[self.at] == ",":
            self.at += 1
            items.append(item())
        return tuple(items)

    def parenthesised(
        self, item: Callable[[], _Item], may_be_empty: bool = False
    ) -> tuple[_Item, ...]:
        self.expect("(")
        items = () if may_be_empty and self.sees(")") else self.separated(item)
        self.expect(")")
        return items

    def skip(self) -> None:
        """Skip one token, or a pair of brackets with their contents."""
        closers: list[str] = []
        while True:
            word = self.peek()
            if word in CLOSERS:
                closers.append(CLOSERS[word])
            elif word in (";", END, *CLOSERS.values()):
                if not closers or word != closers.pop():
                    raise Unexpected(self.at, "")
            elif self.kinds[self.at] in ("string", "quoted"):
                self._check_closed(self.at)
            self.at += 1
            if not closers:
                return

    def is_name(self, ahead: int = 0) -> bool:
        at = self.at + ahead
        if self.kinds[at] == "word":
            word = self.words[at]
            return word not in RESERVED_WORDS and not word[0].isdigit() and word.isascii()
        return self.kinds[at] == "quoted"

    def name(self) -> Name:
        # QUALIFY became a reserved word late, and older SQL has it as a name.
        if not self.is_name() and self.peek() != "QUALIFY":
            raise Unexpected(self.at, "a name")
        return self.word()

    def word(self) -> Name:
        """Read a name that may be a reserved word, as after a dot."""
        kind = self.kinds[self.at]
        if kind not in ("word", "quoted"):
            raise Unexpected(self.at, "a name")
        token = self.tokens[self.at]
        text = token[0]
        if kind == "quoted":
            self._check_closed(self.at)
            text = unquote(text)
        self.at += 1
        return Name(Span(*token.span()), text)

    def alias(self) -> Name | None:
        if self.words[self.at] == "AS":
            self.at += 1
            return self.name()
        return self.word() if self.is_name() and not self.is_string() else None

    def path(self) -> Path:
        """A dotted name. Its project may hold hyphens and a domain, and its table may end in *."""
        start = self.at
        names = [self._path_part(self.name())]
        while self.accept("."):
            is_star = self.sees("*") and self.touches(self.at)
            names.append(
                self._path_part(Name(self.span_of(self.at), "") if is_star else self.word())
            )
        return Path(self.since(start), tuple(names))

    def _path_part(self, name: Name) -> Name:
        text = name.text
        while self.peek() in ("-", ":", "*", "$") and self.touches(self.at):
            if self.accept("*"):
                text += "*"
            else:
                text += self.expect("-", ":", "$") + self.word().text
        if text == name.text:
            return name
        return Name(Span(name.span.start, self.tokens[self.at - 1].end()), text)

    def is_number(self) -> bool:
        word = self.words[self.at]
        return "0" <= word[:1] <= "9" or (word == "." and "0" <= self.peek(1)[:1] <= "9")

    def number(self) -> Literal:
        start = self.at
        match = _NUMBER.match(self.sql, self.tokens[start].start()) if self.is_number() else None
        if not match:
            raise Unexpected(start, "a number")
        while self.at < len(self.tokens) and self.tokens[self.at].start() < match.end():
            self.at += 1
        span, text = self.since(start), match[0]
        if span.end != match.end() or len(text) > 1000:
            message = f'"{self.text_since(start)[:40]}" is neither a number nor a name.'
            raise syntax_error(message, span, "Add a space, or quote the name with backticks.")
        if text.isdigit() or text[1:2] in ("x", "X"):
            return Literal(span, INT64, int(text, 10 if text.isdigit() else 16))
        try:
            return Literal(span, FLOAT64, Decimal(text))
        except ArithmeticError:
            raise syntax_error(f"{text} is out of range.", span) from None

    def whole_number(self) -> int:
        start, number = self.at, self.number()
        if number.type != INT64:
            raise Unexpected(start, "a whole number")
        return int(number.value)

    def is_string(self, ahead: int = 0) -> bool:
        at = self.at + ahead
        if self.words[at] in _STRING_PREFIXES and self.kinds[at + 1] == "string":
            return self.touches(at + 1)
        return self.kinds[at] == "string"

    def string(self) -> Literal:
        """Read a string or bytes literal. Adjacent literals are joined."""
        start = self.at
        if not self.is_string():
            raise Unexpected(start, "a string")
        is_bytes, text = self._string_piece()
        while self.is_string():
            at = self.at
            more_is_bytes, more = self._string_piece()
            if more_is_bytes != is_bytes or self.touches(at):
                fix = "To put a quote inside a string, write a backslash before it."
                raise syntax_error("One literal runs into another.", self.span_of(at), fix)
            text += more
        if is_bytes:
            return Literal(self.since(start), BYTES, text.encode("latin-1"))
        return Literal(self.since(start), STRING, text)

    def _string_piece(self) -> tuple[bool, str]:
        """Return whether the literal is bytes, and its text, with one character for each byte."""
        prefix = self.accept(*_STRING_PREFIXES) if self.kinds[self.at] == "word" else ""
        self._check_closed(self.at)
        token, is_bytes = self.tokens[self.at], "B" in prefix
        self.at += 1
        quote = 3 if token[0][:3] in ("'''", '"""') else 1
        text = token[0][quote:-quote].replace("\r\n", "\n")
        if is_bytes:
            text = text.encode(errors="replace").decode("latin-1")
        if "R" in prefix or "\\" not in text:
            return is_bytes, text
        for escape in _ESCAPE.finditer(token[0]):
            if escape[2] or (escape[1] and is_bytes):
                raise syntax_error(
                    f'"{escape[0]}" is not an escape that BigQuery knows.',
                    Span(token.start() + escape.start(), token.start() + escape.end()),
                    "Double the backslash, or make the string raw: r'…'.",
                )
        return is_bytes, _ESCAPE.sub(_unescaped, text)

    def unclosed_among(self, indexes: Iterable[int]) -> QueryError | None:
        """Find a string or a quoted name that lacks its closing quote."""
        for at in indexes:
            text = self.tokens[at][0]
            if self.kinds[at] in ("string", "quoted") and not _CLOSED.fullmatch(text):
                what = "quoted name" if text[0] == "`" else "string"
                fix = f"Close it with {text[0]} on the same line, and escape any within it."
                return syntax_error(f"This {what} is never closed.", self.span_of(at), fix)
        return None

    def _check_closed(self, at: int) -> None:
        if error := self.unclosed_among([at]):
            raise error


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1] else unquote(f"`{escape[0]}`")
