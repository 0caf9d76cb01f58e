"""`plan`: simulate whole designs before a test or trial starts."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from brazo._base.checks import checked_alpha, number, numbers, whole
from brazo._base.errors import InputError, choices
from brazo._base.memory import require_memory
from brazo._base.progress import Progress
from brazo.engine.diagnosis import compile_player
from brazo.engine.players.choice import player_for
from brazo.engine.scheduling import Lag
from brazo.planning.designs import EVEN, Design, Plan
from brazo.planning.trial import Trial, trial_memory
from brazo.policies import Uniform
from brazo.policies.machinery.base import Policy
from brazo.policies.machinery.lookup import Policies, labelled
from brazo.problems.changing import Drifting
from brazo.problems.families import as_problem
from brazo.problems.problem import Problem
from brazo.rewards.family import Family
from brazo.rewards.resampling import Resampler, tilted
from brazo.simulation.job import Job
from brazo.simulation.results import standard_error
from brazo.simulation.simulate import default_runs
from brazo.simulation.sites import Folder, Site, site_for
from brazo.stats.boundary import one_sided_risk
from brazo.stats.intervals import fixed_test
from brazo.stats.sums import Tally

DEFAULT_FLOOR_SHARE = 0.2
LARGEST_SIZE, MOST_ARMS, SEARCH_WORK = 10**9, 100, 4e10


@dataclass
class PlanSettings:
    burn_in: int
    floor: float
    control: int
    protected: bool
    looks: int
    stop_early: bool
    drop: bool
    drift: float
    alpha: float
    lag: Lag
    runs: int
    seed: int
    site: Site


def plan(
    problem: Problem | str,
    policies: Policies = ("thompson",),
    horizon: int | None = None,
    *,
    power: float | None = None,
    alpha: float = 0.05,
    burn_in: int = 0,
    batch: int = 1,
    delay: int = 0,
    floor: float | None = None,
    control: str | int | None = None,
    stop_early: bool = False,
    drop: bool = False,
    looks: int = 20,
    drift: float = 0.0,
    runs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    client: Any = None,
    checkpoint: Folder = None,
) -> Plan:
    """Compare an even split with adaptive designs at `horizon`, or find sizes for a `power`.

    `floor` is each arm's least share, by default a fifth of an even one. A `control` keeps at least
    an even share and is never dropped. `drift` is added to all means, gradually.
    """
    problem = as_problem(problem, same_in_every_run=True)
    arms = problem.arms
    if problem.changes or not 2 <= arms <= MOST_ARMS or problem.source.stateful:
        raise InputError(
            f"A plan needs 2 to {MOST_ARMS} arms with fixed means, typed in or from a file."
        )
    if horizon is None and power is None:
        raise InputError("Give the --horizon, or the --power to find a size for.")
    if power is not None and (problem.gaps == 0).sum() > 1:
        raise InputError("No size gives that power: the best arms are equal.")
    if control is not None and str(control) not in problem.names:
        raise InputError(
            f"The control {control!r} is not an arm. They are: "
            f"{choices(str(control), problem.names)}"
        )
    if horizon is not None:
        horizon = whole("horizon", horizon, 2 * arms, LARGEST_SIZE)
    usual_runs = 2 * default_runs([arms], [horizon or _first_guess(problem)])
    settings = PlanSettings(
        burn_in=whole("burn_in", burn_in, 0),
        floor=DEFAULT_FLOOR_SHARE / arms if floor is None else number("floor", floor, 0, 1 / arms),
        control=0 if control is None else problem.names.index(str(control)),
        protected=control is not None,
        looks=whole("looks", looks, 1, 10**6),
        stop_early=bool(stop_early),
        drop=bool(drop),
        drift=number("drift", drift),
        alpha=checked_alpha(alpha),
        lag=Lag(whole("delay", delay, 0), whole("batch", batch)),
        runs=max(usual_runs, 400) if runs is None else whole("runs", runs, 2),
        seed=seed,
        site=site_for(threads, client, checkpoint),
    )
    chosen: dict[str, Policy | None] = {EVEN: None, **labelled(policies)}
    designs = []
    for name, policy in chosen.items():
        needed = (
            None
            if power is None
            else _size(problem, policy, settings, number("power", power, 0.1, 0.999))
        )
        size = horizon or needed or _search_limit(problem, settings)
        designs.append(replace(_design(name, problem, policy, size, settings), size_needed=needed))
    shown = {
        "alpha": alpha,
        "burn_in": burn_in,
        "batch": batch,
        "delay": delay,
        "floor": settings.floor,
    }
    shown.update(
        stop_early=stop_early, drop=drop, looks=looks, drift=drift, runs=settings.runs, seed=seed
    )
    listed = ", ".join(
        f"{key}={value!r}" for key, value in {**shown, "power": power, "control": control}.items()
    )
    code = f"bz.plan(bz.{problem!r}, {list(chosen)[1:]}, {horizon}, {listed})"
    return Plan(problem, designs, horizon, power, shown, code)


def _with_means(problem: Problem, means: np.ndarray) -> Problem:
    changed = copy.copy(problem)
    changed.means = numbers("With the drift added, means", means, *problem.mean_range)
    if isinstance(problem.source, Resampler):
        changed.source = tilted(problem.source, problem.means)
        reach = changed.source.tilts[0]
        if ((means < reach[:, 1]) | (means > reach[:, 4])).any():
            raise InputError("The observed rewards cannot be given equal means; there are too few.")
    return changed


def _play(
    problem: Problem, means: np.ndarray, policy: Policy | None, size: int, settings: PlanSettings
) -> Any:
    """Each run's winner or -1, pulls, regret, and plain estimates of the means."""
    world = _with_means(problem, means)
    if settings.drift:
        if not isinstance(problem.source, Family):
            raise InputError("Drift needs Bernoulli, Gaussian, Poisson or exponential arms.")
        world = Drifting([world, _with_means(problem, means + settings.drift)]).over(size)
    even, runs, arms = policy is None, settings.runs, problem.arms
    require_memory(100 * runs * arms, "Use fewer runs")
    sums, firsts = np.zeros((runs, arms, 3)), np.zeros(runs)
    risk, batch = one_sided_risk(settings.alpha, arms), settings.lag.batch

    site, settings = settings.site, replace(settings, site=Site())  # `wrap` may travel to workers

    def wrap(bound: Policy, *known: Any) -> Trial:
        inner = player_for(bound, *known)
        return Trial(
            player=compile_player(inner, Progress(1, True).compiling),
            policy=bound,
            inner_memory=inner.memory,
            memory=inner.memory + trial_memory(arms),
            horizon=size,
            burn_in=size if even else settings.burn_in,
            floor=settings.floor,
            control=settings.control if settings.protected else -1,
            look_every=size
            if even
            else min(size, batch * math.ceil(size / settings.looks / batch)),
            stops=int(settings.stop_early and not even),
            drops=int(settings.drop and not even),
            risk=risk,
            sums=sums,
            firsts=firsts,
        )

    lag = Lag() if even else settings.lag
    job = Job(
        [world], [size], {"": policy or Uniform()}, runs, settings.seed, wrap, lag, curves=False
    )
    outcome, family = job.run(site, True)[0][""], problem.family
    counts, totals, squares = sums.transpose(2, 0, 1)
    with np.errstate(all="ignore"):
        seen = totals / counts
    winners = outcome.verdicts
    if even:
        leader, tally = (
            seen.argmax(axis=1),
            Tally(counts, totals, (squares - totals * seen).clip(0)),
        )
        beats = fixed_test(tally, leader, family.binary, risk)[0].low > 0
        winners = np.where(beats.sum(axis=1) == arms - 1, leader, -1)
    return (
        winners,
        outcome.pulls,
        outcome.regret,
        family.sign * (seen + firsts[:, None] - family.offset),
    )


def _estimate(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return math.nan, math.nan
    return float(values.mean()), float(standard_error(values[None]))


def _right(problem: Problem, winners: np.ndarray) -> Any:
    return 1.0 * ((winners >= 0) & (problem.gaps[winners] == 0) & ((problem.gaps == 0).sum() == 1))


def _design(
    name: str, problem: Problem, policy: Policy | None, size: int, settings: PlanSettings
) -> Design:
    winners, pulls, regret, estimates = _play(problem, problem.means, policy, size, settings)
    equal = np.full(problem.arms, problem.means[settings.control])
    rounds, best, gaps = pulls.sum(axis=1), problem.best_arm, problem.gaps
    # After an early stop, the remaining rounds go to the declared winner.
    lost = regret + (size - rounds) * gaps[winners]
    reward = size * (problem.best_mean + settings.drift / 2) - problem.family.sign * lost
    rival = (
        settings.control if settings.control != best else int(np.argsort(gaps, kind="stable")[1])
    )
    bias = estimates[:, best] - estimates[:, rival] - (problem.means[best] - problem.means[rival])
    measures = {
        "power": _right(problem, winners),
        "false_winner_rate": 1.0 * (_play(problem, equal, policy, size, settings)[0] >= 0),
        "rounds": 1.0 * rounds,
        "reward": reward,
        "share_on_best": pulls[:, gaps == 0].sum(axis=1) / rounds,
        "bias": bias,
    }
    return Design(name, size, {key: _estimate(values) for key, values in measures.items()})


def _first_guess(problem: Problem) -> int:
    """Roughly what an even split needs."""
    spread = (
        problem.typical_rewards(problem.best_arm, 2000).var() if not problem.family.binary else 0.0
    )
    spread = max(
        spread, (problem.means * (1 - problem.means)).mean() if problem.family.binary else 0
    )
    guess = 16 * problem.arms * spread / np.sort(problem.gaps)[1] ** 2
    return int(np.clip(guess, 4 * problem.arms, LARGEST_SIZE))


def _search_limit(problem: Problem, settings: PlanSettings) -> int:
    affordable = SEARCH_WORK / (settings.runs * (problem.arms + 4))
    return int(min(LARGEST_SIZE, 64 * _first_guess(problem), max(affordable, 4 * problem.arms)))


def _size(
    problem: Problem, policy: Policy | None, settings: PlanSettings, power: float
) -> int | None:
    """The least size with that power, to 2%; None if it lies beyond the search."""

    def enough(size: int) -> bool:
        return bool(
            _right(problem, _play(problem, problem.means, policy, size, settings)[0]).mean()
            >= power
        )

    limit = _search_limit(problem, settings)
    low, high = 2 * problem.arms - 1, min(_first_guess(problem), limit)
    while not enough(high):
        if high == limit:
            return None
        low, high = high, min(2 * high, limit)
    while high - low > max(1, 0.02 * high):
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
