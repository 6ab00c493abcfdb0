"""Compiles a commit's files with a deployment's settings, and stores the result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Literal

from msgspec import Struct, json, structs

import sqlbaton
import sqlbaton_compiler
from sqlbaton.analysis.comparing import actions_by_comparison
from sqlbaton.analysis.diffing.versions import Version
from sqlbaton.engine.ports import Clock
from sqlbaton.engine.requests.compiling import compile_request
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.releases import save_release
from sqlbaton.git.repository import Repository
from sqlbaton.git.source import Source, checked_out, load_source, save_source
from sqlbaton.service.current import Live
from sqlbaton.service.inspection import inspect
from sqlbaton.service.launcher import Recompile
from sqlbaton.service.logs import Logs
from sqlbaton.service.sandbox import CompileFailed, Limits, compile_in_child
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.graph import Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.model.selector_syntax import Comparison, comparisons_in
from sqlbaton_compiler.npm import packages
from sqlbaton_compiler.settings.file_names import PROJECT_FILE

_NPMRC = ".npmrc"
_PACKAGES = tuple(Path(package.__file__ or "").parent for package in (sqlbaton, sqlbaton_compiler))


class InstallFailed(UserError):
    """A package download failed. The commit itself may be sound."""


class Setup(Struct, frozen=True, kw_only=True):
    """What a deployment adds to every compile."""

    warehouse: Literal["duckdb", "bigquery"]
    profile: str | None = None
    parameters: dict[str, str] = {}
    limits: Limits = Limits()


class Builder:
    def __init__(
        self,
        ledger: Ledger,
        repository: Repository,
        clock: Clock,
        logs: Logs,
        npm_token: Callable[[], str | None],
        setup: Setup,
    ) -> None:
        self._ledger = ledger
        self._repository = repository
        self._clock = clock
        self._logs = logs
        self._npm_token = npm_token
        self._setup = setup
        self.profile = setup.profile
        self.limits = setup.limits
        # A digest, so that readers of the release pointer do not see the parameters' values.
        self.identity = sha256(
            json.encode([_digest_of(_PACKAGES), str(repository.folder), setup], order="sorted")
        ).hexdigest()[:16]

    def build(self, commit: str, source: Source, released_at: datetime | None = None) -> Live:
        """Make a commit's release. Pass `released_at` to rebuild an earlier release.

        Only a new release must pass the project's required checks, so they never block a rollback.
        """
        options = CompileOptions(now=self._clock.now(), profile=self._setup.profile)
        with self._open_source(source, options) as (root, graph):
            if graph.required and released_at is None:
                failures = inspect(root, graph, self._setup.limits, graph.required).failures
                if failures:
                    raise CompileFailed(graph, failures)
        self._logs.release_warned(commit, *graph.diagnostics, *_unclaimed_schedules(graph))
        release = save_release(self._ledger, graph)
        return Live(
            commit=commit,
            release=release.id,
            source_map=release.source_map,
            source=save_source(self._ledger, source),
            released_at=released_at or self._clock.now(),
            schedules=graph.schedules,
            reads_clock=graph.reads_clock,
            profile=graph.profile,
            asked_profile=self.profile,
            run_parameters=graph.run_parameters,
            notifications=graph.notifications,
        )

    def open_release(self, live: Live) -> AbstractContextManager[tuple[Path, Graph]]:
        """Check out a release's files, and compile them as of the time of the release."""
        options = CompileOptions(now=live.released_at, profile=self._setup.profile)
        return self._open_source(load_source(self._ledger, live.source), options)

    def recompile(self, order: Recompile) -> str:
        """Make a release for one run, and return its id."""
        released = load_source(self._ledger, order.source)
        compile = partial(self._compile, released)
        compare = partial(self._compare, released, order.options)
        graph = compile_request(compile, compare, order.options, order.request, order.is_backfill)
        return save_release(self._ledger, graph, for_one_run=True).id

    def _compile(self, source: Source, options: CompileOptions) -> Graph:
        with self._open_source(source, options) as (_, graph):
            return graph

    def _compare(
        self, released: Source, options: CompileOptions, graph: Graph, selectors: Sequence[str]
    ) -> dict[str, tuple[str, ...]]:
        """Find the actions that each `changed:` or `affected:` selector matches."""
        comparisons, head = comparisons_in(selectors), Version(graph)
        if any(each.method == "affected" for each in comparisons):
            with checked_out(released) as root:
                head = self._with_samples(root, graph)
        matches: dict[str, tuple[str, ...]] = {}
        for method, ref in comparisons:
            # Only single commits are fetched, so the base is the ref itself, not a merge base.
            commit = self._repository.resolve(ref)
            open_base = partial(self._open_base, commit, released, options)
            warn = partial(self._logs.release_warned, commit)
            selector = f"{method}:{ref}+"  # Parsing removes one "+", and a ref may end in another.
            matches |= actions_by_comparison(head, [selector], open_base, warn)
        return matches

    @contextmanager
    def _open_base(
        self, commit: str, released: Source, options: CompileOptions, comparison: Comparison
    ) -> Iterator[Version]:
        source = _with_registries_of(released, self._repository.source(commit))
        with self._open_source(source, options) as (root, graph):
            needs_samples = comparison.method == "affected"
            yield self._with_samples(root, graph) if needs_samples else Version(graph)

    def _with_samples(self, root: Path, graph: Graph) -> Version:
        return Version(graph, inspect(root, graph, self._setup.limits).source)

    @contextmanager
    def _open_source(self, source: Source, options: CompileOptions) -> Iterator[tuple[Path, Graph]]:
        setup = self._setup
        options = structs.replace(
            options, warehouse=setup.warehouse, environment_parameters=setup.parameters
        )
        with checked_out(source) as root:
            token = self._npm_token() if _NPMRC in source.files else None
            try:
                # Install in this process, because the child process must never get the token.
                packages.install(root, {"NPM_TOKEN": token} if token else {})
            except UserError as error:
                raise InstallFailed(*error.diagnostics) from None
            yield root, compile_in_child(root, options, setup.limits)


@cache
def _digest_of(folders: tuple[Path, ...]) -> str:
    """Hash SQLBaton's own code, because two builds may have the same version number."""
    digest = sha256()
    for folder in folders:
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.js")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _unclaimed_schedules(graph: Graph) -> Iterator[Diagnostic]:
    """Warn of schedules that need a profile, in case the deployment's was left out by mistake."""
    for name, schedule in graph.schedules.items():
        if graph.profile is None and schedule.profile:
            message = f'The schedule "{name}" will not fire here: this deployment has no profile.'
            fix = f'If it should, deploy or serve with the profile "{schedule.profile}".'
            yield Diagnostic(
                message, fix, Location(PROJECT_FILE), "warning", code="schedule-not-claimed"
            )


def _with_registries_of(released: Source, other: Source) -> Source:
    """Use the release's .npmrc, so that an unreviewed branch cannot redirect the npm token."""
    files = {path: content for path, content in other.files.items() if path != _NPMRC}
    links = {path: to for path, to in other.links.items() if path != _NPMRC}
    if _NPMRC in released.files:
        files[_NPMRC] = released.files[_NPMRC]
    return Source(files=files, links=links)
