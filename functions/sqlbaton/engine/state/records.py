"""What a run writes to the store. A record is written once, unless its docstring says otherwise.

Users keep these for years: add fields with defaults, and raise `ledger.FORMAT` for anything else.
"""

import re
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from sqlbaton.engine.messages import Status, Work
from sqlbaton.engine.ports import Job, Notes
from sqlbaton.engine.state.owners import Owner
from sqlbaton_compiler.model.errors import Location
from sqlbaton_compiler.model.graph import Target
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.sql.names import Name

DEFAULT_CONCURRENCY = 20


class Record(Struct, frozen=True, kw_only=True):
    """Stored with every field spelled out, so that a default may change later."""


class RunRequest(Record, frozen=True, kw_only=True):
    """What someone asked to run. No `actions` means every action."""

    actions: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    full_refresh: bool = False
    skip_unchanged: bool = False
    concurrency: int = DEFAULT_CONCURRENCY
    job_labels: dict[str, str] = {}
    schedule: str | None = None
    resume: str | None = None  # The id of the run that this run resumes.
    defer: str | None = None  # The profile whose tables stand in for unselected actions.
    clone: bool = False  # Tables that keep rows start as clones of that profile's.
    dry_run: bool = False
    take_over: bool = False  # A laptop may write a deployment's or another profile's tables.
    watches: tuple[str, ...] = ()  # The tables whose changes start its schedule.
    triggered_by: tuple[str, ...] = ()  # The watched tables whose changes started this run.
    # The API's inputs to the compile. The command line passes CompileOptions instead.
    parameters: dict[str, Any] = {}
    now: datetime | None = None


class Kind(StrEnum):
    """What a statement does, in the terms that decide whether it may run twice."""

    READ = "read"
    SESSION = "session"  # Variables, temporary tables, transactions and control flow.
    DEFINE = "define"  # Routines, grants, options, new columns, and an empty table if none exists.
    CLEAR = "clear"  # DROP and TRUNCATE.
    REMOVE = "remove"  # DELETE, and dropping a column.
    REPLACE = "replace"
    UPSERT = "upsert"  # From the same input, a second run gives the same rows.
    APPEND = "append"
    UPDATE = "update"  # UPDATE and MERGE.
    CHANGE = "change"  # Any other write to tables that the statement names.
    UNKNOWN = "unknown"  # It may write anything.


class Effect(Struct, frozen=True, array_like=True):
    """One statement. The planner's own write and a Python task have no fingerprint."""

    fingerprint: str
    kind: Kind
    writes: tuple[Name, ...] = ()
    reads: tuple[Name, ...] = ()
    is_certain: bool = True  # The statement is in no block, branch or loop.

    @property
    def accumulates(self) -> bool:
        return self.kind in (Kind.APPEND, Kind.UPDATE, Kind.CHANGE)

    @property
    def changes_rows(self) -> bool:
        return self.kind not in (Kind.READ, Kind.SESSION, Kind.DEFINE)


class Landed(Record, frozen=True, kw_only=True):
    """What an unfinished action has already written, in the runs that this run resumes."""

    run: str
    all_steps: bool = False  # A table's rows landed, and only its notes are left.
    partway: bool = False  # A script or a task stopped between its start and its end.
    done: tuple[Effect, ...] = ()  # The statements of an operation's jobs that succeeded.
    doubtful: tuple[Effect, ...] | None = None  # May have landed. None from early versions.
    untried: tuple[str, ...] = ()  # The fingerprints of the statements that did not run.
    restart: tuple[str, ...] = ()  # Selectors of the action and its descendants in this run.

    @property
    def effects(self) -> tuple[Effect, ...]:
        """The statements that have landed, or may have."""
        return (*self.done, *(self.doubtful or ()))

    @property
    def has_rows(self) -> bool:
        return any(each.changes_rows for each in self.done)


class HalfApplied(Record, frozen=True, kw_only=True):
    """An action that made some of its writes in a run, and did not succeed."""

    run: str
    action: str
    tables: tuple[Name, ...] = ()
    heir: str | None = None  # If the action is gone, another action that writes its table.


class Stop(Record, frozen=True, kw_only=True):
    """Why a run admits nothing more, and the status that it ends with."""

    status: Status
    reason: str


class Origin(Record, frozen=True, kw_only=True):
    """Who sent the request for a run."""

    caller: str | None = None  # The account that Google Cloud's IAM admitted.
    client: str | None = None  # The calling program, as it names itself.
    key: str | None = None  # The start of its idempotency key.

    @property
    def is_backfill(self) -> bool:
        """Whether the key is one that `sqlbaton backfill` makes."""
        return bool(re.fullmatch(r"backfill [0-9a-f]{64} \d+", self.key or ""))


class Plan(Record, frozen=True, kw_only=True):
    """A run's first record. Every worker reads it, so it stays small however large the run is."""

    run: str
    nonce: str  # In every job id, so that a reused run id never meets an old job.
    request: RunRequest
    release: str
    commit: str | None
    warehouse: str
    project: str
    location: str
    started_at: datetime
    deadline: datetime
    options: CompileOptions
    parameters: dict[str, Any] = {}  # The values of the parameters that a run may set or did set.
    max_bytes_billed: int | None = None
    landed: dict[str, Landed] = {}
    half_applied: tuple[HalfApplied, ...] = ()  # By earlier runs, when this one started.
    overlaps: bool = False  # Another run was unfinished at the start, and may half apply more.
    stop: Stop | None = None  # Set for a run that failed before it could begin.
    source_map: str = ""  # Which of the release's maps fits the files that were compiled.
    owner: Owner | None = None  # Early versions marked no tables.
    origin: Origin = Origin()


class Node(Struct, frozen=True, array_like=True):
    """An action in a run's graph. A `between` node is not run; it keeps selected nodes in order."""

    name: str
    type: str
    part: Literal["runs", "disabled", "between"]
    parents: tuple[int, ...]
    offset: int
    length: int
    tags: tuple[str, ...] = ()
    spares_children: bool = False  # Its children run even if it fails.
    may_wait: bool = False  # A source that waits for data does not count towards concurrency.


class RunGraph(Record, frozen=True, kw_only=True):
    """A run's actions, the most urgent first. Parents come before their children."""

    nodes: tuple[Node, ...]
    snapshot_every: int
    succeeded_earlier: tuple[str, ...] = ()  # In the runs that this one resumes.


class State(Record, frozen=True, kw_only=True):
    """One step of the dispatcher. The nodes that it sets running are its admissions."""

    changes: dict[int, Status]
    seconds: dict[int, float] = {}  # How long each of its successes took.
    bytes_billed: int = 0  # By the whole run so far.
    bytes_saved: int = 0  # By reuse, in the whole run so far.
    stop: Stop | None = None
    snapshot: str | None = None  # Now and then, every node's status before the changes.


class Step(Record, frozen=True, kw_only=True):
    """The SQL of one job."""

    sql: str
    retry_safe: bool = False  # A failure leaves nothing behind that a new try would repeat.
    counts_failures: bool = False  # It gives one number, which must be zero.
    notes: Notes | None = None  # To set once the job has succeeded.


class Planned(NamedTuple):
    effect: str  # What success will have done, in words.
    steps: tuple[Step, ...]
    check: str = ""  # Of a table or a view: the one statement that a dry run sends.


class Refusal(Record, frozen=True, kw_only=True):
    """Why an action runs no SQL at all."""

    status: Status
    reason: str
    code: str | None = None  # The diagnostic's code.
    probe: str = ""  # The query for the action's columns, if that query failed.


class JobSettings(Record, frozen=True, kw_only=True):
    """What all the jobs of an action are submitted with."""

    reservation: str | None = None
    max_bytes_billed: int | None = None
    default_dataset: str = ""


class Stamp(Struct, frozen=True, array_like=True):
    """An input, and a digest that changes whenever a reader of the input could see a change."""

    kind: Literal["table", "view", "routine"]
    target: Target
    digest: str


class Basis(Record, frozen=True, kw_only=True):
    """What a build is made from."""

    definition: str  # A digest of the action.
    inputs: tuple[Stamp, ...]


class Evidence(Record, frozen=True, kw_only=True):
    """The inputs as they were before an action's first job. A success turns this into a receipt."""

    basis: Basis
    output: Target
    newest_input: datetime | None  # When a table that it reads last changed.
    adds_to: tuple[datetime, int | None] | None  # An incremental table's creation time and rows.


class Verdict(Record, frozen=True, kw_only=True):
    """Whether an action is run or reused. Only a run that skips what is unchanged has a reason."""

    is_reused: bool = False
    reason: str | None = None
    bytes_saved: int | None = None
    reservation: str | None = None  # The reused build's reservation.
    evidence: Evidence | None = None  # None if the build will not be fit for reuse.


class Receipt(Record, frozen=True, kw_only=True):
    """An action's last build that is fit for reuse. Unlike most records, it is rewritten."""

    run: str
    basis: Basis
    output: str  # A digest of the table as the build left it.
    started_at: datetime
    incrementally: bool
    changed_rows: bool  # False only of an increment that is known to have written nothing.
    had_rows: bool = False  # Whether the table had rows before an incremental build.
    bytes_billed: int | None
    reservation: str | None


SourceStatus = Literal["fresh", "warn", "error", "unknown"]


class SourceCheck(Record, frozen=True, kw_only=True):
    """The age of a source's data at one check. The limits are in seconds."""

    status: SourceStatus
    loaded_at: datetime | None
    checked_at: datetime
    warn_after: int | None
    error_after: int | None
    message: str

    @property
    def stops_a_run(self) -> bool:
        """Data of unknown age may be past any limit."""
        return self.status == "error" or (self.status == "unknown" and self.error_after is not None)


class OwnWrite(Record, frozen=True, kw_only=True):
    """A watched table's mark on each side of a write by the schedule that watches it."""

    table: str
    before: str
    after: str


class Intent(Record, frozen=True, kw_only=True):
    """Exactly what an action will do in this run. Every delivery follows the stored intent."""

    decided_at: datetime
    refusal: Refusal | None = None
    effect: str = ""
    steps: tuple[Step, ...] = ()
    settings: JobSettings = JobSettings()
    is_task: bool = False  # Its one step is a Python task, and has no SQL.
    table: Target | None = None  # The stored table that it changes or replaces.
    columns: tuple[str, ...] = ()  # That table's columns and nested fields beforehand.
    may_create: tuple[Target, ...] = ()  # The tables to mark afterwards, if its scripts made them.
    locks: tuple[str, ...] = ()  # The tables that it holds. Early versions listed none.
    idempotent: bool = False
    follows: tuple[HalfApplied, ...] = ()  # The half-applied records that its success will clear.
    verdict: Verdict = Verdict()
    marks: dict[str, str] = {}  # Of the watched tables that it writes, beforehand.
    finding: "Result | None" = None  # Of a source, which has no steps.
    max_tries: int = 4
    backoff_seconds: float = 5  # Before the second try; it doubles for each one after.


class Rows(Record, frozen=True, kw_only=True):
    """A few rows, as text. None is NULL."""

    columns: tuple[str, ...]
    cells: tuple[tuple[str | None, ...], ...]


class Result(Record, frozen=True, kw_only=True):
    """How an action ended. Once it exists, none of the action's jobs can start or be running."""

    status: Status
    started_at: datetime
    ended_at: datetime
    recorded_at: datetime
    effect: str = ""
    sql: tuple[str, ...] = ()
    job_ids: tuple[str, ...] = ()
    step_count: int = 0
    steps_done: int = 0
    partway: bool = False  # A script or a task stopped between its start and its end.
    rows_partway: int | None = None  # What the job that stopped partway wrote, if that is known.
    failed_for_good: bool = False  # That job ended at an error in its SQL.
    locks: tuple[str, ...] = ()
    follows: tuple[HalfApplied, ...] = ()
    error: str | None = None
    code: str | None = None  # The kind of error, as in a diagnostic.
    at: Location | None = None  # Where in the project the error is.
    fenced: bool = True  # False if the warehouse refused the fence, so a job could still start.
    failing_rows: int | None = None
    first_rows: Rows | None = None  # The first failing rows, in a local run.
    rows_written: int | None = None
    bytes_billed: int | None = None
    slot_ms: int | None = None
    reservation: str | None = None
    reservation_used: str | None = None  # As the warehouse reported it.
    freshness: SourceCheck | None = None  # Of a source.
    own_writes: tuple[OwnWrite, ...] = ()
    bytes_estimated: int | None = None  # By a dry run.
    unchecked: str | None = None  # Why a dry run could not check it.
    reason: str | None = None  # Why it was run or reused, in a run that skips what is unchanged.
    bytes_saved: int | None = None  # What the reused build was billed.

    @property
    def seconds(self) -> float:
        return seconds_between(self.started_at, self.ended_at)


class Summary(Record, frozen=True, kw_only=True):
    """How a run ended."""

    status: Status
    reason: str | None
    ended_at: datetime
    totals: dict[Status, int]
    sources: dict[str, SourceStatus] = {}  # Empty for a run that was given an instant.
    bytes_saved: int = 0


class LastSeen(Record, frozen=True, kw_only=True):
    """When a run whose process died last recorded anything."""

    at: datetime


class Claim(Record, frozen=True, kw_only=True):
    """The sole right to run a Python task's job. A claim with no host is a fence."""

    host: str  # Random, and new for each delivery.
    claimed_at: datetime
    deadline: datetime
    labels: dict[str, str] = {}


class Outcome(Record, frozen=True, kw_only=True):
    """How a Python task's job ended."""

    job: Job
    output: tuple[str, ...] = ()  # The last lines that it wrote, unless a service's log has them.


class Timings(Record, frozen=True, kw_only=True):
    """How long each action took when it last succeeded. Each run rewrites this record."""

    seconds: dict[str, float] = {}


class Holder(Record, frozen=True, kw_only=True):
    """Who holds a lock, or the right to resume a run: one action of a run, or the whole run."""

    run: str
    action: str | None = None


class Lock(Holder, frozen=True, kw_only=True):
    """A lock's holder, and the messages to send again once the lock is free."""

    waiting: tuple[Work, ...] = ()


class Marker(Record, frozen=True, kw_only=True):
    """A record with no fields. Only the existence of its key matters."""


def seconds_between(start: datetime, end: datetime) -> float:
    """Never negative, though two machines' clocks may have given the instants."""
    return round(max(0.0, (end - start).total_seconds()), 3)
