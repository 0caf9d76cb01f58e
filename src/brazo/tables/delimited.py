"""CSV and its relatives, with any common separator. Polars parses every row."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from mmap import mmap
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.tables.dates import iso_format
from brazo.tables.header import LINE, SEARCHED_ROWS, Wanted, likeliest_header, locate

SEPARATORS = ",;\t|"
LARGE_BYTES = 2**19  # from here on, it pays to parse numbers and arms as they are read
SAMPLE_BYTES, TOP_BYTES, MOST_COLUMNS = 2**17, 2**21, 20_000
OVERFLOW = "overflow"
# A cell with a quote in it: either properly quoted, perhaps among spaces, or not.
QUOTED_CELL = r'(?m)(?<![^{0}\n]) *+(?:("(?:[^"]|"")*+") *(?=[{0}]|\r?$)|([^{0}\n"]*+"[^{0}\r\n]*))'


@dataclass
class Delimited:
    text: bytes | mmap  # in UTF-8
    separator: str
    width: int  # the most cells that are read from a row
    above: int = 0  # the lines before the first row
    path: Path | None = None  # a file with that very text

    def scan(self, types: dict[int, Any]) -> pl.LazyFrame:
        return pl.scan_csv(
            self.path or cast("bytes", self.text),
            glob=False,
            has_header=False,
            separator=self.separator,
            skip_lines=self.above,
            schema={str(i): types.get(i, pl.String) for i in range(self.width)},
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )

    def mend_quotes(self, source: str | None) -> None:
        """Polars takes only standard quoting. With no `source`, a broken quote is plain text."""

        def mended(cell: re.Match[bytes]) -> bytes:
            if cell[1]:
                return cell[1]
            if source and cell[2].startswith(b'"'):
                line = self.text[: cell.start()].count(b"\n") + 1
                if line > self.above:
                    raise InputError(f"{source}, line {line}: a quote is misplaced or unclosed.")
            return b'"' + cell[2].replace(b'"', b'""') + b'"'

        self.text = re.sub(QUOTED_CELL.format(self.separator).encode(), mended, self.text)
        self.path = None


def read_delimited(
    text: bytes | mmap, path: Path | None, wanted: Wanted, source: str
) -> tuple[pl.DataFrame, str]:
    """The wanted columns, and the separator."""
    if text.find(b"\n") < 0:
        text, path = text[:].replace(b"\r", b"\n"), None
    top = b"\n".join(text[:TOP_BYTES].split(b"\n", SEARCHED_ROWS)[:SEARCHED_ROWS])
    top = top.decode("utf-8-sig", "ignore").encode()  # the cut may have split a character
    tops = {s: _top_rows(top, s, source) for s in SEPARATORS if s == "," or s.encode() in top}
    headers = {s: likeliest_header(rows, wanted) for s, rows in tops.items()}
    separator = max(headers, key=lambda s: headers[s].rank())
    position, names, _ = headers[separator]
    positions = locate(names, wanted, source, cells=len(text) // 8)
    above = sum(1 + "".join(row).count("\n") for row in tops[separator][: position + 1])
    # Empty names at the end are cells of the header only if its line has their separators.
    named = max(k for k, name in enumerate(names) if name.strip()) + 1
    width = max(named, min(top.split(b"\n")[above - 1].count(separator.encode()) + 1, len(names)))
    body = Delimited(text, separator, len(names) + 1, above, path)
    columns = {role: pl.nth(i) for role, i in positions.items()}
    columns |= {f"{OVERFLOW} {i}": pl.nth(i) for i in range(width, body.width)}
    frame = _rows(body, columns, *_likely_types(body, wanted, positions), source)
    beyond = [name for name in columns if name.startswith(OVERFLOW)]
    filled = [name for name in beyond if frame[name].null_count() < frame.height]
    if filled and len(lines := frame.filter(~_blank(pl.col(filled)))[LINE]):
        raise InputError(
            f"{source}, line {lines[0]}: there are more cells than the "
            f"header's {width}. Put quotes around any value that contains {separator!r}."
        )
    return _without_blank_rows(frame.drop(beyond), body), separator


def _top_rows(top: bytes, separator: str, source: str) -> list[list[str]]:
    width = max(line.count(separator.encode()) for line in top.split(b"\n")) + 1
    if width > MOST_COLUMNS:
        raise InputError(f"{source} has over {MOST_COLUMNS:,} columns.")
    part = Delimited(top, separator, 2 * width if b'"' in top else width)
    part.mend_quotes(None)
    return [[cell or "" for cell in row] for row in part.scan({}).collect().iter_rows()]


def _likely_types(
    body: Delimited, wanted: Wanted, positions: dict[str, int]
) -> tuple[dict[int, Any], dict[str, pl.Expr]]:
    """The columns' types, and how to read any times. Typed parsing is twice as fast, and a later
    cell that does not fit makes that read fail.
    """
    types, times = dict[int, Any](), dict[str, pl.Expr]()
    if len(body.text) < LARGE_BYTES:
        return types, times
    with suppress(pl.exceptions.PolarsError):
        start = body.text[: body.text.rfind(b"\n", 0, SAMPLE_BYTES) + 1]
        sample = replace(body, text=start, path=None).scan({}).collect()
        types[body.width - 1] = pl.Boolean  # it should be empty, and this takes the least room
        for role, position in positions.items():
            cells, is_plain = sample[:, position].drop_nulls(), role.startswith(wanted.plain)
            if [*positions.values()].count(position) > 1:
                continue
            if role == "arm":
                types[position] = pl.Enum(cells.unique().sort())
            elif role == "unit" and cells.str.contains(r"^(0|[1-9]\d{0,17})$").all():
                types[position] = pl.Int64
            elif is_plain and role in ("time", "moment"):
                if form := iso_format(cells):
                    times[role] = pl.nth(position).str.to_datetime(form, cache=False)
            elif is_plain and body.separator == ",":
                numbers = cells.cast(pl.Float64, strict=False)
                kind = pl.Int8 if {*cells} == {"0", "1"} else pl.Float64
                types[position] = pl.String if numbers.has_nulls() else kind
    return types, times


def _rows(
    body: Delimited,
    columns: dict[str, pl.Expr],
    types: dict[int, Any],
    times: dict[str, pl.Expr],
    source: str,
) -> pl.DataFrame:
    """With the line on which each starts."""
    text, first = body.text, body.above + 1
    quoted = text.find(b'"') >= 0
    if not (quoted and any(text.find(s + b' "') >= 0 for s in (body.separator.encode(), b"\n"))):
        attempts = [(types, columns | times)] * bool(types or times) + [({}, columns)]
        for schema, selected in attempts:
            with suppress(pl.exceptions.PolarsError):
                frame = body.scan(schema).select(**selected).collect()
                if not quoted or frame.height == _lines(text) - body.above:
                    return frame.with_row_index(LINE, first)
                break
    body.mend_quotes(source)
    spans = 1 + pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    return body.scan({}).select((first + spans.cum_sum() - spans).alias(LINE), **columns).collect()


def _lines(text: bytes | mmap) -> int:
    ends = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return int(ends) + (text[-1:] != b"\n")


def _without_blank_rows(frame: pl.DataFrame, body: Delimited) -> pl.DataFrame:
    full = any(not (each.dtype == pl.String or each.has_nulls()) for each in frame.drop(LINE))
    if full or frame.width == 1 or not frame.select(_blank(pl.exclude(LINE)).any()).item():
        return frame
    blank = body.scan({}).select(_blank(pl.all())).collect(engine="streaming")
    return frame.filter(~blank.to_series())


def _blank(cells: pl.Expr) -> pl.Expr:
    return pl.all_horizontal(cells.is_null() | (cells.cast(pl.String).str.strip_chars() == ""))
