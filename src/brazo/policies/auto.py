from __future__ import annotations

import math
from typing import TYPE_CHECKING

from brazo.compiler.unchecked import log_positive
from brazo.engine import Arm
from brazo.policies.contextual_auto import ContextualAuto
from brazo.policies.machinery.base import Policy, Setting
from brazo.policies.machinery.population import population_prior

if TYPE_CHECKING:
    from brazo.engine import Now, Run

PRIOR_COUNT = 2.0  # made-up wins and losses, or Poisson events, that each arm starts with
PATIENCE = 8.0  # exploring an arm starts to pay when this many times its pulls remain
LOOKAHEAD = 3.0  # with no horizon, expect this many times the rounds so far still to come


class Auto(Policy):
    """Plays the top upper bound on an arm's posterior mean, at a level set by the time left.

    The bound is the q with n KL(mean, q) = L (1 - 2 / (4 + L)), where L = ln(1 + left / (8 n)).
    That is Lai's (1987) approximation to the finite-horizon Gittins index, with constants
    tuned by simulation. The prior is learned from all the arms, so of many arms it need not try
    each. A pull whose reward is still out counts in n, which spreads a batch over the arms in
    doubt. With `anytime` it ignores the horizon. It has no proven regret bound.
    Where requests have features, it uses them (see ContextualAuto) unless `context` is false.

    Examples
    --------
    >>> policy = bz.policies.Auto()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    4
    """

    name = "auto"
    use = "The default: the least regret, in every family and at any scale."
    counts_pending = True
    anytime: bool = False
    context: bool = True

    def with_context(self) -> Policy:
        replaceable = self.context and type(self) is Auto  # a subclass has a formula of its own
        return ContextualAuto(anytime=self.anytime) if replaceable else self

    def bind(self, setting: Setting) -> None:
        family, self.sees_horizon = setting.family, not self.anytime
        self.tries_each_arm = family.name == "unknown"  # its noise is learned from each arm
        self.context = True  # it plays no part from here on, so both values compile alike
        if family.prior_a:
            losses = PRIOR_COUNT if family.binary else None
            self.family = family.with_prior(alpha=PRIOR_COUNT, beta=losses)[0]

    def survey(self, run: Run, now: Now) -> tuple[float, float, float]:
        known = self.sees_horizon and now.horizon < math.inf
        left = now.horizon - now.t if known else LOOKAHEAD * (now.t + now.arms)
        centre, strength = population_prior(self.family, run)
        return centre, strength, left

    def score(self, arm: Arm) -> float:
        centre, strength, left = arm.shared
        pulls, total = arm.pulls + strength, arm.total + strength * centre
        pooled = Arm(arm.number, pulls, total, arm.mean, arm.variance, arm.peers, 0.0, arm.shared)
        mean, information = self.family.centre(self.family.posterior(pooled))
        known = max(pulls + 2 * PRIOR_COUNT * self.family.binary, 0.5)
        n = known + arm.pending
        level = log_positive(1 + left / (PATIENCE * n))
        budget = level * (2 + level) * known / ((4 + level) * n * information)
        index = mean + _reach(self.family.variance_at(mean), budget)
        return index if (pulls > 0) | self.family.binary else 1e300 / (1 + arm.pending)


def _reach(variance: tuple[float, float, float], budget: float) -> float:
    """The x with KL(mean, mean + x) = budget, from KL = x^2 / (2 V(mean + 2 x / 3))."""
    lean, square = 2 / 3 * variance[1] * budget, 2 * variance[0] * budget
    root = math.sqrt(max(lean * lean + square * (1 - 8 / 9 * variance[2] * budget), 0.0))
    return square / max(root - lean, 1e-3 * root + 1e-300)
