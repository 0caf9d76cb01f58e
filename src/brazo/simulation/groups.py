"""Results over many problems, in which each problem counts equally."""

from functools import cached_property
from typing import Any

import numpy as np

from brazo.presentation.document import finite
from brazo.simulation.results import Outcome, Outcomes, PolicyResult, Result


class GroupedOutcome(Outcome):
    """`regret` has each run's mean over groups. A curve's `t` is the share of the horizon."""

    def __init__(self, name: str, parts: list[PolicyResult]) -> None:
        self.name, self._parts = name, parts
        self._strata = np.stack([part.regret for part in parts])
        self.regret = self._strata.mean(axis=0)
        self.noise = max(part.noise for part in parts)

    def strata(self) -> np.ndarray:
        return self._strata

    def paths(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        marks, regret, best_share = zip(*(part.paths() for part in self._parts), strict=True)
        shares = np.mean([t / t[-1] for t in marks], axis=0)
        return shares, np.concatenate(regret), np.concatenate(best_share)

    @cached_property
    def best_share(self) -> float:  # type: ignore[override]
        return float(np.mean([part.best_share for part in self._parts]))

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "pulls": []}


class GroupedResult(Outcomes[GroupedOutcome]):
    """`groups` has each problem's own `Result`."""

    def __init__(self, groups: dict[str, Result]) -> None:
        self.groups = groups
        first = next(iter(groups.values()))
        self.seed, self.delay, self.batch = first.seed, first.delay, first.batch
        self.outcomes = {
            label: GroupedOutcome(label, [result[label] for result in groups.values()])
            for label in first
        }

    @property
    def horizon(self) -> float:
        """The mean over groups."""
        return float(np.mean([result.horizon for result in self.groups.values()]))

    def to_dict(self) -> dict[str, Any]:
        groups = [
            {
                "name": name,
                **result.describe_problem(),
                "policies": [
                    {"name": o.name, "regret": o.mean, "stderr": finite(o.stderr)}
                    for o in result.values()
                ],
            }
            for name, result in self.groups.items()
        ]
        overall: dict[str, Any] = {"arms": [], "lai_robbins": None, "horizon": self.horizon}
        return {**overall, **super().to_dict(), "groups": groups}
