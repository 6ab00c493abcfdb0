"""Builds a catalog from the analysis of a project."""

from collections.abc import Iterable
from pathlib import Path

from sqlbaton.analysis.check import Analysis
from sqlbaton.pages.catalog.columns import columns_of, known_columns
from sqlbaton.pages.catalog.entries import Tables, entries_of
from sqlbaton.pages.catalog.facts import timing_of
from sqlbaton.pages.catalog.model import Catalog
from sqlbaton_compiler.model.selectors import type_words


def catalog_of(analysis: Analysis, root: Path) -> Catalog:
    tables = Tables(analysis)
    columns = columns_of(analysis, tables)  # First, since this may add to `tables`.
    entries = entries_of(analysis, tables)
    types = dict.fromkeys(entry.type for entry in entries)
    return Catalog(
        entries=entries,
        columns=columns,
        schedules=[(name, timing_of(each)) for name, each in analysis.graph.schedules.items()],
        files=_read_files(root, (action.file for action in analysis.graph.actions)),
        type_words={t: sorted(type_words("declaration" if t == "source" else t)) for t in types},
    )


def column_names(analysis: Analysis) -> dict[str, list[str]]:
    """Return each action's known columns, for the search on a run's page."""
    return {
        action.name: [".".join(path) for path, _ in known_columns(analysis, table)]
        for table, action in analysis.actions_by_table.items()
    }


def _read_files(root: Path, files: Iterable[str]) -> dict[str, str]:
    """Read the files that are inside the project's folder. A package's files are skipped."""
    root = root.resolve()
    paths = {file: (root / file).resolve() for file in dict.fromkeys(files)}
    return {
        file: path.read_text("utf-8-sig", errors="replace").rstrip()
        for file, path in paths.items()
        if path.is_relative_to(root) and path.is_file()
    }
