"""Python's share of a compile has a time limit, and grows no faster than the project."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from threading import Event

import pytest
from click.testing import CliRunner

from sqlbaton.cli.main import main
from sqlbaton_compiler.model import time_limit
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.warm.compiler import WarmCompiler
from tests.compiler.projects import NOW, SETTINGS, only_error, query, view, write

FILES = {
    "workflow_settings.yaml": SETTINGS,
    "sqlbaton.yaml": "idempotent: [t]",
    "definitions/t.sqlx": view("SELECT 1"),
}
LEXER = "sqlx.lexer.parse"


@pytest.fixture
def stall(monkeypatch):
    """Make a function loop for ever. The clock passes the limit only once that loop is reached."""

    def stall(function):
        reached = Event()
        readings = chain([0], iter(lambda: 61 if reached.is_set() else 59.99, None))

        def loop(*_, **__):
            reached.set()
            while True:
                pass

        monkeypatch.setattr(time_limit, "process_time", lambda: next(readings))
        monkeypatch.setattr(f"sqlbaton_compiler.{function}", loop)

    return stall


@pytest.mark.parametrize(
    ("function", "file"),
    [
        (LEXER, "definitions/t.sqlx"),
        ("files.yaml_syntax.parse", "sqlbaton.yaml"),
        ("actions.relations.build_of", "definitions/t.sqlx"),
        ("model.selectors.Selector.require", "sqlbaton.yaml"),
        ("pipeline.check_actions", None),
    ],
)
def test_a_pass_that_never_ends_is_stopped_and_its_file_named(build, stall, function, file):
    stall(function)

    error = only_error(build(FILES))

    assert "took more than 60 seconds" in error.message
    assert (error.code, error.at and error.at.file) == ("compile-limit", file)


def test_the_command_prints_the_error_without_a_traceback(root, stall):
    write(root, FILES)
    stall(LEXER)

    result = CliRunner().invoke(main, ["compile", str(root)], catch_exceptions=False)

    assert result.exit_code == 1
    assert result.stderr.startswith("definitions/t.sqlx: error: Reading and checking the project")


def test_a_thread_is_stopped_too_and_can_compile_again(root, stall, monkeypatch):
    write(root, FILES)
    compiler, options = WarmCompiler(root), CompileOptions(now=NOW)
    stall(LEXER)

    with ThreadPoolExecutor(1) as thread:
        stopped = thread.submit(compiler.compile, options).result()
        monkeypatch.undo()
        again = thread.submit(compiler.compile, options).result()

    assert only_error(stopped.graph).code == "compile-limit"
    assert query(again.graph) == "SELECT 1"


def lines(text, count):
    return "\n".join(text.replace("#", str(number)) for number in range(count))


# Reading the file again for each of these mistakes would pass the time limit.
def test_each_of_many_unknown_keys_is_placed(build):
    config = "\n" + lines("key#: [[], [], [], []],", 5000)

    graph = build({"definitions/t.sqlx": view("SELECT 1", config)})

    assert [error.at.line for error in graph.errors] == list(range(2, 5002))


def test_a_mistake_that_many_actions_share_is_placed_at_each(build):
    script = "const shared = { bad: 1 };\n" + lines("publish('t#', shared).query('SELECT 1')", 500)

    graph = build({"definitions/t.js": script})

    assert [error.at.line for error in graph.errors] == list(range(2, 502))


def test_one_file_counts_towards_the_size_of_a_project_each_time_it_is_listed(build, monkeypatch):
    monkeypatch.setattr("sqlbaton_compiler.javascript.entries.MAX_PROJECT_MB", 1)
    listing = "actions:\n" + lines("- view: {filename: a.sql, name: t#}", 20)

    graph = build({"definitions/actions.yaml": listing, "definitions/a.sql": "x" * 100_000})

    assert only_error(graph).code == "project-too-large"
