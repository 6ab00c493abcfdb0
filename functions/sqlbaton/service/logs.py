"""One line of JSON for each event, in the form that Cloud Logging reads from standard output."""

import sys
import traceback
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Literal, cast

from msgspec import json, structs

from sqlbaton.engine.arrival.watches import Watch
from sqlbaton.engine.messages import Status
from sqlbaton.engine.recovery.advice import half_applied_notice
from sqlbaton.engine.state.events import (
    ActionEnded,
    ActionsSkipped,
    ActionStarted,
    Event,
    HalfAppliedFound,
    JobRetried,
    RunEnded,
    RunStarted,
    SourceAwaited,
    TaskSpoke,
)
from sqlbaton.engine.state.failures import Failure, shortened
from sqlbaton.engine.state.records import seconds_between
from sqlbaton.engine.state.source_findings import waiting_notice
from sqlbaton.notifications.notices import COMMIT_STATUS, Delivery
from sqlbaton.notifications.sender import Outcome
from sqlbaton.service.current import Current, Live
from sqlbaton.service.health import Chore, Trouble
from sqlbaton.service.stdio import reader_may_leave
from sqlbaton_compiler.model.errors import Diagnostic

Severity = Literal["DEBUG", "INFO", "WARNING", "ERROR"]

# An entry may hold 256 KiB, but Cloud Run is reported to cut lines near 100 KB.
_FIELD_BYTES = 30_000
_MESSAGE_BYTES = 1_000
_GOOGLE = "logging.googleapis.com/"
_NAMED_IN_MESSAGE = 5
_NOTIFIED: dict[str, tuple[Severity, str, str]] = {
    "sent": ("INFO", "notification.sent", "was sent"),
    "retry": ("WARNING", "notification.delayed", "will be tried again"),
    "no_address": ("WARNING", "notification.skipped", "has no address"),
    "failed": ("ERROR", "notification.failed", "was given up"),
}


class Logs:
    def __init__(self, write_line: Callable[[str], object]) -> None:
        self._write_line = write_line

    def observe(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._run_started(event)
            case HalfAppliedFound(run, earlier):
                message = half_applied_notice(
                    earlier.run, earlier.action, f"sqlbaton run --resume {earlier.run}"
                )
                fields = {"run": run, "action": earlier.action, "earlier_run": earlier.run}
                self._log("WARNING", "run.follows_half_applied", message, **fields)
            case ActionStarted():
                self._action_started(event)
            case SourceAwaited(run, action, check, until):
                message = waiting_notice(action, until, check)
                self._log("WARNING", "source.awaited", message, run=run, action=action)
            case JobRetried(run, action, job_id, error):
                message = f"{action} is being tried again."
                fields = {"run": run, "action": action, "job_id": job_id, "error": error}
                self._log("WARNING", "job.retried", message, **fields)
            case TaskSpoke(run, action, level, text):
                severity = cast(Severity, level.upper())
                self._log(severity, "task.logged", text, run=run, action=action, text=text)
            case ActionEnded():
                self._action_ended(event)
            case ActionsSkipped():
                for action in event.actions:
                    message = f"{action} was skipped."
                    self._log("WARNING", "action.skipped", message, run=event.run, action=action)
            case RunEnded():
                self._run_ended(event)

    def head_tried(self, current: Current) -> None:
        """Log whether the branch's head was released."""
        commit, newest = current.head, current.newest
        if current.errors or newest is None:
            self.release_failed(commit, current.errors)
        elif current.pin:
            message = f"Commit {commit} compiled, and a pin keeps it out of use."
            self._log("INFO", "release.held", message, commit=commit, release=newest.release)
        else:
            message = f"Commit {commit} is in use."
            self._log("INFO", "release.published", message, commit=commit, release=newest.release)

    def pinned(self, live: Live) -> None:
        message = f"Commit {live.commit} is in use until it is unpinned."
        self._log("WARNING", "release.pinned", message, commit=live.commit, release=live.release)

    def unpinned(self, live: Live) -> None:
        message = f"The pin is gone, and commit {live.commit} is in use."
        self._log("INFO", "release.unpinned", message, commit=live.commit, release=live.release)

    def release_failed(
        self, commit: str | None, errors: Sequence[Diagnostic], severity: Severity = "ERROR"
    ) -> None:
        message = f"No new release: {errors[0].message}"
        error = "\n\n".join(map(str, errors))
        self._log(severity, "release.failed", message, commit=commit, error=error)

    def chore_checked(self, chore: Chore, before: Trouble | None, now: Trouble | None) -> None:
        """Log when a chore starts to fail, when the failure proves lasting, and when it ends."""
        if now and (before is None or now.is_lasting != before.is_lasting):
            self.release_failed(None, now.errors, "ERROR" if now.is_lasting else "WARNING")
        elif before and not now:
            self._log("INFO", "release.resumed", f"The trouble with the {chore} is over.")

    def tables_checked(self, schedule: str, before: Watch, now: Watch) -> None:
        """Log the watched tables and the problems that are new since the last check."""
        for table, problem in now.problems.items():
            if table not in before.problems:
                message = f'"{schedule}" cannot watch {table}. {problem}'
                self._log("WARNING", "trigger.blind", message, schedule=schedule, table=table)
        if now.marks.keys() - before.marks.keys():
            message = f'"{schedule}" watches {", ".join(now.marks)}.'
            self._log("INFO", "trigger.watching", message, schedule=schedule)

    def release_warned(self, commit: str, *warnings: Diagnostic) -> None:
        if warnings:
            message = f"Commit {commit} compiled with warnings."
            text = "\n\n".join(map(str, warnings))
            self._log("WARNING", "release.warned", message, commit=commit, warnings=text)

    def notified(self, delivery: Delivery, outcome: Outcome) -> None:
        if delivery.receiver == COMMIT_STATUS and outcome.kind == "no_address":
            return  # Commit statuses are optional, and there is no token.
        severity, event, what = _NOTIFIED[outcome.kind]
        self._log(
            severity,
            event,
            f'The notification "{delivery.receiver}" {what}. {outcome.problem}'.strip(),
            notification=delivery.receiver,
            id=delivery.notice.id,
            run=delivery.notice.run,
            tries=delivery.tries,
        )

    def malformed(self, reason: str) -> None:
        self._log("ERROR", "message.malformed", "A malformed message was dropped.", error=reason)

    def crashed(self, error: Exception) -> None:
        trace = "".join(traceback.format_exception(error))
        self._log("ERROR", "handler.failed", f"A handler failed: {error}", error=trace)

    def _run_started(self, event: RunStarted) -> None:
        plan = event.plan
        self._log(
            "INFO",
            "run.started",
            f"Run {plan.run} started.",
            run=plan.run,
            commit=plan.commit,
            schedule=plan.request.schedule,
            triggered_by=plan.request.triggered_by or None,
            parameters=plan.parameters or None,
            action_count=event.action_count,
        )

    def _action_started(self, event: ActionStarted) -> None:
        self._log(
            "INFO",
            "action.started",
            f"{event.action} started.",
            run=event.run,
            action=event.action,
            job_id=event.job_id,
            reservation=event.intent.settings.reservation,
            sql=";\n".join(step.sql for step in event.intent.steps),
        )

    def _action_ended(self, event: ActionEnded) -> None:
        result = event.result
        self._log(
            _severity(result.status),
            "action.ended",
            f"{event.action} {result.status}{f' at {result.at}' if result.at else ''}.",
            run=event.run,
            action=event.action,
            status=result.status,
            job_id=result.job_ids[-1] if result.job_ids else None,
            seconds=result.seconds,
            reason=result.reason,
            bytes_billed=result.bytes_billed,
            bytes_saved=result.bytes_saved,
            slot_ms=result.slot_ms,
            reservation=result.reservation,
            reservation_used=result.reservation_used,
            error=result.error,
            code=result.code,
            at=result.at,
            sql=";\n".join(result.sql),
        )
        if check := result.freshness:
            self._log(
                "ERROR" if check.stops_a_run else "INFO" if check.status == "fresh" else "WARNING",
                "source.checked",
                f"{event.action}: {check.message}",
                run=event.run,
                action=event.action,
                status=check.status,
                loaded_at=check.loaded_at,
            )
        if result.failing_rows is not None:
            self._log(
                _severity(result.status),
                "assertion.checked",
                f"Assertion {event.action} {'failed' if result.failing_rows else 'passed'}.",
                run=event.run,
                action=event.action,
                failing_rows=result.failing_rows,
            )

    def _run_ended(self, event: RunEnded) -> None:
        plan, summary = event.plan, event.summary
        severity = "ERROR" if summary.ended_at > plan.deadline else _severity(summary.status)
        self._log(
            "INFO" if plan.request.dry_run else severity,
            "run.ended",
            f"Run {plan.run} {summary.status}.{_failure_summary(event)}",
            run=plan.run,
            status=summary.status,
            reason=summary.reason,
            commit=plan.commit,
            schedule=plan.request.schedule,
            seconds=seconds_between(plan.started_at, summary.ended_at),
            totals=summary.totals,
            failures=_as_many_as_fit(event.failures) or None,
        )

    def _log(self, severity: Severity, event: str, message: str, **fields: object) -> None:
        entry: dict[str, object] = {
            "severity": severity,
            "message": _cut(message, _MESSAGE_BYTES),
            "event": event,
        }
        for name, value in fields.items():
            if value is not None:
                entry[name] = _cut(value, _FIELD_BYTES) if isinstance(value, str) else value
        if "run" in entry:
            entry[_GOOGLE + "labels"] = {
                key: entry[key] for key in ("run", "action") if key in entry
            }
            entry[_GOOGLE + "operation"] = {
                "id": entry["run"],
                "producer": "sqlbaton",
                "first": event == "run.started",
                "last": event == "run.ended",
            }
        self._write_line(json.encode(entry).decode())


def to_stdout(line: str) -> None:
    with reader_may_leave(sys.stdout):
        print(line + "\n", end="", flush=True)  # One write, so that threads' lines never mix.


def _failure_summary(end: RunEnded) -> str:
    """Name the first failures, because the Logs Explorer's list shows only each message."""
    if not end.failures:
        return ""
    names = [failure.name for failure in end.failures[:_NAMED_IN_MESSAGE]]
    if more := end.summary.totals[Status.FAILED] - len(names):
        names.append(f"and {more:,} more")
    first = end.failures[0]
    return f" Failed: {', '.join(names)}. {first.file}: {shortened(first.error, 300)}"


def _as_many_as_fit(failures: Sequence[Failure]) -> list[Failure]:
    brief = [structs.replace(each, error=shortened(each.error, 500)) for each in failures]
    sizes = accumulate(len(json.encode(each)) for each in brief)
    return [each for each, size in zip(brief, sizes, strict=True) if size <= _FIELD_BYTES]


def _severity(status: Status) -> Severity:
    if status.is_success:
        return "INFO"
    return "ERROR" if status is Status.FAILED else "WARNING"


def _cut(text: str, limit: int) -> str:
    """Shorten text to about `limit` bytes of JSON."""
    kept = text[:limit]
    while len(json.encode(kept)) > limit:
        kept = kept[: len(kept) * 9 // 10]
    return text if kept == text else f"{kept}… [{len(text) - len(kept):,} more characters]"
