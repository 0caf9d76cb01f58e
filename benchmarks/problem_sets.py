"""Two sets of problems for `auto`: it was tuned on one, and is judged on the other."""

import numpy as np

import brazo as bz


def _revenue(rates, rng):
    spend = rng.lognormal(3, 1, 400)
    return bz.Resampled([np.r_[spend, np.zeros(round(400 / rate) - 400)] for rate in rates])


def tuning(runs):
    rng = np.random.default_rng(1)
    return {
        "2 uniform, 60": (bz.Bernoulli(rng.random((20 * runs, 2))), 60),
        "2 uniform, 700": (bz.Bernoulli(rng.random((6 * runs, 2))), 700),
        "6 uniform": (bz.Bernoulli(rng.random((runs, 6))), 500),
        "4 rare": (bz.Bernoulli(rng.gamma(8, 0.002, (runs // 2, 4))), 12_000),
        "15 high": (bz.Bernoulli(rng.beta(25, 2, (runs // 2, 15))), 4000),
        "60 middling": (bz.Bernoulli(rng.beta(6, 6, (runs // 4, 60))), 6000),
        "300 skewed": (bz.Bernoulli(rng.beta(1, 9, (runs // 8, 300))), 5000),
        "3 Gaussian": (bz.Gaussian(rng.normal(5, 1, (runs, 3)), 2), 2000),
        "30 Gaussian": (bz.Gaussian(rng.normal(0, 1, (runs // 2, 30)), 1), 500),
        "5 Poisson": (bz.Poisson(rng.gamma(4, 0.5, (runs, 5))), 1000),
        "4 exponential": (bz.Exponential(rng.lognormal(0, 0.5, (runs, 4))), 1000),
        "8 latencies": (bz.Exponential(rng.lognormal(4, 0.4, (runs, 8)), minimize=True), 1500),
        "3 fixed": (bz.Bernoulli([0.2, 0.25, 0.35]), 2000),
        "3 revenue": (_revenue([0.05, 0.06, 0.08], rng), 8000),
    }


def held_out(runs):
    rng = np.random.default_rng(2)
    return {
        "2 Bernoulli, uniform": (bz.Bernoulli(rng.random((4 * runs, 2))), 200),
        "10 Bernoulli, uniform": (bz.Bernoulli(rng.random((runs, 10))), 1000),
        "100 Bernoulli, uniform": (bz.Bernoulli(rng.random((runs // 2, 100))), 10_000),
        "1,000 Bernoulli, Beta(2, 8)": (bz.Bernoulli(rng.beta(2, 8, (runs // 16, 1000))), 20_000),
        "5 Bernoulli near 0": (bz.Bernoulli(rng.beta(4, 400, (runs // 4, 5))), 50_000),
        "3 Bernoulli near 1/2": (bz.Bernoulli(rng.beta(60, 60, (runs, 3))), 5000),
        "8 Bernoulli near 1": (bz.Bernoulli(rng.beta(60, 2, (runs, 8))), 3000),
        "2 Gaussian": (bz.Gaussian(rng.normal(0, 1, (4 * runs, 2)), 3), 100),
        "20 Gaussian": (bz.Gaussian(rng.normal(100, 5, (runs // 2, 20)), 10), 20_000),
        "10 Poisson": (bz.Poisson(rng.gamma(2, 0.2, (runs, 10))), 2000),
        "6 exponential": (bz.Exponential(rng.gamma(6, 10, (runs, 6))), 3000),
        "4 Poisson, minimised": (bz.Poisson(rng.gamma(20, 1, (runs, 4)), minimize=True), 300),
        "A (fixed)": (bz.problem("A"), 1000),
        "B (fixed)": (bz.problem("B"), 1000),
        "A, long (fixed)": (bz.problem("A"), 100_000),
        "10 rare arms (fixed)": (
            bz.Bernoulli([0.1] + [0.05] * 3 + [0.02] * 3 + [0.01] * 3),
            20_000,
        ),
        "4 revenue (fixed)": (_revenue([0.02, 0.025, 0.03, 0.035], rng), 30_000),
    }
