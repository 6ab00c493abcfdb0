from datetime import date

import pytest
import yaml

from sqlbaton_compiler.model.selectors import Selector
from sqlbaton_compiler.settings.credentials import without_credentials
from tests.compiler.projects import SETTINGS, compile_folder, only_error, view, write

PROJECT = """\
required_credentials: [warehouse, crm]
default_db: warehouse
parameters: {day: 2026-01-31}
presets:
  model:
    type: autosql
    file_name: "{{ task.name }}.sql"
    materialisation: table
    destination: {table: "{{ task.name }}"}
"""


@pytest.fixture
def sayn(root):
    def sayn(tasks, files=(), **options):
        usual = {"project.yaml": PROJECT, "tasks/base.yaml": tasks, "sql/t.sql": "SELECT 1"}
        write(root, usual | dict(files))
        return compile_folder(root, **options)

    return sayn


def by_task(graph):
    assert [str(error) for error in graph.errors] == []
    return {action.task or action.canonical_target.name: action for action in graph.actions}


def edges(graph):
    found = by_task(graph)
    tasks = {action.name: name for name, action in found.items()}
    return {name: sorted(map(tasks.get, action.dependencies)) for name, action in found.items()}


def test_tasks_share_a_file_and_are_selected_by_name_and_group(sayn):
    tasks = """
    presets:
      model: {preset: model, file_name: t.sql, tags: [sales]}
    tasks:
      eu: {preset: model, parameters: {region: eu}, destination: {table: us}}
      us: {preset: model, parameters: {region: us}, destination: {schema: s, table: other}}
    """
    files = {
        "sql/t.sql": "SELECT '{{ region }}', '{{ task.group }}', '${x}';",
        "tasks/last.yaml": "done: {type: dummy, parents: [eu, us], on_fail: no_skip}",
    }

    graph = sayn(tasks, files)

    found, selector = by_task(graph), Selector(graph.actions)
    assert found["us"].build.query == "SELECT 'us', 'base', '${x}'"
    assert (found["eu"].tags, found["eu"].file) == (("sales",), "sql/t.sql")
    assert (found["done"].queries, found["done"].failure_spares_children) == ((), True)
    assert edges(graph)["done"] == ["eu", "us"]
    assert selector.select(["us"]) == {"local.s.other"}
    assert selector.select(["group:base"]) == {"local.analytics.us", "local.s.other"}


def test_src_and_out_give_names_and_edges(sayn):
    tasks = """
    t: {preset: model}
    patch: {type: sql, file_name: patch.sql}
    reader: {preset: model}
    """
    files = {
        "project.yaml": PROJECT + "schema_prefix: p\ntable_override: x_{table}",
        "settings.yaml": "profiles: {dev: {schema_prefix: dev, from_prod: [raw.*]}}",
        "sql/patch.sql": "UPDATE {{ out('t') }} {{ src('t') }}",
        "sql/reader.sql": "{{ src('warehouse:t') }} {{ src('raw.logs') }} {{ src('a.') }}",
    }

    graph = sayn(tasks, files)

    assert by_task(graph)["t"].name == "local.dev_analytics.x_t"
    assert by_task(graph)["reader"].build.query == "dev_analytics.x_t p_raw.x_logs dev_a"
    assert by_task(graph)["reader"].default_dataset == "dev_analytics"
    assert edges(graph) == {"t": [], "patch": ["t"], "reader": ["patch", "t"]}
    assert ["x_logs" in warning.message for warning in graph.diagnostics] == [True]


def test_a_file_configures_its_task(sayn):
    sql = """{{ config(materialisation='incremental', delete_key='k', schema='s', tags=['b'],
        table_properties={'partition': 'd', 'cluster': ['k']}, post_hook=[{'sql': 'SELECT 2'}],
        columns=['d', {'name': 'k', 'description': 'Key',
                       'tests': ['unique', 'not_null', {'allowed_values': ["it's", 1]}]}]) }}
        SELECT 1"""

    found = by_task(sayn("t: {preset: model, tags: [a]}", {"sql/t.sql": sql}))

    table, rows = found["t"], found["s_t_assertions_rowConditions"]
    assert (table.name, table.tags, table.options.partition_by) == ("local.s.t", ("a", "b"), "d")
    assert (table.increment.strategy, table.increment.unique_key) == ("delete_insert", ("k",))
    assert (table.build.post_operations, table.columns[0].description) == (("SELECT 2",), "Key")
    assert ('`k` IN ("it\'s", 1)' in rows.query, rows.group) == (True, "base")
    assert "s_t_assertions_uniqueKey_0" in found


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a, b FROM @t, @`u` AS u JOIN @v ON t.a IN UNNEST([b, c]), u.items ORDER BY a, b",
        "WITH w AS (SELECT * FROM @t) SELECT * FROM W, (@u JOIN @v USING (a, b)), (SELECT a, b)",
        "WITH orders AS (SELECT * FROM @orders) SELECT * FROM orders",
        "SELECT EXTRACT(DAY FROM d), a IS DISTINCT FROM b, 'FROM t', t.from x -- FROM t",
        "SELECT * FROM s.t, `p.s.t`, my-project.s.t, UNNEST(a), s.f(a, b) WHERE a IN (b, c)",
    ],
)
def test_a_view_gives_bare_tables_their_dataset(sayn, sql):
    graph = sayn("t: {preset: model, materialisation: view}", {"sql/t.sql": sql.replace("@", "")})

    assert by_task(graph)["t"].build.query == sql.replace("@", "analytics.")


def test_a_test_is_an_assertion(sayn):
    tasks = "tasks: {t: {preset: model}}\ntests: {t: {file_name: check.sql}}"

    graph = sayn(tasks, {"sql/check.sql": "SELECT * FROM {{ src('t') }}"})

    assert by_task(graph)["t_test"].query == "SELECT * FROM analytics.t"
    assert edges(graph)["t_test"] == ["t"]


def test_tasks_and_sqlx_depend_on_each_other(root):
    files = {
        "workflow_settings.yaml": SETTINGS,
        "tasks/base.yaml": """
            tasks:
              load: {type: dummy, outputs: [raw.events], parents: [first]}
              model: {type: sql, file_name: m.sql, materialisation: view, destination: s.built}
            """,
        "sql/m.sql": "{{ src('first') }} {{ src('raw.given') }}",
        "definitions/given.js": 'declare({ schema: "raw", name: "given" })',
        "definitions/first.sqlx": view("SELECT 1"),
        "definitions/last.sqlx": view('${ref("events")} ${ref("built")}'),
        "definitions/after.sqlx": view("SELECT 1", 'dependencies: ["model"]'),
    }
    write(root, files)

    graph = compile_folder(root, schema_suffix="dev")

    assert by_task(graph)["model"].build.query == "ds_dev.first raw.given"
    assert by_task(graph)["last"].build.query == "`proj.raw_dev.events` `proj.s_dev.built`"
    assert edges(graph) == {
        "given": [],
        "first": [],
        "load": ["first"],
        "model": ["first", "given"],
        "last": ["load", "model"],
        "after": ["model"],
    }
    assert graph.diagnostics == ()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("type: copy", '"t" is a copy task'),
        ("type: autosqll", 'Did you mean "autosql"?'),
        ("preset: modle", 'Did you mean "model"?'),
        ("materialization: view", 'Did you mean "materialisation"?'),
        ("materialisation: incremental", "needs a delete_key"),
        ("file_name: tt.sql", 'Did you mean "t.sql"?'),
        ("file_name: ../../outside.sql", "There is no file"),
        ("parents: [frist]", 'Did you mean "first"?'),
        ("db: crm", "another database"),
        ("sources: ['crm:a']", "another database"),
        ("description: '{{ dya }}'", 'Did you mean "day"?'),
        ("parameters: [a]", "not parameters"),
    ],
)
def test_a_fault_in_a_task_has_its_line(sayn, keys, words):
    preset = "tags: []" if keys.startswith("preset") else "preset: model"

    error = only_error(sayn(f"tasks:\n  first: {{type: dummy}}\n  t:\n    {preset}\n    {keys}"))

    assert (str(error.at), words in str(error)) == ("tasks/base.yaml:5", True)


def test_bigquery_needs_a_project_and_a_dataset(sayn):
    files = {"sqlbaton.yaml": "profiles: {prod: {warehouse: bigquery, project: p, dataset: d}}"}

    unplaced = sayn("t: {preset: model}", warehouse="bigquery")
    placed = sayn("t: {preset: model}", files, profile="prod")

    assert "must name its project" in only_error(unplaced).message
    assert (by_task(placed)["t"].name, placed.warehouse) == ("p.d.t", "bigquery")


CODE = """\
from sayn import PythonTask, task as step
from .helpers import Base

raise SystemExit("A compile ran this")

class Load(Base):
    def run(self):
        self.default_db.load_data(self.out("raw.a"), [])

@step(sources="raw.a", outputs=["b"], tags={"py"})
def clean(context, warehouse):
    pass
"""
HELPERS = """\
import sayn

def read(task):
    return task.src("t")

class Base(sayn.PythonTask):
    def config(self):
        read(self)
"""


def test_python_tasks_are_read_and_not_run(sayn):
    files = {
        "project.yaml": PROJECT + "groups: {py: {type: python, module: jobs}}",
        "python/jobs.py": CODE,
        "python/helpers.py": HELPERS,
    }
    tasks = "t: {preset: model}\nload: {type: python, class: jobs.Load, parameters: {n: '010'}}"

    graph = sayn(tasks, files, table_prefix="my")

    load, clean = by_task(graph)["load"], by_task(graph)["clean"]
    assert edges(graph) == {"t": [], "load": ["t"], "clean": ["load"]}
    assert load.tables == {"out": {"raw.a": "raw.my_a"}, "src": {"t": "analytics.my_t"}}
    assert (clean.module, clean.entry, clean.group, clean.tags) == ("jobs", "clean", "py", ("py",))
    assert yaml.safe_load(load.project_parameters) == {"day": date(2026, 1, 31)}
    assert yaml.safe_load(load.task_parameters) == {"n": "010"}
    assert yaml.safe_load(load.run_arguments)["end_dt"] == date(2026, 2, 28)
    assert (sorted(graph.python), graph.reads_clock) == (sorted(files)[1:], True)


@pytest.mark.parametrize(
    "code",
    [
        "@task\ndef job(context):\n    context.src(NAME)",
        "@task\ndef job(context):\n    list(map(context.out, NAMES))",
        "\n\n@task(sources=NAMES)\ndef job(): ...",
    ],
)
def test_a_computed_table_asks_for_parents(sayn, code):
    files = {"python/a.py": f"from sqlbaton import task\n{code}"}

    error = only_error(sayn("job: {type: python, class: a.job}", files))
    with_parents = sayn("job: {type: python, class: a.job, parents: []}", files)

    assert (str(error.at), '"parents"' in error.fix) == ("python/a.py:4", True)
    assert with_parents.errors == []


@pytest.mark.parametrize(
    ("dotted", "code", "place"),
    [
        ("b.Job", "class Job: ...", "tasks/base.yaml:1"),
        ("a.Jbo", "class Job: ...", "tasks/base.yaml:1"),
        ("a.Job", "\nclass Job(", "python/a.py:2"),
        ("a.job", "\ndef job(): ...", "python/a.py:2"),
    ],
)
def test_a_fault_in_python_has_its_line(sayn, dotted, code, place):
    graph = sayn(f"job: {{type: python, class: {dotted}}}", {"python/a.py": code})

    assert str(only_error(graph).at) == place


SOUND = """\
# The old password was hunter2.
profiles:
  dev: {credentials: {warehouse: hunter2}, parameters: {day: 2026-02-01}, table_prefix: "1e3"}
credentials: {db: {password: hunter2}}
"""


@pytest.mark.parametrize(
    ("settings", "errors"),
    [
        (SOUND, 0),
        ("{profiles: {dev: {nope: 1}}, credentials: {db: {password: hunter2}}}", 1),
        ("credentials:\n  db:\n    password: *hunter2", 1),
        ("credentials:\n  db:\n    password: hunter2: [", 1),
        ("credentails: {db: {password: hunter2}}", 1),
        ("password hunter2", 1),
    ],
)
def test_credentials_reach_no_release_and_no_diagnostic(sayn, root, settings, errors):
    files = {"settings.yaml": settings, "sql/t.sql": "{{ day }}", ".df-credentials.json": "hunter2"}
    graph = sayn("t: {preset: model}", files)
    paths = (path for path in root.rglob("*") if path.is_file())

    stored = without_credentials({p.relative_to(root).as_posix(): p.read_bytes() for p in paths})

    write(root.with_name("stored"), stored)
    again = compile_folder(root.with_name("stored"))
    assert "hunter2" not in repr([graph, stored])
    assert (again.actions, len(again.errors)) == (graph.actions, errors)
    assert [each.message for each in again.errors] == [each.message for each in graph.errors]


@pytest.mark.parametrize(
    "files",
    [
        {"sql/t.sql": "{% include 'settings.yaml' %}"},
        {"definitions/a.js": "throw JSON.stringify(require('settings.yaml'))"},
        {"tasks/base.yaml": "t: {preset: model, file_name: ../settings.yaml}"},
    ],
)
def test_the_project_cannot_read_its_credentials(sayn, files):
    graph = sayn("t: {preset: model}", {"settings.yaml": SOUND} | files)

    assert ("credentials" in only_error(graph).message, "hunter2" in repr(graph)) == (True, False)


def test_one_name_joins_an_inherited_list(sayn):
    tasks = """
    presets: {late: {type: dummy, parents: a, tags: [x]}}
    tasks: {a: {type: dummy}, b: {type: dummy}, c: {preset: late, parents: [b], tags: y}}
    """

    graph = sayn(tasks)

    assert (edges(graph)["c"], by_task(graph)["c"].tags) == (["a", "b"], ("x", "y"))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("type: sql, file_name: t.sql, columns: [{name: a, tests: [unique]}]", "is a script"),
        ("type: sql, file_name: t.sql, table_properties: {partition: d}", "is a script"),
        ("type: python, class: m.T, parent: [other]", 'Did you mean "parents"'),
        ("type: python, class: m.T, timeout_seconds: 0", "out of range"),
    ],
)
def test_a_key_that_would_do_nothing_is_an_error(sayn, keys, said):
    graph = sayn(f"tasks:\n  t: {{{keys}}}", {"python/m.py": "class T: ..."})

    assert said in str(only_error(graph))


def test_a_key_that_the_class_takes_is_no_misspelling(sayn):
    code = "class T:\n    def config(self, source): ..."

    graph = sayn("tasks: {t: {type: python, class: m.T, source: s}}", {"python/m.py": code})

    assert yaml.safe_load(by_task(graph)["t"].config) == {"source": "s"}


def test_a_source_in_sqlx_that_nothing_makes_gets_a_warning(sayn):
    files = {"definitions/v.sqlx": view("SELECT * FROM {{ src('other.t') }}")}

    [warning] = sayn("tasks: {t: {preset: model}}", files).diagnostics

    assert (str(warning.at), warning.fix) == (
        "definitions/v.sqlx",
        'Did you mean "local.analytics.t"?',
    )
