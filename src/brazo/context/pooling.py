"""Lets arms with features of their own borrow from similar arms.

For one request, each arm's mean is taken to be w . z + u, where z is the arm's features, w is
common to all arms and u is the arm's own. Each arm's model says how much it has learned beyond its
prior, and that is pooled. This is the hybrid model of Li, Chu, Langford and Schapire (2010), solved
for the request at hand: exact if all requests were alike, and right in the limit otherwise.
"""

import numpy as np

SHARED = 0.8  # of the prior variance, through w


def words(traits: int) -> int:
    return traits * (traits + 2)


def pool(
    traits: np.ndarray,
    centre: float,
    prior: float,
    means: np.ndarray,
    variances: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Improve `means` and `variances` in place. `centre` and `prior` are theirs before any data."""
    arms, size = traits.shape
    w, spread, own = scratch[:size], scratch[size : 2 * size], (1 - SHARED) * prior
    scratch[:] = 0.0
    for i in range(size):
        scratch[(2 + i) * size + i] = SHARED * prior
    for arm in range(arms):  # a Kalman update of w for each arm's evidence
        learned = max(1 / variances[arm] - 1 / prior, 0.0)
        common, variance = _forecast(traits[arm], scratch)
        damping = 1 / (1 + learned * (own + variance))
        gain = ((means[arm] - centre) / variances[arm] - learned * common) * damping
        for i in range(size):
            w[i] += spread[i] * gain
            for j in range(size):
                scratch[(2 + i) * size + j] -= spread[i] * spread[j] * learned * damping
    for arm in range(arms):
        common, variance = _forecast(traits[arm], scratch)
        borrowed = 1 / (1 + own * max(1 / variances[arm] - 1 / prior, 0.0))
        means[arm] = centre + borrowed * (common + own * (means[arm] - centre) / variances[arm])
        variances[arm] = borrowed * (own + borrowed * max(variance, 0.0))


def _forecast(z: np.ndarray, scratch: np.ndarray) -> tuple[float, float]:
    """The mean and variance of w . z. `scratch` holds w, then covariance z, then the covariance."""
    size, mean, variance = len(z), 0.0, 0.0
    for i in range(size):
        spread = 0.0
        for j in range(size):
            spread += scratch[(2 + i) * size + j] * z[j]
        scratch[size + i] = spread
        mean, variance = mean + scratch[i] * z[i], variance + spread * z[i]
    return mean, variance
