"""pymab and Vowpal Wabbit, which have no build for Python 3.15 and so run in one of their own.

`make bench` sets that up, and names it in PEERS_PYTHON. Each function times its own work.
"""

import os
import pickle
import subprocess
import sys
import time

import numpy as np


def in_their_python(function, *arguments):
    asked = pickle.dumps((function.__name__, arguments))
    command = [os.environ["PEERS_PYTHON"], __file__]
    return pickle.loads(subprocess.check_output(command, input=asked))


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def pymab_policy(policy, arms):
    from pymab import policies

    return {
        "epsilon-greedy": policies.EpsilonGreedyPolicy,
        "ucb1": policies.UCBPolicy,
        "thompson": policies.BernoulliThompsonSamplingPolicy,
        "kl-ucb": policies.KLUCBPolicy,
    }[policy](n_arms=arms)


def pymab_simulating(policy, means, horizon, runs):
    import pymab

    experiment = pymab.Experiment(
        environment=pymab.BanditEnvironment(means, pymab.BernoulliReward()),
        policies={policy: pymab_policy(policy, len(means))},
        config=pymab.ExperimentConfig(horizon, runs, 0),
    )
    return cpu_seconds(experiment.run)


def pymab_live(paid, rows=None):
    from pymab.policies import LinUCBPolicy

    rng, arms = np.random.default_rng(0), len(paid[0])
    if rows is None:
        policy, requests = pymab_policy("thompson", arms), [{}] * len(paid)
    else:
        policy = LinUCBPolicy(n_arms=arms, n_features=rows.shape[1])
        requests = [{"context": each} for each in np.repeat(rows[:, None], arms, 1)]

    def play():
        for request, rewards in zip(requests, paid, strict=True):
            arm = policy.select_action(rng=rng, **request)
            policy.update(action=arm, reward=rewards[arm], **request)

    return cpu_seconds(play)


def pymab_offline(arms, rewards, chances):
    import pymab

    class Uniform:
        def probabilities(self, context):
            return np.full(4, 0.25)

    once = pymab.statistics.BootstrapConfig(n_resamples=1)  # its intervals would take far longer
    config = pymab.offline.EstimatorConfig(bootstrap=once)
    log = pymab.LoggedBanditDataset(actions=arms, rewards=rewards, propensities=chances, n_arms=4)
    return cpu_seconds(lambda: pymab.estimate_policy_value(log, Uniform(), config=config))


def vw_live(paid, texts):
    import vowpalwabbit

    model = vowpalwabbit.Workspace(f"--cb_explore {len(paid[0])} --quiet")

    def play():
        for text, rewards in zip(texts, paid, strict=True):
            chances = model.predict(text)
            arm = chances.index(max(chances))
            model.learn(f"{arm + 1}:{-rewards[arm]}:{chances[arm]} {text}")

    return cpu_seconds(play)


def vw_mistakes(texts, labels, setting, seeds):
    """Their mean. It gets a model for each arm, and costs of -1 and 0 as its authors advise."""
    import vowpalwabbit

    arms, mistakes = sorted(set(labels)), 0
    for rng in map(np.random.default_rng, seeds):
        model = vowpalwabbit.Workspace(f"--cb_explore_adf -q sa --quiet {setting}")
        for row in rng.permutation(len(texts)):
            lines = [f"shared |s {texts[row]}", *(f"|a arm{k}" for k in range(len(arms)))]
            chances = np.array(model.predict(lines))
            arm = min(int(chances.cumsum().searchsorted(rng.random())), len(arms) - 1)
            lines[1 + arm] = f"0:{-int(arms[arm] == labels[row])}:{chances[arm]} {lines[1 + arm]}"
            model.learn(lines)
            mistakes += arms[arm] != labels[row]
        model.finish()
    return mistakes / len(seeds)


if __name__ == "__main__":
    name, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[name](*arguments), sys.stdout.buffer)
