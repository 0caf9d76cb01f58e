"""What each route does. A docstring is the route's summary in OpenAPI."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from starlette.responses import HTMLResponse, Response, StreamingResponse

from brazo._base.errors import InputError, StoreError
from brazo.agent.rewards import checked_unit
from brazo.context.encoder import checked_context
from brazo.service import messages as m
from brazo.service.state import Service
from brazo.service.writer import Bulk, Overloaded
from brazo.store.experiment import Experiment
from brazo.store.export import csv_chunks
from brazo.store.serving import Decision
from brazo.store.status import Status

CLIENT, ADMIN = "client", "admin"
EXPERIMENT = "/v1/experiments/{name}"
OFREP = "/ofrep/v1/evaluate/flags"


class Route(NamedTuple):
    method: str
    path: str
    access: str
    handler: Callable[..., Any]
    body: Any
    reply: Any
    status: int


class NoTargetingKey(Exception):
    pass


ROUTES: list[Route] = []


def route(
    method: str, path: str, access: str, body: Any = None, reply: Any = dict, status: int = 200
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(handler: Callable[..., Any]) -> Callable[..., Any]:
        ROUTES.append(Route(method, path, access, handler, body, reply, status))
        return handler

    return register


def reply(content: Any, status: int = 200, **headers: str) -> Response:
    return Response(msgspec.json.encode(content), status, headers or None, "application/json")


def _decide(experiment: Experiment, asked: list[Any], prefetch: bool = False) -> list[Decision]:
    units, contexts = zip(*asked, strict=True)
    return experiment.decide_many(units, contexts=contexts, prefetch=prefetch)


def _evaluate(experiment: Experiment, asked: list[Any], prefetch: bool = False) -> list[Decision]:
    """Clients send all they know of a user, so only an experiment that asks for it keeps it."""

    def features(attributes: dict[str, Any]) -> dict[str, Any] | None:
        if not experiment.settings.context:
            return None
        kept: dict[str, Any] = {}
        for key, value in attributes.items():
            if key != "targetingKey":
                with suppress(InputError):  # a list or a long URL must not fail the flag
                    kept |= checked_context({key: value})
        return kept

    return _decide(experiment, [(unit, features(given)) for unit, given in asked], prefetch)


@route("POST", f"{EXPERIMENT}/decisions", CLIENT, m.Ask, m.Decided)
async def decide(service: Service, name: str, body: m.Ask) -> Any:
    """Choose an arm. The same unit gets the same decision."""
    if body.eligible is None and body.force is None:
        return m.Decided(
            *await service.writer.submit(Bulk(name, _decide, (body.unit, body.context)))
        )
    made = await service.change(
        name,
        lambda e: e.decide(
            body.unit, context=body.context, eligible=body.eligible, force=body.force
        ),
    )
    return m.Decided(*made)


def _sent(body: m.Reward) -> tuple[Any, ...]:
    return body.decision, body.unit, body.value, body.event, body.metric, body.time


@route("POST", f"{EXPERIMENT}/rewards", CLIENT, m.Reward, m.Answered)
async def reward(service: Service, name: str, body: m.Reward) -> Any:
    """Store a reward, by decision or by unit. An unknown decision gets 404, and a late one 410."""
    answer = await service.writer.submit(Bulk(name, Experiment.reward_many, _sent(body)))
    return reply(m.Answered(answer), {"unknown": 404, "late": 410, "full": 409}.get(answer, 200))


@route("POST", f"{EXPERIMENT}/decisions/batch", CLIENT, m.AskMany, m.DecidedMany)
async def decide_many(service: Service, name: str, body: m.AskMany) -> Any:
    """Choose an arm for each unit."""
    made = await service.change(
        name, lambda e: e.decide_many(body.units, contexts=body.contexts, eligible=body.eligible)
    )
    return m.DecidedMany([m.Decided(*decision) for decision in made])


@route("POST", f"{EXPERIMENT}/rewards/batch", CLIENT, m.Rewards)
async def reward_many(service: Service, name: str, body: m.Rewards) -> Any:
    """Store rewards, and say what became of each."""
    rewards = list(map(_sent, body.rewards))
    return {"statuses": await service.change(name, lambda e: e.reward_many(rewards))}


def _unit(body: m.Flag) -> str | None:
    if not isinstance(key := body.context.get("targetingKey"), str) or not key:
        raise NoTargetingKey
    return checked_unit(key)


def _flag(name: str, decision: Decision) -> dict[str, Any]:
    reason = "SPLIT" if decision.reason in ("drawn", "holdout", "prefetched") else "STATIC"
    metadata = {"decision": decision.id, "probability": decision.probability}
    return {
        "key": name,
        "value": decision.arm,
        "variant": decision.arm,
        "reason": reason,
        "metadata": metadata,
    }


@route("POST", f"{OFREP}/{{name}}", CLIENT, m.Flag)
async def evaluate_flag(service: Service, name: str, body: m.Flag) -> Any:
    """OpenFeature: a decision for the targeting key."""
    return _flag(
        name, await service.writer.submit(Bulk(name, _evaluate, (_unit(body), body.context)))
    )


HOT = (decide, reward, evaluate_flag)


@route("POST", OFREP, CLIENT, m.Flag)
async def prefetch_flags(service: Service, name: str, body: m.Flag) -> Any:
    """OpenFeature: reserve an arm in every experiment. This is no exposure."""
    asked, store = [(_unit(body), body.context)], service.store

    def flag(key: str) -> dict[str, Any]:
        try:
            return _flag(key, _evaluate(store[key], asked, prefetch=True)[0])
        except StoreError:
            raise
        except Exception as error:  # one broken experiment must not take the other flags with it
            return {"key": key, "errorCode": "GENERAL", "errorDetails": _trouble(key, error)}

    return {"flags": await service.writer.submit(lambda: list(map(flag, store)))}


def _trouble(name: str, error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger("brazo").error("%s cannot be served.", name, exc_info=error)
    return "The experiment cannot be served; see the service's log."


@route("POST", "/v1/experiments", ADMIN, m.NewExperiment, status=201)
async def create(service: Service, name: str, body: m.NewExperiment) -> Any:
    """Create an experiment. Sending the same again changes nothing."""
    given = msgspec.structs.asdict(body)
    if body.silence is None:
        given["silence"] = "missing"
    settings = {k: v for k, v in given.items() if v is not None and v is not msgspec.UNSET}
    await asyncio.to_thread(lambda: service.store.create(**settings))  # it may have to compile
    return await status(service, body.name, None)


@route("GET", "/v1/experiments", ADMIN)
async def experiments(service: Service, name: str, body: None) -> Any:
    """The experiments' names."""
    return {"experiments": await service.writer.submit(lambda: list(service.store))}


@route("GET", EXPERIMENT, ADMIN)
async def status(service: Service, name: str, body: None) -> Any:
    """Counts, traffic, means, verdict and warnings."""
    return (await service.status(name)).to_dict()


def _action(path: str, method: str, summary: str, body: Any = None) -> None:
    async def act(service: Service, name: str, body: Any) -> Any:
        arguments = msgspec.structs.astuple(body) if body else ()
        await service.change(name, lambda experiment: getattr(experiment, method)(*arguments))
        return await status(service, name, None)

    act.__name__, act.__doc__ = method, summary
    route("POST", f"{EXPERIMENT}/{path}", ADMIN, body)(act)


_action("pause", "pause", "Stop enrolling new units.")
_action("resume", "resume", "Run again after a pause, or undo a conclusion.")
_action("conclude", "conclude", "Serve one arm to everyone.", m.Conclusion)
_action("window", "lengthen_window", "Give rewards longer to arrive.", m.Window)
_action("arms", "add_arm", "Add an arm.", m.NewArm)
_action("arms/retire", "retire_arm", "Stop serving an arm.", m.ArmName)


@route("GET", f"{EXPERIMENT}/export", ADMIN, reply="text/csv")
async def export(service: Service, name: str, body: None) -> Any:
    """Closed decisions, as analyze and evaluate read them."""
    await service.status(name)
    experiment = await service.change(name, lambda experiment: experiment)
    chunks = csv_chunks(service.store.database, experiment._id, experiment._clock())
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)


@route("GET", f"{EXPERIMENT}/view", ADMIN, reply="text/html")
async def view(service: Service, name: str, body: None) -> Any:
    """The dashboard's picture of an experiment."""
    from brazo.service.dashboard import fragment  # imports Matplotlib

    return HTMLResponse(await asyncio.to_thread(fragment, await service.status(name)))


@route("GET", "/metrics", ADMIN, reply="text/plain")
async def metrics(service: Service, name: str, body: None) -> Any:
    """Prometheus metrics."""
    statuses: dict[str, Status | None] = {}
    for key in await service.writer.submit(lambda: list(service.store)):
        try:
            statuses[key] = await service.status(key)
        except (StoreError, Overloaded):
            raise
        except Exception as error:
            _trouble(key, error)
            statuses[key] = None
    return Response(service.metrics.text(statuses), media_type="text/plain; version=0.0.4")
