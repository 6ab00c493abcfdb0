"""Shows findings in a terminal and, under GitHub Actions, on the lines of a pull request."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from sqlbaton.cli.terminal.output import print_diagnostics, printable
from sqlbaton.figures import counted
from sqlbaton_compiler.model.errors import Diagnostic

_IN_MESSAGES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTIES = _IN_MESSAGES | {":": "%3A", ",": "%2C"}


def print_findings(findings: Sequence[Diagnostic], root: Path) -> None:
    print_diagnostics(findings)
    annotate(findings, root)


def severity_totals(findings: Sequence[Diagnostic]) -> str:
    """Return a phrase such as "No errors and 2 warnings"."""
    totals = Counter(each.severity for each in findings)
    errors = counted(totals["error"], "error") if totals["error"] else "No errors"
    return f"{errors} and {counted(totals['warning'], 'warning')}" if totals["warning"] else errors


def annotate(findings: Sequence[Diagnostic], root: Path) -> None:
    """Print GitHub's annotations to standard error, which leaves standard output for results."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        folder = os.path.relpath(root.resolve(), Path(os.getenv("GITHUB_WORKSPACE", ".")).resolve())
        for finding in findings:
            click.echo(annotation(finding, Path(folder)), err=True)


def annotation(finding: Diagnostic, folder: Path) -> str:
    """Return a GitHub workflow command. Its path is relative to the repository's root."""
    properties: dict[str, object] = {}
    if at := finding.at:
        properties = {"file": (folder / at.file).as_posix(), "line": at.line}
        properties["endLine"] = at.end_line
        if at.end_line in (None, at.line):  # GitHub takes columns only within one line.
            properties |= {"col": at.column, "endColumn": at.end_column}
    properties["title"] = finding.code
    given = (
        f"{key}={_escaped(value, _IN_PROPERTIES)}" for key, value in properties.items() if value
    )
    text = _escaped(f"{finding.message} {finding.fix}".strip(), _IN_MESSAGES)
    return f"::{finding.severity} {','.join(given)}::{text}"


def _escaped(value: object, escapes: dict[str, str]) -> str:
    return printable(str(value).translate(str.maketrans(escapes)))
