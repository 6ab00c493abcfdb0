"""`sqlbaton format`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from os.path import normpath, relpath, sep
from pathlib import Path

import click

from sqlbaton.cli.command import FAILED, Command, ListOption
from sqlbaton.cli.options import json_output
from sqlbaton.cli.terminal.output import print_diagnostics, print_json, printable, remark
from sqlbaton.figures import counted
from sqlbaton_compiler.model.errors import Diagnostic, Location, UsageError, UserError
from sqlbaton_compiler.model.options import CompileOptions


@click.command("format", cls=Command)
@click.argument("paths", metavar="[PATH]…", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--check", is_flag=True, help="Write nothing, and fail if a file would change.")
@click.option(
    "--actions",
    "patterns",
    cls=ListOption,
    metavar="GLOB…",
    help="Format only these files of the folder, such as 'definitions/outputs/*'.",
)
# Dataform has this flag. JavaScript files are never formatted here.
@click.option("--ignore-js-files", is_flag=True, hidden=True, expose_value=False)
@json_output
def format_command(
    paths: tuple[Path, ...], check: bool, patterns: tuple[str, ...], as_json: bool
) -> None:
    """Lay out SQLX files: those named, or all in a folder, by default the current one."""
    from sqlbaton.editor.formatting.files import sqlx_files

    paths = paths or (Path(),)
    files = sqlx_files(paths)
    if patterns:
        files = _matching(files, paths, patterns)
    errors: list[Diagnostic] = []
    texts = _safe_texts(files, errors)
    changed = [
        file.as_posix() for file in texts if check or _try_to_write(file, texts[file], errors)
    ]
    unchanged = len(files) - len(changed) - len(errors)
    print_diagnostics(errors)
    if as_json:
        print_json({"changed": changed, "unchanged": unchanged, "errors": errors})
    else:
        _print_summary(changed, unchanged, len(errors), check)
    if errors or (check and changed):
        raise click.exceptions.Exit(FAILED)


def _safe_texts(files: Sequence[Path], errors: list[Diagnostic]) -> dict[Path, str]:
    """Return the new text of each file that would change and is safe to format."""
    from sqlbaton.editor.formatting.files import compare_compiles, new_text

    texts = {}
    for file in files:
        try:
            if (text := new_text(file)) is not None:
                texts[file] = text
        except UserError as error:
            errors += error.diagnostics
    harmed, broken_projects = compare_compiles(texts, CompileOptions(now=datetime.now(UTC)))
    errors += harmed.values()
    for root in broken_projects:
        remark(f"The project in {root} has errors. `sqlbaton compile` lists them.")
    return {file: text for file, text in texts.items() if file not in harmed}


def _try_to_write(file: Path, text: str, errors: list[Diagnostic]) -> bool:
    from sqlbaton.editor.formatting.files import rewrite

    try:
        rewrite(file, text)
    except OSError as error:
        message, at = f"This cannot be written: {error.strerror}.", Location(file.as_posix())
        errors.append(Diagnostic(message, "Check its permissions.", at, code="system-error"))
        return False
    return True


def _matching(files: list[Path], folders: Sequence[Path], patterns: Sequence[str]) -> list[Path]:
    """Filter by --actions, which takes path patterns here, as in `dataform format`."""
    chosen: set[Path] = set()
    for pattern in patterns:
        found = {
            file
            for file in files
            for folder in folders
            if fnmatchcase(relpath(file, folder), normpath(pattern).replace(f"**{sep}", "*"))
        }
        if not found:
            fix = "Write a path within the project, such as 'definitions/outputs/*'."
            raise UsageError("actions", f'No SQLX file matches "{pattern}".', fix, code="no-match")
        chosen |= found
    return [file for file in files if file in chosen]


def _print_summary(changed: list[str], unchanged: int, failed: int, check: bool) -> None:
    for name in changed:
        click.echo(printable(f"{'Would format' if check else 'Formatted'} {name}"))
    totals = [
        f"{counted(len(changed), 'file')} {'would change' if check else 'changed'}",
        f"{unchanged:,} already formatted",
        *([f"{failed:,} left alone"] if failed else []),
    ]
    click.echo(f"{', '.join(totals)}.")
