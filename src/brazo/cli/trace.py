"""One run, round by round: scores, choice, reward and beliefs."""

import argparse

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_arms(parser)
    parser.add_argument("--policy", default="thompson", metavar="NAME")
    parser.add_argument("--horizon", type=shared.count, default=30)
    parser.add_argument("--seed", type=shared.count, default=0)
    shared.add_report(parser)


def run(options: argparse.Namespace) -> None:
    problem = shared.one_problem(options)[0]
    shared.show(brazo.trace(problem, options.policy, options.horizon, options.seed), options)
