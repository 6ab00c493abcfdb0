"""The notifications for a release that fails, and for its recovery."""

from collections.abc import Mapping
from datetime import datetime
from typing import Final

from sqlbaton.notifications.notices import COMMIT_STATUS, Delivery, Notice, deliveries
from sqlbaton.service.current import Current
from sqlbaton.service.health import Chore, Trouble
from sqlbaton_compiler.model.notifications import Notification


def news_of_commit(
    before: Current, after: Current, own: Mapping[str, Notification], now: datetime
) -> tuple[Delivery, ...]:
    """Return the deliveries about a commit. `own` are a failed commit's own notifications."""
    if (before.head, bool(before.errors)) == (after.head, bool(after.errors)):
        return ()  # The same commit was compiled again, with the same result.
    success: Final = "release_recovered" if before.errors else "released"
    is_held = after.pin is not None and not after.errors
    notice = Notice(
        id=f"release-{after.head[:12]}-{now:%Y%m%d%H%M%S%f}",
        event="release_failed" if after.errors else success,
        subject="release",
        at=now,
        commit=after.head,
        profile=after.profile,
        reason="It compiled, and a pin keeps an earlier commit in use." if is_held else None,
    ).with_errors(after.errors)
    to_users = deliveries(notice, {**own, **after.notifications})
    return Delivery(receiver=COMMIT_STATUS, notice=notice), *to_users


def news_of_chore(
    current: Current, chore: Chore, before: Trouble | None, after: Trouble | None, now: datetime
) -> tuple[Delivery, ...]:
    """Return deliveries when a chore's failure proves lasting, and when that failure ends."""
    was_lasting, is_lasting = (bool(each and each.is_lasting) for each in (before, after))
    if before is None or was_lasting == is_lasting:
        return ()
    notice = Notice(
        id=f"{chore}-{before.since:%Y%m%d%H%M%S%f}-{'failed' if after else 'recovered'}",
        event="release_failed" if after else "release_recovered",
        subject=chore,
        at=now,
        profile=current.profile,
    ).with_errors(after.errors if after else ())
    return tuple(deliveries(notice, current.notifications))
