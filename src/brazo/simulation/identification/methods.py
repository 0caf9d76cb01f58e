"""Rules for which arm to draw next."""

import math

import numpy as np

from brazo.policies.machinery.base import Policy, Setting, favour_top
from brazo.simulation.identification.stopping import FixedConfidence
from brazo.theory.allocation import optimal_shares
lazy from brazo.engine import Now, Random, Run


class TrackAndStop(FixedConfidence):
    """Draws the arm furthest behind its optimal share, as if the means so far were true.

    Garivier and Kaufmann (2016), with D-tracking: an arm below sqrt(t) - K / 2 draws comes first.
    It meets the lower bound as delta shrinks. Shares are solved anew each time t grows by 2%.
    """

    name = "track-and-stop"

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        arms = len(setting.arms)
        self.memory = {"shares": arms, "means": arms, "scales": arms, "solve_at": ()}

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        arms, memory = run.arms, run.memory
        shares, means, scales = memory.shares, memory.means, memory.scales
        if now.t >= memory.solve_at:
            memory.solve_at, top, leaders = 1.02 * now.t, self.leader(run).mean, 0
            for k in range(arms):
                arm = run.arm(k)
                means[k], scales[k] = arm.mean, self.family.information(arm) / arm.pulls
                shares[k] = arm.mean == top
                leaders += arm.mean == top
            if leaders == 1:
                optimal_shares(self.family, means, scales, shares)
        total = shares.sum()
        for k in range(arms):
            pulls = run.arm(k).pulls
            starved = pulls < math.sqrt(now.t) - arms / 2
            share = shares[k] / total if 0 < total < math.inf else 0.0
            weights[k] = (2 if starved else share) * now.t - pulls
        favour_top(weights)


class TopTwoThompson(FixedConfidence):
    """Draws Thompson sampling's choice half the time, and else its closest challenger.

    Russo (2016), with the challenger of Shang, de Heide, Ménard, Kaufmann and Valko (2020): the
    arm with the least evidence against it.
    """

    name = "top-two-thompson"

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        for k in range(run.arms):
            weights[k] = self.family.sample(self.family.posterior(run.arm(k)), rng)
        leader = run.arm(int(weights.argmax()))
        for k in range(run.arms):
            weights[k] = -math.inf if k == leader.number else -self.evidence(leader, run.arm(k))
        favour_top(weights)
        weights[leader.number] = weights.sum()


class SuccessiveElimination(FixedConfidence):
    """Draws the remaining arms in turn, and drops one once the leader beats it by the test.

    Even-Dar, Mannor and Mansour (2006), with the likelihood-ratio test for their intervals.
    """

    name = "successive-elimination"

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        self.memory = {"dropped": len(setting.arms)}

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        for k in range(run.arms):
            weights[k] = -math.inf if run.memory.dropped[k] else -run.arm(k).pulls
        favour_top(weights)

    def conclude(self, run: Run, now: Now) -> int:
        dropped, threshold = run.memory.dropped, self.threshold(now.t)
        leader = run.arm(int(dropped.argmin()))
        for k in range(run.arms):
            leader = run.arm(k) if not dropped[k] and run.arm(k).mean > leader.mean else leader
        for k in range(run.arms):
            dropped[k] = dropped[k] or self.evidence(leader, run.arm(k)) > threshold
        return leader.number if dropped.sum() == run.arms - 1 else -1


class LUCB(FixedConfidence):
    """Draws in turn the leader and the rival with the top upper confidence bound.

    Kalyanakrishnan, Tewari, Auer and Stone (2012), with the KL bounds of Kaufmann and
    Kalyanakrishnan (2013), and the likelihood-ratio test for their stopping rule.
    """

    name = "lucb"

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        family, leader, level = self.family, self.leader(run).number, self.threshold(now.t)
        for k in range(run.arms):
            arm = run.arm(k)
            bound = family.upper(family.anchor(arm.mean), level / family.information(arm))
            weights[k] = bound if k != leader else math.inf if now.t % 2 else -math.inf
        favour_top(weights)


class SequentialHalving(Policy):
    """Splits the budget over log2 K stages, and drops the worse half of the arms after each.

    Karnin, Koren and Somekh (2013), except that means keep the earlier stages' draws.
    """

    name = "sequential-halving"

    def bind(self, setting: Setting) -> None:
        self.stages = max(1, math.ceil(math.log2(len(setting.arms))))
        self.memory = {"dropped": len(setting.arms), "luck": len(setting.arms), "stage": ()}

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        for k in range(run.arms):
            run.memory.luck[k] = run.memory.luck[k] or rng.uniform()
            weights[k] = -math.inf if run.memory.dropped[k] else -run.arm(k).pulls
        favour_top(weights)

    def conclude(self, run: Run, now: Now) -> int:
        dropped, luck = run.memory.dropped, run.memory.luck
        while (
            run.memory.stage < self.stages
            and now.t * self.stages >= (run.memory.stage + 1) * now.horizon
        ):
            run.memory.stage += 1
            for _ in range(int(run.arms - dropped.sum()) // 2):
                worst, lowest = 0, (math.inf, math.inf)
                for k in range(run.arms):
                    if not dropped[k] and (run.arm(k).mean, luck[k]) < lowest:
                        worst, lowest = k, (run.arm(k).mean, luck[k])
                dropped[worst] = 1.0
        return int(dropped.argmin()) if run.memory.stage == self.stages else -1
