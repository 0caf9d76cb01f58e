"""A multivariate test's rows, as a test of one factor whose levels are the arms."""

import re
from collections.abc import Sequence

import polars as pl

from brazo._base.errors import InputError
from brazo.logs.log import RETIRED
from brazo.logs.reading import read_probabilities
from brazo.presentation.text import listed, quoted
from brazo.tables.table import Table, roles_of

SEPARATORS = ",;|/+\N{MULTIPLICATION SIGN}:_- "
OF_ARM = "probability of "


def levels_in(names: Sequence[str], factors: Sequence[str]) -> dict[str, list[str]]:
    """Each arm's levels, from names such as "red, large" or "size=large/colour=red"."""
    for separator in SEPARATORS:
        parts = {name: [part.strip() for part in name.split(separator)] for name in names}
        if all(len(each) == len(factors) and all(each) for each in parts.values()):
            return {name: _in_order(each, factors) for name, each in parts.items()}
    raise InputError(
        f"There are no columns {listed(factors)}, and the arms' names do not split into "
        f'{len(factors)} levels, as "red, large" would into two. One is {quoted(names[0])}.'
    )


def _in_order(parts: list[str], factors: Sequence[str]) -> list[str]:
    pairs = [re.split(r"\s*[=:]\s*", part, maxsplit=1) for part in parts]
    named = {pair[0].lower(): pair[-1] for pair in pairs if pair[1:]}
    if all(factor.lower() in named for factor in factors):
        return [named[factor.lower()] for factor in factors]
    return parts


def split_arms(results: Table, factors: Sequence[str]) -> None:
    """Gives the table a column for each factor."""
    arms = results.frame["arm"].cast(pl.String)
    for place, factor in enumerate(factors):
        used = levels_in(arms.unique().drop_nulls().sort().to_list(), factors)
        role, levels = f"factor {place + 1}", {name: each[place] for name, each in used.items()}
        results.put(role, arms.replace_strict(levels, default=None))
        results.wanted[role] = factor
        results.parse_labels(role)


def by_factor(results: Table, role: str) -> Table:
    """The other factors become strata."""
    table = results.with_rows(results.frame.drop_nulls("arm"))
    others = [each for each in roles_of(table.wanted, "factor") if each != role]
    _condition_probabilities(table, role, others)
    table.put("arm", table.frame[role])
    table.wanted["arm"] = table.wanted.pop(role)
    table.wanted.pop(RETIRED, None)
    return table


def _condition_probabilities(table: Table, role: str, others: list[str]) -> None:
    """Given the other factors' levels in a row, each level of this one had its share of what
    those combinations had together. Comparing by those shares keeps the other factors equal.
    """
    arms = table.frame.unique("arm").select("arm", role, *others).rows()
    if not all(OF_ARM + arm[0] in table.wanted for arm in arms):
        if "probability" in table.wanted and "time" not in table.wanted:
            table.put("probability", pl.Series(read_probabilities(table, "probability")))
            if table.frame.select("arm", "probability").n_unique() > len(arms):
                raise InputError(
                    "The probabilities change, so --factors needs every combination's, in "
                    "columns named p_<arm>, or else a --time."
                )
        shares = {}
    else:
        by_level: dict[str, list[pl.Expr]] = {}
        for name, level, *rest in arms:
            alike = [pl.col(other) == value for other, value in zip(others, rest, strict=True)]
            chance = pl.Series(read_probabilities(table, OF_ARM + name, 0.0))
            by_level.setdefault(level, []).append(pl.all_horizontal(True, *alike) * pl.lit(chance))
        chances = {level: pl.sum_horizontal(parts) for level, parts in by_level.items()}
        together = pl.sum_horizontal(chances.values())
        shares = {OF_ARM + level: chance / together for level, chance in chances.items()}
    conditional = table.frame.select(**shares)
    for each in roles_of(table.wanted, "probability"):
        del table.wanted[each]
    table.frame = table.frame.with_columns(conditional)
    table.wanted.update({each: each for each in shares})
