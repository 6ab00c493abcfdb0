"""A simulated warehouse that knows what each table held at every moment.

A table's content is what it was made from: a job's SQL, and the contents that the job read.
"""

import re
from collections import defaultdict
from itertools import count

from msgspec import structs

from sqlbaton.engine.ports import Patch, TableInfo
from tests.engine.simulation.warehouse import SimulatedWarehouse
from tests.engine.simulation.world import EPOCH


def query_and_tables(sql):
    return sql[sql.index("SELECT") :], re.findall(r"(?:FROM|JOIN) (proj\.ds\.\w+)", sql)


class VersionedWarehouse(SimulatedWarehouse):
    """Its clock may be so coarse that two writes have one time. No write changes a row count."""

    def __init__(self, world):
        super().__init__(world)
        self.tick = world.rng.choice([0.001, 0.001, 4])
        self.meddling = 0  # The chance that someone writes one of a job's tables at a bad moment.
        self._outside = defaultdict(list)
        self._built = defaultdict(list)
        self._noted = defaultdict(list)
        self._numbers = count()

    def write_from_outside(self, table):
        """No look at a table can tell such a write from that of a job in the same tick."""
        now = self._world.seconds
        ends = [job.end for job, _ in self._built[table]] + self._noted[table]
        if all(self._floor(end) < self._floor(now) for end in ends):
            self._outside[table].append((now, next(self._numbers)))

    def contents(self, table, since, until):
        """All that the table held between two moments."""
        writes = self._writes(table, until)
        before = [content for at, content in writes if at <= since][-1:]
        return before + [content for at, content in writes if at > since]

    def submit(self, request):
        super().submit(request)
        job, now = self.jobs[request.ref.id], self._world.seconds
        if job.created_table:
            self._keep_builds_apart(job)
            query, tables = query_and_tables(request.sql)
            read = [self.contents(each, now, now) for each in tables]
            self._built[job.created_table].append((job, (query, read)))
            if self._world.happens(self.meddling):
                self._meddle(job, tables)

    def _keep_builds_apart(self, job):
        """Handing over a lock outlasts a real tick, so two builds of a table never share one."""
        ends = [earlier.end for earlier, _ in self._built[job.created_table]]
        ends += self._noted[job.created_table]
        if any(self._floor(end) == self._floor(job.end) for end in ends):
            job.end += self.tick

    def _meddle(self, job, inputs):
        """Write an input just after the job has read it, or the output just after the job."""
        moments = [(job.created_table, job.end - job.start), *((each, 0) for each in inputs)]
        table, after = self._world.rng.choice(moments)
        self._world.spawn(lambda: self.write_from_outside(table), after + 0.002)

    def job(self, ref, wait_seconds=0):
        if job := super().job(ref, wait_seconds):
            times = {"created_at": job.created_at, "ended_at": job.ended_at}
            return structs.replace(job, **{k: at and self._stamp(at) for k, at in times.items()})
        return None

    def describe(self, target):
        if not (writes := self._writes(str(target), self._world.seconds)):
            return None
        modified = self._world.instant(max([writes[-1][0], *self._noted[str(target)]]))
        return TableInfo(
            type="table", columns=(), created_at=EPOCH, modified_at=self._stamp(modified)
        )

    describe_input = describe

    def annotate(self, notes):
        """Each build needs its notes once."""
        table, now = str(notes.target), self._world.seconds
        built = [job.end for job, _ in self._built[table] if job.end <= now and not job.fault]
        if max(self._noted[table], default=0) > max(built):
            return None
        before = self.describe(notes.target).modified_at
        self._noted[table].append(now)
        return Patch(before, self.describe(notes.target).modified_at)

    def may_hide_rows(self, target):
        return False

    def _writes(self, table, until):
        built = ((job.end, content) for job, content in self._built[table] if not job.fault)
        writes = (each for each in (*built, *self._outside[table]) if each[0] <= until)
        return sorted(writes, key=lambda each: each[0])

    def _floor(self, seconds):
        return seconds // self.tick * self.tick

    def _stamp(self, instant):
        return self._world.instant(self._floor((instant - EPOCH).total_seconds()))
