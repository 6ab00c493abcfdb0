"""What real projects use, and no single expression shows."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from sqlbaton.local.warehouse.natives import javascript
from tests.local.warehouse.conftest import opened
from tests.local.warehouse.test_tables import table
from tests.support.contracts.warehouse import error_of, rows_of
from tests.support.projects import sqlx


def js(parameters, returns, code):
    return f'CREATE TEMP FUNCTION f({parameters}) RETURNS {returns} LANGUAGE js AS r"""{code}""";'


class TestJavaScript:
    def test_a_function_lasts_and_is_called_for_each_row(self, warehouse):
        rows_of(
            warehouse,
            "CREATE FUNCTION ds.shout(s STRING) RETURNS STRING "
            'LANGUAGE js AS "return s?.toUpperCase();"',
        )

        sql = "SELECT ds.shout(s) FROM UNNEST(['tea', NULL, '\"); 1 //']) AS s"
        assert table(warehouse, sql) == [("TEA",), (None,), ('"); 1 //',)]

    def test_a_promise_is_waited_for(self, shared):
        code = "return (async () => { if (await x) return {a: 'kept'}; throw Error('broken'); })()"
        definition = js("x BOOL", "STRUCT<a STRING>", code)

        assert table(shared, definition + "SELECT f(TRUE).a") == [("kept",)]
        assert "Error: broken" in error_of(shared, definition + "SELECT f(FALSE)")

    def test_half_a_character_becomes_the_replacement_character(self, shared):
        sql = js("s STRING", "STRING", "return s.slice(0, 1)") + "SELECT f('😀')"

        assert table(shared, sql) == [("\ufffd",)]

    def test_values_of_each_type_go_there_and_back(self, shared):
        type = "STRUCT<n INT64, x FLOAT64, d DATE, t TIMESTAMP, b BYTES, j JSON, m NUMERIC,"
        type += " a ARRAY<BOOL>>"
        given = """(9007199254740993, CAST('-inf' AS FLOAT64), '2026-01-02',
            '2026-01-02 03:04:05.678009', b'\\xff', JSON '{"k": [1]}', 1.5, [TRUE])"""
        sql = js(f"v {type}", type, "return v") + f"SELECT f({given}).*"

        moment = datetime(2026, 1, 2, 3, 4, 5, 678_009, UTC)
        assert table(shared, sql) == [
            (
                2**53 + 1,
                float("-inf"),
                date(2026, 1, 2),
                moment,
                b"\xff",
                {"k": [1]},
                Decimal("1.5"),
                [True],
            )
        ]

    def test_values_have_the_forms_that_bigquery_gives_them(self, shared):
        code = "return [typeof n, typeof m, d.getUTCDate(), b, j.k, typeof require]"
        sql = js("n NUMERIC, m NUMERIC, d DATE, b BYTES, j JSON", "ARRAY<STRING>", code)
        sql += """SELECT f(1, 1.5, '2026-01-02', b'a', JSON '{"k": 7}')"""

        assert table(shared, sql) == [(["number", "string", "2", "YQ==", "7", "undefined"],)]

    def test_a_function_without_arguments_may_differ_from_row_to_row(self, shared):
        sql = js("", "FLOAT64", "return Math.random()")

        assert table(shared, sql + "SELECT COUNT(DISTINCT f()) FROM UNNEST([1, 2, 3])") == [(3,)]

    @pytest.mark.parametrize(
        ("code", "said"), [("throw Error('no')", "Error: no"), ("((", "Syntax")]
    )
    def test_a_fault_in_the_code_fails_the_query_unless_the_call_is_safe(self, shared, code, said):
        assert said in error_of(shared, js("", "INT64", code) + "SELECT f()")
        assert table(shared, js("", "INT64", code) + "SELECT SAFE.f()") == [(None,)]

    def test_an_endless_loop_is_stopped_and_no_handler_hides_that(self, shared, monkeypatch):
        monkeypatch.setattr(javascript, "TIME_LIMIT_SECONDS", 0.05)
        handled = "BEGIN SELECT f(); EXCEPTION WHEN ERROR THEN SELECT 1; END"

        assert "f ran for more than" in error_of(shared, js("", "INT64", "for (;;);") + handled)


class TestIngestionTime:
    @pytest.fixture(autouse=True)
    def _table(self, warehouse):
        rows_of(
            warehouse,
            """CREATE TABLE ds.t (n INT64) PARTITION BY _PARTITIONDATE;
            INSERT ds.t (_PARTITIONTIME, n) VALUES ('2025-01-02', 1), ('2025-01-03', 2);
            ALTER TABLE ds.t ADD COLUMN s STRING;
            INSERT ds.t VALUES (3, 'now')""",
        )

    def test_the_pseudocolumns_filter_rows_and_a_star_leaves_them_out(self, warehouse):
        assert rows_of(warehouse, "SELECT * FROM ds.t WHERE _PARTITIONDATE = '2025-01-03'") == [
            {"n": 2, "s": None}
        ]
        assert table(warehouse, "SELECT n FROM ds.t WHERE _PARTITIONDATE > '2025-02-01'") == [(3,)]

    def test_rows_can_be_moved_and_deleted_by_partition_and_a_copy_keeps_theirs(self, warehouse):
        sql = """UPDATE ds.t SET _PARTITIONTIME = '2025-01-02' WHERE n = 3;
            DELETE ds.t WHERE _PARTITIONDATE = '2025-01-03';
            CREATE TABLE ds.u COPY ds.t;
            SELECT table_name, partition_id, total_rows FROM ds.INFORMATION_SCHEMA.PARTITIONS"""

        assert sorted(table(warehouse, sql)) == [("t", "20250102", 2), ("u", "20250102", 2)]

    def test_a_time_within_a_partition_is_an_error(self, warehouse):
        sql = "INSERT ds.t (_PARTITIONTIME, n) VALUES ('2025-01-02 03:00:00', 1)"

        assert "start of a partition" in error_of(warehouse, sql)


def test_a_table_is_modified_when_a_change_of_its_rows_is_committed(tmp_path):
    def modified(warehouse):
        return table(warehouse, "SELECT last_modified_time FROM ds.INFORMATION_SCHEMA.PARTITIONS")

    with opened(tmp_path) as warehouse:
        rows_of(warehouse, "CREATE TABLE ds.t AS SELECT 1 AS n")
        created = modified(warehouse)
        rows_of(warehouse, "DELETE ds.t WHERE FALSE; BEGIN; INSERT ds.t VALUES (2); ROLLBACK")
        assert modified(warehouse) == created
        rows_of(warehouse, "INSERT ds.t VALUES (2)")
        [(inserted,)] = modified(warehouse)

    with opened(tmp_path) as warehouse:
        assert modified(warehouse) == [(inserted,)] > created
        summary = "SELECT table_id, row_count, last_modified_time FROM ds.__TABLES__"
        assert table(warehouse, summary) == [("t", 2, int(inserted.timestamp() * 1000))]


def test_a_handler_sees_the_message_the_statement_and_the_stack(warehouse):
    rows_of(warehouse, "CREATE PROCEDURE ds.load() BEGIN\n  RAISE USING MESSAGE = 'late';\nEND")
    sql = """BEGIN
      BEGIN CALL ds.load(); EXCEPTION WHEN ERROR THEN RAISE; END;
    EXCEPTION WHEN ERROR THEN SELECT @@error.*; END"""

    [error] = rows_of(warehouse, sql)

    assert error == {
        "message": "late",
        "statement_text": "RAISE USING MESSAGE = 'late'",
        "formatted_stack_trace": "At ds.load[2:3]\nAt [2:13]\n",
        "stack_trace": [
            {"line": 2, "column": 3, "filename": None, "location": "ds.load"},
            {"line": 2, "column": 13, "filename": None, "location": None},
        ],
    }


@pytest.mark.parametrize(
    ("use", "within"),
    [
        ("SELECT * FROM §ds.v", "view proj.ds.v"),
        ("SELECT 1 + §ds.f(1)", "function ds.f"),
        ("SELECT * FROM §ds.rows_of(1)", "function ds.rows_of"),
        ("§CALL ds.p()", "procedure ds.p"),
        ("§EXECUTE IMMEDIATE '\\n\\n\\nFROM ds.t'", "EXECUTE IMMEDIATE"),
    ],
)
def test_an_error_in_a_stored_definition_has_the_place_of_its_use(warehouse, use, within):
    rows_of(
        warehouse,
        """CREATE TABLE ds.t (n INT64);
        CREATE VIEW ds.v AS SELECT n FROM ds.t;
        CREATE FUNCTION ds.f(x INT64) AS ((SELECT MAX(n) FROM ds.t));
        CREATE TABLE FUNCTION ds.rows_of(x INT64) AS SELECT n FROM ds.t;
        CREATE PROCEDURE ds.p() BEGIN SELECT n FROM ds.t; END;
        DROP TABLE ds.t""",
    )

    message = error_of(warehouse, f"SELECT 'é';\r\n{use.replace('§', '')}")

    assert message.startswith(f"In {within}: Not found: Table proj.ds.t")
    assert message.endswith(f" at [2:{use.index('§') + 1}]")


def test_a_recursive_query_may_iterate_500_times_and_no_more(shared):
    sql = "WITH RECURSIVE r AS (SELECT 0 AS n UNION ALL SELECT n + 1 FROM r WHERE n < {}) "
    sql += "SELECT COUNT(*) FROM r"

    assert table(shared, sql.format(500)) == [(501,)]
    assert "maximum number of iterations: 500" in error_of(shared, sql.format(501))


def test_a_limit_does_not_end_a_recursion(shared):
    sql = "WITH RECURSIVE r AS (SELECT 0 AS n UNION ALL SELECT n + 1 FROM r) FROM r |> LIMIT 3"

    assert "maximum number of iterations" in error_of(shared, sql)


def test_dates_beyond_the_range_of_partitions_share_one(warehouse):
    days = "[DATE '1959-12-31', '1960-01-01', '9999-12-31', NULL]"
    rows_of(warehouse, f"CREATE TABLE ds.t PARTITION BY d AS SELECT d FROM UNNEST({days}) AS d")

    sql = "SELECT partition_id, total_rows FROM ds.INFORMATION_SCHEMA.PARTITIONS ORDER BY 1"

    assert table(warehouse, sql) == [("19600101", 1), ("__NULL__", 1), ("__UNPARTITIONED__", 2)]


def test_an_error_after_a_tab_has_its_column_in_the_file(project):
    project.write(t=sqlx("table", "\nSELECT 1 AS a,\n\t2 AS b,\tnope"))

    [action] = project.json("run", exits=1)["actions"]

    assert action["at"]["column"] == len("\t2 AS b,\t") + 1


def test_a_cycle_in_a_recursive_query_fails(shared):
    sql = """WITH RECURSIVE chain AS (
        SELECT id, '' AS path FROM staff WHERE id = 1
        UNION ALL SELECT s.id, CONCAT(path, s.id) FROM staff AS s JOIN chain AS c ON boss = c.id
      ), staff AS (SELECT 1 AS id, 1 AS boss UNION ALL SELECT 2, 1)
    SELECT MAX(path) FROM chain"""

    assert "maximum number of iterations" in error_of(shared, sql)


def test_a_bignumeric_column_keeps_its_digits_and_its_limits(warehouse):
    rows_of(
        warehouse,
        """DECLARE third DEFAULT BIGNUMERIC '1' / 3;
        CREATE TABLE ds.t AS SELECT NUMERIC '-9.5' AS x;
        ALTER TABLE ds.t ALTER COLUMN x SET DATA TYPE BIGNUMERIC;
        ALTER TABLE ds.t ADD COLUMN y BIGNUMERIC(3, 2);
        INSERT ds.t VALUES (third, third), (10, NULL)""",
    )

    assert table(warehouse, "SELECT * FROM ds.t ORDER BY x") == [
        (Decimal("-9.5"), None),
        (Decimal("0." + "3" * 38), Decimal("0.33")),
        (Decimal(10), None),
    ]
    assert "does not fit y" in error_of(warehouse, "UPDATE ds.t SET y = 9.996 WHERE TRUE")


@pytest.mark.parametrize(("key", "distance"), [("1", 0), ("CAST('nan' AS FLOAT64)", 1)])
def test_a_range_frame_never_ends_among_equal_keys(shared, key, distance):
    """DuckDB's own answer depends on what an earlier query has left in memory."""
    frame = f"ORDER BY k RANGE BETWEEN UNBOUNDED PRECEDING AND {distance} PRECEDING"
    rows = f"SELECT {key} AS k, n FROM UNNEST(GENERATE_ARRAY(1, 30)) AS n"
    sums = ", ".join(f"SUM(n * 0 + {each}) OVER ({frame}) AS s{each}" for each in (1, 2, 3))
    for size in range(1, 30):
        earlier = "SUM(n) OVER (ORDER BY n RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING)"
        rows_of(shared, f"SELECT {earlier} FROM UNNEST(GENERATE_ARRAY(1, {size})) AS n")

        found = rows_of(shared, f"SELECT DISTINCT {sums} FROM ({rows})")

        assert found == [{"s1": 30, "s2": 60, "s3": 90}]


def test_a_sample_of_a_small_table_has_all_of_its_rows_or_none(warehouse):
    rows_of(warehouse, "CREATE TABLE ds.t AS SELECT x FROM UNNEST([1, 2]) AS x")
    sql = "SELECT COUNT(*) FROM ds.t TABLESAMPLE SYSTEM ({} PERCENT)"

    assert table(warehouse, sql.format(0.5)) == [(2,)]
    assert table(warehouse, sql.format(0)) == [(0,)]
    assert "from 0 to 100" in error_of(warehouse, sql.format(101))


def test_a_very_long_union_keeps_the_order_of_its_rows(warehouse):
    queries = (f"SELECT x + {2 * n} AS y FROM UNNEST([1, 0]) AS x" for n in range(1001))
    rows_of(warehouse, f"CREATE TABLE ds.t AS {' UNION ALL '.join(queries)}")

    assert table(warehouse, "SELECT * FROM ds.t") == [(n ^ 1,) for n in range(2002)]
