"""Prints SMPyBandits' steps per CPU second: `smpybandits_loop.py POLICY MEAN...`."""

import random
import sys
import time

from SMPyBandits import Policies

ROUNDS = 1000
NAMES = {
    "epsilon-greedy": "EpsilonGreedy",
    "ucb1": "UCB",
    "thompson": "Thompson",
    "kl-ucb": "klUCB",
}

means = list(map(float, sys.argv[2:]))
policy = getattr(Policies, NAMES[sys.argv[1]])(len(means))
policy.startGame()
start = time.process_time()
for _ in range(ROUNDS):
    arm = policy.choice()
    policy.getReward(arm, int(random.random() < means[arm]))
print(ROUNDS / (time.process_time() - start))
