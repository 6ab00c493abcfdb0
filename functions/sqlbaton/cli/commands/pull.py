"""`sqlbaton pull`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import structs

from sqlbaton.cli.command import FAILED, Command
from sqlbaton.cli.compiling import compile_cleanly
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.output import (
    coloured,
    print_diagnostics,
    print_json,
    print_table,
    printable,
    remark,
)
from sqlbaton.figures import counted
from sqlbaton_compiler.model.options import CompileOptions

if TYPE_CHECKING:
    from sqlbaton.pull.listing import Entry


def _size(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    from sqlbaton_compiler.policies.budgets import bytes_in

    count = None if text is None else bytes_in(text)
    if text is not None and count is None:
        raise click.BadParameter("write a size above zero, such as 1GB.")
    return count


@click.command("pull", cls=Command)
@project_folder
@click.option("--list", "only_list", is_flag=True, help="Say what is missing. Needs no account.")
@click.option(
    "--rows", type=click.IntRange(0, 2**31 - 1), metavar="N", help="Also copy up to N rows of each."
)
@click.option("--commit-rows", is_flag=True, help="Do not have git ignore the rows.")
@click.option(
    "--max-bytes-billed",
    callback=_size,
    metavar="SIZE",
    help="Query rows that cannot be listed, such as a view's. Each query may bill this much.",
)
@json_output
@compile_options
def pull_command(
    root: Path,
    only_list: bool,
    rows: int | None,
    commit_rows: bool,
    max_bytes_billed: int | None,
    as_json: bool,
    options: CompileOptions,
) -> None:
    """Copy into samples/ the schemas of what the project reads from BigQuery."""
    from sqlbaton.pull.folder import SampleFolder
    from sqlbaton.pull.listing import list_needs

    if only_list and rows is not None:
        raise click.UsageError("--list writes nothing, so it takes no --rows.")
    if (commit_rows or max_bytes_billed) and not rows:
        raise click.UsageError("--commit-rows and --max-bytes-billed need --rows.")
    if not only_list:  # On DuckDB, a SAYN project may have names that exist only locally.
        options = structs.replace(options, warehouse="bigquery")
    graph, folder = compile_cleanly(root, options), SampleFolder(root)
    entries = list_needs(graph, folder)
    if not only_list and any(entry.status != "yours" for entry in entries):
        from sqlbaton.gcp.bigquery_sources import BigQuerySources
        from sqlbaton.pull.pulling import RowRequest, pull

        request = RowRequest(rows, commit_rows, max_bytes_billed) if rows else None
        bigquery = BigQuerySources(graph.project, graph.location)
        entries = pull(graph, SampleFolder(root), bigquery, request)
    elif not only_list:
        folder.save()  # So that git still ignores the rows of earlier pulls.
    problems = [
        structs.replace(problem, message=f"{entry.name}: {problem.message}")
        for entry in entries
        for problem in entry.problems
    ]
    if as_json:
        print_json({"sources": entries})
    elif entries:
        _print(entries, only_list)
    print_diagnostics(problems)
    remark(_summary(entries, only_list))
    if any(problem.severity == "error" for problem in problems):
        raise click.exceptions.Exit(FAILED)


def _print(entries: Sequence["Entry"], only_list: bool) -> None:
    def detail(entry: "Entry") -> str:
        if only_list:
            first, *others = entry.used_in
            return f"{first} and {len(others):,} more" if others else first
        without = f", without {', '.join(entry.left_out)}" if entry.left_out else ""
        source = f" from {entry.rows_from}" * (entry.rows_from != entry.name)
        return "" if entry.rows is None else f"{entry.rows:,}{source}{without}"

    lines = [[coloured(e.status), *map(printable, (e.name, e.file, detail(e)))] for e in entries]
    header = ["STATUS", "NAME", "FILE", "USED IN" if only_list else "ROWS"]
    width = len(header) if any(line[-1] for line in lines) else -1
    print_table(header[:width], [line[:width] for line in lines])


def _summary(entries: Sequence["Entry"], only_list: bool) -> str:
    if not entries:
        return "Found no table or routine to pull."
    statuses = Counter(entry.status for entry in entries)
    totals = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    advice = " To fetch them, run `sqlbaton pull`." if only_list and statuses["missing"] else ""
    return f"{counted(len(entries), 'source')}: {totals}.{advice}"
