"""An argument parser that drops no option, and takes -1,0,1 for a value."""

import argparse
import re
from collections.abc import Iterable
from typing import Any

NEGATIVE = re.compile(r"-\.?\d")


class StoreOnce(argparse.Action):
    """Refuses a second value, which argparse would put in place of the first."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        given = vars(namespace).setdefault("given", set())
        if self.dest in given:
            raise argparse.ArgumentError(self, "was given more than once; give it once")
        given.add(self.dest)
        setattr(namespace, self.dest, values)


class CommandParser(argparse.ArgumentParser):
    """Reads `padded` arguments. Its rules are the defaults, so no option has to ask for them."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for action in (None, "store"):
            self.register("action", action, StoreOnce)
        self.register("type", None, _unpadded)


def padded(arguments: Iterable[str]) -> list[str]:
    """argparse takes -1,0,1 for an option, unless a space comes first. Numbers ignore the space."""
    return [f" {text}" if NEGATIVE.match(text) else text for text in arguments]


def _unpadded(text: str) -> str:
    return text.removeprefix(" ") if NEGATIVE.match(text, 1) else text
