"""Create, watch and manage live experiments, also while they are served."""

import argparse
import json
import sys
from pathlib import Path

import brazo
from brazo._base.errors import InputError
from brazo._base.passwords import may_hold_password
from brazo.cli import options as shared
from brazo.presentation.text import printable

# Each action's arguments; one in brackets may be left out.
ACTIONS = {
    "list": "",
    "create": "NAME",
    "status": "NAME",
    "pause": "NAME [ARM]",
    "resume": "NAME",
    "conclude": "NAME [ARM]",
    "lengthen-window": "NAME WINDOW",
    "discard": "NAME",
    "restore": "NAME",
    "add-arm": "NAME ARM",
    "retire-arm": "NAME ARM",
    "set-exposure": "NAME SHARE",
    "set-split": "NAME [SHARES]",
    "archive": "NAME",
    "delete": "NAME",
    "forget": "UNIT ...",
    "warm-start": "NAME FILE",
    "export": "NAME FILE",
    "backup": "FILE",
    "move": "URL",
}
SETTINGS = (
    "reward",
    "window",
    "confirm",
    "goal",
    "control",
    "margin",
    "design",
    "horizon",
    "policy",
    "silence",
    "minimize",
    "floor",
    "holdout",
    "half_life",
    "alpha",
    "stop_on_verdict",
    "context",
    "arm_features",
    "outcome",
    "repeats",
    "metrics",
    "split",
    "exposure",
    "burn_in",
)
TAKES = {
    "create": {"arms", *SETTINGS},
    "add-arm": {"arm_features"},
    "pause": {"everyone"},
    "conclude": {"override"},
    "discard": {"before", "since"},
    "warm-start": {"arm", "reward", "trials", "context"},
}


def _shares(text: str) -> list[float]:
    return [_share(word) for word in text.replace("/", ",").split(",")]


def _share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise InputError(f"A share is a number such as 0.1 or 10%, not {text!r:.40}.") from None


def _time(text: str) -> float | str:
    """Seconds since 1970, or else text that the store reads."""
    return float(text) if text.replace(".", "", 1).isdecimal() else text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    usage = "; ".join(f"{action} {words}".strip() for action, words in ACTIONS.items())
    parser.add_argument("action", choices=ACTIONS, metavar="ACTION", help=usage)
    parser.add_argument("arguments", nargs="*")
    parser.add_argument("--db", required=True, help="an SQLite file or a postgresql:// URL")
    new = parser.add_argument_group("create")
    new.add_argument("--arms", type=shared.words, help="separated by commas")
    new.add_argument("--reward", help="binary (default), count, real or duration")
    new.add_argument("--outcome", metavar="WORD", help="what a reward counts, such as sales")
    new.add_argument("--repeats", choices=("add", "first"), help="which of a unit's rewards count")
    new.add_argument(
        "--metrics", type=json.loads, metavar="JSON", help="other metrics' settings, by name"
    )
    new.add_argument("--window", help="how long a reward may take (default 1h)")
    new.add_argument("--confirm", help="how long a win is provisional (default 7d)")
    new.add_argument("--goal", choices=("learn", "earn"), help="default: learn")
    new.add_argument("--control", metavar="ARM", help="say which arms beat this one")
    new.add_argument("--margin", type=float, help="the smallest difference that matters")
    new.add_argument("--horizon", type=shared.count, help="the most decisions to make")
    new.add_argument("--design", metavar="FILE.json", help="arms and settings, saved by plan")
    new.add_argument("--policy", help="in place of a goal")
    new.add_argument(
        "--silence",
        type=shared.silence,
        help="what no reward means: a number, missing or ignored",
    )
    new.add_argument("--minimize", action="store_const", const=True)
    new.add_argument("--floor", type=float, help="each arm's least share")
    new.add_argument("--holdout", type=float, help="the share kept on an even split")
    new.add_argument("--half-life", help="of what the policy has learned")
    new.add_argument("--alpha", type=float)
    new.add_argument("--stop-on-verdict", action="store_const", const=True)
    new.add_argument(
        "--context",
        nargs="?",
        const=True,
        type=shared.words,
        metavar="NAMES",
        help="choose by context, perhaps by these features only",
    )
    new.add_argument(
        "--arm-features",
        type=json.loads,
        metavar="JSON",
        help="a dict for each arm; with add-arm, the one dict",
    )
    new.add_argument("--split", type=_shares, metavar="90,10", help="the arms' shares at the start")
    new.add_argument("--burn-in", type=shared.count, help="decisions before the split may move")
    new.add_argument("--exposure", type=_share, help="the share of units that enter (default 1)")
    parser.add_argument_group("pause").add_argument(
        "--everyone", action="store_const", const=True, help="known units see the arm too"
    )
    parser.add_argument_group("conclude").add_argument(
        "--override", action="store_const", const=True, help="even if the arm harms a guardrail"
    )
    period = parser.add_argument_group("discard, with times such as 2024-01-31T09:30:00Z")
    period.add_argument("--before", type=_time, metavar="TIME", help="default: now")
    period.add_argument("--since", type=_time, metavar="TIME", help="default: the start")
    log = parser.add_argument_group("warm-start, where --reward and --context name columns too")
    log.add_argument("--arm", metavar="COL")
    log.add_argument("--trials", metavar="COL")


def run(options: argparse.Namespace) -> None:
    action, given, words = options.action, options.arguments, ACTIONS[options.action]
    settings = shared.picked(
        options, *SETTINGS, "arm", "trials", "everyone", "override", "before", "since"
    )
    fewest = len(words.split()) - words.count("[") - words.count("...")
    if len(given) < fewest or (len(given) > len(words.split()) and "..." not in words):
        raise InputError(f"Write: brazo experiment {action} {words} --db FILE")
    for key in shared.picked(options, *settings, "arms").keys() - TAKES.get(action, set()):
        raise InputError(f"--{key.replace('_', '-')} does not go with {action}.")
    is_file = not may_hold_password(options.db)
    if action != "create" and is_file and not Path(options.db).expanduser().exists():
        raise InputError(f"There is no database {options.db}.")
    with brazo.open(options.db) as store:
        if action == "backup":
            store.backup(given[0])
        if action == "move":
            store.copy_to(given[0])
        if action == "delete":
            store.delete(given[0])
        if action == "forget":
            erased = store.forget(*given)
            print(json.dumps({"decisions": erased}) if options.json else f"Erased: {erased:,}.")
            return
        if action in ("list", "backup", "move", "delete"):
            print(json.dumps({"experiments": list(store)}) if options.json else "\n".join(store))
            return
        if action == "create":
            store.create(given[0], options.arms, **settings)
        elif action == "warm-start":
            if settings.get("context") is True:
                raise InputError("Name the columns after --context.")
            for note in store[given[0]].warm_start(given[1], **settings):
                print(printable(note), file=sys.stderr)
        elif action in ("pause", "conclude", "discard"):
            getattr(store[given[0]], action)(*given[1:], **settings)
        elif action == "set-exposure":
            store[given[0]].set_exposure(_share(given[1]))
        elif action == "set-split":
            store[given[0]].set_split(*map(_shares, given[1:]))
        elif action != "status":
            getattr(store[given[0]], action.replace("-", "_"))(*given[1:], *settings.values())
        shared.show(store[given[0]].status(), options)
