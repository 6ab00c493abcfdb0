"""Keeps the first rows that failed an assertion, for the run's report."""

from sqlbaton.engine.execution.cells import as_text
from sqlbaton.engine.execution.queries import fetch_rows
from sqlbaton.engine.ports import Warehouse
from sqlbaton.engine.state.failures import shortened
from sqlbaton.engine.state.records import Plan, Rows
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import Action

MAX_ROWS = 10
_MAX_CHARACTERS = 200


def first_failing_rows(warehouse: Warehouse, plan: Plan, assertion: Action) -> Rows | None:
    """Only a local run stores rows, since a run's readers may lack access to BigQuery's tables."""
    if plan.warehouse != "duckdb":
        return None
    sql = f"SELECT * FROM {assertion.target.sql} LIMIT {MAX_ROWS}"
    try:
        rows = list(fetch_rows(warehouse, sql, plan.project, plan.location))
    except UserError:
        return None  # The count evaluated no column, so reading the columns may still fail.
    cells = tuple(tuple(map(_cell, row.values())) for row in rows)
    return Rows(columns=tuple(rows[0]), cells=cells) if rows else None


def _cell(value: object) -> str | None:
    return None if value is None else shortened(as_text(value), _MAX_CHARACTERS)
