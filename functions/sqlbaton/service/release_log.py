"""The history of releases, newest first.

The newest release is in the release pointer, and is added to the log just before it is replaced. So
a crash never omits a release, and a store that is older than the log needs no migration.
"""

import re
from collections.abc import Iterable
from datetime import datetime

from sqlbaton.engine.state.keys import countdown
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Record
from sqlbaton.service.current import Current, Live
from sqlbaton_compiler.model.errors import Diagnostic, NotFound, UsageError

_LOG = "releases/log/"


class Released(Record, frozen=True, kw_only=True):
    """What is needed to rebuild a release."""

    commit: str
    source: str
    released_at: datetime

    @classmethod
    def of(cls, live: Live) -> "Released":
        return cls(commit=live.commit, source=live.source, released_at=live.released_at)

    @property
    def name(self) -> str:
        return f"{countdown(self.released_at)}.{self.commit}"


def append(ledger: Ledger, live: Live) -> None:
    released = Released.of(live)
    ledger.create(_key(released.name), released)


def page(ledger: Ledger, current: Current, size: int, after: str) -> tuple[list[Released], bool]:
    """Return the releases whose names sort after `after`, and whether there are more."""
    names = _names(current, ledger.store.keys(_LOG, _LOG + after, limit=size + 1))
    names = [name for name in names if name > after]
    return _read(ledger, current, names[:size]), len(names) > size


def find(ledger: Ledger, current: Current, commit: str) -> Released:
    """Find a released commit by its id or a prefix of its id.

    Other commits are refused, because they may come from a branch that nobody has reviewed.
    """
    if not re.fullmatch("[0-9a-fA-F]{4,64}", commit):
        fix = "Give at least 4 characters of one that `sqlbaton releases` lists."
        raise UsageError("commit", "This is not the id of a commit.", fix, code="invalid-commit")
    names = _names(current, ledger.store.keys(_LOG))
    matching = [name for name in names if _commit_of(name).startswith(commit.lower())]
    if not matching:
        fix = "`sqlbaton releases` lists the commits that can be pinned."
        raise NotFound(
            Diagnostic(f"Commit {commit} was never released here.", fix, code="unknown-release")
        )
    if len(set(map(_commit_of, matching))) > 1:
        raise UsageError(
            "commit",
            f"Several commits start with {commit}.",
            "Give more of the id.",
            code="ambiguous-commit",
        )
    return _read(ledger, current, matching[:1])[0]


def _names(current: Current, paths: Iterable[str]) -> list[str]:
    return sorted({*_in_pointer(current), *(path.removeprefix(_LOG) for path in paths)})


def _read(ledger: Ledger, current: Current, names: list[str]) -> list[Released]:
    stored = ledger.get_many([_key(name) for name in names])
    newest = _in_pointer(current)
    return [record or newest[name] for name, record in zip(names, stored, strict=True)]


def _in_pointer(current: Current) -> dict[str, Released]:
    newest = [Released.of(current.newest)] if current.newest else []
    return {released.name: released for released in newest}


def _commit_of(name: str) -> str:
    return name.partition(".")[2]


def _key(name: str) -> Key[Released]:
    return Key(_LOG + name, Released)
