"""Describes how the rows of two tables differ."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sqlbaton.analysis.data_diff.comparer import TableDiff
from sqlbaton.cli.terminal.output import printable
from sqlbaton.figures import counted, size


def data_as_text(tables: Sequence[TableDiff]) -> Iterator[str]:
    for table in tables:
        yield printable(f"{table.status:<9} {table.name}")
        yield from (printable(f"          {detail}") for detail in data_details(table))
    yield "\n" * bool(tables) + data_summary(tables)


def data_details(table: TableDiff) -> Iterator[str]:
    rows, keys = table.rows, table.keys
    if rows is None:
        yield table.reason or ""
        return
    yield f"rows: {rows.before:,} in {table.against}, {rows.after:,} here"
    if keys is None:
        yield f"no key: {counted(rows.added, 'row')} added, {rows.removed:,} removed"
    else:
        changes = f"{keys.added:,} added, {keys.removed:,} removed, {keys.changed:,} changed"
        yield f"keys ({', '.join(keys.columns)}): {changes}"
        if keys.duplicates_before or keys.duplicates_after:
            before, after = keys.duplicates_before, keys.duplicates_after
            yield f"duplicate keys: {before:,} there, {after:,} here"
    listed = {
        "changed rows": [f"{name} {n:,}" for name, n in table.changed_rows.items() if n],
        "columns added": table.columns_added,
        "columns removed": table.columns_removed,
        "retyped, so not compared": table.columns_retyped,
        "guarded, so not compared": table.columns_guarded,
    }
    yield from (f"{label}: {', '.join(names)}" for label, names in listed.items() if names)
    if table.was_filtered:
        yield "a row access policy or a mask applied, so only what you may see was compared"


def data_summary(tables: Sequence[TableDiff]) -> str:
    statuses = Counter(table.status for table in tables).most_common()
    totals = ", ".join(f"{count:,} {status}" for status, count in statuses)
    billed = sum(table.bytes_billed or 0 for table in tables)
    return f"Data: {totals or 'no table to compare'}." + f" Billed {size(billed)}." * bool(billed)
