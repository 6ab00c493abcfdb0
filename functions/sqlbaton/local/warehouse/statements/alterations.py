"""ALTER TABLE, VIEW and SCHEMA."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.googlesql.resolver.coercion import coercible, of_type
from sqlbaton.googlesql.statements import Alter, Alteration
from sqlbaton.local.warehouse.catalog import Dataset, Field, Key, Relation, is_only_a_sample
from sqlbaton.local.warehouse.failures import Unsupported
from sqlbaton.local.warehouse.session import Session
from sqlbaton.local.warehouse.sql_types import duckdb_name, stored_type
from sqlbaton.local.warehouse.statements.columns import (
    field_of,
    plain_type,
    set_options,
    with_constraint,
)
from sqlbaton.local.warehouse.statements.definitions import dataset_key, lasting_key, refuse_kind
from sqlbaton.local.warehouse.writer.casts import cast
from sqlbaton.local.warehouse.writer.outputs import as_stored, from_stored
from sqlbaton.local.warehouse.writer.values import Value


@dataclass
class _Draft:
    """A relation as the actions of one statement change it, and what DuckDB must do."""

    key: Key
    relation: Relation
    session: Session
    statements: list[str] = field(default_factory=list)

    def change(self, **parts: Any) -> None:
        self.relation = structs.replace(self.relation, **parts)

    def alter(self, action: str) -> None:
        if self.relation.kind != "table":
            raise QueryError(
                f"{self.key} is a {self.relation.kind}; only its options can change",
                Code.INVALID_STATEMENT,
            )
        self.statements.append(f"ALTER TABLE {self.key.duckdb} {action}")

    def column(self, name: str, if_exists: bool) -> Field | None:
        found = self.relation.column(name)
        if found is None and not if_exists:
            raise QueryError(f"Column {name} not found in {self.key}", Code.INVALID_STATEMENT)
        return found

    def replace_column(self, old: Field, *new: Field) -> None:
        columns = self.relation.columns
        at = columns.index(old)
        self.change(columns=(*columns[:at], *new, *columns[at + 1 :]))

    def refuse_if_in_layout(self, column: Field) -> None:
        used = [self.relation.partition_column, *self.relation.cluster_by]
        used += [name for each in self.relation.constraints for name in each.columns]
        if column.name.lower() in map(str.lower, used):
            raise QueryError(
                f"Column {column.name} partitions, clusters or is a key of {self.key}",
                Code.INVALID_STATEMENT,
            )


def alter(node: Alter, session: Session) -> None:
    refuse_kind(node.kind)
    (_alter_dataset if node.kind == "SCHEMA" else _alter_table)(node, session)


def _alter_table(node: Alter, session: Session) -> None:
    key = session.tables.key("table", node.path.parts)
    key = key if key.temporary else lasting_key("table", node.path.parts, session)
    if node.if_exists and session.tables.current_entry(key) is None:
        return
    draft = _Draft(key, session.tables.existing(key).changed(), session)
    if draft.relation.kind.upper() != node.kind:
        raise QueryError(
            f"Cannot alter {key} with ALTER {node.kind}, as it is a {draft.relation.kind}",
            Code.INVALID_STATEMENT,
        )
    for action in node.actions:
        if action.verb in _ON_TABLE:
            _ON_TABLE[action.verb](action, draft)
        elif action.verb not in _ON_COLUMN or not action.name:
            raise Unsupported(f"ALTER with {action.verb}", action.span)
        elif column := draft.column(action.name.text, action.is_conditional):
            _ON_COLUMN[action.verb](action, column, draft)
    session.connection.write({key: None} | {draft.key: draft.relation}, draft.statements)


def _alter_dataset(node: Alter, session: Session) -> None:
    key = dataset_key(node.path.parts, session)
    entry = session.connection.entry(key)
    dataset = entry if isinstance(entry, Dataset) else Dataset()
    for action in node.actions:
        if action.verb != "SET OPTIONS":
            raise Unsupported(f"ALTER SCHEMA with {action.verb}", action.span)
        dataset = Dataset(dataset.location, set_options(dataset.options, action.options, session))
    session.connection.write({key: dataset})


def _set_options(action: Alteration, draft: _Draft) -> None:
    draft.change(options=set_options(draft.relation.options, action.options, draft.session))


def _rename(action: Alteration, draft: _Draft) -> None:
    key = draft.key._replace(name=action.new_name)
    if is_only_a_sample(old := draft.session.connection.entry(key)):
        draft.statements.append(f"DROP TABLE {key.duckdb}")
    elif old:
        raise QueryError(f"Already exists: Table {key}", Code.INVALID_STATEMENT)
    draft.alter(f"RENAME TO {key.duckdb}")
    draft.key = key
    draft.change(sample="")


def _add_column(action: Alteration, draft: _Draft) -> None:
    assert action.column
    column = field_of(action.column, draft.session)
    if draft.relation.column(column.name):
        if action.is_conditional:
            return
        raise QueryError(f"Column already exists: {column.name}", Code.INVALID_STATEMENT)
    if column.required or column.default or not action.column.type:
        raise QueryError(
            "A column that is added needs a type, and cannot be NOT NULL or have a default",
            Code.INVALID_STATEMENT,
        )
    draft.alter(f"ADD COLUMN {column.duckdb}{' DEFAULT []' * (column.type.kind == 'ARRAY')}")
    draft.change(columns=(*draft.relation.columns, column))


def _add_key(action: Alteration, draft: _Draft) -> None:
    assert action.key
    existing = draft.relation.constraints
    if not action.is_conditional or all(each.name != action.key.name for each in existing):
        draft.change(constraints=with_constraint(existing, action.key, draft.relation.columns))


def _drop_key(action: Alteration, draft: _Draft) -> None:
    name = action.name.text if action.name else "pk$"
    kept = tuple(each for each in draft.relation.constraints if each.name != name)
    if kept == draft.relation.constraints and not action.is_conditional:
        raise QueryError(f"Constraint {name} not found in {draft.key}", Code.INVALID_STATEMENT)
    draft.change(constraints=kept)


def _drop_column(action: Alteration, column: Field, draft: _Draft) -> None:
    draft.refuse_if_in_layout(column)
    if len(draft.relation.columns) == 1:
        raise QueryError(
            f"Cannot drop {column.name}, the only column of {draft.key}", Code.INVALID_STATEMENT
        )
    draft.alter(f"DROP COLUMN {duckdb_name(column.name)}")
    draft.replace_column(column)


def _rename_column(action: Alteration, column: Field, draft: _Draft) -> None:
    draft.refuse_if_in_layout(column)
    if draft.relation.column(name := action.new_name) not in (None, column):
        raise QueryError(f"Column already exists: {name}", Code.INVALID_STATEMENT)
    draft.alter(f"RENAME COLUMN {duckdb_name(column.name)} TO {duckdb_name(name)}")
    draft.replace_column(column, structs.replace(column, name=name))


def _set_column_options(action: Alteration, column: Field, draft: _Draft) -> None:
    options = set_options(column.options, action.options, draft.session)
    draft.replace_column(column, structs.replace(column, options=options))


def _set_type(action: Alteration, column: Field, draft: _Draft) -> None:
    assert action.type
    type, name = plain_type(action.type, draft.session), duckdb_name(column.name)
    if type.fields and type != column.type:
        raise Unsupported("SET DATA TYPE on an ARRAY or STRUCT")
    if not coercible(of_type(column.type), type):
        raise QueryError(
            f"Column {column.name} has type {column.type}, not assignable to {type}",
            Code.INVALID_STATEMENT,
        )
    converted = as_stored(cast(from_stored(Value(name, column.type, is_simple=True)), type))
    draft.alter(f"ALTER COLUMN {name} TYPE {stored_type(type)} USING {converted.sql}")
    draft.replace_column(column, structs.replace(column, type=type, limits=()))


def _set_default(action: Alteration, column: Field, draft: _Draft) -> None:
    default = action.default.sql if action.default else ""
    draft.replace_column(column, structs.replace(column, default=default))


def _drop_not_null(action: Alteration, column: Field, draft: _Draft) -> None:
    draft.alter(f"ALTER COLUMN {duckdb_name(column.name)} DROP NOT NULL")
    draft.replace_column(column, structs.replace(column, required=False))


_ON_TABLE: dict[str, Callable[[Alteration, _Draft], None]] = {
    "SET OPTIONS": _set_options,
    "RENAME TO": _rename,
    "ADD COLUMN": _add_column,
    "ADD KEY": _add_key,
    "DROP PRIMARY KEY": _drop_key,
    "DROP CONSTRAINT": _drop_key,
}
_ON_COLUMN: dict[str, Callable[[Alteration, Field, _Draft], None]] = {
    "DROP COLUMN": _drop_column,
    "RENAME COLUMN": _rename_column,
    "SET COLUMN OPTIONS": _set_column_options,
    "SET DATA TYPE": _set_type,
    "SET DEFAULT": _set_default,
    "DROP DEFAULT": _set_default,
    "DROP NOT NULL": _drop_not_null,
}
