"""The Warehouse port on one DuckDB file."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, time
from pathlib import Path
from threading import Event, Lock
from typing import Self

from sqlbaton.engine.ports import (
    Column,
    Estimate,
    Grant,
    Job,
    JobExists,
    JobRef,
    JobRequest,
    Listed,
    Notes,
    Patch,
    Rejected,
    RoutineInfo,
    Row,
    TableInfo,
)
from sqlbaton.googlesql.errors import QueryError
from sqlbaton.local.warehouse.catalog import Dataset, Key, Relation, StoredRoutine
from sqlbaton.local.warehouse.database import JOBS_KEPT, Database
from sqlbaton.local.warehouse.jobs import LocalJob
from sqlbaton.local.warehouse.notes import conversions, routine_info, with_notes
from sqlbaton.local.warehouse.samples.files import Samples
from sqlbaton.local.warehouse.seeding import concerns_a_sample, refresh_sample, settle_sample
from sqlbaton.local.warehouse.tables import Project
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import Action, Target


class DuckDBWarehouse:
    """Safe to use from many threads. Closing it stops the jobs that are running."""

    def __init__(
        self,
        database: Path,
        *,
        project: str,
        samples: Path,
        sources: Collection[Target] = (),
        unfinished_runs: Callable[[], Collection[str]] = tuple,
        builder: Callable[[Target], Action | None] = lambda _: None,
    ) -> None:
        """`builder` gives the action that builds a table, whose sample is then only a seed."""
        declared = {_key(source, project) for source in sources}
        self._project = Project(
            project, Samples(samples.resolve()), declared, {}, lambda key: builder(Target(*key[1:]))
        )
        self._database = Database(database, samples.resolve(), unfinished_runs)
        self._jobs: dict[JobRef, LocalJob] = {}  # This process's jobs, oldest first.
        self._cores = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="job")
        self._lock = Lock()
        self._loading: defaultdict[Key, Lock] = defaultdict(Lock)
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for job in self._jobs.values():
            job.cancel()
        for job in self._jobs.values():
            job.done.wait()
        self._cores.shutdown()
        self._database.close()

    def read_lacking_types_as_text(self) -> None:
        """From now on read GEOGRAPHY and collated fields as their text, which can be compared."""
        self._project = self._project._replace(reads_lacking_as_text=True, views={})

    def describe(self, target: Target) -> TableInfo | None:
        key = _key(target, self._project.name)
        if concerns_a_sample(key, self.relation(target), self._project):
            settle_sample(key, self._project, self._database)
        return self._database.describe(key)

    def describe_input(self, target: Target) -> TableInfo | None:
        key, table = _key(target, self._project.name), self.relation(target)
        if table.sample if table else self._project.samples.has(key.dataset, key.name):
            try:
                with self._loading[key]:  # Many workers may ask at once; load the file once.
                    refresh_sample(key, self._project, self._database)
            except QueryError as error:
                raise Rejected(Diagnostic(error.message, code="sql-failed")) from None
        return self._database.describe(key)

    def annotate(self, notes: Notes) -> Patch | None:
        key = _key(notes.target, self._project.name)
        self._database.locks.acquire([key], cancelled=Event())
        try:
            relation = self.relation(notes.target)
            if relation and (changed := with_notes(relation, notes)) != relation:
                before = self._database.modified.get(key, relation.created_at)
                self._database.add(key, changed, conversions(key, relation, changed))
                return Patch(before, self._database.modified[key])
            return None
        finally:
            self._database.locks.release([key])

    def relation(self, target: Target) -> Relation | None:
        """All that the catalog holds on a table or view."""
        entry = self._database.catalog.get(_key(target, self._project.name))
        return entry if isinstance(entry, Relation) else None

    def describe_routine(self, target: Target) -> RoutineInfo | None:
        key = _key(target, self._project.name)._replace(space="routine")
        with self._database.committing:
            entry, modified_at = self._database.catalog.get(key), self._database.modified.get(key)
        return routine_info(entry, modified_at) if isinstance(entry, StoredRoutine) else None

    def may_hide_rows(self, target: Target) -> bool:
        return False  # No row access policy can be made here.

    def may_have_row_policies(self, target: Target, every_row: str) -> bool:
        return False

    def midnight(self, project: str, location: str) -> datetime:
        return datetime.combine(datetime.now(UTC), time(), UTC)

    def grants(self, target: Target) -> Sequence[Grant]:
        return ()

    def datasets(self, project: str) -> Sequence[str]:
        wanted = project or self._project.name
        return sorted(name for owner, name in self._database.catalog.datasets() if owner == wanted)

    def tables(self, dataset: Target) -> Sequence[Listed]:
        held = self._database.catalog.within(dataset.database or self._project.name, dataset.schema)
        return [
            Listed(
                Target(dataset.database, dataset.schema, key.name),
                entry.kind,
                dict(entry.options.get("labels") or ()),
            )
            for key, entry in held.items()
            if isinstance(entry, Relation)
        ]

    def has_dataset(self, target: Target) -> bool:
        return True  # A local table can be created without its dataset.

    def ensure_dataset(self, target: Target, location: str) -> None:
        key = _key(target, self._project.name)._replace(space="dataset", name="")
        if self._database.catalog.get(key) is None:
            self._database.add(key, Dataset(location))

    def submit(self, request: JobRequest) -> None:
        ref = request.ref
        with self._lock:
            if self._closed:
                raise RuntimeError("The local warehouse is closed.")
            if ref in self._jobs or ref in self._database.jobs:
                raise JobExists(ref.id)
            self._jobs[ref] = LocalJob(request, self._database, self._project, self._cores)
            if len(self._jobs) > JOBS_KEPT:
                finished = (old for old, job in self._jobs.items() if job.done.is_set())
                if oldest := next(finished, None):
                    del self._jobs[oldest]

    def job(self, ref: JobRef, wait_seconds: float = 0) -> Job | None:
        if job := self._jobs.get(ref):
            job.wait(wait_seconds)
            return job.state
        record = self._database.jobs.get(ref)
        return record.job if record else None

    def cancel(self, ref: JobRef) -> None:
        if job := self._jobs.get(ref):
            job.cancel()

    def estimate(self, request: JobRequest) -> Estimate | None:
        return None

    def columns(self, ref: JobRef) -> tuple[Column, ...]:
        job = self._jobs.get(ref)
        return job.columns if job else ()

    def rows(self, ref: JobRef) -> Iterator[Row]:
        state, job, record = self.job(ref), self._jobs.get(ref), self._database.jobs.get(ref)
        rows = job.rows if job else record.rows if record else None
        if state is None or state.ended_at is None or state.error or rows is None:
            raise Rejected(
                Diagnostic(
                    f"Job {ref.id} has no result to read.", "Run it again.", code="no-result"
                )
            )
        return iter(rows)


def _key(target: Target, project: str) -> Key:
    return Key("table", target.database or project, target.schema, target.name)
