"""`sqlbaton lineage`."""

from pathlib import Path

import click

from sqlbaton.cli.command import Command
from sqlbaton.cli.compiling import analyse, compile_cleanly
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.output import print_json, printable, remark
from sqlbaton.figures import counted
from sqlbaton_compiler.model.options import CompileOptions


@click.command("lineage", cls=Command)
@click.argument("written", metavar="TABLE.COLUMN")
@project_folder
@json_output
@compile_options
def lineage_command(written: str, root: Path, as_json: bool, options: CompileOptions) -> None:
    """Show where a column's values come from, and where they go."""
    from sqlbaton.analysis.lineage import Lineage
    from sqlbaton.cli.terminal.lineage import as_record, as_tree

    analysis = analyse(root, compile_cleanly(root, options))
    lineage = Lineage(analysis)
    column = lineage.column(written)
    answer = column, lineage.upstream(column), lineage.downstream(column)
    deciders = lineage.deciders_of(column.table)
    if as_json:
        print_json(as_record(*answer, deciders))
    else:
        click.echo(printable("\n".join(as_tree(*answer, deciders))))
    if errors := analysis.errors:
        found = counted(len(errors), "error")
        remark(f"`sqlbaton check` finds {found}. SQL that has one may hide some of the lineage.")
