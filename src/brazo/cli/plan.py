"""Power, size and reward of a test or trial, before it starts."""

import argparse

import brazo
from brazo.cli import options as shared

DESIGN_KEYS = ("burn_in", "batch", "delay", "floor", "control", "stop_early", "drop", "looks")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_arms(parser)
    shared.add_file(parser, groups=False)
    design = parser.add_argument_group("the design")
    design.add_argument("--horizon", type=shared.count, help="the largest size")
    design.add_argument("--power", type=float, help="find the size that gives this, such as 0.8")
    design.add_argument("--alpha", type=float, help="the false-winner rate allowed (default 0.05)")
    design.add_argument("--burn-in", type=shared.count, help="rounds of even split at the start")
    design.add_argument("--batch", type=shared.count, help="rounds between updates")
    design.add_argument("--delay", type=shared.count, help="rounds until a reward is known")
    design.add_argument("--floor", type=float, help="each arm's least share (default 0.2 / arms)")
    design.add_argument("--control", metavar="ARM", help="keeps at least an even share")
    design.add_argument("--stop-early", action="store_true", help="at the first look with a winner")
    design.add_argument("--drop", action="store_true", help="drop an arm once another beats it")
    design.add_argument("--looks", type=shared.count, help="at the data (default 20)")
    design.add_argument(
        "--drift", dest="shift", type=float, default=0.0, help="added to all means by the end"
    )
    shared.add_simulation(parser)
    shared.add_report(parser, translated=False)


def run(options: argparse.Namespace) -> None:
    settings = shared.picked(
        options, *DESIGN_KEYS, "horizon", "power", "alpha", "runs", "seed", *shared.SITE_KEYS
    )
    if options.policy:
        settings["policies"] = options.policy
    problem, _, notes = shared.one_problem(options)
    plan = brazo.plan(problem, drift=options.shift, **settings)
    plan.notes = notes
    shared.show(plan, options)
