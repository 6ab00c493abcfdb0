"""`sqlbaton runs`, `show`, `cancel` and `report`."""

from pathlib import Path
from typing import Any

import click

from sqlbaton.cli.backends.runs import runs_at
from sqlbaton.cli.command import Command
from sqlbaton.cli.options import json_output, project_folder, remote_address
from sqlbaton.cli.terminal.output import print_json, save_page

page_file = click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, metavar="FILE"
)


@click.command("runs", cls=Command)
@project_folder
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@click.option(
    "--status",
    type=click.Choice(["running", "abandoned", "succeeded", "failed", "cancelled", "skipped"]),
)
@click.option("--schedule", metavar="NAME", help="Only the runs of this schedule.")
@remote_address
@json_output
def runs_command(root: Path, limit: int, remote: str | None, as_json: bool, **only: Any) -> None:
    """List runs, newest first."""
    from sqlbaton.cli.terminal.reports import print_runs
    from sqlbaton.engine.state.history import RunFilter

    runs = runs_at(root, remote).newest(limit, RunFilter(**only))
    if as_json:
        print_json(runs)
    elif runs:
        print_runs(runs)
    else:
        click.echo("No run matches." if any(only.values()) else "There are no runs yet.")


@click.command("show", cls=Command)
@click.argument("run")
@project_folder
@click.option("--sql/--no-sql", "with_sql", default=True, help="Show each action's exact SQL.")
@remote_address
@json_output
def show_command(run: str, root: Path, with_sql: bool, remote: str | None, as_json: bool) -> None:
    """Show what a run did. RUN is its id, or `latest`."""
    from sqlbaton.cli.terminal.reports import completing_commands, print_report

    runs = runs_at(root, remote)
    with completing_commands(runs.command):
        report = runs.report(run)
    if as_json:
        print_json(report)
    else:
        print_report(report, runs.command, with_sql)


@click.command("cancel", cls=Command)
@click.argument("run")
@project_folder
@remote_address
@json_output
def cancel_command(run: str, root: Path, remote: str | None, as_json: bool) -> None:
    """Stop a run and wait for it to end. RUN is its id, or `latest`."""
    from sqlbaton.cli.terminal.reports import completing_commands, headline

    runs = runs_at(root, remote)
    with completing_commands(runs.command):
        report = runs.cancel(run)
    if as_json:
        print_json(report)
    else:
        click.echo(headline(report))


@click.command("report", cls=Command)
@click.argument("run")
@project_folder
@page_file
@remote_address
def report_command(run: str, root: Path, out: Path, remote: str | None) -> None:
    """Write a run as one self-contained web page. RUN is its id, or `latest`."""
    from sqlbaton.cli.terminal.reports import completing_commands

    runs = runs_at(root, remote)
    with completing_commands(runs.command):
        page = runs.page(run)
    save_page(page, out)
