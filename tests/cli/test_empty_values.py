"""What an unset variable leaves behind is refused, and never means the default."""

import click
import pytest

from sqlbaton.cli.main import main
from tests.support.commands import sqlbaton
from tests.support.projects import SETTINGS, sqlx

WINDOW = ["--from", "2026-01-01", "--to", "2026-01-01"]
COMPILING = [["compile"], ["lint"], ["test"], ["run"], ["backfill", *WINDOW]]


def flags_with_values():
    context = click.Context(main)
    for name in main.list_commands(context):
        for option in main.get_command(context, name).params:
            if isinstance(option, click.Option) and not option.is_flag:
                yield name, option.opts[0]


@pytest.fixture(autouse=True)
def inside(project, monkeypatch):
    project.write(
        {"sqlbaton.yaml": "parameters: {env: dev}"},
        t=sqlx("table", "SELECT 1 AS n", 'schema: "ds{{ env }}", tags: ["daily"]'),
    )
    monkeypatch.chdir(project.root)


def refusal(project, *words):
    said = sqlbaton(*words, exits=2).stderr
    assert not (project.root / ".sqlbaton").exists()
    return said


def dataset(project, *flags):
    return project.json("compile", *flags)["tables"][0]["target"]["schema"]


@pytest.mark.parametrize(("command", "flag"), list(flags_with_values()))
def test_every_flag_of_every_command_needs_its_value(project, command, flag):
    for words in ([flag, ""], [flag, " \t"], [f"{flag}="]):
        said = refusal(project, command, *words)
        assert flag in said
        assert "it is empty" in said


@pytest.mark.parametrize("words", [["init", ""], ["run", ""], ["cancel", ""], ["query", " "]])
def test_an_argument_cannot_be_empty(project, words):
    assert "it is empty" in refusal(project, *words)


@pytest.mark.parametrize("following", ["--dry-run", "--tags=daily", "--concurrency=1", "-f"])
def test_the_next_flag_is_not_taken_for_a_value(project, following):
    assert "no value before" in refusal(project, "run", "--schema-suffix", following)


@pytest.mark.parametrize(
    "words",
    [
        ["--exclude", "t,"],
        ["--exclude", "t", ""],
        ["--tags", ",daily"],
        ["--vars", "env="],
        ["--vars", "a=1,env= ,b=2"],
        ["--param", "env="],
        ["--schema-suffix", "pr", "--schema-suffix", ""],
    ],
)
def test_no_part_of_a_value_can_be_empty(project, words):
    assert "set the variable" in refusal(project, "run", *words)


@pytest.mark.parametrize("flag", ["--actions", "--exclude"])
@pytest.mark.parametrize("selector", ["tag:", "path:", "group:", "changed:", "+", "ds."])
def test_a_selector_without_its_name_matches_nothing(project, flag, selector):
    sqlbaton("run", flag, selector, exits=2)

    assert project.json("runs") == []


@pytest.mark.parametrize("command", COMPILING, ids=lambda words: words[0])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SQLBATON_PARAMETER_env", ""),
        ("SAYN_PARAMETER_ENV", " "),
        ("SAYN_SCHEMA_PREFIX", ""),
        ("SAYN_TABLE_SUFFIX", "dev"),
    ],
)
def test_a_variable_that_would_not_move_the_tables_is_refused(
    project, monkeypatch, command, name, value
):
    monkeypatch.setenv(name, value)

    assert name in refusal(project, *command)


def test_an_empty_emulator_does_not_mean_google_cloud(monkeypatch):
    monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", "")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "absent.json")

    assert "is empty" in sqlbaton("run", "--warehouse", "bigquery", exits=2).stderr


@pytest.mark.parametrize(
    "line", ["schema_suffix:", "table_prefix: ' '", "dataset: ''", "project:", "warehouse:"]
)
def test_a_profile_with_a_blank_is_an_error(project, line):
    project.write({"sqlbaton.yaml": f"parameters: {{env: x}}\nprofiles:\n  ci:\n    {line}\n"})

    assert "sqlbaton.yaml:4" in project("run", "-p", "ci", exits=1).stderr
    assert project.json("runs") == []


def test_empty_text_can_be_given_on_purpose(project, monkeypatch):
    project.write(
        {
            "workflow_settings.yaml": f"{SETTINGS}datasetSuffix: own",
            "sqlbaton.yaml": "parameters: {env: dev}\nprofiles: {bare: {schema_suffix: ''}}",
        }
    )

    assert dataset(project) == "dsdev_own"
    assert dataset(project, "--profile", "bare") == "dsdev"
    assert dataset(project, "--param", "env=''") == "ds_own"
    monkeypatch.setenv("SQLBATON_PARAMETER_env", "''")
    assert dataset(project) == "ds_own"
