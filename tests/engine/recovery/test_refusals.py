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
