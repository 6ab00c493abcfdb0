"""The interfaces through which the engine does I/O. Every adapter passes its port's contract suite.

Any call may raise an exception that is not named here. That means "unknown": the call may or may
not have taken effect, and the message is delivered again.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple, Protocol

from msgspec import Struct

from sqlbaton.engine.messages import Message
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.graph import ColumnDoc, Target


class Stored(NamedTuple):
    """An object's content, and a number that no other write to its key ever had."""

    data: bytes
    generation: int


ABSENT = 0  # The generation of a key that holds nothing.


class Store(Protocol):
    """Named objects, strongly consistent, that change only by compare-and-set."""

    def write(self, key: str, data: bytes, if_generation: int = ABSENT) -> bool:
        """Write if the key is at that generation, so by default only create.

        False can also mean that this write succeeded on an earlier try.
        """

    def read(self, key: str) -> Stored | None: ...

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        """Read each key, as quickly as the adapter can."""

    def read_range(self, key: str, offset: int, length: int) -> bytes | None: ...

    def delete(self, key: str, if_generation: int | None = None) -> None:
        """Delete the object if it exists and, where one is given, is at that generation."""

    def keys(self, prefix: str, after: str = "", limit: int | None = None) -> list[str]:
        """List the keys that start with `prefix` and sort after `after`, in order."""


class Bus(Protocol):
    """Delivers each message to its topic's handler: at least once, in any order."""

    def publish(self, messages: Sequence[Message]) -> None:
        """Return once every message has been accepted."""


class Clock(Protocol):
    def now(self) -> datetime:
        """The present instant, in UTC."""

    def sleep(self, seconds: float) -> None: ...


class JobRef(Struct, frozen=True):
    """Names a job. An empty project or location means the warehouse's default."""

    project: str
    location: str
    id: str


class JobRequest(Struct, frozen=True):
    """One GoogleSQL statement or script to run."""

    ref: JobRef
    sql: str
    reservation: str | None = None
    labels: dict[str, str] = {}
    max_bytes_billed: int | None = None
    default_dataset: str = ""  # For tables named without one, as dataset or project.dataset.
    timeout_seconds: float | None = None  # BigQuery stops the job then, even if its sender is dead.


class Fault(StrEnum):
    """Why a job failed, as far as the engine needs to know."""

    PERMANENT = "permanent"
    TRANSIENT = "transient"  # The same SQL may work in a new job.
    STOPPED = "stopped"  # Someone cancelled it.


class JobError(Struct, frozen=True):
    fault: Fault
    message: str


class Job(Struct, frozen=True, kw_only=True):
    """What the warehouse knows of a job. A figure that it does not report is None."""

    created_at: datetime
    ended_at: datetime | None = None  # None until the job is done.
    error: JobError | None = None
    labels: dict[str, str] = {}
    rows_written: int | None = None
    bytes_billed: int | None = None
    slot_ms: int | None = None
    reservation: str | None = None
    was_filtered: bool = False  # A row access policy or a mask applied to the job's inputs.


class Column(Struct, frozen=True):
    """A column or a nested field, as in BigQuery's own schemas."""

    name: str
    type: str  # Of one value, such as STRUCT or NUMERIC(10, 2). Never ARRAY: see `repeated`.
    fields: tuple["Column", ...] = ()
    repeated: bool = False
    required: bool = False


class TableInfo(Struct, frozen=True, kw_only=True):
    """A relation as it exists now."""

    type: str  # "table", "view", "materialized view", or the warehouse's word in lower case.
    columns: tuple[Column, ...]
    created_at: datetime
    # When its rows, its schema or its notes last changed. A view's rows do not count.
    modified_at: datetime | None = None
    row_count: int | None = None  # Of a table, without the rows in its streaming buffer.
    has_streaming_buffer: bool = False  # Rows can then arrive with no change of `modified_at`.
    buffered_rows: int = 0  # The streaming buffer has at least this many.
    buffered_since: datetime | None = None  # When the oldest buffered row arrived.
    expires: bool = False
    has_expiring_partitions: bool = False
    has_max_staleness: bool = False  # A query may then be answered from older rows.
    query: str = ""  # Of a view.
    partition_by: str = ""  # As it could be written after PARTITION BY.
    requires_partition_filter: bool = False
    cluster_by: tuple[str, ...] = ()
    key_columns: tuple[str, ...] = ()  # Of its primary and foreign keys.
    is_iceberg: bool = False
    description: str = ""
    labels: dict[str, str] = {}
    docs: tuple[ColumnDoc, ...] = ()


class RoutineInfo(Struct, frozen=True, kw_only=True):
    """A function or a procedure as it exists now."""

    kind: str  # FUNCTION, AGGREGATE FUNCTION, TABLE FUNCTION or PROCEDURE.
    parameters: tuple[str, ...]  # Their names.
    types: str  # Of the parameters and the result. The text is only for comparing.
    sql: str  # Its body. Empty in another language.
    modified_at: datetime | None


class Listed(NamedTuple):
    """A relation as the list of its dataset gives it."""

    target: Target
    type: str  # As in TableInfo.
    labels: dict[str, str]


class Notes(Struct, frozen=True):
    """Metadata to set on a relation. An empty field leaves the stored value as it is."""

    target: Target
    description: str = ""
    labels: dict[str, str] = {}
    columns: tuple[ColumnDoc, ...] = ()
    structs: tuple[Column, ...] = ()  # Stored columns, with nested fields to add at their ends.
    cluster_by: tuple[str, ...] | None = None  # An empty tuple removes the clustering.


class Patch(NamedTuple):
    """A table's `modified_at` just before and just after a change to its notes."""

    before: datetime
    after: datetime


class Grant(NamedTuple):
    """A role that is given on one table, and not on its dataset."""

    role: str
    members: tuple[str, ...]
    is_conditional: bool = False


class Estimate(NamedTuple):
    bytes_scanned: int
    columns: tuple[Column, ...] = ()  # Of the result, if the warehouse reports them.


Row = dict[str, object]


class JobExists(Exception):
    """A job has that id already, perhaps from an earlier try of this request."""


class Unanswered(Exception):
    """The warehouse took too long to accept a job, which may yet start."""


class Rejected(UserError):
    """The warehouse refused a request. The request had no effect, and a retry would fail too."""


class Jobs(Protocol):
    """Runs jobs, each id at most once."""

    def submit(self, request: JobRequest) -> None:
        """Start a job without waiting for it, or raise `JobExists` or `Unanswered`.

        Faulty SQL is either `Rejected` here or the error of the job.
        """

    def job(self, ref: JobRef, wait_seconds: float = 0) -> Job | None:
        """Return the job once it is done or the wait is over; None if it is not visible yet."""

    def cancel(self, ref: JobRef) -> None:
        """Ask a job to stop. It may finish anyway. A finished or unknown job is left alone."""


class Warehouse(Jobs, Protocol):
    """Runs GoogleSQL as jobs. Any method may raise `Rejected`."""

    def describe(self, target: Target) -> TableInfo | None: ...

    def describe_input(self, target: Target) -> TableInfo | None:
        """Describe a relation as a query would find it. Locally that first loads its sample."""

    def describe_routine(self, target: Target) -> RoutineInfo | None:
        """Return None if the routine is missing, or cannot be read."""

    def may_hide_rows(self, target: Target) -> bool:
        """Whether row access policies may keep some of a table's rows from a job."""

    def may_have_row_policies(self, target: Target, every_row: str) -> bool:
        """Whether a table may have such policies, even if they show this caller every row.

        `every_row` is a condition that keeps all rows, and satisfies any required partition filter.
        """

    def midnight(self, project: str, location: str) -> datetime:
        """Return when today began in the project's default time zone. The call bills nothing."""

    def grants(self, target: Target) -> Sequence[Grant]: ...

    def datasets(self, project: str) -> Sequence[str]:
        """Name the datasets that the caller may see. An empty project means the default."""

    def tables(self, dataset: Target) -> Sequence[Listed]:
        """List the relations of the target's dataset: none, if it is absent or forbidden."""

    def has_dataset(self, target: Target) -> bool: ...

    def ensure_dataset(self, target: Target, location: str) -> None:
        """Create the target's dataset unless it exists."""

    def annotate(self, notes: Notes) -> Patch | None:
        """Set the metadata that DDL cannot set. An absent relation or column is ignored."""

    def estimate(self, request: JobRequest) -> Estimate | None:
        """Check SQL without running it. None means that this warehouse cannot."""

    def columns(self, ref: JobRef) -> tuple[Column, ...]:
        """Give the columns of a job's result, or none if it has no result or has lost it."""

    def rows(self, ref: JobRef) -> Iterator[Row]:
        """Yield the result of a job that succeeded, in the Python types of BigQuery's client."""


def routine_sql(warehouse: Warehouse, target: Target) -> str | None:
    """Give a routine's SQL, which is empty in another language. None if it cannot be read."""
    found = warehouse.describe_routine(target)
    return found.sql if found else None


class Timer(Struct, frozen=True):
    """When a schedule fires."""

    cron: str
    time_zone: str


class Scheduler(Protocol):
    """Fires named timers. It sees and touches only the timers of this deployment."""

    def timers(self) -> dict[str, Timer]: ...

    def paused(self) -> set[str]:
        """Name the timers that someone has paused."""

    def put(self, name: str, timer: Timer) -> None:
        """Create the timer or change it. A paused timer stays paused."""

    def remove(self, name: str) -> None:
        """Delete the timer if it exists."""
