"""Contextual simulation beside NumPy loops, and a live choose plus learn beside other tools."""

import time

import numpy as np
from older_peers import in_their_python, pymab_live, vw_live

import brazo as bz

ARMS, HORIZON = 10, 5000


def one_run(weights, rng):
    """LinUCB with Sherman-Morrison updates, and all that can be drawn ahead drawn ahead."""
    requests = np.c_[np.ones(HORIZON), rng.normal(size=(HORIZON, weights.shape[1]))]
    means, size = requests[:, 1:] @ weights.T, requests.shape[1]
    rewards, played = means + rng.normal(size=(HORIZON, 1)), np.zeros(HORIZON, int)
    inverse, theta = np.tile(np.eye(size), (ARMS, 1, 1)), np.zeros((ARMS, size))
    flat = inverse.reshape(-1, size)
    for t, x in enumerate(requests):
        spread = (flat @ x).reshape(ARMS, size)
        variance, guess = spread @ x, theta @ x
        played[t] = arm = (guess + 2 * np.sqrt(variance)).argmax()
        gain = spread[arm] / (1 + variance[arm])
        theta[arm] += gain * (rewards[t, arm] - guess[arm])
        inverse[arm] -= gain[:, None] * spread[arm]
    return (means.max(axis=1) - means[np.arange(HORIZON), played]).cumsum()


def many_runs(weights, rng, runs):
    """The same with all runs advancing together."""
    size, rows, regret = weights.shape[1] + 1, np.arange(runs), np.zeros(runs)
    inverse, theta = np.tile(np.eye(size), (runs, ARMS, 1, 1)), np.zeros((runs, ARMS, size))
    flat = inverse.reshape(runs, -1, size)
    for _ in range(HORIZON):
        x = rng.normal(size=(runs, size, 1))
        x[:, 0] = 1
        means, spread = x[:, 1:, 0] @ weights.T, (flat @ x).reshape(runs, ARMS, size)
        variance, guess = (spread @ x)[..., 0], (theta @ x)[..., 0]
        cell = rows, (guess + 2 * np.sqrt(variance)).argmax(axis=1)
        gain = spread[cell] / (1 + variance[cell])[:, None]
        theta[cell] += gain * (means[cell] + rng.normal(size=runs) - guess[cell])[:, None]
        inverse[cell] -= gain[:, :, None] * spread[cell][:, None]
        regret += means.max(axis=1) - means[cell]
    return regret


def microseconds(work, steps):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times) / steps * 1e6


def simulation(features):
    problem, rng = bz.Linear.random(ARMS, features), np.random.default_rng(0)
    found = {"NumPy, one run": microseconds(lambda: one_run(problem.weights, rng), HORIZON)}
    found["NumPy, runs together"] = min(
        microseconds(lambda runs=runs: many_runs(problem.weights, rng, runs), runs * HORIZON)
        for runs in ((64, 256) if features < 20 else (4, 16))
    )
    for policy in ("linucb", "auto"):
        found[policy] = microseconds(
            lambda p=policy: bz.simulate(problem, p, HORIZON, 48, threads=1), 48 * HORIZON
        )
    return found


def live(features):
    """Each tool gets its requests in its own form, made ahead, and a reward of 0 or 1."""
    import gittins
    from mabwiser.mab import MAB, LearningPolicy

    rng, rounds = np.random.default_rng(0), 20_000
    rows = rng.normal(size=(rounds, features))
    paid = (1.0 * (rng.random((rounds, ARMS)) < 0.3)).tolist()
    dicts = [{f"f{j}": v for j, v in enumerate(row)} for row in rows.tolist()]
    texts = ["|s " + " ".join(f"{k}:{v:.6g}" for k, v in row.items()) for row in dicts]

    def brazo(policy):
        agent = bz.Agent(policy, range(ARMS), seed=0)
        for context, rewards in zip(dicts, paid, strict=True):
            arm = agent.choose(context=context)
            agent.learn(arm, rewards[arm], context=context)

    def gittins_():
        state, arms = gittins.create(bits=12, horizon=60.0), [(str(k), {}) for k in range(ARMS)]
        for context, rewards in zip(dicts, paid, strict=True):
            record = gittins.decide(state, context, arms, 0.0, "a")
            gittins.learn(state, record.decision_id, rewards[record.chosen], 0.0)

    def mabwiser():
        model = MAB(list(range(ARMS)), LearningPolicy.LinUCB())
        model.fit([0], [0.0], rows[:1])
        for context, rewards in zip(rows[:300, None], paid, strict=False):
            arm = model.predict(context)
            model.partial_fit([arm], [rewards[arm]], context)

    return {
        "pymab": 1e6 * in_their_python(pymab_live, paid, rows) / rounds,
        "gittins": microseconds(gittins_, rounds),
        "Vowpal Wabbit": 1e6 * in_their_python(vw_live, paid, texts) / rounds,
        "MABWiser": microseconds(mabwiser, 300),
        **{p: microseconds(lambda p=p: brazo(p), rounds) for p in ("linucb", "auto")},
    }


def context():
    for measure in (simulation, live):
        few, many = measure(10), measure(50)
        print(f"\n| {measure.__name__}: microseconds a round | 10 features | 50 |\n|---|--:|--:|")
        for name in few:
            print(f"| {name} | {few[name]:,.2f} | {many[name]:,.2f} |", flush=True)
