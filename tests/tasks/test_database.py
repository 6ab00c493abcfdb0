"""What a task's `load_data` writes to the local warehouse."""

from sqlbaton.engine.ports import Notes
from sqlbaton.local.workspace import DUCKDB, Workspace
from sqlbaton_compiler.model.graph import ColumnDoc, Target
from tests.cli.test_tasks import error_of, write_task

PEOPLE = Target("proj", "ds", "people")
TAGGED = ColumnDoc(("email",), "", ("projects/proj/locations/us/taxonomies/1/policyTags/2",))


def test_a_decimal_keeps_every_digit_or_is_refused(project):
    body = """
        from decimal import Decimal
        small, large = Decimal("0.00000000012"), Decimal("1e30")
        rows = [{"price": Decimal("1.500000000000"), "n": n} for n in (small, large, 1)]
        self.default_db.load_data("t", [*rows, {"n": Decimal(2)}])
        read = self.default_db.read_data("SELECT n FROM t WHERE n >= :low ORDER BY n", low=small)
        assert [row["n"] for row in read] == [small, 1, 2, large], read
        self.default_db.load_data("t", [{"n": Decimal("1e-39")}])
    """
    write_task(project, body)

    assert "1E-39 has over 38 decimal places" in error_of(project)
    types = project.rows("SELECT data_type FROM ds.INFORMATION_SCHEMA.COLUMNS")
    assert sorted(types) == [("BIGNUMERIC",), ("NUMERIC",)]


def test_a_column_of_none_is_null_and_not_the_columns_default(project):
    write_task(project, 'self.default_db.load_data("t", [{"k": 1, "n": None}])')
    project("query", "CREATE TABLE ds.t (k INT64, n INT64 DEFAULT 7)")

    project("run")

    assert project.rows("SELECT k, n FROM ds.t") == [(1, None)]


def test_a_guarded_table_keeps_its_guards_and_its_rows_are_never_staged(project):
    body = """
        import pytest
        load = self.default_db.load_data
        load("people", [{"email": "a"}], replace=True)
        load("people", [{"email": "b"}, {"email": None}])
        with pytest.raises(Exception, match="missing"):
            load("people", [{"missing": "c"}], replace=True)
        load("people", [{"email": "c" * 500_000}] * 2)
    """
    write_task(project, body)
    project("query", "CREATE TABLE ds.people AS SELECT 'old' AS email")
    with Workspace(project.root).warehouse(DUCKDB, "proj", "US") as warehouse:
        warehouse.annotate(Notes(PEOPLE, columns=(TAGGED,)))

    assert "Load fewer rows in each call" in error_of(project)

    assert project.rows("SELECT email FROM ds.people ORDER BY 1") == [(None,), ("a",), ("b",)]
    with Workspace(project.root).warehouse(DUCKDB, "proj", "US") as warehouse:
        assert warehouse.describe(PEOPLE).docs == (TAGGED,)
