"""Refuses a backfill that would fill in nothing, or add the same rows in every window."""

from collections.abc import Set
from datetime import date, timedelta

from msgspec import structs

from sqlbaton.engine.planning.strategies import Append, strategy_of
from sqlbaton.engine.requests.control import dates_given
from sqlbaton.engine.reuse.scripts import script_of
from sqlbaton_compiler.model.action_sql import is_target
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.graph import Action, Graph, PythonTask, Relation
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.selectors import reachable, reversed_edges
from sqlbaton_compiler.sql.references import references

_SHIFT = timedelta(days=400)  # Another year, month, day and day of the week.
_FILTER = "Filter its rows by the parameters start_dt and end_dt"


def in_another_window(options: CompileOptions) -> CompileOptions:
    """A command gives the dates as options, and a request to the API gives them as parameters."""
    given = options.parameters | dates_given(options)
    moved = {
        name: str(date.fromisoformat(str(day)) - _SHIFT)
        for name, day in given.items()
        if name in ("start_dt", "end_dt")
    }
    return structs.replace(
        options,
        now=options.now - _SHIFT,
        start_dt=None,
        end_dt=None,
        parameters=options.parameters | moved,
    )


def require_use_of_window(graph: Graph, elsewhen: Graph, selected: Set[str]) -> None:
    """`elsewhen` is the same project, compiled for another window."""
    others = {action.name: action for action in elsewhen.actions}
    running = [each for each in graph.actions if each.name in selected and not each.disabled]
    dated = [a.name for a in running if isinstance(a, PythonTask) or a != others.get(a.name)]
    if running and not dated:
        message = (
            "No selected action reads start_dt or end_dt, so a backfill would fill in nothing."
        )
        fix = f"{_FILTER}, or rebuild the table with `sqlbaton run --full-refresh`."
        at = Location(running[0].file) if len(running) == 1 else None
        raise UserError(Diagnostic(message, fix, at, code="backfill-ignores-window"))
    children = reversed_edges({each.name: each.dependencies for each in graph.actions})
    below_dated = reachable(dated, children)
    if faults := [
        Diagnostic(
            f"{each.name} would append the same rows in every window of the backfill.",
            f"{_FILTER}, or leave it out with --exclude {each.name}",
            Location(each.file),
            code="backfill-ignores-window",
        )
        for each in running
        if each.name not in below_dated and _appends_blindly(each, graph.project)
    ]:
        raise UserError(*faults)


def _appends_blindly(action: Action, project: str) -> bool:
    """Whether a table appends its query's rows, and never reads or deletes its stored rows."""
    if not (isinstance(action, Relation) and action.increment):
        return False
    named = references(script_of(action, incrementally=True))
    return strategy_of(action.increment) is Append and not any(
        map(is_target(action, project), named)
    )
