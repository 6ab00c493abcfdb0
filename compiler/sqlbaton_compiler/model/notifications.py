"""A project's notifications of runs and releases. Their addresses are secrets, kept elsewhere."""

from typing import Literal

from msgspec import Struct

Event = Literal[
    "failed",
    "recovered",
    "succeeded",
    "release_failed",
    "release_recovered",
    "source_warning",
    "source_error",
    "source_recovered",
]
Format = Literal["slack", "google_chat", "teams", "pagerduty", "json"]


class Notification(Struct, frozen=True, forbid_unknown_fields=True):
    events: tuple[Event, ...] = (
        "failed",
        "recovered",
        "release_failed",
        "release_recovered",
        "source_warning",
        "source_recovered",
    )
    format: Format | None = None  # By default, the format is chosen from the address.


def variable_of(name: str) -> str:
    """Name the variable that holds a notification's address under `serve`."""
    return f"SQLBATON_NOTIFY_{name.upper().replace('-', '_')}"
