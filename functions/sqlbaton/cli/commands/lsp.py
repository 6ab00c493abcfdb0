"""`sqlbaton lsp`."""

import click

from sqlbaton.cli.command import Command
from sqlbaton.cli.options import compile_options
from sqlbaton_compiler.model.options import CompileOptions


@click.command("lsp", cls=Command)
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Many editors pass it.
@compile_options
def lsp_command(options: CompileOptions) -> None:
    """Start a language server for an editor, on standard input and output."""
    from sqlbaton.cli.watching.loop import options_over_time
    from sqlbaton.editor.lsp.server import serve

    serve(options_over_time(options))
