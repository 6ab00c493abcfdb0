"""Writing to the terminal. Results go to standard output, and remarks to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
from msgspec import json

from sqlbaton.service.stdio import reader_may_leave
from sqlbaton_compiler.model.errors import Diagnostic

JSON = json.Encoder(enc_hook=str, decimal_format="number")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {
    "succeeded": "green",
    "reused": "green",
    "failed": "red",
    "error": "red",
    "abandoned": "yellow",
    "cancelled": "yellow",
    "skipped": "yellow",
    "warning": "yellow",
    "fresh": "green",
    "warn": "yellow",
    "unknown": "yellow",
    "running": "cyan",
}


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot control the terminal."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def table_cell(text: str | None) -> str:
    """Make a value printable on one line."""
    if text is None:
        return "NULL"
    return text if text.isprintable() else printable(text.replace("\n", "\\n").replace("\t", "\\t"))


def coloured(word: str, width: int = 0) -> str:
    """Colour a status or a severity. Click drops the colour in a pipe."""
    return click.style(word.ljust(width), fg=_COLOURS.get(word))


def remark(text: str) -> None:
    with reader_may_leave(sys.stderr):
        click.echo(printable(text), err=True)


def save_page(page: str, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8")
    remark(f"Wrote {out}")


def print_json(value: object) -> None:
    click.echo(json.format(JSON.encode(value), indent=2))


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        severity = diagnostic.severity
        text = printable(str(diagnostic)).replace(f"{severity}:", f"{coloured(severity)}:", 1)
        click.echo(f"{text}\n" if diagnostic.at else text, err=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for line in table_lines(header, rows):
        click.echo(line)


def table_lines(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Align columns. Cells may be coloured, and must already be printable."""
    from rich.cells import cell_len

    def width(cell: str) -> int:
        return cell_len(click.unstyle(cell))

    widths = [max(map(width, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, ["-" * each for each in widths], *rows]:
        cells = (cell + " " * (full - width(cell)) for cell, full in zip(row, widths, strict=True))
        yield "  ".join(cells).rstrip()
