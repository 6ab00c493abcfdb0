"""Watches a project's folder for changes that could matter."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from threading import Event, Thread

import watchfiles

_PAUSE_MS = 20  # Changes that are closer together than this count as one save.
_SOURCES = (".sqlx", ".sql", ".js", ".cjs", ".json", ".yaml", ".yml", ".md", ".py", ".ipynb")
_SCRATCH = ("~", ".swp", ".swx", ".tmp", ".pyc", ".log", "___jb_tmp___", "___jb_old___")


@contextmanager
def watching(root: Path, notify: Callable[[set[str]], None]) -> Iterator[None]:
    """Call `notify` from another thread with the paths of every change during the block."""
    root, stop = root.resolve(), Event()
    batches = watchfiles.watch(
        root,
        watch_filter=None,
        step=_PAUSE_MS,
        stop_event=stop,
        rust_timeout=_PAUSE_MS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )

    def pass_on(changes: Iterable[tuple[watchfiles.Change, str]]) -> None:
        if paths := _paths_of(changes, root):
            notify(paths)

    def follow() -> None:
        for changes in batches:
            pass_on(changes)

    pass_on(next(batches))  # Only now is the folder being watched.
    thread = Thread(target=follow, name="watch")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def is_relevant(path: str) -> bool:
    """Whether a path may affect the project. Hidden files and editors' scratch files do not."""
    is_hidden = any(
        part.startswith((".", "#")) or part == "__pycache__" for part in path.split("/")
    )
    return path == ".npmrc" or not (is_hidden or path.endswith(_SCRATCH))


def _paths_of(changes: Iterable[tuple[watchfiles.Change, str]], root: Path) -> set[str]:
    paths, temporary = set(), set()
    for change, path in changes:
        paths.add(path)
        is_gone = change == watchfiles.Change.added and not os.path.lexists(path)
        if is_gone and not path.endswith(_SOURCES):
            temporary.add(path)  # Editors save to a temporary file, and then rename it.
    inside = (PurePath(path) for path in paths - temporary if PurePath(path).is_relative_to(root))
    return set(filter(is_relevant, (path.relative_to(root).as_posix() for path in inside)))
