"""The base class of every policy, built in or a user's own."""

import copy
import inspect
import math
from numbers import Real
from typing import Any, ClassVar, NamedTuple
lazy from collections.abc import Sequence

from brazo._base.checks import number
from brazo._base.errors import InputError, PolicyError, choices
from brazo.compiler.annotations import Compiled
from brazo.compiler.reach import is_own
from brazo.policies.machinery.definition import check_bound, check_methods, check_names
lazy from brazo.compiler.layout import Shapes
lazy from brazo.engine import Arm, Now, Run
lazy from brazo.rewards.family import Family


class Setting(NamedTuple):
    """All that a policy may know before it plays. The true means are not part of it."""

    family: Family
    arms: Sequence[str]
    horizon: float = math.inf  # the longest, where several problems run together
    features: int = 0  # slots of the request's context
    traits: Any = None  # a row of features for each arm


class Policy(Compiled):
    """The base class of compiled policies. Class attributes are a policy's parameters.

    Define `score`, and the arm with the top score is played, with ties broken at random::

        score(self, arm)            changes only when that arm is pulled
        score(self, arm, now)       changes with time
        score(self, arm, now, rng)  is random

    `arm` is what `summarise` returned for it, and `now` is what `tick` returned. A policy that
    ignores rewards defines `schedule(self, now)` instead, which returns an arm's number. One that
    needs all arms at once, or a memory, defines `weigh(self, run, now, rng, weights)`.

    Examples
    --------
    >>> class Optimist(bz.Policy):
    ...     bonus: float = 1.0
    ...
    ...     def score(self, arm):
    ...         return arm.mean + self.bonus / arm.pulls**0.5
    >>> bz.simulate("A", [Optimist(bonus=0.5), "uniform"]).best
    'Optimist:bonus=0.5'
    """

    __python_only__: ClassVar[tuple[str, ...]] = (
        "parameters",
        "check",
        "bind",
        "bound_to",
        "overrides",
        "with_context",
        "_departure",
    )
    name: ClassVar[str]
    use: ClassVar[str] = ""  # when to choose it, in a sentence
    family: Family
    tries_each_arm = True  # once, in random order, before any score counts
    clairvoyant = False
    counts_pending = False  # whether `arm.pending` is kept up
    sees_horizon = True
    surveys = False
    users_own = False  # then the engine checks the arms that it names
    contextual = False
    context_words = 0  # at the start of `run.memory`, which the engine fills for each request
    memory: int | Shapes = 0  # the size of `run.memory`, or its parts' shapes; set it in `bind`
    families: ClassVar[tuple[str, ...]] = ()  # those that it is limited to, if any
    needs_exact_horizon = False  # in `bind`
    _in_python = _armwise = False

    def __init__(self, *values: Any, **named: Any) -> None:
        check_names(type(self))
        known = self.parameters()
        if len(values) > len(known):
            raise InputError(f"{self.name} takes {len(known)} parameters, not {len(values)}.")
        for key, value in {**known, **dict(zip(known, values, strict=False)), **named}.items():
            if key not in known:
                raise InputError(
                    f"{self.name} has no parameter {key!r}. It has: {choices(key, known)}"
                )
            if value is inspect.Parameter.empty:
                raise InputError(f"{self.name} needs a value for {key}.")
            if isinstance(known[key], Real) and not isinstance(known[key], bool):
                number(key, value)
            if isinstance(known[key], bool) and not isinstance(value, bool):
                raise InputError(f"{key} must be true or false, not {value!r}.")
            if isinstance(value, int) and _is_float(type(self), key):
                value = float(value)  # 2 and 2.0 would compile separately
            setattr(self, key, value)
        self.check()

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __str__(self) -> str:
        changed = [
            f"{key}={getattr(self, key)}"
            for key, default in self.parameters().items()
            if getattr(self, key, default) is not default
            and str(getattr(self, key)) != str(default)
        ]
        return f"{self.name}:{','.join(changed)}" if changed else self.name

    def __repr__(self) -> str:
        return f"<policy {self}>"

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """Each parameter's name and default."""
        found: dict[str, Any] = {}
        for owner in reversed(cls.__mro__):
            values = vars(owner)
            plain = [key for key, value in values.items() if isinstance(value, Real | tuple | list)]
            for key in (*inspect.get_annotations(owner), *plain):
                found[key] = values.get(key, inspect.Parameter.empty)
        taken = {*dir(Policy), *inspect.get_annotations(Policy)}
        for owner in cls.__mro__:
            taken |= {k for k, v in inspect.get_annotations(owner).items() if "ClassVar" in str(v)}
        return {k: v for k, v in found.items() if k not in taken and not k.startswith("_")}

    def check(self) -> None:
        """Raise InputError if a parameter is out of range. Runs as ordinary Python."""

    def bind(self, setting: Setting) -> None:
        """Adapt to the problem at hand. Runs as ordinary Python, on a copy of the policy."""

    def _departure(self, family: Family) -> str:
        """How it differs, as it is set, from the formula in a textbook."""
        return ""

    def with_context(self) -> Policy:
        """What plays in its place where requests or arms have features."""
        return self

    def bound_to(self, setting: Setting) -> Policy:
        if users_own := not is_own(type(self)):
            check_methods(type(self))
        has_context = setting.features or setting.traits is not None
        if has_context and (counterpart := self.with_context()) is not self:
            return counterpart.bound_to(setting)
        if not self.clairvoyant and not any(map(self.overrides, ("score", "schedule", "weigh"))):
            raise PolicyError(
                f"{self.name} needs a method score(self, arm), score(self, arm, now) or "
                "score(self, arm, now, rng)."
            )
        if self.families and setting.family.name.lower() not in self.families:
            raise InputError(
                f"{self.name} needs {' or '.join(self.families)} rewards, "
                f"and these are of the {setting.family.name} family."
            )
        self.check()
        bound = copy.copy(self)
        vars(bound)["family"] = setting.family
        vars(bound)["tries_each_arm"] = self.tries_each_arm and (
            hasattr(self, "score") or hasattr(self, "weigh")
        )
        vars(bound)["users_own"] = users_own
        vars(bound)["surveys"] = self.overrides("survey")
        bound.bind(setting)
        if users_own:
            check_bound(bound)
        return bound

    @classmethod
    def overrides(cls, method: str) -> bool:
        return getattr(cls, method, None) is not getattr(Policy, method, None)

    def summarise(self, arm: Arm) -> Any:
        """The part of the score that depends on the arm alone; runs only when it is pulled."""
        return arm

    def tick(self, now: Now) -> Any:
        """The part of the score that depends on the round alone; runs once a round."""
        return now

    def explore(self, now: Now) -> float:
        """The probability of ignoring the scores and playing any arm, uniformly."""
        return 0.0

    def learn(self, run: Run, arm: int, reward: float, probability: float) -> None:
        """With `weigh`: update `run.memory`. `probability` is what the arm had when chosen."""

    def conclude(self, run: Run, now: Now) -> int:
        """With `weigh`: the arm to declare the best, which ends the run, or -1 to go on."""
        return -1


def _is_float(cls: type, key: str) -> bool:
    return any("float" in str(inspect.get_annotations(c).get(key)) for c in cls.__mro__)


def favour_top(scores: Any) -> None:
    """Turn scores into weights, in place: 1 for each that is the highest, and 0 for the rest."""
    top = -math.inf
    for score in scores:
        top = score if score > top or math.isnan(score) else top
    for arm in range(len(scores)):
        scores[arm] = scores[arm] == top
