"""Sentences and tables, laid out for a terminal."""

import io
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

from brazo.text import printable

UNBOUNDED_WIDTH = 200


class Grid(NamedTuple):
    """A table whose first column holds names, and the rest figures."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


class Document(list[str | Grid]):
    def write(self, file: IO[str]) -> None:
        from rich.console import Console

        width = None if file.isatty() else UNBOUNDED_WIDTH
        console = Console(
            file=file, width=width, markup=False, emoji=False, highlight=False, force_jupyter=False
        )
        for position, part in enumerate(self):
            if position and (isinstance(part, Grid) or isinstance(self[position - 1], Grid)):
                console.print()
            if isinstance(part, Grid):
                console.print(_table(part))
            if text := part.caption if isinstance(part, Grid) else part:
                console.print(printable(text), soft_wrap=not file.isatty())

    def plain(self) -> str:
        self.write(buffer := io.StringIO())
        return buffer.getvalue().rstrip()


def _table(grid: Grid) -> Any:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, heading in enumerate(grid.headings):
        table.add_column(heading, justify="right" if position else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*map(printable, row))
    return table
