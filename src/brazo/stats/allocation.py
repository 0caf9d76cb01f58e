"""How a design splits traffic. Arrays end in an axis of arms, and may start with one of runs."""

from typing import Any

import numpy as np
from scipy import special

from brazo.stats.design import Design
from brazo.stats.overlap import Overlap
from brazo.stats.statistics import of_arm
from brazo.stats.sums import Tally, ratio

FARTHEST = 3.2  # until an arm is beaten, it is taken to trail by no more standard errors than this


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


def constrained(design: Design, probabilities: np.ndarray, eligible: Any, control: Any) -> Any:
    """Softened, mixed with the floor, held under the cap, and with the control protected."""
    count = eligible.sum(axis=-1, keepdims=True)
    even, spread = eligible / count, design.spread_evenly(count)
    if design.softening:
        probabilities = normalised(eligible * probabilities ** (1 - design.softening))
    probabilities = (1 - spread) * probabilities + spread * even
    if design.cap < 1:
        top = probabilities.max(axis=-1, keepdims=True)
        kept = np.where(top > design.cap, ratio(design.cap - 1 / count, top - 1 / count), 1).clip(0)
        probabilities = kept * probabilities + (1 - kept) * even
    if design.protect_control and control is not None:
        own, wanted = probabilities[..., [control]], even[..., [control]]
        probabilities = probabilities * np.where(own < wanted, ratio(1 - wanted, 1 - own), 1)
        probabilities[..., [control]] = np.maximum(own, wanted)
    return probabilities


def block_counts(probabilities: np.ndarray, size: int, generator: np.random.Generator) -> Any:
    """Each arm's places in a block: its share, rounded up or down so that the mean is exact."""
    start = generator.random((*probabilities.shape[:-1], 1))
    edges = np.floor(size * normalised(probabilities).cumsum(axis=-1).round(12) + start)
    return np.diff(edges.clip(0, size), axis=-1, prepend=0).astype(np.int64)
