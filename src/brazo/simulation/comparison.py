"""`compare`: simulate policies on the arms in a results file, allowing for what it leaves open."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from brazo._base.errors import InputError
from brazo.policies.machinery.lookup import Policies, labelled
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid
from brazo.presentation.page import Page
from brazo.presentation.text import Text, call_text, figure, percent, quoted
from brazo.problems.environment import Environment
from brazo.problems.families import as_problem
from brazo.problems.problem import Problem
from brazo.problems.summary import arm_table, bound_note
from brazo.problems.uncertainty import ESTABLISHED, ObservedArms
from brazo.simulation import summary
from brazo.simulation.groups import GroupedResult
from brazo.simulation.results import Difference, Result
from brazo.simulation.simulate import DEFAULT_POLICIES, WITHOUT_CONTEXT, simulate, usual_policies
from brazo.simulation.sites import Folder
lazy from brazo.problems.context_table import ContextTable
lazy from brazo.problems.observed import observed, reward_table
lazy from brazo.simulation.reports.comparison_page import comparison_page
lazy from brazo.tables.table import FileOptions

Outcome = Result | GroupedResult
PLAUSIBLE_MEANS = 80  # draws from the posterior on which the two leading policies meet


@dataclass(repr=False)
class Comparison(Answer):
    """`result` takes a file's means as true. `redrawn` draws them from their posterior."""

    result: Outcome
    evidence: dict[str, ObservedArms] = field(
        default_factory=dict
    )  # by group; "" if there are none
    notes: list[Text] = field(default_factory=list)
    unit: str | None = None
    replay: Any = None  # simulates other arms with this comparison's settings
    code: str | None = None

    def __getitem__(self, policy: str) -> Any:
        return self.result[policy]

    def _generator(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.result.seed, purpose])

    @cached_property
    def chances(self) -> dict[str, np.ndarray]:
        """Each arm's posterior probability of being the best, by group."""
        generator, groups = self._generator(1), len(self.evidence)
        return {name: e.probability_best(generator, groups) for name, e in self.evidence.items()}

    @cached_property
    def redrawn(self) -> Any:
        if not self.evidence:
            return None
        generator, runs = self._generator(2), self.result.runs
        problems = {name: item.redrawn(runs, generator) for name, item in self.evidence.items()}
        return self.replay(
            problems if isinstance(self.result, GroupedResult) else problems[""], runs
        )

    def answer(self) -> Text:
        """The verdict in one sentence. Where the best arm is in doubt, its range counts that."""
        if not self.evidence:
            return summary.verdict(self.result)
        if not self.doubtful_groups():
            return self.observed_verdict()
        redrawn, rival = self.redrawn, summary.nearest_rival(self.redrawn)
        if rival is None or redrawn.runs < 2:
            return self.redrawn_verdict()
        low, high = self._plausible_margin(rival)
        values = {"best": quoted(redrawn.best), "next": quoted(rival.policy)}
        values["loss"] = summary.loss(redrawn, self.unit)
        values["margin"], values["low"], values["high"] = (
            figure(v, 3) for v in (rival.estimate, low, high)
        )
        if low > 0 and rival.low > 0:
            return Text(
                "{best} loses least: {loss}, which is {margin} less than {next} ({low} to {high}, "
                "a 95% range that counts the uncertainty in both the data and the simulation).",
                **values,
            )
        return Text(
            "{best} is expected to lose least, {loss}, but {next} may do as well: the difference "
            "is {margin} ({low} to {high}, a 95% range that counts the uncertainty in both the "
            "data and the simulation).",
            **values,
        )

    def _plausible_margin(self, rival: Difference) -> tuple[float, float]:
        if isinstance(self.result, GroupedResult):
            # Each run is one draw of every group's means, and the groups average its luck away.
            paired = self.redrawn[rival.policy].strata() - self.redrawn[rival.versus].strata()
            reach = (rival.high - rival.estimate) * math.sqrt(paired.shape[1] + 1)
            return rival.estimate - reach, rival.estimate + reach
        drawn = self.evidence[""].redrawn(PLAUSIBLE_MEANS, self._generator(3))
        worlds = {str(i): copy.copy(drawn) for i in range(PLAUSIBLE_MEANS)}
        for world, means in zip(worlds.values(), drawn.means, strict=True):
            world.means = means
        result = self.replay(worlds, max(2, self.result.runs // 20), rival[:2])
        margins = (result[rival.policy].strata() - result[rival.versus].strata()).mean(axis=1)
        low, high = np.quantile(margins, [0.025, 0.975], method="weibull")
        return min(low, rival.low), max(high, rival.high)

    def page(self, lang: str, command: str | None) -> Page:
        counts = self.evidence[""].counts if "" in self.evidence else None
        page = comparison_page(self.result, lang, command or self.code, counts)
        page.answer, page.notes = self.answer(), [*filter(None, [self.doubt()]), *self.notes]
        if self.evidence:
            (title, tables), *rest = page.sections
            if self.doubtful_groups():
                redrawn = summary.policy_table(self.redrawn)._replace(caption="")
                tables = [self.observed_verdict(), *tables, self.redrawn_verdict(), redrawn]
            page.sections = [(title, tables), *rest]
            page.notes.append(Text("The charts hold if the observed means are the true ones."))
        return page

    def doubtful_groups(self) -> int:
        return sum(self._chance_of_leader(name) < ESTABLISHED for name in self.evidence)

    def _chance_of_leader(self, group: str) -> float:
        return float(self.chances[group][self.evidence[group].problem.best_arm])

    def doubt(self) -> Text | None:
        """What to say when the data leave the best arm open."""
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
            return Document([*self.notes, *summary.describe(self.result)])
        parts: list[str | Grid | None] = [
            self.answer(),
            self.doubt(),
            *self.notes,
            self.observed_verdict() if self.doubtful_groups() else None,
            summary.policy_table(self.result),
            *summary.departures(self.result),
        ]
        if self.doubtful_groups():
            parts += [
                self.redrawn_verdict(),
                summary.policy_table(self.redrawn)._replace(caption=""),
            ]
        if isinstance(self.result, Result):
            problem = self.result.problem
            parts += [
                arm_table(problem, self.evidence[""].counts),
                bound_note(problem),
            ]
        return Document(part for part in parts if part)

    def observed_verdict(self) -> Text:
        verdict = summary.verdict(self.result, self.unit)
        return Text("If the observed means are true, {verdict}", verdict=verdict)

    def redrawn_verdict(self) -> Text:
        return Text(
            "With the means redrawn from their posterior in each run, {verdict}",
            verdict=summary.verdict(self.redrawn, self.unit),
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
        if self.doubtful_groups():
            found["redrawn"] = {"policies": [o.to_dict() for o in self.redrawn.values()]}
        return found


def compare(
    data: Any,
    policies: Policies | None = None,
    *,
    arm: str | None = None,
    reward: str | None = None,
    trials: str | None = None,
    group: str | None = None,
    columns: Sequence[str] | None = None,
    label: str | None = None,
    context: Sequence[str] | None = None,
    minimize: bool = False,
    horizon: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    delay: int = 0,
    batch: int = 1,
    slots: int = 1,
    cascade: bool = False,
    interpreted: bool = False,
    progress: bool = True,
    client: Any = None,
    checkpoint: Folder = None,
    **reading: Any,
) -> Comparison:
    """Simulate policies on the arms in a results file. This is what `brazo compare` does.

    The parameters that are not listed here are those of `simulate`.

    Parameters
    ----------
    data : Problem, path, data frame or dict of columns
        The results, or a problem.
    arm, reward : str, optional
        The columns that hold each row's arm and reward.
    trials : str, optional
        A column of counts. Each row is then `reward` successes in `trials` tries.
    group : str, optional
        A column whose every value is a problem of its own.
    columns : list of str, optional
        One column for each arm, where a row holds every arm's reward for one round.
    label : str, optional
        A column with the right arm for each row, as in `ContextTable`.
    context : list of str, optional
        The columns of features, with `label` or `columns`.
    minimize : bool
        Whether lower rewards are better.
    horizon : int, optional
        The default is the number of observations.
    **reading
        What else describes the file, as for `analyze`: `time`, `unit`, `combine`, `variance`, `sd`,
        `arms`, `event`, `blank`, `missing`, `cumulative`, `drop_totals`, `as_written`, `paired`,
        `time_format`, `encoding`, `decimal` and `sheet`.

    Returns
    -------
    Comparison
        Its `result` is the simulation on the observed means. Where the best arm is in doubt, it
        also has the regret with the means redrawn from their posterior.

    Examples
    --------
    >>> totals = {"page": ["old", "new"], "sales": [30, 60], "visits": [500, 500]}
    >>> columns = {"arm": "page", "reward": "sales", "trials": "visits"}
    >>> found = bz.compare(totals, ["thompson", "uniform"], **columns)
    >>> found.result.best
    'thompson'
    """
    timing: dict[str, Any] = {"delay": delay, "batch": batch, "progress": progress}
    timing |= {"client": client, "checkpoint": checkpoint, "interpreted": interpreted}
    timing |= (slate := {"slots": slots, "cascade": cascade} if slots != 1 or cascade else {})
    if issubclass(data if isinstance(data, type) else type(data), Environment):
        data = as_problem(data)
    roles = {"arm": arm, "reward": reward, "trials": trials, "group": group}
    layout: dict[str, Any] = {"columns": columns, "label": label, "context": context}
    chosen = labelled(DEFAULT_POLICIES if policies is None else policies)

    def code(result: Outcome) -> str:
        options = {"policies": list(result), **roles, **layout, "minimize": minimize}
        options |= {"horizon": horizon, "runs": result.runs, "delay": delay, "batch": batch}
        return call_text("compare", data, {**options, "seed": seed, **slate, **reading})

    def whole(problem: Problem) -> Result:
        some = labelled(usual_policies(problem)) if policies is None else chosen
        if problem.features and all(p.with_context().contextual for p in some.values()):
            some = {**some, **labelled(WITHOUT_CONTEXT)}  # to tell whether context paid
        return simulate(problem, some, horizon, runs, seed, threads, **timing)

    if isinstance(data, Problem):
        for key in reading:
            raise InputError(f"--{key} describes a file, so it does not go with a problem.")
        if minimize and not data.minimize:
            raise InputError("For a problem, set minimize=True where you make it.")
        return Comparison(whole(data), notes=list(getattr(data, "notes", ())))

    if any(layout.values()) and any(roles.values()):
        raise InputError(
            "Give --arm and --reward, or --columns or --label, but not both. For a log with "
            "--context, use evaluate."
        )
    for key in reading.keys() - {"encoding", "decimal", "sheet"} if any(layout.values()) else ():
        raise InputError(f"--{key} does not go with --columns or --label, whose rows are rounds.")
    if label is not None or context is not None:
        requests = ContextTable(data, **layout, minimize=minimize, **reading)
        return Comparison(found := whole(requests), notes=list(requests.notes), code=code(found))
    if columns:
        adversary, notes = reward_table(data, columns, FileOptions(**reading), minimize)
        return Comparison(found := whole(adversary), notes=notes, code=code(found))
    evidence, notes = observed(data, {**roles, **reading}, minimize)

    problems: Any = {name: item.problem for name, item in evidence.items()}
    sizes: Any = {name: int(item.counts.sum()) for name, item in evidence.items()}
    if group is None:
        problems, sizes = problems[""], sizes[""]

    def play(problems: Any, runs: int | None, labels: Iterable[str] = chosen) -> Any:
        some, rounds = {k: chosen[k] for k in labels}, sizes if horizon is None else horizon
        return simulate(problems, some, rounds, runs, seed, threads, **timing)

    result = play(problems, runs)
    return Comparison(result, evidence, notes, quoted(str(reward)), play, code(result))
