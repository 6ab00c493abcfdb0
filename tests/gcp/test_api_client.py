import pytest

from sqlbaton.gcp.api_client import Client
from sqlbaton_compiler.model.errors import Misconfigured
from tests.support.emulators.proxy import Reply
from tests.support.receivers import running_receiver


def test_a_redirect_to_a_sign_in_page_is_not_a_success():
    with (
        running_receiver() as server,
        server.overriding("", Reply(302, headers={"Location": "/sign-in"})),
        Client(server.url) as client,
        pytest.raises(Misconfigured, match="answered 302"),
    ):
        client.call("GET", "/status", bytes)
