"""What would another policy have earned on this log?"""

import argparse

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_log(parser)
    parser.add_argument(
        "--target", type=shared.target, help="uniform, an arm, or shares such as a=0.2,b=0.8"
    )
    parser.add_argument("--target-column", metavar="COL", help="the arm that the target would play")
    parser.add_argument(
        "--target-probability", metavar="COL", help="its probability of the arm played"
    )
    parser.add_argument("--policy", metavar="NAME", help="a learning policy to replay")
    shared.add_context(parser, "features from which to learn a policy, on half of the rows")
    shared.add_report(parser, translated=False)


def run(options: argparse.Namespace) -> None:
    settings = shared.picked(
        options, *shared.LOG_KEYS, "target_column", "target_probability", "policy", "context"
    )
    shared.show(brazo.evaluate(shared.files(options), options.target, **settings), options)
