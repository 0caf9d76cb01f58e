"""Rows that sum up other rows, as reports and spreadsheets add them."""

import math
from typing import Any

import polars as pl

from brazo.presentation.text import Text
from brazo.tables.header import OTHER
from brazo.tables.table import Table

TOTAL = (
    "totals?|totales|totale|totaal|totalt|gesamt|gesamtergebnis|summe|suma?|итого|合計|合计|总计"
)
FIGURE = r"overall|average|avg|mean|median|promedio|std\.? ?dev\w*|standard deviation"
CAPTION = rf"(?i)^({TOTAL}) ?[:\uff1a] *\S"  # "Total: Account", as ad reports write
PLAIN = rf"(?i)^((grand|sub)[ -]?)?({TOTAL}|{FIGURE})( general)?:?$"
# These may as well name a product or an audience, so they count only where the figures agree.
POSSIBLE = rf"(?i)(^|[ (\[])(sub-?)?({TOTAL}|{FIGURE}|all|todos|combined|pooled|results?)\b"
SUBTOTAL = rf"(?i)\S ({TOTAL}|results?)$|^(sub-?)?({TOTAL}) [^:]*$"
LABEL = "label of totals"
SMALL_TABLE, FEWEST_SUMMED, MOST_LABELS = 100_000, 2, 20


def drop_total_rows(table: Table) -> None:
    """Those that may be data after all are kept in `table.doubtful`, to be tried both ways."""
    doubtful = pl.Series(dtype=pl.Boolean)
    if columns := _label_cells(table):
        sure, likely = _labelled(table, columns)
        table.drop(sure, Text("of totals"))
        doubtful, table.frame = table.frame.select(likely).to_series(), table.frame.drop(LABEL)
    if not doubtful.any():
        _drop_rolled_up(table)
        doubtful = _sums_of_the_rest(table)
    if doubtful.any():
        table.doubtful = table.frame.filter(doubtful)
        table.drop(pl.lit(doubtful), Text("of what look like totals"))


def _drop_rolled_up(table: Table) -> None:
    """SQL's ROLLUP and CUBE leave a column blank in the rows that sum over it."""
    if "trials" not in table.wanted:
        return
    for name in table.frame.columns:
        if name.startswith((OTHER, "by", "time")) and table.frame[name].has_nulls():
            blank, named = pl.col(name).is_null(), table.frame.drop_nulls("arm")
            if _sum_up(named.filter(blank), named.filter(~blank)):
                table.drop(blank, Text("of totals"))


def _label_cells(table: Table) -> list[pl.Expr]:
    """The columns in which some cell may be a label of totals."""
    found = []
    for cells in table.frame.get_columns():
        if not (cells.name in table.wanted or cells.name.startswith(OTHER)):
            continue
        if isinstance(cells.dtype, pl.Enum):
            seen = cells.dtype.categories
        elif cells.dtype == pl.String:
            seen = cells if len(cells) <= SMALL_TABLE else cells.tail(100)
        else:
            continue
        if seen.str.contains(POSSIBLE).any():
            found.append(pl.col(cells.name).cast(pl.String).str.strip_chars())
    return found


def _labelled(table: Table, columns: list[pl.Expr]) -> tuple[pl.Expr, pl.Expr]:
    """The rows that are surely totals, and those that are likely to be."""
    kinds = CAPTION, PLAIN, POSSIBLE
    first = (pl.when(cell.str.contains(kind)).then(cell) for kind in kinds for cell in columns)
    table.frame = frame = table.frame.with_columns(pl.coalesce(first).fill_null("").alias(LABEL))
    label, nameless = pl.col(LABEL), pl.col("arm").is_null()
    is_plain = label.str.contains(f"{CAPTION}|{PLAIN}")
    sure = label.is_in(_labels_that_add_up(frame, ~is_plain & ~nameless))
    sure |= label.str.contains(CAPTION)
    if "unit" not in table.wanted:  # with units, a row with no arm is an event
        sure |= nameless & (label != "")
    # An arm or a rating that is called "Average" has many rows.
    series, rows = frame.select(table.series).n_unique(), pl.len().over(LABEL)
    return sure, is_plain & (rows <= series) & (rows < pl.len() / 2)


def _labels_that_add_up(frame: pl.DataFrame, may_be_data: pl.Expr) -> list[str]:
    """One label may cover all the data, or several may together, as "A Total" and "B Total" do."""
    label, agreed = pl.col(LABEL), list[str]()
    names = frame[LABEL].filter(frame[LABEL] != "").unique(maintain_order=True)
    subtotals = names.filter(names.str.contains(SUBTOTAL) & ~names.str.contains(PLAIN)).to_list()
    for each in [subtotals, *([name] for name in names.tail(MOST_LABELS))]:
        data = frame.filter(may_be_data & ~label.is_in(each + agreed))
        if _sum_up(frame.filter(label.is_in(each)), data):
            agreed += each
    return agreed


def _sum_up(totals: pl.DataFrame, data: pl.DataFrame) -> bool:
    """Whether the `totals` together have the figures of the `data`: its counts, or its rate.

    A pivot table's margins, which share one label, cover the data several times.
    """
    ours, theirs = (rows["reward"].fill_nan(None) for rows in (totals, data))
    size = "trials" if "trials" in data else "reward"
    whole = float(data[size].fill_nan(None).sum())
    times = round(float(totals[size].fill_nan(None).sum()) / whole) if whole else 0
    if not 1 <= times <= totals.height <= times * data.height or data.height < FEWEST_SUMMED:
        return False
    summed = math.isclose(ours.sum(), times * theirs.sum(), rel_tol=1e-6)
    if size == "reward":  # rewards of 0 and 1 add up alike by chance
        return summed and not ours.is_in([0.0, 1.0]).all()
    weighted = (ours * totals[size]).sum(), times * (theirs * data[size]).sum()
    same_rate = not theirs.equals(theirs.round()) and math.isclose(*weighted, rel_tol=0.02)
    return totals[size].sum() == times * whole and (summed or same_rate)


def _sums_of_the_rest(table: Table) -> pl.Series:
    """With no label to go by: a first or last row that equals the others together, in the whole
    table or in every arm.
    """
    frame, roles = table.frame, [role for role in ("reward", "trials") if role in table.wanted]
    sizes, arms = frame[roles[-1]], len(table.categories("arm"))
    largest: Any = sizes.max()
    # Nearly every file fails this quick look.
    if table.options.cumulative or not 0 < sizes.sum() <= 2.001 * (largest or 0) * arms:
        return pl.repeat(False, frame.height, eager=True)
    size, place = pl.col(roles[-1]), pl.int_range(pl.len())
    halves = [(2 * pl.col(role)).is_close(pl.col(role).sum(), rel_tol=1e-6) for role in roles]
    is_sum = pl.all_horizontal(halves) & ((place == 0) | (place == pl.len() - 1))
    is_sum &= (size != 0).sum() > FEWEST_SUMMED
    if "trials" in roles:  # arms that share one rate add up by chance
        is_sum &= (pl.col("reward") / size).n_unique() > 1
    else:  # and so do 1, 2 and 3
        is_sum &= (size != 0).sum() > 2 * FEWEST_SUMMED
    is_sum = is_sum.fill_null(False)
    whole, own = frame.select(whole=is_sum, own=is_sum.over(table.series)).get_columns()
    in_each = int(own.sum()) >= frame.drop_nulls("arm").select(table.series).n_unique()
    return own if in_each else whole
