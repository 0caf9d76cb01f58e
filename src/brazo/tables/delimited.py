"""CSV and its relatives, with any common separator. Polars parses every row."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from brazo._base.errors import InputError
from brazo.tables.header import LINE, SEARCHED_ROWS, Wanted, likeliest_header, locate

SEPARATORS = ",;\t|"
LARGE_BYTES = 2**19  # from here on, it pays to parse numbers and arms as they are read
SAMPLE_ROWS, TOP_BYTES, MOST_COLUMNS = 2000, 2**21, 20_000
OVERFLOW = "overflow"
# A cell with a quote in it: either properly quoted, perhaps among spaces, or not.
QUOTED_CELL = r'(?m)(?<![^{0}\n]) *+(?:("(?:[^"]|"")*+") *(?=[{0}]|\r?$)|([^{0}\n"]*+"[^{0}\r\n]*))'


@dataclass
class Delimited:
    text: bytes  # in UTF-8
    separator: str
    width: int  # the most cells that are read from a row
    above: int = 0  # the lines before the first row

    def scan(self, types: dict[int, Any]) -> pl.LazyFrame:
        return pl.scan_csv(
            self.text,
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
                line = self.text.count(b"\n", 0, cell.start()) + 1
                if line > self.above:
                    raise InputError(f"{source}, line {line}: a quote is misplaced or unclosed.")
            return b'"' + cell[2].replace(b'"', b'""') + b'"'

        self.text = re.sub(QUOTED_CELL.format(self.separator).encode(), mended, self.text)


def read_delimited(text: bytes, wanted: Wanted, source: str) -> tuple[pl.DataFrame, str]:
    """The wanted columns, and the separator."""
    if b"\n" not in text:
        text = text.replace(b"\r", b"\n")
    top = b"\n".join(text[:TOP_BYTES].split(b"\n", SEARCHED_ROWS)[:SEARCHED_ROWS])
    top = top.decode(errors="ignore").encode()  # the cut may have split a character
    tops = {s: _top_rows(top, s, source) for s in SEPARATORS if s == "," or s.encode() in top}
    headers = {s: likeliest_header(rows, wanted) for s, rows in tops.items()}
    separator = max(headers, key=lambda s: headers[s].rank())
    position, names, _ = headers[separator]
    positions = locate(names, wanted, source, cells=len(text) // 8)
    above = sum(1 + "".join(row).count("\n") for row in tops[separator][: position + 1])
    # Empty names at the end are cells of the header only if its line has their separators.
    named = max(k for k, name in enumerate(names) if name.strip()) + 1
    width = max(named, min(top.split(b"\n")[above - 1].count(separator.encode()) + 1, len(names)))
    body = Delimited(text, separator, len(names) + 1, above)
    columns = {role: pl.nth(i) for role, i in positions.items()}
    columns[OVERFLOW] = ~_blank(pl.nth(range(width, body.width)))
    frame = _rows(body, columns, _likely_types(body, wanted, positions), source)
    if frame[OVERFLOW].any():
        raise InputError(
            f"{source}, line {frame.filter(OVERFLOW)[LINE][0]}: there are more cells than the "
            f"header's {width}. Put quotes around any value that contains {separator!r}."
        )
    return _without_blank_rows(frame.drop(OVERFLOW), body), separator


def _top_rows(top: bytes, separator: str, source: str) -> list[list[str]]:
    width = max(line.count(separator.encode()) for line in top.split(b"\n")) + 1
    if width > MOST_COLUMNS:
        raise InputError(f"{source} has over {MOST_COLUMNS:,} columns.")
    part = Delimited(top, separator, 2 * width if b'"' in top else width)
    part.mend_quotes(None)
    return [[cell or "" for cell in row] for row in part.scan({}).collect().iter_rows()]


def _likely_types(body: Delimited, wanted: Wanted, positions: dict[str, int]) -> dict[int, Any]:
    """Typed parsing is twice as fast. A later cell that does not fit makes that read fail."""
    types: dict[int, Any] = {}
    if len(body.text) < LARGE_BYTES or len({*positions.values()}) < len(positions):
        return types
    with suppress(pl.exceptions.PolarsError):
        sample = body.scan({}).head(SAMPLE_ROWS).collect()
        for role, position in positions.items():
            cells = sample[:, position].drop_nulls()
            if role == "arm":
                types[position] = pl.Enum(cells.unique().sort())
            elif role == "unit" and cells.str.contains(r"^(0|[1-9]\d{0,17})$").all():
                types[position] = pl.Int64
            elif body.separator == "," and role.startswith(wanted.plain):
                numbers = cells.cast(pl.Float64, strict=False)
                types[position] = pl.String if numbers.has_nulls() else pl.Float64
    return types


def _rows(
    body: Delimited, columns: dict[str, pl.Expr], types: dict[int, Any], source: str
) -> pl.DataFrame:
    """With the line on which each starts."""
    text, first = body.text, body.above + 1
    quoted = b'"' in text
    if not (quoted and any(s + b' "' in text for s in (body.separator.encode(), b"\n"))):
        for each in (types, {}) if types else ({},):
            with suppress(pl.exceptions.PolarsError):
                frame = body.scan(each).select(**columns).collect()
                if not quoted or frame.height == _lines(text) - body.above:
                    return frame.with_row_index(LINE, first)
                break
    body.mend_quotes(source)
    spans = 1 + pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    return body.scan({}).select((first + spans.cum_sum() - spans).alias(LINE), **columns).collect()


def _lines(text: bytes) -> int:
    ends = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return int(ends) + (not text.endswith(b"\n"))


def _without_blank_rows(frame: pl.DataFrame, body: Delimited) -> pl.DataFrame:
    full = any(not (each.dtype == pl.String or each.has_nulls()) for each in frame.drop(LINE))
    if full or frame.width == 1 or not frame.select(_blank(pl.exclude(LINE)).any()).item():
        return frame
    blank = body.scan({}).select(_blank(pl.all())).collect(engine="streaming")
    return frame.filter(~blank.to_series())


def _blank(cells: pl.Expr) -> pl.Expr:
    return pl.all_horizontal(cells.is_null() | (cells.cast(pl.String).str.strip_chars() == ""))
