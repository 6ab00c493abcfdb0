"""What Dataform's versions allow, and what it becomes in the graph."""

import json

import msgspec
import pytest

from sqlbaton_compiler.dataform_json import dataform_json
from sqlbaton_compiler.model.graph import Build, ColumnDoc, Graph, Iceberg, Increment, TableOptions
from sqlbaton_compiler.model.options import CompileOptions
from tests.compiler.oracle.dataform import WHOLE_LANGUAGE
from tests.compiler.projects import NOW, SETTINGS, actions, compile_folder, only_error, query, view

SOURCE = {"definitions/src.js": 'declare({ schema: "raw", name: "src" })'}


def test_an_incremental_table_has_two_builds(build):
    text = """
        config { type: "incremental", uniqueKey: "id", protected: true, onSchemaChange: "fail" }
        pre_operations { DECLARE n INT64 DEFAULT ${when(incremental(), 1, 0)}; -- why
        }
        incremental_where { id > n }
        SELECT ${incremental()}
    """

    table = actions(build({"definitions/t.sqlx": text}))["t"]

    assert table.build == Build("SELECT false", ("DECLARE n INT64 DEFAULT 0 -- why",))
    assert table.increment == Increment(
        Build("SELECT true", ("DECLARE n INT64 DEFAULT 1 -- why",)),
        where="id > n",
        unique_key=("id",),
        on_schema_change="fail",
        protected=True,
    )


def test_builder_methods_and_a_config_say_the_same(build):
    script = """
        const storage = { partitionBy: "d", labels: { tier: 1 }, additionalOptions: { x: true } };
        publish("a", { type: "table", schema: "s", tags: "x", disabled: true, bigquery: storage })
          .query("SELECT 1");
        publish("b").query("SELECT 1").type("table").schema("s").tags("x").disabled()
          .bigquery(storage);
        publish("c", "SELECT 1").config({ type: "table", dataset: "s", tags: ["x", "x"] })
          .config({ disabled: 1, ...storage, description: null });
    """

    found = actions(build({"definitions/t.js": script})).values()

    options = TableOptions("d", labels={"tier": "1"}, additional={"x": "true"})
    assert [(t.type, t.target.schema, t.tags, t.disabled, t.options) for t in found] == [
        ("table", "s", ("x",), True, options)
    ] * 3


def test_a_config_is_taken_as_it_was_when_given(build):
    script = """
        const config = { columns: {} };
        for (const name of ["a", "b"]) {
          config.columns.id = name;
          publish(name, config).query("SELECT 1");
        }
    """

    found = actions(build({"definitions/t.js": script}))

    assert [found[name].columns[0].description for name in "ab"] == ["a", "b"]


@pytest.mark.parametrize(
    "arguments",
    [
        '"src"',
        '"raw", "src"',
        '"proj", "raw", "src"',
        '["raw", "src"]',
        '"raw.src"',
        '{ name: "src" }',
        '{ database: "proj", name: "src" }',
        '{ project: "proj", dataset: "raw", name: "src" }',
    ],
)
def test_ref_takes_every_spelling_and_resolve_adds_no_dependency(build, arguments):
    files = {f"definitions/{f}.sqlx": view(f"${{{f}({arguments})}}") for f in ("ref", "resolve")}

    found = actions(build(SOURCE | files))

    assert found["ref"].build.query == found["resolve"].build.query == "`proj.raw.src`"
    assert (found["ref"].dependencies, found["resolve"].dependencies) == (("proj.raw.src",), ())


def test_a_dependency_can_choose_whether_its_assertions_count(build):
    script = """
        for (const name of "ab") publish(name, { assertions: { nonNull: "x" } }).query("SELECT 1");
        assert("own", (ctx) => `FROM ${ctx.ref("a")}`);
        publish("t", {
          dependOnDependencyAssertions: true,
          dependencies: [{ name: "b", includeDependentAssertions: false }],
        }).query((ctx) => `FROM ${ctx.ref("a")}, ${ctx.ref("b")}`);
    """

    dependencies = actions(build({"definitions/t.js": script}))["t"].dependencies

    names = {name.removeprefix("proj.ds.") for name in dependencies}
    assert names == {"a", "b", "own", "ds_a_assertions_rowConditions"}


def test_options_override_the_settings(build):
    sql = "${self()} ${name()} ${database()} ${ref('src')} ${dataform.projectConfig.vars.a}"
    files = {"definitions/t.sqlx": view(sql, 'assertions: { uniqueKey: "id" }')}

    graph = build(
        SOURCE | files | {"workflow_settings.yaml": SETTINGS + "datasetSuffix: x\nvars: {a: 1}"},
        vars={"a": "2"},
        default_database="p",
        default_schema="s",
        default_location="EU",
        assertion_schema="checks",
        database_suffix="d",
        schema_suffix="",
        table_prefix="pre",
        disable_assertions=True,
    )

    assertion = actions(graph)["s_t_assertions_uniqueKey_0"]
    assert query(graph) == "`p_d.s.pre_t` pre_t p_d `p.raw.src` 2"
    assert (assertion.name, assertion.disabled) == (
        "p_d.checks.pre_s_t_assertions_uniqueKey_0",
        True,
    )
    assert (graph.project, graph.location) == ("p", "EU")


def test_a_setting_that_is_not_set_reads_as_empty(build):
    files = {"definitions/t.sqlx": view("'${dataform.projectConfig.schemaSuffix}'")}

    assert query(build(files)) == "''"


def test_yaml_is_read_as_dataform_reads_it(build):
    settings = SETTINGS + "vars: {a: no, b: 010, c: 2026-01-01, d: 1:30, e: true, 1: [1.5]}"
    files = {"definitions/t.sqlx": view("${JSON.stringify(dataform.projectConfig.vars)}")}

    values = json.loads(query(build(files | {"workflow_settings.yaml": settings})))

    assert values == {"a": "no", "b": 10, "c": "2026-01-01", "d": "1:30", "e": True, "1": [1.5]}


def test_an_actions_own_reservation_beats_the_default(build):
    files = {
        "definitions/a.sqlx": view("SELECT 1", 'reservation: "none"'),
        "definitions/b.sqlx": "",
    }

    graph = build(files, default_reservation=(big := "projects/p/locations/US/reservations/big"))

    written = json.loads(b"".join(dataform_json(graph)))
    assert [action.reservation for action in graph.actions] == ["none", big]
    assert written["tables"][0]["actionDescriptor"] == {"reservation": "none"}
    assert "actionDescriptor" not in written["operations"][0]


def test_nested_columns_and_iceberg_defaults(build):
    config = """columns: { a: { description: "A", columns: { b: { bigqueryPolicyTags: "p" } } } },
        type: "table", bigquery: { iceberg: { tableFolderRoot: "r" } }"""
    settings = SETTINGS + "defaultIcebergConfig: {bucketName: b}"

    graph = build(
        {"definitions/t.sqlx": view("SELECT 1", config), "workflow_settings.yaml": settings}
    )

    table = actions(graph)["t"]
    assert table.columns == (ColumnDoc(("a",), "A"), ColumnDoc(("a", "b"), policy_tags=("p",)))
    assert table.options.iceberg == Iceberg("DEFAULT", "gs://b/r/ds/t")


@pytest.mark.parametrize(
    ("partition", "column"),
    [
        ("DATE(`at`)", "`at`"),
        ("TIMESTAMP_TRUNC(ts, DAY)", "`ts`"),
        ("RANGE_BUCKET(n, GENERATE_ARRAY(0, 9, 1))", "`n`"),
    ],
)
def test_generated_assertions_filter_on_the_partitions_column(build, partition, column):
    config = f"""type: "table", assertions: {{ uniqueKey: [["a", "b"]] }},
        bigquery: {{ partitionBy: "{partition}", requirePartitionFilter: true }}"""

    found = actions(build({"definitions/t.sqlx": view("SELECT 1", config)}))

    expected = f"WHERE ({column} IS NULL OR {column} IS NOT NULL)\n  GROUP BY `a`, `b`"
    assert expected in found["ds_t_assertions_uniqueKey_0"].query


def test_the_spellings_of_old_versions_compile(build):
    old = {"gcloudProjectId": "old", "defaultSchema": "ds", "useRunCache": False}
    script = """
        publish("inner", { type: "inline" }).query((ctx) => `FROM ${ctx.ref("src")}`);
        const made = publish("t", { type: "table", protected: false, uniqueKey: "k", redshift: {} })
          .query((ctx) => `FROM ${ctx.ref("inner")}`);
        operate("op", [`SELECT '${made.proto.target.schema}'`, "SELECT 2"]);
        test("t").dataset("t").input("src", "SELECT 1").expect("SELECT 1");
    """
    files = {"definitions/t.js": script, "definitions/v.old.sqlx": view("SELECT 1")}

    graph = build(SOURCE | files | {"dataform.json": json.dumps(old)})

    found = actions(graph)
    assert set(found) == {"src", "t", "op", "v"}
    assert query(graph) == "FROM (FROM `old.raw.src`\n)"
    assert found["t"].dependencies == ("old.raw.src",)
    assert found["op"].queries == ("SELECT 'ds'", "SELECT 2")
    (test,) = graph.tests
    assert test.inputs["old.raw.src"].split() == ["(SELECT", "1", ")"]
    assert test.query == f"FROM (FROM {test.inputs['old.raw.src']}\n)"


def test_only_an_operation_without_output_may_lack_a_dataset(build):
    files = {"workflow_settings.yaml": "defaultProject: proj", "definitions/op.sqlx": "SELECT 1"}

    assert actions(build(files))["op"].name == "proj.op"
    assert "defaultDataset" in only_error(build(files | {"definitions/t.sqlx": view("x")})).fix


@pytest.mark.parametrize(
    "code",
    [
        "a.value",
        "require('includes/b').value",
        "require('/includes/b.js').value",
        "require('../includes/b').value",
        "require('lib').value",
        "require('data/x.json').value",
        "require('data/x.yaml').asJson.value",
        "require('data/x.sql').query",
        "getContents('../data/x.md')",
        "require('path').basename('/a/found.js', '.js')",
        "(() => { try { require('data/absent.yaml') } catch { return 'found' } })()",
    ],
)
def test_require_finds_the_projects_files(build, code):
    files = {
        "includes/a.js": "module.exports = { value: b.value }",
        "includes/b.js": "exports.value = 'found'",
        "lib/index.js": "module.exports = require('../data/x')",
        "data/x.json": '{"value": "found"}',
        "data/x.yaml": "value: found",
        "data/x.sql": "found",
        "data/x.md": "found",
        "data/unused.yaml": "not: [yaml",
    }

    assert query(build(files | {"definitions/t.sqlx": view(f"${{{code}}}")})) == "found"


def test_a_js_block_may_define_an_action(build):
    text = 'config { type: "incremental" }\njs { assert("check", `FROM ${self()}`) }\nSELECT 1'

    assert actions(build({"definitions/t.sqlx": text}))["check"].query == "FROM `proj.ds.t`"


def test_a_query_may_configure_its_action(build):
    script = """publish("t", { type: "incremental" })
        .query((c) => c.preOps("SELECT 0") + c.tags("a") + c.dependencies("src") + "SELECT 1")"""

    table = actions(build(SOURCE | {"definitions/t.js": script}))["t"]

    assert table.build == table.increment.build == Build("SELECT 1", ("SELECT 0",))
    assert (table.tags, table.dependencies) == (("a",), ("proj.raw.src",))


def test_what_only_dataforms_service_runs_keeps_its_place(build):
    listed = "actions:\n- notebook: {filename: n.ipynb}\n- dataPreparation: {filename: p.dp.yaml}"
    graph = build(
        {
            "definitions/actions.yaml": listed,
            "definitions/n.ipynb": '{"cells": []}',
            "definitions/p.dp.yaml": "nodes: [destination: {table: {dataset: out, table: clean}}]",
            "definitions/q.dp.sqlx": 'config { type: "dataPreparation" }\nFROM ${ref("clean")}',
            "definitions/graph.yaml": "name: g\ntargetDataset: {datasetId: graphs}",
            "definitions/jit.js": 'publish("j").jitCode(() => "SELECT 1").dependencies("n")',
        }
    )

    assert {each.name: (each.feature, each.dependencies) for each in actions(graph).values()} == {
        "proj.ds.n": ("notebook", ()),
        "proj.out.clean": ("data preparation", ()),
        "proj.ds.q": ("data preparation", ("proj.out.clean",)),
        "proj.graphs.g": ("property graph", ()),
        "proj.ds.j": ("just-in-time action", ("proj.ds.n",)),
    }


@pytest.mark.parametrize(
    ("item", "line", "words"),
    [
        ("- tabel:\n    filename: t.sql", 2, 'Did you mean "table"?'),
        ("- table:\n    filename: t.sql\n    tagz: []", 4, 'Did you mean "tags"?'),
        ("- table:\n    name: t\n    filename: gone.sql", 4, "There is no file"),
        ("- table:\n    filename: t.sqlx", 3, "defines its own action"),
        ("- {}", 2, "not one action"),
    ],
)
def test_a_fault_in_actions_yaml_has_its_line(build, item, line, words):
    files = {"definitions/actions.yaml": f"actions:\n{item}", "definitions/t.sql": "SELECT 1"}

    error = only_error(build(files))

    assert str(error.at) == f"definitions/actions.yaml:{line}"
    assert words in str(error)


def test_a_unit_test_needs_an_input_for_each_ref(build):
    files = {
        "definitions/t.sqlx": view("FROM ${ref('src')}"),
        "definitions/check.sqlx": 'config { type: "test", dataset: "t" }\nSELECT 1',
    }

    assert 'input "src"' in only_error(build(SOURCE | files)).fix


def test_errors_are_in_dataforms_json(build):
    graph = build({"definitions/t.sqlx": view("FROM ${ref('gone')}")})

    [error] = json.loads(b"".join(dataform_json(graph)))["graphErrors"]["compilationErrors"]

    assert error["fileName"] == "definitions/t.sqlx"
    assert error["message"].startswith('definitions/t.sqlx:2: No action is named "gone".')


def test_options_and_graphs_survive_json():
    options = CompileOptions(now=NOW, vars={"a": "b"}, schema_suffix="")
    graph = compile_folder(WHOLE_LANGUAGE)

    assert msgspec.json.decode(msgspec.json.encode(options), type=CompileOptions) == options
    assert msgspec.json.decode(msgspec.json.encode(graph), type=Graph) == graph
    assert graph.diagnostics == ()
