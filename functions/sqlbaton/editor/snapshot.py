"""A project at one moment of its editing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from sqlbaton.analysis.check import Analysis
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Action
from sqlbaton_compiler.warm.compiler import Compiled


class Snapshot:
    """`files` names the files whose problems are all known. None means every file."""

    def __init__(
        self,
        compiled: Compiled,
        analysis: Analysis,
        problems: Sequence[Diagnostic],
        files: frozenset[str] | None,
    ) -> None:
        self.graph = compiled.graph
        self.folder = compiled.folder
        self.analysis = analysis
        self.problems = problems
        self.files = files

    def covers(self, path: str) -> bool:
        return self.files is None or path in self.files

    def text(self, path: str) -> str | None:
        """Return a file as it was compiled, if it can be read."""
        if path in self.graph.source_map.files:
            return self.graph.source_map.files[path]
        try:
            return self.folder.read(path)
        except UserError:
            return None

    def actions_named(self, parts: Sequence[str]) -> list[Action]:
        """Find actions as `ref` does. The last part is a name, after any project and dataset."""
        *qualifiers, name = parts
        found = [
            action
            for action in self._by_name.get(name, ())
            if _ends_with(
                (action.canonical_target.database, action.canonical_target.schema), qualifiers
            )
        ]
        if found or qualifiers:
            return found
        if "." in name:
            return self.actions_named(name.rsplit(".", 2))
        return [action for action in self.graph.actions if action.task and action.task == name]

    def actions_in(self, path: str) -> list[Action]:
        return [action for action in self.graph.actions if action.file == path]

    @cached_property
    def _by_name(self) -> dict[str, list[Action]]:
        named = defaultdict(list)
        for action in self.graph.actions:
            named[action.canonical_target.name].append(action)
        return named


def _ends_with(whole: Sequence[str], parts: Iterable[str]) -> bool:
    return all(part in ("", own) for own, part in zip(whole[::-1], [*parts][::-1], strict=False))
