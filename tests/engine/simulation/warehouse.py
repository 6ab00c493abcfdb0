"""A warehouse that runs no SQL, but keeps the truth about every job.

Words in the SQL say what it does: `write_N` is a lasting effect, `doomed` fails for good,
`violated` gives an assertion rows, `unsound` rows fail an audit, and `takes_N` lasts N seconds.
"""

import re
from dataclasses import dataclass

from sqlbaton.engine.execution.job_runner import FENCE_LABEL
from sqlbaton.engine.ports import (
    Column,
    Fault,
    Job,
    JobError,
    JobExists,
    JobRequest,
    Rejected,
    TableInfo,
)
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import WORKING_TABLE
from tests.engine.simulation.world import EPOCH

AUDIT = "Audit failed"
COLUMNS = (Column("n", "INT64"),)
DATES = (Column("valid_from", "TIMESTAMP"), Column("valid_to", "TIMESTAMP"))


def lasting_tables(verbs, sql):
    return [name for name in re.findall(rf"(?:{verbs}) `(.*?)`", sql) if WORKING_TABLE not in name]


def is_probe(ref):
    """A query for columns writes nothing, so it is answered at once and kept in no account."""
    return "_probe_" in ref.id


@dataclass
class SimulatedJob:
    request: JobRequest
    start: float
    end: float
    visible_from: float
    fault: Fault | None
    replaced_a_table: bool

    @property
    def is_fence(self):
        return FENCE_LABEL in self.request.labels

    @property
    def writes(self):
        """What landed. A script that fails has made all its writes but the last."""
        writes = re.findall(r"write_\d+", self.request.sql)
        if AUDIT in self.request.sql:  # It may name its rows more than once, and publishes once.
            return [] if self.fault else sorted(set(writes))
        if self.fault:
            return [] if "TRANSACTION" in self.request.sql else writes[:-1]
        return writes

    @property
    def created_table(self):
        return next(iter(lasting_tables("CREATE OR REPLACE TABLE", self.request.sql)), None)

    @property
    def published_unsound_rows(self):
        """Whether it can reach a statement that changes a lasting table. An audit stops it."""
        reached = self.request.sql.partition(AUDIT)[0]
        changed = lasting_tables("TABLE|INSERT INTO|MERGE|DELETE FROM", reached)
        return "unsound" in self.request.sql and bool(changed)


class SimulatedWarehouse:
    def __init__(self, world):
        self._world = world
        self.jobs = {}
        self._creators = {}
        self._violated_views = set()

    def may_have_row_policies(self, target, every_row):
        return False

    def describe(self, target):
        if not self._exists(str(target)):
            return None
        is_dated = "AS valid_from" in self._creators[str(target)][-1].request.sql
        return TableInfo(type="table", columns=COLUMNS + DATES * is_dated, created_at=EPOCH)

    def columns(self, ref):
        return COLUMNS

    def ensure_dataset(self, target, location):
        pass  # Datasets and notes are the contract suite's concern.

    def annotate(self, notes):
        pass

    def submit(self, request):
        world = self._world
        is_fence = FENCE_LABEL in request.labels
        if not is_fence and world.happens(world.faults.rejection):
            raise Rejected(Diagnostic("Quota exceeded."))
        if is_probe(request.ref):
            return
        if request.ref.id in self.jobs:
            raise JobExists
        now = world.seconds
        hidden_for = world.rng.uniform(0, 20) * world.happens(world.faults.invisible)
        end = now + self.duration(request.sql)
        job = SimulatedJob(request, now, end, now + hidden_for, self._fault(request.sql), False)
        if table := job.created_table:
            job.replaced_a_table = self._exists(table)
            self._creators.setdefault(table, []).append(job)
        if "violated" in request.sql:
            self._violated_views.add(request.labels["sqlbaton_action"])
        self.jobs[request.ref.id] = job

    def job(self, ref, wait_seconds=0):
        world = self._world
        if is_probe(ref):
            return Job(created_at=world.now(), ended_at=world.now())
        job = self.jobs.get(ref.id)
        if job is None or world.seconds < job.visible_from:
            return None
        world.sleep(max(0, min(wait_seconds, job.end - world.seconds + 1e-6)))
        done = job.end <= world.seconds
        return Job(
            created_at=world.instant(job.start),
            ended_at=world.instant(job.end) if done else None,
            error=JobError(job.fault, f"A {job.fault} fault.") if done and job.fault else None,
            labels=job.request.labels,
            bytes_billed=1,
        )

    def cancel(self, ref):
        job = self.jobs.get(ref.id)
        stops_at = self._world.seconds + self._world.rng.uniform(0.1, 8)
        if job and stops_at < job.end:
            job.end, job.fault = stops_at, Fault.STOPPED

    def rows(self, ref):
        action = self.jobs[ref.id].request.labels["sqlbaton_action"]
        return iter([{"failing_rows": 3 if action in self._violated_views else 0}])

    def _exists(self, table):
        now = self._world.seconds
        return any(job.end <= now and not job.fault for job in self._creators.get(table, ()))

    def duration(self, sql):
        if stated := re.search(r"takes_(\d+)", sql):
            return int(stated[1])
        return self._world.rng.uniform(0.1, 3)

    def _fault(self, sql):
        if "doomed" in sql or ("unsound" in sql and AUDIT in sql):
            return Fault.PERMANENT
        return Fault.TRANSIENT if self._world.happens(self._world.faults.transient) else None
