"""The OpenAPI description, made from the table of routes."""

from typing import Any

import msgspec

from brazo._base.version import __version__
from brazo.service.routing import ROUTES

REFUSALS = {
    "4XX": {"description": "Refused; `error` names the cause."},
    "503": {"description": "Overloaded, or the database is locked, full or out of reach."},
}


def description() -> dict[str, Any]:
    kinds = list(
        {kind for route in ROUTES for kind in (route.body, route.reply) if isinstance(kind, type)}
    )
    schemas, components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    content = {
        kind: {"application/json": {"schema": s}} for kind, s in zip(kinds, schemas, strict=True)
    }
    name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    paths: dict[str, Any] = {}
    for route in ROUTES:
        done = {"description": "Done.", "content": content.get(route.reply, {route.reply: {}})}
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": route.handler.__name__,
            "summary": route.handler.__doc__,
            "tags": [route.access],
            "parameters": [name] * ("{name}" in route.path),
            "responses": {str(route.status): done, **REFUSALS},
            **({"requestBody": {"content": content[route.body]}} if route.body else {}),
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Brazo", "version": __version__},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
