from brazo._base.errors import InputError, choices
from brazo.engine import Now
from brazo.policies.machinery.base import Policy, Setting


class Fixed(Policy):
    """Always plays one arm: `arm` is its name or its number from 0, and the first by default.

    It shows the cost of committing without evidence: that arm's gap, every round.

    Examples
    --------
    >>> policy = bz.policies.Fixed(arm=1)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    40
    """

    name = "fixed"
    use = "To see what never trying anything else costs."
    arm: int | str | None = None

    def bind(self, setting: Setting) -> None:
        names = list(setting.arms)
        if self.arm is None:
            self.arm = 0
        elif self.arm in names:
            self.arm = names.index(self.arm)
        elif str(self.arm).isdecimal() and int(self.arm) < len(names):
            self.arm = int(self.arm)
        else:
            wanted = str(self.arm)
            raise InputError(
                f"fixed: there is no arm {wanted!r}. The arms: {choices(wanted, names)}"
            )

    def schedule(self, now: Now) -> int | str | None:
        return self.arm
