"""Writes the SQL of the assertions that a table's config asks for."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sqlbaton_compiler.actions.configs import Checks, UniqueKey, listed
from sqlbaton_compiler.actions.increments import column_path
from sqlbaton_compiler.model.graph import VALID_FROM, VALID_TO, TableOptions, Target
from sqlbaton_compiler.sql.partitions import any_partition
from sqlbaton_compiler.sql.quoting import quote_name, quote_text, unquote
from sqlbaton_compiler.sql.tokens import closed, tokens

_BARE_PATH = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_PATH = re.compile(r"(?:[^\W\d]\w*|`[^`]+`)(?:\.(?:[^\W\d]\w*|`[^`]+`))*")


class CheckedTable(NamedTuple):
    """A table, and the assertions in its config."""

    table: Target
    options: TableOptions | None
    checks: Checks
    is_snapshot: bool = False

    def filters(self, check: str) -> list[str]:
        """Choose the rows to check. A snapshot's old rows count if the check names their dates."""
        filters = [_every_partition(self.options)]
        if self.is_snapshot:
            names = {unquote(t[0]).casefold() for t in tokens(check) if t.lastgroup != "string"}
            filters += [f"{VALID_TO} IS NULL"] * names.isdisjoint({VALID_FROM, VALID_TO})
        return list(filter(None, filters))


def unique_keys(checks: Checks) -> list[tuple[str, ...]]:
    if single := checks.unique_key:
        parts = [single] if isinstance(single, str) else single
        return [tuple(name for part in parts for name in listed(part))]
    return [listed(k.unique_key if isinstance(k, UniqueKey) else k) for k in checks.unique_keys]


def query_of(checked: CheckedTable, key: int | None) -> str:
    """Return the query that checks one of a table's unique keys or, with None, its rows."""
    if key is None:
        return _failing_rows(checked)
    keys = unique_keys(checked.checks)
    # A malformed key has been reported and left out.
    return _duplicates(checked, keys[key]) if key < len(keys) else ""


def _duplicates(checked: CheckedTable, key: tuple[str, ...]) -> str:
    """Return the query for the values of a key that more than one row has."""
    columns = list(map(_column, key))
    selected = ", ".join(map("".join, zip(columns, _aliases(key), strict=True)))
    filters = checked.filters(", ".join(columns))
    where = f"\n  WHERE {' AND '.join(filters)}" if filters else ""
    return (
        f"SELECT *\nFROM (\n  SELECT {selected}, COUNT(1) AS index_row_count\n"
        f"  FROM {checked.table.sql}{where}\n  GROUP BY {', '.join(columns)}\n) AS data\n"
        "WHERE index_row_count > 1"
    )


def _aliases(key: tuple[str, ...]) -> Iterator[str]:
    """Yield an alias for each column that needs one. The query is a view, so names must differ."""
    paths = [".".join(column_path(part)) for part in key]
    names = [path.rpartition(".")[2].casefold() for path in paths]
    uses = Counter(names)
    for place, (part, path, name) in enumerate(zip(key, paths, names, strict=True), 1):
        if not _PATH.fullmatch(part.strip()):
            yield f" AS key_{place}"
        elif uses[name] > 1 or name == "index_row_count":
            yield f" AS {quote_name(f'{path}_{place}'.replace('.', '_'))}"
        else:
            yield ""


def _failing_rows(checked: CheckedTable) -> str:
    """Return the query for the rows that break a condition, once for each that they break."""
    checks = checked.checks
    conditions = [(sql, closed(sql)) for sql in listed(checks.row_conditions)] + [
        (f"{name} IS NOT NULL", f"{_column(name)} IS NOT NULL") for name in listed(checks.non_null)
    ]
    return "\nUNION ALL\n".join(
        f"SELECT {quote_text(label)} AS failing_row_condition, *\n"
        f"FROM {checked.table.sql}\n"
        f"WHERE {' AND '.join([f'NOT ({condition})', *checked.filters(condition)])}"
        for label, condition in conditions
    )


def _column(written: str) -> str:
    """Quote a column's name, which may be a keyword. Leave an expression as it is."""
    if _BARE_PATH.fullmatch(written.strip()):
        return ".".join(map(quote_name, written.strip().split(".")))
    return closed(written)


def _every_partition(options: TableOptions | None) -> str:
    """Return a filter that keeps every row, if BigQuery will demand one on the partition."""
    if options is None:
        return ""
    in_additional = options.additional.get("require_partition_filter", "").lower() == "true"
    if options.partition_by and (options.require_partition_filter or in_additional):
        return f"({any_partition(options.partition_by)})"
    return ""
