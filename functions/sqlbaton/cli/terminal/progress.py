"""Shows a run's progress, with a line when each action starts or ends."""

import sys

import click

from sqlbaton.cli.terminal.output import printable
from sqlbaton.cli.terminal.reports import action_line
from sqlbaton.engine.messages import Status
from sqlbaton.service.stdio import reader_may_leave


class Display:
    """Plain lines, for a pipe or a log."""

    def __init__(self, to_stderr: bool) -> None:
        self._to_stderr = to_stderr
        self.total = 0
        self.done: set[str] = set()

    def expect(self, total: int) -> None:
        self.total = total

    def started(self, action: str) -> None:
        self.write(action_line(action, Status.RUNNING))

    def ended(
        self, action: str, status: Status, seconds: float | None = None, detail: str = ""
    ) -> None:
        self.done.add(action)
        self.write(action_line(action, status, seconds, detail))

    def say(self, text: str) -> None:
        self.write(printable(text))

    def write(self, line: str) -> None:
        with reader_may_leave(sys.stderr if self._to_stderr else sys.stdout):
            click.echo(line, err=self._to_stderr)
