"""The one rule for naming a winner. Its arrays may have a first axis of many runs."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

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
    control: int | None = None
    margin: float | None = None

    def risk(self, arms: int) -> float:
        """The chance that one end of one interval errs.

        A false winner must have beaten the true best arm, and at most K arms can do that falsely,
        so alpha / K will do. Against a control there are K - 1 intervals, each with two ends.
        """
        return self.alpha / max(arms if self.control is None else 2 * (arms - 1), 2)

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
    rivals: np.ndarray  # the other arms that are active
    beaten: np.ndarray  # those that it has beaten
    winner: Any
    good_enough: Any  # the leader, if it is within the margin of every arm, or NO_WINNER
    from_control: Intervals | None  # the control's mean less each arm's
    better: np.ndarray  # than the control
    worse: np.ndarray
    obstacle: str | None  # MISSING or LATE, if those rewards stand between the leader and a win


class Lead(NamedTuple):
    """One arm against each arm, with higher being better."""

    plain: Intervals  # on the rewards that count
    least: np.ndarray  # the low end, once missing and late rewards have done their worst
    obstacles: dict[str, np.ndarray]  # the arms that it fails to beat for each of those causes
    overturned: np.ndarray  # where they take half of the lead that a win needs, and leave less


def lead_of(
    arm: Any, statistics: Statistics, question: Question, late: Late | None, test: Test
) -> Lead:
    risk, sign = question.risk(statistics.tally.count.shape[-1]), question.sign
    plain = test(statistics, arm, question.binary, risk).oriented(sign)
    reading, allowances = plain, {}
    if late is not None:
        statistics = late.statistics
        reading = test(statistics, arm, question.binary, risk).oriented(sign)
    if statistics.missing.any():
        allowances[MISSING] = missing_allowance(
            statistics, arm, reading.estimate, question.binary, sign, question.ignores_missing
        )
    if late is not None:
        allowances[LATE] = (sign * (late.due - late.due[arm])).clip(0)
    least, obstacles, overturned = plain.low, {}, np.zeros(plain.low.shape, bool)
    for cause, allowance in allowances.items():
        estimate, low, _ = (part - allowance for part in reading)
        taken = plain.estimate - estimate > (plain.estimate - plain.low) / 2
        overturned |= (lost := taken & (estimate + low <= 0))
        least, obstacles[cause] = np.fmin(least, low), ~(low > 0) & (plain.low > 0) | lost
    return Lead(plain, least, obstacles, overturned)


def judge(
    statistics: Statistics,
    question: Question,
    active: Any = True,
    late: Late | None = None,
    test: Test = anytime_differences,
) -> Verdict:
    """One arm beats another when their interval excludes 0, and would still do so if the missing
    rewards went against it, or if the late ones counted. It wins if it beats every `active` arm.
    """
    tally, sign, control = statistics.tally, question.sign, question.control
    active, arms = np.broadcast_to(active, tally.count.shape), np.arange(tally.count.shape[-1])
    lead_for = partial(lead_of, statistics=statistics, question=question, late=late, test=test)
    means = np.where(active, np.where(tally.count > 0, sign * tally.mean, -1e300), -np.inf)
    leader, lead = _find_leader(lead_for, means.argmax(axis=-1), active)
    rivals = active & (arms != np.asarray(leader)[..., None])

    def named_if(holds: Any) -> Any:
        return np.where((holds | ~rivals).all(axis=-1) & rivals.any(axis=-1), leader, NO_WINNER)[()]

    better = worse = np.zeros(active.shape, bool)
    from_control = None
    if control is not None:
        base, others = lead_for(np.full_like(leader, control)[()]), active & (arms != control)
        from_control = base.plain.oriented(sign)
        better, worse = others & (base.plain.high < 0), others & (base.least > 0)
        for arm in np.flatnonzero(better) if base.obstacles else ():
            better[arm] = lead_for(arm).least[control] > 0
    would_win = lead.obstacles and (
        (lead.plain.low > 0)[rivals].all() or lead.overturned[rivals].any()
    )
    causes = (cause for cause, arms in lead.obstacles.items() if would_win and arms[rivals].any())
    return Verdict(
        leader=leader,
        differences=lead.plain.oriented(sign),
        rivals=rivals,
        beaten=rivals & (lead.least > 0),
        winner=named_if(lead.least > 0),
        good_enough=named_if(bool(question.margin) & (lead.least > -(question.margin or 0))),
        from_control=from_control,
        better=better,
        worse=worse,
        obstacle=next(causes, None),
    )


def _find_leader(lead_for: Callable[[Any], Lead], arm: Any, active: np.ndarray) -> tuple[Any, Lead]:
    """Plain means mislead under drift, so move on while some arm does better side by side."""
    tried: Any = False
    while True:
        lead = lead_for(arm)
        ahead = np.nan_to_num(lead.plain.estimate) * active
        tried = tried | (np.arange(ahead.shape[-1]) == np.asarray(arm)[..., None])
        rival = ahead.argmin(axis=-1)
        moves = (ahead.min(axis=-1) < 0) & ~of_arm(tried, rival)[..., 0]
        if not moves.any():
            return arm, lead
        arm = np.where(moves, rival, arm)[()]
