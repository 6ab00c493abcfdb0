"""`audit_before_publish`: gives tables their audits, and refuses those that cannot work."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from msgspec import structs

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.model.action_sql import SEPARATOR, is_target, scripts_of, tables_read
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Action, Assertion, Relation
from sqlbaton_compiler.sql.replay import CannotReplay, divide, hold_back


def with_audits(actions: Sequence[Action], audited: Container[str]) -> tuple[Action, ...]:
    """Give each audited table the queries of its generated assertions."""
    audits: dict[str, dict[str, str]] = defaultdict(dict)
    for action in actions:
        if isinstance(action, Assertion) and not action.disabled and str(action.parent) in audited:
            audits[str(action.parent)][action.name] = action.query
    return tuple(
        structs.replace(action, audits=audits[action.name])
        if isinstance(action, Relation) and action.type == "table" and action.name in audits
        else action
        for action in actions
    )


def check_audits(
    actions: Sequence[Action], audited: Container[str], project: str, part: Part
) -> Iterator[Diagnostic]:
    checked = {action.parent for action in actions if isinstance(action, Assertion)}
    tables = [
        action
        for action in actions
        if isinstance(action, Relation) and action.type == "table" and action.name in audited
    ]
    wildcards = [
        (table, action)
        for action in actions
        # Avoids scanning most actions.
        if any("*`" in sql or ".*" in sql for sql in scripts_of(action))
        for table in tables_read(action, project)
        if table.name.endswith("*")
    ]
    for table in tables:
        if table.target not in checked:  # The user who selected the table expects it to be audited.
            message = f"{table.name} has no assertions in its config, so it is published unaudited."
            fix = "Give it some, or leave it out here."
            yield part.fault(message, fix, "warning", code="nothing-to-audit")
        if not table.audits:
            continue
        if problem := _obstacle(table, project):
            yield part.fault(
                f"{table.name} cannot be audited: {problem[0]}.", problem[1], code="cannot-audit"
            )
        for wildcard, reader in wildcards:
            if wildcard.path.may_mean(table.target.beside("next").path):
                message = (
                    f"{reader.name} reads {wildcard}, and so the rows that {table.name} rejects."
                )
                fix = "Give the wildcard the prefix of the tables' names."
                yield part.fault(message, fix, code="wildcard-reads-rejected")


def _obstacle(table: Relation, project: str) -> tuple[str, str] | None:
    """Return why a table cannot be audited, and the fix."""
    if table.options and (reason := table.options.why_not_cloned):
        return reason, "Leave it out here."
    is_table = is_target(table, project)
    try:
        hold_back(SEPARATOR.join(table.build.pre_operations), is_table)
        if table.increment:
            divide(SEPARATOR.join(table.increment.build.pre_operations), is_table)
    except CannotReplay as reason:
        return f"its pre-operations {reason}", reason.fix
    return None
