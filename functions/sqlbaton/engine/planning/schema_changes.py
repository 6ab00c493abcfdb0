"""Decides, by `onSchemaChange`, which columns an incremental table has after a run."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from sqlbaton.engine.planning.columns import (
    Difference,
    by_field_name,
    by_name,
    compare,
    find,
    join_paths,
    type_sql,
    widened,
)
from sqlbaton.engine.planning.definitions import clustering_of
from sqlbaton.engine.planning.inspector import Inspector
from sqlbaton.engine.planning.probes import columns_of
from sqlbaton.engine.planning.queries import new_rows, select_from
from sqlbaton.engine.planning.scripts import script
from sqlbaton.engine.ports import Column, TableInfo
from sqlbaton_compiler.actions.increments import NEW, column_path
from sqlbaton_compiler.model.action_sql import is_target
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Increment, Relation, Target
from sqlbaton_compiler.sql.partitions import Partitioning
from sqlbaton_compiler.sql.quoting import quote_name
from sqlbaton_compiler.sql.references import references_by_statement


class Fit(NamedTuple):
    """How the new rows go into the table."""

    rows: str  # The query, with each struct's fields in the table's order.
    columns: tuple[Column, ...]  # The columns that are written.
    added: tuple[Column, ...] = ()
    extended: tuple[Column, ...] = ()  # Stored structs, with the fields that they gain.
    dropped: tuple[str, ...] = ()
    others: tuple[Column, ...] = ()  # Stored columns that the query does not fill.
    is_certain: bool = True  # False if a dry run had to assume that the columns stay the same.
    is_checkable: bool = True  # False if a dry run knows too little to write the statement.

    def add_columns(self, table: Target) -> str:
        columns = (f"{quote_name(each.name)} {type_sql(each)}" for each in self.added)
        return _alter(table, [f"ADD COLUMN IF NOT EXISTS {column}" for column in columns])

    def drop_columns(self, table: Target) -> str:
        return _alter(table, [f"DROP COLUMN IF EXISTS {quote_name(name)}" for name in self.dropped])


def fit_rows(
    table: Relation, increment: Increment, existing: TableInfo, inspector: Inspector
) -> Fit:
    rows = new_rows(increment)
    stored, coming = _after_pre_operations(table, increment, existing.columns, inspector.project)
    is_ignored = increment.on_schema_change == "ignore"
    needs_probe = not is_ignored or coming or any(column.fields for column in stored)
    new = _columns_of_query(table, increment, inspector) if needs_probe else None
    if new is None:  # The write names each column and field, so the warehouse does the checking.
        structs = [column for column in stored if column.fields]
        return Fit(in_field_order(rows, structs, structs), stored, is_certain=is_ignored)
    stored += tuple(column for column in new if column.name.casefold() in coming)
    difference = compare(stored, new)
    if reason := _objection(table, increment, existing, difference):
        fix = "Change the query back, or run with --full-refresh."
        if increment.protected:
            fix = "Change the query back, or change the table by hand."
        message = f"The query's columns differ from those of {table.target}, and {reason}."
        raise UserError(Diagnostic(f"{message} {difference}", fix, code="schema-changed"))
    dropped = tuple(name for (name,) in difference.removed)
    kept = tuple(column for column in stored if column.name not in dropped)
    columns = kept if is_ignored else widened(kept, new)
    reshaped = [column for column in columns if column.name.casefold() in difference.reshaped]
    extended = tuple(after for before, after in zip(kept, columns, strict=False) if after != before)
    return Fit(
        in_field_order(rows, reshaped, columns), columns, columns[len(kept) :], extended, dropped
    )


def _after_pre_operations(
    table: Relation, increment: Increment, columns: Sequence[Column], project: str
) -> tuple[tuple[Column, ...], set[str]]:
    """Apply the pre-operations' ALTER TABLEs. Return the columns that stay, and the added names."""
    stored, coming = by_name(columns), set()
    for each in references_by_statement(script(*increment.build.pre_operations)):
        if (
            each.statement.verb == "ALTER"
            and each.subject
            and is_target(table, project)(each.subject)
        ):
            for verb, name, new_name in each.statement.column_changes:
                if verb == "ADD" and name.casefold() not in stored:
                    coming.add(name.casefold())
                elif verb != "ADD" and not each.statement.depth:
                    column = stored.pop(name.casefold(), None)
                    if column and new_name:
                        stored[new_name.casefold()] = structs.replace(column, name=new_name)
    return tuple(stored.values()), coming


def _columns_of_query(
    table: Relation, increment: Increment, inspector: Inspector
) -> Sequence[Column] | None:
    try:
        return columns_of(table.target, increment.build, new_rows(increment), inspector)
    except UserError:
        if increment.on_schema_change == "ignore":
            return None
        raise


def _objection(
    table: Relation, increment: Increment, existing: TableInfo, difference: Difference
) -> str:
    """Say why the table cannot take the query's columns, or return "" if it can."""
    mode = increment.on_schema_change
    if mode == "fail" and difference:
        return "onSchemaChange is FAIL"
    if difference.incompatible:
        return "a column cannot change its type"
    if not difference.removed:
        return ""
    if mode != "synchronize":
        return f"onSchemaChange is {mode.upper()}, which removes no column"
    if increment.protected:
        return "a protected table never loses a column"
    if nested := [path for path in difference.removed if len(path) > 1]:
        return f"BigQuery cannot drop the nested field {join_paths(nested)}"
    partitioning = Partitioning.parse(existing.partition_by)
    needed = {
        "its unique key must stay": [column_path(key)[0] for key in increment.unique_key],
        "it is partitioned by one that would go": [partitioning.column] if partitioning else [],
        "it is clustered by one that would go": clustering_of(table) or existing.cluster_by,
        "a primary or foreign key uses one that would go": existing.key_columns,
    }
    removed = {name.casefold() for (name,) in difference.removed}
    if removed == by_name(existing.columns).keys():
        return "none of its columns would stay"
    clashes = (why for why, names in needed.items() if removed & set(map(str.casefold, names)))
    return next(clashes, "")


def in_field_order(query: str, structs: Sequence[Column], given: Sequence[Column]) -> str:
    """Fit the query's structs, which `given` describes, to the stored ones."""
    replaced = ",\n  ".join(
        f"{by_field_name(f'{NEW}.{name}', column, find(given, [column.name]))} AS {name}"
        for column in structs
        for name in [quote_name(column.name)]
    )
    return select_from(query, f"* REPLACE (\n  {replaced}\n)", f"AS {NEW}") if structs else query


def _alter(table: Target, changes: Sequence[str]) -> str:
    return f"ALTER TABLE {table.sql}\n  " + ",\n  ".join(changes) if changes else ""
