"""Identifies a request's sender for the run's record. This is never used to grant access."""

from base64 import urlsafe_b64decode

from msgspec import Struct, json
from werkzeug import Request

from sqlbaton.engine.state.records import Origin

IDEMPOTENCY_KEY = "Idempotency-Key"
_MAX_CHARACTERS = 200


class _Claims(Struct):
    email: str


def origin_of(request: Request, is_behind_iam: bool) -> Origin:
    caller = _account(request) if is_behind_iam else ""
    client = request.headers.get("User-Agent", "").partition(" ")[0]
    key = request.headers.get(IDEMPOTENCY_KEY, "")
    return Origin(caller=_truncate(caller), client=_truncate(client), key=_truncate(key))


def _account(request: Request) -> str:
    """Read the token that Cloud Run verified. X-Serverless-Authorization takes precedence."""
    headers = request.headers
    token = headers.get("X-Serverless-Authorization", headers.get("Authorization", ""))
    try:
        return json.decode(urlsafe_b64decode(token.split(".")[1] + "=="), type=_Claims).email
    except (IndexError, ValueError):
        return ""


def _truncate(text: str) -> str | None:
    return text[:_MAX_CHARACTERS] or None
