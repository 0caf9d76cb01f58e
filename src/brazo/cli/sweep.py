"""Cross problems, policies and parameter grids, from a TOML study file."""

import argparse

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY.toml")
    parser.add_argument("--seed", type=shared.count, help="in place of the file's")
    parser.add_argument("--threads", type=shared.count)
    shared.add_site(parser)
    shared.add_report(parser, translated=False)


def run(options: argparse.Namespace) -> None:
    shared.show(
        brazo.sweep(options.study, **shared.picked(options, "seed", *shared.SITE_KEYS)), options
    )
