"""Virtual time, and handlers that take turns at every port call, all decided by one seed."""

import heapq
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

from greenlet import getcurrent, greenlet

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Faults:
    """The chance of each fault, per port call, message or job."""

    crash: float = 0  # The process dies, just before or just after the call takes effect.
    error: float = 0  # The call fails, having taken effect or not.
    stall: float = 0  # The handler freezes for minutes, and then goes on.
    duplicate: float = 0
    delay: float = 0
    loss: float = 0
    transient: float = 0  # A job fails in a way that a new job may not.
    rejection: float = 0  # The warehouse refuses a job for good.
    invisible: float = 0  # A job cannot be looked up for a while.

    @classmethod
    def drawn(cls, rng):
        """Leave some kinds out and make others common, which finds more than an even mix."""
        most = cls(0.03, 0.03, 0.06, 0.5, 0.3, 0.2, 0.3, 0.05, 0.3)
        return cls(*(rng.choice([0, 0.3, 1]) * chance for chance in vars(most).values()))


class Crash(BaseException):
    """The process died. No handler can catch it."""


class Outage(Exception):
    """A service did not answer."""


class World:
    """Also the engine's clock."""

    def __init__(self, seed, faults=None):
        self.rng = Random(seed)
        self.faults = faults or Faults.drawn(self.rng)
        self.seconds = 0.0
        self._until = 0.0
        self._agenda = []
        self._idle = []  # Greenlets to use again, as a new one costs more than most tasks do.
        self._order = count()
        self._main = getcurrent()

    def now(self):
        return self.instant(self.seconds)

    def instant(self, seconds):
        return EPOCH + timedelta(seconds=seconds)

    def sleep(self, seconds):
        task, due = getcurrent(), self.seconds + seconds
        if task is self._main:
            return
        if due <= self._until and not (self._agenda and self._agenda[0][0] <= due):
            self.seconds = due  # No other task runs before then, so there is no need to switch.
        else:
            self._resume(task, after=seconds)
            self._main.switch()

    def spawn(self, task, after=0.0):
        self._resume(task, after)

    def run(self, until):
        """Run until nothing is left to do, and say whether that came in time."""
        self._until = until
        while self._agenda and self._agenda[0][0] <= until:
            self.seconds, _, task = heapq.heappop(self._agenda)
            if isinstance(task, greenlet):
                task.switch()
            else:
                (self._idle.pop() if self._idle else greenlet(self._work)).switch(task)
        while self._idle:
            self._idle.pop().switch(None)
        return not self._agenda

    def happens(self, chance):
        return self.rng.random() < chance

    def hazard(self):
        """Let others run, and perhaps stall, fail or die."""
        draw, faults = self.rng.random, self.faults
        stalls = draw() < faults.stall / 2
        self.sleep(5 + 395 * draw() if stalls else 0.001 + 0.019 * draw())
        if draw() < faults.crash / 2:
            raise Crash
        if draw() < faults.error / 2:
            raise Outage

    def _work(self, task):
        while task:
            task()
            self._idle.append(getcurrent())
            task = self._main.switch()

    def _resume(self, task, after):
        heapq.heappush(self._agenda, (self.seconds + after, next(self._order), task))


class Unreliable:
    """Puts a hazard on each side of every call to a port."""

    def __init__(self, world, port):
        self._world = world
        self._port = port

    def __getattr__(self, name):
        world, port = self._world, self._port

        def call(*args, **kwargs):
            world.hazard()
            reply = getattr(port, name)(*args, **kwargs)
            world.hazard()
            # A client that retries a write whose reply was lost is told that the object exists.
            return False if name == "write" and world.happens(world.faults.error) else reply

        setattr(self, name, call)
        return call


def play_each(play, seeds, **parts):
    """Play a schedule for each seed, and say how to replay one that fails."""
    clouds = []
    for seed in seeds:
        try:
            clouds.append(play(seed, **parts))
        except Exception as error:
            error.add_note(f"Replay it with {play.__name__}({seed}).")
            raise
    return clouds
