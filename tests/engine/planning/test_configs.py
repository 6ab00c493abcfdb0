"""A config that cannot work is refused by the compile, and never first by the second run."""

import pytest

from sqlbaton_compiler.sql.conditions import names_in
from tests.local.warehouse.test_answers import ANSWERS

ROW = "SELECT 1 AS id, DATE '2026-01-01' AS d, TRUE AS returning, 1 AS day"
KEY = 'uniqueKey: ["id"], partitionBy: "d"'
OVERWRITE = 'incrementalStrategy: "INSERT_OVERWRITE"'
locally = pytest.mark.parametrize("bench", ["duckdb"], indirect=True)


@locally
@pytest.mark.parametrize(
    "condition",
    [
        "d >= '2020-01-01' AND returning",
        "d BETWEEN DATE '2020-01-01' AND CURRENT_DATE + INTERVAL 100 YEAR # all",
        "EXTRACT(DAY FROM d) = day AND (DATE_TRUNC(d, DAY) NOT IN (NULL)) IS NOT FALSE",
        "d >= DATAFORM_SOURCE.d - 1 AND CASE day WHEN 1 THEN TRUE END",
        "d >= (SELECT MIN(d) FROM UNNEST([DATE '2020-01-01']) AS d)",
    ],
)
@pytest.mark.parametrize("key", ["updatePartitionFilter", "incrementalPredicates"])
def test_a_bare_column_in_a_scope_is_the_stored_rows(bench, key, condition):
    bench.build("incremental", f"{ROW}, 1 AS v", f'{KEY}, {key}: "{condition}"')
    bench.build("incremental", f"{ROW}, 2 AS v", f'{KEY}, {key}: "{condition}"')

    assert bench.rows("SELECT v FROM ds.t") == [(2,)]


@locally
@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('uniqueKey: ["idd"]', 'Did you mean "id"?'),
        ('uniqueKey: ["id, d"]', "no such column"),
        (f'{KEY}, updatePartitionFilter: "d >= "', "ends too soon"),
        (f'{KEY}, updatePartitionFilter: "d >= DATE(x"', "is missing"),
        (f'{KEY}, updatePartitionFilter: "d >= \'2020"', "never closed"),
        (f'{KEY}, updatePartitionFilter: "WHERE d IS NULL"', "out of place"),
        (f'{KEY}, updatePartitionFilter: "d == d"', "out of place"),
        (f'{KEY}, updatePartitionFilter: "(day > 1 AND OR id = 2)"', "out of place"),
        (f'{KEY}, updatePartitionFilter: "last three days"', "operator is missing"),
        (
            f'{OVERWRITE}, partitionBy: "d", incrementalPredicates: ["DATAFORM_SOURCE.id = 1"]',
            "no rows",
        ),
        (f'{OVERWRITE}, partitionBy: "_PARTITIONDATE"', "ingestion time"),
    ],
)
def test_the_compile_refuses(bench, config, words):
    errors = bench.refusal("incremental", ROW, config)

    assert words in errors
    assert "definitions/t.sqlx:1" in errors


@locally
def test_the_compile_refuses_a_table_with_no_later_query(bench):
    assert "later runs" in bench.refusal("incremental", "${when(!incremental(), 'SELECT 1 AS n')}")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('uniqueKey: ["idd"]', "no such column"),
        (f'{KEY}, incrementalPredicates: ["DATAFORM_DEST.dd IS NULL"]', "next run"),
        (f'{KEY}, incrementalPredicates: ["T.d IS NULL"], onSchemaChange: "EXTEND"', "next run"),
        (f'{OVERWRITE}, partitionBy: "d", updatePartitionFilter: "dt IS NULL"', "next run"),
        (f'{KEY}, updatePartitionFilter: "nofn(d)"', "next run"),
        ('uniqueKey: ["list"]', "has type ARRAY<INT64>"),
        ('uniqueKey: ["id"], updatePartitionFilter: "dd IS NULL"', "next run"),
    ],
)
def test_what_only_the_querys_columns_show_stops_the_first_run(bench, config, words):
    assert words in bench.error_of("incremental", f"SELECT * FROM ({ROW}, [1] AS list)", config)
    assert bench.describe() is None


@locally
@pytest.mark.parametrize("condition", ["d > 5", "d >= '2020-13-45'", "id + 1"])
def test_a_condition_of_the_wrong_type_stops_the_first_run(bench, condition):
    config = f'{KEY}, updatePartitionFilter: "{condition}"'

    assert "next run" in bench.error_of("incremental", ROW, config)


def test_a_condition_may_use_what_only_later_runs_define(bench):
    before = "${when(incremental(), `DECLARE since DEFAULT (SELECT MIN(d) FROM ${self()})`)}"
    scope = '["DATAFORM_DEST.d >= since", "DATAFORM_DEST.id = DATAFORM_SOURCE.day"]'
    for _ in range(2):
        sql = f"pre_operations {{ {before} }} {ROW.replace('returning', 'r')}"
        bench.build("incremental", sql, f"{KEY}, incrementalPredicates: {scope}")

    assert len(bench.rows()) == 1


def test_no_valid_expression_is_taken_for_a_malformed_condition():
    valid = [each.values[0] for each in ANSWERS if not each.values[1].startswith("error")]

    assert len(valid) > 500
    assert all(isinstance(names_in(expression), list) for expression in valid)


@pytest.mark.parametrize("key", ['"rider.id", "driver.id"', '"id + 1", "`id`"', '"id", "id"'])
def test_a_unique_key_may_have_parts_of_one_name_or_of_none(bench, key):
    query = "SELECT id, STRUCT(1 AS id) AS rider, STRUCT(id AS id) AS driver FROM UNNEST({}) AS id"
    bench.define("table", query.format([1, 2]), f"assertions: {{ uniqueKey: [{key}] }}")
    bench.run()

    bench.define("table", query.format([1, 1, 2]), f"assertions: {{ uniqueKey: [{key}] }}")
    assert [each["failing_rows"] for each in bench.run(exits=1).values()] == [None, 1]


def test_a_key_that_holds_an_array_in_a_struct_stops_the_first_build(bench):
    error = bench.error_of("incremental", "SELECT STRUCT([1] AS a) AS k", 'uniqueKey: ["k"]')

    assert "Rows cannot be matched on the key k" in error
