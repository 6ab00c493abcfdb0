"""One HTTP POST to a secret address, with a deadline."""

import logging
import re
from contextlib import closing
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from msgspec import json

from sqlbaton.notifications.sender import Outcome

DEADLINE_SECONDS = 10
_WORTH_RETRYING = (408, 409, 425, 429)

# urllib3 logs a warning about malformed reply headers, and the warning includes the address.
logging.getLogger("urllib3.connection").setLevel(logging.ERROR)


class Post(NamedTuple):
    url: str
    body: object
    headers: tuple[tuple[str, str], ...] = ()


def post(request: Post) -> Outcome:
    # A socket's timeout would not stop a receiver that replies a byte at a time.
    outcomes: SimpleQueue[Outcome] = SimpleQueue()
    Thread(target=lambda: outcomes.put(_exchange(request)), daemon=True).start()
    try:
        return outcomes.get(timeout=DEADLINE_SECONDS)
    except Empty:
        return Outcome("retry", f"The receiver did not answer in {DEADLINE_SECONDS} seconds.")


def _exchange(request: Post) -> Outcome:
    """Send the request. Report only an exception's type, because its text includes the address."""
    import requests

    headers = {"Content-Type": "application/json", "User-Agent": "sqlbaton"}
    try:
        # Bypass Session.request, which would follow redirects and add logins from ~/.netrc.
        prepared = requests.Request(
            "POST", request.url, headers | dict(request.headers), data=json.encode(request.body)
        ).prepare()
        with requests.Session() as session:
            settings: Any = session.merge_environment_settings(request.url, {}, True, None, None)
            adapter = session.get_adapter(request.url)
            with closing(adapter.send(prepared, timeout=2 * DEADLINE_SECONDS, **settings)) as reply:
                return _outcome_of(reply.status_code, reply.headers.get("Retry-After"))
    except ValueError:
        return Outcome("failed", "The address is not a URL, or the token is not one line of text.")
    except Exception as error:
        return Outcome("retry", f"The receiver could not be reached ({type(error).__name__}).")


def _outcome_of(status: int, retry_after: str | None) -> Outcome:
    if 200 <= status < 300:
        return Outcome("sent")
    problem = f"The receiver answered {status}."
    if 300 <= status < 400:
        return Outcome("failed", f"{problem} A redirect is not followed: store the final address.")
    if status >= 500 or status in _WORTH_RETRYING or retry_after:
        seconds = re.fullmatch("[0-9]{1,9}", retry_after or "")
        return Outcome("retry", problem, int(seconds[0]) if seconds else 0)
    return Outcome("failed", f"{problem} Check the address or the token.")
