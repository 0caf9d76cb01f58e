"""Words and numbers as people read them."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

MOST_DIGITS, MOST_NAMED = 15, 5
NOISE = 2e-15  # values that are relatively closer than this differ only by rounding

# Control characters, and those that reorder text, could rewrite what a terminal shows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Text(str):
    """An English sentence that remembers its template and values, so that it can be translated."""

    template: str
    values: dict[str, Any]

    def __new__(cls, template: str, /, **values: Any) -> Self:
        text = super().__new__(cls, template.format(**values))
        text.template, text.values = template, values
        return text

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.template,), self.values


class Numeral(str):
    """A formatted number, whose marks follow the reader's language."""


def printable(text: str) -> str:
    """The text with each control character spelled out, as in a Python string."""
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def quoted(name: str) -> str:
    return f'"{printable(name)}"'


def listed(names: Sequence[str]) -> str:
    """Quoted names, with "and" before the last."""
    words: list[str] = list(map(quoted, names[:MOST_NAMED]))
    words += [Text("{n:,} more", n=len(names) - MOST_NAMED)] * (len(names) > MOST_NAMED)
    return (
        Text("{some} and {last}", some=", ".join(words[:-1]), last=words[-1])
        if words[1:]
        else words[0]
    )


def paragraph(*sentences: str) -> Text:
    """Sentences in a row, each of which can still be translated."""
    named = {f"s{k}": sentence for k, sentence in enumerate(sentences) if sentence}
    return Text(" ".join(f"{{{key}}}" for key in named), **named)


def amounts(values: list[float], as_rates: bool) -> list[str]:
    """Means that can be told apart, and rates as percentages."""
    if not as_rates or not all(map(math.isfinite, values)):
        return distinct_figures(values)
    largest = 100 * max(map(abs, values))
    decimals = max(1, 2 - math.floor(math.log10(largest))) if largest else 1
    distinct = len({f"{value:.8%}" for value in values})
    while len({f"{value:.{decimals}%}" for value in values}) < distinct and decimals < 4:
        decimals += 1
    return [Numeral(f"{value + 0.0:.{decimals}%}") for value in values]


def figure(value: float, digits: int = 4) -> Numeral:
    """At least `digits` significant digits, with an exponent only for the very large or small."""
    if math.isnan(value):
        return Numeral("n/a")
    if value == 0 or not 1e-5 <= abs(value) < 1e12:
        return Numeral(f"{value + 0.0:.{digits}g}")
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return Numeral(text.rstrip("0").rstrip(".") if decimals else text)


def distinct_figures(values: list[float]) -> list[str]:
    """Figures with enough digits to tell close values apart, such as 100,000.1 and 100,000.2."""
    apart = [(a, b) for a, b in pairwise(sorted(values)) if not math.isclose(a, b, rel_tol=NOISE)]
    spread = max(values) - min(values)
    extra = math.log10(max(map(abs, values)) / spread) if apart and spread < math.inf else 0
    digits = min(MOST_DIGITS, max(4, 2 + math.ceil(extra)))
    while digits < MOST_DIGITS and any(figure(a, digits) == figure(b, digits) for a, b in apart):
        digits += 1
    return [figure(value, digits) for value in values]


def call_text(function: str, table: Any, options: Mapping[str, Any]) -> str:
    """The Python call that gives an answer again."""
    source = repr(os.fspath(table)) if isinstance(table, str | os.PathLike) else "table"
    given = (f"{key}={value!r}" for key, value in options.items() if value is not None)
    return f"bz.{function}({', '.join([source, *given])})"


def percent(share: float) -> str:
    if 0.995 <= share < 1:
        return ">99%"
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"
