"""What `check` reports of a graph, and what it must not."""

import pytest

from sqlbaton.analysis.check import Checker
from sqlbaton_compiler.model.graph import ColumnDoc, Declaration, Snapshot, TableOptions
from tests.analysis.graphs import analysed, graph_of, incremental, operation, sources, table

ONE = "SELECT 1 AS a, 'x' AS b"


def faults(analysis):
    return [
        (name.removeprefix("p.d."), fault.code)
        for name, outcome in sorted(analysis.outcomes.items())
        for fault in outcome.faults
    ]


@pytest.mark.parametrize(
    "slip",
    [
        "SELECT nmae FROM raw.customers",
        "SELECT c.nmae FROM raw.customers AS c",
        "WITH c AS (SELECT nmae FROM raw.customers) SELECT name FROM c",
        "SELECT name + 1 AS name FROM raw.customers",
        "SELECT name FORM raw.customers",
        "SELECT name FROM customres",
        "SELECT name, name FROM raw.customers",
        "SELECT DATE_SUB(day, INTERVAL 2 WEEKS) AS day, note AS name FROM raw.orders",
    ],
)
def test_one_fault_is_reported_once(slip):
    analysis = analysed(a=slip, b="SELECT * FROM d.a", c="SELECT UPPER(name) AS n FROM d.b")

    assert [name for name, _ in faults(analysis)] == ["a"]


def test_a_fault_below_another_is_still_found():
    analysis = analysed(a="SELECT id, nope AS n FROM raw.orders", b="SELECT idd FROM d.a")

    assert faults(analysis) == [("a", "unknown-name"), ("b", "unknown-name")]


def test_a_table_is_found_in_any_order_and_without_a_dependency():
    analysis = analysed(z=table("SELECT c FROM p.d.a", dependencies=()), a=ONE)

    assert faults(analysis) == [("z", "unknown-name")]


def test_a_chain_may_be_deeper_than_pythons_stack():
    chain = {f"t{n}": f"SELECT a FROM d.t{n - 1}" for n in range(1100, 0, -1)}

    assert analysed(**chain, t0=ONE).checked("p.d.t1100").checked == "full"


@pytest.mark.parametrize(
    ("maker", "good", "bad"),
    [
        (operation(f"CREATE OR REPLACE TABLE d.m AS {ONE}"), "a", "c"),
        (operation("CREATE TABLE IF NOT EXISTS p.d.m (a INT64)"), "a", "c"),
        (operation("CREATE TABLE d.m (a INT64)", "ALTER TABLE p.d.m ADD COLUMN c DATE"), "c", "b"),
        (operation(f"CREATE TABLE d.t AS {ONE}; ALTER TABLE d.t RENAME TO m"), "a", "c"),
        (table(ONE, post=("ALTER TABLE d.m RENAME COLUMN b TO c",)), "c", "b"),
        (table("SELECT n AS a", pre=("DECLARE n DEFAULT 1",)), "a + 1", "UPPER(a)"),
        (table(ONE, snapshot=Snapshot(("a",))), "DATE(valid_to)", "valid_until"),
        (incremental(ONE, f"{ONE}, 2 AS c", on_schema_change="extend"), "c", "e"),
    ],
)
def test_readers_see_the_table_that_an_action_leaves(maker, good, bad):
    analysis = analysed(
        m=maker, good=f"SELECT {good} AS x FROM d.m", bad=f"SELECT {bad} x FROM d.m"
    )

    assert [name for name, _ in faults(analysis)] == ["bad"]


def test_a_function_that_an_operation_creates_is_checked_at_each_call():
    analysis = analysed(
        f=operation("CREATE FUNCTION d.f(n INT64) AS (CAST(n AS STRING))"),
        good="SELECT d.f(id) AS text FROM raw.orders",
        bad="SELECT d.f(note) AS text FROM raw.orders",
    )

    assert faults(analysis) == [("bad", "type-mismatch")]
    assert str(analysis.checked("p.d.good").columns[0].type) == "STRING"


@pytest.mark.parametrize(
    "others",
    [
        {"m": ONE, "o": operation("ALTER TABLE d.m ADD COLUMN c INT64")},
        {"m": ONE, "o": operation("CREATE OR REPLACE TABLE d.m AS SELECT 1 AS c")},
        {"m": ONE, "o": operation("EXECUTE IMMEDIATE 'ALTER TABLE d.m ADD COLUMN c INT64'")},
        {"m": table(ONE, post=("EXECUTE IMMEDIATE 'ALTER TABLE d.m ADD COLUMN ' || 'c DATE'",))},
        {"m": table(ONE, disabled=True)},
        {"m": operation("CALL elsewhere.make()")},
        {"m": (Declaration, {})},
        {"m": "SELECT * FROM raw.unsampled"},
        {"m": "SELECT * FROM ML.PREDICT(MODEL d.model, TABLE raw.orders)"},
        {"m": "SELECT * FROM d.INFORMATION_SCHEMA.TABLES"},
    ],
)
def test_a_table_whose_columns_are_in_doubt_causes_no_error(others):
    analysis = analysed(**others, reader="SELECT c FROM d.m")

    assert faults(analysis) == []
    assert analysis.checked("p.d.reader").checked == "partial"


@pytest.mark.parametrize(
    "sound",
    [
        "SELECT note FROM raw.orders JOIN raw.customers USING (id) WHERE _PARTITIONDATE IS NULL",
        "SELECT bqutil.fn.int(note) AS n, net.my_function(note) AS m FROM raw.orders",
        "SELECT o.id FROM raw.orders o, raw.customers WHERE o.id IN (SELECT id FROM raw.open)",
        "SELECT (SELECT value.n FROM UNNEST(list)) AS n FROM (SELECT list, 1 value FROM raw.open)",
        "SELECT (SELECT MAX(o.field) FROM raw.open) AS n FROM raw.orders AS o",
        operation(
            "CREATE TEMP TABLE t (x INT64);"
            " EXECUTE IMMEDIATE 'ALTER TABLE t ADD COLUMN y INT64'; SELECT y FROM t"
        ),
        "SELECT STRING_AGG(DISTINCT UPPER(note) ORDER BY UPPER(o.note)) AS s FROM raw.orders AS o",
        "SELECT day, SUM(MAX(id) GROUP BY note) AS n FROM raw.orders GROUP BY day",
        "SELECT anything FROM GRAPH_EXPAND('raw.graph')",
        table("SELECT n", pre=("DECLARE n DEFAULT (SELECT MAX(old) FROM d.t)",)),
        table(ONE, pre=("BEGIN SELECT 1",), post=("EXCEPTION WHEN ERROR THEN SELECT 1; END",)),
        operation("SET @@dataset_id = 'raw'; SELECT anything FROM bare"),
        table("SELECT id FROM orders", default_dataset="raw"),
        incremental(ONE, "SELECT 'y' AS B, 2 AS a"),
        incremental("SELECT 1.5 AS a", "SELECT 1 AS a"),
        incremental(ONE, unique_key=("a",), predicates=("b > '' AND DATAFORM_SOURCE.b = b",)),
    ],
)
def test_sound_sql_has_no_fault(sound):
    assert faults(analysed(t=sound)) == []


@pytest.mark.parametrize(
    ("faulty", "code"),
    [
        (incremental(ONE, f"{ONE} FROM d.t WHERE c > 1"), "unknown-name"),
        (incremental(ONE, where="c > 1"), "unknown-name"),
        (incremental(ONE, "SELECT 1 AS a"), "incremental-forms-differ"),
        (incremental(ONE, "SELECT 1 AS a, 2 AS b"), "incremental-forms-differ"),
        (incremental(ONE, f"{ONE}, 3 AS c", on_schema_change="fail"), "incremental-forms-differ"),
        (incremental("SELECT * FROM raw.orders", unique_key=("address.town",)), "unknown-name"),
        (incremental("SELECT * FROM raw.orders", unique_key=("items",)), "type-mismatch"),
        (incremental("SELECT * FROM raw.orders", unique_key=("items.sku",)), "type-mismatch"),
        (incremental(ONE, unique_key=("a",), update_partition_filter="c > 1"), "unknown-name"),
        (table(ONE, options=TableOptions("DATE(c)")), "unknown-name"),
        (table(ONE, options=TableOptions("b")), "invalid-layout"),
        (table(ONE, options=TableOptions(cluster_by=("a, c",))), "unknown-name"),
        (table(ONE, post=("UPDATE d.t SET c = 1 WHERE TRUE",)), "unknown-name"),
        (table(ONE, pre=("DECLARE n INT64 DEFAULT 'one'",)), "type-mismatch"),
        (table(ONE, snapshot=Snapshot(("a",), check_columns=("c",))), "unknown-name"),
        (f"SELECT * FROM ({ONE}) UNPIVOT (x FOR name IN (a, A))", "duplicate-name"),
        ("SELECT note FROM raw.orders JOIN raw.customers USING (nope)", "unknown-name"),
        ("SELECT id FROM raw.orders QUALIFY id > 1", "invalid-window"),
        ("SELECT COUNT(*) OVER (PARTITION BY id / 2) AS n FROM raw.orders", "invalid-window"),
        ("SELECT STRING_AGG(DISTINCT note ORDER BY day) AS s FROM raw.orders", "invalid-argument"),
        (
            table("SELECT f() AS n", ("CREATE TEMP FUNCTION f() AS (1)",), type="view"),
            "invalid-query",
        ),
        (table(ONE, snapshot=Snapshot(("a",), updated_at="b")), "type-mismatch"),
        ("SELECT NET.HOTS(note) AS host FROM raw.orders", "unknown-function"),
    ],
)
def test_each_part_of_an_action_is_checked(faulty, code):
    analysis = analysed(t=faulty)

    assert faults(analysis) == [("t", code)]
    assert analysis.has_errors("p.d.t")


def test_an_alias_that_is_used_too_early_is_named_as_the_cause():
    analysis = analysed(t="SELECT total * 2 AS twice, nope AS nope FROM raw.orders WHERE twice > 1")

    assert ["alias" in fault.fix for fault in analysis.outcomes["p.d.t"].faults] == [False, True]


def test_past_a_hundred_errors_the_rest_are_counted():
    columns = ", ".join(f"gone_{number} AS c{number}" for number in range(150))

    faults = analysed(t=f"SELECT {columns} FROM raw.orders").outcomes["p.d.t"].faults

    assert (len(faults), faults[-1].message) == (100, "Unrecognized name: gone_99. 50 more follow.")


def test_a_migration_that_first_looks_for_a_column_gets_only_a_warning():
    has_old = "EXISTS(SELECT 1 FROM raw.INFORMATION_SCHEMA.COLUMNS WHERE column_name = 'old')"

    analysis = analysed(t=operation(f"IF {has_old} THEN DELETE raw.orders WHERE old; END IF"))

    assert [fault.severity for fault in analysis.outcomes["p.d.t"].faults] == ["warning"]


def test_a_policy_tag_is_an_error_if_its_column_is_misspelt_and_else_a_warning():
    docs = tuple(ColumnDoc((name,), policy_tags=("tag",)) for name in ("emial", "passport"))

    outcome = analysed(t=table("SELECT email FROM raw.customers", columns=docs)).outcomes["p.d.t"]

    assert [fault.severity for fault in outcome.faults] == ["error", "warning"]


def test_a_kept_checker_resolves_only_what_an_edit_reaches():
    project = {
        "a": ONE,
        "b": "SELECT * FROM d.a",
        "c": "SELECT a FROM d.b",
        "e": "SELECT * FROM d.c",
    }
    checker = Checker(sources)
    before = checker.check(graph_of(**project)).outcomes

    after = checker.check(graph_of(**project | {"a": "SELECT 1 AS a"})).outcomes

    assert [name[-1] for name in after if after[name] is not before[name]] == ["a", "b", "c"]
