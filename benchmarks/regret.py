"""`auto` beside Thompson sampling on problems that it was not tuned on, and beside the optimum.

Give the path of upworthy.csv to include those tests.
"""

import statistics
import sys

import numpy as np
from problem_sets import bench, fresh, jackpot

import brazo as bz
from brazo.problems.observed import observed

RUNS = 4000


def upworthy(path):
    columns = {"arm": "arm", "reward": "clicks", "trials": "impressions", "group": "test_id"}
    tests, _ = observed(path, columns, minimize=False)
    horizons = {name: int(test.counts.sum()) for name, test in tests.items()}
    return {name: test.problem for name, test in tests.items()}, horizons


def rows():
    print("| Means drawn from | `auto` | With `anytime` | Best entrant |\n|---|--:|--:|--:|")
    for name, (problem, best) in bench(100_000).items():
        policies = ["thompson", "auto", "auto:anytime=true"]
        thompson, *ours = bz.simulate(problem, policies, 500, progress=False).values()
        ratios = " | ".join(f"{each.mean / thompson.mean:.3f}" for each in ours)
        print(f"| {name} | {ratios} | {best:.2f} |")
    problem, horizon = jackpot()
    print(f"The jackpot: {bz.simulate(problem, 'auto', horizon, 2000, progress=False)['auto']}")
    for horizon, runs in ((60, 2_000_000), (1000, 400_000)):
        optimum = 2 / 3 * horizon - bz.theory.bayes_optimal_reward(2, horizon)
        arms = bz.Bernoulli(np.random.default_rng(3).random((runs, 2)))
        auto = bz.simulate(arms, "auto", horizon, progress=False)["auto"]
        print(f"T = {horizon}: optimum {optimum:.3f}, auto {auto.mean:.3f} ± {auto.stderr:.3f}")


def main():
    problems = fresh(RUNS)
    if len(sys.argv) > 1:
        problems["Upworthy, 1,911 tests"] = upworthy(sys.argv[1])
    print(
        "| Problem | Horizon | Thompson | `auto` | Ratio | "
        "99th percentile | Batches of 100 | No horizon |"
    )
    print("|---|" + "--:|" * 7)
    columns = []
    for name, (problem, horizon) in problems.items():
        grouped = isinstance(problem, dict)
        runs = 2 if grouped else RUNS // 2 if problem.means.ndim == 1 else None
        policies = ["thompson", "auto", "auto:anytime=true"]
        thompson, auto, anytime = bz.simulate(
            problem, policies, horizon, runs, progress=False
        ).values()
        late = bz.simulate(problem, policies[:2], horizon, runs, batch=100, progress=False)
        ratios = [
            auto.mean / thompson.mean,
            auto.quantile(0.99) / thompson.quantile(0.99),
            late["auto"].mean / late["thompson"].mean,
            anytime.mean / thompson.mean,
        ]
        columns.append(ratios)
        regrets = " | ".join(f"{o.mean:,.1f} ± {o.stderr:.1f}" for o in (thompson, auto))
        if not grouped and thompson.mean > problem.gaps.mean() * horizon / 2:
            name += " *"
        rounds = "own" if grouped else f"{horizon:,}"
        print(f"| {name} | {rounds} | {regrets} | {' | '.join(f'{r:.2f}' for r in ratios)} |")
    means = (
        f"**{statistics.geometric_mean(column):.2f}**" for column in zip(*columns, strict=True)
    )
    print(f"| Geometric mean | | | | {' | '.join(means)} |\n")


if __name__ == "__main__":
    rows()
    main()
