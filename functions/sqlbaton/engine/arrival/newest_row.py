"""Queries a source's `loaded_at` column for its newest row. BigQuery bills that column."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlbaton.engine.arrival.metadata import EPOCH, Ask
from sqlbaton.engine.ports import TableInfo
from sqlbaton_compiler.model.errors import Diagnostic, UserError, did_you_mean
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sql.partitions import PSEUDO_COLUMNS, any_partition
from sqlbaton_compiler.sql.quoting import quote_name

_CLOCK_SKEW = timedelta(minutes=10)


class NewestRow(NamedTuple):
    loaded_at: datetime | None
    row_count: int


def newest_row(
    source: Target, info: TableInfo | None, column: str, now: datetime, ask: Ask
) -> NewestRow:
    """Find the newest row. Ignore future rows, which would keep a source fresh for ever."""
    # Rounded up to the hour, so that BigQuery can answer a repeat from its cache.
    horizon = (now + _CLOCK_SKEW).replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    is_pseudo = column.lower() in PSEUDO_COLUMNS
    path = column if is_pseudo else ".".join(map(quote_name, column.split(".")))
    instant = f"CAST(source.{path} AS TIMESTAMP)"
    past = f"IF({instant} < TIMESTAMP '{horizon:%Y-%m-%d %H:%M:%S}+00', {instant}, NULL)"
    sql = f"SELECT UNIX_MICROS(MAX({past})) AS micros, COUNT(*) AS row_count"
    sql += f"\nFROM {source.sql} AS source"
    if info and info.requires_partition_filter:
        sql += f"\nWHERE {any_partition(info.partition_by, 'source')}"
    try:
        (row,) = ask(sql)
    except UserError as error:
        names = [each.name for each in info.columns] if info else []
        is_there = column.partition(".")[0].casefold() in map(str.casefold, names)
        message = f'The query of its loaded_at, "{column}", failed: {error.as_prose()}'
        fix = "" if is_there else did_you_mean(column, names, "")
        raise UserError(Diagnostic(f"{message.rstrip('.')}.", fix, code="sql-failed")) from None
    micros, row_count = row["micros"], int(str(row["row_count"]))
    if micros is None:
        return NewestRow(None, row_count)
    return NewestRow(EPOCH + timedelta(microseconds=int(str(micros))), row_count)
