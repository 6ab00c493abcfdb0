"""Starts, lists and cancels runs through a deployment's API."""

import shlex
from secrets import token_hex
from time import sleep
from urllib.parse import quote, urlencode

import click
from msgspec import to_builtins

from sqlbaton.cli.interrupts import CANCELLING, on_interrupt
from sqlbaton.cli.terminal.displays import open_display
from sqlbaton.cli.terminal.progress import Display
from sqlbaton.cli.terminal.reports import completing_commands, half_applied_warning
from sqlbaton.engine.messages import Status
from sqlbaton.engine.recovery.advice import for_a_deployment
from sqlbaton.engine.requests.control import dates_given
from sqlbaton.engine.state.history import (
    EVERY_RUN,
    Page,
    RunFilter,
    RunHeader,
    RunReport,
    no_such_run,
)
from sqlbaton.engine.state.records import RunRequest
from sqlbaton.gcp.api_client import Client
from sqlbaton.service.api import StartRun
from sqlbaton.service.web import MAX_PAGE_SIZE
from sqlbaton_compiler.model.options import CompileOptions

_SLOWEST_POLL_SECONDS = 3


class RemoteRuns:
    def __init__(self, url: str) -> None:
        self.was_interrupted = False
        self._url = url
        self._client = click.get_current_context().with_resource(Client(url))

    def command(self, verb: str, *words: str) -> str:
        return shlex.join(["sqlbaton", verb, *for_a_deployment(words), "--remote", self._url])

    def run(
        self, request: RunRequest, options: CompileOptions, to_stderr: bool, key: str = ""
    ) -> RunReport:
        body = _body(request, options)
        with on_interrupt(self._interrupt), open_display(to_stderr, request.dry_run) as display:
            with completing_commands(self.command):
                report = self._client.call("POST", "/runs", RunReport, body, key or token_hex(16))
            display.say(f"Run {report.id} of commit {report.commit}, at {self._url}.")
            for each in report.half_applied:
                display.say(half_applied_warning(each.run, each.action, self.command))
            return self._await_end(report, display)

    def with_defaults(self, options: CompileOptions) -> CompileOptions:
        return options

    def newest(self, limit: int, only: RunFilter = EVERY_RUN) -> tuple[RunHeader, ...]:
        page = Page((), next_page_token="")
        runs: tuple[RunHeader, ...] = ()
        while len(runs) < limit and page.next_page_token is not None:
            size = min(limit - len(runs), MAX_PAGE_SIZE)
            query = {"page_size": size, "page_token": page.next_page_token, **to_builtins(only)}
            page = self._client.call("GET", f"/runs?{urlencode(query)}", Page)
            runs += page.runs
        return runs

    def report(self, run: str, brief: bool = False) -> RunReport:
        return self._client.call("GET", f"{_path(run)}?brief={str(brief).lower()}", RunReport)

    def page(self, run: str) -> str:
        return self._client.call("GET", f"{_path(run)}/report?saved=true", bytes).decode()

    def cancel(self, run: str) -> RunReport:
        return self._await_end(self._request_cancel(run))

    def _request_cancel(self, run: str) -> RunReport:
        return self._client.call("POST", f"{_path(run)}/cancel", RunReport)

    def _interrupt(self) -> None:
        self.was_interrupted = True

    def _await_end(self, report: RunReport, display: Display | None = None) -> RunReport:
        seen: dict[str, Status] = {}
        pause, is_cancelling = 0.1, False
        while True:
            if display:
                _show_changes(report, seen, display)
            if report.status is not Status.RUNNING:
                return self.report(report.id)
            if display and self.was_interrupted and not is_cancelling:
                display.say(CANCELLING)
                is_cancelling = True
                self._request_cancel(report.id)
            sleep(pause)
            pause = min(pause * 1.5, _SLOWEST_POLL_SECONDS)
            report = self.report(report.id, brief=True)


def _body(request: RunRequest, options: CompileOptions) -> StartRun:
    return StartRun(
        actions=request.actions,
        exclude=request.exclude,
        full_refresh=request.full_refresh,
        skip_unchanged=request.skip_unchanged,
        concurrency=request.concurrency,
        job_labels=request.job_labels,
        parameters={} if request.resume else dates_given(options) | options.parameters,
        now=request.now,
        resume=request.resume,
        defer=request.defer,
        clone=request.clone,
        dry_run=request.dry_run,
    )


def _path(run: str) -> str:
    if not run.strip("."):  # In a URL, "." and ".." would name another endpoint.
        raise no_such_run(run)
    return f"/runs/{quote(run, safe='')}"


def _show_changes(report: RunReport, seen: dict[str, Status], display: Display) -> None:
    actions = [action for action in report.actions if action.status is not Status.DISABLED]
    display.expect(len(actions))
    for action in actions:
        if action.status is not seen.get(action.name, Status.PENDING):
            seen[action.name] = action.status
            if action.status is Status.RUNNING:
                display.started(action.name)
            else:
                display.ended(action.name, action.status)
