"""`diff --data`: the built tables of a branch against production's."""

import pytest
from dulwich import porcelain

from sqlbaton_compiler.project import compile_project
from tests.support.projects import sqlx

AUTHOR = b"Tests <tests@example.com>"
PROFILES = "default_profile: dev\nprofiles: {dev: {schema_suffix: dev}, prod: {}}"
READ = 'SELECT * FROM ${ref("orders")}'
DATA = ("diff", "stable", "--data")


def orders(rows):
    query = f"SELECT * FROM UNNEST(ARRAY<STRUCT<id INT64, total INT64>>{rows})"
    return sqlx("table", query, 'assertions: {uniqueKey: ["id"], nonNull: ["id"]}')


@pytest.fixture
def branch(project):
    project.write(
        {"sqlbaton.yaml": PROFILES},
        orders=orders([(1, 10), (2, 20), (3, 30)]),
        keyless=sqlx("view", READ),
        merged=sqlx("incremental", READ, 'uniqueKey: ["total"]'),
        apart=sqlx("table", "SELECT 1 AS n"),
    )
    with porcelain.init(project.root.parent) as repo:
        porcelain.add(repo)
        commit = porcelain.commit(repo, b"Start", AUTHOR, committer=AUTHOR, sign=False)
        repo.refs[b"refs/heads/stable"] = commit
    project("run", "-p", "prod")
    project.write(orders=orders([(2, 21), (3, 30), (4, 40), (5, 50)]))
    return project


def test_each_changed_table_is_compared_by_its_own_key_in_every_format(branch):
    branch("run")

    tables = {each["name"]: each for each in branch.json(*DATA)["data"]}
    text, markdown = branch(*DATA).stdout, branch(*DATA, "--markdown").stdout

    keys = {name: each["keys"] and each["keys"]["columns"] for name, each in tables.items()}
    assert keys == {
        "proj.ds_dev.orders": ["id"],
        "proj.ds_dev.merged": ["total"],
        "proj.ds_dev.keyless": None,
    }
    assert tables["proj.ds_dev.orders"]["changed_rows"] == {"total": 1}
    for printed in (text, markdown):
        assert "rows: 3 in proj.ds.orders, 4 here" in printed
        assert "keys (id): 2 added, 1 removed, 1 changed" in printed
        assert "no key: 3 rows added, 2 removed" in printed
        assert "Data: 3 different." in printed


def test_the_other_profile_is_compiled_with_the_same_time_limit(branch, monkeypatch):
    limits = []

    def compile_noting_limit(root, options, **others):
        limits.append(options.time_limit_seconds)
        return compile_project(root, options, **others)

    monkeypatch.setattr("sqlbaton.cli.commands.data_diff.compile_project", compile_noting_limit)
    branch(*DATA, "--timeout", "5m")

    assert limits == [300]


def test_a_table_that_is_not_built_is_skipped_and_one_that_cannot_be_read_fails(branch):
    branch("run", "-t", "orders", "keyless")
    branch("query", "DROP TABLE ds.orders")

    tables = branch.json(*DATA, exits=1)["data"]

    assert {each["name"].rpartition(".")[2]: each["status"] for each in tables} == {
        "orders": "skipped",
        "merged": "skipped",
        "keyless": "failed",
    }


def test_a_profile_is_not_compared_with_itself(branch):
    assert "with itself" in branch(*DATA, "--against", "dev", exits=2).stderr
    assert "data" not in branch.json("diff", "stable")
