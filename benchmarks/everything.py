"""Times everything, or the parts named, as Markdown. Run it on an idle machine."""

import os
import sys
import tempfile

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads, so that its loops use one thread too

import beyond
import commands
import context_speed
import families
import features
import files
import inference
import interfaces
import live
import speed


def serving():
    with tempfile.TemporaryDirectory() as folder:
        live.service(folder)
        live.stores(folder)


PARTS = {
    "cells": speed.cells,
    "shapes": speed.shapes,
    "families": families.families,
    "policies": speed.policies,
    "scaling": speed.scaling,
    "agents": speed.agents,
    "context": context_speed.context,
    "features": features.features,
    "growth": features.growth,
    "interfaces": interfaces.interfaces,
    "start": commands.main,
    "inference": inference.planning,
    "files": files.timings,
    "serving": serving,
    "plain": beyond.plain,
    "slots": beyond.slots,
    "leaps": beyond.leaps,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        print(f"\n## {name}\n", flush=True)
        PARTS[name]()
