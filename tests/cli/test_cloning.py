"""`--defer --clone`: an increment is tried on a clone of production's table."""

import pytest

from tests.support.projects import sqlx

PROFILES = {
    "sqlbaton.yaml": "default_profile: dev\nprofiles: {dev: {schema_suffix: dev}, prod: {}}"
}
CLONING = ("run", "-t", "t", "--defer", "prod", "--clone")
NEWER = 'SELECT * FROM ${ref("src")} ${when(incremental(), `WHERE id >= (SELECT MAX(id) FROM ${self()})`)}'  # noqa: E501


def source(*rows):
    return sqlx("table", " UNION ALL ".join(f"SELECT {id} AS id, '{v}' AS v" for id, v in rows))


@pytest.fixture
def production(project):
    """Production's table has a row that its source has lost, and lacks the source's newest."""
    table = sqlx("incremental", NEWER, 'uniqueKey: ["id"]')
    project.write(PROFILES, src=source((1, "old"), (2, "old")), t=table)
    project("run", "-p", "prod")
    project.write(src=source((2, "new"), (3, "new")))
    project("run", "-p", "prod", "-t", "src")
    yield project
    assert project.rows("SELECT * FROM ds.t ORDER BY id") == [(1, "old"), (2, "old")]


def test_the_increment_runs_on_a_clone_which_a_second_run_keeps(production):
    first = production(*CLONING).stdout
    production("query", "INSERT ds_dev.t VALUES (0, 'mine')")
    second = production(*CLONING).stdout

    rows = production.rows("SELECT * FROM ds_dev.t ORDER BY id")
    assert rows == [(0, "mine"), (1, "old"), (2, "new"), (3, "new")]
    assert "cloned from proj.ds.t" in first
    assert "cloned" not in second


def test_new_columns_and_pre_operations_change_only_the_clone(production):
    before = "pre_operations { ${when(incremental(), `DELETE FROM ${self()} WHERE id = 1`)} }"
    query = NEWER.replace("*", "*, 7 AS extra")
    config = 'uniqueKey: ["id"], onSchemaChange: "EXTEND"'
    production.write(t=sqlx("incremental", f"{before}\n{query}", config))

    production(*CLONING)

    assert production.rows("SELECT id, extra FROM ds_dev.t ORDER BY id") == [(2, 7), (3, 7)]


def test_a_change_that_only_the_merge_meets_fails_and_is_resumed_on_the_clone(production):
    production.write(t=sqlx("incremental", 'SELECT id FROM ${ref("src")}', 'uniqueKey: ["id"]'))
    production(*CLONING, exits=1)
    production.write(t=sqlx("incremental", NEWER, 'uniqueKey: ["id"]'))

    production("run", "--resume", "latest")

    assert production.rows("SELECT id FROM ds_dev.t ORDER BY id") == [(1,), (2,), (3,)]


def test_a_full_refresh_or_a_table_that_production_lacks_is_built_whole(production):
    production.write(fresh=sqlx("incremental", NEWER))

    production(*CLONING, "--full-refresh")
    production("run", "-t", "fresh", "--defer", "prod", "--clone")

    for table in ("t", "fresh"):
        assert production.rows(f"SELECT id FROM ds_dev.{table} ORDER BY id") == [(2,), (3,)]


def test_a_dry_run_shows_the_clone_and_makes_none(production):
    (action,) = production.json(*CLONING, "--dry-run")["actions"]

    assert action["sql"][0] == "CREATE TABLE IF NOT EXISTS `proj.ds_dev.t` CLONE `proj.ds.t`"
    assert "MERGE" in action["sql"][1]
    production("query", "SELECT * FROM ds_dev.t", exits=1)


def test_a_run_that_would_write_production_or_names_no_profile_is_refused(production):
    assert "would write it" in production(*CLONING, "-p", "prod", exits=2).stderr
    assert "--defer prod" in production("run", "--clone", exits=2).stderr


def test_a_snapshot_adds_to_a_clone_of_productions_history(production):
    production.write(s=sqlx("snapshot", 'SELECT * FROM ${ref("src")}', 'uniqueKey: ["id"]'))
    production("run", "-p", "prod", "-t", "s")
    production("query", "UPDATE ds.src SET v = 'newer' WHERE id = 3")

    production("run", "-t", "s", "--defer", "prod", "--clone")

    versions = "SELECT v FROM {}.s WHERE id = 3 ORDER BY valid_from"
    assert production.rows(versions.format("ds_dev")) == [("new",), ("newer",)]
    assert production.rows(versions.format("ds")) == [("new",)]


@pytest.mark.parametrize(
    ("flags", "exits", "code"),
    [
        (["--defer", "prod"], 2, "same-tables"),
        ([], 1, "unsuffixed-write"),
        (["-p", "prod", "--default-schema", "mine"], 1, "owned-by-environment"),
    ],
)
def test_a_name_that_is_written_out_cannot_change_productions_table(production, flags, exits, code):
    production.write(cleanup=sqlx("operations", "DELETE FROM ds.t WHERE id = 1"))

    printed = production("run", "-t", "cleanup", *flags, "--json", exits=exits).stdout

    assert f'"{code}"' in printed


def test_take_over_lets_a_suffixed_run_write_the_plain_name(production):
    production.write(add=sqlx("operations", "UPDATE ds.t SET v = 'old' WHERE TRUE"))

    (action,) = production.json("run", "-t", "add", "--take-over")["actions"]

    assert action["rows_written"] == 2


@pytest.mark.parametrize(
    ("create", "exits"), [("OR REPLACE FUNCTION", 2), ("FUNCTION IF NOT EXISTS", 0)]
)
def test_a_deferred_run_cannot_replace_productions_function(production, create, exits):
    production("query", "CREATE FUNCTION ds.rate() AS (1)")
    production.write(define=sqlx("operations", f"CREATE {create} ds.rate() AS (2)"))

    production("run", "-t", "define", "--defer", "prod", exits=exits)

    assert production.rows("SELECT ds.rate()") == [(1,)]
