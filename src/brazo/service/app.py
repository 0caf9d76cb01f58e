"""The ASGI application: tokens, limits, errors and routing."""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from importlib import resources

import msgspec
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route as Path
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from brazo._base.errors import Conflict, InputError, NotFound, StoreError
from brazo.service import managing  # noqa: F401 (it adds its routes to the table)
from brazo.service.console import views  # noqa: F401 (so does this)
from brazo.service.deciding import HOT, OFREP, NoTargetingKey
from brazo.service.openapi import description
from brazo.service.routing import ROUTES, Call, Route, reply
from brazo.service.state import Service
from brazo.service.tokens import ADMIN, CLIENT, READ, Forbidden, Grant, Tokens
from brazo.service.writer import Overloaded
from brazo.store.store import Store

LARGEST_BODY = 2**20
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
SCRIPTS = ("console.js", "forms.js", "requests.js", "openfeature.js")
FILES = {
    "/": "service/static/console.html",
    "/page.css": "presentation/templates/page.css",
    **{f"/{name}": f"service/static/{name}" for name in ("console.css", *SCRIPTS)},
}
NEEDED = {
    ADMIN: "the admin token",
    READ: "the admin token or the read-only one",
    CLIENT: "a client token or the admin token",
}


class TooLarge(Exception):
    pass


# In order: the HTTP status, OpenFeature's error code, and words for errors that have none.
REFUSALS: dict[type[Exception], tuple[int, str, str]] = {
    Forbidden: (403, "GENERAL", ""),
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


def _forbidden(grant: Grant, route: Route, name: str) -> str:
    if grant.role not in (ADMIN, route.access):
        return f"This needs {NEEDED[route.access]}."
    return "This token is for other experiments." if name and not grant.covers(name) else ""


def endpoint(service: Service, route: Route) -> Callable[[Request], Awaitable[Response]]:
    """A Starlette endpoint that checks the token, reads the body, and explains any refusal."""
    decoder = route.body and msgspec.json.Decoder(route.body)

    async def answer(request: Request) -> Response:
        start, name = time.perf_counter(), request.path_params.get("name", "")
        grant = service.tokens.grant(dict(request.scope["headers"]).get(b"authorization", b""))
        if not grant:
            words = "Send a token, as Authorization: Bearer."
            response = reply({"error": words}, 401, **{"WWW-Authenticate": "Bearer"})
        elif words := _forbidden(grant, route, name):
            response = reply({"error": words}, 403)
        else:
            try:
                body = decoder and decoder.decode(await _body(request.receive) or b"{}")
                call = Call(name, body, grant, request.scope["query_string"])
                result = await route.handler(service, call)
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


def application(store: Store, tokens: Tokens, origins: Sequence[str] = ()) -> ASGIApp:
    service, hot, ordinary = Service(store, tokens), [], Starlette()
    for route in ROUTES:
        if route.handler in HOT:
            hot.append(Path(route.path, Direct(endpoint(service, route)), methods=[route.method]))
        else:
            ordinary.add_route(route.path, endpoint(service, route), [route.method])
    # None of these holds any data, so they need no token.
    ordinary.add_route("/healthz", service.health)
    ordinary.add_route("/openapi.json", _description)
    for path, name in FILES.items():
        ordinary.add_route(path, _file(name))
    router = Router(hot, redirect_slashes=False, default=ordinary, lifespan=service.lifespan)
    if not origins:
        return router
    return CORSMiddleware(router, origins, ["GET", "POST"], ["*"], max_age=7200)
