"""The engine keeps its promises under faults, and would not without each of its safeguards."""

import pytest

from sqlbaton.engine.execution import preparation
from sqlbaton.engine.execution.job_runner import FENCE_LABEL
from sqlbaton.engine.planning import increments, operations, rebuilds, relations, steps
from sqlbaton.engine.recovery import past, remainder
from sqlbaton.engine.state import locks, progress
from sqlbaton.engine.state.ledger import Ledger
from tests.engine.simulation.cloud import SimulatedCloud
from tests.engine.simulation.memory_store import MemoryStore
from tests.engine.simulation.promises import Audit
from tests.engine.simulation.scenario import play
from tests.engine.simulation.warehouse import SimulatedWarehouse
from tests.engine.simulation.world import World, play_each
from tests.support.contracts.store import StoreContract

SEEDS_PER_TEST = 50


def play_runs(seed, **parts):
    cloud = SimulatedCloud(World(seed), **parts)
    Audit(cloud, play(cloud)).check_all()
    return cloud


def simulate(seeds, **parts):
    play_each(play_runs, seeds, **parts)


@pytest.mark.parametrize("first", range(0, 600, SEEDS_PER_TEST))
def test_every_promise_holds_under_faults(first):
    simulate(range(first, first + SEEDS_PER_TEST))


def test_a_seed_replays_exactly():
    def timeline():
        cloud = SimulatedCloud(World(7))
        play(cloud)
        return [(job.start, job.request.sql) for job in cloud.warehouse.jobs.values()]

    assert timeline() == timeline() != []


def forgetting(part_of_key):
    class ForgetfulStore(MemoryStore):
        def write(self, key, data, if_generation=0):
            return part_of_key in key or super().write(key, data, if_generation)

    return ForgetfulStore


class WithoutFences(SimulatedWarehouse):
    def submit(self, request):
        if FENCE_LABEL not in request.labels or request.ref.id in self.jobs:
            super().submit(request)


def test_it_breaks_without_the_intent(monkeypatch):
    settle = Ledger.settle

    def follow_own_intent(ledger, key, proposal):
        stored = settle(ledger, key, proposal)
        return proposal if "/intent/" in key.path else stored

    monkeypatch.setattr(Ledger, "settle", follow_own_intent)

    with pytest.raises(
        AssertionError,
        match=r"outlived its result|SQL went unreported|two actions held|wrote twice",
    ):
        simulate(range(600))


def test_it_breaks_without_the_table_lock():
    with pytest.raises(AssertionError, match=r"two actions held|lost its (rows|history)"):
        simulate(range(600), store=forgetting("locks/simulated/"))


def test_it_breaks_without_the_schedule_lock():
    with pytest.raises(AssertionError, match=r"a schedule overlapped itself"):
        simulate(range(600), store=forgetting("locks/schedule/"))


def test_it_breaks_without_the_fence():
    with pytest.raises(AssertionError, match=r"outlived its result|two actions held|wrote twice"):
        simulate(range(600), warehouse=WithoutFences)


def test_it_breaks_if_any_script_is_retried(monkeypatch):
    for planner in (operations, steps):
        monkeypatch.setattr(planner, "is_retry_safe", lambda sql: True)

    with pytest.raises(AssertionError, match=r"wrote twice"):
        simulate(range(600))


@pytest.mark.parametrize("planner", [rebuilds, increments])
def test_it_breaks_if_rows_are_written_before_their_audit(monkeypatch, planner):
    audit = planner.audit

    def too_late(table, candidate, *rest):
        early = f"INSERT INTO {table.target.sql} SELECT * FROM {candidate.sql}"
        return [early, *audit(table, candidate, *rest)]

    monkeypatch.setattr(planner, "audit", too_late)

    with pytest.raises(AssertionError, match=r"published bad rows"):
        simulate(range(600))


def test_it_breaks_if_a_snapshot_is_rebuilt(monkeypatch):
    plan_snapshot = relations._plan_snapshot

    def afresh(table, snapshot, existing, inspector, full_refresh):
        return plan_snapshot(table, snapshot, None if full_refresh else existing, inspector, False)

    monkeypatch.setattr(relations, "_plan_snapshot", afresh)

    with pytest.raises(AssertionError, match="lost its history"):
        simulate(range(600))


def test_it_breaks_without_a_tasks_claim(monkeypatch):
    settle = Ledger.settle

    def claim_regardless(ledger, key, proposal):
        stored = settle(ledger, key, proposal)
        return proposal if getattr(proposal, "host", "") else stored

    monkeypatch.setattr(Ledger, "settle", claim_regardless)

    with pytest.raises(AssertionError, match=r"(started|wrote) twice"):
        simulate(range(600))


def test_it_breaks_if_resuming_forgets_what_landed(monkeypatch):
    monkeypatch.setattr(preparation, "remainder", lambda action, planned, *_: planned)

    with pytest.raises(AssertionError, match="wrote twice"):
        simulate(range(600))


@pytest.mark.parametrize(
    ("module", "safeguard", "stand_in", "broken"),
    [
        (remainder, "could_repeat", lambda *_: False, "wrote twice"),
        (past, "_shares", lambda *_, **__: False, "wrote twice"),
        (past, "_differs", lambda *_: False, "out of date"),
        (locks, "tables_changed", lambda *_: [], "two actions held"),
    ],
)
def test_it_breaks_without_a_safeguard_against_edits_or_shared_tables(
    monkeypatch, module, safeguard, stand_in, broken
):
    monkeypatch.setattr(module, safeguard, stand_in)

    with pytest.raises(AssertionError, match=broken):
        simulate(range(600))


def test_it_breaks_without_the_budget(monkeypatch):
    monkeypatch.setattr(progress, "_over_budget", lambda billed, budget: None)

    with pytest.raises(AssertionError, match="overspent"):
        simulate(range(600))


class TestMemoryStore(StoreContract):
    @pytest.fixture
    def store(self):
        return MemoryStore()
