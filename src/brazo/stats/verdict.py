"""The one rule for naming a winner. Its arrays may have a first axis of runs or of looks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from brazo.stats.intervals import Intervals, anytime_differences, estimated
from brazo.stats.missing import missing_allowance
from brazo.stats.statistics import Statistics, of_arm

NO_WINNER = -1
MISSING, LATE, REPEATED = "missing", "late", "repeated"
Test = Callable[[Statistics, Any, bool, Any], Intervals]
# Arms that are added later share this part of the error rate that the first two had.
FOR_LATER_ARMS = 0.4


class Question(NamedTuple):
    binary: bool
    minimize: bool = False
    alpha: float = 0.05
    ignores_missing: bool = False  # whether a reward is known to go missing regardless of its value
    control: int | None = None
    margin: float | None = None
    strict: bool = False  # whether one arm's beating another has effects of its own
    tolerance: float = 0.0  # an arm is beaten, or worse than the control, only by more than this
    risks: np.ndarray | None = None  # by arm, in place of `risk`; a pair has the lesser of its two

    def risk(self, arms: int) -> float:
        """The chance that one end of one interval errs.

        Against a control there are K - 1 intervals, each with two ends. At most K arms can falsely
        beat a true best arm, so alpha / K bounds any false claim about the best. A winner must beat
        all the others too, and in simulation two tied arms are then the worst case.
        """
        if self.control is not None:
            return self.alpha / max(2 * (arms - 1), 2)
        return self.alpha / (max(arms, 2) if self.strict or self.margin else 2)

    def risks_by_arm(self, starters: int, arms: int) -> np.ndarray:
        """The mth arm to join gets 1 / (m (m + 1)) of what is kept for them, which sums to 1."""
        first, joined = self.risk(starters), np.arange(1, arms - starters + 1)
        later = self.alpha / 2 * FOR_LATER_ARMS / (joined * (joined + 1))
        return np.concatenate([np.full(min(starters, arms), first), np.minimum(later, first)])

    @property
    def sign(self) -> float:
        return -1.0 if self.minimize else 1.0


class Doubts(NamedTuple):
    """Other readings of the same decisions, in which a lead must also hold."""

    with_late: Statistics | None = None  # the rewards that came after the window count too
    due: Any = None  # by arm, how much its mean may yet gain from rewards that are still to come
    without_repeats: Statistics | None = None  # equal rewards with no event id were retries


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
    overturned: Any  # whether doubtful rewards undo the leader's lead over some rival
    not_better: np.ndarray  # the arms whose lead over the control is gone or undone
    not_worse: np.ndarray
    # For one run only: MISSING, LATE or REPEATED, if such rewards deny the leader its win.
    obstacle: str | None
    obstructed: np.ndarray  # the arms that it would beat but for them


class Guarded(NamedTuple):
    """What the guardrails say of each arm. Neither kind of arm can win."""

    harmful: np.ndarray
    suspected: Any = False  # it looks harmful, but doubtful rewards leave that unproved


class Lead(NamedTuple):
    """One arm against each arm, with higher being better."""

    plain: Intervals  # on the rewards that count
    least: np.ndarray  # the low end, once doubtful rewards have done their worst
    obstacles: dict[str, np.ndarray]  # the arms that it fails to beat for each of those causes
    overturned: np.ndarray  # where they take half of the lead that a win needs, and leave less


def lead_of(
    arm: Any, statistics: Statistics, question: Question, doubts: Doubts | None, test: Test
) -> Lead:
    sign = question.sign
    risk: Any = question.risk(statistics.tally.count.shape[-1])
    if question.risks is not None:
        risk = np.minimum(question.risks, question.risks[arm][..., None])

    def tested(reading: Statistics) -> Intervals:
        return test(reading, arm, question.binary, risk).oriented(sign)

    plain = reading = tested(statistics)
    (with_late, due, without_repeats), worst = doubts or Doubts(), {}
    if with_late:
        statistics, reading = with_late, tested(with_late)
    if statistics.missing.any():
        worst[MISSING] = (
            reading,
            missing_allowance(
                statistics, arm, reading.estimate, question.binary, sign, question.ignores_missing
            ),
        )
    if with_late:
        worst[LATE] = reading, (sign * (due - due[arm][..., None])).clip(0)
    if without_repeats:
        worst[REPEATED] = tested(without_repeats), np.zeros(1)
    least, obstacles, overturned = plain.low, {}, np.zeros(plain.low.shape, bool)
    for cause, (reading, allowance) in worst.items():
        estimate, low, _ = (part - allowance for part in reading)
        taken = plain.estimate - estimate > (plain.estimate - plain.low) / 2
        overturned |= (lost := taken & (estimate + low <= 0))
        least, obstacles[cause] = np.fmin(least, low), ~(low > 0) & (plain.low > 0) | lost
    return Lead(plain, least, obstacles, overturned)


def judge(
    statistics: Statistics,
    question: Question,
    active: Any = True,
    doubts: Doubts | None = None,
    test: Test = anytime_differences,
    guarded: Guarded | None = None,
) -> Verdict:
    """One arm beats another when their interval excludes 0, and would still do so if the missing
    rewards went against it, or under any of the `doubts`. It wins if it beats every `active` arm.

    An arm that is harmful to a guardrail leaves the race, if two others remain.
    """
    tally, sign, control = statistics.tally, question.sign, question.control
    active, arms = np.broadcast_to(active, tally.count.shape), np.arange(tally.count.shape[-1])
    offered = allowed = active
    if guarded is not None:
        safe = active & ~guarded.harmful
        active = np.where(safe.sum(axis=-1, keepdims=True) >= 2, safe, active)
        allowed = safe & np.logical_not(guarded.suspected)
    lead_for = partial(lead_of, statistics=statistics, question=question, doubts=doubts, test=test)
    means = np.where(active, np.where(tally.count > 0, sign * tally.mean, -1e300), -np.inf)
    leader = _find_leader(
        partial(_leads, statistics, question, test), means.argmax(axis=-1), active
    )
    lead = lead_for(leader)
    rivals = active & (arms != np.asarray(leader)[..., None])

    def named_if(holds: Any) -> Any:
        named = (holds | ~rivals).all(axis=-1) & rivals.any(axis=-1)
        return np.where(named & of_arm(allowed, leader)[..., 0], leader, NO_WINNER)[()]

    better = worse = not_better = not_worse = np.zeros(active.shape, bool)
    from_control = None
    if control is not None:
        base, others = lead_for(np.full_like(leader, control)[()]), offered & (arms != control)
        from_control = base.plain.oriented(sign)
        better, not_better = others & allowed & (base.plain.high < 0), base.plain.estimate > 0
        worse = others & (base.least > question.tolerance)
        not_worse = (base.plain.estimate < 0) | base.overturned
        if base.obstacles:
            for arm in np.unique(np.nonzero(better)[-1]):
                own = lead_for(np.full_like(leader, arm)[()])
                better[..., arm] &= own.least[..., control] > 0
                not_better[..., arm] |= own.overturned[..., control]
    obstacle, obstructed = None, np.zeros(active.shape, bool)
    if lead.obstacles and active.ndim == 1:
        would_win = (lead.plain.low > 0)[rivals].all() or lead.overturned[rivals].any()
        asked = rivals & (would_win | (arms == control))
        obstacle = next(
            (cause for cause, some in lead.obstacles.items() if some[asked].any()), None
        )
        obstructed = asked & lead.obstacles[obstacle] if obstacle else obstructed
    return Verdict(
        leader=leader,
        differences=lead.plain.oriented(sign),
        rivals=rivals,
        beaten=rivals & (lead.least > question.tolerance),
        winner=named_if(lead.least > 0),
        good_enough=named_if(bool(question.margin) & (lead.least > -(question.margin or 0))),
        from_control=from_control,
        better=better,
        worse=worse,
        overturned=(lead.overturned & rivals).any(axis=-1),
        not_better=not_better,
        not_worse=not_worse,
        obstacle=obstacle,
        obstructed=obstructed,
    )


def _leads(statistics: Statistics, question: Question, test: Test, arm: Any) -> np.ndarray:
    """One arm's estimated lead over each arm. Anytime intervals are costly, so it skips those."""
    if test is anytime_differences:
        leads = estimated(statistics, arm, statistics.comparisons.against(arm, False))
    else:
        risk = question.risk(statistics.tally.count.shape[-1])
        leads = test(statistics, arm, question.binary, risk).estimate
    return np.asarray(question.sign * np.nan_to_num(leads))


def _find_leader(leads: Callable[[Any], np.ndarray], arm: Any, active: np.ndarray) -> Any:
    """Plain means mislead under drift, so move on while some arm does better side by side."""
    tried: Any = False
    while True:
        ahead = leads(arm) * active
        tried = tried | (np.arange(ahead.shape[-1]) == np.asarray(arm)[..., None])
        rival = ahead.argmin(axis=-1)
        moves = (ahead.min(axis=-1) < 0) & ~of_arm(tried, rival)[..., 0]
        if not moves.any():
            return arm
        arm = np.where(moves, rival, arm)[()]
