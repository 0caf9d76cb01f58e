"""Fills an HTML template, with every value escaped."""

import functools
from typing import Any

lazy import jinja2

from brazo.presentation.language import Translator
from brazo.presentation.text import printable

SHARED = "brazo.presentation"


@functools.cache
def _environment(lang: str, package: str) -> Any:
    say = Translator(lang)
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, SHARED)])
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["say"] = lambda text: printable(say(text))
    environment.globals["zip"] = zip
    return environment


def render(template: str, lang: str = "en", /, package: str = SHARED, **values: object) -> str:
    """The template may be `package`'s own, and use the shared ones."""
    found = _environment(lang, package).get_template(template)
    return str(found.render(lang=lang, **values).lstrip())
