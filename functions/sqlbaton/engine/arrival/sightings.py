"""One check of a watched table."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from sqlbaton.engine.arrival.metadata import Ask, read_metadata
from sqlbaton.engine.arrival.newest_row import newest_row
from sqlbaton.engine.ports import Warehouse
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import Target


class Sighting(NamedTuple):
    """The marks of a watched table, and of each table and view that it reads."""

    marks: dict[str, str]
    problem: str | None = ""  # Why a change could be missed. None keeps the earlier problem.
    was_billed: bool = False
    changed_at: Mapping[str, datetime] = {}  # For each table.
    defined_at: Mapping[str, datetime] = {}  # For each view.


def sight(
    table: Target,
    column: str,
    may_bill: bool,
    project: str,
    warehouse: Warehouse,
    ask: Ask,
    now: datetime,
) -> Sighting:
    """Check a table by its metadata. Query `loaded_at` only if metadata could miss a change."""
    reading = read_metadata(table, project, warehouse, ask)
    seen = Sighting(reading.marks, changed_at=reading.changed_at, defined_at=reading.defined_at)
    if reading.missing:
        return seen._replace(problem=f"{reading.missing[0]} does not exist.")
    if not reading.hidden:
        return seen
    if not column:
        return seen._replace(problem=reading.why_hidden)
    if not may_bill:
        return Sighting({}, problem=None)
    try:
        info = None if table.name.endswith("*") else warehouse.describe_input(table)
        newest = newest_row(table, info, column, now, ask)
    except UserError as error:
        return Sighting({}, error.as_prose(), was_billed=True)
    mark = f"{newest.loaded_at} {newest.row_count}"
    return seen._replace(marks=reading.marks | {f"{table} by {column}": mark}, was_billed=True)
