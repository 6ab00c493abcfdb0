"""`sqlbaton query`."""

import re
from pathlib import Path

import click
from msgspec import structs

from sqlbaton.cli.command import Command
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.output import remark
from sqlbaton.figures import counted
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Operation
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.settings.file_names import holds_project

_FILE = "definitions/_sqlbaton_query.sqlx"  # The query is compiled as if it were in this file.
_COMMENT = re.compile(r"--(?![\w-]+=)\S*\s")  # No flag has white space before its value.


class _QueryCommand(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep SQL that starts with a `--` comment from being taken for a flag."""
        words = [f" {word}" if _COMMENT.match(word) else word for word in args]
        return super().parse_args(ctx, words)


@click.command("query", cls=_QueryCommand)
@click.argument("sql")
@project_folder
@json_output
@compile_options
def query_command(sql: str, root: Path, as_json: bool, options: CompileOptions) -> None:
    """Run BigQuery SQL on the warehouse and print its rows. It may use ${ref("name")}."""
    from sqlbaton.cli.terminal.rows import print_rows, print_rows_as_json
    from sqlbaton.engine.execution.queries import fetch_rows
    from sqlbaton.local.builders import Builders
    from sqlbaton.local.runner import open_for_queries
    from sqlbaton.local.workspace import BIGQUERY, Workspace

    workspace = Workspace(root)
    if options.warehouse == BIGQUERY and not holds_project(root):
        project, location = options.default_database or "", options.default_location or ""
        warehouse = BIGQUERY
    else:
        project, location, warehouse, *_ = workspace.defaults(options)
    sql = _compile_query(sql, root, options) if _has_placeholder(sql) else sql
    builder = Builders(lambda: workspace.actions(options))
    with open_for_queries(workspace, warehouse, project, location, builder) as opened:
        rows = fetch_rows(opened, sql, project, location)
    # The warehouse is closed before printing, so a slow pager does not hold it.
    if as_json:
        print_rows_as_json(rows)
    else:
        remark(counted(print_rows(rows), "row"))


def _has_placeholder(sql: str) -> bool:
    """Whether `${` appears outside strings and comments, where plain SQL cannot have it."""
    from sqlbaton_compiler.sql.tokens import tokens

    return any(sql.startswith("${", token.start()) for token in tokens(sql))


def _compile_query(sqlx: str, root: Path, options: CompileOptions) -> str:
    from sqlbaton_compiler.model.action_sql import SEPARATOR
    from sqlbaton_compiler.project import compile_project

    graph = compile_project(root, options, unsaved={_FILE: sqlx})
    if graph.errors:
        raise UserError(*map(_in_the_query, graph.errors))
    for action in graph.actions:
        if action.file == _FILE and isinstance(action, Operation):
            return SEPARATOR.join(action.queries)
    message = "This query cannot be compiled as an operation of the project."
    fix = "Leave out its config block."
    raise UserError(Diagnostic(message, fix, code="invalid-query"))


def _in_the_query(error: Diagnostic) -> Diagnostic:
    if error.at and error.at.file == _FILE:
        return structs.replace(error, at=structs.replace(error.at, file="query"))
    return error
