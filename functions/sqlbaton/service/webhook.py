"""The only public route, which a git host calls after a push."""

import hmac
from collections.abc import Callable
from http import HTTPStatus

from msgspec import DecodeError, Struct, json
from werkzeug import Request, Response

from sqlbaton.engine.messages import Push
from sqlbaton.engine.ports import Bus
from sqlbaton.service.web import Route, body_bytes, refusal, reply
from sqlbaton_compiler.model.errors import UsageError

_MAX_PAYLOAD_BYTES = 25 * 2**20  # GitHub sends nothing larger.


class _Payload(Struct):
    """The fields that are read. The deployment's settings, not the payload, say what to fetch."""

    ref: str | None = None
    after: str | None = None
    deleted: bool = False

    def moves(self, branch: str) -> bool:
        deleted = self.deleted or set(self.after or "") == {"0"}
        return self.ref == f"refs/heads/{branch}" and not deleted


def webhook_route(bus: Bus, branch: str, secret: Callable[[], str | None]) -> Route:
    def receive(request: Request) -> Response:
        body = body_bytes(request, _MAX_PAYLOAD_BYTES)
        if not _is_authentic(request, body, secret()):
            fix = "Give the git host the same secret as this service has."
            return refusal(HTTPStatus.UNAUTHORIZED, "The signature or token is wrong.", fix)
        queued = _payload(request, body).moves(branch)
        if queued:
            bus.publish([Push()])
        return reply({"queued": queued}, HTTPStatus.ACCEPTED)

    return Route("POST", "/hooks/git", receive)


def _is_authentic(request: Request, body: bytes, secret: str | None) -> bool:
    if not secret:
        return False
    if signature := request.headers.get("X-Hub-Signature-256"):
        expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
        return header_matches(signature, expected)
    return header_matches(request.headers.get("X-Gitlab-Token", ""), secret)


def header_matches(value: str, expected: str) -> bool:
    """Compare in constant time. WSGI hands over a header's bytes as Latin-1."""
    return hmac.compare_digest(value.encode("latin-1", "replace"), expected.encode())


def _payload(request: Request, body: bytes) -> _Payload:
    # GitHub's default is a form with the JSON in one field.
    request.max_form_memory_size = _MAX_PAYLOAD_BYTES
    try:
        return json.decode(request.form.get("payload") or body, type=_Payload)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(
            "body", f"The body is not a push event: {error}.", code="invalid-request"
        ) from None
