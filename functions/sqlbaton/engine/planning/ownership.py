"""Labels what a run builds with its owner, and stops a laptop writing others' tables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from msgspec import structs

from sqlbaton.engine.planning.inspector import Definitions
from sqlbaton.engine.ports import Listed, Rejected, TableInfo
from sqlbaton.engine.state.owners import marked_owner, marks_of
from sqlbaton.engine.state.records import Plan
from sqlbaton_compiler.model.action_sql import scripts_of, tables_changed
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Action, Operation, PythonTask, Target
from sqlbaton_compiler.model.labels import OPERATION
from sqlbaton_compiler.sql.references import references

_TAKE_OVER = "To write it from here all the same, pass --take-over."


class Lister(Definitions, Protocol):
    def tables(self, dataset: Target) -> Sequence[Listed]: ...


def with_marks(action: Action, plan: Plan, existing: TableInfo | None) -> Action:
    labels = existing.labels if existing else {}
    marks = marks_of(plan.owner, action.target, labels) if plan.owner else {}
    return structs.replace(action, marks=marks)


def may_create(action: Action, project: str) -> tuple[Target, ...]:
    """List the tables that the action's own SQL or Python may create, apart from the planner's."""
    changed = [each for each in tables_changed(action, project) if each.schema]
    if isinstance(action, PythonTask):
        return tuple(changed)
    if not isinstance(action, Operation) and changed == [action.target]:
        return ()
    named = (each for sql in scripts_of(action) for each in references(sql))
    names = (each.name for each in named if each.verb == "CREATE")
    created = {name.within(project, action.default_dataset) for name in names}
    if not isinstance(action, Operation):
        created.discard(action.target.path.within(project))
    return tuple(each for each in changed if each.path in created)


def require_right_to_write(action: Action, plan: Plan, inspector: Lister) -> None:
    """Refuse a laptop's write to a deployment's table, or to another environment's table."""
    if not plan.owner or plan.owner.deployment or plan.request.take_over:
        return
    for target, labels in _tables_written(action, plan.project, inspector):
        owner = marked_owner(target, labels)
        if owner and owner.deployment:  # A laptop and a deployment share no locks.
            message = f"{target} belongs to the deployment {owner.deployment.rpartition('-')[0]}."
            fix = (
                "Run it there with --remote, or write elsewhere with a profile or --schema-suffix."
            )
            raise UserError(Diagnostic(message, f"{fix} {_TAKE_OVER}", code="owned-by-deployment"))
        # A table that a script created, such as a log, may be meant for every environment.
        if not owner or target == action.target or OPERATION in labels:
            continue
        if owner.project == plan.owner.project and not owner.shares_place(plan.owner):
            message = f"{target} was built with another profile, prefix or suffix than this run's."
            fix = "Name the table with ref() or self(), so that its name follows this run's."
            raise UserError(Diagnostic(message, f"{fix} {_TAKE_OVER}", code="owned-by-environment"))


def _tables_written(
    action: Action, project: str, inspector: Lister
) -> Iterator[tuple[Target, dict[str, str]]]:
    """Yield the stored tables that the action writes or drops, each with its labels."""
    for target in tables_changed(action, project):
        with suppress(Rejected):  # A string in the SQL may only look like a table's name.
            if target.schema and (table := inspector.table(target)):
                yield target, table.labels
    dropping = (sql for sql in scripts_of(action) if "CASCADE" in sql.upper())
    for each in (each for sql in dropping for each in references(sql)):
        if (each.verb, each.kind) == ("DROP", "dataset"):
            held = inspector.tables(Target(*each.name.within(project)))
            yield from ((table.target, table.labels) for table in held)
