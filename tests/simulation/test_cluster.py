import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from conftest import ROOT
from distributed import Client, LocalCluster
from scipy import stats
from test_own_policies import Optimist

import brazo as bz
from brazo.engine.scheduling import Schedule

OWN = f"{ROOT / 'examples' / 'my_policy.py'}:MyUCB"
LONG = {"problem": "A", "policies": "thompson", "horizon": 100_000, "runs": 1500}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Workers that share neither this process's modules nor its folder, and do not come back."""
    folder, options = (
        tmp_path_factory.mktemp("dask"),
        {"dashboard_address": None, "host": "127.0.0.1"},
    )
    with (
        LocalCluster(n_workers=0, **options) as local,
        Client(local) as client,
        ExitStack() as stack,
    ):
        client.processes = []
        for _ in range(2):
            command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
            command += ["--no-nanny", "--nthreads=1", "--no-dashboard", "--host=127.0.0.1"]
            client.processes.append(stack.enter_context(subprocess.Popen(command, cwd=folder)))
            stack.callback(client.processes[-1].kill)
        client.wait_for_workers(2, timeout=60)
        yield client


def assert_same(first, second):
    assert first.to_dict() == second.to_dict()
    for label in first:
        np.testing.assert_equal(first[label].regret, second[label].regret)
        np.testing.assert_equal(first[label].curve, second[label].curve)


def await_files(folder):
    deadline = time.monotonic() + 120
    while not list(folder.glob("*.npz")):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_a_cluster_gives_the_local_numbers_also_when_a_worker_is_killed(cluster, cli, tmp_path):
    groups = {str(k): bz.Bernoulli([0.2, 0.3 + k / 100, 0.5]) for k in range(5)}
    for problem, policies in (
        (groups, [Optimist, OWN]),
        (bz.Distributions([stats.gamma(2), stats.gamma(3)]), "thompson"),
        (bz.Linear.random(3, 4), "linucb"),
    ):
        assert_same(*(bz.simulate(problem, policies, 300, 70, client=c) for c in (None, cluster)))
    plans = (
        bz.plan(bz.Bernoulli([0.3, 0.5]), "thompson", 20, runs=99, client=c).to_dict()
        for c in (None, cluster)
    )
    assert next(plans) == next(plans)
    study, address = ROOT / "examples" / "study.toml", cluster.scheduler.address
    _, out, _ = cli("sweep", study, "--scheduler", address, "--json")
    assert json.loads(out) == bz.sweep(study).to_dict()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(bz.simulate, **LONG, client=cluster, checkpoint=tmp_path)
        await_files(tmp_path)
        cluster.processes[0].kill()
        assert not running.done()
        assert_same(running.result(), bz.simulate(**LONG))


def test_an_interrupted_study_resumes(tmp_path, monkeypatch):
    command = [sys.executable, "-m", "brazo", "compare", "--problem", "A", "--policy", "thompson"]
    command += ["--horizon", "1e5", "--runs", "1500", "--threads", "1", "--checkpoint", tmp_path]
    with subprocess.Popen(command) as process:
        await_files(tmp_path)
        process.send_signal(signal.SIGINT)
    kept, played, play = len(list(tmp_path.glob("*.npz"))), [], Schedule._play
    monkeypatch.setattr(Schedule, "_play", lambda *given: played.append(play(*given)))
    resumed = bz.simulate(**LONG, checkpoint=tmp_path)
    assert 0 < len(played) == len(list(tmp_path.glob("*.npz"))) - kept
    assert_same(resumed, bz.simulate(**LONG))


def test_a_checkpoint_serves_only_its_own_job(tmp_path):
    usual = {"problem": "A", "policies": "epsilon-greedy", "horizon": 50, "runs": 9}
    changes = [
        {},
        {"seed": 1},
        {"policies": "epsilon-greedy:epsilon=0.2"},
        {"batch": 5},
        {"batch": 6},
    ]
    changes += [
        {"problem": bz.Bernoulli([0.3, 0.5, 0.8])},
        {"policies": "epsilon-greedy:epsilon=0.3"},
    ]
    for damage in (False, False, True):
        for file in tmp_path.iterdir() if damage else ():
            file.write_bytes(file.read_bytes()[:100])
        for change in changes:
            assert_same(*(bz.simulate(**usual | change, checkpoint=c) for c in (None, tmp_path)))
    assert len(list(tmp_path.iterdir())) == len(changes)
