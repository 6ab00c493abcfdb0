"""The latest results of the service's periodic work: the tick, the poll and setting timers."""

from datetime import datetime, timedelta
from enum import StrEnum

from sqlbaton.engine.ports import Timer
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Record
from sqlbaton_compiler.model.errors import Diagnostic

# Git hosts have brief outages. On a deployment, this is three failed polls in a row.
_LASTING_AFTER = timedelta(minutes=9)
_TICK_PRECISION = timedelta(seconds=30)


class Chore(StrEnum):
    REPOSITORY = "repository"  # Reading the branch's head.
    TIMERS = "timers"  # Keeping the timers in step with the release in use.


class Trouble(Record, frozen=True, kw_only=True):
    """An unbroken series of failures of one chore."""

    since: datetime
    errors: tuple[Diagnostic, ...]  # Of the latest failure.
    is_lasting: bool = False


class Check(Record, frozen=True, kw_only=True):
    """The latest result of a chore."""

    at: datetime
    trouble: Trouble | None = None
    timers: dict[str, Timer] = {}  # The timers that were set.
    paused: frozenset[str] = frozenset()  # The timers that someone had paused in the scheduler.


class Tick(Record, frozen=True, kw_only=True):
    at: datetime


TICK = Key("timings/tick", Tick)


def check_of(chore: Chore) -> Key[Check]:
    return Key(f"releases/current/{chore}", Check)


def trouble_after(earlier: Trouble | None, failure: Trouble) -> Trouble:
    """Add one failure to a series."""
    since = earlier.since if earlier else failure.since
    is_lasting = bool(earlier and earlier.is_lasting) or failure.since - since >= _LASTING_AFTER
    return Trouble(since=since, errors=failure.errors, is_lasting=is_lasting)


def record_tick(ledger: Ledger, now: datetime) -> None:
    last, generation = ledger.get_with_generation(TICK)
    if last is None or abs(now - last.at) >= _TICK_PRECISION:
        ledger.replace(TICK, Tick(at=now), generation)
