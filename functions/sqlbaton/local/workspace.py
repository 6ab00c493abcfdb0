"""The `.sqlbaton/` folder of a project: its run history and its local warehouse."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from sqlbaton.engine.ports import Warehouse
from sqlbaton.engine.state.history import LATEST, History, active_runs
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Plan
from sqlbaton.engine.state.releases import load_release
from sqlbaton.local.builders import Builder, actions_of, no_builder
from sqlbaton.local.store import SQLiteStore
from sqlbaton.service.current import load_current
from sqlbaton_compiler.files.folder import leads_outside
from sqlbaton_compiler.model.errors import Diagnostic, NotFound, UserError
from sqlbaton_compiler.model.graph import DEFAULT_PRICE_PER_TIB, Action, Target
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.project import Defaults, compile_project, read_defaults
from sqlbaton_compiler.settings.file_names import holds_project

DUCKDB = "duckdb"
BIGQUERY = "bigquery"
SERVE = "serve"
TURN = "turn"  # While a query holds this lock, `serve` lets go of the warehouse.
_TURN_SECONDS = 60


class WarehouseBusy(UserError):
    """Another process owns the warehouse."""


class _Served(NamedTuple):
    project: str
    location: str
    release: str


class Workspace:
    def __init__(self, root: Path, folder: Path | None = None) -> None:
        self.root = root
        self.folder = folder or root / ".sqlbaton"
        self.database = self.folder / "warehouse.duckdb"
        self.served_samples = self.folder / "samples"  # Of the commit that `serve` runs.
        self._history = self.folder / "history.sqlite"

    def store(self, create: bool = True) -> closing[SQLiteStore]:
        """Open the history. Without `create`, a folder that has none is left as it is."""
        if create:
            self._prepare()
        return closing(SQLiteStore(self._history if create or self._history.exists() else None))

    def defaults(self, options: CompileOptions) -> Defaults:
        """Return the project's defaults or, in the folder of `serve`, the last run's."""
        if served := self._served():
            return Defaults(served.project, served.location, "duckdb", DEFAULT_PRICE_PER_TIB)
        return read_defaults(self.root, options)

    def actions(self, options: CompileOptions) -> Sequence[Action]:
        """Return the project's actions or, in the folder of `serve`, the last run's."""
        if served := self._served():
            with self.store(create=False) as store:
                return actions_of(Ledger(store), served.release)
        graph = compile_project(self.root, options)
        if graph.errors:
            raise UserError(*graph.errors)
        return graph.actions

    @contextmanager
    def owning(self, warehouse: str) -> Iterator[None]:
        """Be the one process that runs on a warehouse. The claim ends when the process does."""
        self._prepare()
        try:
            lock = self._lock(warehouse).acquire(timeout=1)  # Outlasts an `is_owned` probe.
        except Timeout:
            message = f"Another sqlbaton process is using the {warehouse} warehouse of {self.root}."
            fix = "Wait for it, or stop its run with `sqlbaton cancel latest`."
            raise WarehouseBusy(Diagnostic(message, fix, code="warehouse-in-use")) from None
        with lock:
            yield

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Make any `serve` of this folder finish its running actions, and then pause."""
        self._prepare()
        with ExitStack() as stack:
            if self.is_owned(SERVE):
                try:
                    stack.enter_context(self._lock(TURN).acquire(timeout=_TURN_SECONDS))
                    self._lock(DUCKDB).acquire(timeout=_TURN_SECONDS).lock.release()
                except Timeout:
                    message = "`serve`, or another query, has kept the warehouse for a minute."
                    fix = "Try again later. `sqlbaton runs --remote URL` lists the runs to cancel."
                    raise WarehouseBusy(Diagnostic(message, fix, code="warehouse-in-use")) from None
            yield

    def is_owned(self, warehouse: str) -> bool:
        try:
            with self._lock(warehouse).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def is_orphaned(self, run: Plan) -> bool:
        """Whether an unfinished run has no process left to continue it."""
        return not self.is_owned(SERVE if run.commit else run.warehouse)

    @contextmanager
    def warehouse(
        self,
        name: str,
        project: str,
        location: str,
        sources: Collection[Target] = (),
        builder: Builder = no_builder,
    ) -> Iterator[Warehouse]:
        if name == BIGQUERY:
            from sqlbaton.gcp.bigquery import BigQueryWarehouse

            yield BigQueryWarehouse(project, location)
        else:
            from sqlbaton.local.warehouse.adapter import DuckDBWarehouse

            with DuckDBWarehouse(
                self.database,
                project=project,
                samples=self._samples(),
                sources=sources,
                unfinished_runs=self._unfinished_runs,
                builder=builder,
            ) as warehouse:
                yield warehouse

    def _served(self) -> _Served | None:
        """In the folder of `serve`, give the last run's release, or else the current release."""
        if holds_project(self.root):
            return None
        with self.store(create=False) as store:
            ledger = Ledger(store)
            with suppress(NotFound):
                if (plan := History(ledger).plan(LATEST)).commit:
                    return _Served(plan.project, plan.location, plan.release)
            if live := load_current(ledger).live:
                topology = load_release(ledger, live.release).topology
                return _Served(topology.project, topology.location, live.release)
        return None

    def _unfinished_runs(self) -> list[str]:
        with self.store(create=False) as store:
            return active_runs(store)

    def _samples(self) -> Path:
        folder = self.served_samples if self._served() else self.root / "samples"
        if not Path(os.path.realpath(folder)).is_relative_to(folder.parent.resolve()):
            raise leads_outside(folder.relative_to(self.root).as_posix())
        return folder

    def _lock(self, warehouse: str) -> FileLock:
        return FileLock(self.folder / f"{warehouse}.lock", thread_local=False)

    def _prepare(self) -> None:
        if not self._history.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / ".gitignore").write_text("*\n")
