"""Keeps a project compiled, checked and linted while its files change."""

import gc
import time
from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import Path

from msgspec import structs

from sqlbaton.analysis.check import Analysis, Checker
from sqlbaton.analysis.findings import Finding
from sqlbaton.analysis.lint.rules import ADVISORY, Linter
from sqlbaton.editor.assist.ranges import certain_range
from sqlbaton.editor.snapshot import Snapshot
from sqlbaton.local.schemas import SampleSchemas
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Action, Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.warm.compiler import Compiled, WarmCompiler

_QUICK_SECONDS = 0.08  # A whole compile that takes less is not worth a preview.


class LiveProject:
    def __init__(self, root: Path, *, lints: bool, may_download: bool) -> None:
        self._root = root
        self._compiler = WarmCompiler(root, may_download=may_download)
        self._checker = Checker(SampleSchemas(root))
        self._linter = Linter(skipped=["sql-syntax"]) if lints else None  # `check` parses too.
        self._is_quick = False

    def touch(self, paths: Iterable[str]) -> None:
        """Note files or folders that have changed on the disk."""
        for path in paths:
            if path.partition("/")[0] == "samples":
                self._checker.sources = SampleSchemas(self._root)
            else:
                self._compiler.touch([path])

    def update(
        self,
        options: CompileOptions,
        unsaved: Mapping[str, str] | None = None,
        *,
        meanwhile: Callable[[], None] = lambda: None,
        first: Set[str] = frozenset(),
        early: Callable[[Snapshot], None] = lambda _: None,
    ) -> Snapshot:
        """Bring everything up to date. `meanwhile` is called often, and may raise to cancel.

        The files in `first` are checked before the others, and `early` receives their snapshot.
        """
        # A caught error's traceback is a reference cycle that holds a whole graph. Hundreds would
        # pile up if they reached the oldest generation, which Python rarely collects.
        gc.collect(1)
        started = time.monotonic()

        def report_first(compiled: Compiled) -> None:
            nonlocal started
            early(self._examine(compiled, frozenset(first), meanwhile))
            started = time.monotonic()

        preview = report_first if first and not self._is_quick else None
        compiled = self._compiler.compile(options, unsaved, meanwhile=meanwhile, preview=preview)
        if compiled.rerun is None:
            self._is_quick = time.monotonic() - started < _QUICK_SECONDS
        if first:
            report_first(compiled)
        meanwhile()
        return self._examine(compiled, None, meanwhile)

    def _examine(
        self, compiled: Compiled, files: frozenset[str] | None, meanwhile: Callable[[], None]
    ) -> Snapshot:
        graph = _disable_incomplete(compiled.graph, compiled.incomplete)
        names = None
        if files is not None:
            names_by_file = {file: _actions_of_file(file, graph) for file in files}
            names = {name for found in names_by_file.values() for name in found}
            # The other problems of an include or a settings file need a check of the whole project.
            faulty = {each.at.file for each in graph.errors if each.at}
            files = frozenset(file for file in files if names_by_file[file] or file in faulty)
        analysis = self._check(graph, names, meanwhile)
        findings = analysis.findings if names is None else analysis.findings_about(names)
        problems = [*graph.diagnostics, *_without_repeats(findings, graph)]
        problems += self._lint(analysis, compiled, names, findings, meanwhile)
        return Snapshot(compiled, analysis, problems, files)

    def _check(
        self, graph: Graph, names: Set[str] | None, meanwhile: Callable[[], None]
    ) -> Analysis:
        # A stopped compile has no actions, and would empty the checker's cache.
        return (self._checker if graph.actions else Checker()).check(graph, names, meanwhile)

    def _lint(
        self,
        analysis: Analysis,
        compiled: Compiled,
        names: Set[str] | None,
        findings: Iterable[Finding],
        meanwhile: Callable[[], None],
    ) -> list[Diagnostic]:
        if not (self._linter and analysis.graph.actions):
            return []
        try:
            found = self._linter.lint(analysis, compiled.folder, names, meanwhile)
        except UserError as error:
            return list(error.diagnostics)
        taken = {(each.at.file, each.at.line, each.at.column) for each in findings if each.at}
        return [
            structs.replace(each, severity="warning") if each.rule in ADVISORY else each
            for each in found
            if not (
                each.at and each.at.column and (each.at.file, each.at.line, each.at.column) in taken
            )
        ]


def _disable_incomplete(graph: Graph, incomplete: Set[str]) -> Graph:
    """Disable the actions whose SQL is incomplete, so that one compile error causes no other."""
    if not graph.errors:
        return graph
    traces = graph.source_map.actions

    def has_gap(action: Action) -> bool:
        return action.file in incomplete or traces[action.name].file in incomplete

    actions = tuple(structs.replace(a, disabled=True) if has_gap(a) else a for a in graph.actions)
    enabled = {action.target for action in actions if not action.disabled}
    faulty = {each.at.file for each in graph.errors if each.at} | set(incomplete)
    tests = tuple(t for t in graph.tests if t.subject in enabled and t.file not in faulty)
    return structs.replace(graph, actions=actions, tests=tests)


def _without_repeats(findings: list[Finding], graph: Graph) -> list[Finding]:
    """Drop the findings that the compile also reported, such as a config's unknown column."""

    def place(problem: Diagnostic) -> tuple[str, tuple[int, int]] | None:
        file = problem.at.file if problem.at else ""
        span = certain_range(problem, graph.source_map.files.get(file, ""))
        return (file, span) if span else None

    taken = {place(each) for each in graph.errors if each.code == "invalid-config"} - {None}
    return [each for each in findings if place(each) not in taken] if taken else findings


def _actions_of_file(file: str, graph: Graph) -> set[str]:
    """Return the actions that a file defines or tests."""
    tested = {str(test.subject) for test in graph.tests if test.file == file}
    return tested | {action.name for action in graph.actions if action.file == file}
