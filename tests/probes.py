"""Runs one function of the engine's kind over arrays, as compiled code."""

import numpy as np

from brazo.compiler.annotations import Compiled
from brazo.compiler.compilation import Kernel
from brazo.compiler.primitives import slot
from brazo.engine.random.draws import new_random, salt


def compiled_map(function, a, b=0.0, *, thing=None, patient=True):
    """`function(thing, a[i], b[i], rng)` for each i; NaN where a hasty sampler declined."""

    class Probe(Compiled):
        def main(self, seed, patient, c, d, e, f):
            for i in range(len(self.out)):
                rng = new_random((slot(salt(i, seed)), slot(np.uint64(0)), patient > 0))
                value = function(self.thing, self.a[i], self.b[i], rng)
                self.out[i] = np.nan if rng.declined[0] else value
            return 0

    probe = Probe()
    probe.a, probe.b = (np.array(v, dtype=float) for v in np.broadcast_arrays(a, b))
    probe.thing, probe.out = thing, np.zeros(len(probe.a))
    assert Kernel(probe)(1, int(patient), 0, 0, 0, 0) == 0
    return probe.out


def agree(outcome, mean, stderr=0.0):
    """Within four combined standard errors."""
    return abs(outcome.mean - mean) <= 4 * np.hypot(outcome.stderr, stderr)
