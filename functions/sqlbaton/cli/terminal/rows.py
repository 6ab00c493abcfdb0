"""Prints a query's rows as they come, so that memory does not grow with their number."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import click
from msgspec import json
from rich.cells import cell_len, chop_cells

from sqlbaton.cli.terminal.output import JSON, table_cell
from sqlbaton.engine.execution.cells import as_text, for_json
from sqlbaton.engine.ports import Row

_ROWS_AT_ONCE = 1_000  # The first batch decides the layout.
_GAP = "  "
_NARROWEST = 20


def print_rows_as_json(rows: Iterable[Row]) -> None:
    opening = "["
    for batch in _batches(rows):
        array = json.format(JSON.encode(for_json(batch)), indent=2)
        click.echo(opening.encode() + array[1:].removesuffix(b"\n]"), nl=False)
        opening = ","
    click.echo("[]" if opening == "[" else "\n]")


def print_rows(rows: Iterable[Row]) -> int:
    """Print a table, or records if it is too wide for the terminal. Return the row count."""
    batches = _batches(rows)
    if not (first := next(batches, None)):
        return 0
    header = list(map(_cell, first[0]))
    widths = [max(map(_width, column)) for column in zip(header, *map(_cells, first), strict=True)]
    room = _terminal_width()
    is_table = room is None or sum(widths) + len(_GAP) * (len(widths) - 1) <= room
    if is_table:
        click.echo(f"{_line(header, widths)}\n{_line(['-' * each for each in widths], widths)}")
    count = 0
    for batch in chain([first], batches):
        if room is None or is_table:
            click.echo("\n".join(_line(_cells(row), widths) for row in batch))
        else:
            records = (_record(row, n, room) for n, row in enumerate(batch, count + 1))
            click.echo("\n".join(chain.from_iterable(records)))
        count += len(batch)
    return count


def _terminal_width() -> int | None:
    """A pipe has no width, unless COLUMNS gives it one."""
    has_width = sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdecimal()
    return max(shutil.get_terminal_size().columns, _NARROWEST) if has_width else None


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    unread = iter(rows)
    return iter(lambda: list(islice(unread, _ROWS_AT_ONCE)), [])


def _line(cells: Sequence[str], widths: Sequence[int]) -> str:
    padded = (cell + " " * (full - _width(cell)) for cell, full in zip(cells, widths, strict=True))
    return _GAP.join(padded).rstrip()


def _record(row: Row, number: int, room: int) -> Iterator[str]:
    """Give each value a line, after its path. A long value wraps and is never cut."""
    leaves = [leaf for name, value in row.items() for leaf in _leaves(_cell(name), value)]
    margin = min(max(_width(path) for path, _ in leaves), room // 2)
    yield f"-- row {number:,} ".ljust(room, "-")
    for path, cell in leaves:
        if _width(path) > margin:
            yield from chop_cells(path, room)
            path = ""
        for part in chop_cells(cell, room - margin - len(_GAP)) or [""]:
            yield path + " " * (margin - _width(path)) + _GAP + part
            path = ""


def _leaves(path: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for name, field in value.items():
            yield from _leaves(f"{path}.{_cell(name)}", field)
    elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        for offset, element in enumerate(value):
            yield from _leaves(f"{path}[{offset}]", element)
    else:
        yield path, _cell(value)


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _cells(row: Row) -> list[str]:
    return list(map(_cell, row.values()))


def _cell(value: object) -> str:
    return table_cell(None if value is None else as_text(value))
