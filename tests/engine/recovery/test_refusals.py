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
