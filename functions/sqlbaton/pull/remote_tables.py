"""Asks BigQuery for the schema and the rows of what a project needs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, filterfalse, islice
from typing import NamedTuple

from sqlbaton.engine.execution.queries import new_query_ref, run_to_end
from sqlbaton.engine.planning.inspector import sources_of
from sqlbaton.engine.ports import JobRequest, Rejected
from sqlbaton.gcp.bigquery_sources import BigQuerySources, Resource
from sqlbaton.gcp.bigquery_tables import Field
from sqlbaton.pull.cells import line_of
from sqlbaton.pull.fields import for_sample, readable, selection, with_notes
from sqlbaton.pull.needs import Need
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sql.partitions import any_partition
from sqlbaton_compiler.sql.quoting import quote_name

_SHARDS_SEEN = 4  # Besides the newest, which may be empty, or not yet have its policy tags.
_STORED = ("TABLE", "SNAPSHOT")  # The types of table whose rows can be listed.
_VIEWS = ("VIEW", "MATERIALIZED_VIEW")


class Original(NamedTuple):
    """A table on BigQuery, or a wildcard."""

    fields: list[Field]  # For the schema file.
    traits: Resource  # The table's properties that give it pseudocolumns.
    holder: Target | None  # The table to take rows from. A wildcard may have none to spare.
    stored: Resource  # Of that table.


class Rows(NamedTuple):
    fields: list[Field]  # Those that the rows have.
    lines: Iterator[bytes]


class _Lookups:
    """What it takes to follow a view to its tables."""

    def __init__(self, bigquery: BigQuerySources) -> None:
        self.table, self.routine = bigquery.describe, bigquery.routine


class Originals:
    def __init__(self, bigquery: BigQuerySources, project: str, location: str) -> None:
        self._bigquery = bigquery
        self._location = location
        self._tables_of = cache(bigquery.newest_first)
        self._project = project

    def describe(self, need: Need, is_taken: Callable[[str], bool]) -> Original:
        """`is_taken` says whether a wildcard must leave a table's name to another sample."""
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
            with suppress(*[Rejected] * bool(fields)):
                asked = self._bigquery.fields_of_query(f"SELECT * FROM {target.sql} LIMIT 0")
                fields = with_notes(asked, fields) or fields
        if not fields:
            raise UserError(Diagnostic("BigQuery gives it no columns.", code="no-schema"))
        return Original(for_sample(fields, False), _traits(table), target, table)

    def rows(self, original: Original, limit: int, max_bytes_billed: int | None) -> Rows:
        """List the stored rows, for free. Only with `max_bytes_billed` does a query ever run."""
        assert original.holder
        kind = original.stored.get("type", "TABLE")
        try:
            if kind in _STORED:
                return self._listed(original.holder, original.stored, original.fields, limit)
            reason = f"BigQuery does not list the rows of this {kind.lower().replace('_', ' ')}."
        except Rejected as rejection:
            reason = rejection.diagnostics[0].message
        if max_bytes_billed is None:
            fix = "To allow a query, which is billed, add a limit such as --max-bytes-billed 1GB."
            code = "rows-refused" if kind in _STORED else "rows-need-query"
            raise UserError(Diagnostic(reason, fix, code=code))
        return self._queried(original, original.holder, limit, max_bytes_billed)

    def _wildcard(self, pattern: Target, prefix: str, is_taken: Callable[[str], bool]) -> Original:
        """As in BigQuery, the table that was created last gives the schema."""
        dataset = pattern.database, pattern.schema
        names = [name for name in self._tables_of(Target(*dataset, "")) if name.startswith(prefix)]
        if not names:
            raise UserError(Diagnostic("It matches no table.", code="not-found"))
        # Queries mostly select dated tables, so those come before one such as events_intraday_….
        dated_first = sorted(names, key=lambda name: any(map(str.isalpha, name[len(prefix) :])))
        spare = list(islice(filterfalse(is_taken, dated_first), _SHARDS_SEEN))
        tables = {
            name: self._bigquery.table_resource(Target(*dataset, name))
            for name in dict.fromkeys([names[0], *spare])
        }
        newest = tables[names[0]]
        fields = _fields(newest)
        for table in tables.values():
            fields = with_notes(fields, _fields(table))
        filled = next((name for name in spare if tables[name].get("numRows") != "0"), None)
        holder, stored = (Target(*dataset, filled), tables[filled]) if filled else (None, {})
        return Original(for_sample(fields, True), _traits(newest), holder, stored)

    def _listed(self, table: Target, stored: Resource, sample: Sequence[Field], limit: int) -> Rows:
        everything = _fields(stored)

        def only(kept: list[Field]) -> Rows:
            if not kept:
                return Rows([], iter(()))
            paths = [] if kept == everything else list(selection(kept, everything))
            rows = self._bigquery.stored_rows(table, paths, limit)
            lines = (line_of(row, kept) for row in rows)
            return Rows(kept, chain(list(islice(lines, 1)), lines))  # A refusal comes at once.

        kept = readable(everything, sample)
        whole = [field for field in kept if field in everything]
        try:
            return only(kept)
        except UserError:
            if whole == kept:
                raise
        return only(whole)  # Refused a part of a column, do without the column.

    def _queried(self, original: Original, table: Target, limit: int, max_bytes: int) -> Rows:
        if is_view := original.stored.get("type") in _VIEWS:
            self._refuse_guarded_sources(table)
        info = self._bigquery.describe(table)
        every_row = (
            any_partition(info.partition_by) if info and info.requires_partition_filter else ""
        )
        stored = original.fields if is_view else _fields(original.stored) or original.fields
        names = [each["name"] for each in readable(stored, original.fields) if each in stored]
        if not names:
            return Rows([], iter(()))
        sql = f"SELECT {', '.join(map(quote_name, names))} FROM {table.sql}"
        sql += f" WHERE {every_row or 'TRUE'} LIMIT {limit}"
        ref = new_query_ref(self._project, original.stored.get("location") or self._location)
        run_to_end(self._bigquery, JobRequest(ref, sql, max_bytes_billed=max_bytes))
        result = self._bigquery.result_of(ref)
        return self._listed(result, self._bigquery.table_resource(result), original.fields, limit)

    def _refuse_guarded_sources(self, view: Target) -> None:
        """A view's columns have no guards, though they show the values of columns that do."""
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


def _traits(table: Resource) -> Resource:
    time = table.get("timePartitioning")
    if time is not None and (time.get("field") or "_PARTITION").startswith("_PARTITION"):
        return {"timePartitioning": {"type": time.get("type", "DAY")}}
    return {"type": "EXTERNAL"} if table.get("type") == "EXTERNAL" else {}
