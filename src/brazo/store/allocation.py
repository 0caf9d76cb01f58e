"""The probabilities that an experiment serves. They are stored first and then drawn from."""

import json
import time
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from brazo._base.errors import InputError
from brazo.agent.rewards import family_for
from brazo.agent.run import LiveRun, with_floor
from brazo.context.encoder import Context
from brazo.policies.machinery.base import Policy, Setting
from brazo.store.contextual import ContextModel
from brazo.store.record import Record
from brazo.store.settings import Settings

# Probabilities follow each change in the data, unless it is under 1% and comes within this many
# times the cost of computing them.
PATIENCE, NEWS = 20, 1.01
MOST_CACHED = 1000
FORGOTTEN = 1e-6  # fewer pulls than this, after fading, are none
Chooser = Callable[[np.ndarray], np.ndarray]  # from the eligible arms to their probabilities


class Vector(NamedTuple):
    id: int
    by_name: dict[str, float]
    edges: list[float]  # cumulative, ending at infinity from the last eligible arm on
    version: int
    learned: int  # how many rewards and closed decisions there were
    fresh_until: float


def live_run(policy: Policy, settings: Settings, arms: list[str]) -> LiveRun:
    if policy.overrides("learn") or policy.overrides("schedule"):
        raise InputError(
            f"{policy.name} depends on the order of events, so it cannot serve a durable "
            "experiment. For arms that change, set a half_life."
        )
    family = family_for(settings.reward, settings.minimize, None, len(arms))
    return LiveRun(policy, Setting(family, arms), 0)


class Allocator:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.rollbacks = policy, 0
        self.run: LiveRun | None = None
        self.vectors: dict[object, Vector] = {}
        self.context_model = ContextModel(policy)
        self.ceilings: tuple[object, np.ndarray] = None, np.zeros(0)

    def probabilities(
        self, record: Record, eligible: np.ndarray, context: Context | None = None
    ) -> np.ndarray:
        if record.contextual:
            choose = self.context_model.chooser(record, context)
        else:
            choose = self._chooser(record)
        if self.ceilings[0] != (state := (record.next_version, self.rollbacks, eligible.tobytes())):
            self.ceilings = state, _ceilings(record, eligible)
        probabilities = _limited(choose, eligible, self.ceilings[1])
        return with_floor(probabilities, eligible, record.settings.floor)

    def _chooser(self, record: Record) -> Chooser:
        if self.run is None or self.run.arms != len(record.arms):
            self.run = live_run(self.policy, record.settings, record.arms)
        run, (tally, _) = self.run, record.learning.sums(record.settings.half_life)
        family, pulls = run.policy.family, tally.count
        oriented = family.offset * pulls + family.sign * tally.total
        tallies = (
            pulls,
            oriented.clip(0, pulls) if family.binary else oriented,
            tally.deviations.clip(0),
        )
        run.set_tallies(*(np.where(pulls < FORGOTTEN, 0.0, values) for values in tallies))
        return lambda eligible: run.probabilities(max(round(pulls.sum()), 1), eligible)

    def vector(
        self, record: Record, offered: tuple[bool, ...], holdout: bool, context: Context | None
    ) -> Vector:
        if len(self.vectors) > MOST_CACHED:
            self.vectors = {}
        if record.contextual and not holdout:
            probabilities = self.probabilities(record, np.array(offered), context)
            if (key := probabilities.tobytes()) not in self.vectors:
                self.vectors[key] = _stored(record, probabilities, 0.0)
            return self.vectors[key]
        learned, start = _learned(record), time.monotonic()
        if known := self.vectors.get(kind := (offered, holdout)):
            minor = known.learned <= learned < NEWS * known.learned and start < known.fresh_until
            if minor or known.version == record.next_version:
                return known
        eligible = np.array(offered)
        probabilities = (
            eligible / eligible.sum() if holdout else self.probabilities(record, eligible)
        )
        self.vectors[kind] = _stored(record, probabilities, start)
        return self.vectors[kind]

    def forget_if_undone(self, rollbacks: int) -> None:
        if rollbacks != self.rollbacks:
            self.vectors, self.rollbacks = {}, rollbacks


def _learned(record: Record) -> int:
    return int(record.counts["rewards" if record.settings.leaves_out_silence else "closed"])


def _ceilings(record: Record, eligible: np.ndarray) -> np.ndarray:
    """Each arm's largest share, in even shares. Neither novelty nor silence may earn traffic."""
    tally, overlap = record.learning.sums(record.settings.half_life)
    ceilings = np.where(tally.count < FORGOTTEN, 1.0, np.inf)
    if record.settings.leaves_out_silence:
        answering = overlap.answering(eligible)
        ceilings = np.where(answering < 1, answering, ceilings)
    return ceilings


def _limited(choose: Chooser, eligible: np.ndarray, ceilings: np.ndarray) -> np.ndarray:
    """What an arm may not take goes to the others, as the policy would share it among them."""
    probabilities, most, free = choose(eligible), ceilings / eligible.sum(), eligible
    while np.isinf(most[free]).any() and (over := free & (probabilities > most)).any():
        free = free & ~over
        held = np.where(eligible & ~free, most, 0.0)
        probabilities = held + (1 - held.sum()) * choose(free)
    return probabilities


def _stored(record: Record, probabilities: np.ndarray, start: float) -> Vector:
    probabilities, query = (
        probabilities.tolist(),
        "INSERT INTO vectors (probabilities) VALUES (?) RETURNING id",
    )
    ((id,),) = record.sql.execute(query, [json.dumps(probabilities)]).fetchall()
    last = max(k for k, share in enumerate(probabilities) if share > 0)
    edges, now = [*accumulate(probabilities[:last]), np.inf], time.monotonic()
    by_name, fresh_until = (
        dict(zip(record.arms, probabilities, strict=True)),
        now + min(PATIENCE * (now - start), 1.0),
    )
    return Vector(id, by_name, edges, record.next_version, _learned(record), fresh_until)
