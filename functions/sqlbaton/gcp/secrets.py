"""Secrets from Secret Manager."""

from contextlib import suppress

from google.api_core.exceptions import NotFound
from google.cloud.secretmanager_v1 import SecretManagerServiceClient

from sqlbaton.gcp.connection import REQUEST_SECONDS, RETRY, connect
from sqlbaton.gcp.failures import explain_refusals
from sqlbaton.gcp.services import SECRET_MANAGER
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured


def read_secret(name: str) -> str | None:
    """Read the latest version of `projects/P/secrets/S`; None if it has none, or a blank one.

    Surrounding whitespace is removed, because `echo` and editors add a final line break.
    """
    try:
        return _latest_version(name).decode("utf-8-sig").strip() or None
    except UnicodeDecodeError:
        message = f"The secret {name} is not UTF-8 text."
        fix = "Add a version that is, with `gcloud secrets versions add`."
        raise Misconfigured(Diagnostic(message, fix, code="invalid-secret")) from None


def _latest_version(name: str) -> bytes:
    with explain_refusals(SECRET_MANAGER), suppress(NotFound):
        connection = connect(SECRET_MANAGER)
        with SecretManagerServiceClient(
            credentials=connection.credentials, client_options=connection.options, transport="rest"
        ) as client:
            version = client.access_secret_version(
                name=f"{name}/versions/latest", retry=RETRY, timeout=REQUEST_SECONDS
            )
        return bytes(version.payload.data)
    return b""
