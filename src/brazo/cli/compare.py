"""What would each policy lose on your problem?"""

import argparse

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_arms(parser)
    shared.add_file(parser)
    parser.add_argument(
        "--horizon", type=shared.count, help="rounds; default: 1,000, or a file's observations"
    )
    shared.add_simulation(parser)
    shared.add_report(parser)


def run(options: argparse.Namespace) -> None:
    problem = shared.typed_problem(options)
    comparison = brazo.compare(
        problem or options.file,
        *([options.policy] if options.policy else []),
        minimize=options.minimize,
        horizon=options.horizon,
        runs=options.runs,
        seed=options.seed,
        threads=options.threads,
        **shared.file_options(options),
    )
    shared.show(comparison, options)
