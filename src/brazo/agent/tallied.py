"""A policy that is given each arm's tally, and not its rewards one by one."""

from collections.abc import Sequence

import numpy as np

from brazo._base.errors import InputError
from brazo.agent.run import LiveRun
from brazo.policies.machinery.base import Policy, Setting
from brazo.rewards.kinds import family_for
from brazo.stats.design import Design
from brazo.stats.sums import Tally

FORGOTTEN = 1e-6  # fewer pulls than this, after fading, are none


class TalliedRun(LiveRun):
    def __init__(self, policy: Policy, design: Design, arms: Sequence[str], key: int = 0) -> None:
        if policy._in_python or policy.overrides("learn") or policy.overrides("schedule"):
            raise InputError(
                f"{policy.name} depends on the order of events, so no experiment can run it. For "
                "an even split use uniform; for arms that change, set a half_life."
            )
        family = family_for(design.reward, design.minimize, None, len(arms))
        super().__init__(policy, Setting(family, arms, design.horizon or np.inf), key)

    def oriented(self, tally: Tally) -> np.ndarray:
        """Pulls, totals and squared deviations, as the policy sees them."""
        family, pulls = self.family, tally.count
        totals = family.offset * pulls + family.sign * tally.total
        if family.binary:
            totals = totals.clip(0, pulls)
        elif family.name != "unknown":  # a like-for-like mean can fall below 0
            totals = family.sign * np.maximum(
                tally.total, 1e-9 * pulls * (family.name != "Poisson")
            )
        return np.where(pulls < FORGOTTEN, 0.0, np.array([pulls, totals, tally.deviations.clip(0)]))
