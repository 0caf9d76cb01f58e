"""The probabilities that an experiment serves. They are stored first and then drawn from."""

import json
import time
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from brazo.agent.tallied import FORGOTTEN, TalliedRun
from brazo.context.encoder import Context
from brazo.policies.machinery.base import Policy
from brazo.stats.allocation import Chooser, normalised, race, split
from brazo.stats.design import EARN, EVEN
from brazo.store.contextual import ContextModel
from brazo.store.record import Record
from brazo.store.rollout import chosen_split
from brazo.store.state import Batch

# Probabilities follow each change in the data, unless it is under 1% and comes within this many
# times the cost of computing them.
PATIENCE, NEWS = 20, 1.01
MOST_CACHED = 1000
STRETCH = 0.1  # of the decisions so far; arms must overlap in time to be compared like for like


class Vector(NamedTuple):
    id: int
    by_name: dict[str, float]
    edges: list[float]  # cumulative, ending at infinity from the last eligible arm on
    version: int
    learned: int  # how many rewards and closed decisions there were
    fresh_until: float
    lasts_until: int  # the number of decisions that it was worked out for


class Allocator:
    """`policy` is None under the goal of learning, which needs no engine."""

    def __init__(self, policy: Policy | None) -> None:
        self.policy, self.rollbacks = policy, 0
        self.run: TalliedRun | None = None
        self.vectors: dict[object, Vector] = {}
        self.context_model = ContextModel(policy)  # type: ignore[arg-type]
        self.ceilings: tuple[object, np.ndarray] = None, np.zeros(0)

    def probabilities(
        self, record: Record, eligible: np.ndarray, context: Context | None = None, coming: int = 1
    ) -> np.ndarray:
        """Of the next `coming` decisions, if the split were set now."""
        settings, standing = record.settings, record.state.standing
        if standing.dropped and (kept := eligible & ~np.isin(record.arms, standing.dropped)).any():
            eligible = kept
        if (held := chosen_split(record)) is not None:
            return normalised(held * eligible)
        if record.state.served.decisions < settings.burn_in or settings.policy == EVEN:
            return normalised(1.0 * eligible)
        if record.contextual:
            choose = self.context_model.chooser(record, context)
        else:
            choose = self._chooser(record, coming)
        if self.ceilings[0] != (state := (record.next_version, self.rollbacks, eligible.tobytes())):
            self.ceilings = state, _ceilings(record, eligible)
        runner_up = None if standing.runner_up is None else record.number_of(standing.runner_up)
        return split(settings, choose, eligible, self.ceilings[1], record.control, runner_up)

    def _chooser(self, record: Record, coming: int) -> Chooser:
        settings = record.settings
        tally, overlap = record.learning.sums(settings.half_life)
        if self.policy is None and tally.count.max() < FORGOTTEN:
            return lambda eligible: normalised(1.0 * eligible)
        if self.policy is None:
            beaten, control = np.isin(record.arms, record.state.standing.ruled_out), record.control
            return lambda eligible: race(settings, tally, overlap, eligible, beaten, control)
        if self.run is None or self.run.arms != len(record.arms):
            self.run = TalliedRun(self.policy, settings, record.arms)
        run, t = self.run, max(round(tally.count.sum()), 1)
        if settings.goal != EARN:
            run.set_tallies(*run.oriented(tally))
            return lambda eligible: run.probabilities(t, eligible)
        pending = np.array([float(arm.served - arm.closed) for arm in record.state.by_arm])
        tallies, ahead = run.oriented(overlap.like_for_like(tally)), _stretch(record, coming)

        def spread(eligible: np.ndarray) -> np.ndarray:
            run.set_tallies(*tallies)
            if (untried := run.untried(eligible)).any():
                return normalised(1.0 * untried)
            return run.spread(t + int(pending.sum()), eligible, pending, ahead)

        return spread

    def vector(
        self,
        record: Record,
        offered: tuple[bool, ...],
        holdout: bool,
        context: Context | None,
        coming: int,
    ) -> Vector:
        if len(self.vectors) > MOST_CACHED:
            self.vectors = {}
        settings, made = record.settings, record.state.served.decisions
        if (record.contextual or settings.batched) and not holdout:
            eligible = np.array(offered)
            if record.contextual:
                probabilities = self.probabilities(record, eligible, context)
            else:
                probabilities = self._of_batch(record, eligible)
            if (key := probabilities.tobytes()) not in self.vectors:
                self.vectors[key] = _stored(record, probabilities, 0.0, 0)
            return self.vectors[key]
        learned, start = _learned(record), time.monotonic()
        # Anything that enters the history, such as a new split, takes effect at once.
        standing = record.state.standing
        steering = standing.runner_up, len(standing.dropped), record.state.events
        known = self.vectors.get(kind := (offered, holdout, steering))
        if known and (settings.goal != EARN or made + coming <= known.lasts_until):
            minor = known.learned <= learned < NEWS * known.learned and start < known.fresh_until
            if minor or known.version == record.next_version:
                return known
        eligible = np.array(offered)
        probabilities = (
            normalised(1.0 * eligible)
            if holdout
            else self.probabilities(record, eligible, None, coming)
        )
        self.vectors[kind] = _stored(record, probabilities, start, made + _stretch(record, coming))
        return self.vectors[kind]

    def _of_batch(self, record: Record, eligible: np.ndarray) -> np.ndarray:
        """A batch's split is set at its first decision, and kept where every process finds it."""
        served, made = record.state.served, record.state.served.decisions
        if served.batch is None or served.batch.end <= made:
            end = record.settings.batch_end(made)
            shares = self.probabilities(record, np.array(record.offered()), None, end - made)
            served.batch = Batch(end, shares.tolist())
        offered = eligible * np.array(served.batch.split)
        return normalised(offered if offered.any() else 1.0 * eligible)

    def forget_if_undone(self, rollbacks: int) -> None:
        if rollbacks != self.rollbacks:
            self.vectors, self.rollbacks = {}, rollbacks


def _stretch(record: Record, coming: int) -> int:
    """How many decisions a split for earning is worked out over."""
    return int(max(coming, STRETCH * record.state.served.decisions, 2 * len(record.arms)))


def _learned(record: Record) -> int:
    return record.state.answers.accepted if record.closes_early else record.state.frontier.closed


def _ceilings(record: Record, eligible: np.ndarray) -> np.ndarray:
    """Each arm's largest share, in even shares. Neither novelty nor silence may earn traffic."""
    tally, overlap = record.learning.sums(record.settings.half_life)
    ceilings = np.where(tally.count < FORGOTTEN, 1.0, np.inf)
    if record.settings.leaves_out_silence:
        answering = overlap.answering(eligible)
        ceilings = np.where(answering < 1, answering, ceilings)
    return ceilings


def _stored(record: Record, probabilities: np.ndarray, start: float, lasts_until: int) -> Vector:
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
    return Vector(
        id, by_name, edges, record.next_version, _learned(record), fresh_until, lasts_until
    )
