"""Joins the handlers to the Google adapters. Each function imports and builds only its own."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from threading import Lock
from types import UnionType
from typing import Any

from werkzeug import Request, Response

from sqlbaton.clock import SystemClock
from sqlbaton.engine.engine import Engine
from sqlbaton.engine.messages import Completion, Fire, Look, Notify, Push, RunTask, Wake, Work
from sqlbaton.engine.ports import Bus, Rejected, Store
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.owners import Home
from sqlbaton.gcp.environment import secret, setting
from sqlbaton.gcp.pubsub_envelope import unwrap
from sqlbaton.git.identity import in_repository
from sqlbaton.notifications.outbox import Outbox
from sqlbaton.service.health import record_tick
from sqlbaton.service.logs import Logs, to_stdout
from sqlbaton.service.web import Route, Router, read_body, refusal, reply
from sqlbaton_compiler.settings.environment import environment_parameters

_LOGS = Logs(to_stdout)
RECOMPILE_SECONDS = 170
TASK_SECONDS = 500  # A push must be answered within ten minutes.


class Function:
    """A Cloud Run function whose router is built once, at its first request."""

    def __init__(self, build: Callable[[], Router]) -> None:
        self.build = build
        self._router: Router | None = None
        self._lock = Lock()

    def __call__(self, request: Request) -> Response:
        try:
            with self._lock:
                router = self._router = self._router or self.build()
        except Exception as error:
            _LOGS.crashed(error)
            message = "The function could not start. Its logs have the cause."
            return refusal(HTTPStatus.SERVICE_UNAVAILABLE, message)
        return router(request)


@Function
def webhook() -> Router:
    from sqlbaton.service.webhook import webhook_route

    route = webhook_route(_bus(), setting("SQLBATON_BRANCH"), secret("SQLBATON_WEBHOOK_SECRET"))
    return Router([route], _LOGS)


@Function
def compiler() -> Router:
    from sqlbaton.gcp.scheduler import CloudScheduler
    from sqlbaton.git.repository import Repository
    from sqlbaton.service.builder import Builder, Setup
    from sqlbaton.service.cataloguer import keep_catalog
    from sqlbaton.service.launcher import Recompile
    from sqlbaton.service.release_log import Released
    from sqlbaton.service.releaser import Releaser

    repository = Repository(
        setting("SQLBATON_REPOSITORY"),
        setting("SQLBATON_BRANCH"),
        setting("SQLBATON_FOLDER"),
        secret("SQLBATON_GIT_TOKEN"),
    )
    scheduler = CloudScheduler(
        setting("SQLBATON_PROJECT"),
        setting("SQLBATON_REGION"),
        setting("SQLBATON_PREFIX"),
        setting("SQLBATON_API_URL"),
        setting("SQLBATON_SCHEDULER_ACCOUNT"),
    )
    profile = setting("SQLBATON_PROFILE", optional=True) or None
    setup = Setup(warehouse="bigquery", profile=profile, parameters=environment_parameters())
    ledger, clock = Ledger(_store()), SystemClock()
    builder = Builder(ledger, repository, clock, _LOGS, secret("SQLBATON_NPM_TOKEN"), setup)
    outbox = Outbox(ledger, _bus())
    releaser = Releaser(ledger, repository, builder, scheduler, outbox, clock, _LOGS)

    def catch_up(_push: Push) -> None:
        releaser.catch_up()
        keep_catalog(ledger, builder)

    def recompile(request: Request) -> Response:
        return reply(builder.recompile(read_body(request, Recompile)))

    def pin(request: Request) -> Response:
        releaser.pin(read_body(request, Released) if request.method == "PUT" else None)
        return reply({})

    routes = [
        _subscription(Push, catch_up),
        Route("POST", "/recompile", recompile),
        Route("PUT", "/pin", pin),
        Route("DELETE", "/pin", pin),
    ]
    return Router(routes, _LOGS)


@Function
def api() -> Router:
    from sqlbaton.gcp.api_client import Client
    from sqlbaton.service.api import Api
    from sqlbaton.service.launcher import Launcher, Recompile
    from sqlbaton.service.release_log import Released
    from sqlbaton.service.releases_api import ReleasesApi

    compiler_url = setting("SQLBATON_COMPILER_URL")

    def recompile(order: Recompile) -> str:
        with Client(compiler_url, RECOMPILE_SECONDS) as client:
            return client.call("POST", "/recompile", str, order)

    def pin(released: Released | None) -> None:
        with Client(compiler_url, RECOMPILE_SECONDS) as client:
            client.call("PUT" if released else "DELETE", "/pin", bytes, released)

    engine = _engine(_home())
    launcher = Launcher(engine, recompile)
    runs = Api(engine, launcher)
    releases = ReleasesApi(engine.ledger, engine.clock, pin)
    return Router([*runs.routes, *releases.routes, _subscription(Fire, launcher.on_update)], _LOGS)


@Function
def dispatcher() -> Router:
    from sqlbaton.notifications.runs import RunNotices
    from sqlbaton.service.current import load_current
    from sqlbaton.service.watcher import request_looks

    ledger, bus = Ledger(_store()), _bus()
    outbox = Outbox(ledger, bus)
    notices = RunNotices(ledger, outbox, lambda: load_current(ledger).notifications)
    engine = Engine(ledger.store, bus, SystemClock(), _LOGS.observe, "bigquery", notices.run_ended)

    def tick(_request: Request) -> Response:
        engine.control.tick()
        outbox.tick()
        request_looks(ledger, bus)
        record_tick(engine.ledger, engine.clock.now())
        return Response(status=HTTPStatus.NO_CONTENT)

    completions = _subscription(Completion | Wake, engine.inbox.deliver)
    return Router([completions, Route("POST", "/tick", tick)], _LOGS)


@Function
def worker() -> Router:
    from sqlbaton.gcp.bigquery import BigQueryWarehouse
    from sqlbaton.service.watcher import Surveyor, Watcher

    engine, warehouse = _engine(), BigQueryWarehouse(setting("SQLBATON_PROJECT"), location="")
    actions = engine.worker(warehouse)
    see = partial(Surveyor(engine.ledger, engine.clock).see, warehouse)
    watcher = Watcher(engine.ledger, engine.bus, engine.clock, _LOGS, see)

    def handle(message: Work | Look) -> None:
        if isinstance(message, Work):
            actions.handle(message)
        else:
            watcher.handle(message)

    return Router([_subscription(Work | Look, handle)], _LOGS)


@Function
def tasks() -> Router:
    from sqlbaton.gcp.bigquery import BigQueryWarehouse
    from sqlbaton.tasks.host import TaskHost

    warehouse = BigQueryWarehouse(setting("SQLBATON_PROJECT"), location="")
    host = TaskHost(_engine(), warehouse, most_seconds=TASK_SECONDS)
    return Router([_subscription(RunTask, host.handle)], _LOGS)


@Function
def notifier() -> Router:
    from sqlbaton.gcp.log_links import link_to_logs
    from sqlbaton.gcp.secrets import read_secret
    from sqlbaton.notifications.receivers import Receivers
    from sqlbaton.notifications.sender import Sender

    project, prefix = setting("SQLBATON_PROJECT"), setting("SQLBATON_PREFIX")
    receivers = Receivers(
        sender=f"{prefix}/{project}",
        link=partial(link_to_logs, project),
        secret_of=lambda name: f"projects/{project}/secrets/{prefix}-notify-{name}",
        read_secret=read_secret,
        status_token=secret("SQLBATON_STATUS_TOKEN"),
        repository=setting("SQLBATON_REPOSITORY"),
        branch=setting("SQLBATON_BRANCH"),
    )
    sender = Sender(Ledger(_store()), SystemClock(), receivers.send, _LOGS.notified)
    return Router([_subscription(Notify, sender.handle)], _LOGS)


def _subscription(kind: type | UnionType, handle: Callable[[Any], None]) -> Route:
    """Make the route of a push subscription. Only a successful reply acknowledges a message."""

    def receive(request: Request) -> Response:
        try:
            message = unwrap(request.get_data())
            if not isinstance(message, kind):
                raise ValueError(f"This function does not take {message!r}")
        except ValueError as error:
            _LOGS.malformed(str(error))  # Acknowledge it, as a redelivery would fail too.
            return Response(status=HTTPStatus.NO_CONTENT)
        try:
            handle(message)
        except Rejected as rejection:
            # Acknowledge, as a failed push slows the whole subscription. The tick tries again.
            _LOGS.crashed(rejection)
        return Response(status=HTTPStatus.NO_CONTENT)

    return Route("POST", "/", receive)


def _engine(home: Home | None = None) -> Engine:
    return Engine(_store(), _bus(), SystemClock(), _LOGS.observe, "bigquery", home=home)


def _home() -> Home:
    """Identify this deployment as an owner of tables. Only the API needs this."""
    source = in_repository(setting("SQLBATON_REPOSITORY"), setting("SQLBATON_FOLDER"))
    return Home(lambda: source, f"{setting('SQLBATON_PREFIX')}-in-{setting('SQLBATON_PROJECT')}")


def _store() -> Store:
    from sqlbaton.gcp.storage import CloudStore

    return CloudStore(setting("SQLBATON_BUCKET"))


def _bus() -> Bus:
    from sqlbaton.gcp.pubsub import PubSubBus

    return PubSubBus(setting("SQLBATON_PROJECT"), setting("SQLBATON_PREFIX"))
