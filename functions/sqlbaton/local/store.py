"""The store in one SQLite file, which several processes may share."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import RLock
from typing import Any

from sqlbaton.engine.ports import ABSENT, Stored
from sqlbaton.engine.state.keys import is_derived
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured

_FORMAT = 1
# AUTOINCREMENT never reuses a number, which makes the row id a generation.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS objects (
    generation INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    data BLOB NOT NULL
);
PRAGMA user_version = {_FORMAT};
"""
_BUSY_SECONDS = 30


class SQLiteStore:
    """With no path, the store is in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._lock = RLock()
        self._synchronous = ""
        try:
            with ExitStack() as on_failure:
                self._db = sqlite3.connect(
                    _uri(path),
                    timeout=_BUSY_SECONDS,
                    isolation_level=None,
                    check_same_thread=False,
                    uri=True,
                )
                on_failure.callback(self._db.close)
                self._open()
                on_failure.pop_all()
        except sqlite3.DatabaseError as error:
            raise self._unusable(error) from error

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def write(self, key: str, data: bytes, if_generation: int = ABSENT) -> bool:
        if if_generation == ABSENT:
            sql = "INSERT OR IGNORE INTO objects (key, data) VALUES (?, ?) RETURNING 1"
            return bool(self._change(key, sql, key, data))
        sql = """REPLACE INTO objects (key, data)
                 SELECT key, ? FROM objects WHERE key = ? AND generation = ? RETURNING 1"""
        return bool(self._change(key, sql, data, key, if_generation))

    def read(self, key: str) -> Stored | None:
        rows = self._execute("SELECT data, generation FROM objects WHERE key = ?", key)
        return Stored(*rows[0]) if rows else None

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [stored.data if stored else None for stored in map(self.read, keys)]

    def read_range(self, key: str, offset: int, length: int) -> bytes | None:
        rows = self._execute("SELECT generation FROM objects WHERE key = ?", key)
        if not rows:
            return None
        # substr() would load the whole object for each range.
        with self._lock, self._db.blobopen("objects", "data", rows[0][0], readonly=True) as blob:
            blob.seek(offset)
            return blob.read(length)

    def delete(self, key: str, if_generation: int | None = None) -> None:
        sql = "DELETE FROM objects WHERE key = ? AND generation = COALESCE(?, generation)"
        self._change(key, sql, key, if_generation)

    def keys(self, prefix: str, after: str = "", limit: int | None = None) -> list[str]:
        sql = "SELECT key FROM objects WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        first = max(prefix, after + "\x00") if after else prefix
        rows = self._execute(sql, first, prefix + "\U0010ffff", -1 if limit is None else limit)
        return [key for (key,) in rows]

    def _open(self) -> None:
        ((found,),) = self._execute("PRAGMA user_version")
        if found > _FORMAT:
            message = f"{self._path} has format {found}; this version reads {_FORMAT}."
            raise Misconfigured(Diagnostic(message, "Upgrade SQLBaton.", code="newer-format"))
        if not found:
            self._db.executescript(_SCHEMA)

    def _change(self, key: str, sql: str, *parameters: object) -> list[Any]:
        """Wait for the disk, unless a later run could work the record out again.

        SQLite writes its log in order, so one wait also makes every earlier change durable.
        """
        level = "NORMAL" if is_derived(key) else "FULL"
        with self._lock:
            if level != self._synchronous:
                self._execute(f"PRAGMA synchronous = {level}")
                self._synchronous = level
            return self._execute(sql, *parameters)

    def _execute(self, sql: str, *parameters: object) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._unusable(error) from error

    def _unusable(self, error: sqlite3.DatabaseError) -> Misconfigured:
        fix = "Check the file and the free space on its disk."
        return Misconfigured(
            Diagnostic(f"Cannot use {self._path}: {error}.", fix, code="store-unusable")
        )


def _uri(path: Path | None) -> str:
    if path is None:
        return ":memory:"
    # Even a reader creates a log beside the file. In a read-only folder with no log, skip that.
    is_frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    return path.resolve().as_uri() + ("?immutable=1" if is_frozen else "")
