"""`sqlbaton freshness`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click
from msgspec import structs

from sqlbaton.cli.backends.runs import was_given
from sqlbaton.cli.command import FAILED, Command, ListOption
from sqlbaton.cli.compiling import compile_cleanly
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.output import coloured, print_json, print_table, printable, remark
from sqlbaton.engine.state.records import SourceCheck
from sqlbaton.figures import counted
from sqlbaton_compiler.model.freshness import Freshness
from sqlbaton_compiler.model.graph import Declaration, Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.selectors import Selector

_AT_ONCE = 8


@click.command("freshness", cls=Command)
@project_folder
@click.option(
    "--actions",
    "-t",
    cls=ListOption,
    metavar="SELECTOR…",
    help="Only these sources. +NAME selects an action's sources.",
)
@json_output
@compile_options
def freshness_command(
    root: Path, actions: Sequence[str], as_json: bool, options: CompileOptions
) -> None:
    """Report how old each source's data is. Exit with 1 if a source would fail a run."""
    graph = compile_cleanly(root, options)
    selected = Selector(graph.actions).select(actions)
    declared = [each for each in graph.actions if isinstance(each, Declaration)]
    sources = [each for each in declared if each.freshness and each.name in selected]
    as_of = options.now if was_given("now") else None
    checks = _check_all(root, graph, sources, as_of) if sources else {}
    if as_json:
        print_json({"sources": [{"name": n, **structs.asdict(c)} for n, c in checks.items()]})
    elif checks:
        _print_checks(checks)
    else:
        remark(f"No{' selected' * bool(actions)} source has limits under sources in sqlbaton.yaml.")
    if any(check.stops_a_run for check in checks.values()):
        raise click.exceptions.Exit(FAILED)


def _check_all(
    root: Path, graph: Graph, sources: Sequence[Declaration], as_of: datetime | None
) -> dict[str, SourceCheck]:
    from sqlbaton.cli.backends.local import open_warehouse
    from sqlbaton.engine.arrival.freshness import age_of, judge
    from sqlbaton.engine.execution.source_checks import rows_outside_a_run

    with open_warehouse(root, graph) as warehouse, ThreadPoolExecutor(_AT_ONCE) as pool:

        def check(source: Declaration) -> tuple[str, SourceCheck]:
            limits, now = source.freshness or Freshness(), datetime.now(UTC)
            ask = partial(rows_outside_a_run, warehouse, (graph.project, graph.location), source)
            age = age_of(source.target, limits.loaded_at, graph.project, warehouse, ask, now)
            return source.name, judge(age, limits, as_of or datetime.now(UTC))

        return dict(pool.map(check, sorted(sources, key=lambda source: source.name)))


def _print_checks(checks: Mapping[str, SourceCheck]) -> None:
    rows = [
        [printable(name), coloured(check.status), printable(" ".join(check.message.split()))]
        for name, check in checks.items()
    ]
    print_table(["source", "status", "finding"], rows)
    failing = sum(check.stops_a_run for check in checks.values())
    remark(f"{counted(len(checks), 'source')}; {failing or 'none'} would fail a run.")
