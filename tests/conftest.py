import gc
import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
os.environ.setdefault("BRAZO_CACHE_DIR", str(ROOT / ".pytest_cache" / "kernels"))
# Each core has a worker already, and OpenBLAS's idle threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
# Compiling leaves millions of lasting objects, which each full collection would scan again.
gc.set_threshold(50_000, 10, 100)

# A test is slow if it takes one of these fixtures, or if its body has one of these names.
OTHER_PROCESS = {"postgres", "browser", "python", "service", "url"}
STARTS_A_PROCESS = {"subprocess", "fork", "served", "kill_under_load", "fail_under_load"}
# These compile much the same helpers, so one worker should run them all before any is stolen.
FIRST = ("policies", "agent", "engine")


def slow_except(values, *quick):
    """Parameters for a test of which only some cases belong in `make quick`."""
    assert set(quick) <= set(values)
    return [v if v in quick else pytest.param(v, marks=pytest.mark.slow) for v in values]


@pytest.hookimpl(tryfirst=True)  # before `-m` picks its tests
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if (
            ("place" in parameters and parameters["place"] == "postgresql")
            or OTHER_PROCESS.intersection(item.fixturenames)
            or STARTS_A_PROCESS.intersection(inspect.unwrap(item.function).__code__.co_names)
        ):
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: item.path.parent.name not in FIRST)
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def no_helper_process():
    """With no idle core, it would only compile twice. It has a test of its own."""
    from brazo.compiler import precompile

    precompile.FEWEST = sys.maxsize


@pytest.fixture
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def inputs():
    return ROOT / "tests" / "inputs"


@pytest.fixture
def cli(capsys):
    """Runs the command in this process; returns its status, output and errors."""
    from brazo.cli.main import main

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def python():
    def run(*arguments, cwd=None, **environment):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            env={**os.environ, **{key: str(value) for key, value in environment.items()}},
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=240,
        )

    return run


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture(scope="session")
def postgres():
    from postgresql import INITDB, postgresql

    if not INITDB:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with postgresql() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    """An empty store of each kind."""
    if request.param == "sqlite":
        return tmp_path / "shop.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def shop(place):
    from visitors import Shop

    yield (shop := Shop(place))
    shop.store.close()
