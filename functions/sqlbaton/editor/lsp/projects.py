"""Finds the project that each file belongs to, and keeps a worker for each project."""

import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types
from msgspec import structs
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from sqlbaton.editor.assist.cursor import Cursor
from sqlbaton.editor.formatting.compiling import Comparison
from sqlbaton.editor.formatting.refusals import refusal_if_uncompiled
from sqlbaton.editor.lsp.publishing import Document, Publisher
from sqlbaton.editor.lsp.text import Text
from sqlbaton.editor.lsp.worker import Worker
from sqlbaton.editor.snapshot import Snapshot
from sqlbaton.editor.watching import is_relevant
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.settings.file_names import holds_project

_MAX_REQUESTS = 16
_FORMATTING_SECONDS = 2  # For the project's JavaScript, while the editor waits.
# A saved file has U+FFFD for a lone surrogate, and the two have the same length in any encoding.
_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Question(NamedTuple):
    """The state from which a request about a file is answered."""

    snapshot: Snapshot
    path: str
    documents: Mapping[str, Document]  # As they were when the request came.
    publisher: Publisher
    client: types.ClientCapabilities

    def text(self, path: str = "") -> Text:
        return self.publisher.text(path or self.path, self.snapshot, self.documents)

    def uri(self, path: str = "") -> str:
        return self.publisher.uri(path or self.path, self.documents)

    def cursor(self, position: types.Position) -> Cursor:
        text = self.text()
        return Cursor(self.snapshot, self.path, text.plain, text.offset(position))


class Projects:
    def __init__(self, server: LanguageServer, options: Callable[[], CompileOptions]) -> None:
        self._server = server
        self._options = options
        self.request_pool = ThreadPoolExecutor(_MAX_REQUESTS)  # Requests wait here for a worker.
        self._workers: dict[Path, Worker] = {}
        self._open: dict[str, tuple[Worker, str]] = {}  # By URI.

    def open_folder(self, uri: str) -> None:
        if (folder := _path_of(uri)) and holds_project(folder):
            self._worker(folder).start()

    def edit(self, uri: str) -> None:
        if found := self._find(uri):
            worker, path = self._open[uri] = found
            document = self._server.workspace.get_text_document(uri)
            text = _LONE_SURROGATE.sub("\ufffd", document.source)
            worker.edit(path, Document(uri, text, document.version or 0))
            worker.start()

    def drop(self, uri: str) -> None:
        if found := self._open.pop(uri, None):
            found[0].edit(found[1], None)

    def touch(self, uris: Iterable[str]) -> None:
        """Note changes on the disk, which may have made, moved or removed a whole project."""
        for root in [root for root in self._workers if not holds_project(root)]:
            worker = self._workers.pop(root)
            worker.stop()
            worker.publisher.withdraw()
            self._open = {uri: home for uri, home in self._open.items() if home[0] is not worker}
        for uri in [each.uri for each in self._server.workspace.text_documents.values()]:
            if self._open.get(uri) != self._home_of(uri):
                self.drop(uri)
                self.edit(uri)
        for worker, path in filter(None, map(self._find, uris)):
            worker.touch([path])

    def question(self, uri: str) -> Callable[[bool, float], Question | None] | None:
        """Capture the open texts. Return a function that waits for them to be compiled."""
        if not (found := self._find(uri)):
            return None
        worker, path = found
        documents, client = worker.documents, self._server.client_capabilities
        worker.start()

        def wait(needs_all: bool, seconds: float) -> Question | None:
            snapshot = worker.snapshot(None if needs_all else path, seconds)
            publisher = worker.publisher
            return Question(snapshot, path, documents, publisher, client) if snapshot else None

        return wait

    def formatting_check(self, uri: str, name: str) -> Callable[[str], Diagnostic | None]:
        """Capture the open texts. Return a function that says why a formatted text is unsafe."""
        if not (found := self._find(uri)):
            return partial(refusal_if_uncompiled, name)
        worker, path = found
        root = next(root for root, each in self._workers.items() if each is worker)
        unsaved = {name: document.text for name, document in worker.documents.items()}
        options = structs.replace(self._options(), time_limit_seconds=_FORMATTING_SECONDS)
        return lambda text: Comparison(root, options, unsaved).refusals({path: text}).get(path)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def _find(self, uri: str) -> tuple[Worker, str] | None:
        return self._open.get(uri) or self._home_of(uri)

    def _home_of(self, uri: str) -> tuple[Worker, str] | None:
        file = _path_of(uri)
        root = next(filter(holds_project, file.parents), None) if file else None
        if not (file and root):
            return None
        path = file.relative_to(root).as_posix()
        return (self._worker(root), path) if is_relevant(path) else None

    def _worker(self, root: Path) -> Worker:
        if root not in self._workers:
            self._workers[root] = Worker(root, self._options, Publisher(self._server, root))
        return self._workers[root]


def _path_of(uri: str) -> Path | None:
    """Return None for a text that is not a file, such as an old version from git."""
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return Path(path) if path else None
