"""`sqlbaton query`: placeholders, layouts, and results of any size."""

import json

import pytest
from rich.cells import cell_len

from tests.support.projects import sqlx

NUMBERS = "SELECT n, REPEAT('x', 500) AS pad FROM UNNEST(GENERATE_ARRAY(1, {})) AS n ORDER BY n"


@pytest.fixture(autouse=True)
def shop(project, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    project.write({"includes/rates.js": "exports.tax = 3;"}, t=sqlx("table", "SELECT 2 AS n"))


def test_a_placeholder_is_compiled_with_the_projects_names_includes_and_flags(project):
    project("run", "--schema-suffix", "dev")
    query = 'SELECT n * ${rates.tax} AS n FROM ${ref("t")}'

    assert project.json("query", query, "--schema-suffix", "dev") == [{"n": 6}]


def test_an_unknown_ref_is_shown_in_the_query(project):
    printed = project("query", 'SELECT *\nFROM ${ref("tt")}', exits=1).stderr

    assert printed.startswith("query:2: error")
    assert 'Did you mean "t"' in printed


def test_plain_sql_keeps_its_strings_and_needs_no_sound_project(project):
    project.write(broken="config {")

    assert project.rows("SELECT '${x}' AS s -- ${y}") == [("${x}",)]


@pytest.mark.parametrize("count", [0, 2, 5000])
def test_every_row_is_printed_once_and_in_order(project, count):
    as_json = project("query", NUMBERS.format(count), "--json").stdout
    table = project("query", NUMBERS.format(count))

    rows = [{"n": n, "pad": "x" * 500} for n in range(1, count + 1)]
    assert as_json == json.dumps(rows, indent=2) + "\n"
    assert [int(line.split()[0]) for line in table.stdout.splitlines()[2:]] == [
        row["n"] for row in rows
    ]
    assert table.stderr == f"{count:,} rows\n"


def test_a_query_that_fails_late_prints_no_row(project):
    late = """SELECT IF(a = 300, ERROR('late'), b) AS n
        FROM UNNEST(GENERATE_ARRAY(1, 300)) AS a, UNNEST(GENERATE_ARRAY(1, 1000)) AS b"""

    (error,) = project.json("query", late, exits=1)["errors"]

    assert error["message"].startswith("late at")


def test_rows_too_wide_for_the_terminal_become_records_that_lose_nothing(project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    nested = "[STRUCT('a' AS sku, [1, 2] AS sizes), STRUCT(NULL, [])]"

    lines = project("query", f"SELECT 1 AS id, {nested} AS items, REPEAT('語', 9) AS note").stdout

    assert lines.splitlines() == [
        "-- row 1 ---------------------",
        "id              1",
        "items[0].sku    a",
        "items[0].sizes  [1,2]",
        "items[1].sku    NULL",
        "items[1].sizes  []",
        "note            語語語語語語語",
        "                語語",
    ]
    assert max(map(cell_len, lines.splitlines())) == 30
    assert project("query", "SELECT 1 AS id").stdout == "id\n--\n1\n"


@pytest.mark.parametrize("comment", ["-- a note", "--note", "--------"])
def test_sql_may_start_with_a_comment(project, comment):
    assert project.rows(f"{comment}\nSELECT 1 AS n") == [(1,)]
