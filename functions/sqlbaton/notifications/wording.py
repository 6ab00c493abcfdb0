"""Writes a notice as plain text."""

import re

from sqlbaton.engine.state.failures import Failure, shortened
from sqlbaton.figures import counted
from sqlbaton.notifications.notices import Notice

# Even with every character escaped, a paragraph stays under Slack's 3,000.
_PARAGRAPH = 550


def title(notice: Notice) -> str:
    """Say what happened in one line. Users' text is limited to letters, digits and . _ -."""
    commit = f"Commit {notice.commit[:12]}" if notice.commit else None
    match notice.event:
        case "release_failed":
            what = f"{commit} was not released" if commit else "Releases have stopped"
        case "released" | "release_recovered":
            what = f"{commit} was released" if commit else "Releases work again"
        case "source_warning" | "source_error":
            sources = counted(notice.failure_count, "source")
            limit = "warn_after" if notice.event == "source_warning" else "error_after"
            what = f"Run {notice.run} found {sources} past {limit}"
        case "source_recovered":
            what = f"Run {notice.run} found its sources fresh again"
        case _:
            what = f"Run {notice.run} {notice.event}"
    profile = re.sub(r"[^\w.-]", "?", notice.profile or "")[:40]
    return f"{what} ({profile})" if profile else what


def paragraphs(notice: Notice, in_full: int) -> list[str]:
    """Give the place and the error of the first few failures, and the names of the rest."""
    shown, others = notice.failures[:in_full], notice.failures[in_full:]
    texts = [notice.reason or ""]
    for failure in shown:
        texts += [place_of(failure), failure.error]
    if more := notice.failure_count - len(shown):
        texts.append(f"{more:,} more: {', '.join(each.name or place_of(each) for each in others)}")
    return [shortened(text, _PARAGRAPH) for text in texts if text.strip()]


def place_of(failure: Failure) -> str:
    file = f"{failure.file}:{failure.line}" if failure.line else failure.file
    return f"{failure.name} ({file})" if failure.name and file else failure.name or file
