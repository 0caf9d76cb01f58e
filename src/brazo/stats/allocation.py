"""How a design splits traffic. Arrays end in an axis of arms, and may start with one of runs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from brazo.stats.design import Design
from brazo.stats.overlap import Overlap
from brazo.stats.statistics import of_arm
from brazo.stats.sums import Tally, ratio

FARTHEST = 3.2  # until an arm is beaten, it is taken to trail by no more standard errors than this
RUNNER_UP = 0.1  # its least share while a win is provisional, so that it can still contradict it
Chooser = Callable[[np.ndarray], np.ndarray]  # from the eligible arms to their probabilities


def normalised(weights: np.ndarray) -> np.ndarray:
    return ratio(weights, weights.sum(axis=-1, keepdims=True))


def race(
    design: Design, tally: Tally, overlap: Overlap, eligible: Any, beaten: Any, control: int | None
) -> np.ndarray:
    """The split that reaches a verdict soonest. `beaten` marks arms that are ruled out.

    A win needs the leader to beat every arm, so it goes to the challengers that are still close.
    The leader's weight is the root of the sum of their squares, which minimises the variance of
    its comparisons. Weights move smoothly, since a pair's information is concave in its shares.
    """
    z, arms = design.sign * overlap.z_scores(tally), np.arange(tally.count.shape[-1])
    # A trial with a control is a race between the other arms, for the right to face it.
    apart = arms == (control if design.looks and len(arms) > 2 else None)
    racing = eligible & ~apart
    rivals = racing[..., None, :] & (arms != arms[:, None])
    leads = np.where(racing, np.where(rivals, z, np.inf).min(axis=-1), -np.inf)
    leader = leads.argmax(axis=-1)
    is_leader, lead = arms == leader[..., None], of_arm(leads, leader).clip(0, FARTHEST)
    behind = (z * is_leader[..., None]).sum(axis=-2).clip(0, FARTHEST)
    # If a beaten arm leads, the world has changed since the verdict, and traffic follows it.
    beaten = np.where(of_arm(beaten, leader), behind >= FARTHEST, beaten)
    weights = np.exp(-design.focus * behind**2) * (racing & ~is_leader & ~beaten)
    balance = np.sqrt((weights**2).sum(axis=-1, keepdims=True))
    if apart.any():
        weights, balance = weights + apart * eligible * np.hypot(1, balance), np.ones(1)
        lead = of_arm(z[..., control], leader).clip(0, FARTHEST)
    balance = np.where(balance > 0, balance, 1.0)
    odds = np.minimum(special.ndtr(lead) / special.ndtr(-lead), design.lean)
    return normalised(np.where(is_leader, odds * balance, weights))


def split(
    design: Design,
    choose: Chooser,
    eligible: np.ndarray,
    ceilings: np.ndarray,
    control: int | None,
    runner_up: int | None = None,
) -> np.ndarray:
    """The probabilities to serve, in a store and in a plan: a policy's, within the design's limits.

    `ceilings` has each arm's largest share, in even shares.
    """
    count = eligible.sum(axis=-1, keepdims=True)
    even, spread = eligible / count, design.spread_evenly(count)
    probabilities = _under_ceilings(choose, eligible, ceilings / count)
    if design.softening:
        probabilities = normalised(eligible * probabilities ** (1 - design.softening))
    probabilities = (1 - spread) * probabilities + spread * even
    if design.cap < 1:
        top, cap = probabilities.max(axis=-1, keepdims=True), np.maximum(design.cap, 1 / count)
        kept = np.where(top > cap, ratio(cap - 1 / count, top - 1 / count), 1)
        probabilities = kept * probabilities + (1 - kept) * even
    if runner_up is not None:
        probabilities = _raised(probabilities, runner_up, np.minimum(even, RUNNER_UP))
    if design.protect_control and control is not None:
        own, wanted = probabilities[..., [control]], even[..., [control]]
        probabilities = probabilities * np.where(own < wanted, ratio(1 - wanted, 1 - own), 1)
        probabilities[..., [control]] = np.maximum(own, wanted)
    return normalised(probabilities)


def _under_ceilings(choose: Chooser, eligible: np.ndarray, most: np.ndarray) -> np.ndarray:
    """What an arm may not take goes to the others, as the policy would share it among them."""
    probabilities, free = choose(eligible), eligible
    while True:
        has_taker = (free & np.isinf(most)).any(axis=-1, keepdims=True)
        over = free & (probabilities > most) & has_taker
        if not over.any():
            return probabilities
        free = free & ~over
        held = np.where(eligible & ~free, most, 0.0)
        probabilities = held + (1 - held.sum(axis=-1, keepdims=True)) * choose(free)


def _raised(probabilities: np.ndarray, arm: int, least: np.ndarray) -> np.ndarray:
    """The arm gets its least share at the cost of the most played, so that every floor holds."""
    arms = np.arange(probabilities.shape[-1])
    lacking = (least - probabilities)[..., [arm]].clip(0)
    is_top = arms == probabilities.argmax(axis=-1, keepdims=True)
    return np.asarray(probabilities + lacking * (arms == arm) - lacking * is_top)


def block_counts(probabilities: np.ndarray, size: int, generator: np.random.Generator) -> Any:
    """Each arm's places in a block: its share, rounded up or down so that the mean is exact."""
    start = generator.random((*probabilities.shape[:-1], 1))
    edges = np.floor(size * normalised(probabilities).cumsum(axis=-1).round(12) + start)
    return np.diff(edges.clip(0, size), axis=-1, prepend=0).astype(np.int64)
