import math

from brazo.compiler.unchecked import log_positive
from brazo.engine import Arm
from brazo.policies.contextual_auto import ContextualAuto
from brazo.policies.machinery.base import Policy, Setting
from brazo.policies.machinery.population import population_prior
from brazo.rewards.unknown import CONSTANT
lazy from brazo.engine import Now, Run

PRIOR_WINS, PRIOR_LOSSES, PRIOR_EVENTS = (
    0.2,
    0.6,
    0.6,
)  # what an arm starts with, beside the others'
# Exploring an arm starts to pay when this many times its pulls remain, for rates and for amounts.
# That doubles with so many arms, since each is then less likely to be the one that is needed.
RATE_PATIENCE, PATIENCE, CROWD = 6.6, 9.5, 16
LOOKAHEAD = 2.0  # with no horizon, expect this many times the rounds so far still to come
JACKPOT = 9.0  # an arm with only one value so far gets sqrt(this * left / arms) pulls


class Auto(Policy):
    """Plays the top upper bound on an arm's posterior mean, at a level set by the time left.

    The bound is the q with n KL(mean, q) = ln(1 + left / (c n)). That is Lai's (1987) approximation
    to the finite-horizon Gittins index, with c tuned by simulation. The prior is learned from all
    the arms, so it suits any rate, and of many arms it need not try each. A pull whose reward is
    still out counts in n, which spreads a batch over the arms in doubt. Where rewards have no known
    family, an arm that has only ever paid one value may hide a jackpot, and gets extra pulls. With
    `anytime` it ignores the horizon. It has no proven regret bound.
    Where requests have features, it uses them (see ContextualAuto) unless `context` is false.

    Examples
    --------
    >>> policy = bz.policies.Auto()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 15  # an even split has a regret of 40
    True
    """

    name = "auto"
    use = "The default: the least regret on arms that do not change, in any family."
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
        arms = len(setting.arms)
        self.patience = (RATE_PATIENCE if family.binary else PATIENCE) * (1 + arms / CROWD)
        self.jackpot = JACKPOT / arms * (family.name == "unknown")
        if family.binary:
            alpha, beta = (PRIOR_WINS, PRIOR_LOSSES)[:: int(family.sign)]
            self.family = family.with_prior(alpha=alpha, beta=beta)[0]
        elif family.prior_a:
            self.family = family.with_prior(alpha=PRIOR_EVENTS)[0]

    def survey(self, run: Run, now: Now) -> tuple[float, float, float]:
        known = self.sees_horizon and now.horizon < math.inf
        left = max(now.horizon - now.t, 0.0) if known else LOOKAHEAD * (now.t + now.arms)
        centre, strength = population_prior(self.family, run)
        return centre, strength, left

    def score(self, arm: Arm) -> float:
        centre, strength, left = arm.shared
        pulls, total = arm.pulls + strength, arm.total + strength * centre
        pooled = Arm(arm.number, pulls, total, arm.mean, arm.variance, arm.peers, 0.0, arm.shared)
        family, binary = self.family, self.family.binary
        mean, information = family.centre(family.posterior(pooled))
        known = max(pulls + (PRIOR_WINS + PRIOR_LOSSES) * binary, 0.5)
        n = known + arm.pending
        level = log_positive(1 + left / (self.patience * n))
        budget = level * known / (n * (information + PRIOR_LOSSES * binary))
        index = family.rough_upper(mean, budget)
        constant = (arm.pulls > 1) & (arm.variance <= (CONSTANT * arm.mean) ** 2)
        owed = (pulls == 0) | constant & ((arm.pulls + arm.pending) ** 2 < self.jackpot * left)
        return 1e300 / (1 + arm.pulls + arm.pending) if owed & (not binary) else index
