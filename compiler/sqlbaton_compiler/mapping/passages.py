"""Renders a block of SQLX again from what its placeholders wrote, this time with positions."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlbaton_compiler.mapping.words import LOOSE_WORD, MIN_MATCH_WORDS, Corpus, Words
from sqlbaton_compiler.model.source_map import Filling
from sqlbaton_compiler.sqlx.lexer import Script, Sqlx, Statement


class Span(NamedTuple):
    """Characters of a file, by their offsets."""

    file: str
    start: int
    end: int
    is_exact: bool = True


class _Segment(NamedTuple):
    offset: int  # In the passage.
    source: Span
    value: str | None  # What a placeholder wrote, or None for text that is copied from the file.
    code: str = ""  # The placeholder's code.


class Passage:
    """One rendered statement."""

    def __init__(self, filling: Filling, statement: Statement, values: Iterator[str]) -> None:
        self.is_nested = filling.is_nested
        self._segments: list[_Segment] = []
        texts, length, starts = [], 0, iter(statement.text_offsets)
        for piece in statement.pieces:
            if isinstance(piece, Script):
                value = text = next(values)
                code, start, width = piece.code, piece.offset, len(piece.code) + len("${}")
            else:
                value, text, code = None, str(piece), ""
                start, width = next(starts), len(text)
            if text:
                source = Span(filling.file, start, start + width)
                self._segments.append(_Segment(length, source, value, code))
            texts.append(text)
            length += len(text)
        self.text = "".join(texts)

    def offset_of(self, file: str, offset: int) -> int | None:
        """Return the passage's offset for a file's character, or for its placeholder's value."""
        for start, source, value, _ in self._segments:
            if source.file == file and source.start <= offset < source.end:
                return start + (offset - source.start if value is None else 0)
        return None

    def source_of(self, offset: int, nested: Sequence["Passage"]) -> Span:
        """Return the character that was copied to an offset, or the placeholder that wrote it."""
        index = bisect_right(self._segments, offset, key=lambda segment: segment.offset) - 1
        start, source, value, code = self._segments[index]
        inside = offset - start
        if value is None:
            return Span(source.file, source.start + inside, source.start + inside + 1)
        for other in nested:
            length = len(other.text)
            found = value.find(other.text, max(0, inside - length + 1), inside + length)
            if found >= 0:
                return other.source_of(inside - found, [e for e in nested if e is not other])
        if (written := _find_in_code(value, inside, code)) is None:
            return source
        at = source.start + len("${") + written
        return Span(source.file, at, at + 1)


def _find_in_code(value: str, offset: int, code: str) -> int | None:
    """Find a character of a placeholder's value in its code, as with `when(…, "WHERE x > 1")`."""
    words, corpus = Words(value, LOOSE_WORD), Corpus([Words(code, LOOSE_WORD)])
    index = words.index_at(offset)
    if not words or not words.spans[index][0] <= offset < words.spans[index][1]:
        return None
    run = corpus.run_through(corpus.encode(words), index)
    if run.length < MIN_MATCH_WORDS or len(run.copies) > 1:
        return None
    start, _ = corpus.texts[0].spans[run.copies[0].first + index - run.first]
    return start + offset - words.spans[index][0]


def passages_of(filling: Filling, sqlx: Sqlx) -> list[Passage]:
    """Render a block. Return nothing if the recorded values do not fit the file's placeholders."""
    statements = sqlx.blocks[filling.block].statements if filling.block < len(sqlx.blocks) else []
    pieces = (piece for statement in statements for piece in statement.pieces)
    if sum(isinstance(piece, Script) for piece in pieces) != len(filling.values):
        return []
    values = iter(filling.values)
    passages = [Passage(filling, statement, values) for statement in statements]
    return [passage for passage in passages if passage.text.strip()]


def without_sql(text: str, sqlx: Sqlx) -> str:
    """Blank a file's plain SQL. Its config, its js blocks and its placeholders stay in place."""
    characters = list(text)
    for statement in (each for block in sqlx.blocks for each in block.statements):
        plain = (piece for piece in statement.pieces if isinstance(piece, str))
        for start, piece in zip(statement.text_offsets, plain, strict=True):
            characters[start : start + len(piece)] = " " * len(piece)
    return "".join(characters)
