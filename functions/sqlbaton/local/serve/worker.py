"""The worker of `serve`. It holds the warehouse only during runs, and yields it to `query`."""

from contextlib import ExitStack, closing, suppress
from functools import partial
from threading import Lock
from time import monotonic, sleep
from typing import NamedTuple

from sqlbaton.engine.engine import Engine
from sqlbaton.engine.execution.worker import Worker
from sqlbaton.engine.messages import RunTask, Work
from sqlbaton.engine.ports import Warehouse
from sqlbaton.engine.state.source_findings import waiting_for
from sqlbaton.engine.state.states import load_progress
from sqlbaton.git.source import load_source
from sqlbaton.local.builders import Builders, actions_of
from sqlbaton.local.workspace import DUCKDB, TURN, WarehouseBusy, Workspace
from sqlbaton.service.current import Live, load_current
from sqlbaton.service.watcher import Sightings, Survey, Surveyor
from sqlbaton.tasks.host import TaskHost
from sqlbaton_compiler.model.graph import Action, Target

_MAX_WAIT_SECONDS = 10  # How long work waits for a query, before it is left to the tick.
_PAUSE_SECONDS = 0.1


class _Handlers(NamedTuple):
    warehouse: Warehouse
    worker: Worker
    tasks: TaskHost


class ServedWorker:
    def __init__(self, engine: Engine, workspace: Workspace) -> None:
        self._engine = engine
        self._workspace = workspace
        self._lock = Lock()
        self._holding = ExitStack()
        self._handlers: _Handlers | None = None  # Set while the warehouse is open.
        self._busy = 0
        self._begun: set[tuple[str, str]] = set()  # Runs and actions that may have a job going.
        self._samples_commit = ""
        self._builders: dict[str, Builders] = {}  # By release, most recently used first.
        self._surveyor = Surveyor(engine.ledger, engine.clock)
        self._sightings: dict[Survey, Sightings] = {}  # Valid while the files are unchanged.
        self._files_when_closed: list[tuple[str, int, int]] = []

    def handle(self, message: Work | RunTask) -> None:
        plan = self._engine.history.plan(message.run)
        action = message.run, message.action
        if action not in self._begun:
            self._wait_for_queries()
        with self._lock:
            try:
                if action not in self._begun and self._yield_to_query():
                    return
                handlers = self._handlers or self._open(plan.project, plan.location)
            except WarehouseBusy:
                return  # A query is running. The next tick tries again.
            self._sightings.clear()
            if plan.commit != self._samples_commit:
                live = load_current(self._engine.ledger).live
                if live and (
                    live.commit == plan.commit or self._awaits_source(plan.run, message.action)
                ):
                    self._sync_samples(live)
            self._use_release(plan.release)
            self._begun.add(action)
            self._busy += 1
        try:
            if isinstance(message, Work):
                handlers.worker.handle(message)
            else:
                handlers.tasks.handle(message)
        finally:
            with self._lock:
                self._busy -= 1
        if self._awaits_source(*action):
            self._begun.discard(action)
            self.close_if_idle()

    def see(self, survey: Survey) -> Sightings:
        """Look at watched tables. Between runs, open the warehouse only if its files changed."""
        with self._lock:
            if self._yield_to_query():
                raise WarehouseBusy
            if live := load_current(self._engine.ledger).live:
                self._sync_samples(live)
            if (handlers := self._handlers) is None:
                return self._see_while_closed(survey)
            self._use_release(survey.release)
            self._busy += 1
        try:
            return self._surveyor.see(handlers.warehouse, survey)
        finally:
            with self._lock:
                self._busy -= 1

    def close_if_idle(self) -> None:
        with self._lock:
            if self._yield_to_query() or self._busy:
                return
            if all(map(self._only_waits, self._engine.control.active())):
                self.close()

    def end_tasks(self) -> None:
        if handlers := self._handlers:
            handlers.tasks.close()

    def close(self) -> None:
        self._handlers = None
        self._holding.close()
        self._builders = {}
        self._begun.clear()

    def _yield_to_query(self) -> bool:
        """Return whether a query wants the warehouse. If so, close it once no job is running."""
        if not self._workspace.is_owned(TURN):
            return False
        if self._handlers and not self._busy:
            runs = self._engine.control.active()
            if self._begun.isdisjoint((run, name) for run in runs for name in self._running(run)):
                self.close()
        return True

    def _wait_for_queries(self) -> None:
        deadline = monotonic() + _MAX_WAIT_SECONDS
        while monotonic() < deadline:
            with self._lock:
                if not self._yield_to_query():
                    return
            sleep(_PAUSE_SECONDS)

    def _builder(self, table: Target) -> Action | None:
        return next(filter(None, (builder(table) for builder in self._builders.values())), None)

    def _see_while_closed(self, survey: Survey) -> Sightings:
        if self._files() != self._files_when_closed or survey not in self._sightings:
            place = self._surveyor.place(survey.release, survey.tables)
            warehouse = self._open(place.project, place.location).warehouse
            with closing(self):
                self._use_release(survey.release)
                self._sightings[survey] = self._surveyor.see(warehouse, survey)
        return self._sightings[survey]

    def _use_release(self, release: str) -> None:
        others = dict(self._builders)  # Jobs read the dictionary without the lock.
        latest = others.pop(release, Builders(partial(actions_of, self._engine.ledger, release)))
        self._builders = {release: latest} | others

    def _awaits_source(self, run: str, action: str) -> bool:
        return self._engine.ledger.get(waiting_for(run, action)) is not None

    def _only_waits(self, run: str) -> bool:
        """Whether a run only waits for sources. Loading their data needs the warehouse free."""
        running = self._running(run)
        return bool(running) and all(self._awaits_source(run, name) for name in running)

    def _running(self, run: str) -> list[str]:
        progress, _ = load_progress(self._engine.ledger, self._engine.history.plan(run))
        return [progress.graph.nodes[position].name for position in progress.running]

    def _files(self) -> list[tuple[str, int, int]]:
        database = self._workspace.database
        found = []
        for path in (database, database.with_name(f"{database.name}.wal")):
            with suppress(FileNotFoundError):
                found.append((path.name, (status := path.stat()).st_mtime_ns, status.st_size))
        return found

    def _note_files(self) -> None:
        self._files_when_closed = self._files()

    def _open(self, project: str, location: str) -> _Handlers:
        engine, workspace = self._engine, self._workspace
        with ExitStack() as stack:
            stack.enter_context(workspace.owning(DUCKDB))
            if self._files() != self._files_when_closed:
                self._sightings.clear()
            stack.callback(self._note_files)  # After the close, and before the lock is released.
            workspace.served_samples.mkdir(exist_ok=True)
            warehouse = stack.enter_context(
                workspace.warehouse(DUCKDB, project, location, builder=self._builder)
            )
            self._holding = stack.pop_all()
        self._handlers = _Handlers(warehouse, engine.worker(warehouse), TaskHost(engine, warehouse))
        return self._handlers

    def _sync_samples(self, live: Live) -> None:
        """Mirror the live commit's samples, touching only the files that differ."""
        if live.commit == self._samples_commit:
            return
        self._sightings.clear()
        folder = self._workspace.served_samples
        wanted = {
            folder / path.removeprefix("samples/"): content
            for path, content in load_source(self._engine.ledger, live.source).files.items()
            if path.startswith("samples/")
        }
        for path in folder.rglob("*"):
            if path.is_file() and path not in wanted:
                path.unlink()
        for path, content in wanted.items():
            if not path.is_file() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        self._samples_commit = live.commit
