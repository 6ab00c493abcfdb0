"""Compares two versions of a project: what changes, how far that reaches, and what it breaks."""

from collections import Counter
from collections.abc import Callable, Iterator
from difflib import unified_diff
from functools import cache

from msgspec import Struct, structs

from sqlbaton.analysis.check import Analysis, Checker
from sqlbaton.analysis.diffing.changes import ActionChange, ColumnChanges, Diff, Kind, Retyped
from sqlbaton.analysis.diffing.fingerprints import ROWS
from sqlbaton.analysis.diffing.impact import Impact
from sqlbaton.analysis.diffing.refreshes import refresh_reason
from sqlbaton.analysis.diffing.versions import Version, is_modified
from sqlbaton.analysis.findings import Finding, in_order
from sqlbaton.analysis.sources import SourceSchema
from sqlbaton.googlesql.types import spelled
from sqlbaton_compiler.mapping.origins import origins_of
from sqlbaton_compiler.model.action_sql import jobs_of
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import (
    Action,
    Declaration,
    Relation,
    TableOptions,
    type_of,
)
from sqlbaton_compiler.sql.names import Name

# Fields that hold SQL, which has its own diff, and fields that only say where a setting came from.
_NOT_SETTINGS = ("build", "query", "queries", "audits", "file", "reservation_rule")


def analyse_both(base: Version | None, head: Version) -> tuple[Analysis | None, Analysis]:
    """Check both versions with one checker, so that unchanged actions are resolved once."""

    def earlier(name: Name) -> SourceSchema | None:
        """Fall back on the head's sample. A new or git-ignored sample does not change a table."""
        try:
            return (base and base.sources(name)) or head.sources(name)
        except UserError:
            return None

    checker = Checker(earlier)
    before = checker.check(base.graph) if base else None
    if before:
        before.read_samples()  # The base's temporary folder may be deleted after this call.
    checker.sources = head.sources
    return before, checker.check(head.graph)


def diff(base: Analysis | None, head: Analysis) -> Diff:
    """Compare two versions. If the base did not compile, every action counts as modified."""
    if base is None:
        return Diff([_change(each, "modified") for each in head.graph.actions], head.findings)
    impact, rebuilt = Impact(base, head), cache(lambda: Impact(base, head, rebuilt=True))
    new_faults = [name for name in head.outcomes if _has_new_fault(name, base, head)]
    broken = {name for name in new_faults if head.has_errors(name)}
    changes = [
        _change_of(each, base, head, impact.changed.get(each.name, set()), broken, rebuilt)
        for each in head.graph.actions
    ]
    removed = [action for action in base.graph.actions if action.name not in head.outcomes]
    changes += [_removal(each, base) for each in removed]
    findings = [*_new_findings(base, head, new_faults), *_removed_but_read(removed, head)]
    return Diff([each for each in changes if each], in_order(findings))


def _change_of(
    action: Action,
    base: Analysis,
    head: Analysis,
    changed: set[str],
    broken: set[str],
    rebuilt: Callable[[], Impact],
) -> ActionChange | None:
    name = action.name
    if name not in base.outcomes:
        return _addition(action, head)
    old = base.outcomes[name].action
    was_edited = is_modified(old, base.graph, action, head.graph)
    is_source = isinstance(action, Declaration)
    if not (was_edited or changed or is_source or name in broken):
        return None
    columns = _column_changes(name, base, head, changed)
    was_edited = was_edited or (is_source and columns != ColumnChanges())
    if is_source and not was_edited:
        return None
    return structs.replace(
        _change(action, "modified" if was_edited else "affected", ROWS in changed),
        columns=columns,
        settings=list(dict.fromkeys(_changed_settings(old, action))),
        sql_diff=_sql_diff(_sql_of(old), _sql_of(action)),
        full_refresh=refresh_reason(old, action, columns, rebuilt),
    )


def _change(action: Action, change: Kind, rows_can_change: bool = True) -> ActionChange:
    return ActionChange(
        name=action.name,
        change=change,
        type=type_of(action),
        file=action.file,
        rows_can_change=rows_can_change,
    )


def _addition(action: Action, head: Analysis) -> ActionChange:
    columns = ColumnChanges(added=[each.name for each in head.checked(action.name).columns])
    sql_diff = _sql_diff([], _sql_of(action))
    return structs.replace(_change(action, "added"), columns=columns, sql_diff=sql_diff)


def _removal(action: Action, base: Analysis) -> ActionChange:
    columns = ColumnChanges(removed=[each.name for each in base.checked(action.name).columns])
    return structs.replace(_change(action, "removed"), columns=columns)


def _column_changes(name: str, base: Analysis, head: Analysis, changed: set[str]) -> ColumnChanges:
    before, after = ({c.name.lower(): c for c in a.checked(name).columns} for a in (base, head))
    was_open, is_open = (a.table(a.name_of(a.outcomes[name].action)).is_open for a in (base, head))
    # A column that an open table does not list may be among its unknown columns.
    is_comparable = was_open == is_open and not (base.has_errors(name) or head.has_errors(name))
    added = [c.name for key, c in after.items() if key not in before]
    removed = [c.name for key, c in before.items() if key not in after]
    kept = [(before[key], column) for key, column in after.items() if key in before]
    retyped = {
        new.name: Retyped(new.name, was, now)
        for old, new in kept
        if (was := spelled(old.type)) and (now := spelled(new.type)) and was != now
    }
    return ColumnChanges(
        added if is_comparable or not was_open else [],
        removed if is_comparable or not is_open else [],
        [new.name for _, new in kept if new.name.lower() in changed or new.name in retyped],
        list(retyped.values()),
    )


def _changed_settings(old: object, new: object) -> Iterator[str]:
    """Name the fields that differ. Nested options are named one by one, as in a config."""
    if not (isinstance(old, Struct) and isinstance(new, Struct) and type(old) is type(new)):
        yield "type"
        return
    for field in (each for each in old.__struct_fields__ if each not in _NOT_SETTINGS):
        before, after = getattr(old, field), getattr(new, field)
        if field == "options":
            yield from _changed_settings(before or TableOptions(), after or TableOptions())
        elif field in ("increment", "snapshot") and (before or after):
            yield from _changed_settings(before, after)
        elif before != after:
            yield field.replace("_", " ")


def _sql_of(action: Action) -> list[str]:
    jobs = [";\n".join(piece.strip() for piece in job) for job in jobs_of(action)]
    if isinstance(action, Relation):
        return "\n\n-- In a later run:\n".join(dict.fromkeys(jobs)).splitlines()
    return ";\n".join(jobs).splitlines()


def _sql_diff(old: list[str], new: list[str]) -> str:
    return "\n".join(list(unified_diff(old, new, lineterm=""))[2:])


def _has_new_fault(name: str, base: Analysis, head: Analysis) -> bool:
    def counted(analysis: Analysis) -> Counter[object]:
        faults = analysis.outcomes[name].faults if name in analysis.outcomes else ()
        return Counter((fault.code, fault.message) for fault in faults)

    return bool(head.outcomes[name].faults and counted(head) - counted(base))


def _new_findings(base: Analysis, head: Analysis, actions: list[str]) -> Iterator[Finding]:
    """Yield the findings that the base lacks. They match by file and message, as lines move."""

    def of(analysis: Analysis) -> list[Finding]:
        tests = (each for test in analysis.graph.tests for each in analysis.findings_of_test(test))
        own = analysis.findings_of(name for name in actions if name in analysis.outcomes)
        return [*own, *tests, *map(Finding.of, analysis.catalog.faults)]

    def identity(finding: Finding) -> object:
        return finding.at and finding.at.file, finding.message

    old = Counter(map(identity, of(base)))
    for finding in of(head):
        old[identity(finding)] -= 1
        if old[identity(finding)] < 0:
            yield finding


def _removed_but_read(removed: list[Action], head: Analysis) -> Iterator[Finding]:
    """Warn of SQL that names a removed table without `ref`. It compiles, but reads stale rows."""
    for action in (each for each in removed if not isinstance(each, Declaration)):
        for reader in head.readers.get(head.name_of(action), ()):
            at = origins_of(head.outcomes[reader].action, head.graph.source_map).definition()
            message = f"{reader} still reads {action.name}, which nothing builds any more."
            fix = "Keep its action, declare the table, or stop reading it."
            yield Finding.of(Diagnostic(message, fix, at, "warning", code="removed-but-read"))
