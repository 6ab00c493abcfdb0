"""Asks BigQuery for the schema and the rows of what a project needs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, filterfalse, islice
from typing import NamedTuple

from sqlbaton.engine.execution.queries import new_query_ref, run_to_end
from sqlbaton.engine.planning.inspector import sources_of
from sqlbaton.engine.ports import JobRequest, Rejected, routine_sql
from sqlbaton.gcp.bigquery_sources import BigQuerySources, Resource
from sqlbaton.gcp.bigquery_tables import Field
from sqlbaton.pull.cells import line_of
from sqlbaton.pull.fields import for_sample, readable, selected_paths, with_metadata
from sqlbaton.pull.needs import Need
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sql.partitions import any_partition
from sqlbaton_compiler.sql.quoting import quote_name

# How many tables of a wildcard to look at. The newest may be empty, or may lack its policy tags so
# far.
_RECENT_TABLES = 4
_STORED = ("TABLE", "SNAPSHOT")  # The types of table whose rows can be listed.
_VIEWS = ("VIEW", "MATERIALIZED_VIEW")


class RemoteTable(NamedTuple):
    """A table on BigQuery, or a wildcard."""

    fields: list[Field]  # For the schema file.
    properties: Resource  # The table's properties that give it pseudocolumns.
    row_source: Target | None  # The table to take rows from. A wildcard may have none.
    stored: Resource  # The resource of `row_source`.


class Rows(NamedTuple):
    fields: list[Field]  # The fields that the rows contain.
    lines: Iterator[bytes]


class _Lookups:
    """The lookups that `sources_of` needs to follow a view to its tables."""

    def __init__(self, bigquery: BigQuerySources) -> None:
        self.table, self.routine = bigquery.describe, partial(routine_sql, bigquery)


class RemoteTables:
    def __init__(self, bigquery: BigQuerySources, project: str, location: str) -> None:
        self._bigquery = bigquery
        self._location = location
        self._tables_of = cache(bigquery.newest_first)
        self._project = project

    def describe(self, need: Need, is_taken: Callable[[str], bool]) -> RemoteTable:
        """Fetch the schema.

        `is_taken` says whether a wildcard's table belongs to another sample.
        """
        if need.prefix is not None:
            return self._wildcard(need.target, need.prefix, is_taken)
        target = need.target
        try:
            table = self._bigquery.table_resource(target)
        except Rejected as rejection:
            if rejection.code != "not-found" or need.sample == (target.schema, target.name):
                raise
            target = Target(target.database, *need.sample)  # Without this profile's suffixes.
            table = self._bigquery.table_resource(target)
        fields = _fields(table)
        if table.get("type") == "VIEW" or not fields:
            # A view keeps the schema that it had when it was made. An external table may have none.
            try:
                queried = self._bigquery.fields_of_query(f"SELECT * FROM {target.sql} LIMIT 0")
                fields = with_metadata(queried, fields) or fields
            except Rejected:
                if not fields:
                    raise
        if not fields:
            raise UserError(Diagnostic("BigQuery gives it no columns.", code="no-schema"))
        return RemoteTable(
            for_sample(fields, False), _pseudocolumn_properties(table), target, table
        )

    def rows(self, remote: RemoteTable, limit: int, max_bytes_billed: int | None) -> Rows:
        """List the stored rows, which is free. A query runs only if `max_bytes_billed` is given."""
        assert remote.row_source
        kind = remote.stored.get("type", "TABLE")
        try:
            if kind in _STORED:
                return self._list_rows(remote.row_source, remote.stored, remote.fields, limit)
            reason = f"BigQuery does not list the rows of this {kind.lower().replace('_', ' ')}."
        except Rejected as rejection:
            reason = rejection.diagnostics[0].message
        if max_bytes_billed is None:
            fix = "To allow a query, which is billed, add a limit such as --max-bytes-billed 1GB."
            code = "rows-refused" if kind in _STORED else "rows-need-query"
            raise UserError(Diagnostic(reason, fix, code=code))
        return self._query_rows(remote, remote.row_source, limit, max_bytes_billed)

    def _wildcard(
        self, pattern: Target, prefix: str, is_taken: Callable[[str], bool]
    ) -> RemoteTable:
        """As in BigQuery, the table that was created last gives the schema."""
        dataset = pattern.database, pattern.schema
        names = [name for name in self._tables_of(Target(*dataset, "")) if name.startswith(prefix)]
        if not names:
            raise UserError(Diagnostic("It matches no table.", code="not-found"))
        # Queries mostly select dated tables, so those come before one such as events_intraday_….
        dated_first = sorted(names, key=lambda name: any(map(str.isalpha, name[len(prefix) :])))
        candidates = list(islice(filterfalse(is_taken, dated_first), _RECENT_TABLES))
        tables = {
            name: self._bigquery.table_resource(Target(*dataset, name))
            for name in dict.fromkeys([names[0], *candidates])
        }
        newest = tables[names[0]]
        fields = _fields(newest)
        for table in tables.values():
            fields = with_metadata(fields, _fields(table))
        filled = next((name for name in candidates if tables[name].get("numRows") != "0"), None)
        row_source, stored = (Target(*dataset, filled), tables[filled]) if filled else (None, {})
        return RemoteTable(
            for_sample(fields, True), _pseudocolumn_properties(newest), row_source, stored
        )

    def _list_rows(
        self, table: Target, stored: Resource, sample: Sequence[Field], limit: int
    ) -> Rows:
        everything = _fields(stored)

        def only(kept: list[Field]) -> Rows:
            if not kept:
                return Rows([], iter(()))
            paths = [] if kept == everything else list(selected_paths(kept, everything))
            rows = self._bigquery.stored_rows(table, paths, limit)
            lines = (line_of(row, kept) for row in rows)
            # Fetch the first row now, so that a refusal is raised here.
            return Rows(kept, chain(list(islice(lines, 1)), lines))

        kept = readable(everything, sample)
        whole = [field for field in kept if field in everything]
        try:
            return only(kept)
        except UserError:
            if whole == kept:
                raise
        return only(whole)  # BigQuery refused part of a column, so leave out that whole column.

    def _query_rows(self, remote: RemoteTable, table: Target, limit: int, max_bytes: int) -> Rows:
        if is_view := remote.stored.get("type") in _VIEWS:
            self._refuse_guarded_sources(table)
        info = self._bigquery.describe(table)
        every_row = (
            any_partition(info.partition_by) if info and info.requires_partition_filter else ""
        )
        stored = remote.fields if is_view else _fields(remote.stored) or remote.fields
        names = [each["name"] for each in readable(stored, remote.fields) if each in stored]
        if not names:
            return Rows([], iter(()))
        sql = f"SELECT {', '.join(map(quote_name, names))} FROM {table.sql}"
        sql += f" WHERE {every_row or 'TRUE'} LIMIT {limit}"
        ref = new_query_ref(self._project, remote.stored.get("location") or self._location)
        run_to_end(self._bigquery, JobRequest(ref, sql, max_bytes_billed=max_bytes))
        result = self._bigquery.result_of(ref)
        return self._list_rows(result, self._bigquery.table_resource(result), remote.fields, limit)

    def _refuse_guarded_sources(self, view: Target) -> None:
        """Refuse a view that may read guarded columns. The view's own columns show no guards."""
        fix = "Write its sample by hand."
        sources = sources_of(f"FROM {view.sql}", self._project, "", _Lookups(self._bigquery))
        for name, table in sources.tables.items():
            if table is None or any(doc.is_guarded for doc in table.docs):
                message = (
                    f"It reads {name}, which {'has' if table else 'may have'} guarded columns."
                )
                raise UserError(Diagnostic(message, fix, code="rows-guarded"))
        if not sources.is_complete:
            message = "It uses a routine or a model that may read guarded columns."
            raise UserError(Diagnostic(message, fix, code="rows-guarded"))


def _fields(table: Resource) -> list[Field]:
    fields: list[Field] = table.get("schema", {}).get("fields", [])
    return fields


def _pseudocolumn_properties(table: Resource) -> Resource:
    time = table.get("timePartitioning")
    if time is not None and (time.get("field") or "_PARTITION").startswith("_PARTITION"):
        return {"timePartitioning": {"type": time.get("type", "DAY")}}
    return {"type": "EXTERNAL"} if table.get("type") == "EXTERNAL" else {}
