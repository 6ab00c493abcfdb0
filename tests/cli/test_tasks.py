"""Python tasks, in real child processes."""

import signal
from textwrap import dedent, indent

import pytest

from tests.support.commands import statuses
from tests.support.projects import sqlx

PROJECT = "required_credentials: [db]\nparameters: {day: 2026-01-02, size: 1}"
TASKS = "tasks: {load: {type: python, class: loads.Load, parameters: {size: 2}, OPTIONS}}"


def write_task(project, body, options="tags: [x]", **definitions):
    code = "from sayn import PythonTask\n\nclass Load(PythonTask):\n    def run(self):\n"
    files = {
        "project.yaml": PROJECT,
        "tasks/base.yaml": TASKS.replace("OPTIONS", options),
        "python/loads.py": code + indent(dedent(body).strip(), " " * 8),
    }
    project.write(files, **definitions)


def error_of(project):
    return project.json("run", exits=1)["actions"][0]["error"]


def test_a_task_gets_the_environment_without_the_services_secrets(project, monkeypatch):
    for name in ("GIT_TOKEN", "STATUS_TOKEN", "NOTIFY_TEAM"):
        monkeypatch.setenv(f"SQLBATON_{name}", "hush")
    monkeypatch.setenv("ITS_OWN_KEY", "hush")
    write_task(
        project, "import os\nreturn self.fail([k for k, v in os.environ.items() if v == 'hush'])"
    )

    assert "['ITS_OWN_KEY']" in error_of(project)


def test_a_sayn_task_sees_its_parameters_logs_and_uses_the_warehouse(project):
    body = """
        with self.step("Loading"):
            print("printed")
            self.warning("careful")
            row = {"day": self.parameters["day"], "size": self.parameters["size"], "s": "it's `"}
            self.default_db.load_data("events", [row, {"size": self.project_parameters["size"]}])
        self.default_db.load_data("events", [{"size": 3, "day": None}])
        self.default_db.execute("DELETE FROM events WHERE size = 1")
        (total,) = self.default_db.read_data("SELECT SUM(size) + :more AS n FROM events", more=1)
        return self.success() if total == {"n": 6} else self.fail(total)
    """
    write_task(
        project, body, after=sqlx("table", "SELECT * FROM ds.events", 'dependencies: ["load"]')
    )

    output = project("run").stdout

    assert "load: printed" in output
    assert "load: warning: careful" in output
    assert project.rows("SELECT * FROM ds.after ORDER BY size") == [
        ("2026-01-02", 2, "it's `"),
        (None, 3, None),
    ]


def test_a_function_gets_its_arguments_by_name(project):
    code = """
        from sqlbaton import task
        from .names import TABLE

        @task(outputs="ds.made")
        def make(context, db, size):
            db.execute(f"CREATE TABLE {context.out('ds.made')} AS SELECT {size} AS {TABLE}")
    """
    groups = "\ngroups: {loads: {type: python, module: loads, parameters: {size: 7}}}"
    project.write(
        {
            "project.yaml": PROJECT + groups,
            "python/loads.py": dedent(code),
            "python/names.py": "TABLE = 'n'",
        }
    )

    project("run")

    assert project.rows("SELECT n FROM ds.made") == [(7,)]


def test_a_class_gets_its_further_keys_its_connection_and_its_package(project):
    code = """
        from sayn import PythonTask
        from sayn.database import Database
        from . import FACTOR

        class Load(PythonTask):
            def config(self, rows=0, **others):
                self.rows = rows

            async def run(self):
                assert isinstance(self.connections["db"], Database)
                self.connections["db"].load_data("made", [{"n": self.rows * FACTOR}])
    """
    write_task(project, "pass", "rows: 3")
    project.write({"python/loads.py": dedent(code), "python/__init__.py": "FACTOR = 2"})

    project("run")

    assert project.rows("SELECT n FROM ds.made") == [(6,)]


def test_a_sql_task_finds_a_bare_name_in_its_profiles_dataset(project):
    tasks = """
        tasks:
          first: {type: sql, file_name: first.sql}
          second: {type: sql, file_name: second.sql, parents: [first], materialisation: table,
                   destination: other.second}
    """
    files = {
        "project.yaml": PROJECT,
        "tasks/base.yaml": dedent(tasks),
        "sql/first.sql": "CREATE TABLE numbers AS SELECT 4 AS n",
        "sql/second.sql": "SELECT n FROM numbers",
    }
    project.write(files)

    project("run", "--schema-suffix", "dev")

    assert project.rows("SELECT n FROM ds_dev.numbers JOIN other_dev.second USING (n)") == [(4,)]


def test_a_bare_name_never_leaves_the_project_that_a_profile_chose(project):
    body = """
        self.default_db.load_data("events", [{"n": 1}])
        self.default_db.execute("UPDATE events SET n = n + 1 WHERE TRUE")
    """
    write_task(project, body)
    project("run")

    project("run", "--database-suffix", "dev")

    assert project.rows("SELECT n FROM proj.ds.events") == [(2,)]
    assert project.rows("SELECT n FROM proj_dev.ds.events") == [(2,)]


@pytest.mark.parametrize(("replace", "status"), [(False, "failed"), (True, "succeeded")])
def test_resuming_starts_a_task_again_only_if_that_can_double_nothing(project, replace, status):
    load = f'self.default_db.load_data("events", [{{"n": 1}}], replace={replace})'
    write_task(project, f"{load}\n1 / 0")
    project("run", exits=1)
    write_task(project, load)

    resumed = project.json("run", "--resume", "latest", exits=0 if replace else 1)

    assert statuses(resumed) == {"load": status}
    assert project.rows("SELECT n FROM ds.events") == [(1,)]


@pytest.mark.parametrize("source", ["events", "shown"])
def test_a_task_that_rewrote_a_table_from_its_own_rows_does_not_start_again(project, source):
    read = f'rows = self.default_db.read_data("SELECT n + 1 AS n FROM ds.{source}")'
    rewrite = f'{read}\nself.default_db.load_data("events", rows, replace=True)'
    write_task(project, f"{rewrite}\n1 / 0")
    project("query", "CREATE TABLE ds.events AS SELECT 1 AS n")
    project("query", "CREATE VIEW ds.shown AS SELECT n FROM ds.events")
    project("run", exits=1)
    write_task(project, rewrite)

    project("run", "--resume", "latest", exits=1)

    assert project.rows("SELECT n FROM ds.events") == [(2,)]


def test_deferring_follows_src_to_what_a_task_made_in_production(project):
    write_task(project, 'self.default_db.load_data(self.out("raw.events"), [{"n": 5}])')
    files = {
        "sqlbaton.yaml": "profiles: {dev: {schema_prefix: dev}, prod: {}}",
        "tasks/more.yaml": "tasks: {t: {type: sql, file_name: t.sql, preset: t}}\n"
        "presets: {t: {materialisation: table, destination: t}}",
        "sql/t.sql": "SELECT n FROM {{ src('raw.events') }}",
    }
    project.write(files)
    project("run", "-p", "prod")

    project("run", "-p", "dev", "-t", "t", "--defer", "prod")

    assert project.rows("SELECT n FROM dev_ds.t") == [(5,)]


def test_deferring_redirects_what_a_task_reads_and_not_what_it_writes(project):
    rows = """self.default_db.read_data(f"SELECT n FROM {self.src('ds.t')}")"""
    write_task(project, f'self.default_db.load_data(self.out("raw.events"), {rows})')
    profiles = (
        "parameters: {n: 1}\nprofiles: {dev: {schema_prefix: dev}, prod: {parameters: {n: 2}}}"
    )
    project.write({"sqlbaton.yaml": profiles}, t='config { type: "table" } SELECT {{ n }} AS n')
    project("run", "-p", "prod", "-t", "t")
    project("run", "-p", "dev", "-t", "t")

    project("run", "-p", "dev", "--exclude", "t", "--defer", "prod")

    assert project.rows("SELECT n FROM dev_raw.events") == [(2,)]


def test_compiling_runs_none_of_a_tasks_code(project, tmp_path):
    write_task(project, "pass")
    with (project.root / "python/loads.py").open("a") as code:
        code.write(f"\nopen({str(tmp_path / 'ran')!r}, 'w').close()")

    project("compile")
    project("run", "--dry-run")
    assert not (tmp_path / "ran").exists()

    project("run")
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('return self.fail("No data today.")', "No data today."),
        ("return 1 / 0", "ZeroDivisionError: division by zero\n  python/loads.py:5: return 1 / 0"),
        ('self.default_db.execute("SELECT oops")', "oops"),
        ("yield", "must return"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import os; os._exit(0)", "ended before the task did"),
        ('self.default_db.load_data("t", [{"a": 1}, {"a": "x"}])', 'The column "a" mixes'),
    ],
)
def test_a_task_that_does_not_finish_well_fails_and_says_why(project, body, message):
    write_task(project, body)

    assert message in error_of(project)


def test_a_task_is_stopped_at_its_time_limit(project):
    write_task(project, "while True: pass", "timeout_seconds: 1")

    assert "time limit, 1 s" in error_of(project)


def test_no_skip_lets_children_run_after_a_failure(project):
    child = sqlx("table", "SELECT 1 AS n", 'dependencies: ["load"]')
    write_task(project, "return self.fail()", "on_fail: no_skip", child=child)

    assert statuses(project.json("run", exits=1)) == {"load": "failed", "child": "succeeded"}


@pytest.mark.parametrize(
    ("ending", "status"), [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "failed")]
)
def test_a_task_cut_short_is_never_started_again(project, ending, status):
    write_task(project, 'open("starts", "a").write("x"); self.info("begun")\nwhile True: pass')
    process = project.spawn("run", until="begun")

    process.send_signal(ending)
    process.wait()

    assert statuses(project.json("cancel", "latest")) == {"load": status}
    assert (project.root / "starts").read_text() == "x"


def test_a_class_is_configured_with_the_tasks_own_keys(project):
    write_task(project, "return self.fail(self.colour)", "colour: teal")
    with (project.root / "python/loads.py").open("a") as code:
        code.write("\n    def config(self, colour):\n        self.colour = colour")

    assert error_of(project) == "teal"


def test_sayns_sql_finds_bare_table_names_in_its_default_dataset(project):
    groups = "groups: {models: {type: autosql, file_name: '*.sql', materialisation: table,"
    project.write(
        {
            "project.yaml": f"{PROJECT}\n{groups}" + " destination: {table: '{{ task.name }}'}}}",
            "sql/a.sql": "SELECT 1 AS n",
            "sql/b.sql": "{{ config(parents=['a']) }} SELECT n + 1 AS n FROM a",
        }
    )

    project("run")

    assert project.rows("SELECT n FROM ds.b") == [(2,)]


@pytest.mark.parametrize(
    "write", ['execute("DELETE ds.t WHERE TRUE")', 'load_data("ds.t", [{"n": 2}], replace=True)']
)
def test_a_task_with_a_suffix_cannot_write_the_table_that_was_built_without(project, write):
    write_task(project, f"self.default_db.{write}", t=sqlx("table", "SELECT 1 AS n"))
    project("run", "-t", "t")

    printed = project("run", "-t", "load", "--schema-suffix", "dev", exits=1).output

    assert "was built with another profile" in printed
    assert project.rows("SELECT n FROM ds.t") == [(1,)]
