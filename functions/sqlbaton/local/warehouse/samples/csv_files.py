"""Stages a CSV sample. Every column is text."""

import csv
import re
from collections.abc import Mapping, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from sqlbaton.googlesql.types import STRING
from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.failures import LocalError
from sqlbaton.local.warehouse.samples.files import open_text
from sqlbaton.local.warehouse.samples.schemas import Schema
from sqlbaton.local.warehouse.samples.staging import STAGED, quoted, stage, text_files
from sqlbaton.local.warehouse.samples.stray_rows import refuse_repeated_header, refuse_totals
from sqlbaton.local.warehouse.sql_types import duckdb_text
from sqlbaton.local.warehouse.writer.values import Named, Value

RAGGED = (
    "its lines do not all have the same number of fields. Look for a title above the column names, "
    "a line of spaces, a missing or extra separator, or an unclosed quote"
)
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_OPTIONS = """auto_detect = false, header = false, quote = '"', escape = '"', comment = '',
    allow_quoted_nulls = false"""
# With this line end, DuckDB takes every mix of CR and LF. It would otherwise guess one.
_LENIENT = r"strict_mode = false, new_line = '\n'"
_RECORDS_SEEN = 20
_LONGEST_LINE = 16 * 2**20

csv.field_size_limit(2**31 - 1)  # A wrong separator or a stray quote makes a long field.


class _Head(NamedTuple):
    separator: str
    cells: list[str]  # The columns' names, as written.
    blank_records: int  # At the top of the file.
    has_header: bool = True


class _Fit(NamedTuple):
    """How well a separator fits a file. The earlier fields count for more."""

    is_declared: bool  # It gives the schema's names, or as many columns as the schema has.
    is_even: bool  # It gives each of the first rows the same number of fields, and more than one.
    width: int


def stage_csv(paths: Sequence[Path], schema: Schema, connection: Connection) -> list[Named]:
    heads = {path: head for path in paths if (head := _head(path, schema))}
    if not heads:
        return stage([], "range(0)", connection)
    head, *others = heads.values()
    if any(other != head for other in others):
        raise LocalError("its parts do not all begin with the same line. Extract the table again")
    names = [cell.strip() for cell in head.cells]
    # If the header has a space after each separator, drop those spaces from every row.
    read = "ltrim(c{}, ' ')" if {cell[0] for cell in head.cells[1:] if cell} == {" "} else "c{}"
    cells = [Named(name, Value(read.format(n), STRING)) for n, name in enumerate(names)]
    columns = _named(stage(cells, _reader(list(heads), head), connection), connection)
    absent = {each.name.lower() for each in schema.columns} - {name.lower() for name in names}
    if absent and not schema.may_have_more:
        name = next(each.name for each in schema.columns if each.name.lower() in absent)
        raise LocalError(
            f"it has no column {quoted(name)}, which its schema declares. Make the two agree"
        )
    if not (schema.is_from_file and schema.lists(names)):
        _drop_rows(columns, "trim(concat({})) = ''", connection)
        refuse_repeated_header(columns, connection)
        refuse_totals(columns, connection)
    elif any(each.required for each in schema.columns):
        # Without a REQUIRED column, such a row may be how `bq extract` wrote a row of NULLs.
        _drop_rows(columns, "coalesce({}) IS NULL", connection)
    return columns


def _head(path: Path, schema: Schema) -> _Head | None:
    """Find the separator and the names. None for an empty file."""
    readings = {separator: _first_records(path, separator) for separator in _SEPARATORS}

    if not all(readings.values()):
        return None
    separator = _separator(
        {each: [*records.values()] for each, records in readings.items()}, schema
    )
    number, cells = next(iter(readings[separator].items()))
    known = [cell for cell in cells if schema.lists([cell.strip()])]
    if _has_no_header(cells, known, schema):
        return _Head(separator, [column.name for column in schema.columns], number - 1, False)
    if not known and re.fullmatch(r"[\d.,:/ -]+", cells[0]):
        first = quoted(cells[0].strip())
        raise LocalError(f"its first line must name the columns, but starts with {first}")
    if not known and len(cells) == 1:
        widths = ([len(each) for each in records.values()][1:] for records in readings.values())
        if any(len(each) > 1 and min(each) == max(each) > 1 for each in widths):
            raise LocalError(RAGGED)
    # One declared column does not show which separator its values were quoted for.
    return _Head(_NO_SEPARATOR if known and len(cells) == 1 else separator, cells, number - 1)


def _separator(readings: Mapping[str, Sequence[list[str]]], schema: Schema) -> str:
    """Choose the separator whose reading of the first records fits best. Refuse a tie."""

    def fit(separator: str) -> _Fit:
        names, *rows = readings[separator]
        is_listed = schema.lists([name.strip() for name in names])
        is_even = bool(rows) and all(len(row) == len(names) > 1 for row in rows)
        is_even = is_even and not any('"' in name for name in names)  # It has cut a quoted name.
        return _Fit(is_listed or len(names) == len(schema.columns) > 1, is_even, len(names))

    best, second, *_ = sorted(_SEPARATORS, key=fit, reverse=True)
    if fit(best) == fit(second) and fit(best).is_even:
        raise LocalError(
            f"both {best!r} and {second!r} could separate its columns. "
            "Put the names in its first line in double quotes"
        )
    return best


def _has_no_header(cells: Sequence[str], known: Sequence[str], schema: Schema) -> bool:
    """Whether the first line is data, as after --print_header=false. Only non-text columns tell."""
    if known or len(cells) != len(schema.columns) or not schema.is_from_file:
        return False
    typed = (cell for cell, of in zip(cells, schema.columns, strict=True) if of.type != STRING)
    return any(re.match(r"(?i)[-+]?\d|(true|false)$", cell) for cell in typed)


def _first_records(path: Path, separator: str) -> dict[int, list[str]]:
    """Records that are not empty, by their number."""
    with open_text(path) as file:
        records = enumerate(csv.reader(file, delimiter=separator), 1)
        filled = (each for each in records if "".join(each[1]).strip(f" {_SEPARATORS}"))
        return dict(islice(filled, _RECORDS_SEEN))


def _reader(paths: Sequence[Path], head: _Head) -> str:
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(head.cells)))
    mode, skip = "strict_mode = true", head.blank_records
    if any(map(_mixes_line_ends, paths)):
        mode, skip = _LENIENT, _leading_line_ends(paths[0])
    return (
        f"read_csv({text_files(paths)}, {_OPTIONS}, columns = {{{columns}}},"
        f" delim = {duckdb_text(head.separator)}, skip = {skip + head.has_header}, {mode},"
        f" max_line_size = {_LONGEST_LINE}, buffer_size = {2 * _LONGEST_LINE})"
    )


def _leading_line_ends(path: Path) -> int:
    """Count as DuckDB's lenient reader does, which takes CR and LF for a line each."""
    with open_text(path) as file:
        blank = takewhile(lambda line: not line.strip(f'\r\n "{_SEPARATORS}'), file)
        return sum(line.count("\r") + line.count("\n") for line in blank)


def _mixes_line_ends(path: Path) -> bool:
    """DuckDB reads such a file only leniently, which also lets stray quotes pass."""
    with open_text(path) as file:
        while file.read(2**20):
            pass
        return isinstance(file.newlines, tuple)


def _named(columns: Sequence[Named], connection: Connection) -> list[Named]:
    """Leave out the empty columns without a name that spreadsheets leave behind."""
    named = [column for column in columns if column.name]
    unnamed = ", ".join(value.sql for name, value in columns if not name)
    filled = f"FROM {STAGED} WHERE trim(concat({unnamed})) <> '' LIMIT 1"
    repeats = len({name.lower() for name, _ in named}) < len(named)
    if repeats or (unnamed and connection.execute(filled)):
        raise LocalError(
            "its first line must give each column a name of its own. Name the columns, "
            "and remove any title above them"
        )
    return named


def _drop_rows(columns: Sequence[Named], test: str, connection: Connection) -> None:
    cells = [value.sql for _, value in columns]
    is_empty = test.format(", ".join(cells))
    # Testing the first cell is quick, and rules out most rows.
    where = f"CASE WHEN {cells[0]} >= '!' THEN false ELSE {is_empty} END"
    connection.execute(f"DELETE FROM {STAGED} WHERE {where}")
