"""Lays problems and policies out for the engine, and runs them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from brazo._base.checks import checked_seed
from brazo._base.errors import InputError
from brazo._base.memory import require_memory
from brazo._base.progress import Progress
from brazo.engine import (
    Lag,
    Schedule,
    Scoreboard,
    World,
    cost,
    leaper_for,
    player_for,
    slate_player_for,
    working_memory,
)
from brazo.policies.machinery.base import Policy, Setting
from brazo.problems.problem import Problem
from brazo.simulation.results import PolicyResult, Result
from brazo.simulation.sites import Site, play

NO_LAG = Lag()
CURVE_VALUES = 1_000_000  # runs times checkpoints kept for each policy
CHECKPOINTS, GROUP_CHECKPOINTS = 100, 25
ADDITIONS_IN_LEAPS = 10**4
FOLLOWED_RUNS, FOLLOWED_ARMS = 128, 30  # the most for which each arm's pulls are kept over time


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


def _require_precision(problem: Problem, additions: float) -> None:
    """A total must still be fine enough to take in one reward's noise, or else the arms' gaps."""
    if problem.family.name == "Gaussian" and not (problem.changes or problem.features):
        size, sigma = np.abs(problem.means).max(), problem.family.sigmas.min()  # type: ignore[attr-defined]
        gap = np.min(problem.gaps, where=problem.gaps > 0, initial=np.inf)
        if np.spacing(size * additions) > max(sigma, gap / 10):
            raise InputError(
                f"Means near {size:.3g} are too large beside a sigma of {sigma:.3g}: their sums "
                "would lose the differences. Subtract a common offset, which changes no regret."
            )


class Job:
    """Problems that can share a block are run together, the longest first."""

    def __init__(
        self,
        problems: Sequence[Problem],
        horizons: Sequence[int],
        policies: dict[str, Policy],
        runs: int,
        seed: int,
        make_player: Callable[[Policy, int, float], Any] | None = None,
        lag: Lag = NO_LAG,
        curves: bool = True,
        interpreted: bool = False,
    ) -> None:
        seed, self.make_player = checked_seed(seed), make_player
        self.problems, self.policies, self.runs, self.seed = problems, policies, runs, seed
        self.curve_rounds = checkpoints(np.array(horizons), grouped=len(problems) > 1)
        self.keys = np.random.SeedSequence(seed).generate_state(len(problems), np.uint64)
        self.kept_runs = min(runs, max(2, CURVE_VALUES // self.curve_rounds.size)) * curves
        self.lag, self.horizons, self.interpreted = lag, horizons, interpreted
        if lag != NO_LAG and problems[0].slots > 1:
            raise InputError("Several slots do not go with a delay or batches.")
        self.cost = sum(map(cost, [p.arms for p in problems], horizons, strict=False))
        self.outcomes: list[dict[str, PolicyResult]] = [{} for _ in problems]
        alike = defaultdict(list)
        for i in sorted(range(len(problems)), key=lambda i: -horizons[i]):
            alike[self._kind(problems[i]), problems[i].changes and i].append(i)
        self.batches = list(alike.values())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "outcomes": [{} for _ in self.problems]}  # a worker makes its own

    def _kind(self, problem: Problem) -> tuple[object, ...]:
        return problem.arms, problem.family.identity(), type(problem.source)

    def run(self, site: Site, show_progress: bool) -> list[Result]:
        self._require_memory(site.threads, 0)
        portable = site.client is not None or site.checkpoint is not None
        schedules = list(self.schedules(None if portable else site.threads))
        self._require_memory(site.threads, max(each.player.memory for each in schedules))
        total = self.cost * self.runs * len(self.policies)
        play(self, schedules, site, Progress(total, show_progress))
        return [
            Result(
                problem, {label: outcomes[label] for label in self.policies}, self.seed, *self.lag
            )
            for problem, outcomes in zip(self.problems, self.outcomes, strict=True)
        ]

    def _require_memory(self, threads: int, memory: int) -> None:
        kept = sum(
            self.runs * (problem.arms * (1 + problem.changes) + 3) for problem in self.problems
        )
        kept += 2 * self.curve_rounds.size * self.kept_runs
        widest = max(problem.arms for problem in self.problems)
        spare = memory + 3 * self.lag.queue(max(self.horizons))
        working = working_memory(self.runs * len(self.problems), widest, threads, spare)
        require_memory(8 * kept * len(self.policies) + working, "Use fewer runs or policies")

    def schedules(self, threads: int | None) -> Iterator[Schedule]:
        for label, policy in self.policies.items():
            for batch in self._batches_for(policy):
                first = self.problems[batch[0]]
                known = self.horizons[batch[0]], first.features, first.traits
                bound = policy.bound_to(Setting(first.family, first.names, *known))
                vars(bound)["counts_pending"] = bound.counts_pending and self.lag != NO_LAG
                parts = (
                    world := self._world(batch),
                    self._player(bound, first, known[0], world),
                    self._board(label, bound, batch),
                )
                yield Schedule(*parts, self.lag, threads, self.interpreted)

    def _player(self, policy: Policy, problem: Problem, horizon: int, world: World) -> Any:
        if self.make_player:
            return self.make_player(policy, problem.arms, horizon)
        if self.lag == NO_LAG and not self.interpreted and (leaper := leaper_for(policy, world)):
            _require_precision(problem, ADDITIONS_IN_LEAPS)
            return leaper
        _require_precision(problem, horizon)
        if problem.slots > 1:
            return slate_player_for(policy, problem.arms, problem.slots)
        alike = world.curve_rounds[:, -1].min() == horizon
        return player_for(policy, problem.arms, horizon, not self.interpreted, alike)

    def _batches_for(self, policy: Policy) -> list[list[int]]:
        # A parameter that is text may name an arm.
        by_name = any(isinstance(getattr(policy, key, 0), str) for key in policy.parameters())
        batches = defaultdict(list)
        for position, batch in enumerate(self.batches):
            for i in batch:
                names, horizon = self.problems[i].names, self.horizons[i]
                batches[position, by_name and names, policy.needs_exact_horizon and horizon].append(
                    i
                )
        return list(batches.values())

    def _world(self, batch: list[int]) -> World:
        problems = [self.problems[i] for i in batch]
        rows = [np.atleast_2d(problem.means) for problem in problems]
        counts = np.array([len(means) for means in rows])
        source: Any = problems[0].source
        world = World(
            source=source.join([problem.source for problem in problems]),
            sign=problems[0].family.sign,
            offset=problems[0].family.offset,
            runs=self.runs,
            means=rows[0] if len(rows) == 1 else np.concatenate(rows),
            first_row=counts.cumsum() - counts,
            row_step=(counts > 1).astype(np.int64),
            keys=self.keys[batch],
            curve_rounds=self.curve_rounds[batch],
        )
        return cast("World", problems[0].world(world, self.horizons[batch[0]]))

    def _board(self, label: str, policy: Policy, batch: list[int]) -> Scoreboard:
        shape, first = (len(batch), self.runs), self.problems[batch[0]]
        alone = len(self.problems) == 1 and first.arms <= FOLLOWED_ARMS
        followed = min(self.kept_runs, FOLLOWED_RUNS) * alone
        board = Scoreboard(
            regret=np.full(shape, np.nan),
            best_pulls=np.zeros(shape),
            pulls=np.zeros((*shape, first.arms), np.int64),
            lost=np.zeros((*shape, first.arms * (first.changes or first.slots > 1))),
            pulls_so_far=np.zeros((self.curve_rounds.shape[1], followed, first.arms)),
            verdicts=np.zeros(shape, np.int64),
            curves=np.zeros((2, len(batch), self.curve_rounds.shape[1], self.kept_runs)),
        )
        for row, i in enumerate(batch):
            self.outcomes[i][label] = PolicyResult(
                label, self.problems[i], self.curve_rounds[i], board, row
            )
            self.outcomes[i][label].contextual = policy.contextual
            self.outcomes[i][label].departure = self.policies[label]._departure(first.family)
        return board
