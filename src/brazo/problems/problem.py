"""What every problem knows about itself: its gaps, its best arm and its lower bound."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brazo._base.checks import LARGEST, numbers, whole
from brazo._base.errors import InputError, choices
from brazo.presentation.document import Document
from brazo.problems.summary import arm_table, bound_note
from brazo.rewards.family import Family, Source
from brazo.rewards.unknown import UnknownFamily
lazy from brazo.engine import slate_world

MAX_ARMS = 1_000_000
NO_BOUND = (
    "No Lai-Robbins bound is given: it needs fixed means and rewards from one known family "
    "(Bernoulli, Gaussian, Poisson or exponential)."
)

Names = Iterable[object] | None
Means = ArrayLike | Mapping[Any, float]


def split_names(items: Any, names: Names) -> tuple[Any, Names]:
    """Let a mapping, or a pandas Series, name its own arms."""
    if hasattr(items, "keys") and np.ndim(getattr(items, "index", ())) == 1 and names is None:
        keys = list(items.keys())
        return [items[key] for key in keys], keys
    return items, names


class Problem:
    """Arms with fixed means, in the user's own units and sign.

    Where `means` has shape (runs, arms), each run has its own arms, and what is derived from
    them gains the same leading axis.
    """

    family: Family
    source: Source
    mean_range = (-LARGEST, LARGEST)
    usual_horizon = 1000
    changes = False  # from round to round
    reacts = False  # to how it is played
    slots, cascades = 1, False  # arms played in a round, and whether a click hides those below
    gap_error = 0.0  # of one round's regret, where gains and losses can cancel
    features = 0  # slots of each request's context
    traits: np.ndarray | None = None  # a row of features for each arm

    def __init__(self, means: Means, names: Names, minimize: bool) -> None:
        means, names = split_names(means, names)
        self.means = numbers(f"{type(self).__name__} means", means, *self.mean_range)
        self.means.flags.writeable = False
        if self.means.ndim not in (1, 2) or not self.means.size:
            raise InputError("Give a list with a mean for each arm, or one such row for each run.")
        self.arms: int = self.means.shape[-1]
        if self.arms > MAX_ARMS:
            raise InputError(f"There are {self.arms:,} arms; the limit is {MAX_ARMS:,}.")
        self.names = tuple(map(str, range(self.arms) if names is None else names))
        if len(self.names) != self.arms:
            raise InputError(f"There are {self.arms} arms but {len(self.names)} names.")
        if len(set(self.names)) < self.arms:
            raise InputError(f"Two arms are named {Counter(self.names).most_common(1)[0][0]!r}.")
        self.minimize = bool(minimize)

    def __repr__(self) -> str:
        means = repr(self.means.tolist()) if self.means.size <= 100 else f"<{self.arms:,} arms>"
        options = "".join(f", {key}={value!r}" for key, value in self._arguments().items())
        return f"{type(self).__name__}({means}{options})"

    def _arguments(self) -> dict[str, object]:
        named = self.arms <= 100 and self.names != tuple(map(str, range(self.arms)))
        found = {"names": named and list(self.names), "minimize": self.minimize}
        return {key: value for key, value in found.items() if value}

    def _repr_html_(self) -> str | None:
        return (
            Document([arm_table(self), bound_note(self)]).html() if self.means.ndim == 1 else None
        )

    def over(self, horizon: int) -> Problem:
        """The problem as it is when played for so many rounds."""
        return self

    def world(self, usual: Any, horizon: int) -> Any:
        """The engine's World for this problem, given the one for fixed means."""
        if self.slots == 1:
            return usual
        return slate_world(usual, self.slots, self.cascades)

    def with_slots(self, slots: int, cascades: bool = False) -> Problem:
        """The problem of choosing so many arms a round. Gaps are from the last of the best set."""
        if whole("slots", slots, 1, self.arms) == 1:
            return self
        if self.changes or self.features:
            raise InputError("Several slots need arms with fixed means and no context.")
        if cascades and (self.minimize or not self.family.binary):
            raise InputError("A cascade needs Bernoulli arms, whose 1 is a click.")
        played = copy.copy(self)
        played.slots, played.cascades = int(slots), bool(cascades)
        return played

    def pull(self, arm: int | str, rng: np.random.Generator | None = None, t: int = 0) -> float:
        """Return one reward of an arm, by its number or name, for a loop of your own.

        Pass a generator to make it repeatable. Where means change, `t` is the round, from 0.
        """
        if self.features or self.reacts or self.means.ndim > 1:
            raise InputError("pull needs one set of arms, with no context.")
        (number,) = self._numbers([arm])
        return float(self._reward(number, rng or np.random.default_rng(), whole("t", t, 0)))

    def _reward(self, arm: int, rng: np.random.Generator, t: int) -> Any:
        return self.family.reward(self.means[arm], arm, rng)

    def typical_rewards(self, arm: int, size: int) -> np.ndarray:
        """A sample of about `size` rewards, to draw a picture of."""
        raise NotImplementedError

    @property
    def best_mean(self) -> Any:
        if self.slots > 1:
            return np.sort(self.means).take(self.slots - 1 if self.minimize else -self.slots, -1)
        return self.means.min(-1) if self.minimize else self.means.max(-1)

    @property
    def best_arm(self) -> Any:
        """The number of the best arm; of the first, if several tie."""
        best = self.gaps.argmin(-1)
        return best if best.ndim else int(best)

    @property
    def gaps(self) -> np.ndarray:
        """What one pull of each arm loses against the best, on average."""
        return np.asarray(
            ((-1 if self.minimize else 1) * (self.best_mean[..., None] - self.means)).clip(0) + 0.0
        )

    @property
    def has_bound(self) -> bool:
        return not (self.changes or self.cascades or isinstance(self.family, UnknownFamily))

    @property
    def divergences(self) -> np.ndarray:
        """KL divergence from each arm to one with the best mean. Small means hard to rule out."""
        if not self.has_bound:
            raise InputError(NO_BOUND)
        return np.where(self.gaps > 0, self.family.kl(self.means, self.best_mean[..., None]), 0.0)

    def lai_robbins_terms(self) -> np.ndarray:
        """Each arm's gap / KL. It is 0 for a best arm, and for one that a single pull exposes."""
        gaps = self.gaps
        with np.errstate(divide="ignore"):
            return np.asarray(np.divide(gaps, self.divergences, out=0 * gaps, where=gaps > 0))

    def lai_robbins(self) -> Any:
        """The least that regret / ln T can tend to, for a policy that learns every problem.

        It is a statement about the limit. At a finite T, regret can be below it times ln T.
        """
        total = self.lai_robbins_terms().sum(-1)
        return total if total.ndim else float(total)

    def regret_per_round(self, choices: Iterable[int | str]) -> np.ndarray:
        """The gap of each arm in a sequence of choices, given by number or name."""
        return self.gaps[..., self._numbers(choices)]

    def cumulative_regret(self, choices: Iterable[int | str]) -> np.ndarray:
        return self.regret_per_round(choices).cumsum(-1)

    def regret_by_arm(self, pulls: ArrayLike) -> np.ndarray:
        """Gap times pulls."""
        counts = numbers("pulls", pulls, 0)
        if counts.shape[-1:] != (self.arms,):
            raise InputError(f"pulls needs a count for each of the {self.arms} arms.")
        return np.asarray(self.gaps * counts)

    def _numbers(self, played: Iterable[int | str]) -> np.ndarray:
        lookup: dict[int | str, int] = {name: arm for arm, name in enumerate(self.names)}
        lookup.update((arm, arm) for arm in range(self.arms))
        try:
            return np.array([lookup[arm] for arm in played], dtype=np.int64)
        except KeyError as error:
            wanted = str(error.args[0])
            raise InputError(
                f"There is no arm {wanted!r}. The arms: {choices(wanted, self.names)}"
            ) from None
