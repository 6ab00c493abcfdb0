"""Starts, lists and cancels runs on this machine."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from time import sleep

from msgspec import structs

from sqlbaton.cli.compiling import compare, compile_cleanly, store_check_results
from sqlbaton.cli.interrupts import CANCELLING, on_interrupt
from sqlbaton.cli.terminal.displays import open_display
from sqlbaton.cli.terminal.output import remark
from sqlbaton.cli.terminal.progress import Display
from sqlbaton.cli.terminal.reports import (
    completing_commands,
    effect_and_reason,
    half_applied_warning,
)
from sqlbaton.engine.execution.blame import without_places
from sqlbaton.engine.messages import Status
from sqlbaton.engine.ports import Warehouse
from sqlbaton.engine.recovery.resumption import last_attempt, request_to_resume, resumable
from sqlbaton.engine.requests.compiling import compile_request, selected_in
from sqlbaton.engine.requests.control import new_run_id, request_cancel, run_id_for
from sqlbaton.engine.requests.stray_writes import refuse_writes_to_plain_names
from sqlbaton.engine.state.events import (
    ActionEnded,
    ActionsSkipped,
    ActionStarted,
    Event,
    JobRetried,
    RunStarted,
    SourceAwaited,
    TaskSpoke,
)
from sqlbaton.engine.state.history import (
    EVERY_RUN,
    History,
    Page,
    RunFilter,
    RunHeader,
    RunReport,
    not_resumed,
)
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Origin, Plan, RunRequest
from sqlbaton.engine.state.releases import save_release
from sqlbaton.engine.state.source_findings import waiting_notice
from sqlbaton.local.builders import Builders
from sqlbaton.local.runner import (
    Interrupt,
    Notice,
    Runner,
    open_dry_runner,
    open_for_queries,
    open_runner,
)
from sqlbaton.local.workspace import DUCKDB, WarehouseBusy, Workspace
from sqlbaton_compiler.model.errors import NotFound
from sqlbaton_compiler.model.graph import Declaration, Graph
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.project import read_defaults

# Takes a function that cancels the run with a reason. Returns a context that spans the run.
Supervise = Callable[[Callable[[str], None]], AbstractContextManager[None]]


class LocalRuns:
    def __init__(self, root: Path, supervise: Supervise = lambda _: nullcontext()) -> None:
        self._supervise = supervise
        self.was_interrupted = False
        self._workspace = Workspace(root)

    def command(self, verb: str, *words: str) -> str:
        """Return the text of a `sqlbaton` command for this project."""
        root = self._workspace.root
        return shlex.join(["sqlbaton", verb, *words, *([] if root == Path() else [str(root)])])

    def run(
        self, request: RunRequest, options: CompileOptions, to_stderr: bool, key: str = ""
    ) -> RunReport:
        run = run_id_for(key) if key else new_run_id(datetime.now(UTC))
        if key:
            with suppress(NotFound):  # A run with this key may already exist.
                self._end_if_orphaned(run)
                return self.report(run)
        if request.resume is not None:
            with self._ledger() as ledger:
                self._end_if_orphaned(last_attempt(ledger, request.resume).run)
                earlier = resumable(ledger, request.resume)
            request, options = request_to_resume(earlier, request), earlier.options
        root = self._workspace.root
        compiling, comparing = partial(compile_cleanly, root), partial(compare, root, options)
        origin = Origin(key=key or None)
        graph = compile_request(compiling, comparing, options, request, origin.is_backfill)
        if not request.take_over:
            refuse_writes_to_plain_names(graph, selected_in(graph, request))
        options = structs.replace(options, profile=graph.profile, warehouse=graph.warehouse)
        with (
            completing_commands(self.command),
            self._open(graph, request) as runner,
            on_interrupt(lambda: self._interrupt(runner)),
            open_display(to_stderr, request.dry_run) as display,
        ):
            engine = runner.engine

            def announce(plan: Plan) -> None:
                display.say(self._banner(graph))
                for each in not_resumed(plan, plan.half_applied):
                    display.say(half_applied_warning(each.run, each.action, self.command))

            release = save_release(engine.ledger, graph)
            if request.dry_run:
                store_check_results(root, graph, engine.ledger, run)
            engine.control.start(run, release, request, options, announce=announce, origin=origin)
            with self._supervise(partial(engine.control.cancel, run)):
                for event in runner.follow(run):
                    _show(event, display)
            return self._history(engine.ledger).report(run)

    def with_defaults(self, options: CompileOptions) -> CompileOptions:
        defaults = read_defaults(self._workspace.root, options)
        return structs.replace(options, profile=defaults.profile, warehouse=defaults.warehouse)

    def page(self, run: str) -> str:
        from sqlbaton.local.serve.viewer import viewpoint_of
        from sqlbaton.pages.report import run_page

        with self._ledger() as ledger:
            return run_page(ledger, run, viewpoint_of(self._workspace, is_served=False))

    def newest(self, limit: int, only: RunFilter = EVERY_RUN) -> tuple[RunHeader, ...]:
        page = Page((), next_page_token="")
        headers: tuple[RunHeader, ...] = ()
        with self._ledger() as ledger:
            while len(headers) < limit and page.next_page_token is not None:
                page = self._history(ledger).page(limit - len(headers), page.next_page_token, only)
                headers += page.runs
        for header in headers:
            self._warn_if_orphaned(header)
        return headers

    def report(self, run: str) -> RunReport:
        with self._ledger() as ledger:
            report = self._history(ledger).report(run)
        self._warn_if_orphaned(report)
        return report

    def cancel(self, run: str) -> RunReport:
        """Cancel a run and wait for it to end. If its process has died, record the end here."""
        with self._ledger() as ledger:
            history = self._history(ledger)
            plan = history.plan(run)
            while not history.summary(plan.run):
                if plan.commit or not self._workspace.is_orphaned(plan):
                    request_cancel(ledger, plan.run)
                try:
                    self._end_if_orphaned(plan.run)
                    break
                except WarehouseBusy:
                    sleep(0.1)
            return history.report(plan.run)

    def _history(self, ledger: Ledger) -> History:
        return History(ledger, str(self._workspace.root.resolve()), self._workspace.is_orphaned)

    def _interrupt(self, runner: Runner) -> None:
        self.was_interrupted = True
        runner.interrupt()

    def _end_if_orphaned(self, run: str) -> None:
        """Record the end of a run whose process died. Raise `WarehouseBusy` if it is alive."""
        with self._ledger() as ledger:
            plan = History(ledger).plan(run)
            if History(ledger).summary(plan.run):
                return
        with open_runner(self._workspace, plan.warehouse, plan.project, plan.location) as runner:
            runner.end_orphan(plan)  # The process may have died before listing the run as active.

    def _open(self, graph: Graph, request: RunRequest) -> AbstractContextManager[Runner]:
        place = self._workspace, graph.warehouse, graph.project, graph.location
        builder = Builders(lambda: graph.actions)
        if request.dry_run:
            return open_dry_runner(*place, request, builder)
        sources = [action.target for action in graph.actions if isinstance(action, Declaration)]
        return open_runner(*place, sources, builder)

    def _banner(self, graph: Graph) -> str:
        profile = f" The profile is {graph.profile}." if graph.profile else ""
        if graph.warehouse == DUCKDB:
            database = self._workspace.database
            return f"Local run on DuckDB, in {database}. BigQuery is not used.{profile}"
        return f"Running on BigQuery, in {graph.project or 'your default project'}.{profile}"

    @contextmanager
    def _ledger(self) -> Iterator[Ledger]:
        with self._workspace.store(create=False) as store:
            yield Ledger(store)

    def _warn_if_orphaned(self, run: RunHeader) -> None:
        if run.abandoned and not run.commit:  # `serve` continues its own runs when it restarts.
            cancel = self.command("cancel", run.id)
            remark(f"The process of run {run.id} has ended. To record what it did: {cancel}")


def open_warehouse(root: Path, graph: Graph) -> AbstractContextManager[Warehouse]:
    """Open a project's warehouse for queries outside a run."""
    place = Workspace(root), graph.warehouse, graph.project, graph.location
    return open_for_queries(*place, Builders(lambda: graph.actions))


def _show(event: Event | Notice | Interrupt, display: Display) -> None:
    match event:
        case RunStarted():
            display.expect(event.action_count)
        case ActionStarted():
            display.started(event.action)
        case ActionEnded(result=result):
            error = without_places(result.error or "") if result.at else result.error
            detail = error or effect_and_reason(result.effect, result.reason)
            display.ended(event.action, result.status, result.seconds, detail)
        case ActionsSkipped():
            for action in event.actions:
                display.ended(action, Status.SKIPPED)
        case SourceAwaited():
            display.say(waiting_notice(event.action, event.until, event.check))
        case JobRetried():
            display.say(f"Trying {event.action} again after: {event.earlier_error}")
        case TaskSpoke(level="info"):
            display.say(f"{event.action}: {event.text}")
        case TaskSpoke(level="warning" | "error"):
            display.say(f"{event.action}: {event.level}: {event.text}")
        case Interrupt():
            display.say(CANCELLING)
        case Notice():
            display.say(event.text)
