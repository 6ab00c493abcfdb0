"""String and byte functions."""

import base64
import binascii
import hashlib
import re
import unicodedata
from itertools import groupby
from typing import Any

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.local.warehouse.natives.registry import native

_REGEX_PIECE = re.compile(
    r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|(\((?!\?[^P<]))", re.DOTALL
)
_SOUNDS = str.maketrans("AEIOUYBFPVCGJKQSXZDTLMNR", "000000111122222222334556", "HW")


@native
def capturing_group(pattern: str) -> int:
    groups = sum(bool(opening) for opening in _REGEX_PIECE.findall(pattern))
    if groups > 1:
        raise QueryError("A regular expression that extracts may have only one capturing group")
    return groups


@native
def normalize(text: str, mode: str, fold: bool) -> str:
    form: Any = mode
    if fold:
        text = unicodedata.normalize(form, text).casefold()
    return unicodedata.normalize(form, text)


@native
def lower(text: str) -> str:
    return text.lower()


@native
def upper(text: str) -> str:
    return text.upper()


@native
def initcap(text: str, delimiters: str) -> str:
    runs = groupby(text, key=lambda character: character in delimiters)
    words = ((is_delimiter, "".join(run)) for is_delimiter, run in runs)
    return "".join(word if is_delimiter else _capitalised(word) for is_delimiter, word in words)


@native
def instr(text: str, wanted: str, position: int, occurrence: int) -> int:
    if position == 0 or occurrence < 1:
        raise QueryError("In INSTR the position cannot be 0, and the occurrence must be positive")
    if abs(position) > len(text):
        return 0
    starts = range(position - 1, len(text)) if position > 0 else range(len(text) + position, -1, -1)
    found = [start + 1 for start in starts if text.startswith(wanted, start)]
    return found[occurrence - 1] if len(found) >= occurrence else 0


@native
def translate(text: str, source: str, target: str) -> str:
    if len(set(source)) < len(source):
        raise QueryError(f"Duplicate character in the source characters of TRANSLATE: {source}")
    return text.translate({ord(old): target[n : n + 1] for n, old in enumerate(source)})


@native
def soundex(text: str) -> str:
    letters = re.sub(r"[^A-Za-z]", "", text)
    if not letters:
        return ""
    first = letters[0].upper().translate(_SOUNDS) or "0"
    _, *sounds = (sound for sound, _ in groupby(first + letters[1:].upper().translate(_SOUNDS)))
    return (letters[0] + "".join(sounds).replace("0", "") + "000")[:4]


@native
def edit_distance(a: str, b: str) -> int:
    """DuckDB's own function counts bytes, not characters."""
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(above[j] + (x != y), above[j + 1] + 1, row[j] + 1))
    return row[-1]


@native
def sha512(data: bytes) -> bytes:
    return hashlib.sha512(data).digest()


@native
def to_base32(data: bytes) -> str:
    return base64.b32encode(data).decode()


@native
def from_base(radix: int, text: str) -> bytes:
    """Decode base32 or base64. Padding is optional, and base64 may use the URL-safe alphabet."""
    bare = "".join(text.split()).rstrip("=")
    try:
        if radix == 32:
            return base64.b32decode(bare + "=" * (-len(bare) % 8), casefold=True)
        standard = bare.replace("-", "+").replace("_", "/")
        return base64.b64decode(standard + "=" * (-len(bare) % 4), validate=True)
    except (binascii.Error, ValueError):
        raise QueryError(f"Failed to decode invalid base{radix} string") from None


@native
def lenient_decode(data: bytes) -> str:
    """Replace each invalid byte with U+FFFD. Python would replace a cut-off character whole."""
    return re.sub("[\udc80-\udcff]", "\ufffd", data.decode(errors="surrogateescape"))


def _capitalised(word: str) -> str:
    """Unlike UPPER and LOWER, INITCAP changes each letter to exactly one letter."""
    first = next(each for each in (word[0].upper(), word[0].title(), word[0]) if len(each) == 1)
    return first + "".join(letter.lower()[0] for letter in word[1:])
