"""Runs as users see them: in `runs`, in `show` and over HTTP."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, structs

from sqlbaton.engine.messages import Status
from sqlbaton.engine.ports import Store
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.action_reports import (
    ActionReport,
    action_report,
    last_instant,
    without_time_after,
)
from sqlbaton.engine.state.commands import placing_flags, remedies_for
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.progress import Progress
from sqlbaton.engine.state.records import (
    HalfApplied,
    Intent,
    Plan,
    Result,
    SourceStatus,
    Summary,
    seconds_between,
)
from sqlbaton.engine.state.source_findings import Waiting, findings_of, waits_of
from sqlbaton.engine.state.states import load_progress
from sqlbaton_compiler.model.errors import Diagnostic, NotFound

LATEST = "latest"
MAX_SCANNED = 1000  # Runs that one page of a filtered list looks at.
_SCANNED_AT_ONCE = 100
Starter = Literal["schedule", "backfill", "api", "command"]
Standing = Literal["running", "abandoned", "succeeded", "failed", "cancelled", "skipped"]
_CUT_SHORT = "Its time counts up to the last thing that it recorded."
_ADMITTED = frozenset(Status) - {Status.PENDING, Status.SKIPPED, Status.DISABLED}


class Unsettled(Struct, frozen=True):
    """An action that an earlier run left half applied, and that this run starts again."""

    run: str
    action: str


class RunHeader(Struct, frozen=True, kw_only=True):
    id: str
    status: Status
    reason: str | None
    warehouse: str
    commit: str | None
    schedule: str | None
    profile: str | None
    flags: tuple[str, ...] = ()  # The flags that can change which tables it reads and writes.
    abandoned: bool = False  # Its status is running, and its process has died.
    parameters: dict[str, Any]
    dry_run: bool
    resumes: str | None
    partway_before: tuple[str, ...]  # Actions that a resumed run left half done.
    half_applied: tuple[Unsettled, ...] = ()
    triggered_by: tuple[str, ...] = ()  # The watched tables whose changes started it.
    started_at: datetime
    seconds: float | None
    totals: dict[Status, int]
    bytes_saved: int = 0  # By reuse, once the run has ended.
    sources: dict[str, SourceStatus] = {}  # The freshness of each source.
    started_by: Starter = "api"
    caller: str | None = None
    client: str | None = None
    idempotency_key: str | None = None
    selection: tuple[str, ...] = ()
    exclusion: tuple[str, ...] = ()
    full_refresh: bool = False
    concurrency: int | None = None
    project: str = ""
    location: str = ""

    @property
    def standing(self) -> str:
        return "abandoned" if self.abandoned else self.status.value


class RunReport(RunHeader, frozen=True, kw_only=True):
    actions: tuple[ActionReport, ...]
    folder: str | None = None  # The project's folder, if the run's history is on this machine.


class RunFilter(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Which runs to list. Each field that is given must equal the run's own."""

    status: Standing | None = None
    schedule: str | None = None
    started_by: Starter | None = None
    dry_run: bool | None = None

    def admits(self, run: RunHeader) -> bool:
        wanted = structs.asdict(self)
        wanted["standing"] = wanted.pop("status")
        return all(value is None or value == getattr(run, field) for field, value in wanted.items())


EVERY_RUN = RunFilter()


class Page(Struct, frozen=True):
    runs: tuple[RunHeader, ...]
    next_page_token: str | None


class History:
    def __init__(
        self,
        ledger: Ledger,
        folder: str | None = None,
        is_orphaned: Callable[[Plan], bool] = lambda plan: False,
    ) -> None:
        self._is_orphaned = is_orphaned
        self._ledger = ledger
        self._folder = folder

    def plan(self, run: str) -> Plan:
        """Find a run by its id, or as `latest`."""
        if run == LATEST:
            newest = self._ledger.store.keys(keys.HISTORY, limit=1)
            if not newest:
                raise NotFound(
                    Diagnostic(
                        "There are no runs yet.",
                        "Start one with `sqlbaton run`.",
                        code="unknown-run",
                    )
                )
            run = keys.run_in_history(newest[0])
        if re.fullmatch(r"[\w-]{1,600}", run) and (plan := self._ledger.get(keys.plan(run))):
            return plan
        raise no_such_run(run)

    def summary(self, run: str) -> Summary | None:
        """How the run ended, or None while it runs."""
        return self._ledger.get(keys.summary(run))

    def page(self, size: int, token: str = "", only: RunFilter = EVERY_RUN) -> Page:
        """List runs, newest first, at a cost that does not grow with their number.

        A filtered page may therefore be short, or empty, and still have a next page.
        """
        most = size if only == EVERY_RUN else max(size, MAX_SCANNED)
        paths = self._ledger.store.keys(keys.HISTORY, keys.HISTORY + token, limit=most + 1)
        runs: list[RunHeader] = []
        last = ""
        for last, plan, summary in self._scan(paths[:most]):  # noqa: B007
            if plan and only.admits(header := self._header(plan, summary)):
                runs.append(header if summary else self._with_progress(header, plan))
            if len(runs) == size:
                break
        has_more = bool(paths) and last != paths[-1]
        return Page(tuple(runs), last.removeprefix(keys.HISTORY) if has_more else None)

    def report(self, run: str, brief: bool = False) -> RunReport:
        """Describe a run. A `brief` report has only statuses, and reads no action's record."""
        plan = self.plan(run)
        # Read the summary first, so that a run reported as ended shows its final state.
        header = self._header(plan, self.summary(plan.run))
        progress, _ = load_progress(self._ledger, plan)
        nodes = progress.graph.nodes
        admitted = [nodes[at].name for at, status in progress.listed() if status in _ADMITTED]
        records = {} if brief else self._last_records(plan.run, admitted)
        culprits = _culprits(progress)
        actions = tuple(
            action_report(nodes[at], status, records.get(nodes[at].name), culprits.get(at))
            for at, status in progress.listed()
        )
        if not brief:
            results = {name: it for name, it in records.items() if isinstance(it, Result)}
            actions = self._with_details(plan, progress, actions, results)
        totals = dict(Counter(action.status for action in actions))
        found = [each for record in records.values() if record for each in record.follows]
        unsettled = _unsettled(plan, [*plan.half_applied, *found])
        header = structs.replace(header, totals=totals, half_applied=unsettled)
        return RunReport(**structs.asdict(header), actions=actions, folder=self._folder)

    def last_seen(self, run: str) -> datetime:
        """When the run last recorded a start or an end."""
        report = self.report(run)
        return max([report.started_at, *filter(None, map(last_instant, report.actions))])

    def _header(self, plan: Plan, summary: Summary | None) -> RunHeader:
        if summary is None and self._is_orphaned(plan):
            summary = self.summary(plan.run)  # The run may have ended since the first read.
            return structs.replace(_header(plan, summary), abandoned=summary is None)
        if summary and (died_at := self._died_at(plan)):
            reason = f"{summary.reason or ''} {_CUT_SHORT}".strip()
            summary = structs.replace(summary, ended_at=died_at, reason=reason)
        return _header(plan, summary)

    def _died_at(self, plan: Plan) -> datetime | None:
        seen = None if plan.commit else self._ledger.get(keys.last_seen(plan.run))
        return seen.at if seen else None

    def _with_details(
        self,
        plan: Plan,
        progress: Progress,
        actions: Iterable[ActionReport],
        results: Mapping[str, Result],
    ) -> tuple[ActionReport, ...]:
        """Add what an action's own record lacks: its wait, its task's output and its remedy."""
        waits, died_at = self._waits(plan, progress), self._died_at(plan)
        remedies, detailed = remedies_for(plan, results), []
        for action in actions:
            action = structs.replace(action, remedy=remedies.get(action.name))
            if action.status is Status.RUNNING and (wait := waits.get(action.name)):
                action = structs.replace(
                    action, started_at=wait.since, freshness=wait.check, awaited_until=wait.until
                )
            if action.type == "python task" and action.job_ids and not plan.commit:
                outcome = self._ledger.get(keys.outcome(plan.run, action.job_ids[0]))
                action = structs.replace(action, output=outcome.output if outcome else ())
            detailed.append(without_time_after(died_at, action) if died_at else action)
        return tuple(detailed)

    def _waits(self, plan: Plan, progress: Progress) -> dict[str, Waiting]:
        running = (progress.graph.nodes[at] for at in progress.having(Status.RUNNING))
        return waits_of(self._ledger, plan.run, running)

    def _scan(self, paths: list[str]) -> Iterator[tuple[str, Plan | None, Summary | None]]:
        for start in range(0, len(paths), _SCANNED_AT_ONCE):
            some = paths[start : start + _SCANNED_AT_ONCE]
            runs = list(map(keys.run_in_history, some))
            plans = self._ledger.get_many([keys.plan(run) for run in runs])
            summaries = self._ledger.get_many([keys.summary(run) for run in runs])
            yield from zip(some, plans, summaries, strict=True)

    def _with_progress(self, header: RunHeader, plan: Plan) -> RunHeader:
        progress, _ = load_progress(self._ledger, plan)
        totals = Counter(status for _, status in progress.listed())
        awaited = {name: it.check for name, it in self._waits(plan, progress).items() if it.check}
        found = awaited | findings_of(self._ledger, plan.run, progress.graph.nodes)
        sources = {} if plan.request.now else {name: it.status for name, it in found.items()}
        return structs.replace(header, totals=dict(totals), sources=sources)

    def _last_records(self, run: str, actions: list[str]) -> dict[str, Result | Intent | None]:
        results = self._ledger.get_many([keys.result(run, action) for action in actions])
        records: dict[str, Result | Intent | None] = dict(zip(actions, results, strict=True))
        running = [action for action, result in records.items() if result is None]
        intents = self._ledger.get_many([keys.intent(run, action) for action in running])
        return records | dict(zip(running, intents, strict=True))


def not_resumed(plan: Plan, found: Iterable[HalfApplied]) -> list[HalfApplied]:
    """Leave out the half-applied actions that this run resumes, since a resume repeats nothing."""
    return [each for each in found if (each.heir or each.action) not in plan.landed]


def where_output_is(action: ActionReport, run: RunHeader) -> str:
    """Say where a Python task's output is. Only a local run stores the output."""
    is_logged = action.type == "python task" and action.started_at and run.commit
    return "What it wrote is in the service's log, as task.logged events." if is_logged else ""


def active_runs(store: Store) -> list[str]:
    return [path.removeprefix(keys.ACTIVE) for path in store.keys(keys.ACTIVE)]


def no_such_run(run: str) -> NotFound:
    return NotFound(
        Diagnostic(f'No run has the id "{run}".', "`sqlbaton runs` lists them.", code="unknown-run")
    )


def _unsettled(plan: Plan, found: Iterable[HalfApplied]) -> tuple[Unsettled, ...]:
    return tuple(dict.fromkeys(Unsettled(e.run, e.action) for e in not_resumed(plan, found)))


def _header(plan: Plan, summary: Summary | None) -> RunHeader:
    return RunHeader(
        id=plan.run,
        status=summary.status if summary else Status.RUNNING,
        reason=summary.reason if summary else None,
        warehouse=plan.warehouse,
        commit=plan.commit,
        schedule=plan.request.schedule,
        triggered_by=plan.request.triggered_by,
        profile=plan.options.profile,
        flags=placing_flags(plan),
        parameters=plan.parameters,
        dry_run=plan.request.dry_run,
        resumes=plan.request.resume,
        partway_before=tuple(name for name, landed in plan.landed.items() if landed.partway),
        half_applied=_unsettled(plan, plan.half_applied),
        started_at=plan.started_at,
        seconds=seconds_between(plan.started_at, summary.ended_at) if summary else None,
        totals=summary.totals if summary else {},
        bytes_saved=summary.bytes_saved if summary else 0,
        sources=summary.sources if summary else {},
        started_by=_starter(plan),
        caller=plan.origin.caller,
        client=plan.origin.client,
        idempotency_key=plan.origin.key,
        selection=plan.request.actions,
        exclusion=plan.request.exclude,
        full_refresh=plan.request.full_refresh,
        concurrency=plan.request.concurrency,
        project=plan.project,
        location=plan.location,
    )


def _starter(plan: Plan) -> Starter:
    if plan.request.schedule and not plan.request.resume:
        return "schedule"
    if plan.origin.is_backfill:
        return "backfill"
    return "api" if plan.commit else "command"


def _culprits(progress: Progress) -> dict[int, str]:
    """Name a failed ancestor of each skipped node that has one."""
    nodes = progress.graph.nodes
    culprits: dict[int, str] = {}
    for position in progress.having(Status.SKIPPED):
        for parent in nodes[position].parents:
            if progress.statuses[parent] is Status.FAILED and not nodes[parent].spares_children:
                culprits[position] = nodes[parent].name
            elif parent in culprits:
                culprits.setdefault(position, culprits[parent])
    return culprits
