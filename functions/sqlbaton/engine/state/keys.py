"""Where each record of a run lives in the store, and what its jobs are called."""

import re
from datetime import datetime
from functools import lru_cache
from hashlib import sha256

from sqlbaton.engine.state.ledger import Key
from sqlbaton.engine.state.records import (
    Claim,
    HalfApplied,
    Holder,
    Intent,
    LastSeen,
    Lock,
    Marker,
    Outcome,
    Plan,
    Receipt,
    Result,
    RunGraph,
    State,
    Stop,
    Summary,
    Timings,
)

ACTIVE = "active/"
HISTORY = "history/"

# A store lists in ascending order, so names count down to put the newest first.
_LAST_STATE = 10**9 - 1
_LAST_MICROSECOND = 10**17 - 1


def is_derived(path: str) -> bool:
    """Whether a later delivery can work the record out again if its latest change is lost."""
    return bool(re.match(r"locks/|runs/last\.built/|runs/[^/]+/(state|result)/", path))


@lru_cache(maxsize=1024)  # Each record and job of an action is named with its slug.
def slug(name: str) -> str:
    """Turn any name into a short, practically unique one that suits a key, a job id and a label."""
    readable = re.sub(r"[^a-z0-9_]", "-", name.lower())[-46:]
    return f"{readable}-{sha256(name.encode()).hexdigest()[:16]}"


def job_id(of: Plan, action: str, step: int, attempt: int) -> str:
    return f"sqlbaton_{of.nonce}_{slug(action)}_{step}_{attempt}"


def job_of_task(task_job: str, number: int) -> str:
    """Name the job of a Python task's SQL. Its jobs run one at a time, numbered from 1."""
    return f"{task_job}_{number}"


def records_of(run: str) -> str:
    return f"runs/{run}/"


def plan(run: str) -> Key[Plan]:
    return Key(f"runs/{run}/plan", Plan)


def graph(of: Plan) -> Key[RunGraph]:
    # Under the nonce, so that when two starts race the winning plan has its own graph.
    return Key(f"runs/{of.run}/graph/{of.nonce}", RunGraph)


def states(run: str) -> str:
    return f"runs/{run}/state/"


def state(run: str, number: int) -> Key[State]:
    return Key(f"{states(run)}{_LAST_STATE - number:09}", State)


def state_number(path: str) -> int:
    return _LAST_STATE - int(path.rpartition("/")[2])


def intent(run: str, action: str) -> Key[Intent]:
    return Key(f"runs/{run}/intent/{slug(action)}", Intent)


def result(run: str, action: str) -> Key[Result]:
    return Key(f"runs/{run}/result/{slug(action)}", Result)


def cancel(run: str) -> Key[Stop]:
    return Key(f"runs/{run}/cancel", Stop)


def successor(run: str) -> Key[Holder]:
    return Key(f"runs/{run}/resumed", Holder)


def summary(run: str) -> Key[Summary]:
    return Key(f"runs/{run}/summary", Summary)


def last_seen(run: str) -> Key[LastSeen]:
    return Key(f"runs/{run}/last-seen", LastSeen)


def tasks_of(run: str) -> str:
    return f"tasks/{run}/"


def claims(run: str) -> str:
    # Outside runs/, because the account that runs projects' Python may not write there.
    return f"tasks/{run}/claim/"


def claim(run: str, job: str) -> Key[Claim]:
    return Key(claims(run) + job, Claim)


def job_of_claim(path: str) -> str:
    return path.rpartition("/")[2]


def outcome(run: str, job: str) -> Key[Outcome]:
    return Key(f"tasks/{run}/outcome/{job}", Outcome)


def accumulated(run: str, action: str) -> Key[Marker]:
    """Written before a task runs SQL that is not safe to repeat."""
    return Key(f"tasks/{run}/accumulated/{slug(action)}", Marker)


def half_applied_in(warehouse: str) -> str:
    # Under runs/, so that the record expires as runs do. No run's id holds a dot.
    return f"runs/half.applied/{warehouse}/"


def half_applied(warehouse: str, action: str) -> Key[HalfApplied]:
    return Key(half_applied_in(warehouse) + slug(action), HalfApplied)


def receipts(warehouse: str) -> str:
    # Under runs/, so that the receipt of an action that is gone expires.
    return f"runs/last.built/{warehouse}/"


def receipt(warehouse: str, action: str) -> Key[Receipt]:
    return Key(receipts(warehouse) + slug(action), Receipt)


def would_change(run: str, table: str) -> Key[Marker]:
    """Written by an action of a dry run, and read by the actions after it."""
    return Key(f"runs/{run}/would-change/{slug(table.casefold())}", Marker)


def timings(warehouse: str) -> Key[Timings]:
    return Key(f"timings/{warehouse}", Timings)


def active(run: str) -> Key[Marker]:
    return Key(f"{ACTIVE}{run}", Marker)


def history(run: str, started_at: datetime) -> Key[Marker]:
    return Key(f"{HISTORY}{countdown(started_at)}.{run}", Marker)


def countdown(instant: datetime) -> str:
    return f"{_LAST_MICROSECOND - round(instant.timestamp() * 1e6):017}"


def run_in_history(path: str) -> str:
    return path.partition(".")[2]


def table_lock(warehouse: str, table: str) -> Key[Lock]:
    # A dataset may ignore case, and then two spellings are one table.
    return Key(f"locks/{warehouse}/{slug(table.casefold())}", Lock)


def schedule_lock(schedule: str) -> Key[Lock]:
    return Key(f"locks/schedule/{slug(schedule)}", Lock)
