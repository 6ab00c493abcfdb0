"""The interface to local and remote runs, and the choice between the two."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import click
from click.core import ParameterSource

from sqlbaton_compiler.model.errors import UsageError

if TYPE_CHECKING:
    from sqlbaton.engine.state.history import RunFilter, RunHeader, RunReport
    from sqlbaton.engine.state.records import RunRequest
    from sqlbaton_compiler.model.options import CompileOptions

# The compile options that a deployment accepts. Its own settings and profile decide the rest.
_SENT = ("now", "parameters", "start_dt", "end_dt", "full_load")


class Runs(Protocol):
    was_interrupted: bool  # Whether the user has asked to stop a run.

    def command(self, verb: str, *words: str) -> str:
        """Return the text of a `sqlbaton` command that acts on these runs."""

    def run(
        self, request: "RunRequest", options: "CompileOptions", to_stderr: bool, key: str = ""
    ) -> "RunReport":
        """Start a run and show it until it ends. A key that was used before starts no new run."""

    def with_defaults(self, options: "CompileOptions") -> "CompileOptions":
        """Fill in the profile and the warehouse of a run, unless a deployment chooses them."""

    def newest(self, limit: int, only: "RunFilter" = ...) -> tuple["RunHeader", ...]: ...

    def report(self, run: str) -> "RunReport": ...

    def page(self, run: str) -> str:
        """Return the report as a web page."""

    def cancel(self, run: str) -> "RunReport":
        """Cancel a run and wait for it to end."""


def runs_at(root: Path, remote: str | None) -> Runs:
    if remote is None:
        from sqlbaton.cli.backends.local import LocalRuns

        return LocalRuns(root)
    from sqlbaton.cli.backends.remote import RemoteRuns
    from sqlbaton_compiler.model.options import CompileOptions

    # Ignoring a flag such as --schema-suffix would write to production.
    unsent = [name for name in CompileOptions.__struct_fields__ if name not in _SENT]
    refuse_flags([*unsent, "take_over"], "--remote", "a deployment runs its own release")
    return RemoteRuns(remote)


def was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


def refuse_flags(names: Collection[str], beside: str, because: str) -> None:
    for option in click.get_current_context().command.params:
        if option.name in names and was_given(option.name):
            message = f"{option.opts[0]} cannot go with {beside}: {because}."
            raise UsageError(
                option.name, message, "Leave one of them out.", code="conflicting-options"
            )
