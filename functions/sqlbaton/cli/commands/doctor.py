"""`sqlbaton doctor`."""

from collections import Counter
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from sqlbaton.cli.backends.runs import was_given
from sqlbaton.cli.command import FAILED, Command
from sqlbaton.cli.options import json_output, profile_choice, project_folder, remote_address
from sqlbaton.cli.terminal.output import print_json, printable
from sqlbaton_compiler.settings.file_names import holds_project

if TYPE_CHECKING:
    from sqlbaton.doctor.checks import Outcome

_LABELS = {"ok": "ok", "warning": "warning", "unknown": "could not check", "error": "error"}
_COLOURS = {"ok": "green", "warning": "yellow", "unknown": "cyan", "error": "red"}


@click.command("doctor", cls=Command)
@project_folder
@click.option(
    "--settings",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The deployment's settings. By default deployment.tfvars, in DIR or here.",
)
@click.option(
    "--project",
    metavar="ID",
    help="The deployment's Google Cloud project. By default, the SQL project's own.",
)
@profile_choice
@remote_address
@json_output
def doctor_command(
    root: Path,
    settings: Path | None,
    project: str | None,
    profile: str | None,
    remote: str | None,
    as_json: bool,
) -> None:
    """Say what would stop a deployment or a run, and how to fix it. Nothing is changed."""
    from sqlbaton.doctor.examination import examine
    from sqlbaton.doctor.remote import examine_remote
    from sqlbaton.doctor.settings import DEFAULT_FILE

    outcomes = examine_remote(remote) if remote else []
    if was_given("root") or settings or project or profile or not remote:
        defaults = (path for path in (root / DEFAULT_FILE, Path(DEFAULT_FILE)) if path.exists())
        settings = settings or next(defaults, None)
        outcomes[:0] = examine(root if holds_project(root) else None, settings, project, profile)
    if as_json:
        print_json({"checks": outcomes})
    else:
        _print(outcomes)
    if any(outcome.status == "error" for outcome in outcomes):
        raise click.exceptions.Exit(FAILED)


def _print(outcomes: "list[Outcome]") -> None:
    from sqlbaton.doctor.checks import status_of

    for outcome in outcomes:
        label = click.style(f"{_LABELS[outcome.status]:16}", fg=_COLOURS[outcome.status])
        seen = printable(f"\n{'':32}".join(outcome.seen))
        click.echo(f"{label} {outcome.name:14} {seen}".rstrip())
        for finding in outcome.findings:
            place = f"{finding.at}: " if finding.at else ""
            lines = [f"{place}{_LABELS[status_of(finding)]}: {finding.message}"]
            lines += [indent(f"fix: {finding.fix}", "  ")] if finding.fix else []
            click.echo(indent(printable("\n".join(lines)), "    "))
    totals = Counter[str](outcome.status for outcome in outcomes)
    counts = (f"{label}: {totals[status]}" for status, label in _LABELS.items() if totals[status])
    click.echo(f"\n{', '.join(counts)}")
