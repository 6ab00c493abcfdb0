"""Writes the commands that errors and notices suggest. Callers add the folder or the URL."""

import shlex
from collections.abc import Callable, Iterable

from msgspec import structs

from sqlbaton.engine.state.commands import run_words
from sqlbaton.engine.state.records import RunRequest
from sqlbaton_compiler.model.options import CompileOptions

UNSAFE_RESUME_CODE = "unsafe-resume"  # The fix of such an error may end in a command for a new run.
NEW_RUN = "Start a new run: "
_RUN = "sqlbaton run "
# A deployment has one profile and one warehouse, and refuses these flags.
_LOCAL = ("--profile", "--warehouse")


def new_run_command(request: RunRequest, options: CompileOptions, selectors: Iterable[str]) -> str:
    """Write the command that runs these actions with the request's other flags."""
    request = structs.replace(request, actions=tuple(selectors))
    return shlex.join(["sqlbaton", *run_words(request, options)])


def half_applied_notice(run: str, action: str, resume: str) -> str:
    return (
        f"Run {run} left {action} half applied. A new run starts it afresh, and can repeat"
        f" its writes. To go on from that run instead: {resume}"
    )


def located(code: str | None, text: str, command: Callable[..., str]) -> str:
    """Rewrite a refused resume's suggested command with `command`, which adds the folder or URL."""
    before, _, words = text.partition(f"\n{NEW_RUN}{_RUN}")
    if code != UNSAFE_RESUME_CODE or not words:
        return text
    return f"{before}\n{NEW_RUN}{command('run', *shlex.split(words))}"


def for_a_deployment(words: Iterable[str]) -> list[str]:
    return [word for word in words if word.partition("=")[0] not in _LOCAL]
