"""How a check is written and reported.

A check is a function whose docstring is the claim. It may return what it saw.
"""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

import click

HOLDS, FAILED, NOT_CHECKED = "holds", "FAILED", "not checked"

T = TypeVar("T")


class Untrue(Exception):
    """The claim is wrong, and this was seen instead."""


class NotChecked(Exception):
    """The check could not set up its case."""


def expect(condition: object, seen: object) -> str:
    if not condition:
        raise Untrue(seen)
    return str(seen)


def eventually(
    look: Callable[[], T | None], seconds: float, what: str, pause_seconds: float = 0.5
) -> T:
    deadline = time.monotonic() + seconds
    while not (found := look()):
        expect(time.monotonic() < deadline, f"Waited {seconds:g} s for {what}.")
        time.sleep(pause_seconds)
    return found


def judge(checks: Iterable[Callable[[T], str | None]], subject: T) -> dict[str, str]:
    """Run every check, even if others fail, and return each one's verdict."""
    verdicts = {}
    for check in checks:
        try:
            verdict, seen = HOLDS, check(subject)
        except NotChecked as reason:
            verdict, seen = NOT_CHECKED, str(reason)
        except Exception as failure:
            verdict, seen = FAILED, f"{type(failure).__name__}: {failure}"
        click.echo(f"{verdict:12}{check.__doc__}")
        for line in (seen or "").splitlines():
            click.echo(f"{'':14}{line}")
        verdicts[check.__name__] = verdict
    return verdicts
