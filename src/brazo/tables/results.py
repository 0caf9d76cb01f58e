"""Reads results from one file or several, in any layout, into a row for each arm's outcome."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import polars as pl

from brazo._base.errors import InputError, choices
from brazo.presentation.text import Text, quoted
from brazo.tables import events, units
from brazo.tables.cells import number_flag
from brazo.tables.codes import UNANSWERED, means_no_answer, parse_with_codes
from brazo.tables.files import read_table
from brazo.tables.first_contact import suggestion
from brazo.tables.header import LINE, OTHER, Wanted, plain_name
from brazo.tables.headings import drop_headings
from brazo.tables.joining import joined
from brazo.tables.table import FileOptions, Table, metric_roles, roles_of
from brazo.tables.total_rows import drop_total_rows

UNRECORDED = ["", "na", "n/a", "#n/a", "nan", "null"]
DASHES = ["-", "--", "\N{EM DASH}", "\N{EN DASH}"]
NUMBERS = ("reward", "guardrail", "covariate", "probability", "per")
MOST_FILES = 10_000
Columns = Mapping[str, str | None]  # from roles to names. Further metrics are "reward 2" and so on.


def columns_and_options(given: Mapping[str, Any]) -> tuple[dict[str, Any], FileOptions]:
    """Splits a call's keywords into those that name columns and those that say how to read them."""
    names = [field.name for field in fields(FileOptions)]
    roles = ("arm", "reward", "trials", "variance", "sd", "time", "unit", "group")
    for key in given.keys() - {*names, *roles}:
        raise InputError(f"There is no option {key!r}. Of files: {choices(key, [*roles, *names])}")
    options = FileOptions(**{name: given.get(name) for name in names})
    return {role: given.get(role) for role in roles}, options


def read_results(
    source: Any, columns: Columns, options: FileOptions, optional: Any = None
) -> Table:
    """`source` may be a list of files. A blank reward is null, and one coded as missing is NaN."""
    for role, name in columns.items():
        if not isinstance(name, str | int | None):
            raise InputError(f"{role} must be the name of a column, not {type(name).__name__}.")
    named = {role: str(name) for role, name in columns.items() if name is not None}
    sources = list(source) if isinstance(source, list | tuple) else [source]
    _check_request(sources, named, options)
    several = bool(sources[1:])
    tables = [
        _read_one(each, _wanted(named, options, optional, several), options) for each in sources
    ]
    table = joined(tables, named) if several else tables[0]
    if "reward" not in table.wanted:
        raise suggestion(sources, named, options)
    _parse_labels(table)
    _fill_down(table)
    if options.event is not None:
        _count_events(table, str(options.event))
    if not (options.as_written or "holdout" in table.wanted):
        drop_total_rows(table)
    table.frame = table.frame.drop([name for name in table.frame.columns if OTHER in name])
    if "unit" in table.wanted:
        _relate_units(table)
    if options.arms is not None:
        _keep_arms(table, list(map(str, options.arms)))
    return table


def _check_request(sources: list[Any], named: dict[str, str], options: FileOptions) -> None:
    if len(sources) != 1:
        paths = all(isinstance(each, str | os.PathLike) for each in sources)
        if not (paths and 0 < len(sources) <= MOST_FILES):
            raise InputError(
                f"Give a path, a list of up to {MOST_FILES:,} paths, a frame or a dict."
            )
        if len({os.path.realpath(each) for each in sources}) < len(sources):
            raise InputError("One file is given twice, so its rows would count twice.")
    if options.columns and named.keys() & {"arm", "reward"}:
        raise InputError("With --columns, each column is an arm, so give no --arm or --reward.")
    has_arm = bool("arm" in named or sources[1:] or roles_of(named, "factor"))
    has_reward = bool("reward" in named or (sources[1:] and {"arm", "unit"} <= named.keys()))
    if not (options.columns or (has_arm and has_reward)):
        raise suggestion(sources, named, options)
    spreads = named.keys() & {"variance", "sd"}
    if spreads and ("trials" not in named or len(spreads) > 1):
        raise InputError("A summary needs --trials, and one of --variance and --sd.")
    if "per" in named and ("trials" in named or options.combine):
        raise InputError("--per divides one total by another, so give no --trials or --combine.")
    if options.paired and not (options.columns or "unit" in named):
        raise InputError("--paired needs --unit, the question or subject that meets every arm.")


def _wanted(
    named: dict[str, str],
    options: FileOptions,
    optional: Any,
    several: bool,
) -> Wanted:
    """Among several files with units, each needs only the unit, and has its own time."""
    wide = {f"reward of {k}": str(name) for k, name in enumerate(options.columns or ())}
    has_events = "unit" in named and not wide
    required = {"unit": named["unit"]} if has_events and several else {**named, **wide}

    def more(header: Sequence[str]) -> dict[str, str]:
        present = set(map(plain_name, header))
        found = {role: name for role, name in named.items() if plain_name(name) in present}
        for name in named.get("time", "").split(",") if has_events and several else ():
            found |= {"time": name.strip()} if name and plain_name(name) in present else {}
        if has_events and "time" not in found:
            found |= events.time_columns(header)
        return {**(optional(header) if optional else {}), **found}

    wanted = Wanted(required)
    wanted.optional, wanted.with_others = more, True
    wanted.arm_is_named = "arm" in named or bool(roles_of(named, "factor"))
    if options.decimal != "," and options.event is None and "trials" not in named:
        wanted.plain = NUMBERS
    if not options.time_format:
        wanted.plain += ("time", events.MOMENT)
    return wanted


def _read_one(source: Any, wanted: Wanted, options: FileOptions) -> Table:
    table, metrics = read_table(source, wanted, options), metric_roles(wanted)
    wide = [role for role in metrics if role.startswith("reward of ")]
    sizes = [role for role in ("trials", "per", "variance", "sd") if role in wanted]
    drop_headings(table, metrics + sizes)
    counted = "trials" in wanted and not wanted.keys() & {"variance", "sd"}
    for role in metrics:
        if options.event is None or not (role == "reward" or role in wide):
            parse_with_codes(table, role, counted)
        else:
            table.to_text(role)
    for role in sizes:
        is_number = "reward" in wanted and table.frame["reward"].dtype.is_float()
        most: Any = table.frame["reward"].max() if counted and is_number else 0
        table.parse_numbers(role, counts=role == "trials", reaches=most or 0)
    if "unit" in wanted:
        events.settle_moment(table)
    if wide:
        _stack(table, wide)
    elif not wanted.arm_is_named:  # a file for each arm
        table.frame = table.frame.with_columns(arm=pl.lit(Path(source).stem))
        wanted["arm"] = "file"
    return table


def _stack(table: Table, wide: list[str]) -> None:
    """A column for each arm becomes a row for each cell. A shorter column is a smaller arm."""
    shared, parts = table.frame.drop(*wide, *map(number_flag, wide), strict=False), []
    if table.options.paired and "unit" not in table.wanted:
        shared = shared.with_columns(unit=pl.format("{} {}", pl.lit(table.source), LINE))
        table.wanted["unit"] = "row"
    for role in wide:
        cells = table.frame[role]
        filled = (cells.cast(pl.String).str.strip_chars() != "").arg_true()
        length = filled[-1] + 1 if len(filled) else 0
        parts.append(
            shared.with_columns(arm=pl.lit(table.wanted.pop(role)), reward=cells).head(length)
        )
    lengths = [part.height for part in parts]
    aligned = min(lengths) >= units.MOSTLY_PAIRED * max(lengths) and not table.wanted.keys() & {
        "unit",
        "trials",
    }
    table.may_be_paired = aligned and table.options.paired is None
    table.frame = pl.concat(parts).sort(LINE, maintain_order=True)
    table.wanted.update(arm="arm", reward="reward")


def _parse_labels(table: Table) -> None:
    factors = roles_of(table.wanted, "factor")
    for role in roles_of(table.wanted, "arm", "group", "by", "factor"):
        table.parse_labels(role)
        names = table.categories(role)
        # A dash stands for no name, except beside a plus sign.
        if role != "by" and not any("+" in name for name in names) and {*DASHES} & {*names}:
            kept = pl.Enum([name for name in names if name not in DASHES])
            table.put(role, table.frame[role].cast(pl.String).cast(kept, strict=False))
    if factors and "arm" not in table.wanted:
        table.put("arm", table.frame.select(pl.concat_str(factors, separator=", ")).to_series())
        table.wanted["arm"] = ", ".join(table.wanted[role] for role in factors)
        table.parse_labels("arm")
    elif factors:
        complete = pl.all_horizontal(pl.col(factors).is_not_null())
        table.frame = table.frame.with_columns(pl.when(complete).then("arm"))
    for role in roles_of(table.wanted, "covariate"):
        cells = table.frame[role]
        try:
            parse_with_codes(table, role)
        except InputError:  # a few words among numbers are a mistake, and many are categories
            numerals = cells.cast(pl.String).drop_nulls().str.contains(r"^\W*[\d.,\s]+\W*$")
            if numerals.sum() > 0.9 * len(numerals):
                raise
            table.parse_labels(role)


def _fill_down(table: Table) -> None:
    """A pivot table, or a merged cell, names each arm once, at the top of its rows."""
    for role in roles_of(table.wanted, "group", "arm") if "unit" not in table.wanted else ():
        names = table.frame[role]
        if not names.has_nulls() or names[0] is None:
            continue
        within = ["group"] * (role == "arm" and "group" in table.wanted)
        named = table.frame.drop_nulls(role).select(role, *within)
        continued = (names.is_not_null() & names.shift(-1, fill_value=names[0]).is_null()).sum()
        if continued > 1 and named.n_unique() == named.height:
            table.put(role, names.fill_null(strategy="forward"))
            table.notes.append(
                Text("A blank {column} is read as the one above it.", column=table.title(role))
            )


def _relate_units(table: Table) -> None:
    """Whether each unit has one arm, which its events may lack, or meets every arm."""
    units.number_units(table)
    assigned = any(role.startswith(("probability", "holdout")) for role in table.wanted)
    paired = table.options.paired
    table.paired = not assigned and units.are_paired(table) if paired is None else paired
    if table.frame["arm"].has_nulls() and not table.paired and "trials" not in table.wanted:
        events.attribute(table)


def _as_outcomes(cells: pl.Series) -> pl.Series:
    """In lower case, with 1.0 as 1."""
    words = cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return words.str.replace(r"^(-?\d+)(\.0+|e\+00)$", "$1")


def _count_events(table: Table, event: str) -> None:
    spellings = table.frame["reward"].unique().drop_nulls()
    tidy, wanted = _as_outcomes(spellings), _as_outcomes(pl.Series([event]))[0]
    seen = tidy.unique().sort()
    if wanted not in seen:
        raise InputError(
            f"No {table.title('reward')} is {event!r}. There are: {choices(wanted, seen)}"
        )
    unrecorded = [word for word in UNRECORDED if word != wanted]
    others = [word for word in seen if word not in (wanted, *unrecorded, *table.options.codes)]
    if others[1:]:
        listed = ", ".join(map(quoted, others[:10])) + ", ..." * (len(others) > 10)
        table.notes.append(Text("These outcomes count as 0: {others}.", others=listed))
    values = (tidy == wanted).cast(pl.Float64).set(tidy.is_in(unrecorded), None)
    values = values.set(tidy.is_in(table.options.codes), float("nan"))
    if unanswered := [word for word in others if means_no_answer(word, seen.to_list())]:
        marks = table.frame["reward"].is_in(spellings.filter(tidy.is_in(unanswered)).implode())
        table.put(UNANSWERED, marks.fill_null(False))
        table.unanswered = unanswered
    table.put("reward", table.frame["reward"].replace_strict(spellings, values, default=None))


def _keep_arms(table: Table, arms: list[str]) -> None:
    known, kept = table.categories("arm"), pl.col("arm").is_in(arms)
    for name in arms:
        if name not in known:
            raise InputError(f"{table.source} has no arm {name!r}. It has: {choices(name, known)}")
    others = table.frame.filter(~kept)
    table.other_arms = float(others["trials"].sum() if "trials" in table.wanted else len(others))
    table.frame = table.frame.filter(kept)
    if not table.doubtful.is_empty():
        table.doubtful = table.doubtful.filter(kept)
