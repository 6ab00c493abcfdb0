"""The engine on in-memory adapters that never fail, with what it asks of the store counted."""

from collections import Counter, deque
from datetime import timedelta

from sqlbaton.engine.engine import Engine
from sqlbaton.engine.messages import Work
from sqlbaton.engine.ports import Job, TableInfo
from sqlbaton.engine.state.records import RunRequest
from sqlbaton.engine.state.releases import save_release
from sqlbaton_compiler.model.options import CompileOptions
from tests.engine.simulation.memory_store import MemoryStore
from tests.engine.simulation.warehouse import lasting_tables
from tests.engine.simulation.world import EPOCH


class CountingStore(MemoryStore):
    """Counts as Cloud Storage bills: a list costs as a write does, and a miss is free."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def write(self, key, data, if_generation=0):
        self.counts.update(writes=1, bytes=len(data))
        return super().write(key, data, if_generation)

    def read(self, key):
        self.counts["reads"] += key in self.objects
        return super().read(key)

    def read_many(self, keys):
        return [stored and stored.data for stored in map(self.read, keys)]

    def read_range(self, key, offset, length):
        self.counts["reads"] += 1
        return super().read_range(key, offset, length)

    def keys(self, prefix, after="", limit=None):
        self.counts["writes"] += 1
        return super().keys(prefix, after, limit)


class InstantCloud:
    """Its own bus, clock and warehouse. Each job is over as soon as it is submitted."""

    def __init__(self, store=None):
        self.store = store or CountingStore()
        self.engine = Engine(self.store, self, self, lambda event: None, "instant")
        self._messages = deque()
        self._instant = EPOCH
        self._built = set()

    def run(self, graph, run="run", **request):
        engine = self.engine
        release = save_release(engine.ledger, graph)
        engine.control.start(run, release, RunRequest(**request), CompileOptions(now=EPOCH))
        worker = engine.worker(self)
        while self._messages:
            message = self._messages.popleft()
            (worker.handle if isinstance(message, Work) else engine.inbox.deliver)(message)
        return engine.history.summary(run)

    def publish(self, messages):
        self._messages += messages

    def now(self):
        self._instant += timedelta(microseconds=1)
        return self._instant

    def may_have_row_policies(self, target, every_row):
        return False

    def describe(self, target):
        if str(target) not in self._built:
            return None
        return TableInfo(type="table", columns=(), created_at=EPOCH, modified_at=EPOCH)

    def ensure_dataset(self, target, location):
        pass

    def submit(self, request):
        self._built.update(lasting_tables("CREATE OR REPLACE TABLE", request.sql))

    def job(self, ref, wait_seconds=0):
        return Job(created_at=self._instant, ended_at=self._instant)
