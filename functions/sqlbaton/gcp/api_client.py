"""Calls a deployment's functions, or `serve`, and turns their refusals back into `UserError`s."""

import os
from http import HTTPStatus
from time import monotonic
from typing import Self, TypeVar, cast
from urllib.parse import urlsplit

import requests
from msgspec import DecodeError, json
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from sqlbaton import __version__
from sqlbaton.service.web import LOOPBACK, Failure
from sqlbaton_compiler.model.errors import (
    Diagnostic,
    Misconfigured,
    NotFound,
    UsageError,
    UserError,
)

T = TypeVar("T")

_TOKEN_SECONDS = 30 * 60  # An identity token lasts an hour, and a run may last longer.
# Every route is safe to retry, because a run is started with an idempotency key.
_RETRY = Retry(
    4,
    connect=2,
    backoff_factor=0.5,
    status_forcelist=(429, 500, 502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
)


class Client:
    def __init__(self, url: str, timeout_seconds: float = 200) -> None:
        scheme, host = _scheme_and_host(url)
        self._is_local = host in LOOPBACK
        if "@" in url or "?" in url:  # Either may hold a secret, which messages would repeat.
            fix = "Leave it out. A token goes in SQLBATON_API_TOKEN."
            raise UsageError(
                "remote", "The address has a login or a query.", fix, code="invalid-address"
            )
        if not (host and (scheme == "https" or (scheme == "http" and self._is_local))):
            fix = "Give an https:// address, or the http://127.0.0.1 one that `serve` printed."
            raise UsageError(
                "remote", f'"{url}" is no address to send a token to.', fix, code="invalid-address"
            )
        self._url = url.rstrip("/")
        self._timeout_seconds = timeout_seconds
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"sqlbaton/{__version__}"
        self._session.trust_env = not self._is_local  # A proxy would see the token in the clear.
        self._session.mount(f"{scheme}://", HTTPAdapter(max_retries=_RETRY))
        self._identity = ("", 0.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def call(
        self, method: str, path: str, kind: type[T], body: object = None, key: str | None = None
    ) -> T:
        try:
            response = self._session.request(
                method,
                self._url + path,
                data=None if body is None else json.encode(body),
                headers={"Content-Type": "application/json", "Idempotency-Key": key},
                auth=self._authorise,
                timeout=self._timeout_seconds,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            problem = Diagnostic(
                f"Cannot reach {self._url}: {_first_cause(error)}.",
                "Check the address, and that the service is running.",
                code="remote-unreachable",
            )
            raise Misconfigured(problem) from None
        return self._read(response, kind)

    def _read(self, response: requests.Response, kind: type[T]) -> T:
        status = response.status_code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            fix = "Grant the caller roles/run.invoker on it."
            if self._is_local:
                fix = "Set SQLBATON_API_TOKEN to the token of `serve`."
            raise Misconfigured(
                Diagnostic(
                    f"{self._url} refused the caller ({status}).", fix, code="remote-refused"
                )
            )
        try:
            if status >= HTTPStatus.MULTIPLE_CHOICES:
                raise _error_of(status, json.decode(response.content, type=Failure))
            if kind is bytes:
                return cast(T, response.content)
            return json.decode(response.content, type=kind)
        except (DecodeError, UnicodeDecodeError):
            message = f"{self._url} answered {status}, and not as SQLBaton does."
            raise Misconfigured(
                Diagnostic(message, "Check the address, and its logs.", code="remote-unexpected")
            ) from None

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        token = os.environ.get("SQLBATON_API_TOKEN", "").strip()
        if not token and not self._is_local:
            token = self._identity_token()
        if not token.isprintable():
            raise Misconfigured(
                Diagnostic(
                    "SQLBATON_API_TOKEN is not one line of text.",
                    "Set it anew.",
                    code="invalid-token",
                )
            )
        if token:
            # Headers are written as Latin-1, and the service compares UTF-8.
            request.headers["Authorization"] = f"Bearer {token}".encode().decode("latin-1")
        return request

    def _identity_token(self) -> str:
        from sqlbaton.gcp.identity import identity_token

        if not self._identity[0] or monotonic() > self._identity[1]:
            self._identity = identity_token(self._url), monotonic() + _TOKEN_SECONDS
        return self._identity[0]


def _first_cause(error: BaseException) -> str:
    """Return the operating system's message, without the wrappers that the libraries add."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def _scheme_and_host(url: str) -> tuple[str, str | None]:
    try:
        address = urlsplit(url)
    except ValueError:
        return "", None
    return address.scheme, address.hostname


def _error_of(status: int, failure: Failure) -> UserError:
    if failure.field and failure.errors:
        first = failure.errors[0]
        return UsageError(failure.field, first.message, first.fix, code=first.code)
    if status == HTTPStatus.NOT_FOUND:
        return NotFound(*failure.errors)
    return (Misconfigured if status >= 500 else UserError)(*failure.errors)
