"""The input of the lint rules: a graph, its SQL, and their locations in the user's files."""

import re
from bisect import bisect
from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

from sqlbaton.analysis.check import Analysis
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.mapping.origins import Origins, origins_of
from sqlbaton_compiler.model.action_sql import SEPARATOR, expressions_of, jobs_of
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.graph import Action

_Result = TypeVar("_Result")
# By action name: the action, and the cached results that depend only on it.
Memo = dict[str, tuple[Action, dict[Hashable, Any]]]


class Script:
    """The SQL of one job. A block may open in one of its pieces and close in another."""

    def __init__(self, action: Action, pieces: tuple[str, ...]) -> None:
        self.action = action
        self.pieces = pieces
        self.sql = SEPARATOR.join(pieces)

    def piece_at(self, offset: int) -> tuple[str, int]:
        starts = [0, *accumulate(len(piece) + len(SEPARATOR) for piece in self.pieces[:-1])]
        index = bisect(starts, offset) - 1
        piece = self.pieces[index]
        return piece, min(offset - starts[index], len(piece.rstrip()))


class Project:
    """The project being linted. Rules report on `actions`, and may compare them with `enabled`."""

    def __init__(
        self,
        analysis: Analysis,
        folder: Folder,
        only: Collection[str] | None,
        memo: Memo,
        meanwhile: Callable[[], None],
    ) -> None:
        self.analysis = analysis
        self.graph = graph = analysis.graph
        self.enabled = [action for action in graph.actions if not action.disabled]
        self.by_name = {action.name: action for action in graph.actions}
        self.actions = [each for each in self.enabled if only is None or each.name in only]
        self._folder = folder
        self._memo = memo
        self._meanwhile = meanwhile
        self._texts: dict[str, str] = {}
        self._lines: dict[str, list[str]] = {}
        # Only the last action's, since rules visit actions in turn.
        self._origins: tuple[Action, Origins] | None = None

    def cached(self, action: Action, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call a pure function of an action, and cache the result until the action changes."""
        self._meanwhile()
        known = self._memo.get(action.name)
        if not known or known[0] != action:
            known = self._memo[action.name] = action, {}
        key = work, *(each for each in arguments if each is not action)
        if key not in known[1]:
            known[1][key] = work(*arguments)
        result: _Result = known[1][key]
        return result

    @cached_property
    def scripts(self) -> list[Script]:
        return scripts_in(self.actions)

    def text(self, file: str) -> str:
        self._meanwhile()
        if file not in self._texts:
            try:
                self._texts[file] = self._folder.read(file)
            except UserError:  # A package's file is not in the folder.
                self._texts[file] = ""
        return self._texts[file]

    def lines(self, file: str) -> list[str]:
        if file not in self._lines:
            self._lines[file] = self.text(file).split("\n")
        return self._lines[file]

    def line_with(self, file: str, *patterns: str, after: int = 1) -> Location:
        """Locate the first match of the first pattern that matches, starting at line `after`."""
        rest = self.text(file).split("\n", after - 1)[-1]
        for pattern in patterns:
            if found := re.search(pattern, rest, re.MULTILINE):
                return self._folder.locate(file, after + rest.count("\n", 0, found.end()))
        return self._folder.locate(file, after)

    def definition(self, action: Action) -> Location:
        name = re.escape(action.canonical_target.name)
        if action.file.endswith(".sqlx"):
            return self.line_with(action.file, r"^ *config\b")
        if action.file.endswith(".sql"):
            return self.line_with(action.file)
        called = rf"\b(publish|operate|assert)\(\s*[\"'`]{name}[\"'`]"
        return self.line_with(action.file, called, rf"^ *{name}:", rf"\b{name}\b")

    def mention(self, action: Action, other: Action) -> Location:
        """Return where an action names one that it depends on."""
        name = re.escape(other.canonical_target.name)
        quoted = rf"[\"'`.]{name}[\"'`]"
        after = 1 if action.file.endswith(".sqlx") else self.definition(action).line or 1
        return self.line_with(action.file, rf"\b(ref|src)\(.*{quoted}", quoted, after=after)

    def source_of(self, script: Script, offset: int) -> Location:
        """Return the line and column that a place in compiled SQL came from."""
        if not self._origins or self._origins[0] is not script.action:
            self._origins = script.action, origins_of(script.action, self.graph.source_map)
        return self._origins[1].locate(script.sql, offset)

    def fault_in(self, script: Script, offset: int, message: str, fix: str) -> Diagnostic:
        at = self.source_of(script, offset)
        piece, offset = script.piece_at(offset)
        start = piece.rfind("\n", 0, offset) + 1
        compiled = piece[max(start, offset - 60) : offset + 60].partition("\n")[0].strip()
        if compiled not in self.text(at.file):
            fix += f" It compiles to: {compiled}"
        return Diagnostic(message, fix, at)


def scripts_in(actions: list[Action]) -> list[Script]:
    return [Script(action, pieces) for action in actions for pieces in dict.fromkeys(_jobs(action))]


def _jobs(action: Action) -> list[tuple[str, ...]]:
    return [*jobs_of(action), *((f"SELECT\n{each}",) for each in expressions_of(action))]
