"""Chooses the display for a run's progress."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sqlbaton.cli.terminal.progress import Display


class _Silent(Display):
    """Shows nothing. A dry run prints its whole plan at the end instead."""

    def write(self, line: str) -> None:
        pass


@contextmanager
def open_display(to_stderr: bool, dry_run: bool) -> Iterator[Display]:
    if dry_run:
        yield _Silent(to_stderr)
        return
    if not (sys.stderr if to_stderr else sys.stdout).isatty():
        yield Display(to_stderr)
        return
    from sqlbaton.cli.terminal.live import LiveDisplay

    display = LiveDisplay(to_stderr)
    with display.live:
        yield display
