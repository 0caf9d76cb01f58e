"""Gives each number, and each category of each feature, a slot. It learns them as they come."""

import math
import struct
import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np

from brazo._base.checks import LARGEST
from brazo._base.errors import InputError
from brazo.context.embedding import KEPT, embedded
from brazo.presentation.text import printable

Value = float | str
Context = dict[str, Value]
Slot = tuple[str, str | None]  # a feature, and its category or None for its number

ABSENT, PRESENT = math.nan, math.inf  # see scaling.py
MOST_FEATURES, LONGEST_TEXT, MOST_TRAITS = 200, 200, 64
# A category gets a slot while there are fewer than these, of its feature and in all.
MOST_CATEGORIES, MOST_SLOTS = 100, 400
# A feature with this many categories is watched. It only tells requests apart if, of a run of so
# many values, so many are new.
WATCHED_FROM, SCREENED, MOST_NEW = 20, 100, 90
NUMBERS = frozenset({float, int, np.float64})
TRUTHS = ("false", "true")
AS_TEXT = ":text"  # after the name of a column of categories that look like numbers
MISSING, OTHER = "", "\0"  # no category can be either


def checked_context(context: Any, what: str = "A context") -> Context:
    """Numbers as floats and all else as text, without the missing ones. A list counts from 0."""
    if isinstance(context, list | tuple | np.ndarray):
        context = dict(enumerate(context)) if len(context) <= MOST_FEATURES else {"list": context}
    if not hasattr(context, "items") or len(context) > MOST_FEATURES:
        raise InputError(f"{what} must be a dict of up to {MOST_FEATURES} features.")
    checked: Context = {}
    for key, value in context.items():
        name = _text("A feature's name", key)
        if isinstance(value, bool | np.bool_):
            checked[name] = TRUTHS[bool(value)]
        elif isinstance(value, Real) and (value != value or abs(value) <= LARGEST):  # type: ignore[operator]
            if value == value:
                checked[name] = float(value)
        elif isinstance(value, str):
            if value.strip():
                checked[name] = _text(f"The feature {name!r}", value)
        elif isinstance(value, list | tuple | np.ndarray):
            checked |= embedded(name, value)
            if len(checked) > MOST_FEATURES:
                raise InputError(
                    f"{what} has over {MOST_FEATURES} features. A long list counts as {KEPT}."
                )
        elif value is not None and type(value).__name__ not in ("NAType", "NaTType"):
            raise InputError(
                f"The feature {name!r} must be a finite number, a list of them, text, true, false "
                "or None, "
                f"not {value!r:.80}."
            )
    return checked


def _text(what: str, given: object) -> str:
    """Tidied as a table's cell is, so that it comes back the same from an export."""
    text = str(given).strip()
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text).replace("\u00a0", " ")
        text = text if text == printable(text) else ""
    if not 0 < len(text) <= LONGEST_TEXT:
        raise InputError(
            f"{what} must be 1 to {LONGEST_TEXT} printable characters, not {given!r:.80}."
        )
    return text


class Encoder:
    """Slots count from 1. A number that is sometimes missing gets a second slot that says so.

    A category that has not been learned yet counts for nothing. Once a feature has its fill of
    categories, new ones share a slot. A feature that only identifies a request, such as an e-mail
    address, is `left_out` as soon as `screen` has noticed.
    """

    def __init__(self, slots: Iterable[Iterable[Any]] = (), screen: Any = None) -> None:
        self.slots: dict[Slot, int] = {}
        self.numbers: dict[str, int] = {}
        self.categories: dict[tuple[str, object], int] = {}
        self._layout: tuple[Any, Any, list[int]] | None = None
        self.counts: dict[str, int] = {}  # of slots, by feature
        # By feature: a checksum of each new value in this run, and 0 for each known one.
        self.watched: dict[str, list[int]] = {}
        self.left_out: list[str] = list((screen or {}).get("left_out", ()))
        for name, category in slots:
            self.add(name, category)
        self.watched |= {k: list(v) for k, v in (screen or {}).get("watched", {}).items()}

    def __len__(self) -> int:
        return len(self.slots)

    def add(self, name: str, category: str | None) -> int:
        """Its slot, which is made if need be."""
        if (name, category) not in self.slots:
            full = self.counts.get(name, 0) >= MOST_CATEGORIES or len(self) >= MOST_SLOTS
            if full and category not in (None, MISSING, OTHER):
                return self.add(name, OTHER)
            self.slots[name, category], self._layout = len(self) + 1, None
            self.counts[name] = self.counts.get(name, 0) + 1
            if self.counts[name] == WATCHED_FROM:
                self.watched[name] = []
            if category is None:
                self.numbers[name] = len(self)
            elif category not in (MISSING, OTHER):
                self.categories[name, category] = len(self)
        return self.slots[name, category]

    def screen(self, context: Mapping[Any, Any]) -> list[str]:
        """Look at a request before learning it. Returns the features found to be identifiers."""
        found = []
        for name, run in self.watched.items():
            if isinstance(value := context.get(name), str):
                known = (name, value) in self.categories
                code = 0 if known else zlib.crc32(value.encode(errors="replace"))
                if known or code not in run:  # one visitor's many requests count once
                    run.append(code)
                if len(run) == SCREENED:
                    found += [name] * (SCREENED - run.count(0) >= MOST_NEW)
                    run.clear()
        return found

    def require_room(self, names: Iterable[str]) -> None:
        if len(joined := list(dict.fromkeys([*self.counts, *names]))) > MOST_FEATURES:
            raise InputError(
                f"The limit is {MOST_FEATURES} features; {joined[MOST_FEATURES]!r} is one more."
            )

    def learn(self, context: Context) -> None:
        self.require_room(context)
        for name in self.numbers:
            if name not in context:
                self.add(name, MISSING)
        for name, value in context.items():
            if name not in self.left_out:
                self.add(name, value if isinstance(value, str) else None)

    def write_known(self, context: dict[Any, Any], raw: memoryview) -> bool:
        """A short cut for `encode`, with no checks before it. It fails unless all is plain."""
        numbers_of, pack, blank = self._layout or self._lay_out()
        try:
            values = numbers_of(context)
            if not (NUMBERS.issuperset(map(type, values)) and math.hypot(*values) <= LARGEST):
                return False
            pack(raw, 0, *values)
            for slot in blank:
                raw[slot] = ABSENT  # type: ignore[call-overload]
            if len(context) > len(values):
                for name in (context.keys() - self.numbers.keys()).difference(self.left_out):
                    value = context[name]
                    slot = self.categories[name, TRUTHS[value] if type(value) is bool else value]
                    raw[slot] = PRESENT  # type: ignore[call-overload]
        except KeyError, TypeError, OverflowError:
            return False
        return True

    def _lay_out(self) -> tuple[Any, Any, list[int]]:
        names = list(self.numbers)
        numbers_of = itemgetter(*names) if len(names) > 1 else lambda c: [c[n] for n in names]
        layout = "8x" + "".join("d" if category is None else "8x" for _, category in self.slots)
        blank = [slot for (_, category), slot in self.slots.items() if category is not None]
        self._layout = numbers_of, struct.Struct(layout).pack_into, blank
        return self._layout

    def encode(self, context: Context) -> list[float]:
        """Slot 0 is for the intercept, and also takes what has no slot."""
        raw, slots = [ABSENT] * (len(self) + 1), self.slots
        for name, value in context.items():
            if isinstance(value, str):
                raw[slots.get((name, value)) or slots.get((name, OTHER), 0)] = PRESENT
            else:
                raw[self.numbers.get(name, 0)] = value
        for name in self.numbers.keys() - context.keys():
            raw[slots.get((name, MISSING), 0)] = PRESENT
        return raw


def checked_arm_features(features: Any, arms: Iterable[Any]) -> dict[str, Context] | None:
    if not features:
        return None
    if not isinstance(features, Mapping) or not set(map(str, arms)) >= set(map(str, features)):
        raise InputError("arm_features must be a dict from names of arms to their features.")
    return {str(k): checked_context(v, "An arm's features") for k, v in features.items()}


def arm_traits(features: Any, arms: Sequence[Any]) -> np.ndarray | None:
    """A row for each arm: a 1 and its standardised features, of length 1 on average."""
    if not (given := checked_arm_features(features, arms)):
        return None
    contexts, encoder = [given.get(str(arm), {}) for arm in arms], Encoder()
    for context in contexts:
        encoder.learn(context)
    if len(encoder) > MOST_TRAITS:
        raise InputError(f"Arms can have {MOST_TRAITS} numbers and categories among them at most.")
    raw = np.array([encoder.encode(context) for context in contexts])
    traits = 1.0 * (raw == PRESENT)
    for slot in encoder.numbers.values():
        column = raw[:, slot]
        traits[:, slot] = np.nan_to_num((column - np.nanmean(column)) / (np.nanstd(column) or 1))
    traits[:, 0] = 1.0
    return np.asarray(traits / math.sqrt((traits**2).sum(axis=1).mean()))
