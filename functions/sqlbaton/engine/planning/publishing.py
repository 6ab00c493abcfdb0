"""Writes the statements that replace a target with a working table.

A clone costs nothing to make, and has its source's guards and row access policies. Replacing a
table keeps its grants and loses its row access policies. Dropping a table loses both.
"""

from collections.abc import Sequence

from sqlbaton.engine.planning.definitions import required_filter
from sqlbaton.engine.planning.scripts import attempt, script
from sqlbaton.engine.ports import Grant, TableInfo
from sqlbaton_compiler.model.action_sql import is_target
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Relation, Target
from sqlbaton_compiler.sql.quoting import quote_name, quote_text
from sqlbaton_compiler.sql.references import references_by_statement
from sqlbaton_compiler.sql.statements import Statement, statements


def drop(target: Target, kind: str = "table") -> str:
    return f"DROP {kind.upper()} {target.sql}"


def drop_if_exists(target: Target, kind: str = "table") -> str:
    """Drop a relation that may not exist, such as a working table of an earlier run."""
    return f"DROP {kind.upper()} IF EXISTS {target.sql}"


def clone(source: Target, destination: Target) -> list[str]:
    return [drop_if_exists(destination), f"CREATE TABLE {destination.sql} CLONE {source.sql}"]


def replace_table(target: Target, candidate: Target) -> str:
    return f"CREATE OR REPLACE TABLE {target.sql} CLONE {candidate.sql}"


def regrant(relation: Relation, target: Target, grants: Sequence[Grant]) -> list[str]:
    """Give `target` the grants of the relation that is about to be dropped."""
    if any(grant.is_conditional for grant in grants):
        message = (
            f"{relation.target} must be dropped, and SQL cannot restore its conditional grants."
        )
        raise UserError(
            Diagnostic(
                message,
                "Drop it yourself, run again, and grant them again.",
                code="conditional-grants",
            )
        )
    kind = "TABLE" if relation.type == "table" else "VIEW"
    return [
        f"GRANT {quote_name(grant.role)} ON {kind} {target.sql}"
        f" TO {', '.join(map(quote_text, grant.members))}"
        for grant in grants
    ]


def may_set_row_policies(table: Relation) -> bool:
    """Whether the table's post-operations create a row access policy on any table."""
    return any(map(_creates_row_policy, statements(script(*table.build.post_operations))))


def restores_row_policies(table: Relation, project: str) -> bool:
    """Whether the table's post-operations create a row access policy on the table itself."""
    is_own = is_target(table, project)
    return any(
        _creates_row_policy(statement) and any(is_own(each) for each in named if each.is_written)
        for statement, named in references_by_statement(script(*table.build.post_operations))
    )


def _creates_row_policy(statement: Statement) -> bool:
    head = " ".join((statement.dynamic or statement).words[:6])
    return head.startswith(("CREATE ROW ACCESS POLICY", "CREATE OR REPLACE ROW ACCESS POLICY"))


def refuse_row_policies(table: Relation, existing: TableInfo, outcome: str) -> str:
    """Return a block that fails the script if the stored table has row access policies."""
    # Only an owner may list the policies, but they make TABLESAMPLE fail for any reader.
    every_row = required_filter(table, existing) or "TRUE"
    sample = f"SELECT 1 FROM {table.target.sql} TABLESAMPLE SYSTEM (1 PERCENT)"
    message = f"{table.target} seems to have row access policies, so {outcome} BigQuery said: "
    refusal = f"RAISE USING MESSAGE = {quote_text(message)}\n  || @@error.message"
    return attempt(f"{sample}\nWHERE {every_row} LIMIT 0", refusal)
