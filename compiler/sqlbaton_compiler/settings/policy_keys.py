"""The keys of the reservations, the budgets and the sources."""

from msgspec import Struct


class Override(Struct, forbid_unknown_fields=True):
    actions: tuple[str, ...]
    action_bytes: str | int | None  # None means no limit.


class Budgets(Struct, forbid_unknown_fields=True):
    action_bytes: str | int | None = None
    run_bytes: str | int | None = None
    overrides: tuple[Override, ...] = ()
    price_per_tib: float | None = None


class ReservationEntry(Struct, forbid_unknown_fields=True):
    reservation: str | None  # None leaves the choice to BigQuery's assignments.
    actions: tuple[str, ...]
    tag: str = ""


class SourceKeys(Struct, forbid_unknown_fields=True):
    warn_after: str | int | None = None
    error_after: str | int | None = None
    loaded_at: str | None = None
    wait: str | int | None = None
