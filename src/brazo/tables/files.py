"""Tells what kind of source it is, unpacks it, and hands it to that kind's reader."""

import bz2
import codecs
import gzip
import lzma
import mmap
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl
lazy from bs4.dammit import UnicodeDammit

from brazo._base.errors import InputError
from brazo._base.memory import require_memory
from brazo.presentation.text import Text, listed
from brazo.tables.delimited import LARGE_BYTES, read_delimited
from brazo.tables.header import Wanted
from brazo.tables.labelled import READERS, read_labelled
from brazo.tables.records import read_columns, read_json, select
from brazo.tables.table import FileOptions, Table
from brazo.tables.workbook import read_workbook

ZIP, OLD_WORKBOOK, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
COMPRESSED: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
JSON = re.compile(rb'\s*(\[\s*)?\{\s*"')
NO_TABLE = re.compile(rb"(?i)\s*(%PDF|<\?xml|<!doctype|<html|<table|\{\\rtf)|.*(\n\x1a\n)?[\0-\6]")
PART_BYTES, COPIES = 2**24, 3  # a text is in memory as bytes, decoded, and as columns
SMALLER = "Use totals for each arm, or Parquet"


def read_table(source: Any, wanted: Wanted, options: FileOptions) -> Table:
    """`source` is a path, a pandas or Polars frame, or a dict of columns."""
    if not isinstance(source, str | os.PathLike):
        options.refuse_unused("The table")
        return Table(read_columns(source, wanted), wanted, "The table", options)
    path = Path(source).expanduser()
    table = Table(pl.DataFrame(), wanted, str(path), options)
    try:
        with path.open("rb") as file:
            if file.peek(4).startswith(PARQUET) and path.is_file():
                _read_parquet(table, path)
                return table
            require_memory(COPIES * (size := path.stat().st_size), SMALLER)
            if size >= LARGE_BYTES and _can_stay_in_place(path, options):
                text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                _read_csv(table, text, path)
            else:
                _read_contents(table, *_unpacked(path, _whole(file, size)))
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError) as error:
        raise InputError(f"Cannot unpack {source}: {error!s:.200}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read {source}: {error}") from None
    return table


def _can_stay_in_place(path: Path, options: FileOptions) -> bool:
    """Copying a CSV into memory takes longer than parsing it, and one in UTF-8 needs no copy."""
    if path.suffix.lower() not in (".csv", ".tsv") or options.encoding or options.sheet:
        return False
    with path.open("rb") as file, suppress(UnicodeError):
        if not (JSON.match(file.peek()) or NO_TABLE.match(file.peek()[:500])):
            return all(codecs.iterdecode(iter(partial(file.read, 2**17), b""), "utf-8"))
    return False


def _whole(stream: IO[bytes], known_size: int = 0) -> bytes:
    """An archive's own word for its size may be false, so it is counted as it expands."""
    parts = [stream.read(known_size)]
    while part := stream.read(PART_BYTES):
        parts.append(part)
        require_memory(COPIES * sum(map(len, parts)), SMALLER)
    return b"".join(parts)


def _unpacked(path: Path, contents: bytes) -> tuple[str, bytes]:
    """The suffix and the contents of the file itself or, in an archive, of its one member."""
    for mark, opener in COMPRESSED.items():
        if contents.startswith(mark):
            return PurePath(path.stem).suffix, _whole(opener(BytesIO(contents)))
    if not contents.startswith(ZIP):
        return path.suffix, contents
    with zipfile.ZipFile(BytesIO(contents)) as archive:
        if WORKBOOK_PARTS.intersection(archive.namelist()):
            return path.suffix, contents
        # Folders, the hidden files that macOS adds and a read-me are no tables.
        ignored = re.compile(r"(?i)/$|(^|/)(\.|__MACOSX|readme|licen[cs]e)")
        names = [name for name in archive.namelist() if not ignored.search(name)]
        if len(names) != 1:
            held = listed(names) if names else "no table"
            raise InputError(f"{path} holds {held}. Unpack it, and name the files to read.")
        return PurePath(names[0]).suffix, _whole(archive.open(names[0]))


def _read_contents(table: Table, suffix: str, contents: bytes) -> None:
    options, wanted, source = table.options, table.wanted, table.source
    if contents.startswith(PARQUET):
        _read_parquet(table, contents)
    elif contents.startswith((ZIP, OLD_WORKBOOK)):
        options.refuse_unused(source, used="sheet")
        table.frame = read_workbook(contents, wanted, options.sheet, source)
    elif suffix.lower() in READERS:
        options.refuse_unused(source, used="encoding")
        table.frame = read_labelled(contents, suffix.lower(), table)
    else:
        options.refuse_unused(source, used="encoding")
        text = _in_utf_8(contents, table)
        if suffix.lower() in (".jsonl", ".ndjson", ".json") or JSON.match(text):
            table.frame, table.has_lines = read_json(text, wanted, source)
        else:
            _read_csv(table, text)


def _read_csv(table: Table, text: bytes | mmap.mmap, path: Path | None = None) -> None:
    table.frame, separator = read_delimited(text, path, table.wanted, table.source)
    table.has_lines, table.point_is_usual = True, separator == ","


def _read_parquet(table: Table, source: Path | bytes) -> None:
    table.options.refuse_unused(table.source)
    scan = pl.scan_parquet(source, glob=False)
    rows = scan.select(pl.len()).collect().item()
    require_memory(32 * len(table.wanted) * rows, "Use fewer rows")
    table.frame = select(scan, table.wanted, table.source, rows)


def _in_utf_8(contents: bytes, table: Table) -> bytes:
    if given := table.options.encoding:
        try:
            return contents.decode(given).encode().removeprefix(codecs.BOM_UTF8)
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{table.source} cannot be decoded ({error}). Give its --encoding."
            ) from None
    if not contents:
        return contents
    # It goes by a byte order mark, and else takes the first of these that fits.
    decoded = UnicodeDammit(contents, user_encodings=["utf-8", "cp1252"])
    encoding, text = decoded.original_encoding or "", decoded.unicode_markup or ""
    if not encoding.startswith(("utf", "cp1252")) or NO_TABLE.match(text[:500].encode()):
        raise InputError(
            f"{table.source} is not a kind of file that Brazo reads. It reads CSV, JSON, Parquet, "
            "spreadsheets, and Stata, SPSS and SAS files, also in a zip or gzip. If it is text, "
            "give its --encoding."
        )
    if encoding == "cp1252":
        table.notes.append(Text("Read as Windows-1252; if names look wrong, give --encoding."))
    return decoded.markup if encoding == "utf-8" else text.encode()
