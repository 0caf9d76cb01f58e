"""How many draws does it take to find the best arm?"""

import argparse
from dataclasses import replace

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_arms(parser)
    shared.add_file(parser, groups=False)
    parser.add_argument("--delta", type=float, default=0.05, help="the error rate allowed")
    parser.add_argument("--budget", type=shared.count, help="a fixed number of draws instead")
    parser.add_argument("--method", action="append", metavar="NAME", help="default: all that apply")
    parser.add_argument("--heuristic", action="store_true", help="stop sooner, with no guarantee")
    shared.add_runs(parser)


def run(options: argparse.Namespace) -> None:
    problem, _, notes = shared.one_problem(options)
    settings = shared.picked(options, "delta", "budget", "heuristic", "runs", "seed", "threads")
    shared.show(replace(brazo.identify(problem, options.method, **settings), notes=notes), options)
