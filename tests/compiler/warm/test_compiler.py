"""The warm compiler gives what a cold one does, and redoes little."""

from collections import Counter
from datetime import UTC, datetime

import pytest
from msgspec import structs

from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.project import compile_project
from sqlbaton_compiler.warm.compiler import WarmCompiler
from sqlbaton_compiler.warm.inert import is_inert
from tests.compiler.warm.editing import HELPERS, compare_warm_with_cold
from tests.support.projects import project_files, sqlx, write_files

OPTIONS = CompileOptions(now=datetime(2026, 1, 1, tzinfo=UTC))
A = "definitions/a.sqlx"


@pytest.fixture
def warmed(tmp_path):
    def warm(extra=(), **definitions):
        extra = {"includes/helpers.js": HELPERS % 0, **dict(extra)}
        write_files(tmp_path, project_files(extra, **definitions))
        compiler = WarmCompiler(tmp_path)
        compiler.compile(OPTIONS)
        return compiler

    return warm


def test_random_edits_give_the_graph_of_a_cold_compile(tmp_path):
    ways = Counter()
    for seed in range(4):
        ways += compare_warm_with_cold(tmp_path / str(seed), seed, edits=12)

    assert min(ways["some"], ways["all"]) >= 5


def test_an_edit_of_sql_references_and_config_runs_only_its_file(warmed, tmp_path):
    compiler = warmed(a=sqlx("table", 'SELECT ${helpers.pure("1")}'), b=sqlx("table", "SELECT 1"))
    edited = {A: sqlx("table", 'SELECT 2, ${helpers.pure("1")} FROM ${ref("b")}', 'tags: ["x"]')}

    compiled = compiler.compile(OPTIONS, edited)

    assert compiled.rerun == {A}
    assert compiled.graph == compile_project(tmp_path, OPTIONS, edited)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("SELECT 1", "SELECT ${helpers.bump()}"),
        ("SELECT ${helpers.bump()}", "SELECT ${ref(1)} ${helpers.bump()}"),
        ("js { helpers.bump() }", "js { helpers.bump() } pre_operations { SELECT 1 }"),
        ("js { const self = helpers.bump } 1", "js { const self = helpers.bump } ${self()}"),
    ],
)
def test_an_edit_that_changes_shared_state_reaches_its_reader(warmed, tmp_path, before, after):
    compiler = warmed(a=sqlx("table", before), b=sqlx("table", "SELECT ${helpers.next()}"))
    reader = compiler.compile(OPTIONS).graph.actions[1]

    graph = compiler.compile(OPTIONS, {A: sqlx("table", after)}).graph

    assert graph.actions[1] != reader
    assert graph == compile_project(tmp_path, OPTIONS, {A: sqlx("table", after)})


def test_a_file_that_reads_shared_state_is_not_run_alone(warmed):
    reader = sqlx("table", "SELECT ${helpers.next()}")
    compiler = warmed(a=reader, b=reader)

    graph = compiler.compile(OPTIONS, {"definitions/b.sqlx": reader + "AS n"}).graph

    assert graph.actions[1].build.query == "SELECT 2\nAS n"


def test_a_project_that_reads_the_clock_follows_it(warmed):
    compiler = warmed(a=sqlx("table", "SELECT ${new Date().getUTCFullYear()}"))
    later = structs.replace(OPTIONS, now=datetime(2030, 1, 1, tzinfo=UTC))

    assert compiler.compile(later).graph.actions[0].build.query == "SELECT 2030"


def test_a_preview_has_the_edited_files_errors(warmed):
    compiler, previews = warmed(a=sqlx("table", "SELECT 1")), []

    whole = compiler.compile(OPTIONS, {A: sqlx("view", "${nope}")}, preview=previews.append)

    assert [each.graph.errors for each in previews] == [whole.graph.errors]
    assert "nope is not defined" in whole.graph.errors[0].message


@pytest.mark.parametrize(
    "loop", ["js { for (;;); }", "{% for a in range(99999) %}" * 3 + "{% endfor %}" * 3]
)
def test_an_endless_loop_is_cancelled_and_the_next_compile_is_whole(warmed, tmp_path, loop):
    compiler = warmed({"sqlbaton.yaml": "parameters: {}"}, a=sqlx("table", "SELECT 1"))
    write_files(tmp_path, {"definitions/b.sqlx": sqlx("table", "SELECT 2")})
    compiler.touch(["definitions/b.sqlx"])
    calls = [1, 2, 3]

    with pytest.raises(IndexError):
        compiler.compile(OPTIONS, {A: loop}, meanwhile=calls.pop)

    assert compiler.compile(OPTIONS).graph == compile_project(tmp_path, OPTIONS)


def test_a_file_that_was_never_saved_is_compiled_whatever_its_line_ends(warmed):
    unsaved = {"definitions/new/b.sqlx": '\ufeffconfig { type: "view" }\r\nSELECT\r\n1'}

    assert warmed().compile(OPTIONS, unsaved).graph.actions[0].build.query == "SELECT\n1"


@pytest.mark.parametrize(
    "code",
    [
        "other",
        "ref.name",
        'ref["name"]',
        '""\n["constructor"]',
        "`${`${other}`}`",
        "{ other }",
        "{ ...other }",
        "1 ? other : 2",
        "/x/",
        "ref // \u2028 (other)",
        "{ ref() { other } }",
        "ref++",
    ],
)
def test_code_with_another_name_or_a_property_is_active(code):
    assert is_inert('ref({ name: "a", list: [1, `${ref("b")}`] }) /* other */', {"ref"})
    assert not is_inert(code, {"ref"})


def test_a_template_follows_the_files_that_it_includes(warmed):
    template = sqlx("table", 'SELECT {% include ["sql/new.sql", "sql/old.sql"] %}')
    compiler = warmed({"sqlbaton.yaml": "parameters: {}", "sql/old.sql": "1"}, a=template)

    def query(unsaved):
        return compiler.compile(OPTIONS, unsaved).graph.actions[0].build.query

    assert query({"sql/old.sql": "2"}) == "SELECT 2"
    assert query({"sql/old.sql": "2", "sql/new.sql": "3"}) == "SELECT 3"


def test_edits_round_a_built_in_date_give_the_graph_of_a_cold_compile(warmed, tmp_path):
    read = "dataform.projectConfig.vars.start_dt"
    compiler = warmed({"includes/days.js": f"exports.first = {read};"}, a=sqlx("view", "SELECT 1"))

    for code in ("days.first", f"{read} ?? 'own'"):
        for column in "ab":
            edited = {A: sqlx("view", f"SELECT '${{{code}}}' AS {column}")}
            cold = compile_project(tmp_path, OPTIONS, edited)

            assert (compiler.compile(OPTIONS, edited).graph, cold.errors) == (cold, [])
