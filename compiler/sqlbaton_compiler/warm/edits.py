"""Runs a few edited files alone, and merges their drafts into those of an earlier compile.

JavaScript in one file can change what another reads, so the result is exact only if:

1. before the edit, the files gave the same result alone as in the whole project;
2. the edit changes only SQL and inert code, so the active code runs as it did; and
3. no other file can see the difference. Another file could see a new name, for example.
"""

from collections.abc import Set
from typing import NamedTuple

from msgspec import structs

from sqlbaton_compiler.javascript.drafts import Draft, Fault, Outcome, Row
from sqlbaton_compiler.javascript.evaluation import WarmContext, run_alone
from sqlbaton_compiler.javascript.sources import Sources
from sqlbaton_compiler.pipeline import DraftedProject, ProjectReader
from sqlbaton_compiler.settings.configuration import Configuration
from sqlbaton_compiler.sqlx import lexer
from sqlbaton_compiler.warm.inert import active_code


class _Share(NamedTuple):
    """The part of an outcome that came from some files."""

    drafts: list[Draft]
    faults: list[Fault]
    rows: list[Row]


class Edit:
    def __init__(
        self,
        paths: Set[str],
        earlier: DraftedProject,
        configuration: Configuration,
        warm: WarmContext,
    ) -> None:
        self._paths = paths
        self._earlier = earlier
        self._configuration = configuration
        self._warm = warm
        self._diagnostics = list(earlier.diagnostics)
        reader = ProjectReader(configuration, earlier.naming.declared, self._diagnostics, warm)
        self._sources = reader.reread(paths, earlier.sources)
        self.is_inert = all(map(self._is_inert, paths))

    def stood_alone(self) -> bool:
        """Say whether the earlier text of the files gives the same result when run alone."""
        alone = self._run(self._earlier.sources)
        return self._share(alone) == self._share(self._earlier.outcome)

    def apply(self) -> tuple[DraftedProject, bool]:
        """Return the drafts after the edit, and whether they are exact if the files stood alone."""
        earlier, alone = self._earlier, self._run(self._sources)
        drafted = structs.replace(
            earlier,
            sources=self._sources,
            outcome=self._merge(alone),
            diagnostics=self._diagnostics,
            action_cache=earlier.action_cache.copy(),
        )
        return drafted, self.is_inert and self._is_unseen(alone)

    def _run(self, sources: Sources) -> Outcome:
        entries, whole = self._earlier.entries, self._earlier.outcome
        return run_alone(
            self._paths, self._configuration, sources, entries, whole, self._warm.meanwhile
        )

    def _share(self, outcome: Outcome) -> _Share:
        return _Share(
            [draft for draft in outcome.drafts if draft.origin[0] in self._paths],
            [fault for fault in outcome.faults if fault.origin[0] in self._paths],
            [row for row in outcome.outline.rows if row.file in self._paths],
        )

    def _merge(self, alone: Outcome) -> Outcome:
        paths, whole, share = self._paths, self._earlier.outcome, self._share(alone)
        fresh = iter(share.drafts)  # Each takes the place of one that the files gave before.
        placed = (next(fresh, None) if each.origin[0] in paths else each for each in whole.drafts)
        faults = [fault for fault in whole.faults if fault.origin[0] not in paths]
        unlinked = [file for file in whole.outline.unlinked if file not in paths]
        unlinked += [file for file in alone.outline.unlinked if file in paths]
        return structs.replace(
            whole,
            drafts=[*filter(None, placed), *fresh],
            faults=faults + share.faults,
            outline=structs.replace(whole.outline, unlinked=unlinked),
        )

    def _is_inert(self, path: str) -> bool:
        versions = (self._earlier.sources, self._sources)
        if not path.endswith(".sqlx") or any(path in each.faults for each in versions):
            return False
        old, new = (each.texts[path] for each in versions)
        if not all(map(self._sources.parameters.is_plain, (old, new))):
            return False
        if self._earlier.outcome.refused or self._earlier.outcome.granted:
            return False  # Which files see a built-in depends on the errors of every file.
        return active_code(lexer.parse(old)) == active_code(lexer.parse(new))

    def _is_unseen(self, alone: Outcome) -> bool:
        """Say whether the edit is one that no other file can see, and that needs no other file."""
        paths, whole = self._paths, self._earlier.outcome
        old, new = self._share(whole), self._share(alone)
        involved = {*self._earlier.jinja_includes, *(each.origin[0] for each in whole.assignments)}
        for outline in (whole.outline, alone.outline):
            involved.update(outline.entangled, outline.waiting_for_assertions)
        for fault in whole.faults:  # An edit moves the lines in the stack of another file's error.
            involved.update(file for file, _ in fault.frames if fault.origin[0] not in paths)
        names = {row.target.name for row in new.rows}
        namesakes = [row.target for row in whole.outline.rows if row.target.name in names]
        return (
            whole.outline.is_settled
            and alone.outline.is_settled
            and involved.isdisjoint(paths)
            and old.rows == new.rows
            and paths == {draft.origin[0] for draft in new.drafts}
            and len(old.drafts) == len(new.drafts)
            and not any(map(_was_cut_short, old.faults + new.faults))
            and len(set(namesakes)) == len(namesakes)
            and (
                not whole.outline.waiting_for_assertions
                or _asserted_tables(old) == _asserted_tables(new)
            )
        )


def _was_cut_short(fault: Fault) -> bool:
    """Say whether an error may have kept the rest of its file's code from running."""
    return fault.code not in ("unknown-ref", "no-output", "extra-statement", "misplaced-block")


def _asserted_tables(share: _Share) -> list[tuple[str, ...]]:
    return [draft.dependencies for draft in share.drafts if draft.type == "assertion"]
