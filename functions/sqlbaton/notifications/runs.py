"""Turns the end of a run into a notice."""

from collections.abc import Callable, Mapping
from datetime import datetime
from hashlib import sha256

from msgspec import json

from sqlbaton.engine.messages import Status
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.events import RunEnded
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Record, RunRequest
from sqlbaton.notifications.notices import Notice, deliveries
from sqlbaton.notifications.outbox import Outbox
from sqlbaton.notifications.sources import queue_source_notices
from sqlbaton_compiler.model.notifications import Event, Notification


class Failing(Record, frozen=True, kw_only=True):
    """Marks a subject whose failure has been reported, until its recovery is reported."""

    at: datetime  # When the latest failure ended.


class RunNotices:
    def __init__(
        self,
        ledger: Ledger,
        outbox: Outbox,
        notifications: Callable[[], Mapping[str, Notification]],
    ) -> None:
        self._ledger = ledger
        self._outbox = outbox
        self._notifications = notifications

    def run_ended(self, end: RunEnded) -> None:
        """Queue the run's notice. The dispatcher repeats this call until one succeeds."""
        if end.plan.request.dry_run or not (notifications := self._notifications()):
            return
        subject, ended_at = subject_of(end.plan.request), end.summary.ended_at
        template = _notice_of(end, "succeeded", subject)
        queue_source_notices(self._ledger, self._outbox, end, template, notifications)
        if (event := _event_of(end)) is None:
            return
        if event == "failed":
            self._mark_failing(subject, ended_at)
        failing, generation = self._ledger.get_with_generation(_failing(subject))
        recovers = event == "succeeded" and failing is not None and failing.at < ended_at
        # Store the notice, so that a repeated call says the same after the mark is deleted.
        notice = self._ledger.settle(
            Key(f"{keys.records_of(end.plan.run)}notice", Notice),
            _notice_of(end, "recovered" if recovers else event, subject),
        )
        self._outbox.add(deliveries(notice, notifications))
        if recovers and notice.event == "recovered":
            self._ledger.store.delete(_failing(subject).path, generation)

    def _mark_failing(self, subject: str, at: datetime) -> None:
        while True:
            failing, generation = self._ledger.get_with_generation(_failing(subject))
            if failing and failing.at >= at:
                return
            if self._ledger.replace(_failing(subject), Failing(at=at), generation):
                return


def subject_of(request: RunRequest) -> str:
    """Name the series that a run belongs to: its schedule, or requests for the same work."""
    if request.schedule:
        return f"schedule.{request.schedule}"
    selection = [sorted(request.actions), sorted(request.exclude), request.defer]
    work = json.encode([selection, request.parameters, request.now], order="sorted")
    return f"request.{sha256(work).hexdigest()[:16]}"


def _event_of(end: RunEnded) -> Event | None:
    """Return None for a run that was skipped, or that someone cancelled."""
    status = end.summary.status
    if status is Status.SUCCEEDED:
        return "succeeded"
    return "failed" if status is Status.FAILED or end.summary.ended_at > end.plan.deadline else None


def _notice_of(end: RunEnded, event: Event, subject: str) -> Notice:
    plan, summary = end.plan, end.summary
    return Notice(
        id=f"run-{plan.nonce}",  # Not the run's id, which two deployments may share.
        event=event,
        subject=subject,
        at=summary.ended_at,
        run=plan.run,
        schedule=plan.request.schedule,
        commit=plan.commit,
        profile=plan.options.profile,
        reason=summary.reason,
        failures=end.failures,
        failure_count=summary.totals.get(Status.FAILED, 0),
    )


def _failing(subject: str) -> Key[Failing]:
    # Under runs/, so that the mark expires as runs do. No run's id contains a dot.
    return Key(f"runs/still.failing/{subject}", Failing)
