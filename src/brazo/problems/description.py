"""A problem from keys and values, as a command's flags or a study file give them."""

from collections.abc import Mapping
from typing import Any

from brazo._base.errors import InputError
lazy from brazo.problems import changing, contextual, families

FAMILIES = ("bernoulli", "gaussian", "poisson", "exponential")
MODELS = ("linear", "logistic")
TYPED_KEYS = (*FAMILIES, *MODELS, "problem", "sigma", "names", "then", "drift")
FILE_KEYS = (
    "arm",
    "reward",
    "trials",
    "group",
    "columns",
    "label",
    "context",
    "encoding",
    "decimal",
    "sheet",
    *("time", "unit", "combine", "variance", "sd", "arms", "event", "blank", "cumulative"),
    *("missing", "as_written", "drop_totals", "paired", "time_format"),
)


def described(keys: Mapping[str, Any], dashes: str) -> Any:
    """The problem, or None if it is to come from a file. Messages put `dashes` before a key."""
    ways = {key: dashes + key for key in (*FAMILIES, *MODELS, "problem")} | {"file": "a file"}
    sources = [key for key in ways if keys.get(key)]
    if len(sources) != 1:
        clash = f"{ways[sources[0]]} does not go with {ways[sources[1]]}. " if sources else ""
        raise InputError(
            f"{clash}Give the arms in exactly one way: a file, {dashes}problem A, or means such as "
            f"{dashes}bernoulli 0.3,0.5,0.7."
        )
    source, minimize = sources[0], bool(keys.get("minimize"))
    goes_with = {
        "sigma": ("gaussian", "linear"),
        "names": (*FAMILIES, *MODELS),
        "then": FAMILIES,
        "drift": FAMILIES,
    }
    for key, allowed in {**goes_with, **dict.fromkeys(FILE_KEYS, ("file",))}.items():
        if keys.get(key) not in (None, False) and source not in allowed:
            raise InputError(f"{dashes}{key} does not go with {ways[source]}.")
    if source == "file":
        return None
    if source == "problem":
        return families.problem(str(keys["problem"]), minimize=minimize)
    options = {key: keys[key] for key in ("sigma", "names") if keys.get(key) is not None}
    kind = getattr(contextual if source in MODELS else families, source.capitalize())
    if source in MODELS:
        if not isinstance(keys[source], list) or len(keys[source]) != 2:
            raise InputError(f"{dashes}{source} takes the numbers of arms and of features.")
        if isinstance(options.get("sigma"), list) and len(options["sigma"]) == 1:
            options["sigma"] = options["sigma"][0]
        return kind.random(*keys[source], **options, **({"minimize": True} if minimize else {}))
    phases = [
        kind(means, minimize=minimize, **options)
        for means in (keys[source], *(keys.get("then") or ()))
    ]
    if keys.get("drift") and len(phases) == 1:
        raise InputError(f"{dashes}drift needs {dashes}then, with the means to drift to.")
    if len(phases) == 1:
        return phases[0]
    return (changing.Drifting if keys.get("drift") else changing.Piecewise)(phases)
