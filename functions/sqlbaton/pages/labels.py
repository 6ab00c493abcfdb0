"""Short names for actions."""

from collections import Counter
from collections.abc import Iterable


def labels_of(names: Iterable[str]) -> list[str]:
    """Shorten each name by dropping its project and dataset, as far as it stays unique."""
    choices = [(name.rpartition(".")[2], ".".join(name.split(".")[-2:]), name) for name in names]
    uses = Counter(choice for each in choices for choice in set(each))
    return [next((choice for choice in each if uses[choice] == 1), each[-1]) for each in choices]
