"""Compiles a project for the commands that need its graph."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlbaton.cli.terminal.output import print_diagnostics
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.selector_syntax import Comparison, comparisons_in
from sqlbaton_compiler.model.selectors import Selector

if TYPE_CHECKING:
    from sqlbaton.analysis.check import Analysis
    from sqlbaton.analysis.diffing.versions import Version
    from sqlbaton.engine.state.ledger import Ledger


def compile_cleanly(root: Path, options: CompileOptions) -> Graph:
    """Compile a project, raise its errors and print its warnings."""
    from sqlbaton_compiler.project import compile_project

    graph = compile_project(root, options)
    if graph.errors:
        raise UserError(*graph.diagnostics)
    print_diagnostics(graph.diagnostics)
    return graph


def analyse(root: Path, graph: Graph) -> "Analysis":
    """Check a project's graph against its samples."""
    from sqlbaton.analysis.check import Checker
    from sqlbaton.local.schemas import SampleSchemas

    return Checker(SampleSchemas(root)).check(graph)


def store_check_results(root: Path, graph: Graph, ledger: "Ledger", run: str) -> None:
    """Store the results of `check` for a dry run. The samples are used only on DuckDB."""
    from sqlbaton.analysis.check import Checker
    from sqlbaton.engine.execution.dry_run import Checked

    is_local = graph.warehouse == "duckdb"
    analysis = analyse(root, graph) if is_local else Checker().check(graph)
    for name in analysis.outcomes:
        errors = (each for each in analysis.findings_of([name]) if each.severity == "error")
        extent = analysis.checked(name).checked if is_local else "none"
        ledger.create(Checked.key(run, name), Checked(error=next(errors, None), extent=extent))


def version_of(root: Path, graph: Graph) -> "Version":
    from sqlbaton.analysis.diffing.versions import Version
    from sqlbaton.local.schemas import SampleSchemas

    return Version(graph, SampleSchemas(root))


@contextmanager
def open_base(root: Path, options: CompileOptions, comparison: Comparison) -> Iterator["Version"]:
    """Compile the project at a git ref, and ignore its warnings."""
    from sqlbaton.git.revisions import project_at
    from sqlbaton_compiler.project import compile_project

    with project_at(root, comparison.ref, at_merge_base=comparison.method == "affected") as past:
        graph = compile_project(past, options)
        if graph.errors:
            raise UserError(*graph.errors)
        yield version_of(past, graph)


def compare(
    root: Path, options: CompileOptions, graph: Graph, selectors: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Return the actions that each `changed:` or `affected:` selector matches."""
    from sqlbaton.analysis.comparing import actions_by_comparison

    opening = partial(open_base, root, options)
    return actions_by_comparison(
        version_of(root, graph), selectors, opening, lambda w: print_diagnostics([w])
    )


def select(
    root: Path,
    graph: Graph,
    options: CompileOptions,
    include: Sequence[str],
    exclude: Sequence[str] = (),
) -> set[str]:
    """Return the names of the actions that a command's selectors match."""
    selectors = [*include, *exclude]
    changed = compare(root, options, graph, selectors) if comparisons_in(selectors) else {}
    return Selector(graph.actions, changed).select(include, exclude)
