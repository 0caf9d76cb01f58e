"""Recognises a score of the form arm[0] + arm[1] * now, such as UCB1's, by trying symbols."""

from contextlib import suppress
from typing import Any

from brazo.compiler.reach import reached, values_in
from brazo.engine.players.base import ANY_NOW
from brazo.engine.tallies import ANY_ARM
from brazo.engine.views import Peers


class Term:
    """Records sums and products. Any other use of it is an error."""

    __bool__ = __eq__ = None  # type: ignore[assignment]

    def __init__(self, text: str) -> None:
        self.text = text

    def __add__(self, other: Term) -> Term:
        return Term("({}+{})".format(*sorted([self.text, other.text])))

    def __mul__(self, other: Term) -> Term:
        return Term("({}*{})".format(*sorted([self.text, other.text])))


def is_affine(policy: Any) -> bool:
    methods = reached(type(policy), ("score", "summarise", "tick")) if policy.users_own else ()
    if any(value is print for method in methods for value, _ in values_in(method)):
        return False  # it would print the symbols, and then never be called
    with suppress(Exception):  # whatever else the score does, it is then compiled as written
        if policy.score((Term("a"), Term("b")), Term("c")).text == "((b*c)+a)":
            pair, now = (
                policy.summarise(ANY_ARM._replace(peers=Peers(1.0, 1.0, 1.0))),
                policy.tick(ANY_NOW),
            )
            return (
                type(pair) is tuple and [isinstance(v, float) for v in (*pair, now)] == [True] * 3
            )
    return False
