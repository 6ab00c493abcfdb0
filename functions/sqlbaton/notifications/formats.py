"""Builds each service's request. Users' text is escaped, or put where no markup is read."""

import re
from collections.abc import Callable
from html import escape
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from msgspec import json

from sqlbaton.engine.state.failures import shortened
from sqlbaton.notifications.notices import Notice
from sqlbaton.notifications.posting import Post
from sqlbaton.notifications.wording import paragraphs, title
from sqlbaton_compiler.model.notifications import Format

# Slack refuses blocks of about 13,000 characters in all, Teams 28 KB and Google Chat 32 KB.
_MAX_BYTES = 12_000
_MOST_IN_FULL = 20  # Failures shown with their errors. Each takes two of Slack's 50 blocks.
_ADDRESSES: dict[Format, str] = {
    "slack": r"hooks\.slack(-gov)?\.com/services/",
    "google_chat": r"chat\.googleapis\.com/",
    "teams": r"[^/]+\.(webhook\.office|logic\.azure|api\.powerplatform)\.com/",
    "pagerduty": r"events(\.eu)?\.pagerduty\.com/",
}


class Letter(NamedTuple):
    """A notice, with the details that the deployment adds."""

    notice: Notice
    sender: str  # The deployment's name.
    link: str


def format_of(address: str) -> Format:
    parts = urlsplit(address)
    place = f"{parts.hostname}{parts.path}"
    return next((name for name, form in _ADDRESSES.items() if re.match(form, place)), "json")


def request_for(letter: Letter, address: str, format: Format | None) -> Post:
    """Raise ValueError if the address is invalid."""
    headers = (("Idempotency-Key", letter.notice.id),)
    match format or format_of(address):
        case "slack":
            return Post(address, _fit_body(_slack, letter), headers)
        case "google_chat":
            return Post(address, _fit_body(_google_chat, letter), headers)
        case "teams":
            return Post(address, _fit_body(_teams, letter), headers)
        case "pagerduty":
            url, key = _split_routing_key(address)
            return Post(url, {"routing_key": key, **_fit_body(_pagerduty, letter)}, headers)
        case "json":
            return Post(address, _json_body(letter), headers)


_Body = dict[str, object]


def _fit_body(write: Callable[[Letter, list[str]], _Body], letter: Letter) -> _Body:
    """Build the body with as many failures in full as fit in `_MAX_BYTES`."""
    for in_full in range(_MOST_IN_FULL, -1, -1):
        body = write(letter, paragraphs(letter.notice, in_full))
        if len(json.encode(body)) <= _MAX_BYTES:
            break
    return body


def _json_body(letter: Letter) -> _Body:
    notice = letter.notice
    return {
        "id": notice.id,
        "event": notice.event,
        "title": title(notice),
        "at": notice.at,
        "deployment": letter.sender,
        "profile": notice.profile,
        "run": notice.run,
        "schedule": notice.schedule,
        "commit": notice.commit,
        "url": letter.link,
        "reason": notice.reason and shortened(notice.reason, 10_000),
        "failure_count": notice.failure_count,
        "failures": notice.failures,
    }


def _slack(letter: Letter, texts: list[str]) -> _Body:
    def plain(kind: str, text: str) -> _Body:
        escaped = escape(text, quote=False)
        return {"type": kind, "text": {"type": "plain_text", "text": escaped, "emoji": False}}

    link = f"<{escape(letter.link, quote=False)}|Details> · {letter.sender}"
    footer = {"type": "context", "elements": [{"type": "mrkdwn", "text": link, "verbatim": True}]}
    heading = plain("header", shortened(title(letter.notice), 150))
    return {
        "text": title(letter.notice),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [heading, *(plain("section", text) for text in texts), footer],
    }


def _google_chat(letter: Letter, texts: list[str]) -> _Body:
    """Use a card, because a message's `text` cannot escape a mention."""
    button = {"text": "Details", "onClick": {"openLink": {"url": letter.link}}}
    widgets = [
        *({"textParagraph": {"text": escape(text, quote=False)}} for text in texts),
        {"buttonList": {"buttons": [button]}},
    ]
    header = {"title": title(letter.notice), "subtitle": letter.sender}
    card = {"header": header, "sections": [{"widgets": widgets}]}
    return {"fallbackText": title(letter.notice), "cardsV2": [{"cardId": "notice", "card": card}]}


def _teams(letter: Letter, texts: list[str]) -> _Body:
    def plain(text: str, **style: object) -> _Body:  # A TextBlock would read Markdown.
        return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}

    card = {
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [
            plain(title(letter.notice), weight="Bolder"),
            *map(plain, texts),
            plain(letter.sender, isSubtle=True),
        ],
        "actions": [{"type": "Action.OpenUrl", "title": "Details", "url": letter.link}],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _pagerduty(letter: Letter, texts: list[str]) -> _Body:
    """Use one alert for each subject. A failure opens the alert, and a success resolves it."""
    notice = letter.notice
    dedup_key = f"{letter.sender}/{notice.subject}"
    if not notice.is_bad_news:
        return {"event_action": "resolve", "dedup_key": dedup_key}
    return {
        "event_action": "trigger",
        "dedup_key": dedup_key,
        "payload": {
            "summary": title(notice),
            "source": letter.sender,
            "severity": "warning" if notice.event == "source_warning" else "error",
            "timestamp": notice.at,
            "custom_details": {"id": notice.id, "details": texts},
        },
        "links": [{"href": letter.link, "text": "Details"}],
    }


def _split_routing_key(address: str) -> tuple[str, str]:
    """Split a PagerDuty address into the URL and the routing key, which belongs in the body."""
    parts = urlsplit(address)
    if in_path := re.fullmatch(r"/integration/(\w+)/enqueue", parts.path):
        return parts._replace(path="/v2/enqueue").geturl(), in_path[1]
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    if not (key := query.pop("routing_key", "")):
        raise ValueError("A PagerDuty address needs its routing key.")
    return parts._replace(query=urlencode(query)).geturl(), key
