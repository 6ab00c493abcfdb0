"""A run's failures, and what each one skipped."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlbaton.engine.messages import Status
from sqlbaton.pages.cards import Card

MAX_FAILURES = 10
MAX_ALIKE = 5


class FailedAction(NamedTuple):
    card: Card
    skipped: int
    shared: int  # How many of those another failure would have skipped too.


class Failure(NamedTuple):
    """One error, with the first few actions that have it and their total number."""

    actions: list[FailedAction]
    total: int


def first_failures(cards: Sequence[Card], order: Iterable[int]) -> list[Failure]:
    """Group the failures by error, so that one error in fifty actions does not hide another."""
    alike: dict[object, list[int]] = {}
    for position in order:
        card = cards[position]
        if card.report.status is Status.FAILED:
            alike.setdefault((card.report.error, card.command), []).append(position)
    causes = _causes_of_skips(cards)

    def failed(position: int) -> FailedAction:
        own = 1 << position
        skipped = [each for each in causes if each & own]
        return FailedAction(cards[position], len(skipped), sum(each != own for each in skipped))

    return [
        Failure(list(map(failed, group[:MAX_ALIKE])), len(group))
        for group in list(alike.values())[:MAX_FAILURES]
    ]


def _causes_of_skips(cards: Sequence[Card]) -> list[int]:
    """For each skipped action, return a bit set of the positions of its failed ancestors."""
    causes = [1 << position if card.blocks else 0 for position, card in enumerate(cards)]
    for position, card in enumerate(cards):
        for parent in card.parents:
            causes[position] |= causes[parent]
    return [causes[at] for at, card in enumerate(cards) if card.report.status is Status.SKIPPED]
