"""Timers inside one process. The server polls for the timers that are due."""

from datetime import datetime
from threading import Lock

from sqlbaton.engine.ports import Clock, Timer
from sqlbaton.service.timers import next_firing


class LocalScheduler:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = Lock()
        self._timers: dict[str, tuple[Timer, datetime | None]] = {}

    def timers(self) -> dict[str, Timer]:
        with self._lock:
            return {name: timer for name, (timer, _) in self._timers.items()}

    def paused(self) -> set[str]:
        return set()

    def put(self, name: str, timer: Timer) -> None:
        with self._lock:
            self._timers[name] = timer, next_firing(timer, self._clock.now())

    def remove(self, name: str) -> None:
        with self._lock:
            self._timers.pop(name, None)

    def take_due(self) -> dict[str, datetime]:
        """Return the firings that are due. A timer that missed several fires once."""
        now = self._clock.now()
        with self._lock:
            due = {name: at for name, (_, at) in self._timers.items() if at and at <= now}
            for name in due:
                timer = self._timers[name][0]
                self._timers[name] = timer, next_firing(timer, now)
        return due
