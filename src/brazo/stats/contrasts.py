"""The running sums that compare two arms. They take numbers or arrays.

Given that one of arms i and j is played, let it be i with probability q. Then (1 - q)(r - c) if i
is played, and -q (r - c) if j is, has mean q (1 - q) times their difference at that moment,
whatever the centre c. Summed, that is the difference times a weight, plus a martingale.
"""

from itertools import accumulate, repeat
from operator import add, mul, sub
from typing import Any, NamedTuple

FEWEST_NONZERO = 10


class Contrast(NamedTuple):
    total: Any
    weight: Any
    squares: Any
    cubes: Any = None  # these two are known for 0/1 rewards, and narrow the intervals
    fourths: Any = None


def one_side(own: Any, other: Any, count: Any, *powers: Any) -> Contrast:
    """What `count` rewards of an arm add, given the two arms' probabilities and the sums of the
    powers of r - c.
    """
    share = other / (own + other)
    return _weighted(share, count * share * (1 - share), powers)


def even_side(own: Any, other: Any, count: Any, *powers: Any) -> Contrast:
    """As `one_side`, but all requests that offer both arms count alike. Where probabilities depend
    on the request, `one_side` would favour those for which the two are level.
    """
    share = (other > 0) / own
    return _weighted(share, count * share / 2, powers)


def _weighted(share: Any, weight: Any, powers: Any) -> Contrast:
    total, *higher = map(mul, powers, accumulate(repeat(share), mul), strict=False)
    return Contrast(total, weight, *higher)


def both_sides(ours: Contrast, theirs: Contrast) -> Contrast:
    """The other arm's steps count with the opposite sign."""
    pairs = zip(ours, theirs, (sub, add, add, sub, add), strict=True)
    return Contrast._make(None if a is None else join(a, b) for a, b, join in pairs)


def in_period(first: Any, second: Any, binary: bool) -> Contrast:
    """From each arm's (count, sum, sum of squares) in a period with no logged probabilities.

    The arms' counts stand in for their probabilities, and their joint mean for the centre.
    """
    count = first[0] + second[0] + 1e-300
    centre = (first[1] + second[1]) / count
    ours = one_side(first[0] + 1e-300, second[0], *about(first, centre, binary))
    theirs = one_side(second[0] + 1e-300, first[0], *about(second, centre, binary))
    found = both_sides(ours, theirs)
    return found._replace(squares=abs(found.squares * count / (count - 1 + 1e-9)))


def about(sums: Any, centre: Any, binary: bool) -> tuple[Any, ...]:
    """From (count, sum, sum of squares): the count, and the sums of the powers of r - c."""
    count, total, squares = sums
    if binary:
        return count, *(
            total * (1 - centre) ** k + (count - total) * (-centre) ** k for k in (1, 2, 3, 4)
        )
    return count, total - count * centre, squares - centre * (2 * total - count * centre)


def ready(count: Any, nonzero: Any, overall_rate: Any) -> Any:
    """Whether unbounded rewards have shown enough of their size for an interval.

    An arm that should have paid 30 times by now, and has not, is informative too.
    """
    return (nonzero >= FEWEST_NONZERO) | (count * overall_rate >= 3 * FEWEST_NONZERO)
