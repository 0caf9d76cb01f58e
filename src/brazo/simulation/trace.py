"""`trace`: one run, round by round."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from brazo._base.checks import whole
from brazo._base.errors import InputError
from brazo._base.rounding import ROUNDING, SUMMING, all_denoised
from brazo.engine import Tracer, player_for
from brazo.policies.machinery.lookup import PolicyLike, labelled
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page, Part, Picture
from brazo.presentation.text import Numeral, Text, figure, quoted
from brazo.problems.families import as_problem
from brazo.problems.problem import Problem
from brazo.rewards.family import Family
from brazo.simulation.job import Job
from brazo.simulation.sites import Site
from brazo.simulation.tidy import Tidy
lazy from brazo.simulation.reports.arm_charts import beliefs
lazy from brazo.simulation.reports.learning_charts import posteriors

MOST_CELLS = 5_000_000
SHOWN_ROUNDS, SHOWN_ARMS = 200, 6


@dataclass(repr=False)
class Trace(Answer, Tidy):
    """`scores[t]` is what the policy ranked in round t + 1; NaN where it ranked nothing.

    Scores are as the policy saw them, higher being better. All else is in the user's own sign.
    """

    problem: Problem
    policy: str
    seed: int
    choices: np.ndarray
    rewards: np.ndarray
    scores: np.ndarray
    family: Family  # with the policy's prior
    regret: np.ndarray  # so far, after each round

    @cached_property
    def beliefs(self) -> np.ndarray:
        """The posterior's 5%, 50% and 95% points after each round: shape (3, rounds, arms)."""
        return self.quantiles(np.array([[0.05], [0.5], [0.95]]), slice(None))

    def quantiles(self, levels: np.ndarray, rounds: int | slice) -> np.ndarray:
        """Of each arm's posterior, after those rounds, counted from 0."""
        played = self.choices[:, None] == np.arange(self.problem.arms)
        paid = np.where(played, self.rewards[:, None], 0)
        centred = np.where(played, paid - self.rewards[0], 0)
        pulls = played.cumsum(axis=0)
        with np.errstate(all="ignore"):
            squares = (centred**2).cumsum(axis=0) - centred.cumsum(axis=0) ** 2 / pulls
            known = pulls[rounds], paid.cumsum(axis=0)[rounds], squares[rounds]
            return np.asarray(self.family.quantiles(levels[..., None], *known))

    def columns(self, table: str) -> dict[str, Any]:
        rounds, arms = self.scores.shape
        played = (self.choices[:, None] == np.arange(arms)).ravel()
        return {
            "round": (1 + np.arange(rounds)).repeat(arms),
            "arm": list(self.problem.names) * rounds,
            "score": self.scores.ravel(),
            "played": played,
            "reward": np.where(played, self.rewards.repeat(arms), np.nan),
            **dict(zip(("low", "median", "high"), self.beliefs.reshape(3, -1), strict=True)),
        }

    def to_dict(self) -> dict[str, Any]:
        rounds = [
            {
                "round": t + 1,
                "scores": list(map(finite, self.scores[t])),
                "arm": self.problem.names[arm],
                "reward": float(self.rewards[t]),
                "regret": float(self.regret[t]),
                "beliefs": [list(map(finite, belief)) for belief in self.beliefs[:, t].T],
            }
            for t, arm in enumerate(self.choices)
        ]
        return {
            "policy": self.policy,
            "seed": self.seed,
            "arms": self.problem.names,
            "rounds": rounds,
        }

    def describe(self) -> Document:
        names = self.problem.names
        shown = np.sort((-np.bincount(self.choices, minlength=len(names))).argsort()[:SHOWN_ARMS])
        # Where rewards can cancel, a score that is their mean keeps their rounding errors.
        noise = ROUNDING * abs(self.rewards).max() * (self.rewards.min() < 0 < self.rewards.max())
        ranked = all_denoised(self.scores[:SHOWN_ROUNDS, shown], noise)
        rows = [
            [
                Numeral(t + 1),
                *("" if np.isnan(score) else figure(score, 3) for score in ranked[t]),
                names[arm],
                figure(self.rewards[t], 3),
                figure(self.regret[t], 3),
            ]
            for t, arm in enumerate(self.choices[:SHOWN_ROUNDS])
        ]
        scores = [Text("Score of {arm}", arm=names[arm]) for arm in shown]
        caption = Text(
            "The top score is played, unless the policy is exploring or trying each arm."
        )
        if len(rows) < len(self.choices) or len(shown) < len(names):
            caption = Text("{caption} Use --json for every round and arm.", caption=caption)
        answer = Text(
            "In this one run, {policy} lost {regret} over {n:,} rounds.",
            policy=quoted(self.policy),
            regret=figure(self.regret[-1], 3),
            n=len(self.choices),
        )
        headings = [Text("Round"), *scores, Text("Played"), Text("Reward"), Text("Regret")]
        return Document([answer, Grid(headings, rows, caption)])

    def page(self, lang: str, command: str | None) -> Page:
        answer, table = cast("tuple[str, Grid]", self.describe())
        caption = Text("The marks along the bottom show which arm was played.")
        picture = Picture(Text("Beliefs over time"), caption, beliefs(self, lang=lang))
        arguments = f"bz.{self.problem!r}, {self.policy!r}, {len(self.choices)}, seed={self.seed}"
        ends = Text("A dashed line is an arm's true mean.")
        final = Picture(Text("Beliefs at the end"), ends, posteriors(self, lang=lang))
        parts: list[Part] = [picture, final, table]
        sections = [(Text("Round by round"), parts)]
        return Page(
            Text("One run"), answer, (), sections, command or f"bz.trace({arguments})", self.seed
        )


def trace(
    problem: Problem | str, policy: PolicyLike = "thompson", horizon: int = 30, seed: int = 0
) -> Trace:
    """Play one run, and record every round.

    Parameters
    ----------
    problem : Problem or str
        The arms.
    policy : str or Policy
        The policy to watch.
    horizon : int
        The number of rounds.
    seed : int
        It fixes the run.

    Returns
    -------
    Trace
        Each round's `scores`, choice and reward, and the beliefs that follow.

    Examples
    --------
    >>> bz.trace("A", "ucb1", horizon=10).scores.shape
    (10, 3)
    """
    problem, horizon = as_problem(problem, same_in_every_run=True), whole("horizon", horizon)
    if horizon * problem.arms > MOST_CELLS:
        raise InputError(f"A trace holds at most {MOST_CELLS:,} rounds times arms.")
    tracers = []

    def traced(bound: Any, *known: Any) -> Tracer:
        tracers.append(Tracer(player_for(bound, *known), horizon, problem.arms))
        return tracers[0]

    policies = labelled([policy])
    Job([problem], [horizon], policies, 1, seed, make_player=traced).run(Site(), True)
    tracer, family = tracers[0], tracers[0].policy.family
    rewards = family.sign * (tracer.rewards - family.offset) + 0.0
    rounding = SUMMING * abs(tracer.regrets) + problem.gap_error * np.arange(1, horizon + 1)
    played = tracer.choices, rewards, tracer.scores, family, all_denoised(tracer.regrets, rounding)
    return Trace(problem, next(iter(policies)), seed, *played)
