"""Untuned `auto` beside Vowpal Wabbit's best setting: `context_regret.py DATA_FOLDER`."""

import statistics
import sys

import polars as pl
from context_sets import all_sets
from older_peers import in_their_python, vw_mistakes

import brazo as bz

EXPLORATIONS = [
    "--epsilon 0",
    "--epsilon 0.02",
    "--epsilon 0.05",
    "--bag 4 --greedify",
    "--cover 4 --psi 0.1 --nounif",
    "--regcbopt --mellowness 0.001",
    "--softmax --lambda 10",
    "--squarecb --gamma_scale 10",
    "--squarecb --gamma_scale 1000",
    "--squarecb --elim --gamma_scale 1000 --mellowness 0.001",
]
RATES = (0.5, 2)  # its default, and a quicker one


def best_of_vw(table, standardised):
    """Settings are ranked on a few shuffles, and the best three are run on many."""
    runs, labels = max(2, 3000 // table.height), table["label"].to_list()
    if standardised:
        numbers = pl.selectors.numeric()
        table = table.with_columns(((numbers - numbers.mean()) / numbers.std()).fill_nan(0))
    texts = [
        " ".join(f"{k}={v}" if isinstance(v, str) else f"{k}:{v}" for k, v in row.items())
        for row in table.drop("label").iter_rows(named=True)
    ]

    def mean(setting, seeds):
        return in_their_python(vw_mistakes, texts, labels, setting, seeds)

    settings = [f"{setting} -l {rate}" for setting in EXPLORATIONS for rate in RATES]
    finalists = sorted(settings, key=lambda setting: mean(setting, range(runs)))[:3]
    return min((mean(setting, range(runs, 5 * runs)), setting) for setting in finalists)


if __name__ == "__main__":
    print("| Set | Rows | `auto` | Vowpal Wabbit | Ratio | Its best setting |")
    print("|---|--:|--:|--:|--:|---|")
    ratios = []
    for name, table in all_sets(sys.argv[1]).items():
        if sys.argv[2:] and name not in sys.argv[2:]:
            continue
        ours = bz.simulate(bz.ContextTable(table, label="label"), "auto", runs=200)["auto"]
        scalings = (False,) if name == "mushroom" else (False, True)
        (theirs, setting), scaled = min((best_of_vw(table, s), s) for s in scalings)
        ratios.append(ours.mean / theirs)
        print(
            f"| {name} | {table.height:,} | {ours.mean:.1f} ± {ours.stderr:.1f} | {theirs:.1f} | "
            f"{ratios[-1]:.2f} | `{setting}`{', standardised' * scaled} |",
            flush=True,
        )
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}")
