"""Each arm's rewards as a few values, so that a batch of any size takes only a few draws.

0/1 rewards are exact. Others get the nodes of a Gaussian quadrature, which match the first eleven
moments of the non-zero rewards, and keep their share of zeros.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from brazo._base.checks import numbers
from brazo.problems.problem import Problem

NODES, SAMPLE = 6, 100_000
KINDS = {"Bernoulli": "binary", "Poisson": "count", "exponential": "duration"}


@dataclass
class Payouts:
    """`values` and `weights` have a row for each value and a column for each arm."""

    kind: str
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> Payouts:
        kind, means = KINDS.get(problem.family.name, "real"), problem.means
        if kind == "binary":
            return cls(
                kind, np.repeat([[1.0], [0.0]], problem.arms, 1), np.array([means, 1 - means])
            )
        samples = (problem.typical_rewards(arm, SAMPLE) for arm in range(problem.arms))
        values, weights = np.stack(list(map(_quadrature, samples)), axis=-1)
        return cls(kind, values, weights).with_means(means)

    @property
    def means(self) -> np.ndarray:
        return np.asarray((self.values * self.weights).sum(axis=0))

    @property
    def spreads(self) -> np.ndarray:
        return np.asarray(((self.values - self.means) ** 2 * self.weights).sum(axis=0) ** 0.5)

    def with_means(self, means: Any) -> Payouts:
        """Rewards that are never negative are scaled, and others shifted."""
        if self.kind == "binary":
            means = numbers("With the drift added, means", means, 0, 1)
            return Payouts(self.kind, self.values, np.array([means, 1 - means]))
        scaled = (self.values >= 0).all(axis=0) & (self.means > 0) & (means > 0)
        factor = np.divide(means, self.means, out=np.ones(len(means)), where=scaled)
        return Payouts(
            self.kind, self.values * factor + ~scaled * (means - self.means), self.weights
        )

    def draw(self, pulls: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """How many of each arm's pulls paid each value."""
        counts, left = [], pulls
        for weight, rest in zip(
            self.weights[:-1], self.weights[::-1].cumsum(0)[:0:-1], strict=True
        ):
            counts.append(generator.binomial(left.T, (weight / rest.clip(1e-300))[:, None]).T)
            left = left - counts[-1]
        return np.array([part.T for part in (*counts, left)], float).transpose(0, 2, 1)


def _quadrature(sample: np.ndarray) -> np.ndarray:
    """A row of values and a row of weights. The last value is 0, if any reward is."""
    found, (points, counts) = (
        np.zeros((2, NODES + 1)),
        np.unique(sample[sample != 0], return_counts=True),
    )
    values, weights = points, counts / len(sample)
    if len(points) > NODES:
        values, weights = _lanczos(points, counts / counts.sum())
        weights = weights * counts.sum() / len(sample)
    found[0] = values[0] if len(values) else 0.0
    found[:, : len(values)] = values, weights
    if (sample == 0).any():
        found[:, -1] = 0.0, (sample == 0).mean()
    return found


def _lanczos(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By Golub and Welsch's method: the eigenvalues of the orthogonal polynomials' recurrence."""
    centre, basis = weights @ points, np.sqrt(weights)[None]
    for _ in range(NODES - 1):
        following = (points - centre) * basis[-1]
        for _ in range(2):
            following -= basis.T @ (basis @ following)
        basis = np.vstack([basis, following / np.linalg.norm(following)])
    nodes, vectors = linalg.eigh((basis * (points - centre)) @ basis.T)
    return nodes + centre, vectors[0] ** 2
