"""Separates Google's permanent refusals from transient failures, and names each refusal's fix.

Only a failure that is known to be permanent counts as a refusal. Any other is raised unchanged,
and the engine treats its outcome as unknown.
"""

import http.client
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
import requests
import urllib3
from google.api_core.exceptions import GoogleAPICallError
from google.auth import exceptions as auth

from sqlbaton.gcp.services import Service
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured, UserError

LOG_IN = (
    "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to the "
    "path of a valid credentials file."
)
_ALLOW_POLICY_TAGS = (
    "To set a policy tag, the caller needs bigquery.tables.setCategory on the table and "
    "datacatalog.taxonomies.get on the taxonomy. On a deployment, set policy_tag_projects."
)
ALLOW_DRIVE = (
    "Share the file in Google Drive with the caller, which on a deployment is each account in the "
    "output bigquery_accounts. On your own machine, run `gcloud auth application-default login "
    "--scopes=openid,https://www.googleapis.com/auth/cloud-platform,"
    "https://www.googleapis.com/auth/drive`."
)

_BROKEN_CONNECTIONS = (
    ConnectionError,
    http.client.HTTPException,
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
    urllib3.exceptions.HTTPError,
    auth.TransportError,
)
# BigQuery sends several of these with a 400 or a 403.
_TRANSIENT_REASONS = {
    "ABORTED",
    "backendError",
    "badGateway",
    "internalError",
    "jobBackendError",
    "jobInternalError",
    "jobRateLimitExceeded",
    "rateLimitExceeded",
    "tableUnavailable",
    "userRateLimitExceeded",
}
_SHORT_TERM_QUOTA = re.compile(
    r"concurrent|queued|pending \+ running|per (second|minute)", re.IGNORECASE
)
# The library's own `retryable` is false for an outage of the metadata server or of a proxy.
_TOKEN_REFUSED = re.compile(
    r"invalid_(grant|client|scope|request|target)|(unauthorized|deleted|disabled)_client"
    r"|access_denied|admin_policy_enforced|Reauthentication|PERMISSION_DENIED"
)


class ErrorReply(NamedTuple):
    """`reason` is empty if the body is not Google's JSON."""

    status: int
    reason: str
    message: str


class _Cause(msgspec.Struct):
    reason: str = ""


class _Error(msgspec.Struct):
    message: str = ""
    status: str = ""
    errors: list[_Cause] = []
    details: list[_Cause] = []


class _Reply(msgspec.Struct):
    error: _Error


def error_reply_of(failure: Exception) -> ErrorReply | None:
    """Read the HTTP reply behind an exception, whose own text differs between libraries."""
    response = getattr(failure, "response", None)
    if not isinstance(response, requests.Response):
        return None
    try:
        error = msgspec.json.decode(response.content, type=_Reply).error
    except msgspec.DecodeError:
        return ErrorReply(response.status_code, "", response.text[:500])
    reasons = (cause.reason for cause in error.errors + error.details if cause.reason)
    return ErrorReply(response.status_code, next(reasons, error.status), error.message)


def is_transient_reason(reason: str, message: str) -> bool:
    if reason == "quotaExceeded":
        return bool(_SHORT_TERM_QUOTA.search(message))
    return reason in _TRANSIENT_REASONS


def is_rate_limit(reply: ErrorReply) -> bool:
    """Also check the reason, because BigQuery sends a rate limit as a 403."""
    return reply.status == 429 or reply.reason.lower().endswith("ratelimitexceeded")


def is_transient(failure: Exception) -> bool:
    """Whether the same request may work in a moment."""
    if isinstance(failure, auth.RefreshError):
        return not _TOKEN_REFUSED.search(str(failure))
    if reply := error_reply_of(failure):
        status, reason, message = reply
        return status >= 500 or status in (408, 429, 499) or is_transient_reason(reason, message)
    return isinstance(failure, _BROKEN_CONNECTIONS)


def credentials_refusal(failure: Exception) -> Diagnostic | None:
    """Explain credentials that are missing, or for which Google will give no token."""
    if isinstance(failure, auth.DefaultCredentialsError):
        return Diagnostic(
            f"Found no usable Google credentials. {failure.args[0]}", LOG_IN, code="no-credentials"
        )
    if not isinstance(failure, auth.RefreshError | auth.OAuthError):
        return None
    refused = _TOKEN_REFUSED.search(str(failure))
    if not refused:
        return None
    fix = LOG_IN
    if refused[0] == "PERMISSION_DENIED":
        fix = "Grant the caller roles/iam.serviceAccountTokenCreator on the account it acts as."
    return Diagnostic(
        f"Google gave no token for the credentials: {failure.args[0]}",
        fix,
        code="credentials-refused",
    )


def refusal(failure: Exception, service: Service) -> Diagnostic | None:
    """Explain a failure that repeating the request will not cure; None for any other."""
    reply = error_reply_of(failure) if isinstance(failure, GoogleAPICallError) else None
    if reply is None:
        return credentials_refusal(failure)
    if is_transient(failure) or reply.status not in (400, 401, 403, 404, 409, 413):
        return None
    message = f"{service.title} refused the request: {reply.message}"
    is_missing = reply.status == 404 or reply.reason == "notFound"
    code = "not-found" if is_missing else "google-refused"
    return Diagnostic(message, fix_for(reply, service), code=code)


def fix_for(reply: ErrorReply, service: Service) -> str:
    if re.search("Drive credentials|Google Drive scope", reply.message):
        return ALLOW_DRIVE
    if reply.status == 401 or "insufficient authentication scopes" in reply.message:
        return LOG_IN
    if "requires a quota project" in reply.message:
        return "Run `gcloud auth application-default set-quota-project PROJECT`."
    if reply.reason in ("accessNotConfigured", "SERVICE_DISABLED") or re.search(
        "has not enabled|has not been used in project", reply.message
    ):
        return f"Run `gcloud services enable {service.host}` for that project."
    if reply.reason in ("billingNotEnabled", "BILLING_DISABLED", "accountDisabled"):
        return "Run `gcloud billing projects link PROJECT --billing-account ACCOUNT`."
    if reply.reason == "quotaExceeded":
        return "Wait for the quota to refill, or raise it under IAM & Admin > Quotas."
    if is_rate_limit(reply):
        return "Wait a minute, and try again."
    if re.search("VPC Service Controls|vpcServiceControls", reply.message):
        return "Call from inside the service perimeter, or ask its administrator for a way in."
    if re.search(r"tables\.setCategory|taxonomies\.get", reply.message):
        return _ALLOW_POLICY_TAGS
    if reply.status == 403 or reply.reason == "accessDenied":
        return f"Grant the caller {service.roles}."
    return ""


@contextmanager
def explain_refusals(service: Service, kind: type[UserError] = Misconfigured) -> Iterator[None]:
    """Turn the service's refusals into errors that name the fix."""
    try:
        yield
    except Exception as failure:
        if diagnostic := refusal(failure, service):
            raise kind(diagnostic) from failure
        raise
