"""A notice describes one event. A delivery is a notice addressed to one receiver."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Literal

from msgspec import structs

from sqlbaton.engine.state.failures import MAX_FAILURES, Failure, brief_error
from sqlbaton.engine.state.records import Record
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.notifications import Event, Format, Notification

COMMIT_STATUS = "commit.status"  # A receiver's name. No user's notification has a dot in its name.


class Notice(Record, frozen=True, kw_only=True):
    id: str  # The same for every try and every receiver.
    event: Event | Literal["released"]  # "released" is only for a commit's status.
    subject: str  # What fails and recovers, such as one schedule.
    at: datetime
    run: str | None = None
    schedule: str | None = None
    commit: str | None = None
    profile: str | None = None
    reason: str | None = None
    failures: tuple[Failure, ...] = ()
    failure_count: int = 0  # May be more than `failures` lists.

    @property
    def is_bad_news(self) -> bool:
        return self.event in ("failed", "release_failed", "source_warning", "source_error")

    def with_errors(self, errors: Sequence[Diagnostic]) -> "Notice":
        failures = tuple(
            Failure(
                name="",
                file=error.at.file if error.at else "",
                line=error.at.line if error.at else None,
                error=brief_error(f"{error.message} {error.fix}".strip(), position),
            )
            for position, error in enumerate(errors[:MAX_FAILURES])
        )
        return structs.replace(self, failures=failures, failure_count=len(errors))


class Delivery(Record, frozen=True, kw_only=True):
    """One notice on its way to one receiver."""

    receiver: str
    notice: Notice
    format: Format | None = None
    tries: int = 0
    not_before: datetime | None = None


def deliveries(notice: Notice, notifications: Mapping[str, Notification]) -> Iterator[Delivery]:
    for name, wanted in notifications.items():
        if notice.event in wanted.events:
            yield Delivery(receiver=name, notice=notice, format=wanted.format)
        elif notice.event == "recovered" and "succeeded" in wanted.events:
            success = structs.replace(notice, event="succeeded")
            yield Delivery(receiver=name, notice=success, format=wanted.format)
