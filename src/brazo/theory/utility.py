"""Deciding once, when the odds are known."""

import numpy as np
from numpy.typing import ArrayLike

from brazo._base.checks import distribution, numbers
from brazo._base.errors import InputError


def expected_utilities(probabilities: ArrayLike, utilities: ArrayLike) -> np.ndarray:
    """Weigh each action's utilities by their probabilities.

    Parameters
    ----------
    probabilities : array
        One for each state, or a row for each action where the action changes the odds.
    utilities : array
        A row for each action, and a column for each state.

    Returns
    -------
    numpy.ndarray
        Each action's expected utility.

    Examples
    --------
    >>> bz.theory.expected_utilities([0.25, 0.75], [[6, 7], [0, 8]]).tolist()
    [6.75, 6.0]
    """
    odds, table = distribution("probabilities", probabilities), numbers("utilities", utilities)
    if table.ndim != 2 or not table.size or odds.shape not in (table.shape, table.shape[1:]):
        raise InputError(
            "utilities needs a row per action and a column per state, but its shape is "
            f"{table.shape} and that of probabilities is {odds.shape}."
        )
    return np.asarray((odds * table).sum(axis=1))


def best_action(probabilities: ArrayLike, utilities: ArrayLike) -> int:
    """Return the number of the action with the most expected utility, or the first of a tie.

    The parameters are those of `expected_utilities`.

    Examples
    --------
    >>> bz.theory.best_action([0.25, 0.75], [[6, 7], [0, 8]])
    0
    """
    return int(expected_utilities(probabilities, utilities).argmax())
