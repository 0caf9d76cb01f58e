"""Power, size and reward of a test or trial, before it starts."""

import argparse

import brazo
from brazo._base.errors import InputError
from brazo.cli import options as shared

DESIGN_KEYS = (
    *("horizon", "power", "alpha", "control", "null", "looks", "boundary", "stop_early"),
    *("futility", "drop", "burn_in", "batch", "floor", "cap", "softening", "silence", "delay"),
    *("outcome", "runs", "seed"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_arms(parser)
    shared.add_file(parser, groups=False)
    add = parser.add_argument_group("the question").add_argument
    add("--horizon", type=shared.count, help="the largest size")
    add("--power", type=float, help="find the size that gives this, such as 0.8")
    add("--alpha", type=float, help="the two-sided error rate allowed (default 0.05)")
    add("--control", metavar="ARM", help="ask which arms beat it; it keeps at least an even share")
    add("--null", choices=("any", "equal"), help="which ties the error rate covers (default any)")
    add("--outcome", metavar="WORD", help="what a reward counts, such as deaths or sales")
    add(
        "--silence", type=shared.silence, help="what no outcome means: missing, ignored or a number"
    )
    add = parser.add_argument_group("when a verdict is due").add_argument
    add("--looks", type=shared.count, help="at the data (default 1, or 10 to stop or drop early)")
    add("--boundary", choices=("obrien-fleming", "pocock", "anytime"), help="default: the first")
    add("--stop-early", action=argparse.BooleanOptionalAction, help="default: if there are looks")
    add("--futility", type=float, help="stop if the chance of success falls below this")
    add = parser.add_argument_group("how patients are split").add_argument
    add("--burn-in", type=shared.count, help="patients on an even split at the start")
    add("--batch", type=shared.count, help="patients between changes of the split")
    add("--floor", type=float, help="each arm's least share")
    add("--cap", type=float, help="each arm's largest share")
    add("--softening", type=float, help="from 0, none, to 1, an even split")
    add("--drop", action="store_true", help="drop an arm once the leader has beaten it")
    add = parser.add_argument_group("the world").add_argument
    add("--delay", type=shared.count, help="patients enrolled before an outcome is known")
    add("--drift", dest="shift", type=float, default=0.0, help="added to all means by the end")
    shared.add_simulation(parser)
    parser.add_argument("--save", metavar="FILE.json", help="write the recommended design")
    shared.add_report(parser)


def run(options: argparse.Namespace) -> None:
    if options.save and not options.save.lower().endswith(".json"):
        raise InputError(f"--save writes JSON, so its name must end in .json: not {options.save}.")
    settings = shared.picked(options, *DESIGN_KEYS, *shared.SITE_KEYS)
    problem, _, notes = shared.one_problem(options)
    settings.setdefault("outcome", options.reward)
    plan = brazo.plan(problem, options.policy, drift=options.shift, **settings)
    plan.notes = notes
    if options.save:
        plan.save(options.save)
    shared.show(plan, options)
