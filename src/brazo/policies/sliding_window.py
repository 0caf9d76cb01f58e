import math

from brazo._base.checks import whole
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.forgetful import Forgetful, known_horizon
lazy from brazo.engine import Now, Run


class SlidingWindow(Forgetful):
    """KL-UCB on the last `window` rewards, with ln min(t, window) in place of ln t.

    Garivier and Moulines (2011). The default window is 2 sqrt(T ln T / changes).

    Parameters
    ----------
    changes : float
        How many abrupt changes the defaults are tuned for.

    Examples
    --------
    >>> policy = bz.policies.SlidingWindow(window=50)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of 40
    True
    """

    name = "sliding-window"
    use = "Means that jump now and then."
    needs_exact_horizon = True
    window: int | None = None

    def check(self) -> None:
        super().check()
        whole("window", given(self.window, 1))

    def bind(self, setting: Setting) -> None:
        if self.window is None:
            horizon = known_horizon(setting, self.name, "window")
            self.window = math.ceil(2 * math.sqrt(horizon * math.log(horizon) / self.changes))
        self.length = int(min(self.window, setting.horizon))
        arms = len(setting.arms)
        self.memory = {"pulls": arms, "totals": arms, "recent": (self.length, 2), "seen": ()}

    def _take(self, run: Run, arm: int, reward: float, probability: float) -> None:
        memory, pulls, totals = run.memory, run.memory.pulls, run.memory.totals
        oldest = memory.recent[int(memory.seen) % self.length]
        if memory.seen >= self.length:
            old_arm, old_reward = int(oldest[0]), oldest[1]
            pulls[old_arm] -= 1
            totals[old_arm] = totals[old_arm] - old_reward if pulls[old_arm] else 0.0
        oldest[0], oldest[1] = arm, reward
        memory.seen += 1
        pulls[arm] += 1
        totals[arm] += reward

    def _level(self, remembered: float, now: Now) -> float:
        return math.log(min(now.t, self.length))
