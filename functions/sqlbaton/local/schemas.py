"""Gives `check` the columns of each source, as a local run would find them in samples/."""

import re
import weakref
from collections.abc import Sequence, Set
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from sqlbaton.analysis.sources import SourceSchema
from sqlbaton.googlesql.catalog import TableColumn
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.googlesql.types import UNKNOWN, Type, array_of, struct_of
from sqlbaton.local.warehouse.catalog import Key, Relation
from sqlbaton.local.warehouse.notes import docs_of
from sqlbaton.local.warehouse.samples.files import Sample, Samples, shown
from sqlbaton.local.warehouse.samples.schemas import Schema, read_schema
from sqlbaton_compiler.files.folder import leads_outside
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.sql.names import Name

if TYPE_CHECKING:  # DuckDB is loaded only if some sample has rows.
    from sqlbaton.local.warehouse.connection import Connection


class SampleSchemas:
    """The `Sources` of a project's folder. A sample is read again only when it has changed."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._folder = (root / "samples").resolve()
        self._samples = Samples(self._folder)
        self._known: dict[tuple[str, str], tuple[object, SourceSchema]] = {}

    def __call__(self, name: Name) -> SourceSchema | None:
        if not self._folder.is_relative_to(self._root):
            raise leads_outside("samples")
        try:
            return self._schema(name.dataset, name.table)
        except QueryError as error:
            file = re.search(r"samples/[^\s:]+", error.message)
            at = Location(file[0]) if file else None
            raise UserError(Diagnostic(error.message, at=at, code="invalid-sample")) from None

    def _schema(self, dataset: str, table: str) -> SourceSchema | None:
        prefix = table.removesuffix("*")
        shared = self._samples.shared_schema(dataset, prefix)
        names = [table]
        if prefix != table:
            names = [each for each in self._samples.names(dataset) if each.startswith(prefix)]
        samples = {name: found for name in names if (found := self._samples.find(dataset, name))}
        if not samples:
            return _declared_schema(read_schema(shared, may_have_more=True)) if shared else None
        version = [each.version for each in samples.values()]
        known_version, schema = self._known.get((dataset, table), (None, None))
        if schema is None or known_version != version:
            shards = list(map(self._sample_schema, samples.values()))
            if shared and prefix != table:
                shards.insert(0, _declared_schema(read_schema(shared, may_have_more=True)))
            schema = _merge_shards(shards)
            self._known[dataset, table] = version, schema
        return schema

    def _sample_schema(self, sample: Sample) -> SourceSchema:
        """Load a sample's rows to find its columns, since a schema file may list only some."""
        schema = read_schema(sample.schema, may_have_more=True) if sample.schema else Schema()
        if not sample.rows:
            return _declared_schema(schema)
        from sqlbaton.local.warehouse.samples.loading import load

        key = Key("table", "", "samples", "latest")  # Each sample replaces the last.
        load(key, sample, self._scratch)
        loaded = self._scratch.entry(key)
        assert isinstance(loaded, Relation)
        row = struct_of((each.name, each.type) for each in loaded.columns)
        if sample.format != "parquet":
            row = _unknown_if_empty(row, {*loaded.text_paths, *map(".".join, schema.fields)}, "")
        is_guessed = not schema.lists([name for name, _ in row.fields])
        return SourceSchema(
            tuple(TableColumn(*each) for each in row.fields),
            _declared_schema(schema).docs,
            shown(sample.rows[0]) if is_guessed else "",
        )

    @cached_property
    def _scratch(self) -> "Connection":
        """A temporary warehouse, since a run may be using the project's."""
        from sqlbaton.local.warehouse.connection import Connection
        from sqlbaton.local.warehouse.database import Database

        stack = ExitStack()
        weakref.finalize(self, stack.close)
        file = Path(stack.enter_context(TemporaryDirectory(prefix="sqlbaton-")), "samples.duckdb")
        database = stack.enter_context(closing(Database(file, self._folder)))
        return stack.enter_context(closing(Connection(database)))


def _declared_schema(schema: Schema) -> SourceSchema:
    fields = schema.columns
    columns = tuple(TableColumn(each.name, each.type, default=each.default) for each in fields)
    return SourceSchema(columns, tuple(doc for each in fields for doc in docs_of(each)))


def _unknown_if_empty(type: Type, texts: Set[str], path: str) -> Type:
    """Make the type unknown for each field that was loaded as text only because it is empty.

    `texts` holds the paths that have text values or a declared type.
    """
    if type.kind == "ARRAY":
        return array_of(_unknown_if_empty(type.element, texts, path))
    if type.kind == "STRUCT":
        paths = ((name, of, f"{path}.{name}".lstrip(".")) for name, of in type.fields)
        return struct_of((name, _unknown_if_empty(of, texts, at)) for name, of, at in paths)
    return UNKNOWN if type.kind in ("STRING", "JSON") and path.lower() not in texts else type


def _merge_shards(shards: Sequence[SourceSchema]) -> SourceSchema:
    """Merge the schemas of a wildcard's tables. A column with two types gets an unknown type."""
    columns: dict[str, TableColumn] = {}
    for column in (each for shard in reversed(shards) for each in shard.columns):
        known = columns.setdefault(column.name.lower(), column)
        if known.type != column.type:
            columns[column.name.lower()] = TableColumn(known.name, UNKNOWN)
    docs = tuple(dict.fromkeys(doc for shard in shards for doc in shard.docs))
    return SourceSchema(tuple(columns.values()), docs, shards[-1].inferred_from)
