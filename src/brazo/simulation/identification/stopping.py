"""Chernoff's stopping rule: stop when the leader beats every rival by a likelihood-ratio test."""

import math

from scipy.special import lambertw

from brazo._base.checks import number
from brazo.policies.machinery.base import Policy, Setting
from brazo.theory.allocation import separation
lazy from brazo.engine import Arm, Now, Run


def _inverse(y: float) -> float:
    """The u >= 1 with u - ln u = y."""
    return float(-lambertw(-math.exp(-y), -1).real)


def _calibration(x: float) -> float:
    """C_exp in Kaufmann and Koolen (2021), Theorem 7."""
    y = (_inverse(1 + x) + math.log(math.pi**2 / 3)) / 2
    knee = 1 / math.log(1.5)
    if y < knee - math.log(knee):
        return 3 * (y - math.log(math.log(1.5)))
    return 2 * _inverse(y) * math.exp(1 / _inverse(y))


class FixedConfidence(Policy):
    """Names a wrong arm with probability at most `delta`, however the arms are sampled.

    The threshold is ln(2 t (K - 1) / delta) on Bernoulli arms (Garivier and Kaufmann, 2016,
    Theorem 10), and that of Kaufmann and Koolen (2021) in the other families. With `heuristic` it
    is ln((ln t + 1) / delta), which stops sooner and has no proof.
    """

    families = ("bernoulli", "gaussian", "poisson", "exponential")
    delta: float = 0.05
    heuristic: bool = False

    def check(self) -> None:
        number("delta", self.delta, 1e-100, 0.5)

    def bind(self, setting: Setting) -> None:
        self.log_risk = math.log(max(len(setting.arms) - 1, 1) / self.delta)
        self.constant = 2 * _calibration(self.log_risk / 2)

    def threshold(self, t: int) -> float:
        if self.heuristic:
            return math.log((math.log(t) + 1) / self.delta)
        if self.family.binary:
            return math.log(2 * t) + self.log_risk
        return 6 * math.log(math.log(max(t / 2, 1.0)) + 1) + self.constant

    def evidence(self, leader: Arm, rival: Arm) -> float:
        """The log-likelihood ratio against the rival being at least as good."""
        if not leader.mean > rival.mean:
            return 0.0
        ours, theirs = self.family.information(leader), self.family.information(rival)
        lead, lag = separation(self.family, leader.mean, rival.mean, ours, theirs)
        return ours * lead + theirs * lag

    def leader(self, run: Run) -> Arm:
        best = run.arm(0)
        for k in range(1, run.arms):
            best = run.arm(k) if run.arm(k).mean > best.mean else best
        return best

    def conclude(self, run: Run, now: Now) -> int:
        leader, threshold = self.leader(run), self.threshold(now.t)
        for k in range(run.arms):
            if k != leader.number and self.evidence(leader, run.arm(k)) <= threshold:
                return -1
        return leader.number
