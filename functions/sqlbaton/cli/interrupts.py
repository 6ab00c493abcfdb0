"""Handles Ctrl-C. The first press stops the command cleanly, and the second exits at once."""

import os
import signal
import sys
from _thread import interrupt_main
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import TIMEOUT_MAX, Event, Timer
from typing import NoReturn

CANCELLING = "Cancelling. Press Ctrl-C again to leave without waiting."
_EXIT_CODE = 1

_interrupted = Event()  # Global, because a signal applies to the whole process.


def run_interruptibly(program: Callable[[], object]) -> None:
    """Run the program so that Ctrl-C never prints a traceback, even while Python exits."""
    sys.unraisablehook = _report_unraisable
    try:
        try:
            # A background job starts with SIGINT ignored, and keeps it so.
            if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
                signal.signal(signal.SIGINT, interrupt)
            program()
        finally:
            if signal.getsignal(signal.SIGINT) is interrupt:
                signal.signal(signal.SIGINT, _exit_now)
    except (KeyboardInterrupt, Exception):
        # A library may turn an interrupt into an error of its own.
        if _interrupted.is_set():
            _exit_now()
        raise


def interrupt(number: int, _frame: object) -> NoReturn:
    """Raise KeyboardInterrupt for a signal that arrives outside a run."""
    signal.signal(number, _exit_now)
    if _interrupted.is_set():
        _exit_now()
    _interrupted.set()
    raise KeyboardInterrupt


@contextmanager
def on_interrupt(cancel: Callable[[], None]) -> Iterator[None]:
    """Cancel the run on the first Ctrl-C or SIGTERM, and exit at once on the second."""
    signals = (signal.SIGINT, signal.SIGTERM)

    def ask_to_cancel(*_: object) -> None:
        for number in signals:
            signal.signal(number, _exit_now)
        _interrupted.set()
        cancel()

    earlier = {number: signal.signal(number, ask_to_cancel) for number in signals}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def interrupted_after(seconds: float, announce: Callable[[], None]) -> Iterator[None]:
    """Simulate SIGTERM after a delay, which cancels the run or stops it from starting."""

    def expire() -> None:
        announce()
        interrupt_main(signal.SIGTERM)

    timer = Timer(min(seconds, TIMEOUT_MAX), expire)
    earlier = signal.signal(signal.SIGTERM, interrupt)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGTERM, earlier)


def _report_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
    """Exit on an interrupt in a finaliser, which Python would print and then ignore."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        _exit_now()
    sys.__unraisablehook__(unraisable)


def _exit_now(*_: object) -> NoReturn:
    with suppress(OSError):
        os.write(2, b"\x1b[?25h\n" if os.isatty(2) else b"\n")  # Show the cursor again.
    os._exit(_EXIT_CODE)  # This waits for no thread. The next command recovers as from a crash.
