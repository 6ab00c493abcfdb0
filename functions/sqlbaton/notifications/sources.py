"""Reports the sources that a run found stale: each once, and again if its level changes."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from msgspec import structs

from sqlbaton.engine.state import keys
from sqlbaton.engine.state.events import RunEnded
from sqlbaton.engine.state.failures import MAX_FAILURES, Failure, brief_error, files_of
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Record, SourceCheck
from sqlbaton.engine.state.source_findings import findings_of
from sqlbaton.notifications.notices import Notice, deliveries
from sqlbaton.notifications.outbox import Outbox
from sqlbaton_compiler.model.notifications import Event, Notification

_LEVELS: tuple[Event, ...] = ("source_warning", "source_error")


class Stale(Record, frozen=True, kw_only=True):
    """What has been reported about one subject's sources."""

    at: datetime | None = None  # The end of the run that last changed a level.
    levels: dict[str, Event] = {}
    told: frozenset[Event] = frozenset()  # The levels reported since all were last fresh.


class News(Record, frozen=True, kw_only=True):
    """One run's source notices. They are stored, so that a repeated call queues the same ones."""

    notices: tuple[Notice, ...]
    told_before: frozenset[Event]
    after: Stale


def queue_source_notices(
    ledger: Ledger,
    outbox: Outbox,
    end: RunEnded,
    template: Notice,
    notifications: Mapping[str, Notification],
) -> None:
    """Queue the run's source notices, as variants of `template`. This is safe to repeat."""
    nodes = ledger.require(keys.graph(end.plan)).nodes
    if not (checks := findings_of(ledger, end.plan.run, nodes)):
        return
    # Under runs/, so that the record expires as runs do. No run's id contains a dot.
    key = Key(f"runs/still.stale/{template.subject}", Stale)
    stale, generation = ledger.get_with_generation(key)
    news_key = Key(f"{keys.records_of(end.plan.run)}source.news", News)
    if (news := ledger.get(news_key)) is None:
        before = stale or Stale()
        if not before.levels and all(check.status == "fresh" for check in checks.values()):
            return
        # A run that was neither resumed nor stopped checks every source that still has limits.
        is_whole = not (end.plan.request.resume or end.summary.reason)
        kept = {} if is_whole else before.levels
        news = _news(before, kept, checks, files_of(ledger, end.plan.release), template)
        if news.after.levels == before.levels:
            return
        news = ledger.settle(news_key, news)
    for notice in news.notices:
        is_recovery = notice.event == "source_recovered"
        # A recovery goes only to the receivers that were sent the warning or the error.
        receivers = {
            name: each
            for name, each in notifications.items()
            if not is_recovery or news.told_before.intersection(each.events)
        }
        outbox.add(deliveries(notice, receivers))
    if not (stale and stale.at and stale.at >= template.at):
        ledger.replace(key, news.after, generation)


def _news(
    before: Stale,
    kept: Mapping[str, Event],
    checks: Mapping[str, SourceCheck],
    files: Mapping[str, str],
    template: Notice,
) -> News:
    """Work out a run's notices. A level in `kept` applies unless the run checked that source."""
    levels = {name: level for name, level in kept.items() if name not in checks}
    levels |= {name: _LEVELS[c.stops_a_run] for name, c in checks.items() if c.status != "fresh"}

    def notice(event: Event, names: list[str]) -> Notice:
        failures = tuple(
            Failure(name, files.get(name, ""), brief_error(checks[name].message, position))
            for position, name in enumerate(names[:MAX_FAILURES])
        )
        return structs.replace(
            template,
            id=f"{template.id}-{event}",
            event=event,
            subject=f"{template.subject}.sources",
            reason=None,
            failures=failures,
            failure_count=len(names),
        )

    def notices() -> Iterator[Notice]:
        for event in _LEVELS:
            if names := [n for n in sorted(levels) if before.levels.get(n) != levels[n] == event]:
                yield notice(event, names)
        if before.levels and not levels:
            yield notice("source_recovered", [])

    told = before.told.union(levels.values()) if levels else frozenset()
    after = Stale(at=template.at, levels=levels, told=told)
    return News(notices=tuple(notices()), told_before=before.told, after=after)
