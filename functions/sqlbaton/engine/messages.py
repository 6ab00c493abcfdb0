"""What travels on the bus. A message only wakes a handler; the store holds every decision."""

from enum import StrEnum
from typing import ClassVar

from msgspec import Struct


class Topic(StrEnum):
    ACTIONS = "actions"  # To the workers.
    COMPLETIONS = "completions"  # To the dispatcher.
    TASKS = "tasks"  # To the host of Python tasks.
    PUSHES = "pushes"  # To the compiler.
    NOTICES = "notices"  # To the notifier.
    FIRINGS = "firings"  # To the launcher.


class Status(StrEnum):
    """The status of an action or a run. A run is never pending, reused or disabled."""

    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    REUSED = "reused"  # The action was not run, as a run could not have changed its table.
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    DISABLED = "disabled"

    @property
    def is_success(self) -> bool:
        return self in (Status.SUCCEEDED, Status.REUSED)


class Work(Struct, frozen=True, tag="work"):
    """Asks a worker to advance an action. It names no attempt, so duplicates cannot disagree."""

    topic: ClassVar = Topic.ACTIONS

    run: str
    action: str
    offset: int  # Of the action's definition, in bytes from the start of the release.
    length: int
    relay: bool  # Whether to publish it again while the job runs, or leave polling to the tick.


class Completion(Struct, frozen=True, tag="completion"):
    """Tells the dispatcher that an action's result is stored."""

    topic: ClassVar = Topic.COMPLETIONS

    run: str
    action: str
    status: Status
    seconds: float = 0
    bytes_billed: int = 0
    bytes_saved: int = 0


class Wake(Struct, frozen=True, tag="wake"):
    """Asks the dispatcher to check a run, and to publish its running actions again."""

    topic: ClassVar = Topic.COMPLETIONS

    run: str


class RunTask(Struct, frozen=True, tag="task"):
    """Asks a host to run a Python task, unless the job id is already claimed."""

    topic: ClassVar = Topic.TASKS

    run: str
    action: str
    offset: int
    length: int
    job_id: str


class Push(Struct, frozen=True, tag="push"):
    """The branch may have a new head."""

    topic: ClassVar = Topic.PUSHES


class Notify(Struct, frozen=True, tag="notify"):
    """This receiver may have notices that are due."""

    topic: ClassVar = Topic.NOTICES

    receiver: str


class Look(Struct, frozen=True, tag="look"):
    """The tables that this schedule watches may have changed."""

    topic: ClassVar = Topic.ACTIONS

    schedule: str


class Fire(Struct, frozen=True, tag="fire"):
    """This schedule's trigger may have a run to start."""

    topic: ClassVar = Topic.FIRINGS

    schedule: str


Message = Work | Completion | Wake | RunTask | Push | Notify | Look | Fire
