"""Deciding once, when the odds are known."""

import numpy as np
from numpy.typing import ArrayLike

from brazo._base.checks import distribution, numbers
from brazo._base.errors import InputError


def expected_utilities(probabilities: ArrayLike, utilities: ArrayLike) -> np.ndarray:
    """Each action's expected utility.

    `utilities` has a row per action and a column per state. `probabilities` has an item per
    state, or a row per action where the action changes the odds.
    """
    odds, table = distribution("probabilities", probabilities), numbers("utilities", utilities)
    if table.ndim != 2 or not table.size or odds.shape not in (table.shape, table.shape[1:]):
        raise InputError(
            "utilities needs a row per action and a column per state, but its shape is "
            f"{table.shape} and that of probabilities is {odds.shape}."
        )
    return np.asarray((odds * table).sum(axis=1))


def best_action(probabilities: ArrayLike, utilities: ArrayLike) -> int:
    """The row of maximum expected utility; the first, if several tie."""
    return int(expected_utilities(probabilities, utilities).argmax())
