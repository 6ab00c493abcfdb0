"""`sqlbaton check`."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sqlbaton.cli.command import FAILED, Command, ListOption
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.findings import annotate, print_findings, severity_totals
from sqlbaton.cli.terminal.output import print_json, printable
from sqlbaton.figures import counted
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.options import CompileOptions

if TYPE_CHECKING:
    from sqlbaton.analysis.check import Analysis

_SOURCES_NAMED = 5


@click.command("check", cls=Command)
@project_folder
@click.option("--actions", "-t", cls=ListOption, metavar="SELECTOR…", help="Report on these.")
@click.option("--tags", cls=ListOption, metavar="TAG…", help="Report on these tags' actions.")
@click.option("--exclude", "-x", cls=ListOption, metavar="SELECTOR…", help="Leave these out.")
@json_output
@compile_options
def check_command(
    root: Path,
    actions: tuple[str, ...],
    tags: tuple[str, ...],
    exclude: tuple[str, ...],
    as_json: bool,
    options: CompileOptions,
) -> None:
    """Check every name and type in a project's SQL. It needs no warehouse and no rows."""
    from sqlbaton.analysis.findings import Finding
    from sqlbaton.cli.compiling import analyse, select
    from sqlbaton_compiler.model.selectors import selectors_for
    from sqlbaton_compiler.project import compile_project

    graph = compile_project(root, options)
    findings = list(map(Finding.of, graph.diagnostics))
    reports, summary = [], f"The project does not compile: {counted(len(graph.errors), 'error')}."
    if not graph.errors:
        analysis = analyse(root, graph)
        chosen = select(root, graph, options, selectors_for(actions, tags), exclude)
        findings += analysis.findings_about(chosen)
        names = [action.name for action in graph.actions if action.name in chosen]
        reports = [_report(analysis, name) for name in names] if as_json else []
        summary = _summary(analysis, names, findings)
    if as_json:
        print_json({"findings": findings, "actions": reports})
        annotate(findings, root)
    else:
        print_findings(findings, root)
        click.echo(printable(summary))
    if any(each.severity == "error" for each in findings):
        raise click.exceptions.Exit(FAILED)


def _report(analysis: "Analysis", name: str) -> dict[str, object]:
    from sqlbaton.googlesql.types import spelled

    checked, columns = analysis.checked(name)
    listed = [{"name": each.name, "type": spelled(each.type)} for each in columns]
    return {"name": name, "checked": checked, "columns": listed}


def _summary(analysis: "Analysis", names: Collection[str], findings: Sequence[Diagnostic]) -> str:
    if not analysis.outcomes:
        return "The project has no actions. They belong in definitions/."
    levels = Counter[str](analysis.checked(name).checked for name in names)
    words = {"full": "checked in full", "partial": "in part", "none": "not checked"}
    shares = ", ".join(f"{levels[level]:,} {words[level]}" for level in words if levels[level])
    actions = counted(len(names), "action")
    lines = [f"{severity_totals(findings)} in {actions}: {shares or 'none'}."]
    if sources := analysis.open_sources(names):
        more = f" and {len(sources) - _SOURCES_NAMED:,} more" * (len(sources) > _SOURCES_NAMED)
        lines.append(
            f"There is no sample of {counted(len(sources), 'source')}:"
            f" {', '.join(map(str, sources[:_SOURCES_NAMED]))}{more}."
            " To check more, get the schemas into samples/ with `sqlbaton pull`."
        )
    return "\n".join(lines)
