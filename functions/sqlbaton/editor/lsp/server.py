"""Speaks the Language Server Protocol, for every project that the editor opens a file of."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from sqlbaton import __version__
from sqlbaton.editor.lsp import answers
from sqlbaton.editor.lsp.projects import Projects, Question
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.options import CompileOptions

_Answer = TypeVar("_Answer")

# How long after an edit a request waits for its compile, before it uses the previous one.
_PATIENCE_SECONDS = 3
_PATIENCE_FOR_ALL_SECONDS = 3600  # A partial list of references would mislead.


class _Protocol(LanguageServerProtocol):
    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        """Avoid a leak: pygls's handler is a generator, and pygls keeps a future for each call."""
        for handler, arguments, _ in super().lsp_text_document__did_change(params):
            handler(*arguments)


def serve(options: Callable[[], CompileOptions]) -> None:
    """Talk on standard input and output until the editor disconnects."""
    server = LanguageServer(
        "sqlbaton",
        __version__,
        protocol_cls=_Protocol,
        text_document_sync_kind=types.TextDocumentSyncKind.Full,
    )
    projects = Projects(server, options)
    _follow_files(server, projects)
    _answer_questions(server, projects)
    with TemporaryDirectory(prefix="sqlbaton-") as scratch:
        _offer_commands(server, projects, Path(scratch))
        try:
            server.start_io()
        finally:
            projects.close()


def _follow_files(server: LanguageServer, projects: Projects) -> None:
    @server.feature(types.INITIALIZED)
    def open_folders(_: types.InitializedParams) -> None:
        workspace = server.workspace
        for uri in filter(None, [workspace.root_uri, *workspace.folders]):
            projects.open_folder(uri)

    @server.feature(types.SHUTDOWN)
    def stop_work(_: None) -> None:
        projects.close()

    @server.feature(types.EXIT)
    def stop_before_output_closes(_: None) -> None:
        projects.close()

    @server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
    def open_more_folders(params: types.DidChangeWorkspaceFoldersParams) -> None:
        for folder in params.event.added:
            projects.open_folder(folder.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def take_opened(params: types.DidOpenTextDocumentParams) -> None:
        projects.edit(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def take_changed(params: types.DidChangeTextDocumentParams) -> None:
        projects.edit(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def note_saved(params: types.DidSaveTextDocumentParams) -> None:
        projects.touch([params.text_document.uri])

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def drop_closed(params: types.DidCloseTextDocumentParams) -> None:
        projects.drop(params.text_document.uri)

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def note_written(params: types.DidChangeWatchedFilesParams) -> None:
        projects.touch(change.uri for change in params.changes)


async def _ask(
    projects: Projects, uri: str, answer: Callable[[Question], _Answer], needs_all: bool = False
) -> _Answer | None:
    """Wait and work in another thread, so that edits and cancellations keep arriving."""
    if not (pending := projects.question(uri)):
        return None

    def work() -> _Answer | None:
        question = pending(needs_all, _PATIENCE_FOR_ALL_SECONDS if needs_all else _PATIENCE_SECONDS)
        return answer(question) if question else None

    return await asyncio.wrap_future(projects.request_pool.submit(work))


def _answer_questions(server: LanguageServer, projects: Projects) -> None:
    def register(
        method: str, answer: Callable[..., Any], options: Any = None, needs_all: bool = False
    ) -> None:
        @server.feature(method, options)
        async def handle(params: Any) -> Any:
            uri = params.text_document.uri
            return await _ask(projects, uri, lambda asked: answer(asked, params), needs_all)

    triggers = types.CompletionOptions(trigger_characters=[".", '"', "'"])
    kinds = types.CodeActionOptions([types.CodeActionKind.QuickFix, types.CodeActionKind.Source])
    register(types.TEXT_DOCUMENT_COMPLETION, answers.completion, triggers)
    register(types.TEXT_DOCUMENT_HOVER, answers.hover)
    register(types.TEXT_DOCUMENT_DEFINITION, answers.definition)
    register(types.TEXT_DOCUMENT_REFERENCES, answers.references, needs_all=True)
    register(types.TEXT_DOCUMENT_CODE_ACTION, answers.code_actions, kinds)

    @server.feature(types.TEXT_DOCUMENT_FORMATTING)
    async def format_file(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        document = server.workspace.get_text_document(params.text_document.uri)
        name, codec = document.filename or "", server.workspace.position_codec
        check = projects.formatting_check(document.uri, name)
        try:
            return await asyncio.to_thread(answers.formatting, name, document.source, codec, check)
        except UserError as error:
            [problem, *_] = error.diagnostics
            message = f"{problem.at} is left as it is. {error.as_prose()}"
            server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))
            return None


def _offer_commands(server: LanguageServer, projects: Projects, scratch: Path) -> None:
    @server.command(answers.COMPILED_SQL)
    async def show_compiled_sql(uri: str, *flags: Any) -> str | None:
        """Return the SQL. If a second argument is true, also have the editor open it."""
        sql = await _ask(projects, uri, answers.compiled_text)
        if sql is not None and any(flags):
            file = scratch / f"{Path(server.workspace.get_text_document(uri).path).stem}.sql"
            file.write_text(sql, "utf-8")
            server.window_show_document(types.ShowDocumentParams(file.as_uri(), take_focus=True))
        return sql
