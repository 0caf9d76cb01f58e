"""Wall time and peak memory of every command, small and large, from Python and from a shell."""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from commands import BRAZO, measure
from older_peers import in_their_python, pymab_offline

import brazo as bz
from brazo.cli.main import main
from brazo.compiler.cache import cache_folder

STUDY = Path(__file__).parent.parent / "examples" / "study.toml"


def write_log(path, rows):
    rng = np.random.default_rng(rows)
    chances = rng.dirichlet([5] * 4, rows // 100).repeat(100, axis=0).round(6)
    arms = (rng.random((rows, 1)) > chances.cumsum(1)[:, :-1]).sum(1)
    age, plan = rng.integers(18, 80, rows), rng.integers(4, size=rows)
    pl.DataFrame(
        {
            "arm": np.array(["red", "green", "blue", "grey"])[arms],
            "reward": 1 * (rng.random(rows) < 0.05 + 0.01 * arms + 0.05 * (plan == arms)),
            "probability": chances[np.arange(rows), arms],
            "age": age,
            "plan": np.array(["free", "plus", "pro", "team"])[plan],
        }
    ).write_csv(path)
    return path


def commands(folder):
    """By feature, a small command and a large one."""
    small, middling, large = (write_log(Path(folder, f"{n}.csv"), n) for n in (10**3, 10**6, 10**7))
    arms, report = "--bernoulli 0.11,0.14,0.12,0.09", f"--report {folder}/r.html"
    named = "--arm arm --reward reward"
    return {
        "`compare`, 1,000 and a million rounds": (
            f"compare {arms}",
            f"compare {arms} --horizon 1e6",
        ),
        "the same with a report": (
            f"compare {arms} {report}",
            f"compare {arms} --horizon 1e6 {report}",
        ),
        "`compare` on 1,000 and a million rows": (
            f"compare {small} {named}",
            f"compare {middling} {named}",
        ),
        "`compare --label`, the same": (
            f"compare {small} --label plan",
            f"compare {middling} --label plan --policy auto",
        ),
        "`analyze`, 1,000 and 10 million rows": (f"analyze {small}", f"analyze {large}"),
        "`evaluate`, the same": (
            f"evaluate {small} --target uniform",
            f"evaluate {large} --target uniform",
        ),
        "`evaluate --context`, 1,000 and a million rows": (
            f"evaluate {small} --context age,plan",
            f"evaluate {middling} --context age,plan",
        ),
        "`plan`, 200 and 200,000 rounds": (
            f"plan {arms} --horizon 200",
            f"plan {arms} --horizon 2e5",
        ),
        "`identify`, wide and narrow gaps": ("identify --bernoulli 0.2,0.8", f"identify {arms}"),
        "`sweep`, the example": (f"sweep {STUDY}", None),
        "`bound`, 4 and 10,000 arms": (
            f"bound {arms}",
            "bound --bernoulli " + ",".join(map(str, np.linspace(0, 0.9, 10_000).round(5))),
        ),
        "`trace`": (f"trace {arms}", None),
    }


def in_process(arguments):
    times = []
    for _ in range(2):  # the first try may have to compile
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert main(arguments) == 0, arguments
        times.append(time.perf_counter() - start)
    return min(times)


def offline_beside_pymab(rows):
    rng = np.random.default_rng(0)
    arms, rewards, chances = (
        rng.integers(4, size=rows),
        1.0 * (rng.random(rows) < 0.1),
        np.full(rows, 0.25),
    )

    start = time.perf_counter()
    bz.evaluate({"arm": arms, "reward": rewards, "probability": chances}, "uniform")
    return time.perf_counter() - start, in_their_python(pymab_offline, arms, rewards, chances)


def features():
    print("| Seconds | Small: Python | Shell | Large: Python | Shell | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, pair in commands(folder).items():
            cells = []
            for arguments in (command.split() for command in pair if command):
                warm, (seconds, megabytes) = (
                    in_process(arguments),
                    measure(BRAZO + arguments, cache_folder()),
                )
                cells += [f"{warm:.2g}" if warm < 10 else f"{warm:.0f}", f"{seconds:.1f}"]
            print(f"| {name} | {' | '.join([*cells, '', ''][:4])} | {megabytes:,.0f} |", flush=True)
    for rows in (1000, 100_000):
        ours, theirs = offline_beside_pymab(rows)
        print(f"\nOffline estimates, {rows:,} rows: Brazo {ours:.3f} s, pymab {theirs:.3f} s")


def growth():
    """Ten times the job should take at most ten times the time and memory."""
    print("| Ten times the | Seconds | Peak MB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        logs = {n: write_log(Path(folder, f"{n}.csv"), n) for n in (10**5, 10**6, 10**7)}
        means = {n: ",".join(f"{k / n:.4f}" for k in range(n)) for n in (1000, 10_000)}
        two = "compare --policy auto --policy thompson"
        for name, command, sizes in (
            (
                "rounds, to 100 million",
                f"{two} --problem A --runs 1 --horizon {{}}",
                (10**7, 10**8),
            ),
            ("runs, to a million", f"{two} --problem A --horizon 200 --runs {{}}", (10**5, 10**6)),
            ("arms, to 10,000", f"{two} --horizon 20000 --runs 4 --bernoulli {{}}", means.values()),
            ("rows to analyse, to 10 million", "analyze {}", (logs[10**6], logs[10**7])),
            (
                "rows with context, to a million",
                "evaluate {} --context age,plan",
                (logs[10**5], logs[10**6]),
            ),
        ):
            first, second = (BRAZO + command.format(size).split() for size in sizes)
            _, small, large = (measure(c, cache_folder()) for c in (first, first, second))
            cells = f"{small[0]:.1f} to {large[0]:.1f} | {small[1]:,.0f} to {large[1]:,.0f}"
            print(f"| {name} | {cells} |", flush=True)
