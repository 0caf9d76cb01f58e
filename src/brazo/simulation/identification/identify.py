"""`identify`: how many draws does it take to find the best arm, and how often is it wrong?"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from brazo._base.checks import number, whole
from brazo._base.errors import InputError, choices
from brazo.engine import Arm, Peers
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.text import figure
from brazo.problems.families import as_problem
from brazo.problems.problem import Problem
from brazo.simulation.identification import methods as rules
from brazo.simulation.job import Job
from brazo.simulation.results import PolicyResult, standard_error
from brazo.simulation.simulate import MAX_HORIZON, default_runs
from brazo.simulation.sites import site_for
from brazo.theory.allocation import optimal_shares
from brazo.theory.divergence import kl_bernoulli

FIXED_CONFIDENCE = (
    rules.TrackAndStop,
    rules.TopTwoThompson,
    rules.SuccessiveElimination,
    rules.LUCB,
)
PATIENCE = 1000  # times the characteristic time, after which a run counts as undecided


def hardness(problem: Problem) -> tuple[float, np.ndarray]:
    """The characteristic time T*, and the shares of draws that attain it."""
    family, shares = problem.family, np.zeros(problem.arms)
    scales = [family.information(Arm(k, 1, 0, 0, 0, Peers(0, 0, 0))) for k in range(problem.arms)]
    with np.errstate(all="ignore"):
        means = family.offset + family.sign * problem.means
        return optimal_shares(family, means, np.array(scales, dtype=float), shares), shares


@dataclass(repr=False)
class Identification(Answer):
    problem: Problem
    outcomes: dict[str, PolicyResult]
    delta: float
    budget: int | None
    heuristic: bool
    characteristic_time: float  # NaN outside the known families, or with tied best arms
    shares: np.ndarray
    notes: tuple[str, ...] = ()

    @property
    def lower_bound(self) -> float:
        """The fewest mean draws of any method that errs at most `delta` on every problem."""
        return float(self.characteristic_time * kl_bernoulli(self.delta, 1 - self.delta))

    def _row(self, outcome: PolicyResult) -> dict[str, Any]:
        draws, decided = outcome.pulls.sum(axis=1), outcome.verdicts >= 0
        wrong = decided & (self.problem.gaps[outcome.verdicts] > 0)
        return {
            "name": outcome.name,
            "draws": float(draws.mean()),
            "stderr": finite(standard_error(draws[None])),
            "error_rate": float(wrong.mean()),
            "error_stderr": finite(standard_error(1.0 * wrong[None])),
            "undecided": float(1 - decided.mean()),
            "pulls": outcome.pulls.mean(axis=0).tolist(),
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "delta": self.delta,
            "budget": self.budget,
            "runs": len(next(iter(self.outcomes.values())).regret),
            "characteristic_time": finite(self.characteristic_time),
            "lower_bound": finite(self.lower_bound),
            "optimal_shares": list(map(finite, self.shares)),
            "methods": [self._row(outcome) for outcome in self.outcomes.values()],
            "warnings": self.notes,
        }

    def describe(self) -> Document:
        found = self.to_dict()
        first = min(found["methods"], key=lambda row: row["draws"])
        answer = (
            f'"{first["name"]}" takes {figure(first["draws"])} draws on average, and named a wrong '
            f"arm in {first['error_rate']:.1%} of {found['runs']:,} runs."
        )
        rows = [
            [
                row["name"],
                figure(row["draws"]),
                figure(row["stderr"] or 0, 2),
                f"{row['error_rate']:.1%} ± {row['error_stderr'] or 0:.1%}",
                f"{row['undecided']:.1%}",
            ]
            for row in found["methods"]
        ]
        document = Document([answer, *self.notes])
        document.append(Grid(["Method", "Draws", "Std. error", "Wrong", "Undecided"], rows))
        if math.isfinite(self.lower_bound):
            document.append(
                f"Lower bound: a method that errs at most {100 * self.delta:g}% of the time on "
                f"every problem needs {figure(self.lower_bound)} draws here, on average."
            )
        if self.budget is not None or self.heuristic:
            document.append("This stopping rule does not guarantee an error rate.")
        return document


def identify(
    problem: Problem | str,
    methods: Iterable[str] | None = None,
    *,
    delta: float = 0.05,
    budget: int | None = None,
    heuristic: bool = False,
    runs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Identification:
    """Simulate methods that look for the best arm, and count their draws and errors.

    Parameters
    ----------
    problem : Problem or str
        The arms.
    methods : list of str, optional
        Of "track-and-stop", "top-two-thompson", "successive-elimination", "lucb" and
        "sequential-halving". The default is all that suit the mode.
    delta : float
        The largest chance of naming the wrong arm.
    budget : int, optional
        A fixed number of draws, in place of `delta`.
    heuristic : bool
        Whether to stop by a threshold that is quicker and has no guarantee.
    runs, seed, threads : int, optional
        As for `simulate`.

    Returns
    -------
    Identification
        Each method's mean number of draws and error rate, beside the lower bound.

    Examples
    --------
    >>> found = bz.identify("A", ["track-and-stop"], runs=100)
    >>> found.to_dict()["methods"][0]["name"]
    'track-and-stop'
    """
    problem = as_problem(problem, same_in_every_run=True)
    delta = number("delta", delta, 1e-100, 0.5)
    if problem.arms < 2 or problem.changes:
        raise InputError("Finding the best arm needs two or more arms with fixed means.")
    time, shares = math.nan, np.full(problem.arms, math.nan)
    if problem.has_bound and (problem.gaps == 0).sum() == 1:
        time, shares = hardness(problem)
    known: dict[str, Any] = {rule.name: rule(delta, bool(heuristic)) for rule in FIXED_CONFIDENCE}
    if budget is not None:
        known = {rules.SequentialHalving.name: rules.SequentialHalving()}
        horizon = expected = whole("budget", budget, 2 * problem.arms, MAX_HORIZON)
    elif not time < MAX_HORIZON / PATIENCE:
        raise InputError(
            "A guarantee needs one clearly best arm, and Bernoulli, Gaussian, Poisson or "
            "exponential rewards. Give a budget instead."
        )
    else:
        scale = (time + problem.arms) * max(1, -math.log(delta) / 10)
        horizon, expected = min(math.ceil(PATIENCE * scale), MAX_HORIZON), math.ceil(200 * scale)
    wanted = [methods] if isinstance(methods, str) else list(methods or known)
    for name in wanted:
        if name not in known:
            mode = "without" if budget is None else "with"
            raise InputError(
                f"No method {name!r} {mode} a budget. There are: {choices(name, known)}"
            )
    runs = default_runs([problem.arms], [expected]) if runs is None else whole("runs", runs)
    job = Job(
        [problem], [horizon], {name: known[name] for name in wanted}, runs, seed, curves=False
    )
    outcomes = job.run(site_for(threads), True)[0].outcomes
    return Identification(problem, outcomes, delta, budget, heuristic, time, shares)
