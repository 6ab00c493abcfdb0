"""What only BigQuery has: dry runs, grants, and guards that no config sets."""

import json
import random
from dataclasses import dataclass

import pytest

from sqlbaton.engine.planning.steps import plan_action
from sqlbaton.engine.ports import Column, Grant, TableInfo
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import ColumnDoc, TableOptions
from sqlbaton_compiler.sql.references import references
from tests.engine.simulation.world import EPOCH
from tests.support.emulators.proxy import running_proxy
from tests.support.googlesql import parse, tables_named
from tests.support.graphs import table

pytestmark = pytest.mark.bigquery_emulator
on_bigquery = pytest.mark.parametrize("bench", ["bigquery"], indirect=True)
VIEWER = Grant("roles/bigquery.dataViewer", ("group:a@example.com", "user:b@example.com"))


@dataclass
class Stored:
    """Shows the planner one table."""

    docs: tuple = ()
    granted: tuple = ()
    project = "proj"

    def table(self, target):
        columns = (Column("n", "INT64"),)
        return TableInfo(type="table", columns=columns, created_at=EPOCH, docs=self.docs)

    def may_have_row_policies(self, target, every_row):
        return False

    def grants(self, target):
        return self.granted


@pytest.mark.parametrize(
    "guard", [{"data_policies": ("mask",)}, {"governance_tags": (("p/class", "secret"),)}]
)
def test_a_guard_that_was_set_by_hand_is_in_place_before_the_rows(guard):
    docs = (ColumnDoc(("n",), **guard),)

    empty, fill = plan_action(table("t"), Stored(docs), full_refresh=True).steps

    assert "LIMIT 0" in empty.sql
    assert (empty.notes.target.name, empty.notes.columns) == ("_sqlbaton_next_t", docs)
    assert "CREATE OR REPLACE TABLE `proj.ds.t` CLONE `proj.ds._sqlbaton_next_t`" in fill.sql


@pytest.mark.parametrize(
    "action", [table("t", type="view"), table("t", options=TableOptions(partition_by="d"))]
)
def test_grants_are_tried_before_a_drop_and_restored_after_it(action):
    (step,) = plan_action(action, Stored(granted=(VIEWER,)), full_refresh=False).steps

    parse(step.sql)
    done = [(each.verb, each.name.table) for each in references(step.sql) if each.is_written]
    assert done.index(("GRANT", "_sqlbaton_trial_t")) < done.index(("DROP", "t"))
    assert done.index(("DROP", "t")) < done.index(("CREATE", "t")) < done.index(("GRANT", "t"))

    with pytest.raises(UserError, match="conditional grants"):
        plan_action(action, Stored(granted=(VIEWER._replace(is_conditional=True),)), False)


@on_bigquery
class TestDryRun:
    @pytest.fixture
    def sent(self, bench, bigquery, monkeypatch):
        """Dry-run the project. Return t's report, and the SQL that was last sent for it."""

        def dry_run(exits=0):
            with running_proxy(bigquery.url) as proxy, monkeypatch.context() as patched:
                patched.setenv("BIGQUERY_EMULATOR_HOST", proxy.url)
                bench.is_analysed = False
                report = bench.run("--dry-run", exits=exits)["t"]
                jobs = [
                    json.loads(each.body)["configuration"] for each in proxy.seen("POST .*/jobs")
                ]
            assert all(job["dryRun"] for job in jobs)
            return report, jobs[-1]["query"]["query"]

        bench.build("incremental", "SELECT 1 AS k, 2 AS v")
        return dry_run

    def test_a_merge_is_checked_as_a_merge(self, bench, sent):
        bench.define("incremental", "SELECT 1 AS k", 'uniqueKey: ["k"]')

        report, sql = sent(exits=1)

        assert sql.startswith("MERGE")
        assert report["error"]

    def test_a_view_is_checked_as_a_view(self, bench, sent):
        bench.rows("DROP TABLE ds.t")
        bench.define("view", "SELECT 1 AS k")

        assert sent()[1].startswith("CREATE OR REPLACE VIEW")
        assert bench.describe() is None

    def test_settings_and_variables_are_kept_and_writes_are_not(self, bench, sent):
        before = "DECLARE n INT64; SET n = 1; DELETE ${self()} WHERE TRUE; SET @@dataset_id = 'x'"
        bench.define("incremental", f"pre_operations {{ {before} }} SELECT n AS k, 2 AS v")

        verbs = [line.split()[0] for line in sent()[1].split(";")]

        assert verbs == ["DECLARE", "SET", "SET", "INSERT"]
        assert bench.rows() == [(1, 2)]


@pytest.mark.parametrize("seed", range(5))
def test_googles_analyser_finds_the_same_tables_in_random_queries(seed):
    rng = random.Random(seed)
    names = ["a", "b", "c", "d.a", "d.`b`", "`d.c`", "p-1.d.a", "`p`.d . b"]

    def item(depth):
        forms = ["{name}", "{name} AS a", "{name} b", "UNNEST([1]) AS c", "a.items", "d.f(1)"]
        forms += ["({query})", "({query}) AS a", "({name} JOIN {name} AS c USING (k, l))"] * depth
        return rng.choice(forms).format(name=rng.choice(names), query=depth and query(depth - 1))

    def query(depth):
        defined = rng.sample("abc", rng.randint(0, 2) if depth else 0)
        ctes = ", ".join(f"{name} AS ({query(depth - 1)})" for name in defined)
        values = ["EXTRACT(DAY FROM b.x)", "x IS DISTINCT FROM b", "'FROM z'"]
        values += [f"({query(depth - 1)})"] * 2 if depth else []
        joined = "".join(
            rng.choice([", {}", " LEFT JOIN {} ON CASE WHEN x THEN y END"]).format(item(depth))
            for _ in range(rng.randint(0, 2))
        )
        first = rng.choice([*names, f"({query(depth - 1)})" if depth else "z"])
        select = f"SELECT {rng.choice(values)} FROM {first}{joined} GROUP BY x, y"
        return f"WITH {ctes} {select}" if ctes else select

    for sql in (query(2) for _ in range(40)):
        found = {str(each.name) for each in references(sql) if each.kind == "table"}
        assert found == tables_named(sql), sql
