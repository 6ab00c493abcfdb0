"""Finds the rows of a CSV sample that are not data: a second header, and totals."""

import re
from collections.abc import Mapping, Sequence
from math import isclose

from sqlbaton.googlesql.literals import NUMBER
from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.failures import LocalError
from sqlbaton.local.warehouse.samples.forms import Form
from sqlbaton.local.warehouse.samples.staging import ROW, STAGED, quoted
from sqlbaton.local.warehouse.sql_types import duckdb_text
from sqlbaton.local.warehouse.writer.values import Named, listed

_COLUMNS_COMPARED = 20
_FIX = "Remove the row or, if it is data, list every column in the sample's .schema.json file"


def refuse_repeated_header(columns: Sequence[Named], connection: Connection) -> None:
    # Where files were joined, a byte order mark may precede a header.
    matches = (
        f"CASE WHEN contains(lower({cell.sql}), lower({duckdb_text(name)})) "
        f"THEN lower(trim({cell.sql}, ' ' || chr(65279))) = lower({duckdb_text(name)}) END"
        for name, cell in columns[:_COLUMNS_COMPARED]
    )
    [(row,)] = connection.execute(f"SELECT min({ROW}) FROM {STAGED} WHERE {' AND '.join(matches)}")
    if row:
        names = quoted(", ".join(name for name, _ in columns))
        name = columns[0].name
        raise LocalError(
            f"column {name} holds {quoted(name)} in data row {row}, "
            f"which repeats the header {names}. {_FIX}"
        )


def refuse_totals(columns: Sequence[Named], connection: Connection) -> None:
    """Refuse a last row that sums the rows above, and has a label or nothing but sums."""
    [(row,)] = connection.execute(f"SELECT max({ROW}) FROM {STAGED}")
    if not row:
        return
    [last] = connection.execute(
        f"SELECT {listed(cell for _, cell in columns)} FROM {STAGED} WHERE {ROW} = {row}"
    )
    cells = {column: (cell or "").strip() for column, cell in zip(columns, last, strict=True)}
    numbers = [column for column, cell in cells.items() if re.fullmatch(NUMBER, cell)]
    above = f"FROM {STAGED} WHERE {ROW} < {row}"
    label = _label(cells, above, connection) if numbers else None
    is_bare = not cells[columns[0]] and len(numbers) == sum(map(bool, cells.values()))
    if not numbers or not (label or is_bare):
        return
    numbers = numbers[:_COLUMNS_COMPARED]
    sums = [c for c in numbers if _adds_up(c, float(cells[c]), bool(label), above, connection)]
    if sums and (label or sums == numbers):
        named = label or sums[0]
        raise LocalError(
            f"column {named.name} holds {quoted(cells[named])} in data row {row}, a row of totals: "
            f"{quoted(cells[sums[0]])} is the sum of column {sums[0].name}. {_FIX}"
        )


def _label(cells: Mapping[Named, str], above: str, connection: Connection) -> Named | None:
    """The column that says "Total", or the first column if it has a word below numbers."""
    for column, cell in cells.items():
        if re.fullmatch(Form.TOTAL.value, cell):
            return column
    first, cell = next(iter(cells.items()))
    if not cell or not re.fullmatch(Form.WORD.value, cell):
        return None
    text = first.value.sql
    words = f"SELECT 1 {above} AND {text} <> '' AND TRY_CAST({text} AS DOUBLE) IS NULL LIMIT 1"
    return None if connection.execute(words) else first


def _adds_up(
    column: Named, last: float, is_labelled: bool, above: str, connection: Connection
) -> bool:
    number = f"TRY_CAST({column.value.sql} AS DOUBLE)"
    [(count, total, least)] = connection.execute(
        f"SELECT count(n), sum(n), min(n) FROM (SELECT {number} AS n {above})"
    )
    if not total or not isclose(total, last, abs_tol=0.005):
        return False
    # Without a label, a series such as 10, 20, 30 is likelier to be data.
    return is_labelled or count > 2 or (count == 2 and not isclose(total, 3 * least))
