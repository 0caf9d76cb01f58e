"""Simulated visitors for a real store, on a simulated clock."""

from collections import defaultdict

import numpy as np

import brazo as bz

MINUTE, HOUR, DAY = 60, 3600, 86_400


class Shop:
    """A store with a clock that the caller moves."""

    def __init__(self, path, seed=0, timeout=0.2):
        self.path, self.now, self.store, self.timeout = path, 1.7e9, None, timeout
        self.rng, self.pending = np.random.default_rng(seed), defaultdict(list)
        self.restart()

    def restart(self):
        if self.store is not None:
            self.store.close()
        seed = int(self.rng.integers(2**62))
        self.store = bz.open(self.path, clock=lambda: self.now, seed=seed, timeout=self.timeout)

    def create(self, arms="ab", name="x", **settings):
        return self.store.create(name, list(arms), **settings)

    def traffic(self, experiment, rates, rounds=10, size=400):
        """Each hour, `size` visitors come, and convert at once at their arm's rate."""
        self.visit(experiment, {arm: clicks(rate) for arm, rate in rates.items()}, rounds, size)

    def visit(self, experiment, arms, steps, size, step=HOUR):
        """`arms` maps each name to a function of (rng, count), which gives rewards and delays.

        A reward of NaN is never sent. Delays are rounded down to whole steps.
        """
        for _ in range(steps):
            with self.store.transaction():
                ids = defaultdict(list)
                for decision in experiment.decide_many([None] * size):
                    ids[decision.arm].append(decision.id)
                for arm, made in ids.items():
                    rewards, delays = np.broadcast_arrays(*arms[arm](self.rng, len(made)))
                    for k in np.flatnonzero(~np.isnan(rewards)).tolist():
                        due = self.now + delays[k] // step * step
                        self.pending[experiment.name, due].append((made[k], float(rewards[k])))
                experiment.reward_many(self.pending.pop((experiment.name, self.now), []))
            self.now += step


def clicks(rate, delay=0.0):
    """Conversions that take an exponential time with that mean, and silence otherwise."""
    return lambda rng, n: (np.where(rng.random(n) < rate, 1, np.nan), rng.exponential(delay, n))


def tasks(draw, lost=0.0):
    """Durations in minutes, each reported as its task ends, unless the report is lost."""

    def outcomes(rng, n):
        minutes = draw(rng, n)
        return np.where(rng.random(n) < lost, np.nan, minutes), MINUTE * minutes

    return outcomes


def winners(experiment):
    """Every winner that it has ever named."""
    verdicts = (each for each in experiment.status()["history"] if each["event"] == "verdict")
    return [each["winner"] for each in verdicts if each["winner"]]
