"""`analyze` beside reading its file, `plan` beside `simulate`, and the split alarm on real tests.

Give the folder that holds the two Upworthy files to include the alarm.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import brazo as bz
from brazo.logs.reading import read_log
from brazo.tables.table import FileOptions

ROWS = 10_000_000


def seconds(work):
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def analysing(folder, arms, revenue):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([5] * arms, ROWS // 1000).repeat(1000, axis=0).round(6)
    played = (rng.random((ROWS, 1)) > chances.cumsum(1)[:, :-1]).sum(1)
    rewards = (rng.random(ROWS) < 0.1) * (rng.lognormal(3, 1, ROWS).round(2) if revenue else 1)
    path, own = Path(folder, "log.csv"), chances[np.arange(ROWS), played]
    pl.DataFrame({"arm": played, "reward": rewards, "probability": own}).write_csv(path)
    reading = seconds(lambda: read_log(path, {}, FileOptions()))
    raw, whole = seconds(lambda: pl.read_csv(path)), seconds(lambda: bz.analyze(path))
    print(
        f"{arms} arms, {'revenue' if revenue else '0/1'}: Polars reads in {raw:.2f} s, Brazo reads "
        f"and checks in {reading:.2f} s, and reads and analyses in {whole:.2f} s"
    )


def planning():
    def command(*words):
        return seconds(
            lambda: subprocess.run([sys.executable, *words], capture_output=True, check=True)
        )

    planned = command("-m", "brazo", "plan", "--bernoulli", ".03,.0306", "--power", ".8")
    print(f"The everyday plan: {planned / command('-c', 'import numba'):.1f} times importing numba")


def timings():
    with tempfile.TemporaryDirectory() as folder:
        for arms, revenue in ((2, False), (10, True)):
            analysing(folder, arms, revenue)
    planning()


def main():
    timings()
    for name in ("upworthy.csv", "upworthy_faulty_split.csv") if len(sys.argv) > 1 else ():
        tests = pl.read_csv(Path(sys.argv[1], name), infer_schema=False).partition_by("test_id")
        results = (
            bz.analyze(test, arm="arm", reward="clicks", trials="impressions") for test in tests
        )
        alarms = [any("Traffic contradicts" in text for text in r.warnings) for r in results]
        print(f"{name}: the split alarm fires on {np.mean(alarms):.1%} of {len(tests):,} tests")


if __name__ == "__main__":
    main()
