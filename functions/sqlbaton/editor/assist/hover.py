"""The text that an editor shows when the cursor hovers over a name."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlbaton.analysis.flows import ColumnName
from sqlbaton.analysis.positions import ColumnMention
from sqlbaton.editor.assist import columns
from sqlbaton.editor.assist.cursor import Cursor
from sqlbaton.editor.assist.markdown import block, code, paragraphs, prose
from sqlbaton.editor.assist.ranges import span_of
from sqlbaton.editor.snapshot import Snapshot
from sqlbaton.googlesql.catalog import UNLISTED, Table
from sqlbaton.googlesql.types import spelled
from sqlbaton_compiler.model.graph import ColumnDoc, type_of
from sqlbaton_compiler.sql.names import Name

_MAX_COLUMNS = 100
_MAX_ORIGINS = 5
_MAX_COMMENT_LINES = 20
_COMMENT_LINE = re.compile(r"\s*(//|/?\*)")


class Explanation(NamedTuple):
    markdown: str
    start: int
    end: int


def explanation_at(cursor: Cursor) -> Explanation | None:
    snapshot = cursor.snapshot
    if cursor.mention:
        mention, actions = cursor.mention
        tables = (_of_table(snapshot.analysis.name_of(each), snapshot) for each in actions)
        return Explanation(paragraphs(tables), mention.start, mention.end)
    if use := cursor.include:
        return Explanation(_of_export(*use.export, cursor), use.start, use.end)
    if column := columns.column_at(cursor):
        return Explanation(_of_column(column, snapshot), *span_of(column.at, cursor.text))
    if not (word := cursor.word) or cursor.region.language != "sql":
        return None
    if cursor.table:
        return Explanation(_of_table(cursor.table, snapshot), *word.span())
    is_called = cursor.text.startswith("(", word.end())
    if is_called and (signatures := columns.signatures_of(word[0].upper().removeprefix("SAFE."))):
        return Explanation(block("\n".join(signatures), "sql"), *word.span())
    return None


def _of_column(column: ColumnMention, snapshot: Snapshot) -> str:
    analysis = snapshot.analysis
    own = [column.stored] if column.stored else []
    is_own = [each.key for each in column.origins] == [each.key for each in own]
    read = [] if is_own else column.origins
    first = columns.first_sources(column.origins, analysis)
    # A column that is passed on under the same name inherits its source's description.
    namesakes = [e for e in (*read, *first) if e.key.path[-1:] == (column.name.lower(),)]
    descriptions = (columns.description_of(each, analysis) for each in (*own, *namesakes))
    return paragraphs(
        [
            block(f"{column.name} {spelled(column.type) or ''}".rstrip(), "sql"),
            prose(next(filter(None, descriptions), "")),
            _owner_sentence(column.stored) if column.stored else "",
            _listing("Computed from", read),
            _listing("Its values start at", [each for each in first if each not in column.origins]),
        ]
    )


def _owner_sentence(stored: ColumnName) -> str:
    if holder := ".".join(stored.path[:-1]):
        return f"A field of {code(holder)} in {code(stored.table)}."
    return f"A column of {code(stored.table)}."


def _listing(words: str, names: Sequence[ColumnName]) -> str:
    shown = ", ".join(code(str(each)) for each in names[:_MAX_ORIGINS])
    return f"{words} {shown}{' and others' * (len(names) > _MAX_ORIGINS)}." if names else ""


def _of_table(name: Name, snapshot: Snapshot) -> str:
    analysis = snapshot.analysis
    action = analysis.actions_by_table.get(name)
    heading = code(str(name)) + (f" ({type_of(action)})" if action else "")
    description = prose(action.description) if action else ""
    return paragraphs(
        [heading, description, _of_columns(analysis.table(name), analysis.docs(name))]
    )


def _of_columns(table: Table, docs: Sequence[ColumnDoc]) -> str:
    described = {doc.path[0].lower(): doc.description for doc in docs[::-1] if len(doc.path) == 1}
    listed = [each for each in table.columns if not each.is_hidden and each.name != UNLISTED]
    lines = []
    for column in listed[:_MAX_COLUMNS]:
        description = prose(described.get(column.name.lower(), ""))
        typed = code(f"{column.name} {spelled(column.type) or ''}")
        lines.append(f"- {typed}{': ' * bool(description)}{description}")
    if len(listed) > _MAX_COLUMNS:
        lines.append(f"- and {len(listed) - _MAX_COLUMNS:,} more")
    unknown = "It may have other columns." if listed else "Its columns are not known."
    return paragraphs(["\n".join(lines), unknown * table.is_open])


def _of_export(path: str, member: str, cursor: Cursor) -> str:
    members, text = cursor.includes.members(path), cursor.includes.files[path]
    if member not in members:
        return paragraphs([code(path), ", ".join(map(code, members))])
    lines = text.split("\n")
    first = last = text.count("\n", 0, members[member][0])
    while first and last - first < _MAX_COMMENT_LINES and _COMMENT_LINE.match(lines[first - 1]):
        first -= 1
    return paragraphs([block("\n".join(lines[first : last + 1]), "javascript"), code(path)])
