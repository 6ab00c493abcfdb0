"""The write strategies of an incremental table, one class for each."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from sqlbaton.engine.planning.columns import find
from sqlbaton.engine.planning.definitions import (
    column_name,
    options_of,
    partition_expression,
    required_filter,
)
from sqlbaton.engine.planning.inspector import Inspector
from sqlbaton.engine.planning.queries import select_from
from sqlbaton.engine.planning.schema_changes import Fit, fit_rows
from sqlbaton.engine.planning.scripts import block, bracketed, branch, raise_error, script, verbatim
from sqlbaton.engine.ports import TableInfo
from sqlbaton_compiler.actions.increments import NEW, OLD, column_path
from sqlbaton_compiler.model.graph import Build, Increment, Relation
from sqlbaton_compiler.sql.partitions import Partitioning
from sqlbaton_compiler.sql.quoting import quote_name, unquote
from sqlbaton_compiler.sql.statements import statements
from sqlbaton_compiler.sql.tokens import closed, has_code, tokens

STAGED = "sqlbaton_rows"  # The temporary table of new rows, if they are read more than once.
_PARTITIONS = "sqlbaton_partitions"


@dataclass(frozen=True)
class Strategy(ABC):
    """Decides which columns the table has after the run, and writes the rows into them."""

    table: Relation
    existing: TableInfo
    inspector: Inspector

    effect = ""
    is_one_statement = True  # Otherwise its statements need a transaction around them.

    @property
    @abstractmethod
    def build(self) -> Build:
        """The project's SQL for this run."""

    @cached_property
    @abstractmethod
    def fit(self) -> Fit: ...

    @property
    def reads_rows_twice(self) -> bool:
        return True

    @abstractmethod
    def direct(self, query: str) -> str:
        """Write a query's rows in one statement. If `reads_rows_twice`, only for a dry run."""

    @abstractmethod
    def from_staged(self) -> list[str]:
        """Write the rows of the temporary table."""

    def preconditions(self) -> list[str]:
        """Return checks that fail the script before any change, if the rows are unfit."""
        return []

    def _merge(self, source: str, on: str, *clauses: str) -> str:
        return "\n".join(
            [f"MERGE {self.table.target.sql} AS {OLD}", f"USING {source}", f"ON {on}", *clauses]
        )

    def _list(self, pattern: str, separator: str = ", ") -> str:
        return separator.join(pattern.format(quote_name(each.name)) for each in self.fit.columns)


@dataclass(frozen=True)
class _Incremental(Strategy):
    """A strategy whose table follows the query's columns as far as `onSchemaChange` allows."""

    increment: Increment

    @property
    def build(self) -> Build:
        return self.increment.build

    @cached_property
    def fit(self) -> Fit:
        return fit_rows(self.table, self.increment, self.existing, self.inspector)

    def _insert(self, select: str) -> str:
        return f"INSERT INTO {self.table.target.sql} ({self._list('{0}')})\n{select}"

    def _append(self, query: str) -> str:
        return self._insert(select_from(query, self._list(NEW + ".{0}"), f"AS {NEW}"))

    def _insert_staged(self) -> str:
        return self._insert(f"SELECT {self._list(NEW + '.{0}')}\nFROM {STAGED} AS {NEW}")

    @property
    def _when_new(self) -> str:
        values = self._list(NEW + ".{0}")
        return f"WHEN NOT MATCHED THEN\n  INSERT ({self._list('{0}')})\n  VALUES ({values})"

    @property
    def _scope(self) -> list[str]:
        """The conditions that limit which stored rows may be touched."""
        written = (self.increment.update_partition_filter, *self.increment.predicates)
        own = (verbatim(each) for each in written if has_code(each))
        return [*own, required_filter(self.table, self.existing, OLD)]


class Append(_Incremental):
    effect = "appended to table"

    @property
    def reads_rows_twice(self) -> bool:
        return False

    def direct(self, query: str) -> str:
        return self._append(query)

    def from_staged(self) -> list[str]:
        return [self._insert_staged()]


class _Keyed(_Incremental):
    """Matches keys with `=`, which lets BigQuery prune, unless a new row has a NULL in its key."""

    effect = "merged into table"

    @abstractmethod
    def _write(self, rows: str, equals: str) -> list[str]: ...

    @abstractmethod
    def _ambiguity(self) -> tuple[str, str]:
        """Return a query that has a row if NULL keys cannot be matched safely, and the advice."""

    def from_staged(self) -> list[str]:
        plain = self._write(STAGED, "=")
        if not self._has_null:
            return plain
        null_safe = self._write(STAGED, "IS NOT DISTINCT FROM")
        if self.increment.null_keys != "replace":
            query, advice = self._ambiguity()
            key = ", ".join(self.increment.unique_key)
            message = f"A new row of {self.table.target} has a NULL in its key ({key}), {advice}"
            null_safe.insert(0, branch(f"EXISTS{bracketed(query)}", [raise_error(message)]))
        any_null = f"SELECT 1 FROM {STAGED} AS {NEW}\nWHERE {self._has_null}"
        return [branch(f"EXISTS{bracketed(any_null)}", null_safe, plain)]

    @property
    def _keys(self) -> list[str]:
        return list(map(column_name, self.increment.unique_key))

    @property
    def _has_null(self) -> str:
        """The condition that a new row has a NULL key, or "" if NULL keys are never matched."""
        tests = []
        for key in self.increment.unique_key if self.increment.null_keys != "insert" else ():
            column, value = find(self.fit.columns, column_path(key)), f"{NEW}.{column_name(key)}"
            if column and column.type in ("STRUCT", "FLOAT64"):  # A NULL field, or NaN.
                tests.append(f"({value} = {value}) IS NOT TRUE")
            elif not (column and column.required and len(column_path(key)) == 1):
                tests.append(f"{value} IS NULL")
        return " OR ".join(tests)

    def _on(self, equals: str) -> str:
        return all_of([*(f"{OLD}.{k} {equals} {NEW}.{k}" for k in self._keys), *self._scope])

    def _source(self, rows: str) -> str:
        """Alias the new rows. Nest them if a bare name in a condition could mean their column."""
        found = list(tokens("\n".join(self._scope)))
        after_dot = {after.start() for dot, after in pairwise(found) if dot[0] == "."}
        bare = (unquote(t[0]) for t in found if t.start() not in after_dot)
        if any(find(self.fit.columns, [name]) for name in bare):
            return f"(SELECT new_row AS {NEW} FROM {rows} AS new_row) AS sqlbaton_new"
        return f"{rows} AS {NEW}"

    def _ambiguous_keys(self, rows_per_key: int) -> str:
        """Select each NULL key that joins more than one pair of a stored row and a new row."""
        key = f"TO_JSON_STRING(STRUCT({', '.join(f'{NEW}.{each}' for each in self._keys)}))"
        rows = f"SELECT * FROM {STAGED} AS {NEW}\nWHERE {self._has_null}"
        if not self.increment.predicates:  # Fewer rows give the same answer, and a linear join.
            rows += f"\nQUALIFY ROW_NUMBER() OVER (PARTITION BY {key}) <= {rows_per_key}"
        return (
            f"SELECT 1\nFROM {self.table.target.sql} AS {OLD}\n"
            f"JOIN {self._source(bracketed(rows))}\nON {self._on('IS NOT DISTINCT FROM')}\n"
            f"GROUP BY {key}\nHAVING COUNT(*) > 1"
        )

    def _setting(self, choice: str) -> str:
        return f"`null_keys: {{{choice}: [{self.table.canonical_target.name}]}}`"


class Merge(_Keyed):
    @property
    def reads_rows_twice(self) -> bool:
        return bool(self._has_null)

    def direct(self, query: str) -> str:
        return self._write(bracketed(query), "=")[0]

    def _write(self, rows: str, equals: str) -> list[str]:
        assignments = self._list("{0} = " + NEW + ".{0}", ",\n    ")
        update = f"WHEN MATCHED THEN\n  UPDATE SET\n    {assignments}"
        return [self._merge(self._source(rows), self._on(equals), update, self._when_new)]

    def _ambiguity(self) -> tuple[str, str]:
        return self._ambiguous_keys(rows_per_key=2), (
            "and several stored rows, or several new ones, have that key. No row was merged."
            " Give such rows keys of their own or, to insert them as Dataform does,"
            f" add {self._setting('insert')} to sqlbaton.yaml."
        )


class DeleteInsert(_Keyed):
    """SAYN's `delete_key`: the new rows replace every stored row that has one of their keys."""

    is_one_statement = False

    def direct(self, query: str) -> str:
        return self._append(query)

    def _write(self, rows: str, equals: str) -> list[str]:
        # One row for each key, or the join would grow with the square of a key's rows.
        names = dict.fromkeys(quote_name(column_path(key)[0]) for key in self.increment.unique_key)
        keys = self._source(f"(SELECT DISTINCT {', '.join(names)} FROM {rows})")
        delete = self._merge(keys, self._on(equals), "WHEN MATCHED THEN DELETE")
        return [delete, self._insert_staged()]

    def _ambiguity(self) -> tuple[str, str]:
        return self._ambiguous_keys(rows_per_key=1), (
            "and several stored rows have that key. No row was deleted. In sqlbaton.yaml, add"
            f" {self._setting('insert')} to keep them as SAYN does,"
            f" or {self._setting('replace')} to delete them."
        )


class Overwrite(_Incremental):
    effect = "replaced partitions of table"

    def direct(self, query: str) -> str:
        return self._replacing(bracketed(query), f"{self._partition} IS NULL")

    def from_staged(self) -> list[str]:
        partition = self._partition
        partitions = f"SELECT DISTINCT {partition} FROM {STAGED} WHERE {partition} IS NOT NULL"
        any_null = f"SELECT 1 FROM {STAGED} WHERE {partition} IS NULL"
        # A variable and a plain IN, so that BigQuery scans only those partitions.
        listed = f"{partition} IN UNNEST({_PARTITIONS})"
        with_null = [self._replacing(STAGED, f"{listed} OR {partition} IS NULL")]
        without = [branch(f"ARRAY_LENGTH({_PARTITIONS}) > 0", [self._replacing(STAGED, listed)])]
        return [
            block(
                f"DECLARE {_PARTITIONS} DEFAULT ARRAY{bracketed(partitions)}",
                branch(f"EXISTS{bracketed(any_null)}", with_null, without),
            )
        ]

    def _replacing(self, rows: str, partitions: str) -> str:
        # This clause sees only the stored row, so its columns need no alias.
        stale = all_of([partitions, *self._scope])
        delete = f"WHEN NOT MATCHED BY SOURCE\n  AND {stale}\n  THEN DELETE"
        return self._merge(f"{rows} AS {NEW}", "FALSE", delete, self._when_new)

    @property
    def _partition(self) -> str:
        """An expression that is equal for two rows exactly when they share a partition."""
        written = closed(verbatim(partition_expression(self.table)))
        partitioning = Partitioning.parse(options_of(self.table).partition_by)
        column = partitioning and find(self.fit.columns, [partitioning.column])
        if not (partitioning and column):
            return written
        name = quote_name(column.name)
        if partitioning.bounds:  # All values outside the ranges share one partition.
            start, end, _ = partitioning.bounds
            return f"IF({name} < {start} OR {name} >= {end}, 0, {written})"
        before = statements(script(*self.increment.build.pre_operations))
        if column.type == "TIMESTAMP" and any(each.sets == "time_zone" for each in before):
            return f"TIMESTAMP_TRUNC({name}, {partitioning.unit}, 'UTC')"
        return written


def strategy_of(increment: Increment) -> type[Append | Merge | DeleteInsert | Overwrite]:
    if increment.strategy == "insert_overwrite":
        return Overwrite
    if not increment.unique_key:
        return Append
    return DeleteInsert if increment.strategy == "delete_insert" else Merge


def may_insert_twice(increment: Increment) -> bool:
    """Whether the config lets a merge miss a stored row, and so insert the row again."""
    is_scoped = bool(increment.update_partition_filter or increment.predicates)
    return is_scoped or (bool(increment.unique_key) and increment.null_keys == "insert")


def all_of(conditions: Iterable[str]) -> str:
    return "\n  AND ".join(f"({closed(each)})" for each in conditions if each)
