"""The table of routes, which the application and the OpenAPI description are both made from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from starlette.responses import Response

from brazo.service.tokens import Grant

EXPERIMENT = "/v1/experiments/{name}"
Handler = Callable[..., Any]


class Route(NamedTuple):
    method: str
    path: str
    access: str
    handler: Handler
    body: Any
    reply: Any
    status: int


class Call(NamedTuple):
    """What a handler is told of its request."""

    name: str  # of the experiment in the path, if there is one
    body: Any
    grant: Grant
    query: bytes = b""


ROUTES: list[Route] = []


def route(
    method: str, path: str, access: str, body: Any = None, reply: Any = dict, status: int = 200
) -> Callable[[Handler], Handler]:
    """A handler's docstring is the route's summary in OpenAPI."""

    def register(handler: Handler) -> Handler:
        ROUTES.append(Route(method, path, access, handler, body, reply, status))
        return handler

    return register


def reply(content: Any, status: int = 200, **headers: str) -> Response:
    return Response(msgspec.json.encode(content), status, headers or None, "application/json")
