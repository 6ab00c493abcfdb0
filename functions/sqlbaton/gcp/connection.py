"""The endpoint, credentials and timeouts of each Google service."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import google.auth
import requests
from google.api_core.client_options import ClientOptions
from google.api_core.retry import Retry
from google.auth.credentials import AnonymousCredentials, Credentials
from google.auth.exceptions import DefaultCredentialsError
from google.auth.transport.requests import AuthorizedSession
from requests.adapters import HTTPAdapter

from sqlbaton.gcp.failures import is_transient
from sqlbaton.gcp.services import Service
from sqlbaton_compiler.model.errors import UsageError

CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
# BigQuery reads a table over a Google Sheet with the caller's own token.
DRIVE_SCOPE = "https://www.googleapis.com/auth/drive"

THREADS = 64

# No try starts after ten seconds, so a service that hangs delays a handler by twenty at most.
REQUEST_SECONDS = 10.0
RETRY = Retry(is_transient, initial=0.2, maximum=2.0, timeout=10.0)
CALL_OPTIONS: dict[str, Any] = {"retry": RETRY, "timeout": REQUEST_SECONDS}


@dataclass(frozen=True)
class Connection:
    """How to reach one service. `project` is the credentials' project, if they have one."""

    endpoint: str
    credentials: Credentials
    project: str

    @property
    def options(self) -> ClientOptions:
        return ClientOptions(api_endpoint=self.endpoint)

    def session(self) -> requests.Session:
        session: requests.Session = AuthorizedSession(self.credentials)  # type: ignore[no-untyped-call]
        configure_session(session)
        return session


class LongTimeout(float):
    """A timeout that `_TimeoutAdapter` does not shorten."""


def connect(service: Service, scopes: Sequence[str] = (CLOUD_SCOPE,)) -> Connection:
    """Reach the service's emulator where its variable is set, and otherwise Google."""
    emulator = os.environ.get(service.emulator_variable)
    if emulator is None:
        return Connection(service.endpoint, *default_credentials(scopes))
    if not emulator.strip():
        message = f"The variable {service.emulator_variable} is empty."
        fix = "Set it to the emulator's address, or unset it to reach Google Cloud."
        raise UsageError("warehouse", message, fix, code="empty-variable")
    return Connection(
        emulator.rstrip("/") if "://" in emulator else f"http://{emulator}",
        AnonymousCredentials(),  # type: ignore[no-untyped-call]
        os.environ.get("GOOGLE_CLOUD_PROJECT", ""),
    )


def default_credentials(scopes: Sequence[str] = (CLOUD_SCOPE,)) -> tuple[Credentials, str]:
    """Find the application default credentials, and their project if they have one."""
    try:
        credentials, project = google.auth.default(list(scopes))
    except (AttributeError, IsADirectoryError, PermissionError) as failure:
        message = f"The credentials file cannot be read: {failure}"
        raise DefaultCredentialsError(message) from failure  # type: ignore[no-untyped-call]
    return credentials, project or ""


def configure_session(session: requests.Session) -> None:
    """Give a session a connection for every thread, and a deadline for every request."""
    for scheme in ("http://", "https://"):
        session.mount(scheme, _TimeoutAdapter(pool_maxsize=THREADS))


class _TimeoutAdapter(HTTPAdapter):
    """Caps each timeout, because Google's libraries allow two minutes for results and tokens."""

    def send(  # type: ignore[override]
        self, request: requests.PreparedRequest, *, timeout: object = None, **options: Any
    ) -> requests.Response:
        longest = timeout if isinstance(timeout, LongTimeout) else 2 * REQUEST_SECONDS
        seconds = min(timeout, longest) if isinstance(timeout, int | float) else longest
        return super().send(request, timeout=seconds, **options)
