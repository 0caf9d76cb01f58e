"""`simulate`: play policies on one problem, or on many side by side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, overload

import numpy as np

from brazo.checks import whole
from brazo.engine import scheduling
from brazo.engine.loop import Scoreboard, World
from brazo.engine.scanners import player_for
from brazo.engine.workers import available_cores, run_tasks
from brazo.errors import InputError
from brazo.lab.groups import GroupedResult
from brazo.lab.progress import Progress
from brazo.lab.results import PolicyResult, Result
from brazo.memory import require_memory
from brazo.policies.base import Policy, Setting
from brazo.policies.lookup import Policies, labelled
from brazo.problems.families import as_problem
from brazo.problems.problem import Problem

DEFAULT_POLICIES = ("thompson", "kl-ucb", "ucb1", "epsilon-greedy", "greedy", "uniform")
DEFAULT_HORIZON = 1000
MAX_HORIZON = 10**12
MAX_THREADS = 1024
WORK_BUDGET = 400_000_000  # arm-rounds for each policy, when the number of runs is left open
USUAL_RUNS, FEWEST_RUNS, FEWEST_GROUP_RUNS = 1000, 16, 4
CURVE_VALUES = 2_000_000  # runs times checkpoints kept for each policy
CHECKPOINTS, GROUP_CHECKPOINTS = 100, 25


@overload
def simulate(
    problem: Problem | str,
    policies: Policies = ...,
    horizon: int = ...,
    runs: int | None = ...,
    seed: int = ...,
    threads: int | None = ...,
    *,
    progress: bool = ...,
) -> Result: ...
@overload
def simulate(
    problem: Mapping[str, Problem],
    policies: Policies = ...,
    horizon: int | Mapping[str, int] = ...,
    runs: int | None = ...,
    seed: int = ...,
    threads: int | None = ...,
    *,
    progress: bool = ...,
) -> GroupedResult: ...
def simulate(
    problem: Problem | str | Mapping[str, Problem],
    policies: Policies = DEFAULT_POLICIES,
    horizon: int | Mapping[str, int] = DEFAULT_HORIZON,
    runs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    *,
    progress: bool = True,
) -> Result | GroupedResult:
    """Play each policy for `runs` independent runs of `horizon` rounds.

    The numbers depend on `seed`, and not on `threads` or on the other policies. By default there
    are 1,000 runs, and fewer in a large job. A dict of problems, with one horizon or a dict of
    them, runs side by side and gives a `GroupedResult`.
    """
    groups = problem if isinstance(problem, Mapping) else {"": problem}
    problems = [as_problem(item) for item in groups.values()]
    if not problems:
        raise InputError("Give at least one problem.")
    if isinstance(horizon, Mapping):
        horizons = [whole(f"The horizon of {k!r}", horizon.get(k), 1, MAX_HORIZON) for k in groups]
    else:
        horizons = [whole("horizon", horizon, 1, MAX_HORIZON)] * len(problems)
    threads = available_cores() if threads is None else whole("threads", threads, 1, MAX_THREADS)
    job = Job(problems, horizons, labelled(policies), _runs(runs, problems, horizons), seed)
    results = job.run(threads, progress)
    if isinstance(problem, Mapping):
        return GroupedResult(dict(zip(map(str, groups), results, strict=True)))
    return results[0]


def default_runs(arms: Sequence[int], horizons: Sequence[int]) -> int:
    affordable = WORK_BUDGET // sum(map(scheduling.cost, arms, horizons))
    fewest = FEWEST_RUNS if len(arms) == 1 else FEWEST_GROUP_RUNS
    return int(np.clip(affordable // 16 * 16, fewest, USUAL_RUNS))


def _runs(runs: int | None, problems: Sequence[Problem], horizons: Sequence[int]) -> int:
    rows = {len(problem.means) for problem in problems if problem.means.ndim == 2}
    if runs is None:
        runs = min(rows) if rows else default_runs([p.arms for p in problems], horizons)
    runs = whole("runs", runs)
    if rows - {runs}:
        raise InputError(
            f"The means have a row for each of {max(rows - {runs}):,} runs, but runs is {runs:,}."
        )
    return runs


def checkpoints(horizons: np.ndarray, grouped: bool) -> np.ndarray:
    """Rounds that draw well on linear time and, for one problem, on logarithmic time too."""
    if grouped:
        steps = np.arange(1, GROUP_CHECKPOINTS + 1)
        return np.asarray(-(-horizons[:, None] * steps // GROUP_CHECKPOINTS))
    horizon, half = int(horizons[0]), CHECKPOINTS // 2
    if horizon <= CHECKPOINTS:
        return np.arange(1, horizon + 1)[None]
    spaced = np.r_[np.linspace(0, horizon, half + 1)[1:], np.geomspace(1, horizon, half)]
    return np.unique(spaced.round().astype(np.int64))[None]


class Job:
    """Problems that can share a block are run together, the longest first."""

    def __init__(
        self,
        problems: Sequence[Problem],
        horizons: Sequence[int],
        policies: dict[str, Policy],
        runs: int,
        seed: int,
        make_player: Callable[[Policy], Any] = player_for,
    ) -> None:
        seed, self.make_player = whole("seed", seed, 0, 2**64 - 1), make_player
        self.problems, self.policies, self.runs, self.seed = problems, policies, runs, seed
        self.marks = checkpoints(np.array(horizons), grouped=len(problems) > 1)
        self.keys = np.random.SeedSequence(seed).generate_state(len(problems), np.uint64)
        self.kept_runs = min(runs, max(2, CURVE_VALUES // self.marks.size))
        self.cost = sum(map(scheduling.cost, [p.arms for p in problems], horizons))
        self.outcomes: list[dict[str, PolicyResult]] = [{} for _ in problems]
        alike = defaultdict(list)
        for i in sorted(range(len(problems)), key=lambda i: -horizons[i]):
            alike[self._kind(problems[i])].append(i)
        self.batches = list(alike.values())

    def _kind(self, problem: Problem) -> tuple[object, ...]:
        return problem.arms, problem.family.identity(), type(problem.source)

    def run(self, threads: int, show_progress: bool) -> list[Result]:
        self._require_memory(threads)
        simulations = list(self._simulations())
        with Progress(self.cost * self.runs * len(self.policies), show_progress) as progress:
            tasks = (scheduling.tasks(*parts, threads, progress.compiling) for parts in simulations)
            run_tasks(chain.from_iterable(tasks), threads, progress.update)
        return [
            Result(problem, {label: outcomes[label] for label in self.policies}, self.seed)
            for problem, outcomes in zip(self.problems, self.outcomes, strict=True)
        ]

    def _require_memory(self, threads: int) -> None:
        kept = sum(self.runs * (problem.arms + 2) for problem in self.problems)
        kept += 2 * self.marks.size * self.kept_runs
        widest = max(problem.arms for problem in self.problems)
        working = scheduling.working_memory(self.runs * len(self.problems), widest, threads)
        require_memory(8 * kept * len(self.policies) + working, "Use fewer runs or policies")

    def _simulations(self) -> Iterator[tuple[World, Any, Scoreboard]]:
        for label, policy in self.policies.items():
            for batch in self._batches_for(policy):
                first = self.problems[batch[0]]
                bound = policy.bound_to(Setting(first.family, first.names))
                yield self._world(batch), self.make_player(bound), self._board(label, batch)

    def _batches_for(self, policy: Policy) -> list[list[int]]:
        if not any(isinstance(getattr(policy, key, 0), str) for key in policy.parameters()):
            return self.batches
        by_names = defaultdict(list)  # a parameter that is text may name an arm
        for position, batch in enumerate(self.batches):
            for i in batch:
                by_names[position, self.problems[i].names].append(i)
        return list(by_names.values())

    def _world(self, batch: list[int]) -> World:
        problems = [self.problems[i] for i in batch]
        rows = [np.atleast_2d(problem.means) for problem in problems]
        counts = np.array([len(means) for means in rows])
        source: Any = problems[0].source
        return World(
            source=source.join([problem.source for problem in problems]),
            sign=problems[0].family.sign,
            offset=problems[0].family.offset,
            runs=self.runs,
            means=rows[0] if len(rows) == 1 else np.concatenate(rows),
            first_row=counts.cumsum() - counts,
            row_step=(counts > 1).astype(np.int64),
            keys=self.keys[batch],
            marks=self.marks[batch],
        )

    def _board(self, label: str, batch: list[int]) -> Scoreboard:
        shape = len(batch), self.runs
        board = Scoreboard(
            regret=np.full(shape, np.nan),
            best_pulls=np.zeros(shape),
            pulls=np.zeros((*shape, self.problems[batch[0]].arms), np.int64),
            curves=np.zeros((2, len(batch), self.marks.shape[1], self.kept_runs)),
        )
        for row, i in enumerate(batch):
            self.outcomes[i][label] = PolicyResult(
                label, self.problems[i], self.marks[i], board, row
            )
        return board
