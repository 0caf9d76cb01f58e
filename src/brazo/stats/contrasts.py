"""The running sums that compare two arms. They take numbers or arrays, and run compiled too.

Given that one of arms i and j is played, let it be i with probability q. Then (1 - q)(r - c) if i
is played, and -q (r - c) if j is, has mean q (1 - q) times their difference at that moment,
whatever the centre c. Summed, that is the difference times a weight, plus a martingale.
"""

from typing import Any, NamedTuple

FEWEST_NONZERO = 10


class Contrast(NamedTuple):
    total: Any
    weight: Any
    squares: Any


def one_side(own: Any, other: Any, count: Any, residual: Any, squares: Any) -> Contrast:
    """What `count` rewards of an arm add, given the two arms' chances and the sums of r - c and
    (r - c)^2. The pair's total is the first arm's less the second's; the rest add up.
    """
    share = other / (own + other)
    return Contrast(share * residual, count * share * (1 - share), share * share * squares)


def even_side(own: Any, other: Any, count: Any, residual: Any, squares: Any) -> Contrast:
    """As `one_side`, but all requests that offer both arms count alike. Where chances depend on
    the request, `one_side` would favour those for which the two are level.
    """
    share = (other > 0) / own
    return Contrast(share * residual, count * share / 2, share * share * squares)


def in_period(first: Any, second: Any) -> Contrast:
    """From each arm's (count, sum, sum of squares) in one period, when no chances were logged.

    The arms' counts stand in for their chances, and their joint mean for the centre.
    """
    count = first[0] + second[0] + 1e-300
    centre = (first[1] + second[1]) / count
    ours = one_side(first[0] + 1e-300, second[0], *about(first, centre))
    theirs = one_side(second[0] + 1e-300, first[0], *about(second, centre))
    squares = (ours.squares + theirs.squares) * count / (count - 1 + 1e-9)
    return Contrast(ours.total - theirs.total, ours.weight + theirs.weight, abs(squares))


def about(sums: Any, centre: Any) -> tuple[Any, Any, Any]:
    count, total, squares = sums[0], sums[1], sums[2]
    return count, total - count * centre, squares - centre * (2 * total - count * centre)


def ready(count: Any, nonzero: Any, overall_rate: Any) -> Any:
    """Whether unbounded rewards have shown enough of their size for an interval.

    An arm that should have paid 30 times by now, and has not, is informative too.
    """
    return (nonzero >= FEWEST_NONZERO) | (count * overall_rate >= 3 * FEWEST_NONZERO)
