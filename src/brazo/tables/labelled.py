"""Stata, SPSS and SAS files, whose codes have labels and may be declared missing."""

from dataclasses import replace
from io import BytesIO

import polars as pl

from brazo._base.errors import InputError, needs_extra
from brazo._base.memory import require_memory
from brazo.tables.header import locate
from brazo.tables.numerals import TRUTHS
from brazo.tables.records import select
from brazo.tables.table import Table

READERS = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".xpt": "xport", ".sas7bdat": "sas7bdat"}
NAMED = ("arm", "group", "by", "factor")
BYTES_PER_CELL = 64


def read_labelled(contents: bytes, suffix: str, table: Table) -> pl.DataFrame:
    with needs_extra("stats"):
        import pyreadstat
    read, options = getattr(pyreadstat, f"read_{READERS[suffix]}"), table.options
    settings = {"output_format": "polars", "encoding": options.encoding}
    try:
        _, about = read(BytesIO(contents), metadataonly=True, **settings)
        used = {
            about.column_names[k]
            for k in locate(about.column_names, table.wanted, table.source).values()
        }
        require_memory(BYTES_PER_CELL * len(used) * (about.number_rows or 0), "Save it as Parquet")
        # Unless it is asked to keep them, pyreadstat makes declared missing codes null.
        stored, _ = read(BytesIO(contents), usecols=list(used), **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{table.source} cannot be read as a {suffix} file: {error}") from None
    frame = select(stored.lazy(), table.wanted, table.source)
    for role, position in locate(about.column_names, table.wanted, table.source).items():
        labels = about.variable_value_labels.get(about.column_names[position], {})
        labels = {str(code).removesuffix(".0"): label for code, label in labels.items()}
        codes = frame[role].cast(pl.String).str.strip_suffix(".0")
        if _labels_count(role, codes, labels, options.event):
            frame = frame.with_columns(codes.replace(labels))
    # These formats have no blanks that could mean zero.
    table.options = replace(options, blank=options.blank or "missing")
    return frame


def _labels_count(role: str, codes: pl.Series, labels: dict[str, str], event: str | None) -> bool:
    """A scale from 1, "never", to 5, "always", keeps its numbers. An arm takes its name."""
    kind, seen = role.partition(" ")[0], codes.drop_nulls().unique()
    said = {labels.get(code, code).strip().lower() for code in seen}
    if kind in NAMED:
        return bool(labels)
    if kind == "covariate":
        return bool(labels) and all(code in labels for code in seen)
    if role == "reward" and event is not None:
        return str(event).strip().lower() in said
    return kind in ("reward", "guardrail") and len(said & TRUTHS.keys()) > 1
