"""Options that several commands share."""

import argparse
import json
import sys
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from brazo._base.errors import InputError
from brazo.presentation.text import Text
from brazo.problems.description import FAMILIES, FILE_KEYS, described
lazy from brazo.problems import observed
lazy from brazo.problems.problem import Problem

FORMATS = "CSV, xlsx, Parquet, JSON, Stata, SPSS or SAS; also in a zip or gzip"
SITE_KEYS = ("threads", "client", "checkpoint")
LOG_KEYS = (
    "arm",
    "reward",
    "probability",
    "time",
    "minimize",
    "alpha",
    "seed",
    "encoding",
    "decimal",
    "sheet",
    "time_format",
)


def count(text: str) -> int:
    """Accepts 1000000, 1_000_000 and 1e6."""
    try:
        value = Decimal(text)
        if value == value.to_integral_value() and abs(value) < 2**64:
            return int(value)
    except InvalidOperation:
        pass
    raise argparse.ArgumentTypeError(f"{text.strip()!r} is not a whole number, such as 1000 or 1e6")


def floats(text: str) -> list[float]:
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text.strip()!r} is not a list such as 0.3,0.5,0.7"
        ) from None


def shares(text: str) -> list[float] | dict[str, float]:
    if "=" not in text:
        return floats(text)
    found: dict[str, float] = {}
    for item in words(text):
        name, _, share = map(str.strip, item.rpartition("="))
        if name in found:
            raise argparse.ArgumentTypeError(f"{name!r} has more than one share; give it one")
        found[name] = floats(share)[0]
    return found


def target(text: str) -> list[float] | dict[str, float] | str:
    """Shares by name, or else an arm's name, which may itself contain an equals sign."""
    text = text.strip()
    try:
        floats(",".join(item.rpartition("=")[2] for item in words(text)))
    except argparse.ArgumentTypeError:
        return text
    return shares(text) if "=" in text[1:] else text


def silence(text: str) -> str | float:
    return text if text in ("missing", "ignored") else float(text)


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def add_changes(parser: argparse.ArgumentParser) -> None:
    late = parser.add_argument_group("late rewards and changing arms")
    late.add_argument("--delay", type=count, default=0, help="rounds until a reward is known")
    late.add_argument("--batch", type=count, help="rounds between updates")
    late.add_argument(
        "--then",
        type=floats,
        action="append",
        metavar="MEANS",
        help="the next phase's means; may be repeated",
    )
    late.add_argument(
        "--drift", action="store_true", help="glide between phases instead of jumping"
    )


def add_arms(parser: argparse.ArgumentParser) -> None:
    typed = parser.add_argument_group("arms typed in")
    for family in FAMILIES:
        typed.add_argument(f"--{family}", type=floats, metavar="MEANS", help=f"{family} arms")
    typed.add_argument(
        "--sigma", type=floats, help="of Gaussian arms: one, or one each (default 1)"
    )
    typed.add_argument("--problem", metavar="A|B", help="a built-in problem")
    typed.add_argument("--names", type=words, help="of the arms, separated by commas")
    parser.add_argument("--minimize", action="store_true", help="lower rewards are better")


def add_file(parser: argparse.ArgumentParser, *, groups: bool = True) -> None:
    file = parser.add_argument_group("arms from a file")
    file.add_argument("file", nargs="*", help=FORMATS)
    file.add_argument("--arm", metavar="COL", help="the column of arm names")
    file.add_argument("--reward", metavar="COL", help="numbers, true/false or yes/no")
    file.add_argument("--time", metavar="COL", help="dates, times or periods")
    wide = "instead: each arm's reward in every round" if groups else "instead: one for each arm"
    add_layout(file, wide)
    if groups:
        file.add_argument("--group", metavar="COL", help="each group is a problem of its own")
        file.add_argument("--label", metavar="COL", help="instead: guess this from other columns")
        add_context(file, "features of each row, with --columns or --label")
    _add_reading(file)


def add_layout(group: Any, columns: str) -> None:
    add = group.add_argument
    add("--columns", type=words, metavar="COLS", help=columns)
    add("--trials", metavar="COL", help="each row sums up this many observations")
    add("--variance", metavar="COL", help="with --trials: each row is a mean, with this variance")
    add("--sd", metavar="COL", help="the same, with a standard deviation")
    add(
        "--cumulative",
        action=argparse.BooleanOptionalAction,
        help="whether rows are running totals",
    )
    add("--unit", metavar="COL", help="who each row is about; their rows are one observation")
    add("--combine", choices=("total", "rate", "mean", "any"), help="how a unit's rows add up")
    add("--arms", type=words, metavar="NAMES", help="keep only these arms")
    add("--event", metavar="TEXT", help="the outcome that counts as 1")
    add("--blank", choices=("zero", "missing"), help="what a blank reward means")
    add("--missing", metavar="CODES", help="values that mean none, such as 999,.")
    add("--paired", action=argparse.BooleanOptionalAction, help="whether each unit meets every arm")
    add("--drop-totals", action="store_true", default=None, help="leave out what look like totals")
    add(
        "--as-written",
        action="store_true",
        default=None,
        help="no row is a total, and no number a code",
    )


def add_context(parser: Any, meaning: str) -> None:
    parser.add_argument("--context", type=words, metavar="COLS", help=meaning)


def _add_reading(group: Any) -> None:
    group.add_argument("--encoding", help="if not UTF-8, UTF-16 or Windows-1252")
    group.add_argument("--decimal", metavar=".|,", help="the decimal mark, where it is ambiguous")
    group.add_argument("--sheet", help="the sheet of a workbook, where several fit")
    group.add_argument(
        "--time-format", metavar="FORMAT", help="of times, such as '%%d/%%m/%%Y %%H:%%M'"
    )


def add_log(parser: argparse.ArgumentParser, *, metrics: bool = False) -> None:
    parser.add_argument("file", nargs="+", help=FORMATS)
    parser.add_argument("--arm", metavar="COL", help="the column of arm names")
    meaning = (
        "numbers, true/false or yes/no" + "; repeat it for metrics that do not decide" * metrics
    )
    parser.add_argument(
        "--reward", metavar="COL", action="append" if metrics else "store", help=meaning
    )
    parser.add_argument(
        "--probability", metavar="COL", help="of the arm played; p_<arm> columns give all"
    )
    parser.add_argument("--time", metavar="COL", help="dates, times or periods")
    parser.add_argument("--minimize", action="store_true", help="lower rewards are better")
    parser.add_argument("--alpha", type=float, help="the error rate allowed (default 0.05)")
    parser.add_argument("--seed", type=count, default=0)
    _add_reading(parser)


def add_simulation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        action="append",
        metavar="NAME",
        help="name[:key=value,...] or file.py:Class; repeat for several",
    )
    add_runs(parser)
    add_site(parser)


def add_site(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", dest="client", metavar="ADDRESS", help="run on Dask")
    parser.add_argument("--checkpoint", metavar="FOLDER", help="keep finished work, to resume from")


def add_runs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runs", type=count, help="default: 1,000, fewer in a large job")
    parser.add_argument("--seed", type=count, default=0)
    parser.add_argument("--threads", type=count, help="default: one for each core")


def add_language(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lang", choices=("en", "es"), default="en", help="English or Spanish")


def add_report(parser: argparse.ArgumentParser, *, translated: bool = True) -> None:
    parser.add_argument("--report", metavar="FILE.html", help="also write a page with charts")
    if translated:
        add_language(parser)


def picked(options: argparse.Namespace, *keys: str) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(options, key, None)) is not None}


def one_problem(options: argparse.Namespace) -> tuple[Problem, int, tuple[Text, ...]]:
    """The typed or observed arms, their usual horizon, and what must be said about them."""
    if problem := described(vars(options), "--"):
        return problem, problem.usual_horizon, ()
    return observed.one_problem(files(options), picked(options, *FILE_KEYS), options.minimize)


def files(options: argparse.Namespace) -> Any:
    return options.file if options.file[1:] else options.file[0]


def check_combinations(options: argparse.Namespace) -> None:
    """Refuses an option that another would leave without effect."""
    has = vars(options).get
    if has("threads") is not None and has("client"):
        raise InputError("--threads does not go with --scheduler, whose workers have their own.")
    if has("heuristic") and has("budget") is not None:
        raise InputError("--heuristic does not go with --budget, which fixes when to stop.")


def check_report_path(options: argparse.Namespace) -> None:
    """Before the work, so that none is wasted and no data are overwritten."""
    if not getattr(options, "report", None):
        return
    path = Path(options.report)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report writes a web page, so its name must end in .html: not {path}.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")


def show(answer: Any, options: argparse.Namespace) -> None:
    lang = getattr(options, "lang", "en")
    try:
        if options.json:
            print(json.dumps(answer.to_dict(), allow_nan=False))
        else:
            answer.describe().write(sys.stdout, lang)
    finally:  # also when a pipe closes early
        if getattr(options, "report", None):
            answer.report(options.report, lang, command=options.command_line)
