"""Stops a project's statements from changing real tables when a test runs them.

Only statements that are known to be harmless are kept, so an unrecognised statement is left out.
"""

from collections.abc import Sequence

from sqlbaton.engine.planning.scripts import script
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import Reference, references_by_statement
from sqlbaton_compiler.sql.statements import (
    NO_OPERATION,
    QUERIES,
    ROW_CHANGES,
    STEERING,
    TRANSACTION_VERBS,
    Statement,
)

_HARMLESS = QUERIES | STEERING | {"DECLARE", "SET", "ASSERT", "RAISE"}


class Confinement:
    """Filters the pieces of one script, so that they write only `scratch` and temporary tables."""

    def __init__(self, scratch: Target | None = None) -> None:
        self.left_out: list[str] = []
        self._writable = {scratch.path} if scratch else set()

    def __call__(self, sql: str) -> str:
        return script(*(self._confined(*each) for each in references_by_statement(sql)))

    def _confined(self, statement: Statement, named: Sequence[Reference]) -> str:
        written = [each for each in named if each.is_written and not each.in_string]
        if self._allows(statement, written):
            return statement.sql
        self.left_out.append(statement.body_sql)
        return statement.with_body(NO_OPERATION)

    def _allows(self, statement: Statement, written: Sequence[Reference]) -> bool:
        if statement.sets.startswith("dataset"):
            return False  # With a default dataset, a bare name could mean a real table.
        if statement.verb == "CREATE" and statement.is_temporary:
            # Later pieces are scanned alone, so they do not know that this name is temporary.
            self._writable.update(Name("", "", each.name.table) for each in written)
            return True
        if written:
            return _changes_a_table(statement) and all(
                each.name in self._writable or each.is_temporary for each in written
            )
        return statement.verb in _HARMLESS or statement.verb in TRANSACTION_VERBS


def _changes_a_table(statement: Statement) -> bool:
    """Whether the statement only creates or drops a plain table, or changes its rows or columns."""
    words = [word for word in statement.words[:4] if word not in ("OR", "REPLACE")]
    if words[:2] == ["ALTER", "TABLE"]:
        return "COLUMN" in statement.words
    return statement.verb in ROW_CHANGES or words[1:2] == ["TABLE"]
