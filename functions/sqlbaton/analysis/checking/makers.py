"""Finds which action defines each table's columns and each routine's body."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from sqlbaton_compiler.model.action_sql import SEPARATOR, jobs_of, tables_changed
from sqlbaton_compiler.model.graph import Action, Assertion, Operation, PythonTask, Relation
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import references_by_statement

_COLUMN_CHANGES = ("ADD COLUMN", "DROP COLUMN", "RENAME COLUMN", "SET DATA TYPE")


class ObjectName(NamedTuple):
    """The name of a table or a routine. The kind is needed because the two may share a name."""

    kind: str  # "table" or "routine".
    name: Name


class Change(NamedTuple):
    """How an action's SQL changes the definition of a table or a routine."""

    subject: ObjectName
    how: Literal["creates", "adds columns", "alters"]


class Maker(NamedTuple):
    """The action that defines a table or a routine, and whether others change the definition."""

    action: str = ""  # Empty for a source, or for the table of a task or a disabled action.
    has_more: bool = False  # Another action adds columns.
    is_contested: bool = False  # Another action redefines it, so the result depends on their order.


def may_have_statements(action: Action) -> bool:
    """Whether an action's SQL may be more than one query, and so write other tables."""
    return isinstance(action, Operation) or any(job[1:] or ";" in job[0] for job in jobs_of(action))


def changes_by(action: Action, project: str) -> list[Change]:
    if action.disabled or not may_have_statements(action):
        return []
    return list(dict.fromkeys(_changes(action, project)))


def makers_of(
    actions: Sequence[Action], changes: Mapping[str, Sequence[Change]], project: str
) -> dict[ObjectName, Maker]:
    owners: dict[ObjectName, str] = {}
    for action in actions:
        owners |= _declared_outputs(action, project)
    changers: dict[ObjectName, list[tuple[str, str]]] = defaultdict(list)
    for name, made in changes.items():
        for subject, how in made:
            changers[subject].append((name, how))
    makers = {subject: Maker(owner) for subject, owner in owners.items()}
    for subject, made_by in changers.items():
        creator = next((name for name, how in made_by if how == "creates"), "")
        owner = owners.get(subject, creator)
        others = {how for name, how in made_by if name != owner}
        makers[subject] = Maker(owner, bool(others), bool(others - {"adds columns"}))
    return makers


def _declared_outputs(action: Action, project: str) -> dict[ObjectName, str]:
    """Map the tables that an action declares to its name, or to "" if no SQL builds them."""
    if isinstance(action, PythonTask):
        return {ObjectName("table", each.path): "" for each in tables_changed(action, project)}
    if isinstance(action, Operation) and not action.has_output:
        return {}
    is_built = isinstance(action, Relation | Operation | Assertion) and not action.disabled
    return {ObjectName("table", action.target.path.within(project)): action.name * is_built}


def _changes(action: Action, project: str) -> Iterator[Change]:
    for pieces in jobs_of(action):
        for statement, references in references_by_statement(SEPARATOR.join(pieces)):
            verbs = {verb for verb, *_ in statement.column_changes}
            for each in references:
                if each.is_temporary or each.kind not in ("table", "routine"):
                    continue
                subject = ObjectName(each.kind, each.name.within(project, action.default_dataset))
                if each.verb in ("CREATE", "RENAME"):
                    yield Change(subject, "creates")
                elif each.verb == "LOAD" or (
                    each.verb == "ALTER" and _may_change_columns(statement.sql)
                ):
                    only_adds = each.verb == "LOAD" or verbs == {"ADD"}
                    yield Change(subject, "adds columns" if only_adds else "alters")


def _may_change_columns(sql: str) -> bool:
    """Whether an ALTER may change columns. This searches the text, which may be in a string."""
    words = " ".join(sql.upper().split())
    return any(each in words for each in _COLUMN_CHANGES)
