"""A kernel's key changes with all that shapes its machine code, and with little else."""

import ast
import json
import shutil

import pytest
from conftest import ROOT

import brazo as bz
from brazo.compiler.translation import translate

SOURCE = ROOT / "src" / "brazo"
# Imports each copy of the package in turn, since a process for each would take far longer.
KEYS = """
import json, sys
for folder in sys.argv[1:]:
    for name in [name for name in sys.modules if name.partition(".")[0] == "brazo"]:
        del sys.modules[name]
    sys.path.insert(0, folder)
    import brazo as bz
    from brazo.compiler.compilation import content_digest, kernel_key
    from brazo.compiler.objects import freeze
    from brazo.engine import player_for
    from brazo.policies.machinery.base import Setting
    from brazo.policies.machinery.lookup import resolve

    class Own(bz.policies.UCB1):
        pass

    assert bz.__file__.startswith(folder)
    setting = Setting(bz.problem("A").family, "ab", 10)
    keys = {"checkpoint": content_digest(setting.family)}
    for policy in map(resolve, ["ucb1", "thompson", "exp3", Own]):
        player = player_for(policy.bound_to(setting), 2, 10)
        keys[policy.name] = kernel_key(freeze(player).kind)
    print(json.dumps(keys))
"""
ALL = "checkpoint ucb1 thompson exp3 Own"
# The file, its old and new text, and the keys that must change. No other key may.
EDITS = {
    "service": ("service/app.py", "\nimport ", "\nimport abc, ", ""),
    "command": ("cli/main.py", "\nimport ", "\nimport abc, ", ""),
    "plain Python of the engine": ("engine/stepping.py", "= 40_000", "= 50_000", "checkpoint"),
    "theory": ("theory/allocation.py", "\nimport ", "\nimport abc, ", "checkpoint"),
    "context": ("context/factors.py", "\nimport ", "\nimport abc, ", "checkpoint"),
    "problems": ("problems/changing.py", "\nimport ", "\nimport abc, ", "checkpoint"),
    "another family": ("rewards/poisson.py", "rng.poisson(", "rng.gamma(", "checkpoint"),
    "another policy": ("policies/moss.py", "math.sqrt(", "math.exp(", "checkpoint"),
    "policy": ("policies/ucb1.py", "math.sqrt(", "math.exp(", "checkpoint ucb1 Own"),
    "constant": (
        "engine/players/base.py",
        "= 1, 2, 4",
        "= 8, 2, 4",
        "checkpoint ucb1 thompson Own",
    ),
    "intrinsic": ("compiler/primitives.py", '"maxnum"', '"minnum"', ALL),
    "code generator": ("compiler/columns.py", 'flags=["nsw"]', "flags=[]", ALL),
    "overload": ("compiler/named_parts.py", "REAL if a == STRIDED", "WHOLE if a == STRIDED", ALL),
    "pipeline": ("compiler/translation.py", '"error_model": "numpy"', '"error_model": ""', ALL),
    "columns": ("engine/block.py", '"reward": REAL', '"reward": WHOLE', ALL),
    "default of a field": ("engine/views.py", "pending: float = 0.0", "pending: float = 1.0", ALL),
    "inlining": ("engine/players/base.py", "@outlined\n    def learn", "def learn", ALL),
    "intrinsic under another's name": (
        "engine/players/armwise.py",
        "\nclass ArmwisePlayer",
        "\nfrom brazo.compiler.primitives import fma as select\nclass ArmwisePlayer",
        "checkpoint exp3",
    ),
    "method of a constructed class": (
        "engine/run_view.py",
        ", 0), self",
        ", 1), self",
        "checkpoint exp3",
    ),
    "helper of a constructed class": (
        "engine/random/draws.py",
        "def _large_poisson(mean: float, position: Any)",
        "def _large_poisson(position: Any, mean: float)",
        "checkpoint thompson",
    ),
}


def with_other_prose(source):
    """Each docstring goes or is added, and each line of code gets a comment above it."""
    lines = [f"# A comment.\n{line}\n" for line in source.splitlines()]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and len(node.body) > 1:
            first = node.body[0]
            start = min(each.lineno for each in [first, *getattr(first, "decorator_list", [])]) - 1
            if ast.get_docstring(node):
                lines[start : first.end_lineno] = [""] * (first.end_lineno - start)
            else:
                lines[start] = f'{" " * first.col_offset}"""New\nwords."""\n{lines[start]}'
    return "".join(lines)


def test_an_edit_changes_the_keys_of_the_kernels_that_use_it(python, tmp_path):
    def copy(name):
        return shutil.copytree(SOURCE, tmp_path / name / "brazo")

    for name, (file, old, new, _) in EDITS.items():
        path = copy(name) / file
        assert old in path.read_text("utf-8"), name
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    folder = copy("prose")
    for package in ("compiler", "engine", "policies", "rewards"):
        for path in (folder / package).rglob("*.py"):
            path.write_text(with_other_prose(path.read_text("utf-8")), "utf-8")
    wanted = {name: edit[3] for name, edit in EDITS.items()} | {"prose": "checkpoint"}
    folders = [SOURCE.parent, *(tmp_path / name for name in wanted)]
    done = python("-B", "-c", KEYS, *folders, BRAZO_CACHE_DIR=tmp_path / "cache")
    assert done.returncode == 0, done.stderr
    before, *after = map(json.loads, done.stdout.splitlines())
    changed = [" ".join(key for key in keys if keys[key] != before[key]) for keys in after]
    assert dict(zip(wanted, changed, strict=True)) == wanted


def fingerprint(body):
    exec(f"def function(x):\n    {body}", scope := {"__name__": "mine"})
    return translate(scope["function"]).fingerprint


MANY = "; ".join(f"x += {k}.5" for k in range(300))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("return 1", "return 1.0"),
        ("return 0.0", "return -0.0"),
        ("return 1.5 * x + 2.5 * x + 1.5", "return 1.5 * x + 2.5 * x + 2.5"),
        ("return (lambda: 1.5)()", "return (lambda: 2.5)()"),
        ("'a'; raise ValueError('a')", "'b'; raise ValueError('b')"),
        (f"{MANY}; return 1.5", f"{MANY}; return 257.5"),
        ("y = x[0]; return x[1]", "y = x[0]\n    return x[1]"),  # an error names another line
    ],
    ids=lambda body: body[-20:],
)
def test_code_that_differs_slightly_is_told_apart(one, other):
    assert fingerprint(one) == fingerprint(one) != fingerprint(other)


@pytest.mark.slow
def test_errors_name_the_right_line_after_a_comment_is_added(tmp_path):
    for mistake in ("arm.average", "(1.0, 2.0)[arm.number]"):
        for comments in (0, 3):
            file = tmp_path / f"mine{len(mistake)}{comments}.py"
            file.write_text(
                "import brazo as bz\nclass Mine(bz.Policy):\n    def score(self, arm):\n"
                + "        # A comment.\n" * comments
                + f"        return {mistake}\n"
            )
            with pytest.raises(bz.PolicyError, match=f"{file.name}, line {4 + comments}: return"):
                bz.simulate("A", f"{file}:Mine", 10, 2)
