"""The warehouse, on BigQuery."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, cast
from urllib.parse import quote

import requests
from google.api_core.exceptions import BadRequest, Conflict, Forbidden, NotFound, from_http_response
from google.auth.exceptions import GoogleAuthError
from google.cloud.bigquery import (
    Client,
    Dataset,
    DatasetReference,
    QueryJob,
    QueryJobConfig,
    SchemaField,
    Table,
    TableReference,
)
from google.cloud.bigquery.enums import DatasetView

from sqlbaton.engine.ports import (
    Column,
    Estimate,
    Grant,
    Job,
    JobExists,
    JobRef,
    JobRequest,
    Listed,
    Notes,
    Patch,
    Rejected,
    RoutineInfo,
    Row,
    TableInfo,
    Unanswered,
)
from sqlbaton.gcp import bigquery_resources as resources
from sqlbaton.gcp import bigquery_tables
from sqlbaton.gcp.connection import (
    CALL_OPTIONS,
    CLOUD_SCOPE,
    DRIVE_SCOPE,
    REQUEST_SECONDS,
    RETRY,
    LongTimeout,
    connect,
)
from sqlbaton.gcp.failures import error_reply_of, explain_refusals, refusal
from sqlbaton.gcp.services import BIGQUERY
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Target

# A poll of a job must be quick. The caller sets its own wait, and polls again.
_POLL_OPTIONS: dict[str, Any] = {"retry": RETRY.with_timeout(2), "timeout": 4}
# BigQuery plans a query before it answers, which can take minutes. A worker has two minutes.
_INSERT_SECONDS = LongTimeout(90)
_PAUSE_SECONDS = 0.5
_MOST_STATEMENTS = 1000
_RELATION_EXISTS = "Already Exists: (Table|Dataset|Routine|Model)"
_NO_PROJECT = Diagnostic(
    "No Google Cloud project is set for BigQuery.",
    "Set defaultProject in workflow_settings.yaml, or the variable GOOGLE_CLOUD_PROJECT.",
    code="no-project",
)


class BigQueryWarehouse:
    def __init__(self, project: str, location: str) -> None:
        with explain_refusals(BIGQUERY, Rejected):
            connection = connect(BIGQUERY, (CLOUD_SCOPE, DRIVE_SCOPE))
        self._project = project or connection.project
        # Always explicit, because a job can be looked up only in its own location.
        self._location = location or "US"
        self._endpoint = connection.endpoint
        self._session = connection.session()
        self._client = Client(
            project=self._project,
            credentials=connection.credentials,
            client_options=connection.options,
            _http=self._session,
        )

    def describe(self, target: Target) -> TableInfo | None:
        table = self._table(target)
        return bigquery_tables.table_info(table) if table else None

    def describe_input(self, target: Target) -> TableInfo | None:
        return self.describe(target)

    def annotate(self, notes: Notes) -> Patch | None:
        # The update is conditional on the table's etag, so it never undoes another writer's change.
        table = self._table(notes.target)
        if table and (changed := bigquery_tables.annotate(table, notes)):
            with explain_refusals(BIGQUERY, Rejected), _ignore_not_found():
                updated = self._client.update_table(table, changed, **CALL_OPTIONS)
                if columns := bigquery_tables.unguarded_columns(updated, notes):
                    message = f"BigQuery did not keep the guards of {', '.join(columns)}."
                    raise Rejected(
                        Diagnostic(
                            message, "Check that the caller may set them.", code="guards-not-kept"
                        )
                    )
                if table.modified and updated.modified:
                    return Patch(table.modified, updated.modified)
        return None

    def describe_routine(self, target: Target) -> RoutineInfo | None:
        reference = f"{self._dataset(target)}.{quote(target.name, safe='')}"
        with explain_refusals(BIGQUERY, Rejected), suppress(NotFound, Forbidden):
            return bigquery_tables.routine_info(self._client.get_routine(reference, **CALL_OPTIONS))
        return None

    def may_hide_rows(self, target: Target) -> bool:
        listed = self._lists_row_policies(target)
        return not self._allows_preview(target) if listed is None else listed

    def may_have_row_policies(self, target: Target, every_row: str) -> bool:
        if (listed := self._lists_row_policies(target)) is not None:
            return listed
        # A table with policies cannot be sampled, even by a reader of all of its rows.
        sample = f"SELECT 1 FROM {target.sql} TABLESAMPLE SYSTEM (1 PERCENT) WHERE {every_row}"
        try:
            self.estimate(JobRequest(JobRef("", "", ""), sample))
        except Rejected:
            return True
        return not self._allows_preview(target)

    def _lists_row_policies(self, target: Target) -> bool | None:
        """Return None if the caller may not list policies, as Data Viewer and Editor may not."""
        with explain_refusals(BIGQUERY, Rejected), suppress(Forbidden):
            path = f"{self._path(target)}/rowAccessPolicies?pageSize=1"
            return bool(RETRY(self._call)("GET", path).get("rowAccessPolicies"))
        return None

    def _allows_preview(self, target: Target) -> bool:
        """BigQuery refuses a preview unless the caller may see every row."""
        with explain_refusals(BIGQUERY, Rejected), suppress(Forbidden, BadRequest):
            RETRY(self._call)("GET", f"{self._path(target)}/data?maxResults=1")
            return True
        return False

    def _path(self, target: Target) -> str:
        return str(TableReference(self._dataset(target), quote(target.name, safe="")).path)

    def midnight(self, project: str, location: str) -> datetime:
        # A project or its organisation may set default_time_zone, which only SQL can see.
        with explain_refusals(BIGQUERY, Rejected):
            (row,) = self._client.query_and_wait(
                "SELECT TIMESTAMP(CURRENT_DATE())",
                project=self._project_or_default(project),
                location=location or self._location,
                api_timeout=REQUEST_SECONDS,
                wait_timeout=REQUEST_SECONDS,
                retry=RETRY,
                job_retry=RETRY,
            )
        return cast(datetime, row[0])

    def grants(self, target: Target) -> Sequence[Grant]:
        # The client refuses to ask for a policy that has conditions.
        table = self._reference(target)
        request = {"options": {"requestedPolicyVersion": 3}}
        with explain_refusals(BIGQUERY, Rejected):
            policy = self._call("POST", f"{table.path}:getIamPolicy", request)
        return [
            Grant(binding["role"], tuple(binding["members"]), "condition" in binding)
            for binding in policy.get("bindings", ())
        ]

    def datasets(self, project: str) -> Sequence[str]:
        with explain_refusals(BIGQUERY, Rejected):
            listed = self._client.list_datasets(self._project_or_default(project), **CALL_OPTIONS)
            return [each.dataset_id for each in listed]

    def tables(self, dataset: Target) -> Sequence[Listed]:
        with explain_refusals(BIGQUERY, Rejected), _ignore_not_found(), suppress(Forbidden):
            listed = self._client.list_tables(
                self._dataset(dataset), page_size=1000, **CALL_OPTIONS
            )
            return [
                Listed(
                    Target(dataset.database, dataset.schema, each.table_id),
                    bigquery_tables.type_in_words(each.table_type),
                    each.labels,
                )
                for each in listed
            ]
        return ()

    def has_dataset(self, target: Target) -> bool:
        with explain_refusals(BIGQUERY, Rejected), _ignore_not_found():
            with suppress(Forbidden):  # If the dataset is missing, the dry run will report that.
                dataset = self._dataset(target)
                self._client.get_dataset(dataset, dataset_view=DatasetView.METADATA, **CALL_OPTIONS)
            return True
        return False

    def ensure_dataset(self, target: Target, location: str) -> None:
        dataset = self._dataset(target)
        with explain_refusals(BIGQUERY, Rejected):
            try:
                self._client.get_dataset(dataset, dataset_view=DatasetView.METADATA, **CALL_OPTIONS)
            except NotFound:
                self._create_dataset(dataset, location)
            except Forbidden:
                # The dataset may exist, with writable tables. If not, the job will report that.
                with suppress(Forbidden):
                    self._create_dataset(dataset, location)

    def submit(self, request: JobRequest) -> None:
        config = self._config(request)
        place = self._place(request.ref)
        earlier_failures: list[Exception] = []
        once: dict[str, Any] = {"retry": None, "job_retry": None, "timeout": _INSERT_SECONDS}
        try:
            RETRY(self._client.query, earlier_failures.append)(request.sql, config, **place, **once)
        except Exception as failure:
            if isinstance(failure, Conflict) and not _message_matches(failure, _RELATION_EXISTS):
                raise JobExists(request.ref.id) from failure
            if isinstance(failure.__cause__, requests.ReadTimeout):
                raise Unanswered(request.ref.id) from failure
            diagnostic = refusal(failure, BIGQUERY)
            # An earlier try may have started the job, and a new job can be briefly invisible.
            if not diagnostic or earlier_failures or _message_matches(failure, "Not found: Job"):
                raise
            fix = resources.job_fix(diagnostic.message, request.reservation) or diagnostic.fix
            raise Rejected(Diagnostic(diagnostic.message, fix, code=diagnostic.code)) from failure

    def job(self, ref: JobRef, wait_seconds: float = 0) -> Job | None:
        deadline = time.monotonic() + wait_seconds
        while True:
            self._wait(ref, deadline - time.monotonic())
            job = self._poll(ref)
            if job is not None and job.state == "DONE":
                return self._finished_job(job)
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                return None if job is None else Job(created_at=job.created, labels=job.labels)
            time.sleep(min(_PAUSE_SECONDS, seconds_left))

    def cancel(self, ref: JobRef) -> None:
        with explain_refusals(BIGQUERY, Rejected), _ignore_not_found():
            self._client.cancel_job(**self._place(ref), **CALL_OPTIONS)

    def estimate(self, request: JobRequest) -> Estimate:
        config = self._config(request)
        config.dry_run, config.use_query_cache = True, False
        place = self._place(request.ref)
        del place["job_id"]
        with explain_refusals(BIGQUERY, Rejected):
            slow: dict[str, Any] = {"retry": RETRY, "job_retry": None, "timeout": _INSERT_SECONDS}
            job = self._client.query(request.sql, config, **place, **slow)
        return Estimate(job.total_bytes_processed or 0, _columns(job.schema or ()))

    def columns(self, ref: JobRef) -> tuple[Column, ...]:
        with explain_refusals(BIGQUERY, Rejected), _ignore_not_found():
            job = cast(QueryJob, self._client.get_job(**self._place(ref), **CALL_OPTIONS))
            return _columns(job.result(job_retry=None, **CALL_OPTIONS).schema)
        return ()

    def rows(self, ref: JobRef) -> Iterator[Row]:
        with explain_refusals(BIGQUERY, Rejected):
            job = cast(QueryJob, self._client.get_job(**self._place(ref), **CALL_OPTIONS))
            for row in job.result(job_retry=None, **CALL_OPTIONS):
                yield dict(row)

    def _config(self, request: JobRequest) -> QueryJobConfig:
        config = QueryJobConfig(labels=request.labels, use_legacy_sql=False)
        if request.reservation is not None:
            config.reservation = request.reservation
        if request.max_bytes_billed is not None:
            config.maximum_bytes_billed = request.max_bytes_billed
        if request.timeout_seconds is not None:
            config.job_timeout_ms = max(1, round(request.timeout_seconds * 1000))
        if request.default_dataset:
            project, _, dataset = request.default_dataset.rpartition(".")
            config.default_dataset = self._dataset(
                Target(project or request.ref.project, dataset, "")
            )
        return config

    @RETRY
    def _call(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str] | None = None,
        seconds: float = REQUEST_SECONDS,
    ) -> Any:
        """Call the REST API directly, for what the client library cannot do."""
        url = f"{self._endpoint}/bigquery/v2{path}"
        response = self._session.request(method, url, params=query, json=body, timeout=seconds)
        if not response.ok:
            raise from_http_response(response)  # type: ignore[no-untyped-call]
        return response.json()

    def _table(self, target: Target) -> Table | None:
        table = self._reference(target)
        with explain_refusals(BIGQUERY, Rejected), _ignore_not_found():
            return self._client.get_table(table, **CALL_OPTIONS)
        return None

    def _reference(self, target: Target) -> TableReference:
        return TableReference(self._dataset(target), quote(target.name, safe=""))

    def _project_or_default(self, project: str) -> str:
        if not (project or self._project):
            raise Rejected(_NO_PROJECT)
        return project or self._project

    def _dataset(self, target: Target) -> DatasetReference:
        project = self._project_or_default(target.database)
        return DatasetReference(quote(project, safe=":"), quote(target.schema, safe=""))

    def _place(self, ref: JobRef) -> dict[str, Any]:
        return {
            "job_id": ref.id,
            "project": self._project_or_default(ref.project),
            "location": ref.location or self._location,
        }

    def _create_dataset(self, reference: DatasetReference, location: str) -> None:
        dataset = Dataset(reference)
        dataset.location = location or self._location
        with suppress(Conflict):
            self._client.create_dataset(dataset, **CALL_OPTIONS)

    def _wait(self, ref: JobRef, seconds: float) -> None:
        """Let BigQuery hold a request until the job ends. It may answer early, or not at all.

        The client library's equivalent cannot time out in under two minutes.
        """
        if seconds <= 0:
            return
        seconds = min(seconds, REQUEST_SECONDS)
        place = self._place(ref)
        url = f"{self._endpoint}/bigquery/v2/projects/{place['project']}/queries/{ref.id}"
        query = {"location": place["location"], "maxResults": 0, "timeoutMs": int(seconds * 1000)}
        with suppress(requests.RequestException, GoogleAuthError):
            self._session.get(url, params=query, timeout=seconds + 1)

    def _poll(self, ref: JobRef) -> QueryJob | None:
        with explain_refusals(BIGQUERY, Rejected), _ignore_not_found():
            return cast(QueryJob, self._client.get_job(**self._place(ref), **_POLL_OPTIONS))
        return None

    def _finished_job(self, job: QueryJob) -> Job:
        statements: Sequence[QueryJob] = []
        rows_written = None
        # These figures need further requests, permissions and optional fields. A failure to get
        # them must not hide the job's result.
        with suppress(Exception):
            statements = self._children(job) if job.num_child_jobs else [job]
            may_have_written = job.num_child_jobs or not job.error_result
            if may_have_written and job.num_child_jobs <= _MOST_STATEMENTS:
                rows_written = self._rows_written(statements)
        return resources.finished_job(job, statements, rows_written)

    def _children(self, script: QueryJob) -> list[QueryJob]:
        children = self._client.list_jobs(
            script.project, script.job_id, max_results=_MOST_STATEMENTS, **_POLL_OPTIONS
        )
        return [child for child in children if isinstance(child, QueryJob)]

    def _rows_written(self, statements: Sequence[QueryJob]) -> int | None:
        """Count the rows of the one table that was built, or else those that DML changed."""
        match list(resources.tables_built(statements)):
            case []:
                return resources.rows_changed(statements)
            case [table]:
                size: int | None = self._client.get_table(table, **_POLL_OPTIONS).num_rows
                # Never 0 for a script that changed rows, or resuming would run it again.
                return size or resources.rows_changed(statements) or size
        return None


def _columns(schema: Iterable[SchemaField]) -> tuple[Column, ...]:
    return tuple(bigquery_tables.as_column(field.to_api_repr()) for field in schema)


@contextmanager
def _ignore_not_found() -> Iterator[None]:
    """Ignore only BigQuery's own 404. A table wrongly taken as absent would be rebuilt."""
    try:
        yield
    except NotFound as failure:
        reply = error_reply_of(failure)
        if not reply or reply.reason != "notFound":
            raise


def _message_matches(failure: Exception, pattern: str) -> bool:
    reply = error_reply_of(failure)
    return bool(reply and re.match(pattern, reply.message, re.IGNORECASE))
