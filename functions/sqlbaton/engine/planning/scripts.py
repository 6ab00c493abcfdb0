"""Joins statements into scripts, and tells whether a failed script may be tried again."""

import re
from collections.abc import Iterable

from sqlbaton_compiler.sql.quoting import quote_text
from sqlbaton_compiler.sql.statements import QUERIES, ROW_CHANGES, statements
from sqlbaton_compiler.sql.tokens import has_code, tokens

# These take effect whole or not at all. CALL, EXECUTE, BEGIN and loops may hold several writes.
_ATOMIC = QUERIES | ROW_CHANGES | {"CREATE", "ALTER", "DROP", "GRANT", "REVOKE", "ASSERT"}
_FIXED = "\x1e\x1f"  # Starts a line that must not be indented. It scans as white space.
_MOVABLE_LINE = re.compile(rf"^(?!$|{_FIXED})", re.MULTILINE)


def script(*pieces: str) -> str:
    """Join the pieces into one job's SQL, so that they share variables and temporary tables."""
    return _joined(pieces).replace(_FIXED, "")


def block(*pieces: str) -> str:
    """Wrap statements in BEGIN and END, where variables may be declared even mid-script."""
    return f"BEGIN\n{_body(pieces)}\nEND"


def branch(condition: str, then: Iterable[str], otherwise: Iterable[str] = ()) -> str:
    alternative = _body(otherwise)
    lines = [f"IF {condition} THEN", _body(then), alternative and f"ELSE\n{alternative}", "END IF"]
    return "\n".join(filter(None, lines))


def attempt(statement: str, *on_error: str) -> str:
    return f"BEGIN\n{_body([statement])}\nEXCEPTION WHEN ERROR THEN\n{_body(on_error)}\nEND"


def raise_error(message: str) -> str:
    return f"RAISE USING MESSAGE = {quote_text(message)}"


def bracketed(sql: str) -> str:
    return f"(\n{_indented(sql)}\n)"


def verbatim(sql: str) -> str:
    """Mark a project's own SQL so that nesting never indents it, which could change its strings."""
    return _FIXED + sql.strip().replace("\n", f"\n{_FIXED}")


def is_retry_safe(sql: str) -> bool:
    """Whether a failure leaves no write behind: the only write is the last statement or commit."""
    found = list(statements(sql))
    first = next((at for at, each in enumerate(found[:-1]) if not each.leaves_nothing), -1)
    verbs = ["" if each.lead else each.verb for each in found[first:]]
    if len(verbs) > 1 and (verbs[0], verbs[-1]) == ("BEGIN", "COMMIT"):
        return all(verb in _ATOMIC or verb == "SET" for verb in verbs[1:-1])
    return len(verbs) == 1 and verbs[0] in _ATOMIC


def _joined(pieces: Iterable[str]) -> str:
    *earlier, last = [piece.strip(" \t\r\n") for piece in pieces if has_code(piece)] or [""]
    return "\n\n".join([*map(_terminated, earlier), last])


def _body(pieces: Iterable[str]) -> str:
    sql = _joined(pieces)
    return sql and _indented(_terminated(sql))


def _indented(sql: str) -> str:
    return _MOVABLE_LINE.sub("  ", sql)


def _terminated(piece: str) -> str:
    *_, last = tokens(piece)
    return piece if last[0] == ";" else f"{piece[: last.end()]};{piece[last.end() :]}"
