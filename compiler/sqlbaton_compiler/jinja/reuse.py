"""What a warm compiler keeps between compiles: rendered templates, and a spare Jinja process."""

import atexit
import subprocess
from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Thread

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.processes import start_process, stop_process

_PROCESS = "sqlbaton_compiler.jinja.jinja_process"
_MAX_BETWEEN_SWEEPS = 500
_POLL_SECONDS = 0.02
_spares: list[subprocess.Popen[bytes]] = []


def take_process() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        if (spare := _spares.pop()).poll() is None:
            return spare
        stop_process(spare)
    return start_process(_PROCESS, {})


def read_cancellably(read: Callable[[], bytes], meanwhile: Callable[[], None]) -> bytes:
    """Read in another thread, and call `meanwhile` while waiting.

    If `meanwhile` raises, the thread ends when the caller stops the Jinja process.
    """
    lines: list[bytes] = []

    def work() -> None:
        with suppress(ValueError):  # The pipe has been closed.
            lines.append(read())

    reader = Thread(target=work, daemon=True)
    reader.start()
    while reader.is_alive():
        reader.join(_POLL_SECONDS)
        meanwhile()
    return lines[0]


@atexit.register
def _stop_spares() -> None:
    while _spares:
        stop_process(_spares.pop())


class Answers:
    """A cache of rendered templates.

    Templates share no state, so an entry is valid until one of its included files changes.
    """

    def __init__(self) -> None:
        self._used: dict[bytes, tuple[bytes, dict[str, str | None]]] = {}
        self._earlier: dict[bytes, tuple[bytes, dict[str, str | None]]] = {}

    def find(self, key: bytes, project: Folder) -> bytes | None:
        found = self._used.get(key) or self._earlier.get(key)
        if not found or found[1] != _texts(found[1], project):
            return None
        self._used[key] = found
        return found[0]

    def keep(self, key: bytes, answer: bytes, included: list[str], project: Folder) -> None:
        self._used[key] = answer, _texts(included, project)

    def rest(self, after_whole_compile: bool) -> None:
        """Drop unused entries, and start a spare process for the next edited template."""
        if self._used and not _spares:
            _spares.append(start_process(_PROCESS, {}))
        if after_whole_compile:
            self._earlier, self._used = self._used, {}
        elif len(self._used) > _MAX_BETWEEN_SWEEPS:
            self._used = {}


def _texts(paths: Iterable[str], project: Folder) -> dict[str, str | None]:
    texts: dict[str, str | None] = dict.fromkeys(paths)
    for path in texts:
        with suppress(UserError, ValueError):
            texts[path] = project.read(path)
    return texts
