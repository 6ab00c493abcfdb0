"""Freezes SQL's clock, so that a test's query and its expected rows see the same instant."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import OpenCatalog
from sqlbaton.googlesql.resolver.scripts import resolve_script
from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.tokens import Token, splice, tokens

# The text that replaces the start of each call. Any time zone and the closing bracket follow it.
_FROZEN = {
    "CURRENT_TIMESTAMP": "CAST({} AS TIMESTAMP",
    "CURRENT_DATE": "DATE({}",
    "CURRENT_DATETIME": "DATETIME({}",
    "CURRENT_TIME": "TIME({}",
}


def timestamp_literal(instant: datetime) -> str:
    return f"TIMESTAMP '{instant.astimezone(UTC).isoformat(' ')}'"


def freeze_clock(sql: str, now: datetime) -> str:
    if "CURRENT_" not in sql.upper():
        return sql
    return splice(sql, _edits(sql, list(tokens(sql)), timestamp_literal(now)))


def _edits(sql: str, found: Sequence[Token], now: str) -> Iterator[tuple[int, int, str]]:
    words = ["", *(token[0].upper() for token in found), "", ""]
    aliases = {unquote(words[at + 1]) for at, word in enumerate(words[:-1]) if word == "AS"}
    calls = _starts_of_calls(sql) if aliases & _FROZEN.keys() else set()
    for at, token in enumerate(found):
        before, word, after, then = words[at : at + 4]
        if word not in _FROZEN or before == ".":
            continue
        opening = _FROZEN[word].format(now)
        if after == "(":
            yield token.start(), found[at + 1].end(), opening + ("" if then == ")" else ", ")
        elif word not in aliases or token.start() in calls:
            yield token.start(), token.end(), f"{opening})"


def _starts_of_calls(sql: str) -> set[int]:
    """Find where calls start. Without brackets, CURRENT_DATE may be the name of a column."""
    roots = (root for each in resolve_script(sql, OpenCatalog()).statements for root in each.trees)
    nodes = (node for root in roots for node in tree.walk(root))
    return {node.span.start for node in nodes if isinstance(node, tree.Call) and node.span}
