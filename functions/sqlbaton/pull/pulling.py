"""Writes the samples. One table's failure does not stop the others."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sqlbaton.gcp.bigquery_sources import BigQuerySources
from sqlbaton.gcp.bigquery_tables import Field
from sqlbaton.local.warehouse.samples.files import SCHEMA, escaped, file_stem, shown
from sqlbaton.pull.fields import changed_fields, left_out
from sqlbaton.pull.folder import SampleFolder
from sqlbaton.pull.listing import Entry, SampleFiles, definition_in, entry_of, files_of
from sqlbaton.pull.needs import Need, needs_of
from sqlbaton.pull.remote_tables import RemoteTable, RemoteTables
from sqlbaton.pull.routines import statement_of
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured, UserError
from sqlbaton_compiler.model.graph import Graph

_THREADS = 8  # BigQuery allows a user 100 requests a second.
_ROWS = ".jsonl"
_WARNING_CODES = ("rows-need-query", "rows-guarded", "sample-kept", "routine-not-local")


class RowRequest(NamedTuple):
    limit: int
    in_git: bool = False
    max_bytes_billed: int | None = None  # For each query. Without it, none runs.


@dataclass
class _Table:
    need: Need
    files: SampleFiles
    entry: Entry
    remote: RemoteTable | None = None


def pull(
    graph: Graph, folder: SampleFolder, bigquery: BigQuerySources, rows: RowRequest | None
) -> list[Entry]:
    try:
        return _Pull(graph, folder, bigquery).run(rows)
    finally:
        folder.save()


class _Pull:
    def __init__(self, graph: Graph, folder: SampleFolder, bigquery: BigQuerySources) -> None:
        self._graph = graph
        self._folder = folder
        self._bigquery = bigquery
        self._remote_tables = RemoteTables(bigquery, graph.project, graph.location)
        self._routines: dict[tuple[str, str], str] = {}  # Their SQL, by their samples' names.
        self._entries: dict[tuple[str, str], Entry] = {}
        self._fresh: set[Path] = set()  # The files of rows that this pull writes.
        self._taken = {str(path).casefold(): path for path in folder.path.glob("*/*")}

    def run(self, rows: RowRequest | None) -> list[Entry]:
        needs = needs_of(self._graph, self._routine)
        tables = [_Table(need, *self._enter(need)) for need in needs if need.kind == "table"]
        ours = [table for table in tables if table.files.status != "yours"]
        names = _TakenNames(tables, self._graph)
        _in_parallel(lambda table: self._describe(table, partial(names.is_taken, table.need)), ours)
        by_file = defaultdict(list)
        for table in ours:
            if table.remote:
                by_file[table.need.sample[0].casefold(), table.need.sample[1]].append(table)
        written = [table for sharing in by_file.values() for table in self._write_schemas(sharing)]
        if rows:
            _in_parallel(partial(self._write_rows, rows), written)
        entries = [self._entries[need.kind, str(need.target)] for need in needs]
        for need, entry in zip(needs, entries, strict=True):
            entry.used_in = list(need.used_in)
            if not need.is_certain:  # The project may be able to run without it.
                entry.problems = list(map(_as_warning, entry.problems))
        return entries

    def _enter(self, need: Need) -> tuple[SampleFiles, Entry]:
        files = files_of(need, self._folder)
        if files.status == "missing":
            files = files._replace(path=self._case_distinct(files.path))
        entry = self._entries[need.kind, str(need.target)] = entry_of(need, files)
        return files, entry

    def _case_distinct(self, path: Path) -> Path:
        """Escape a name that differs from another only in case, for Windows and macOS."""
        if self._taken.setdefault(str(path).casefold(), path).name == path.name:
            return path
        stem, dot, ending = path.name.partition(".")
        return path.with_name(escaped(stem) + dot + ending)

    def _routine(self, need: Need) -> str:
        files, entry = self._enter(need)
        if files.status != "yours":
            with _recording_errors(entry):
                resource = self._bigquery.routine_resource(need.target)
                body = resource.get("definitionBody", "")
                if self._routines.setdefault(need.sample, body) != body:
                    raise _collision(f"A routine of another project has the file {entry.file}.")
                self._write(entry, files.path, statement_of(need.target, resource))
        return definition_in(files.path)

    def _describe(self, table: _Table, is_taken: Callable[[str], bool]) -> None:
        with _recording_errors(table.entry):
            if seeded := table.need.would_seed:
                raise _collision(f"{table.entry.file} would also seed the table {seeded}.")
            table.remote = self._remote_tables.describe(table.need, is_taken)

    def _write_schemas(self, sharing: Sequence[_Table]) -> Iterator[_Table]:
        """Write the schema of tables that share a sample. Their schemas must be equal."""
        texts = {_schema_text(table.remote) for table in sharing if table.remote}
        paths: set[Path] = set()
        for table in sharing:
            entry, path = table.entry, table.files.path
            with _recording_errors(entry):
                if len(texts) > 1:
                    names = " and ".join(each.entry.name for each in sharing)
                    raise _collision(f"{names} differ, and would share {entry.file}.")
                self._check_rows(table)
                self._write(entry, path, *texts)
                if path not in paths:
                    paths.add(path)
                    yield table

    def _write(self, entry: Entry, path: Path, text: str) -> None:
        entry.status = "written" if self._folder.write(path, [text.encode()]) else "unchanged"
        entry.file = shown(path)

    def _check_rows(self, table: _Table) -> None:
        """Remove pulled rows that do not fit the new schema, and warn about the user's rows."""
        assert table.remote
        files, changed = table.files, []
        if files.status == "pulled":
            changed = changed_fields(_fields_in(files.path), table.remote.fields)
            if not changed:
                return
        for path in filter(Path.exists, files.rows):
            if self._folder.is_ours(path):
                self._folder.remove(path)
                message = f"{shown(path)} was removed, as its columns or their guards have changed."
                problem = Diagnostic(message, "Pull with --rows.", code="rows-removed")
            else:
                message = (
                    f"The rows in {shown(path)} are yours, so they were kept. These columns have"
                    f" since been dropped, retyped, made required or guarded: {', '.join(changed)}."
                )
                fix = "Update those columns in the file, or delete it and pull with --rows."
                problem = Diagnostic(message, fix, code="rows-outdated")
            table.entry.problems.append(_as_warning(problem))

    def _write_rows(self, request: RowRequest, table: _Table) -> None:
        remote, files, entry = table.remote, table.files, table.entry
        if not (remote and remote.row_source):
            return
        old = [path for path in files.rows if path.exists()]
        with _recording_errors(entry):
            if yours := [path for path in old if not self._folder.is_ours(path)]:
                message = f"The rows in {shown(yours[0])} are yours, so they were kept."
                if self._folder.is_ignored(yours[0]):
                    message += " samples/.gitignore still lists them."
                raise UserError(Diagnostic(message, "Delete it to pull rows.", code="sample-kept"))
            stem = files.path.name.removesuffix(SCHEMA)
            stem = stem if table.need.prefix is None else file_stem(remote.row_source.name)
            path = files.path.with_name(stem + _ROWS)
            self._fresh.add(path)
            rows = self._remote_tables.rows(remote, request.limit, request.max_bytes_billed)
            counter = _Counter(rows.lines)
            if self._folder.write(path, counter, request.in_git):
                entry.status = "written"
            entry.rows = counter.count
            entry.left_out = list(left_out(rows.fields, remote.fields))
            entry.rows_from = str(remote.row_source)
            entry.problems = [each for each in entry.problems if each.code != "rows-removed"]
            for earlier in old:
                if earlier not in self._fresh:
                    self._folder.remove(earlier)


class _TakenNames:
    """The table names that belong to other samples, which a wildcard's rows must not use."""

    def __init__(self, tables: Sequence[_Table], graph: Graph) -> None:
        self._tables = {each.need.sample for each in tables}
        self._tables |= {(each.target.schema, each.target.name) for each in graph.actions}
        self._wildcards = [each.need for each in tables if each.need.prefix is not None]

    def is_taken(self, wildcard: Need, name: str) -> bool:
        dataset = wildcard.target.schema
        prefixes = (each.prefix or "" for each in self._wildcards if each.target.schema == dataset)
        narrowest = max((each for each in prefixes if name.startswith(each)), key=len)
        return narrowest != wildcard.prefix or (dataset, name) in self._tables


class _Counter:
    def __init__(self, lines: Iterable[bytes]) -> None:
        self.count = 0
        self._lines = lines

    def __iter__(self) -> Iterator[bytes]:
        for line in self._lines:
            self.count += 1
            yield line


def _in_parallel(work: Callable[[_Table], None], tables: Sequence[_Table]) -> None:
    with ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(work, tables))  # A failure cancels the work that has not begun.


@contextmanager
def _recording_errors(entry: Entry) -> Iterator[None]:
    """Record an error on its entry, unless the error would affect every entry."""
    try:
        yield
    except UserError as error:
        if isinstance(error, Misconfigured) or error.code in ("credentials-refused", "no-project"):
            raise
        if error.code in _WARNING_CODES:
            entry.problems += map(_as_warning, error.diagnostics)
        else:
            entry.problems += error.diagnostics
            entry.status = "failed" if entry.status in ("missing", "pulled") else entry.status


def _as_warning(problem: Diagnostic) -> Diagnostic:
    return structs.replace(problem, severity="warning")


def _collision(message: str) -> UserError:
    fix = "Write that file by hand, to serve both."
    return UserError(Diagnostic(message, fix, code="samples-collide"))


def _schema_text(remote: RemoteTable) -> str:
    """Format the schema as `bq show --schema` does, or as a table if it has pseudocolumns."""
    fields, properties = remote.fields, remote.properties
    schema = properties | {"schema": {"fields": fields}} if properties else fields
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


def _fields_in(path: Path) -> list[Field]:
    schema = json.loads(path.read_bytes())
    fields: list[Field] = schema if isinstance(schema, list) else schema["schema"]["fields"]
    return fields
