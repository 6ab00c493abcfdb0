"""Masks the parts of a SQLX file that are not SQL, so that the SQL tokenizer can read it."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from sqlbaton_compiler.sql.tokens import splice
from sqlbaton_compiler.sqlx.lexer import Block, Jinja, Script, SqlxError, Statement, parse

_TABLE_NAME = re.compile(r"\s*+(?:ctx\.)?(?:ref|resolve|self)\((?:[^()]|\([^()]*+\))*+\)\s*+")
# The text between such a tag and its end tag is a value, in which white space matters.
_CAPTURE = re.compile(r"\{%[-+]?\s*+(end)?(?:macro|call|filter|set(?![^=|]*+=))\b")


class Kind(Enum):
    WORD = auto()  # A keyword, or a name without dots.
    VALUE = auto()  # A path, a number, a string, or a placeholder that gives a table's name.
    SYMBOL = auto()
    PLACEHOLDER = auto()  # It may write anything, or nothing.
    TAG = auto()  # A Jinja tag.
    CONFIG = auto()
    JS = auto()
    HEADER = auto()  # The start of a block of SQL, such as `pre_operations {`.
    FOOTER = auto()  # That block's closing brace.
    SEPARATOR = auto()  # The line `---`.
    END = auto()  # The end of the file.


class Mask(NamedTuple):
    start: int
    end: int
    kind: Kind

    @property
    def is_inline(self) -> bool:
        return self.kind in (Kind.VALUE, Kind.PLACEHOLDER, Kind.TAG)


def mask_non_sql(text: str, jinja: bool) -> tuple[str, list[Mask]]:
    """Return a text of the same length, and its masks in order, or raise SqlxError.

    A placeholder or a tag becomes letters, and so is part of any name or string that it touches.
    Anything else becomes one semicolon and spaces.
    """
    sqlx = parse(text, jinja=jinja)
    for remark in sqlx.remarks:
        if remark.code == "unclosed-comment":
            raise SqlxError(remark.offset, remark.message, remark.fix)
    found = [_script(text, script, "js", Kind.JS) for script in sqlx.scripts]
    found += [_script(text, sqlx.config, "config", Kind.CONFIG)] if sqlx.config else []
    found += (mask for block in sqlx.blocks for mask in _masks_of(text, block))
    masks = list(_with_captures(text, sorted(found, key=lambda mask: mask.start)))
    return splice(text, ((mask.start, mask.end, _cover(mask)) for mask in masks)), masks


def _cover(mask: Mask) -> str:
    length = mask.end - mask.start
    return "_" * length if mask.is_inline else ";".ljust(length)


def _script(text: str, script: Script, keyword: str, kind: Kind) -> Mask:
    start = text.rfind(keyword, 0, script.offset)
    return Mask(start, script.offset + len(script.code) + 2, kind)


def _masks_of(text: str, block: Block) -> Iterator[Mask]:
    first, *later = block.statements
    inline = [mask for statement in block.statements for mask in _inline(text, statement)]
    separators = [Mask(each.offset, each.offset + len("---"), Kind.SEPARATOR) for each in later]
    yield from inline + separators
    if block.keyword and block.end > first.offset:  # A block in a comment has no length.
        inside = min([block.end, *first.text_offsets, *(m.start for m in inline + separators)])
        yield Mask(first.offset, text.rfind("{", 0, inside) + 1, Kind.HEADER)
        yield Mask(block.end, block.end + 1, Kind.FOOTER)


def _inline(text: str, statement: Statement) -> Iterator[Mask]:
    plain = set(statement.text_offsets)
    for piece in statement.pieces:
        if isinstance(piece, Script):
            kind = Kind.VALUE if _TABLE_NAME.fullmatch(piece.code) else Kind.PLACEHOLDER
            yield Mask(piece.offset, piece.offset + len(piece.code) + len("${}"), kind)
        elif isinstance(piece, Jinja) and piece.offset not in plain:
            is_made_up = piece.source == "{##}" and not text.startswith("{##}", piece.offset)
            if not is_made_up:
                yield Mask(piece.offset, piece.offset + len(piece.source), Kind.TAG)


def _with_captures(text: str, masks: list[Mask]) -> Iterator[Mask]:
    """Merge the masks of each Jinja macro, call, filter or set block into one."""
    starts: list[int] = []
    for mask in masks:
        tag = _CAPTURE.match(text, mask.start, mask.end) if mask.kind is Kind.TAG else None
        if tag and not tag[1]:
            starts.append(mask.start)
        elif tag and starts:
            start = starts.pop()
            if not starts:
                yield mask._replace(start=start)
        elif not starts:
            yield mask
    if starts:
        raise SqlxError(starts[0], "This Jinja tag has no end tag.", "Add one.")
