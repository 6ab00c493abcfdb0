import shlex
import signal
from datetime import date

import pytest

from sqlbaton.cli.commands.windows import windows
from sqlbaton.engine.requests.control import Control
from sqlbaton.engine.state.history import History
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured
from tests.support.commands import sqlbaton
from tests.support.projects import sqlx

PARAMETERS = {"sqlbaton.yaml": "parameters: {fails_on: never}"}
JANUARY = ["backfill", "--from", "2026-01-30", "--to", "2026-02-01"]


def days(bad_day):
    return sqlx(
        "incremental",
        "SELECT {{ start_dt }} AS first, {{ end_dt }} AS last, ${new Date().getDate()} AS day\n"
        f"FROM UNNEST([1]) WHERE IF({{{{ start_dt }}}} = '{bad_day}', ERROR('Bad day.'), TRUE)",
    )


@pytest.mark.parametrize(
    ("step", "last", "expected"),
    [
        ("day", "01-31", ["01-30 01-30", "01-31 01-31"]),
        ("week", "02-08", ["01-30 02-05", "02-06 02-08"]),
        ("month", "03-02", ["01-30 01-31", "02-01 02-28", "03-01 03-02"]),
    ],
)
def test_windows_cover_the_range_exactly(step, last, expected):
    spans = windows(date(2026, 1, 30), date.fromisoformat(f"2026-{last}"), step)

    assert [f"{start:%m-%d} {end:%m-%d}" for start, end in spans] == expected


def test_a_backfill_stops_at_a_failure_and_goes_on_from_there(project):
    count = sqlx("incremental", "SELECT 1 AS n, {{ start_dt }} AS day")
    project.write(PARAMETERS, t=days("2026-01-31"), count=count)
    assert "Window 2 of 3" in project(*JANUARY, exits=1).stderr
    project(*JANUARY, exits=1)

    project.write(t=days("none"))
    project(*JANUARY)
    assert project(*JANUARY).stderr.count("Done already") == 3

    assert project.rows("SELECT * FROM ds.t ORDER BY 1") == [
        ("2026-01-30", "2026-01-30", 30),
        ("2026-01-31", "2026-01-31", 31),
        ("2026-02-01", "2026-02-01", 1),
    ]
    assert project.rows("SELECT SUM(n) FROM ds.count") == [(3,)]

    project(*JANUARY, "--again", "after-the-fix")
    assert project.rows("SELECT SUM(n) FROM ds.count") == [(6,)]


@pytest.mark.parametrize(
    "flags",
    [
        ["--to", "2026-01-01"],
        ["--full-refresh"],
        ["--from", "1/2/26"],
        ["--param", "start_dt=2026-01-01"],
    ],
)
def test_a_backfill_that_makes_no_sense_is_refused(project, flags):
    project.write(PARAMETERS, t=days("none"))

    project(*JANUARY, *flags, exits=2)

    assert project.json("runs") == []


def test_an_interrupt_too_late_for_a_window_stops_the_backfill(project, monkeypatch):
    project.write(PARAMETERS, t=days("none"))
    report = History.report

    def interrupted(history, run):
        found = report(history, run)
        signal.raise_signal(signal.SIGINT)
        return found

    with monkeypatch.context() as patch:
        patch.setattr(History, "report", interrupted)
        (run,) = project.json(*JANUARY, exits=1)

    assert run["status"] == "succeeded"
    assert run["parameters"] == {"start_dt": "2026-01-30", "end_dt": "2026-01-30"}


def test_a_window_whose_start_was_cut_short_is_taken_up_again(project, monkeypatch):
    project.write(PARAMETERS, t=days("none"))

    def die(*_):
        raise Misconfigured(Diagnostic("The disk is full."))

    with monkeypatch.context() as patch:
        patch.setattr(Control, "_launch", die)
        project(*JANUARY, exits=1)
    project(*JANUARY)

    assert project.rows("SELECT COUNT(*) FROM ds.t") == [(3,)]


EACH_DAY = sqlx(
    "incremental",
    "SELECT EXTRACT(DAY FROM d) AS day "
    "FROM UNNEST(GENERATE_DATE_ARRAY({{ start_dt }}, {{ end_dt }})) AS d",
)


def gate(bad_day):
    return sqlx("assertion", f"SELECT * FROM ${{ref('t')}} WHERE day = {bad_day}")


def fill(project, first, last, step, *flags, exits=0):
    dates = ["--from", f"2026-01-{first:02}", "--to", f"2026-01-{last:02}"]
    return project("backfill", *dates, "--step", step, *flags, exits=exits)


def filled(project, table="ds.t"):
    return [day for (day,) in project.rows(f"SELECT day FROM {table} ORDER BY day")]


@pytest.mark.parametrize(
    "ranges",
    [
        [(1, 10, "week"), (1, 14, "week")],
        [(3, 9, "week"), (1, 14, "week"), (2, 12, "day")],
        [(2, 2, "day"), (9, 11, "week"), (1, 14, "month")],
    ],
)
def test_a_longer_backfill_runs_only_the_days_not_yet_done(project, ranges):
    project.write(PARAMETERS, t=EACH_DAY)

    for each in ranges:
        fill(project, *each)

    assert filled(project) == list(range(1, 15))


def test_a_failed_window_inside_a_longer_range_is_resumed(project):
    project.write(PARAMETERS, t=EACH_DAY, gate=gate(4))
    fill(project, 3, 5, "week", exits=1)
    project.write(gate=gate(0))

    fill(project, 1, 9, "week")

    assert filled(project) == list(range(1, 10))


def test_a_partly_written_window_is_not_cut_up(project):
    project.write(PARAMETERS, t=EACH_DAY, gate=gate(4))
    fill(project, 1, 7, "week", exits=1)
    project.write(gate=gate(0))

    refusal = fill(project, 5, 9, "week", exits=1).stderr
    sqlbaton(*shlex.split(refusal.rpartition("sqlbaton ")[2]))
    fill(project, 5, 9, "week")

    assert filled(project) == list(range(1, 10))


def test_no_refusal_of_a_window_suggests_erasing_the_other_windows(project):
    project.write(PARAMETERS, t=EACH_DAY, gate=gate(2))
    fill(project, 1, 2, "day", exits=1)
    project.write(t=EACH_DAY + " WHERE TRUE")

    refusal = fill(project, 1, 2, "day", exits=1).stderr

    assert "--start-dt=2026-01-02" in refusal
    assert "--full-refresh" not in refusal


def test_a_failed_window_that_wrote_nothing_gives_way_to_other_windows(project):
    project.write(PARAMETERS, t=EACH_DAY.replace("SELECT", "SELECT oops,"))
    fill(project, 1, 7, "week", exits=1)
    project.write(t=EACH_DAY)

    fill(project, 3, 3, "day")
    fill(project, 1, 7, "week")

    assert filled(project) == list(range(1, 8))


def test_each_profile_selection_and_name_has_its_own_progress(project):
    profiles = "parameters: {x: 1}\nprofiles: {a: {}, b: {schema_suffix: b}}\ndefault_profile: "
    project.write({"sqlbaton.yaml": profiles + "a"}, t=EACH_DAY, u=EACH_DAY)
    fill(project, 1, 2, "week", "-t", "t")
    fill(project, 1, 3, "week", "-t", "t", "--profile", "a")
    fill(project, 1, 2, "week", "-t", "u")
    for last in (1, 2):
        fill(project, 1, last, "week", "-t", "u", "--again", "x")
    project.write({"sqlbaton.yaml": profiles + "b"})
    fill(project, 1, 2, "week", "-t", "t")

    assert filled(project) == [1, 2, 3]
    assert filled(project, "ds.u") == [1, 1, 2, 2]
    assert filled(project, "ds_b.t") == [1, 2]


@pytest.mark.parametrize(
    "flags",
    [
        ["--timeout", "5m"],
        ["--warehouse", "duckdb"],
        ["--disable-assertions", "--default-reservation", "none"],
    ],
    ids=" ".join,
)
def test_a_flag_that_changes_no_row_does_not_repeat_finished_days(project, flags):
    project.write(PARAMETERS, t=EACH_DAY)

    fill(project, 1, 1, "day")
    fill(project, 1, 2, "day", *flags)
    fill(project, 1, 2, "day")

    assert filled(project) == [1, 2]


def test_a_backfill_of_actions_that_ignore_the_window_is_refused(project):
    project.write(t=sqlx("incremental", "SELECT 1 AS id", 'uniqueKey: ["id"]'))

    (error,) = project.json(*JANUARY, exits=1)["errors"]

    assert (error["code"], error["at"]["file"]) == ("backfill-ignores-window", "definitions/t.sqlx")
    assert project.json("runs") == []


def test_only_a_table_that_would_append_the_same_rows_each_time_stops_a_backfill(project):
    newer = "${when(incremental(), `WHERE n > (SELECT MAX(n) FROM ${self()})`)}"
    project.write(
        PARAMETERS,
        staged=sqlx("table", "SELECT {{ start_dt }} AS day"),
        below=sqlx("incremental", 'SELECT day FROM ${ref("staged")}'),
        careful=sqlx("incremental", f"SELECT n FROM UNNEST([1]) AS n {newer}"),
        blind=sqlx("incremental", "SELECT 1 AS n"),
    )

    (error,) = project.json(*JANUARY, exits=1)["errors"]
    project(*JANUARY, "--exclude", "blind")

    assert error["at"]["file"] == "definitions/blind.sqlx"
    assert len(project.rows("SELECT DISTINCT day FROM ds.below")) == 3
    assert project.rows("SELECT n FROM ds.careful") == [(1,)]


DAY = "{{ start_dt }}"
LOG = "CREATE TABLE IF NOT EXISTS ds.log (day STRING)"


@pytest.mark.parametrize(
    ("definition", "exits"),
    [
        (sqlx("incremental", "SELECT 1 AS n", f'description: "{DAY}"'), 1),
        (sqlx("incremental", f"SELECT 1 AS n post_operations {{ SELECT {DAY} }}"), 1),
        (sqlx("incremental", 'SELECT first FROM ${ref("t")}'), 1),
        (sqlx("operations", f'{LOG}; INSERT ds.log SELECT first FROM ${{ref("t")}}'), 1),
        (sqlx("operations", f"{LOG}; INSERT ds.log VALUES ('ran')"), 0),
        (
            sqlx(
                "operations",
                f'{LOG}; TRUNCATE TABLE ds.log; INSERT ds.log SELECT first FROM ${{ref("t")}}',
            ),
            0,
        ),
    ],
)
def test_only_the_sql_of_an_actions_rows_counts_as_reading_the_window(project, definition, exits):
    project.write(PARAMETERS, t=days("none"), other=definition)

    printed = project(*JANUARY, exits=exits).output

    assert ("would append the same rows" in printed) == bool(exits)
