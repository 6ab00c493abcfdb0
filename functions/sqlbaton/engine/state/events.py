"""The events that the engine reports. They become the cloud's logs and a terminal's progress.

A crash can lose or repeat an event, so no decision depends on events.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from sqlbaton.engine.state.failures import Failure
from sqlbaton.engine.state.records import HalfApplied, Intent, Plan, Result, SourceCheck, Summary


class RunStarted(Struct, frozen=True):
    plan: Plan
    action_count: int


class HalfAppliedFound(Struct, frozen=True):
    """This run is about to start again an action that an earlier run left half applied."""

    run: str
    earlier: HalfApplied


class ActionStarted(Struct, frozen=True):
    run: str
    action: str
    intent: Intent
    job_id: str  # Of its first job.


class SourceAwaited(Struct, frozen=True):
    """A source is stale, and the run waits for its data."""

    run: str
    action: str
    check: SourceCheck
    until: datetime


class JobRetried(Struct, frozen=True):
    run: str
    action: str
    job_id: str
    earlier_error: str


class TaskSpoke(Struct, frozen=True):
    run: str
    action: str
    level: Literal["debug", "info", "warning", "error"]
    text: str


class ActionEnded(Struct, frozen=True):
    run: str
    action: str
    result: Result


class ActionsSkipped(Struct, frozen=True):
    run: str
    actions: tuple[str, ...]


class RunEnded(Struct, frozen=True):
    plan: Plan
    summary: Summary
    failures: tuple[Failure, ...] = ()


Event = (
    RunStarted
    | HalfAppliedFound
    | ActionStarted
    | SourceAwaited
    | JobRetried
    | TaskSpoke
    | ActionEnded
    | ActionsSkipped
    | RunEnded
)
Observer = Callable[[Event], None]
