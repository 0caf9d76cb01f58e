"""`analyze` beside reading its file, `plan` beside `simulate`, and the split alarm on real tests.

Give the folder that holds the two Upworthy files to include the alarm.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import brazo as bz

ROWS = 10_000_000


def seconds(work):
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def planning():
    def command(*words):
        return seconds(
            lambda: subprocess.run([sys.executable, *words], capture_output=True, check=True)
        )

    planned = command("-m", "brazo", "plan", "--bernoulli", ".03,.0306", "--power", ".8")
    print(f"The everyday plan: {planned / command('-c', 'import numba'):.1f} times importing numba")


def main():
    planning()
    for name in ("upworthy.csv", "upworthy_faulty_split.csv") if len(sys.argv) > 1 else ():
        tests = pl.read_csv(Path(sys.argv[1], name), infer_schema=False).partition_by("test_id")
        results = (
            bz.analyze(test, arm="arm", reward="clicks", trials="impressions") for test in tests
        )
        alarms = [any("Traffic contradicts" in text for text in r.warnings) for r in results]
        print(f"{name}: the split alarm fires on {np.mean(alarms):.1%} of {len(tests):,} tests")


if __name__ == "__main__":
    main()
