"""One job's connection to DuckDB: its transactions, its view of the catalog, and stopping it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from threading import Event, Lock
from typing import Any, NoReturn

import duckdb

from sqlbaton.googlesql.errors import Code, QueryError
from sqlbaton.local.warehouse.catalog import Catalog, Changes, Entry, Key
from sqlbaton.local.warehouse.database import Database, JobRecord
from sqlbaton.local.warehouse.failures import Stopped, Unsupported, restate_error
from sqlbaton.local.warehouse.natives.registry import all_natives
from sqlbaton.local.warehouse.table_locks import EVERYTHING
from sqlbaton.local.warehouse.writer.macros import helpers
from sqlbaton_compiler.model.graph import WORKING_TABLE

_HELPER = re.compile(r"\bbq_\w+(?=\()")
_NATIVE = re.compile(r"\bpy_\w+(?=\()")
_ROWS_AT_ONCE = 2048


class Stale(Exception):
    """Another job changed a table that the statement uses. The statement had no effect."""


def _no_job() -> NoReturn:
    raise AssertionError("Loading a sample is no job's write.")


class Connection:
    def __init__(self, database: Database, record: Callable[[], JobRecord] = _no_job) -> None:
        """`record` gives the job's state as it would be if the process died after the next commit.

        A connection that only loads samples has no job.
        """
        self.cancelled = Event()
        self.in_transaction = False  # Whether the script has begun a transaction.
        self.is_last_statement = False
        self._has_committed = False  # Whether the journal has any record of the job.
        self._is_concluded = False  # Whether the journal has the job as ended.
        self.rows_written: int | None = None
        self.has_published = False  # Whether it wrote more than working and temporary tables.
        self.seen: Changes = {}  # What the present statement has looked up.
        self._database = database
        self._record = record
        self._cursor = database.cursor()
        self._temporary = Catalog()
        self._staged: Changes = {}
        self._wrote = False  # Whether the open transaction has changed anything that lasts.
        self._written: set[Key] = set()  # The lasting tables whose rows it has changed.
        self._doomed = False
        self._rows_committed: int | None = None
        self._helpers: set[str] = set()
        self._interruptible = False
        self._interrupting = Lock()

    def entry(self, key: Key) -> Entry | None:
        self.seen[key] = found = self._current(key)
        return found

    def within(self, project: str, dataset: str) -> dict[Key, Entry]:
        staged = {
            k: e for k, e in self._staged.items() if (k.project, k.dataset) == (project, dataset)
        }
        entries = self._database.catalog.within(project, dataset) | staged
        return {key: entry for key, entry in entries.items() if entry}

    def modified(self, key: Key) -> datetime | None:
        return self._database.modified.get(key)

    def datasets(self, project: str) -> list[str]:
        return sorted(name for owner, name in self._database.catalog.datasets() if owner == project)

    def execute(self, sql: str) -> list[Any]:
        """Run DuckDB SQL. A failure undoes the open transaction."""
        self._provide(sql)
        with self._running():
            return self._cursor.execute(sql).fetchall()

    def batches(self, sql: str) -> Iterator[list[Any]]:
        """Run a query, and yield its rows a few at a time. Run nothing else meanwhile."""
        self._provide(sql)
        with self._running():
            self._cursor.execute(sql)
            while batch := self._cursor.fetchmany(_ROWS_AT_ONCE):
                yield batch

    def columns_of(self, sql: str) -> list[tuple[str, Any]]:
        """The names and DuckDB types of a query's columns."""
        self._provide(sql)
        with self._running():
            description = self._cursor.execute(f"FROM ({sql}) LIMIT 0").description
            return [(name, type) for name, type, *_ in description]

    def write(
        self,
        changes: Changes,
        statements: Sequence[str] = (),
        *,
        rows_of: Key | None = None,
        fills_table: bool = False,
        for_job: bool = True,
    ) -> int:
        """Change rows and catalog together. The last statement changes the rows of `rows_of`.

        It `fills_table` if it writes every row that the table then has.
        """
        keys = {*changes, *filter(None, [rows_of])}
        lasting = [key for key in keys if not key.temporary]
        locks = [] if self.in_transaction else lasting
        self._provide(" ".join(statements))
        if locks:
            self._database.locks.acquire(locks, self.cancelled)
        before = self.rows_written
        try:
            if any(self.seen.get(key) is not self._current(key) for key in locks):
                raise Stale
            with self._running():
                if statements and not self.in_transaction:
                    self._cursor.begin()
                results = [self._cursor.execute(each).fetchall() for each in statements]
            count = results[-1][0][0] if rows_of else 0
            if rows_of and lasting and for_job:
                self.rows_written = (before or 0) + count
            self.has_published |= for_job and any(
                not k.name.startswith(WORKING_TABLE) for k in lasting
            )
            self._staged |= changes
            self._written.update(key for key in lasting if count)
            self._wrote |= bool(lasting)
            if not self.in_transaction:
                counts = {rows_of: count} if rows_of and fills_table and lasting else {}
                self._commit(for_job, bool(statements), counts)
            return int(count)
        finally:
            self._database.locks.release(locks)

    def begin(self) -> None:
        if self.in_transaction:
            raise QueryError("Nested transactions are not supported", Code.INVALID_STATEMENT)
        self._database.provide(all_natives())  # A transaction cannot see later functions.
        self._database.locks.acquire([EVERYTHING], self.cancelled)
        self.in_transaction, self._doomed = True, False
        self._rows_committed = self.rows_written
        self.execute("BEGIN")

    def end(self, commit: bool) -> None:
        if not self.in_transaction:
            raise QueryError(
                "There is no transaction to commit or roll back", Code.INVALID_STATEMENT
            )
        try:
            if commit and self._doomed:
                raise Unsupported("COMMIT after a statement of the transaction has failed")
            if commit:
                self._commit(for_job=True, begun=True, row_counts={})
                self._rows_committed = self.rows_written
        finally:
            self._roll_back()
            self.in_transaction, self.rows_written = False, self._rows_committed
            self._database.locks.release([EVERYTHING])

    def conclude(self) -> None:
        """Record how the job ended, unless its last write has done so.

        Even a job that changed nothing must not run again after a later job, which may have made
        the table that this job would drop.
        """
        if not self._is_concluded:
            self.is_last_statement = True
            self._database.conclude(self._record(), self._has_committed)

    def interrupt(self) -> None:
        """Stop the statement that is running, if one is. A commit is never interrupted."""
        self.cancelled.set()
        self._database.locks.release()
        with self._interrupting:
            if self._interruptible:
                self._cursor.interrupt()

    def close(self) -> None:
        self._cursor.close()

    def _current(self, key: Key) -> Entry | None:
        if key in self._staged:
            return self._staged[key]
        return (self._temporary if key.temporary else self._database.catalog).get(key)

    def _commit(self, for_job: bool, begun: bool, row_counts: Mapping[Key, int]) -> None:
        lasting = {key: entry for key, entry in self._staged.items() if not key.temporary}
        try:
            if self._wrote:
                job = self._record() if for_job else None
                self._database.commit(self._cursor, lasting, job, begun, self._written, row_counts)
                if for_job:
                    self._has_committed, self._is_concluded = True, self.is_last_statement
            elif begun:
                self._cursor.execute("COMMIT")
        except duckdb.Error as error:
            self._roll_back()
            raise restate_error(str(error)) from error
        self._temporary.apply({key: e for key, e in self._staged.items() if key.temporary})
        self._staged, self._wrote, self._written = {}, False, set()

    def _roll_back(self) -> None:
        with suppress(duckdb.Error):  # There may be no transaction.
            self._cursor.execute("ROLLBACK")
        self._staged, self._wrote, self._written = {}, False, set()
        self._helpers.clear()

    def _provide(self, sql: str) -> None:
        """Define the helper macros and Python functions that the SQL calls, and no others."""
        if "py_" in sql:
            self._database.provide(_NATIVE.findall(sql))
        for name in _HELPER.findall(sql) if "bq_" in sql else ():
            if name in helpers() and name not in self._helpers:
                self._helpers.add(name)  # First, since the macro's definition mentions its name.
                self.execute(f"CREATE OR REPLACE TEMP MACRO {helpers()[name]}")

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            self._interruptible = True
            try:
                if self.cancelled.is_set():
                    raise Stopped
                yield
            finally:
                with self._interrupting:
                    self._interruptible = False
        except (duckdb.Error, UnicodeDecodeError) as error:
            self._roll_back()
            if self.cancelled.is_set():
                raise Stopped from None
            if self.in_transaction:  # An exception handler may run more SQL before the ROLLBACK.
                self._doomed = True
                self._cursor.execute("BEGIN")
            elif self._is_stale():
                raise Stale from None
            # DuckDB may cut its own message short in the middle of a character.
            cut = isinstance(error, UnicodeDecodeError) and error.object.decode(errors="ignore")
            raise restate_error(cut or str(error)) from error

    def _is_stale(self) -> bool:
        with self._database.committing:
            return any(entry is not self._current(key) for key, entry in self.seen.items())
