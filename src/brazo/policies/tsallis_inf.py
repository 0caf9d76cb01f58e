import math

from brazo.policies.machinery.adversarial import Adversarial
from brazo.policies.machinery.armwise import Pooled
lazy from brazo.engine import Now, Run
lazy from brazo.policies.machinery.base import Setting


class TsallisINF(Adversarial):
    """Plays each arm with probability t / (estimated loss - x)^2, with x set so that they sum to 1.

    Zimmert and Seldin (2021), with importance-weighted losses and rate 2 / sqrt(t). Regret is of
    order sqrt(K T) against an adversary and ln T on fixed arms, without being told which.

    Parameters
    ----------
    low, high : float, optional
        The range of the rewards. The default is 0 to 1 on Bernoulli arms, and elsewhere the
        extremes seen so far, to which no proof applies.
    reduced_variance : bool
        Their other estimate, with rate 4 / sqrt(t). It measures the losses of all but the least
        likely arms from 1/2.

    Examples
    --------
    >>> policy = bz.policies.TsallisINF()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of 40
    True
    """

    name = "tsallis-inf"
    use = "When you cannot tell whether the arms are steady or hostile."
    reduced_variance: bool = False

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        baselines = len(setting.arms) * self.reduced_variance
        self.memory = {**self.memory, "baselines": baselines}  # type: ignore[dict-item]

    def charge(self, run: Run, arm: int, loss: float, probability: float) -> None:
        losses, baselines = run.memory.losses, run.memory.baselines
        if self.reduced_variance:
            for k in range(run.arms):
                losses[k] += baselines[k]
            loss -= baselines[arm]
        losses[arm] += loss / probability

    def _clock(self, now: Now) -> float:
        return (now.t + 1.0) / (4 if self.reduced_variance else 1)

    def _begin(self, run: Run, now: Now) -> tuple[Pooled, bool]:
        """A weight is clock / (loss - least + margin)^2, and the margin makes them sum to 1."""
        return (math.inf, 0.0, 0.0, 0.0), True

    def _pool(self, pooled: Pooled, run: Run, k: int, summary: float) -> Pooled:
        (least, margin, squares, cubes), loss = pooled, run.memory.losses[k]
        inverse = 1 / (loss - least + margin)
        return min(least, loss), margin, squares + inverse**2, cubes + inverse**3

    def _review(self, pooled: Pooled, run: Run, now: Now) -> tuple[Pooled, bool]:
        """The first pass finds the least loss. The others are Newton's method for total^(-1/2),
        which is concave and nearly straight, from the side on which it cannot overshoot.
        """
        (least, margin, squares, cubes), clock = pooled, self._clock(now)
        root = math.sqrt(clock * squares)
        if margin == 0:
            return (least, math.sqrt(clock), 0.0, 0.0), True
        again = root > 1 + 5e-11
        return (least, margin + (root - 1) * squares / cubes * again, 0.0, 0.0), again

    def _rate(self, pooled: Pooled, run: Run, k: int, summary: float, now: Now) -> float:
        least, margin, _, _ = pooled
        weight = 1 / (run.memory.losses[k] - least + margin) ** 2  # over the clock
        if self.reduced_variance:
            run.memory.baselines[k] = 0.5 * (weight * (now.t + 1) * self._clock(now) >= 16)
        return float(weight)
