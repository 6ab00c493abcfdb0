"""The pointer to the release in use. A push and a pin both change it, by compare-and-set."""

from datetime import datetime

from msgspec import structs

from sqlbaton.engine.ports import Timer
from sqlbaton.engine.state.ledger import Key, Ledger
from sqlbaton.engine.state.records import Record
from sqlbaton.notifications.notices import Delivery
from sqlbaton_compiler.model.errors import Diagnostic
from sqlbaton_compiler.model.graph import RunParameter
from sqlbaton_compiler.model.notifications import Notification
from sqlbaton_compiler.model.schedules import Schedule


class Live(Record, frozen=True, kw_only=True):
    """A commit that compiled, ready to run."""

    commit: str
    release: str
    source: str
    released_at: datetime
    schedules: dict[str, Schedule]
    reads_clock: bool
    profile: str | None
    run_parameters: dict[str, RunParameter]
    source_map: str = ""
    notifications: dict[str, Notification] = {}
    asked_profile: str | None = None  # The deployment's setting. If None, `profile` is the default.


class Pin(Record, frozen=True, kw_only=True):
    """Keeps a commit in use, whatever is pushed."""

    at: datetime
    compiler: str  # The `Builder.identity` that last compiled the pinned commit.
    newest: Live  # The release that will be in use after an unpin.


class Current(Record, frozen=True, kw_only=True):
    head: str = ""  # The newest commit that was tried.
    compiler: str = ""  # The `Builder.identity` that tried `head`. Any other must try again.
    errors: tuple[Diagnostic, ...] = ()  # Why `head` was not released.
    may_pass: bool = False  # The errors came from a download, so another try may succeed.
    live: Live | None = None  # The release in use.
    pin: Pin | None = None
    news: tuple[Delivery, ...] = ()  # Notices about commits, kept until they are in the outbox.
    asked_profile: str | None = None  # The deployment's setting as it is now.

    @property
    def newest(self) -> Live | None:
        """The newest commit that compiled."""
        return self.pin.newest if self.pin else self.live

    @property
    def profile(self) -> str | None:
        """The deployment's profile."""
        if self.live and self.asked_profile == self.live.asked_profile:
            return self.live.profile
        return self.asked_profile

    @property
    def mismatch(self) -> Diagnostic | None:
        """Why nothing may run: the profile has changed, and no compile has passed since."""
        if self.live is None or self.live.profile == self.profile:
            return None
        old, new = describe_profile(self.live.profile), describe_profile(self.profile)
        message = (
            f"Commit {self.live.commit[:12]} was compiled with {old}, and the deployment now has"
            f" {new}, so nothing runs."
        )
        then = "Unpin it, or pin a commit" if self.pin else "Push a commit"
        return Diagnostic(
            message, f"{then} that compiles with that setting.", code="release-of-another-profile"
        )

    @property
    def own_schedules(self) -> dict[str, Schedule]:
        """The schedules that this deployment may run."""
        schedules = self.live.schedules if self.live else {}
        return {name: one for name, one in schedules.items() if one.belongs_to(self.profile)}

    @property
    def timers(self) -> dict[str, Timer]:
        firing = ((name, one) for name, one in self.own_schedules.items() if not one.paused)
        return {name: Timer(one.cron, one.time_zone) for name, one in firing if one.cron}

    @property
    def triggers(self) -> dict[str, Schedule]:
        """The schedules that watch tables."""
        own = self.own_schedules.items()
        return {name: one for name, one in own if one.when_updated and not one.paused}

    @property
    def notifications(self) -> dict[str, Notification]:
        """The newest commit's notifications, so that a pin never silences a receiver."""
        return self.newest.notifications if self.newest else {}

    def with_newest(self, newest: Live) -> "Current":
        if self.pin:
            return structs.replace(self, pin=structs.replace(self.pin, newest=newest))
        return structs.replace(self, live=newest)

    def pinned(self, live: Live, at: datetime, compiler: str) -> "Current":
        pin = Pin(at=at, compiler=compiler, newest=self.newest or live)
        return structs.replace(self, live=live, pin=pin)

    def unpinned(self) -> "Current":
        return structs.replace(self, live=self.newest, pin=None)

    def without_news(self, queued: tuple[Delivery, ...]) -> "Current":
        return structs.replace(self, news=tuple(each for each in self.news if each not in queued))


CURRENT = Key("releases/current", Current)


def describe_profile(profile: str | None) -> str:
    return f'the profile "{profile}"' if profile else "no profile"


def load_current(ledger: Ledger) -> Current:
    return ledger.get(CURRENT) or Current()
