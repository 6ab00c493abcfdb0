"""Runs JavaScript in a child process. See v8_process.py.

V8 needs its own process because it aborts on some allocations, and cannot be interrupted in others.
"""

import atexit
import pickle
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from sqlbaton_compiler.processes import start_process, stop_process

# V8 takes its time zone and locale from the environment.
_NEUTRAL_ENVIRONMENT = {"TZ": "UTC", "LC_ALL": "en_US.UTF-8"}
# A process serves one request at a time, each in a new context. Starting a process is slow.
_idle: list[subprocess.Popen[bytes]] = []


class Stopped(Exception):
    """The project's JavaScript did not finish. `file` is the file that was running, if any.

    In SQLX, `offset` is where the running placeholder or js block starts. It is 0 if not known.
    """

    def __init__(self, reason: str, file: str, offset: int) -> None:
        super().__init__(reason)
        self.file = file
        self.offset = offset


def warm_up(processes: int = 1) -> None:
    """Start V8 in the background, while the caller reads the project."""
    _idle.extend(reversed([_take() for _ in range(processes)]))


def run(
    job: Iterable[bytes],
    time_limit_seconds: float,
    memory_limit_mb: int,
    meanwhile: Callable[[], None] | None = None,
) -> Iterator[bytes]:
    """Send runtime/main.js the parts of a job, and yield the parts of its outcome. All are JSON.

    `meanwhile` is called many times a second. If it raises, the job is killed.
    """
    return _ask(chain([("run", time_limit_seconds, memory_limit_mb)], job, [None]), meanwhile)


def syntax_errors(scripts: Iterable[str]) -> list[tuple[int, str] | None]:
    """Return the line and message of each script's syntax error. No script is run."""
    return list(_ask([("check", list(scripts))]))


def call(function: str, argument: str, time_limit_seconds: float, memory_limit_mb: int) -> str:
    """Call a function of text, given as source. Its context is kept for the next call."""
    return "".join(_ask([("call", function, argument, time_limit_seconds, memory_limit_mb)]))


def _ask(messages: Iterable[object], meanwhile: Callable[[], None] | None = None) -> Iterator[Any]:
    """Send the messages of one request, and yield the parts of the answer as they arrive."""
    process = _take()
    assert process.stdin
    assert process.stdout
    file, offset, reason = "", 0, "ended V8, most likely by asking for too much memory at once"
    try:
        with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
            for message in messages:
                pickle.dump(message, process.stdin)
            process.stdin.flush()
            while True:
                match pickle.load(process.stdout):
                    case "at", str(file), int(offset):
                        if meanwhile:
                            meanwhile()
                    case "stopped", str(reason):
                        break
                    case "part", part:
                        yield part
                    case ("done",):
                        _idle.append(process)
                        return
        raise Stopped(reason, file, offset)
    except BaseException:
        stop_process(process)
        raise


def _take() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (process := _idle.pop()).poll() is not None:
            stop_process(process)
        return process
    return start_process("sqlbaton_compiler.javascript.v8_process", _NEUTRAL_ENVIRONMENT)


@atexit.register
def _stop_idle() -> None:
    while _idle:
        stop_process(_idle.pop())
