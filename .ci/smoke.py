"""Runs the compiler and a store in an installed Brazo. Usage: python smoke.py NEW_DATABASE"""

import sys

import brazo as bz
from brazo.compiler import pipeline

pipeline.try_hooks()
with bz.open(sys.argv[1]) as store:
    experiment = store.create("banner", ["red", "blue"], policy="ucb1")
    decision = experiment.decide("ana")
    assert experiment.reward(decision.id, 1) == "accepted"
with bz.open(sys.argv[1]) as store:
    assert store["banner"].decide("ana") == decision
    assert store["banner"].status()["rewards"] == 1
    assert store.forget("ana") == 1
