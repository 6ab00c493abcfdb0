"""Lists what samples/ holds for each table and routine that a project needs. Needs no account."""

from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from sqlbaton.local.warehouse.samples.files import ROUTINE, SCHEMA, file_stem, shown
from sqlbaton.pull.folder import SampleFolder
from sqlbaton.pull.needs import Need, needs_of
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Graph

Status = Literal["missing", "pulled", "yours", "written", "unchanged", "failed"]


class Entry(Struct, kw_only=True):
    """The status of one table or routine."""

    name: str
    kind: Literal["table", "wildcard", "routine"]
    file: str
    status: Status
    used_in: list[str]
    rows: int | None = None  # How many this pull wrote.
    rows_from: str | None = None  # With a wildcard or a suffix, this differs from `name`.
    left_out: list[str] = []  # The columns that those rows lack.
    problems: list[Diagnostic] = []


class SampleFiles(NamedTuple):
    path: Path  # Of the schema or the routine, whether or not the file exists.
    rows: list[Path]
    status: Status


def list_needs(graph: Graph, folder: SampleFolder) -> list[Entry]:
    needs = needs_of(graph, lambda need: definition_in(files_of(need, folder).path))
    return [entry_of(need, files_of(need, folder)) for need in needs]


def definition_in(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""


def entry_of(need: Need, sample: SampleFiles) -> Entry:
    return Entry(
        name=str(need.target),
        kind=need.kind if need.prefix is None else "wildcard",
        file=shown(sample.rows[0] if sample.rows and not sample.path.exists() else sample.path),
        status=sample.status,
        used_in=list(need.used_in),
    )


def files_of(need: Need, folder: SampleFolder) -> SampleFiles:
    """Find a need's files. The schema may be pulled while the rows beside it are the user's."""
    samples, (dataset, name) = folder.samples, need.sample
    ending = SCHEMA
    rows: list[Path] = []
    if need.kind == "routine":
        ending, path = ROUTINE, samples.routine_file(dataset, name)
    elif need.prefix is None:
        rows, path = samples.files(dataset, name)
    else:
        path = samples.wildcard_file(dataset, need.prefix)
        for table in samples.names(dataset):
            if table.startswith(need.prefix):
                files, own = samples.files(dataset, table)
                shared = own or samples.shared_schema(dataset, table)
                rows += files if shared in (path, None) or not folder.is_ours(shared) else []
    if path:
        return SampleFiles(path, rows, "pulled" if folder.is_ours(path) else "yours")
    is_yours = not all(map(folder.is_ours, rows))
    path = folder.path / dataset / (file_stem(name) + ending)
    return SampleFiles(path, rows, "yours" if is_yours else "missing")
