import pytest

from sqlbaton_compiler.model.graph import ColumnDoc, Declaration, PythonTask, TableOptions
from tests.analysis.graphs import compared, incremental, operation, table

BASE = "SELECT id, total, note FROM raw.orders"
PROJECT = {
    "a": BASE,
    "ids": "WITH everything AS (SELECT * FROM d.a) SELECT id FROM everything",
    "totals": "SELECT id, total FROM d.a",
    "big": "SELECT id FROM d.totals WHERE total > 1",
    "keys": "SELECT id FROM d.totals",
    "star": "SELECT * FROM d.a",
}


def affected(diff):
    return " ".join(sorted(each.name[4:] for each in diff.actions if each.change == "affected"))


def of(diff, name):
    return next(each for each in diff.actions if each.name == f"p.d.{name}")


@pytest.mark.parametrize(
    ("edit", "reached"),
    [
        (f"-- Why.\n{BASE.lower()} /* Really. */", ""),
        ("SELECT o.id, o.total AS total, note FROM `p.raw.orders` AS o", ""),
        (table(BASE, description="New.", columns=(ColumnDoc(("id",), "Key."),)), ""),
        (table(BASE, post=("GRANT `roles/viewer` ON TABLE d.a TO 'group:g@example.com'",)), ""),
        (table(BASE, post=("ALTER TABLE d.a SET OPTIONS (description = 'New.')",)), ""),
        (table(BASE, type="view", tags=("new",)), ""),
        (table(BASE, options=TableOptions(cluster_by=("id",), labels={"a": "b"})), ""),
        ("SELECT id, total, UPPER(note) AS note FROM raw.orders", "star"),
        ("SELECT id, total, note, SUM(id) OVER () AS n FROM raw.orders", "star"),
        ("SELECT total, id, note FROM raw.orders", "star"),
        ("SELECT id, total * 2 AS total, note FROM raw.orders", "big star totals"),
        ("SELECT id, note FROM raw.orders", "big keys star totals"),
        (f"{BASE} WHERE id > 1", "big ids keys star totals"),
        (BASE.replace("SELECT", "SELECT DISTINCT"), "big ids keys star totals"),
        (table(BASE, post=("DELETE d.a WHERE id = 1",)), "big ids keys star totals"),
        ("SELECT id total note", "big ids keys star totals"),
    ],
)
def test_a_descendant_is_affected_only_if_it_reads_what_can_change(edit, reached):
    diff = compared(PROJECT, a=edit)

    assert of(diff, "a").change == "modified"
    assert affected(diff) == reached


def test_a_statement_after_a_tables_query_affects_the_readers_of_what_it_writes():
    writer = "SELECT 1 AS a; DELETE raw.orders WHERE id = {}"

    diff = compared({"a": BASE, "writer": writer.format(1)}, writer=writer.format(2))

    assert affected(diff) == "a"


SELF_JOIN = "FROM raw.orders AS l JOIN raw.orders AS r ON l.id = r.customer"
OUTER = "FROM raw.orders LEFT JOIN (SELECT id, 1 AS one FROM raw.customers) USING (id)"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"SELECT l.id AS x {SELF_JOIN}", f"SELECT r.id AS x {SELF_JOIN}"),
        (f"SELECT one AS x {OUTER}", f"SELECT 1 AS x {OUTER}"),
        ("SELECT -1 AS x", "SELECT -2 AS x"),
        ("SELECT 'a' AS x", "SELECT 'A' AS x"),
        ("SELECT * EXCEPT (a) FROM raw.open", "SELECT * EXCEPT (b) FROM raw.open"),
        ("FROM raw.open |> RENAME a AS x", "FROM raw.open |> RENAME b AS x"),
        (
            "SELECT id AS x FROM raw.orders TABLESAMPLE SYSTEM (1 PERCENT)",
            "SELECT id AS x FROM raw.orders TABLESAMPLE SYSTEM (2 PERCENT)",
        ),
        (
            "SELECT SUM(id) OVER (ORDER BY day ROWS 1 PRECEDING) AS x FROM raw.orders",
            "SELECT SUM(id) OVER (ORDER BY day ROWS 2 PRECEDING) AS x FROM raw.orders",
        ),
        (
            "SELECT (SELECT MAX(qty) FROM o.items WHERE sku = 'a') AS x FROM raw.orders AS o",
            "SELECT (SELECT MAX(qty) FROM o.items WHERE sku = 'b') AS x FROM raw.orders AS o",
        ),
        (
            incremental("SELECT 1 AS x, 2 AS key", unique_key=("key",)),
            incremental("SELECT 1 AS x, 3 AS key", unique_key=("key",)),
        ),
        (
            incremental("SELECT 1 x, 2 y", "SELECT 1 x, 2 y FROM d.a WHERE y > 2"),
            incremental("SELECT 1 x, 2 y", "SELECT 1 x, 3 y FROM d.a WHERE y > 2"),
        ),
        (
            table("SELECT 1 x, 2 y", post=("UPDATE d.a SET x = y WHERE TRUE",)),
            table("SELECT 1 x, 3 y", post=("UPDATE d.a SET x = y WHERE TRUE",)),
        ),
    ],
)
def test_a_change_that_is_easy_to_miss_affects_its_reader(old, new):
    assert affected(compared({"a": old, "reader": "SELECT x FROM d.a"}, a=new)) == "reader"


def test_a_change_reaches_through_functions_operations_and_wildcards():
    project = {
        "f": operation("CREATE FUNCTION d.f(n INT64) AS (n + 1)"),
        "part_1": "SELECT id, d.f(id) AS next FROM raw.orders",
        "ids": "SELECT id FROM d.part_1",
        "load": operation("INSERT raw.log SELECT next FROM d.part_1"),
        "logged": "SELECT * FROM raw.log",
        "parts": "SELECT * FROM `d.part_*`",
    }

    edited = compared(project, f=operation("CREATE FUNCTION d.f(n INT64) AS (n + 2)"))
    commented = compared(project, f=operation("CREATE FUNCTION d.f(n INT64) AS (n /**/ + 1)"))

    assert affected(edited) == "load logged part_1 parts"
    assert affected(commented) == ""


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE OR REPLACE TABLE d.o COPY d.a",
        "CREATE SNAPSHOT TABLE d.o CLONE d.a",
        "CREATE TABLE d.o AS SELECT COUNT(*) AS id FROM d.a, d.INFORMATION_SCHEMA.COLUMNS",
    ],
)
def test_a_table_that_is_copied_or_inspected_counts_whole(sql):
    project = {"a": BASE, "o": operation(sql), "reader": "SELECT id FROM d.o"}

    assert affected(compared(project, a=BASE.replace("note", "note, day"))) == "o reader"


def test_a_clause_that_is_not_understood_may_read_any_column():
    project = {"a": BASE, "reader": "SELECT SUM(MAX(id) GROUP BY note) AS n FROM d.a"}

    assert affected(compared(project, a=BASE.replace("note", "'' AS note"))) == "reader"


def test_the_actions_that_write_one_table_are_affected_together():
    project = {"a": BASE, "tidy": operation("DELETE d.a WHERE id = 1")}

    assert affected(compared(project, tidy=operation("DELETE d.a WHERE id = 2"))) == "a"
    assert affected(compared(project, tidy=None)) == "a"
    assert affected(compared(project, a=BASE.replace("note", "'' AS note"))) == "tidy"


def test_tables_that_only_add_to_one_log_do_not_affect_each_other():
    logs = ("INSERT d.log VALUES (1)",)
    project = {
        "log": operation("CREATE TABLE IF NOT EXISTS d.log (n INT64)"),
        "a": table(BASE, post=logs),
        "b": table(BASE, post=logs),
        "reader": "SELECT n FROM d.log",
    }

    assert affected(compared(project, a=table(f"{BASE} LIMIT 1", post=logs))) == "reader"


def test_all_that_follows_a_python_task_is_in_doubt():
    project = {
        "a": BASE,
        "task": (PythonTask, {"module": "m", "entry": "f", "dependencies": ("p.d.a",)}),
        "first": table("SELECT 1 AS x", dependencies=("p.d.task",)),
        "second": table("SELECT 1 AS x", dependencies=("p.d.first",)),
    }

    assert affected(compared(project, a=f"{BASE} LIMIT 1")) == "first second task"
    assert affected(compared(project, a=f"{BASE} -- Why.")) == ""


def test_columns_and_new_findings_are_listed():
    project = PROJECT | {"old_fault": "SELECT nope FROM d.a"}

    diff = compared(
        project, a="SELECT CAST(id AS STRING) AS id, total AS sum, note FROM raw.orders"
    )

    columns = of(diff, "a").columns
    assert (columns.added, columns.removed, columns.changed) == (["sum"], ["total"], ["id"])
    assert [(each.old, each.new) for each in columns.retyped] == [("INT64", "STRING")]
    assert of(diff, "star").columns == columns
    assert [(each.at.file, each.rule) for each in diff.findings] == [
        ("totals.sqlx", "unknown-name")
    ]


def test_added_and_removed_actions_are_listed_and_only_the_added_are_selected():
    project = {"gone": "SELECT 1 AS x", "reader": table("SELECT x FROM d.gone", dependencies=())}

    diff = compared(project, gone=None, new="SELECT 2 AS y", source=(Declaration, {}))

    assert [each.change for each in diff.actions] == ["affected", "added", "added", "removed"]
    assert diff.affected == ("p.d.reader", "p.d.new", "p.d.source")
    assert [each.rule for each in diff.findings] == ["removed-but-read"]


def test_nothing_is_listed_if_nothing_changed():
    assert compared(PROJECT).actions == []


DAILY = "SELECT id, day FROM raw.orders"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (incremental(f"{DAILY} -- Why."), None),
        (incremental(DAILY, f"{DAILY} WHERE day > '2026-01-01'"), None),
        (incremental("SELECT id FROM raw.orders", on_schema_change="synchronize"), None),
        (incremental("SELECT id FROM raw.orders"), "it loses day"),
        (incremental("SELECT id, day, note FROM raw.orders"), "it gains note"),
        (incremental("SELECT id, day, note FROM raw.orders", on_schema_change="extend"), "NULL in"),
        (incremental("SELECT id / 2 AS id, day FROM raw.orders"), "the type of id"),
        (incremental("SELECT id * 2 AS id, day FROM raw.orders"), "old values of id"),
        (incremental(f"{DAILY} WHERE id > 1", protected=True), "it is protected"),
        (incremental(DAILY, options=TableOptions("day")), "partitioning"),
        (incremental(DAILY, unique_key=("id",)), "repeat the new key"),
        (incremental(DAILY, options=TableOptions(additional={"max_staleness": "1"})), "options"),
        (DAILY, "becomes a table"),
    ],
)
def test_an_incremental_table_says_why_it_needs_a_full_refresh(edit, reason):
    found = of(compared({"t": incremental(DAILY)}, t=edit), "t").full_refresh

    assert reason in found if reason else found is None


def test_an_incremental_table_needs_a_full_refresh_if_its_input_changes():
    project = {"a": DAILY, "t": incremental("SELECT id FROM d.a")}

    diff = compared(project, a="SELECT id + 1 AS id, day FROM raw.orders")

    assert of(diff, "t").full_refresh == "its stored rows keep the old values of id"


def test_a_change_to_later_runs_alone_asks_for_no_full_refresh_below():
    project = {"a": incremental(DAILY), "t": incremental("SELECT id FROM d.a")}

    diff = compared(project, a=incremental(DAILY, f"{DAILY} WHERE day > '2026-01-01'"))

    assert [(each.change, each.full_refresh) for each in diff.actions] == [
        ("modified", None),
        ("affected", None),
    ]
