"""Pull slot machines with hidden odds, then see your regret beside each policy's."""

import argparse

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--machines", type=shared.count, default=3)
    parser.add_argument("--horizon", type=shared.count, default=30, help="your pulls")
    parser.add_argument(
        "--policy", action="append", metavar="NAME", help="a rival; may be repeated"
    )
    parser.add_argument("--seed", type=shared.count, help="default: new machines every time")
    shared.add_language(parser)


def run(options: argparse.Namespace) -> None:
    rivals = [options.policy] if options.policy else []
    game = brazo.play(
        options.machines, options.horizon, *rivals, seed=options.seed, lang=options.lang
    )
    shared.show(game, options)
