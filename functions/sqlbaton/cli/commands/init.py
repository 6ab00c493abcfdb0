"""`sqlbaton init`."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from string import Template

import click

from sqlbaton.cli.backends.runs import refuse_flags
from sqlbaton.cli.command import Command
from sqlbaton.cli.terminal.output import printable, remark
from sqlbaton.figures import counted
from sqlbaton_compiler.model.errors import Diagnostic, Location, UsageError, UserError
from sqlbaton_compiler.settings.file_names import MAIN_SETTINGS, WORKFLOW_SETTINGS

_STARTER = Path(__file__).with_name("starter")
_IGNORE_FILE = ".gitignore"
_WORKFLOW = ".github/workflows/sqlbaton.yml"
_NEXT = """
It runs on this machine, on the rows in samples/. Next:

{cd}  sqlbaton check
  sqlbaton run
  sqlbaton query "SELECT * FROM analytics.daily_revenue"
  sqlbaton lint"""


@click.command("init", cls=Command)
@click.argument(
    "root", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path)
)
@click.argument("place", metavar="[PROJECT [LOCATION]]", nargs=-1)
@click.option(
    "--default-database",
    metavar="PROJECT",
    default="my-project",
    show_default=True,
    help="The Google Cloud project.",
)
@click.option(
    "--default-location",
    metavar="LOCATION",
    default="US",
    show_default=True,
    help="Where BigQuery keeps the data.",
)
def init_command(
    root: Path, place: tuple[str, ...], default_database: str, default_location: str
) -> None:
    """Write a small project that runs as it is. No file is overwritten."""
    if len(place) > 2:
        raise click.UsageError(f"Got an unexpected extra argument ({place[2]}).")
    flags = ("default_database", "default_location")[: len(place)]
    refuse_flags(flags, "the argument for the same setting", "they may disagree")
    project, location = (*place, *(default_database, default_location)[len(place) :])
    files = _starter(project, location)
    if os.path.lexists(root / _IGNORE_FILE):  # A new repository often has one.
        del files[_IGNORE_FILE]
        remark(f"Kept your {_IGNORE_FILE}.")
    if obstacles := list(dict.fromkeys(_obstacles(root, list(files)))):
        raise UserError(*obstacles)
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        with (root / path).open("x", encoding="utf-8") as file:
            file.write(text)
    cd = "" if root.samefile(".") else f"  cd {shlex.quote(str(root))}\n"
    click.echo(printable(f"Wrote a project of {counted(len(files), 'file')} in {root.resolve()}."))
    click.echo(printable(_NEXT.format(cd=cd)))


def _starter(project: str, location: str) -> dict[str, str]:
    from sqlbaton.analysis.lint.names import PROJECT_ID, PROJECT_ID_ADVICE

    if not PROJECT_ID.fullmatch(project):
        raise UsageError(
            "default_database",
            f'"{project}" is not a project.',
            PROJECT_ID_ADVICE,
            code="invalid-option",
        )
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", location):
        fix = "Give one such as US, EU or europe-west2."
        raise UsageError(
            "default_location", f'"{location}" is not a location.', fix, code="invalid-option"
        )
    files = {
        path.relative_to(_STARTER).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(_STARTER.rglob("*"))
        if path.is_file()
    }
    settings = Template(files[WORKFLOW_SETTINGS]).substitute(project=project, location=location)
    workflow = files[_WORKFLOW].replace("THIS_PACKAGE", _own_requirement())
    return files | {WORKFLOW_SETTINGS: settings, _WORKFLOW: workflow}


def _own_requirement() -> str:
    """Return the pip requirement for this SQLBaton, or nothing if it has no public source."""
    from importlib.metadata import distribution

    installed = distribution("sqlbaton")
    if not (recorded := installed.read_text("direct_url.json")):
        return f"sqlbaton=={installed.version}"
    origin = json.loads(recorded)
    commit = origin.get("vcs_info", {}).get("commit_id")
    # The pattern excludes an address that contains credentials.
    is_public = commit and re.fullmatch(r"https://[\w./~-]+", origin["url"])
    return f"git+{origin['url']}@{commit}" if is_public else ""


def _obstacles(root: Path, paths: list[str]) -> Iterator[Diagnostic]:
    fix = "Name a new or an empty folder. Nothing was written."
    for settings in MAIN_SETTINGS:
        if os.path.lexists(root / settings):
            yield Diagnostic(
                "This folder already holds a project.",
                fix,
                Location(settings),
                code="already-a-project",
            )
            return
    for path in map(Path, paths):
        no_folders = [each for each in path.parents if not (root / each).is_dir()]
        for taken in (each for each in (path, *no_folders) if os.path.lexists(root / each)):
            yield Diagnostic(
                "This is in the way.", fix, Location(taken.as_posix()), code="file-in-the-way"
            )
