"""The shape of the source. `make lint` checks its layers."""

import ast
import graphlib
from collections import Counter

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
