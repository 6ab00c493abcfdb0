"""Refuses to build an incremental table whose next run would fail on its key or its conditions.

The compile cannot check this, because it knows neither the columns behind a `*` nor any types.
"""

from collections.abc import Sequence

from sqlbaton.engine.planning.columns import find, has_equality, type_sql
from sqlbaton.engine.planning.inspector import Inspector
from sqlbaton.engine.planning.probes import probe
from sqlbaton.engine.planning.queries import select_from
from sqlbaton.engine.planning.scripts import script, verbatim
from sqlbaton.engine.ports import Column
from sqlbaton_compiler.actions.increments import (
    NEW,
    OLD,
    column_path,
    conditions_of,
    named_keys,
    unknown_columns,
)
from sqlbaton_compiler.model.action_sql import is_target
from sqlbaton_compiler.model.errors import Diagnostic, SqlFailed, UserError
from sqlbaton_compiler.model.graph import Build, Increment, Relation
from sqlbaton_compiler.sql.quoting import unquote
from sqlbaton_compiler.sql.references import references
from sqlbaton_compiler.sql.statements import declared_variables
from sqlbaton_compiler.sql.tokens import tokens


def require_workable_config(table: Relation, increment: Increment, inspector: Inspector) -> None:
    is_same = increment.build.query == table.build.query
    may_grow = increment.on_schema_change in ("extend", "synchronize") and not is_same
    if may_grow or not (increment.unique_key or conditions_of(increment)):
        return
    query = verbatim(table.build.query)
    try:
        columns = inspector.columns(probe(table.target, table.build, query))
    except UserError:
        return  # If the query is wrong, the build reports the error.
    if columns is None:
        return
    _require_key(increment, columns)
    only_later = _names_defined(increment.build) - _names_defined(table.build)
    only_later |= set() if is_same else {NEW}
    is_table = is_target(table, inspector.project)
    pairs = select_from(query, f"new_row.*, new_row AS {NEW}", "AS new_row")
    for key, condition in conditions_of(increment):
        names = {unquote(token[0]).upper().rpartition(".")[2] for token in tokens(condition)}
        if names.isdisjoint(only_later) and not any(map(is_table, references(condition))):
            tried = select_from(pairs, "1 AS n", f"AS {OLD}\nWHERE {verbatim(condition)}")
            sql = probe(table.target, table.build, tried)
            try:
                inspector.columns(sql)
            except UserError as error:
                message = f"The {key} of {table.target} would fail its next run: {error.as_prose()}"
                raise SqlFailed(sql, Diagnostic(message, code="invalid-condition")) from None


def _require_key(increment: Increment, columns: Sequence[Column]) -> None:
    if faults := list(unknown_columns(named_keys(increment), [column.name for column in columns])):
        raise UserError(
            *(Diagnostic(str(fault), fault.fix, code="invalid-unique-key") for fault in faults)
        )
    for key in increment.unique_key:
        column = find(columns, column_path(key))
        if column is None or not has_equality(column):
            problem = f"has type {type_sql(column)}" if column else "is not a field of the query"
            message = f"Rows cannot be matched on the key {key}, which {problem}."
            raise UserError(
                Diagnostic(message, "Correct the uniqueKey.", code="invalid-unique-key")
            )


def _names_defined(build: Build) -> set[str]:
    """Name, in upper case, the variables and the tables that the pre-operations define or write."""
    before = script(*build.pre_operations)
    made = (each.name.table.upper() for each in references(before) if each.is_written)
    return declared_variables(before).union(made)
