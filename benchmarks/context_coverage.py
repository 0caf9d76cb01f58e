"""How often offline intervals hold the learned policy's true value: `... DATA_FOLDER`.

A log draws requests from a set with replacement, so the true value is the accuracy on the set.
"""

import sys

import numpy as np
from context_sets import all_sets

import brazo as bz


def covered(table, rows, skew, seed):
    """The logging policy gives the right arm `skew` more probability than an even split does."""
    rng, names = np.random.default_rng(seed), sorted(set(table["label"]))
    features, drawn = table.drop("label"), rng.integers(table.height, size=rows)
    truth = np.searchsorted(names, table["label"].to_numpy())
    arms = np.where(rng.random(rows) < skew, truth[drawn], rng.integers(len(names), size=rows))
    right = arms == truth[drawn]
    log = features[drawn].with_columns(
        arm=np.array(names)[arms], reward=1 * right, p=(1 - skew) / len(names) + skew * right
    )
    result = bz.evaluate(log, arm="arm", reward="reward", probability="p", context=features.columns)
    guesses = (result.agent.predict(row) for row in features.iter_rows(named=True))
    value = np.mean([max(g, key=g.get) == k for g, k in zip(guesses, table["label"], strict=True)])
    return {name: low <= value <= high for name, (_, low, high) in result.estimates.items()}


def coverage(table, rows, skew, logs):
    found = [covered(table, rows, skew, seed) for seed in range(logs)]
    return {name: np.mean([hit[name] for hit in found]) for name in found[0]}


if __name__ == "__main__":
    logs, cells = int(sys.argv[2]) if sys.argv[2:] else 200, ((1000, 0), (4000, 0.5))
    print("| Set | 1,000 rows, even split | 4,000 rows, skewed |\n|---|--:|--:|")
    for name, table in all_sets(sys.argv[1]).items():
        rates = (coverage(table, *cell, logs).values() for cell in cells)
        shown = (" / ".join(f"{100 * rate:.1f}" for rate in cell) for cell in rates)
        print(f"| {name} | {' | '.join(shown)} |", flush=True)
