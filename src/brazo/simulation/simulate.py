"""`simulate`: play policies on one problem, or on many side by side."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np

from brazo._base.checks import whole
from brazo._base.errors import InputError
from brazo.engine import Lag, cost
from brazo.policies.machinery.lookup import Policies, labelled
from brazo.problems.environment import Environment
from brazo.problems.families import as_problem
from brazo.problems.problem import Problem
from brazo.simulation.groups import GroupedResult
from brazo.simulation.job import Job
from brazo.simulation.results import Result
from brazo.simulation.sites import Folder, site_for

DEFAULT_POLICIES = ("auto", "thompson", "kl-ucb", "ucb1", "epsilon-greedy", "greedy", "round-robin")
CONTEXT_POLICIES = ("auto", "linucb", "linear-thompson", "logistic-thompson", "squarecb")
WITHOUT_CONTEXT = "auto:context=false"
MAX_HORIZON = 10**12
WORK_BUDGET = 400_000_000  # arm-rounds for each policy, when the number of runs is left open
PYTHON_ROUNDS = 100_000  # the same, where a policy or the arms are in ordinary Python
USUAL_RUNS, FEWEST_RUNS, FEWEST_GROUP_RUNS = 1000, 16, 4


@overload
def simulate(
    problem: Problem | Environment | str,
    policies: Policies | None = ...,
    horizon: int | None = ...,
    runs: int | None = ...,
    seed: int = ...,
    threads: int | None = ...,
    *,
    delay: int = ...,
    batch: int = ...,
    slots: int = ...,
    cascade: bool = ...,
    interpreted: bool = ...,
    progress: bool = ...,
    client: Any = ...,
    checkpoint: Folder = ...,
) -> Result: ...
@overload
def simulate(
    problem: Mapping[str, Problem],
    policies: Policies | None = ...,
    horizon: int | Mapping[str, int] | None = ...,
    runs: int | None = ...,
    seed: int = ...,
    threads: int | None = ...,
    *,
    delay: int = ...,
    batch: int = ...,
    slots: int = ...,
    cascade: bool = ...,
    interpreted: bool = ...,
    progress: bool = ...,
    client: Any = ...,
    checkpoint: Folder = ...,
) -> GroupedResult: ...
def simulate(
    problem: Problem | Environment | str | Mapping[str, Problem],
    policies: Policies | None = None,
    horizon: int | Mapping[str, int] | None = None,
    runs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    *,
    delay: int = 0,
    batch: int = 1,
    slots: int = 1,
    cascade: bool = False,
    interpreted: bool = False,
    progress: bool = True,
    client: Any = None,
    checkpoint: Folder = None,
) -> Result | GroupedResult:
    """Play policies on a problem many times, and measure their regret.

    Parameters
    ----------
    problem : Problem, Environment, str or dict
        The arms, or "A" or "B". A dict of problems runs them side by side.
    policies : list or dict, optional
        Names such as "thompson" or "ucb1:scale=0.5", policy objects or classes. A dict gives them
        labels. The default is a set of well-known policies.
    horizon : int or dict, optional
        The number of rounds in a run. With a dict of problems, it may be a dict too.
    runs : int, optional
        The number of independent runs. The default is 1,000, and fewer in a large job or one in
        plain Python.
    seed : int
        The numbers depend on it, and not on `threads` or on the other policies.
    threads : int, optional
        The default is one for each core.
    delay : int
        A reward reaches the policy this many rounds late.
    batch : int
        The policy is shown new rewards only once in this many rounds.
    slots : int
        So many distinct arms are played in each round, and each gives a reward. Regret is against
        the best set.
    cascade : bool
        The slots are looked at from the top until the first click, and those below give no reward.
    interpreted : bool
        Nothing is compiled, so breakpoints and ordinary tracebacks work inside a policy. It makes
        the same choices, thousands of times more slowly, and plays one run by default.
    progress : bool
        Whether a long job reports its progress on standard error.
    client : distributed.Client or str, optional
        A Dask client, or its scheduler's address.
    checkpoint : path, optional
        A folder for finished work. A call that was cut short resumes when it is made again.

    Returns
    -------
    Result
        A mapping from each policy's label to its outcome. It prints as a table. A dict of problems
        gives a `GroupedResult`, whose `groups` has a result for each.

    Examples
    --------
    >>> result = bz.simulate(bz.Bernoulli([0.3, 0.5, 0.7]), ["thompson", "ucb1"], horizon=1000)
    >>> result.best, result["thompson"].mean < result["ucb1"].mean / 2
    ('thompson', True)
    """
    groups = problem if isinstance(problem, Mapping) else {"": problem}
    problems = [as_problem(item) for item in groups.values()]
    if not problems:
        raise InputError("Give at least one problem.")
    if isinstance(horizon, Mapping):
        horizons = [whole(f"The horizon of {k!r}", horizon.get(k), 1, MAX_HORIZON) for k in groups]
    else:
        wanted = [p.usual_horizon if horizon is None else horizon for p in problems]
        horizons = [whole("horizon", rounds, 1, MAX_HORIZON) for rounds in wanted]
    if cascade and slots == 1:
        raise InputError("A cascade needs --slots, with at least 2.")
    problems = [
        p.over(rounds).with_slots(slots, cascade)
        for p, rounds in zip(problems, horizons, strict=True)
    ]
    chosen = labelled(usual_policies(problems[0]) if policies is None else policies)
    in_python = any(p.reacts for p in problems) or any(p._in_python for p in chosen.values())
    if runs is None and all(p.means.ndim == 1 for p in problems) and (interpreted or in_python):
        runs = 1 if interpreted else int(np.clip(PYTHON_ROUNDS // sum(horizons), 2, USUAL_RUNS))
    lag = Lag(whole("delay", delay, 0), whole("batch", batch))
    site = site_for(threads, client, checkpoint)
    job = Job(
        problems,
        horizons,
        chosen,
        _runs(runs, problems, horizons),
        seed,
        lag=lag,
        interpreted=interpreted,
    )
    results = job.run(site, progress)
    if isinstance(problem, Mapping):
        return GroupedResult(dict(zip(map(str, groups), results, strict=True)))
    return results[0]


def usual_policies(problem: Problem) -> tuple[str, ...]:
    if not problem.features:
        return DEFAULT_POLICIES
    fitting = (name for name in CONTEXT_POLICIES if problem.family.binary or "logistic" not in name)
    return *fitting, WITHOUT_CONTEXT, "thompson"


def default_runs(arms: Sequence[int], horizons: Sequence[int]) -> int:
    affordable = WORK_BUDGET // sum(map(cost, arms, horizons, strict=False))
    fewest = FEWEST_RUNS if len(arms) == 1 else FEWEST_GROUP_RUNS
    return int(np.clip(affordable // 16 * 16, fewest, USUAL_RUNS))


def _breadth(problem: Problem) -> int:
    """The number of plain arms that would cost as much in each round."""
    return problem.arms * (1 + (problem.features and 20 + problem.features**2 // 20))


def _runs(runs: int | None, problems: Sequence[Problem], horizons: Sequence[int]) -> int:
    rows = {len(problem.means) for problem in problems if problem.means.ndim == 2}
    if runs is None:
        runs = min(rows) if rows else default_runs(list(map(_breadth, problems)), horizons)
    runs = whole("runs", runs)
    if rows - {runs}:
        raise InputError(
            f"The means have a row for each of {max(rows - {runs}):,} runs, but runs is {runs:,}."
        )
    return runs
