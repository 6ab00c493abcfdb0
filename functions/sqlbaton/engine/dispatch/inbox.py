"""Batches a run's messages in this process, so that the dispatcher stores one state for all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from weakref import WeakValueDictionary

from sqlbaton.engine.messages import Completion, Wake


@dataclass
class _Queue:
    turn: Lock = field(default_factory=Lock)
    waiting: list[Completion | Wake] = field(default_factory=list)


class Inbox:
    def __init__(self, advance: Callable[[str, Sequence[Completion | Wake]], None]) -> None:
        self._advance = advance
        self._queues: WeakValueDictionary[str, _Queue] = WeakValueDictionary()
        self._lock = Lock()

    def deliver(self, message: Completion | Wake) -> None:
        """Return once the message has been handled, by this thread or another."""
        with self._lock:
            queue = self._queues.setdefault(message.run, _Queue())
        queue.waiting.append(message)
        with queue.turn:
            if batch := queue.waiting.copy():
                self._advance(message.run, batch)
                # Only after a success, so that the next thread retries a failed batch.
                del queue.waiting[: len(batch)]
