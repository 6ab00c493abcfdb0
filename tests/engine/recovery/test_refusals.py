import pytest

from tests.support.projects import sqlx


def test_a_refusal_that_has_nothing_safe_to_suggest_prints_no_command(project):
    load = "CREATE TABLE IF NOT EXISTS ds.log (n INT64); INSERT ds.log VALUES (1); SELECT 1 / 0"
    project.write(
        load=sqlx("operations", load),
        t=sqlx("table", "SELECT 1 AS n"),
        appended=sqlx("incremental", 'SELECT n FROM ${ref("t")}'),
    )
    project("run", exits=1)

    project.write(t=sqlx("table", "SELECT 2 AS n", 'dependencies: ["load"]'))
    error = project("run", "--resume", "latest", exits=1).stderr

    assert "could repeat the writes that landed" in error
    assert "sqlbaton run" not in error
    assert "The command" not in error


def test_a_resume_does_not_replace_a_backup_that_reads_the_emptied_table_through_a_view(project):
    script = """CREATE OR REPLACE TABLE ds.backup AS SELECT * FROM ${ref("v")};
        DELETE FROM ds.t WHERE TRUE;
        SELECT 1 / 0"""
    project.write(
        t=sqlx("table", "SELECT 1 AS n"),
        v=sqlx("view", 'SELECT n FROM ${ref("t")}'),
        archive=sqlx("operations", script),
    )
    project("run", exits=1)

    (action,) = project.json("run", "--resume", "latest", exits=1)["actions"]

    assert project.rows("SELECT n FROM ds.backup") == [(1,)]
    assert action["code"] == "unsafe-resume"


NOW = "CURRENT_TIMESTAMP()"
KEYED = 'uniqueKey: ["id", "k"]'
BY_DAY = 'incrementalStrategy: "insert_overwrite", bigquery: {partitionBy: "DATE(k)"}'
ROWS = "FROM UNNEST([1, 2]) AS id"


def fail_after_the_write(project, query, config, type="incremental", exits=1):
    """Run a table whose post-operation fails, mend the cause, and return the resumed action."""
    gate = "post_operations { ASSERT (SELECT is_open FROM ds.gate) }"
    project.write(t=sqlx(type, f"{query}\n{gate}", config))
    setup = f"""CREATE TABLE ds.gate AS SELECT FALSE AS is_open;
        CREATE VIEW ds.stamped AS SELECT id, {NOW} AS k {ROWS};
        CREATE FUNCTION ds.dice() RETURNS FLOAT64 LANGUAGE js AS 'return Math.random()';
        CREATE FUNCTION ds.stamp() AS ({NOW})"""
    project("query", setup)
    project("run", exits=1)
    project("query", "UPDATE ds.gate SET is_open = TRUE WHERE TRUE")
    (action,) = project.json("run", "--resume", "latest", exits=exits)["actions"]
    assert project.rows("SELECT COUNT(*) FROM ds.t") == [(2,)]
    return action


@pytest.mark.parametrize(
    ("query", "config"),
    [
        (f"SELECT id, {NOW} AS k {ROWS}", KEYED),
        (f"SELECT id, {NOW} AS k {ROWS}", BY_DAY),
        (f"WITH a AS (SELECT id, {NOW} AS n {ROWS}) SELECT id, STRING(n) AS k FROM a", KEYED),
        (f"pre_operations {{ DECLARE n DEFAULT {NOW} }} SELECT id, n AS k {ROWS}", KEYED),
        (f"pre_operations {{ CREATE TEMP TABLE n AS SELECT {NOW} k }} SELECT * {ROWS}, n", KEYED),
        ("SELECT * FROM ds.stamped", KEYED),
        (f"SELECT id, @@script.job_id AS k {ROWS}", KEYED),
        (f"SELECT id, ds.dice() AS k {ROWS}", KEYED),
        (f"SELECT id, ds.stamp() AS k {ROWS}", KEYED),
    ],
)
def test_a_merge_on_a_key_from_the_clock_or_from_chance_is_not_made_again(project, query, config):
    assert fail_after_the_write(project, query, config)["code"] == "unsafe-resume"


def test_a_snapshot_that_compares_the_clock_is_not_taken_again(project):
    query = f"SELECT id, {NOW} AS k {ROWS}"

    action = fail_after_the_write(project, query, 'uniqueKey: ["id"]', "snapshot")

    assert action["code"] == "unsafe-resume"


def test_a_merge_that_inserts_null_keys_is_not_made_again(project):
    project.write({"sqlbaton.yaml": "null_keys: {insert: [t]}"})

    action = fail_after_the_write(project, f"SELECT id, NULLIF(id, 2) AS k {ROWS}", KEYED)

    assert action["code"] == "unsafe-resume"


def test_a_merge_that_reads_the_clock_outside_its_key_is_made_again(project):
    query = f"""pre_operations {{ DECLARE today DEFAULT CURRENT_DATE() }}
        SELECT id, id + 1 AS k, {NOW} AS loaded_at {ROWS} WHERE today > '2020-01-01'"""

    assert fail_after_the_write(project, query, KEYED, exits=0)["status"] == "succeeded"


@pytest.mark.parametrize(
    "size",
    [
        "SELECT row_count FROM ds.__TABLES__",
        "SELECT total_rows FROM ds.INFORMATION_SCHEMA.PARTITIONS",
    ],
)
def test_a_delete_that_reads_its_tables_metadata_is_not_made_again(project, size):
    project.write(trim=sqlx("operations", f"DELETE ds.t WHERE n = ({size}); SELECT 1 / 0"))
    project("query", "CREATE TABLE ds.t AS SELECT n FROM UNNEST([1, 2]) AS n")
    project("run", exits=1)

    project("run", "--resume", "latest", exits=1)

    assert project.rows("SELECT n FROM ds.t") == [(1,)]
