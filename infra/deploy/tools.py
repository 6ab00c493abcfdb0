"""Runs other programs, without a shell."""

import subprocess
from typing import Protocol


class Failed(SystemExit):
    """A program failed. The message holds any error output that the user has not seen."""


class Run(Protocol):
    def __call__(self, *command: str, shown: bool = False) -> str:
        """Return the program's output, or with `shown` let the user see it instead."""


def run(*command: str, shown: bool = False) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=not shown, encoding="utf-8"
        )
    except FileNotFoundError:
        raise Failed(f"{command[0]} is not installed, or is not on the PATH.") from None
    if done.returncode:
        raise Failed(f"{done.stderr or ''}`{' '.join(command[:4])}` failed.")
    return done.stdout or ""
