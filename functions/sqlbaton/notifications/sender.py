"""Sends a receiver's queue. Several senders may run at once, and any may die at any point."""

from collections.abc import Callable
from datetime import timedelta
from typing import Literal, NamedTuple

from msgspec import structs

from sqlbaton.engine.messages import Notify
from sqlbaton.engine.ports import Clock
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Marker
from sqlbaton.notifications.notices import Delivery
from sqlbaton.notifications.outbox import delete_old_markers, finished_marker, queue_of

GIVE_UP_AFTER = timedelta(hours=24)
TIME_PER_MESSAGE = timedelta(seconds=60)  # After this, the next tick resumes the queue.
_CLAIM = timedelta(seconds=30)  # Well over the time that a try may take.
_LONGEST_WAIT_SECONDS = 3600


class Outcome(NamedTuple):
    """The result of one try. `problem` is logged, so it never includes an address or a reply."""

    kind: Literal["sent", "retry", "failed", "no_address"]
    problem: str = ""
    wait_seconds: float = 0  # From the receiver's Retry-After.


class Sender:
    def __init__(
        self,
        ledger: Ledger,
        clock: Clock,
        send: Callable[[Delivery], Outcome],
        report: Callable[[Delivery, Outcome], None],
    ) -> None:
        self._ledger = ledger
        self._clock = clock
        self._send = send
        self._report = report
        self._is_closed = False

    def close(self) -> None:
        """Start no more tries. What is left stays in the store."""
        self._is_closed = True

    def handle(self, message: Notify) -> None:
        stop_at = self._clock.now() + TIME_PER_MESSAGE
        # A subject's notices keep their order, so that no recovery overtakes its failure.
        waiting: set[str] = set()
        for key in queue_of(self._ledger, message.receiver):
            delivery, generation = self._ledger.get_with_generation(key)
            if self._is_closed or self._clock.now() > stop_at:
                return
            if delivery is None or delivery.notice.subject in waiting:
                continue
            claimed = self._claim(key, delivery, generation)
            if claimed is None or not self._try(key, claimed):
                waiting.add(delivery.notice.subject)

    def _claim(self, key: Key[Delivery], delivery: Delivery, generation: int) -> Delivery | None:
        """Reserve a due delivery for one try. Return None if it is not due or not available."""
        now = self._clock.now()
        if delivery.not_before and now < delivery.not_before:
            return None
        claimed = structs.replace(delivery, tries=delivery.tries + 1, not_before=now + _CLAIM)
        return claimed if self._ledger.replace(key, claimed, generation) else None

    def _try(self, key: Key[Delivery], delivery: Delivery) -> bool:
        """Try once, and return whether the delivery is finished."""
        if self._was_finished(delivery):  # Two dispatchers can close one run, and each queue it.
            self._ledger.store.delete(key.path)
            return True
        outcome = self._send(delivery)
        now = self._clock.now()
        if outcome.kind == "retry" and now - delivery.notice.at > GIVE_UP_AFTER:
            outcome = outcome._replace(kind="failed")
        self._report(delivery, outcome)
        if outcome.kind != "retry":
            # Marked before it is deleted, so that any copy queued afterwards finds the marker.
            self._ledger.create(finished_marker(delivery), Marker())
            self._ledger.store.delete(key.path)
            delete_old_markers(self._ledger, now)
            return True
        seconds = min(max(2**delivery.tries, outcome.wait_seconds), _LONGEST_WAIT_SECONDS)
        stored, generation = self._ledger.get_with_generation(key)
        if stored == delivery:
            later = structs.replace(delivery, not_before=now + timedelta(seconds=seconds))
            self._ledger.replace(key, later, generation)
        return False

    def _was_finished(self, delivery: Delivery) -> bool:
        return self._ledger.get(finished_marker(delivery)) is not None
