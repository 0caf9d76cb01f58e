"""Spreadsheets: xlsx, xls and ods."""

import zipfile
from collections.abc import Iterator
from datetime import timedelta
from io import BytesIO
from itertools import chain

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from brazo._base.errors import InputError, choices
from brazo._base.memory import require_memory
from brazo.tables.cells import Number, flagged
from brazo.tables.header import LINE, SEARCHED_ROWS, Wanted, likeliest_header, locate

BYTES_PER_CELL = 64
HOUR = timedelta(hours=1)


def read_workbook(contents: bytes, wanted: Wanted, sheet: str | None, path: str) -> pl.DataFrame:
    try:
        if zipfile.is_zipfile(BytesIO(contents)):
            with zipfile.ZipFile(BytesIO(contents)) as archive:
                require_memory(3 * sum(p.file_size for p in archive.infolist()), "Save it as CSV")
        with CalamineWorkbook.from_filelike(BytesIO(contents)) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(
                    f"{path} has no sheet {sheet!r}. It has: {choices(sheet, book.sheet_names)}"
                )
            names = book.sheet_names if sheet is None else [sheet]
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a spreadsheet: {error}") from None
    headers = {
        name: likeliest_header(_texts(page, 0, SEARCHED_ROWS), wanted)
        for name, page in sheets.items()
    }
    complete = [name for name, header in headers.items() if header.found == len(wanted)]
    if len(complete) > 1:
        raise InputError(f"{path}: sheets {complete} all have those columns. Choose a --sheet.")
    name = max(headers, key=lambda name: headers[name].rank())
    page, header = sheets[name], headers[name]
    cells = page.total_height * page.total_width
    positions = locate(header.cells, wanted, path, cells)
    require_memory(BYTES_PER_CELL * cells, "Save it as CSV")
    below = enumerate(_texts(page, header.position + 1), header.position + 2)
    rows = {line: row for line, row in below if "".join(row).strip()}
    columns = [flagged(role, [row[i] for row in rows.values()]) for role, i in positions.items()]
    return pl.DataFrame([pl.Series(LINE, list(rows), pl.Int64), *chain(*columns)])


def _texts(page: CalamineSheet, start: int, stop: int | None = None) -> Iterator[list[str]]:
    # Unless errors are preserved, a cell such as #DIV/0! arrives empty.
    for row in page.to_python(skip_empty_area=False, nrows=stop, preserve_errors=True)[start:]:
        yield list(map(_text, row))


def _text(cell: object) -> str:
    if isinstance(cell, float | int) and not isinstance(cell, bool):
        # Spreadsheets hold every number as a float, but show 7 and not 7.0.
        return Number(str(cell).removesuffix(".0"))
    if isinstance(cell, timedelta):
        # They show 26:00:00, which sorts after 23:00:00 as "1 day, 2:00:00" does not.
        return f"{cell // HOUR}{str(cell % HOUR).removeprefix('0')}"
    return cell.value if isinstance(cell, CellError) else str(cell)
