"""`bound`: what theory says of a problem, with no simulation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from brazo._base.checks import whole
from brazo._base.errors import InputError
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, finite
from brazo.presentation.page import Page
from brazo.presentation.text import Text, figure
from brazo.problems.families import as_problem
from brazo.problems.problem import NO_BOUND, Problem
from brazo.problems.summary import arm_table, bound_note, hardest_arm, listed_arms
lazy from brazo.simulation.reports.comparison_page import arm_parts


@dataclass(repr=False)
class Bound(Answer):
    problem: Problem
    horizon: int
    notes: tuple[Text, ...] = ()

    @property
    def pulls(self) -> np.ndarray:
        """ln T / KL: the pulls that rule each worse arm out, as T grows. NaN for a best arm."""
        with np.errstate(all="ignore"):
            needed = math.log(self.horizon) / self.problem.divergences
        return np.where(self.problem.gaps > 0, needed, math.nan)

    def answer(self) -> Text:
        coefficient = self.problem.lai_robbins()
        return Text(
            "The Lai-Robbins coefficient is {c}; times ln T, that is {regret} at T = {n:,}.",
            c=figure(coefficient),
            regret=figure(coefficient * math.log(self.horizon), 3),
            n=self.horizon,
        )

    def describe(self) -> Document:
        table = arm_table(self.problem, most=50)
        pulls = self.pulls[listed_arms(self.problem, 50)]
        rows = [
            [*row, "" if math.isnan(n) else figure(n, 3)]
            for row, n in zip(table.rows, pulls, strict=True)
        ]
        table = table._replace(headings=[*table.headings, Text("Pulls needed")], rows=rows)
        document = Document([self.answer(), *self.notes, table, hardest_arm(self.problem)])
        if np.nansum(self.pulls) > self.horizon / 2:
            document.append(
                Text("The horizon is too short to rule those arms out; the bound says little here.")
            )
        return Document([*document, bound_note(self.problem)])

    def to_dict(self) -> dict[str, Any]:
        problem = self.problem
        columns = (
            problem.means,
            problem.gaps,
            problem.divergences,
            problem.lai_robbins_terms(),
            self.pulls,
        )
        arms = [
            {
                "name": name,
                **dict(zip(("mean", "gap", "kl", "term", "pulls"), map(finite, row), strict=True)),
            }
            for name, *row in zip(problem.names, *columns, strict=True)
        ]
        coefficient = finite(problem.lai_robbins())
        return {
            "arms": arms,
            "lai_robbins": coefficient,
            "horizon": self.horizon,
            "warnings": self.notes,
        }

    def page(self, lang: str, command: str | None) -> Page:
        pictures = [part for part in arm_parts(self.problem, lang) if hasattr(part, "chart")]
        sections = [(Text("The arms"), [*self.describe()[1 + len(self.notes) :], *pictures])]
        command = command or f"bz.bound(bz.{self.problem!r}, {self.horizon})"
        return Page(Text("The Lai-Robbins bound"), self.answer(), self.notes, sections, command)


def bound(problem: Problem | str, horizon: int = 1000) -> Bound:
    """Work out what theory says of a problem, without simulating it.

    Parameters
    ----------
    problem : Problem or str
        The arms.
    horizon : int
        The number of rounds at which the bound is evaluated.

    Returns
    -------
    Bound
        The gaps, the KL divergences, the Lai-Robbins coefficient, and the pulls that each arm
        needs.

    Examples
    --------
    >>> round(bz.bound("A").to_dict()["lai_robbins"], 3)
    3.474
    """
    problem = as_problem(problem, same_in_every_run=True)
    if not problem.has_bound:
        raise InputError(NO_BOUND)
    return Bound(problem, whole("horizon", horizon))
