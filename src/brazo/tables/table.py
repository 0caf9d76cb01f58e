"""A few named columns from any source, with the line that each row came from."""

import math
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from brazo._base.checks import LARGEST
from brazo._base.errors import InputError
from brazo._base.memory import require_memory
from brazo.presentation.text import Text, quoted
from brazo.tables.cells import number_flag
from brazo.tables.delimited import detect_encoding, read_delimited
from brazo.tables.header import LINE, Wanted
from brazo.tables.numerals import parse_numbers
from brazo.tables.records import read_columns, read_json_lines, select
from brazo.tables.workbook import read_workbook

PADDING = " \t\r\n\0\u00a0\u200b\ufeff"
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
LISTED_LINES = 5
FILE = "file"  # the column that says which of several files a row is from
CHOICES = {"decimal": ".,", "blank": ("zero", "missing"), "combine": ("total", "rate", "mean")}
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

    def __post_init__(self) -> None:
        for name, known in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *known):
                raise InputError(f"{name} must be {' or '.join(known)} and not {value!r:.40}.")
        for name in ("arms", "columns"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} must be a list of names, and not one text.")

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
    has_lines: bool  # and not rows
    decimal: str | None = None
    point_is_usual: bool = True
    notes: list[Text] = field(default_factory=list)
    missing: dict[str, int] = field(default_factory=dict)  # rows with no reward, by arm
    unrewarded: pl.DataFrame = field(default_factory=pl.DataFrame)  # those rows themselves
    percentages: set[str] = field(default_factory=set)  # the roles that were written with a %
    is_rate: bool = False  # whether the rewards, though not 0 or 1, average to a share
    other_arms: float = 0.0  # how many observations were left out for being of other arms

    def with_rows(self, frame: pl.DataFrame) -> Table:
        """A table that can change apart from this one."""
        return replace(self, frame=frame, notes=list(self.notes), wanted=Wanted(self.wanted))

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
        lines = self.frame.select(pl.col(LINE).filter(where)).to_series()
        if lines.is_empty():
            return
        self.frame = self.frame.filter(~where)
        first = ", ".join(map(str, lines.head(LISTED_LINES))) + ", ..." * (
            len(lines) > LISTED_LINES
        )
        if len(lines) == 1:
            self.notes.append(
                Text("Left out 1 row {why} ({at}).", why=reason, at=self.place(first))
            )
        else:
            at = Text("lines {n}", n=first) if self.has_lines else Text("rows {n}", n=first)
            note = Text("Left out {n:,} rows {why} ({at}).", n=len(lines), why=reason, at=at)
            self.notes.append(note)

    def parse_numbers(self, role: str, *, counts: bool = False, fractions: bool = False) -> None:
        column = self.frame[role]
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            values = column if column.dtype == pl.Float64 else column.cast(pl.Float64)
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
                self.decimal,
                point_is_usual=self.point_is_usual or fractions,
                counts=counts,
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
        names = self.frame[role].dtype.categories  # type: ignore[attr-defined]
        if not (used := np.bincount(codes[:10_000], minlength=len(names)) > 0).all():
            used = np.bincount(codes, minlength=len(names)) > 0
        return codes if used.all() else (used.cumsum() - 1)[codes], list(
            compress(names.to_list(), used)
        )

    def to_text(self, role: str) -> None:
        column = self.frame[role]
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(f"{self.source}: column {self.wanted[role]!r} holds {column.dtype}.")
        text = column.cast(pl.String)
        if column.dtype.is_float():
            text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        self.put(role, text)


def _tidied(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip(PADDING).replace("\u00a0", " ")
    return re.sub(f"^'({FORMULA_START})", r"\1", name)


def _natural(name: str) -> tuple[list[Any], str]:
    parts = re.split("([0-9]{1,30})", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def read_table(source: Any, wanted: Wanted, options: FileOptions) -> Table:
    """`source` is a path, a pandas or Polars frame, or a dict of columns."""
    if not isinstance(source, str | os.PathLike):
        options.refuse_unused("The table")
        return Table(read_columns(source, wanted), wanted, "The table", False, options.decimal)
    try:
        with _seekable(Path(source).expanduser()) as path:
            return _read_file(path, wanted, options)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
    except UnicodeError as error:
        raise InputError(f"{source} cannot be decoded ({error}). Give its --encoding.") from None
    except LookupError:
        raise InputError(f"There is no encoding {options.encoding!r}.") from None
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read {source}: {error}") from None


@contextmanager
def _seekable(path: Path) -> Iterator[Path]:
    if not path.is_fifo():
        yield path
        return
    with tempfile.TemporaryDirectory() as folder, path.open("rb") as pipe:
        with Path(folder, path.name).open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield Path(folder, path.name)


def _read_file(path: Path, wanted: Wanted, options: FileOptions) -> Table:
    table = Table(pl.DataFrame(), wanted, str(path), False, options.decimal)
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"PAR1"):
        options.refuse_unused(path)
        scan = pl.scan_parquet(path, glob=False)
        require_memory(32 * len(wanted) * scan.select(pl.len()).collect().item(), "Use fewer rows")
        table.frame = select(scan, wanted, str(path))
    elif start.startswith(WORKBOOK_MARKS):
        options.refuse_unused(path, used="sheet")
        table.frame = read_workbook(path, wanted, options.sheet)
    elif start.startswith(b"\x1f\x8b"):
        raise InputError(f"{path} is compressed; unpack it first.")
    else:
        options.refuse_unused(path, used="encoding")
        require_memory(path.stat().st_size, "Use totals for each arm, or Parquet")
        encoding, table.has_lines = options.encoding or detect_encoding(path), True
        if encoding == "cp1252" and not options.encoding:
            table.notes.append(Text("Read as Windows-1252; if names look wrong, give --encoding."))
        if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or start.startswith(b'{"'):
            table.frame = read_json_lines(path, wanted, encoding)
        else:
            table.frame, separator = read_delimited(path, wanted, encoding)
            table.point_is_usual = separator == ","
    return table
