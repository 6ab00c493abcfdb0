"""Runs a project's unit tests from its folder."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlbaton.analysis.check import Analysis
from sqlbaton.clock import SystemClock
from sqlbaton.engine.unit_tests.runs import Tester, Verdict
from sqlbaton.local.workspace import Workspace
from sqlbaton_compiler.model.graph import Graph

_TESTS_AT_ONCE = 8


def run_tests(
    root: Path, graph: Graph, analysis: Callable[[], Analysis], now: datetime | None = None
) -> Iterator[Verdict]:
    """Run the tests on BigQuery if the graph names it, or else on an empty local warehouse."""
    with (
        TemporaryDirectory(prefix="sqlbaton-test-") as folder,
        ThreadPoolExecutor(_TESTS_AT_ONCE) as pool,
        # The warehouse closes first, so that Ctrl-C stops the local queries that threads wait for.
        Workspace(root, Path(folder)).warehouse(
            graph.warehouse, graph.project, graph.location
        ) as warehouse,
    ):
        tester = Tester(
            graph, warehouse, SystemClock(), lambda name: analysis().checked(name).columns, now
        )
        yield from pool.map(tester.run, graph.tests)
