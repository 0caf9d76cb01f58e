"""What was acknowledged stays: across forks, checkpoints, wrong clocks and odd requests."""

import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys

import httpx
import polars as pl
import pytest
from conftest import ROOT
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from visitors import DAY, HOUR, MINUTE, winners

import brazo as bz

FORKING = """
import os, sys
import brazo as bz

place, own, closes = sys.argv[1], *(word == "True" for word in sys.argv[2:])
store = bz.open(place)
store.create("x", ["a", "b"]).decide("parent")
(opened, tell_opened), (gone, tell_gone) = os.pipe(), os.pipe()
for worker in "01":
    if not os.fork():
        os.close(tell_gone)
        experiment = (bz.open(place) if own else store)["x"]
        experiment.decide(worker)
        os.write(tell_opened, b".")
        os.read(gone, 1)
        made = experiment.decide_many([None] * 100)
        answers = experiment.reward_many([(d.id, 1) for d in made])
        os.write(1, f"{answers.count('accepted')} {''.join(d.arm for d in made)}\\n".encode())
        os._exit(0)
os.read(opened, 1), os.read(opened, 1)
store["x"].decide("parent again")
if closes:
    store.close()
"""


@pytest.mark.parametrize(("own", "closes"), [(True, True), (False, False)])
def test_workers_lose_nothing_when_the_parent_goes(place, python, own, closes):
    done = python("-c", FORKING, place, own, closes)
    first, second = (line.split() for line in done.stdout.splitlines())
    assert (first[0], second[0], first[1] != second[1]) == ("100", "100", True), done.stderr
    with bz.open(place) as store:
        assert [store["x"].status()[key] for key in ("decisions", "rewards")] == [204, 200]


def test_a_child_forked_inside_a_transaction_is_refused(tmp_path, python):
    script = """
import os, sys
import brazo as bz
with bz.open(sys.argv[1]) as store, store.transaction():
    store.create("x", ["a"])
    if not os.fork():
        try:
            bz.open(sys.argv[1])
        except bz.StoreError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
print(list(bz.open(sys.argv[1])))
"""
    refusal, names = python("-c", script, tmp_path / "a.db").stdout.splitlines()
    assert ("forked during a transaction" in refusal, names) == (True, "['x']")


def test_the_ab_guide_under_gunicorn_with_preload(tmp_path):
    guide = next((ROOT / "docs").rglob("*ab-test.md")).read_text()
    (tmp_path / "shop.py").write_text(re.search("```python\n(.*?)```", guide, re.DOTALL)[1])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = f"--preload -w 2 -k uvicorn.workers.UvicornWorker -b fd://{listener.fileno()}"
        command = [sys.executable, "-m", "gunicorn", *options.split(), "shop:app"]
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        environment = {**os.environ, "HOME": str(tmp_path)}
        with subprocess.Popen(
            command, cwd=tmp_path, pass_fds=[listener.fileno()], env=environment
        ) as server:
            try:
                answers = []
                for user in range(20):  # a connection each, so that both workers get some
                    for method, route in (("GET", "checkout"), ("POST", "purchase")):
                        reply = httpx.request(
                            method, f"{url}/{route}?user={user}", timeout=90, trust_env=False
                        )
                    answers.append(reply.json()["recorded"])
            finally:
                server.terminate()
    with bz.open(tmp_path / "shop.db") as store:
        assert (answers, store["button"].status()["rewards"]) == (["accepted"] * 20, 20)


# A checkpoint unmaps the file just inside the race. This commits at that very moment.
RACING = """
import ctypes, sqlite3, sys, threading
import _sqlite3
import brazo as bz

library, libc = ctypes.CDLL(_sqlite3.__file__), ctypes.CDLL(None)
library.sqlite3_vfs_find.restype = ctypes.c_void_p
vfs = library.sqlite3_vfs_find(None)
replace_call = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ctypes.c_void_p.from_address(vfs + 18 * 8).value
)
store = bz.open(sys.argv[1])
experiment, made, racing, connect = store.create("x", ["a", "b"]), [], [], sqlite3.connect

@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
def unmap(address, size):
    if racing == ["armed"]:
        racing.append("run")
        made.append(experiment.decide("racer"))
    return libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(size))

class Mapped(sqlite3.Connection):
    def execute(self, statement, *values):
        if "wal_checkpoint(" in statement and not racing:
            super().execute("PRAGMA mmap_size = 100000000")
            super().execute("SELECT count(*) FROM decisions").fetchall()
            made.extend(experiment.decide_many([f"u{k}" for k in range(3000)]))
            other = connect(sys.argv[1])
            other.execute(statement).fetchall()
            other.close()
            racing.append("armed")
            stop.set()
        return super().execute(statement, *values)

assert replace_call(vfs, b"munmap", ctypes.cast(unmap, ctypes.c_void_p)) == 0
made.extend(experiment.decide_many([f"t{k}" for k in range(3000)]))
connect(sys.argv[1]).execute("PRAGMA wal_checkpoint").fetchall()
experiment.decide("first")
sqlite3.connect = lambda *given, **named: connect(*given, **named, factory=Mapped)
stop = threading.Event()
store.database.tidy_until(stop)
for batch in range(3):
    made.extend(experiment.decide_many([f"{k}v{batch}" for k in range(500)]))
store.close()
check = connect(sys.argv[1])
print(racing[-1], check.execute("PRAGMA integrity_check").fetchone()[0])
print(check.execute("SELECT count(*) - 1 FROM decisions").fetchone()[0] == len(made))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it replaces one of SQLite's system calls")
def test_a_commit_inside_a_checkpoints_race_is_kept(tmp_path, python):
    done = python("-c", RACING, tmp_path / "shop.db")
    assert done.stdout.split() == ["run", "ok", "True"], done.stderr


def test_the_write_ahead_log_stays_short_with_no_service(tmp_path, monkeypatch):
    monkeypatch.setattr("brazo.store.backends.sqlite.LONGEST_LOG", 2**18)
    with bz.open(tmp_path / "a.db") as store:
        for _ in range(300):
            store.create("x", ["a"]).decide()
        assert (tmp_path / "a.db-wal").stat().st_size < 2**19


def test_an_old_sqlite_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(bz.InputError, match=r"3\.35"):
        bz.open(tmp_path / "a.db")


@pytest.mark.parametrize("suffix", ["", "-wal"])
def test_nothing_is_acknowledged_into_a_deleted_file(tmp_path, suffix):
    with bz.open(tmp_path / "a.db") as store:
        experiment = store.create("x", ["a"])
        (tmp_path / f"a.db{suffix}").unlink()
        with pytest.raises(bz.StoreError, match="deleted or replaced"):
            experiment.decide()


@pytest.mark.parametrize("error", [DAY, 30 * MINUTE, -DAY])
@pytest.mark.parametrize("silence", [0, "missing"])
def test_one_decision_by_a_wrong_clock_costs_nothing(shop, error, silence):
    experiment = shop.create(silence=silence, half_life="1d", confirm=0)
    made = experiment.decide_many([None] * 600)
    experiment.reward_many([(d.id, 1) for d in made if d.arm == "a"])
    shop.now += error
    experiment.decide()
    shop.now += MINUTE - error
    assert set(experiment.reward_many([(d.id, 1) for d in made if d.arm == "b"])) == {"accepted"}
    paid = 600
    for _ in range(2):
        more = experiment.decide_many([None] * 1000)
        experiment.reward_many([(d.id, d.arm == "b") for d in more])
        paid += sum(d.arm == "b" for d in more)
        shop.now += HOUR
    status = experiment.status()
    assert (status["closed"] >= 2600, status["verdict"]["winner"]) == (True, "b")
    assert status["arms"][1]["mean"] > 0.998
    assert share_learned(experiment) == pytest.approx(0.99)
    assert (status["late"], experiment.export()["reward"].sum()) == (0, paid)


def share_learned(experiment):
    return experiment.decide().probabilities["b"]


def test_a_verdict_that_a_wrong_clock_forced_is_withdrawn(shop):
    experiment = shop.create(stop_on_verdict=True, confirm=0)
    made = experiment.decide_many([None] * 600)
    experiment.reward_many([(d.id, 1) for d in made if d.arm == "a"])
    shop.now += DAY
    experiment.decide()
    shop.now -= DAY
    assert (experiment.decide().reason, experiment.status()["verdict"]) == ("drawn", None)
    experiment.reward_many([(d.id, 1) for d in made if d.arm == "b"])
    shop.now += HOUR
    assert (winners(experiment), experiment.status()["verdict"]) == (["a"], None)
    assert 0.2 < share_learned(experiment) < 0.8


NAMES = st.builds(
    str.__add__,
    st.sampled_from(["zip", "Zip", "zip_text", "^z.*$", "*", "a,b"]),
    st.sampled_from(["", ":text", ":text:text", "_text", "_"]),
)
VALUES = st.sampled_from(["1", "x", "=1", 'a"b', 1, 2.5, True, None])


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=6), min_size=1, max_size=4))
@example([{"zip": "1", "zip:text": "x"}, {"zip_text": 3, "zip:text": 4}])
def test_no_request_can_break_an_export(shop, tmp_path, contexts):
    experiment = shop.create(name=f"x{len(shop.store)}")
    experiment.decide_many([None] * len(contexts), contexts=contexts)
    shop.now += HOUR
    experiment.export(tmp_path / "log.csv")
    cells = pl.read_csv(tmp_path / "log.csv").select(pl.selectors.starts_with("context_"))
    sent = sum(value is not None for context in contexts for value in context.values())
    assert sum(column.count() for column in cells) == sent


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.slow
def test_released_files_keep_every_row_and_figure(inputs, tmp_path, format):
    path = shutil.copy(inputs / f"format-{format}.db", tmp_path)
    old = sqlite3.connect(path)
    query = "SELECT arm, count(*), total(reward) FROM decisions GROUP BY arm ORDER BY arm"
    expected = [(count, total) for _, count, total in old.execute(query)]
    old.close()
    with bz.open(path) as store:
        (experiment,) = store.values()
        arms = experiment.status()["arms"]
        assert [(a["n"], round(a["n"] * a["mean"])) for a in arms] == expected


@pytest.mark.parametrize("back", [3, DAY])
def test_a_clock_that_is_briefly_behind_withdraws_nothing(shop, back):
    experiment = shop.create(stop_on_verdict=True, confirm=0)
    shop.traffic(experiment, {"a": 0.1, "b": 0.4}, 1)
    before = experiment.status()
    shop.now -= back
    assert experiment.decide().reason == "concluded"
    shop.now += back
    assert experiment.status()["history"] == before["history"]


def test_learning_resumes_after_a_long_spell_ahead(shop):
    shop.now += DAY
    shop.traffic(experiment := shop.create(confirm=0), {"a": 0.2, "b": 0.2}, 3, 50)
    shop.now -= DAY
    shop.traffic(experiment, {"a": 0.1, "b": 0.4}, 4)
    assert (winners(experiment), share_learned(experiment)) == (["b"], pytest.approx(0.99))
