"""What the BigQuery adapter assumes, especially the wording of BigQuery's errors."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from secrets import token_hex

from google.cloud.bigquery import Client, QueryJobConfig

from infra.live.verdicts import NotChecked, Untrue, eventually, expect
from sqlbaton.engine.ports import Fault, Job, JobError, JobExists, JobRef, JobRequest, Rejected
from sqlbaton.gcp.bigquery import BigQueryWarehouse
from sqlbaton.gcp.connection import connect
from sqlbaton.gcp.services import BIGQUERY
from sqlbaton_compiler.model.graph import Target

# Reads no table, so it is free on demand. Whoever starts it also stops it.
_ENDLESS = """
    SELECT MAX(a * b + c) FROM UNNEST(GENERATE_ARRAY(1, 100000)) a,
      UNNEST(GENERATE_ARRAY(1, 100000)) b, UNNEST(GENERATE_ARRAY(1, 100000)) c
"""
_NEEDS_RESERVATION = "Give --reservation."


@dataclass(frozen=True)
class Scratch:
    """A dataset of the checks' own."""

    warehouse: BigQueryWarehouse
    client: Client
    location: str
    dataset: str
    reservation: str | None
    patience_seconds: float

    def ref(self, location: str = "") -> JobRef:
        return JobRef(self.client.project, location or self.location, f"check_{token_hex(8)}")

    def name(self) -> str:
        return Target(self.client.project, self.dataset, f"t_{token_hex(4)}").sql

    def table(self, options: str = "") -> str:
        name = self.name()
        self.succeed(f"CREATE TABLE {name} {options} AS SELECT 1 AS n, DATE '2026-01-01' AS day")
        return name

    def finished(self, ref: JobRef) -> Job:
        def look() -> Job | None:
            job = self.warehouse.job(ref, wait_seconds=2)
            return job if job and job.ended_at else None

        try:
            return eventually(look, self.patience_seconds, f"the job {ref.id}")
        finally:
            self.warehouse.cancel(ref)

    def run(self, sql: str, reservation: str | None = None, location: str = "") -> Job:
        self.warehouse.submit(JobRequest(ref := self.ref(location), sql, reservation))
        return self.finished(ref)

    def succeed(self, sql: str, reservation: str | None = None) -> Job:
        job = self.run(sql, reservation)
        expect(job.error is None, job.error)
        return job

    def error(
        self, sql: str, reservation: str | None = None, location: str = ""
    ) -> JobError | None:
        """Return the error, whether BigQuery refuses the request or fails the job."""
        try:
            return self.run(sql, reservation, location).error
        except Rejected as rejection:
            return JobError(Fault.PERMANENT, rejection.as_prose())


@contextmanager
def scratch_dataset(
    project: str, location: str, reservation: str | None, patience_seconds: float
) -> Iterator[Scratch]:
    warehouse, connection = BigQueryWarehouse(project, location), connect(BIGQUERY)
    dataset = f"sqlbaton_check_{token_hex(8)}"
    client = Client(project, connection.credentials, client_options=connection.options)
    warehouse.ensure_dataset(Target(project, dataset, ""), location)
    try:
        yield Scratch(warehouse, client, location, dataset, reservation, patience_seconds)
    finally:
        client.delete_dataset(dataset, delete_contents=True)
        client.close()  # type: ignore[no-untyped-call]


def used_id(scratch: Scratch) -> None:
    """A job id works once in a project and location."""
    request = JobRequest(scratch.ref(), "SELECT 1")
    scratch.warehouse.submit(request)
    try:
        scratch.warehouse.submit(request)
    except JobExists:
        return
    raise Untrue("The second insert was accepted.")


def absence(scratch: Scratch) -> None:
    """A missing job, table or dataset is reported with the reason notFound."""
    expect(scratch.warehouse.job(scratch.ref()) is None, "A job was found.")
    for dataset in (scratch.dataset, f"{scratch.dataset}_missing"):
        expect(scratch.warehouse.describe(Target("", dataset, "missing")) is None, dataset)


def existing_table(scratch: Scratch) -> str:
    """A table that exists ("Already Exists: Table") is not taken for a job that exists."""
    return _failure(scratch.error(f"CREATE TABLE {scratch.table()} (n INT64)"), Fault.PERMANENT)


def wrong_location(scratch: Scratch) -> str:
    """A dataset elsewhere ("was not found in location") gets its advice."""
    elsewhere = "US" if scratch.location.upper() == "EU" else "EU"
    error = scratch.error(f"SELECT n FROM {scratch.table()}", location=elsewhere)
    return _failure(error, Fault.PERMANENT, "defaultLocation")


def cancelled(scratch: Scratch) -> str:
    """A cancelled job ends with the reason stopped."""
    scratch.warehouse.submit(JobRequest(ref := scratch.ref(), _ENDLESS))

    def cancel() -> JobError | None:
        scratch.warehouse.cancel(ref)
        job = scratch.warehouse.job(ref)
        return job.error if job else None

    return _failure(eventually(cancel, scratch.patience_seconds, "it to stop"), Fault.STOPPED)


def timed_out(scratch: Scratch) -> str:
    """A job that runs out of time ("timed out") is not taken for a cancelled one."""
    ref, config = scratch.ref(), QueryJobConfig(job_timeout_ms=1000)
    scratch.client.query(_ENDLESS, config, ref.id, location=ref.location, job_retry=None)
    return _failure(scratch.finished(ref).error, Fault.PERMANENT)


def concurrent_update(scratch: Scratch) -> str:
    """Colliding transactions ("due to concurrent update") may be tried again."""
    update = f"UPDATE {scratch.table()} SET n = n + 1 WHERE TRUE;"
    return _collision(scratch, f"BEGIN TRANSACTION; {update * 3} COMMIT TRANSACTION;", copies=4)


def queued_updates(scratch: Scratch) -> str:
    """A full queue ("Too many DML statements outstanding") or a rate limit may be tried again."""
    return _collision(scratch, f"UPDATE {scratch.table()} SET n = n + 1 WHERE TRUE", copies=40)


def script_rows(scratch: Scratch) -> str:
    """A script's statements are listed, and its temporary tables are in a _script dataset."""
    sql = f"""
        CREATE TEMP TABLE staged AS SELECT n FROM UNNEST([1, 2, 3]) AS n;
        INSERT INTO {scratch.table()} (n) SELECT n FROM staged WHERE n > 1;
    """
    rows = scratch.succeed(sql).rows_written
    return expect(rows == 2, f"{rows} rows were counted as written.")


def table_to_view(scratch: Scratch) -> str:
    """A view cannot replace a table, which is why the table is dropped first."""
    error = scratch.error(f"CREATE OR REPLACE VIEW {scratch.table()} AS SELECT 1 AS n")
    return _failure(error, Fault.PERMANENT)


def required_filter(scratch: Scratch) -> None:
    """The condition of our MERGE satisfies a required partition filter."""
    table = scratch.table("PARTITION BY day OPTIONS (require_partition_filter = TRUE)")
    scratch.succeed(f"""
        MERGE {table} AS t USING (SELECT 1 AS n) AS s
        ON (t.n = s.n OR (t.n IS NULL AND s.n IS NULL)) AND (t.day IS NULL OR t.day IS NOT NULL)
        WHEN MATCHED THEN UPDATE SET n = s.n
    """)


def modification_times(scratch: Scratch) -> None:
    """Each write moves a table's time at once, to no later than its job's end. Reuse needs both."""
    table, times = Target(scratch.client.project, scratch.dataset, f"t_{token_hex(4)}"), set()
    for write in (
        "CREATE TABLE {} AS SELECT 1 AS n",
        "UPDATE {} SET n = 2 WHERE TRUE",
        "CREATE OR REPLACE TABLE {} AS SELECT 1 AS n",
        "TRUNCATE TABLE {}",
    ):
        ended_at = scratch.succeed(write.format(table.sql)).ended_at
        found = scratch.warehouse.describe(table)
        modified_at = found.modified_at if found else None
        if not (modified_at and ended_at) or modified_at in times or modified_at > ended_at:
            raise Untrue(f"{write.format('t')} ended at {ended_at}, and left {modified_at}.")
        times.add(modified_at)


def missing_reservation(scratch: Scratch) -> str:
    """A job that is refused its reservation gets its advice."""
    missing = f"projects/{scratch.client.project}/locations/{scratch.location}/reservations/missing"
    error = scratch.error(f"SELECT n FROM {scratch.table()}", missing)
    return _failure(error, Fault.PERMANENT, "bigquery.reservations.use")


def on_demand(scratch: Scratch) -> str:
    """The reservation `none` runs on demand, or is refused with advice."""
    error = scratch.error(f"SELECT n FROM {scratch.table()}", "none")
    return _failure(error, Fault.PERMANENT, "ALLOW_ANY_OVERRIDE") if error else "It ran."


def inherited_reservation(scratch: Scratch) -> str:
    """A statement runs in the job's reservation, and so do the statements of a script."""
    if not scratch.reservation:
        raise NotChecked(_NEEDS_RESERVATION)
    insert = f"INSERT INTO {scratch.table()} (n) VALUES (2);"
    used = {scratch.succeed(sql, scratch.reservation).reservation for sql in (insert, insert * 2)}
    return expect(used == {scratch.reservation}, used)


def overridden_reservation(scratch: Scratch) -> str:
    """SET @@reservation in a script beats the job's reservation."""
    if not scratch.reservation:
        raise NotChecked(_NEEDS_RESERVATION)
    insert = f"INSERT INTO {scratch.table()} (n) VALUES (2);"
    if scratch.error(insert, "none"):
        raise NotChecked("The project allows no job to run on demand.")
    used = scratch.succeed(f"SET @@reservation = '{scratch.reservation}'; {insert}", "none")
    return expect(used.reservation == scratch.reservation, used.reservation)


def quotas(_scratch: Scratch) -> None:
    """A short-term quota's error says "concurrent", "queued", "per second" or "per minute"."""
    raise NotChecked("Exhausting a project's quota would stop its other work.")


def _failure(error: JobError | None, fault: Fault, advice: str = "") -> str:
    if error is None:
        raise Untrue("The job succeeded.")
    return expect(error.fault is fault and advice in error.message, error.message)


def _collision(scratch: Scratch, sql: str, copies: int) -> str:
    with ThreadPoolExecutor(copies) as pool:
        errors = {error for error in pool.map(scratch.error, [sql] * copies) if error}
    if not errors:
        raise NotChecked("The jobs did not collide this time.")
    return min(_failure(error, Fault.TRANSIENT) for error in errors)


CHECKS = (
    used_id,
    absence,
    existing_table,
    wrong_location,
    cancelled,
    timed_out,
    concurrent_update,
    queued_updates,
    script_rows,
    table_to_view,
    required_filter,
    modification_times,
    missing_reservation,
    on_demand,
    inherited_reservation,
    overridden_reservation,
    quotas,
)
