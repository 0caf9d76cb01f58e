"""Sets a trial's thresholds by simulation, so that its error rate holds at any common rate.

The thresholds keep the shape of a spending function, and are all multiplied by one factor. It is
the largest that any null scenario needs.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from brazo.planning.outcomes import Payouts
from brazo.planning.rehearsal import Rehearsal, Rehearsed, Scenario
from brazo.planning.stage import Stage
from brazo.stats import spending
from brazo.stats.design import EVEN, THRESHOLDS, Design

RARE_EVENTS = (2, 6, 20)  # in an arm; these common rates are tried at both ends of the scale
MANY_EVENTS = 2000  # from which the common rate makes no difference
FAR = 3.0  # standard deviations
SCREENING = 8  # every scenario first gets this fraction of the runs, and
REFINED = 2  # so many of the worst then get them all
WINNER, BETTER, WORSE = range(3)


class Null(NamedTuple):
    scenario: Scenario
    claims: tuple[int, ...]  # the kinds that are false in it


def all_equal(design: Design, arms: list[str], payouts: Payouts) -> Payouts:
    """Each arm keeps its shape, and gets the mean of the control or of the first arm."""
    base = design.question(arms).control or 0
    return payouts.with_means(np.full(len(arms), payouts.means[base]))


def two_tied(design: Design, equal: Payouts, pair: list[int]) -> Payouts:
    """With every other arm far worse."""
    means = equal.means - design.sign * FAR * equal.spreads.max()
    means[pair] = equal.means[pair]
    return equal.with_means(means.clip(0, 1) if design.binary else means)


def usual_drift(payouts: Payouts) -> float:
    """Half a standard deviation, and for rates no further than there is room for."""
    drift, means = float(payouts.spreads.mean() / 2), payouts.means
    if payouts.kind != "binary":
        return drift
    up, down = 1 - means.max(), means.min()
    return float(min(drift, up, means.max()) if up >= down else -min(drift, down, 1 - means.min()))


def nulls(planned: Rehearsal, null: str) -> list[Null]:
    design, arms, (payouts, drift, delay) = planned.design, planned.arms, planned.scenario
    equal, control = all_equal(design, arms, payouts), design.question(arms).control
    worlds = [(equal, 0.0)]
    if not _large(design, equal):
        worlds += [(equal, each) for each in {usual_drift(equal), drift} if each]
        rare = [events * len(arms) / (design.horizon or 0) for events in RARE_EVENTS]
        rates = [0.5, *(r for rate in rare if rate < 0.4 for r in (rate, 1 - rate))]
        worlds += [(equal.with_means(np.full(len(arms), r)), 0.0) for r in rates if design.binary]
    found = [Null(Scenario(world, d, delay), (WINNER, BETTER, WORSE)) for world, d in worlds]
    if null == "any" and len(arms) > 2:
        others = [arm for arm in range(len(arms)) if arm != control]
        pairs = [
            (others[:2], (WINNER,)),
            *[([control or 0, others[0]], (BETTER,))] * (control is not None),
        ]
        found += [
            Null(Scenario(two_tied(design, world, pair), 0.0, delay), claims)
            for world, drifts in worlds
            for pair, claims in pairs
            if not drifts
        ]
    return found


def _large(design: Design, equal: Payouts) -> bool:
    rate = equal.weights[equal.values != 0].sum() / equal.values.shape[1]
    rarer = min(rate, 1 - rate) if design.binary else rate
    return bool(rarer * (design.horizon or 0) / equal.values.shape[1] >= MANY_EVENTS)


def calibrated(planned: Rehearsal, boundary: str, null: str, stage: Stage) -> Design:
    """The planned design, with its thresholds."""
    design, arms = planned.design, planned.arms
    shape = spending.thresholds(
        boundary, np.divide(design.looks, design.looks[-1]).tolist(), design.alpha / 2
    )
    nominal = replace(design, **dict.fromkeys(THRESHOLDS, shape.tolist()))
    if design.policy == EVEN and len(arms) == 2 and _large(design, planned.scenario.payouts):
        return nominal
    # The error rates must hold even if the trial is not stopped when it could be.
    unstopped = replace(nominal, futility=0.0, stop_on_verdict=False)

    def factors(chosen: list[Null], runs: int, purpose: int, safety: float) -> np.ndarray:
        wanted = [
            replace(
                planned,
                design=unstopped,
                scenario=each.scenario,
                runs=runs,
                seed=(*planned.seed, purpose, k),
                judged=design.drop,
            )
            for k, each in enumerate(chosen)
        ]
        found = zip(stage.rehearse(wanted), chosen, strict=True)
        return np.array(
            [_factors(runs, each.claims, shape, design, safety) for runs, each in found]
        )

    chosen, needed = nulls(planned, null), [WINNER, *(BETTER, WORSE) * bool(design.control)]
    if len(chosen) > REFINED:
        rough = factors(chosen, planned.runs // SCREENING, 0, 0.0)
        chosen = [chosen[k] for k in np.unique(rough[:, needed].argsort(axis=0)[-REFINED:])]
    largest = factors(chosen, planned.runs, 1, 1.0).max(axis=0)
    found: dict[str, Any] = {
        THRESHOLDS[claim]: _rounded_up(shape * largest[claim]) for claim in needed
    }
    return replace(design, **found)


def _factors(
    runs: Rehearsed, claims: tuple[int, ...], shape: np.ndarray, design: Design, safety: float
) -> np.ndarray:
    """For each kind of claim. `safety` is a margin, in Monte Carlo standard errors."""
    highest, found = (runs.z_scores / shape[:, None]).max(axis=1), np.zeros(3)
    for claim in claims:
        risk = design.alpha if claim == WINNER else design.alpha / 2
        risk -= safety * (risk / len(highest)) ** 0.5
        found[claim] = np.quantile(highest[:, claim], 1 - max(risk, 0), method="higher")
    return found


def _rounded_up(thresholds: np.ndarray) -> list[float]:
    return list(((np.floor(1000 * thresholds) + 1) / 1000).tolist())
