"""Other tools on a Bernoulli problem.

Each returns steps per CPU second, with compilation left out.
"""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
from handwritten import BISECTIONS, EPSILON, steps_per_second
from older_peers import in_their_python, pymab_live, pymab_simulating, vw_live

SMPYBANDITS = os.environ.get("SMPYBANDITS_PYTHON")  # it needs an older NumPy, so its own Python


def with_jax(policy, means, horizon):
    """`scan` over rounds, with all runs together, in JAX's default single precision."""
    import jax
    import jax.numpy as jnp

    arms, gaps = len(means), jnp.array(means.max() - means)
    light = policy in ("epsilon-greedy", "ucb1")
    runs = max(1, (100_000_000 if light else 3_000_000) // (horizon * arms))

    def index(key, t, pulls, wins):
        mean = wins / jnp.maximum(pulls, 1)
        if policy == "thompson":
            return jax.random.beta(key, wins + 1, pulls - wins + 1)
        if policy == "ucb1":
            return mean + jnp.sqrt(2 * jnp.log(t) / pulls)
        if policy == "epsilon-greedy":
            return mean
        p, step = mean.clip(1e-6, 1 - 1e-6), 1 - mean
        level, bound = p * jnp.log(p) + (1 - p) * jnp.log1p(-p) - jnp.log(t) / pulls, p
        for _ in range(BISECTIONS):
            q = bound + (step := step / 2)
            bound = jnp.where(p * jnp.log(q) + (1 - p) * jnp.log1p(-q) > level, q, bound)
        return bound

    def play(state, inputs):
        (pulls, wins, regret), (t, key) = state, inputs
        keys = jax.random.split(key)
        u, arm = jax.random.uniform(keys[0], (2, runs)), index(keys[1], t, pulls, wins).argmax(1)
        if policy == "epsilon-greedy":
            arm = jnp.where(u[0] < EPSILON, (u[0] / EPSILON * arms).astype(int), arm)
        arm = arm if policy == "thompson" else jnp.where(t < arms, t, arm)
        cell, regret = (jnp.arange(runs), arm), regret + gaps[arm]
        won = u[1] < jnp.array(means)[arm]
        return (pulls.at[cell].add(1), wins.at[cell].add(won), regret), (
            regret.sum(),
            regret @ regret,
        )

    @jax.jit
    def simulate(key):
        start = jnp.zeros((runs, arms)), jnp.zeros((runs, arms)), jnp.zeros(runs)
        return jax.lax.scan(play, start, (jnp.arange(horizon), jax.random.split(key, horizon)))

    compiled = simulate.lower(key := jax.random.key(0)).compile()
    return steps_per_second(lambda _: jax.block_until_ready(compiled(key)), horizon, runs)


def with_pymab(policy, means, horizon):
    runs = max(1, 600_000 // (horizon * len(means)))
    return horizon * runs / in_their_python(pymab_simulating, policy, means, horizon, runs)


def with_smpybandits(policy, means, horizon):
    """On the first 1,000 rounds at most."""
    if not SMPYBANDITS:
        return 0.0
    script = Path(__file__).with_name("smpybandits_loop.py")
    command = [SMPYBANDITS, script, policy, *map(str, means)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])


def live_steps(arms, rounds):
    """Choose plus learn, with Thompson sampling where the tool has it, by tool."""
    import gittins
    from mabwiser.mab import MAB, LearningPolicy

    import brazo as bz

    rng = np.random.default_rng(0)
    paid = (1.0 * (rng.random((rounds, arms)) < np.linspace(0.1, 0.2, arms))).tolist()

    def rate(choose, learn, share=1):
        start = time.process_time()
        for rewards in paid[: rounds // share]:
            arm = choose()
            learn(arm, rewards[arm])
        return rounds // share / (time.process_time() - start)

    agent = bz.Agent("thompson", range(arms), seed=0)
    wiser = MAB(list(range(arms)), LearningPolicy.ThompsonSampling())
    wiser.fit([0], [0])
    state, candidates = gittins.create(bits=12, horizon=60.0), [(str(k), {}) for k in range(arms)]
    made = []

    def gittins_choice():
        made.append(gittins.decide(state, {}, candidates, 0.0, "a"))
        return made[-1].chosen

    return {
        "Brazo": rate(agent.choose, agent.learn),
        "pymab": rounds / in_their_python(pymab_live, paid),
        "gittins": rate(
            gittins_choice, lambda a, r: gittins.learn(state, made.pop().decision_id, r, 0.0)
        ),
        "Vowpal Wabbit": rounds / in_their_python(vw_live, paid, ["|"] * rounds),
        "MABWiser": rate(wiser.predict, lambda a, r: wiser.partial_fit([a], [r]), 20),
        "SMPyBandits": with_smpybandits("thompson", np.linspace(0.1, 0.2, arms), rounds),
    }
