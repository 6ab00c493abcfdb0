"""`sqlbaton diff --data`, which compares the built tables of two profiles."""

from collections.abc import Collection
from pathlib import Path

from sqlbaton.analysis.data_diff.comparer import Comparer, TableDiff
from sqlbaton.analysis.data_diff.pairs import pairs_of
from sqlbaton.cli.backends.local import open_warehouse
from sqlbaton.local.warehouse.adapter import DuckDBWarehouse
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import UsageError, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.project import compile_project
from sqlbaton_compiler.settings.configuration import Configuration

_PRODUCTION = ("prod", "production")


def compare_data(
    root: Path, graph: Graph, options: CompileOptions, against: str | None, names: Collection[str]
) -> list[TableDiff]:
    """Compare the named actions' tables with the same tables under the other profile."""
    known = Configuration(Folder(root), options, []).profiles.names
    profile = against or next((name for name in _PRODUCTION if name in known), None)
    # Flags and parameters name this branch's tables, so the other profile is compiled without them.
    theirs = CompileOptions(
        now=options.now,
        profile=profile,
        warehouse=graph.warehouse,
        time_limit_seconds=options.time_limit_seconds,
    )
    other = compile_project(root, theirs, with_map=False)
    if other.errors:
        raise UserError(*other.errors)
    pairs = pairs_of(graph, other, names)
    if not pairs:
        return []
    if all(pair.before == pair.after for pair in pairs):
        message = f"--data would compare each table with itself, as with {pairs[0].after}."
        fix = "Choose this branch's tables with -p or --schema-suffix, or others with --against."
        raise UsageError("against", message, fix, code="same-tables")
    with open_warehouse(root, graph) as warehouse:
        comparer = Comparer(warehouse, graph.project, graph.location, graph.run_bytes)
        if isinstance(warehouse, DuckDBWarehouse):
            warehouse.read_lacking_types_as_text()
            comparer.is_local = True
        return list(map(comparer.compare, pairs))
