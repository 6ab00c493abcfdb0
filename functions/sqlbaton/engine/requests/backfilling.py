"""Refuses a backfill that would fill in nothing, or add the same rows in every window."""

from collections.abc import Set
from datetime import date, timedelta
from itertools import chain

from msgspec import structs

from sqlbaton.engine.planning.strategies import Append, strategy_of
from sqlbaton.engine.recovery.effects import effects_of
from sqlbaton.engine.recovery.repeats import overlap
from sqlbaton.engine.requests.control import dates_given
from sqlbaton.engine.reuse.scripts import build_of, script_of
from sqlbaton.engine.state.records import Kind
from sqlbaton_compiler.model.action_sql import expressions_of, is_target, scripts_of
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.graph import Action, Graph, Operation, PythonTask, Relation
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.selectors import reachable, reversed_edges
from sqlbaton_compiler.sql.references import references, tables_written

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
    dated = [a.name for a in running if _follows_window(a, others.get(a.name))]
    if running and not dated:
        message = (
            "No selected action reads start_dt or end_dt, so a backfill would fill in nothing."
        )
        fix = f"{_FILTER}, or rebuild the table with `sqlbaton run --full-refresh`."
        at = Location(running[0].file) if len(running) == 1 else None
        raise UserError(Diagnostic(message, fix, at, code="backfill-ignores-window"))
    # A table that keeps its rows also gives its readers the rows of the earlier windows.
    keeping = {a.name for a in graph.actions if isinstance(a, Relation) and a.keeps_rows()}
    parents = {a.name: [p for p in a.dependencies if p not in keeping] for a in graph.actions}
    below_dated = reachable(dated, reversed_edges(parents))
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


def _follows_window(action: Action, elsewhen: Action | None) -> bool:
    if isinstance(action, PythonTask) or elsewhen is None:
        return True
    return _sql_of_rows(action) != _sql_of_rows(elsewhen)


def _sql_of_rows(action: Action) -> list[str]:
    """List the SQL that decides which rows an action writes, once its table exists."""
    if not isinstance(action, Relation):
        return list(scripts_of(action))
    build = build_of(action, incrementally=True)
    changing = (sql for sql in build.post_operations if tables_written(sql))
    return [*build.pre_operations, build.query, *expressions_of(action), *changing]


def _appends_blindly(action: Action, project: str) -> bool:
    """Whether an action copies rows into a table, and never reads or deletes that table's rows."""
    if isinstance(action, Operation):
        effects = [each for each in effects_of(action, project) if each.kind is not Kind.DEFINE]
        others = (each.writes for each in effects if each.kind is not Kind.APPEND)
        minded = [*chain(*others, *(each.reads for each in effects))]
        copies = (each for each in effects if each.kind is Kind.APPEND and each.reads)
        return any(not overlap(each.writes, minded) for each in copies)
    if not (isinstance(action, Relation) and action.increment):
        return False
    named = references(script_of(action, incrementally=True))
    return strategy_of(action.increment) is Append and not any(
        map(is_target(action, project), named)
    )
