"""The results of a run's freshness checks."""

from collections.abc import Iterable
from datetime import datetime

from sqlbaton.engine.state import keys
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Node, Record, SourceCheck


class Waiting(Record, frozen=True, kw_only=True):
    """A run's checks of a source that it waits for. The record changes by compare-and-set."""

    since: datetime
    not_before: datetime
    looks: int = 0  # The number is part of the next job's id.
    bytes_billed: dict[str, int | None] = {}  # By job id.
    check: SourceCheck | None = None  # The result of the last check.
    until: datetime | None = None  # When the run gives up.


def waiting_for(run: str, source: str) -> Key[Waiting]:
    return Key(f"{keys.records_of(run)}waiting/{keys.slug(source)}", Waiting)


def findings_of(ledger: Ledger, run: str, nodes: Iterable[Node]) -> dict[str, SourceCheck]:
    names = [node.name for node in nodes if node.type == "declaration" and node.part == "runs"]
    results = ledger.get_many([keys.result(run, name) for name in names]) if names else []
    found = zip(names, results, strict=True)
    return {name: result.freshness for name, result in found if result and result.freshness}


def waits_of(ledger: Ledger, run: str, running: Iterable[Node]) -> dict[str, Waiting]:
    names = [node.name for node in running if node.may_wait]
    waits = ledger.get_many([waiting_for(run, name) for name in names]) if names else []
    return {name: wait for name, wait in zip(names, waits, strict=True) if wait}


def waiting_notice(source: str, until: datetime, check: SourceCheck) -> str:
    return f"Waiting for {source} until {until:%H:%M:%S} UTC. {check.message}"
