"""The frame of every report: an answer, notes, sections, and how to reproduce it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from brazo._base.errors import InputError
from brazo._base.version import __version__
from brazo.presentation.document import Grid
from brazo.presentation.rendering import render
from brazo.presentation.text import Text
lazy from brazo.presentation.canvas import Chart


class Picture(NamedTuple):
    title: str
    caption: str
    chart: Chart


Part = str | Grid | Picture


@dataclass
class Page:
    title: str
    answer: str
    notes: Sequence[str]
    sections: Sequence[tuple[str, Sequence[Part]]]
    command: str
    seed: int | None = None

    def save(self, path: str | os.PathLike[str], lang: str = "en") -> None:
        stamp = Text("Brazo {version}.", version=__version__)
        if self.seed is not None:
            stamp = Text("Brazo {version}, seed {seed}.", version=__version__, seed=self.seed)
        html = render("page.html", lang, page=self, stamp=stamp, reproduce=Text("Reproduce this"))
        try:
            Path(path).write_text(html, encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
