"""Triggers and sources' limits keep their promises under faults, and need each safeguard to."""

from itertools import pairwise

import pytest

from sqlbaton.engine.arrival import own_writes, watches
from sqlbaton.engine.execution import worker
from sqlbaton.engine.messages import Status
from sqlbaton.engine.state import locks
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.service import watcher
from sqlbaton_compiler.model.freshness import Freshness
from sqlbaton_compiler.model.schedules import Schedule
from tests.engine.simulation.arrivals import WatchingCloud
from tests.engine.simulation.world import Faults, World, play_each
from tests.support import graphs

WATCHED = ("proj.raw.a", "proj.raw.window", "proj.raw.log")
SEEDS = range(20)


def project(min_gap):
    """Its second action writes two of the tables that it watches, one of them under a view."""
    schedule = Schedule("0 3 * * *", when_updated=WATCHED, min_gap=min_gap, skip_unchanged=False)
    script = "INSERT INTO raw.log SELECT takes_90; INSERT INTO raw.b SELECT 1"
    return graphs.graph_of(
        graphs.operation("first", "SELECT meanwhile"),
        graphs.operation("second", script, after=["first"]),
        schedules={"on_data": schedule},
    )


def play_triggers(seed):
    """Each load comes when the schedule is at rest, or as a run's first job starts."""
    cloud = WatchingCloud(world := World(seed))
    rng, warehouse, gap = world.rng, cloud.warehouse, world.rng.choice([0, 0, 5])
    cloud.release(project(f"{gap}m"))
    cloud.settle(1)
    for _ in range(3):
        happenings = rng.choice(["load", "load again", "cron", "cron", "cron load"]).split()
        if "load" in happenings:
            warehouse.load(rng.choice(["a", "b", "log"]))
        if "again" in happenings:
            warehouse.meanwhile.append(rng.choice(["a", "b", "log"]))
        if "cron" in happenings:
            cloud.fire_by_cron("on_data", at=rng.uniform(55, 125))
        cloud.pass_minutes(8)
        cloud.settle(gap + 2)
        warehouse.meanwhile.clear()
        check_runs(cloud, gap)
    return cloud


def check_runs(cloud, gap):
    runs = cloud.triggered()
    loads = sorted(at for times in cloud.warehouse.loads.values() for at in times)
    assert len(runs) >= len(loads), "a change started no run"
    assert len(runs) <= len(loads), "a run had no change of its own"
    for run, at in zip(runs, loads, strict=True):
        assert run.started_at >= cloud.world.instant(at), "a run came before its change"
    for one, following in pairwise(runs):
        assert (following.started_at - one.started_at).total_seconds() >= gap * 60, "too soon"


def play_source(seed):
    """The data of a stale source comes during the wait, or after it."""
    cloud = WatchingCloud(world := World(seed))
    limits = Freshness(error_after=7200, wait=600, loaded_at=world.rng.choice(["", "at"]))
    graph = graphs.graph_of(
        graphs.declaration("proj.raw.a", freshness=limits),
        graphs.operation("report", "SELECT below", after=["proj.raw.a"]),
    )
    world.spawn(lambda: cloud.warehouse.load("a"), arrival := world.rng.uniform(0, 1500))
    run = cloud.run(graph)
    source, report = run.actions
    starts = [job.start for job in cloud.warehouse.jobs.values() if "below" in job.request.sql]
    assert all(arrival <= start for start in starts), "stale data was used"
    assert (source.status is Status.FAILED) == (report.status is Status.SKIPPED)
    assert (source.status is Status.SUCCEEDED) == (source.freshness.status == "fresh")
    if source.freshness.status == "error":
        waited = (world.instant(arrival) - run.started_at).total_seconds()
        assert waited >= limits.wait, "it gave up on data that came in time"
    return cloud


def test_each_change_makes_one_run_and_the_schedules_own_writes_make_none():
    play_each(play_triggers, SEEDS)


def test_a_stale_source_holds_back_its_descendants_until_data_comes_or_the_wait_ends():
    runs = [cloud.history.report("run") for cloud in play_each(play_source, range(40))]

    assert {"fresh", "error"} <= {run.actions[0].freshness.status for run in runs}


def test_a_waiting_source_holds_no_worker_and_no_place_under_the_cap():
    cloud = WatchingCloud(World(0, Faults()))
    limits = Freshness(error_after=60, wait=3600)
    graph = graphs.graph_of(
        *(graphs.declaration(f"proj.raw.{name}", freshness=limits) for name in "ab"),
        graphs.operation("below", "SELECT 1", after=["proj.raw.a", "proj.raw.b"]),
        *(graphs.operation(name, "SELECT takes_2") for name in ("one", "two")),
    )

    run = cloud.run(graph, concurrency=1)

    one, two = cloud.warehouse.jobs.values()
    assert one.end <= two.start < 60
    assert 3600 <= run.seconds <= 3661
    assert cloud.deliveries < 3 * 65  # Each tick wakes the run and its two sources, and no more.


def test_a_wait_ends_at_a_cancel_and_a_resume_checks_the_source_again():
    cloud = WatchingCloud(World(0, Faults()))
    graph = graphs.graph_of(
        graphs.declaration("proj.raw.a", freshness=Freshness(error_after=600, wait=3600)),
        graphs.operation("below", "SELECT 1", after=["proj.raw.a"]),
    )
    cloud.cancel("run", at=100)

    cancelled = cloud.run(graph)
    cloud.warehouse.load("a")
    resumed = cloud.run(graph, "again", resume="run")

    assert (cancelled.status, cancelled.seconds < 101) == (Status.CANCELLED, True)
    assert [each.status for each in resumed.actions] == [Status.SUCCEEDED] * 2


@pytest.mark.parametrize(("is_guarded", "runs"), [(True, 0), (False, 1)])
def test_a_look_that_stalls_into_an_own_write_stores_nothing(monkeypatch, is_guarded, runs):
    if not is_guarded:
        monkeypatch.setattr(own_writes, "_spoil_looks", lambda *_: None)
    cloud = WatchingCloud(World(0, Faults()))
    cloud.release(project(min_gap=None))
    cloud.settle(1)

    def stall_once(target):
        del cloud.warehouse.describe_input
        cloud.fire_by_cron("on_data")
        cloud.world.sleep(70)  # Its script has then made one of its two writes.
        return cloud.warehouse.describe_input(target)

    cloud.warehouse.describe_input = stall_once
    cloud.pass_minutes(10)

    assert len(cloud.triggered()) == runs


def write_regardless(ledger, key, record, generation):
    _, newest = ledger.get_with_generation(key)
    return REPLACE(ledger, key, record, newest if key.kind is watches.Watch else generation)


REPLACE, AFTER_RUN = Ledger.replace, watches.after_run


@pytest.mark.parametrize(
    ("owner", "name", "broken", "complaint"),
    [
        (worker, "record_own_writes", lambda *_: None, "never came to rest"),
        (watcher, "is_own", lambda _l, _s, table, *_: table != WATCHED[0], "started no run"),
        (watcher, "after_run", lambda w, _, at: AFTER_RUN(w, Status.FAILED, at), "started no run"),
        (locks, "is_held", lambda *_: False, "no change of its own"),
        (Ledger, "replace", write_regardless, "no change of its own|started no run"),
    ],
)
def test_it_breaks_without_a_safeguard(monkeypatch, owner, name, broken, complaint):
    monkeypatch.setattr(owner, name, broken)

    with pytest.raises(AssertionError, match=complaint):
        play_each(play_triggers, range(300))
