"""Reads from Google's REST APIs. It has no way to send a request that changes anything."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack
from threading import Event, Lock
from typing import Any, Literal, TypeVar
from urllib.parse import quote

import msgspec
import requests
from google.api_core.exceptions import RetryError
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError

from sqlbaton.gcp.connection import CLOUD_SCOPE, DRIVE_SCOPE, REQUEST_SECONDS, RETRY, connect
from sqlbaton.gcp.failures import (
    ErrorReply,
    credentials_refusal,
    error_reply_of,
    fix_for,
    is_rate_limit,
)
from sqlbaton.gcp.services import DRIVE, Service
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured

MAX_PAGES = 1000
NO_CREDENTIALS = "no-credentials"


class Page(msgspec.Struct, rename="camel"):
    """What every reply to a listing has."""

    next_page_token: str = ""


T = TypeVar("T")
P = TypeVar("P", bound=Page)


class Unanswered(Misconfigured):
    """Google refused a request or gave no answer. `status` is 0 unless it refused."""

    def __init__(self, message: str, fix: str, status: int = 0, *, code: str) -> None:
        self.diagnostic = Diagnostic(message, fix, code=code)
        self.status = status
        super().__init__(self.diagnostic)


def segment(name: str) -> str:
    """Write a name as one segment of a path, whatever it holds."""
    return quote(name, safe="") if name.strip(".") else name.replace(".", "%252E")


class Reader(ExitStack):
    """A thread-safe client. It caches replies, and remembers services that cannot be reached."""

    def __init__(self) -> None:
        super().__init__()
        self._closed = Event()
        self.callback(self._closed.set)
        self._connecting = Lock()
        self._sessions: dict[Service, tuple[str, requests.Session]] = {}
        self._replies: dict[tuple[Service, str, str], bytes] = {}
        self._out_of_reach: dict[Service, Unanswered] = {}
        self._no_credentials: DefaultCredentialsError | None = None

    @property
    def credentials_problem(self) -> Diagnostic | None:
        problems = (failure.diagnostic for failure in self._out_of_reach.values())
        return next((each for each in problems if each.code == NO_CREDENTIALS), None)

    def get(self, service: Service, path: str, kind: type[T], **query: str) -> T:
        return self._call(service, "GET", path, kind, params=query)

    def ask(
        self,
        service: Service,
        path: str,
        verb: Literal["getIamPolicy", "testIamPermissions"],
        body: Mapping[str, object],
        kind: type[T],
    ) -> T:
        """Call a read-only method that takes a POST."""
        return self._call(service, "POST", f"{path}:{verb}", kind, json=body)

    def pages(self, service: Service, path: str, kind: type[P], **query: str) -> Iterator[P]:
        tokens = set()
        for _ in range(MAX_PAGES):
            yield (page := self.get(service, path, kind, **query))
            if not page.next_page_token:
                return
            if page.next_page_token in tokens:
                message = f"{service.title} gave the same page twice."
                raise Unanswered(message, "Check any proxy on the way.", code="google-unexpected")
            tokens.add(page.next_page_token)
            query["pageToken"] = page.next_page_token
        message = f"{service.title} gave more than {MAX_PAGES:,} pages."
        raise Unanswered(message, "Try again later.", code="google-unexpected")

    def _call(self, service: Service, method: str, path: str, kind: type[T], **more: Any) -> T:
        if self._closed.is_set():  # After a Ctrl-C, threads may have thousands of calls left.
            raise CancelledError
        if service in self._out_of_reach:
            raise self._out_of_reach[service]
        try:
            content = RETRY(self._send)(service, method, path, more)
        except (RetryError, GoogleAuthError, requests.RequestException) as error:
            failure = _as_unanswered(
                error.cause if isinstance(error, RetryError) else error, service
            )
            if failure.diagnostic.code in (NO_CREDENTIALS, "google-unreachable"):
                self._out_of_reach[service] = failure
            raise failure from None
        try:
            return msgspec.json.decode(content, type=kind, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError):
            message = f"The reply of {service.title} is not as its reference describes."
            raise Unanswered(
                message, "Check any proxy on the way.", code="google-unexpected"
            ) from None

    def _send(self, service: Service, method: str, path: str, more: dict[str, Any]) -> bytes:
        if (key := (service, path, repr(more))) not in self._replies:
            endpoint, session = self._session(service)
            response = session.request(
                method, f"{endpoint}/{path}", timeout=REQUEST_SECONDS, allow_redirects=False, **more
            )
            response.raise_for_status()
            self._replies[key] = response.content
        return self._replies[key]

    def _session(self, service: Service) -> tuple[str, requests.Session]:
        with self._connecting:
            if service not in self._sessions:
                # A search for credentials that finds none can take ten seconds.
                if self._no_credentials and service.emulator_variable not in os.environ:
                    raise self._no_credentials
                try:
                    found = connect(service, [DRIVE_SCOPE if service is DRIVE else CLOUD_SCOPE])
                except DefaultCredentialsError as failure:
                    self._no_credentials = failure
                    raise
                self._sessions[service] = found.endpoint, self.enter_context(found.session())
            return self._sessions[service]


def _as_unanswered(failure: Exception, service: Service) -> Unanswered:
    if refusal := credentials_refusal(failure):
        return Unanswered(refusal.message, refusal.fix, code=NO_CREDENTIALS)
    reply = error_reply_of(failure) or ErrorReply(0, "", type(failure).__name__)
    if not 400 <= reply.status < 500:
        message = f"{service.title} gave no answer: {reply.message}"
        return Unanswered(message, "Check the network, and try again.", code="google-unreachable")
    status = 429 if is_rate_limit(reply) else reply.status
    if not reply.reason and status != 429:  # A proxy's 404 does not mean that a thing is missing.
        message = f"The request to {service.title} got a {status} that is not Google's."
        return Unanswered(message, "Check any proxy on the way.", code="google-unexpected")
    message = f"{service.title} refused the request: {reply.message}"
    return Unanswered(message, fix_for(reply, service), status, code="google-refused")
