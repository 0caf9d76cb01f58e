"""Fills an HTML template, with every value escaped."""

from brazo.presentation.language import Translator
from brazo.presentation.text import printable


def render(template: str, lang: str = "en", /, **values: object) -> str:
    import jinja2  # only pages need it

    say = Translator(lang)
    loader = jinja2.PackageLoader("brazo.presentation")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["say"] = lambda text: printable(say(text))
    return environment.get_template(template).render(lang=lang, **values).lstrip()
