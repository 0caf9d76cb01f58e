"""The base class of indexes whose idle arms the engine can bound, and so need not score."""

from typing import Any

from brazo.policies.machinery.base import Policy


class Rising(Policy):
    """`tick` returns one number that rises with time, and ignores the horizon.

    A subclass that sets `rises = True` vouches for its `slope`; one that does not is scanned.
    """

    def slope(self, arm: Any, now: float, score: float) -> float:
        """The most, and at least 0, that the score gains per unit of `now` until t has doubled."""
        raise NotImplementedError

    def bar(self, score: float) -> Any:
        """What `exceeds` needs to know of a rival's score."""
        return score

    def exceeds(self, arm: Any, now: Any, bar: Any) -> bool:
        """Whether the score is surely above the bar. A cheap test is best."""
        return bool(self.score(arm, now) > bar)  # type: ignore[attr-defined]
