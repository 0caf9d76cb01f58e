"""The shape of the source. `make lint` checks its layers."""

import ast
import graphlib
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grimp
from conftest import ROOT

import brazo as bz

SOURCE = ROOT / "src" / "brazo"
PUBLIC = """
Agent Bernoulli ContextTable Contextual Distributions Drifting Environment Exponential Gaussian
InputError PlainPolicy
Linear Logistic Piecewise Poisson Policy PolicyError Resampled RewardTable StoreError analyze bound
charts check_policy compare connect evaluate identify list_policies open plan play
policies problem serve simulate sweep theory trace
"""


def test_the_public_names():
    assert sorted(bz.__all__) == sorted(PUBLIC.split())
    assert all(getattr(bz, name) is not None for name in bz.__all__)


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("brazo", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules


def test_no_two_classes_share_a_name():
    nodes = (
        node for file in SOURCE.rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    )
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_an_edit_to_any_package_that_feeds_compiled_code_starts_a_new_cache(python, tmp_path):
    script = (
        "import brazo as bz; from brazo.compiler.compilation import content_digest; "
        "print(content_digest(bz.Bernoulli([0.5]).family))"
    )
    edited = [
        "service/app.py",
        "cli/main.py",
        "compiler/primitives.py",
        "engine/players/base.py",
        "theory/allocation.py",
        "rewards/poisson.py",
        "context/factors.py",
        "policies/machinery/population.py",
        "problems/changing.py",
    ]

    def key(name):
        copy = shutil.copytree(SOURCE, tmp_path / name.partition("/")[0] / "brazo")
        with (copy / name).open("a") as file:
            file.write("# edited\n")
        return python("-c", script, PYTHONPATH=copy.parent).stdout

    with ThreadPoolExecutor(2) as pool:
        keys = list(pool.map(key, edited))
    assert (keys[0] == keys[1], len(set(keys))) == (True, len(edited) - 1)
