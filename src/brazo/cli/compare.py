"""What would each policy lose on your problem?"""

import argparse

import brazo
from brazo.cli import options as shared
from brazo.problems.description import FILE_KEYS, MODELS, described


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_arms(parser)
    for model in MODELS:
        meaning = f"a random {model} problem with context"
        parser.add_argument(f"--{model}", type=shared.floats, metavar="ARMS,FEATURES", help=meaning)
    shared.add_file(parser)
    parser.add_argument(
        "--horizon", type=shared.count, help="rounds; default: 1,000, or a file's observations"
    )
    shared.add_changes(parser)
    parser.add_argument("--slots", type=shared.count, help="distinct arms to play in each round")
    parser.add_argument(
        "--cascade", action="store_const", const=True, help="slots below a click are not seen"
    )
    parser.add_argument(
        "--interpreted", action="store_const", const=True, help="compile nothing, to debug a policy"
    )
    shared.add_simulation(parser)
    shared.add_report(parser)


def run(options: argparse.Namespace) -> None:
    settings = shared.picked(
        options, "minimize", "horizon", "runs", "seed", *shared.SITE_KEYS, "delay", "batch"
    )
    comparison = brazo.compare(
        described(vars(options), "--") or shared.files(options),
        options.policy,
        **settings,
        **shared.picked(options, "slots", "cascade", "interpreted"),
        **shared.picked(options, *FILE_KEYS),
    )
    shared.show(comparison, options)
