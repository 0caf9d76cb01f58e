"""The compile cache and checkpoints hold work that can be done again."""

import sys
from io import BytesIO

import numpy as np
import pytest

import brazo as bz

# Small kernels, which compile quickly: one for each file to be damaged.
KERNELS = """
import sys
from brazo.compiler.compilation import Kernel
from brazo.compiler.annotations import Compiled

def multiplier(factor):
    class Multiplier(Compiled):
        def main(self, a, b, c, d, e, f):
            return a * factor
    return Multiplier()

for factor in range(int(sys.argv[1])):
    compiled = []
    kernel = Kernel(multiplier(factor), lambda: compiled.append(1))
    print(kernel(7, 0, 0, 0, 0, 0), "compiled" if compiled else "loaded")
"""
DAMAGES = [
    lambda own, other: b"",
    lambda own, other: own[: len(own) // 2],
    lambda own, other: own[:200] + bytes(1000) + own[1200:],
    lambda own, other: other,
]


def damage(files, damages):
    contents = [file.read_bytes() for file in files]
    for k, (file, change) in enumerate(zip(files, damages, strict=True)):
        file.write_bytes(change(contents[k], contents[k - 1]))


def test_a_damaged_kernel_is_compiled_again_and_kept(tmp_path, python):
    def run():
        done = python("-c", KERNELS, len(DAMAGES), BRAZO_CACHE_DIR=tmp_path)
        return done.stdout.splitlines(), done.stderr

    run()
    damage(list(tmp_path.glob("*.kernel")), DAMAGES)
    (fingerprint,) = tmp_path.glob("*.compiler")
    fingerprint.write_bytes(b"x" + fingerprint.read_bytes()[1:])
    for how in ("compiled", "loaded"):
        assert run() == ([f"{7 * factor} {how}" for factor in range(len(DAMAGES))], "")
    assert len(list(tmp_path.glob("*.kernel"))) == len(DAMAGES)


@pytest.mark.skipif(sys.platform == "win32", reason="sets a POSIX limit")
def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, python):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))"
    (tmp_path / "file").touch()
    for preamble, folder in ((full, tmp_path / "full"), ("", tmp_path / "file" / "cache")):
        done = python("-B", "-c", preamble + KERNELS, 2, BRAZO_CACHE_DIR=folder)
        assert (done.stdout, done.stderr) == ("0 compiled\n7 compiled\n", "")
    assert not any((tmp_path / "full").iterdir())


def rewritten(change):
    def rewrite(own, other):
        with np.load(BytesIO(own)) as saved:
            np.savez(archive := BytesIO(), *change(list(saved.values())))
        return archive.getvalue()

    return rewrite


@pytest.mark.parametrize(
    "change",
    [
        *DAMAGES,
        rewritten(lambda arrays: [array + 1 for array in arrays]),
        rewritten(lambda arrays: arrays[:2]),
        rewritten(lambda arrays: [array[:1] for array in arrays]),
    ],
)
def test_a_damaged_checkpoint_is_played_again(tmp_path, change):
    job = "A", ["epsilon-greedy", "epsilon-greedy:epsilon=0.9"], 50, 9
    bz.simulate(*job, checkpoint=tmp_path)
    damage(list(tmp_path.iterdir()), [change] * 2)
    assert bz.simulate(*job, checkpoint=tmp_path).to_dict() == bz.simulate(*job).to_dict()
