"""Refuses a trial run that would write production's tables, as through a name written in SQL."""

import re
from collections.abc import Collection, Iterator

from sqlbaton_compiler.model.action_sql import scripts_of, tables_changed
from sqlbaton_compiler.model.errors import Diagnostic, Location, UsageError, UserError
from sqlbaton_compiler.model.graph import Action, Graph, Target
from sqlbaton_compiler.sql.names import Name
from sqlbaton_compiler.sql.references import references_by_statement

_MAY_DEFINE = re.compile("FUNCTION|PROCEDURE|MODEL", re.IGNORECASE)  # Saves scanning most SQL.
_USE_REF = "Name it with ref() or self(), or leave the action out with --exclude {}"


def refuse_shared_writes(graph: Graph, other: Graph, selected: Collection[str]) -> None:
    """Refuse to write a table that the other profile builds, writes or declares."""
    theirs = {
        table.path.within(other.project)
        for action in other.actions
        for table in (action.target, *_written_by(action, other.project))
    }
    for action, table in _writes_to(theirs, graph, selected):
        message = f"{table} belongs to the profile {other.profile} too, so this run would write it."
        own_tables = "Give this run tables of its own, with another profile or --schema-suffix."
        fix = own_tables if table == action.target else _USE_REF.format(action.name)
        raise UsageError("defer", message, fix, code="same-tables")


def refuse_writes_to_plain_names(graph: Graph, selected: Collection[str]) -> None:
    """Refuse to write a table under the name that it has without this run's prefix or suffix."""
    plain = {each.canonical_target.path.within(graph.project) for each in graph.actions}
    plain -= {each.target.path.within(graph.project) for each in graph.actions}
    faults = [
        Diagnostic(
            f"{action.name} would write {table}, which lacks this run's prefix or suffix.",
            f"{_USE_REF.format(action.name)}. To write it all the same, pass --take-over.",
            Location(action.file),
            code="unsuffixed-write",
        )
        for action, table in (_writes_to(plain, graph, selected) if plain else ())
    ]
    if faults:
        raise UserError(*faults)


def _writes_to(
    names: Collection[Name], graph: Graph, selected: Collection[str]
) -> Iterator[tuple[Action, Target]]:
    for action in graph.actions:
        if action.name in selected and not action.disabled:
            for written in _written_by(action, graph.project):
                if written.schema and written.path.within(graph.project) in names:
                    yield action, written


def _written_by(action: Action, project: str) -> Iterator[Target]:
    """Yield the tables that an action writes, and the routines and models that it replaces."""
    yield from tables_changed(action, project)
    for sql in (sql for sql in scripts_of(action) if _MAY_DEFINE.search(sql)):
        for statement, named in references_by_statement(sql):
            keeps_the_old = statement.verb == "CREATE" and "EXISTS" in statement.words[:7]
            for each in () if keeps_the_old else named:
                if each.is_written and each.kind in ("routine", "model") and not each.is_temporary:
                    yield Target(*each.name.within(project, action.default_dataset))
