"""The whole service in one process: the cloud's handlers on the local adapters."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from threading import Event, Lock, Thread
from time import monotonic

from werkzeug import Request

from sqlbaton.clock import SystemClock
from sqlbaton.engine.engine import Engine
from sqlbaton.engine.execution.task_jobs import abandon_tasks
from sqlbaton.engine.messages import Fire, Look, Push, Topic, Work
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.owners import Home
from sqlbaton.git.identity import in_repository
from sqlbaton.git.repository import Repository
from sqlbaton.local.bus import ThreadBus
from sqlbaton.local.runner import TICK_SECONDS
from sqlbaton.local.serve.gate import Gate
from sqlbaton.local.serve.scheduler import LocalScheduler
from sqlbaton.local.serve.worker import ServedWorker
from sqlbaton.local.workspace import DUCKDB, SERVE, WarehouseBusy, Workspace
from sqlbaton.notifications.outbox import Outbox
from sqlbaton.notifications.receivers import Receivers
from sqlbaton.notifications.runs import RunNotices
from sqlbaton.notifications.sender import Sender
from sqlbaton.service.api import Api
from sqlbaton.service.builder import Builder, Setup
from sqlbaton.service.cataloguer import keep_catalog
from sqlbaton.service.current import load_current
from sqlbaton.service.health import record_tick
from sqlbaton.service.launcher import Launcher
from sqlbaton.service.logs import Logs
from sqlbaton.service.releaser import Releaser
from sqlbaton.service.releases_api import ReleasesApi
from sqlbaton.service.watcher import Watcher, request_looks
from sqlbaton.service.web import Route, Router
from sqlbaton.service.webhook import webhook_route
from sqlbaton_compiler.model.notifications import variable_of

_POLL_SECONDS = 60


class Server:
    def __init__(
        self,
        stack: ExitStack,
        workspace: Workspace,
        repository: Repository,
        setup: Setup,
        url: str,
        token: str,
        logs: Logs,
    ) -> None:
        clock = SystemClock()
        self._logs = logs
        self._folder = str(workspace.root.resolve())
        stack.enter_context(workspace.owning(SERVE))
        store = stack.enter_context(workspace.store())
        self._bus = ThreadBus(on_error=logs.crashed)
        ledger = Ledger(store)
        self._outbox = outbox = Outbox(ledger, self._bus)
        outbox.make_all_due()
        notices = RunNotices(ledger, outbox, lambda: load_current(ledger).notifications)
        sender = Sender(ledger, clock, _receivers(repository, url).send, logs.notified)
        home = Home(lambda: in_repository(repository.url, str(repository.folder)))
        engine = Engine(store, self._bus, clock, logs.observe, DUCKDB, notices.run_ended, home=home)
        self._engine = engine
        self._worker = stack.enter_context(closing(ServedWorker(engine, workspace)))
        stack.enter_context(closing(self._bus))
        stack.callback(self._worker.end_tasks)  # Otherwise closing the bus would wait for them.
        stack.callback(sender.close)
        for run in engine.control.active():
            abandon_tasks(ledger, run, clock.now())
        self._scheduler = LocalScheduler(clock)
        npm_token = from_environment("SQLBATON_NPM_TOKEN")
        builder = Builder(ledger, repository, clock, logs, npm_token, setup)
        self._releaser = Releaser(ledger, repository, builder, self._scheduler, outbox, clock, logs)
        with self._failure_logged():
            self._releaser.note_profile()  # Before any request can start a run.
        self._compiling, self._firing, self._cataloguing = Lock(), Lock(), Lock()
        self._keep_catalog = partial(keep_catalog, ledger, builder)
        self._launcher = Launcher(engine, builder.recompile)
        self._watcher = Watcher(ledger, self._bus, clock, logs, self._worker.see)
        self._bus.subscribe(
            {
                Topic.ACTIONS: self._work,
                Topic.FIRINGS: self._fire,
                Topic.TASKS: self._worker.handle,
                Topic.COMPLETIONS: engine.inbox.deliver,
                Topic.PUSHES: self._catch_up,
                Topic.NOTICES: sender.handle,
            }
        )
        self.app = Request.application(Router(self._routes(repository.branch, Gate(token)), logs))

    def keep_time(self, stopped: Event) -> None:
        """Do what Cloud Scheduler does for a deployment: tick, fire schedules and poll."""
        next_poll = monotonic()
        while not stopped.is_set():
            if monotonic() >= next_poll:
                self._bus.publish([Push()])
                next_poll = monotonic() + _POLL_SECONDS
            self.tick()
            stopped.wait(TICK_SECONDS)

    def tick(self) -> None:
        for name, due in self._scheduler.take_due().items():
            with self._failure_logged():
                self._launcher.on_schedule(name, due)
        with self._failure_logged():
            self._engine.control.tick()
            self._outbox.tick()
            request_looks(self._engine.ledger, self._bus)
            record_tick(self._engine.ledger, self._engine.clock.now())
            self._worker.close_if_idle()

    def _catch_up(self, _push: Push) -> None:
        with self._compiling:
            self._releaser.catch_up()
        request_looks(self._engine.ledger, self._bus)  # So that a new trigger starts watching now.
        with self._cataloguing:
            self._keep_catalog()

    def _work(self, message: Work | Look) -> None:
        if isinstance(message, Work):
            self._worker.handle(message)
        else:
            with suppress(WarehouseBusy):  # A query is running. The next tick tries again.
                self._watcher.handle(message)

    def _fire(self, fire: Fire) -> None:
        with self._firing:  # A start may still be compiling when the next tick repeats the message.
            self._launcher.on_update(fire)

    def _routes(self, branch: str, gate: Gate) -> list[Route]:
        api = Api(self._engine, self._launcher, self._folder)
        releases = ReleasesApi(self._engine.ledger, self._engine.clock, self._releaser.pin)
        return [
            webhook_route(self._bus, branch, from_environment("SQLBATON_WEBHOOK_SECRET")),
            *gate.guarded([*api.routes, *releases.routes]),
        ]

    @contextmanager
    def _failure_logged(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._logs.crashed(error)


@contextmanager
def open_server(
    workspace: Workspace, repository: Repository, setup: Setup, url: str, token: str, logs: Logs
) -> Iterator[Server]:
    with ExitStack() as stack:
        server = Server(stack, workspace, repository, setup, url, token, logs)
        stopped = Event()
        timekeeper = Thread(target=server.keep_time, args=[stopped])
        timekeeper.start()
        stack.callback(timekeeper.join)
        stack.callback(stopped.set)
        yield server


def _receivers(repository: Repository, url: str) -> Receivers:
    return Receivers(
        sender="sqlbaton/serve",
        link=lambda notice: f"{url}/runs/{notice.run}/report" if notice.run else f"{url}/",
        secret_of=variable_of,
        read_secret=os.environ.get,
        status_token=from_environment("SQLBATON_STATUS_TOKEN"),
        repository=repository.url,
        branch=repository.branch,
    )


def from_environment(name: str) -> Callable[[], str | None]:
    return lambda: os.environ.get(name)
