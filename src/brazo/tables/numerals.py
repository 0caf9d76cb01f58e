"""Text into numbers, in either convention of decimal mark, without guessing between them."""

from collections.abc import Callable

import polars as pl

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "--", ".", "\\n"]
YES = ["true", "yes", "y", "t", "sí", "si", "verdadero"]
NO = ["false", "no", "n", "f", "falso"]
TRUTHS = {**dict.fromkeys(YES, 1.0), **dict.fromkeys(NO, 0.0)}
NUMERAL = r"^[+\-\u2212]?[.,]?\d[\d.,' \u00a0\u202f\u2019]*([eE][+-]?\d+)?$"
THOUSANDS_OR_DECIMALS = r"^[+-]?(\d{1,3}|[1-9]\d{0,2}\.\d{3})$"

# A percent sign, or a currency's sign or code, before or after the digits.
SIGN = (
    r"%|(?:us|mx|au|ca|nz|hk|[acrs])?\p{Sc}|usd|eur|gbp|mxn|cad|aud|jpy|inr|chf|brl|ars|cop|clp|kr"
)

Complain = Callable[[str, str], Exception]  # from a cell and what is wrong with it


def parse_numbers(
    cells: pl.Series,
    decimal: str | None,
    *,
    point_is_usual: bool,
    counts: bool,
    reaches: float,
    complain: Complain,
) -> pl.Series:
    """Floats, null where a cell is empty or says "n/a".

    `point_is_usual` says that the file's format makes 1.234 a decimal and not a thousand.
    """
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count() and decimal != ",":
        doubtful = not decimal and (counts or not point_is_usual) and _all_doubtful(cells)
        if not doubtful:
            return plain.fill_nan(None)
    spellings = cells.drop_nulls().unique(maintain_order=True)
    tidy = spellings.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    tidy = tidy.str.replace("\N{MINUS SIGN}", "-", literal=True)
    present = ~tidy.is_in(MISSING)
    spellings, tidy = spellings.filter(present), tidy.filter(present)
    tidy, divisor = _without_sign(tidy, spellings, complain)
    readings = {mark: _read(tidy, mark) for mark in decimal or ".,"}
    whole = {mark: values for mark, values in readings.items() if not values.has_nulls()}
    if not whole:
        closest = min(readings.values(), key=pl.Series.null_count)
        cell = spellings.filter(closest.is_null())[0]
        advice = " like the rest of its column. If it means no value, name it with --missing"
        if closest.null_count() == len(closest):
            advice = ". If it is an outcome, name the text that counts as 1 with --event"
        raise complain(cell, "is not a number, true/false or yes/no" + advice)
    if len(whole) == 2 and (differ := whole["."] != whole[","]).any():
        whole.pop(
            _unlikely_mark(tidy, whole["."], whole[","], point_is_usual, counts, reaches), None
        )
        if len(whole) == 2:
            raise complain(
                spellings.filter(differ)[0],
                "could hold a decimal mark or a thousands separator; "
                "give --decimal . or --decimal , to say which mark is the decimal one",
            )
    values = next(iter(whole.values())) / divisor
    return cells.replace_strict(spellings, values, default=None, return_dtype=pl.Float64)


def _without_sign(
    tidy: pl.Series, spellings: pl.Series, complain: Complain
) -> tuple[pl.Series, int]:
    """Amounts such as -$5 and (5 €), and percentages. Returns also what to divide them by."""
    signs = tidy.str.extract(f"({SIGN})").set(~tidy.str.contains(r"\d"), None)
    if signs.null_count() == len(signs):
        return tidy, 1
    sign, bare = signs.drop_nulls()[0], tidy.str.replace(rf"\s*({SIGN})\s*", "")
    odd = (signs != sign).fill_null(bare.str.contains("[1-9]") & (sign == "%"))
    if odd.any():
        raise complain(spellings.filter(odd)[0], f"is not in {sign}, as the rest of its column is")
    return bare.str.replace(r"^\((.*)\)$", "-$1"), 100 if sign == "%" else 1


def _all_doubtful(cells: pl.Series) -> bool:
    return bool(
        cells.head(1000).str.contains(THOUSANDS_OR_DECIMALS).all()
        and cells.str.contains(".", literal=True).any()
    )


def _read(tidy: pl.Series, mark: str) -> pl.Series:
    other = "," if mark == "." else "."
    grouped = rf"[1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+"
    valid = tidy.str.contains(rf"^[+-]?({grouped}|\d*)([{mark}]\d*)?(e[+-]?\d+)?$")
    digits = tidy.str.replace_all(f"[{other} '\u2019]", "").str.replace(",", ".", literal=True)
    words = tidy.replace_strict(TRUTHS, default=None, return_dtype=pl.Float64)
    return digits.cast(pl.Float64, strict=False).zip_with(valid, words)


def _unlikely_mark(
    tidy: pl.Series,
    by_point: pl.Series,
    by_comma: pl.Series,
    point_is_usual: bool,
    counts: bool,
    reaches: float,
) -> str:
    if counts:
        for mark, values in ((".", by_point), (",", by_comma)):
            if (values != values.round()).any() or (values < reaches).all():
                return mark
    # Nobody writes a count of five as 5,000 in a file that commas separate.
    has_comma = not counts and tidy.str.contains(",", literal=True).any()
    return "," if point_is_usual and not has_comma else ""
