"""Answers as sentences and tables, for a terminal, a notebook or a page."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table

from brazo.presentation.language import Translator
from brazo.presentation.rendering import render
from brazo.presentation.text import printable

UNBOUNDED_WIDTH = 200


class Grid(NamedTuple):
    """A table whose first `words` columns hold words, and the rest figures."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    words: int = 1

    @classmethod
    def of(cls, columns: Mapping[Any, Sequence[str]], caption: str = "", words: int = 1) -> Grid:
        """From cells by heading. A column with no cells is left out."""
        kept = {heading: cells for heading, cells in columns.items() if cells}
        return cls(list(kept), list(zip(*kept.values(), strict=True)), caption, words)


class Document(list[str | Grid]):
    def write(self, file: IO[str], lang: str = "en") -> None:
        say = Translator(lang)
        width = None if file.isatty() else UNBOUNDED_WIDTH
        console = Console(
            file=file, width=width, markup=False, emoji=False, highlight=False, force_jupyter=False
        )
        for position, part in enumerate(self):
            if position and (isinstance(part, Grid) or isinstance(self[position - 1], Grid)):
                console.print()
            if isinstance(part, Grid):
                console.print(_table(part, say))
            if text := part.caption if isinstance(part, Grid) else part:
                console.print(printable(say(text)), soft_wrap=not file.isatty())

    def plain(self) -> str:
        self.write(buffer := io.StringIO())
        return buffer.getvalue().rstrip()

    def html(self) -> str:
        return render("fragment.html", parts=self)


def finite(value: float) -> float | None:
    """JSON has no NaN or infinity."""
    return float(value) if math.isfinite(value) else None


def plain(record: Any) -> dict[str, Any]:
    """A dataclass of numbers and text, ready for JSON."""
    return {key: finite(v) if isinstance(v, float) else v for key, v in vars(record).items()}


def _table(grid: Grid, say: Translator) -> Any:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, heading in enumerate(grid.headings):
        table.add_column(
            printable(say(heading)),
            justify="right" if position >= grid.words else "left",
            overflow="fold",
        )
    for row in grid.rows:
        table.add_row(*(printable(say(cell)) for cell in row))
    return table
