"""What the HTTP handlers share: routing, JSON in and out, and how an error becomes a reply."""

import gzip
import re
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple, TypeVar, get_type_hints

from msgspec import DecodeError, Meta, Struct, ValidationError, convert, json
from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.routing import Map, Rule

from sqlbaton.engine.state.history import RunFilter
from sqlbaton.service.logs import Logs
from sqlbaton_compiler.model.errors import (
    Diagnostic,
    Misconfigured,
    NotFound,
    UsageError,
    UserError,
    did_you_mean,
)

HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
LOOPBACK = ("127.0.0.1", "localhost", "::1")
MAX_BODY_BYTES = 2**20
MAX_PAGE_SIZE = 200
_WORTH_COMPRESSING_BYTES = 2**16

T = TypeVar("T")
Body = TypeVar("Body", bound=Struct)


class Route(NamedTuple):
    method: str
    path: str
    handler: Callable[..., Response]
    is_page: bool = False


class Failure(Struct, omit_defaults=True):
    """The body of every reply that is not a success."""

    errors: tuple[Diagnostic, ...]
    field: str | None = None


class Router:
    """Answers every request, whatever its handler raises."""

    def __init__(self, routes: Iterable[Route], logs: Logs) -> None:
        rules = [Rule(each.path, methods=[each.method], endpoint=each.handler) for each in routes]
        self._map = Map(rules, strict_slashes=False, merge_slashes=False)
        self._logs = logs

    def __call__(self, request: Request) -> Response:
        try:
            handler, arguments = self._map.bind("").match(request.path, request.method)
            return _compress(handler(request, **arguments), request)
        except Exception as error:
            failure, status = self._failure_of(error)
            response = (
                _as_page(failure, status) if wants_a_page(request) else reply(failure, status)
            )
            if isinstance(error, HTTPException):
                response.headers.extend(each for each in error.get_headers() if each[0] == "Allow")
            return response

    def _failure_of(self, error: Exception) -> tuple[Failure, HTTPStatus]:
        match error:
            case HTTPException():
                status = HTTPStatus(error.code or 500)
                return _failure(status, error.description or error.name), status
            case UsageError():
                return Failure(error.diagnostics, error.field), HTTPStatus.BAD_REQUEST
            case NotFound():
                return Failure(error.diagnostics), HTTPStatus.NOT_FOUND
            case Misconfigured():
                self._logs.crashed(error)
                return Failure(error.diagnostics), HTTPStatus.SERVICE_UNAVAILABLE
            case UserError():
                return Failure(error.diagnostics), HTTPStatus.UNPROCESSABLE_ENTITY
        self._logs.crashed(error)
        message = "The service failed to answer. Try again; its logs have the cause."
        return _failure(HTTPStatus.SERVICE_UNAVAILABLE, message), HTTPStatus.SERVICE_UNAVAILABLE


def wants_a_page(request: Request) -> bool:
    """Whether a browser is asking. A client that accepts anything gets JSON."""
    accepted = request.accept_mimetypes
    return accepted["text/html"] > accepted["application/json"]


def html(page: str | bytes, status: HTTPStatus = HTTPStatus.OK, is_ours: bool = True) -> Response:
    """Reply with a page. Without `is_ours`, only the page's own policy lists its scripts.

    That is for a page fetched from a deployment, whose version may have other scripts.
    """
    from sqlbaton.pages.assets import SERVED_POLICY

    policy = f"{SERVED_POLICY}; " * is_ours + "frame-ancestors 'none'"
    headers = HEADERS | {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
    return Response(page, status, headers, mimetype="text/html")


def reply(body: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(json.encode(body), status, HEADERS, mimetype="application/json")


def refusal(status: HTTPStatus, message: str, fix: str = "") -> Response:
    return reply(_failure(status, message, fix), status)


def body_bytes(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    request.max_content_length = limit + 1  # Werkzeug silently cuts a chunked body at this size.
    if len(body := request.get_data()) > limit:
        raise RequestEntityTooLarge
    return body


def read_body(request: Request, kind: type[Body]) -> Body:
    """Decode a JSON body. An empty one leaves every field at its default."""
    try:
        return json.decode(body_bytes(request).strip() or b"{}", type=kind)
    except ValidationError as error:
        named = re.search(r"field `([^`]*)`|at `\$\.(\w+)", str(error))
        field = (named[1] or named[2] or "body") if named else "body"
        fields = kind.__struct_fields__
        advice = f"The fields are {', '.join(fields)}."
        fix = "" if field in fields else did_you_mean(field, fields, advice)
        raise UsageError(field, f"{error}.", fix, code="invalid-request") from None
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(
            "body", f"The body is not JSON: {error}.", code="invalid-request"
        ) from None


def read_paging(request: Request) -> tuple[int, str]:
    """Return the requested page size and page token."""
    size = read_query(request, "page_size", Annotated[int, Meta(ge=1, le=MAX_PAGE_SIZE)], 20)
    token = request.args.get("page_token", "")
    if token and not re.fullmatch(r"\d{17}\.[\w-]{1,600}", token):
        raise UsageError(
            "page_token",
            "This is not the next_page_token of an earlier page.",
            code="invalid-request",
        )
    return size, token


def read_filter(request: Request) -> RunFilter:
    """Read a list's filters. An unknown one is refused, because ignoring it would mislead."""
    kinds = get_type_hints(RunFilter)
    for name in sorted(request.args.keys() - {*kinds, "page_size", "page_token"}):
        fix = did_you_mean(name, kinds, f"The filters are {', '.join(kinds)}.")
        raise UsageError(name, f'There is no parameter "{name}".', fix, code="invalid-request")
    given: dict[str, Any] = {name: read_query(request, name, kinds[name], None) for name in kinds}
    return RunFilter(**given)


def read_query(request: Request, name: str, kind: Any, default: T) -> T:
    return parse_value(name, request.args.get(name), kind, default)


def parse_value(field: str, text: str | None, kind: Any, default: T, strict: bool = False) -> T:
    try:
        return default if text is None else convert(text, kind, strict=strict)
    except ValidationError as error:
        raise UsageError(field, f"{field} is wrong: {error}.", code="invalid-request") from None


def _failure(status: HTTPStatus, message: str, fix: str = "") -> Failure:
    code = status.name.lower().replace("_", "-")
    return Failure((Diagnostic(message, fix, code=code),))


def _as_page(failure: Failure, status: HTTPStatus) -> Response:
    from sqlbaton.pages.rendering import refusal_page

    return html(refusal_page(status, failure.errors), status)


def _compress(response: Response, request: Request) -> Response:
    # A large run's SQL could otherwise exceed the 32 MB that a function may send.
    if len(response.data) > _WORTH_COMPRESSING_BYTES and request.accept_encodings["gzip"]:
        response.data = gzip.compress(response.data, compresslevel=3)
        response.content_encoding = "gzip"
    return response
