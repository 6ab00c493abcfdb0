"""Finds Jinja's tags in SQL and in strings, and escapes the text between them."""

import re

_KEYWORDS = "if|elif|for|set|macro|call|filter|with|include|import|from"
_LONE_KEYWORDS = "else|raw|with|end(?:if|for|set|macro|call|filter|with)"
_IN_CODE = re.compile(r"\{[{%#]")
# Strings need a stricter test, for text such as LIKE '{%', REPLACE(s, '{{', ''), '{{1,2},{3,4}}'.
_IN_STRING = re.compile(
    rf"""\{{\{{[-+]?(?:\s*[A-Za-z_(]|\s+\S)
       | \{{%[-+]?\s*(?:(?:{_KEYWORDS})[\s(]|(?:{_LONE_KEYWORDS})\s*[-+]?%\}})""",
    re.VERBOSE,
)
_RAW = re.compile(r"\{%[-+]?\s*raw\s*[-+]?%\}")
_END_RAW = re.compile(r"\{%[-+]?\s*endraw\s*[-+]?%\}")
_IN_TAG = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[{}]""", re.DOTALL)
_WOULD_OPEN = re.compile(r"\{(?=[{%#]|\Z)")


def opens_tag(text: str, brace: int, in_string: bool) -> bool:
    return bool((_IN_STRING if in_string else _IN_CODE).match(text, brace))


def raw_tags(text: str, start: int) -> tuple[range, range] | None:
    """Return the offsets of a raw tag that starts here, and of the tag that ends it."""
    if (opening := _RAW.match(text, start)) and (closing := _END_RAW.search(text, start)):
        return range(*opening.span()), range(*closing.span())
    return None


def end_of_tag(text: str, start: int) -> int | None:
    if text.startswith("{#", start):
        return end + 2 if (end := text.find("#}", start + 2)) >= 0 else None
    if _RAW.match(text, start):
        return found.end() if (found := _END_RAW.search(text, start)) else None
    depth = 0
    for token in _IN_TAG.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    return None


def literal(text: str) -> str:
    """Return a template that renders as exactly this text."""
    return _WOULD_OPEN.sub('{{ "{" }}', text)


def template_of_string(text: str) -> str | None:
    """Return a string's contents as a template, or None if the string has no tag."""
    parts, position = [], 0
    while found := _IN_STRING.search(text, position):
        end = end_of_tag(text, found.start()) or len(text)
        parts += [literal(text[position : found.start()]), text[found.start() : end]]
        position = end
    return "".join(parts) + literal(text[position:]) if parts else None
