import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import duckdb
import pytest

from sqlbaton.engine.ports import Fault, JobExists, JobRef, JobRequest, Notes
from sqlbaton.engine.state import keys
from sqlbaton.local.warehouse import adapter, database
from sqlbaton.local.workspace import Workspace
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import Target
from tests.local.warehouse.conftest import opened
from tests.support.contracts.warehouse import error_of, finished, new_ref, rows_of

MANY = "UNNEST(GENERATE_ARRAY(1, 100000))"
ENDLESS_QUERY = f"SELECT SUM(a ^ b ^ c) AS n FROM {MANY} AS a, {MANY} AS b, {MANY} AS c"
ROOT = Path(__file__).parents[3]


def started(warehouse, sql):
    ref = new_ref()
    warehouse.submit(JobRequest(ref, sql))
    return ref


def wait_for_table(warehouse, name, ref):
    while warehouse.describe(Target("proj", "ds", name)) is None:
        assert warehouse.job(ref, wait_seconds=0.01).ended_at is None


def other_process(folder, code, **environment):
    """Run code that has the warehouse open, until it prints a line."""
    opening = f"from {__name__} import *\nwarehouse = opened(Path({str(folder)!r}))"
    return subprocess.Popen(
        [sys.executable, "-c", f"{opening}\n{code}\ninput()"],
        cwd=ROOT,
        env=os.environ | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize(
    "endless",
    [
        ENDLESS_QUERY,
        f"CREATE TABLE ds.t AS {ENDLESS_QUERY}",
        "LOOP END LOOP",
        "LOOP BEGIN SELECT 1; EXCEPTION WHEN ERROR THEN END; END LOOP",
        f"BEGIN TRANSACTION; DELETE ds.begun WHERE TRUE; {ENDLESS_QUERY}",
    ],
)
def test_cancelling_stops_a_job_and_undoes_its_statement(warehouse, endless):
    ref = started(warehouse, f"CREATE TABLE ds.begun AS SELECT 1 AS n; {endless}")
    wait_for_table(warehouse, "begun", ref)

    warehouse.cancel(ref)

    assert finished(warehouse, ref).error.fault is Fault.STOPPED
    assert warehouse.describe(Target("proj", "ds", "t")) is None
    assert rows_of(warehouse, "UPDATE ds.begun SET n = 2 WHERE TRUE; SELECT n FROM ds.begun") == [
        {"n": 2}
    ]


def test_a_long_job_holds_up_no_other_and_ends_with_the_warehouse(tmp_path):
    with opened(tmp_path) as warehouse:
        long = started(warehouse, f"CREATE TABLE ds.t AS {ENDLESS_QUERY}")
        same_table = started(warehouse, f"CREATE TABLE ds.t AS {ENDLESS_QUERY}")

        rows_of(warehouse, "CREATE TABLE ds.other AS SELECT 1 AS n")

    assert {warehouse.job(ref).error.fault for ref in (long, same_table)} == {Fault.STOPPED}


def test_jobs_that_write_one_table_at_once_all_succeed(warehouse):
    rows_of(warehouse, "CREATE TABLE ds.t AS SELECT 0 AS n; CREATE VIEW ds.v AS SELECT * FROM ds.t")
    add = "UPDATE ds.t SET n = n + 1 WHERE TRUE"
    statements = [
        add,
        f"BEGIN TRANSACTION; {add}; COMMIT",
        "CREATE OR REPLACE TABLE ds.t AS SELECT n + 1 AS n FROM ds.t",
        "CREATE OR REPLACE TABLE ds.copy AS SELECT * FROM ds.v",
        "CREATE TABLE IF NOT EXISTS ds.once (n INT64)",
    ]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda sql: rows_of(warehouse, sql), statements * 10))

    assert rows_of(warehouse, "SELECT n FROM ds.t") == [{"n": 30}]


def test_a_job_reports_the_rows_it_wrote_and_no_cost(warehouse):
    sql = "CREATE TABLE ds.t AS SELECT 1 AS n; INSERT ds.t VALUES (2), (3)"

    job = finished(warehouse, started(warehouse, sql))

    assert (job.rows_written, job.bytes_billed, job.slot_ms, job.reservation) == (
        3,
        None,
        None,
        None,
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_table_is_described_with_the_rows_that_it_has(warehouse, seed):
    rng, table = Random(seed), Target("proj", "ds", "t")
    changes = [
        "CREATE OR REPLACE TABLE ds.t AS {rows}",
        "CREATE OR REPLACE TABLE ds.t (n INT64 NOT NULL) AS {rows}",
        "CREATE OR REPLACE TABLE ds.t AS {rows}; INSERT ds.t {rows}",
        "CREATE OR REPLACE TABLE ds.u AS {rows}; DROP TABLE ds.t; ALTER TABLE ds.u RENAME TO t",
        "CREATE TEMP TABLE t AS {rows}",
        "BEGIN TRANSACTION; INSERT ds.t {rows}; COMMIT",
        "DELETE ds.t WHERE n = 1",
    ]
    for step in range(20):
        rows = f"SELECT n FROM UNNEST(GENERATE_ARRAY(1, {rng.randrange(4)})) AS n"
        rows_of(warehouse, (rng.choice(changes) if step else changes[0]).format(rows=rows))
        if rng.random() < 0.5:
            warehouse.annotate(Notes(table, description=str(step)))

        assert warehouse.describe(table).row_count == len(rows_of(warehouse, "SELECT n FROM ds.t"))


def test_a_job_that_wrote_nothing_is_still_known_after_the_warehouse_closes(tmp_path):
    with opened(tmp_path) as warehouse:
        finished(warehouse, ref := started(warehouse, "SELECT 7 AS n"))

    with opened(tmp_path) as warehouse:
        assert list(warehouse.rows(ref)) == [{"n": 7}]


def test_after_a_kill_the_warehouse_says_what_landed(tmp_path):
    code = """
jobs = {
    "done": "CREATE TABLE ds.a AS SELECT 1 AS n; SELECT COUNT(*) AS n FROM ds.a",
    "failed": "INSERT ds.a VALUES (2); SELECT 1 / 0",
    "idle": "DROP TABLE IF EXISTS ds.absent",
    "read": "SELECT 7 AS n",
    "wrong": "SELECT oops",
    "unwritten": "CREATE TABLE ds.never AS " + ENDLESS_QUERY,
    "partial": "CREATE TABLE ds.b (n INT64); LOOP END LOOP",
}
for name, sql in jobs.items():
    ref = JobRef("", "", name)
    warehouse.submit(JobRequest(ref, sql, labels={"name": name}))
    warehouse.job(ref, wait_seconds=60 * (name not in ("unwritten", "partial")))
wait_for_table(warehouse, "b", ref)
print(flush=True)
"""
    with other_process(tmp_path, code) as process:
        process.stdout.readline()
        with pytest.raises(UserError, match="in use by another process"):
            opened(tmp_path)
        process.kill()

    with opened(tmp_path) as warehouse:
        done, failed, unwritten, partial = (
            JobRef("", "", name) for name in ("done", "failed", "unwritten", "partial")
        )
        assert (warehouse.job(done).error, warehouse.job(done).labels) == (None, {"name": "done"})
        assert list(warehouse.rows(done)) == [{"n": 1}]
        assert "division by zero" in warehouse.job(failed).error.message
        assert "may be partly applied" in warehouse.job(partial).error.message
        assert warehouse.job(unwritten) is None
        assert warehouse.job(JobRef("", "", "idle")).error is None
        assert list(warehouse.rows(JobRef("", "", "read"))) == [{"n": 7}]
        assert "oops" in warehouse.job(JobRef("", "", "wrong")).error.message
        assert rows_of(warehouse, "SELECT COUNT(*) AS n FROM ds.a") == [{"n": 2}]
        with pytest.raises(JobExists):
            warehouse.submit(JobRequest(done, "SELECT 1"))


def test_old_jobs_are_forgotten_and_tables_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_ROWS_BEFORE_COMPACTING", 3)
    for module in (adapter, database):
        monkeypatch.setattr(module, "JOBS_KEPT", 4)
    with opened(tmp_path) as warehouse:
        rows_of(warehouse, "CREATE TABLE ds.t (n INT64)")
        refs = [new_ref() for _ in range(20)]
        for ref in refs:
            warehouse.submit(JobRequest(ref, "INSERT ds.t VALUES (1)"))
            finished(warehouse, ref)

    with opened(tmp_path) as warehouse:
        assert [ref for ref in refs if warehouse.job(ref)] == refs[-4:]
        assert rows_of(warehouse, "SELECT COUNT(*) AS n FROM ds.t") == [{"n": 20}]
    with duckdb.connect(tmp_path / "warehouse.duckdb") as file:
        assert len(file.execute("FROM sqlbaton.journal").fetchall()) < 6


def test_a_tiny_table_takes_little_of_the_disk(tmp_path):
    with opened(tmp_path) as warehouse:
        rows_of(warehouse, "".join(f"CREATE TABLE ds.t{n} AS SELECT {n} AS n;" for n in range(40)))

    assert (tmp_path / "warehouse.duckdb").stat().st_size < 40 * 75_000


def test_no_job_of_an_unfinished_run_is_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_ROWS_BEFORE_COMPACTING", 3)
    for module in (adapter, database):
        monkeypatch.setattr(module, "JOBS_KEPT", 4)
    workspace, first = Workspace(tmp_path), new_ref()
    with workspace.store() as store, workspace.warehouse("duckdb", "proj", "US") as warehouse:
        store.write(keys.active("Slow").path, b"")
        warehouse.submit(JobRequest(first, "SELECT 1", labels={"sqlbaton_run": "slow"}))
        finished(warehouse, first)
        for _ in range(20):
            rows_of(warehouse, "SELECT 1")
        assert warehouse.job(first)

    with workspace.store() as store, workspace.warehouse("duckdb", "proj", "US") as warehouse:
        assert warehouse.job(first)
        store.delete(keys.active("Slow").path)
    with workspace.warehouse("duckdb", "proj", "US") as warehouse:
        assert warehouse.job(first) is None


def test_a_file_of_a_newer_format_is_refused(tmp_path):
    opened(tmp_path).close()
    with duckdb.connect(tmp_path / "warehouse.duckdb") as file:
        file.execute("UPDATE sqlbaton.format SET version = version + 1")

    with pytest.raises(UserError, match="Upgrade SQLBaton"):
        opened(tmp_path)


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    (tmp_path / "warehouse.duckdb").write_text("notes")

    with pytest.raises(UserError, match="Cannot open the local warehouse"):
        opened(tmp_path)

    assert (tmp_path / "warehouse.duckdb").read_text() == "notes"


def test_results_are_in_utc_whatever_the_machines_zone(tmp_path):
    sql = "SELECT TIMESTAMP(DATE '2026-01-02'), DATE(TIMESTAMP '2026-01-02 23:00:00')"
    code = f"print(*rows_of(warehouse, {sql!r})[0].values(), flush=True)"

    with other_process(tmp_path, code, TZ="Asia/Tokyo") as process:
        printed = process.communicate("\n")[0]

    assert printed == "2026-01-02 00:00:00+00:00 2026-01-02\n"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_csv('{file}')",
        "SELECT * FROM `{file}`",
        "SELECT * FROM '{file}'",
        "SELECT (SELECT content FROM read_text('{file}'))",
        "COPY (SELECT 1) TO '{file}'",
        "ATTACH '{file}'",
        "SELECT * FROM sqlbaton.journal",
    ],
)
def test_sql_cannot_reach_files_through_duckdb(warehouse, tmp_path, sql):
    file = tmp_path / "private.csv"
    file.write_text("n\nsecret\n")

    message = error_of(warehouse, sql.format(file=file))

    assert "secret" not in message
    assert "fault in SQLBaton" not in message
    assert file.read_text() == "n\nsecret\n"
