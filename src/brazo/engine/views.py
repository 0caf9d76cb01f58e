"""What a policy is shown. Rewards are oriented: higher is better, also when minimising."""

from typing import NamedTuple


class Peers(NamedTuple):
    """A run's arms taken together, for families that learn their scale from the rewards."""

    best: float  # the highest observed mean
    largest: float  # the largest observed mean in size
    variance: float  # of a reward around its own arm's mean, pooled over arms


class Arm(NamedTuple):
    """One arm's own rewards so far, in one run."""

    number: int  # counted from 0
    pulls: float
    total: float
    mean: float  # NaN before the first pull
    variance: float  # mean squared deviation from `mean`
    peers: Peers
    pending: float = 0.0  # pulls whose rewards are still out, if the policy `counts_pending`
    shared: tuple[float, float, float] = (0.0, 0.0, 0.0)  # what its `survey` last returned


class Now(NamedTuple):
    t: int  # pulls so far, of all arms
    arms: int
    horizon: float
