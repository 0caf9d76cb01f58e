"""Is there a winner? A verdict that holds under adaptive assignment, peeking and drift."""

import argparse

import brazo
from brazo.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_log(parser)
    parser.add_argument(
        "--trials", metavar="COL", help="each row is REWARD successes in TRIALS tries"
    )
    parser.add_argument("--unit", metavar="COL", help="who each row is about, to check for repeats")
    parser.add_argument("--control", metavar="ARM", help="say which arms beat this one")
    parser.add_argument("--design", metavar="FILE.json", help="judge by a design that plan saved")
    parser.add_argument(
        "--fixed", action="store_true", help="the size and split were set in advance"
    )
    parser.add_argument("--margin", type=float, help="the smallest difference that matters")
    parser.add_argument("--split", type=shared.shares, help="intended shares: a=0.9,b=0.1")
    shared.add_report(parser, translated=False)


def run(options: argparse.Namespace) -> None:
    own = "trials", "unit", "control", "fixed", "margin", "split", "design"
    shared.show(
        brazo.analyze(options.file, **shared.picked(options, *shared.LOG_KEYS, *own)), options
    )
