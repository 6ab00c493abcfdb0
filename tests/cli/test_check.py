"""`check`, `lineage` and `diff`, as a user runs them."""

import json

import pytest
from dulwich import porcelain

from tests.support.commands import Project, statuses
from tests.support.projects import sqlx

AUTHOR = b"Tests <tests@example.com>"
TAG = "projects/p/locations/us/taxonomies/1/policyTags/2"
PEOPLE = [
    {"name": "id", "type": "INTEGER"},
    {"name": "email", "type": "STRING", "policyTags": {"names": [TAG]}},
]
SAMPLES = {
    "samples/raw/people.schema.json": json.dumps(PEOPLE),
    "samples/raw/sales.csv": "id,total,note\r\n1,2.5,\r\n2,3.5,\r\n",
    "samples/raw/part.csv": "id,extra\n1,2\n",
    "samples/raw/part.schema.json": '[{"name": "id", "type": "STRING"}]',
    "samples/raw/events_20260101.jsonl": '{"kind": "a"}\n',
    "samples/raw/events_20260102.jsonl": '{"kind": "b", "page": {"url": "x"}}\n',
    "includes/h.js": "module.exports = { sum: (column) => `SUM(${column})` };",
}
SALES = "SELECT id, total FROM raw.sales"
# In each, § marks where the one error is.
FAULTY = {
    "query": sqlx("view", 'SELECT id,\n\t§totl\nFROM ${ref("sales")}'),
    "helper": sqlx("view", 'SELECT §${h.sum("no" + "pe")} AS n FROM ${ref("sales")}'),
    "typed": sqlx("view", "SELECT §UPPER(total) AS n, note + 1 AS unknown FROM raw.sales"),
    "typed_below": sqlx("view", 'SELECT §UPPER(total) AS n FROM ${ref("sales")}'),
    "shard": sqlx("view", "SELECT kind, page.§uri, _TABLE_SUFFIX AS s FROM `raw.events_*`"),
    "later": sqlx("incremental", "SELECT 1 AS a${when(incremental(), ', 2 AS b')}, §a AS c"),
    "within": sqlx(
        "incremental", "SELECT 1 a ${when(incremental(),\n`FROM ${self()} WHERE §b > 1`)}"
    ),
    "before": sqlx("table", "pre_operations { DECLARE n INT64 DEFAULT §'x' }\nSELECT n"),
    "cluster": sqlx("table", SALES, 'bigquery: { clusterBy: ["id", "§totl"] }'),
    "partition": sqlx("table", SALES, 'bigquery: { partitionBy: "DATE(§day)" }'),
    "key": sqlx("incremental", "SELECT * FROM raw.sales", 'uniqueKey: ["§key"]'),
    "unique": sqlx("table", SALES, 'assertions: { uniqueKey: ["id", "§nope"] }'),
    "non_null": sqlx("table", SALES, 'assertions: { nonNull: ["id", "§nope"] }'),
    "condition": sqlx("table", SALES, 'assertions: { rowConditions: ["id > 0 AND §totl > 0"] }'),
    "guarded": sqlx("table", SALES, f'columns: {{ §totl: {{ bigqueryPolicyTags: ["{TAG}"] }} }}'),
    "tested": 'config { type: "test", dataset: "by_id" }\n'
    'input "sales" { SELECT 1 AS id }\nSELECT §nope AS id',
    "expected": 'config { type: "test", dataset: "by_id" }\n'
    'input "sales" { SELECT 1 AS id }\nSELECT 1 AS §key',
    "doubled": sqlx("view", 'SELECT §total * 2 AS n FROM ${ref("sales")}'),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("checked"))
    project.write(
        SAMPLES | {"sqlbaton.yaml": "check: {ignore: [newer]}"},
        sales=sqlx("table", SALES, 'columns: { gone: "Stale." }'),
        by_id=sqlx("view", 'SELECT id FROM ${ref("sales")}'),
        as_text='config { type: "test", dataset: "doubled" }\n'
        """input "sales" { SELECT '1' AS total }\nSELECT 2 AS n""",
        filled='config { type: "test", dataset: "doubled" }\n'
        'input "sales" { SELECT 1 AS id }\nSELECT NULL AS n',
        part=sqlx("view", "SELECT UPPER(id) AS id, extra + 1 AS extra FROM raw.part"),
        open=sqlx("view", "SELECT anything FROM raw.unsampled"),
        newer=sqlx("view", "SELECT FUNCTION_OF_NEXT_YEAR(1) AS n"),
        **{name: text.replace("§", "") for name, text in FAULTY.items()},
    )
    return project, project.json("check", exits=1)


@pytest.mark.parametrize("name", FAULTY)
def test_each_error_is_reported_once_at_its_line_and_column(checked, name):
    before = FAULTY[name].partition("§")[0].split("\n")

    found = [f for f in checked[1]["findings"] if f["at"]["file"] == f"definitions/{name}.sqlx"]

    assert [(f["severity"], f["at"]["line"], f["at"]["column"]) for f in found] == [
        ("error", len(before), len(before[-1]) + 1)
    ]
    assert found[0]["fix"]


def test_each_action_has_its_columns_and_how_far_it_was_checked(checked):
    actions = {each["name"][8:]: each for each in checked[1]["actions"]}
    others = [f for f in checked[1]["findings"] if f["at"]["file"][12:-5] not in FAULTY]

    assert actions["sales"]["checked"] == "full"
    assert [tuple(each.values()) for each in actions["sales"]["columns"]] == [
        ("id", "INT64"),
        ("total", "FLOAT64"),
    ]
    assert actions["open"]["checked"] == "partial"
    assert actions["open"]["columns"] == [{"name": "anything", "type": None}]
    assert actions["newer"]["checked"] == "none"
    assert [(each["rule"], each["severity"]) for each in others] == [
        ("stale-description", "warning")
    ]


@pytest.mark.parametrize("file", ["definitions/typed.sqlx", "definitions/typed_below.sqlx"])
def test_an_error_on_guessed_columns_names_the_sample(checked, file):
    (typed,) = (f for f in checked[1]["findings"] if f["at"]["file"] == file)

    assert "guessed from samples/raw/sales.csv" in typed["fix"]


def test_a_selection_is_reported_alone_with_the_way_to_check_more(checked):
    summary = checked[0]("check", "--actions", "open").stdout

    assert summary.startswith("No errors in 1 action: 1 in part.")
    assert "proj.raw.unsampled" in summary
    assert "sqlbaton pull" in summary


def test_findings_are_annotations_under_github_actions(project, monkeypatch):
    project.write(t=sqlx("table", "SELECT `50%\\n::stop-commands::x`"))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.root.parent))

    output = project("check", "--json", exits=1)

    assert json.loads(output.stdout)["findings"]
    assert output.stderr.splitlines() == [
        "::error file=my project/definitions/t.sqlx,line=2,endLine=2,col=8,endColumn=33,"
        "title=unknown-name::Unrecognized name: 50%25%0A::stop-commands::x. Correct the name,"
        " or select the column where its table is made."
    ]


def test_a_compile_error_and_a_faulty_sample_are_findings(project):
    project.write({"samples/raw/t.schema.json": "[{"}, t=sqlx("view", "SELECT x FROM raw.t"))
    (sample,) = project.json("check", exits=1)["findings"]
    project.write(t=sqlx("view", 'SELECT x FROM ${ref("gone")}'))
    (compiled,) = project.json("check", exits=1)["findings"]

    assert (sample["rule"], compiled["rule"]) == ("invalid-sample", "unknown-ref")
    assert sample["at"]["file"] == "samples/raw/t.schema.json"


def test_a_dry_run_fails_on_a_renamed_column(project):
    project.write(
        a=sqlx("table", "SELECT 1 AS amount"), b=sqlx("view", 'SELECT total FROM ${ref("a")}')
    )

    a, b = project.json("run", "--dry-run", exits=1)["actions"]

    assert (a["status"], a["unchecked"]) == ("succeeded", None)
    assert (b["status"], b["code"], b["at"]["line"]) == ("failed", "unknown-name", 2)


def test_a_guarded_column_is_followed_through_views_to_a_table_without_a_tag(project):
    tagged = f'columns: {{ mail: {{ bigqueryPolicyTags: ["{TAG}"] }} }}'
    project.write(
        SAMPLES,
        v=sqlx("view", "SELECT id, LOWER(email) AS mail FROM raw.people"),
        kept=sqlx("table", 'SELECT * FROM ${ref("v")}', tagged),
        ids=sqlx("table", "SELECT id FROM ${ref(\"v\")} WHERE mail > ''"),
        leak=sqlx("table", 'SELECT\n  STRUCT(id, mail) AS who\nFROM ${ref("kept")}'),
    )

    (finding,) = (f for f in project.json("lint", exits=1)["findings"] if "copy" in f["rule"])
    lineage = project.json("lineage", "kept.mail")

    assert "proj.ds.kept.mail has a policy tag, and flows into proj.ds.leak.who.mail" in str(
        finding
    )
    assert (finding["at"]["file"], finding["at"]["line"]) == ("definitions/leak.sqlx", 3)
    assert lineage["upstream"] == ["proj.ds.v.mail", "proj.raw.people.email"]
    assert lineage["downstream"] == ["proj.ds.leak.who.mail"]
    assert (
        "├── proj.ds.kept.mail\n│   └── proj.ds.leak.who.mail\n└── proj.ds.ids (only filters"
        in (project("lineage", "v.mail").stdout)
    )


def test_a_count_of_a_guarded_column_is_no_copy_but_a_test_of_its_values_is(project):
    project.write(
        SAMPLES,
        v=sqlx("view", "SELECT COUNT(DISTINCT email) AS n FROM raw.people"),
        through_view=sqlx("table", 'SELECT n FROM ${ref("v")}'),
        counts=sqlx("table", "SELECT COUNT(email) AS n, MAX(email) AS last FROM raw.people"),
        tests=sqlx("table", "SELECT COUNT(NULLIF(email, 'x')) AS n FROM raw.people GROUP BY id"),
    )

    findings = [f for f in project.json("lint", exits=1)["findings"] if "copy" in f["rule"]]

    assert [f["message"].split("into ")[1].split(",")[0] for f in findings] == [
        "proj.ds.counts.last",
        "proj.ds.tests.n",
    ]
    assert project.json("lineage", "counts.n")["upstream"] == ["proj.raw.people.email"]


def commit(repo, branch):
    porcelain.add(repo)
    repo.refs[b"refs/heads/" + branch] = made = porcelain.commit(
        repo, b"Change", AUTHOR, committer=AUTHOR, sign=False
    )
    return made


def test_a_branch_is_compared_with_the_merge_base(project):
    readers = {
        "ids": sqlx("table", 'SELECT id FROM ${ref("a")}'),
        "totals": sqlx("table", 'SELECT total FROM ${ref("a")}'),
    }
    project.write(SAMPLES, a=sqlx("table", SALES), **readers)
    with porcelain.init(project.root) as repo:
        start = commit(repo, b"start")
        project.write(later=sqlx("table", "SELECT 1 AS n"))
        commit(repo, b"stable")
        repo.refs[b"HEAD"] = start
    (project.root / "definitions/later.sqlx").unlink()
    project.write(a=sqlx("table", "SELECT id, total * 2 AS total FROM raw.sales -- ``` @all"))

    changes = {a["name"]: a["change"] for a in project.json("diff", "stable")["actions"]}
    comment = project("diff", "stable", "--markdown").stdout

    assert changes == {"proj.ds.a": "modified", "proj.ds.totals": "affected"}
    assert "| `proj.ds.totals` | affected | `values can change in: total` |" in comment
    assert "````diff\n" in comment
    assert "+SELECT id, total * 2" in project("diff", "stable").stdout
    assert statuses(project.json("run", "-t", "affected:stable")).keys() == {"a", "totals"}


def test_a_base_that_does_not_compile_counts_as_all_changed(project):
    project.write(t=sqlx("table", 'SELECT * FROM ${ref("nope")}'), u=sqlx("table", "SELECT 1 a"))
    with porcelain.init(project.root) as repo:
        commit(repo, b"stable")
    assert project.json("diff", "stable", exits=1)["findings"][0]["rule"] == "unknown-ref"
    project.write(t=sqlx("table", "SELECT 1 AS a"))

    diff = project.json("diff", "stable")
    run = project("run", "--json", "-t", "changed:stable&affected:stable")

    assert [each["change"] for each in diff["actions"]] == ["modified", "modified"]
    assert diff["findings"][0]["rule"] == "base-does-not-compile"
    assert statuses(json.loads(run.stdout)).keys() == {"t", "u"}
    assert "does not compile" in run.stderr
