"""The routes that apps call: decisions, rewards and OpenFeature's flags."""

from contextlib import suppress
from typing import Any

from brazo._base.errors import InputError, StoreError
from brazo.agent.names import checked_unit
from brazo.context.encoder import checked_context
from brazo.service import messages as m
from brazo.service.routing import EXPERIMENT, Call, reply, route
from brazo.service.state import Service, trouble
from brazo.service.tokens import CLIENT
from brazo.service.writer import Bulk, Unprepared
from brazo.store.experiment import Experiment
from brazo.store.serving import Decision
from brazo.store.store import Store

OFREP = "/ofrep/v1/evaluate/flags"


class NoTargetingKey(Exception):
    pass


def _decide(experiment: Experiment, asked: list[Any], **options: Any) -> list[Decision]:
    units, contexts = zip(*asked, strict=True)
    return experiment.decide_many(units, contexts=contexts, **options)


def _evaluate(experiment: Experiment, asked: list[Any], **options: Any) -> list[Decision]:
    """Clients send all they know of a user, so only an experiment that asks for it keeps it."""

    def features(attributes: dict[str, Any]) -> dict[str, Any] | None:
        if not experiment.settings.context:
            return None
        kept: dict[str, Any] = {}
        for key, value in attributes.items():
            if key != "targetingKey":
                with suppress(InputError):  # a list of words or a long URL must not fail the flag
                    kept |= checked_context({key: value})
        return kept

    return _decide(experiment, [(unit, features(given)) for unit, given in asked], **options)


@route("POST", f"{EXPERIMENT}/decisions", CLIENT, m.Ask, m.Decided)
async def decide(service: Service, call: Call) -> Any:
    """Choose an arm. The same unit gets the same decision."""
    name, body = call.name, call.body
    if body.eligible is None and body.force is None:
        return m.Decided(*await service.submit(name, Bulk(_decide, (body.unit, body.context))))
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
async def reward(service: Service, call: Call) -> Any:
    """Store a reward, by decision or by unit. An unknown decision gets 404, and a late one 410."""
    name, body = call.name, call.body
    answer = await service.submit(name, Bulk(Experiment.reward_many, _sent(body)))
    return reply(m.Answered(answer), {"unknown": 404, "late": 410, "full": 409}.get(answer, 200))


@route("POST", f"{EXPERIMENT}/decisions/batch", CLIENT, m.AskMany, m.DecidedMany)
async def decide_many(service: Service, call: Call) -> Any:
    """Choose an arm for each unit."""
    name, body = call.name, call.body
    made = await service.change(
        name, lambda e: e.decide_many(body.units, contexts=body.contexts, eligible=body.eligible)
    )
    return m.DecidedMany([m.Decided(*decision) for decision in made])


@route("POST", f"{EXPERIMENT}/rewards/batch", CLIENT, m.Rewards)
async def reward_many(service: Service, call: Call) -> Any:
    """Store rewards, and say what became of each."""
    name, body = call.name, call.body
    rewards = list(map(_sent, body.rewards))
    return {"statuses": await service.change(name, lambda e: e.reward_many(rewards))}


def _unit(body: m.Flag) -> str | None:
    if not isinstance(key := body.context.get("targetingKey"), str) or not key:
        raise NoTargetingKey
    return checked_unit(key)


def _flag(name: str, decision: Decision) -> dict[str, Any]:
    reason = "SPLIT" if decision.reason in ("drawn", "holdout", "prefetched") else "STATIC"
    metadata = {"decision": decision.id, "probability": decision.probability}
    metadata |= {"reserved": True} if decision.reason == "prefetched" else {}
    return {
        "key": name,
        "value": decision.arm,
        "variant": decision.arm,
        "reason": reason,
        "metadata": metadata,
    }


@route("POST", f"{OFREP}/{{name}}", CLIENT, m.Flag)
async def evaluate_flag(service: Service, call: Call) -> Any:
    """OpenFeature: a decision for the targeting key."""
    name, body = call.name, call.body
    asked = _unit(body), body.context
    if body.shown is None:
        return _flag(name, await service.submit(name, Bulk(_evaluate, asked)))
    # A browser reports the arm that it showed, which must never be counted as another.
    made = await service.change(name, lambda e: _evaluate(e, [asked], eligible=[body.shown]))
    return _flag(name, made[0])


HOT = (decide, reward, evaluate_flag)


@route("POST", OFREP, CLIENT, m.Flag)
async def prefetch_flags(service: Service, call: Call) -> Any:
    """OpenFeature: reserve an arm in each of the token's experiments. This is no exposure."""
    asked = [(_unit(call.body), call.body.context)]
    broken: dict[str, Exception] = {}  # one such experiment must not take the other flags with it

    def flag(experiment: Experiment) -> dict[str, Any]:
        try:
            if (key := experiment.name) not in broken:
                return _flag(key, _evaluate(experiment, asked, prefetch=True)[0])
        except StoreError:
            raise
        except Exception as error:
            broken[key] = error
        return {"key": key, "errorCode": "GENERAL", "errorDetails": trouble(key, broken[key])}

    def flags(store: Store) -> list[dict[str, Any]]:
        experiments = [store[key] for key in store if call.grant.covers(key)]
        for each in experiments:
            if not (each.is_prepared or each.name in broken):
                raise Unprepared(each)
        return list(map(flag, experiments))

    while True:
        try:
            return {"flags": await service.writers.submit(None, flags)}
        except Unprepared as needed:
            try:
                await service.prepare(needed.experiment)
            except Exception as error:
                broken[needed.experiment.name] = error
