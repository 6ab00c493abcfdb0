"""The thread that keeps one project up to date, so that the server always answers."""

import time
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Condition, Thread

from sqlbaton.editor.live_project import LiveProject
from sqlbaton.editor.lsp.publishing import Document, Publisher
from sqlbaton.editor.snapshot import Snapshot
from sqlbaton.editor.watching import watching
from sqlbaton_compiler.model.options import CompileOptions

_TYPING_SECONDS = 0.15  # A large project is checked in full only after this pause in typing.
_LONGEST_START_SECONDS = 60
_LONGEST_STOP_SECONDS = 2
_LARGE = 300  # Actions.


class _Stale(Exception):
    """The files have changed again, so the current work is dropped."""


class Worker:
    """Every change makes a new generation. Only the newest is worked on."""

    def __init__(
        self, root: Path, options: Callable[[], CompileOptions], publisher: Publisher
    ) -> None:
        self._root = root
        self._fresh_options = options
        self.publisher = publisher
        self._changed = Condition()  # Guards the fields below.
        self._generation = 1
        self._changed_at = time.monotonic()
        self._documents: dict[str, Document] = {}
        self._touched: set[str] = set()
        self._first: set[str] = set()  # Files that someone is waiting for.
        self._latest: tuple[int, Snapshot] | None = None
        self._usable: Snapshot | None = None  # The latest snapshot that has any action.
        self._is_stopped = False
        self._thread = Thread(target=self._run, name="compile", daemon=True)

    def start(self) -> None:
        if not self._thread.ident:
            self._thread.start()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._advance()
        if self._thread.ident:
            self._thread.join(timeout=_LONGEST_STOP_SECONDS)

    @property
    def documents(self) -> Mapping[str, Document]:
        with self._changed:
            return dict(self._documents)

    def edit(self, path: str, document: Document | None) -> None:
        """Use the text of an open file. With None, use the file on the disk again."""
        with self._changed:
            if document:
                self._documents[path] = document
                self._first.add(path)
            else:
                self._documents.pop(path, None)
                self._touched.add(path)
            self._advance()

    def touch(self, paths: Iterable[str]) -> None:
        with self._changed:
            self._touched.update(paths)
            self._advance()

    def snapshot(self, path: str | None, seconds: float) -> Snapshot | None:
        """Wait for a current snapshot that covers a file, or all files if `path` is None.

        If none is ready `seconds` after the last change, return the latest usable snapshot.
        """

        def is_ready() -> bool:
            if not self._latest or self._latest[0] != self._generation:
                return self._is_stopped
            return self._latest[1].files is None or path in self._latest[1].files

        with self._changed:
            if not is_ready() and path in self._documents and path not in self._first:
                self._first.add(path)
                self._advance()
            seconds = seconds if self._usable else _LONGEST_START_SECONDS
            self._changed.wait_for(is_ready, self._changed_at + seconds - time.monotonic())
            return self._usable

    def _advance(self) -> None:
        self._generation += 1
        self._changed_at = time.monotonic()
        self._changed.notify_all()

    def _run(self) -> None:
        with ExitStack() as stack:
            try:
                stack.enter_context(watching(self._root, self.touch))
            except OSError as error:
                self.publisher.warn(f"Changes made outside the editor will be missed: {error}")
            project, options, done = self._new_project(), self._fresh_options(), 0
            while True:
                with self._changed:
                    while self._generation == done:
                        self._changed.wait()
                    if self._is_stopped:
                        return
                    done, documents = self._generation, dict(self._documents)
                    touched, self._touched, first = self._touched, set(), frozenset(self._first)
                # `now` changes only on a save. Otherwise each keystroke could change all the SQL.
                options = self._fresh_options() if touched else options
                try:
                    project.touch(touched)
                    with suppress(_Stale):
                        self._update(project, options, done, documents, first)
                except Exception:  # Keep serving, since the next edit may avoid the fault.
                    self.publisher.warn(f"SQLBaton failed on this text.\n{traceback.format_exc()}")
                    project = self._new_project()

    def _new_project(self) -> LiveProject:
        return LiveProject(self._root, lints=True, may_download=False)

    def _update(
        self,
        project: LiveProject,
        options: CompileOptions,
        generation: int,
        documents: Mapping[str, Document],
        first: frozenset[str],
    ) -> None:
        def is_stale() -> bool:
            return self._generation != generation

        def meanwhile() -> None:
            if is_stale():
                raise _Stale

        def share(snapshot: Snapshot) -> None:
            with self._changed:
                meanwhile()
                self._latest = generation, snapshot
                if snapshot.graph.actions or not self._usable:
                    self._usable = snapshot
                self._first -= first if snapshot.files is None else snapshot.files
                self._changed.notify_all()
            self.publisher.publish(snapshot, documents, meanwhile)

        def share_early(snapshot: Snapshot) -> None:
            share(snapshot)
            if snapshot.files and len(snapshot.graph.actions) > _LARGE:
                with self._changed:
                    self._changed.wait_for(is_stale, _TYPING_SECONDS)

        unsaved = {path: document.text for path, document in documents.items()}
        share(project.update(options, unsaved, meanwhile=meanwhile, first=first, early=share_early))
