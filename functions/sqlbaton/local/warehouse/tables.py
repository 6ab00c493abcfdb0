"""Finds what a name in FROM means: a table, a sample, a view, a wildcard or INFORMATION_SCHEMA."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import structs

from sqlbaton.googlesql import syntax
from sqlbaton.googlesql.catalog import Routine, TableColumn
from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.parser.scripts import parse_query
from sqlbaton.googlesql.resolver.layout import INGESTION_TIME, Partitioning
from sqlbaton.googlesql.resolver.resolver import Resolver
from sqlbaton.googlesql.types import STRING, UNKNOWN
from sqlbaton.local.warehouse import information_schema
from sqlbaton.local.warehouse.catalog import SESSION, Changes, Entry, Key, Relation, StoredRoutine
from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.failures import LocalError
from sqlbaton.local.warehouse.partition_filters import filters_left_to_reader
from sqlbaton.local.warehouse.samples.files import Samples
from sqlbaton.local.warehouse.samples.loading import load, unload
from sqlbaton.local.warehouse.samples.routines import read_routine
from sqlbaton.local.warehouse.samples.schemas import Schema, read_schema
from sqlbaton.local.warehouse.sql_types import duckdb_text, lacking_as_text
from sqlbaton.local.warehouse.wildcards import union_of, without_tables
from sqlbaton.local.warehouse.writer.outputs import Demand, Source, stored_rows
from sqlbaton.local.warehouse.writer.rules import new_writer
from sqlbaton.local.warehouse.writer.state import inside
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import Action

_FILE_NAME = TableColumn("_FILE_NAME", STRING, is_hidden=True)
_LISTING = Key("listing", "", "")  # Stands for the list of tables, which some queries read.


class TranslatedView(NamedTuple):
    definition: tuple[str, Sequence[str]]  # Its query, and the columns that it lists.
    source: Source
    reads: Changes  # The translation is valid while these entries are unchanged.


class Project(NamedTuple):
    """What all jobs share."""

    name: str
    samples: Samples
    sources: Collection[Key]
    views: dict[Key, TranslatedView]
    builder: Callable[[Key], Action | None] = lambda _: None  # The action that builds a table.
    reads_lacking_as_text: bool = False


class Tables:
    """The resolver's catalog. A view is expanded where it is read, so it sees its tables change."""

    def __init__(self, project: Project, connection: Connection) -> None:
        self.default_project = project.name
        self.default_dataset = ""
        self._project = project
        self._connection = connection

    def key(self, space: str, path: Sequence[str]) -> Key:
        *qualifiers, name = path
        if qualifiers in ([], [SESSION]):
            temporary = Key(space, "", SESSION, name)
            if qualifiers or self._connection.entry(temporary) or not self.default_dataset:
                return temporary
        dataset = qualifiers.pop() if qualifiers else self.default_dataset
        return Key(space, ".".join(qualifiers) or self.default_project, dataset, name)

    def routine(self, path: Sequence[str]) -> Routine | None:
        key = self.key("routine", path if len(path) > 1 else [path[0].lower()])
        found = self._connection.entry(key)
        if isinstance(found, StoredRoutine) and found.unsupported:
            raise LocalError(f"An earlier SQLBaton could not keep all of {key}. Create it again.")
        if isinstance(found, StoredRoutine):
            return found
        file = None if key.temporary else self._project.samples.routine_file(key.dataset, key.name)
        if file:
            self._connection.seen[_LISTING] = None  # So that a view follows the file's edits.
        return read_routine(file) if file else None

    def table(self, path: Sequence[str]) -> Source:
        source = self._source(path)
        if not self._project.reads_lacking_as_text:
            return source
        columns = (structs.replace(c, type=lacking_as_text(c.type)) for c in source.columns)
        return structs.replace(source, columns=tuple(columns))

    def _source(self, path: Sequence[str]) -> Source:
        if len(path) > 1 and path[-2].upper() == "INFORMATION_SCHEMA":
            return self._information_schema(path)
        key = self.key("table", path)
        if key.name == "__TABLES__" and not key.temporary:
            entries = self._listing(key.project, key.dataset).items()
            return information_schema.view(key.name, entries, self._connection.modified)
        if key.name.endswith("*"):
            return self._wildcard(key)
        relation = self.existing(key)
        if relation.kind == "table":
            columns, rows = relation.table_columns, stored_rows(key, relation)
            if relation.is_external:
                file = duckdb_text(f"samples/{key.dataset}/{key.name}")
                columns, rows = (*columns, _FILE_NAME), f"(SELECT *, {file} FROM {rows})"
            return Source(str(key), columns, rows, demands=_demands(key, relation))
        with inside(f"view {key}"):
            listed = [column.name for column in relation.columns if relation.lists_columns]
            return self.view(key, relation.query, listed)

    def existing(self, key: Key) -> Relation:
        if isinstance(found := self.current_entry(key), Relation):
            return found
        if key.temporary:
            message = f'Table "{key}" must be qualified with a dataset (e.g. dataset.table)'
            raise QueryError(message, Code.UNKNOWN_TABLE)
        sample = f"samples/{key.dataset}/{key.name}.csv (or .jsonl, or .parquet)"
        if key in self._project.sources:
            fix = f"Put some in {sample}, or run `sqlbaton pull`."
            raise LocalError(f"The source {key} has no local rows. {fix}")
        fix = f"Run the action that builds it, or add {sample}."
        raise QueryError(f"Not found: Table {key}", Code.UNKNOWN_TABLE, fix=fix)

    def view(
        self, key: Key, sql: str, listed: Sequence[str], new: syntax.Query | None = None
    ) -> Source:
        """Translate the query of a view, which sees no variables. `new` is a new view's query."""
        known = None if new else self._project.views.get(key)
        if known and known.definition == (sql, listed) and _LISTING not in known.reads:
            with_samples = (
                self.current_entry(read) is entry for read, entry in known.reads.items()
            )
            if all(with_samples):
                return known.source
        connection, resolver = self._connection, Resolver(self)
        outer, connection.seen = connection.seen, {}
        try:
            query = resolver.table(
                new or parse_query(sql), [TableColumn(n, UNKNOWN) for n in listed]
            )
            reads = {read: e for read, e in connection.seen.items() if e or not read.temporary}
        finally:
            connection.seen = outer | connection.seen
        if resolver.errors:
            raise resolver.errors[0]
        if key in reads or any(read.temporary for read in reads):
            message = "A view cannot read itself, or a temporary table or function"
            raise QueryError(message, Code.INVALID_QUERY)
        columns = tuple(TableColumn(each.name, each.type) for each in query.columns)
        written = new_writer().query(query, keeps_order=False)
        source = Source(str(key), columns, written.source, demands=filters_left_to_reader(query))
        self._project.views[key] = TranslatedView((sql, listed), source, reads)
        return source

    def current_entry(self, key: Key) -> Entry | None:
        """Look a name up, first loading its sample if that is new or has changed."""
        entry = self._connection.entry(key)
        table = entry if isinstance(entry, Relation) and entry.sample else None
        if key.space != "table" or key.temporary or (entry and not table):
            return entry
        seed = table and table.seed
        sample = self._project.samples.find(*(seed or (key.dataset, key.name)))
        if (sample and sample.version) == (table and table.sample):
            return entry
        if table and not table.is_as_loaded and self._is_built(key):
            return entry
        if sample:
            load(key, sample, self._connection, completed=partial(structs.replace, seed=seed))
        else:
            unload(key, self._connection)
        return self._connection.entry(key)

    def _is_built(self, key: Key) -> bool:
        try:
            return self._project.builder(key) is not None
        except UserError as error:
            raise LocalError(
                f"The sample of {key} has changed. Loading it would lose what was written to the "
                "table, which is right only if no action builds the table. To tell, the project "
                f"must compile. Mend it, or drop the table.\n{error}"
            ) from None

    def _listing(self, project: str, dataset: str, prefix: str = "") -> dict[Key, Entry]:
        self._connection.seen[_LISTING] = None
        known = (key.name for key in self._connection.within(project, dataset))
        for name in dict.fromkeys([*self._project.samples.names(dataset), *known]):
            if name.startswith(prefix):
                self.current_entry(Key("table", project, dataset, name))
        entries = self._connection.within(project, dataset)
        return {key: entries[key] for key in sorted(entries) if key.name.startswith(prefix)}

    def _wildcard(self, pattern: Key) -> Source:
        prefix = pattern.name.removesuffix("*")
        listing = self._listing(pattern.project, pattern.dataset, prefix)
        keys = [key for key in listing if key.space == "table" and self.current_entry(key)]
        tables = {key: self.existing(key) for key in keys}
        file = self._project.samples.shared_schema(pattern.dataset, prefix)
        schema = read_schema(file, may_have_more=True) if file else Schema()
        if file and not tables:
            time = Partitioning(INGESTION_TIME.name.lower(), schema.ingestion_unit)
            return without_tables(pattern, schema.columns, time.pseudocolumns if time.grain else ())
        if not tables:
            sample = f"samples/{pattern.dataset}/{prefix}20260101.csv"
            message = f"{pattern} does not match any table. Add a sample such as {sample}."
            is_source = pattern in self._project.sources
            raise LocalError(message) if is_source else QueryError(message, Code.UNKNOWN_TABLE)
        if any(relation.kind != "table" for relation in tables.values()):
            message = f"Views cannot be queried through the prefix {pattern}"
            raise QueryError(message, Code.INVALID_QUERY)
        demands = tuple(each for key, table in tables.items() for each in _demands(key, table))
        return structs.replace(union_of(pattern, tables, schema.columns), demands=demands)

    def _information_schema(self, path: Sequence[str]) -> Source:
        *qualifiers, _, view = path
        scope = qualifiers.pop() if qualifiers else self.default_dataset
        whole_project = scope.lower().startswith("region-")
        if view.upper() == "SCHEMATA" and not whole_project:
            qualifiers, whole_project = [*qualifiers, scope], True
        project = ".".join(qualifiers) or self.default_project
        if not scope and not whole_project:
            raise QueryError(
                f"INFORMATION_SCHEMA.{view} must be qualified with a dataset or region",
                Code.UNKNOWN_TABLE,
            )
        datasets = self._connection.datasets(project) if whole_project else [scope]
        listings = (self._listing(project, dataset) for dataset in datasets)
        entries = (entry for each in listings for entry in each.items())
        return information_schema.view(view.upper(), entries, self._connection.modified)


def _demands(key: Key, table: Relation) -> tuple[Demand, ...]:
    if not (table.partition_column and table.options.get("require_partition_filter")):
        return ()
    names = {table.partition_column, *(each.name.lower() for each in table.pseudocolumns)}
    return (Demand(key, table.partition_column, frozenset(names)),)
