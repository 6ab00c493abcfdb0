"""A snapshot's query: its columns, the checks of its rows, and their first versions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlbaton.engine.planning.columns import find, has_equality, type_sql
from sqlbaton.engine.planning.definitions import column_name
from sqlbaton.engine.planning.inspector import Inspector, Visible, sources_of
from sqlbaton.engine.planning.probes import columns_of
from sqlbaton.engine.planning.queries import select_from
from sqlbaton.engine.planning.scripts import script, verbatim
from sqlbaton.engine.ports import Column
from sqlbaton_compiler.actions.increments import NEW, column_path
from sqlbaton_compiler.actions.snapshots import named_columns
from sqlbaton_compiler.model.errors import Diagnostic, UserError, did_you_mean
from sqlbaton_compiler.model.graph import VALID_FROM, VALID_TO, Relation, Snapshot
from sqlbaton_compiler.sql.quoting import quote_name, quote_text

NOW = "CURRENT_TIMESTAMP()"  # It has one value throughout a statement.
# A later time cannot be due to clock skew, or to a local time that was read as UTC.
TOMORROW = f"TIMESTAMP_ADD({NOW}, INTERVAL 24 HOUR)"
UPDATED_AT_TYPES = ("TIMESTAMP", "DATETIME", "DATE")


@dataclass(frozen=True)
class Source:
    """The rows of a snapshot's query. A dry run may not know their columns."""

    table: Relation
    snapshot: Snapshot
    columns: Sequence[Column] | None
    is_guarded: bool  # Whether the table or one of its inputs has guarded columns.

    @property
    def keys(self) -> dict[str, str]:
        """The type of each value in the key, by its path. A struct counts as its fields."""
        return {
            path: type
            for key in self.snapshot.unique_key
            for path, type in _leaves(column_name(key), self.column(key))
        }

    def column(self, written: str) -> Column | None:
        return find(self.columns or (), column_path(written))

    def updated_at(self, row: str) -> str:
        """Write a row's `updatedAt` as a TIMESTAMP, whatever the script's time zone."""
        column = self.column(self.snapshot.updated_at)
        value = f"{row}.{column_name(self.snapshot.updated_at)}"
        if column is None:
            return f"CAST({value} AS TIMESTAMP)"
        return value if column.type == "TIMESTAMP" else f"TIMESTAMP({value}, 'UTC')"

    def lacks_key(self, row: str) -> str:
        """Write the condition that a row's key holds NULL or NaN, and so equals no key."""
        return " OR ".join(f"({row}.{key} = {row}.{key}) IS NOT TRUE" for key in self.keys)

    def grouping(self, row: str) -> str:
        """List the key's values, for GROUP BY or PARTITION BY.

        A window cannot be partitioned by a float, so floats become text. Adding 0 turns -0 into 0.
        """
        values = ((f"{row}.{key}", type) for key, type in self.keys.items())
        return ", ".join(f"CAST({v} + 0 AS STRING)" if t == "FLOAT64" else v for v, t in values)

    def checked(self, query: str, columns: str = f"{NEW}.*") -> str:
        """Select from the query's rows, and fail the statement on a bad key or a bad date."""
        target, named = self.table.target, ", ".join(self.snapshot.unique_key)
        key = f"TO_JSON_STRING(STRUCT({', '.join(f'{NEW}.{each}' for each in self.keys)}))"
        if self.is_guarded:  # An error reaches logs and chat, which no policy tag covers.
            key = quote_text("its value is not shown, since it may be guarded")
        faults = {
            self.lacks_key(NEW): f"a NULL or NaN in its key ({named})",
            f"COUNT(*) OVER (PARTITION BY {self.grouping(NEW)}) > 1": (
                f"the same key ({named}) as another"
            ),
        }
        if dated_by := self.snapshot.updated_at:
            faults[f"{self.updated_at(NEW)} IS NULL"] = f"a NULL in {dated_by}"
            faults[f"{self.updated_at(NEW)} > {TOMORROW}"] = f"a future date in {dated_by}"
        unchanged = quote_text(". The snapshot is unchanged. Correct its query or its source.")
        cases = "".join(
            f"\n  WHEN {test}\n    THEN ERROR({message} || {key} || {unchanged})"
            for test, fault in faults.items()
            for message in [quote_text(f"A new row of {target} has {fault}: ")]
        )
        return select_from(query, columns, f"AS {NEW}\nQUALIFY CASE{cases}\n  ELSE TRUE\nEND")

    def first_versions(self) -> str:
        """Write the query of the snapshot's first build."""
        start = self.updated_at(NEW) if self.snapshot.updated_at else NOW
        columns = f"{NEW}.*, {start} AS {VALID_FROM}, CAST(NULL AS TIMESTAMP) AS {VALID_TO}"
        return self.checked(verbatim(self.table.build.query), columns)


def source_of(table: Relation, snapshot: Snapshot, inspector: Inspector) -> Source:
    """Find out the query's columns, and refuse them unless the config fits them."""
    columns = columns_of(table.target, table.build, verbatim(table.build.query), inspector)
    if columns and (faults := list(_faults(table, snapshot, columns))):
        raise UserError(*(Diagnostic(*each, code="invalid-snapshot") for each in faults))
    return Source(table, snapshot, columns, _has_guards(table, inspector))


def _has_guards(table: Relation, inspector: Inspector) -> bool:
    sql = script(*table.build.pre_operations, table.build.query)
    inputs = sources_of(sql, inspector.project, table.default_dataset, Visible(inspector)).tables
    stored = filter(None, [inspector.table(table.target), *inputs.values()])
    return any(
        doc.is_guarded for docs in (table.columns, *(t.docs for t in stored)) for doc in docs
    )


def _faults(
    table: Relation, snapshot: Snapshot, columns: Sequence[Column]
) -> Iterator[tuple[str, str]]:
    for name in table.added_columns:
        if find(columns, [name]):
            message = f"The query of {table.target} has a column {name}, which a snapshot adds."
            yield message, "Give the query's column another name."
    for key, name in named_columns(snapshot):
        path = column_path(name)
        above = (find(columns, path[:depth]) for depth in range(1, len(path)))
        if (column := find(columns, path)) is None:
            fix = did_you_mean(name, [each.name for each in columns], "Name a column of the query.")
            yield f'{key} names "{name}", and the query has no such column.', fix
        elif any(each and each.repeated for each in above):
            yield f'{key} names "{name}", which is inside an array.', "Name the array itself."
        elif key == "uniqueKey" and not has_equality(column):
            message = f"Rows cannot be matched on the key {name}, of type {type_sql(column)}."
            yield message, "Correct the uniqueKey."
        elif key == "updatedAt" and (column.repeated or column.type not in UPDATED_AT_TYPES):
            message = f"updatedAt names {name}, of type {type_sql(column)}."
            yield message, "Make it a TIMESTAMP, a DATETIME or a DATE."


def _leaves(path: str, column: Column | None) -> Iterator[tuple[str, str]]:
    if not (column and column.fields):
        yield path, column.type if column else ""
    for field in column.fields if column else ():
        yield from _leaves(f"{path}.{quote_name(field.name)}", field)
