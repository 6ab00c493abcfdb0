"""The temporary table that holds a sample's values as its file has them."""

import glob
from collections.abc import Sequence
from pathlib import Path

from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.samples.files import is_compressed
from sqlbaton.local.warehouse.sql_types import duckdb_text
from sqlbaton.local.warehouse.writer.values import Named, Value

STAGED = "_sample"
ROW = "_row"  # Counts the rows of data from 1.


def file_names(paths: Sequence[Path]) -> str:
    return f"[{', '.join(duckdb_text(glob.escape(str(path))) for path in paths)}]"


def text_files(paths: Sequence[Path]) -> str:
    """The arguments that tell DuckDB's CSV or JSON reader which files to read."""
    compression = "gzip" if is_compressed(paths[0]) else "uncompressed"
    return f"{file_names(paths)}, compression = '{compression}', hive_partitioning = false"


def stage(columns: Sequence[Named], source: str, connection: Connection) -> list[Named]:
    """Fill the table with expressions over a source. Its columns are named c0, c1 and so on."""
    items = (f"{value.sql} AS c{position}" for position, (_, value) in enumerate(columns))
    listed = ", ".join([f"row_number() OVER () AS {ROW}", *items])
    connection.execute(f"CREATE OR REPLACE TEMP TABLE {STAGED} AS SELECT {listed} FROM {source}")
    return [Named(name, Value(f"c{n}", value.type)) for n, (name, value) in enumerate(columns)]


def quoted(value: object) -> str:
    """Quote a value from a sample, shortened to fit in a message."""
    text = str(value).replace("\n", "\\n").replace("\r", "\\r")
    return f'"{text if len(text) <= 80 else text[:79] + "…"}"'
