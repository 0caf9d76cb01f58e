"""The compiled mathematics and samplers, against NumPy and SciPy."""

import math

import numpy as np
import pytest
from probes import compiled_map
from scipy import optimize, special, stats

import brazo as bz
from brazo.compiler.annotations import Compiled
from brazo.compiler.compilation import Kernel
from brazo.compiler.primitives import slot
from brazo.compiler.tail_filter import filter_eight, filter_level, set_line, top_bits
from brazo.compiler.unchecked import inverse_root
from brazo.engine.players.tails import tail_draw, tangent
from brazo.engine.random.draws import new_random
from brazo.engine.random.shapes import gamma_shape
from brazo.engine.shortcuts.densities import density_for, stirling_error
from brazo.engine.views import Arm, Peers
from brazo.policies.machinery.base import Setting
from brazo.policies.thompson import Thompson

N = 400_000
SIZES = np.geomspace(5e-324, 1e308, 5000)
EDGES = [0, -1, -2, 1, np.inf, -np.inf, np.nan]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "reference", "x"),
    [
        (math.log, np.log, np.r_[SIZES, np.linspace(0.5, 2, 999)]),
        (math.log1p, np.log1p, np.r_[SIZES, -SIZES]),
        (math.exp, np.exp, np.r_[np.linspace(-706, 720, 9999), -800]),
        (math.expm1, np.expm1, np.r_[np.linspace(-800, 720, 9999), SIZES, -SIZES]),
    ],
)
def test_vector_math(function, reference, x):
    x = np.r_[x, EDGES]
    with np.errstate(all="ignore"):
        expected = reference(x)
    found = compiled_map(lambda _, a, b, rng: function(a), x)
    np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-322)


def assert_follows(draws, distribution):
    """A chi-square test on bins that reach one in ten thousand into both tails."""
    levels = np.r_[1e-4, 1e-3, np.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4]
    edges = np.unique(distribution.ppf(levels))
    edges = edges[(abs(edges) > 1e-250) | (edges == 0) & hasattr(distribution.dist, "pmf")]
    edges = edges[distribution.sf(edges) > 0]
    if distribution.dist.name == "beta":
        edges = edges[edges < 1 - 1e-13]  # nearer to 1, doubles are too coarse
    expected = np.diff(np.r_[0, distribution.cdf(edges), 1]) * len(draws)
    seen = np.bincount(np.searchsorted(edges, draws), minlength=len(expected))
    assert np.isfinite(draws).all()
    assert stats.chisquare(seen, expected).pvalue > 1e-4


def beta(_, a, b, rng):
    return rng.beta(a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, 1),
        (1, 2),
        (3, 7),
        (1, 1e6),
        (1e9, 1),
        (1e9, 2e9),
        (0.5, 0.5),
        (0.01, 40),
        (0.002, 0.003),
    ],
)
def test_beta(a, b):
    assert_follows(compiled_map(beta, np.full(N, a), b), stats.beta(a, b))


def test_a_hasty_draw_is_the_patient_one_or_declined():
    hasty, patient = (compiled_map(beta, np.ones(N), 2, patient=p) for p in (False, True))
    kept = ~np.isnan(hasty)
    assert 0.8 < kept.mean() < 1
    assert (hasty[kept] == patient[kept]).all()


@pytest.mark.parametrize("shape", [0.02, 0.5, 1, 1.5, 30, 1e12])
def test_gamma(shape):
    draws = compiled_map(lambda _, a, b, rng: rng.gamma(a), np.full(N, shape))
    assert_follows(draws, stats.gamma(shape) if shape < 1e9 else stats.norm(shape, shape**0.5))


@pytest.mark.parametrize("freedom", [1, 2.5, 30, 1e9])
def test_student(freedom):
    draws = compiled_map(lambda _, a, b, rng: rng.student(a), np.full(N, freedom))
    assert_follows(draws, stats.t(freedom))


class Filler(Compiled):
    def __init__(self, shapes):
        self.family, self.betas, self.gammas = bz.Bernoulli([0.5]).family, np.zeros(N + 3), shapes

    def main(self, a, b, c, d, e, f):
        rng = new_random((slot(np.uint64(7)), slot(np.uint64(0)), True))
        rng.fill(self.family, (gamma_shape(1.0), gamma_shape(4.0)), self.betas)
        rng.fill_gammas(self.gammas, len(self.gammas) - 15)
        return 0


@pytest.mark.slow
def test_draws_in_bulk():
    Kernel(filler := Filler(np.resize([1.0, 2.0, 50.0], N + 16)))(*[0] * 6)
    assert_follows(filler.betas, stats.beta(1, 4))
    for first, shape in enumerate((1, 2, 50)):
        assert_follows(filler.gammas[first:-15:3], stats.gamma(shape))


@pytest.mark.parametrize("mean", [1e-3, 0.7, 9.99, 10, 250, 2e4, 1e14])
def test_poisson(mean):
    draws = compiled_map(lambda _, a, b, rng: rng.poisson(a), np.full(N, mean))
    assert_follows(draws, stats.poisson(mean) if mean < 1e9 else stats.norm(mean, mean**0.5))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "distribution"),
    [
        (bz.Gaussian([-3], 2), stats.norm(-3, 2)),
        (bz.Gaussian([1e-50], 1e-52), stats.norm(1e-50, 1e-52)),
        (bz.Exponential([1e40]), stats.expon(scale=1e40)),
        (bz.Poisson([3]), stats.poisson(3)),
        (bz.Resampled([range(2, 9)]), stats.randint(2, 9)),
        (bz.Distributions([stats.lognorm(2)]), stats.lognorm(2)),
        (bz.Distributions([stats.Normal(mu=1, sigma=3)]), stats.norm(1, 3)),
    ],
)
def test_rewards(problem, distribution):
    def draw(source, mean, b, rng):
        return source.draw(mean, rng, 0, 0)

    assert_follows(compiled_map(draw, problem.means.repeat(N), thing=problem.source), distribution)


@pytest.mark.slow
def test_coins_are_fair_and_independent():
    class Counting(bz.Policy):
        """Shows the first arm's wins in 40 tosses by how long it then plays the second."""

        tries_each_arm = False

        def weigh(self, run, now, rng, weights):
            weights[2 if now.t >= 40 + run.arm(0).total else int(now.t >= 40)] = 1.0

    for chance in (0.3, 0.004):
        wins = bz.simulate(bz.Bernoulli([chance, 0, 0]), Counting, 80, 50_000)["Counting"].pulls[
            :, 1
        ]
        assert_follows(wins, stats.binom(40, chance))


def test_the_inverse_root():
    x = np.geomspace(1e-300, 1e300, 5000)
    assert compiled_map(lambda _, x, b, rng: inverse_root(x), x) == pytest.approx(
        x**-0.5, rel=1e-15, abs=0
    )


def test_uniform():
    assert_follows(compiled_map(lambda _, a, b, rng: rng.uniform(), np.zeros(N)), stats.uniform())


def test_stirlings_error():
    x = np.geomspace(1, 300, 500)
    exact = special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    assert compiled_map(lambda _, x, b, rng: stirling_error(x), x) == pytest.approx(
        exact, abs=1e-12
    )


def test_the_sieve_stops_nothing_that_a_tail_draw_could_need_and_little_else():
    def verdicts(lines, slope, excess, rng):
        seed, lines.levels[3] = rng._advance(), filter_level(1e3 / slope)
        lines.seeds[3] = seed
        set_line(lines.words, 12, 3, 11, slope, 1e3 - excess)
        needed = -math.log((top_bits(seed, 11) + 1e-16) * 2.0**-31) > excess
        return 2.0 * needed + (
            filter_eight(lines.words[88:], lines.levels, lines.seeds, 11) >> 3 & 1
        )

    lines, rng = Compiled(), np.random.default_rng(0)
    lines.words, lines.levels, lines.seeds = np.zeros(96), np.zeros(8), np.zeros(8, np.uint64)
    slopes = 10 ** rng.uniform(-12, 12, N)
    counts = np.bincount(
        compiled_map(verdicts, slopes, rng.uniform(0, 6, N), thing=lines).astype(int)
    )
    assert (counts[2], counts[3] / N) == (0, pytest.approx((1 - math.exp(-6)) / 6, rel=0.05))
    assert counts[1] < 0.07 * counts[3]


def test_a_tilted_resampler_has_the_mean_asked_for_and_pays_real_rewards():
    from brazo.rewards.resampling import tilted

    problem = bz.Resampled([[0, 0, 0, 0], [0, 0, 10, 30]])
    source = tilted(problem.source, problem.means)
    for arm, mean in [(0, 3), (1, 4), (1, 16)]:
        draws = compiled_map(
            lambda s, m, arm, rng: s.draw(m, rng, 0, int(arm)), np.full(N, mean), arm, thing=source
        )
        assert set(draws) == {0, 10, 30}
        assert draws.mean() == pytest.approx(mean, abs=4 * stats.sem(draws))


def posterior_draw(density, total, kind, rng):
    """On the natural scale: a whole draw, a tail draw, or where the tangent's mass is 1."""
    posterior = density.family.posterior(Arm(0, 6.0, total, total / 6, 1.0, Peers(0.0, 1.0, 1.0)))
    line = tangent(density, posterior)
    if kind == 0:
        return density.sample(posterior, rng)
    if kind == 1:
        return tail_draw(density, posterior, line, top_bits(rng._advance(), 3), rng)
    return line[0] + line[2] / line[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "prior", "total", "posterior"),
    [
        (bz.Bernoulli([0]), {}, 2, stats.beta(3, 5)),
        (bz.Bernoulli([0]), {}, 0, stats.beta(1, 7)),
        (bz.Bernoulli([0]), {"alpha": 1.5}, 6, stats.beta(7.5, 1)),
        (bz.Gaussian([0], 2), {}, 3, stats.norm(0.5, 2 / 6**0.5)),
        (bz.Gaussian([0], 2), {"prior_mean": 3, "prior_sd": 1}, 3, stats.norm(1.5, 0.4**0.5)),
        (bz.Poisson([0]), {}, 9, stats.gamma(10, scale=1 / 6)),
        (bz.Poisson([0], minimize=True), {"alpha": 2, "beta": 1}, 9, stats.gamma(11, scale=1 / 7)),
        (bz.Exponential([1]), {}, 9, stats.invgamma(6, scale=9)),
        (
            bz.Exponential([1], minimize=True),
            {"alpha": 2, "beta": 3},
            9,
            stats.invgamma(8, scale=12),
        ),
    ],
)
def test_a_tail_draw_is_exactly_the_posterior_above_its_level(problem, prior, total, posterior):
    family = Thompson(**prior).bound_to(Setting(problem.family, "0")).family
    sign, totals = family.sign, np.full(N, family.sign * total)

    def means(kind):
        natural = compiled_map(posterior_draw, totals, kind, thing=density_for(family))
        if family.name == "Gaussian":
            return natural
        return special.expit(natural) if family.binary else np.exp(sign * natural)

    assert_follows(means(0), posterior)
    beyond, draws = posterior.sf if sign > 0 else posterior.cdf, means(1)
    most = beyond(means(2)[0])
    assert most > 0.2
    for chance in (most, 0.1, 0.003):
        kept = draws[beyond(draws) < chance]
        assert stats.binomtest(len(kept), N, chance).pvalue > 1e-4
        assert stats.kstest(beyond(kept) / chance, "uniform").pvalue > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "means", "far"),
    [
        (bz.Bernoulli([0]), [0, 1e-9, 1e-4, 0.03, 0.5, 0.9, 0.9999], 1 - 1e-16),
        (bz.Poisson([0]), [0, 1e-6, 0.2, 7, 1e9], 1e11),
        (bz.Poisson([0], minimize=True), [0.2, 7, 1e9], 1e-99),
        (bz.Exponential([1]), [1e-9, 1, 1e9], 1e30),
        (bz.Exponential([1], minimize=True), [1e-9, 1, 1e9], 1e-30),
    ],
)
def test_the_kl_index_solves_its_equation(problem, means, far):
    family = problem.family
    p, budget = (v.ravel() for v in np.meshgrid(means, np.geomspace(1e-9, 25, 23)))
    found = compiled_map(
        lambda f, p, d, rng: f.upper(f.anchor(p), d), family.sign * p, budget, thing=family
    )
    for mean, d, q in zip(p, budget, abs(found), strict=True):
        exact = far
        if family.kl(mean, far) > d:
            exact = optimize.brentq(
                lambda q, mean=mean, d=d: family.kl(mean, q) - d,
                mean,
                far,
                xtol=1e-300,
                maxiter=2000,
            )
        assert q == pytest.approx(exact, rel=1e-9, abs=1e-16 * family.binary)
