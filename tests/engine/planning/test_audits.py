import pytest

CHECKS = 'assertions: { uniqueKey: ["k"], rowConditions: ["v > 0"] }, description: "Audited"'
DELETING = "pre_operations { ${when(incremental(), `DELETE FROM ${self()} WHERE k = 1`)} }"
FORMS = {
    "table": ("table", CHECKS, ""),
    "merge": ("incremental", f'{CHECKS}, uniqueKey: ["k"]', ""),
    "extend": ("incremental", f'{CHECKS}, uniqueKey: ["k"], onSchemaChange: "EXTEND"', ""),
    "delete and append": ("incremental", CHECKS, DELETING),
    "filtered": ("table", f'{CHECKS}, partitionBy: "d", requirePartitionFilter: true', ""),
}
READ = "SELECT k, v FROM ds.{} WHERE d > '2000-01-01'"


def row(value, more=""):
    return f"SELECT 1 AS k, {value} AS v, DATE '2026-01-01' AS d {more}"


@pytest.fixture(autouse=True)
def _audited(bench):
    bench.write({"sqlbaton.yaml": "audit_before_publish: [t]"})
    bench.define("operations", "SELECT 1", 'dependencies: ["t"]', name="child")


@pytest.mark.parametrize("form", FORMS)
def test_readers_keep_the_last_good_rows_until_new_ones_pass(bench, form):
    kind, config, before = FORMS[form]
    bench.build(kind, before + row(1), config)

    bench.define(kind, before + row(-1), config)
    actions = bench.run(exits=1)
    assert "rowConditions (failing rows: 1)" in actions["t"]["error"]
    assert actions["child"]["status"] == "skipped"
    assert bench.rows(READ.format("t")) == [(1, 1)]
    assert bench.rows(READ.format("_sqlbaton_next_t")) == [(1, -1)]

    bench.build(kind, before + row(2), config)
    assert bench.rows(READ.format("t")) == [(1, 2)]
    assert "_sqlbaton_next_t" not in bench.tables()
    assert bench.describe().description == "Audited"


def test_a_first_build_that_fails_publishes_nothing_and_its_rows_expire(bench):
    assert "Audit failed" in bench.error_of("table", row(-1), CHECKS)

    options = "SELECT table_name, option_name FROM ds.INFORMATION_SCHEMA.TABLE_OPTIONS"
    assert ("_sqlbaton_next_t", "expiration_timestamp") in bench.rows(options)
    assert bench.tables() == ["_sqlbaton_next_t"]


def test_a_table_takes_new_columns_and_its_post_operations_on_every_run(bench):
    key = " post_operations { ALTER TABLE ${self()} ADD PRIMARY KEY (k) NOT ENFORCED }"
    bench.build("table", row(1) + key, CHECKS)
    bench.build("table", row(2) + key, CHECKS)
    bench.build("table", row(3, ", 0 AS extra") + key, CHECKS)

    assert bench.rows() == [(1, 3, "2026-01-01", 0)]


@pytest.mark.parametrize("form", FORMS)
def test_an_audit_copies_no_table_holds_its_query_once_and_changes_few(bench, form):
    kind, config, before = FORMS[form]
    bench.build(kind, before + row(1), config)

    (sql,) = bench.build(kind, before + row(12345), config)["sql"]

    assert sql.count("12345") == 1
    assert "COPY" not in sql
    assert "BY SOURCE" not in sql


def test_a_wildcard_never_reads_rejected_rows(bench):
    bench.build("table", row(1), CHECKS)
    bench.error_of("table", row(-1), CHECKS)

    assert bench.rows("SELECT v FROM `ds.t*`") == [(1,)]

    bench.define("view", "SELECT * FROM `${schema()}.*`", name="everything")
    assert "rows that" in bench.refusal("table", row(1), CHECKS)


def test_a_rejected_increment_adds_no_column(bench):
    config = FORMS["extend"][1]
    bench.build("incremental", row(1), config)

    assert "Audit failed" in bench.error_of("incremental", row(-1, ", 0 AS extra"), config)
    assert bench.rows() == [(1, 1, "2026-01-01")]


@pytest.mark.parametrize(
    "changes",
    [
        "DELETE ${schema()}.${name()} WHERE t.k = 1",
        "DECLARE n DEFAULT 0; SET n = 1; IF n > 0 THEN DELETE ${self()} WHERE k = n; END IF",
        "BEGIN TRANSACTION; DELETE ${self()} WHERE k = 1; COMMIT",
        "CREATE TEMP TABLE gone AS SELECT 1 AS k; DELETE ${self()} WHERE k IN (SELECT k FROM gone)",
        "ALTER TABLE ${self()} SET OPTIONS (friendly_name = 'x'); DELETE ${self()} WHERE k = 1",
    ],
)
def test_what_pre_operations_do_to_the_table_waits_for_the_audit(bench, changes):
    before = f"pre_operations {{ ${{when(incremental(), `{changes}`)}} }}"
    bench.build("incremental", f"{before} {row(1)} UNION ALL {row(1).replace('1', '2', 1)}", CHECKS)

    assert "Audit failed" in bench.error_of("incremental", before + row(-1), CHECKS)
    assert bench.rows(READ.format("t")) == [(1, 1), (2, 1)]

    bench.build("incremental", before + row(5), CHECKS)
    assert bench.rows(READ.format("t")) == [(1, 5), (2, 1)]


@pytest.mark.parametrize(
    ("changes", "query", "published"),
    [
        ("TRUNCATE TABLE ${self()}", row("{}"), [(1, 5)]),
        ("DROP TABLE IF EXISTS ${self()}", row("{}"), [(1, 5)]),
        (
            "UPDATE ${self()} SET k = 7 WHERE TRUE",
            "SELECT k, {} AS v, d FROM ${{self()}}",
            [(7, 5)],
        ),
    ],
)
def test_the_pre_operations_of_a_whole_table_wait_too(bench, changes, query, published):
    before = f"pre_operations {{ {changes} }} "
    bench.build("table", row(1), CHECKS)

    assert "Audit failed" in bench.error_of("table", before + query.format(-1), CHECKS)
    assert bench.rows(READ.format("t")) == [(1, 1)]

    bench.build("table", before + query.format(5), CHECKS)
    assert (bench.rows(READ.format("t")), bench.tables()) == (published, ["t"])


@pytest.mark.parametrize("bench", ["duckdb"], indirect=True)
@pytest.mark.parametrize("source", ["${schema()}.other", "`${schema()}.t*`", "${schema()}.f()"])
def test_a_query_that_would_miss_what_is_held_back_is_refused(bench, source):
    bench.build("incremental", row(1), CHECKS)
    bench.rows("CREATE VIEW ds.other AS SELECT * FROM ds.t")
    bench.rows("CREATE TABLE FUNCTION ds.f() AS SELECT * FROM ds.other")

    assert "would miss" in bench.error_of(
        "incremental", f"{DELETING} SELECT * FROM {source}", CHECKS
    )


def test_the_query_sees_what_the_pre_operations_did_and_their_other_writes_happen_once(bench):
    changes = "DELETE ${self()} WHERE v = 1; INSERT ${schema()}.other VALUES (1)"
    later = "SELECT 2 AS k, COUNT(*) + 7 AS v, DATE '2026-01-01' AS d FROM ${self()}"
    sql = f"""pre_operations {{ ${{when(incremental(), `{changes}`)}} }}
        ${{when(incremental(), `{later}`, `{row(1)}`)}}"""
    bench.build("incremental", sql, CHECKS)
    bench.rows("CREATE TABLE ds.other (n INT64)")

    bench.build("incremental", sql, CHECKS)

    assert bench.rows(READ.format("t")) == [(2, 7)]
    assert bench.rows("SELECT n FROM ds.other") == [(1,)]


def test_a_key_that_clashes_only_with_a_stored_row_is_rejected(bench):
    bench.build("incremental", row(1), CHECKS)

    assert "uniqueKey_0 (failing rows: 1)" in bench.error_of("incremental", row(2), CHECKS)
    assert bench.rows(READ.format("t")) == [(1, 1)]


def test_a_table_follows_its_config_and_never_takes_the_expiry(bench):
    bench.build("incremental", row(1), f'{CHECKS}, labels: {{ team: "a" }}')
    bench.error_of("table", row(-1), CHECKS, "--full-refresh")
    bench.build("table", row(2), CHECKS.replace("Audited", "Newer"), "--full-refresh")

    table = bench.describe()
    assert table.description == "Newer"
    assert table.labels.keys().isdisjoint({"team", "sqlbaton_incremental"})
    options = bench.rows("SELECT table_name, option_name FROM ds.INFORMATION_SCHEMA.TABLE_OPTIONS")
    assert ("t", "description") in options
    assert ("t", "expiration_timestamp") not in options


@pytest.mark.parametrize("bench", ["duckdb"], indirect=True)
@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ('EXECUTE IMMEDIATE "DELETE FROM ${self()} WHERE TRUE"', "in a string"),
        ("DECLARE n DEFAULT 1; DELETE ${self()} WHERE k = n; SET n = 2", "change n after"),
        ("DELETE ${self()} WHERE k IN (SELECT k FROM a.b); TRUNCATE TABLE a.b", "change b after"),
        (
            "DECLARE n INT64; WHILE n < 2 DO SET n = 2; DELETE ${self()} WHERE TRUE; END WHILE",
            "change n after",
        ),
        ("DELETE ${self()} WHERE TRUE; ALTER TABLE ${self()} DROP COLUMN d", "alter the table"),
        ("BEGIN TRANSACTION; DELETE ${self()} WHERE TRUE; ROLLBACK", "roll back"),
        ("CALL a.tidy()", "cannot be read in advance"),
        ("EXECUTE IMMEDIATE CONCAT('DELETE a', '.', 't WHERE TRUE')", "cannot be read in advance"),
        ("SET @@dataset_id = '${schema()}'; DELETE t WHERE TRUE", "default dataset"),
        ("BEGIN TRANSACTION", "leave a transaction open"),
    ],
)
def test_changes_that_cannot_wait_are_refused_by_the_compile(bench, changes, reason):
    sql = f"pre_operations {{ ${{when(incremental(), `{changes}`)}} }} {row(1)}"

    assert reason in bench.refusal("incremental", sql, CHECKS)


@pytest.mark.parametrize("bench", ["duckdb"], indirect=True)
@pytest.mark.parametrize(
    "storage",
    ['additionalOptions: {enable_fine_grained_mutations: "TRUE"}', 'iceberg: {bucketName: "lake"}'],
)
def test_a_table_that_cannot_be_cloned_is_refused_by_the_compile(bench, storage):
    assert "cannot clone" in bench.refusal("incremental", row(1), f"{CHECKS}, {storage}")


def test_a_selected_table_with_nothing_to_audit_gets_a_warning(bench):
    bench.define("table", row(1))

    assert "published unaudited" in bench.project("compile").stderr


# The local warehouse has no row access policies.
@pytest.mark.bigquery_emulator
@pytest.mark.parametrize("bench", ["bigquery"], indirect=True)
class TestRowAccessPolicies:
    POLICY = "CREATE ROW ACCESS POLICY p ON ds.t GRANT TO ('allUsers') FILTER USING (TRUE)"

    @pytest.fixture
    def policies(self, bench, bigquery):
        def count(name):
            table = f"/bigquery/v2/projects/proj/datasets/{bench.dataset}/tables/{name}"
            return len(bigquery.call("GET", f"{table}/rowAccessPolicies")["rowAccessPolicies"])

        return count

    def test_they_guard_a_rejected_increment_and_stay(self, bench, policies):
        config = FORMS["merge"][1]
        bench.build("incremental", row(1), config)
        bench.rows(self.POLICY)

        assert "Audit failed" in bench.error_of("incremental", row(-1), config)
        assert policies("_sqlbaton_next_t") == 1

        bench.build("incremental", row(2), config)
        assert policies("t") == 1

    @pytest.mark.parametrize("config", [CHECKS, "preserveGovernanceControls: true", ""])
    def test_a_rebuild_that_would_lose_them_stops(self, bench, policies, config):
        bench.build("table", row(1), config)
        bench.rows(self.POLICY)

        assert "post_operations" in bench.error_of("table", row(2), config)
        assert (bench.rows(READ.format("t")), policies("t")) == ([(1, 1)], 1)

    def test_post_operations_restore_them_and_no_rejected_row_is_left_open(self, bench, policies):
        after = f"post_operations {{ {self.POLICY.replace('ds.t', '${self()}')} }}"
        bench.build("table", row(1) + after, CHECKS)
        bench.build("table", row(2) + after, CHECKS)

        assert "Audit failed" in bench.error_of("table", row(-1) + after, CHECKS)
        assert (bench.rows(READ.format("t")), policies("t")) == ([(1, 2)], 1)
        assert "_sqlbaton_next_t" not in bench.tables()

    def test_they_stop_a_column_from_being_dropped_before_any_row_is_written(self, bench):
        bench.write({"sqlbaton.yaml": "{}"})
        bench.build("incremental", row(1), 'onSchemaChange: "SYNCHRONIZE"')
        bench.rows(self.POLICY)

        error = bench.error_of("incremental", "SELECT 2 AS k", 'onSchemaChange: "SYNCHRONIZE"')

        assert "row access policies" in error
        assert bench.rows(READ.format("t")) == [(1, 1)]
