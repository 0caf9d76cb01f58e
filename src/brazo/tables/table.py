"""A few named columns from any source, with the line that each row came from."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, cast

import numpy as np
import polars as pl

from brazo._base.checks import LARGEST
from brazo._base.errors import InputError
from brazo.presentation.text import Text, printable, quoted
from brazo.tables.cells import number_flag
from brazo.tables.header import FILE, LINE, Wanted
from brazo.tables.numerals import parse_numbers

PADDING = " \t\r\n\0\u00a0\u200b\ufeff"
LISTED_LINES = 5
COMBINATIONS = ("total", "rate", "mean", "any")
CHOICES = {"decimal": ".,", "blank": ("zero", "missing"), "combine": COMBINATIONS}
FORMULA_START = "[=+@-]"  # an apostrophe before one of these only says that the cell is text


@dataclass(frozen=True)
class FileOptions:
    """How to read a file, beyond which column is which."""

    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    arms: Sequence[str] | None = None  # the only ones to keep
    columns: Sequence[str] | None = None  # one for each arm
    event: str | None = None  # the text that counts as 1
    blank: str | None = None  # what a blank reward means
    cumulative: bool | None = None  # whether rows are running totals
    combine: str | None = None  # how a unit's rows make one observation
    missing: Sequence[str | float] | str | float | None = None  # codes for a missing value
    as_written: bool | None = None  # that every row is data, and every number an amount
    drop_totals: bool | None = None  # that rows which look like totals are
    paired: bool | None = None  # whether each unit meets every arm
    time_format: str | None = None

    def __post_init__(self) -> None:
        for name, known in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *known):
                raise InputError(f"{name} must be {' or '.join(known)} and not {value!r:.40}.")
        for name in ("arms", "columns"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} must be a list of names, and not one text.")
        if self.as_written and self.drop_totals:
            raise InputError("--as-written keeps every row, so it does not go with --drop-totals.")

    @property
    def codes(self) -> list[str]:
        """For a missing value, in lower case."""
        given = self.missing if isinstance(self.missing, list | tuple | set) else [self.missing]
        words = (word for code in given if code is not None for word in str(code).split(","))
        return [word.strip().lower().removesuffix(".0") for word in words]

    def refuse_unused(self, source: object, *, used: str | None = None) -> None:
        """An encoding or a sheet that the source has no use for shows that another was meant."""
        for option, kind in (("encoding", "a text file"), ("sheet", "a workbook")):
            if option != used and getattr(self, option) is not None:
                raise InputError(f"{source} is not {kind}, so --{option} does not go with it.")


@dataclass
class Table:
    frame: pl.DataFrame  # a column for each role, LINE, and number flags where cells have types
    wanted: Wanted
    source: str
    options: FileOptions
    has_lines: bool = False  # and not rows
    point_is_usual: bool = True
    notes: list[Text] = field(default_factory=list)
    missing: dict[str, int] = field(default_factory=dict)  # rows with no reward, by arm
    unrewarded: pl.DataFrame = field(default_factory=pl.DataFrame)  # those rows themselves
    percentages: set[str] = field(default_factory=set)  # the roles that were written with a %
    is_rate: bool = False  # whether the rewards, though not 0 or 1, average to a share
    other_arms: float = 0.0  # how many observations were left out for being of other arms
    has_events: bool = False  # whether some rows took their arm from their unit's exposure
    paired: bool = False  # whether units meet several arms, which are compared within them
    may_be_paired: bool = False  # whether it has a column for each arm, and nobody has said
    nameless_units: int = 0
    time_columns: list[str] = field(default_factory=list)  # that date its exposures and events
    unclear_time: str = ""  # the question to ask, if those are needed
    unanswered: list[str] = field(default_factory=list)  # outcomes that may mean a missing value
    doubtful: pl.DataFrame = field(default_factory=pl.DataFrame)  # rows left out as likely totals

    def with_rows(self, frame: pl.DataFrame) -> Table:
        """A table that can change apart from this one."""
        return replace(self, frame=frame, notes=list(self.notes), wanted=Wanted(self.wanted))

    def with_options(self, **changes: Any) -> Table:
        return replace(self.with_rows(self.frame), options=replace(self.options, **changes))

    @property
    def series(self) -> list[str]:
        """The roles that tell one arm's rows, in one test and segment, from the others."""
        return [role for role in ("arm", "group", "by") if role in self.wanted]

    def categories(self, role: str) -> list[str]:
        """Of a column of labels."""
        return list(cast("pl.Enum", self.frame[role].dtype).categories)

    def place(self, line: object) -> Text:
        return Text("line {n}", n=str(line)) if self.has_lines else Text("row {n}", n=str(line))

    def title(self, role: str) -> str:
        return quoted(self.wanted[role])

    def fault(self, where: pl.Expr, role: str, trouble: str) -> InputError:
        """The error for the first row that meets a condition."""
        row = self.frame.filter(where).row(0, named=True)
        value = f"{row[role]:.15g}" if isinstance(row[role], float) else str(row[role] or "")
        return InputError(
            f"{row.get(FILE, self.source)}, {'line' if self.has_lines else 'row'} {row[LINE]}: "
            f"{quoted(value[:80])} in column {quoted(self.wanted[role])} {trouble}."
        )

    def require(self, holds: pl.Expr, role: str, trouble: str) -> None:
        if not self.frame.select(holds.all()).item():
            raise self.fault(~holds, role, trouble)

    def drop(self, where: pl.Expr, reason: Text) -> None:
        """Leave out some rows, and say so."""
        rows = self.frame.select(where).to_series().fill_null(False)
        if rows.any():
            self.note_rows(rows, reason)
            self.frame = self.frame.filter(~rows)

    def note_rows(self, rows: pl.Series, reason: Text) -> None:
        """Say that some rows are left out."""
        if (lines := self.frame[LINE].filter(rows)).is_empty():
            return
        if FILE not in self.frame and lines.is_sorted():  # a wide row became one for each arm
            lines = lines.unique(maintain_order=True)
        first = ", ".join(map(str, lines.head(LISTED_LINES))) + ", ..." * (
            len(lines) > LISTED_LINES
        )
        if FILE in self.frame and (files := self.frame[FILE].filter(rows)).n_unique() == 1:
            first += f"; {printable(files[0])}"
        if len(lines) == 1:
            self.notes.append(
                Text("Left out 1 row {why} ({at}).", why=reason, at=self.place(first))
            )
        else:
            at = Text("lines {n}", n=first) if self.has_lines else Text("rows {n}", n=first)
            note = Text("Left out {n:,} rows {why} ({at}).", n=len(lines), why=reason, at=at)
            self.notes.append(note)

    def parse_numbers(
        self, role: str, *, counts: bool = False, fractions: bool = False, reaches: float = 0
    ) -> None:
        """`reaches` is a value that the largest count is known to reach."""
        column = self.frame[role]
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            values = column if column.dtype == pl.Float64 else column.rechunk().cast(pl.Float64)
            if column.dtype.is_float() and math.isnan(values.sum()):
                values = values.fill_nan(None)
        else:
            self.to_text(role)
            if self.frame[role].head(1000).str.contains("%", literal=True).any():
                self.percentages.add(role)
                counts, fractions = False, True
            cells = pl.col(role)
            stored = pl.col(flag) if (flag := number_flag(role)) in self.frame else pl.lit(False)
            numbers = pl.when(stored).then(cells).cast(pl.Float64, strict=False)
            written = pl.when(numbers.is_null()).then(cells)
            parsed = parse_numbers(
                self.frame.select(written).to_series(),
                self.options.decimal,
                point_is_usual=self.point_is_usual or fractions,
                counts=counts,
                reaches=reaches,
                complain=lambda cell, trouble: self.fault(written == cell, role, trouble),
            )
            values = self.frame.select(numbers.fill_null(parsed)).to_series()
        self.put(role, values)
        if not self.within(role, -LARGEST, LARGEST):
            self.require(pl.col(role).abs() <= LARGEST, role, "is infinite or too large")

    def put(self, role: str, values: pl.Series) -> None:
        """This is many times quicker than `with_columns` on a small table."""
        others = (each for each in self.frame.get_columns() if each.name != role)
        self.frame = pl.DataFrame([*others, values.alias(role)])

    def within(self, role: str, low: float, high: float) -> bool:
        ends: Any = self.frame[role].min(), self.frame[role].max()
        return ends[0] is None or bool(low <= ends[0] <= ends[1] <= high)

    def parse_labels(self, role: str) -> None:
        """Into an Enum in natural order, null where empty. 007 and 7 stay apart."""
        if not (coded := self.frame[role].dtype == pl.Enum):
            self.to_text(role)
        labels = self.frame[role]
        spellings = labels.dtype.categories if coded else labels.unique().drop_nulls()  # type: ignore[attr-defined]
        tidy = {text: _tidied(text) for text in spellings}
        kind = pl.Enum(sorted({*tidy.values()} - {""}, key=_natural))
        if any(text != name for text, name in tidy.items()):
            labels = labels.cast(pl.String).replace(tidy)
        self.put(role, labels if labels.dtype == kind else labels.cast(kind, strict=False))

    def labels(self, role: str) -> tuple[np.ndarray, list[str]]:
        """Each row's code, and the names of the codes. Only names that are still used count."""
        codes = self.frame[role].to_physical().to_numpy()
        names = self.categories(role)
        if not (used := np.bincount(codes[:10_000], minlength=len(names)) > 0).all():
            used = np.bincount(codes, minlength=len(names)) > 0
        return codes if used.all() else (used.cumsum() - 1)[codes], list(compress(names, used))

    def to_text(self, role: str) -> None:
        column = self.frame[role]
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(f"{self.source}: column {self.wanted[role]!r} holds {column.dtype}.")
        text = column.cast(pl.String)
        if column.dtype.is_float():
            text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        self.put(role, text)


def roles_of(wanted: Mapping[str, Any], *kinds: str) -> list[str]:
    """Those such as "covariate 1" and "covariate 2"."""
    return [role for role in wanted if role.partition(" ")[0] in kinds]


def metric_roles(wanted: Mapping[str, str]) -> list[str]:
    return roles_of(wanted, "reward", "guardrail")


def _tidied(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip(PADDING).replace("\u00a0", " ")
    return re.sub(f"^'({FORMULA_START})", r"\1", name)


def _natural(name: str) -> tuple[list[Any], str]:
    parts = re.split("([0-9]{1,30})", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name
