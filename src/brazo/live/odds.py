"""Thompson sampling's probabilities by quadrature, where a few arms make that cheap."""

import numpy as np

from brazo.rewards.family import Family

MOST_ARMS = 24
_EDGES = (1 - np.cos(np.linspace(0, np.pi, 129))) / 2  # finer in the tails
_LEVELS = (_EDGES[1:] + _EDGES[:-1]) / 2


def chance_of_best(family: Family, pulls: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """`totals` are oriented. The error is about 1e-5."""
    own = np.maximum(
        family.sign * (totals - family.offset * pulls), -np.inf if family.name == "Gaussian" else 0
    )
    points = family.sign * family.quantiles(_LEVELS[:, None], pulls, own, None).T
    points = points[:, :: int(family.sign)]
    below = np.stack([np.interp(points, rival, _LEVELS, 0, 1) for rival in points])
    below[np.diag_indices(len(points))] = 1
    chances = below.prod(axis=0) @ np.diff(_EDGES)
    return np.asarray(chances / chances.sum())
