"""The probabilities that an experiment serves. They are stored first and then drawn from."""

import json
import time
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from brazo.context.encoder import Context
from brazo.errors import InputError
from brazo.live.personal import Personaliser
from brazo.live.record import Record
from brazo.live.rewards import family_for
from brazo.live.run import LiveRun, with_floor
from brazo.live.settings import Settings
from brazo.live.sums import LEARNED
from brazo.policies.base import Policy, Setting

# Probabilities follow each change in the data, unless it is under 1% and comes within this many
# times the cost of computing them.
PATIENCE, NEWS = 20, 1.01
MOST_CACHED = 1000


class Vector(NamedTuple):
    id: int
    by_name: dict[str, float]
    edges: list[float]  # cumulative, ending at infinity from the last eligible arm on
    version: int
    closed: int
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
        self.personaliser = Personaliser(policy)

    def shares(self, record: Record, eligible: np.ndarray) -> np.ndarray:
        if self.run is None or self.run.arms != len(record.arms):
            self.run = live_run(self.policy, record.settings, record.arms)
        pulls, totals, squares = record.sums.table[:, LEARNED].T
        family = self.run.policy.family
        oriented = family.offset * pulls + family.sign * totals
        forgotten = pulls < 1e-6
        tallies = pulls, oriented.clip(0, pulls) if family.binary else oriented, squares
        self.run.set_tallies(*(np.where(forgotten, 0.0, values) for values in tallies))
        shares = self.run.shares(max(round(pulls.sum()), 1), eligible)
        return with_floor(shares, eligible, record.settings.floor)

    def vector(
        self,
        record: Record,
        eligible: np.ndarray,
        holdout: bool,
        context: Context | None,
        rollbacks: int,
    ) -> Vector:
        if rollbacks != self.rollbacks or len(self.vectors) > MOST_CACHED:
            self.vectors, self.rollbacks = {}, rollbacks
        if record.personal and not holdout:
            shares = self.personaliser.shares(record, eligible, context)
            if (key := shares.tobytes()) not in self.vectors:
                self.vectors[key] = _stored(record, shares, None, 0.0)
            return self.vectors[key]
        closed, start = record.counts["closed"], time.monotonic()
        if known := self.vectors.get(kind := (eligible.tobytes(), holdout)):
            minor = closed < NEWS * known.closed and start < known.fresh_until
            if minor or (known.version, known.closed) == (record.version, closed):
                return known
        shares = eligible / eligible.sum() if holdout else self.shares(record, eligible)
        self.vectors[kind] = _stored(record, shares, record.sums.centre(), start)
        return self.vectors[kind]


def _stored(record: Record, chances: np.ndarray, centre: float | None, start: float) -> Vector:
    shares, query = (
        chances.tolist(),
        "INSERT INTO vectors (probabilities, centre) VALUES (?, ?) RETURNING id",
    )
    ((id,),) = record.sql.execute(query, [json.dumps(shares), centre]).fetchall()
    last = max(k for k, share in enumerate(shares) if share > 0)
    edges, now = [*accumulate(shares[:last]), np.inf], time.monotonic()
    by_name, fresh_until = (
        dict(zip(record.arms, shares, strict=True)),
        now + min(PATIENCE * (now - start), 1.0),
    )
    return Vector(id, by_name, edges, record.version, record.counts["closed"], fresh_until)
