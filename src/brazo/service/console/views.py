"""The console's routes: the overview, an experiment's page, and the form for a new one."""

import asyncio
import math
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from starlette.responses import HTMLResponse

from brazo.presentation.rendering import render
from brazo.service.console import summaries
from brazo.service.console.drawing import pictures
from brazo.service.routing import Call, route
from brazo.service.state import Service
from brazo.service.tokens import ADMIN, READ
from brazo.store.experiment import Experiment

ROWS = 20  # on a page of the overview, so that its cost does not grow with the store


def _view(template: str, call: Call, **values: Any) -> HTMLResponse:
    html = render(
        template,
        package="brazo.service.console",
        admin=call.grant.role == ADMIN,
        quote=quote,
        words=summaries,
        **values,
    )
    return HTMLResponse(html, headers={"Cache-Control": "no-store"})


@route("GET", "/console/overview", READ, reply="text/html")
async def overview(service: Service, call: Call) -> Any:
    """The console's list of experiments."""
    query = dict(parse_qsl(call.query.decode()))
    search, archived, asked = query.get("search", ""), "archived" in query, query.get("page", "")
    listed = await service.names(lambda store: store.listed(archived))
    names = [name for name in listed if search.casefold() in name.casefold()]
    pages = max(1, math.ceil(len(names) / ROWS))
    page = min(max(int(asked[:9]), 1), pages) if asked.isdecimal() else 1
    return _view(
        "overview.html",
        call,
        statuses=await service.statuses(names[(page - 1) * ROWS : page * ROWS]),
        count=len(names),
        search=search,
        archived=archived,
        page=page,
        pages=pages,
        link=lambda page: "#/overview?" + urlencode({**query, "page": page}),
    )


@route("GET", "/console/new", ADMIN, reply="text/html")
async def new_experiment(service: Service, call: Call) -> Any:
    """The console's form for a new experiment."""
    return _view("new.html", call)


@route("GET", "/console/experiments/{name}", READ, reply="text/html")
async def experiment_page(service: Service, call: Call) -> Any:
    """The console's page of an experiment."""
    status = await service.status(call.name)
    points = await service.change(call.name, Experiment.timeline)
    admin = call.grant.role == ADMIN
    return _view(
        "experiment.html",
        call,
        status=status,
        pictures=await asyncio.to_thread(pictures, status, points),
        token=service.tokens.limited([status["name"]]) if admin else "$BRAZO_CLIENT_TOKEN",
    )
