"""Sends each file's problems to the editor, when the problems or the file have changed."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from sqlbaton.editor.assist.ranges import range_of
from sqlbaton.editor.lsp.text import Text
from sqlbaton.editor.snapshot import Snapshot
from sqlbaton_compiler.model.errors import Diagnostic, Location
from sqlbaton_compiler.settings.file_names import MAIN_SETTINGS, PROJECT_FILE

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class Document(NamedTuple):
    """A file that is open in the editor."""

    uri: str
    text: str
    version: int


class Publisher:
    def __init__(self, server: LanguageServer, root: Path) -> None:
        self._server = server
        self._root = root
        self._sent: dict[str, tuple[Document | None, Sequence[Diagnostic]]] = {}

    def publish(
        self, snapshot: Snapshot, documents: Mapping[str, Document], meanwhile: Callable[[], None]
    ) -> None:
        by_file = self._by_file(snapshot)

        def urgency(path: str) -> tuple[bool, bool, str]:
            has_error = any(each.severity == "error" for each in by_file.get(path, ()))
            return path not in documents, not has_error, path

        paths = filter(snapshot.covers, {*by_file, *documents, *self._sent})
        now = {path: (documents.get(path), by_file.get(path, ())) for path in paths}
        for path in sorted((p for p in now if now[p] != self._sent.get(p)), key=urgency):
            meanwhile()
            document, problems = now[path]
            text = self.text(path, snapshot, documents)
            self._server.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(
                    self.uri(path, documents),
                    [as_published(each, text) for each in problems],
                    document.version if document else None,
                )
            )
            if document or problems:
                self._sent[path] = document, problems
            else:
                del self._sent[path]

    def withdraw(self) -> None:
        """Clear every problem that the editor shows."""
        sent, self._sent = self._sent, {}
        for path, (document, _) in sent.items():
            uri = document.uri if document else self.uri(path, {})
            self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def warn(self, message: str) -> None:
        self._server.window_log_message(types.LogMessageParams(types.MessageType.Error, message))

    def uri(self, path: str, documents: Mapping[str, Document]) -> str:
        return documents[path].uri if path in documents else (self._root / path).as_uri()

    def text(self, path: str, snapshot: Snapshot, documents: Mapping[str, Document]) -> Text:
        written = documents[path].text if path in documents else snapshot.text(path)
        return Text(written or "", self._server.workspace.position_codec)

    def _by_file(self, snapshot: Snapshot) -> dict[str, list[Diagnostic]]:
        """A problem with no file of its own is shown on the project's settings."""
        if not (settings := next(filter(snapshot.folder.has, (*MAIN_SETTINGS, PROJECT_FILE)), "")):
            return {}  # The project has been moved or deleted.
        by_file = defaultdict(list)
        for each in snapshot.problems:
            at = each.at
            if at and self._can_be_opened(at.file, snapshot):
                by_file[at.file].append(each)
            else:
                message, top = f"{at}: " * bool(at) + each.message, Location(settings)
                by_file[settings].append(
                    Diagnostic(message, each.fix, top, each.severity, each.code)
                )
        return by_file

    def _can_be_opened(self, path: str, snapshot: Snapshot) -> bool:
        if path in snapshot.graph.source_map.files and not path.startswith("node_modules/"):
            return True
        return snapshot.folder.has(path) and not (self._root / path).is_dir()


def as_published(problem: Diagnostic, text: Text) -> types.Diagnostic:
    return types.Diagnostic(
        text.range(*range_of(problem, text.plain)),
        f"{problem.message} {problem.fix}".strip(),
        _SEVERITIES[problem.severity],
        problem.code or None,
        source="sqlbaton",
    )
