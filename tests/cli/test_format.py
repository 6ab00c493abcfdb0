import json
import shlex
from pathlib import Path

import pytest
import yaml

from sqlbaton_compiler.sql.tokens import tokens
from tests.support.commands import REPOSITORY, sqlbaton
from tests.support.projects import sqlx

ROUGH, TIDY = "select a from t", "SELECT a\nFROM t\n"


@pytest.fixture
def folder(project):
    project.write({"node_modules/p/x.sqlx": ROUGH, "sql/task.sql": ROUGH}, a=ROUGH, b=TIDY)
    return project.root / "definitions"


def test_check_names_what_would_change_and_writes_nothing(project, folder):
    report = project.json("format", "--check", exits=1)

    assert report == {"changed": [str(folder / "a.sqlx")], "unchanged": 1, "errors": []}
    assert (folder / "a.sqlx").read_text() == ROUGH


def test_only_the_projects_own_sqlx_is_written_and_only_once(project, folder):
    (folder / "a.sqlx").chmod(0o640)

    assert project("format").stdout.endswith("1 file changed, 1 already formatted.\n")

    assert (folder / "a.sqlx").read_text() == TIDY
    assert (folder / "a.sqlx").stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in folder.iterdir()) == ["a.sqlx", "b.sqlx"]
    for other in ("node_modules/p/x.sqlx", "sql/task.sql"):
        assert (project.root / other).read_text() == ROUGH
    project("format", "--check")


@pytest.mark.parametrize(
    ("content", "code"), [(b"\nselect (a", "cannot-format"), (b"\nselect '\xe9'", "not-utf8")]
)
def test_a_file_that_cannot_be_formatted_is_named_and_stops_no_other(
    project, folder, content, code
):
    (folder / "0.sqlx").write_bytes(content)

    (error,) = project.json("format", exits=1)["errors"]

    assert (error["code"], error["at"]["file"]) == (code, str(folder / "0.sqlx"))
    assert error["at"]["line"] == 2
    assert (folder / "0.sqlx").read_bytes() == content
    assert (folder / "a.sqlx").read_text() == TIDY


def test_a_link_stays_a_link_and_is_not_followed_out_of_the_folder(project, folder, tmp_path):
    (outside := tmp_path / "outside.sqlx").write_text(ROUGH)
    (folder / "out.sqlx").symlink_to(outside)
    (folder / "0.sqlx").symlink_to(folder / "a.sqlx")

    project("format")

    assert (folder / "0.sqlx").is_symlink()
    assert ((folder / "a.sqlx").read_text(), outside.read_text()) == (TIDY, ROUGH)


def test_dataforms_flags_choose_files(project, folder):
    project("format", "--check", "--ignore-js-files", "--actions", "definitions/**/b*")
    project("format", "--check", "--actions", "./definitions/a.sqlx", exits=1)
    project("format", "--actions", "nothing", exits=2)
    sqlbaton("format", project.root / "sql/task.sql", exits=2)


def test_a_project_compiles_to_the_same_tokens(project):
    def compiled():
        printed = project("compile", "--sql", "*").stdout
        return [token[0].upper() for token in tokens(printed)]

    jinja = """select 1 as a{%- for n in [1, 2] -%}_{{ n }}{% endfor %}, -- {% if
        {%- if region %} '{{ region ~ '  ' }}' as b{% endif %} ${when(true, "--")}, 3 AS c, 4 AS d
        from {{ 'my' }}-project.ds.t"""
    project.write({"sqlbaton.yaml": "parameters: {region: eu}"}, t=sqlx("view", jinja))
    before = compiled()

    assert project.json("format")["changed"]
    assert compiled() == before
    assert ("A_1_2" in before, "D" in before) == (True, False)


@pytest.mark.parametrize("broken", [{}, {"broken": "SELECT ${nope}\n"}])
def test_a_file_that_would_compile_to_other_sql_is_named_and_left_alone(project, broken):
    harmed = {
        "comment": sqlx("view", "select 1 as a from t where ${f.w} and b=2"),
        "inline": sqlx("inline", """select ${"'"}a,b${"'"} as s"""),
        "name": sqlx("view", 'select 1 as a from ${"raw."} all'),
        "quote": sqlx("view", """select ${"'"}hello,world${"'"} as s"""),
    }
    sound = {
        "a": sqlx("view", ROUGH),
        "reader": 'config { type: "view" }\n\nSELECT *\nFROM ${ref("inline")}\n',
        "test": sqlx("test", "select 'x' as s", 'dataset: "quote"'),
    }
    project.write({"includes/f.js": "exports.w = 'a=1 -- paid';"}, **harmed, **sound, **broken)

    report = project.json("format", exits=1)

    assert [Path(error["at"]["file"]).stem for error in report["errors"]] == list(harmed)
    assert [Path(file).stem for file in report["changed"]] == ["a", "test"]
    for name, text in harmed.items():
        assert (project.root / f"definitions/{name}.sqlx").read_text() == text


QUOTE = """select ${"'"}hello,world${"'"} as s"""


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("definitions/q.sqlx", {"workflow_settings.yaml": "nonsense: ["}),
        ("definitions/q.sqlx", {"definitions/q.sqlx": f"js {{ nope(); }}\n{QUOTE}"}),
        (
            "definitions/q.sqlx",
            {
                "definitions/q.sqlx": QUOTE.replace("${", "${f.quote() + "),
                "includes/f.js": "exports.quote = () => nope;",
            },
        ),
        ("drafts/q.sqlx", {}),
        ("../q.sqlx", {}),
    ],
    ids=["broken project", "broken file", "broken include", "never compiled", "no project"],
)
def test_placeholders_whose_sql_is_unknown_keep_their_file_from_being_formatted(
    project, path, files
):
    risky = (project.root / path).resolve()
    safe = risky.with_name("safe.sqlx")
    project.write({path: QUOTE, **files})
    safe.write_text("select a from ${self()}")
    before = risky.read_text()

    report = json.loads(sqlbaton("format", "--json", risky, safe, exits=1).stdout)

    assert [error["code"] for error in report["errors"]] == ["format-unchecked"]
    assert report["changed"] == [str(safe)]
    assert risky.read_text() == before


def test_the_pre_commit_hooks_take_files(folder):
    write, check = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    files = sorted(folder.iterdir())

    for hook, exits in ((check, 1), (write, 0), (check, 0)):
        sqlbaton(*shlex.split(hook["entry"])[1:], *files, exits=exits)


def test_the_starter_is_formatted(tmp_path):
    sqlbaton("init", tmp_path)

    sqlbaton("format", "--check", tmp_path)
