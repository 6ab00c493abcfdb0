"""Finds obvious syntax errors in a config's condition, and the names that the condition reads.

The compiler has no parser. So this only checks that operands and operators alternate, and skips the
inside of calls and subqueries.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.tokens import Token, is_name, keywords, outside_brackets, tokens

_CLOSERS = {"(": ")", "[": "]"}
_BINARY = frozenset({"AND", "OR", "BETWEEN", "IN", "IS", "LIKE", "=", "<", ">", "*", "/", ","})
_CLAUSES = frozenset({"WHERE", "SELECT", "ON", "GROUP", "ORDER", "LIMIT", "JOIN", "AS", ";"})
_VALUES = frozenset({"TRUE", "FALSE", "NULL", "END"})
# String prefixes. A column with such a name is missed.
_PREFIXES = frozenset({"B", "R", "BR", "RB"})
_NO_COLUMNS = ("CURRENT_", "_PARTITION", "UNKNOWN")


class MalformedCondition(Exception):
    """The condition has a syntax error, which the message describes."""


def names_in(condition: str) -> list[tuple[str, ...]]:
    """List the paths, such as `DATAFORM_DEST.day`, that stand as operands of a condition."""
    found = list(tokens(condition))
    _require_closed(found)
    words = keywords(found)
    has_type = any(a in ("ARRAY", "STRUCT", "RANGE") and b == "<" for a, b in pairwise(words))
    # A type's < and > would be mistaken for operators.
    return [] if has_type else list(_operands(found))


def _require_closed(found: Sequence[Token]) -> None:
    expected = []
    for text in (token[0] for token in found):
        if text[0] in "'\"`" and (len(text) < 2 or text[-1] != text[0]):
            raise MalformedCondition(f"{text} is never closed")
        if text in _CLOSERS:
            expected.append(_CLOSERS[text])
        elif text in _CLOSERS.values() and (not expected or expected.pop() != text):
            raise MalformedCondition(f'a "{text}" closes nothing')
    if expected:
        raise MalformedCondition(f'a "{expected[-1]}" is missing')


def _operands(found: Sequence[Token]) -> Iterator[tuple[str, ...]]:
    words = keywords(found)
    outer = list(outside_brackets(words))
    after_operand = in_interval = False
    for place, at in enumerate(outer):
        token, word = found[at], words[at]
        before = words[at - 1] if at else ""
        is_attached = at > 0 and found[at - 1].end() == token.start()
        if word in _CLAUSES or (word in _BINARY and not after_operand and not _joins(before, word)):
            raise MalformedCondition(f'"{token[0]}" is out of place')
        if word == "(" and not (after_operand or (before.isidentifier() and before not in _BINARY)):
            inside = found[at + 1 : outer[place + 1]]
            first = next((word for word in keywords(inside) if word != "("), "SELECT")
            if first not in ("SELECT", "WITH", "FROM"):
                yield from _operands(inside)
        elif is_name(token, word) and before not in (".", "@") and word not in _PREFIXES:
            if after_operand and not in_interval:
                raise MalformedCondition(f'an operator is missing before "{token[0]}"')
            if not after_operand and not word.startswith(_NO_COLUMNS) and before != "TO":
                yield from _path(found, at)
        elif token[0][0].isdigit() and after_operand and not is_attached:
            raise MalformedCondition(f'an operator is missing before "{token[0]}"')
        in_interval = word == "INTERVAL" or (in_interval and word not in ("AND", "OR"))
        is_value = word in _VALUES or word in (")", "]") or token[0][0].isdigit()
        is_point = word == "." and before.isdigit()
        after_operand = is_value or is_point or token.lastgroup == "string" or is_name(token, word)
        after_operand |= word == "NOT" and _negates_operator(words, at)
    if not after_operand or words[-1] == "NOT":
        raise MalformedCondition("it ends too soon")


def _joins(before: str, word: str) -> bool:
    """Whether two symbols make one operator, as in `>=`."""
    return before + word in ("<=", ">=", "!=", "<>", "<<", ">>")


def _negates_operator(words: Sequence[str], at: int) -> bool:
    """Whether the NOT at this index begins NOT IN, NOT BETWEEN or NOT LIKE."""
    return "".join(words[at + 1 : at + 2]) in ("IN", "BETWEEN", "LIKE")


def _path(found: Sequence[Token], at: int) -> Iterator[tuple[str, ...]]:
    """Yield the path that begins here, unless it is a function's name or a literal's type."""
    end = at + 1
    while end + 1 < len(found) and found[end][0] == ".":
        end += 2
    if end == len(found) or not (found[end][0] == "(" or found[end].lastgroup == "string"):
        yield tuple(unquote(token[0]) for token in found[at:end:2])
