"""Snapshots, as their users meet them. test_snapshot_model.py holds their rows to a model."""

import re

import pytest

from tests.support.commands import Project
from tests.support.projects import sqlx

KEY = 'uniqueKey: ["id"]'
locally = pytest.mark.parametrize("bench", ["duckdb"], indirect=True)


def source(*rows):
    return "\nUNION ALL ".join(f"SELECT {id} AS id, {v} AS v" for id, v in rows)


def history(bench, columns="id, v"):
    return bench.rows(f"SELECT {columns}, valid_to IS NULL AS is_current FROM ds.t")


def test_a_change_closes_one_version_at_the_instant_that_it_opens_the_next(bench):
    first = bench.build("snapshot", source((1, 10), (2, 20), (3, 30), (5, "NULL")), KEY)
    later = source((1, 10), (2, 21), (4, 40), (5, 50))

    second = bench.build("snapshot", later, KEY)
    bench.build("snapshot", later, KEY, "--full-refresh")

    assert (first["effect"], second["effect"]) == ("created snapshot", "updated snapshot")
    assert [each.name for each in bench.describe().columns] == ["id", "v", "valid_from", "valid_to"]
    assert history(bench) == [
        *[(1, 10, True), (2, 20, False), (2, 21, True), (3, 30, False)],
        *[(4, 40, True), (5, 50, True), (5, None, False)],
    ]
    meetings = (
        "SELECT a.id FROM ds.t AS a JOIN ds.t AS b ON a.id = b.id AND a.valid_to = b.valid_from"
    )
    assert bench.rows(meetings) == [(2,), (5,)]


def test_unfit_rows_stop_it_before_any_write(bench):
    assert "same key (id) as another" in bench.error_of("snapshot", source((1, 1), (1, 2)), KEY)
    assert bench.describe() is None
    bench.build("snapshot", source((1, 1)), KEY)

    with_null = f"SELECT *, 0 AS more FROM ({source((2, 2), ('NULL', 3))})"
    assert "a NULL or NaN in its key (id)" in bench.error_of("snapshot", with_null, KEY)
    assert "gave no rows" in bench.error_of("snapshot", f"{source((1, 1))} LIMIT 0", KEY)

    assert history(bench, "* EXCEPT (valid_from, valid_to)") == [(1, 1, True)]


def test_an_updated_at_column_dates_the_versions(bench):
    def run(v, day):
        config = f'{KEY}, updatedAt: "day", closeMissing: false'
        bench.build("snapshot", f"SELECT 1 AS id, {v} AS v, DATE '2026-01-0{day}' AS day", config)

    for v, day in (1, 2), (2, 5), (3, 4):
        run(v, day)

    days = "SELECT v, EXTRACT(DAY FROM valid_from) AS a, EXTRACT(DAY FROM valid_to) AS b FROM ds.t"
    assert bench.rows(days) == [(1, 2, 5), (2, 5, None)]


def test_values_of_every_shape_are_compared(bench):
    def run(n):
        nested = f"[STRUCT(1 AS n, [{n}] AS more)] AS items, STRUCT('x' AS city) AS home"
        bench.build("snapshot", f"SELECT 1 AS id, JSON '[1]' AS doc, {nested}", KEY)

    for n in 1, 1, 2:
        run(n)

    assert history(bench, "items[0].more[0]") == [(1, False), (2, True)]


@locally
def test_a_null_array_is_the_empty_one_that_was_stored(bench):
    null = "CAST(NULL AS ARRAY<INT64>)"
    for value in null, null, "ARRAY<INT64>[]":
        query = f"SELECT 1 AS id, {value} AS l, [STRUCT({value} AS l)] AS items"
        bench.build("snapshot", query, KEY)

    assert history(bench, "id") == [(1, True)]


def test_columns_are_added_and_never_dropped(bench):
    bench.build("snapshot", "SELECT 1 AS id, 1 AS old UNION ALL SELECT 2, 2", KEY)

    report = bench.build("snapshot", "SELECT 1 AS id, 'x' AS fresh UNION ALL SELECT 2, NULL", KEY)

    assert report["effect"] == "updated snapshot; added fresh"
    kept = [(1, 1, None, False), (1, None, "x", True), (2, 2, None, True)]
    assert history(bench, "id, old, fresh") == kept
    assert "cannot change its type" in bench.error_of("snapshot", "SELECT 1 AS id, 1 AS fresh", KEY)


@locally
def test_nested_fields_go_by_name(bench):
    def run(fields):
        struct = f"STRUCT({fields})"
        bench.build("snapshot", f"SELECT STRUCT(1 AS n) AS id, [{struct}] AS l, {struct} AS s", KEY)

    for fields in "1 AS a, 2 AS b", "2 AS b, 1 AS a", "2 AS b", "3 AS c, 2 AS b", "3 AS c":
        run(fields)

    assert history(bench, "s.a, s.b, s.c, l[0].a AS x, l[0].c AS y") == [
        (1, 2, None, 1, None, False),
        (None, 2, 3, None, 3, True),
    ]


@locally
def test_no_name_of_a_column_clashes_with_the_merge(bench):
    names = [
        "fields",
        "closes",
        "changed_at",
        "new_row",
        "old_row",
        "closed_at",
        "key_0",
        "`select`",
    ]
    for value in 1, 2:
        query = f"SELECT 0.5 AS `order`, {', '.join(f'{value} AS {name}' for name in names)}"
        bench.build(
            "snapshot", f"WITH RECURSIVE r AS ({query}) SELECT * FROM r", 'uniqueKey: "order"'
        )

    assert history(bench, "closes, `select`") == [(1, 1, False), (2, 2, True)]


@locally
def test_nothing_discards_history(bench):
    query = "SELECT 1 AS id, DATE '2026-01-01' AS day"
    bench.build("snapshot", query, KEY)
    others = [(kind, query, "") for kind in ("table", "view", "incremental")]
    others.append(("operations", f"CREATE OR REPLACE TABLE ${{self()}} AS {query}", ""))

    for other in others:
        assert "would discard its history" in bench.error_of(*other, "--full-refresh")
    bench.error_of("assertion", query)
    moved = f'{KEY}, bigquery: {{partitionBy: "day"}}'
    assert "Change the config back" in bench.error_of("snapshot", query, moved, "--full-refresh")

    assert history(bench, "id") == [(1, True)]


@locally
def test_a_stored_table_is_adopted_only_if_it_holds_history(bench):
    bench.write({})
    bench.rows(f"CREATE TABLE ds.t AS {source((1, 1))}")
    assert "would replace its stored rows" in bench.error_of("snapshot", source((1, 2)), KEY)

    bench.rows("ALTER TABLE ds.t ADD COLUMN valid_from TIMESTAMP, ADD COLUMN valid_to TIMESTAMP")
    bench.rows("UPDATE ds.t SET valid_from = '2020-01-01' WHERE TRUE")
    bench.build("snapshot", source((1, 2)), KEY)

    assert history(bench) == [(1, 1, False), (1, 2, True)]


@locally
def test_a_protected_tables_rows_never_give_way_to_a_snapshot(bench):
    bench.build("incremental", source((1, 1)), "protected: true")

    for flags in [], ["--full-refresh"]:
        error = bench.error_of("snapshot", source((2, 2)), f"{KEY}, protected: true", *flags)
        assert "It is protected" in error
        assert "--full-refresh" not in error

    assert bench.rows() == [(1, 1)]


@locally
def test_history_without_labels_gives_way_only_to_a_query_that_has_its_columns(bench):
    dated = "SELECT 1 AS id, TIMESTAMP '2020-01-01' valid_from, CAST(NULL AS TIMESTAMP) valid_to"
    bench.write({})
    bench.rows(f"CREATE TABLE ds.t AS {dated}")

    for kind in "table", "view", "incremental":
        assert "discard its history" in bench.error_of(kind, "SELECT 1 id", "", "--full-refresh")

    bench.build("table", f"SELECT * FROM ({dated})")
    bench.build("table", "SELECT 2 AS id")
    assert bench.rows() == [(2,)]


@locally
def test_a_history_with_future_dates_is_adopted_once_it_is_mended(bench):
    ends = "TIMESTAMP '2099-01-01' AS valid_from, TIMESTAMP '9999-12-31' AS valid_to"
    bench.write({})
    bench.rows(f"CREATE TABLE ds.t AS SELECT 1 AS id, 1 AS v, {ends}")
    assert "starts in the future" in bench.error_of("snapshot", source((1, 2)), KEY)
    bench.rows("UPDATE ds.t SET valid_from = '2020-01-01' WHERE TRUE")

    error = bench.error_of("snapshot", source((1, 2)), KEY)
    bench.rows(re.search(r"UPDATE .* HOUR\)", error)[0])
    bench.build("snapshot", source((1, 2)), KEY)

    assert history(bench) == [(1, 1, False), (1, 2, True)]


@locally
def test_updated_at_may_be_ahead_by_a_time_zone_and_no_more(bench):
    config = f'{KEY}, updatedAt: "u"'
    bench.build("snapshot", "SELECT 1 AS id, CURRENT_DATETIME('Pacific/Kiritimati') AS u", config)

    error = bench.error_of("snapshot", "SELECT 1 AS id, DATETIME '2999-01-01' AS u", config)

    assert 'a future date in u: {"id":1}' in error
    assert history(bench, "id") == [(1, True)]


@locally
def test_a_version_dated_before_the_current_one_starts_at_the_run(bench):
    bench.write({})
    ends = "TIMESTAMP '2021-01-01' AS valid_from, CAST(NULL AS TIMESTAMP) AS valid_to"
    bench.rows(f"CREATE TABLE ds.t AS SELECT 1 AS id, {ends}")

    bench.build("snapshot", "SELECT 1 AS id, DATE '2020-01-01' AS u", f'{KEY}, updatedAt: "u"')

    assert history(bench, "valid_from > '2022-01-01' AS is_new") == [(False, False), (True, True)]


@locally
def test_a_table_that_each_run_rebuilds_gives_way_to_a_snapshot(bench):
    bench.build("table", source((1, 1)))

    bench.build("snapshot", source((1, 2)), KEY)

    assert history(bench) == [(1, 2, True)]


@locally
def test_a_new_key_must_fit_the_current_rows(bench):
    bench.build("snapshot", source((1, 1), (2, 1)), KEY)

    assert "repeated among the current" in bench.error_of(
        "snapshot", source((1, 1)), 'uniqueKey: "v"'
    )


def test_an_audit_keeps_bad_versions_out_and_assertions_see_the_current_rows(bench):
    bench.write({"sqlbaton.yaml": "audit_before_publish: [t]"})
    checks = 'uniqueKeys: [["id"], ["id", "valid_from"]], rowConditions: ["v > 0"]'
    layout = 'bigquery: {partitionBy: "DATE(valid_to)", requirePartitionFilter: true}'
    config = f"{KEY}, assertions: {{{checks}}}, {layout}"
    for v in 1, 2:
        bench.define("snapshot", source((1, v)), config)
        assert len(bench.run()) == 4

    assert "Audit failed" in bench.error_of("snapshot", source((1, -1)), config)

    every = "WHERE valid_to IS NULL OR valid_to IS NOT NULL"
    assert bench.rows(f"SELECT v, valid_to IS NULL AS now FROM ds.t {every}") == [
        (1, False),
        (2, True),
    ]


def test_a_dry_run_shows_the_merge_and_changes_nothing(bench):
    bench.build("snapshot", source((1, 1)), KEY)
    bench.is_analysed = False

    report = bench.build("snapshot", source((1, 2)), KEY, "--dry-run")

    assert "\nMERGE " in report["sql"][-1]
    assert history(bench) == [(1, 1, True)]


def test_a_pull_request_reads_production_into_a_snapshot_of_its_own(tmp_path):
    project = Project(tmp_path)
    project.write(
        {"sqlbaton.yaml": "profiles: {prod: {}}"},
        base=sqlx("table", source((1, 1))),
        t=sqlx("snapshot", 'SELECT * FROM ${ref("base")}', KEY),
    )
    project("run", "-p", "prod")
    project("query", "UPDATE ds.base SET v = 2 WHERE TRUE")

    project("run", "-t", "t", "--schema-suffix", "pr1", "--defer", "prod")

    assert project.rows("SELECT a.v, b.v AS pr FROM ds.t AS a, ds_pr1.t AS b") == [(1, 2)]


def test_a_backfill_writes_only_a_snapshot_that_its_rows_date(tmp_path):
    project = Project(tmp_path)
    query = "SELECT 1 AS id, DATE({{ start_dt }}) AS day"
    project.write(
        {"sqlbaton.yaml": "parameters: {}"},
        t=sqlx("snapshot", query, KEY),
        dated=sqlx("snapshot", query, f'{KEY}, updatedAt: "day", closeMissing: false'),
    )
    days = "backfill", "--from", "2020-01-01", "--to", "2020-01-02"
    assert "Build it with an ordinary run" in project(*days, exits=1).output
    project("run", "-t", "t")

    assert "a window of a backfill\n" in project(*days, "--skip-unchanged").output
    earlier = project("backfill", "--from", "2019-12-31", "--to", "2019-12-31", exits=1)

    assert "earlier day than its key's current version" in earlier.output
    assert project.rows("SELECT day > '2020-01-02' AS is_recent FROM ds.t") == [(True,)]
    assert project.rows("SELECT EXTRACT(DAY FROM valid_from) AS d FROM ds.dated ORDER BY d") == [
        (1,),
        (2,),
    ]


def test_a_sample_gives_a_snapshot_its_past(tmp_path):
    project = Project(tmp_path)
    sample = {"samples/ds/t.csv": "id,v,valid_from,valid_to\n1,1,2020-01-01 00:00:00,\n"}
    project.write(sample, t=sqlx("snapshot", source((1, 2)), KEY))

    project("run")

    assert project.rows("SELECT v FROM ds.t ORDER BY valid_from") == [(1,), (2,)]


def test_reuse_skips_a_snapshot_only_after_it_has_seen_its_source(tmp_path):
    project = Project(tmp_path)
    project.write(t=sqlx("snapshot", "SELECT * FROM ds.source", KEY))
    project("query", f"CREATE TABLE ds.source AS {source((1, 1))}")
    project("run")
    project("query", "UPDATE ds.source SET v = 2 WHERE TRUE")
    project.write(dated=sqlx("view", "SELECT '${dataform.projectConfig.vars.start_dt}' AS day"))
    project("backfill", "--from", "2020-01-01", "--to", "2020-01-01")
    (tmp_path / "definitions" / "dated.sqlx").unlink()

    outcomes = [project.json("run", "--skip-unchanged")["actions"][0]["status"] for _ in range(2)]

    assert outcomes == ["succeeded", "reused"]
    assert project.rows("SELECT v FROM ds.t ORDER BY valid_from") == [(1,), (2,)]
    project("query", "ALTER TABLE ds.source ADD COLUMN more INT64")
    said = "updated snapshot because proj.ds.source has changed; added more\n"
    assert said in project("run", "--skip-unchanged").output


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("", "needs a key"),
        ('uniqueKey: [""]', "empty name"),
        (f'{KEY}, checkColumns: ["vv"]', 'checkColumns names "vv"'),
        (f'{KEY}, checkColumns: ["v"], updatedAt: "v"', "Keep one"),
        (f'{KEY}, onSchemaChange: "FAIL"', "Only an incremental table"),
        (f'{KEY}, closeMissing: "no"', "closeMissing"),
        (f'{KEY}, bigquery: {{partitionBy: "v", partitionExpirationDays: 1}}', "delete the snap"),
    ],
)
def test_the_compile_refuses_a_config_that_cannot_work(tmp_path, config, said):
    project = Project(tmp_path)
    project.write(t=sqlx("snapshot", source((1, 1)), config))

    printed = project("compile", exits=1).stderr

    assert "definitions/t.sqlx:1" in printed
    assert said in printed


@locally
def test_the_first_run_refuses_columns_that_do_not_fit_the_config(bench):
    query = "SELECT * FROM (SELECT [1] AS id, 1 AS valid_to, 'x' AS day)"

    error = bench.error_of("snapshot", query, f'{KEY}, updatedAt: "day"')

    for said in "which a snapshot adds", "matched on the key id", "updatedAt names day":
        assert said in error


@locally
@pytest.mark.parametrize("tagged", ["input", "snapshot", "neither"])
def test_the_error_of_a_bad_key_hides_a_value_that_may_be_guarded(bench, tagged):
    tag = "projects/p/locations/us/taxonomies/1/policyTags/2"
    docs = f'columns: {{id: {{bigqueryPolicyTags: ["{tag}"]}}}}'
    people = sqlx("table", source((4711, 1), (4711, 2)), docs * (tagged == "input"))
    bench.project.write(people=people)
    bench.project("run", "--actions", "people")

    config = f"{KEY}, {docs}" if tagged == "snapshot" else KEY
    error = bench.error_of("snapshot", "SELECT * FROM ds.people", config)

    assert "the same key" in error
    assert ("4711" in error) == (tagged == "neither")
