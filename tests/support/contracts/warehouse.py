"""What every warehouse promises. Subclass with a `warehouse` fixture for the project `proj`."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import uuid4

import pytest

from sqlbaton.engine.ports import Column, Fault, JobExists, JobRef, JobRequest, Notes, Rejected
from sqlbaton_compiler.model.graph import ColumnDoc, Target
from sqlbaton_compiler.sql.partitions import Partitioning


def new_ref():
    return JobRef("proj", "US", f"test_{uuid4().hex}")


def finished(warehouse, ref):
    for _ in range(12):
        job = warehouse.job(ref, wait_seconds=5)
        if job and job.ended_at:
            return job
    raise AssertionError(f"{ref} did not finish")


def rows_of(warehouse, sql):
    """Run SQL that must succeed, and return its rows."""
    ref = new_ref()
    warehouse.submit(JobRequest(ref, sql))
    assert finished(warehouse, ref).error is None
    return list(warehouse.rows(ref))


def error_of(warehouse, sql):
    """Run SQL that must fail for good, and return the message."""
    ref = new_ref()
    try:
        warehouse.submit(JobRequest(ref, sql))
    except Rejected as rejection:
        return str(rejection)
    error = finished(warehouse, ref).error
    assert error.fault is Fault.PERMANENT
    return error.message


class WarehouseContract:
    @pytest.fixture
    def table(self, warehouse):
        """A target that does not exist yet, in a dataset that does."""
        target = Target("proj", f"ds_{uuid4().hex}", "t")
        warehouse.ensure_dataset(target, "US")
        return target

    def test_a_dataset_lists_its_relations_with_their_labels(self, warehouse, table):
        view = Target("proj", table.schema, "v")
        rows_of(
            warehouse, f"CREATE TABLE {table.sql} OPTIONS (labels = [('a', 'b')]) AS SELECT 1 n"
        )
        rows_of(warehouse, f"CREATE VIEW {view.sql} AS SELECT 1 AS n")

        assert table.schema in warehouse.datasets("proj")
        assert sorted(warehouse.tables(table)) == [(table, "table", {"a": "b"}), (view, "view", {})]
        assert not warehouse.tables(Target("proj", "absent", ""))

    def test_rows_come_back_in_bigquerys_types(self, warehouse):
        sql = """
            SELECT 1 AS i, 1.5 AS f, NUMERIC '2.25' AS n, 'é' AS s, b'ab' AS b, TRUE AS yes,
              CAST(NULL AS STRING) AS nothing, DATE '2026-01-02' AS d,
              TIMESTAMP '2026-01-02 03:04:05+00' AS ts, [1, 2] AS a, STRUCT(1 AS x) AS r
        """

        assert rows_of(warehouse, sql) == [
            {
                "i": 1,
                "f": 1.5,
                "n": Decimal("2.25"),
                "s": "é",
                "b": b"ab",
                "yes": True,
                "nothing": None,
                "d": date(2026, 1, 2),
                "ts": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
                "a": [1, 2],
                "r": {"x": 1},
            }
        ]

    def test_a_job_id_runs_once_however_many_submit_it(self, warehouse, table):
        rows_of(warehouse, f"CREATE TABLE {table.sql} (n INT64)")
        request = JobRequest(new_ref(), f"INSERT INTO {table.sql} (n) VALUES (1)")

        def submit(_):
            try:
                warehouse.submit(request)
            except JobExists:
                return False
            return True

        with ThreadPoolExecutor(4) as pool:
            accepted = list(pool.map(submit, range(4)))
        finished(warehouse, request.ref)

        assert accepted.count(True) == 1
        assert not submit(None)
        assert rows_of(warehouse, f"SELECT n FROM {table.sql}") == [{"n": 1}]

    def test_a_fence_keeps_other_sql_from_its_id(self, warehouse, table):
        ref = new_ref()
        warehouse.submit(JobRequest(ref, "SELECT 1", labels={"sqlbaton_fence": "cancelled"}))

        with pytest.raises(JobExists):
            warehouse.submit(JobRequest(ref, f"CREATE TABLE {table.sql} AS SELECT 1 AS n"))

        assert finished(warehouse, ref).labels["sqlbaton_fence"] == "cancelled"
        assert warehouse.describe(table) is None

    def test_an_unknown_job_is_not_visible_and_cancelling_it_is_harmless(self, warehouse):
        ref = new_ref()

        warehouse.cancel(ref)

        assert warehouse.job(ref) is None

    def test_cancelling_a_finished_job_leaves_it_successful(self, warehouse):
        ref = new_ref()
        warehouse.submit(JobRequest(ref, "SELECT 1"))
        job = finished(warehouse, ref)

        warehouse.cancel(ref)

        assert warehouse.job(ref).error is None
        assert job.created_at <= job.ended_at

    def test_faulty_sql_fails_for_good_and_says_why(self, warehouse, table):
        assert "absent_table" in error_of(warehouse, f"SELECT 1 FROM {table.schema}.absent_table")

    def test_a_failed_replacement_keeps_the_old_rows(self, warehouse, table):
        rows_of(warehouse, f"CREATE TABLE {table.sql} AS SELECT 1 AS n")

        error_of(warehouse, f"CREATE OR REPLACE TABLE {table.sql} AS SELECT nonsense AS n")

        assert rows_of(warehouse, f"SELECT n FROM {table.sql}") == [{"n": 1}]

    def test_a_script_shares_variables_and_gives_its_last_result(self, warehouse):
        sql = "DECLARE a INT64 DEFAULT 1;\nSET a = a + 2;\nSELECT a AS n"

        assert rows_of(warehouse, sql) == [{"n": 3}]

    def test_tables_and_views_are_described(self, warehouse, table):
        view = Target(table.database, table.schema, "v")
        rows_of(warehouse, f"CREATE TABLE {table.sql} AS SELECT 1 AS `order`, ['a'] AS Tags")
        rows_of(warehouse, f"CREATE VIEW {view.sql} AS SELECT `order` FROM {table.sql}")

        assert warehouse.describe(table).type == "table"
        assert warehouse.describe(table).columns == (
            Column("order", "INT64"),
            Column("Tags", "STRING", repeated=True),
        )
        assert warehouse.describe(view).type == "view"

    def test_each_write_moves_a_tables_time_and_a_read_does_not(self, warehouse, table):
        seen = []
        for sql in [
            f"CREATE TABLE {table.sql} (n INT64)",
            f"INSERT INTO {table.sql} (n) VALUES (1), (2)",
            f"UPDATE {table.sql} SET n = 3 WHERE n = 1",
            f"DELETE FROM {table.sql} WHERE n = 2",
        ]:
            rows_of(warehouse, sql)
            seen.append(warehouse.describe(table))
        rows_of(warehouse, f"SELECT n FROM {table.sql}")

        times = [each.modified_at for each in seen]
        assert times == sorted(set(times))
        assert [each.row_count for each in seen[:2]] == [0, 2]  # The emulator counts deleted rows.
        assert warehouse.describe(table) == seen[-1]
        assert not seen[-1].has_streaming_buffer

    def test_a_table_in_an_absent_dataset_is_absent(self, warehouse):
        assert warehouse.describe(Target("proj", "absent", "t")) is None

    def test_ensuring_a_dataset_again_keeps_its_tables(self, warehouse, table):
        rows_of(warehouse, f"CREATE TABLE {table.sql} AS SELECT 1 AS n")

        warehouse.ensure_dataset(table, "US")

        assert warehouse.describe(table) is not None

    def test_a_tables_layout_is_described(self, warehouse, table):
        layout = "PARTITION BY DATE_TRUNC(d, MONTH) CLUSTER BY n"
        rows_of(
            warehouse, f"CREATE TABLE {table.sql} {layout} AS SELECT CURRENT_DATE() AS d, 1 AS n"
        )

        described = warehouse.describe(table)

        assert Partitioning.parse(described.partition_by) == Partitioning("d", "MONTH")
        assert described.cluster_by == ("n",)

    def test_clustering_changes_in_place(self, warehouse, table):
        rows_of(warehouse, f"CREATE TABLE {table.sql} CLUSTER BY a AS SELECT 1 AS a, 2 AS b")

        for clustering, expected in [(None, ("a",)), (("b", "a"), ("b", "a")), ((), ())]:
            warehouse.annotate(Notes(table, cluster_by=clustering))
            assert warehouse.describe(table).cluster_by == expected

    def test_a_result_without_rows_has_its_columns(self, warehouse):
        ref = new_ref()
        sql = "DECLARE n DEFAULT 1; SELECT n AS a, [STRUCT('x' AS c)] AS b LIMIT 0"
        warehouse.submit(JobRequest(ref, sql))
        finished(warehouse, ref)

        assert warehouse.columns(ref) == (
            Column("a", "INT64"),
            Column("b", "STRUCT", (Column("c", "STRING"),), repeated=True),
        )

    def test_a_routine_gives_its_sql(self, warehouse, table):
        assert warehouse.describe_routine(table) is None

        rows_of(warehouse, f"CREATE FUNCTION {table.sql}(n INT64) AS (n + 41)")

        assert "n + 41" in warehouse.describe_routine(table).sql

    def test_a_routine_is_described_with_its_parameters_and_types(self, warehouse, table):
        assert warehouse.describe_routine(table) is None
        seen = []
        for kind in ("INT64", "FLOAT64"):
            rows_of(warehouse, f"CREATE OR REPLACE FUNCTION {table.sql}(n {kind}) AS (n + 41)")
            seen.append(warehouse.describe_routine(table))

        first, second = seen
        assert (first.kind, first.parameters, first.sql) == ("FUNCTION", ("n",), second.sql)
        assert first.types != second.types
        assert first.modified_at < second.modified_at

    def test_an_ordinary_table_is_an_input_with_no_hidden_rows(self, warehouse, table):
        assert warehouse.describe_input(table) is None

        rows_of(warehouse, f"CREATE TABLE {table.sql} AS SELECT 1 AS n")

        assert warehouse.describe_input(table) == warehouse.describe(table)
        assert not warehouse.may_hide_rows(table)

    def test_notes_tell_how_they_moved_a_tables_time(self, warehouse, table):
        rows_of(warehouse, f"CREATE TABLE {table.sql} AS SELECT 1 AS n")
        before = warehouse.describe(table).modified_at

        patch = warehouse.annotate(Notes(table, "New"))

        assert patch == (before, warehouse.describe(table).modified_at)
        assert warehouse.annotate(Notes(table, "New")) is None

    def test_the_day_begins_at_midnight_in_utc_by_default(self, warehouse):
        earlier = datetime.now(UTC).date()

        midnight = warehouse.midnight("proj", "US")

        assert midnight.timetz() == time(tzinfo=UTC)
        assert earlier <= midnight.date() <= datetime.now(UTC).date()

    def test_a_new_table_has_a_dataset_and_no_grants(self, warehouse, table):
        rows_of(warehouse, f"CREATE TABLE {table.sql} AS SELECT 1 AS n")

        assert warehouse.has_dataset(table)
        assert not warehouse.grants(table)

    def test_notes_add_to_what_a_table_says_of_itself(self, warehouse, table):
        options = "OPTIONS (description = 'Old', labels = [('kept', 'a')])"
        rows_of(
            warehouse, f"CREATE TABLE {table.sql} {options} AS SELECT 1 AS n, STRUCT(2 AS x) AS r"
        )
        tag = "projects/proj/locations/us/taxonomies/1/policyTags/2"
        docs = (ColumnDoc(("n",), "It's n."), ColumnDoc(("r", "x"), "Nested.", (tag,)))

        warehouse.annotate(
            Notes(table, "New", {"added": "b"}, (*docs, ColumnDoc(("absent",), "?")))
        )
        warehouse.annotate(Notes(table))
        warehouse.annotate(Notes(Target("proj", table.schema, "absent"), "Nothing to describe"))

        described = warehouse.describe(table)
        assert (described.description, described.labels) == ("New", {"kept": "a", "added": "b"})
        assert described.docs == docs

    @pytest.mark.parametrize("project", ["", "proj."])
    def test_a_bare_name_is_found_in_the_default_dataset(self, warehouse, table, project):
        rows_of(warehouse, f"CREATE TABLE {table.sql} AS SELECT 1 AS n")
        request = JobRequest(new_ref(), "SELECT n FROM t", default_dataset=project + table.schema)

        warehouse.submit(request)

        assert finished(warehouse, request.ref).error is None

    def test_an_estimate_changes_nothing(self, warehouse, table):
        warehouse.estimate(JobRequest(new_ref(), f"CREATE TABLE {table.sql} AS SELECT 1 AS n"))

        assert warehouse.describe(table) is None
