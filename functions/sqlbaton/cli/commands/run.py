"""`sqlbaton run`."""

import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path

import click
from msgspec import structs

from sqlbaton.cli.backends.runs import refuse_flags, runs_at, was_given
from sqlbaton.cli.command import FAILED, Command
from sqlbaton.cli.interrupts import interrupted_after
from sqlbaton.cli.options import (
    as_seconds,
    compile_options,
    json_output,
    project_folder,
    remote_address,
)
from sqlbaton.cli.run_options import run_options
from sqlbaton.cli.terminal.output import print_json, remark
from sqlbaton.engine.messages import Status
from sqlbaton.engine.state.records import RunRequest
from sqlbaton_compiler.model.durations import duration
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.options import CompileOptions


@click.command("run", cls=Command)
@project_folder
@run_options
@click.option("--dry-run", is_flag=True, help="Change nothing: print the plan, and check it.")
@click.option("--resume", metavar="RUN", help="Run what did not succeed in that run, or `latest`.")
@click.option("--run-tests", is_flag=True, help="Run nothing unless every unit test passes.")
@click.option(
    "--execution-timeout",
    metavar="DURATION",
    callback=as_seconds,
    help="Cancel the run if the whole command takes this long.",
)
@remote_address
@json_output
@compile_options
def run_command(
    root: Path,
    request: RunRequest,
    dry_run: bool,
    resume: str | None,
    run_tests: bool,
    execution_timeout: int | None,
    remote: str | None,
    as_json: bool,
    options: CompileOptions,
) -> None:
    """Compile a project and run it. Ctrl-C cancels the run."""
    from sqlbaton.cli.terminal.reports import print_outcome, print_report

    if resume is not None:
        kept = ["actions", "tags", "exclude", "defer", "clone", *CompileOptions.__struct_fields__]
        refuse_flags(kept, "--resume", "a resumed run keeps the earlier run's")
        refuse_flags(["run_tests"], "--resume", "the tests would not have that run's settings")
    request = structs.replace(
        request,
        full_refresh=options.full_load,
        dry_run=dry_run,
        resume=resume,
        now=options.now if was_given("now") else None,
    )
    if remote is not None:
        refuse_flags(["run_tests"], "--remote", "a deployment runs its own release")
    runs = runs_at(root, remote)
    with _deadline(execution_timeout):
        if run_tests:
            _require_passing_tests(root)
        report = runs.run(request, options, to_stderr=as_json)
    if as_json:
        print_json(report)
    elif dry_run:
        print_report(report, runs.command, with_sql=True)
    else:
        print_outcome(report, runs.command)
    if report.status is not Status.SUCCEEDED:
        raise click.exceptions.Exit(FAILED)


def _deadline(seconds: int | None) -> AbstractContextManager[None]:
    if seconds is None:
        return nullcontext()
    message = f"The --execution-timeout of {duration(seconds)} has passed."
    return interrupted_after(seconds, lambda: remark(message))


def _require_passing_tests(root: Path) -> None:
    """Run `sqlbaton test` with this command's settings, and print its report to stderr."""
    from sqlbaton.cli.commands.unit_tests import test_command

    context = click.get_current_context()
    names = context.params.keys() & CompileOptions.__struct_fields__
    try:
        with redirect_stdout(sys.stderr):
            context.invoke(test_command, root=root, **{n: context.params[n] for n in names})
    except click.exceptions.Exit:
        message, fix = "A unit test failed, so nothing ran.", "Correct the test, or its table."
        raise UserError(Diagnostic(message, fix, code="tests-failed")) from None
