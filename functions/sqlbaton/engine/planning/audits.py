"""Writes the audit of a candidate: a working table that is checked before it is published."""

from collections.abc import Callable

from sqlbaton.engine.planning.definitions import days_from_now, set_options
from sqlbaton.engine.planning.inspector import Inspector, sources_of
from sqlbaton.engine.planning.operations import redirect
from sqlbaton.engine.planning.publishing import drop
from sqlbaton.engine.planning.scripts import block, bracketed, branch, script, verbatim
from sqlbaton_compiler.model.action_sql import is_target
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Build, Relation, Target
from sqlbaton_compiler.sql.quoting import quote_text
from sqlbaton_compiler.sql.replay import CannotReplay, IsTable, Replay

REJECTED_ROWS_DAYS = 7
_EXPIRY = {"expiration_timestamp": days_from_now(REJECTED_ROWS_DAYS)}
_FAILURES = "sqlbaton_failures"


def audit(
    table: Relation, candidate: Target, project: str, keeps_rejected: bool = True
) -> list[str]:
    """Return statements that fail the script unless the candidate passes the table's assertions."""
    if not table.audits:
        return []
    counts = "\nUNION ALL\n".join(
        f"SELECT {quote_text(name)} AS name, COUNT(*) AS failing\n"
        f"FROM {bracketed(verbatim(redirect(query, table, candidate, project)))}"
        for name, query in table.audits.items()
    )
    failures = (
        "SELECT STRING_AGG(FORMAT('%s (failing rows: %d)', name, failing), ', ' ORDER BY name)\n"
        f"FROM {bracketed(counts)}\nWHERE failing > 0"
    )
    kept = f"The rejected table is kept for {REJECTED_ROWS_DAYS} days, as {candidate.sql}."
    if not keeps_rejected:
        kept = "The rejected table was dropped, as it has no row access policies."
    advice = quote_text(f". The rows of {table.target} are unchanged. {kept}")
    reject = [
        set_options(candidate, _EXPIRY) if keeps_rejected else drop(candidate),
        f"RAISE USING MESSAGE = 'Audit failed: ' || {_FAILURES}\n  || {advice}",
    ]
    return [
        block(
            f"DECLARE {_FAILURES} STRING DEFAULT {bracketed(failures)}",
            branch(f"{_FAILURES} IS NOT NULL", reject),
        )
    ]


def split_pre_operations(
    table: Relation, build: Build, inspector: Inspector, divide: Callable[[str, IsTable], Replay]
) -> Replay:
    """Separate the pre-operations that change the table, which must run on a clone first."""
    is_table = is_target(table, inspector.project)
    try:
        replay = divide(script(*build.pre_operations), is_table)
    except CannotReplay as reason:  # The compile refuses these, but an older release may not.
        message = f"{table.target} cannot be audited: its pre-operations {reason}."
        raise UserError(Diagnostic(message, reason.fix, code="cannot-audit")) from None
    if replay.held_back:
        elsewhere = table.target.beside("next")
        sql = redirect(script(replay.held_back, build.query), table, elsewhere, inspector.project)
        sources = sources_of(sql, inspector.project, table.default_dataset, inspector)
        if any(source.path.may_mean(table.target.path) for source in sources.tables):
            message = (
                f"{table.target} cannot be audited: its pre-operations change it, and it reads"
                " itself through a view, a function or a wildcard, which would miss the change."
            )
            raise UserError(Diagnostic(message, "Read it as ${self()}.", code="cannot-audit"))
    return replay
