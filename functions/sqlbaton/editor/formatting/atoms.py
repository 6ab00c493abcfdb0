"""Joins a file's tokens into atoms: the pieces of text that the formatter never splits."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

from sqlbaton.editor.formatting.masking import Kind, mask_non_sql
from sqlbaton_compiler.sql.tokens import RESERVED_WORDS, Token, tokens_and_comments
from sqlbaton_compiler.sqlx.lexer import SqlxError

ARITHMETIC = frozenset({"+", "-", "*", "/", "||", "&", "|", "^", "<<", ">>"})
COMPARISONS = frozenset({"=", "<", ">", "<=", ">=", "<>", "!="})
OPERATORS = ARITHMETIC | COMPARISONS | {"~", "!", "=>", "->", "|>"}
OPEN_TYPE, CLOSE_TYPE = "type<", "type>"  # The keys of the brackets in ARRAY<INT64>.
BLOCKS = (Kind.CONFIG, Kind.JS, Kind.HEADER, Kind.FOOTER, Kind.SEPARATOR, Kind.END)

_PUNCTUATION = frozenset("()[],;")
_LAST_OF_VALUE = frozenset({")", "]", "END", "NULL", "TRUE", "FALSE", "ASC", "DESC"})
_BEFORE_VALUE = OPERATORS | {
    *("(", "[", ",", "SELECT", "DISTINCT", "WHERE", "ON", "BY", "HAVING", "QUALIFY", "AND", "OR"),
    *("NOT", "BETWEEN", "CASE", "WHEN", "THEN", "ELSE", "INTERVAL", "DEFAULT"),
}
_AFTER_TABLES = frozenset({"SELECT", "WHERE", "BY", "HAVING", "QUALIFY", "SET", ";"})
_TABLE_PATH = re.compile(r"[\w.`]++(?:[-:$]\w++|[.*]\w*+)*+")
_PROJECT = re.compile(r"(?!\d)\w++(?:-\w++){1,15}+[.:]")
_EXPONENT = re.compile(r"(?<=[\d._][eE])[-+][\d_]")
_STRIPS_BEFORE, _STRIPS_AFTER = ("{%-", "{{-", "{#-"), ("-%}", "-}}", "-#}")
# These have languages of their own, in which white space may matter.
_KEPT_WHOLE = ("GRAPH_TABLE", "PATTERN")


@dataclass(slots=True, eq=False)
class Atom:
    """A piece of text, with the comments and white space before it.

    `comments` has a list for each line from the previous atom to this one. It has one list if the
    two atoms shared a line. An empty list in the middle stands for a blank line.
    The last three fields hold the formatter's decisions about the white space before the atom.
    """

    text: str
    kind: Kind
    key: str  # A word in capitals, a symbol, or nothing.
    offset: int
    comments: list[list[str]]
    touched: bool  # No white space or comment came between the previous atom and this one.
    is_outdented: bool = False  # The comment above it belongs to the more indented lines before.
    is_keyword: bool = False
    may_be_joined: bool = False  # A Jinja tag beside it may make it part of another word.
    index: int = 0
    spaced: bool = True
    starts_line: bool = False
    stays_on_line: bool = False

    @property
    def started_line(self) -> bool:
        return len(self.comments) > 1

    @property
    def is_template(self) -> bool:
        return self.kind in (Kind.PLACEHOLDER, Kind.TAG)

    @property
    def joins_before(self) -> bool:
        """Whether this Jinja tag strips the white space before it, and may write no other."""
        is_spaced = self.text.endswith("%}") and not self.text.endswith("-%}")
        return self.kind is Kind.TAG and self.text.startswith(_STRIPS_BEFORE) and not is_spaced

    @property
    def joins_after(self) -> bool:
        is_spaced = self.text.startswith("{%") and not self.text.startswith("{%-")
        return self.kind is Kind.TAG and self.text.endswith(_STRIPS_AFTER) and not is_spaced

    @property
    def ends_value(self) -> bool:
        if self.is_keyword or self.kind is Kind.SYMBOL:
            return self.key in _LAST_OF_VALUE
        return self.kind not in BLOCKS


def read_atoms(text: str, jinja: bool) -> list[Atom]:
    """Return the atoms, or raise SqlxError. The last is an END atom with any final comments."""
    return _Reader(text, jinja).read()


class _Reader:
    def __init__(self, text: str, jinja: bool) -> None:
        self._text = text
        self._sql, masks = mask_non_sql(text, jinja)
        self._blocks = {mask.start: mask for mask in masks if not mask.is_inline}
        self._inline = [mask for mask in masks if mask.is_inline]
        self._tokens = list(tokens_and_comments(self._sql))
        self._at = 0
        self._atoms: list[Atom] = []
        self._open_types = 0
        self._in_from = [False]  # For each open bracket.

    def read(self) -> list[Atom]:
        end = 0
        while not self._atoms or self._atoms[-1].kind is not Kind.END:
            comments, is_outdented = self._comments(end)
            start = self._tokens[self._at].start() if self._has_more else len(self._text)
            touched = start == end
            end, kind, key = self._next(start)
            atom = Atom(self._text[start:end], kind, key, start, comments, touched, is_outdented)
            atom.is_keyword, atom.index = key in RESERVED_WORDS, len(self._atoms)
            self._follow_clauses(atom)
            self._atoms.append(atom)
        for before, atom in pairwise(self._atoms):
            before.may_be_joined |= atom.joins_before
            atom.may_be_joined |= before.joins_after
        return self._atoms

    @property
    def _has_more(self) -> bool:
        return self._at < len(self._tokens)

    @property
    def _last_key(self) -> str:
        return self._atoms[-1].key if self._atoms else ""

    def _comments(self, end: int) -> tuple[list[list[str]], bool]:
        lines: list[list[str]] = [[]] if self._atoms else [[], []]
        indents, start = [], end
        while True:
            token = self._tokens[self._at] if self._has_more else None
            space = self._sql[end : token.start() if token else None]
            if breaks := space.count("\n"):
                lines += [[] for _ in range(min(breaks, 2))]
                indents.append(len(space) - space.rfind("\n"))
            if not token or token.lastgroup != "comment":
                lines += [[]] if not token and lines[-1] else []
                if len(indents) < 2:
                    return lines, False
                is_from = bool(token and token[0].upper() == "FROM")
                ends_columns = is_from and indents[0] > self._indent_at(start)
                return lines, ends_columns or indents[0] > indents[-1]
            lines[-1].append(self._text[token.start() : token.end()])
            end = token.end()
            self._at += 1

    def _indent_at(self, offset: int) -> int:
        line = self._sql[self._sql.rfind("\n", 0, offset) + 1 : offset]
        return len(line) - len(line.lstrip())

    def _next(self, start: int) -> tuple[int, Kind, str]:
        """Take the tokens of one atom, and return its end, its kind and its key."""
        if not self._has_more:
            return start, Kind.END, ""
        first = self._tokens[self._at][0]
        if block := self._blocks.get(start):
            return self._take(block.end), block.kind, ""
        if first == "{" or (first == "(" and self._last_key in _KEPT_WHOLE):
            return self._bracketed(first, "}" if first == "{" else ")"), Kind.VALUE, ""
        if first in _PUNCTUATION or first in OPERATORS:
            return self._symbol(start, first)
        end = self._value(start)
        written = self._sql[start:end]
        if kinds := self._masks_outside_strings(start):
            return end, next(k for k in (Kind.TAG, Kind.PLACEHOLDER, Kind.VALUE) if k in kinds), ""
        follows_dot = bool(self._atoms) and _lacks_name(self._atoms[-1].text)
        if written.isidentifier() and written.isascii() and not follows_dot:
            return end, Kind.WORD, written.upper()
        return end, Kind.VALUE, ""

    def _take(self, end: int) -> int:
        """Take every token that starts before an offset."""
        while self._has_more and (token := self._tokens[self._at]).start() < end:
            if token.lastgroup in ("string", "quoted") and not _is_closed(token[0]):
                raise SqlxError(token.start(), "This quote is never closed.", "Close it.")
            end = max(end, token.end())
            self._at += 1
        return end

    def _bracketed(self, opener: str, closer: str) -> int:
        depth = 0
        for at in range(self._at, len(self._tokens)):
            token = self._tokens[at]
            depth += (token[0] == opener) - (token[0] == closer)
            if not depth:
                return self._take(token.end())
        raise unclosed(self._tokens[self._at].start(), opener)

    def _symbol(self, start: int, symbol: str) -> tuple[int, Kind, str]:
        key = symbol
        if symbol == ">" and self._open_types:
            key, self._open_types = CLOSE_TYPE, self._open_types - 1
        elif (pair := self._sql[start : start + 2]) in OPERATORS and pair != symbol:
            key = symbol = pair
        elif symbol == "<" and self._last_key in ("ARRAY", "STRUCT", "RANGE", "TABLE"):
            key, self._open_types = OPEN_TYPE, self._open_types + 1
        return self._take(start + len(symbol)), Kind.SYMBOL, key

    def _value(self, start: int) -> int:
        whole = _TABLE_PATH.match(self._sql, start) if self._may_name_table() else None
        whole = whole or _PROJECT.match(self._sql, start)
        end = self._take(whole.end() if whole else start + 1)
        while self._has_more and self._tokens[self._at].start() == end and end not in self._blocks:
            if exponent := _EXPONENT.match(self._sql, end):
                end = self._take(exponent.end())
            elif self._belong_together(self._tokens[self._at - 1], self._tokens[self._at]):
                end = self._take(end + 1)
            else:
                break
        return end

    def _may_name_table(self) -> bool:
        """Whether a table may be named here, so that `my-project.shop.events_*` is one atom."""
        word = self._tokens[self._at][0].upper()
        if self._last_key in ("FROM", "JOIN") or (
            self._last_key in ("(", ",") and self._in_from[-1]
        ):
            return word != "SELECT"
        return self._last_key not in _BEFORE_VALUE and word not in RESERVED_WORDS

    def _belong_together(self, left: Token, right: Token) -> bool:
        if right[0] in _PUNCTUATION or right[0] in OPERATORS or right.lastgroup == "comment":
            return (left[0], right[0]) == (".", "*")
        if left[0] == "*" or right[0] == "{":
            return False
        if left.lastgroup == "word" and right.lastgroup in ("string", "quoted"):
            return left[0].upper() not in RESERVED_WORDS
        if left.lastgroup in ("string", "quoted") and right.lastgroup == "word":
            return right[0].upper() not in RESERVED_WORDS
        return True

    def _masks_outside_strings(self, start: int) -> set[Kind]:
        kinds = set()
        for token in self._tokens[bisect_left(self._tokens, start, key=re.Match.start) : self._at]:
            if token.lastgroup == "word" and "_" in token[0]:
                first, last = (bisect_left(self._inline, (edge,)) for edge in token.span())
                kinds |= {mask.kind for mask in self._inline[first:last]}
        return kinds

    def _follow_clauses(self, atom: Atom) -> None:
        if atom.key in ("(", "["):
            self._in_from.append(self._in_from[-1] and self._last_key in ("FROM", "JOIN", "(", ","))
        elif atom.key in (")", "]") and len(self._in_from) > 1:
            self._in_from.pop()
        elif atom.key in ("FROM", "JOIN") or (atom.is_template and "FROM" in atom.text.upper()):
            self._in_from[-1] = True
        elif atom.key in _AFTER_TABLES:
            self._in_from[-1] = False


def unclosed(offset: int, bracket: str) -> SqlxError:
    fix = "Close it. A placeholder or a Jinja branch must close each bracket that it opens."
    return SqlxError(offset, f'This "{bracket}" is never closed.', fix)


def _is_closed(quoted: str) -> bool:
    quote = quoted[:3] if quoted[:3] in ("'''", '"""') else quoted[0]
    inside = quoted[len(quote) : -len(quote)]
    is_escaped = (len(inside) - len(inside.rstrip("\\"))) % 2
    return len(quoted) >= 2 * len(quote) and quoted.endswith(quote) and not is_escaped


def _lacks_name(text: str) -> bool:
    """Whether the next word continues a path or a parameter, as after `t.` but not `1.`."""
    return text.endswith((".", "@")) and not text[:-1].isdigit()
