"""Runs the comparisons one table at a time, within the byte budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

from msgspec import Struct, structs

from sqlbaton.analysis.data_diff.pairs import Key, Pair
from sqlbaton.analysis.data_diff.statement import ComparedColumn, Side, comparison
from sqlbaton.analysis.data_diff.values import (
    Mismatch,
    SharedColumn,
    mismatches,
    shared_columns,
    without_paths,
)
from sqlbaton.engine.execution.queries import new_query_ref, run_to_end
from sqlbaton.engine.ports import Job, JobRequest, Warehouse
from sqlbaton.figures import size
from sqlbaton_compiler.model.errors import Diagnostic, UserError

_LEAST_BILLED = 20 << 20  # BigQuery bills 10 MiB for each table that a query reads.


class Rows(Struct, frozen=True):
    """A row that changed counts as one removed and one added."""

    before: int
    after: int
    added: int
    removed: int


class Keys(Struct, frozen=True, kw_only=True):
    columns: list[str]
    added: int
    removed: int
    changed: int  # Keys that are in both tables, with different rows.
    duplicates_before: int  # Keys that have several rows.
    duplicates_after: int


class TableDiff(Struct, frozen=True, kw_only=True):
    name: str
    against: str
    status: Literal["same", "different", "skipped", "failed"]
    reason: str | None = None  # Why it was skipped, or failed.
    rows: Rows | None = None
    keys: Keys | None = None  # None without a key.
    changed_rows: dict[str, int] = {}  # By column, among keys that have one row in each table.
    columns_added: list[str] = []
    columns_removed: list[str] = []
    columns_retyped: list[str] = []  # Their old and new types cannot be compared.
    columns_guarded: list[str] = []  # These are not compared.
    was_filtered: bool = False  # A row access policy or a mask hid something from the query.
    bytes_billed: int | None = None


class _Skipped(Exception):
    """A table is not compared. The message gives the reason."""


@dataclass
class Comparer:
    warehouse: Warehouse
    project: str
    location: str
    bytes_left: int | None = None
    is_local: bool = False  # The local warehouse masks nothing, and holds GEOGRAPHY as text.

    def compare(self, pair: Pair) -> TableDiff:
        name, against = str(pair.after), str(pair.before)
        try:
            return self._compare(pair)
        except _Skipped as reason:
            return TableDiff(name=name, against=against, status="skipped", reason=str(reason))
        except UserError as error:
            return TableDiff(name=name, against=against, status="failed", reason=error.as_prose())

    def _compare(self, pair: Pair) -> TableDiff:
        if pair.before == pair.after:
            raise _Skipped("Both profiles use the same table.")
        sides = []
        for target in (pair.before, pair.after):
            if not (table := self.warehouse.describe(target)):
                raise _Skipped(f"{target} has not been built.")
            sides.append(Side(target, table))
        # BigQuery refuses to read a guarded column, or masks it, which would hide its changes.
        docs = () if self.is_local else (*sides[0].table.docs, *sides[1].table.docs)
        guarded = sorted({doc.path for doc in docs if doc.is_guarded})
        old, new = (without_paths(side.table.columns, guarded) for side in sides)
        common = shared_columns(old, new)
        key = next(filter(None, (_find_key(each, common) for each in pair.keys)), [])
        columns = [ComparedColumn((each.name,), each) for each in common]
        columns = [each for each in columns if each not in key]
        counts, job = self._run(comparison(sides[0], sides[1], key, columns, self.is_local), pair)
        diff = _diff(pair, counts, key, columns, list(mismatches(old, new)))
        return structs.replace(
            diff,
            columns_guarded=list(map(".".join, guarded)),
            was_filtered=job.was_filtered,
            bytes_billed=job.bytes_billed,
        )

    def _run(self, sql: str, pair: Pair) -> tuple[dict[str, int], Job]:
        limits = (pair.settings.max_bytes_billed, self.bytes_left)
        limit = min((each for each in limits if each is not None), default=None)
        ref = new_query_ref(self.project, self.location)
        request = JobRequest(ref, sql, pair.settings.reservation, max_bytes_billed=limit)
        # The local warehouse gives no estimate, and bills nothing.
        estimate = self.warehouse.estimate(request) if limit is not None else None
        needed = max(estimate.bytes_scanned, _LEAST_BILLED) if estimate else 0
        if limit is not None and needed > limit:
            raise _Skipped(f"It would bill {size(needed)}, and the budget allows {size(limit)}.")
        job = run_to_end(self.warehouse, request)
        if self.bytes_left is not None:
            spent = needed if job.bytes_billed is None else job.bytes_billed
            self.bytes_left = max(self.bytes_left - spent, 0)
        for row in self.warehouse.rows(ref):
            return cast(dict[str, int], row), job
        raise UserError(Diagnostic("The comparison gave no row.", code="no-result"))


def _find_key(key: Key, common: Sequence[SharedColumn]) -> list[ComparedColumn] | None:
    """Find a key's columns among the shared columns. Return None if any is missing."""
    found = []
    for path in key:
        within, names = common, []
        for name in path:
            column = next((c for c in within if c.name.casefold() == name.casefold()), None)
            if column is None:
                return None
            within = () if column.repeated else column.fields
            names.append(column.name)
        assert column
        found.append(ComparedColumn(tuple(names), column))
    return found


def _diff(
    pair: Pair,
    counts: dict[str, int],
    key: Sequence[ComparedColumn],
    columns: Sequence[ComparedColumn],
    unshared: Sequence[Mismatch],
) -> TableDiff:
    rows = Rows(*(counts[f"rows_{name}"] for name in Rows.__struct_fields__))
    keys = Keys(
        columns=[".".join(each.path) for each in key],
        added=counts["keys_added"],
        removed=counts["keys_removed"],
        changed=counts["keys_changed"],
        duplicates_before=counts["duplicates_before"],
        duplicates_after=counts["duplicates_after"],
    )
    return TableDiff(
        name=str(pair.after),
        against=str(pair.before),
        status="different" if rows.added or rows.removed or unshared else "same",
        rows=rows,
        keys=keys if key else None,
        changed_rows={c.column.name: counts[f"changed{n}"] for n, c in enumerate(columns) if key},
        columns_added=[path for path, change in unshared if change == "added"],
        columns_removed=[path for path, change in unshared if change == "removed"],
        columns_retyped=[path for path, change in unshared if change == "retyped"],
    )
