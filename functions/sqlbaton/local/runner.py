"""The whole engine inside one command: handlers on threads, and the tick on the caller's."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from time import monotonic

from msgspec import Struct

from sqlbaton.clock import SystemClock
from sqlbaton.engine.engine import Engine
from sqlbaton.engine.execution.task_jobs import abandon_tasks, stop_jobs_of_tasks
from sqlbaton.engine.messages import Topic
from sqlbaton.engine.ports import Store, Warehouse
from sqlbaton.engine.recovery.resumption import records_to_resume
from sqlbaton.engine.requests.control import request_cancel
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.events import Event, RunEnded
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.owners import Home
from sqlbaton.engine.state.records import LastSeen, Marker, Plan, RunRequest
from sqlbaton.git.identity import of_checkout
from sqlbaton.local.builders import Builder, no_builder
from sqlbaton.local.bus import ThreadBus
from sqlbaton.local.store import SQLiteStore
from sqlbaton.local.workspace import DUCKDB, Workspace
from sqlbaton.tasks.host import TaskHost
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.model.graph import Target

# Also how soon a cancel from another process is noticed.
TICK_SECONDS = 2
_ERRORS_IN_A_ROW = 20


class Notice(Struct, frozen=True):
    """A message for the user that is not an event of the engine."""

    text: str


class Interrupt:
    """The user has asked to stop."""


def home_of(root: Path) -> Home:
    return Home(cache(partial(of_checkout, root)))


class Runner:
    def __init__(self, store: Store, warehouse: Warehouse, warehouse_name: str, root: Path) -> None:
        self.warehouse = warehouse
        self._warehouse_name = warehouse_name
        self._ended: set[str] = set()  # A run stays listed as active for a moment after its end.
        self._news: SimpleQueue[Event | Exception | Interrupt] = SimpleQueue()
        self._bus = ThreadBus(on_error=self._news.put)
        self.engine = Engine(
            store, self._bus, SystemClock(), self._news.put, warehouse_name, home=home_of(root)
        )
        self._tasks = TaskHost(self.engine, warehouse, root)
        self._bus.subscribe(
            {
                Topic.ACTIONS: self.engine.worker(warehouse).handle,
                Topic.TASKS: self._tasks.handle,
                Topic.COMPLETIONS: self.engine.inbox.deliver,
            }
        )

    def close(self) -> None:
        self._tasks.close()
        self._bus.close()

    def interrupt(self) -> None:
        """Cancel the run that is being followed. A signal handler may call this."""
        self._news.put(Interrupt())

    def follow(self, run: str) -> Iterator[Event | Notice | Interrupt]:
        """Tick the run until it ends, and yield what happens."""
        errors = 0
        for news in self._ticking(run):
            match news:
                case Interrupt():
                    self.engine.control.cancel(run, "It was interrupted.")
                    yield news
                case UserError():
                    raise news
                case Exception():
                    errors += 1
                    if errors == _ERRORS_IN_A_ROW:
                        fix = "The next command on this warehouse will record what was done."
                        raise UserError(
                            Diagnostic(
                                f"Giving up on run {run}: {news!r}", fix, code="internal-error"
                            )
                        )
                    if errors == 1:
                        yield Notice(f"Trying again after {news!r}")
                case _:
                    errors = 0
                    yield news
                    if isinstance(news, RunEnded) and news.plan.run == run:
                        self._ended.add(run)
                        return

    def end_orphans(self) -> None:
        for run in self.engine.control.active():
            self.end_orphan(self.engine.history.plan(run))

    def end_orphan(self, plan: Plan) -> None:
        """Cancel a run whose process died, which records what landed and frees its locks."""
        engine, run = self.engine, plan.run
        # A run of a commit belongs to `serve`, which continues the run when it restarts.
        if plan.commit or plan.warehouse != self._warehouse_name:
            return
        if not engine.history.summary(run):
            engine.ledger.create(keys.last_seen(run), LastSeen(at=engine.history.last_seen(run)))
            stop_jobs_of_tasks(engine.ledger, plan, self.warehouse)
            abandon_tasks(engine.ledger, run, engine.clock.now())
            request_cancel(engine.ledger, run, "Its process ended before it did.")
            engine.ledger.create(keys.active(run), Marker())
        if run not in self._ended and engine.ledger.get(keys.active(run)):
            engine.control.wake(run)
            for _ in self.follow(run):
                pass

    def _ticking(self, run: str) -> Iterator[Event | Exception | Interrupt]:
        next_tick = monotonic() + TICK_SECONDS
        while True:
            if monotonic() >= next_tick:
                self.engine.control.wake(run)
                next_tick = monotonic() + TICK_SECONDS
            try:
                yield self._news.get(timeout=max(0, next_tick - monotonic()))
            except Empty:
                continue


@contextmanager
def open_runner(
    workspace: Workspace,
    warehouse_name: str,
    project: str,
    location: str,
    sources: Collection[Target] = (),
    builder: Builder = no_builder,
) -> Iterator[Runner]:
    """Take ownership of a warehouse, with no run left unfinished on it."""
    with ExitStack() as stack:
        stack.enter_context(workspace.owning(warehouse_name))
        store = stack.enter_context(workspace.store())
        warehouse = stack.enter_context(
            workspace.warehouse(warehouse_name, project, location, sources, builder)
        )
        runner = stack.enter_context(
            closing(Runner(store, warehouse, warehouse_name, workspace.root))
        )
        runner.end_orphans()
        yield runner


@contextmanager
def open_for_queries(
    workspace: Workspace,
    warehouse_name: str,
    project: str,
    location: str,
    builder: Builder = no_builder,
) -> Iterator[Warehouse]:
    """DuckDB takes one process at a time, but BigQuery may be queried during a run."""
    if warehouse_name == DUCKDB:
        with (
            workspace.turn(),
            open_runner(workspace, warehouse_name, project, location, builder=builder) as runner,
        ):
            yield runner.warehouse
    else:
        with workspace.warehouse(warehouse_name, project, location) as warehouse:
            yield warehouse


@contextmanager
def open_dry_runner(
    workspace: Workspace,
    warehouse_name: str,
    project: str,
    location: str,
    request: RunRequest,
    builder: Builder = no_builder,
) -> Iterator[Runner]:
    """Give a runner that leaves no trace: its history is in memory, and it creates no file."""
    with ExitStack() as stack:
        store = stack.enter_context(closing(SQLiteStore(None)))
        with workspace.store(create=False) as history:
            needed = history.keys(keys.receipts(warehouse_name)) if request.skip_unchanged else []
            needed += records_to_resume(Ledger(history), request.resume) if request.resume else []
            for key, record in zip(needed, history.read_many(needed), strict=True):
                store.write(key, record or b"")
        if not workspace.database.exists():
            workspace = Workspace(workspace.root, Path(stack.enter_context(TemporaryDirectory())))
        stack.enter_context(workspace.owning(warehouse_name))
        warehouse = stack.enter_context(
            workspace.warehouse(warehouse_name, project, location, builder=builder)
        )
        yield stack.enter_context(closing(Runner(store, warehouse, warehouse_name, workspace.root)))
