"""The routes for runs. docs/openapi.yaml describes them."""

from datetime import datetime
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

from msgspec import Meta, Struct, structs
from werkzeug import Request, Response

from sqlbaton.engine.engine import Engine
from sqlbaton.engine.recovery.resumption import refuse_beside_resume
from sqlbaton.engine.state.history import History
from sqlbaton.engine.state.records import DEFAULT_CONCURRENCY, Plan, RunRequest
from sqlbaton.service.callers import IDEMPOTENCY_KEY, origin_of
from sqlbaton.service.launcher import Launcher
from sqlbaton.service.site import site_of_service
from sqlbaton.service.web import (
    Route,
    parse_value,
    read_body,
    read_filter,
    read_paging,
    read_query,
    reply,
)
from sqlbaton_compiler.model.errors import UsageError
from sqlbaton_compiler.model.run_limits import MAX_CONCURRENCY
from sqlbaton_compiler.model.selectors import NoMatch, selectors_for

SCHEDULE_TIME = "X-CloudScheduler-ScheduleTime"

# A caller's blank variable or empty list must not mean "run everything".
_Name = Annotated[str, Meta(pattern=r"\S")]
_Selection = Annotated[tuple[_Name, ...], Meta(min_length=1)]


class StartRun(Struct, forbid_unknown_fields=True, omit_defaults=True):
    actions: _Selection = ()
    tags: _Selection = ()
    exclude: tuple[_Name, ...] = ()
    full_refresh: bool = False
    skip_unchanged: bool = False
    concurrency: Annotated[int, Meta(ge=1, le=MAX_CONCURRENCY)] = DEFAULT_CONCURRENCY
    job_labels: dict[str, str] = {}
    parameters: dict[str, Any] = {}
    now: Annotated[datetime, Meta(tz=True)] | None = None
    resume: _Name | None = None
    defer: _Name | None = None
    clone: bool = False
    dry_run: bool = False


class Api:
    def __init__(self, engine: Engine, launcher: Launcher, folder: str | None = None) -> None:
        """`folder` is the state folder of `serve`, and is None on a deployment."""
        self._engine = engine
        self._history = History(engine.ledger, folder)
        self._launcher = launcher
        self._origin = partial(origin_of, is_behind_iam=folder is None)
        self.routes = [
            Route("POST", "/runs", self._start),
            Route("GET", "/runs", self._list),
            Route("GET", "/runs/<run>", self._show),
            Route("POST", "/runs/<run>/cancel", self._cancel),
            Route("POST", "/schedules/<name>", self._fire),
            *site_of_service(engine.ledger, engine.clock, folder).routes,
        ]

    def _start(self, request: Request) -> Response:
        body = read_body(request, StartRun)
        fields = structs.asdict(body)
        fields["actions"] = selectors_for(body.actions, fields.pop("tags"))
        wanted = RunRequest(**fields)
        refuse_beside_resume(wanted)
        key = request.headers.get(IDEMPOTENCY_KEY)
        if key is not None and not key.strip():  # With a blank key, each retry would start a run.
            fix = "Give it a value, or leave it out."
            raise UsageError(
                IDEMPOTENCY_KEY, f"{IDEMPOTENCY_KEY} is empty.", fix, code="invalid-request"
            )
        try:
            plan = self._launcher.on_request(wanted, key, self._origin(request))
        except NoMatch as error:
            if error.field == "actions" and error.term in selectors_for((), body.tags):
                error.field = "tags"
            raise
        return self._accepted(plan)

    def _list(self, request: Request) -> Response:
        return reply(self._history.page(*read_paging(request), read_filter(request)))

    def _show(self, request: Request, run: str) -> Response:
        return reply(self._history.report(run, brief=read_query(request, "brief", bool, False)))

    def _cancel(self, _request: Request, run: str) -> Response:
        plan = self._history.plan(run)
        if not self._history.summary(plan.run):
            self._engine.control.cancel(plan.run)
        return self._accepted(plan)

    def _fire(self, request: Request, name: str) -> Response:
        header = request.headers.get(SCHEDULE_TIME)
        due = parse_value(
            SCHEDULE_TIME, header, Annotated[datetime, Meta(tz=True)], None, strict=True
        )
        if due and due.year < 1970:
            raise UsageError(
                SCHEDULE_TIME, f"{SCHEDULE_TIME} is before 1970.", code="invalid-request"
            )
        return self._accepted(self._launcher.on_schedule(name, due, self._origin(request)))

    def _accepted(self, plan: Plan) -> Response:
        response = reply(self._history.report(plan.run, brief=True), HTTPStatus.ACCEPTED)
        response.location = f"/runs/{plan.run}"
        return response
