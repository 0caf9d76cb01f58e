"""The base class of everything that a command returns."""

import os

from brazo.presentation.document import Document
from brazo.presentation.page import Page


class Answer:
    """What a command returns. It prints, shows itself in Jupyter, and may make a report."""

    def describe(self) -> Document:
        raise NotImplementedError

    def page(self, lang: str, command: str | None) -> Page:
        raise NotImplementedError

    def report(
        self, path: str | os.PathLike[str], lang: str = "en", *, command: str | None = None
    ) -> None:
        """Write one self-contained HTML page. `command` replaces the code that reproduces it."""
        self.page(lang, command).save(path, lang)

    def __repr__(self) -> str:
        return self.describe().plain()

    def _repr_html_(self) -> str:
        return self.describe().html()
