"""Reads the expression after PARTITION BY."""

from typing import NamedTuple

from sqlbaton_compiler.sql.quoting import quote_name, unquote
from sqlbaton_compiler.sql.tokens import tokens

PSEUDO_COLUMNS = ("_partitiontime", "_partitiondate")


class Partitioning(NamedTuple):
    """How a table is partitioned. Equivalent expressions give equal values."""

    column: str  # In lower case.
    unit: str = ""  # HOUR, DAY, MONTH or YEAR, if the column is a time.
    bounds: tuple[str, ...] = ()  # The start, end and width of ranges of integers.

    @classmethod
    def parse(cls, expression: str) -> "Partitioning | None":
        """Read `d`, `DATE(ts)`, `DATE_TRUNC(d, MONTH)` or `RANGE_BUCKET(n, GENERATE_ARRAY(…))`."""
        column, *rest = _arguments(expression)
        if not column:
            return None
        column = PSEUDO_COLUMNS[0] if column.lower() in PSEUDO_COLUMNS else column.lower()
        if len(rest) > 1:
            return cls(column, bounds=(*rest, "1")[:3])
        return cls(column, rest[0].upper() if rest else "DAY")


def any_partition(partition_by: str, alias: str = "") -> str:
    """Return a condition that keeps every row, yet satisfies a table that requires a filter."""
    if not (name := _arguments(partition_by)[0]):
        return ""
    name = name if name.lower() in PSEUDO_COLUMNS else quote_name(name)
    column = f"{alias}.{name}" if alias else name
    return f"{column} IS NULL OR {column} IS NOT NULL"


def _arguments(expression: str) -> list[str]:
    """List the comma-separated arguments, without function names and brackets."""
    words = [token[0] for token in tokens(expression)]
    arguments = [""]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == ",":
            arguments.append("")
        elif word not in ("(", ")") and not (following == "(" and word.isidentifier()):
            arguments[-1] += unquote(word)
    return arguments
