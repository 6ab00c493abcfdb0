"""Finds the place in the user's files that the warehouse's error is about."""

import re
from collections.abc import Sequence

from sqlbaton.engine.ports import Store
from sqlbaton.engine.state.records import Plan
from sqlbaton.engine.state.source_maps import load_source_map
from sqlbaton.googlesql.errors import TAB_WIDTH
from sqlbaton_compiler.mapping.origins import Origins, origins_of
from sqlbaton_compiler.model.action_sql import SEPARATOR
from sqlbaton_compiler.model.errors import Location
from sqlbaton_compiler.model.graph import Action, PythonTask
from sqlbaton_compiler.sql.statements import statements

_PLACE = re.compile(r" at \[(\d{1,9}):(\d{1,9})\]")
_LINE_END = re.compile(r"\r\n?|\n")


def blame_action(
    store: Store, plan: Plan, action: Action, error: str, sql: Sequence[str]
) -> Location | None:
    """Locate an action's failure. The release's source map is read only here."""
    if isinstance(action, PythonTask):
        return None  # Its error has a traceback.
    source_map = load_source_map(store, plan.release, plan.source_map, action.name)
    return blame(origins_of(action, source_map), error, sql) if source_map.actions else None


def blame(origins: Origins, error: str, sql: Sequence[str]) -> Location:
    """`sql` holds the jobs that were sent, and the last of them gave the error."""
    offset = _offset_of(error, sql[-1]) if sql else None
    if offset is None:
        return origins.definition()
    # Include the earlier jobs, since they may hold the same statement.
    whole = SEPARATOR.join(sql)
    return origins.locate(whole, len(whole) - len(sql[-1]) + offset)


def without_places(error: str) -> str:
    """Drop the line and column numbers, which refer to generated SQL."""
    return _PLACE.sub("", error)


def _offset_of(error: str, sql: str) -> int | None:
    """Find the offset in the job's SQL that an error points to.

    A script's error may give several places, and the last is the outermost. An earlier place is
    nearer the fault, unless it lies in dynamic SQL or in a called procedure.
    """
    places = [_offset(sql, int(line), int(column)) for line, column in _PLACE.findall(error)]
    if len(places) < 2 or places[-1] is None:
        return places[-1] if places else None
    *inner, outer = places
    for each in statements(sql):
        if each.body and each.body[0].start() == outer and each.verb not in ("CALL", "EXECUTE"):
            inside = range(each.body[0].start(), each.body[-1].end())
            return next((at for at in inner if at is not None and at in inside), outer)
    return outer


def _offset(sql: str, line: int, column: int) -> int | None:
    """BigQuery counts characters from 1, and a tab moves on to the next multiple of eight."""
    starts = [0, *(found.end() for found in _LINE_END.finditer(sql))]
    if not 1 <= line <= len(starts):
        return None
    offset, width = starts[line - 1], 0
    while width < column - 1 and offset < len(sql) and sql[offset] not in "\r\n":
        width += TAB_WIDTH - width % TAB_WIDTH if sql[offset] == "\t" else 1
        offset += 1
    return offset
