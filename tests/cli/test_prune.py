"""Marks, `prune`, `teardown`, and a laptop beside a deployment."""

import shutil

import pytest
from dulwich.repo import Repo

from sqlbaton.engine.state.owners import Home
from sqlbaton.git.identity import in_repository, of_checkout
from sqlbaton.local import runner
from tests.support.bench import bench, bigquery  # noqa: F401
from tests.support.commands import Project
from tests.support.projects import sqlx, write_files

ONE = "SELECT 1 AS n"
TABLE, VIEW, INCREMENTAL = (sqlx(kind, ONE) for kind in ("table", "view", "incremental"))
SNAPSHOT = sqlx("snapshot", ONE, 'uniqueKey: ["n"]')


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def deploy(monkeypatch):
    """Run a project as a deployment of its files would."""

    def run(project, *flags):
        home = Home(lambda: of_checkout(project.root), "sqlbaton-in-acme")
        with monkeypatch.context() as patched:
            patched.setattr(runner, "home_of", lambda root: home)
            project("run", *flags)

    return run


def remove(project, *names):
    for name in names:
        (project.root / f"definitions/{name}.sqlx").unlink()


def orphans(project, *flags):
    found = project.json("prune", *flags)["orphans"]
    return {each["name"].rpartition(".")[2]: each["dropped"] for each in found}


def tables(project, dataset="ds"):
    sql = f"SELECT table_name FROM {dataset}.INFORMATION_SCHEMA.TABLES"
    return {name for (name,) in project.rows(sql)}


def test_prune_lists_what_is_no_longer_defined_and_yes_drops_it(bench):  # noqa: F811
    project, where = bench.project, ("--warehouse", bench.warehouse)
    for name, kind in {"t": "table", "base": "table", "other": "view"}.items():
        bench.define(kind, ONE, name=name)
    bench.define("assertion", f"{ONE} LIMIT 0", name="check")
    bench.is_analysed = False
    bench.run()
    bench.rows(f"CREATE TABLE ds.mine AS {ONE}")
    remove(project, "base", "other", "check")

    assert project.json("prune", *where) == {
        "orphans": [
            {"name": str(bench.target(name)), "type": type, "dropped": False}
            for name, type in [("base", "table"), ("check", "view"), ("other", "view")]
        ]
    }
    assert orphans(project, "--yes", *where) == {"base": True, "check": True, "other": True}
    assert bench.tables() == ["mine", "t"]
    assert orphans(project, "--yes", *where) == {}


def test_rows_that_no_query_brings_back_must_be_named_and_history_stays(project):
    made = sqlx("operations", f"CREATE TABLE ${{self()}} AS {ONE}", "hasOutput: true")
    project.write(inc=INCREMENTAL, snap=SNAPSHOT, made=made, day_20260101=TABLE)
    project("run")
    remove(project, "inc", "snap", "made", "day_20260101")
    project.write(day_20260102=TABLE)
    all_kept = {"day_20260101": False, "inc": False, "made": False, "snap": False}

    assert orphans(project, "--yes") == orphans(project, "--yes", "-t", "ds.*") == all_kept
    named = orphans(project, "--yes", "-t", "inc", "ds.made", "proj.ds.snap")

    assert named == {"inc": True, "made": True, "snap": False}
    assert tables(project) == {"day_20260101", "snap"}
    assert "is no table that" in project("prune", "-t", "day_20260102", exits=2).stderr


def test_what_the_project_still_uses_is_no_orphan(project):
    used = ["off", "declared", "literal", "under_view", "under_function", "shard_a", "written"]
    project.write(**dict.fromkeys([*used, "unused"], TABLE))
    project("run")
    project(
        "query",
        "CREATE VIEW other.v AS SELECT * FROM ds.under_view;"
        " CREATE FUNCTION other.f() AS ((SELECT MAX(n) FROM ds.under_function))",
    )
    remove(project, *used, "unused")
    project.write(
        off=sqlx("table", ONE, "disabled: true"),
        declared=sqlx("declaration", ""),
        reader=sqlx("view", "SELECT other.f() AS n FROM ds.literal, other.v, `ds.shard_*`"),
        writer=sqlx("operations", "INSERT ds.written VALUES (2)"),
    )

    assert orphans(project, "--yes") == {"unused": True}
    assert tables(project) == set(used)


def test_a_copy_and_a_table_of_an_earlier_version_are_not_ours(project):
    project.write(t=TABLE, gone=TABLE)
    project("run")
    project(
        "query",
        "CREATE TABLE ds.backup COPY ds.t; ALTER TABLE ds.gone RENAME TO archive;"
        f" CREATE TABLE ds.old OPTIONS (labels = [('sqlbaton_incremental', 'true')]) AS {ONE}",
    )
    remove(project, "gone")

    assert "Left alone: 3 other tables" in project("prune", "--yes").stderr
    assert tables(project) == {"t", "backup", "archive", "old"}


def test_a_run_marks_what_an_earlier_version_built(project):
    labelled = "bigquery: {additionalOptions: {labels: \"[('team', 'a')]\"}}"
    project.write(inc=INCREMENTAL, own=sqlx("table", ONE, labelled))
    project("query", f"CREATE TABLE ds.inc AS {ONE}")
    project("run")
    remove(project, "inc", "own")

    assert orphans(project) == {"inc": False, "own": False}


def test_two_projects_in_one_dataset_prune_only_their_own(project, tmp_path):
    other = Project(tmp_path / "elsewhere" / "project")
    project.write(ours=TABLE)
    other.write(theirs=TABLE)
    project("run")
    shutil.move(project.root / ".sqlbaton", other.root)
    other("run")
    remove(other, "theirs")

    assert orphans(other, "--yes") == {"theirs": True}

    project.write({"sqlbaton.yaml": "name: Shop"}, ours=TABLE)
    shutil.move(other.root / ".sqlbaton", project.root)
    project("run")
    shutil.move(project.root / ".sqlbaton", other.root)
    other.write({"sqlbaton.yaml": "name: shop"})
    assert orphans(other) == {}
    other.write({"sqlbaton.yaml": "name: Shop"})
    assert orphans(other) == {"ours": False}


def test_each_environment_is_pruned_alone(project):
    settings = "parameters: {env: a}\nprofiles: {dev: {table_prefix: dev}}"
    by_var = 'config { type: "table", name: "of_" + dataform.projectConfig.vars.env } ' + ONE
    project.write({"sqlbaton.yaml": settings}, gone=TABLE, by_var=by_var)
    for flags in ["-p", "dev"], ["--schema-suffix", "pr1"], ["--param", "env=b"], []:
        project("run", *flags)
    remove(project, "gone")

    assert orphans(project, "--yes") == {"gone": True}
    assert orphans(project, "--yes", "-p", "dev") == {"dev_gone": True}
    assert tables(project) == {"of_a", "of_b", "dev_of_a"}
    assert tables(project, "ds_pr1") == {"gone", "of_a"}


def test_a_working_table_goes_with_its_action(project):
    rejected = sqlx("table", ONE, 'assertions: {rowConditions: ["n > 1"]}')
    project.write({"sqlbaton.yaml": "audit_before_publish: ['*']"}, t=rejected, gone=rejected)
    project("run", exits=1)
    remove(project, "gone")

    assert orphans(project, "--yes") == {"_sqlbaton_next_gone": True}
    assert tables(project) == {"_sqlbaton_next_t"}


def test_a_laptop_leaves_a_deployments_tables_alone_until_it_takes_them_over(project, deploy):
    project.write(t=INCREMENTAL, log=TABLE, gone=TABLE)
    deploy(project)
    remove(project, "gone")
    project.write(
        insert=sqlx("operations", "INSERT ds.log VALUES (2)"),
        wipe=sqlx("operations", "DROP SCHEMA ds CASCADE"),
        after=sqlx("view", f"{ONE} post_operations {{ DELETE ds.log WHERE TRUE }}"),
    )

    actions = project.json("run", exits=1)["actions"]

    assert [each["code"] for each in actions] == ["owned-by-deployment"] * 5
    assert "deployment sqlbaton-in-acme" in actions[0]["error"]
    assert orphans(project, "--yes") == {"gone": False}
    assert orphans(project, "--yes", "--take-over") == {"gone": True}
    project("run", "-t", "t", "--take-over")
    project("run", "-t", "t")
    deploy(project, "-t", "t")
    project("run", "-t", "t", exits=1)
    assert project.rows("SELECT COUNT(*) AS n FROM ds.t") == [(4,)]


def test_a_laptop_may_write_its_clone_of_a_deployments_table(project, deploy):
    project.write(t=INCREMENTAL)
    deploy(project)
    project("query", "CREATE TABLE ds_dev.t CLONE ds.t")

    for _ in range(2):
        project("run", "--schema-suffix", "dev")

    assert project.rows("SELECT COUNT(*) AS n FROM ds_dev.t") == [(3,)]


def test_teardown_removes_a_pull_requests_datasets_and_nothing_else(project):
    project.write(
        t=sqlx("incremental", ONE, 'assertions: {nonNull: ["n"]}'),
        snap=SNAPSHOT,
        made=sqlx("operations", f"CREATE OR REPLACE TABLE ${{self()}} AS {ONE}"),
        shared=sqlx("table", ONE, 'schema: "team"'),
    )
    for suffix in "pr1", "old_pr1":
        project("run", "--schema-suffix", suffix)
    project("query", f"CREATE TABLE team_pr1.mine AS {ONE}")
    words = "teardown", "--schema-suffix", "pr1", "--yes"

    assert "--schema-suffix" in project("teardown", "--yes", exits=2).stderr
    assert "is a snapshot, so nothing was dropped" in project(*words, exits=1).stderr
    removed = project.json(*words, "--discard-history")["datasets"]

    dropped = {each["name"]: each["dropped"] for each in removed}
    assert dropped == {"proj.checks_pr1": True, "proj.ds_pr1": True, "proj.team_pr1": False}
    assert tables(project, "team_pr1") == {"mine"}
    assert tables(project, "ds_old_pr1") == {"t", "snap", "made"}
    assert project.json(*words) == {"datasets": []}


def test_teardown_drops_only_what_the_scripts_really_created(project):
    create = "CREATE TABLE IF NOT EXISTS ${{schema()}}.{} (n INT64)".format
    project.write(
        t=sqlx("table", f"{ONE} post_operations {{ {create('after')} }}"),
        found=sqlx("operations", f"{create('found')}; {create('made')}", "hasOutput: true"),
        never=sqlx("operations", f"IF FALSE THEN {create('never')}; END IF"),
        off=sqlx("operations", create("off"), "disabled: true"),
        broken=sqlx("operations", f"{create('partway')}; SELECT ERROR('no')"),
        shared=sqlx("operations", "CREATE TABLE all_pr1.log (n INT64)"),
    )
    mine = {"found", "never", "off"}
    project("query", ";".join(f"CREATE TABLE ds_pr1.{name} AS {ONE}" for name in mine))
    project("run", "--schema-suffix", "pr1", exits=1)

    (dataset,) = project.json("teardown", "--schema-suffix", "pr1", "--yes")["datasets"]

    assert {e["name"].rpartition(".")[2] for e in dataset["tables"] if "kept" in e} == mine
    assert tables(project, "ds_pr1") == mine
    assert tables(project, "all_pr1") == {"log"}


def test_teardown_drops_the_output_that_a_task_created(project):
    group = "{type: python, module: loads}"
    code = (
        "from sqlbaton import task\n"
        "@task(outputs='raw.loaded')\n"
        "def load(context, warehouse):\n"
        "    warehouse.load_data(context.out('raw.loaded'), [{'n': 1}])\n"
    )
    settings = f"required_credentials: [warehouse]\ngroups: {{loads: {group}}}"
    write_files(project.root, {"project.yaml": settings, "python/loads.py": code})
    project("run", "--schema-suffix", "pr1")

    datasets = project.json("teardown", "--schema-suffix", "pr1", "--yes")["datasets"]

    dropped = [
        each["name"] for dataset in datasets for each in dataset["tables"] if each["dropped"]
    ]
    assert dropped == ["local.raw_pr1.loaded"]


def test_a_table_that_a_script_created_has_an_owner(project, deploy):
    project.write(setup=sqlx("operations", "CREATE TABLE IF NOT EXISTS ds.log (n INT64)"))
    deploy(project)

    assert project.json("run", exits=1)["actions"][0]["code"] == "owned-by-deployment"
    project("run", "--take-over")
    project("run")
    assert "log" not in project("prune").output
    remove(project, "setup")
    project.write(t=TABLE)
    assert orphans(project, "--yes") == {"log": False}


def test_a_name_in_another_case_is_an_orphan_once_both_tables_exist(project):
    project.write(t=sqlx("table", ONE, 'name: "Upper"'))
    project("run")
    project.write(t=sqlx("table", ONE, 'name: "upper"'))
    assert orphans(project) == {}
    project("run")

    assert orphans(project, "--yes") == {"Upper": True}
    assert tables(project) == {"upper"}


def test_teardown_drops_the_dataset_itself(bench):  # noqa: F811
    flags = "--warehouse", bench.warehouse, "--schema-suffix", "pr1"
    bench.define("table", ONE)
    bench.project("run", *flags)

    bench.project("teardown", "--yes", *flags)

    with bench.opened() as warehouse:
        assert f"{bench.dataset}_pr1" not in warehouse.datasets("proj")


def test_teardown_never_removes_a_deployments_datasets(project, deploy):
    project.write(t=TABLE)
    deploy(project, "--schema-suffix", "prod")

    project("teardown", "--schema-suffix", "prod", "--yes", exits=1)

    assert tables(project, "ds_prod") == {"t"}


@pytest.mark.parametrize(
    ("labels", "said"),
    [("sqlbaton_project: 'x'", "itself"), (", ".join(f"k{n}: 'v'" for n in range(59)), "most 58")],
    ids=["reserved", "too many"],
)
def test_a_configs_labels_must_leave_room_for_the_marks(project, labels, said):
    project.write(t=sqlx("table", ONE, f"bigquery: {{labels: {{{labels}}}}}"))

    assert said in project("compile", exits=1).stderr


@pytest.mark.parametrize(
    "url",
    [
        "git@github.com:acme/data.git",
        "ssh://git@github.com:22/acme/data",
        "https://x:token@GitHub.com/acme/data.git/",
    ],
)
def test_every_checkout_and_the_deployment_are_one_project(tmp_path, url):
    with Repo.init(str(tmp_path)) as repo:
        config = repo.get_config()
        config.set((b"remote", b"origin"), b"url", url.encode())
        config.write_to_path()
    (tmp_path / "shop").mkdir()

    assert of_checkout(tmp_path / "shop") == in_repository("https://github.com/acme/data", "shop")
    assert of_checkout(tmp_path) == in_repository("https://github.com/acme/data", ".")
    assert of_checkout(tmp_path) != of_checkout(tmp_path / "shop")


def test_teardown_drops_the_projects_functions_and_keeps_any_other(project):
    define = "CREATE OR REPLACE FUNCTION {}() AS (1)".format
    project.write(t=sqlx("table", ONE), f=sqlx("operations", define("${self()}")))
    project("run", "--schema-suffix", "pr1")
    project("run", "--schema-suffix", "pr2")
    project("query", define("ds_pr2.mine"))

    assert "with proj.ds_pr1.f" in project("teardown", "--schema-suffix", "pr1").stdout
    (gone,) = project.json("teardown", "--schema-suffix", "pr1", "--yes")["datasets"]
    (kept,) = project.json("teardown", "--schema-suffix", "pr2", "--yes")["datasets"]

    assert (gone["dropped"], kept["dropped"]) == (True, False)
    assert project.rows("SELECT routine_name FROM ds_pr2.INFORMATION_SCHEMA.ROUTINES") == [
        ("mine",)
    ]
