"""Wall time and peak memory of whole commands, in new processes. Unix only."""

import os
import subprocess
import sys
import tempfile

BRAZO = [sys.executable, "-m", "brazo"]
FIRST = ["compare", "--bernoulli", "0.3,0.5,0.7"]
# A child's peak starts from its parent's size, so the parent must be small.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(command, cache):
    """Seconds, and megabytes at the peak."""
    environment = {**os.environ, "BRAZO_CACHE_DIR": cache}
    launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
    done = subprocess.run(launch, env=environment, capture_output=True, check=True)
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1024


def main():
    with tempfile.TemporaryDirectory() as cache:
        unit = min(measure([sys.executable, "-c", "import numba"], cache)[0] for _ in range(5))
        print(f"import numba: {unit:.2f} s")
        for name, command, repeats in [
            ("first run", FIRST, 1),
            ("warm run", FIRST, 5),
            ("warm run with a report", [*FIRST, "--report", f"{cache}/report.html"], 3),
            ("--help", ["--help"], 5),
        ]:
            seconds = min(measure(BRAZO + command, cache)[0] for _ in range(repeats))
            print(f"{name}: {seconds:.2f} s, {seconds / unit:.1f} imports")


if __name__ == "__main__":
    main()
