"""Traces a place in an action's SQL to the user's file.

The SQL may be a piece of the action, or any script made from its pieces: with the planner's
statements around them, with tables renamed, or with statements left out. So a place is first found
among the action's own texts, by the longest run of words that the two share. For a text that SQLX
rendered, that gives the exact character or placeholder. Any other text is searched for in the
files.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from sqlbaton_compiler.mapping.passages import Passage, Span, passages_of, without_sql
from sqlbaton_compiler.mapping.search import search
from sqlbaton_compiler.mapping.words import SQL_WORD, Copy, Corpus, Run, Words
from sqlbaton_compiler.model.action_sql import jobs_of
from sqlbaton_compiler.model.errors import Location, location_at
from sqlbaton_compiler.model.graph import Action, Assertion, Relation, UnitTest
from sqlbaton_compiler.model.source_map import SourceMap, Trace
from sqlbaton_compiler.sql.tokens import RESERVED_WORDS
from sqlbaton_compiler.sqlx import lexer
from sqlbaton_compiler.sqlx.config_items import Item, config_of, key_at, name_under

# How many words a partial match needs to be likely, and to be certain.
_LIKELY_WORDS, _CERTAIN_WORDS = 3, 8
_MAX_STEPS_AHEAD = 200
_NAME = re.compile(r"`([^`\n]+)`|([^\W\d]\w*)")


class _Untraced(NamedTuple):
    """SQL that no block of SQLX rendered."""

    text: str
    key: str = ""  # The key of the config that holds it, if one does.


def origins_of(subject: Action | UnitTest, source_map: SourceMap) -> "Origins":
    traces = source_map.tests if isinstance(subject, UnitTest) else source_map.actions
    return Origins(subject, traces.get(subject.name) or Trace(subject.file), source_map.files)


class Origins:
    """Maps the SQL of one action or unit test back to its files. The work is done on demand."""

    def __init__(self, subject: Action | UnitTest, trace: Trace, files: Mapping[str, str]) -> None:
        self._subject = subject
        self._trace = trace
        self._files = {name: files[name] for name in trace.files if name in files}
        self._scripts: dict[str, tuple[Words, str]] = {}

    def locate(self, sql: str, start: int, end: int | None = None) -> Location:
        """Return where `sql[start]` was written or, with an end, the range of `sql[start:end]`.

        Text from a placeholder maps to the placeholder, unless the placeholder's code contains that
        text. Text that SQLBaton added maps to the user's nearest SQL or to the definition, and is
        marked approximate.
        """
        first = self._span_near(sql, start)
        if first is None:
            return self.definition()
        at = self._location(first.file, first.start, first.is_exact)
        if end is None:
            return at
        last = self._span(sql, max(start, end - 1))
        if not (last and last.file == first.file and last.end > first.end):
            last = first
        stop = self._location(last.file, last.end, last.is_exact)
        return structs.replace(at, end_line=stop.line, end_column=stop.column)

    def definition(self) -> Location:
        """Return where the action is defined, for a fault that has no better place."""
        file = self._trace.file
        if file not in self._files:
            return Location(file, self._trace.line, approximate=True)
        at = self._location(file, self._defined_at, is_exact=False)
        return structs.replace(at, column=None)

    def setting(self, key: str, value: str = "") -> Location:
        """Return where the config has a key or, after the key, a value."""
        span = self._name_in_config(key, value) if value else None
        if not (span := span or self._search_files(_Untraced(value, key), 0)):
            return self.definition()
        at = self._location(span.file, span.start, span.is_exact or not value)
        if value and self._files[span.file].startswith(value, span.start):
            return structs.replace(at, end_line=at.line, end_column=(at.column or 1) + len(value))
        return at

    def offsets_in(self, sql: str, file: str, offset: int) -> list[int]:
        """Return where a SQLX file's character, or a placeholder's value, appears in a script."""
        found = []
        for passage in self._passages:
            text, inside = passage.text.strip().removesuffix(";"), passage.offset_of(file, offset)
            if inside is not None and (start := sql.find(text)) >= 0:
                found.append(start + inside - passage.text.index(text))
        return found

    def _span_near(self, sql: str, offset: int) -> Span | None:
        if span := self._span(sql, offset):
            return span
        # Try nearby words. The place may be a bracket that SQLBaton put after an unfinished query,
        # or the start of the statement around the query.
        words, _ = self._encode(sql)
        index = words.index_at(offset)
        near = [index - 1] if words and not words.has_break_before(index) else []
        for later in range(index + 1, min(len(words), index + _MAX_STEPS_AHEAD)):
            if words.has_break_before(later):
                break
            near.append(later)
        spans = (self._span(sql, words.spans[each][0], only_sure=True) for each in near)
        return next((span._replace(is_exact=False) for span in spans if span), None)

    def _span(self, sql: str, offset: int, only_sure: bool = False) -> Span | None:
        words, encoded = self._encode(sql)
        if not words:
            return None
        index = words.index_at(offset)
        run = self._corpus.run_through(encoded, index)
        if not run.copies:
            return None
        copy, is_sure = self._choose_copy(run)
        if not is_sure and (only_sure or run.length < _LIKELY_WORDS):
            return None
        own, word = self._corpus.texts[copy.text], copy.first + index - run.first
        limit = own.spans[word + 1][0] if word + 1 < len(own) else len(own.text)
        inside = max(0, min(own.spans[word][0] + offset - words.spans[index][0], limit - 1))
        span = self._source(self._texts[copy.text], inside)
        return span and span._replace(is_exact=span.is_exact and is_sure)

    def _choose_copy(self, run: Run) -> tuple[Copy, bool]:
        """Choose one of a run's copies, and say whether the choice is certain."""

        def fit(copy: Copy) -> int:
            own = self._corpus.texts[copy.text]
            edges = sum(map(own.has_break_before, (copy.first, copy.first + run.length)))
            return edges + (run.length == len(own))

        best = max(map(fit, run.copies))
        copies = [copy for copy in run.copies if fit(copy) == best]
        needed = (_CERTAIN_WORDS, _LIKELY_WORDS, 1, 1)[best]
        # Equal statements reach a script in the order in which they were written.
        return copies[run.repeats % len(copies)], run.length >= needed

    def _source(self, text: Passage | _Untraced, offset: int) -> Span | None:
        if isinstance(text, Passage):
            return text.source_of(offset, [each for each in self._passages if each.is_nested])
        names = _NAME.finditer(text.text) if text.key else ()
        name = next((each for each in names if each.start() <= offset < each.end()), None)
        is_name = name and (name[1] or name[2].upper() not in RESERVED_WORDS)
        if name and is_name and (span := self._name_in_config(text.key, name[1] or name[2])):
            # SQLBaton may have added the backticks.
            inside = offset - name.start() - bool(name[1])
            start = max(span.start, min(span.start + inside, span.end - 1))
            return Span(span.file, start, start + 1)
        return self._search_files(text, offset)

    def _name_in_config(self, key: str, name: str) -> Span | None:
        start = name_under(self._config, key, name)
        return None if start is None else Span(self._trace.file, start, start + len(name))

    def _search_files(self, text: _Untraced, offset: int) -> Span | None:
        files, own = dict(self._files), self._trace.file
        if own in self._parsed and (text.key or self._passages):
            files[own] = without_sql(files[own], self._parsed[own])
        after = self._defined_at
        if item := key_at(self._config, [text.key]):
            after = item.start
        key = text.key and re.compile(rf"\b{text.key}\b").search(files.get(own, ""), after)
        span = search(text.text, offset, files, key.start() if key else after)
        return span or (Span(own, key.start(), key.end(), is_exact=False) if key else None)

    def _location(self, file: str, offset: int, is_exact: bool) -> Location:
        return structs.replace(
            location_at(file, self._files[file], offset), approximate=not is_exact
        )

    def _encode(self, sql: str) -> tuple[Words, str]:
        if sql not in self._scripts:
            words = Words(sql, SQL_WORD)
            self._scripts[sql] = words, self._corpus.encode(words)
        return self._scripts[sql]

    @cached_property
    def _corpus(self) -> Corpus:
        return Corpus([Words(each.text, SQL_WORD) for each in self._texts])

    @cached_property
    def _texts(self) -> list[Passage | _Untraced]:
        outer = [each for each in self._passages if not each.is_nested]
        pieces = self._trace.added if outer else _pieces(self._subject)
        if isinstance(self._subject, Assertion) and self._subject.parent:
            return [_Untraced(self._subject.query, "assertions")]
        return [*outer, *map(_Untraced, pieces), *_in_config(self._subject)]

    @cached_property
    def _passages(self) -> list[Passage]:
        # If both forms of an incremental table render a block alike, it counts once.
        return [
            passage
            for filling in dict.fromkeys(self._trace.fillings)
            if filling.file in self._parsed
            for passage in passages_of(filling, self._parsed[filling.file])
        ]

    @cached_property
    def _parsed(self) -> dict[str, lexer.Sqlx]:
        parsed = {}
        for name in (name for name in self._files if name.endswith(".sqlx")):
            with suppress(lexer.SqlxError):  # A file with Jinja need not be plain SQLX.
                parsed[name] = lexer.parse(self._files[name])
        return parsed

    @cached_property
    def _config(self) -> list[Item]:
        """The config of a SQLX file. In any other file, a config may belong to another action."""
        file = self._trace.file
        return config_of(file, self._files[file]) if file in self._parsed else []

    @cached_property
    def _defined_at(self) -> int:
        file = self._trace.file
        if (sqlx := self._parsed.get(file)) and sqlx.config:
            return sqlx.config.offset
        before = self._files.get(file, "").split("\n")[: (self._trace.line or 1) - 1]
        return sum(len(line) + 1 for line in before)


def _pieces(subject: Action | UnitTest) -> list[str]:
    if isinstance(subject, UnitTest):
        operations = [*subject.pre_operations, *subject.post_operations]
        return [subject.query, subject.expected, subject.existing, subject.where, *operations]
    pieces = [piece for job in dict.fromkeys(jobs_of(subject)) for piece in job]
    if isinstance(subject, Relation) and subject.increment:
        pieces.append(subject.increment.where)
    return pieces


def _in_config(subject: Action | UnitTest) -> Iterator[_Untraced]:
    if not isinstance(subject, Relation):
        return
    yield from (_Untraced(query, "assertions") for query in subject.audits.values())
    if options := subject.options:
        yield _Untraced(options.partition_by, "partitionBy")
        yield from (_Untraced(sql, "additionalOptions") for sql in options.additional.values())
    if increment := subject.increment:
        yield _Untraced(increment.update_partition_filter, "updatePartitionFilter")
        yield from (_Untraced(sql, "incrementalPredicates") for sql in increment.predicates)
