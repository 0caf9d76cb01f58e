"""Whether one factor's effect depends on another's level, by an analysis of variance."""

from itertools import combinations

import numpy as np
from scipy import special


def interaction_chances(
    sums: np.ndarray, levels: np.ndarray, absorbed: float = 0
) -> dict[tuple[int, int], float]:
    """For each pair of factors, the p-value of the F test that adds their interaction to a model
    of the periods and all the main effects. It is NaN where the combinations tried cannot tell.

    `sums` has counts, totals and squares by period and combination, and `levels` has each
    combination's level of each factor. `absorbed` degrees of freedom were used up before.
    """
    period, combination = np.nonzero(sums[0])
    counts, totals, squares = sums[:, period, combination]
    within, roots = (squares - totals**2 / counts).sum(), np.sqrt(counts)

    def fitted(terms: list[np.ndarray]) -> tuple[float, int]:
        """The residual sum of squares, and the model's rank."""
        columns = np.hstack([codes[:, None] == np.unique(codes) for codes in terms])
        design, target = columns * roots[:, None], totals / roots
        effects, _, rank, _ = np.linalg.lstsq(design, target)
        return within + float(((target - design @ effects) ** 2).sum()), int(rank)

    main = list(levels[combination].T)
    additive, rank = fitted([period, *main])
    chances = {}
    for first, second in combinations(range(len(main)), 2):
        both = main[first] * (main[second].max() + 1) + main[second]
        left, full = fitted([period, *main, both])
        added, free = full - rank, counts.sum() - absorbed - full
        chances[first, second] = np.nan
        if added > 0 and free > 0 and left > 1e-12 * additive:
            statistic = max(additive - left, 0) / added / (left / free)
            chances[first, second] = float(special.fdtrc(added, free, statistic))
    return chances
