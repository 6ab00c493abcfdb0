"""Answers an editor's questions about a position in a SQLX file. Lines and columns count from 1."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from sqlbaton.analysis.check import Analysis
from sqlbaton.analysis.checking.jobs import Job, scripts_of
from sqlbaton.analysis.checking.makers import ObjectName
from sqlbaton.analysis.flows import ColumnName
from sqlbaton.analysis.half_typed import repair_at_cursor
from sqlbaton.googlesql import tree
from sqlbaton.googlesql.catalog import UNLISTED
from sqlbaton.googlesql.errors import CURSOR, Span
from sqlbaton.googlesql.origins import FieldPath, origins
from sqlbaton.googlesql.types import Type
from sqlbaton_compiler.mapping.origins import Origins, origins_of
from sqlbaton_compiler.model.errors import Location
from sqlbaton_compiler.model.graph import Action, Assertion
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.tokens import tokens

# Maps a script and a file's offset to offsets in the script.
_Places = Callable[[str, int], list[int]]


class ColumnMention(NamedTuple):
    """A place where the SQL reads or names a column or a field."""

    name: str
    type: Type
    at: Location
    action: Action
    stored: ColumnName | None  # The table's column that the mention reads or defines.
    origins: list[ColumnName]  # The tables' columns that its values come from.
    defined_in: Span | None  # The span of its alias in `script`. None for a table's column.
    script: str


class _Use(NamedTuple):
    span: Span
    name: str
    value: tree.Expression


def column_at(analysis: Analysis, file: str, line: int, column: int) -> ColumnMention | None:
    for action, places in _actions_in(analysis, file):
        for job in analysis.jobs(action, scripts_of(action)):  # Even if it is disabled.
            for offset in places(job.sql, _offset(analysis, file, line, column)):
                around = [use for use in _uses(job) if use.span.start <= offset < use.span.end]
                if use := min(around, key=lambda use: use.span.end, default=None):
                    return _mention(analysis, action, job, use)
    return None


def definition_of(analysis: Analysis, mention: ColumnMention) -> Location | None:
    """Locate a column's alias, or its definition in another action, or its source's declaration."""
    if mention.defined_in:
        return _locate(analysis, mention.action, mention.script, mention.defined_in)
    if not mention.stored:
        return None
    table = Name.parse(mention.stored.table)
    maker = analysis.outcomes.get(analysis.catalog.maker(ObjectName("table", table)).action)
    action = maker.action if maker else analysis.actions_by_table.get(table)
    for job in analysis.jobs(action) if action else ():
        for name, made in job.created_columns():
            if action and ColumnName(name, (made.name,)).key == _top_level_column(mention.stored):
                path = mention.stored.path[1:]
                root = _root(tree.reference(made), job.sql, path) if path else None
                span = root if isinstance(root, Span) else made.span
                return _locate(analysis, action, job.sql, span)
    return origins_of(action, analysis.graph.source_map).definition() if action else None


def uses_of(analysis: Analysis, mention: ColumnMention) -> list[Location]:
    """Locate each use of a column, in its own action and in the actions that read its table."""
    stored, found = mention.stored, {}
    readers = analysis.readers.get(Name.parse(stored.table), []) if stored else []
    for name in dict.fromkeys([mention.action.name, *readers]):
        action = analysis.outcomes[name].action
        places = origins_of(action, analysis.graph.source_map)
        for job in analysis.jobs(action):
            for use in _uses(job):
                root = _root(use.value, job.sql)
                is_alias = job.sql == mention.script and root == mention.defined_in
                if is_alias or (isinstance(root, ColumnName) and stored and root.key == stored.key):
                    at = places.locate(job.sql, use.span.start, use.span.end)
                    found[at.file, at.line, at.column] = at
    return list(found.values())


def names_at(analysis: Analysis, file: str, line: int, column: int) -> dict[str, str]:
    """Return the names that fit at a position: tables, or columns and fields with their types."""
    text = analysis.graph.source_map.files.get(file, "")
    line_start, cursor = (_offset(analysis, file, line, each) for each in (1, column))
    word_start = line_start + len(re.sub(r"\w+\Z", "", text[line_start:cursor]))
    # The last character before the word, since a compile may drop white space.
    anchor = len(text[:word_start].rstrip()) - 1
    space = text[anchor + 1 : word_start]
    for action, places in _actions_in(analysis, file):
        scripts = scripts_of(action)
        for index, sql in enumerate(scripts):
            for offset in places(sql, anchor):
                head, tail = sql[: offset + 1], sql[offset + 1 :]
                tail = re.sub(rf"\A{re.escape(space)}\w*", "", tail)
                for versions in repair_at_cursor(head + space, tail):
                    known = _names_in(analysis, action, scripts[:index], versions)
                    if known is not None:
                        return known
    return {}


def _names_in(
    analysis: Analysis, action: Action, earlier: list[str], versions: Iterator[str]
) -> dict[str, str] | None:
    """Return the names at CURSOR in the first version that has any, or None if no name can fit."""
    known = None
    for sql in versions:
        errors = analysis.jobs(action, [*earlier, sql])[-1].resolution.errors
        if known := next((each.known for each in errors if CURSOR in each.message), known):
            break
    return known


def _actions_in(analysis: Analysis, file: str) -> Iterator[tuple[Action, _Places]]:
    source_map = analysis.graph.source_map
    for name, outcome in analysis.outcomes.items():
        action, trace = outcome.action, source_map.actions.get(name)
        if action.file != file or not trace or (isinstance(action, Assertion) and action.parent):
            continue
        if trace.fillings:
            yield action, partial(_offsets_by_source_map, origins_of(action, source_map), file)
        elif file.endswith((".sqlx", ".sql")) and file in source_map.files:
            yield action, partial(_offsets_by_search, source_map.files[file])


def _offsets_by_source_map(origins: Origins, file: str, sql: str, offset: int) -> list[int]:
    return origins.offsets_in(sql, file, offset)


def _offsets_by_search(text: str, sql: str, offset: int) -> list[int]:
    """Search the script for the plain text around an offset, since Jinja has no source map."""
    start = text.rfind("}", 0, offset + 1) + 1
    end = brace if (brace := text.find("{", offset)) >= 0 else len(text)
    plain = text[start:end].removesuffix("$").rstrip().removesuffix(";").strip()
    start = text.find(plain, start)
    if not start <= offset < start + len(plain):
        return []
    copies = [found.start() + offset - start for found in re.finditer(re.escape(plain), sql)]
    return copies[text.count(plain, 0, start) :][:1] or copies[:1]


def _offset(analysis: Analysis, file: str, line: int, column: int) -> int:
    lines = analysis.graph.source_map.files.get(file, "").split("\n")
    return sum(len(each) + 1 for each in lines[: line - 1]) + column - 1


def _locate(analysis: Analysis, action: Action, sql: str, span: Span) -> Location:
    return origins_of(action, analysis.graph.source_map).locate(sql, span.start, span.end)


def _mention(analysis: Analysis, action: Action, job: Job, use: _Use) -> ColumnMention:
    root = _root(use.value, job.sql)
    stored = root if isinstance(root, ColumnName) else None
    for table, made in job.created_columns():
        if not stored and "." in table and _root(tree.reference(made), job.sql) == root:
            stored = ColumnName(table, (made.name,))
    return ColumnMention(
        use.name,
        use.value.type,
        _locate(analysis, action, job.sql, use.span),
        action,
        stored,
        sorted({ColumnName(each.table.name, each.path) for each in origins(use.value)}),
        root if isinstance(root, Span) else None,
        job.sql,
    )


def _uses(job: Job) -> Iterator[_Use]:
    """Yield each name that the script spells out. In `a.b.c`, each use ends at its own name."""
    for node in job.nodes(into_routines=False):
        values: list[tree.Expression] = []
        if isinstance(node, tree.Query):
            values = list(map(tree.reference, node.columns))
        elif isinstance(node, tree.Reference | tree.Field):
            values = [node]
        for value in values:
            name = _name_of(value)
            written = job.sql[value.span.start : value.span.end].rpartition(".")[2].strip("` \n")
            if written.lower() == name.lower() != UNLISTED or (not name and written.isidentifier()):
                yield _Use(value.span, written, value)


def _name_of(value: tree.Expression) -> str:
    if isinstance(value, tree.Field):
        return value.name
    return value.column.name if isinstance(value, tree.Reference) else ""


def _root(value: tree.Expression, sql: str, path: FieldPath = ()) -> ColumnName | Span:
    """Follow a value that is passed on unchanged, back to a table's column or to its alias.

    With a path, follow that field of the value.
    """
    span = value.span
    while True:
        match value:
            case tree.Field(name=name):
                value, path = value.operands[0], (name, *path)
            case tree.Correlated():
                value = value.operands[0]
            case tree.Reference(column=column):
                span = column.span
                if column.table:
                    whole = (column.name, *path)[column.name == UNLISTED :]
                    return ColumnName(column.table.name, whole)
                if not column.inputs or not (path or _keeps_name(column)):
                    return span
                value = column.value
            case _ if path and (field := _field_of(value, path[0], sql)):
                (span, value), path = field, path[1:]
                if not path and span != value.span:
                    return span
            case _:
                return span


def _field_of(value: tree.Expression, name: str, sql: str) -> tuple[Span, tree.Expression] | None:
    """For a struct that this expression builds, return a field's name span and its value."""
    if isinstance(value, tree.Subquery):
        named = (each for each in value.query.columns if each.name.lower() == name.lower())
        return next(((each.span, each.value) for each in named), None)
    if not isinstance(value, tree.Row):
        return None
    for (own, _), operand in zip(value.type.fields, value.operands, strict=False):
        if own.lower() == name.lower():
            end = operand.span.end
            after = (each for each in tokens(sql[end : value.span.end]) if each[0] != ")")
            word, alias = next(after, None), next(after, None)
            if word and alias and word[0].upper() == "AS":
                return Span(end + alias.start(), end + alias.end()), operand
            return operand.span, operand
    return None


def _keeps_name(column: tree.Column) -> bool:
    value = column.value
    return column.name.lower() in ("", _name_of(value).lower()) or isinstance(
        value, tree.Correlated
    )


def _top_level_column(column: ColumnName) -> ColumnName:
    return column._replace(path=column.path[:1]).key
