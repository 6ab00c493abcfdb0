"""How old a source's data may be."""

from msgspec import Struct


class Freshness(Struct, frozen=True, omit_defaults=True):
    """A source's limits, in seconds. It has at least one of the two."""

    warn_after: int | None = None
    error_after: int | None = None
    loaded_at: str = ""  # A column or a field's path. If empty, the table's last change counts.
    wait: int = 0  # How long a run waits for newer data before the source fails.
