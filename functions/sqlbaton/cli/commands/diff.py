"""`sqlbaton diff`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import structs

from sqlbaton.cli.command import FAILED, Command
from sqlbaton.cli.compiling import open_base, version_of
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.findings import annotate, print_findings
from sqlbaton.cli.terminal.output import print_json
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions

if TYPE_CHECKING:
    from sqlbaton.analysis.diffing.changes import Diff


@click.command("diff", cls=Command)
@click.argument("ref")
@project_folder
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request's comment.")
@click.option(
    "--data", is_flag=True, help="Also compare the rows of the built tables. It runs SQL."
)
@click.option(
    "--against", metavar="PROFILE", help="The profile that --data compares with. By default prod."
)
@json_output
@compile_options
def diff_command(
    ref: str,
    root: Path,
    markdown: bool,
    data: bool,
    against: str | None,
    as_json: bool,
    options: CompileOptions,
) -> None:
    """Show what this branch changes since it left REF, and what that affects and breaks."""
    from sqlbaton.cli.terminal.data_diffs import data_as_text
    from sqlbaton.cli.terminal.diffs import as_markdown, as_text
    from sqlbaton_compiler.project import compile_project

    if markdown and as_json:
        raise click.UsageError("Give --markdown or --json, not both.")
    if against and not data:
        raise click.UsageError("--against needs --data.")
    graph = compile_project(root, options)
    found = _diff(root, graph, options, ref)
    tables = None
    if data and found.compiles:
        from sqlbaton.cli.commands.data_diff import compare_data

        changed = {each.name for each in found.actions if each.change in ("modified", "affected")}
        tables = compare_data(root, graph, options, against, changed)
    if as_json:
        print_json(structs.asdict(found) | {"data": tables or []} if data else found)
        annotate(found.findings, root)
    elif markdown:
        click.echo(as_markdown(found, ref, tables))
        annotate(found.findings, root)
    else:
        *lines, summary = as_text(found, ref)
        click.echo("\n".join(lines), nl=bool(lines))
        print_findings(found.findings, root)
        click.echo(summary)
        if tables is not None:
            click.echo("\n".join(["", *data_as_text(tables)]))
    if graph.errors or any(each.status == "failed" for each in tables or ()):
        raise click.exceptions.Exit(FAILED)


def _diff(root: Path, graph: Graph, options: CompileOptions, ref: str) -> "Diff":
    from sqlbaton.analysis.comparing import base_of
    from sqlbaton.analysis.diff import analyse_both, diff
    from sqlbaton.analysis.diffing.changes import Diff
    from sqlbaton.analysis.findings import Finding
    from sqlbaton_compiler.model.selector_syntax import Comparison

    if graph.errors:
        return Diff([], list(map(Finding.of, graph.errors)), compiles=False)
    warnings: list[Diagnostic] = []
    with ExitStack() as stack:
        opening = partial(open_base, root, options)
        base = base_of(Comparison("affected", ref), opening, warnings.append, stack)
        found = diff(*analyse_both(base, version_of(root, graph)))
    return structs.replace(found, findings=[*map(Finding.of, warnings), *found.findings])
