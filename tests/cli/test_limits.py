"""Past each stated limit, the refusal is clear, and comes under a cap on memory and on time.

The service's limits are in test_service.py.
"""

import sys

import pytest

REFUSALS = {
    "bz.Bernoulli(np.zeros(1_000_001))": "limit is 1,000,000",
    "bz.Gaussian([0, 1e101])": "1e+100",
    "bz.Poisson([1e16])": "1e+15",
    "bz.simulate('A', horizon=10**12 + 1)": "1,000,000,000,000",
    "bz.simulate('A', runs=10**9)": "GB of memory",
    "bz.simulate('A', horizon=10**10, runs=1, delay=10**10)": "GB of memory",
    "bz.simulate('A', threads=1025)": "1,024",
    "bz.simulate(bz.Bernoulli(np.zeros(10**6)), runs=1000)": "GB of memory",
    "bz.simulate('A', 'optimal', 10**5, 1)": "GB of memory",
    "bz.simulate('A', 'sliding-window:window=1e11', 10**12, 1)": "GB of memory",
    "bz.simulate(bz.Linear.random(10_000, 200), 'auto', 10, 4, threads=4)": "GB of memory",
    "bz.theory.bayes_optimal_reward(9, 5)": "8",
    "bz.theory.bayes_optimal_reward(3, 5000)": "GB of memory",
    "bz.trace('A', 'ucb1', 10**9)": "",
    "bz.plan(bz.Bernoulli([0.5] * 101), horizon=1000)": "100 arms",
    "bz.plan('A', horizon=10**9 + 1)": "1,000,000,000",
    "bz.plan('A', horizon=100, runs=10**9)": "GB of memory",
    "bz.sweep({'problems': {'a': {'problem': 'A'}}, 'horizon': many, 'delay': many})": "100,000",
    "bz.sweep({'problems': dict.fromkeys(many, {'problem': 'A'}), 'delay': many})": "100,000",
    "bz.sweep({'policies': [{'name': 'ucb1', 'scale': many}] * 9999})": "100,000",
    "bz.Linear.random(2, 201)": "200",
    "bz.Linear.random(10_001, 2)": "10,000",
    "bz.ContextTable({'y': many[:1001] * 2, 'x': many[:2002]}, label='y')": "1,000 classes",
    "bz.ContextTable({str(k): [0, 1] for k in range(202)}, label='0')": "200 columns",
    "bz.Agent('ucb1', range(10**12))": "1,000,000",
    "bz.Agent('auto', [1]).choose(context=np.zeros(10**8))": "1 to 1,024",
    "bz.Agent('auto', range(65), arm_features={k: {'id': str(k)} for k in range(65)})": "64",
    "store.create('y', map(str, range(10**12)))": "100 arms",
    "store['x'].decide('u' * 201)": "200",
    "store['x'].decide(context={'a': 'u' * 10**8})": "200",
    "store['x'].decide_many([None] * 10_001)": "10,000",
    "store['x'].reward_many([('1-1', 1)] * 10_001)": "10,000",
    "bz.analyze(huge, arm='a', reward='r')": "GB of memory",
    "bz.analyze(long_cell, arm='a', reward='r')": "line 3: a quote",
}
SCRIPT = """
import resource, signal, sys
import numpy as np, polars, brazo as bz

store, many, huge, long_cell = bz.open("a.db"), list(range(1, 10_001)), "huge.csv", "long.csv"
store.create("x", ["a"])
with open(huge, "w") as file:
    file.write("a,r\\n"), file.truncate(2**33)
with open(long_cell, "w") as file:
    file.write('a,r\\n"' + "x" * 2**25 + '",1\\n"')
resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30,) * 2)
for call in sys.argv[1:]:
    signal.alarm(20)
    try:
        eval(call)
        print("accepted", flush=True)
    except bz.InputError as error:
        print(repr(str(error)), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a cap on the address space")
def test_refusals(python, tmp_path):
    done = python("-c", SCRIPT, *REFUSALS, cwd=tmp_path)
    messages = done.stdout.splitlines()
    assert done.returncode == 0, (list(REFUSALS)[len(messages)], done.stderr[-500:])
    found = zip(REFUSALS.items(), messages, strict=True)
    assert [(call, m) for (call, words), m in found if words not in m or not 9 < len(m) < 400] == []
