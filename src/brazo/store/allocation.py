"""The probabilities that an experiment serves. They are stored first and then drawn from."""

import json
import time
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from brazo.agent.tallied import FORGOTTEN, TalliedRun
from brazo.context.encoder import Context
from brazo.policies.machinery.base import Policy
from brazo.stats.allocation import constrained, normalised, race
from brazo.stats.design import EARN, EVEN
from brazo.store.contextual import ContextModel
from brazo.store.record import Record
from brazo.store.rollout import chosen_split

# Probabilities follow each change in the data, unless it is under 1% and comes within this many
# times the cost of computing them.
PATIENCE, NEWS = 20, 1.01
MOST_CACHED = 1000
STRETCH = 0.1  # of the decisions so far; arms must overlap in time to be compared like for like
Chooser = Callable[[np.ndarray], np.ndarray]  # from the eligible arms to their probabilities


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
        settings, counts = record.settings, record.counts
        if "dropped" in counts:
            eligible = _without(eligible, np.isin(range(len(eligible)), counts["dropped"]))
        if "harmed" in counts:
            eligible = _without(eligible, record.harmful())
        if (split := chosen_split(record)) is not None:
            return normalised(split * eligible)
        if counts["decisions"] < settings.burn_in or settings.policy == EVEN:
            return normalised(1.0 * eligible)
        if record.contextual:
            choose = self.context_model.chooser(record, context)
        else:
            choose = self._chooser(record, coming)
        if self.ceilings[0] != (state := (record.next_version, self.rollbacks, eligible.tobytes())):
            self.ceilings = state, _ceilings(record, eligible)
        wanted = _limited(choose, eligible, self.ceilings[1])
        return np.asarray(constrained(settings, wanted, eligible, record.question.control))

    def _chooser(self, record: Record, coming: int) -> Chooser:
        settings, counts = record.settings, record.counts
        tally, overlap = record.learning.sums(settings.half_life)
        if self.policy is None and tally.count.max() < FORGOTTEN:
            return lambda eligible: normalised(1.0 * eligible)
        if self.policy is None:
            beaten = np.isin(range(len(record.arms)), counts.get("beaten", []))
            control = record.question.control
            return lambda eligible: race(settings, tally, overlap, eligible, beaten, control)
        if self.run is None or self.run.arms != len(record.arms):
            self.run = TalliedRun(self.policy, settings, record.arms)
        run, t = self.run, max(round(tally.count.sum()), 1)
        if settings.goal != EARN:
            run.set_tallies(*run.oriented(tally))
            return lambda eligible: run.probabilities(t, eligible)
        closed = record.evidence.statistics
        pending = np.array(counts["served"]) - closed.tally.count - closed.missing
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
        settings, made = record.settings, record.counts["decisions"]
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
        known = self.vectors.get(kind := (offered, holdout, record.counts.get("events")))
        if known and "harmed" in record.counts:
            known = known if known.version == record.next_version else None
        if known and (settings.goal != EARN or made + coming <= known.lasts_until):
            minor = known.learned <= learned < NEWS * known.learned and start < known.fresh_until
            if minor or known.version == record.next_version:
                return known
        eligible = np.array(offered)
        probabilities = (
            normalised(1.0 * _without(eligible, record.harmful()))
            if holdout
            else self.probabilities(record, eligible, None, coming)
        )
        self.vectors[kind] = _stored(record, probabilities, start, made + _stretch(record, coming))
        return self.vectors[kind]

    def _of_batch(self, record: Record, eligible: np.ndarray) -> np.ndarray:
        """A batch's split is set at its first decision, and kept where every process finds it."""
        counts, made = record.counts, record.counts["decisions"]
        if counts.get("batch", {"end": 0})["end"] <= made:
            end = record.settings.batch_end(made)
            split = self.probabilities(record, record.active(), None, end - made)
            counts["batch"] = {"end": end, "split": split.tolist()}
        offered = eligible * np.array(counts["batch"]["split"])
        return normalised(offered if offered.any() else 1.0 * eligible)

    def forget_if_undone(self, rollbacks: int) -> None:
        if rollbacks != self.rollbacks:
            self.vectors, self.rollbacks = {}, rollbacks


def _without(eligible: np.ndarray, unwanted: np.ndarray) -> np.ndarray:
    return kept if (kept := eligible & ~unwanted).any() else eligible


def _stretch(record: Record, coming: int) -> int:
    """How many decisions a split for earning is worked out over."""
    return int(max(coming, STRETCH * record.counts["decisions"], 2 * len(record.arms)))


def _learned(record: Record) -> int:
    return int(record.counts["rewards" if record.closes_early else "closed"])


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
