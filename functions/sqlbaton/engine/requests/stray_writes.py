"""Refuses a trial run that would write production's tables, as through a name written in SQL."""

from collections.abc import Collection, Iterator

from sqlbaton_compiler.model.action_sql import tables_changed
from sqlbaton_compiler.model.errors import Diagnostic, Location, UsageError, UserError
from sqlbaton_compiler.model.graph import Action, Graph, Target
from sqlbaton_compiler.sql.names import Name

_USE_REF = "Name the table with ref() or self(), or leave the action out with --exclude {}"


def refuse_shared_writes(graph: Graph, other: Graph, selected: Collection[str]) -> None:
    """Refuse to write a table that the other profile builds, writes or declares."""
    theirs = {
        table.path.within(other.project)
        for action in other.actions
        for table in (action.target, *tables_changed(action, other.project))
    }
    for action, table in _writes_to(theirs, graph, selected):
        message = (
            f"{table} is a table of the profile {other.profile} too, so this run would write it."
        )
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
    tables: Collection[Name], graph: Graph, selected: Collection[str]
) -> Iterator[tuple[Action, Target]]:
    for action in graph.actions:
        if action.name in selected and not action.disabled:
            for table in tables_changed(action, graph.project):
                if table.schema and table.path.within(graph.project) in tables:
                    yield action, table
