"""Writes the query that compares two tables. It reads each table once, and has no join."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlbaton.analysis.data_diff.values import SharedColumn, comparable
from sqlbaton.engine.ports import TableInfo
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sql.partitions import any_partition
from sqlbaton_compiler.sql.quoting import quote_name


class Side(NamedTuple):
    target: Target
    table: TableInfo


class ComparedColumn(NamedTuple):
    """A column, or a field that is part of the key."""

    path: tuple[str, ...]
    column: SharedColumn


def comparison(
    before: Side,
    after: Side,
    key: Sequence[ComparedColumn],
    columns: Sequence[ComparedColumn],
    geography_is_text: bool,
) -> str:
    """Write a query whose one row has the counts of `TableDiff`, and `changedN` for column N."""
    keys = [f"key{n}" for n in range(len(key))]
    values = [f"value{n}" for n in range(len(columns))]

    def rows_of(side: Side, is_after: bool) -> str:
        items = [f"{'TRUE' if is_after else 'FALSE'} AS is_after"]
        for name, (path, column) in zip([*keys, *values], [*key, *columns], strict=True):
            written = ".".join(["stored", *map(quote_name, path)])
            items.append(f"{comparable(written, column, geography_is_text)} AS {name}")
        table = side.table
        every_row = table.requires_partition_filter and any_partition(table.partition_by, "stored")
        return f"{_select(items)} FROM {side.target.sql} AS stored WHERE {every_row or 'TRUE'}"

    copies = ["COUNTIF(NOT is_after) AS olds", "COUNTIF(is_after) AS news"]
    of_each_key = [
        "SUM(olds) AS old_rows",
        "SUM(news) AS new_rows",
        "SUM(GREATEST(news - olds, 0)) AS added",
        "SUM(GREATEST(olds - news, 0)) AS removed",
        *(
            f"MAX(IF(olds > 0, {each}, NULL)) IS DISTINCT FROM MAX(IF(news > 0, {each}, NULL))"
            f" AS differs{n}"
            for n, each in enumerate(values if key else ())
        ),
    ]
    totals = [
        "IFNULL(SUM(old_rows), 0) AS rows_before",
        "IFNULL(SUM(new_rows), 0) AS rows_after",
        "IFNULL(SUM(added), 0) AS rows_added",
        "IFNULL(SUM(removed), 0) AS rows_removed",
        "COUNTIF(old_rows = 0) AS keys_added",
        "COUNTIF(new_rows = 0) AS keys_removed",
        "COUNTIF(old_rows > 0 AND new_rows > 0 AND added + removed > 0) AS keys_changed",
        "COUNTIF(old_rows > 1) AS duplicates_before",
        "COUNTIF(new_rows > 1) AS duplicates_after",
        *(
            f"COUNTIF(old_rows = 1 AND new_rows = 1 AND differs{n}) AS changed{n}"
            for n in range(len(values) if key else 0)
        ),
    ]
    return (
        f"WITH both_tables AS (\n{rows_of(before, False)}\nUNION ALL\n{rows_of(after, True)}\n),\n"
        f"distinct_rows AS (\n{_select([*keys, *values, *copies])} FROM both_tables"
        f"{_group_by([*keys, *values])}\n),\n"
        f"by_key AS (\n{_select(of_each_key)} FROM distinct_rows{_group_by(keys)}\n)\n"
        f"{_select(totals)} FROM by_key"
    )


def _select(items: Sequence[str]) -> str:
    return "SELECT\n  " + ",\n  ".join(items) + "\n"


def _group_by(names: Sequence[str]) -> str:
    return f" GROUP BY {', '.join(names)}" if names else ""
