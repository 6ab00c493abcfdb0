"""Compiles one project again and again. Each graph equals the one that `compile_project` gives."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.javascript import v8
from sqlbaton_compiler.javascript.evaluation import WarmContext
from sqlbaton_compiler.jinja.reuse import Answers
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.npm.packages import MANIFEST
from sqlbaton_compiler.npm.registries import NPMRC
from sqlbaton_compiler.pipeline import DraftedProject, compile_graph, graph_of
from sqlbaton_compiler.project import graph_with_faults
from sqlbaton_compiler.settings.configuration import Configuration
from sqlbaton_compiler.warm.edits import Edit

_MAX_FILES_ALONE = 20
_GRACE_SECONDS = 0.2  # Restarting V8 takes about this long, so shorter work is not cancelled.


class Compiled(NamedTuple):
    graph: Graph
    folder: Folder  # The files as the compile saw them.
    incomplete: frozenset[str]  # Files whose SQL may have gaps, as where a reference failed.
    rerun: frozenset[str] | None  # The files whose JavaScript ran. None means all.


class _LastCompile(NamedTuple):
    """The last compile that finished."""

    drafted: DraftedProject
    options: CompileOptions
    unsaved: Mapping[str, str]
    reads_clock: bool
    stands_alone: frozenset[str] = frozenset()  # Files that give the same drafts when run alone.


class WarmCompiler:
    """Reads a file again only after `touch` names it, or after its unsaved text changes."""

    def __init__(self, root: Path, *, may_download: bool = True) -> None:
        self._root = root
        self._may_download = may_download
        self._answers = Answers()
        self._kept: _LastCompile | None = None
        self._touched: set[str] = set()

    def touch(self, paths: Iterable[str]) -> None:
        """Note files or folders that have been written, made or deleted."""
        self._touched.update(paths)

    def compile(
        self,
        options: CompileOptions,
        unsaved: Mapping[str, str] | None = None,
        *,
        meanwhile: Callable[[], None] = lambda: None,
        preview: Callable[[Compiled], None] | None = None,
    ) -> Compiled:
        """`meanwhile` is called often. It may raise to cancel, and nothing is then lost.

        If the whole project must be run, `preview` may first get a graph for which only the edited
        files have run. Their errors are almost always right, and the rest of it is out of date.
        """
        v8.warm_up(2)  # One is spare, since cancelling kills the other.
        unsaved = dict(unsaved or {})
        folder = Folder(self._root, unsaved)
        edited = self._edited(options, unsaved)
        if self._kept and edited is not None:
            alone = self._compile_edited(
                self._kept, edited, folder, options, meanwhile, bool(preview)
            )
            compiled, drafted, is_exact = alone
            if is_exact and drafted:
                stands_alone = edited or self._kept.stands_alone
                self._keep(
                    _LastCompile(drafted, options, unsaved, self._kept.reads_clock, stands_alone)
                )
                return compiled
            if preview and (drafted or compiled.graph.errors):
                preview(compiled)
        meanwhile()
        return self._compile_all(unsaved, options, meanwhile)

    def _edited(self, options: CompileOptions, unsaved: Mapping[str, str]) -> frozenset[str] | None:
        """Return the scripts whose text has changed, or None if anything else may have."""
        if not (kept := self._kept):
            return None
        then = kept.options if kept.reads_clock else structs.replace(kept.options, now=options.now)
        if then != options or any(map(_lacks_package, kept.drafted.diagnostics)):
            return None
        changed = {path for path, _ in unsaved.items() ^ kept.unsaved.items()}
        changed |= self._touched - unsaved.keys()
        folder, sources = Folder(self._root, unsaved), kept.drafted.sources
        if not all(path in sources.texts and _is_own(path) for path in changed):
            return None
        try:
            edited = frozenset(path for path in changed if folder.read(path) != sources.texts[path])
        except UserError:
            return None
        return edited if len(edited) <= _MAX_FILES_ALONE else None

    def _compile_edited(
        self,
        kept: _LastCompile,
        edited: frozenset[str],
        folder: Folder,
        options: CompileOptions,
        meanwhile: Callable[[], None],
        wants_preview: bool,
    ) -> tuple[Compiled, DraftedProject | None, bool]:
        """Return the graph from running only those files, its drafts, and whether it is exact."""
        drafted, is_exact = None, False

        def build(configuration: Configuration, diagnostics: list[Diagnostic]) -> Graph:
            nonlocal drafted, is_exact
            edit = Edit(edited, kept.drafted, configuration, self._context(meanwhile))
            if not edited:
                drafted, is_exact = kept.drafted, True
            elif (edit.is_inert or wants_preview) and (
                edited == kept.stands_alone or edit.stood_alone()
            ):
                drafted, is_exact = edit.apply()
            else:
                return Graph(project="", location="", actions=())
            diagnostics += drafted.diagnostics
            return graph_of(drafted, configuration, diagnostics, with_map=True)

        graph = graph_with_faults(folder, options, build)
        self._answers.rest(after_whole_compile=False)
        return Compiled(graph, folder, _incomplete(drafted), edited), drafted, is_exact

    def _compile_all(
        self, unsaved: Mapping[str, str], options: CompileOptions, meanwhile: Callable[[], None]
    ) -> Compiled:
        drafted = None

        def build(configuration: Configuration, diagnostics: list[Diagnostic]) -> Graph:
            nonlocal drafted
            warm = self._context(meanwhile)
            graph, drafted = compile_graph(configuration, diagnostics, True, warm)
            return graph

        folder = Folder(self._root, unsaved)
        graph = graph_with_faults(folder, options, build)
        self._answers.rest(after_whole_compile=bool(drafted))
        if drafted:
            self._keep(_LastCompile(drafted, options, unsaved, graph.reads_clock))
        return Compiled(graph, folder, _incomplete(drafted), None)

    def _context(self, meanwhile: Callable[[], None]) -> WarmContext:
        earlier = self._kept.drafted.sources if self._kept else None
        return WarmContext(earlier, self._answers, self._may_download, _after_grace(meanwhile))

    def _keep(self, kept: _LastCompile) -> None:
        self._kept = kept
        self._touched.clear()


def _is_own(path: str) -> bool:
    return path.startswith(("definitions/", "includes/"))


def _lacks_package(diagnostic: Diagnostic) -> bool:
    """Say whether a package is missing. It may reach the cache with no change to the project."""
    at = diagnostic.at
    return diagnostic.severity == "error" and at is not None and at.file in (MANIFEST, NPMRC)


def _incomplete(drafted: DraftedProject | None) -> frozenset[str]:
    if not drafted:
        return frozenset()
    outcome = drafted.outcome
    return frozenset([*outcome.outline.unlinked, *(fault.origin[0] for fault in outcome.faults)])


def _after_grace(meanwhile: Callable[[], None]) -> Callable[[], None]:
    grace_ends = time.monotonic() + _GRACE_SECONDS
    return lambda: meanwhile() if time.monotonic() > grace_ends else None
