"""The windows of a backfill: which days the history has covered, and which are left."""

from calendar import monthrange
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from hashlib import sha256
from itertools import product
from typing import Any, NamedTuple

from msgspec import json, structs

from sqlbaton.engine.messages import Status
from sqlbaton.engine.requests.control import run_id_for
from sqlbaton.engine.state.history import RunHeader
from sqlbaton.engine.state.records import RunRequest
from sqlbaton_compiler.model.options import TIME_LIMIT_SECONDS, CompileOptions
from sqlbaton_compiler.settings.parameters import DATES

_DAY = timedelta(days=1)
# A window's name has these defaults, so that adding such a flag does not repeat finished days.
_CHANGES_NO_ROW: dict[str, Any] = {
    "time_limit_seconds": TIME_LIMIT_SECONDS,
    "default_reservation": None,
    "disable_assertions": False,
}


class Span(NamedTuple):
    """A range of days that includes both ends."""

    start: date
    end: date

    def overlaps(self, other: "Span") -> bool:
        return self.start <= other.end and other.start <= self.end

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


class Window(NamedTuple):
    """The days that one run and its resumes cover."""

    span: Span
    options: CompileOptions
    name: str  # Decides the ids of the window's runs, so the history records the progress.
    runs: tuple[RunHeader, ...] = ()  # Oldest first.

    def key(self, attempt: int) -> str:
        return f"backfill {self.name} {attempt}"

    @property
    def finished_by(self) -> RunHeader | None:
        return next((run for run in self.runs if run.status is Status.SUCCEEDED), None)


@dataclass(frozen=True)
class Backfill:
    """The settings that identify a backfill. Its range and its step may differ between commands."""

    again: str
    request: RunRequest
    options: CompileOptions  # With the profile and the warehouse in effect, if they are known here.

    def window(self, span: Span) -> Window:
        return self._window(span, structs.replace(self.options, **_CHANGES_NO_ROW))

    def started_windows(self, history: Iterable[RunHeader]) -> list[Window]:
        """Find the windows that have a run. The history is oldest first."""
        found: dict[str, Window] = {}
        first_runs: dict[str, str] = {}
        for run in history:
            if run.resumes in first_runs and not run.dry_run:
                first = first_runs[run.id] = first_runs[run.resumes]
                found[first] = found[first]._replace(runs=(*found[first].runs, run))
            elif window := self._started_by(run):
                first_runs[run.id], found[run.id] = run.id, window._replace(runs=(run,))
        return list(found.values())

    def _started_by(self, run: RunHeader) -> Window | None:
        profile, warehouse = self.options.profile, self.options.warehouse
        if profile not in (None, run.profile) or warehouse not in (None, run.warehouse):
            return None
        try:
            span = Span(*(date.fromisoformat(str(run.parameters[name])) for name in DATES))
        except (KeyError, ValueError):
            return None
        # In older histories a window's name has every flag, and no default profile or warehouse.
        namings = (
            structs.replace(self.options, profile=p, warehouse=w, **flags)
            for p, w, flags in product((profile, None), (warehouse, None), (_CHANGES_NO_ROW, {}))
        )
        candidates = (self._window(span, each) for each in namings)
        return next((each for each in candidates if run_id_for(each.key(0)) == run.id), None)

    def _window(self, span: Span, naming: CompileOptions) -> Window:
        """`naming` holds the options that go into the window's name."""
        now, request = datetime.combine(span.start, time(), UTC), self.request
        dated = partial(structs.replace, now=now, start_dt=span.start, end_dt=span.end)
        selection = sorted(request.actions), sorted(request.exclude), request.defer
        identity = json.encode([self.again, *selection, dated(naming)], order="sorted")
        return Window(span, dated(self.options), sha256(identity).hexdigest())


def windows(first: date, last: date, step: str) -> Iterator[Span]:
    """Cut a range into steps. Weeks count from `first`; months are the calendar's."""
    start = first
    while True:
        left_in_month = monthrange(start.year, start.month)[1] - start.day
        more_days = {"day": 0, "week": 6, "month": left_in_month}[step]
        end = start + timedelta(days=min(more_days, (last - start).days))
        yield Span(start, end)
        if end == last:
            return
        start = end + _DAY


def uncovered(span: Span, covered: Collection[Span]) -> Iterator[Span]:
    """Yield the stretches of a span that none of the others covers."""
    start = span.start
    for other in sorted(each for each in covered if each.overlaps(span)):
        if other.start > start:
            yield Span(start, other.start - _DAY)
        if other.end >= span.end:
            return
        start = max(start, other.end + _DAY)
    yield Span(start, span.end)


def split_started(whole: Span, started: Sequence[Window]) -> tuple[list[Window], list[Window]]:
    """Return the range's windows that are finished or can be resumed, and then the others.

    A window cannot be resumed if it reaches beyond the range or into another window's days.
    """
    done = [each for each in started if each.finished_by]
    kept = [each for each in done if each.span.overlaps(whole)]
    blocked: list[Window] = []
    for window in reversed(started):  # Newest first, since a window may replace an older one.
        span = window.span
        needed = Span(max(span.start, whole.start), min(span.end, whole.end))
        if not span.overlaps(whole) or not any(uncovered(needed, [each.span for each in done])):
            continue
        fits = whole.holds(span) and not any(span.overlaps(each.span) for each in kept)
        (kept if fits else blocked).append(window)
    return kept, blocked
