"""ID tokens, which authenticate a caller to a Cloud Run service behind IAM."""

# mypy: allow-untyped-calls

import requests
from google.auth import compute_engine, external_account, impersonated_credentials
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import Request
from google.oauth2 import credentials as user
from google.oauth2 import service_account

from sqlbaton.gcp.connection import CLOUD_SCOPE, RETRY, configure_session, default_credentials
from sqlbaton.gcp.failures import credentials_refusal
from sqlbaton_compiler.model.errors import Diagnostic, Misconfigured

_NO_IDENTITY = Diagnostic(
    "These Google credentials cannot give an identity token.",
    "Run `gcloud auth application-default login` with its default scopes, adding "
    "`--impersonate-service-account ACCOUNT` to call as a service account.",
    code="no-identity-token",
)
_NO_ACCOUNT = Diagnostic(
    "A federated identity cannot give an identity token of its own.",
    "Let it act as a service account that is an operator of the deployment. In GitHub Actions, "
    "give google-github-actions/auth its `service_account`.",
    code="no-identity-token",
)


def identity_token(audience: str) -> str:
    """Get a token for that URL from the application default credentials."""
    try:
        credentials, _ = default_credentials()
        with requests.Session() as session:
            configure_session(session)
            token: str | None = RETRY(_fetch)(credentials, audience, Request(session))
    except GoogleAuthError as failure:
        if diagnostic := credentials_refusal(failure):
            raise Misconfigured(diagnostic) from failure
        raise
    if not token:
        raise Misconfigured(_NO_IDENTITY)
    return token


def _fetch(credentials: Credentials, audience: str, request: Request) -> str | None:
    identity: Credentials
    match credentials:
        case user.Credentials():
            # User credentials cannot choose the audience. Cloud Run accepts gcloud's audience.
            credentials.refresh(request)
            return credentials.id_token  # type: ignore[no-any-return]
        case service_account.Credentials():
            identity = service_account.IDTokenCredentials(
                credentials.signer,
                credentials.service_account_email,
                credentials._token_uri,
                audience,
            )
        case impersonated_credentials.Credentials():
            identity = impersonated_credentials.IDTokenCredentials(
                credentials, audience, include_email=True
            )
        case external_account.Credentials():
            return _fetch(_as_service_account(credentials), audience, request)
        case compute_engine.Credentials():
            identity = compute_engine.IDTokenCredentials(
                request, audience, use_metadata_identity_endpoint=True
            )
        case _:
            return None
    identity.refresh(request)
    return identity.token


def _as_service_account(federated: external_account.Credentials) -> Credentials:
    """Impersonate from the federated identity, as an account may not make tokens for itself."""
    if not federated.service_account_email:
        raise Misconfigured(_NO_ACCOUNT)
    info = {key: value for key, value in federated.info.items() if "impersonation" not in key}
    source = type(federated).from_info(info, scopes=[CLOUD_SCOPE])
    return impersonated_credentials.Credentials(
        source, federated.service_account_email, [CLOUD_SCOPE]
    )
