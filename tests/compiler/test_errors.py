"""Every fault is reported at once, in the user's own file, with a fix."""

import pytest

from tests.compiler.projects import compile_folder, only_error, places, view


def test_faults_of_every_stage_come_together(build):
    graph = build(
        {
            "workflow_settings.yaml": "defaultDataset: ds\ndefaultProjekt: p",
            "sqlbaton.yaml": "\n\nschedule: {}",
            "definitions/lexer.sqlx": "SELECT ${",
            "definitions/syntax.js": "\nconst = 1",
            "definitions/ref.sqlx": view("SELECT ${ref('a')},\n${ref('b')}"),
            "definitions/key.sqlx": 'config {\ntype: "table",\ntagz: [],\ndescription: 1}SELECT 1',
        }
    )

    assert places(graph) == [
        "definitions/key.sqlx:3",
        "definitions/key.sqlx:4",
        "definitions/lexer.sqlx:1",
        "definitions/ref.sqlx:2",
        "definitions/ref.sqlx:3",
        "definitions/syntax.js:2",
        "sqlbaton.yaml:3",
        "workflow_settings.yaml:2",
    ]
    assert all(error.fix and error.at.source_line for error in graph.errors)


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        (view("SELECT *\nFROM ${ref('ordres')}"), 3, 'Did you mean "orders"?'),
        (view("FROM ${ref('sd', 'orders')}"), 2, 'Did you mean "ds.orders"?'),
        (view("SELECT 1", '\n\ndependencies: ["Orders"]'), 3, 'Did you mean "orders"?'),
    ],
)
def test_a_missing_action_suggests_the_nearest(build, text, line, fix):
    error = only_error(
        build({"definitions/orders.sqlx": view("SELECT 1"), "definitions/t.sqlx": text})
    )

    assert (str(error.at), error.fix) == (f"definitions/t.sqlx:{line}", fix)


def test_an_ambiguous_name_lists_the_choices(build):
    declarations = 'for (const schema of ["a", "b"]) declare({ schema, name: "x" })'
    files = {"definitions/d.js": declarations, "definitions/t.sqlx": view("${ref('x')} x")}

    assert "proj.a.x, proj.b.x" in only_error(build(files)).fix


def test_a_cycle_prints_its_path(build):
    reads = {"a": "b", "b": "c", "c": "b", "d": "d"}
    files = {f"definitions/{a}.sqlx": view(f"FROM ${{ref('{b}')}}") for a, b in reads.items()}

    assert [error.message.partition(": ")[2] for error in build(files).errors] == [
        "proj.ds.b → proj.ds.c → proj.ds.b.",
        "proj.ds.d → proj.ds.d.",
    ]


def test_a_long_chain_is_no_problem(build):
    chain = "for (let i = 0; i < 5000; i++) operate(`a${i}`, { dependencies: [`a${i + 1}`] })"

    assert build({"definitions/chain.js": f"{chain}; operate('a5000')"}).errors == []


def test_a_duplicate_names_both_files_once(build):
    config = 'assertions: { nonNull: ["a"] }'
    error = only_error(
        build(
            {
                "definitions/t.sqlx": view("SELECT 1", config),
                "definitions/u.js": f'\npublish("t", {{ {config} }}).query("SELECT 2")',
                "definitions/v.sqlx": view("FROM ${ref('t')}"),
            }
        )
    )

    assert str(error.at) == "definitions/u.js:2"
    assert "definitions/t.sqlx:1" in error.message


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (view("SELECT 1,\n2,\n${nothing}"), 4, "nothing is not defined"),
        (view("SELECT ${1 +\n+ }"), 3, "SyntaxError"),
        (view("SELECT 1") + "js {\n  const a = 1;\n  a.b.c;\n}", 5, "TypeError"),
        (view("SELECT 1") + "js {\n  const a = ;\n}", 4, "SyntaxError"),
        (view("SELECT 1") + "post_operations {\n\n${ref()}\n}", 5, "does not name an action"),
        (view("SELECT 1") + "js {\n  if (true) {\n    return;\n  }\n}", 5, "cannot return"),
        ('\nconfig {\n  type: "view"\n  tags: []\n}', 4, "SyntaxError"),
        ("-- about\nconfig {\n  type: view\n}", 3, "view is not defined"),
        ('config { type: "tabel" }', 1, "not a type"),
    ],
)
def test_a_javascript_error_points_into_the_sqlx(build, text, line, words):
    error = only_error(build({"definitions/my model.sqlx": text}))

    assert str(error.at) == f"definitions/my model.sqlx:{line}"
    assert words in error.message


def test_an_error_in_a_helper_points_at_it_and_at_its_caller(build):
    error = only_error(
        build(
            {
                "includes/h.js": "exports.f = () => {\n  throw new Error('No region.');\n}",
                "definitions/t.sqlx": view("SELECT\n${h.f()}"),
            }
        )
    )

    assert (str(error.at), error.message) == ("includes/h.js:2", "No region.")
    assert "definitions/t.sqlx:3" in error.fix


@pytest.mark.parametrize("broken", ["\nnothing()", "\nconst const", b"\n\xff"])
def test_a_broken_file_is_one_error_however_many_use_it(build, broken):
    files = {f"definitions/{name}.sqlx": view("${h.f()}", "tags: h.tags") for name in "ab"}
    files["definitions/c.sqlx"] = view("FROM ${ref('a')}")

    assert places(build(files | {"includes/h.js": broken})) == ["includes/h.js:2"]


@pytest.mark.parametrize(
    "thrown", ["'text'", "null", "Object.create(null)", "{ details: { fix: 1 } }"]
)
def test_anything_may_be_thrown(build, thrown):
    assert only_error(build({"definitions/t.js": f"throw {thrown}"})).at.file == "definitions/t.js"


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('shema: "a"', 'Did you mean "schema"?'),
        ('bigquery: { partitonBy: "d" }', 'Did you mean "partitionBy"?'),
        ('assertions: { nonNul: ["a"] }', 'Did you mean "nonNull"?'),
        ("hasOutput: true", 'Unknown key "hasOutput"'),
        ("tags: [1]", "Put it in quotes"),
        ('disabled: "false"', "true or false"),
        ("protected: true", '"incremental"'),
        ("materialized: true", "Only a view"),
        ("iceberg: {}", "no bucket"),
        ('iceberg: { bucketName: "b", connection: "c" }', "not a connection"),
        ('assertions: { uniqueKey: ["a"], uniqueKeys: [["b"]] }', "both uniqueKey and uniqueKeys"),
        ('type: "view", bigquery: { clusterBy: ["a"] }', "materialized: true"),
        ('type: "incremental", onSchemaChange: "ADD"', "EXTEND"),
        ('type: "incremental", incrementalStrategy: "MERGE"', "Set uniqueKey"),
        ('type: "incremental", incrementalStrategy: "INSERT_OVERWRITE"', "Set partitionBy"),
        ('type: "operations", columns: { a: "A" }', "hasOutput"),
        ('name: "a.b"', "holds a dot"),
        ("name: ['a']", "must be text"),
    ],
)
def test_a_faulty_config_says_what_to_do(build, config, words):
    graph = build({"definitions/t.sqlx": f'config {{ type: "table", {config} }}\nSELECT 1'})

    assert words in str(only_error(graph))


def test_a_stray_key_in_a_columns_docs_is_a_warning(build):
    config = 'columns: { a: { description: "A", bigqueryPolicyTag: "p" } }'

    graph = build({"definitions/t.sqlx": view("SELECT 1", config)})

    [warning] = graph.diagnostics
    assert (warning.severity, warning.fix) == ("warning", 'Did you mean "bigqueryPolicyTags"?')
    assert graph.actions[0].columns[0].description == "A"


@pytest.mark.parametrize("key", ["name", "schema", "database"])
@pytest.mark.parametrize("value", ["a`; DROP TABLE b; --", "a\\\\", "a\\n"])
def test_no_name_breaks_out_of_its_backticks(build, key, value):
    graph = build({"definitions/d.js": f'declare({{ name: "t", {key}: "{value}" }})'})

    assert "backtick" in only_error(graph).message


def test_no_option_breaks_out_of_backticks(build):
    graph = build({"definitions/t.sqlx": view("SELECT 1")}, schema_suffix="a`")

    assert "backtick" in only_error(graph).message


@pytest.mark.parametrize("excess", [0, 1])
@pytest.mark.parametrize(
    ("definition", "length", "limit"),
    [
        ('publish("t", {type: "table"}).query(sql)', 1 << 20, "1 MB"),
        ('operate("t", sql)', 1 << 20, "1 MB"),
        ('publish("t", {type: "view"}).query(sql)', 1 << 18, "256 K"),
        ('assert("t", sql)', 1 << 18, "256 K"),
    ],
)
def test_a_query_may_be_as_long_as_bigquery_allows(build, definition, length, limit, excess):
    graph = build({"definitions/t.js": f'const sql = "x".repeat({length + excess}); {definition}'})

    assert [limit in error.message for error in graph.errors] == [True] * excess


def test_an_operation_without_output_cannot_be_read(build):
    files = {"definitions/op.sqlx": "SELECT 1", "definitions/t.sqlx": view("FROM ${ref('op')}")}

    assert "hasOutput" in only_error(build(files)).fix


def test_a_folder_that_is_no_project_says_so(root):
    assert "workflow_settings.yaml" in only_error(compile_folder(root)).message


@pytest.mark.parametrize(
    ("file", "text", "line"),
    [
        ("workflow_settings.yaml", "defaultDataset: ds\n  vars: [", 2),
        ("workflow_settings.yaml", "defaultDataset: a\ndefaultDataset: b", 2),
        ("workflow_settings.yaml", "\nvars: [a]", 2),
        ("workflow_settings.yaml", "- a", 1),
        ("workflow_settings.yaml", "vars: !!float " + "1:" * 200 + "1", 1),
        ("workflow_settings.yaml", "a: !!python/object/apply:os.getcwd []", 1),
        ("workflow_settings.yaml", "vars: &a {b: *a}", None),
        ("workflow_settings.yaml", "vars: " + "[" * 900 + "]" * 900, None),
        ("dataform.json", '{\n"defaultSchema": "ds"\n"vars": {}}', 3),
        ("dataform.json", '{\n"warehouse": "snowflake"\n}', 2),
        ("dataform.json", '{\n\n"defaultShema": "ds"}', 3),
    ],
)
def test_broken_settings_are_an_error_at_their_line(build, file, text, line):
    error = only_error(build({file: text}))

    assert (error.at.file, error.at.line) == (file, line)


def test_aliases_cannot_explode(build):
    levels = [f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(12)]
    text = "\n".join(["vars:", "  a0: &a0 x", *levels])

    assert "aliases" in only_error(build({"workflow_settings.yaml": text})).fix


def test_a_file_that_looks_like_a_definition_and_is_none_gets_a_warning(build):
    files = {"definitions/a.SQLX": "", "definitions/b.sql": "", "definitions/notes.md": ""}

    warnings = build(files | {"dataform.json": "{}"}).diagnostics

    assert [str(each.at) for each in warnings] == ["definitions/a.SQLX", "definitions/b.sql"]


def test_a_suffix_does_not_hide_a_duplicate(build):
    files = {"definitions/d.js": 'declare({ name: "t" })', "definitions/t.sqlx": view("SELECT 1")}

    assert "defined twice" in only_error(build(files, schema_suffix="dev")).message


def test_an_undefined_from_inside_javascript_gets_a_warning(build):
    graph = build(
        {
            "definitions/t.sqlx": view("${when(true, `WHERE a = '${dataform.nothing}'`)}"),
            "definitions/written.js": "publish('u', `SELECT IFNULL(b, 'undefined')`)",
        }
    )

    [warning] = graph.diagnostics
    assert (warning.severity, warning.at.file) == ("warning", "definitions/t.sqlx")
    assert "a = 'undefined" in warning.message


def test_a_config_that_nests_without_reason_is_an_error(build):
    script = "let c = { a: 1 }; for (let i = 0; i < 400; i++) c = { a: { columns: c } };"

    graph = build({"definitions/t.js": script + "publish('t', { columns: c }).query('SELECT 1')"})

    assert "100 levels" in only_error(graph).message


@pytest.mark.parametrize("line_end", ["\n", "\u2028"])
def test_each_of_many_files_has_its_errors_at_their_own_lines(build, line_end):
    files = {
        f"definitions/t{n:03}.sqlx": view("\n" * (n % 7) + f"${{`{line_end * n}`}}\n${{missing}}")
        for n in range(250)
    }
    files["definitions/t120.sqlx"] = view("${1 +}")

    found = {error.at.file: error.at.source_line for error in build(files).errors}

    assert found == dict.fromkeys(files, "${missing}") | {"definitions/t120.sqlx": "${1 +}"}


def test_a_comment_that_one_file_leaves_open_does_not_hide_the_next_file(build):
    # The lexer takes the first slash for the start of a pattern, and V8 for a division.
    files = {"definitions/a.sqlx": view("${{} / 1 /* / 1}"), "definitions/b.sqlx": view("${1}")}

    graph = build(files)

    assert [action.target.name for action in graph.actions] == ["b"]
    assert only_error(graph).at.file == "definitions/a.sqlx"
