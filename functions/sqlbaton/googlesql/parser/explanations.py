"""Explains a syntax error. The mistake is often a little before the unexpected token."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher, get_close_matches

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.parser.reader import CLOSERS, END, Reader, Unexpected, syntax_error
from sqlbaton_compiler.sql.tokens import RESERVED_WORDS

_KEYWORDS = RESERVED_WORDS | {"INSERT", "UPDATE", "DELETE", "VALUES", "DECLARE", "BEGIN", "TABLE"}
_KEYWORDS |= {"REPLACE", "VIEW", "FUNCTION", "OPTIONS", "CLUSTER", "MATCHED"}
_CLAUSES = ("SELECT", "FROM", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT")
_SYMBOLS = frozenset("()[]{},;.+-*/<>=!|&^~@?:$")
_FOREIGN_OPERATORS = {
    "==": "Write =.",
    "::": "Write CAST(value AS type).",
    "&&": "Write AND.",
    "%": "Write MOD(a, b).",
}
_MOST_SPELLINGS = 8  # Each is tried by parsing the script again.


def explain(
    reader: Reader, start: int, fault: Unexpected, parses: Callable[[str], bool]
) -> QueryError:
    """Give the likeliest cause. `start` is the statement's first token. `parses` tests a fix."""
    finder = _Causes(reader, start, fault)
    causes = (
        finder.characters(),
        finder.brackets(),
        finder.misspellings(parses),
        finder.neighbours(),
    )
    return next(error for found in causes for error in found)


class _Causes:
    def __init__(self, reader: Reader, start: int, fault: Unexpected) -> None:
        self._reader, self._words = reader, reader.words
        self._at, self._expected = fault.at, fault.expected
        self._start = next(
            (at + 1 for at in reversed(range(start, fault.at)) if self._words[at] == ";"), start
        )
        self._stop = fault.at
        while self._words[self._stop] not in (";", END):
            self._stop += 1

    def characters(self) -> Iterator[QueryError]:
        reader, at, word = self._reader, self._at, self._words[self._at]
        if unclosed := reader.unclosed_among(range(self._start, self._stop)):
            yield unclosed
        for first in (at - 1, at) if at > self._start else (at,):
            pair = self._words[first] + self._words[first + 1] * reader.touches(first + 1)
            if operator := next((each for each in (pair, word) if each in _FOREIGN_OPERATORS), ""):
                yield self._error(
                    first if operator == pair else at,
                    f'BigQuery has no "{operator}".',
                    _FOREIGN_OPERATORS[operator],
                )
        if word and (
            word not in _SYMBOLS
            if reader.kinds[at] == "symbol"
            else reader.kinds[at] == "word" and not word.isascii()
        ):
            odd = next((each for each in reader.tokens[at][0] if not each.isascii()), word)
            message = f'The character "{odd}" means nothing outside a string or a quoted name.'
            yield self._error(at, message, "Remove it, or type the plain character.")

    def brackets(self) -> Iterator[QueryError]:
        """An unclosed bracket pairs with a later closer, so blame the one open at the fault."""
        words = self._words[self._start : self._stop]
        opened, pairs = [], []
        for at in range(self._start, self._at):
            if self._words[at] in CLOSERS:
                opened.append(at)
            elif self._words[at] in CLOSERS.values() and opened:
                pairs.append((opened.pop(), at))
        innermost = self._words[opened[-1]] if opened else ""
        for opener, closer in sorted(CLOSERS.items(), key=lambda pair: pair[0] != innermost):
            surplus = words.count(opener) - words.count(closer)
            if surplus > 0 and opener == innermost:
                yield self._error(
                    opened[-1], f'This "{opener}" is never closed.', f'Add its "{closer}".'
                )
            early = [last for first, last in pairs if self._closes_early(first, last)]
            culprit = self._at if self._words[self._at] == closer else next(iter(early), None)
            if surplus < 0 and culprit is not None:
                fix = "Remove it, or add the bracket that it should close."
                yield self._error(culprit, f'This "{closer}" closes nothing.', fix)

    def misspellings(self, parses: Callable[[str], bool]) -> Iterator[QueryError]:
        """Find a word that resembles a keyword, where the script parses with that keyword."""
        guesses = [
            (SequenceMatcher(None, word, keyword).ratio(), at, keyword)
            for at in range(max(self._start, self._at - 4), self._at + 1)
            if (word := self._words[at]).isalpha() and word not in _KEYWORDS
            for keyword in get_close_matches(word, _KEYWORDS, n=4, cutoff=0.65)
        ]
        for _, at, keyword in sorted(guesses, reverse=True)[:_MOST_SPELLINGS]:
            span, sql = self._reader.span_of(at), self._reader.sql
            if parses(sql[: span.start] + keyword + sql[span.end :]):
                yield self._error(
                    at, f"{self._shown(at)} is not a keyword.", f'Did you mean "{keyword}"?'
                )

    def neighbours(self) -> Iterator[QueryError]:
        at, expected = self._at, self._expected
        word, before = self._words[at], self._words[at - 1] if at > self._start else ""
        found, previous = self._shown(at), self._shown(at - 1)
        is_word = self._reader.kinds[at] in ("word", "quoted")
        if before == "," and (not is_word or word in RESERVED_WORDS):
            fix = "Remove it, or add what should follow it."
            yield self._error(at - 1, f"A comma cannot come before {found}.", fix)
        if before == "AS" and expected == "a name" and word in RESERVED_WORDS - {"FROM"}:
            fix = f"Give another name after AS, or quote this one: `{found[1:-1]}`."
            yield self._error(at, f"{found} is a reserved word, not a name.", fix)
        if before and expected in ("an expression", "a name"):
            message = f"Something is missing between {previous} and {found}."
            yield self._error(at - 1, message, "Add it, or remove one of the two.")
        if "IS" in self._words[max(at - 2, 0) : at] and before in ("IS", "NOT"):
            fix = "Write IS NULL, IS TRUE, IS FALSE or IS DISTINCT FROM, or compare with =."
            yield self._error(at, f"{found} cannot come after IS.", fix)
        if before in ("UNION", "INTERSECT", "EXCEPT"):
            fix = "Write UNION ALL, UNION DISTINCT, INTERSECT DISTINCT or EXCEPT DISTINCT."
            yield self._error(at - 1, f"BigQuery has no bare {before}.", fix)
        if before == "IN" and word == "[":
            yield self._error(at, "IN takes no array.", "Write IN (a, b), or IN UNNEST([a, b]).")
        if expected == "AS" and before:
            yield self._error(at - 1, f"AS is missing after {previous}.", "Add it.")
        if self._words[at : at + 2] == ["NOT", "NULL"]:
            yield self._error(at, "IS is missing before NOT NULL.", "Add it.")
        if before == "*" and is_word and word not in RESERVED_WORDS:
            yield self._error(at, f"FROM is missing before {found}.", "Add it.")
        if (
            word in _CLAUSES[1:]
            and (last := self._last_clause()) in _CLAUSES[_CLAUSES.index(word) :]
        ):
            fix = f"Write a query's clauses once each, in this order: {', '.join(_CLAUSES)}."
            yield self._error(at, f"{word} cannot come after {last}.", fix)
        message = (
            f"BigQuery expects {expected} at {found}."
            if expected
            else f"The SQL does not parse at {found}."
        )
        hint = "keyword, such as ON or USING" if word == "(" else "operator or keyword"
        yield self._error(at, message, f"Look here and just before for a missing comma, {hint}.")

    def _last_clause(self) -> str:
        depth = 0
        for word in reversed(self._words[self._start : self._at]):
            depth += (word == ")") - (word == "(")
            if depth < 0 or (depth == 0 and word in _CLAUSES):
                return word
        return ""

    def _closes_early(self, opener: int, closer: int) -> bool:
        """Whether a bracket closes a block although the code after it is still indented."""
        after = closer if self._line(closer) != self._line(closer - 1) else closer + 1
        opens_block = self._line(opener) != self._line(opener + 1)
        return opens_block and self._indent(after) > self._indent(opener)

    def _line(self, at: int) -> int:
        """The offset of the start of a token's line."""
        return self._reader.sql.rfind("\n", 0, self._reader.span_of(at).start) + 1

    def _indent(self, at: int) -> int:
        margin = self._reader.sql[self._line(at) : self._reader.span_of(at).start].expandtabs(4)
        return len(margin) - len(margin.lstrip())

    def _shown(self, at: int) -> str:
        tokens = self._reader.tokens
        return f'"{tokens[at][0][:40]}"' if 0 <= at < len(tokens) else "the end of the SQL"

    def _error(self, at: int, message: str, fix: str) -> QueryError:
        return syntax_error(message, self._reader.span_of(at), fix)
