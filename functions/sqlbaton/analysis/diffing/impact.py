"""Follows changes from column to column, and finds every action whose result can differ."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Set
from functools import cache

from sqlbaton.analysis.check import Analysis
from sqlbaton.analysis.checking.project import is_metadata
from sqlbaton.analysis.diffing.fingerprints import ROWS, Fingerprint, combine
from sqlbaton.analysis.diffing.meanings import Meaning, meanings_of
from sqlbaton.googlesql.catalog import UNLISTED, Routine
from sqlbaton_compiler.model.action_sql import tables_changed
from sqlbaton_compiler.model.graph import (
    Action,
    Assertion,
    Declaration,
    Foreign,
    PythonTask,
    Relation,
)
from sqlbaton_compiler.model.selectors import reachable, reversed_edges
from sqlbaton_compiler.sql.names import Name

ORDER = " "  # Used as a column's name, to mean the order of a table's columns.


class Impact:
    """The impact of a change. `changed` maps each action to its columns that can differ.

    ROWS among the columns means all of them. With `rebuilt`, the comparison is between full
    refreshes of the two versions, and ignores later runs.
    """

    def __init__(self, base: Analysis, head: Analysis, rebuilt: bool = False) -> None:
        self._rebuilt = rebuilt
        self.changed: dict[str, set[str]] = {}
        self._base, self._head = base, head
        self._tables: dict[str, set[str]] = defaultdict(set)
        self._dependents = reversed_edges({a.name: a.dependencies for a in head.graph.actions})
        self._written_by_others: set[Name] = set()
        # Descendants of a changed action that may write any table.
        self._below_opaque: set[str] = set()
        self.meanings = cache(lambda name: meanings_of(head.outcomes[name].action, head))
        self.old_meanings = cache(lambda name: meanings_of(base.outcomes[name].action, base))
        self._pending: deque[str] = deque()
        self._waiting: set[str] = set()
        self._enqueue(name for name in head.outcomes if self._may_differ(name))
        for name in base.outcomes.keys() - head.outcomes.keys():
            self._remove(base.outcomes[name].action)
        while self._pending:
            self._waiting.remove(name := self._pending.popleft())
            self._follow(head.outcomes[name].action)

    def _reads_a_change(self, part: Fingerprint) -> bool:
        """Whether a fingerprint reads any rows or column that can differ."""
        return any(
            changed and (ROWS in changed or column in changed or column == UNLISTED)
            for table, column in part.reads
            for changed in [self._tables.get(table)]
        )

    def _may_differ(self, name: str) -> bool:
        """Whether an action was checked again, which means that its SQL or its inputs changed."""
        outcome = self._head.outcomes[name]
        is_same = outcome is self._base.outcomes.get(name)
        if isinstance(outcome.action, PythonTask):
            return not (is_same and self._base.graph.python == self._head.graph.python)
        return not is_same

    def _follow(self, action: Action) -> None:
        known = self.changed.get(action.name, set())
        if ROWS in known or not (found := set(self._differences(action)) - known):
            return
        self.changed[action.name] = known | found
        outcome = self._head.outcomes[action.name]
        self._mark(self._head.name_of(action), found)
        if ROWS in found:
            for table in self._tables_written(action, self._head):
                self._write(table, action)
        self._enqueue(self._dependents.get(action.name, ()))
        is_opaque = outcome.is_dynamic or isinstance(action, PythonTask | Foreign)
        if is_opaque and ROWS in found and action.name not in self._below_opaque:
            below = reachable([action.name], self._dependents)
            self._below_opaque |= below
            self._enqueue(below)

    def _remove(self, action: Action) -> None:
        if not isinstance(action, Declaration):
            for table in (self._base.name_of(action), *self._tables_written(action, self._base)):
                self._write(table, action)

    def _tables_written(self, action: Action, analysis: Analysis) -> Iterator[Name]:
        """Yield the tables that an action writes, in either version of the project."""
        project, earlier = analysis.graph.project, self._base.outcomes.get(action.name)
        for version in (action, earlier.action) if earlier else (action,):
            yield from (each.path.within(project) for each in tables_changed(version, project))

    def _rebuilding_owner(self, table: Name) -> Relation | None:
        """Return the action that owns a table, if each run of that action replaces the table."""
        owner = self._head.actions_by_table.get(table)
        return owner if isinstance(owner, Relation) and not owner.keeps_rows() else None

    def _write(self, table: Name, writer: Action) -> None:
        owner = self._rebuilding_owner(table)
        if owner and owner.name != writer.name and table not in self._written_by_others:
            self._written_by_others.add(table)
            self._enqueue([owner.name])
        self._mark(table, {ROWS})

    def _mark(self, table: Name, columns: Set[str]) -> None:
        if not columns <= self._tables[str(table)]:
            self._tables[str(table)] |= columns
            owner = self._head.actions_by_table.get(table)
            self._enqueue([*self._head.readers.get(table, ()), *([owner.name] if owner else ())])
            wildcards = (name for name in self._head.wildcards if name.may_mean(table))
            for wildcard in (name for name in wildcards if name != table):
                self._mark(wildcard, {ROWS})

    def _enqueue(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._waiting:
                self._waiting.add(name)
                self._pending.append(name)

    def _differences(self, action: Action) -> Iterator[str]:
        name = action.name
        if name not in self._base.outcomes:
            if not isinstance(action, Declaration):
                yield ROWS
            return
        old = self._base.outcomes[name].action
        if isinstance(action, Declaration) and isinstance(old, Declaration):
            return
        if action.disabled and old.disabled:
            return
        new = self.meanings(name)
        before = self.old_meanings(name) if self._may_differ(name) else new
        if self._rebuilt:
            before, new = ([each[0]._replace(storage=combine())] for each in (before, new))
        if (
            len(new) != len(before)
            or self._has_unseen_input(action)
            or self._shares_a_rebuilt_table(action)
        ):
            yield ROWS
            return
        for one, other in zip(before, new, strict=True):
            yield from self._compare(one, other)

    def _compare(self, old: Meaning, new: Meaning) -> Iterator[str]:
        was, now = combine(old.rows, old.storage), combine(new.rows, new.storage)
        if was.number != now.number or self._reads_a_change(now):
            yield ROWS
        for name in {**old.columns, **new.columns}:
            before, after = old.columns.get(name), new.columns.get(name)
            if (
                not (before and after)
                or before.number != after.number
                or self._reads_a_change(after)
            ):
                yield ROWS if name == UNLISTED else name
        old_order = [name for name in old.columns if name in new.columns]
        if old_order != [name for name in new.columns if name in old.columns]:
            yield ORDER

    def _shares_a_rebuilt_table(self, action: Action) -> bool:
        """Whether a changed table is rebuilt by one action and written by another, one being this.

        A rebuild undoes the other action's writes, so the two must run together.
        """
        own = self._head.name_of(action)
        written = self._tables_written(action, self._head)
        others = (each for each in written if each != own and self._rebuilding_owner(each))
        return own in self._written_by_others or any(self._tables.get(str(t)) for t in others)

    def _has_unseen_input(self, action: Action) -> bool:
        """Whether a dependency changed, and the action's SQL does not show how it is used."""
        outcome = self._head.outcomes[action.name]
        if any(name in self._below_opaque for name in action.dependencies):
            return True
        seen = {subject.name: found for subject, found in outcome.reads.items()}
        sees_more = outcome.is_dynamic or any(map(is_metadata, seen))
        for name in filter(self.changed.get, action.dependencies):
            other = self._head.outcomes[name].action
            read = seen.get(self._head.name_of(other))
            is_followed = read and not (isinstance(read, Routine) and not read.kind)
            if not isinstance(other, Assertion) and (sees_more or not is_followed):
                return True
        return False
