"""Authenticates the callers of a server on this machine. On Google Cloud, IAM does this job."""

import hmac
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from secrets import token_urlsafe
from urllib.parse import quote, urlencode

from werkzeug import Request, Response
from werkzeug.utils import redirect

from sqlbaton.service.web import Route, html, refusal, wants_a_page
from sqlbaton.service.webhook import header_matches

_MAX_FORM_BYTES = 2**14


class Gate:
    def __init__(self, token: str) -> None:
        self._token = token
        # A browser sends a cookie to every port of a host, so it must not be the token itself.
        self._cookie = hmac.new(token.encode(), b"cookie", "sha256").hexdigest()
        self._tickets: dict[str, bool] = {}

    def ticket(self) -> str:
        """Make a token that signs in once, for a link that other users of the machine may see."""
        ticket = token_urlsafe(24)
        self._tickets[ticket] = True
        return ticket

    def guarded(self, routes: Iterable[Route]) -> Iterator[Route]:
        """Require the token on every route. On a page, `?token=` or a form signs a browser in."""
        for route in routes:
            yield self._guard(route)
            if route.is_page:
                yield Route("POST", route.path, self._take_form)

    def _guard(self, route: Route) -> Route:
        def handle(request: Request, **arguments: str) -> Response:
            if route.is_page and "token" in request.args:
                return self._sign_in(request, request.args["token"])
            if not self._admits(request):
                return _unauthorized(request, route.is_page, was_wrong=False)
            return route.handler(request, **arguments)

        return route._replace(handler=handle)

    def _take_form(self, request: Request, **_: str) -> Response:
        request.max_content_length = _MAX_FORM_BYTES
        return self._sign_in(request, request.form.get("token", "").strip())

    def _sign_in(self, request: Request, token: str) -> Response:
        is_right = hmac.compare_digest(token.encode(), self._token.encode())
        if not (is_right or self._tickets.pop(token, False)):
            return _unauthorized(request, is_page=True, was_wrong=True)
        query = urlencode([each for each in request.args.items() if each[0] != "token"])
        page = "/" + quote(request.path.lstrip("/"))
        response = redirect(f"{page}?{query}" if query else page, HTTPStatus.SEE_OTHER)
        # Lax, so that a link works when it is clicked on another site, such as a chat.
        response.set_cookie(_cookie_name(request), self._cookie, httponly=True, samesite="Lax")
        return response

    def _admits(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return header_matches(token, self._token)
        # A cookie allows only GET, so that another site cannot make a browser start a run.
        cookie = request.cookies.get(_cookie_name(request), "")
        return request.method == "GET" and header_matches(cookie, self._cookie)


def _cookie_name(request: Request) -> str:
    """Include the port, so that signing in to one server does not sign out of another."""
    return f"sqlbaton_reader_{request.environ['SERVER_PORT']}"


def _unauthorized(request: Request, is_page: bool, was_wrong: bool) -> Response:
    if is_page and wants_a_page(request):
        from sqlbaton.pages.rendering import sign_in_page

        response = html(sign_in_page(was_wrong), HTTPStatus.UNAUTHORIZED)
    else:
        fix = "Send `Authorization: Bearer TOKEN`, or sign a browser in at the path /."
        response = refusal(HTTPStatus.UNAUTHORIZED, "The token is missing or wrong.", fix)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
