"""Policies in ordinary Python. Try: brazo compare --problem A --policy plain_policies.py:BESA"""

import numpy as np

import brazo as bz


class BESA(bz.PlainPolicy):
    """Best empirical sampled average (Baransi, Maillard and Mannor, 2014).

    Two arms duel on samples of the same size, and a tie goes to the one that was played less.
    """

    def start(self, arms, rng):
        self.rng, self.history = rng, [[] for _ in range(arms)]

    def duel(self, a, b):
        few, many = sorted((a, b), key=lambda arm: len(self.history[arm]))
        sample = self.rng.choice(self.history[many], len(self.history[few]), replace=False)
        return few if sum(self.history[few]) >= sample.sum() else many

    def choose(self):
        arms = self.rng.permutation(len(self.history)).tolist()
        while len(arms) > 1:
            arms = [*arms[2:], self.duel(*arms[:2])]
        return arms[0]

    def learn(self, arm, reward):
        self.history[arm].append(reward)


class Smooth(bz.PlainPolicy):
    """For arms in a row, such as prices: an upper bound from scikit-learn's Gaussian process."""

    def start(self, arms, rng):
        self.places, self.played, self.paid = np.linspace(0, 1, arms)[:, None], [], []

    def choose(self):
        from sklearn.gaussian_process import GaussianProcessRegressor, kernels

        model = GaussianProcessRegressor(kernels.RBF(0.25), alpha=0.05, optimizer=None)
        if self.played:
            model.fit(self.places[self.played], self.paid)
        mean, sd = model.predict(self.places, return_std=True)
        return np.argmax(mean + 2 * sd)

    def learn(self, arm, reward):
        self.played.append(arm)
        self.paid.append(reward)


class PlainThompson(bz.PlainPolicy):
    """Thompson sampling on 0/1 rewards, for one slot or several."""

    def start(self, arms, rng):
        self.rng, self.wins, self.losses = rng, np.ones(arms), np.ones(arms)

    def choose(self):
        return self.rng.beta(self.wins, self.losses).argmax()

    def rank(self, slots):
        return (-self.rng.beta(self.wins, self.losses)).argsort()[:slots]

    def learn(self, arm, reward):
        self.wins[arm] += reward
        self.losses[arm] += 1 - reward
