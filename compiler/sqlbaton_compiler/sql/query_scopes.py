"""Finds the tables that one statement reads, by following its brackets, CTEs and aliases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sqlbaton_compiler.sql.names import Name, read_path
from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.tokens import Token, is_name, keywords

_ENDS_FROM = frozenset(
    {"WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT", "UNION", "INTERSECT"}
    | {"EXCEPT", "SELECT"}
)
# For speed, only these words and their neighbours are examined, unless a table is expected.
_STRUCTURE = _ENDS_FROM | {"(", ")", "[", "]", "<", ">", ",", "WITH", "FROM", "JOIN", "AS"}
_BEFORE_A_NAME = ("TABLE", "MODEL")
_AFTER_A_NAME = (".", "-", "(", "AS")
# The keywords that introduce a source table, as in MERGE … USING and CREATE … LIKE.
_BEFORE_A_SOURCE = {"MERGE": ("USING",), "CREATE": ("LIKE", "COPY", "CLONE", "OF")}
_BUILT_IN_PREFIXES = frozenset(
    {"AEAD", "AI", "HLL_COUNT", "KEYS", "KLL_QUANTILES", "ML", "NET", "OBJ", "SAFE", "VECTOR_INDEX"}
)


class Mention(NamedTuple):
    name: Name
    kind: Literal["table", "routine", "model"]
    start: int
    end: int
    implies_alias: bool = False


@dataclass
class _Scope:
    """The inside of one pair of brackets."""

    outer: "_Scope | None" = None
    opener: str = ""  # The word before the bracket, or "<" for the brackets of a type.
    clause: str = ""  # "WITH", "FROM" or neither.
    is_from_item: bool = False
    # Unlike a subquery's aliases, those of a join in brackets are visible outside.
    is_join: bool = False
    # By name, the index of the token from which a CTE is visible.
    ctes: dict[str, int] = field(default_factory=dict)
    is_recursive: bool = False
    defining: str = ""  # The CTE whose query comes next.
    aliases: set[str] = field(default_factory=set)
    # A subquery in an expression sees every alias of the queries around it, even a later one.
    correlated: tuple[set[str], ...] = ()

    def has_cte(self, name: str, at: int) -> bool:
        scope: _Scope | None = self
        while scope and scope.ctes.get(name, at + 1) > at:
            scope = scope.outer
        return scope is not None


def mentions(found: Sequence[Token], verb: str = "", alias: str = "") -> list[Mention]:
    """List the tables, routines and models that some tokens read.

    `found` holds the tokens after the statement's target table, and `alias` is that table's alias.
    """
    return _Reader(found, verb, alias).read()


def alias_at(found: Sequence[Token], words: Sequence[str], at: int) -> str:
    """Return the alias, with or without AS, that begins at that index, if one does."""
    at += "AS" in words[at : at + 1]
    if at < len(found) and is_name(found[at], words[at]) and "(" not in words[at + 1 : at + 2]:
        return unquote(found[at][0]).casefold()
    return ""


class _Reader:
    def __init__(self, found: Sequence[Token], verb: str, alias: str) -> None:
        self._found = found
        self._words = keywords(found)
        self._scope = _Scope(aliases={alias})
        self._before_source = _BEFORE_A_SOURCE.get(verb, ())
        self._expects_table = False
        self._mentions: list[tuple[Mention, int, _Scope]] = []

    def read(self) -> list[Mention]:
        at, padded = 0, ["", *self._words, ""]
        while at < len(self._found):
            before, word, after = padded[at : at + 3]
            is_marked = word in _STRUCTURE or word in self._before_source
            may_be_name = self._expects_table or after in _AFTER_A_NAME or before in _BEFORE_A_NAME
            at = self._step(at) if is_marked or may_be_name else at + 1
        return [mention for mention, at, scope in self._mentions if not self._is_local(at, scope)]

    def _word(self, at: int) -> str:
        return self._words[at] if 0 <= at < len(self._words) else ""

    def _step(self, at: int) -> int:
        """Process the token at an index, and return the index of the next token to examine."""
        word, before, scope = self._word(at), self._word(at - 1), self._scope
        expects_table, self._expects_table = self._expects_table, False
        if word in ("(", "[") or (word == "<" and before in ("ARRAY", "STRUCT", "RANGE")):
            self._open("<" if word == "<" else before, expects_table)
            if before + word == ".(":  # A chained call, as in (x).(dataset.function)().
                return self._call(at + 1)
        elif word in (")", "]") or (word == ">" and scope.opener == "<"):
            self._close(at)
        elif expects_table and word == "@" and "}" in self._words[at:]:  # A hint.
            self._expects_table = True
            return self._words.index("}", at) + 1
        elif not self._follow_clause(at) and is_name(self._found[at], word):
            return self._name(at, expects_table)
        return at + 1

    def _follow_clause(self, at: int) -> bool:
        """Note a word that begins or ends a clause. Return whether the word was one."""
        word, before, scope = self._word(at), self._word(at - 1), self._scope
        if word == "WITH" and self._begins_cte(at + 1 + (self._word(at + 1) == "RECURSIVE")):
            scope.clause, scope.is_recursive = "WITH", self._word(at + 1) == "RECURSIVE"
        elif word == "FROM" and scope.opener != "EXTRACT" and before != "DISTINCT":
            scope.clause, scope.is_join, self._expects_table = "FROM", False, True
        elif word == "JOIN" or (word == "," and scope.clause == "FROM"):
            self._expects_table = True
        elif word in _ENDS_FROM or before + word == "|>":
            scope.clause = ""
            if word == "SELECT":
                scope.aliases, scope.is_join = set(), False
        elif word in self._before_source and scope.outer is None:
            self._before_source, self._expects_table = (), True
        elif word == "AS" and scope.outer is None and "USING" not in self._before_source:
            if self._word(at + 1) != "REPLICA":  # From here on, LIKE is the operator.
                self._before_source = ()
        else:
            return False
        return True

    def _begins_cte(self, at: int) -> bool:
        return (self._word(at + 1), self._word(at + 2)) == ("AS", "(")

    def _open(self, opener: str, is_from_item: bool) -> None:
        outer = self._scope
        is_expression = not is_from_item and outer.clause != "WITH"
        correlated = (*outer.correlated, outer.aliases) if is_expression else outer.correlated
        self._scope = _Scope(outer, opener, is_from_item=is_from_item, correlated=correlated)
        if is_from_item:  # It is a join, until a SELECT or a FROM shows otherwise.
            self._scope.clause, self._scope.is_join, self._expects_table = "FROM", True, True

    def _close(self, at: int) -> None:
        inner = self._scope
        self._scope = scope = inner.outer or inner
        if scope.defining:
            scope.ctes.setdefault(scope.defining, 0 if scope.is_recursive else at)
            scope.defining = ""
        if scope.clause == "WITH" and self._word(at + 1) != ",":
            scope.clause = ""
        if inner.is_join:
            scope.aliases |= inner.aliases
        if scope.clause == "FROM" and (inner.is_from_item or inner.opener == "UNNEST"):
            scope.aliases.add(alias_at(self._found, self._words, at + 1))

    def _name(self, at: int, expects_table: bool) -> int:
        scope, before = self._scope, self._word(at - 1)
        if scope.clause == "WITH" and self._begins_cte(at):
            scope.defining = unquote(self._found[at][0]).casefold()
            return at + 1
        is_argument = before in _BEFORE_A_NAME and self._word(at - 2) in ("(", ",", ">")
        if not (expects_table or is_argument or self._word(at + 1) in (".", "-", "(")):
            return at + 1
        path, end = read_path(self._found, at)
        name, span = Name.parse(path), (self._found[at].start(), self._found[end - 1].end())
        if self._word(end) == "(" and before != "REFERENCES":
            # A path that ends in a dot is the first argument of a chained call.
            if not path.endswith("."):
                self._call(at)
        elif is_argument or before == "REFERENCES":
            self._add(Mention(name, "model" if before == "MODEL" else "table", *span), at)
        elif expects_table:
            alias = alias_at(self._found, self._words, end)
            if self._range_variable(at) not in scope.aliases:
                takes_alias = before not in _BEFORE_A_SOURCE["CREATE"]
                self._add(Mention(name, "table", *span, takes_alias and not alias), at)
            scope.aliases.add(alias or name.table.casefold())
        return end

    def _call(self, at: int) -> int:
        """Record the name of a function, and return the index after the name."""
        at += 2 * ((self._word(at), self._word(at + 1)) == ("SAFE", "."))
        if at >= len(self._found) or not is_name(self._found[at], self._word(at)):
            return at
        path, end = read_path(self._found, at)
        name, first, last = Name.parse(path), self._found[at], self._found[end - 1]
        is_built_in = first[0].upper() in _BUILT_IN_PREFIXES and not name.project
        if name.dataset and not is_built_in:
            self._add(Mention(name, "routine", first.start(), last.end()), at)
        return end

    def _add(self, mention: Mention, at: int) -> None:
        self._mentions.append((mention, at, self._scope))

    def _range_variable(self, at: int) -> str | None:
        """In `FROM orders AS o, o.items`, the second path begins with an alias."""
        return unquote(self._found[at][0]).casefold() if self._word(at + 1) == "." else None

    def _is_local(self, at: int, scope: _Scope) -> bool:
        """Whether a name means a CTE, or an array column of an enclosing query."""
        if self._word(at + 1) not in (".", "-"):
            return scope.has_cte(unquote(self._found[at][0]).casefold(), at)
        return any(self._range_variable(at) in aliases for aliases in scope.correlated)
