"""The DuckDB file: opening it safely, and the journal that holds the catalog and the jobs.

Each write appends one journal row in its own transaction, so the rows, the catalog and the record
of the job always agree. A job that wrote nothing is recorded with the next write, or on closing.
Appends never conflict. The journal is read once, on opening.
"""

import glob
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from threading import Lock
from weakref import WeakValueDictionary

import duckdb
import msgspec
from msgspec import Struct

from sqlbaton.engine.execution.jobs import RUN_LABEL, run_label
from sqlbaton.engine.ports import Job, JobRef, Row, TableInfo
from sqlbaton.local.warehouse.catalog import Catalog, Changes, Entry, Key, Relation
from sqlbaton.local.warehouse.natives.registry import all_natives
from sqlbaton.local.warehouse.notes import table_info
from sqlbaton.local.warehouse.sql_types import duckdb_text
from sqlbaton.local.warehouse.table_locks import TableLocks
from sqlbaton_compiler.model.errors import Diagnostic, UserError

FORMAT = 1
JOBS_KEPT = 5_000  # Besides those of unfinished runs.
_ROWS_BEFORE_COMPACTING = 1_000
_MOST_UNWRITTEN_JOBS = 100
_TICK = timedelta(microseconds=1)
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "ieee_floating_point_ops": False,  # 1 / 0 and SQRT(-1) are errors.
    "catalog_error_max_schemas": 0,
    # Each table takes at least one block. With even smaller blocks, DuckDB compresses far less.
    # A file keeps the block size that it was made with.
    "default_block_size": 64 * 1024,
    # This search takes cubic time in nested calls, and the writer binds what it repeats.
    "disabled_optimizers": "common_subexpressions",
}
_SCHEMA = f"""
BEGIN;
CREATE SCHEMA sqlbaton;
CREATE TABLE sqlbaton.format AS SELECT {FORMAT} AS version;
CREATE TABLE sqlbaton.journal (position BIGINT, record VARCHAR);
COMMIT;
"""
_OPEN: WeakValueDictionary[Path, "Database"] = WeakValueDictionary()


class JobRecord(Struct, frozen=True, array_like=True):
    """The state of a job that is true if the process dies after this commit."""

    ref: JobRef
    job: Job
    rows: list[Row] | None  # None if the result is not kept.


class _Commit(Struct, frozen=True, array_like=True):
    changes: list[tuple[Key, Entry | None]]
    jobs: list[JobRecord]
    modified: list[tuple[Key, datetime]] = []


class Database:
    def __init__(
        self, path: Path, readable: Path, unfinished_runs: Callable[[], Collection[str]] = tuple
    ) -> None:
        """Open the file. DuckDB may read no other, except in the `readable` folder."""
        self.catalog = Catalog()
        self.locks = TableLocks()
        self.jobs: dict[JobRef, JobRecord] = {}  # Oldest first.
        self.modified: dict[Key, datetime] = {}  # When each table or routine last changed.
        self.committing = Lock()  # Held while the catalog lags behind the file.
        self._path = path.resolve()
        self._unfinished_runs = unfinished_runs
        self._unwritten: list[JobRecord] = []  # The next commit journals these records too.
        self._natives: set[str] = set()
        self._descriptions: dict[Key, TableInfo] = {}
        self._row_counts: dict[Key, int] = {}
        if self._path in _OPEN:
            raise _in_use(path, "this process")
        self._root = _connect(path)
        try:
            self._confine(readable)
            self._read_journal()
        except BaseException:
            self._root.close()
            raise
        self._counter = self.cursor()
        _OPEN[self._path] = self

    def close(self) -> None:
        if _OPEN.get(self._path) is self:
            del _OPEN[self._path]
            self._write_unwritten()
        self._root.close()

    def cursor(self) -> duckdb.DuckDBPyConnection:
        return self._root.cursor()

    def describe(self, key: Key) -> TableInfo | None:
        """Describe a table or a view. The description is cached until the next change."""
        with self.committing:  # So that the entry, the time and the count are of one moment.
            if not isinstance(relation := self.catalog.get(key), Relation):
                return None
            if key not in self._descriptions:
                modified_at = self.modified.get(key, relation.created_at)
                row_count = self._row_count(key) if relation.kind == "table" else None
                self._descriptions[key] = table_info(relation, modified_at, row_count)
            return self._descriptions[key]

    def provide(self, natives: Iterable[str]) -> None:
        """Register Python functions on first use, as the first one imports NumPy."""
        with self.committing:
            for name in all_natives().keys() & set(natives) - self._natives:
                function, parameters, returns = all_natives()[name]
                self._root.create_function(  # type: ignore[call-overload]
                    name, function, parameters, returns, null_handling="special"
                )
                self._natives.add(name)

    def add(self, key: Key, entry: Entry, statements: Sequence[str] = ()) -> None:
        """Set an entry outside any job, in one transaction with statements that change no rows.

        The caller holds the table's lock.
        """
        counted = {key: rows} if (rows := self._row_counts.get(key)) is not None else {}
        with self.cursor() as cursor:
            if statements:
                cursor.execute("; ".join(["BEGIN", *statements]))
            self.commit(cursor, {key: entry}, None, bool(statements), row_counts=counted)

    def commit(
        self,
        cursor: duckdb.DuckDBPyConnection,
        changes: Changes,
        job: JobRecord | None,
        begun: bool,
        written: Collection[Key] = (),
        row_counts: Mapping[Key, int] | None = None,
    ) -> None:
        """Journal the changes, and end the cursor's transaction if one has `begun`.

        `written` lists the tables whose rows changed. Known `row_counts` save counting them.
        """
        with self.committing:
            now, jobs = datetime.now(UTC), self._unwritten + ([job] if job else [])
            # Each change has a time of its own, even if the clock stands still or is set back.
            modified = [
                (key, max(now, self.modified[key] + _TICK) if key in self.modified else now)
                for key in {*changes, *written}
                if key.space != "dataset"
            ]
            commit = _Commit(list(changes.items()), jobs, modified)
            cursor.execute(_append(next(self._positions), commit) + "; COMMIT" * begun)
            self._unwritten = []
            self._apply(commit)
            self._row_counts.update(row_counts or {})
            if self._rows > _ROWS_BEFORE_COMPACTING + self._compacted_entries:
                self._compact()

    def conclude(self, job: JobRecord, has_written: bool) -> None:
        """Record how a job ended. No later write lands without the record.

        Until that write, a job that wrote nothing could run again to the same effect, so its record
        can wait.
        """
        with self.committing:
            self._unwritten.append(job)
            self.jobs[job.ref] = job
        if has_written or len(self._unwritten) > _MOST_UNWRITTEN_JOBS:
            self._write_unwritten()

    def _write_unwritten(self) -> None:
        if self._unwritten:
            with suppress(duckdb.Error), self.cursor() as cursor:  # The disk may be full.
                self.commit(cursor, {}, None, begun=False)

    def _row_count(self, key: Key) -> int:
        if key not in self._row_counts:
            [(rows,)] = self._counter.execute(f"SELECT count(*) FROM {key.duckdb}").fetchall()
            self._row_counts[key] = rows
        return self._row_counts[key]

    def _confine(self, readable: Path) -> None:
        spellings = str(readable), glob.escape(str(readable))  # DuckDB's readers take a pattern.
        self._root.execute(
            f"""SET GLOBAL TimeZone = 'UTC';
            SET GLOBAL allowed_directories = [{", ".join(map(duckdb_text, spellings))}];
            SET GLOBAL enable_external_access = false;
            SET GLOBAL lock_configuration = true"""
        )

    def _read_journal(self) -> None:
        try:
            [(version,)] = self._root.execute("FROM sqlbaton.format").fetchall()
        except duckdb.CatalogException:
            version = FORMAT
            self._root.execute(_SCHEMA)
        if version > FORMAT:
            message = f"{self._path} has format {version}, and this SQLBaton reads format {FORMAT}."
            raise UserError(
                Diagnostic(message, "Upgrade SQLBaton, or delete the file.", code="newer-format")
            )
        rows = self._root.execute("FROM sqlbaton.journal ORDER BY position").fetchall()
        self._rows = self._compacted_entries = 0
        self._positions = count(rows[-1][0] + 1 if rows else 1)
        for position, record in rows:
            commit = msgspec.json.decode(record, type=_Commit)
            self._apply(commit)
            self._compacted_entries += len(commit.changes) * (position == 0)
        self._forget_old_jobs()

    def _apply(self, commit: _Commit) -> None:
        self.catalog.apply(dict(commit.changes))
        self.modified.update(commit.modified)
        for key, _ in commit.modified:
            self._descriptions.pop(key, None)
            self._row_counts.pop(key, None)
        for record in commit.jobs:
            self.jobs.pop(record.ref, None)
            self.jobs[record.ref] = record
        self._rows += 1

    def _forget_old_jobs(self) -> None:
        """A worker starts from an action's first job, so an unfinished run needs every record."""
        if old := list(self.jobs.values())[:-JOBS_KEPT]:
            needed = set(map(run_label, self._unfinished_runs()))
            for record in old:
                if record.job.labels.get(RUN_LABEL) not in needed:
                    del self.jobs[record.ref]

    def _compact(self) -> None:
        """Replace the journal by one row. If that fails, the longer journal is still right."""
        with suppress(UserError):  # The history is unreadable, so every job stays.
            self._forget_old_jobs()
        datasets = (self.catalog.within(*name) for name in self.catalog.datasets())
        changes: Changes = {key: entry for within in datasets for key, entry in within.items()}
        self.modified = {key: at for key, at in self.modified.items() if key in changes}
        whole = _Commit(
            list(changes.items()), list(self.jobs.values()), list(self.modified.items())
        )
        with suppress(duckdb.Error), self.cursor() as cursor:
            cursor.execute(f"BEGIN; DELETE FROM sqlbaton.journal; {_append(0, whole)}; COMMIT")
        self._rows, self._compacted_entries = 1, len(changes) + max(0, len(self.jobs) - JOBS_KEPT)


def _append(position: int, commit: _Commit) -> str:
    record = duckdb_text(msgspec.json.encode(commit).decode())
    return f"INSERT INTO sqlbaton.journal VALUES ({position}, {record})"


def _connect(path: Path) -> duckdb.DuckDBPyConnection:
    try:
        if not path.exists():
            _create(path)
        return duckdb.connect(path, config=_SETTINGS)
    except duckdb.Error as error:
        if re.search(r"Could not set lock|used by another process", str(error)):
            process = re.search(r"PID (\d+)", str(error))
            raise _in_use(path, f"another process{f' ({process[1]})' if process else ''}") from None
        reason = str(error).partition("Error: ")[2].partition("\n")[0]
        fix = "Check the free space on its disk. If the file is damaged, move it away."
        raise UserError(
            Diagnostic(f"Cannot open the local warehouse: {reason}", fix, code="store-unusable")
        ) from None


def _create(path: Path) -> None:
    """DuckDB cannot open a half-created file, so create the file under another name first."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    duckdb.connect(draft, config=_SETTINGS).close()
    draft.rename(path)


def _in_use(path: Path, holder: str) -> UserError:
    message = f"The local warehouse {path} is in use by {holder}."
    return UserError(
        Diagnostic(message, "Wait for that to finish, or stop it.", code="warehouse-in-use")
    )
