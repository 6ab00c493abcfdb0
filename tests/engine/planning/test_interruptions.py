"""A job that fails or is cancelled at any statement leaves readers the old rows or the new.

Only the local warehouse can be stopped at a chosen statement.
"""

from itertools import count

import pytest
from msgspec import structs

from sqlbaton.engine.execution.queries import fetch_rows, run_query
from sqlbaton.engine.planning.steps import plan_action
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.local.warehouse.adapter import DuckDBWarehouse
from sqlbaton.local.warehouse.failures import Stopped
from sqlbaton.local.warehouse.session import Session
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import ColumnDoc, TableOptions
from tests.support.graphs import incremental, table

ROWS = "SELECT k, DATE '2026-01-01' AS d, '{}' AS v FROM UNNEST({}) AS k"
OLD, NEW = ROWS.format("old", [1, 2]), ROWS.format("new", [2, 3])
WIDER = NEW.replace(" FROM", ", 0 AS added FROM")
AUDITED = {"audits": {"check": "SELECT 1 FROM `proj.ds.t` WHERE k < 0"}}
DAILY = {"options": TableOptions(partition_by="d")}
REPLACED, MERGED = [(2, "new"), (3, "new")], [(1, "old"), (2, "new"), (3, "new")]


def keyed(query, fields=(), **increment):
    return incremental("t", query, increment={"unique_key": ("k",), **increment}, **dict(fields))


FORMS = {
    "tagged": (table("t", NEW, columns=(ColumnDoc(("v",), "", ("tag",)),)), REPLACED),
    "audited": (table("t", NEW, **AUDITED), REPLACED),
    "audited, with a new column": (table("t", WIDER, **AUDITED), REPLACED),
    "audited merge": (keyed(WIDER, AUDITED, on_schema_change="extend"), MERGED),
    "audited delete and append": (
        incremental("t", NEW, pre=("DELETE FROM `proj.ds.t` WHERE k = 2",), **AUDITED),
        MERGED,
    ),
    "delete_insert": (keyed(NEW, strategy="delete_insert"), MERGED),
    "insert_overwrite": (keyed(NEW, DAILY, strategy="insert_overwrite"), REPLACED),
    "synchronize": (
        keyed(ROWS.format("new", [2, 3]).replace(" AS d", " AS e"), on_schema_change="synchronize"),
        MERGED,
    ),
}


class Table:
    """It is also the planner's inspector."""

    project = "proj"

    def __init__(self, warehouse, monkeypatch):
        self.warehouse = warehouse
        self._monkeypatch = monkeypatch

    def table(self, target):
        return self.warehouse.describe(target)

    def may_have_row_policies(self, target, every_row):
        return False

    def grants(self, target):
        return ()

    def columns(self, probe):
        return self.warehouse.columns(run_query(self.warehouse, probe, "proj", "US"))

    def run(self, sql):
        return [tuple(row.values()) for row in fetch_rows(self.warehouse, sql, "proj", "US")]

    def rows(self, name="t"):
        return self.run(f"SELECT k, v FROM ds.{name} ORDER BY k")

    def build(self, action):
        for step in plan_action(action, self, full_refresh=False).steps:
            self.run(step.sql)
            if step.notes:
                self.warehouse.annotate(step.notes)

    def stop_everywhere(self, old, action, fault):
        """Build it over the old table, stopping one statement later each time, until it ends."""
        plain = Session.attempt
        for limit in count():
            self.run("DROP TABLE IF EXISTS ds.t")
            self.build(old)
            begun = count()

            def attempt(session, statement, begun=begun, limit=limit):
                if next(begun) == limit:
                    raise fault
                return plain(session, statement)

            with self._monkeypatch.context() as patched:
                patched.setattr(Session, "attempt", attempt)
                try:
                    return self.build(action)
                except UserError:
                    pass
            yield


@pytest.fixture
def stored(tmp_path, monkeypatch):
    with DuckDBWarehouse(tmp_path / "w.duckdb", project="proj", samples=tmp_path) as warehouse:
        warehouse.ensure_dataset(table("t").target, "US")
        yield Table(warehouse, monkeypatch)


@pytest.mark.parametrize("fault", [Stopped(), QueryError("Injected")], ids=["cancel", "failure"])
@pytest.mark.parametrize("form", FORMS)
def test_readers_see_the_old_rows_or_the_new(stored, form, fault):
    action, new = FORMS[form]
    old = table("t", OLD, options=action.options)

    seen = [stored.rows() for _ in stored.stop_everywhere(old, action, fault)]

    assert len(seen) > 2
    assert all(rows in ([(1, "old"), (2, "old")], new) for rows in seen)
    assert stored.rows() == new


def test_a_change_of_layout_has_one_gap_and_the_new_rows_are_then_beside_it(stored):
    action = structs.replace(table("t", NEW), **DAILY)
    gaps = 0

    for _ in stored.stop_everywhere(table("t", OLD), action, Stopped()):
        if stored.warehouse.describe(action.target):
            assert stored.rows() in ([(1, "old"), (2, "old")], REPLACED)
        else:
            gaps += 1
            assert stored.rows("_sqlbaton_next_t") == REPLACED

    assert gaps == 1
    assert stored.rows() == REPLACED


def test_a_guard_that_was_set_by_hand_outlives_a_stop_at_any_statement(stored):
    guard = (ColumnDoc(("v",), "", ("tag",)),)
    old, action = table("t", OLD, columns=guard), structs.replace(table("t", NEW), **DAILY)

    for _ in stored.stop_everywhere(old, action, Stopped()):
        stored.build(action)

        assert stored.warehouse.describe(action.target).docs == guard
