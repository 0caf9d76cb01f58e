"""The routes that read and change experiments."""

import asyncio
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.responses import Response, StreamingResponse

from brazo.service import messages as m
from brazo.service.routing import EXPERIMENT, Call, route
from brazo.service.state import Service
from brazo.service.tokens import ADMIN, READ
from brazo.store.export import csv_chunks


@route("POST", "/v1/experiments", ADMIN, m.NewExperiment, status=201)
async def create(service: Service, call: Call) -> Any:
    """Create an experiment. Sending the same again changes nothing."""
    given = msgspec.structs.asdict(call.body)
    if call.body.silence is None:
        given["silence"] = "missing"
    settings = {k: v for k, v in given.items() if v is not None and v is not msgspec.UNSET}
    await asyncio.to_thread(lambda: service.store.create(**settings))  # it may have to compile
    return await status(service, call._replace(name=call.body.name))


@route("GET", "/v1/experiments", READ)
async def experiments(service: Service, call: Call) -> Any:
    """The experiments' names."""
    return {"experiments": await service.names(list)}


@route("GET", EXPERIMENT, READ)
async def status(service: Service, call: Call) -> Any:
    """Counts, traffic, means, verdict and warnings."""
    return (await service.status(call.name)).to_dict()


def _action(path: str, method: str, summary: str, body: Any = None) -> None:
    async def act(service: Service, call: Call) -> Any:
        given = msgspec.structs.asdict(call.body) if call.body else {}
        await service.change(call.name, lambda experiment: getattr(experiment, method)(**given))
        return await status(service, call)

    act.__name__, act.__doc__ = method, summary
    route("POST", f"{EXPERIMENT}/{path}", ADMIN, body)(act)


_action("pause", "pause", "Stop enrolling new units.", m.Pause)
_action("resume", "resume", "Run again after a pause, or undo a conclusion.")
_action("conclude", "conclude", "Serve one arm to everyone.", m.Conclusion)
_action("window", "lengthen_window", "Give rewards longer to arrive.", m.Window)
_action("discard", "discard", "Stop counting the decisions of a bad period.", m.BadPeriod)
_action("restore", "restore", "Count every discarded period again.")
_action("arms", "add_arm", "Add an arm.", m.NewArm)
_action("arms/retire", "retire_arm", "Stop serving an arm.", m.ArmName)
_action("exposure", "set_exposure", "Set the share of new units that enter.", m.Exposure)
_action("split", "set_split", "Hold the arms' shares, or let the policy choose.", m.HeldSplit)
_action("archive", "archive", "Put a stopped experiment in the archive, or back.", m.Archiving)


def _erased(service: Service, **facts: Any) -> dict[str, Any]:
    if warning := service.store.database.leftovers:
        facts["warning"] = warning
    return facts


@route("DELETE", EXPERIMENT, ADMIN)
async def delete(service: Service, call: Call) -> Any:
    """Erase an experiment and all its data."""
    await asyncio.to_thread(service.store.delete, call.name)
    return _erased(service, deleted=call.name)


@route("POST", "/v1/forget", ADMIN, m.Forgetting)
async def forget(service: Service, call: Call) -> Any:
    """Erase units from every experiment. They go in the body, which proxies do not log."""
    count = await asyncio.to_thread(service.store.forget, *call.body.units)
    return _erased(service, decisions=count)


@route("POST", "/v1/tokens", ADMIN, m.Limits)
async def limited_token(service: Service, call: Call) -> Any:
    """A client token for the named experiments only, and for the named metrics if any are given."""
    return {"token": service.tokens.limited(call.body.experiments, call.body.metrics)}


@route("GET", f"{EXPERIMENT}/export", ADMIN, reply="text/csv")
async def export(service: Service, call: Call) -> Any:
    """Closed decisions, as analyze and evaluate read them."""
    await service.status(call.name)
    experiment = await service.change(call.name, lambda experiment: experiment)
    chunks = csv_chunks(service.store.database, experiment._id, experiment._clock())
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(call.name)}.csv"}
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)


@route("GET", "/metrics", READ, reply="text/plain")
async def metrics(service: Service, call: Call) -> Any:
    """Prometheus metrics, of the experiments that are not archived."""
    statuses = await service.statuses(await service.names(lambda store: store.listed()))
    return Response(service.metrics.text(statuses), media_type="text/plain; version=0.0.4")
