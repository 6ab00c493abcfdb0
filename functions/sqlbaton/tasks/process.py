"""Starts a task's child process, and carries its requests to the session."""

import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import IO

from sqlbaton.engine.execution.task_jobs import DIED
from sqlbaton.engine.ports import Fault
from sqlbaton.tasks.session import WATCH_SECONDS, Session, TaskStopped
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.processes import child_environment

# Prefixes of the environment variables that are hidden from a task.
_SECRET_PREFIXES = (
    "SQLBATON_API_TOKEN",
    "SQLBATON_GIT_TOKEN",
    "SQLBATON_WEBHOOK_SECRET",
    "NPM_TOKEN",
    "SQLBATON_NPM_TOKEN",
    "SQLBATON_STATUS_TOKEN",
    "SQLBATON_NOTIFY_",
)


class _Child:
    """The pipes to a task's process. The host sends pickles, and the task sends lines of JSON."""

    def __init__(self, process: subprocess.Popen[bytes], session: Session, closing: Event) -> None:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self._replies = process.stdin
        self._session = session
        self._closing = closing
        self._requests: SimpleQueue[bytes] = SimpleQueue()
        Thread(target=self._listen, args=[process.stdout], daemon=True).start()
        self._printing = Thread(target=self._relay_prints, args=[process.stderr], daemon=True)
        self._printing.start()

    def send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # `next_request` will find that the child has died.
            self._replies.write(pickle.dumps(message))
            self._replies.flush()

    def next_request(self) -> tuple[str, str]:
        while not self._closing.is_set():
            self._session.check()
            with suppress(Empty):
                if not (line := self._requests.get(timeout=WATCH_SECONDS)):
                    break
                verb, text = json.loads(line)
                return verb, text
        raise TaskStopped(DIED.fault, DIED.message)

    def dismiss(self) -> None:
        """Let the child exit, and wait a moment for its last output."""
        self.send((None, None))
        self._printing.join(WATCH_SECONDS)

    def _listen(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                self._requests.put(line)
        self._requests.put(b"")

    def _relay_prints(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                self._session.say("info", line.decode(errors="replace").rstrip())


def run_in_child(
    session: Session, files: Mapping[str, str], within: Path | None, closing: Event
) -> None:
    """Return once the task has succeeded, or raise `TaskStopped`."""
    with _temporary_folder_with(files) as folder, _child_process(within or folder) as process:
        child = _Child(process, session, closing)
        child.send((session.action, str(folder)))
        verb, text = child.next_request()
        while verb not in ("succeed", "fail"):
            try:
                child.send((None, session.answer(verb, text)))
            except UserError as error:
                child.send((error.as_prose(), None))
            verb, text = child.next_request()
        child.dismiss()
    if verb == "fail":
        raise TaskStopped(Fault.PERMANENT, text)


@contextmanager
def _temporary_folder_with(files: Mapping[str, str]) -> Iterator[Path]:
    with TemporaryDirectory(prefix="sqlbaton-") as folder:
        for path, text in files.items():
            file = Path(folder, "python", path.removeprefix("python/"))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        yield Path(folder)


@contextmanager
def _child_process(within: Path) -> Iterator[subprocess.Popen[bytes]]:
    child = subprocess.Popen(
        [sys.executable, "-P", "-u", "-B", "-m", "sqlbaton.tasks.child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=within,
        env=child_environment(name for name in os.environ if not name.startswith(_SECRET_PREFIXES)),
        start_new_session=True,  # So that the task's own subprocesses can be killed with it.
    )
    try:
        yield child
    finally:
        with suppress(ProcessLookupError, AttributeError):  # Windows has no process groups.
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()
        with suppress(BrokenPipeError):
            assert child.stdin
            child.stdin.close()
