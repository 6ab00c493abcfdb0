"""Reuse serves no stale rows under faults, and would without each of its safeguards."""

import pytest

from sqlbaton.engine.messages import Status
from sqlbaton.engine.reuse import receipts, stamps, verdicts
from sqlbaton.engine.state.ledger import Ledger
from tests.engine.simulation.cloud import SimulatedCloud
from tests.engine.simulation.reuse import ReuseAudit, play
from tests.engine.simulation.versions import VersionedWarehouse
from tests.engine.simulation.world import World, play_each

SEEDS = range(60)


def play_reuse(seed):
    cloud = SimulatedCloud(World(seed), warehouse=VersionedWarehouse)
    ReuseAudit(cloud, play(cloud)).check_all()
    return cloud


def test_every_promise_holds_under_faults():
    runs = [run for cloud in play_each(play_reuse, SEEDS) for run in cloud.history.page(100).runs]

    assert sum(run.totals.get(Status.REUSED, 0) for run in runs) > 3 * len(SEEDS)


@pytest.mark.parametrize(
    ("module", "safeguard", "stand_in"),
    [
        (stamps, "_of_definition", lambda *_: ""),
        (stamps, "of_input", lambda _: ""),
        (verdicts, "_require_untouched", lambda *_: None),
        (receipts, "_is_untouched", lambda *_: True),
        (receipts, "_were_settled", lambda *_: True),
    ],
)
def test_it_breaks_without_a_safeguard(monkeypatch, module, safeguard, stand_in):
    monkeypatch.setattr(module, safeguard, stand_in)

    with pytest.raises(AssertionError, match="stale rows"):
        play_each(play_reuse, range(600))


def test_it_breaks_if_each_delivery_follows_its_own_verdict(monkeypatch):
    settle = Ledger.settle

    def follow_own_intent(ledger, key, proposal):
        stored = settle(ledger, key, proposal)
        differs = "/intent/" in key.path and stored.verdict.is_reused != proposal.verdict.is_reused
        return proposal if differs else stored

    monkeypatch.setattr(Ledger, "settle", follow_own_intent)

    with pytest.raises(AssertionError, match=r"both reused and run|outlived its result"):
        play_each(play_reuse, range(600))
