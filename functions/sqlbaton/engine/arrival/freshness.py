"""Finds how old a source's data is, and judges that by the source's limits."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlbaton.engine.arrival.metadata import GIVE_A_COLUMN, Ask, Reading, read_metadata
from sqlbaton.engine.arrival.newest_row import newest_row
from sqlbaton.engine.ports import Warehouse
from sqlbaton.engine.state.records import SourceCheck, SourceStatus
from sqlbaton_compiler.model.durations import duration
from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.model.freshness import Freshness
from sqlbaton_compiler.model.graph import Target


class Age(NamedTuple):
    """When a source last got data or, in `problem`, why that is not known."""

    loaded_at: datetime | None = None
    remark: str = ""
    problem: str = ""
    is_missing: bool = False  # Unlike the other problems, this one may end if the run waits.


def age_of(
    source: Target, column: str, project: str, warehouse: Warehouse, ask: Ask, now: datetime
) -> Age:
    try:
        if column:
            return _by_column(source, column, warehouse, ask, now)
        return _by_metadata(source, read_metadata(source, project, warehouse, ask))
    except UserError as error:
        return Age(problem=error.as_prose())


def judge(age: Age, limits: Freshness, now: datetime) -> SourceCheck:
    def check(status: SourceStatus, message: str) -> SourceCheck:
        return SourceCheck(
            status=status,
            loaded_at=age.loaded_at,
            checked_at=now,
            warn_after=limits.warn_after,
            error_after=limits.error_after,
            message=f"{message} {age.remark}".strip(),
        )

    if age.problem:
        return check("unknown", f"Its age is unknown. {age.problem}")
    if age.loaded_at is None:
        return check("warn" if limits.error_after is None else "error", "It has no data.")
    seconds = max(0.0, (now - age.loaded_at).total_seconds())
    words = f"Its data is {duration(seconds, 2)} old, from {age.loaded_at:%Y-%m-%d %H:%M:%S} UTC"
    if age.loaded_at > now + timedelta(seconds=1):
        words = f"Its data is from {age.loaded_at:%Y-%m-%d %H:%M:%S} UTC"
        words += f", which is after {now:%Y-%m-%d %H:%M:%S} UTC"
    if limits.error_after is not None and seconds > limits.error_after:
        return check("error", f"{words}, and error_after is {duration(limits.error_after)}.")
    if limits.warn_after is not None and seconds > limits.warn_after:
        return check("warn", f"{words}, and warn_after is {duration(limits.warn_after)}.")
    return check("fresh", f"{words}.")


def _by_column(source: Target, column: str, warehouse: Warehouse, ask: Ask, now: datetime) -> Age:
    info = None
    if not source.name.endswith("*") and (info := warehouse.describe_input(source)) is None:
        return _missing(str(source))
    newest = newest_row(source, info, column, now, ask)
    if newest.row_count and not newest.loaded_at:
        return Age(remark=f"In every row, {column} is NULL or in the future.")
    return Age(newest.loaded_at)


def _by_metadata(source: Target, reading: Reading) -> Age:
    """Take a view's age from its oldest table, so that a busy table cannot hide a stale one."""
    if reading.hidden:
        return Age(problem=reading.why_hidden)
    if reading.missing:
        return _missing(reading.missing[0])
    if not reading.loaded_at:
        return Age(problem=f"{source} reads no table. {GIVE_A_COLUMN}")
    loaded_at, oldest = min((at, name) for name, at in reading.loaded_at.items())
    remarks = []
    if len(reading.loaded_at) > 1:
        remarks.append(f"The oldest table that it reads is {oldest}.")
    if oldest in reading.streaming:
        remarks.append("Streamed rows may be newer, which only a loaded_at column can show.")
    return Age(loaded_at, " ".join(remarks))


def _missing(name: str) -> Age:
    return Age(problem=f"{name} does not exist.", is_missing=True)
