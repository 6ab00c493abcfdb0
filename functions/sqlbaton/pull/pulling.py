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
from sqlbaton.pull.listing import Entry, Holding, definition_in, entry_of, holding_of
from sqlbaton.pull.needs import Need, needs_of
from sqlbaton.pull.originals import Original, Originals
from sqlbaton.pull.routines import statement_of
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured, UserError
from sqlbaton_compiler.model.graph import Graph

_THREADS = 8  # BigQuery allows a user 100 requests a second.
_ROWS = ".jsonl"
_LIMITS = ("rows-need-query", "rows-guarded", "sample-kept", "routine-not-local")  # Not failures.


class RowRequest(NamedTuple):
    limit: int
    in_git: bool = False
    max_bytes_billed: int | None = None  # For each query. Without it, none runs.


@dataclass
class _Table:
    need: Need
    holding: Holding
    entry: Entry
    original: Original | None = None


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
        self._originals = Originals(bigquery, graph.project, graph.location)
        self._routines: dict[tuple[str, str], str] = {}  # Their SQL, by their samples' names.
        self._entries: dict[tuple[str, str], Entry] = {}
        self._fresh: set[Path] = set()  # The files of rows that this pull writes.
        self._taken = {str(path).casefold(): path for path in folder.path.glob("*/*")}

    def run(self, rows: RowRequest | None) -> list[Entry]:
        needs = needs_of(self._graph, self._routine)
        tables = [_Table(need, *self._enter(need)) for need in needs if need.kind == "table"]
        ours = [table for table in tables if table.holding.status != "yours"]
        names = _Names(tables, self._graph)
        _each(lambda table: self._describe(table, partial(names.is_taken, table.need)), ours)
        by_file = defaultdict(list)
        for table in ours:
            if table.original:
                by_file[table.need.sample[0].casefold(), table.need.sample[1]].append(table)
        written = [table for rivals in by_file.values() for table in self._write_schemas(rivals)]
        if rows:
            _each(partial(self._write_rows, rows), written)
        entries = [self._entries[need.kind, str(need.target)] for need in needs]
        for need, entry in zip(needs, entries, strict=True):
            entry.used_in = list(need.used_in)
            if not need.is_certain:  # The project may well run without it.
                entry.problems = list(map(_as_warning, entry.problems))
        return entries

    def _enter(self, need: Need) -> tuple[Holding, Entry]:
        holding = holding_of(need, self._folder)
        if holding.status == "missing":
            holding = holding._replace(path=self._unlike_others(holding.path))
        entry = self._entries[need.kind, str(need.target)] = entry_of(need, holding)
        return holding, entry

    def _unlike_others(self, path: Path) -> Path:
        """To Windows and macOS, names that differ only in case are one file."""
        if self._taken.setdefault(str(path).casefold(), path).name == path.name:
            return path
        stem, dot, ending = path.name.partition(".")
        return path.with_name(escaped(stem) + dot + ending)

    def _routine(self, need: Need) -> str:
        holding, entry = self._enter(need)
        if holding.status != "yours":
            with _noting(entry):
                resource = self._bigquery.routine_resource(need.target)
                body = resource.get("definitionBody", "")
                if self._routines.setdefault(need.sample, body) != body:
                    raise _collision(f"A routine of another project has the file {entry.file}.")
                self._write(entry, holding.path, statement_of(need.target, resource))
        return definition_in(holding.path)

    def _describe(self, table: _Table, is_taken: Callable[[str], bool]) -> None:
        with _noting(table.entry):
            if rival := table.need.rival:
                raise _collision(f"{table.entry.file} would also seed the table {rival}.")
            table.original = self._originals.describe(table.need, is_taken)

    def _write_schemas(self, rivals: Sequence[_Table]) -> Iterator[_Table]:
        """A sample serves its dataset and name in every project, so those must be alike."""
        texts = {_schema_text(table.original) for table in rivals if table.original}
        paths: set[Path] = set()
        for table in rivals:
            entry, path = table.entry, table.holding.path
            with _noting(entry):
                if len(texts) > 1:
                    names = " and ".join(each.entry.name for each in rivals)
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
        assert table.original
        holding, changed = table.holding, []
        if holding.status == "pulled":
            changed = changed_fields(_fields_in(holding.path), table.original.fields)
            if not changed:
                return
        for path in filter(Path.exists, holding.rows):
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
        original, holding, entry = table.original, table.holding, table.entry
        if not (original and original.holder):
            return
        old = [path for path in holding.rows if path.exists()]
        with _noting(entry):
            if yours := [path for path in old if not self._folder.is_ours(path)]:
                message = f"The rows in {shown(yours[0])} are yours, so they were kept."
                message += " samples/.gitignore still lists them." * self._folder.is_ignored(
                    yours[0]
                )
                raise UserError(Diagnostic(message, "Delete it to pull rows.", code="sample-kept"))
            stem = holding.path.name.removesuffix(SCHEMA)
            stem = stem if table.need.prefix is None else file_stem(original.holder.name)
            path = holding.path.with_name(stem + _ROWS)
            self._fresh.add(path)
            rows = self._originals.rows(original, request.limit, request.max_bytes_billed)
            counter = _Counter(rows.lines)
            if self._folder.write(path, counter, request.in_git):
                entry.status = "written"
            entry.rows, entry.left_out = counter.count, list(left_out(rows.fields, original.fields))
            entry.rows_from = str(original.holder)
            entry.problems = [each for each in entry.problems if each.code != "rows-removed"]
            for earlier in old:
                if earlier not in self._fresh:
                    self._folder.remove(earlier)


class _Names:
    """The names in each dataset that a wildcard's rows must not be filed under."""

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


def _each(work: Callable[[_Table], None], tables: Sequence[_Table]) -> None:
    with ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(work, tables))  # A failure cancels the work that has not begun.


@contextmanager
def _noting(entry: Entry) -> Iterator[None]:
    """Note a failure on its entry, unless every other entry would meet it too."""
    try:
        yield
    except UserError as error:
        if isinstance(error, Misconfigured) or error.code in ("credentials-refused", "no-project"):
            raise
        if error.code in _LIMITS:
            entry.problems += map(_as_warning, error.diagnostics)
        else:
            entry.problems += error.diagnostics
            entry.status = "failed" if entry.status in ("missing", "pulled") else entry.status


def _as_warning(problem: Diagnostic) -> Diagnostic:
    return structs.replace(problem, severity="warning")


def _collision(message: str) -> UserError:
    fix = "Write that file by hand, to serve both."
    return UserError(Diagnostic(message, fix, code="samples-collide"))


def _schema_text(original: Original) -> str:
    """As `bq show --schema` prints it, or within a table if that has pseudocolumns."""
    fields, traits = original.fields, original.traits
    schema = traits | {"schema": {"fields": fields}} if traits else fields
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


def _fields_in(path: Path) -> list[Field]:
    schema = json.loads(path.read_bytes())
    fields: list[Field] = schema if isinstance(schema, list) else schema["schema"]["fields"]
    return fields
