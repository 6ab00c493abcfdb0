"""Reads BigQuery's tables and routines as the API gives them. No call here is billed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast
from urllib.parse import quote

from google.api_core.exceptions import RetryError
from google.cloud.bigquery import QueryJob, QueryJobConfig

from sqlbaton.engine.ports import JobRef, Rejected
from sqlbaton.gcp.bigquery import BigQueryWarehouse
from sqlbaton.gcp.bigquery_tables import Field
from sqlbaton.gcp.connection import CALL_OPTIONS, REQUEST_SECONDS
from sqlbaton.gcp.failures import explain_refusals
from sqlbaton.gcp.services import BIGQUERY
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured
from sqlbaton_compiler.model.graph import Target

Resource = dict[str, Any]


class BigQuerySources(BigQueryWarehouse):
    """Each method raises `Rejected` for what is absent or forbidden."""

    def table_resource(self, target: Target) -> Resource:
        with _explain_failures():
            table = self._reference(target)
            resource: Resource = self._client.get_table(table, **CALL_OPTIONS).to_api_repr()
            return resource

    def routine_resource(self, target: Target) -> Resource:
        return self._get(f"{self._dataset(target).path}/routines/{quote(target.name, safe='')}", {})

    def newest_first(self, dataset: Target) -> list[str]:
        """Name a dataset's tables, in the order in which a wildcard looks for its schema."""
        with _explain_failures():
            listed = self._client.list_tables(
                self._dataset(dataset), page_size=1000, **CALL_OPTIONS
            )
            tables = [each for each in listed if each.table_type in ("TABLE", "SNAPSHOT", None)]
        ages = ((each.created.timestamp() if each.created else 0, each.table_id) for each in tables)
        return [name for _, name in sorted(ages, reverse=True)]

    def fields_of_query(self, sql: str) -> list[Field]:
        """Get a query's result columns from a dry run."""
        config = QueryJobConfig(dry_run=True, use_legacy_sql=False)
        with _explain_failures():
            job = self._client.query(sql, config, job_retry=None, **CALL_OPTIONS)
        return [field.to_api_repr() for field in job.schema or ()]

    def result_of(self, ref: JobRef) -> Target:
        """Name the table that holds a finished query's rows."""
        with _explain_failures():
            job = cast(QueryJob, self._client.get_job(**self._place(ref), **CALL_OPTIONS))
        return Target(job.destination.project, job.destination.dataset_id, job.destination.table_id)

    def stored_rows(self, target: Target, paths: Sequence[str], limit: int) -> Iterator[Any]:
        """Yield raw rows of `paths`, or of all fields. The client library would round values."""
        table = self._reference(target)
        query = {"formatOptions.useInt64Timestamp": "true"}
        query |= {"selectedFields": ",".join(paths)} if paths else {}
        while limit > 0:
            page = self._get(f"{table.path}/data", query | {"maxResults": str(limit)})
            rows = page.get("rows", [])[:limit]
            yield from rows
            query["pageToken"] = page.get("pageToken", "")
            limit = limit - len(rows) if query["pageToken"] else 0

    def _get(self, path: str, query: Mapping[str, str]) -> Resource:
        with _explain_failures():
            return cast(Resource, self._call("GET", path, query=query, seconds=2 * REQUEST_SECONDS))


@contextmanager
def _explain_failures() -> Iterator[None]:
    try:
        with explain_refusals(BIGQUERY, Rejected):
            yield
    except RetryError as failure:
        message = f"BigQuery did not answer: {failure.cause}"
        fix = "Check the connection, and try again."
        raise Misconfigured(Diagnostic(message, fix, code="google-unreachable")) from failure
