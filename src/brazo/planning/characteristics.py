"""A design's operating characteristics: under the planned means, under the null, and with drift."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from brazo.planning.calibration import all_equal, two_tied, usual_drift
from brazo.planning.rehearsal import Rehearsal, Rehearsed
from brazo.planning.stage import Stage
from brazo.stats.design import Design
from brazo.stats.verdict import NO_WINNER


@dataclass
class Candidate:
    name: str
    design: Design
    runs: int
    measures: dict[str, tuple[float, float]]  # each with its Monte Carlo standard error
    arm_sizes: list[float]
    stopping: list[float]  # the share of runs that have their answer at each look, and
    null_stopping: list[float]  # the same where all arms are equal
    drift: float  # that of the measures whose names end in "with_drift"
    size_needed: int | None

    @property
    def horizon(self) -> int:
        return self.design.horizon or 0

    def __getitem__(self, measure: str) -> float:
        return self.measures[measure][0]


def _gaps(planned: Rehearsal) -> np.ndarray:
    means = planned.design.sign * planned.scenario.payouts.means
    gaps = means.max() - means
    return np.where(gaps > 1e-12 * abs(means).max(), gaps, 0.0)


def succeeded(planned: Rehearsal, runs: Rehearsed) -> np.ndarray:
    """Whether a best arm was found better than the control or, failing a control, was named."""
    best, control = _gaps(planned) == 0, planned.design.question(planned.arms).control
    if control is not None and not best[control]:
        return np.asarray(runs.better[:, best].any(axis=1))
    return np.asarray((runs.winner != NO_WINNER) & best[runs.winner] & (best.sum() == 1))


def _erred(runs: Rehearsed, tied: Any) -> np.ndarray:
    """Whether any claim was false, given which arms are level with the control."""
    return np.asarray((runs.winner != NO_WINNER) | ((runs.better | runs.worse) & tied).any(axis=1))


def _estimate(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1) / math.sqrt(len(values)))


def characteristics(
    name: str, planned: Rehearsal, null: str, needed: int | None, stage: Stage
) -> Candidate:
    design, arms, scenario = planned.design, planned.arms, planned.scenario
    payouts, control, horizon = scenario.payouts, design.question(arms).control, design.horizon or 0
    equal, drift = all_equal(design, arms, payouts), scenario.drift or usual_drift(payouts)
    pair = [arm for arm in range(len(arms)) if arm != control][:2]
    worlds = [(payouts, scenario.drift), (equal, scenario.drift), (payouts, drift), (equal, drift)]
    worlds += [(two_tied(design, equal, pair), 0.0)] * (len(arms) > 2)
    usual, level, drifting, level_drifting, *tied = stage.rehearse(
        [replace(planned, scenario=scenario._replace(payouts=p, drift=d)) for p, d in worlds]
    )
    gaps, means, rounds = (
        _gaps(planned),
        payouts.means + scenario.drift / 2,
        usual.pulls.sum(axis=1),
    )
    # After an early stop, the rest go to the winner, or else to the control or the leader.
    chosen = np.where(
        usual.better.any(axis=1),
        np.where(usual.better, design.sign * usual.means, -np.inf).argmax(axis=1),
        (design.sign * usual.means).argmax(axis=1) if control is None else control,
    )
    chosen = np.where(usual.winner == NO_WINNER, chosen, usual.winner)
    best, runner_up = gaps.argsort(kind="stable")[:2]
    rival = runner_up if control in (None, best) else control
    errors = [_erred(level, True), *(_erred(runs, False) for runs in tied)]
    worst = max(errors, key=np.mean)
    measures = {
        "power": succeeded(planned, usual),
        "false_winner_rate": worst if null == "any" else errors[0],
        "false_winner_rate_equal": errors[0],
        "false_winner_rate_any": worst,
        "power_with_drift": succeeded(planned, drifting),
        "false_winner_rate_with_drift": _erred(level_drifting, True),
        "rounds": rounds,
        "null_rounds": level.pulls.sum(axis=1),
        "reward": usual.pulls @ means + (horizon - rounds) * means[chosen],
        "mean_reward": usual.pulls @ means / rounds,
        "share_on_best": usual.pulls[:, gaps == 0].sum(axis=1) / rounds,
        "bias": usual.means[:, best] - usual.means[:, rival] - (means[best] - means[rival]),
    }
    return Candidate(
        name=name,
        design=design,
        runs=planned.runs,
        measures={key: _estimate(1.0 * values) for key, values in measures.items()},
        arm_sizes=usual.pulls.mean(axis=0).tolist(),
        stopping=[float((usual.decided_at == size).mean()) for size in design.looks],
        null_stopping=[float((level.decided_at == size).mean()) for size in design.looks],
        drift=drift,
        size_needed=needed,
    )
