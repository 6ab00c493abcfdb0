"""When each action ran, and the run's critical path."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from sqlbaton.engine.messages import Status
from sqlbaton.engine.state.history import RunReport
from sqlbaton.engine.state.records import Node, seconds_between

MAX_ROWS = 40
_MAX_TICKS = 5
_TICK_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900)
_TICK_HOURS = (0.5, 1, 2, 3, 6, 12, 24)


class Span(NamedTuple):
    """An action's time, in seconds since the run began."""

    position: int
    status: Status
    start: float
    end: float
    ready: float = 0  # When the last of its dependencies ended.
    capped: float = 0  # How long it then waited for the concurrency limit.

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Timeline(NamedTuple):
    seconds: float
    ticks: list[float]
    spans: list[Span]  # Of every action that started, the earliest first.
    critical: list[Span]
    rows: list[Span]  # The spans that get a row of their own.
    lanes: list[list[Span]]  # All the spans, packed into as few rows as possible.


def timeline_of(run: RunReport, nodes: Sequence[Node], elapsed: float) -> Timeline:
    """Lay out a run's timeline. `elapsed` is the age of a live run, in seconds."""
    spans = _with_waits(_spans(run, nodes, elapsed), nodes, run.concurrency)
    seconds = max([run.seconds or elapsed, 0.001, *(span.end for span in spans)])
    critical = critical_path(nodes, {span.position: span for span in spans})
    return Timeline(
        seconds, _ticks(seconds), spans, critical, _choose_rows(spans, critical), _lanes(spans)
    )


def critical_path(nodes: Sequence[Node], spans: Mapping[int, Span]) -> list[Span]:
    """Go back from the action that ended last, each time to the dependency that ended last."""
    awaited = _last_dependencies(nodes, spans)
    path = []
    span = _last_to_end(spans.values())
    while span:
        path.append(span)
        span = awaited[span.position]
    return path[::-1]


def _last_dependencies(nodes: Sequence[Node], spans: Mapping[int, Span]) -> list[Span | None]:
    """For each node, return the span of the dependency that ended last."""
    awaited: list[Span | None] = []
    # A node that ran nothing passes on its own last dependency, so the path leads through it.
    outcome: list[Span | None] = []
    for position, node in enumerate(nodes):
        awaited.append(_last_to_end(outcome[parent] for parent in node.parents))
        outcome.append(spans.get(position, awaited[position]))
    return awaited


def _with_waits(spans: Sequence[Span], nodes: Sequence[Node], cap: int | None) -> list[Span]:
    """Work out each action's wait. With a cap of 20, the 21st had to wait for the first to end."""
    awaited = _last_dependencies(nodes, {span.position: span for span in spans})
    ends = sorted(span.end for span in spans if not nodes[span.position].may_wait)
    slots = iter([0.0] * (cap or len(spans)) + ends)
    waited = []
    for span in spans:
        slot = 0 if nodes[span.position].may_wait else next(slots)
        ready = before.end if (before := awaited[span.position]) else 0
        capped = round(max(min(slot, span.start) - ready, 0), 3)
        waited.append(span._replace(ready=ready, capped=capped))
    return waited


def _last_to_end(spans: Iterable[Span | None]) -> Span | None:
    def lateness(span: Span) -> tuple[float, bool, float, int]:
        running = span.status is Status.RUNNING
        return span.end, running, span.seconds if running else 0, span.position

    return max(filter(None, spans), key=lateness, default=None)


def _spans(run: RunReport, nodes: Sequence[Node], elapsed: float) -> list[Span]:
    positions = {node.name: position for position, node in enumerate(nodes)}
    spans = []
    for action in run.actions:
        if action.started_at:
            start = seconds_between(run.started_at, action.started_at)
            end = start + (action.seconds or 0)
            spans.append(Span(positions[action.name], action.status, start, end))
    newest = max([elapsed, *(span.end for span in spans)])
    spans = [span._replace(end=newest) if span.status is Status.RUNNING else span for span in spans]
    return sorted(spans, key=lambda span: span.start)


def _choose_rows(spans: Sequence[Span], critical: Iterable[Span]) -> list[Span]:
    """Pick in turn from the unsuccessful, the critical and all spans, the longest of each first."""
    on_path = set(critical)
    longest = sorted(spans, key=lambda span: -span.seconds)
    groups = (
        [span for span in longest if not span.status.is_success],
        [span for span in longest if span in on_path],
        longest,
    )
    chosen: set[Span] = set()
    for turn in range(MAX_ROWS):
        for group in groups:
            if len(chosen) < MAX_ROWS:
                chosen.update(group[turn : turn + 1])
    return [span for span in spans if span in chosen]


def _lanes(spans: Iterable[Span]) -> list[list[Span]]:
    """Put each span in the first lane that is free when it starts."""
    lanes: list[list[Span]] = []
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for span in spans:
        while busy and busy[0][0] <= span.start:
            heappush(free, heappop(busy)[1])
        if not free:
            free.append(len(lanes))
            lanes.append([])
        lane = heappop(free)
        lanes[lane].append(span)
        heappush(busy, (span.end, lane))
    return lanes


def _ticks(seconds: float) -> list[float]:
    steps = (*_TICK_SECONDS, *(hours * 3600 for hours in _TICK_HOURS))
    step = next((step for step in steps if seconds / step <= _MAX_TICKS), seconds / _MAX_TICKS)
    # The last tenth stays free, so that the last label fits.
    return [step * count for count in range(int(0.9 * seconds / step) + 1)]
