"""The ASGI application: tokens, limits, errors and routing."""

import hmac
import logging
import time
from collections.abc import Awaitable, Callable
from importlib import resources

import msgspec
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route as Path
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from brazo._base.errors import Conflict, InputError, NotFound, StoreError
from brazo.service.openapi import description
from brazo.service.routes import ADMIN, HOT, OFREP, ROUTES, NoTargetingKey, Route, reply
from brazo.service.state import Service
from brazo.service.writer import Overloaded
from brazo.store.store import Store

LARGEST_BODY = 2**20
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}


class TooLarge(Exception):
    pass


# In order: the HTTP status, OpenFeature's error code, and words for errors that have none.
REFUSALS: dict[type[Exception], tuple[int, str, str]] = {
    NotFound: (404, "FLAG_NOT_FOUND", ""),
    Conflict: (409, "GENERAL", ""),
    InputError: (400, "INVALID_CONTEXT", ""),
    NoTargetingKey: (400, "TARGETING_KEY_MISSING", "The context needs a targetingKey."),
    msgspec.MsgspecError: (400, "PARSE_ERROR", ""),
    UnicodeError: (400, "PARSE_ERROR", "The body is not UTF-8."),
    RecursionError: (400, "PARSE_ERROR", "The body is nested too deeply."),
    ClientDisconnect: (400, "GENERAL", "The body was cut short."),
    TooLarge: (413, "GENERAL", f"A body holds at most {LARGEST_BODY:,} bytes."),
    Overloaded: (503, "GENERAL", "Too many requests are waiting; try again."),
    StoreError: (503, "GENERAL", "The database is locked, full or out of reach; try again."),
}


def _unauthorised(service: Service, scope: Scope, route: Route) -> Response | None:
    scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    admin, client = (hmac.compare_digest(token, known) for known in service.tokens)
    if scheme.lower() != b"bearer" or not (admin or client):
        return Response(
            '{"error":"Send a token, as Authorization: Bearer."}',
            401,
            {"WWW-Authenticate": "Bearer"},
            "application/json",
        )
    if route.access == ADMIN and not admin:
        return reply({"error": "This needs the admin token."}, 403)
    return None


def endpoint(service: Service, route: Route) -> Callable[[Request], Awaitable[Response]]:
    """A Starlette endpoint that checks the token, reads the body, and explains any refusal."""
    decoder = route.body and msgspec.json.Decoder(route.body)

    async def answer(request: Request) -> Response:
        start, name = time.perf_counter(), request.path_params.get("name", "")
        if not (response := _unauthorised(service, request.scope, route)):
            try:
                body = decoder and decoder.decode(await _body(request.receive) or b"{}")
                result = await route.handler(service, name, body)
                response = result if isinstance(result, Response) else reply(result, route.status)
            except tuple(REFUSALS) as error:
                response = _refusal(error, route, name)
        seconds = time.perf_counter() - start
        service.metrics.observe(route.handler.__name__, response.status_code, seconds)
        return response

    return answer


class Direct:
    """An endpoint as plain ASGI, for the hot routes, which cannot afford any middleware."""

    def __init__(self, answer: Callable[[Request], Awaitable[Response]]) -> None:
        self.answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self.answer(Request(scope, receive)))(scope, receive, send)


async def _body(receive: Receive) -> bytes:
    body, more = b"", True
    while more:
        if (message := await receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        body, more = body + message.get("body", b""), message.get("more_body", False)
        if len(body) > LARGEST_BODY:
            raise TooLarge
    return body


def _refusal(error: Exception, route: Route, name: str) -> Response:
    status, code, words = next(found for kind, found in REFUSALS.items() if isinstance(error, kind))
    if isinstance(error, StoreError):
        logging.getLogger("brazo").error("%s", error)
    words = (words or str(error)).encode(errors="replace").decode()
    content = (
        {"key": name, "errorCode": code, "errorDetails": words}
        if route.path.startswith(OFREP)
        else {"error": words}
    )
    return reply(content, status, **({"Retry-After": "1"} if status == 503 else {}))


async def _description(_: Request) -> Response:
    return reply(description())


def _file(name: str) -> Callable[[Request], Response]:
    return lambda _: FileResponse(str(resources.files("brazo") / name), headers=PAGE_HEADERS)


def application(store: Store, admin_token: str, client_token: str) -> Router:
    service, hot, ordinary = Service(store, admin_token, client_token), [], Starlette()
    for route in ROUTES:
        if route.handler in HOT:
            hot.append(Path(route.path, Direct(endpoint(service, route)), methods=[route.method]))
        else:
            ordinary.add_route(route.path, endpoint(service, route), [route.method])
    # None of these holds any data, so they need no token.
    ordinary.add_route("/healthz", service.health)
    ordinary.add_route("/openapi.json", _description)
    ordinary.add_route("/", _file("service/static/dashboard.html"))
    ordinary.add_route("/dashboard.js", _file("service/static/dashboard.js"))
    ordinary.add_route("/page.css", _file("presentation/templates/page.css"))
    return Router(hot, redirect_slashes=False, default=ordinary, lifespan=service.lifespan)
