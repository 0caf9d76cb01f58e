"""Gaps, KL divergences and the Lai-Robbins bound, with no simulation."""

import argparse
from dataclasses import replace

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_arms(parser)
    shared.add_file(parser, groups=False)
    parser.add_argument(
        "--horizon", type=shared.count, help="default: 1,000, or a file's observations"
    )
    shared.add_report(parser)


def run(options: argparse.Namespace) -> None:
    problem, horizon, notes = shared.one_problem(options)
    bound = brazo.bound(problem, horizon if options.horizon is None else options.horizon)
    shared.show(replace(bound, notes=notes), options)
