"""Checks a project after each save, and shows the result."""

import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec import structs

from sqlbaton.analysis.findings import Finding
from sqlbaton.cli.backends.runs import was_given
from sqlbaton.cli.terminal.findings import severity_totals
from sqlbaton.cli.terminal.output import JSON, print_diagnostics, remark
from sqlbaton.cli.watching.saves import Saves
from sqlbaton.editor.live_project import LiveProject
from sqlbaton.editor.snapshot import Snapshot
from sqlbaton.editor.watching import watching
from sqlbaton.figures import counted
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions

# Takes the project, its compile options, and the paths that changed since the last call.
Show = Callable[[Snapshot, CompileOptions, set[str]], None]

_TIME_LIMIT_SECONDS = 10  # While editing, an endless loop is likelier than a slow project.
_LINES_KEPT_FREE = 4


class _Stale(Exception):
    """A newer save has made the current check obsolete."""


def options_over_time(options: CompileOptions) -> Callable[[], CompileOptions]:
    """Return a function that gives the options with the present time, unless --now fixes it."""
    if not was_given("time_limit_seconds"):
        options = structs.replace(options, time_limit_seconds=_TIME_LIMIT_SECONDS)
    is_fixed = was_given("now")
    return lambda: options if is_fixed else structs.replace(options, now=datetime.now(UTC))


def watch(root: Path, options: CompileOptions, show: Show, saves: Saves | None = None) -> None:
    """Check the project and call `show` after each save, until Ctrl-C."""
    saves = saves or Saves()
    project = LiveProject(root, lints=False, may_download=True)
    fresh_options, changed = options_over_time(options), set[str]()

    def stop_if_stale() -> None:
        if saves.are_waiting:
            raise _Stale

    with suppress(KeyboardInterrupt), watching(root, saves.add):
        while True:
            with suppress(_Stale):
                options = fresh_options()
                show(project.update(options, meanwhile=stop_if_stale), options, changed)
                changed = set()
            changed |= saves.take()
            project.touch(changed)


def print_problems(snapshot: Snapshot, _options: CompileOptions, changed: set[str]) -> None:
    """Print the problems, errors first. On a terminal, clear it and print only those that fit."""
    problems = sorted(snapshot.problems, key=lambda each: each.severity != "error")
    shown = problems
    if sys.stdout.isatty() and sys.stderr.isatty():
        click.clear()
        shown = _those_that_fit(problems)
    print_diagnostics(shown)
    found = severity_totals(problems)
    unshown = f" {len(problems) - len(shown):,} not shown." * (len(shown) < len(problems))
    if actions := snapshot.graph.actions:
        found += f" in {counted(len(actions), 'action')}"
    click.echo(f"{datetime.now(UTC).astimezone():%H:%M:%S} {found}.{unshown}")
    if not changed:
        remark("Watching for changes. Press Ctrl-C to stop.")


def print_as_json(snapshot: Snapshot, _options: CompileOptions, _changed: set[str]) -> None:
    click.echo(JSON.encode({"findings": list(map(Finding.of, snapshot.problems))}))


def of_graph(print_graph: Callable[[Graph], None]) -> Show:
    """Print each graph with `print_graph`. An error, such as a bad selector, is only shown."""

    def show(snapshot: Snapshot, _options: CompileOptions, _changed: set[str]) -> None:
        try:
            print_graph(snapshot.graph)
        except UserError as error:
            print_diagnostics(error.diagnostics)

    return show


def _those_that_fit(problems: Sequence[Diagnostic]) -> list[Diagnostic]:
    width, lines_left = shutil.get_terminal_size()
    for index, problem in enumerate(problems):
        lines_left -= 1 + sum(1 + len(line) // width for line in str(problem).split("\n"))
        if index and lines_left < _LINES_KEPT_FREE:
            return list(problems[:index])
    return list(problems)
