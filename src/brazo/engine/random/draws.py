"""Random numbers as a pure function of (run, round, purpose), and exact samplers on them.

The generator is SplitMix64 (Steele, Lea and Flood, 2014), entered at a hashed position.
"""

import math
from typing import Any

import numpy as np

from brazo.compiler.annotations import apart, outlined
from brazo.compiler.loop_hints import narrow, plain, wide
from brazo.compiler.objects import constructor
from brazo.compiler.primitives import fma, from_bits, lowest_bit, select, slot, to_bits
from brazo.compiler.vector_math import ONE, log_positive, sin_cos
from brazo.engine.random.shapes import NO_SHAPE, Shape, gamma_shape

STEP = np.uint64(0x9E3779B97F4A7C15)
MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
MIX_2 = np.uint64(0x94D049BB133111EB)
LOW_HALF = np.uint64(2**32 - 1)
TWO_STEPS = np.uint64(2 * int(STEP) % 2**64)

# What a stream is for. An arm's score uses the arm's own number.
REWARD, TIE, EXPLORE, OPENING, LEADER, WEIGH, DESIGN, REQUEST, FILTER, LEAP = range(-1, -11, -1)
HASTY: Any = np.False_  # plain booleans would compile their callee twice
PATIENT: Any = np.True_


def mix(z: Any) -> Any:
    z = (z ^ (z >> 30)) * MIX_1
    z = (z ^ (z >> 27)) * MIX_2
    return z ^ (z >> 31)


def salt(t: int, purpose: int) -> Any:
    """Added to a run's key, this is where one round's stream for one purpose starts."""
    return mix(np.uint64(t) * STEP + np.uint64(purpose) * MIX_1)


def unit(bits: Any) -> float:
    """The top 52 bits as a number strictly between 0 and 1."""
    return from_bits((bits >> 12) | ONE) - (1 - 2.0**-53)


def pick(position: Any, count: int) -> int:
    """A whole number below `count`. Only 32-bit conversions have an AVX2 instruction."""
    return int(np.int32(unit(mix(position)) * np.int32(count)))


def toss(state: tuple[Any, Any]) -> tuple[float, tuple[Any, Any]]:
    """A uniform and the next state, by xoroshiro128+ (Blackman and Vigna, 2021).

    It needs no multiplication, so it is the quicker where a run takes one number in every round.
    """
    a, b = state[0], state[0] ^ state[1]
    return unit(a + state[1]), (_rotated(a, 24) ^ b ^ (b << 16), _rotated(b, 37))


def _rotated(bits: Any, by: int) -> Any:
    return bits << np.uint64(by) | bits >> np.uint64(64 - by)


def normal_pair(position: Any) -> tuple[float, float, float]:
    """Two normals by Box and Muller's method, and a uniform from the bits left over."""
    first, second = mix(position), mix(position + STEP)
    radius = math.sqrt(-log_positive(unit(first)))
    angle = from_bits(((second >> 32) << 20) | ONE) - (1.5 - 2.0**-33)
    sin, cos = sin_cos(angle * (math.pi / 2))
    # cos - sin and cos + sin span one quadrant; two spare bits choose which.
    x = from_bits(to_bits(radius * (cos - sin)) ^ (first << 63))
    y = from_bits(to_bits(radius * (cos + sin)) ^ ((first >> 1) << 63))
    return x, y, from_bits(((second & LOW_HALF) << 20) | ONE) - (1 - 2.0**-33)


def _propose_gamma(shape: Shape, z: float) -> tuple[float, float, float]:
    """Marsaglia and Tsang's (2000) proposal d (1 + y)^3, and y, and a bound on its rejection.

    It is accepted with probability exp(3 d (ln(1 + y) - y + y^2 / 2 - y^3 / 3)), and by Taylor's
    theorem that is at least 1 - bound / min(1, 1 + y).
    """
    d, y = shape[0] - 1 / 3, z * shape[1]
    return d * (1 + y) * ((1 + y) * (1 + y)), y, 0.75 * d * ((y * y) * (y * y))


def _try_gammas(
    a: Shape, b: Shape, position: Any
) -> tuple[float, float, bool, float, float, float]:
    """Two proposals, whether both are surely accepted, and what the exact test needs."""
    z_a, z_b, u = normal_pair(position)
    g_a, y_a, bound_a = _propose_gamma(a, z_a)
    g_b, y_b, bound_b = _propose_gamma(b, z_b)
    return g_a, g_b, bound_a + bound_b < (1 - u) * (1 + min(0.0, y_a, y_b)), y_a, y_b, u


def _log_acceptance(shape: Shape, y: float) -> float:
    return (3 * shape[0] - 1) * (math.log1p(y) - y * (1 - y * (0.5 - y / 3)))


@apart
def _patient_gammas(a: Shape, b: Shape, position: Any) -> tuple[float, float]:
    if not (0 < a[0] < math.inf and 0 < b[0] < math.inf):
        return math.nan, math.nan
    # Below 1, Gamma(a) is Gamma(a + 1) u^(1 / a).
    lifted_a = gamma_shape(a[0] + 1) if a[0] < 1 else a
    lifted_b = gamma_shape(b[0] + 1) if b[0] < 1 else b
    while True:
        g_a, g_b, sure, y_a, y_b, u = _try_gammas(lifted_a, lifted_b, position)
        position = mix(position ^ MIX_2)
        if sure or math.log(u) <= _log_acceptance(lifted_a, y_a) + _log_acceptance(lifted_b, y_b):
            break
    if min(a[0], b[0]) >= 1:
        return g_a, g_b
    w_a = log_positive(unit(mix(position))) / a[0] if a[0] < 1 else 0.0
    w_b = log_positive(unit(mix(position + STEP))) / b[0] if b[0] < 1 else 0.0
    lift = max(0.0, -100 - max(w_a, w_b))  # where both would underflow, keep their ratio
    return g_a * math.exp(w_a + lift), g_b * math.exp(w_b + lift)


@outlined
def _large_poisson(mean: float, position: Any) -> float:
    """Hörmann's (1993) transformed rejection, PTRS, for a mean of at least 10."""
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    while True:
        u, v = unit(mix(position)) - 0.5, unit(mix(position + STEP))
        position = mix(position ^ MIX_2)
        edge = 0.5 - abs(u)
        k = float(np.floor((2 * a / edge + b) * u + mean + 0.43))
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return k
        if k < 0 or (edge < 0.013 and v > edge):
            continue
        if k < 1e4:
            log_mass = k * math.log(mean) - mean - math.lgamma(k + 1)
        else:  # Stirling's series, arranged so that huge terms do not cancel
            log_mass = k - mean - k * math.log1p((k - mean) / mean)
            log_mass -= 0.5 * math.log(2 * math.pi * k) + 1 / (12 * k)
        if math.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)) <= log_mass:
            return k


class Random:
    """The `rng` that a policy's `score` receives.

    In the vectorised pass a rejection sampler makes one try and may decline. The engine then
    calls `score` again with a patient `rng`, which replays that try and goes on until it succeeds.
    """

    position: Any
    declined: Any
    patient: bool

    def _advance(self) -> Any:
        position = self.position[0]
        self.position[0] = position + TWO_STEPS
        return position

    def uniform(self) -> float:
        """Uniform, strictly between 0 and 1."""
        return unit(mix(self._advance()))

    def exponential(self) -> float:
        """Exponential with mean 1."""
        return -log_positive(self.uniform())

    def normal(self, mean: float = 0.0, sd: float = 1.0) -> float:
        return fma(normal_pair(self._advance())[0], sd, mean)

    def gammas(self, a: Shape, b: Shape) -> tuple[float, float]:
        """Two Gamma draws with scale 1, for shapes prepared by `gamma_shape`."""
        if self.patient:
            return _patient_gammas(a, b, self._advance())
        g_a, g_b, sure, _, _, _ = _try_gammas(a, b, self._advance())
        self.declined[0] |= np.uint64(not (sure & (a[0] >= 1) & (b[0] >= 1)))
        return g_a, g_b

    def gamma(self, shape: float) -> float:
        """Gamma with scale 1."""
        return self.gammas(gamma_shape(shape), NO_SHAPE)[0]

    def beta(self, a: float, b: float) -> float:
        g_a, g_b = self.gammas(gamma_shape(a), gamma_shape(b))
        return g_a / (g_a + g_b)

    def student(self, freedom: float) -> float:
        """Student's t, by Bailey's (1994) polar formula, which needs no rejection."""
        position = self._advance()
        square = freedom * math.expm1(-2 * log_positive(unit(mix(position))) / freedom)
        bits = mix(position + STEP)
        sin, cos = sin_cos((unit(bits) - 0.5) * (math.pi / 2))
        return from_bits(to_bits(math.sqrt(square / 2) * (cos - sin)) ^ (bits << 63))

    @outlined
    def fill(self, family: Any, posterior: Any, draws: np.ndarray) -> None:
        """Many draws from one posterior, quicker than one by one."""
        start = mix(self._advance())
        for first in range(0, len(draws), 64):
            declined = 0
            for i in range(min(64, len(draws) - first)):
                wide()
                at = np.uint64(first + i)
                rng = new_random((slot(start + at * TWO_STEPS), slot(np.uint64(0)), HASTY))
                draws[at] = family.sample(posterior, rng)
                declined |= (rng.declined[0] != 0) << i
            while declined:
                at, declined = np.uint64(first + lowest_bit(declined)), declined & (declined - 1)
                rng = new_random((slot(start + at * TWO_STEPS), slot(np.uint64(0)), PATIENT))
                draws[at] = family.sample(posterior, rng)

    @outlined
    def fill_gammas(self, shapes: np.ndarray, count: int) -> None:
        """Replace the first `count` shapes, each at least 1, by Gamma draws. It needs room for 15
        more, which it overwrites.
        """
        start, half = mix(self._advance()), (count + 15) // 16 * 8
        for i in range(count, 2 * half):
            plain()
            shapes[i] = 1e6  # seldom declined
        for first in range(0, half, 64):
            declined = 0
            for i in range(min(64, half - first)):
                narrow()
                at, other = np.uint64(first + i), np.uint64(half + first + i)
                a, b = shapes[at], shapes[other]
                g_a, g_b, sure, _, _, _ = _try_gammas(
                    gamma_shape(a), gamma_shape(b), start + at * TWO_STEPS
                )
                shapes[at], shapes[other] = select(sure, g_a, a) + 0.0, select(sure, g_b, b) + 0.0
                declined |= (not sure) << i
            while declined:
                i, declined = first + lowest_bit(declined), declined & (declined - 1)
                shapes[i], shapes[half + i] = _patient_gammas(
                    gamma_shape(shapes[i]),
                    gamma_shape(shapes[half + i]),
                    start + np.uint64(i) * TWO_STEPS,
                )

    def poisson(self, mean: float) -> float:
        position = self._advance()
        if not 0 <= mean < math.inf:
            return math.nan
        if mean >= 10:
            return _large_poisson(float(mean), position)
        u, k, mass = unit(mix(position)), 0.0, math.exp(-mean)
        while u > mass > 0:
            u, k = u - mass, k + 1
            mass *= mean / k
        return k


# Makes a Random from (slot(position), slot(0), patient); the slots must be the caller's own.
new_random = constructor(Random, "position", "declined", "patient")
