"""Gives declarations the freshness limits that are set under `sources`."""

import re
from collections.abc import Iterator, Mapping

from msgspec import structs

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.freshness import Freshness
from sqlbaton_compiler.model.graph import Action, Declaration, Graph
from sqlbaton_compiler.policies.durations import read_duration
from sqlbaton_compiler.policies.selectors import TableNames
from sqlbaton_compiler.settings.policy_keys import SourceKeys

# A path of valid column names, which cannot hold an expression.
_COLUMN_PATH = re.compile(r'(?:[^!"$()*,./;?@\[\\\]^`{}~\x00-\x1f]{1,300}(?:\.(?=.)|$))+')
_LONGEST_WAIT = 24 * 3600  # Half of a run's deadline.


def with_sources(
    graph: Graph,
    tables: TableNames,
    sources: Mapping[str, SourceKeys],
    part: Part,
    diagnostics: list[Diagnostic],
) -> Graph:
    """A source takes the entry that names it, or else the first whose pattern selects it."""
    named: dict[str, Freshness] = {}
    selected: dict[str, Freshness] = {}
    for key, keys in sources.items():
        entry = part.at(key)
        freshness = _freshness(keys, entry, diagnostics)
        found = tables.select(key, entry, diagnostics)
        declared = [each.name for each in found if isinstance(each, Declaration)]
        if found and not declared:
            message = f'"{key}" is not a source: the project builds it.'
            fix = "Name a declaration. To check a table that is built here, write an assertion."
            diagnostics.append(entry.fault(message, fix, code="invalid-source"))
        if not tables.is_a_name(key):
            selected = dict.fromkeys(declared, freshness) | selected
        elif declared and named.setdefault(declared[0], freshness) is not freshness:
            message = f"{declared[0]} is under sources twice."
            diagnostics.append(entry.fault(message, "Keep one.", code="conflicting-settings"))
    limits = selected | named

    def with_limits(action: Action) -> Action:
        if isinstance(action, Declaration) and action.name in limits:
            return structs.replace(action, freshness=limits[action.name])
        return action

    return structs.replace(graph, actions=tuple(map(with_limits, graph.actions)))


def _freshness(keys: SourceKeys, part: Part, diagnostics: list[Diagnostic]) -> Freshness:
    before = len(diagnostics)
    freshness = Freshness(
        warn_after=read_duration(keys.warn_after, part.at("warn_after"), diagnostics),
        error_after=read_duration(keys.error_after, part.at("error_after"), diagnostics),
        wait=read_duration(keys.wait, part.at("wait"), diagnostics) or 0,
        loaded_at=keys.loaded_at or "",
    )
    if len(diagnostics) == before:
        diagnostics += _check_limits(freshness, part)
    if keys.loaded_at is not None and not _COLUMN_PATH.fullmatch(keys.loaded_at):
        message = f'"{keys.loaded_at}" is not the name of a column.'
        fix = "Name one, such as updated_at or meta.synced. For an expression, declare a view."
        diagnostics.append(part.at("loaded_at").fault(message, fix, code="invalid-source"))
    return freshness


def _check_limits(freshness: Freshness, part: Part) -> Iterator[Diagnostic]:
    def fault(key: str, message: str, fix: str) -> Diagnostic:
        return part.at(key).fault(message, fix, code="invalid-source")

    warn, error = freshness.warn_after, freshness.error_after
    written = part.written()
    for key in written:
        if written[key] is None:  # Treating a blank as unset would let stale data through.
            fix = "Give it one, or remove the key."
            yield part.at(key).fault(f'"{key}" has no value.', fix, code="empty-setting")
    if not written.keys() - {"loaded_at", "wait"}:
        fix = "Give it warn_after, error_after or both."
        yield part.fault("This source has no limit.", fix, code="invalid-source")
    if warn is not None and error is not None and warn > error:
        yield fault("warn_after", "The warning would come after the error.", "Swap the two limits.")
    if freshness.wait and "error_after" not in written:
        yield fault("wait", "A run waits only for a source that would fail.", "Add error_after.")
    if freshness.wait > _LONGEST_WAIT:
        yield fault("wait", "A run waits for 24h at most.", "Shorten it, or use when_updated.")
