"""What a simulation found."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from brazo._base.checks import number
from brazo._base.errors import choices
from brazo._base.rounding import SUMMING, all_denoised, denoised
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, finite
from brazo.presentation.page import Page
from brazo.simulation.summary import context_gain, describe
from brazo.simulation.tidy import Tidy, tidy_columns
lazy from brazo.engine import Scoreboard
lazy from brazo.problems.problem import Problem
lazy from brazo.simulation.reports.comparison_page import comparison_page

QUANTILES = (0.05, 0.5, 0.95, 0.99)


class Curve(NamedTuple):
    """Cumulative regret at checkpoints, from the first `runs` runs: all, up to 10,000."""

    t: np.ndarray
    regret: np.ndarray  # the mean over runs,
    stderr: np.ndarray  # and its standard error
    low: np.ndarray  # nine runs in ten have a regret between low
    high: np.ndarray  # and high
    best_share: np.ndarray  # of all pulls so far, on a best arm
    runs: int


class Difference(NamedTuple):
    """How much more `policy` loses than `versus`, with an interval for the simulation's error."""

    policy: str
    versus: str
    estimate: float
    low: float
    high: float


class Outcome:
    """One policy's runs. `strata` has a row of runs for each problem; problems count equally."""

    departure = ""  # from the textbook's formula, in a sentence
    name: str
    regret: np.ndarray
    best_share: float
    noise: float  # the most that rounding may have added to a run's regret

    def strata(self) -> np.ndarray:
        raise NotImplementedError

    def paths(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Checkpoints, then regret and best share so far, each (problems, checkpoints, runs)."""
        raise NotImplementedError

    @property
    def mean(self) -> float:
        return denoised(self.regret.mean(), self.noise)

    @property
    def stderr(self) -> float:
        return denoised(standard_error(self.strata()), self.noise)

    def quantile(self, q: float | Sequence[float]) -> Any:
        """Of the final regret of single runs."""
        return all_denoised(np.quantile(self.strata(), q), self.noise)[()]

    @cached_property
    def curve(self) -> Curve:
        t, regret, best_share = self.paths()
        low, high = np.quantile(regret, [0.05, 0.95], axis=(0, 2))
        mean, share = regret.mean(axis=(0, 2)), best_share.mean(axis=(0, 2))
        return Curve(t, mean, standard_error(regret), low, high, share, regret.shape[-1])

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "regret": self.mean,
            "stderr": finite(self.stderr),
            "quantiles": dict(
                zip(map(str, QUANTILES), self.quantile(QUANTILES).tolist(), strict=True)
            ),
            "best_share": self.best_share,
        }

    def __repr__(self) -> str:
        return f"<{self.name}: mean regret {self.mean:.4g}, standard error {self.stderr:.2g}>"


def standard_error(values: np.ndarray) -> Any:
    """Of the mean over the first axis (fixed problems) and the last (independent runs)."""
    if values.shape[-1] < 2:
        return np.full(values.shape[1:-1], math.nan)
    values = values - values[..., :1]  # so that equal runs give exactly 0
    return np.sqrt(values.var(axis=-1, ddof=1).sum(axis=0) / values.shape[-1]) / len(values)


class PolicyResult(Outcome):
    """`regret` has each run's final regret, and `pulls` each run's count for each arm."""

    contextual = False  # whether the policy chose by context

    def __init__(
        self, name: str, problem: Problem, curve_rounds: np.ndarray, board: Scoreboard, row: int
    ) -> None:
        self.name, self.problem, self.horizon = name, problem, int(curve_rounds[-1])
        self.regret, self.pulls = board.regret[row], board.pulls[row]
        self._lost, self.verdicts = board.lost[row], board.verdicts[row]
        self.pulls_so_far = board.pulls_so_far  # by checkpoint, early run and arm
        self._marks, self._best_pulls, self._curves = (
            curve_rounds,
            board.best_pulls[row],
            board.curves[:, row],
        )

    @property
    def noise(self) -> float:  # type: ignore[override]
        return float(SUMMING * np.abs(self.regret).max() + self.horizon * self.problem.gap_error)

    def strata(self) -> np.ndarray:
        return self.regret[None]

    def paths(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._marks, self._curves[:1], self._curves[1:] / self._marks[:, None]

    @property
    def best_share(self) -> float:  # type: ignore[override]
        """The share of all pulls that went to a best arm."""
        return float(self._best_pulls.mean() / self.horizon)

    @property
    def regret_by_arm(self) -> np.ndarray:
        """Each arm's mean gap times pulls; they sum to the mean regret."""
        if self._lost.size:
            return np.asarray(self._lost.mean(axis=0))
        if self.problem.means.ndim == 1:
            return self.problem.regret_by_arm(self.pulls.mean(axis=0))
        return np.asarray(self.problem.regret_by_arm(self.pulls).mean(axis=0))

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "pulls": self.pulls.mean(axis=0).tolist()}


class Outcomes[Kind: Outcome](Answer, Tidy, Mapping[str, Kind]):
    """Each policy's outcome, by its label."""

    outcomes: dict[str, Kind]
    seed: int

    def __getitem__(self, label: str) -> Kind:
        if label not in self.outcomes:
            raise KeyError(f"No policy {label!r}. There are: {choices(str(label), self)}")
        return self.outcomes[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outcomes)

    def __len__(self) -> int:
        return len(self.outcomes)

    def describe(self) -> Document:
        return describe(self)

    def page(self, lang: str, command: str | None) -> Page:
        return comparison_page(self, lang, command)

    @property
    def runs(self) -> int:
        return len(next(iter(self.values())).regret)

    @property
    def best(self) -> str:
        """The policy that lost least, other than the oracle."""
        return min(self, key=lambda label: (label.lower() == "oracle", self[label].mean))

    def difference(self, policy: str, versus: str, level: float = 0.95) -> Difference:
        """Paired run by run, since the policies met the same arms and the same luck."""
        paired = self[policy].strata() - self[versus].strata()
        freedom, tail = max(1, paired.size - len(paired)), (1 + number("level", level, 0, 1)) / 2
        noise = self[policy].noise + self[versus].noise
        estimate = denoised(paired.mean(), noise)
        margin = float(stdtrit(freedom, tail) * denoised(standard_error(paired), noise))
        return Difference(policy, versus, estimate, estimate - margin, estimate + margin)

    def differences(self) -> list[Difference]:
        """Every other policy against the best."""
        return [self.difference(label, self.best) for label in self if label != self.best]

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": self.runs,
            "seed": self.seed,
            "policies": [outcome.to_dict() for outcome in self.values()],
            "differences": [
                {**d._asdict(), "low": finite(d.low), "high": finite(d.high)}
                for d in self.differences()
            ],
        }

    def columns(self, table: str) -> dict[str, Any]:
        return tidy_columns(self, table)


@dataclass(repr=False, eq=False)
class Result(Outcomes[PolicyResult]):
    problem: Problem
    outcomes: dict[str, PolicyResult]
    seed: int
    delay: int = 0
    batch: int = 1

    @property
    def horizon(self) -> int:
        return next(iter(self.values())).horizon

    def to_dict(self) -> dict[str, Any]:
        gain = {"context": context_gain(self)} if self.problem.features else {}
        return {**self.describe_problem(), **super().to_dict(), **gain}

    def describe_problem(self) -> dict[str, Any]:
        """Where each run has its own arms, means and gaps are averages, and there is no bound."""
        problem = self.problem
        means, gaps = (
            np.atleast_2d(v).mean(axis=0).tolist() for v in (problem.means, problem.gaps)
        )
        bounded = problem.has_bound and problem.means.ndim == 1
        return {
            "arms": [
                {"name": name, "mean": mean, "gap": gap}
                for name, mean, gap in zip(problem.names, means, gaps, strict=True)
            ],
            "minimize": problem.minimize,
            "lai_robbins": finite(problem.lai_robbins()) if bounded else None,
            "horizon": self.horizon,
            **({"slots": problem.slots, "cascade": problem.cascades} if problem.slots > 1 else {}),
        }
