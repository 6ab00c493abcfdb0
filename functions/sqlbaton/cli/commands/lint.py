"""`sqlbaton lint`."""

from collections import Counter
from pathlib import Path

import click

from sqlbaton.cli.command import FAILED, Command
from sqlbaton.cli.compiling import compile_cleanly
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.findings import annotate, print_findings
from sqlbaton.cli.terminal.output import print_json, remark
from sqlbaton.figures import counted
from sqlbaton_compiler.model.options import CompileOptions


@click.command("lint", cls=Command)
@project_folder
@json_output
@compile_options
def lint_command(root: Path, as_json: bool, options: CompileOptions) -> None:
    """Check a project's SQL, names and layout. Nothing runs."""
    from sqlbaton.analysis.lint.rules import lint
    from sqlbaton.local.schemas import SampleSchemas
    from sqlbaton_compiler.files.folder import Folder

    graph = compile_cleanly(root, options)
    findings = lint(graph, Folder(root), SampleSchemas(root))
    if as_json:
        print_json({"findings": findings})
        annotate(findings, root)
    else:
        print_findings(findings, root)
    if findings:
        rules = Counter(finding.rule for finding in findings).most_common()
        totals = ", ".join(f"{number:,} {rule}" for rule, number in rules)
        remark(f"{counted(len(findings), 'finding')}: {totals}.")
        remark(f"To turn a rule off, add to sqlbaton.yaml: lint: {{disable: [{rules[0][0]}]}}")
        raise click.exceptions.Exit(FAILED)
    if not as_json:
        click.echo(f"No findings in {counted(len(graph.actions), 'action')}.")
