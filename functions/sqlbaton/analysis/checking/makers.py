"""Which action decides the columns of each table, and the body of each routine."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from sqlbaton_compiler.model.action_sql import SEPARATOR, jobs_of, tables_changed
from sqlbaton_compiler.model.graph import Action, Assertion, Operation, PythonTask, Relation
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import references_by_statement

_RESHAPING = ("ADD COLUMN", "DROP COLUMN", "RENAME COLUMN", "SET DATA TYPE")


class Named(NamedTuple):
    """A table and a routine may have the same name."""

    kind: str  # "table" or "routine".
    name: Name


class Change(NamedTuple):
    """What an action's own SQL does to the form of a table or a routine."""

    subject: Named
    how: Literal["creates", "adds columns", "alters"]


class Maker(NamedTuple):
    action: str = ""  # Empty if something outside the project makes it.
    has_more: bool = False  # Another action adds columns.
    is_contested: bool = False  # Several actions define it, so its form depends on the moment.


def may_have_statements(action: Action) -> bool:
    """Whether an action's SQL may be more than one query, and so write other tables."""
    return isinstance(action, Operation) or any(job[1:] or ";" in job[0] for job in jobs_of(action))


def changes_by(action: Action, project: str) -> list[Change]:
    if action.disabled or not may_have_statements(action):
        return []
    return list(dict.fromkeys(_changes(action, project)))


def makers_of(
    actions: Sequence[Action], changes: Mapping[str, Sequence[Change]], project: str
) -> dict[Named, Maker]:
    owners: dict[Named, str] = {}
    for action in actions:
        owners |= _owned(action, project)
    changers: dict[Named, list[tuple[str, str]]] = defaultdict(list)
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


def _owned(action: Action, project: str) -> dict[Named, str]:
    if isinstance(action, PythonTask):
        return {Named("table", each.path): "" for each in tables_changed(action, project)}
    if isinstance(action, Operation) and not action.has_output:
        return {}
    is_built = isinstance(action, Relation | Operation | Assertion) and not action.disabled
    return {Named("table", action.target.path.within(project)): action.name * is_built}


def _changes(action: Action, project: str) -> Iterator[Change]:
    for pieces in jobs_of(action):
        for statement, references in references_by_statement(SEPARATOR.join(pieces)):
            verbs = {verb for verb, *_ in statement.column_changes}
            for each in references:
                if each.is_temporary or each.kind not in ("table", "routine"):
                    continue
                subject = Named(each.kind, each.name.within(project, action.default_dataset))
                if each.verb in ("CREATE", "RENAME"):
                    yield Change(subject, "creates")
                elif each.verb == "LOAD" or (each.verb == "ALTER" and _may_alter(statement.sql)):
                    only_adds = each.verb == "LOAD" or verbs == {"ADD"}
                    yield Change(subject, "adds columns" if only_adds else "alters")


def _may_alter(sql: str) -> bool:
    """Most ALTER statements only set options or keys. One in a string has no parts to look at."""
    words = " ".join(sql.upper().split())
    return any(each in words for each in _RESHAPING)
