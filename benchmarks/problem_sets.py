"""The problems that `auto` is judged on."""

import numpy as np

import brazo as bz


def _revenue(rates, rng):
    spend = rng.lognormal(3, 1, 400)
    return bz.Resampled([np.r_[spend, np.zeros(round(400 / rate) - 400)] for rate in rates])


def bench(runs):
    """The four rows of DataWraith's Bandit Bench, with its best entrant's share of Thompson's."""
    rng = np.random.default_rng(4)
    draws = {
        "uniform": (rng.random, 0.56),
        "0.25 to 0.75": (lambda size: rng.uniform(0.25, 0.75, size), 0.60),
        "Beta(1, 8)": (lambda size: rng.beta(1, 8, size), 0.55),
        "Beta(8, 1)": (lambda size: rng.beta(8, 1, size), 0.56),
    }
    return {name: (bz.Bernoulli(draw((runs, 10))), best) for name, (draw, best) in draws.items()}


def jackpot():
    return bz.Resampled([[1.0], [0.0] * 199 + [400.0]]), 20_000


def fresh(runs):
    """Written down before `auto` was last tuned, and not run until that was over."""
    rng = np.random.default_rng(5)

    def coins(a, b, arms, horizon, share=1):
        return bz.Bernoulli(rng.beta(a, b, (int(runs / share), arms))), horizon

    def tails(draw, arms):
        return bz.Resampled([draw(5000) * (1 + 0.15 * k) for k in range(arms)])

    return {
        "2 arms near 0.001": coins(5, 5000, 2, 200_000, 4),
        "6 arms near 0.001": coins(3, 3000, 6, 300_000, 8),
        "4 arms near 0.005": coins(6, 1200, 4, 60_000, 2),
        "12 arms near 0.02": coins(4, 200, 12, 25_000, 2),
        "3 arms near 0.05": coins(10, 190, 3, 3000),
        "40 arms near 0.1": coins(2, 18, 40, 2500),
        "2 arms near 0.2": coins(6, 24, 2, 400),
        "7 arms near 0.35": coins(14, 26, 7, 1500),
        "3 arms, uniform, short": coins(1, 1, 3, 40),
        "5 arms, uniform, long": coins(1, 1, 5, 100_000, 2),
        "25 arms, uniform, short": coins(1, 1, 25, 150),
        "8 arms at the extremes": coins(0.4, 0.4, 8, 800),
        "200 arms near 0.5": coins(10, 10, 200, 15_000, 4),
        "1,000 arms, uniform": coins(1, 1, 1000, 8000, 8),
        "1,000 arms near 0.03": coins(1.5, 50, 1000, 100_000, 16),
        "5 arms near 0.75": coins(15, 5, 5, 700),
        "20 arms near 0.9": coins(18, 2, 20, 3000),
        "3 arms near 0.98": coins(100, 2, 3, 10_000),
        "10 arms near 0.999": coins(2000, 2, 10, 150_000, 4),
        "2 arms near 0.999": coins(3000, 3, 2, 100_000, 4),
        "5 failure rates": (bz.Bernoulli(rng.beta(2, 60, (runs, 5)), minimize=True), 6000),
        "0.45 and 0.55": (bz.Bernoulli([0.45, 0.55]), 2500),
        "0.9 among five of 0.8": (bz.Bernoulli([0.9] + [0.8] * 5), 4000),
        "4 Gaussian": (bz.Gaussian(rng.normal(0, 1, (runs, 4)), 1), 250),
        "50 Gaussian": (bz.Gaussian(rng.normal(-7, 2, (runs // 2, 50)), 5), 12_000),
        "3 rare counts": (bz.Poisson(rng.gamma(3, 0.02, (runs, 3))), 8000),
        "15 counts": (bz.Poisson(rng.gamma(10, 1, (runs, 15))), 600),
        "3 waits, minimised": (bz.Exponential(rng.gamma(8, 2, (runs, 3)), minimize=True), 2500),
        "12 lifetimes": (bz.Exponential(rng.lognormal(1, 0.6, (runs, 12))), 1200),
        "4 log-normal": (tails(lambda n: rng.lognormal(0, 1.5, n), 4), 15_000),
        "3 Pareto": (tails(lambda n: rng.pareto(2.2, n), 3), 10_000),
        "5 revenue": (_revenue([0.01, 0.012, 0.015, 0.02, 0.03], rng), 40_000),
    }
