"""Hand-written numba loops for every policy and family, with batches, delay and changing arms.

Each does only what its policy needs, is told the rewards' scale, keeps what it can from round to
round, and breaks ties by the arm's number. Like a real study, it keeps the mean and spread of
regret over time.
"""

import ctypes
from functools import cache

import numba
import numpy as np
from handwritten import BISECTIONS, EPSILON

from brazo.compiler.special import address_of
from brazo.theory.gittins import gittins_table

BERNOULLI, GAUSSIAN, POISSON, EXPONENTIAL, RESAMPLED = range(5)
PULLS, TOTAL, MEAN, SQUARES, A, B, C = range(7)  # rows of a run's state; the last three are spare
CHANGES, SAMPLES, SPLITS = 4, 500, 64
GITTINS = gittins_table(0.99, 200)
OPTIONS = {"fastmath": True, "error_model": "numpy", "_nrt": False}
inline = numba.njit(forceinline=True, **OPTIONS)


def special(name, count):
    return ctypes.CFUNCTYPE(*[ctypes.c_double] * (count + 1), ctypes.c_int)(address_of(name))


betainc, betaincinv, ndtri = special("betainc", 3), special("betaincinv", 3), special("ndtri", 1)
gammainc, gammaincinv = special("gammainc", 2), special("gammaincinv", 2)

# Formulas that the NumPy loops use too: of pulls, mean, squares, ln t, ln(T / K) and the scale.
INDEXES = {
    "ucb1": lambda n, m, q, log_t, share, sd: m + np.sqrt(8 * sd * sd * log_t / n),
    "ucb-tuned": lambda n, m, q, log_t, share, sd: (
        m
        + np.sqrt(
            log_t / n * np.minimum(sd * sd, q / n - m * m + 4 * sd * sd * np.sqrt(2 * log_t / n))
        )
    ),
    "ucb-v": lambda n, m, q, log_t, share, sd: (
        m + np.sqrt(2.4 * log_t * np.abs(q / n - m * m) / n) + 7.2 * sd * log_t / n
    ),
}
# These change only when their arm is pulled.
STEADY = {
    "greedy": lambda n, m, q, log_t, share, sd: m,
    "epsilon-greedy": lambda n, m, q, log_t, share, sd: m,
    "moss": lambda n, m, q, log_t, share, sd: (
        m + 2 * sd * np.sqrt(np.maximum(share - np.log(n), 0.0) / n)
    ),
}


@inline
def top(row):
    best, arm = row[0], 0
    for k in range(1, len(row)):
        if row[k] > best:
            best, arm = row[k], k
    return arm


@inline
def bottom(row):
    arm = 0
    for k in range(1, len(row)):
        arm = k if row[k] < row[arm] else arm
    return arm


@inline
def draw_from(weights, total, rng):
    left = rng.random() * total
    for k in range(len(weights) - 1):
        left -= weights[k]
        if left < 0:
            return k
    return len(weights) - 1


@inline
def inside(family, mean):
    if family == BERNOULLI:
        return min(max(mean, 1e-12), 1 - 1e-12)
    return max(mean, 1e-12) if family == POISSON else mean


@inline
def logs(family, q):
    if family == BERNOULLI:
        return np.log(q), np.log(1 - q)
    return (np.log(q), 0.0) if family in (POISSON, EXPONENTIAL) else (0.0, 0.0)


@inline
def cross(family, p, q, logs_q, sd):
    """KL(p, q) is cross(p, q) - cross(p, p)."""
    if family == BERNOULLI:
        return -p * logs_q[0] - (1 - p) * logs_q[1]
    if family == POISSON:
        return q - p * logs_q[0]
    return p / q + logs_q[0] if family == EXPONENTIAL else (p - q) ** 2 / (2 * sd * sd)


@inline
def entropy(family, p, sd):
    return cross(family, p, p, logs(family, p), sd)


@inline
def upper(family, p, own, budget, sd):
    if family in (GAUSSIAN, RESAMPLED):
        return p + sd * np.sqrt(2 * budget)
    if family == BERNOULLI:
        step = 1 - p
    elif family == POISSON:
        step = 2 * budget + np.sqrt(2 * budget * p)
    else:
        step = p * np.expm1(min(budget + np.sqrt(2 * budget), 30.0))
    bound = p
    for _ in range(BISECTIONS):
        step *= 0.5
        if cross(family, p, bound + step, logs(family, bound + step), sd) - own < budget:
            bound += step
    return bound


@inline
def top_upper(family, pulls, totals, entropies, level, leader, sd):
    """Bisect the last leader first, then only the arms that can beat it."""
    best, logs_best, arm = -np.inf, (0.0, 0.0), leader
    for turn in range(-1, len(pulls)):
        k = leader if turn < 0 else turn
        if turn == leader:
            continue
        if pulls[k] < 1e-12:
            return k
        p, budget = inside(family, totals[k] / pulls[k]), level / pulls[k]
        if p < best and cross(family, p, best, logs_best, sd) - entropies[k] >= budget:
            continue
        bound = upper(family, p, entropies[k], budget, sd)
        if bound > best:
            best, logs_best, arm = bound, logs(family, inside(family, bound)), k
    return arm


@inline
def posterior_draw(family, n, total, sd, rng):
    if family == BERNOULLI:
        return rng.beta(total + 1, n - total + 1)
    if family == POISSON:
        return rng.standard_gamma(total + 1) / n
    if family == EXPONENTIAL:
        return total / rng.standard_gamma(n)
    return total / n + sd * rng.standard_normal() / np.sqrt(n)


# A policy is two functions. `job` is (family, horizon, scale), `s` the state, and `m` its memory.


@inline
def nothing(job, s, m, t, arm, reward, chance):
    pass


def index(formula):
    formula = inline(formula)

    @inline
    def choose(job, s, m, t, last, rng):
        log_t, best, arm = np.log(t), -np.inf, 0
        for k in range(s.shape[1]):
            score = formula(s[PULLS, k], s[MEAN, k], s[SQUARES, k], log_t, 0, job[2])
            if score > best:
                best, arm = score, k
        return arm, 1.0

    return choose, nothing


def steady(formula, epsilon):
    formula = inline(formula)

    @inline
    def choose(job, s, m, t, last, rng):
        u = rng.random() if epsilon else 1.0
        if u < epsilon:
            return int(u / epsilon * s.shape[1]), 1.0
        return top(s[A]), 1.0

    @inline
    def learn(job, s, m, t, arm, reward, chance):
        s[A, arm] = formula(s[PULLS, arm], s[MEAN, arm], 0, 0, np.log(job[1] / s.shape[1]), job[2])

    return choose, learn


def sampling(draw):
    draw = inline(draw)

    @inline
    def choose(job, s, m, t, last, rng):
        best, arm = -np.inf, 0
        for k in range(s.shape[1]):
            score = draw(job, s, m, k, rng)
            if score > best:
                best, arm = score, k
        return arm, 1.0

    return choose


def thompson(job, s, m, k, rng):
    return posterior_draw(job[0], s[PULLS, k], s[TOTAL, k], job[2], rng)


def student(job, s, m, k, rng):
    n, mean = s[PULLS, k], s[MEAN, k]
    if n < 3:
        return 1e300
    return mean + np.sqrt(abs(s[SQUARES, k] / n - mean**2) / (n - 2)) * rng.standard_t(n - 2)


def dirichlet(job, s, m, k, rng):
    """Counts are kept by value, and other rewards one by one."""
    if job[0] == BERNOULLI:
        losses = s[PULLS, k] - s[TOTAL, k]
        return rng.beta(s[TOTAL, k] + 1, losses) if losses else 1.0
    total = rng.standard_exponential()
    paid = total * s[A, 0]
    for i in range(int(s[A, 0]) + 1 if job[0] == POISSON else int(s[PULLS, k])):
        if job[0] != POISSON:
            weight = rng.standard_exponential()
            total, paid = total + weight, paid + weight * m[k, i]
        elif m[k, i]:
            weight = rng.standard_gamma(m[k, i])
            total, paid = total + weight, paid + weight * i
    return paid / total


@inline
def keep_rewards(job, s, m, t, arm, reward, chance):
    s[A, 0] = max(s[A, 0], reward)
    if job[0] == POISSON:
        m[arm, int(reward)] += 1
    elif job[0] != BERNOULLI:
        m[arm, int(s[PULLS, arm]) - 1] = reward


@inline
def top_stored(job, s, m, t, last, rng):
    return top(s[A]), 1.0


@inline
def gittins(job, s, m, t, arm, reward, chance):
    n, total = s[PULLS, arm], s[TOTAL, arm]
    pulls = min(n, 200)
    wins = round(total * pulls / n)
    excess = GITTINS[int(pulls), wins] - (wins + 1) / (pulls + 2)
    s[A, arm] = (total + 1 + excess * (pulls + 2)) / (n + 2)


@inline
def auto(job, s, m, t, arm, reward, chance):
    """Its index, with no prior from the other arms, and all arms scored again now and then."""
    family, horizon, sd = job
    every = t >= s[B, 0]
    if every:
        s[B, 0] = t + 1 + min(t, horizon - t) // 5
    for k in range(0 if every else arm, s.shape[1] if every else arm + 1):
        n = s[PULLS, k] + 0.8
        p = (s[TOTAL, k] + 0.2) / n
        budget = np.log1p((horizon - t) / (10 * n)) / n
        if family == BERNOULLI:  # the policy's own closed form
            tail = (1 + p) / 3 * budget
            rise = (budget - tail + np.sqrt(tail * tail + 2 * budget * p * (1 - p))) / (1 - p)
            s[A, k] = 1 - (1 - p) * np.exp(-rise)
        else:
            s[A, k] = upper(family, p, entropy(family, p, sd), budget, sd)


@inline
def softmax(job, s, m, t, last, rng):
    return draw_from(s[A], s[A].sum(), rng), 1.0


@inline
def keep_weight(job, s, m, t, arm, reward, chance):
    s[A, arm] = np.exp(s[MEAN, arm] * 5 / job[2])


@inline
def keep_entropy(job, s, m, t, arm, reward, chance):
    s[C, arm] = entropy(job[0], inside(job[0], s[MEAN, arm]), job[2])


@inline
def kl_ucb(job, s, m, t, last, rng):
    return top_upper(job[0], s[PULLS], s[TOTAL], s[C], np.log(t), last, job[2]), 1.0


@inline
def imed(job, s, m, t, last, rng):
    best = inside(job[0], s[MEAN, top(s[MEAN])])
    logs_best, least, arm = logs(job[0], best), np.inf, 0
    for k in range(s.shape[1]):
        evidence = cross(job[0], s[MEAN, k], best, logs_best, job[2]) - s[C, k]
        score = s[PULLS, k] * evidence + s[B, k]
        if score < least:
            least, arm = score, k
    return arm, 1.0


@inline
def keep_logs(job, s, m, t, arm, reward, chance):
    keep_entropy(job, s, m, t, arm, reward, chance)
    s[B, arm] = np.log(s[PULLS, arm])


@inline
def bayes_ucb(job, s, m, t, last, rng):
    """The last leader's quantile first, then only those of the arms whose tails reach past it."""
    family, tail, best, arm = job[0], 1 / (t + 1), -np.inf, last
    if family in (GAUSSIAN, RESAMPLED):
        reach = -job[2] * ndtri(tail, 0)
        for k in range(s.shape[1]):
            score = s[MEAN, k] + reach / np.sqrt(s[PULLS, k])
            if score > best:
                best, arm = score, k
        return arm, 1.0
    for turn in range(-1, s.shape[1]):
        k = last if turn < 0 else turn
        n, total = s[PULLS, k], s[TOTAL, k]
        if turn == last:
            continue
        if family == BERNOULLI:
            if turn < 0 or betainc(total + 1, n - total + 1, best, 0) < 1 - tail:
                best, arm = betaincinv(total + 1, n - total + 1, 1 - tail, 0), k
        elif family == POISSON:
            if turn < 0 or gammainc(total + 1, best * n, 0) < 1 - tail:
                best, arm = gammaincinv(total + 1, 1 - tail, 0) / n, k
        elif turn < 0 or gammainc(n, total / best, 0) > tail:
            best, arm = total / gammaincinv(n, tail, 0), k
    return arm, 1.0


@inline
def remember(job, s, arm, pulls, total):
    s[A, arm], s[B, arm] = pulls, total
    s[C, arm] = entropy(job[0], inside(job[0], total / max(pulls, 1e-300)), job[2])


@inline
def window(horizon):
    return int(np.ceil(2 * np.sqrt(horizon * np.log(horizon) / CHANGES)))


@inline
def sliding(job, s, m, t, last, rng):
    level = np.log(min(t, window(job[1])))
    return top_upper(job[0], s[A], s[B], s[C], level, last, job[2]), 1.0


@inline
def slide(job, s, m, t, arm, reward, chance):
    m[0, t], m[1, t] = arm, reward
    gone = t - window(job[1])
    if gone >= 0:
        old = int(m[0, gone])
        remember(job, s, old, s[A, old] - 1, s[B, old] - m[1, gone])
    remember(job, s, arm, s[A, arm] + 1, s[B, arm] + reward)


@inline
def discounted(job, s, m, t, last, rng):
    return top_upper(job[0], s[A], s[B], s[C], np.log(s[A].sum()), last, job[2]), 1.0


@inline
def fade(job, s, m, t, arm, reward, chance):
    kept = 1 - np.sqrt(CHANGES / job[1]) / 4
    for k in range(s.shape[1]):
        s[A, k], s[B, k] = s[A, k] * kept, s[B, k] * kept
    remember(job, s, arm, s[A, arm] + 1, s[B, arm] + reward)


@inline
def detecting(job, s, m, t, last, rng):
    rate = np.sqrt(CHANGES * s.shape[1] * np.log(job[1]) / job[1]) / 10
    u = rng.random()
    if u < rate:
        return int(u / rate * s.shape[1]), 1.0
    return top_upper(job[0], s[A], s[B], s[C], np.log(1 + s[A].sum()), last, job[2]), 1.0


@inline
def detect(job, s, m, t, arm, reward, chance):
    """Every fifth pull, at up to 64 evenly spaced points, as Brazo does."""
    family, horizon, sd = job
    pulls, total = int(s[A, arm]) + 1, s[B, arm] + reward
    m[arm, pulls - 1], spacing = total, 1
    remember(job, s, arm, pulls, total)
    if pulls % 5:
        return
    while pulls >= SPLITS * spacing:
        spacing *= 2
    bar = pulls * s[C, arm] - np.log(pulls**1.5 * np.sqrt(horizon))
    for before in range(spacing, pulls, spacing):
        old, new = m[arm, before - 1] / before, (total - m[arm, before - 1]) / (pulls - before)
        if family in (GAUSSIAN, RESAMPLED):
            apart = -before * (pulls - before) / pulls * (old - new) ** 2 / (2 * sd * sd)
        else:
            apart = before * entropy(family, inside(family, old), sd)
            apart += (pulls - before) * entropy(family, inside(family, new), sd)
        if apart < bar:
            s[A, arm] = s[B, arm] = 0.0
            return


@inline
def exp3(job, s, m, t, last, rng):
    arms, least, total = s.shape[1], s[A, bottom(s[A])], 0.0
    rate = np.sqrt(np.log(arms) / ((t + 1) * arms))
    for k in range(arms):
        s[B, k] = np.exp(-rate * (s[A, k] - least))
        total += s[B, k]
    arm = draw_from(s[B], total, rng)
    return arm, s[B, arm] / total


@inline
def tsallis(job, s, m, t, last, rng):
    """Newton's method, from the last round's answer."""
    least, total = s[A, bottom(s[A])], 0.0
    shift = min(s[C, 0], least - np.sqrt(t + 1))
    for _ in range(50):
        total = slope = 0.0
        for k in range(s.shape[1]):
            inverse = 1 / (s[A, k] - shift)
            s[B, k] = (t + 1) * inverse * inverse
            total, slope = total + s[B, k], slope + 2 * s[B, k] * inverse
        if abs(total - 1) < 1e-10:
            break
        shift -= (total - 1) / slope
    arm, s[C, 0] = draw_from(s[B], total, rng), shift
    return arm, s[B, arm] / total


def charge(implicit):
    @inline
    def learn(job, s, m, t, arm, reward, chance):
        arms, loss = s.shape[1], 1 - reward
        if job[0] != BERNOULLI:
            s[C, 1], s[C, 2] = min(s[C, 1], reward), max(s[C, 2], reward, 1e-9)
            loss = (s[C, 2] - reward) / (s[C, 2] - s[C, 1])
        extra = np.sqrt(np.log(arms) / ((t + 1) * arms)) / 2 if implicit else 0.0
        s[A, arm] += loss / (chance + extra)

    return learn


@inline
def commit(job, s, m, t, last, rng):
    exploring = s.shape[1] * int(np.ceil((job[1] / s.shape[1]) ** (2 / 3)))
    return (t % s.shape[1] if t < exploring else top(s[MEAN]) if t == exploring else last), 1.0


@inline
def ids(job, s, m, t, last, rng):
    """Like Brazo, it draws again only for the last arm and one other."""
    arms = s.shape[1]
    best, given, regret, gain, wins = m[arms], m[arms + 1], s[A], s[B], s[C]
    for k in range(arms):
        for i in range(SAMPLES if t == arms or k in (last, t % arms) else 0):
            m[k, i] = posterior_draw(job[0], s[PULLS, k], s[TOTAL, k], job[2], rng)
    wins[:], highest = 0.0, 0.0
    for i in range(SAMPLES):
        best[i] = winner = top(m[:arms, i])
        wins[winner] += 1
        highest += m[winner, i] / SAMPLES
    for k in range(arms):
        mean, given[:arms] = m[k, :SAMPLES].mean(), 0.0
        regret[k], gain[k] = max(highest - mean, 0.0), 0.0
        for i in range(SAMPLES):
            given[int(best[i])] += m[k, i] - mean
        for j in range(arms):
            gain[k] += given[j] ** 2 / max(wins[j], 1)
    first = second = bottom(regret)
    share, least = 1.0, 1e300 if regret[first] > 1e-12 else 0.0
    for i in range(arms):
        for j in range(i):
            more_regret, more_gain = regret[i] - regret[j], gain[i] - gain[j]
            level = regret[j] / more_regret - 2 * gain[j] / more_gain
            for q in (0.0, 1.0, level if 0 < level < 1 else 0.0):
                ratio = (regret[j] + q * more_regret) ** 2 / (gain[j] + q * more_gain)
                if ratio < least:
                    first, second, share, least = i, j, q, ratio
    return (first if rng.random() < share else second), 1.0


def blind(choice):
    return inline(choice), nothing


POLICIES = {
    **{name: index(formula) for name, formula in INDEXES.items()},
    **{name: steady(f, EPSILON * (name == "epsilon-greedy")) for name, f in STEADY.items()},
    "auto": (top_stored, auto),
    "bayes-ucb": (bayes_ucb, nothing),
    "change-detecting": (detecting, detect),
    "discounted": (discounted, fade),
    "exp3": (exp3, charge(False)),
    "exp3-ix": (exp3, charge(True)),
    "explore-then-commit": (commit, nothing),
    "gittins": (top_stored, gittins),
    "ids": (ids, nothing),
    "imed": (imed, keep_logs),
    "kl-ucb": (kl_ucb, keep_entropy),
    "nonparametric-thompson": (sampling(dirichlet), keep_rewards),
    "round-robin": blind(
        lambda job, s, m, t, last, rng: (last + 1 if last + 1 < s.shape[1] else 0, 1.0)
    ),
    "sliding-window": (sliding, slide),
    "softmax": (softmax, keep_weight),
    "thompson": (sampling(thompson), nothing),
    "thompson-t": (sampling(student), nothing),
    "tsallis-inf": (tsallis, charge(False)),
    "uniform": blind(lambda job, s, m, t, last, rng: (int(rng.random() * s.shape[1]), 1.0)),
}
WITH_MEMORY = ("change-detecting", "ids", "nonparametric-thompson", "sliding-window")


@numba.njit(**OPTIONS | {"_nrt": True})  # NumPy's sampler makes a list
def poisson(mean, rng):
    return 1.0 * rng.poisson(mean)


@inline
def pay(family, mean, values, arm, rng):
    if family == BERNOULLI:
        return 1.0 if rng.random() < mean else 0.0
    if family == GAUSSIAN:
        return mean + rng.standard_normal()
    if family == POISSON:
        return poisson(mean, rng)
    if family == EXPONENTIAL:
        return mean * rng.standard_exponential()
    return values[arm, int(rng.random() * values.shape[1])]


@cache
def compiled(policy, lagging):
    (choose, learn), squared = POLICIES[policy], policy in ("ucb-tuned", "ucb-v", "thompson-t")

    @inline
    def take(job, s, m, t, arm, reward, chance):
        s[PULLS, arm] += 1
        s[TOTAL, arm] += reward
        s[MEAN, arm] = s[TOTAL, arm] / s[PULLS, arm]
        if squared:
            s[SQUARES, arm] += reward * reward
        learn(job, s, m, t, arm, reward, chance)

    @numba.njit(**OPTIONS)
    def play(job, phases, gaps, values, delay, batch, s, m, queue, curve, regret, rng):
        arms, length = s.shape[1], job[1] // len(phases)
        for run in range(len(regret)):
            s[:], m[:], arm, lost, seen, due = 0.0, 0.0, 0, 0.0, 0, batch
            for phase in range(len(phases)):
                for t in range(phase * length, (phase + 1) * length):
                    if seen < arms:
                        arm, chance = t % arms, 1 / arms
                    else:
                        arm, chance = choose(job, s, m, t, arm, rng)
                    reward = pay(job[0], phases[phase, arm], values, arm, rng)
                    if not lagging:
                        take(job, s, m, t, arm, reward, chance)
                        seen += 1
                    else:
                        queue[t, 0], queue[t, 1], queue[t, 2] = arm, reward, chance
                        while t + 1 == due and seen <= t - delay:
                            take(
                                job, s, m, seen, int(queue[seen, 0]), queue[seen, 1], queue[seen, 2]
                            )
                            seen += 1
                        due += batch * (t + 1 == due)
                    lost += gaps[phase, arm]
                    curve[t, 0] += lost
                    curve[t, 1] += lost * lost
            regret[run] = lost

    return play


def with_numba(policy, job, phases, values, runs, delay=0, batch=1):
    """Final regret of each run. `phases` has a row of means for each equal part of the horizon."""
    horizon, arms, regret = job[1], phases.shape[1], np.zeros(runs)
    memory = np.zeros((arms + 2, max(horizon, SAMPLES) * (policy in WITH_MEMORY)))
    arrays = np.zeros((C + 1, arms)), memory, np.zeros((horizon, 3)), np.zeros((horizon, 2)), regret
    gaps = phases.max(axis=1, keepdims=True) - phases
    play = compiled(policy, (delay, batch) != (0, 1))
    play(job, phases, gaps, values, delay, batch, *arrays, np.random.default_rng(0))
    return regret


def _numpy_rewards(family, means, values, arm, rng):
    if family == BERNOULLI:
        return rng.random(len(arm)) < means[arm]
    if family == GAUSSIAN:
        return means[arm] + rng.standard_normal(len(arm))
    if family == POISSON:
        return rng.poisson(means[arm])
    if family == EXPONENTIAL:
        return means[arm] * rng.standard_exponential(len(arm))
    return values[arm, rng.integers(values.shape[1], size=len(arm))]


IN_NUMPY = (*INDEXES, *STEADY, "exp3", "softmax", "thompson")


def with_numpy(policy, job, phases, values, runs, delay=0, batch=1):
    """The same with all runs together, for the policies whose rounds are a few array operations."""
    (family, horizon, sd), arms, rng = job, phases.shape[1], np.random.default_rng(0)
    pulls, total, mean, squares, score = np.zeros((5, runs, arms))
    starts, regret, curve, queue = (
        np.arange(runs) * arms,
        np.zeros(runs),
        np.zeros((horizon, 2)),
        [],
    )
    gaps, share, seen = phases.max(axis=1, keepdims=True) - phases, np.log(horizon / arms), 0
    for t in range(horizon):
        phase, chance = t * len(phases) // horizon, 1 / arms
        if seen < arms:
            arm = np.full(runs, t % arms)
        elif policy in INDEXES:
            arm = INDEXES[policy](pulls, mean, squares, np.log(t), share, sd).argmax(1)
        elif policy == "thompson":
            arm = _numpy_posterior(family, pulls, total, mean, sd, rng).argmax(1)
        elif policy in STEADY:
            arm = score.argmax(1)
            if policy == "epsilon-greedy":
                u = rng.random(runs)
                arm = np.where(u < EPSILON, (u / EPSILON * arms).astype(int), arm)
        else:
            rate = np.sqrt(np.log(arms) / (t * arms))
            weights = np.exp(-rate * score) if policy == "exp3" else score
            passed = np.tri(arms) @ weights.T
            arm = (passed[:-1] < rng.random(runs) * passed[-1]).sum(0)
            chance = weights.ravel()[starts + arm] / passed[-1]
        queue.append(
            (starts + arm, _numpy_rewards(family, phases[phase], values, arm, rng), chance)
        )
        while (t + 1) % batch == 0 and seen <= t - delay:
            (cell, reward, chance), queue[seen], seen = queue[seen], None, seen + 1
            pulls.ravel()[cell] = n = pulls.ravel()[cell] + 1
            total.ravel()[cell] = paid = total.ravel()[cell] + reward
            mean.ravel()[cell] = average = paid / n
            if policy in ("ucb-tuned", "ucb-v"):
                squares.ravel()[cell] += reward * reward
            elif policy in STEADY:
                score.ravel()[cell] = STEADY[policy](n, average, 0, 0, share, sd)
            elif policy == "softmax":
                score.ravel()[cell] = np.exp(average * (5 / sd))
            elif policy == "exp3":
                score.ravel()[cell] += (
                    1 - reward / (1 if family == BERNOULLI else 8 * sd)
                ) / chance
        regret += gaps[phase][arm]
        curve[t] = regret.sum(), regret @ regret
    return regret


def _numpy_posterior(family, pulls, total, mean, sd, rng):
    if family == BERNOULLI:
        return rng.beta(total + 1, pulls - total + 1)
    if family == POISSON:
        return rng.standard_gamma(total + 1) / pulls
    if family == EXPONENTIAL:
        return total / rng.standard_gamma(pulls)
    return mean + sd * rng.standard_normal(pulls.shape) / np.sqrt(pulls)
