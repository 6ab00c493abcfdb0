"""The stored queue of deliveries for each receiver, and the markers of finished deliveries."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import structs

from sqlbaton.engine.messages import Notify
from sqlbaton.engine.ports import Bus
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Marker
from sqlbaton.notifications.notices import Delivery

_OUTBOX = "outbox/"
_FINISHED = f"{_OUTBOX}!finished/"  # Sorts before every receiver's name.
_MARKERS_KEPT = timedelta(days=7)
_MARKERS_DELETED_AT_ONCE = 10


class Outbox:
    def __init__(self, ledger: Ledger, bus: Bus) -> None:
        self._ledger = ledger
        self._bus = bus

    def add(self, deliveries: Iterable[Delivery]) -> None:
        """Store deliveries and wake their sender. Adding a delivery again does not resend it."""
        receivers = []
        for delivery in deliveries:
            receiver, notice = delivery.receiver, delivery.notice
            path = f"{_OUTBOX}{receiver}/{notice.at:%Y%m%d%H%M%S%f}.{notice.id}"
            self._ledger.create(Key(path, Delivery), delivery)
            receivers.append(receiver)
        self._wake(receivers)

    def tick(self) -> None:
        """Wake the sender for whatever is left, to cover retries, lost messages and crashes."""
        self._wake(waiting_receivers(self._ledger))

    def make_all_due(self) -> None:
        """Cancel every wait and claim. Safe only while no sender is running."""
        for receiver in waiting_receivers(self._ledger):
            for key in queue_of(self._ledger, receiver):
                delivery, generation = self._ledger.get_with_generation(key)
                if delivery:
                    due = structs.replace(delivery, not_before=None)
                    self._ledger.replace(key, due, generation)

    def _wake(self, receivers: Iterable[str]) -> None:
        if messages := [Notify(receiver) for receiver in dict.fromkeys(receivers)]:
            self._bus.publish(messages)


def waiting_receivers(ledger: Ledger) -> list[str]:
    """List the receivers that have a delivery in their queue."""
    paths = ledger.store.keys(_OUTBOX, after=f"{_FINISHED}~")
    return sorted({path.split("/")[1] for path in paths})


def queue_of(ledger: Ledger, receiver: str) -> list[Key[Delivery]]:
    """List a receiver's deliveries, oldest first."""
    return [Key(path, Delivery) for path in ledger.store.keys(f"{_OUTBOX}{receiver}/")]


def finished_marker(delivery: Delivery) -> Key[Marker]:
    """The key that exists once the delivery has been sent or given up."""
    notice = delivery.notice
    return Key(f"{_FINISHED}{notice.at:%Y%m%d}/{delivery.receiver}/{notice.id}", Marker)


def delete_old_markers(ledger: Ledger, now: datetime) -> None:
    oldest_kept = f"{_FINISHED}{now - _MARKERS_KEPT:%Y%m%d}"
    for path in ledger.store.keys(_FINISHED, limit=_MARKERS_DELETED_AT_ONCE):
        if path < oldest_kept:
            ledger.store.delete(path)
