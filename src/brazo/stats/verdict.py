"""The one rule for naming a winner. Its arrays may have a first axis of many runs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from brazo.stats.boundary import one_sided_risk
from brazo.stats.intervals import Intervals, anytime_differences
from brazo.stats.missing import missing_allowance
from brazo.stats.statistics import Statistics, of_arm

NO_WINNER = -1
MISSING, LATE = "missing", "late"
Test = Callable[[Statistics, Any, bool, float], Intervals]


class Question(NamedTuple):
    binary: bool
    minimize: bool = False
    alpha: float = 0.05
    ignores_missing: bool = False  # whether a reward is known to go missing regardless of its value

    @property
    def sign(self) -> float:
        return -1.0 if self.minimize else 1.0


class Late(NamedTuple):
    """The same decisions, with the rewards that came after the window counted too."""

    statistics: Statistics
    due: Any  # by arm, how much its mean may yet gain from rewards that are still to come


class Verdict(NamedTuple):
    leader: Any
    differences: Intervals  # the leader's mean less each arm's
    beaten: np.ndarray  # the arms that it has beaten, on the rewards that count
    winner: Any
    obstacle: str | None = (
        None  # MISSING or LATE, if those rewards stand between the leader and a win
    )
    overturned: bool = (
        False  # whether they take away half of the lead that a win needs, and leave less
    )


def judge(
    statistics: Statistics,
    question: Question,
    active: Any = True,
    late: Late | None = None,
    test: Test = anytime_differences,
) -> Verdict:
    """An arm wins when its interval against every other `active` arm excludes 0, and would still
    do so if the missing rewards went against it, or if the late ones counted.
    """
    tally, sign = statistics.tally, question.sign
    arms = tally.count.shape[-1]
    risk, active = one_sided_risk(question.alpha, arms), np.broadcast_to(active, tally.count.shape)

    def differences(arm: Any, source: Statistics = statistics) -> Intervals:
        found = test(source, arm, question.binary, risk)
        return found._replace(estimate=np.where(active, found.estimate, np.nan))

    means = np.where(active, np.where(tally.count > 0, sign * tally.mean, -1e300), -np.inf)
    leader, lead = _find_leader(differences, means.argmax(axis=-1), sign)
    rivals = active & (np.arange(arms) != np.asarray(leader)[..., None])
    beaten = rivals & (lead.oriented(sign).low > 0)
    wins = (beaten == rivals).all(axis=-1) & rivals.any(axis=-1)
    verdict = Verdict(leader, lead, beaten, np.where(wins, leader, NO_WINNER)[()])
    return _doubted(verdict, rivals, late or Late(statistics, None), question, differences)


def _doubted(
    verdict: Verdict, rivals: np.ndarray, late: Late, question: Question, differences: Any
) -> Verdict:
    """The verdict, less a win that the missing or late rewards could reverse."""
    statistics, due = late
    if due is None and not statistics.missing.any():
        return verdict
    leader, sign = verdict.leader, question.sign
    reading, allowances = differences(leader, statistics).oriented(sign), {}
    if statistics.missing.any():
        allowances[MISSING] = missing_allowance(
            statistics, leader, reading.estimate, question.binary, sign, question.ignores_missing
        )
    if due is not None:
        allowances[LATE] = (sign * (due - due[leader])).clip(0)
    plain = verdict.differences.oriented(sign)
    for obstacle, allowance in allowances.items():
        estimate, low, _ = (part - allowance for part in reading)
        if not (low[rivals] > 0).all():
            half = (plain.estimate - plain.low) / 2  # of the lead that a win needs
            overturned = (estimate + low <= 0) & (plain.estimate - estimate > half)
            if verdict.winner != NO_WINNER or overturned[rivals].any():
                return verdict._replace(
                    winner=NO_WINNER, obstacle=obstacle, overturned=overturned[rivals].any()
                )
    return verdict


def _find_leader(
    differences: Callable[[Any], Intervals], arm: Any, sign: float
) -> tuple[Any, Intervals]:
    """Plain means mislead under drift, so move on while some arm does better side by side."""
    tried: Any = False
    while True:
        lead = differences(arm)
        ahead = np.nan_to_num(sign * lead.estimate)
        tried = tried | (np.arange(ahead.shape[-1]) == np.asarray(arm)[..., None])
        rival = ahead.argmin(axis=-1)
        moves = (ahead.min(axis=-1) < 0) & ~of_arm(tried, rival)[..., 0]
        if not moves.any():
            return arm, lead
        arm = np.where(moves, rival, arm)[()]
