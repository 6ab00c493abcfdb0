import shlex
import subprocess
import sys

import pytest

from tests.support.commands import sqlbaton
from tests.support.projects import sqlx


def imported_by(*words):
    code = (
        "import sys; from sqlbaton.cli.main import main;"
        " main.main(standalone_mode=False); print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-c", code, *words]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


def test_a_compile_imports_no_other_command_and_no_engine(project):
    project.write(a=sqlx("table", "SELECT 1 AS n"))

    imported = imported_by("compile", "--json", project.root)

    commands = {name for name in imported if name.startswith("sqlbaton.cli.commands.")}
    assert commands == {"sqlbaton.cli.commands.compile"}
    assert "sqlbaton.engine" not in imported


def test_a_misspelt_command_gets_a_suggestion():
    command = [sys.executable, "-m", "sqlbaton", "compiel"]

    assert "'compile'" in subprocess.run(command, capture_output=True, text=True).stderr


def test_help_imports_no_heavy_library():
    imported = imported_by("--help")

    heavy = {
        "duckdb",
        "dulwich",
        "google.auth",
        "jinja2",
        "py_mini_racer",
        "rich",
        "sqlbaton.googlesql",
        "werkzeug",
    }
    assert "click" in imported
    assert not imported & heavy


def test_compile_lists_draws_and_gives_json(project):
    project.write(a=sqlx("table", "SELECT 1 AS n"), b=sqlx("view", 'SELECT * FROM ${ref("a")}'))

    assert "Compiled 2 actions: 1 table, 1 view." in project("compile").stdout
    assert '"proj.ds.a" -> "proj.ds.b";' in project("compile", "--dot").stdout
    assert [table["type"] for table in project.json("compile")["tables"]] == ["table", "view"]


def test_compile_reports_every_error_and_exits_1(project):
    project.write(a=sqlx("table", "SELECT ${nope}"), b=sqlx("view", 'SELECT ${ref("gone")}'))

    errors = project.json("compile", exits=1)["graphErrors"]["compilationErrors"]

    assert [error["fileName"] for error in errors] == ["definitions/a.sqlx", "definitions/b.sqlx"]


def test_a_folder_that_is_no_project_is_named_and_left_alone(tmp_path):
    for words in (["run"], ["compile"], ["query", "SELECT 1"]):
        assert "not a project" in sqlbaton(*words, tmp_path, exits=1).stderr
    assert "no runs yet" in sqlbaton("show", "latest", tmp_path, exits=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_query_gives_every_type_as_json(project):
    project.write()
    sql = """SELECT DATE '2026-01-02' AS d, TIMESTAMP '2026-01-02 03:04:05+01' AS t, b'a' AS b,
        NUMERIC '1.5' AS n, [STRUCT(CAST('-inf' AS FLOAT64) AS f)] AS a, NULL AS nothing"""

    assert project.json("query", sql) == [
        {
            "d": "2026-01-02",
            "t": "2026-01-02T02:04:05Z",
            "b": "YQ==",
            "n": 1.5,
            "a": [{"f": "-Infinity"}],
            "nothing": None,
        }
    ]


def test_a_value_cannot_drive_the_terminal(project):
    project.write()

    output = project("query", r"SELECT '\x1b[2J\n' AS s").stdout

    assert output.splitlines()[-1] == r"\x1b[2J\n"


def test_faulty_sql_is_an_error_and_no_traceback(project):
    project.write()

    assert "absent" in project("query", "SELECT * FROM ds.absent", exits=1).stderr


def test_a_run_goes_on_to_its_end_after_its_reader_has_left(project):
    project.write(a=sqlx("table", "SELECT 1 AS n"), b=sqlx("view", 'SELECT * FROM ${ref("a")}'))
    command = [sys.executable, "-m", "sqlbaton", "run", project.root]

    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()

    assert process.returncode == 0
    assert project.json("show", "latest")["totals"] == {"succeeded": 2}


def test_output_is_utf8_whatever_the_locale(project, monkeypatch):
    project.write(t=sqlx("table", "SELECT 1 AS n", 'name: "売上"'))
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")

    output = subprocess.check_output([sys.executable, "-m", "sqlbaton", "compile", project.root])

    assert "売上" in output.decode()


@pytest.mark.parametrize("flags", [["--tags", "x", "definitions"], ["--tags=x", "definitions"]])
def test_a_tag_may_be_spelled_like_a_folder(project, monkeypatch, flags):
    project.write(**{t: sqlx("view", "SELECT 1 n", f'tags: ["{t}"]') for t in ("x", "definitions")})
    monkeypatch.chdir(project.root)

    assert "2 checked" in sqlbaton("run", "--dry-run", *flags).stdout


@pytest.mark.parametrize(
    "words",
    [
        ["run", "--now", "0001-01-01T00:00+05:00"],
        ["run", "--defer", ""],
        ["runs", "--remote", "http://["],
        ["show", "", "--remote", "http://127.0.0.1:1"],
    ],
)
def test_an_odd_value_is_bad_usage(project, words):
    project.write(t=sqlx("table", "SELECT 1 AS n"))

    project(*words, exits=2)


def test_failing_rows_are_shown_from_where_the_run_was(project):
    profiles = {"sqlbaton.yaml": "default_profile: p\nprofiles: {p: {warehouse: bigquery}}"}
    project.write(profiles, check=sqlx("assertion", "SELECT 71 AS n"))

    output = project("run", "--warehouse", "duckdb", exits=1).stdout

    words = shlex.split(output.partition("See them: sqlbaton")[2].splitlines()[0])
    assert "duckdb" in words
    assert "71" in sqlbaton(*words).stdout


@pytest.mark.parametrize("opening", ["(", "NOT ", "- ", "[", "CASE WHEN ", "CAST(", "ARRAY<"])
def test_sql_that_nests_without_end_is_refused_and_crashes_nothing(project, opening):
    project.write()

    assert "nested" in project("query", f"SELECT {opening * 20_000}1", exits=1).stderr
