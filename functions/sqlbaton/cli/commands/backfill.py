"""`sqlbaton backfill`."""

from datetime import date
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import structs

from sqlbaton.cli.backends.runs import Runs, refuse_flags, runs_at
from sqlbaton.cli.command import FAILED, Command
from sqlbaton.cli.options import (
    as_date,
    compile_options,
    json_output,
    project_folder,
    remote_address,
)
from sqlbaton.cli.run_options import run_options
from sqlbaton.cli.terminal.output import print_json, remark
from sqlbaton.engine.messages import Status
from sqlbaton.engine.state.records import RunRequest
from sqlbaton_compiler.model.errors import Diagnostic, NotFound, UsageError, UserError
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.settings.parameters import DATES

if TYPE_CHECKING:
    from sqlbaton.cli.commands.windows import Backfill, Span, Window
    from sqlbaton.engine.state.history import RunReport

_EVERY_RUN = 10**9
_DONE = "Done already, by run {}. To redo it, add --again NAME."

_AFTER_A_FAILURE = "Repeat the command to go on."
_AFTER_A_REFUSAL = (
    "Finish this window as its error says. Then go on with --from set to the next day."
)


@click.command("backfill", cls=Command)
@project_folder
@click.option("--from", "first", metavar="DATE", required=True, callback=as_date)
@click.option("--to", "last", metavar="DATE", required=True, callback=as_date, help="Included.")
@click.option(
    "--step", type=click.Choice(["day", "week", "month"]), default="day", show_default=True
)
@click.option("--again", metavar="NAME", default="", help="Redo finished windows, under this name.")
@run_options
@remote_address
@json_output
@compile_options
def backfill_command(
    root: Path,
    first: date,
    last: date,
    step: str,
    again: str,
    request: RunRequest,
    remote: str | None,
    as_json: bool,
    options: CompileOptions,
) -> None:
    """Make one run for each window of dates, oldest first. Repeat it to go on after a failure."""
    from sqlbaton.cli.commands.windows import Backfill, Span
    from sqlbaton.cli.terminal.reports import print_outcome
    from sqlbaton.engine.recovery.advice import UNSAFE_RESUME_CODE

    _refuse_what_windows_set(options)
    if last < first:
        raise UsageError("to", f"--to {last} is before --from {first}.", code="invalid-date")
    runs = runs_at(root, remote)
    options = runs.with_defaults(options)
    planned = _plan(runs, Backfill(again, request, options), Span(first, last), step)
    reports = []
    for number, window in enumerate(planned, 1):
        remark(f"Window {number} of {len(planned)}: {window.span.start} to {window.span.end}")
        reports.append(_run_window(runs, request, window, as_json))
        # A Ctrl-C may have come too late to stop this window's run.
        if reports[-1].status is not Status.SUCCEEDED or runs.was_interrupted:
            break
    has_failed = reports[-1].status is not Status.SUCCEEDED
    if as_json:
        print_json(reports)
    elif has_failed:
        print_outcome(reports[-1], runs.command)
    if has_failed or len(reports) < len(planned):
        is_refused = any(each.code == UNSAFE_RESUME_CODE for each in reports[-1].actions)
        remark(f"The backfill stopped. {_AFTER_A_REFUSAL if is_refused else _AFTER_A_FAILURE}")
        raise click.exceptions.Exit(FAILED)
    remark("The backfill is done.")


def _refuse_what_windows_set(options: CompileOptions) -> None:
    refuse_flags(["now", *DATES], "backfill", "each window sets it")
    refuse_flags(["full_load"], "backfill", "each window would erase the one before")
    for name in DATES:
        if name in options.parameters:
            message = f"--param {name} cannot go with backfill: each window sets it."
            raise UsageError("parameters", message, "Leave it out.", code="conflicting-options")


def _plan(runs: Runs, backfill: "Backfill", whole: "Span", step: str) -> list["Window"]:
    """Cover the range with the windows that have started, and new windows for other days."""
    from sqlbaton.cli.commands.windows import split_started, uncovered, windows

    kept, blocked = split_started(
        whole, backfill.started_windows(reversed(runs.newest(_EVERY_RUN)))
    )
    for window in blocked:
        if any(_has_written(runs.report(run.id)) for run in window.runs):
            (start, end), run = window.span, window.runs[-1].id
            message = (
                f"The window {start} to {end} is partly written, by run {run}. It reaches beyond"
                " this range or into another window, so its days cannot be run separately."
            )
            fix = f"First finish that window: {runs.command('run', '--resume', run)}"
            raise UserError(Diagnostic(message, fix, code="window-half-applied"))
    covered = [each.span for each in kept]
    left = (span for each in windows(*whole, step) for span in uncovered(each, covered))
    return sorted([*kept, *map(backfill.window, left)], key=lambda window: window.span)


def _has_written(run: "RunReport") -> bool:
    """Whether a new run of the same days could repeat one of this run's writes."""
    return run.status is Status.RUNNING or any(
        action.partly_done or action.status is Status.SUCCEEDED
        for action in run.actions
        if action.type in ("incremental table", "snapshot", "operation", "python task")
    )


def _run_window(runs: Runs, request: RunRequest, window: "Window", to_stderr: bool) -> "RunReport":
    """Run or resume a window, unless it has already succeeded."""
    from sqlbaton.engine.requests.control import run_id_for

    if finished := window.finished_by:
        remark(_DONE.format(finished.id))
        return runs.report(finished.id)
    request = structs.replace(request, now=window.options.now)
    for attempt in count():
        key = window.key(attempt)
        try:
            earlier = runs.report(run_id_for(key))
        except NotFound:
            break
        if earlier.status is Status.RUNNING:
            earlier = runs.run(request, window.options, to_stderr, key)
        if earlier.status is Status.SUCCEEDED:
            remark(_DONE.format(earlier.id))
            return earlier
        request = RunRequest(
            resume=earlier.id, concurrency=request.concurrency, job_labels=request.job_labels
        )
    return runs.run(request, window.options, to_stderr, key)
