"""`compare`: simulate policies on the arms in a results file, allowing for what it leaves open."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brazo.checks import whole
from brazo.document import Document, Grid
from brazo.errors import InputError
from brazo.lab import summary
from brazo.lab.groups import GroupedResult
from brazo.lab.results import Result
from brazo.lab.simulation import DEFAULT_HORIZON, DEFAULT_POLICIES, simulate
from brazo.policies.lookup import Policies, labelled
from brazo.problems.evidence import ESTABLISHED, Evidence
from brazo.problems.problem import Problem
from brazo.text import Text, percent, quoted


@dataclass(repr=False)
class Comparison:
    """`result` takes the means as true. `redrawn`, if the best arm is in doubt, does not."""

    result: Result | GroupedResult
    redrawn: Result | GroupedResult | None = None
    evidence: dict[str, Evidence] = field(default_factory=dict)
    chances: dict[str, np.ndarray] = field(default_factory=dict)  # of each arm being the best
    notes: list[Text] = field(default_factory=list)

    def __getitem__(self, policy: str) -> Any:
        return self.result[policy]

    def __repr__(self) -> str:
        return self.describe().plain()

    def doubtful_groups(self) -> int:
        return sum(self._chance_of_leader(name) < ESTABLISHED for name in self.evidence)

    def _chance_of_leader(self, group: str) -> float:
        return float(self.chances[group][self.evidence[group].problem.best_arm])

    def doubt(self) -> Text | None:
        """What to say first when the data leave the best arm open."""
        if not self.doubtful_groups():
            return None
        if isinstance(self.result, GroupedResult):
            return Text(
                "The data do not establish the best arm in {doubtful:,} of {n:,} groups.",
                doubtful=self.doubtful_groups(),
                n=len(self.evidence),
            )
        problem = self.result.problem
        return Text(
            "The data do not establish the best arm: {arm} looks best, with probability {chance}.",
            arm=quoted(problem.names[problem.best_arm]),
            chance=percent(self._chance_of_leader("")),
        )

    def warnings(self) -> list[Text]:
        assumption = [Text("The result holds if the observed means are the true ones.")]
        found = [self.doubt(), *self.notes, *(assumption if self.evidence else [])]
        return [text for text in found if text]

    def describe(self) -> Document:
        if not self.evidence:
            return summary.describe(self.result)
        parts: list[str | Grid | None] = [
            self.doubt(),
            *self.notes,
            Text("If the observed means are true, {verdict}", verdict=summary.verdict(self.result)),
            summary.policy_table(self.result),
        ]
        if self.redrawn is not None:
            parts += [
                self.redrawn_verdict(),
                summary.policy_table(self.redrawn)._replace(caption=""),
            ]
        if isinstance(self.result, Result):
            problem = self.result.problem
            parts += [
                summary.arm_table(problem, self.evidence[""].counts),
                summary.bound_note(problem),
            ]
        return Document(part for part in parts if part)

    def redrawn_verdict(self) -> Text:
        return Text(
            "With the means redrawn from their posterior in each run, {verdict}",
            verdict=summary.verdict(self.redrawn),
        )

    def to_dict(self) -> dict[str, Any]:
        found = {"warnings": self.warnings(), **self.result.to_dict()}
        if not self.evidence:
            return found
        for group in found.get("groups", [{"name": "", "arms": found["arms"]}]):
            known = (
                self.evidence[group["name"]].counts.tolist(),
                self.chances[group["name"]].tolist(),
            )
            for arm, count, chance in zip(group["arms"], *known, strict=True):
                arm.update(n=count, chance_best=chance)
        found["best_arm_established"] = not self.doubtful_groups()
        found["redrawn"] = self.redrawn and {
            "policies": [outcome.to_dict() for outcome in self.redrawn.values()]
        }
        return found


def compare(
    data: Any,
    policies: Policies = DEFAULT_POLICIES,
    *,
    arm: str | None = None,
    reward: str | None = None,
    trials: str | None = None,
    group: str | None = None,
    minimize: bool = False,
    horizon: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Comparison:
    """What `brazo compare` does. `data` is a problem, a path, a frame or a dict of columns.

    With `trials`, each row holds `reward` successes in `trials` tries. With `group`, each group
    is a problem of its own. The default horizon is the number of observations.
    """
    chosen = labelled(policies)

    def play(problems: Any, horizons: Any, runs: int | None) -> Any:
        return simulate(problems, chosen, horizons, runs, seed, threads, progress=progress)

    if isinstance(data, Problem):
        if minimize and not data.minimize:
            raise InputError("For a problem, set minimize=True where you make it.")
        return Comparison(play(data, DEFAULT_HORIZON if horizon is None else horizon, runs))

    from brazo.problems.observed import evidence_by_group  # these import Polars
    from brazo.tables.observations import read_observations
    from brazo.tables.table import FileOptions

    columns = {"arm": arm, "reward": reward, "trials": trials, "group": group}
    table = read_observations(data, columns, FileOptions(encoding, decimal, sheet))
    evidence = evidence_by_group(table, minimize)

    def each(value: Callable[[Evidence], Any]) -> Any:
        values = {name: value(item) for name, item in evidence.items()}
        return values[""] if group is None else values

    horizons = each(lambda item: int(item.counts.sum())) if horizon is None else horizon
    result = play(each(lambda item: item.problem), horizons, runs)
    generator = np.random.default_rng([whole("seed", seed, 0, 2**64 - 1), 1])
    chances = {
        name: item.chance_of_best(generator, len(evidence)) for name, item in evidence.items()
    }
    comparison = Comparison(result, None, evidence, chances, table.notes)
    if comparison.doubtful_groups():
        redrawn = each(lambda item: item.redrawn(result.runs, generator))
        comparison.redrawn = play(redrawn, horizons, result.runs)
    return comparison
