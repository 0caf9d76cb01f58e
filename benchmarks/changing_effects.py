"""Effects that change, in a real store: `python benchmarks/changing_effects.py [RUNS] [CASE...]`.

Every run has default settings and two arms, and its status is read after each period.
"""

import math
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from visitors import DAY, HOUR, Shop


class Case(NamedTuple):
    rates: object  # from the number of the period to the old arm's rate and the new one's
    worse: str  # in the end
    periods: int = 28
    size: int = 3000
    step: int = DAY


def novelty(height, lasting):
    return lambda day: (0.08, 0.08 * (1 + height * math.exp(-day / 3) + lasting))


CASES = {
    "strong novelty": Case(novelty(0.9, -0.2), "new"),
    "mild novelty": Case(novelty(0.7, -0.05), "new"),
    "broken hour": Case(lambda hour: (0.2, 0.22 if hour else 0.0), "old", 72, 1500, HOUR),
    "steady 20%": Case(lambda _: (0.08, 0.096), "old"),
    "steady 10%": Case(lambda _: (0.08, 0.088), "old"),
    "steady 20%, read hourly": Case(lambda _: (0.08, 0.096), "old", 240, 125, HOUR),
}


class Run(NamedTuple):
    late_traffic: float  # the worse arm's share in the last third
    first_advice: str | None  # the first arm to conclude on
    advised_at: float
    first_verdict_at: float  # in periods
    true_verdict: bool
    withdrawn: bool  # whether a true verdict ever was


def run(name, seed, **settings):
    case = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder, "shop.db"), seed)
        with shop.store:
            experiment = shop.create(["old", "new"], **settings)
            shares, winners, advice = [], [], []
            for period in range(case.periods):
                rates = dict(zip(("old", "new"), case.rates(period), strict=True))
                with shop.store.transaction():
                    made = experiment.decide_many([None] * case.size)
                    luck = shop.rng.random(case.size).tolist()
                    paid = [d for d, u in zip(made, luck, strict=True) if u < rates[d.arm]]
                    experiment.reward_many([(d.id, 1) for d in paid])
                shop.now += case.step
                status = experiment.status()
                shares.append(np.mean([d.arm == case.worse for d in made]))
                winners.append((status["verdict"] or {}).get("winner"))
                advised = status.get("advice") or {"action": "conclude", "arm": winners[-1]}
                advice.append(advised["arm"] if advised["action"] == "conclude" else None)
    true = [winner not in (None, case.worse) for winner in winners]
    return Run(
        late_traffic=np.mean(shares[-(case.periods // 3) :]),
        first_advice=next(filter(None, advice), None),
        advised_at=next((k + 1 for k, arm in enumerate(advice) if arm), math.nan),
        first_verdict_at=next((k + 1 for k, arm in enumerate(winners) if arm), case.periods + 1),
        true_verdict=any(true),
        withdrawn=any(true) and not all(true[true.index(True) :]),
    )


def main(runs=200, *names):
    print(
        "| Case | Worse arm's late traffic | First advice is the worse arm | Median period of that "
        "advice | Mean period of the first verdict | True verdicts withdrawn |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    runs = int(runs)
    with ProcessPoolExecutor() as pool:
        for name in names or CASES:
            found = list(pool.map(run, [name] * runs, range(runs), chunksize=5))
            late, _, advised_at, first, true, withdrawn = map(np.array, zip(*found, strict=True))
            wrong = np.mean([each.first_advice == CASES[name].worse for each in found])
            advised = advised_at[~np.isnan(advised_at)]
            print(
                f"| {name} | {late.mean():.1%} | {wrong:.1%} | "
                f"{f'{np.median(advised):g}' if len(advised) > runs / 2 else ''} | "
                f"{first.mean():.2f} ± {first.std() / math.sqrt(runs):.2f} | "
                f"{withdrawn.sum()} of {true.sum()} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
