"""CSV and its relatives, with any common separator."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.tables.header import LINE, Header, Rows, Wanted, collect, likeliest_header, locate

SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SAMPLE_BYTES = 2**23
LARGE_BYTES = 2**19  # from here on, Polars' parser repays the check that it can be trusted
LONGEST_CELL, SAMPLE_ROWS = 2**24, 2000


def detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES)
    if len(sample) == SAMPLE_BYTES and not sample.startswith((b"\xff\xfe", b"\xfe\xff")):
        sample = sample.rpartition(b"\n")[0]  # do not end inside a character
    readings = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1e9)
    for reading in sorted(readings, key=lambda reading: ENCODINGS.index(reading.encoding)):
        return reading.encoding
    raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Give its --encoding.")


def read_delimited(path: Path, wanted: Wanted, encoding: str) -> tuple[pl.DataFrame, str]:
    """The wanted columns as text, and the separator."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    utf_8 = codecs.lookup(encoding).name == "utf-8"
    with path.open(encoding="utf-8-sig" if utf_8 else encoding, newline="") as file:
        start = file.read(2**20)
        headers = {s: likeliest_header(_first_rows(start, s), wanted) for s in SEPARATORS}
        separator = max(headers, key=lambda s: headers[s].rank())
        header = headers[separator]
        positions = locate(header.cells, wanted, str(path))
        file.seek(0)
        rows = _rows(file, separator, header, path)
        header_line, _ = next(rows)
        frame = None
        if utf_8 and path.stat().st_size > LARGE_BYTES:
            read = partial(_read_fast, path, separator, header_line, _width(header), positions)
            sample = list(islice(_first_rows(start, separator), header.position + 1, SAMPLE_ROWS))
            if separator == "," and (types := _likely_types(wanted, positions, sample[:-1])):
                frame = read(types)
            frame = read({}) if frame is None else frame
        return collect(rows, positions) if frame is None else frame, separator


def _likely_types(wanted: Wanted, positions: dict[str, int], sample: list[Any]) -> dict[int, Any]:
    """Parsing numbers and arms as they are read is twice as fast. A misfit makes that read fail."""
    if not wanted.plain_numbers or len({*positions.values()}) < len(positions):
        return {}
    types: dict[int, Any] = {}
    for role, position in positions.items():
        cells = pl.Series([row[position] for row in sample if position < len(row)], dtype=pl.String)
        cells = cells.filter(cells != "")
        if role == "arm":
            types[position] = pl.Enum(cells.unique().sort())
        elif wanted.plain_numbers(role) and not cells.cast(pl.Float64, strict=False).has_nulls():
            types[position] = pl.Float64
    return types


def _reader(file: io.TextIOBase, separator: str, strict: bool) -> csv._reader:  # type: ignore[name-defined]
    return csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)


def _first_rows(text: str, separator: str) -> Iterator[Sequence[str]]:
    return _reader(io.StringIO(text, newline=""), separator, strict=False)  # type: ignore[no-any-return]


def _width(header: Header) -> int:
    return len(header.cells)


def _rows(file: io.TextIOBase, separator: str, header: Header, path: Path) -> Rows:
    """The header and the rows below it, each with the line on which it starts."""
    above = _reader(file, separator, strict=False)
    for _ in range(header.position + 1):
        next(above)
    yield above.line_num, header.cells
    reader, line, width = _reader(file, separator, strict=True), above.line_num + 1, _width(header)
    try:
        for cells in reader:
            if len(cells) > width and "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under a header of {width}. "
                    f"Put quotes around any value that contains {separator!r}."
                )
            yield line, cells
            line = above.line_num + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quote is misplaced or unclosed ({error})."
        ) from None


def _read_fast(
    path: Path,
    separator: str,
    header_line: int,
    width: int,
    positions: dict[str, int],
    types: dict[int, Any],
) -> pl.DataFrame | None:
    """The same result from Polars, or None unless every line is one regular row."""
    lines: Any = 0
    last = b"\n"
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, 2**19), b""):
            if b'"' in chunk and any(
                s + b' "' in last + chunk for s in (separator.encode(), b"\n")
            ):
                return None
            lines += np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))
            last = chunk[-2:]
    scan = pl.scan_csv(
        path,
        has_header=False,
        separator=separator,
        skip_lines=header_line,
        schema={str(i): types.get(i, pl.String) for i in range(width + 1)},
        missing_columns="insert",
        truncate_ragged_lines=True,
        glob=False,
    )
    columns = {role: pl.col(str(i)) for role, i in positions.items()}
    with suppress(pl.exceptions.PolarsError):
        frame = scan.select(pl.col(str(width)).is_not_null().alias("overflow"), **columns).collect()
        regular = 0 < frame.height == lines + (last[-1:] != b"\n") - header_line
        if regular and not frame["overflow"].any():
            frame = frame.drop("overflow").with_row_index(LINE, header_line + 1)
            full = any(
                not (each.dtype == pl.String or each.has_nulls()) for each in frame.drop(LINE)
            )
            if not full and frame.select(_blank(pl.exclude(LINE)).any()).item():
                blank = scan.select(_blank(pl.all())).collect(engine="streaming").to_series()
                frame = frame.filter(~blank)
            return frame
    return None


def _blank(cells: pl.Expr) -> pl.Expr:
    return pl.all_horizontal(cells.is_null() | (cells.cast(pl.String).str.strip_chars() == ""))
