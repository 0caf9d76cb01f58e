"""Runs the manual's examples, and writes what they print into the pages: `make outputs`.

A `text` block straight after a `python` or `sh` block holds its output. Of a shell block, the lines
that start with `brazo` are run. A block is skipped if it names a HOST or would wait for a person.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from brazo.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"(```(python|sh)\n([^`]*)```\n)(\n```text\n.*?```\n)?", re.DOTALL)
SKIPPED = re.compile(r"HOST|brazo (serve|play)")


def run_commands(code):
    for line in code.replace("\\\n", "").splitlines():
        if line.startswith("brazo ") and main(shlex.split(line, comments=True)[1:]):
            raise RuntimeError(f"This failed: {line}")


def with_outputs(page, scope):
    """The page's text with fresh outputs. Its examples run in the current folder, in `scope`."""
    shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)

    def refreshed(found):
        example, language, code, shown = found.groups()
        if SKIPPED.search(code):
            return found[0]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, scope) if language == "python" else run_commands(code)
        lines = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().strip().splitlines())
        return example + f"\n```text\n{lines}```\n" * bool(shown)

    with mock.patch.dict(os.environ, COLUMNS="96"):
        return EXAMPLE.sub(refreshed, page.read_text("utf-8"))


if __name__ == "__main__":
    import sys

    for each in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            each.write_text(with_outputs(each, {"__name__": "example"}), "utf-8")
