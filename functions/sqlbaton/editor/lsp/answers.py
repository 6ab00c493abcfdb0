"""Converts the results of assist/ to the protocol's types."""

from collections.abc import Callable, Iterable
from functools import cache

from lsprotocol import types
from pygls.workspace import PositionCodec

from sqlbaton.editor.assist import navigation
from sqlbaton.editor.assist.compiled_sql import compiled_sql
from sqlbaton.editor.assist.completion import suggestions_at
from sqlbaton.editor.assist.fixes import quick_fix
from sqlbaton.editor.assist.hover import explanation_at
from sqlbaton.editor.assist.ranges import range_of, span_of
from sqlbaton.editor.formatting.sqlx import format_sqlx
from sqlbaton.editor.lsp.projects import Question
from sqlbaton.editor.lsp.publishing import as_published
from sqlbaton.editor.lsp.text import Text
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError

COMPILED_SQL = "sqlbaton.compiledSql"

_KINDS = {
    "action": types.CompletionItemKind.Reference,
    "column": types.CompletionItemKind.Field,
    "function": types.CompletionItemKind.Function,
    "include": types.CompletionItemKind.Module,
    "key": types.CompletionItemKind.Property,
    "table": types.CompletionItemKind.Struct,
    "value": types.CompletionItemKind.EnumMember,
}


def completion(question: Question, params: types.CompletionParams) -> types.CompletionList:
    text, cursor = question.text(), question.cursor(params.position)
    start, suggestions, is_whole = suggestions_at(cursor)
    typed = text.range(start, cursor.offset)
    items = [
        types.CompletionItem(
            each.label,
            kind=_KINDS[each.kind],
            detail=each.detail or None,
            documentation=each.description or None,
            sort_text=f"{index:05}",
            text_edit=types.TextEdit(typed, each.text or each.label),
        )
        for index, each in enumerate(suggestions)
    ]
    return types.CompletionList(is_incomplete=not is_whole, items=items)


def hover(question: Question, params: types.HoverParams) -> types.Hover | None:
    if not (found := explanation_at(question.cursor(params.position))):
        return None
    content = types.MarkupContent(types.MarkupKind.Markdown, found.markdown)
    return types.Hover(content, question.text().range(found.start, found.end))


def definition(question: Question, params: types.DefinitionParams) -> list[types.Location] | None:
    return _locations(question, navigation.definitions(question.cursor(params.position))) or None


def references(question: Question, params: types.ReferenceParams) -> list[types.Location] | None:
    cursor = question.cursor(params.position)
    defined = navigation.definitions(cursor) if params.context.include_declaration else []
    return _locations(question, [*defined, *navigation.references(cursor)]) or None


def code_actions(question: Question, params: types.CodeActionParams) -> list[types.CodeAction]:
    text, snapshot, uri = question.text(), question.snapshot, question.uri()
    first, last = text.offset(params.range.start), text.offset(params.range.end)
    is_current = snapshot.text(question.path) == text.plain  # An old fix could hit another word.
    problems = (p for p in snapshot.problems if is_current and p.at and p.at.file == question.path)
    actions = []
    for problem in problems:
        start, end = range_of(problem, text.plain)
        if start <= last and first <= end and (fix := quick_fix(problem, text.plain)):
            edit = types.TextEdit(text.range(fix.start, fix.end), fix.text)
            actions.append(
                types.CodeAction(
                    f'Change to "{fix.text}"',
                    types.CodeActionKind.QuickFix,
                    diagnostics=[as_published(problem, text)],
                    is_preferred=True,
                    edit=types.WorkspaceEdit({uri: [edit]}),
                )
            )
    window = question.client.window
    can_show = window and window.show_document and window.show_document.support
    only = params.context.only
    if can_show and (only or not actions) and snapshot.actions_in(question.path):
        command = types.Command(
            title="Show the compiled SQL", command=COMPILED_SQL, arguments=[uri, True]
        )
        actions.append(
            types.CodeAction(command.title, types.CodeActionKind.Source, command=command)
        )
    return [each for each in actions if not only or each.kind in only]


def compiled_text(question: Question) -> str:
    is_current = question.snapshot.text(question.path) == question.text().plain
    note = "" if is_current else "-- This is from before an edit that has not compiled.\n\n"
    return note + compiled_sql(question.snapshot, question.path)


def formatting(
    name: str, written: str, codec: PositionCodec, refusal_of: Callable[[str], Diagnostic | None]
) -> list[types.TextEdit] | None:
    if not name.endswith(".sqlx"):
        return None
    text, formatted = Text(written, codec), format_sqlx(written, name)
    if formatted != written and (refusal := refusal_of(formatted)):
        raise UserError(refusal)
    whole = text.range(0, len(text.plain))  # It starts after any byte order mark.
    return [] if formatted == written else [types.TextEdit(whole, formatted.removeprefix("\ufeff"))]


def _locations(question: Question, places: Iterable[Location]) -> list[types.Location]:
    text_of = cache(question.text)
    spans = dict.fromkeys((at.file, *span_of(at, text_of(at.file).plain)) for at in places)
    return [
        types.Location(question.uri(file), text_of(file).range(start, end))
        for file, start, end in spans
        if question.snapshot.folder.has(file)  # A downloaded package's files are elsewhere.
    ]
