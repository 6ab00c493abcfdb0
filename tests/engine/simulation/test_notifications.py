"""People hear of every run's end under faults, and would not without each safeguard."""

from collections import Counter, defaultdict

import pytest

from sqlbaton.engine.engine import Engine
from sqlbaton.engine.messages import Notify, Status
from sqlbaton.engine.state.events import RunEnded
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.notifications.outbox import Outbox, waiting_receivers
from sqlbaton.notifications.runs import RunNotices
from sqlbaton.notifications.sender import Outcome, Sender
from sqlbaton_compiler.model.notifications import Notification
from tests.engine.simulation.cloud import TICK_SECONDS, SimulatedCloud
from tests.engine.simulation.promises import Audit
from tests.engine.simulation.scenario import play
from tests.engine.simulation.world import Faults, World

EVERY_RUN = Notification(events=("failed", "recovered", "succeeded"))
NOTIFICATIONS = {"flaky": EVERY_RUN, "sound": EVERY_RUN}


class NotifyingCloud(SimulatedCloud):
    """Adds the notifier, and two receivers. One often refuses, having taken the notice or not."""

    def __init__(self, world):
        self.heard = defaultdict(list)
        super().__init__(world)

    def _engine(self, store, bus):
        ledger = Ledger(store)
        notices = RunNotices(ledger, Outbox(ledger, bus), lambda: NOTIFICATIONS)
        return Engine(store, bus, self.world, self.events.append, "simulated", notices.run_ended)

    def _deliver(self, message):
        def notify(engine):
            Sender(engine.ledger, self.world, self._receive, lambda *_: None).handle(message)

        if isinstance(message, Notify):
            self._serve(notify)
        else:
            super()._deliver(message)

    def _receive(self, delivery):
        self.world.hazard()
        refuses = delivery.receiver == "flaky" and self.world.happens(0.5)
        if not refuses or self.world.happens(0.3):
            self.heard[delivery.receiver].append(delivery.notice)
        self.world.hazard()
        return Outcome("retry" if refuses else "sent")

    def _tick(self):
        def tick(engine):
            engine.control.tick()
            Outbox(engine.ledger, engine.bus).tick()

        while self._callers or self.store.keys("active/") or waiting_receivers(self.ledger):
            self.world.spawn(lambda: self._serve(tick))
            self.world.sleep(TICK_SECONDS)


@pytest.fixture
def slow_closing(monkeypatch):
    """Pause each dispatcher before it queues a notice, so that the tick starts another."""
    add = Outbox.add

    def add_late(outbox, deliveries):
        world = outbox._bus._world
        world.sleep(world.rng.uniform(0, 2 * TICK_SECONDS))
        add(outbox, deliveries)

    monkeypatch.setattr(Outbox, "add", add_late)


def simulate(seeds):
    for seed in seeds:
        cloud = NotifyingCloud(World(seed))
        try:
            audit = Audit(cloud, play(cloud))
            audit.check_all()
            for receiver in NOTIFICATIONS:
                check_heard(cloud.heard[receiver], audit.reports)
        except Exception as error:
            error.add_note(f"Replay it with simulate([{seed}]).")
            raise


def check_heard(heard, reports):
    due = {run for run, each in reports.items() if each.status in (Status.FAILED, Status.SUCCEEDED)}
    assert {notice.run for notice in heard} == due, "a run went untold"
    assert len(set(heard)) == len({notice.id for notice in heard}) == len(due), "a repeat differed"
    for notice in heard:
        report = reports[notice.run]
        failed = {action.name for action in report.actions if action.status is Status.FAILED}
        assert {failure.name for failure in notice.failures} == failed
        assert (notice.event == "failed") == (report.status is Status.FAILED)
        if notice.event == "recovered":
            earlier = [n for n in heard if n.subject == notice.subject and n.at < notice.at]
            assert "failed" in [each.event for each in earlier], "nothing had failed"


@pytest.mark.parametrize("first", range(0, 150, 50))
def test_every_end_is_told_under_faults(first):
    simulate(range(first, first + 50))


def check_heard_once(seeds):
    """Return how many runs were closed more than once."""
    closed_again = 0
    for seed in seeds:
        cloud = NotifyingCloud(World(seed, Faults()))
        play(cloud)
        heard = [notice.run for notice in cloud.heard["sound"]]
        assert len(heard) == len(set(heard)), f"a notice was repeated with seed {seed}"
        closings = Counter(each.plan.run for each in cloud.events if isinstance(each, RunEnded))
        closed_again += sum(closings[run] > 1 for run in heard)
    return closed_again


def test_without_faults_a_sound_receiver_hears_of_each_run_once():
    check_heard_once(range(20))


def test_dispatchers_that_close_one_run_together_notify_once(slow_closing):
    assert check_heard_once(range(10)) > 0


def test_it_breaks_if_the_sender_forgets_what_it_has_sent(slow_closing, monkeypatch):
    monkeypatch.setattr(Sender, "_was_finished", lambda *_: False)

    with pytest.raises(AssertionError, match="a notice was repeated"):
        check_heard_once(range(10))


def test_it_breaks_if_the_notice_comes_after_the_runs_marker_has_gone(monkeypatch):
    run_ended = RunNotices.run_ended

    def too_late(notices, end):
        notices._ledger.store.delete(f"active/{end.plan.run}")
        run_ended(notices, end)

    monkeypatch.setattr(RunNotices, "run_ended", too_late)

    with pytest.raises(AssertionError, match="a run went untold"):
        simulate(range(150))


def test_it_breaks_if_a_delivery_leaves_the_store_before_it_is_sent(monkeypatch):
    def take(sender, key, delivery, generation):
        sender._ledger.store.delete(key.path)
        return delivery

    monkeypatch.setattr(Sender, "_claim", take)

    with pytest.raises(AssertionError, match="a run went untold"):
        simulate(range(150))
