"""False winners and coverage when one looks after every batch, beside two naive rules.

Experiments are simulated here in NumPy, apart from the engine, and judged with the sums and the
boundary that `analyze` uses. Coverage asks that all differences from the first arm be inside their
intervals at every look.
"""

import itertools
import sys

import numpy as np
from scipy import special

from brazo.stats.boundary import radius, unbounded
from brazo.stats.contrasts import Contrast, about, both_sides, in_period, one_side, ready

ALPHA, DRAWS = 0.05, 40
DESIGNS = ("even split", "Thompson", "epsilon-greedy")
REWARDS = {"1%": (0.01, False), "30%": (0.3, False), "revenue": (0.05, True)}
SPEND = 1.25  # sigma of a lognormal purchase, whose mean is 1


def posterior_draws(sums, binary, rng):
    counts, totals, squares = sums
    size = (DRAWS, *counts.shape)
    if binary:
        mean = (totals + 1) / (counts + 2)
        return mean + np.sqrt(mean * (1 - mean) / (counts + 3)) * rng.standard_normal(size, "f")
    noise = (squares.sum(1) + 1) / (counts.sum(1) + 1)
    return totals / (counts + 1) + np.sqrt(noise[:, None] / (counts + 1)) * rng.standard_normal(
        size, "f"
    )


def outside(total, squares, scale, risk, higher=()):
    """Whether |total| is past the boundary; it is solved only where it might be."""
    maybe = total**2 > -1.5 * np.log(risk) * squares
    scale = np.broadcast_to(scale, total.shape)
    moments = (np.sign(total[maybe]) * higher[0][maybe], higher[1][maybe]) if len(higher) else ()
    maybe[maybe] = abs(total[maybe]) >= radius(squares[maybe], scale[maybe], risk, *moments)
    return maybe


def experiment(design, rates, revenue, drift, runs, batches, batch, rng, floor=None):
    """By method, for each run: the first winner named or -1, and whether an interval missed."""
    arms = len(rates)
    floor, risk, rows = (
        0.2 / arms if floor is None else floor,
        ALPHA / 2,
        np.arange(runs),
    )
    sums, nonzero, moments = np.zeros((3, runs, arms)), np.zeros((runs, arms)), np.zeros((2, runs))
    # For the verdict with probabilities, with the played arm's only, and by periods: each pair's
    # total, weight, squares, the total's expected value and, for 0/1 rewards, cubes and fourths.
    pairs = {method: np.zeros((6, runs, arms, arms)) for method in ("all", "played", "periods")}
    named = {method: np.full(runs, -1) for method in (*pairs, "z test", "95% best")}
    missed = {method: np.zeros(runs, bool) for method in (*pairs, "z test")}
    best_odds, heaviest = np.full((runs, arms), 1 / arms), np.zeros((runs, arms))
    for step in range(batches):
        now = rates * (1 + drift * step / batches)
        means = sums[1] / np.maximum(sums[0], 1)
        chances = np.full((runs, arms), 1 / arms)
        if design != "even split" and step:
            greedy = np.eye(arms)[(means + 1e-12 * rng.random(means.shape)).argmax(1)]
            chances = floor + (1 - floor * arms) * (best_odds if design == "Thompson" else greedy)
        counts = rng.multinomial(batch, chances)
        paid = rng.binomial(counts, now)
        totals = squares = 1.0 * paid
        centre = (sums[1].sum(1) / max(step * batch, 1))[:, None] + (step == 0 and not revenue) / 2
        if revenue:
            cell = np.arange(paid.size).repeat(paid.ravel())
            spend = rng.lognormal(-(SPEND**2) / 2, SPEND, len(cell))
            totals, squares, cubes = (
                np.bincount(cell, spend**k, paid.size).reshape(paid.shape) for k in (1, 2, 3)
            )
            moments += squares.sum(1), cubes.sum(1)
        fresh = np.stack([counts, totals, squares])
        sums, nonzero = sums + fresh, nonzero + paid
        heaviest = np.maximum(heaviest, (counts > 0) / chances)
        centred = np.array(about(fresh, centre, not revenue))
        side = one_side(chances[:, :, None], chances[:, None, :], *centred[..., None])
        other = Contrast(*(None if part is None else part.swapaxes(1, 2) for part in side))
        score, spread = centred[1] / chances, centred[2] / chances**2
        steps = {
            "all": both_sides(side, other),
            "played": (
                score[:, :, None] - score[:, None],
                batch,
                spread[:, :, None] + spread[:, None],
            ),
            "periods": in_period(fresh[..., None], fresh[:, :, None], not revenue),
        }
        known = np.ones((runs, arms), bool)
        if revenue:
            known = ready(sums[0], nonzero, nonzero.sum(1, keepdims=True) / (step + 1) / batch)
        known = known[:, :, None] & known[:, None]
        jump = ((moments[1] + 1e-9) / (moments[0] + 1e-9))[:, None, None]
        for method, (total, weight, square, *higher) in steps.items():
            state = pairs[method]
            higher = [part for part in higher if part is not None]
            expected = weight * (now[:, None] - now)
            for part, value in enumerate((total, weight, square, expected, *higher)):
                state[part] += value
            scale = jump * (
                np.maximum(heaviest[:, :, None], heaviest[:, None]).clip(1)
                if method == "played"
                else 1
            )
            square = state[2]
            if revenue and method != "played":
                spread, count, events = (
                    s[:, :, None] + s[:, None] for s in (sums[2], sums[0], nonzero)
                )
                pooled = state[1] * spread / count.clip(1)
                square, scale = unbounded(square + 1e-12, pooled, scale, events)
            beats = (
                outside(state[0].clip(0), square, scale, risk, state[4 : 4 + len(higher)]) & known
            )
            _name(named[method], beats.sum(2) == arms - 1)
            off = outside(
                (state[0] - state[3])[:, :1],
                square[:, :1],
                scale[:, :1],
                ALPHA / (2 * arms - 2),
                state[4 : 4 + len(higher), :, :1],
            )
            missed[method] |= (off & known[:, :1]).any(axis=(1, 2))
        means = sums[1] / np.maximum(sums[0], 1)
        errors = (sums[2] - sums[1] * means) / np.maximum(sums[0], 1) ** 2
        reach = -special.ndtri(ALPHA / 2) * np.sqrt(errors[:, :, None] + errors[:, None]) + 1e-12
        gaps = means[:, :, None] - means[:, None]
        _name(named["z test"], (gaps > reach).sum(2) == arms - 1)
        truth = (rates[0] - rates) * (1 + drift * step / batches / 2)
        missed["z test"] |= (abs(gaps[:, 0] - truth) > reach[:, 0]).any(1)
        top = posterior_draws(sums, not revenue, rng).argmax(2)
        best_odds = (
            np.bincount((rows * arms + top).ravel(), minlength=runs * arms).reshape(runs, arms)
            / DRAWS
        )
        _name(named["95% best"], best_odds >= 0.95)
    return named, missed


def _name(winners, wins):
    new = (winners < 0) & wins.any(1)
    winners[new] = wins[new].argmax(1)


def main(runs=2000):
    rng = np.random.default_rng(0)
    print(
        "| Design | Arms | Reward | Drift | False winners: all / played / periods | Naive: z "
        "/ 95% | Coverage: all / played / periods | Naive: z |"
    )
    print("|---|--:|---|---|--:|--:|--:|--:|")
    for design, arms, reward, drift in itertools.product(DESIGNS, (2, 5, 20), REWARDS, (0, 1)):
        (rate, revenue), size = REWARDS[reward], (runs, 20 if arms == 20 else 50, 200 * arms, rng)
        named, missed = experiment(design, np.full(arms, rate), revenue, drift, *size)
        _, also = experiment(design, rate * np.linspace(0.7, 1.3, arms), revenue, drift, *size)
        false = [f"{100 * (winners >= 0).mean():.1f}" for winners in named.values()]
        cover = [f"{100 - 100 * max(missed[m].mean(), also[m].mean()):.1f}" for m in missed]
        cells = [
            design,
            arms,
            reward,
            "yes" if drift else "no",
            *(" / ".join(c) for c in (false[:3], false[3:], cover[:3], cover[3:])),
        ]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    for drift in (0, 0.5):
        named, _ = experiment(
            "Thompson", np.array([0.1, 0.13]), False, drift, runs, 100, 200, rng, 0.1
        )
        print(
            f"10% against 13%, drift {drift}:",
            {m: float((w == 1).mean()) for m, w in named.items()},
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
