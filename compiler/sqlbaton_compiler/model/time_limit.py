"""The time limit on Python's share of a compile. JavaScript and Jinja have their own.

A second thread watches the clock, and raises an exception in the working thread, as Ctrl-C would.
So the limit holds in any loop and in any thread, and the passes need not check it. A regular
expression cannot be interrupted, so each one that reads a project's text must take linear time.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import TIMEOUT_MAX, Event, Thread, get_ident
from time import process_time
from typing import TypeVar

from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError

T = TypeVar("T")


class OutOfTime(BaseException):
    """Raised in the working thread. It is not an Exception, so that no library swallows it."""

    file = ""  # The file that was being worked on, if any.


def within_time_limit(seconds: float, work: Callable[[], T]) -> T:
    """Return the result of the work, or raise UserError once it has computed for too long."""
    finished = Event()
    watcher = Thread(target=_watch, args=(get_ident(), seconds, finished), daemon=True)
    try:
        try:
            watcher.start()
            return work()
        finally:
            finished.set()
            watcher.join()  # After this, no OutOfTime can arrive.
    except OutOfTime as stop:
        message = f"Reading and checking the project took more than {seconds:g} seconds."
        fix = f"Simplify {'this file' if stop.file else 'the project'}, or raise --timeout."
        at = Location(stop.file) if stop.file else None
        raise UserError(Diagnostic(message, fix, at, code="compile-limit")) from None


@contextmanager
def working_on(file: str) -> Iterator[None]:
    """Name this file in the error if time runs out here. The innermost file is the one named."""
    try:
        yield
    except OutOfTime as stop:
        stop.file = stop.file or file
        raise


def _watch(thread_id: int, seconds: float, finished: Event) -> None:
    """Count processor time, which leaves out the waits for V8, Jinja and downloads."""
    deadline = process_time() + seconds
    while (left := deadline - process_time()) > 0:
        if finished.wait(min(left, TIMEOUT_MAX)):
            return
    import ctypes

    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    interrupt(ctypes.c_ulong(thread_id), ctypes.py_object(OutOfTime))
