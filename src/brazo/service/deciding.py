"""The routes that apps call: decisions, rewards and OpenFeature's flags."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from brazo._base.errors import InputError, NotFound, StoreError
from brazo.agent.names import checked_unit
from brazo.context.encoder import checked_context
from brazo.service import messages as m
from brazo.service.routing import EXPERIMENT, Call, reply, route
from brazo.service.state import Service, trouble
from brazo.service.tokens import CLIENT, Forbidden, Grant
from brazo.service.writer import NO_EXPERIMENT, Bulk, Overloaded, Unprepared, prepared
from brazo.stats.inquiry import MAIN
from brazo.store.backends.database import Held
from brazo.store.experiment import Experiment
from brazo.store.serving import Decision
from brazo.store.store import Store

OFREP = "/ofrep/v1/evaluate/flags"
COUNTED = ("drawn", "holdout")
FLAGS_IN_COMMIT = 100  # each takes a lock, of which PostgreSQL has only so many
WAIT_FOR_HELD = 0.25  # seconds, after which the other flags go without a held experiment's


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


def _reward(experiment: Experiment, sent: list[tuple[m.Reward, Grant]]) -> list[str]:
    main = {MAIN, experiment.settings.outcome}  # the main metric goes by both names
    for body, grant in sent:
        names = main if body.metric is None or body.metric in main else {body.metric}
        if grant.metrics is not None and grant.metrics.isdisjoint(names):
            raise Forbidden(f"This token may not send the metric {body.metric or MAIN!r}.")
    return experiment.reward_many(
        [(r.decision, r.unit, r.value, r.event, r.metric, r.time) for r, _ in sent]
    )


@route("POST", f"{EXPERIMENT}/rewards", CLIENT, m.Reward, m.Answered)
async def reward(service: Service, call: Call) -> Any:
    """Store a reward, by decision or by unit. An unknown decision gets 404, and a late one 410."""
    answer = await service.submit(call.name, Bulk(_reward, (call.body, call.grant)))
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
    sent = [(each, call.grant) for each in call.body.rewards]
    return {"statuses": await service.change(call.name, lambda e: _reward(e, sent))}


def _unit(body: m.Flag) -> str | None:
    if not isinstance(key := body.context.get("targetingKey"), str) or not key:
        raise NoTargetingKey
    return checked_unit(key)


def _flag(name: str, decision: Decision) -> dict[str, Any]:
    reason = "SPLIT" if decision.reason in (*COUNTED, "prefetched") else "STATIC"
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
    return _flag(name, await service.change(name, lambda e: _confirm(e, asked, body.shown)))


def _confirm(experiment: Experiment, asked: Any, shown: str) -> Decision:
    """Count the arm that a browser showed, and never another. Else say what it should show now."""
    with suppress(InputError):  # the arm is no longer on offer
        (made,) = _evaluate(experiment, [asked], eligible=[shown])
        if made.reason in COUNTED:
            return made
    return _evaluate(experiment, [asked], prefetch=True)[0]


HOT = (decide, reward, evaluate_flag)


def _failed(name: str, details: str) -> dict[str, Any]:
    return {"key": name, "errorCode": "GENERAL", "errorDetails": details}


def _names(store: Store, requests: list[None]) -> list[list[str]]:
    return [list(store)] * len(requests)


def _prefetch(store: Store, requests: list[tuple[tuple[str, ...], Any]]) -> list[Any]:
    """Each request's flags. They all name the same experiments."""
    experiments = [prepared(store, name) for name in requests[0][0]]
    asked = [each for _, each in requests]
    columns = [
        [_flag(each.name, made) for made in _evaluate(each, asked, prefetch=True)]
        for each in experiments
    ]
    return list(zip(*columns, strict=True))


class Prefetch:
    """One unit's flags. An experiment that is broken or held does not take the others with it."""

    def __init__(self, service: Service, body: m.Flag) -> None:
        self.service, self.asked = service, (_unit(body), body.context)
        self.broken: dict[str, Exception] = {}

    async def flags(self, names: list[str]) -> list[dict[str, Any]]:
        """Experiments share a commit, unless one of them turns out to be held."""
        writers, flags = self.service.writers, []
        apart = [name for name in names if name in writers.held]
        free = [name for name in names if name not in apart]
        for first in range(0, len(free), FLAGS_IN_COMMIT):
            some = free[first : first + FLAGS_IN_COMMIT]
            try:
                flags += await self._together(tuple(some))
            except Held:
                apart += some
        if apart:
            flags += await self._one_by_one(apart, alone=not flags)
        return sorted(flags, key=lambda flag: flag["key"])

    async def _together(self, names: tuple[str, ...]) -> list[dict[str, Any]]:
        submit = partial(self.service.writers.submit_unless_held, names)
        try:
            return list(await submit(Bulk(_prefetch, (names, self.asked))))
        except StoreError, Overloaded:
            raise
        except Exception:  # an experiment is unprepared, broken or gone, which takes more care
            return await self._reserve(submit, list(names))

    async def _one_by_one(self, names: list[str], alone: bool) -> list[dict[str, Any]]:
        """With no other flag to give, it waits for a held one as any request would."""
        writers = self.service.writers
        tasks = {
            name: asyncio.create_task(self._reserve(partial(writers.submit, name), [name]))
            for name in names
        }
        # Those that are left behind go on waiting, and so the experiment is known to be held.
        everything = asyncio.gather(*tasks.values(), return_exceptions=True)
        while not everything.done():
            await asyncio.wait([everything], timeout=WAIT_FOR_HELD)
            waiting = {name for name, task in tasks.items() if not task.done()}
            if waiting <= writers.held and (len(waiting) < len(names) or not alone):
                break
        flags, errors = [], []
        for name, task in tasks.items():
            if task.done() and not isinstance(task.exception(), StoreError | Overloaded):
                flags += task.result()
            else:
                errors.append(_failed(name, "The experiment is busy; try again."))
        if alone and errors and not flags:
            raise StoreError("Every experiment that was asked for is held or out of reach.")
        return flags + errors

    async def _reserve(self, submit: Any, names: list[str]) -> list[dict[str, Any]]:
        while True:
            try:
                return list(await submit(partial(self._in_store, names)))
            except Unprepared as needed:
                try:
                    await self.service.prepare(needed.experiment)
                except StoreError:
                    raise
                except Exception as error:
                    self.broken[needed.experiment.name] = error

    def _in_store(self, names: list[str], store: Store) -> list[dict[str, Any]]:
        experiments = []
        for name in names:
            with suppress(NotFound):  # it has just been deleted
                experiments.append(store[name] if name in self.broken else prepared(store, name))
        return list(map(self._flag, experiments))

    def _flag(self, experiment: Experiment) -> dict[str, Any]:
        name = experiment.name
        try:
            if name not in self.broken:
                return _flag(name, _evaluate(experiment, [self.asked], prefetch=True)[0])
        except StoreError:
            raise
        except Exception as error:
            self.broken[name] = error
        return _failed(name, trouble(name, self.broken[name]))


@route("POST", OFREP, CLIENT, m.Flag)
async def prefetch_flags(service: Service, call: Call) -> Any:
    """OpenFeature: reserve an arm in each of the token's experiments. This is no exposure."""
    prefetch = Prefetch(service, call.body)
    names = await service.writers.submit(NO_EXPERIMENT, Bulk(_names, None))
    return {"flags": await prefetch.flags(list(filter(call.grant.covers, names)))}
