"""Which arm a model favours for whom, by the features that change its choice most."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from brazo.context.encoder import Context
from brazo.presentation.document import Grid
from brazo.presentation.text import figure, percent

SHOWN_FEATURES, SHOWN_CATEGORIES, LEAST_GAIN = 3, 6, 0.03


def segments(contexts: Sequence[Context], favoured: Sequence[str]) -> list[dict[str, Any]]:
    """`favoured` has the arm with the best prediction for each request."""
    if not contexts:
        return []
    everyone, splits = {"everyone": Counter(favoured)}, []
    for name in sorted({name for context in contexts for name in context}):
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for group, arm in sorted(zip(_groups(name, contexts), favoured, strict=True)):
            groups[group[1]][arm] += 1
        gain = _agreeing(groups) - _agreeing(everyone)
        if gain >= max(LEAST_GAIN * len(contexts), len(groups)):
            splits.append((gain, groups))
    best = sorted(splits, key=lambda split: -split[0])[:SHOWN_FEATURES] or [(0, everyone)]
    return [
        {
            "who": who,
            "share": arms.total() / len(contexts),
            "arm": arms.most_common(1)[0][0],
            "agreement": arms.most_common(1)[0][1] / arms.total(),
        }
        for _, groups in best
        for who, arms in groups.items()
    ]


def _agreeing(groups: dict[str, Counter[str]]) -> int:
    return sum(max(arms.values()) for arms in groups.values())


def _groups(name: str, contexts: Sequence[Context]) -> list[tuple[int, str]]:
    """Each request's group, and that group's place in the table. Numbers are cut in thirds."""
    values = [context.get(name) for context in contexts]
    common = Counter(v for v in values if isinstance(v, str)).most_common(SHOWN_CATEGORIES)
    places = {category: place for place, (category, _) in enumerate(common)}
    numbers = [v for v in values if isinstance(v, float)] or [0.0]
    low, high = np.quantile(numbers, [1 / 3, 2 / 3], method="lower").tolist()
    thirds = (
        f"up to {figure(low)}",
        f"over {figure(low)}, up to {figure(high)}",
        f"over {figure(high)}",
    )

    def group(value: float | str | None) -> tuple[int, str]:
        if isinstance(value, float):
            third = (value > low) + (value > high)
            return third - 3, f"{name}: {thirds[third]}"
        if value in places:
            return places[str(value)], f"{name}: {value}"
        return SHOWN_CATEGORIES, f"{name}: {'missing' if value is None else 'all others'}"

    return list(map(group, values))


def segment_table(found: Sequence[dict[str, Any]]) -> Grid:
    rows = [[s["who"], s["arm"], percent(s["agreement"]), percent(s["share"])] for s in found]
    caption = "What the model believes, by the features that sway it most. It is not a verdict."
    return Grid(
        ["For whom", "Favoured arm", "For this share of them", "Of requests"], rows, caption, 2
    )
