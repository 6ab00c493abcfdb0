"""Which actions of a run failed, where and why, briefly enough for a message."""

from msgspec import Struct

from sqlbaton.engine.messages import Status
from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.engine.state.records import Plan, Summary
from sqlbaton.engine.state.releases import load_release
from sqlbaton.engine.state.states import load_progress

MAX_FAILURES = 1000
_IN_FULL = 20  # The errors of later failures are cut shorter.
_LONG_ERROR, _SHORT_ERROR = 2000, 200


class Failure(Struct, frozen=True):
    name: str
    file: str
    error: str
    line: int | None = None


def failures_of(ledger: Ledger, plan: Plan, summary: Summary) -> tuple[Failure, ...]:
    if not summary.totals.get(Status.FAILED):
        return ()
    progress, _ = load_progress(ledger, plan)
    failed = [at for at, status in progress.listed() if status is Status.FAILED]
    names = [progress.graph.nodes[at].name for at in failed[:MAX_FAILURES]]
    results = ledger.get_many([keys.result(plan.run, name) for name in names])
    files = files_of(ledger, plan.release)
    failures = []
    for position, (name, result) in enumerate(zip(names, results, strict=True)):
        error = brief_error((result and result.error) or "", position)
        file, at = files.get(name, ""), result and result.at
        failures.append(Failure(name, file, error, at.line if at and at.file == file else None))
    return tuple(failures)


def brief_error(error: str, position: int) -> str:
    return shortened(error, _LONG_ERROR if position < _IN_FULL else _SHORT_ERROR)


def shortened(text: str, limit: int) -> str:
    """Cut out the middle, since a traceback ends with its cause and a SQL error starts with it."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail - 1]}…{text[-tail:]}"


def files_of(ledger: Ledger, release: str) -> dict[str, str]:
    try:
        entries = load_release(ledger, release).topology.entries
    except LookupError:
        return {}  # The release has expired, and the run must still be able to end.
    return {str(entry.target): entry.file for entry in entries}
