"""The write strategy of a snapshot: one MERGE closes the old versions and opens the new."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from sqlbaton.engine.planning.columns import (
    by_name,
    common_columns,
    compare,
    find,
    type_sql,
    widened,
)
from sqlbaton.engine.planning.comparisons import same_value
from sqlbaton.engine.planning.definitions import column_name, required_filter
from sqlbaton.engine.planning.schema_changes import Fit, in_field_order
from sqlbaton.engine.planning.scripts import bracketed, branch, raise_error, verbatim
from sqlbaton.engine.planning.strategies import STAGED, Strategy, all_of
from sqlbaton.engine.planning.versions import NOW, TOMORROW, Source, source_of
from sqlbaton_compiler.actions.increments import NEW, OLD, column_path
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import VALID_FROM, VALID_TO, Build, Snapshot
from sqlbaton_compiler.sql.quoting import quote_name

# Each row is carried as one struct, so that the project's column names cannot clash with ours.
_NEW_ROW, _OLD_ROW = "sqlbaton_new.fields", "sqlbaton_old.fields"
_CLOSED_AT = "sqlbaton_past.closed_at"  # When the key's last closed version ended.


@dataclass(frozen=True)
class Versioning(Strategy):
    snapshot: Snapshot

    effect = "updated snapshot"

    @property
    def build(self) -> Build:
        return self.table.build

    @cached_property
    def fit(self) -> Fit:
        """A snapshot gains the query's new columns and fields, and loses none."""
        query, new = verbatim(self.build.query), self._source.columns
        ours = self.table.added_columns
        stored = tuple(each for each in self.existing.columns if each.name.casefold() not in ours)
        if new is None:
            return Fit(self._source.checked(query), stored, is_certain=False, is_checkable=False)
        difference = compare(stored, new)
        if difference.incompatible:
            message = f"A column of the snapshot {self.table.target} cannot change its type."
            fix = "Cast it back in the query, or give it a new name there."
            raise UserError(Diagnostic(f"{message} {difference}", fix, code="schema-changed"))
        every, given = widened(stored, new), by_name(new)
        extended = tuple(now for was, now in zip(stored, every, strict=False) if now != was)
        written = tuple(each for each in every if each.name.casefold() in given)
        reshaped = [each for each in written if each.name.casefold() in difference.reshaped]
        rows = in_field_order(self._source.checked(query), reshaped, new)
        others = tuple(each for each in self.existing.columns if each.name.casefold() not in given)
        return Fit(rows, written, every[len(stored) :], extended, others=others)

    def direct(self, query: str) -> str:
        return self._write(bracketed(query))

    def from_staged(self) -> list[str]:
        return [self._write(STAGED)]

    def preconditions(self) -> list[str]:
        target, key = self.table.target, ", ".join(self.snapshot.unique_key)
        unfit = (
            f"SELECT 1 {self._stored('IS NULL')}\n"
            f"GROUP BY {self._source.grouping(OLD)}\n"
            f"HAVING COUNT(*) > 1 OR LOGICAL_OR({self._source.lacks_key(OLD)})"
        )
        open_ended = f"{OLD}.{VALID_TO} IS NULL OR {OLD}.{VALID_TO} > {TOMORROW}"
        not_begun = f"SELECT 1 {self._stored_if(open_ended, f'{OLD}.{VALID_FROM} > {TOMORROW}')}"
        not_ended = f"SELECT 1 {self._stored(f'> {TOMORROW}')}"
        faults = {
            f"EXISTS{bracketed(not_begun)}": (
                f"A version in {target} starts in the future, so the snapshot is unchanged."
                f" Correct or delete the rows WHERE {VALID_FROM} > {TOMORROW}."
            ),
            f"EXISTS{bracketed(not_ended)}": (
                f"A version in {target} ends in the future, so the snapshot is unchanged. A current"
                f" row must have NULL in {VALID_TO}. To make it so, run:"
                f" UPDATE {target.sql} SET {VALID_TO} = NULL WHERE {VALID_TO} > {TOMORROW}"
            ),
            f"EXISTS{bracketed(unfit)}": (
                f"The key ({key}) is NULL or repeated among the current rows of {target}, so the"
                " snapshot is unchanged. Change uniqueKey back, or correct those rows."
            ),
        }
        if self.snapshot.close_missing:
            any_current = bracketed(f"SELECT 1 {self._stored('IS NULL')}")
            faults[f"NOT EXISTS(SELECT 1 FROM {STAGED}) AND EXISTS{any_current}"] = (
                f"The query of {target} gave no rows, which would close every key, so the snapshot"
                " is unchanged. Check its source. If the query gives only the rows that changed,"
                " set closeMissing: false."
            )
        dated_by = self.snapshot.updated_at
        if self.snapshot.is_backfilled and find(self.existing.columns, column_path(dated_by)):
            faults[f"EXISTS{bracketed(self._late_rows())}"] = (
                f"A row of this window has an earlier {dated_by} than its key's current version in"
                f" {target}, so the snapshot is unchanged. A history grows only at its end."
                " Backfill a new snapshot from its first day, or exclude this one."
            )
        return [branch(test, [raise_error(message)]) for test, message in faults.items()]

    def _late_rows(self) -> str:
        """Select the new rows that are older than their key's current version, and not stored."""
        new, old = map(self._source.updated_at, (NEW, OLD))
        keys = (f"{OLD}.{key} = {NEW}.{key}" for key in self._source.keys)
        return (
            f"SELECT 1 FROM {STAGED} AS {NEW}\nJOIN {self.table.target.sql} AS {OLD}\n"
            f"ON {all_of([*keys, self._any_partition])}\nGROUP BY {self._source.grouping(NEW)}\n"
            f"HAVING LOGICAL_OR({OLD}.{VALID_TO} IS NULL AND {new} < {old})\n"
            f"  AND NOT LOGICAL_OR({new} = {old})"
        )

    @cached_property
    def _source(self) -> Source:
        return source_of(self.table, self.snapshot, self.inspector)

    def _write(self, rows: str) -> str:
        """Write the MERGE. A changed key has two source rows: one to close, and one to insert."""
        keys = (f"{OLD}.{key} = {NEW}.old_row.{key}" for key in self._source.keys)
        on = [f"{NEW}.closes", *keys, f"{OLD}.{VALID_TO} IS NULL", self._any_partition]
        return self._merge(
            f"{bracketed(self._changes(rows))} AS {NEW}",
            all_of(on),
            f"WHEN MATCHED THEN\n  UPDATE SET {VALID_TO} = {NEW}.changed_at",
            f"WHEN NOT MATCHED AND NOT {NEW}.closes THEN",
            f"  INSERT ({self._list('{0}')}, {VALID_FROM})",
            f"  VALUES ({self._list(NEW + '.new_row.{0}')}, {NEW}.changed_at)",
        )

    def _changes(self, rows: str) -> str:
        """Select one row for each version to close, and one for each version to insert."""
        keys = list(self._source.keys)
        current = f"SELECT {OLD} AS fields {self._stored('IS NULL')}"
        named = ", ".join(f"{OLD}.{key} AS key_{at}" for at, key in enumerate(keys))
        past = (
            f"SELECT {named}, MAX({OLD}.{VALID_TO}) AS closed_at {self._stored('IS NOT NULL')}\n"
            f"GROUP BY {', '.join(str(at + 1) for at in range(len(keys)))}"
        )
        has_new, has_old = (f"{row}.{keys[0]} IS NOT NULL" for row in (_NEW_ROW, _OLD_ROW))
        return "\n".join(
            [
                f"SELECT sqlbaton_closes AS closes, {_NEW_ROW} AS new_row, {_OLD_ROW} AS old_row,",
                f"  {self._changed_at} AS changed_at",
                f"FROM (SELECT {NEW} AS fields FROM {rows} AS {NEW}) AS sqlbaton_new",
                f"{'FULL' if self.snapshot.close_missing else 'LEFT'} JOIN {bracketed(current)}"
                " AS sqlbaton_old",
                f"ON {all_of(f'{_OLD_ROW}.{key} = {_NEW_ROW}.{key}' for key in keys)}",
                f"LEFT JOIN {bracketed(past)} AS sqlbaton_past",
                "ON "
                + all_of(f"sqlbaton_past.key_{at} = {_NEW_ROW}.{k}" for at, k in enumerate(keys)),
                "CROSS JOIN UNNEST([TRUE, FALSE]) AS sqlbaton_closes",
                f"WHERE IF(sqlbaton_closes, {has_old}, {has_new})",
                f"AND NOT {bracketed(all_of([has_old, has_new, *self._unchanged()]))}",
            ]
        )

    def _unchanged(self) -> Iterator[str]:
        """Yield the conditions under which a new row needs no new version."""
        if self.snapshot.updated_at:
            new, old = map(self._source.updated_at, (_NEW_ROW, _OLD_ROW))
            yield f"IFNULL({new} <= {old}, FALSE)"
            return
        # A column or a field that the query no longer has is not compared.
        columns = common_columns(self.fit.columns, self._source.columns or ())
        for name in self.snapshot.check_columns or [quote_name(each.name) for each in columns]:
            path, sql = column_path(name), column_name(name)
            if column := find(columns, path):
                stored, given = find(self.fit.columns, path), self._source.column(name)
                is_one_type = bool(stored and given and type_sql(stored) == type_sql(given))
                yield same_value(f"{_OLD_ROW}.{sql}", f"{_NEW_ROW}.{sql}", column, is_one_type)

    @property
    def _changed_at(self) -> str:
        """The time of a change, adjusted so that a key's versions never overlap or are empty."""
        when = NOW
        if self.snapshot.updated_at:
            updated = self._source.updated_at(_NEW_ROW)
            # A key that returns with its old date was absent until now.
            is_back = f"{_OLD_ROW}.{VALID_FROM} IS NULL AND {updated} < {_CLOSED_AT}"
            # A version dated by the clock may start after the next row's updatedAt.
            is_early = f"{updated} <= {_OLD_ROW}.{VALID_FROM}"
            when = f"IF({updated} IS NULL OR {is_back} OR {is_early}, {NOW}, {updated})"
        after_start = f"TIMESTAMP_ADD({_OLD_ROW}.{VALID_FROM}, INTERVAL 1 MICROSECOND)"
        return f"GREATEST({when}, COALESCE({after_start}, {_CLOSED_AT}, {when}))"

    def _stored(self, closed: str) -> str:
        return self._stored_if(f"{OLD}.{VALID_TO} {closed}")

    def _stored_if(self, *conditions: str) -> str:
        every = all_of([*conditions, self._any_partition])
        return f"FROM {self.table.target.sql} AS {OLD}\nWHERE {every}"

    @property
    def _any_partition(self) -> str:
        return required_filter(self.table, self.existing, OLD)
