"""Sentences and numbers in the reader's language."""

import functools
import string
import tomllib
from importlib import resources
from typing import Any

from brazo._base.errors import InputError, choices
from brazo.presentation.text import Numeral, Text

LANGUAGES = ("en", "es")
_SPANISH_MARKS = str.maketrans({".": ",", ",": "\N{NARROW NO-BREAK SPACE}"})


@functools.cache
def catalogue(lang: str) -> dict[str, str]:
    return tomllib.loads(
        (resources.files("brazo.presentation") / "locales" / f"{lang}.toml").read_text("utf-8")
    )


class Translator(string.Formatter):
    """Call it on a `Text` or a `Numeral`. Any other string is a user's own, and stays as it is."""

    def __init__(self, lang: str = "en") -> None:
        if lang not in LANGUAGES:
            raise InputError(
                f"There is no language {lang!r}. There are: {choices(lang, LANGUAGES)}"
            )
        self.lang = lang

    def __call__(self, text: str) -> str:
        if self.lang != "en" and isinstance(text, Text):
            return self.format(
                catalogue(self.lang).get(text.template, text.template), **text.values
            )
        if self.lang != "en" and isinstance(text, Numeral):
            return text.translate(_SPANISH_MARKS)
        return str(text)

    def format_field(self, value: Any, format_spec: str) -> str:
        return self(value if isinstance(value, str) else Numeral(format(value, format_spec)))
