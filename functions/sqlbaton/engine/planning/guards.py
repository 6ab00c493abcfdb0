"""Keeps the guards of columns: policy tags, data policies and data governance tags.

CREATE OR REPLACE drops them all, and DDL cannot set a policy tag. So a separate job creates the
empty columns, the API sets their guards, and only then are rows written.
"""

from collections.abc import Sequence

from msgspec import structs

from sqlbaton.engine.planning.columns import find
from sqlbaton.engine.planning.definitions import labels_of
from sqlbaton.engine.planning.scripts import bracketed
from sqlbaton.engine.ports import Column, Notes, TableInfo
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import ColumnDoc, Relation, Target
from sqlbaton_compiler.sql.quoting import quote_name, quote_text

_FIX = "Correct the name in its config."


def notes_of(relation: Relation, existing: TableInfo | None) -> Notes:
    """Return the config's notes, plus any guards that the stored table has and the config lacks."""
    columns = {_path(doc): doc for doc in relation.columns}
    for old in existing.docs if existing else ():
        if old.is_guarded:
            doc = columns.get(_path(old), ColumnDoc(old.path))
            columns[_path(old)] = structs.replace(
                doc,
                policy_tags=doc.policy_tags or old.policy_tags,
                data_policies=old.data_policies,
                governance_tags=old.governance_tags,
            )
    docs = tuple(columns.values())
    if relation.type == "view":  # Only a table takes guards.
        docs = tuple(ColumnDoc(doc.path, doc.description) for doc in docs if doc.description)
    elif relation.type == "materialized view":  # BigQuery refuses any change to its schema.
        docs = ()
    return Notes(relation.target, relation.description, labels_of(relation), docs)


def lacks_guards(notes: Notes, existing: TableInfo) -> bool:
    present = {_path(doc): doc.policy_tags for doc in existing.docs}
    return any(doc.policy_tags not in ((), present.get(_path(doc))) for doc in notes.columns)


def require_tagged_columns(table: Relation, columns: Sequence[Column]) -> None:
    """Refuse a policy tag on a missing column. A misspelling would leave the real one unguarded."""
    for doc in table.columns:
        if doc.policy_tags and not find(columns, doc.path):
            raise UserError(
                Diagnostic(_no_such_column(table, doc), _FIX, code="unknown-guarded-column")
            )


def assert_tagged_columns(table: Relation, made: Target) -> list[str]:
    """Write the check of `require_tagged_columns` as SQL, for a table that a script creates."""
    dataset = quote_name(str(made).removesuffix(f".{made.name}"))
    paths = f"SELECT 1 FROM {dataset}.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS"
    paths += f"\nWHERE table_name = {quote_text(made.name)}"
    return [
        f"ASSERT EXISTS{bracketed(f'{paths} AND LOWER(field_path) = {quote_text(_path(doc))}')}"
        f" AS {quote_text(f'{_no_such_column(table, doc)} {_FIX}')}"
        for doc in table.columns
        if doc.policy_tags
    ]


def _no_such_column(table: Relation, doc: ColumnDoc) -> str:
    return f"{table.target} has a policy tag for {'.'.join(doc.path)}, but no such column."


def _path(doc: ColumnDoc) -> str:
    return ".".join(doc.path).lower()
