"""Numbers that are no amounts: codes for a missing value, and outcomes coded 1 and 2."""

import math
import re
from typing import Any, NamedTuple, cast

import polars as pl

from brazo.tables.names import MONEY
from brazo.tables.table import Table

HIGH_CODE = re.compile(r"9+[5-9]|[7-9]|77+|88+|666+|99+\.9+")
LOW_CODE = re.compile(r"-([1-9]|9+[5-9]|66+|77+|88+|99+\.(9+|25))")
NO_ANSWER = r"unknown|refused|don.?t know|missing|lost to|not (done|known|assessed)|pending"
UNANSWERED = "may be unanswered"  # the column that marks rows with such an outcome
FAR = 10  # times the range of the other values
HEAP, MOST_CODES, USUAL_LOSSES = 5, 5, 0.2


class Suspects(NamedTuple):
    values: list[float]
    surely: bool  # whether no mean that included them could be trusted


def as_missing(cells: pl.Series, codes: list[float]) -> pl.Series:
    """NaN marks a value that is known to be missing. Null is a blank, which may mean zero."""
    return cells.set(cells.is_in(codes).fill_null(False), math.nan)


def parse_with_codes(table: Table, role: str, counts: bool = False) -> None:
    """Numbers, with NaN for each code that `missing` names, be it a word or a number."""
    if not (codes := pl.Series(table.options.codes, dtype=pl.String)).is_empty():
        table.to_text(role)
        coded = table.frame[role].str.strip_chars().str.to_lowercase().is_in(codes.implode())
        table.put(role, table.frame[role].set(coded := coded.fill_null(False), None))
    table.parse_numbers(role, counts=counts)
    if not codes.is_empty():
        numbers = codes.cast(pl.Float64, strict=False).drop_nulls().to_list()
        table.put(role, as_missing(table.frame[role].set(coded, math.nan), numbers))


def likely_codes(cells: pl.Series, name: str) -> Suspects:
    """Values such as 999 and -1 that stand apart at either end of all the others."""
    rest, high, low = cells, list[float](), list[float]()
    for found, pattern, end in ((high, HIGH_CODE, pl.Series.max), (low, LOW_CODE, pl.Series.min)):
        while len(found) < MOST_CODES and _spelled_like(value := end(rest), pattern):
            found.append(cast("float", value))
            rest = rest.filter(rest != value)
    if not (high or low):
        return Suspects([], False)
    seen = cells.drop_nans().drop_nulls().unique().sort().to_list()
    is_money, suspects, surely = bool(re.search(MONEY, name.lower())), [], False
    for found in (high, low):
        # The outermost codes may stand apart where those further in are real, as 999 beside 9 is.
        while found and found[0] not in (7, 8):  # those are codes only beneath a 9
            others = [
                v
                for v in seen
                if v not in found
                and v not in suspects
                and (found is low or v not in low or v > -10)
            ]
            if others[1:]:
                gap = found[-1] - others[-1] if found is high else others[0] - found[-1]
                reach, count = others[-1] - others[0], int(cells.is_in(found).sum())
                far = gap > FAR * reach
                if far or (not is_money and _apart(found, others, gap, count, len(cells))):
                    suspects += found
                    surely |= far and count > 1 and not is_money
                    break
            found.pop()
    return Suspects(sorted(suspects), surely)


def _spelled_like(value: Any, pattern: re.Pattern[str]) -> bool:
    return value is not None and bool(pattern.fullmatch(f"{value:.15g}"))


def _apart(codes: list[float], others: list[float], gap: float, count: float, rows: int) -> bool:
    if codes[0] < 0:  # -1 is also how a loss is written, beside 0 for a tie and 1 for a win
        is_loss = codes == [-1] and others[-1] == 1 and count > USUAL_LOSSES * rows
        symmetric = codes[0] >= -others[-1] and len(codes) > 1
        below = others[0] >= 0 and not (is_loss or symmetric)
        return below or gap > others[-1] - others[0]
    return gap >= 2 and (gap >= (others[-1] - others[0]) / 2 or (count >= HEAP and others[-1] < 9))


def means_no_answer(outcome: str, outcomes: list[str]) -> bool:
    """For an outcome that is not the event, and so would count as 0."""
    if HIGH_CODE.fullmatch(outcome) or LOW_CODE.fullmatch(outcome):
        return "6" not in outcomes and len(outcomes) > 2
    return bool(re.search(NO_ANSWER, outcome))


def is_coded_1_and_2(cells: pl.Series) -> bool:
    return cells.min() == 1 and cells.max() == 2 and cells.drop_nans().is_in([1.0, 2.0]).all()
