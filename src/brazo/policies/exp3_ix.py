from brazo.policies.machinery.adversarial import ExponentialWeights
lazy from brazo.engine import Run
lazy from brazo.policies.machinery.base import Setting


class EXP3IX(ExponentialWeights):
    """EXP3 with each loss divided by its probability plus rate / 2, where rate = sqrt(ln K / (t
    K)).

    Neu (2015). That small bias explores implicitly, so the bound of order sqrt(T K ln K) holds
    with high probability, and not only on average.

    Parameters
    ----------
    low, high : float, optional
        The range of the rewards, as for `EXP3`.

    Examples
    --------
    >>> policy = bz.policies.EXP3IX()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of 40
    True
    """

    name = "exp3-ix"
    use = "Against an adversary, when single runs must be safe too."

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        self.memory = {**self.memory, "rounds": ()}  # type: ignore[dict-item]

    def charge(self, run: Run, arm: int, loss: float, probability: float) -> None:
        run.memory.rounds += 1
        run.memory.losses[arm] += loss / (probability + self.rate(run.arms, run.memory.rounds) / 2)
