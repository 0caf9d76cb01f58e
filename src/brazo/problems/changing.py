"""Arms that change, each with the oracle that its regret is measured against."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from brazo._base.checks import numbers, whole
from brazo._base.errors import InputError
from brazo._base.rounding import ROUNDING, all_denoised, mean
from brazo.problems.families import Bernoulli
from brazo.problems.problem import Names, Problem, split_names
from brazo.rewards.bernoulli import BernoulliFamily
from brazo.rewards.family import Family, Source
from brazo.rewards.unknown import UnknownFamily
lazy from brazo.engine import ChangingWorld, Random

AVERAGED_ROUNDS = 10_000


class Changing(Problem):
    """`means` and `gaps` are averages over the horizon."""

    changes = True
    phases: np.ndarray  # a row of means each
    horizon: int

    def timetable(self, horizon: int) -> dict[str, Any]:
        """The fields of the engine's ChangingWorld."""
        raise NotImplementedError

    def world(self, usual: Any, horizon: int) -> Any:
        return ChangingWorld(**vars(usual), **self.timetable(horizon))

    def means_at(self, rounds: np.ndarray) -> np.ndarray:
        """A row of means for each of these rounds, counted from 0."""
        table = self.timetable(self.horizon)
        if table["glides"]:
            return np.stack([np.interp(rounds, table["times"], arm) for arm in self.phases.T], -1)
        return np.asarray(self.phases[table["times"].searchsorted(rounds, "right") - 1])

    def _reward(self, arm: int, rng: np.random.Generator, t: int) -> Any:
        mean = self.means_at(np.array([t]))[0, arm]
        return self.family.reward(mean, arm, rng) if self.source is self.family else mean

    def _gaps_of(self, means: np.ndarray) -> np.ndarray:
        oriented = self.family.sign * means
        return np.asarray(oriented.max(axis=-1, keepdims=True) - oriented)

    def sampled_means(self) -> np.ndarray:
        count = min(self.horizon, max(len(self.phases), AVERAGED_ROUNDS))
        return self.means_at(((np.arange(count) + 0.5) * self.horizon / count).astype(np.int64))

    def over(self, horizon: int) -> Self:
        played = copy.copy(self)
        played.horizon = horizon
        played.means = mean(played.sampled_means())
        return played

    @property
    def gaps(self) -> np.ndarray:
        return all_denoised(mean(self._gaps_of(self.sampled_means())), self.gap_error)

    def regret_per_round(self, choices: Iterable[int | str]) -> np.ndarray:
        """The number of choices is the horizon."""
        arms = self._numbers(choices)
        rounds, played = np.arange(len(arms)), self.over(len(arms))
        return np.asarray(played._gaps_of(played.means_at(rounds))[rounds, arms])

    def regret_by_arm(self, pulls: ArrayLike) -> np.ndarray:
        raise InputError("Where means change, regret depends on when arms were pulled.")


class Phased(Changing):
    def __init__(self, phases: Sequence[Problem | ArrayLike]) -> None:
        problems = [p if isinstance(p, Problem) else Bernoulli(p) for p in phases]
        kinds = {(p.means.shape, p.family.identity()) for p in problems}
        if (
            len(kinds) != 1
            or not isinstance(problems[0].source, Family)
            or problems[0].means.ndim > 1
        ):
            raise InputError(
                "All phases need the same family, number of arms, sigma and direction."
            )
        self.problems, self.phases = problems, np.array([p.means for p in problems])
        super().__init__(mean(self.phases), problems[0].names, problems[0].minimize)
        self.family = self.source = problems[0].family
        self.horizon = self.usual_horizon

    def __repr__(self) -> str:
        lengths = f", {self.lengths}" if getattr(self, "lengths", None) else ""  # type: ignore[attr-defined]
        return f"{type(self).__name__}([{', '.join(f'bz.{p!r}' for p in self.problems)}]{lengths})"


class Piecewise(Phased):
    """Arms whose means jump. Regret is against each round's best arm.

    Parameters
    ----------
    phases : list
        Each is a problem, or a list of Bernoulli means.
    lengths : list of int, optional
        How many rounds each phase lasts. The last phase goes on to the end. By default the phases
        share the horizon equally.

    Examples
    --------
    >>> swap = bz.Piecewise([[0.9, 0.1], [0.1, 0.9]])
    >>> round(bz.simulate(swap, ["fixed"], horizon=100)["fixed"].mean)
    40
    """

    def __init__(self, phases: Sequence[Problem | ArrayLike], lengths: Sequence[int] = ()) -> None:
        self.lengths = [whole("A phase's length", length) for length in lengths]
        if self.lengths:
            self.usual_horizon = sum(self.lengths)
        super().__init__(phases)
        if len(self.lengths) not in (0, len(self.phases)):
            raise InputError(
                f"There are {len(self.phases)} phases but {len(self.lengths)} lengths."
            )
        self.means = self.over(self.horizon).means

    def timetable(self, horizon: int) -> dict[str, Any]:
        times = np.arange(len(self.phases)) * horizon // len(self.phases)
        if self.lengths:
            times = np.cumsum([0, *self.lengths[:-1]])
        return {"times": times, "phases": self.phases, "glides": 0, "rival": -1}


class Drifting(Phased):
    """Arms whose means glide evenly from the first phase to the last.

    Regret is against each round's best arm.

    Parameters
    ----------
    phases : list
        Each is a problem, or a list of Bernoulli means.

    Examples
    --------
    >>> glide = bz.Drifting([[0.9, 0.1], [0.1, 0.9]])
    >>> round(bz.simulate(glide, ["fixed"], horizon=100)["fixed"].mean)
    20
    """

    def timetable(self, horizon: int) -> dict[str, Any]:
        times = np.linspace(0, horizon - 1, len(self.phases)).round().astype(np.int64)
        return {"times": times, "phases": self.phases, "glides": 1, "rival": -1}


class Exact(Source):
    def draw(self, mean: float, rng: Random, problem: int, arm: int) -> float:
        return mean


class RewardTable(Changing):
    """Rewards that an adversary has fixed in advance.

    Regret is against the best single arm in hindsight, so it can fall, and even be negative.

    Parameters
    ----------
    rewards : array or dict
        A row for each round and a column for each arm, or a dict of columns.
    names, minimize
        As for `Bernoulli`.

    Examples
    --------
    >>> table = bz.RewardTable({"a": [1, 0, 0, 0], "b": [0, 1, 1, 1]})
    >>> bz.simulate(table, ["fixed"])["fixed"].mean
    2.0
    """

    def __init__(
        self,
        rewards: ArrayLike | Mapping[Any, ArrayLike],
        *,
        names: Names = None,
        minimize: bool = False,
    ) -> None:
        columns, named = split_names(rewards, None)
        self.phases = (
            numbers("Rewards", columns) if named is None else numbers("Rewards", columns).T
        )
        if self.phases.ndim != 2 or not self.phases.size:
            raise InputError("Give a row of rewards for each round, with a column for each arm.")
        super().__init__(mean(self.phases), named if names is None else names, minimize)
        self.gap_error = 2 * ROUNDING * float(np.abs(self.phases).mean(axis=0).max())
        binary = np.isin(self.phases, (0, 1)).all()
        self.family = (BernoulliFamily if binary else UnknownFamily)(minimize)
        self.source, self.horizon = Exact(), len(self.phases)
        self.usual_horizon = self.horizon

    def over(self, horizon: int) -> Self:
        if horizon > len(self.phases):
            raise InputError(f"The table has {len(self.phases):,} rounds, not {horizon:,}.")
        return super().over(horizon)

    def timetable(self, horizon: int) -> dict[str, Any]:
        rival = int((self.family.sign * self.phases[:horizon].sum(axis=0)).argmax())
        return {"times": np.arange(horizon), "phases": self.phases, "glides": 0, "rival": rival}

    def _gaps_of(self, means: np.ndarray) -> np.ndarray:
        return np.asarray(
            self.family.sign * (means[:, [self.timetable(self.horizon)["rival"]]] - means)
        )
