"""Quotes any text as a GoogleSQL name or string, and unquotes it again."""

import json
import re

from sqlbaton_compiler.sql.tokens import RESERVED_WORDS

_ESCAPED_IN_NAMES = str.maketrans({"\\": "\\\\", "`": "\\`", "\n": "\\n", "\r": "\\r"})
_ESCAPE = re.compile(
    r"\\(?:(?P<octal>[0-7]{3})|(?P<hex>[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})|.)",
    re.DOTALL,
)
_CONTROL_CHARACTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


def quote_name(name: str) -> str:
    """Write any text as one identifier."""
    return f"`{name.translate(_ESCAPED_IN_NAMES)}`"


def quote_if_needed(name: str) -> str:
    """Write an identifier, with backticks only if it is a keyword or has unusual characters."""
    is_plain = name.isascii() and name.isidentifier() and name.upper() not in RESERVED_WORDS
    return name if is_plain else quote_name(name)


def quote_text(text: str) -> str:
    """Write any text as a string literal. JSON's escapes are a subset of GoogleSQL's."""
    return json.dumps(text, ensure_ascii=False)


def unquote(token: str) -> str:
    """Return the text of a quoted name or a string. Any other token is returned unchanged."""
    if not token.startswith(("`", "'", '"')):
        return token
    quote = token[:3] if token[:3] in ("'''", '"""') else token[0]
    return _ESCAPE.sub(_unescape, token.removeprefix(quote).removesuffix(quote))


def _unescape(escape: re.Match[str]) -> str:
    if escape["octal"]:
        return chr(int(escape["octal"], 8))
    if escape["hex"]:
        return chr(int(escape["hex"][1:], 16))
    return _CONTROL_CHARACTERS.get(escape[0][1], escape[0][1])
