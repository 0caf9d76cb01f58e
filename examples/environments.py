"""Environments in ordinary Python. Try: python environments.py"""

import numpy as np

import brazo as bz


class Rotting(bz.Environment):
    """Each pull wears its arm down, as an advertisement tires those who see it."""

    arms = 3
    wear = 0.005

    def start(self, rng):
        self.rng, self.chances = rng, np.array([0.9, 0.6, 0.4])

    def means(self):
        return self.chances

    def pull(self, arm):
        reward = self.rng.random() < self.chances[arm]
        self.chances[arm] *= 1 - self.wear
        return reward


class Markov(bz.Environment):
    """Each arm is good or bad, and may switch in any round, whether it is played or not."""

    arms = 2
    switching = 0.005

    def start(self, rng):
        self.rng, self.good = rng, rng.random(self.arms) < 0.5

    def means(self):
        return np.where(self.good, 0.8, 0.2)

    def pull(self, arm):
        reward = self.rng.random() < self.means()[arm]
        self.good ^= self.rng.random(self.arms) < self.switching
        return reward


class Adversary(bz.Environment):
    """It expects the arm with the most wins to be played, and makes that one pay nothing."""

    arms = 2

    def start(self, rng):
        self.wins, self.pulls = np.zeros(2), np.zeros(2)

    def means(self):
        expected = np.argmax((self.wins + 1) / (self.pulls + 2))
        return 1.0 * (np.arange(2) != expected)

    def pull(self, arm):
        reward = self.means()[arm]
        self.wins[arm] += reward
        self.pulls[arm] += 1
        return reward


class Lake(bz.Environment):
    """Gymnasium's slippery lake. An arm always walks one way, and a pull is a whole episode."""

    arms = ("left", "down", "right", "up")
    reward_kind = "binary"

    def start(self, rng):
        import gymnasium

        self.lake = gymnasium.make("FrozenLake-v1", desc=["SFF", "FFF", "HFG"])
        self.lake.reset(seed=int(rng.integers(2**31)))
        self.chances = [self.chance_of_goal(way) for way in range(4)]

    def chance_of_goal(self, way):
        moves, value = self.lake.unwrapped.P, np.zeros(9)
        for _ in range(self.lake.spec.max_episode_steps):
            value = [
                sum(p * (paid if ends else value[to]) for p, to, paid, ends in moves[cell][way])
                for cell in range(9)
            ]
        return value[0]

    def means(self):
        return self.chances

    def pull(self, arm):
        self.lake.reset()
        while True:
            _, reward, ended, timed_out, _ = self.lake.step(arm)
            if ended or timed_out:
                return reward


if __name__ == "__main__":
    for environment in (Rotting, Markov, Adversary, Lake):
        print(
            bz.simulate(environment, ["thompson", "discounted", "exp3"], 500, runs=20), end="\n\n"
        )
