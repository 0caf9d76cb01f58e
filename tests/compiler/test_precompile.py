"""A second process compiles from the far end of the list of policies."""

SCRIPT = """
import time
import psutil
import brazo as bz
from brazo.compiler.compilation import Kernel
from brazo.compiler import precompile
from brazo.engine import player_for
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.lookup import resolve

names, setting = ["greedy", "oracle", "fixed", "round-robin"], Setting(bz.problem("A").family, "ab")
players = [player_for(resolve(name).bound_to(setting), 2, 10) for name in names]
with precompile.helper(players):
    (second,) = psutil.Process().children()
    while second.is_running() and second.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.05)
    for player in players:
        Kernel(player, lambda: print("compiled here"))
print(len(players), "ready")
"""


def test_what_it_compiles_is_found_ready(python, tmp_path):
    done = python("-c", SCRIPT, BRAZO_CACHE_DIR=tmp_path)
    assert (done.stdout, done.stderr) == ("4 ready\n", "")
