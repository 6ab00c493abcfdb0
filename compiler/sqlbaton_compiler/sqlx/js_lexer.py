"""Just enough of JavaScript's syntax to find where a block or a placeholder ends."""

import re
from collections.abc import Iterator


def run_without(characters: str) -> str:
    """Return a pattern for a run of any other characters. It scans faster than `[^…]` does."""
    others = "".join(chr(code) for code in range(128) if chr(code) not in characters)
    return rf"[{re.escape(others)}]++|[^\0-\x7f]++"


# Code up to the next character that matters. Simple strings are skipped whole.
SIMPLE_CODE = r"""[^{}`'"/]*+(?:(?:"[^"\\\n{]*+"|'[^'\\\n{]*+')[^{}`'"/]*+)*+"""
_CODE = re.compile(SIMPLE_CODE)
# An unclosed string, pattern or comment still matches, which keeps the scan linear.
_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?""", re.DOTALL)
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]++|\\.|\$(?!\{))*+", re.DOTALL)
_COMMENT = re.compile(r"//[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_PATTERN = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\]?)*+/?")
_ENDS_IN_VALUE = re.compile(r"""(?:[\w$)\]'"`]|\+\+|--)\Z""")
_ENDS_IN_KEYWORD = re.compile(r"(?<![\w$.])(?:case|do|else|in|of|return|typeof|void|yield)\Z")
_ESCAPE = re.compile(r"""\\(?:[\n\\'"`${}/nrtfvux0]|(.))""")
_ANY_ESCAPE = re.compile(
    r"\\(?:u\{((?:10)?[\da-fA-F]{1,4}|[\da-fA-F]{5})\}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))",
    re.DOTALL,
)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "\n": ""}
_STRUCTURE = re.compile(
    rf"{_COMMENT.pattern}|{_STRING.pattern}|`(?:[^`\\]|\\.)*+`?|\w+|[][(){{}},]", re.DOTALL
)


class JsLexer:
    """Scans the JavaScript in one text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.lost_backslashes: list[int] = []  # Offsets of escapes like \d, which gives d.
        # Strings' contents that may hold Jinja: start, stop, and "quoted", "plain" or "tagged".
        self.texts_with_braces: list[tuple[int, int, str]] = []

    def closing_brace(self, start: int) -> int | None:
        """Return the offset of the first unmatched `}` from `start` on."""
        text, position = self._text, start
        opened: list[str] = []  # "{", or the kind of template that a placeholder is in.
        before = ""  # The end of the latest code, to distinguish a division from a pattern.
        while True:
            stop = skip(_CODE, text, position)
            character = text[stop : stop + 1]
            if character == "}" and not opened:
                return stop
            if not character:
                return None
            if character in "/`":
                before = text[position:stop].rstrip()[-12:] or before
            position = stop + 1
            if character == "/":
                position, before = self._after_slash(stop, before)
            elif character == "{":
                opened.append(before := "{")
            elif character in "'\"":
                position, before = skip(_STRING, text, stop), character
                self._note_escapes(stop, position)
                if text[position - 1] == character:
                    self._note_braces(stop + 1, position - 1, "quoted")
            else:
                is_tagged = character == "`" and _is_value(before)
                kind = opened.pop() if character == "}" else "tagged" if is_tagged else "plain"
                if kind == "{":
                    before = "}"
                else:
                    position, before = self._after_template_text(position, kind, opened)

    def _after_slash(self, start: int, before: str) -> tuple[int, str]:
        if comment := _COMMENT.match(self._text, start):
            return comment.end(), before
        if _is_value(before):
            return start + 1, "/"
        return skip(_PATTERN, self._text, start), ")"

    def _after_template_text(self, start: int, kind: str, opened: list[str]) -> tuple[int, str]:
        stop = skip(_TEMPLATE_TEXT, self._text, start)
        if kind == "plain":  # A tag, such as String.raw, is given the backslashes.
            self._note_escapes(start, stop)
        self._note_braces(start, stop, kind)
        if self._text.startswith("${", stop):
            opened.append(kind)
            return stop + 2, "{"
        return stop + 1, "`"

    def _note_braces(self, start: int, stop: int, kind: str) -> None:
        if self._text.find("{", start, stop) >= 0:
            self.texts_with_braces.append((start, stop, kind))

    def _note_escapes(self, start: int, stop: int) -> None:
        if self._text.find("\\", start, stop) < 0:
            return
        for escape in _ESCAPE.finditer(self._text, start, stop):
            if escape[1]:
                self.lost_backslashes.append(escape.start())


def lost_backslashes(script: str) -> list[int]:
    """Return the offsets of the escapes in a script's strings that drop their backslash."""
    lexer = JsLexer(script)
    if any(_ESCAPE.findall(script)):
        lexer.closing_brace(0)
    return lexer.lost_backslashes


def unescaped(inside: str) -> str:
    """Return the value of a string, given the text between its quotes."""

    def character(escape: re.Match[str]) -> str:
        digits = escape[1] or escape[2] or escape[3]
        return chr(int(digits, 16)) if digits else _ESCAPED.get(escape[4], escape[4])

    return _ANY_ESCAPE.sub(character, inside)


def structure(code: str) -> Iterator[re.Match[str]]:
    """Yield comments, strings, words, brackets and commas. Patterns are not recognised."""
    return _STRUCTURE.finditer(code)


def entries_of_object(code: str) -> dict[str, slice]:
    """Return where each `key: value` is, in the code between an object's braces."""
    entries: dict[str, slice] = {}
    depth, key = 0, None
    for token in structure(f"{code}\n,"):
        text = token[0]
        if text == "," and not depth and key:
            entries[key[0].strip("'\"")] = slice(key.start(), min(token.start(), len(code)))
            key = None
        elif key is None and text[0] not in "/,":
            key = token
        depth += (text in "([{") - (text in ")]}")
    return entries


def skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Return where a pattern's match from `start` ends."""
    match = pattern.match(text, start)
    return match.end() if match else start


def _is_value(before: str) -> bool:
    return bool(_ENDS_IN_VALUE.search(before)) and not _ENDS_IN_KEYWORD.search(before)
