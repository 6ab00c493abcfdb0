"""When a project's runs start by themselves."""

import re
from datetime import timedelta
from typing import Literal

from msgspec import Struct

from sqlbaton_compiler.model.durations import seconds_in

MAX_WATCHED = 100  # Tables in one schedule, so that checking them all takes only seconds.
_WHOLE_NAME = re.compile(r"(?:[a-z0-9.-]+:)?[a-z][a-z0-9-]*\.\w+\.[\w -]+\*?")


class Schedule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """When to start a run, and of what. No `actions` means every action."""

    cron: str = ""
    time_zone: str = "UTC"
    actions: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    full_refresh: bool = False
    skip_unchanged: bool | None = None  # None means true only with `when_updated`.
    profile: str | None = None  # Only a deployment of this profile has the schedule.
    parameters: dict[str, str] = {}  # Each value is YAML, as in CompileOptions.
    concurrency: int | None = None
    job_labels: dict[str, str] = {}
    paused: bool = False
    when_updated: tuple[str, ...] = ()  # Selectors in the file, and whole names once compiled.
    require: Literal["any", "all"] = "any"
    min_gap: str | int | None = None  # The least time between the starts of two triggered runs.
    max_gap: str | int | None = None  # After this long, a run starts though nothing has changed.

    def belongs_to(self, profile: str | None) -> bool:
        return self.profile in (None, profile)

    @property
    def reuses(self) -> bool:
        return bool(self.when_updated) if self.skip_unchanged is None else self.skip_unchanged

    @property
    def shortest_gap(self) -> timedelta:
        return timedelta(seconds=seconds_in(str(self.min_gap)) or 0)

    @property
    def longest_gap(self) -> timedelta | None:
        seconds = seconds_in(str(self.max_gap))
        return timedelta(seconds=seconds) if seconds else None


def is_whole_name(text: str) -> bool:
    """Say whether it is project.dataset.table, which can be watched without a declaration."""
    return bool(_WHOLE_NAME.fullmatch(text))
