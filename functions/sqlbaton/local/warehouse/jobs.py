"""A job: one script, run on one thread.

Jobs share a pool with one thread for each core, since more threads would only cost more CPU. A job
that waits too long for the pool gets a thread of its own, so long jobs cannot hold up the others.
"""

import logging
from concurrent.futures import Executor
from datetime import UTC, datetime
from threading import Event, Lock, Thread
from time import monotonic

from msgspec import structs

from sqlbaton.engine.ports import Column, Fault, Job, JobError, JobRequest
from sqlbaton.googlesql.errors import QueryError, Span
from sqlbaton.googlesql.parser.scripts import TOO_DEEP
from sqlbaton.local.warehouse.connection import Connection
from sqlbaton.local.warehouse.database import Database, JobRecord
from sqlbaton.local.warehouse.failures import Stopped, Unsupported
from sqlbaton.local.warehouse.results import NO_ROWS
from sqlbaton.local.warehouse.session import Session
from sqlbaton.local.warehouse.statements.scripts import run_script
from sqlbaton.local.warehouse.tables import Project, Tables

_DIED = JobError(
    Fault.PERMANENT,
    "The process ended while this script was running, so it may be partly applied.",
)
_INTERRUPT_EVERY_SECONDS = 0.05
_PATIENCE_SECONDS = 0.5
_RECORDED_ROWS = 10


class LocalJob:
    def __init__(
        self, request: JobRequest, database: Database, project: Project, cores: Executor
    ) -> None:
        self.state = Job(created_at=datetime.now(UTC), labels=dict(request.labels))
        self.rows = NO_ROWS
        self.columns: tuple[Column, ...] = ()
        self.done = Event()
        self._request = request
        self._error: JobError | None = None
        self._connection = Connection(database, self._record)
        self._session = Session(self._connection, Tables(project, self._connection), request.ref.id)
        tables = self._session.tables
        elsewhere, _, tables.default_dataset = request.default_dataset.rpartition(".")
        tables.default_project = elsewhere or tables.default_project
        self._started = Lock()
        self._start_by = monotonic() + _PATIENCE_SECONDS
        cores.submit(self._run)

    def wait(self, seconds: float) -> None:
        patience = max(self._start_by - monotonic(), 0)
        if not self.done.wait(min(seconds, patience)) and seconds >= patience:
            self._start_now()
            self.done.wait(seconds - patience)

    def cancel(self) -> None:
        if not self.done.is_set() and not self._connection.cancelled.is_set():
            self._connection.interrupt()
            self._start_now()
            Thread(target=self._keep_interrupting, daemon=True).start()

    def _start_now(self) -> None:
        if not self._started.locked():
            Thread(target=self._run, daemon=True).start()

    def _keep_interrupting(self) -> None:
        """DuckDB forgets an interrupt that comes just before a query starts."""
        while not self.done.wait(_INTERRUPT_EVERY_SECONDS):
            self._connection.interrupt()

    def _run(self) -> None:
        if not self._started.acquire(blocking=False):
            return
        connection = self._connection
        try:
            self._error = self._outcome()
            if connection.in_transaction:
                connection.end(commit=False)
            connection.conclude()
        except Exception as error:  # The journal has the job as partly applied, which is true.
            self._error = self._error or JobError(Fault.PERMANENT, str(error))
        finally:
            self.rows, self.columns = self._session.rows, self._session.columns
            self.state = self._ended(self._error)
            connection.close()
            del self._session  # Free its memory, since a finished job is kept for a while.
            self.done.set()

    def _outcome(self) -> JobError | None:
        try:
            run_script(self._request.sql, self._session)
        except Stopped:
            return JobError(Fault.STOPPED, "The job was cancelled.")
        except QueryError as error:
            return JobError(Fault.PERMANENT, _message_with_place(error, self._request.sql))
        except RecursionError:
            return JobError(Fault.PERMANENT, str(Unsupported(TOO_DEEP)))
        except Exception as error:
            logging.getLogger(__name__).debug("Could not translate SQL", exc_info=True)
            refusal = Unsupported(f"this SQL, through a fault in SQLBaton ({error!r})")
            return JobError(Fault.PERMANENT, str(refusal))
        return None

    def _ended(self, error: JobError | None) -> Job:
        written = self._connection.rows_written
        if error:  # A resume asks whether any row landed, and here that is known.
            written = (written or 0) if self._connection.has_published else 0
        now = datetime.now(UTC)
        return structs.replace(self.state, ended_at=now, error=error, rows_written=written)

    def _record(self) -> JobRecord:
        if not self._connection.is_last_statement:
            return JobRecord(self._request.ref, self._ended(_DIED), None)
        rows = self._session.rows
        plain = len(rows) <= _RECORDED_ROWS and all(
            isinstance(cell, int | str | None) for row in rows for cell in row.values()
        )
        return JobRecord(self._request.ref, self._ended(self._error), [*rows] if plain else None)


def _message_with_place(error: QueryError, sql: str) -> str:
    """End the message with its place in the job's SQL, as BigQuery does."""
    line, column = (error.span or Span(0, 0)).line_and_column(sql)
    return f"{error} at [{line}:{column}]"
