"""Downloads an archive, sending only the credentials that are meant for its address."""

import time

import requests
from requests.auth import HTTPBasicAuth
from requests.utils import get_auth_from_url

from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.npm.registries import Registries, Tarball

_DOWNLOAD_SECONDS = 120


class _Session(requests.Session):
    def rebuild_auth(
        self, prepared_request: requests.PreparedRequest, response: requests.Response
    ) -> None:
        """Drop the credentials on a redirect to another host, and add none from ~/.netrc."""
        if self.should_strip_auth(response.url, prepared_request.url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)


def download(tarball: Tarball, registries: Registries, limit_mb: int) -> bytes:
    shown = "its registry"

    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        # Check the URL that is really sent: its `..` is resolved and its host is unambiguous.
        url = str(request.url)
        if header := registries.authorization_for(address._replace(url=url)):
            request.headers["Authorization"] = header
        elif any(login := get_auth_from_url(url)):
            HTTPBasicAuth(*login)(request)
        return request

    archive, deadline = bytearray(), time.monotonic() + _DOWNLOAD_SECONDS
    try:
        address = registries.address_of(tarball)
        shown = address.shown
        with (
            _Session() as session,
            session.get(address.url, auth=sign, stream=True, timeout=30) as response,
        ):
            if not response.ok:
                fix = "Check the address. For a private package, give a token in your ~/.npmrc."
                message = f"The download from {shown} failed with status {response.status_code}."
                raise UserError(Diagnostic(message, fix, code="package-download"))
            for chunk in response.iter_content(1 << 16):
                archive += chunk
                if len(archive) > limit_mb << 20 or time.monotonic() > deadline:
                    message = f"It takes more than {limit_mb} MB or {_DOWNLOAD_SECONDS} seconds."
                    fix = "Check that this is the package you mean."
                    raise UserError(Diagnostic(message, fix, code="package-too-large"))
    except (requests.RequestException, ValueError) as error:
        # The error's text may hold the token.
        message = f"It could not be fetched from {shown} ({type(error).__name__})."
        fix = "Check the network and the address, or commit node_modules."
        raise UserError(Diagnostic(message, fix, code="package-download")) from None
    return bytes(archive)
