"""`sqlbaton compile`."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec import json

from sqlbaton.cli.backends.runs import refuse_flags
from sqlbaton.cli.command import FAILED, Command, ListOption
from sqlbaton.cli.compiling import select
from sqlbaton.cli.options import compile_options, json_output, project_folder
from sqlbaton.cli.terminal.output import print_diagnostics, printable, remark
from sqlbaton.figures import counted
from sqlbaton_compiler.model.action_sql import SEPARATOR, jobs_of
from sqlbaton_compiler.model.errors import UsageError
from sqlbaton_compiler.model.graph import Action, Graph, Relation, type_of
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.selectors import selectors_for


@click.command("compile", cls=Command)
@project_folder
@json_output
@click.option("--dot", is_flag=True, help="Print the graph for Graphviz.")
@click.option("--sql", metavar="ACTION", help="Print the SQL of an action, or of any selection.")
@click.option(
    "--actions",
    "-t",
    "--output-actions",
    cls=ListOption,
    metavar="SELECTOR…",
    help="Print only these.",
)
@click.option(
    "--tags", "--output-tags", cls=ListOption, metavar="TAG…", help="Print those with these tags."
)
@click.option(
    "--include-deps", "--output-include-deps", is_flag=True, help="Also print what they depend on."
)
@click.option(
    "--include-dependents",
    "--output-include-dependents",
    is_flag=True,
    help="Also print what depends on them.",
)
@click.option("--quiet", is_flag=True, help="Print only the totals.")
@click.option("--verbose", is_flag=True, help="Also print each action's file and dependencies.")
@click.option("--watch", is_flag=True, help="Compile after each save, as `sqlbaton watch` does.")
@compile_options
def compile_command(
    root: Path,
    as_json: bool,
    dot: bool,
    sql: str | None,
    actions: tuple[str, ...],
    tags: tuple[str, ...],
    include_deps: bool,
    include_dependents: bool,
    quiet: bool,
    verbose: bool,
    watch: bool,
    options: CompileOptions,
) -> None:
    """Check a project and list its actions. Nothing runs."""
    from sqlbaton_compiler.dataform_json import dataform_json
    from sqlbaton_compiler.project import collector_paused, compile_project

    if as_json and dot:
        raise click.UsageError("Choose --json or --dot, not both.")
    if sql is not None:
        refuse_flags(["as_json", "dot"], "--sql", "each chooses what is printed")
    selectors = selectors_for(
        [*actions, *filter(None, [sql])], tags, include_deps, include_dependents
    )

    def show(graph: Graph) -> None:
        print_diagnostics(graph.diagnostics)
        shown = graph.actions
        if selectors and not graph.errors:
            chosen = select(root, graph, options, selectors, ())
            shown = tuple(action for action in shown if action.name in chosen)
        if as_json:
            for piece in dataform_json(graph, shown):
                click.echo(piece, nl=False)
        elif not graph.errors and sql is not None:
            _print_sql(shown, options.full_load)
        elif not graph.errors:
            click.echo(printable(_dot(shown) if dot else _listing(shown, quiet, verbose)))
        if graph.errors:
            remark(f"The project has {counted(len(graph.errors), 'error')}.")

    if watch:
        from sqlbaton.cli.watching import loop

        prints_more = as_json or dot or verbose or selectors
        loop.watch(root, options, loop.of_graph(show) if prints_more else loop.print_problems)
        return
    with collector_paused():
        graph = compile_project(root, options, with_map=False)
        show(graph)
        has_errors = bool(graph.errors)
        del graph  # Or the collector would search all of it.
    if has_errors:
        click.get_current_context().exit(FAILED)


def _print_sql(actions: Sequence[Action], full_load: bool) -> None:
    """Print one query alone, for a pipe. Print several as a script, each under its name."""
    jobs = [job for action in actions for job in _titled_jobs(action, full_load)]
    if not jobs:
        fix = "Choose a table, a view, an assertion or operations."
        raise UsageError("sql", "Nothing that was selected has SQL.", fix, code="no-sql")
    scripts = [(title, SEPARATOR.join(map(str.strip, pieces))) for title, pieces in jobs]
    text = scripts[0][1]
    if len(scripts) > 1:
        text = "\n\n".join(f"-- {' '.join(title.split())}\n{sql}\n;" for title, sql in scripts)
    # Control characters could drive a terminal. A pipe gets the SQL unchanged.
    click.echo(printable(text) if sys.stdout.isatty() else text, color=True)


def _titled_jobs(action: Action, full_load: bool) -> list[tuple[str, tuple[str, ...]]]:
    jobs = jobs_of(action)
    if not isinstance(action, Relation):
        return [(action.name, job) for job in jobs]
    if full_load or jobs[0] == jobs[-1]:
        return [(action.name, jobs[0])]
    return [(f"{action.name}, built in full", jobs[0]), (f"{action.name}, incremental", jobs[1])]


def _listing(actions: Sequence[Action], quiet: bool, verbose: bool) -> str:
    lines = []
    for action in () if quiet else actions:
        lines.append(f"{type_of(action):<18} {action.name}{' (disabled)' * action.disabled}")
        if verbose:
            details = [f"in {action.file}", *(f"after {name}" for name in action.dependencies)]
            lines += (f"{'':<20} {detail}" for detail in details)
    kinds = Counter(map(type_of, actions))
    totals = ", ".join(counted(number, kind) for kind, number in kinds.items())
    compiled = f"Compiled {counted(len(actions), 'action')}"
    return "\n".join([*lines, f"{compiled}: {totals}." if totals else f"{compiled}."])


def _dot(actions: Sequence[Action]) -> str:
    def quoted(text: str) -> str:
        return json.encode(text).decode()

    lines = []
    for action in actions:
        label = quoted(f"{action.name}\n{type_of(action)}")
        lines.append(f"  {quoted(action.name)} [label={label}];")
        lines += (f"  {quoted(parent)} -> {quoted(action.name)};" for parent in action.dependencies)
    return "\n".join(["digraph {", "  rankdir=LR;", "  node [shape=box];", *lines, "}"])
