"""`watch --run`: rebuilds what each save affects, and shows the first rows of what was edited."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import click
from msgspec import structs

from sqlbaton.analysis.check import Analysis
from sqlbaton.analysis.diff import diff
from sqlbaton.cli.backends.local import LocalRuns, open_warehouse
from sqlbaton.cli.terminal.output import print_diagnostics, printable, remark
from sqlbaton.cli.terminal.reports import print_outcome
from sqlbaton.cli.terminal.rows import print_rows
from sqlbaton.cli.watching.loop import print_problems, watch
from sqlbaton.cli.watching.saves import Saves
from sqlbaton.editor.rebuilds import (
    Rebuild,
    is_code,
    plan_rebuild,
    readers_of_samples,
    with_descendants,
)
from sqlbaton.editor.snapshot import Snapshot
from sqlbaton.engine.execution.queries import fetch_rows
from sqlbaton.engine.state.records import RunRequest
from sqlbaton_compiler.model.errors import UsageError, UserError
from sqlbaton_compiler.model.graph import Action, Graph, Relation, is_table
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.sql.partitions import any_partition

_TABLES_SHOWN = 3
_ROWS_SHOWN = 5


def watch_and_run(root: Path, options: CompileOptions) -> None:
    if options.warehouse == "bigquery":
        message = "`watch --run` builds only on this machine, so a save never touches BigQuery."
        raise UsageError("warehouse", message, "Leave out --warehouse.", code="conflicting-options")
    saves, options = Saves(), structs.replace(options, warehouse="duckdb")
    watch(root, options, _Rebuilder(root, saves).after_check, saves)


class _Rebuilder:
    def __init__(self, root: Path, saves: Saves) -> None:
        self._root = root
        self._saves = saves
        self._base: Analysis | None = None  # The last version that had no errors.
        self._changed: set[str] = set()  # The paths that have changed since that version.
        self._pending: set[str] = set()  # Affected actions that have not been rebuilt yet.
        self._outdated: set[str] = set()  # The pending actions that need a full refresh.
        self._edited: set[str] = set()  # Actions whose first rows are yet to be shown.
        self._was_cancelled = False  # A save cancelled the last run.

    def after_check(self, snapshot: Snapshot, options: CompileOptions, changed: set[str]) -> None:
        print_problems(snapshot, options, changed)
        self._changed |= changed
        if not changed and not snapshot.graph.errors:
            self._base = snapshot.analysis
        if not changed or any(each.severity == "error" for each in snapshot.problems):
            return
        analysis, graph = snapshot.analysis, snapshot.graph
        changes = [each for each in diff(self._base, analysis).actions if each.change != "removed"]
        readers = readers_of_samples(self._changed, analysis)
        code_changed = self._was_cancelled or self._changed & graph.source_map.files.keys()
        if not (changes or readers or code_changed):
            # A Python task that writes a file and then fails must not start itself again.
            remark("Nothing needs rebuilding.")
            return
        self._pending |= {each.name for each in changes} | with_descendants(readers, graph)
        self._pending &= analysis.outcomes.keys()
        self._outdated |= {each.name for each in changes if each.full_refresh}
        self._outdated &= self._pending
        self._edited |= readers | {each.name for each in changes if each.change != "affected"}
        self._base, self._changed, self._was_cancelled = analysis, set(), False
        try:
            self._rebuild(graph, options)
        except UserError as error:  # Another command may hold the warehouse.
            print_diagnostics(error.diagnostics)
            remark("The next save will try again.")

    def _rebuild(self, graph: Graph, options: CompileOptions) -> None:
        plan = Rebuild([], [], [])
        if self._pending:
            with open_warehouse(self._root, graph) as warehouse:
                plan = plan_rebuild(self._pending, self._outdated, graph, warehouse.describe)
        actions = [*plan.plain, *plan.refreshed]
        self._pending &= {each.name for each in actions}
        self._outdated &= self._pending
        built = self._run(plan.plain, graph, options, full_refresh=False)
        if not self._was_cancelled:
            blocked = with_descendants({each.name for each in plan.plain} - built, graph)
            ready = [each for each in plan.refreshed if each.name not in blocked]
            built |= self._run(ready, graph, options, full_refresh=True)
        if self._was_cancelled:
            return
        for each in plan.kept:
            command = LocalRuns(self._root).command("run", "-t", each.name, "--warehouse", "duckdb")
            remark(f"{each.name} keeps its rows as they are. To add to them: {command}")
        if not (actions or plan.kept):
            remark("Nothing needs rebuilding.")
        edited, self._edited = built & self._edited, set()
        tables = [each for each in actions if each.name in edited and is_table(each)]
        self._print_first_rows(tables[:_TABLES_SHOWN], graph)

    def _run(
        self, actions: Sequence[Action], graph: Graph, options: CompileOptions, full_refresh: bool
    ) -> set[str]:
        """Run actions and return those that are now up to date. Saving code cancels the run."""
        if not actions:
            return set()

        def until_saved(cancel: Callable[[str], None]) -> AbstractContextManager[None]:
            def cancel_for_code(paths: set[str]) -> None:
                if not self._was_cancelled and any(is_code(path, graph) for path in paths):
                    self._was_cancelled = True
                    cancel("A file was saved.")

            return self._saves.notifying(cancel_for_code)

        names = tuple(each.name for each in actions)
        request = RunRequest(
            actions=names, full_refresh=full_refresh, skip_unchanged=not full_refresh
        )
        runs = LocalRuns(self._root, until_saved)
        report = runs.run(
            request, structs.replace(options, full_load=full_refresh), to_stderr=False
        )
        if not self._was_cancelled:
            print_outcome(report, runs.command)
        if runs.was_interrupted:
            raise KeyboardInterrupt
        built = {each.name for each in report.actions if each.status.is_success}
        self._pending -= built
        self._outdated -= built
        return built

    def _print_first_rows(self, tables: Sequence[Action], graph: Graph) -> None:
        for table in tables:
            options = table.options if isinstance(table, Relation) else None
            # The table may require a partition filter.
            needed = any_partition(options.partition_by) if options else ""
            sql = f"SELECT * FROM {table.target.sql} WHERE {needed or 'TRUE'} LIMIT {_ROWS_SHOWN}"
            with open_warehouse(self._root, graph) as warehouse:
                rows = list(fetch_rows(warehouse, sql, graph.project, graph.location))
            click.echo(printable(f"\nThe first rows of {table.name}:"))
            if not print_rows(rows):
                click.echo("It has none.")
