"""Wraps a project's query without nesting its WITH RECURSIVE, which must stay outermost."""

from sqlbaton.engine.planning.scripts import bracketed, verbatim
from sqlbaton_compiler.model.graph import Increment
from sqlbaton_compiler.sql.tokens import keywords, outside_brackets, tokens


def select_from(query: str, columns: str = "*", rest: str = "") -> str:
    """Select from a query's rows. `rest` follows the subquery, such as an alias or a LIMIT."""
    recursion, body = _split(query)
    return f"{recursion}SELECT {columns}\nFROM {bracketed(body)} {rest}".rstrip(" ")


def without_rows(query: str) -> str:
    return select_from(query, rest="LIMIT 0")


def is_recursive(query: str) -> bool:
    return bool(_split(query)[0])


def new_rows(increment: Increment) -> str:
    query = verbatim(increment.build.query)
    if increment.where.strip():
        return select_from(query, rest=f"AS subquery\nWHERE {verbatim(increment.where)}")
    return query


def _split(query: str) -> tuple[str, str]:
    """Divide a query into its WITH RECURSIVE clause, if it has one, and the rest."""
    if "RECURSIVE" not in query.upper():
        return "", query
    found = list(tokens(query))
    words = keywords(found)
    outer = list(outside_brackets(words))
    if [words[at] for at in outer] == ["(", ")"]:
        recursion, body = _split(query[found[0].end() : found[-1].start()])
        return recursion, body if recursion else query
    ends = (at for at in outer if words[at] == ")" and words[at + 1 : at + 2] != [","])
    if words[:2] != ["WITH", "RECURSIVE"] or (end := next(ends, None)) is None:
        return "", query
    return query[: found[end].end()] + "\n", query[found[end].end() :].lstrip(" \r\n")
