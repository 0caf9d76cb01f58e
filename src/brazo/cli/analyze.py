"""Is there a winner? A verdict that holds under adaptive assignment, peeking and drift."""

import argparse

import brazo
from brazo.cli import options as shared
from brazo.problems.description import FILE_KEYS

OWN_KEYS = (
    "control",
    "fixed",
    "margin",
    "split",
    "design",
    "guardrail",
    "covariate",
    "cap",
    "by",
    "per",
    "factors",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_log(parser, metrics=True)
    shared.add_layout(parser.add_argument_group("the file's layout"), "one column for each arm")
    add = parser.add_argument_group("the question").add_argument
    add("--control", metavar="ARM", help="say which arms beat this one")
    add("--margin", type=float, help="the smallest difference that matters")
    add(
        "--guardrail",
        metavar="COL",
        action="append",
        help="a metric not to harm: COL:lower or COL:higher, whichever is better",
    )
    add("--per", metavar="COL", help="compare total reward over this total, such as per order")
    add("--factors", type=shared.words, metavar="COLS", help="give a verdict for each of these")
    add("--by", metavar="COL", help="also give each segment's result")
    add("--group", metavar="COL", help="each group is a test of its own")
    add = parser.add_argument_group("the method").add_argument
    add("--design", metavar="FILE.json", help="judge by a design that plan saved")
    add("--fixed", action="store_true", help="the size and split were set in advance")
    add("--split", type=shared.shares, help="intended shares: a=0.9,b=0.1")
    add("--covariate", metavar="COL", action="append", help="adjust for what was known beforehand")
    add("--cap", type=float, metavar="QUANTILE", help="limit outliers, such as at 0.99")
    shared.add_report(parser)


def run(options: argparse.Namespace) -> None:
    settings = shared.picked(options, *shared.LOG_KEYS, *FILE_KEYS, *OWN_KEYS)
    shared.show(brazo.analyze(shared.files(options), **settings), options)
