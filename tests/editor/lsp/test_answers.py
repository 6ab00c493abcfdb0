"""Completion, hover, navigation, formatting and the compiled SQL."""

from tests.editor.lsp.conftest import HELPERS, ORDERS, REVENUE
from tests.support.projects import sqlx, write_files

FROM = 'FROM ${ref("orders")} AS o'


def view(sql):
    return sqlx("view", sql)


def test_names_of_actions_are_completed_in_an_unclosed_ref(editor, shop):
    write_files(shop, {"old.sqlx": sqlx("view", "SELECT 1 AS a", 'schema: "old", name: "revenue"')})
    file = shop / "a.sqlx"

    found = editor.complete(file, view('SELECT * FROM ${ref("ord‸'))

    assert found.keys() == {"orders", "revenue"}
    assert editor.edited(file, found["orders"].text_edit).endswith('ref("orders\n')
    assert found["revenue"].text_edit.new_text in ('ds", "revenue', 'old", "revenue')
    assert editor.complete(file, view("${ref('old', '‸')}")).keys() == {"revenue"}
    assert editor.complete(file, view('${ref({ schema: "‸" })}')).keys() == {"ds", "old"}


def test_columns_fields_and_functions_are_completed_in_half_typed_sql(editor, shop):
    def names(sql):
        return editor.complete(shop / "a.sqlx", view(sql)).keys()

    assert names(f"SELECT o.‸ {FROM}") == {"id", "total", "address"}
    assert names(f"SELECT id, o.address.c‸ {FROM} WHERE") == {"city", "zip"}
    assert names(f"SELECT id, ‸ {FROM}") >= {"o", "id", "total", "address", "COALESCE"}
    assert names(f"SELECT id {FROM} WHERE ROUND(to‸") >= {"total"}
    assert names(f"WITH t AS (SELECT id AS n {FROM}) SELECT t.‸ FROM t") == {"n"}
    assert not names(f"SELECT 'to‸' {FROM}")
    assert not names(f"SELECT 1 {FROM} -- to‸")


def test_keys_and_their_values_are_completed(editor, shop):
    def names(text, path="definitions/a.sqlx"):
        return editor.complete(shop.parent / path, text).keys()

    assert names('config { type: "incremental", uni‸') >= {"uniqueKey", "schema", "bigquery"}
    assert "uniqueKey" not in names('config { type: "operations",\n ‸ }')
    assert names('config { tags: ["a"], assertions: { ‸ } }') >= {"nonNull", "rowConditions"}
    assert "partitionBy" in names("config { bigquery: { ‸")
    assert "incremental" in names('config { type: "‸" }')
    assert names('config { type: "table", clusterBy: ["‸"] } SELECT 1 AS a') == {"a"}
    assert names("SELECT ${helpers.‸}") == {"twice", "RATE"}
    assert "cron" in names("schedules:\n  nightly:\n    ‸", "sqlbaton.yaml")
    assert "defaultLocation" in names("defaultProject: p\nde‸", "workflow_settings.yaml")


def test_hover_gives_a_columns_type_description_and_origin(editor, shop):
    file = shop / "a.sqlx"

    direct = editor.hover(file, view(f"SELECT to‸tal {FROM}"))
    derived = editor.hover(file, view('SELECT tw‸ice FROM ${ref("revenue")}'))

    assert all(each in direct for each in ("FLOAT64", r"With \*tax\*.", "proj.ds.orders"))
    assert all(each in derived for each in ("FLOAT64", "proj.ds.orders.total"))
    field = editor.hover(file, view(f"SELECT address.ci‸ty {FROM}"))
    assert all(each in field for each in ("STRING", "A field of `address`"))
    assert editor.hover(file, view(f"SEL‸ECT total {FROM}")) is None


def test_hover_gives_a_tables_columns_and_an_includes_comment(editor, shop):
    table = editor.hover(shop / "a.sqlx", view('SELECT 1 AS a FROM ${ref("ord‸ers")}'))

    assert all(
        each in table for each in ("One row for each order.", "`id INT64`", "`total FLOAT64`")
    )
    assert "Doubles a column." in editor.hover(shop / "a.sqlx", "${helpers.tw‸ice('a')}")


def test_definitions_of_refs_includes_and_columns(editor, shop):
    def of(text):
        return editor.definition(shop / "a.sqlx", text)

    assert [at[:2] for at in of('${ref({ name: "ord‸ers" })}')] == [("orders.sqlx", 1)]
    assert [at[:2] for at in of('config { dependencies: ["rev‸enue"] }')] == [("revenue.sqlx", 1)]
    assert of("${helpers.tw‸ice('a')}") == [("helpers.js", 2, "twice")]
    assert of('js { const { RATE: r } = require("includes/helpers"); } ${r‸}') == [
        ("helpers.js", 6, "RATE")
    ]
    assert [at[:2] for at in of(view(f"SELECT to‸tal {FROM}"))] == [("orders.sqlx", 4)]
    assert [at[:2] for at in of(view("WITH t AS (\nSELECT 1 AS n)\nSELECT n‸ FROM t"))] == [
        ("a.sqlx", 3)
    ]
    assert of('-- ${ref("ord‸ers")}') == []


def test_references_to_refs_includes_and_columns(editor, shop):
    files = {
        "a.sqlx": view("SELECT ${helpers.twice('1')} AS total -- ${ref(\"orders\")}"),
        "b.js": '\npublish("b", (ctx) => `SELECT 1 AS a FROM ${ctx.ref("ord" + "ers")}`);',
    }
    write_files(shop, files)

    to_table = editor.references(shop / "revenue.sqlx", REVENUE.replace("orders", "or‸ders"))
    to_column = editor.references(shop / "orders.sqlx", ORDERS.replace("AS total", "AS to‸tal"))
    helpers = shop.parent / "includes/helpers.js"

    assert [at[:2] for at in to_table] == [("b.js", 2), ("revenue.sqlx", 3)]
    assert to_column == [("revenue.sqlx", 2, "total"), ("revenue.sqlx", 4, "total")]
    assert editor.references(helpers, HELPERS.replace("twice(", "tw‸ice(")) == [
        ("a.sqlx", 2, "twice")
    ]


def test_columns_are_known_in_templates_and_in_plain_sql(editor, shop):
    files = {
        "sqlbaton.yaml": "parameters: {least: 1}",
        "definitions/actions.yaml": "actions: [{view: {filename: plain.sql}}]",
        "definitions/plain.sql": "SELECT 1 AS a",
    }
    write_files(shop.parent, files)
    template = view("SELECT id FROM {{ src('ds.orders') }} AS o WHERE {{ least }} < o.‸total")

    assert editor.complete(shop / "a.sqlx", template).keys() == {"id", "total", "address"}
    assert "FLOAT64" in editor.hover(shop / "a.sqlx", template)
    assert "INT64" in editor.hover(shop / "plain.sql", "SELECT i‸d FROM ds.orders")
    assert "`id INT64`" in editor.hover(shop / "plain.sql", "SELECT id FROM ds.or‸ders")


def test_formatting_keeps_line_ends_and_names_what_it_cannot_do(editor, shop):
    editor.write(file := shop / "a.sqlx", "\ufeffselect a,b\r\nfrom t")

    [edit] = editor.formatting(file)
    formatted = editor.edited(file, edit)
    assert formatted.startswith("\ufeffSELECT")
    assert formatted.count("\n") == formatted.count("\r\n") > 1
    editor.write(file, formatted)
    assert not editor.formatting(file)
    editor.write(file, "SELECT ${")
    assert editor.formatting(file) is None
    assert "a.sqlx:1" in editor.client.messages[-1].message


def test_formatting_that_would_change_the_compiled_sql_is_refused(editor, shop):
    editor.write(file := shop / "a.sqlx", view("""select ${"'"}a,b${"'"} as s"""))

    assert editor.formatting(file) is None
    assert "would change the SQL" in editor.client.messages[-1].message


def test_placeholders_that_do_not_compile_keep_their_file_from_being_formatted(editor, shop):
    editor.write(file := shop / "a.sqlx", view("""select ${"'"}a,b${"'"} as s, ${nope}"""))

    assert editor.formatting(file) is None
    assert "does not compile" in editor.client.messages[-1].message


def test_the_compiled_sql_is_of_the_unsaved_text(editor, shop):
    editor.write(file := shop / "a.sqlx", view(f"SELECT ${{helpers.twice('nope')}} AS a {FROM}"))

    [show] = editor.actions(file, editor.problems(file)[0], only=["source"])
    sql = editor.command("sqlbaton.compiledSql", file.as_uri(), True)

    assert show.title == "Show the compiled SQL"
    assert "SELECT nope * 2 AS a FROM `proj.ds.orders` AS o" in sql
    assert editor.client.shown_documents[-1].uri.endswith("/a.sql")


def test_a_file_outside_any_project_gets_no_answer(editor, tmp_path):
    assert editor.hover(tmp_path / "a.sqlx", "SELECT a‸") is None
