"""The column under the cursor, and the names that SQL could have there."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from sqlbaton.analysis import positions
from sqlbaton.analysis.check import Analysis
from sqlbaton.analysis.checking.configs import type_at
from sqlbaton.analysis.checking.faults import PSEUDOCOLUMNS
from sqlbaton.analysis.flows import ColumnName
from sqlbaton.analysis.lineage import Lineage
from sqlbaton.analysis.positions import ColumnMention
from sqlbaton.editor.assist.cursor import Cursor
from sqlbaton.editor.assist.suggestions import Suggestion
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.functions import Signature, function_named, function_names
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.quoting import quote_if_needed

_MAX_STEPS_UPSTREAM = 60  # Each step may resolve an action, while the user waits.
_NAMESPACE = re.compile(r"(\w+)\.\Z")


def column_at(cursor: Cursor) -> ColumnMention | None:
    """Return the column under the cursor, or the column that ends just before it."""
    if cursor.region.language != "sql" or not cursor.is_compiled:
        return None
    line, column = cursor.line_and_column
    column -= column > 1 and not re.match(r"[\w`]", cursor.text[cursor.offset : cursor.offset + 1])
    return positions.column_at(cursor.snapshot.analysis, cursor.path, line, column)


def description_of(column: ColumnName, analysis: Analysis) -> str:
    docs = (doc for doc in analysis.docs(Name.parse(column.table)) if doc.description)
    wanted = ".".join(column.path).lower()
    return next((doc.description for doc in docs if ".".join(doc.path).lower() == wanted), "")


def first_sources(columns: Sequence[ColumnName], analysis: Analysis) -> list[ColumnName]:
    """Trace columns upstream to their first sources, for a limited number of steps."""
    lineage, reached, first = Lineage(analysis), list(columns), []
    for steps, column in enumerate(reached):  # The list grows during the loop.
        edges = lineage.sources_of(column) if steps < _MAX_STEPS_UPSTREAM else []
        reached += [each for each in dict.fromkeys(e.source for e in edges) if each not in reached]
        first += [column] * (not edges and steps < _MAX_STEPS_UPSTREAM)
    return first


def suggestions(cursor: Cursor, word_start: int) -> Iterator[Suggestion]:
    if cursor.is_in_prose:
        return
    analysis, before = cursor.snapshot.analysis, cursor.text[max(0, word_start - 40) : word_start]
    known = {}
    if cursor.is_compiled:
        known = positions.names_at(analysis, cursor.path, *cursor.line_and_column)
    wants_hidden = cursor.text.startswith("_", word_start)
    for name, type in known.items():
        if name not in (UNLISTED, "") and (wants_hidden or name not in PSEUDOCOLUMNS):
            text = quote_if_needed(name)
            yield Suggestion(name, "column" if type else "table", _type_if_known(type), text=text)
    if not before.endswith("."):
        yield from _functions()
    elif not known and (namespace := _NAMESPACE.search(before)):
        prefix = f"{namespace[1].upper()}."
        inside = (
            each for each in _functions() if prefix == "SAFE." or each.label.startswith(prefix)
        )
        yield from (each._replace(label=each.label.removeprefix(prefix)) for each in inside)


def own_columns(cursor: Cursor, path: Sequence[str]) -> Iterator[Suggestion]:
    """Suggest the columns of the file's own table, or the fields of the column at `path`."""
    analysis = cursor.snapshot.analysis
    for action in cursor.snapshot.actions_in(cursor.path)[:1]:
        table = analysis.table(analysis.name_of(action))
        fields = [(each.name, each.type) for each in table.columns if not each.is_hidden]
        with suppress(QueryError):
            for name, type in type_at(table, path).element.fields if path else fields:
                if name != UNLISTED:
                    yield Suggestion(name, "column", _type_if_known(str(type)))


def signatures_of(name: str) -> list[str]:
    function = function_named(name)
    signatures = function.signatures if function else ()
    return list(dict.fromkeys(_signature_text(name, each) for each in signatures))


def _signature_text(name: str, signature: Signature) -> str:
    parameters = (
        f"{each.name}{'?' * each.is_optional}{'...' * each.repeats} {each.type}"
        for each in signature.parameters
    )
    return f"{name}({', '.join(parameters)}) -> {signature.returns}"


@cache
def _functions() -> list[Suggestion]:
    return [
        Suggestion(name, "function", signatures_of(name)[0]) for name in sorted(function_names())
    ]


def _type_if_known(type: str) -> str:
    return "" if type == "UNKNOWN" else type
