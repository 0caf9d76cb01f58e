"""An experiment's design: the question, how traffic is split, and when a verdict is due.

`plan` simulates it, a store runs it, and `analyze` judges a log by it.
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from brazo._base.checks import checked_alpha, number, numbers, whole
from brazo._base.errors import InputError, choices
from brazo._base.files import replacing
from brazo.stats.verdict import Question

FORMAT = 1
LEARN, EARN, EVEN = "learn", "earn", "uniform"
THRESHOLDS = ("thresholds", "better_thresholds", "worse_thresholds")
LEFT_OUT = ("missing", "ignored")
LARGEST_SIZE, MOST_LOOKS = 10**9, 1000
# The share of traffic that is spread evenly, unless `floor` is set.
GOAL_FLOOR, POLICY_FLOOR = 0.02, 0.2
Source = str | os.PathLike[str] | Mapping[str, Any]


@dataclass
class Design:
    # The question.
    reward: str = "binary"
    minimize: bool = False
    silence: Any = "default"  # what no reward means: a number, "missing" or "ignored"
    control: str | None = None
    margin: float | None = None  # the smallest difference that matters
    alpha: float = 0.05

    # How traffic is split.
    goal: str | None = None  # LEARN or EARN, unless a policy is named
    policy: Any = None
    lean: float = 1.3  # under LEARN, the most that a clear leader's weight is multiplied by
    focus: float = 0.2  # under LEARN, an arm that trails by z has the weight exp(-focus z^2)
    softening: float = 0.0  # from 0, which leaves the probabilities alone, to 1, an even split
    floor: float | None = None  # each arm's least share, and
    cap: float = 1.0  # its largest
    protect_control: bool = False  # whether it keeps at least an even share
    burn_in: int = 0  # decisions on an even split at the start
    batch: int = 1  # decisions between changes of the split
    blocks: bool = False  # whether each batch is dealt as a shuffled block
    drop: bool = False  # whether a beaten arm is never served again

    # When a verdict is due. With no looks, it is due whenever the anytime boundary is crossed.
    horizon: int | None = None  # the largest size
    looks: list[int] = field(default_factory=list)  # sizes, the last being the horizon
    thresholds: list[float] = field(default_factory=list)  # the z to pass at each look, and
    better_thresholds: list[float] = field(default_factory=list)  # that to beat the control, and
    worse_thresholds: list[float] = field(default_factory=list)  # that to be beaten by it
    futility: float = 0.0  # it stops at a look where the chance of success is below this
    stop_on_verdict: bool = False

    def __post_init__(self) -> None:
        if self.goal not in (None, LEARN, EARN):
            raise InputError(f'goal must be "learn" or "earn", not {self.goal!r:.40}.')
        self.goal = None if self.policy is not None else self.goal or LEARN
        self.alpha = checked_alpha(self.alpha)
        self.control = None if self.control is None else str(self.control)
        self.margin = None if self.margin is None else number("margin", self.margin, 0)
        self.lean = number("lean", self.lean, 1, 1000)
        self.focus = number("focus", self.focus, 0, 10)
        for name in ("softening", "cap", "futility"):
            setattr(self, name, number(name, getattr(self, name), 0, 1))
        self.burn_in, self.batch = whole("burn_in", self.burn_in, 0), whole("batch", self.batch)
        if self.horizon is not None:
            self.horizon = whole("horizon", self.horizon, 2, LARGEST_SIZE)
        if self.silence is None:
            self.silence = "missing"
        if self.silence == "default":  # silence must not pass for a cure, or for the best latency
            measured = self.reward == "duration" or (self.minimize and self.reward == "real")
            self.silence = "missing" if measured or self.looks else 0
        self._check_looks()

    def _check_looks(self) -> None:
        if not self.looks:
            if self.blocks or self.futility or self.thresholds:
                raise InputError("blocks, futility and thresholds need a design with looks.")
            return
        wanted = (
            self.thresholds,
            *(self.better_thresholds, self.worse_thresholds) * bool(self.control),
        )
        if not isinstance(self.looks, Sequence) or any(len(z) != len(self.looks) for z in wanted):
            raise InputError("Each look needs its threshold. Make the design with plan.")
        self.looks = [whole("A look", size) for size in self.looks]
        if (np.diff(self.looks) <= 0).any() or self.looks[-1] != self.horizon:
            raise InputError("The looks must rise, and end at the horizon.")
        for name in THRESHOLDS:
            setattr(self, name, numbers(name, getattr(self, name), 0).tolist())

    def check_arms(self, arms: Sequence[str], active: int | None = None) -> None:
        count = active or len(arms)
        if self.floor is not None:
            number(f"With {count} arms, floor", self.floor, 0, 1 / count)
        number(f"With {count} arms, cap", self.cap, 1 / max(count, 2), 1)
        if self.control is not None and self.control not in arms:
            raise InputError(
                f"The control {self.control!r} is not an arm. They are: "
                f"{choices(self.control, arms)}"
            )

    @property
    def binary(self) -> bool:
        return self.reward == "binary"

    @property
    def sign(self) -> float:
        return -1.0 if self.minimize else 1.0

    @property
    def leaves_out_silence(self) -> bool:
        return self.silence in LEFT_OUT

    def spread_evenly(self, arms: Any) -> Any:
        """The share of traffic that the floor takes, among so many arms."""
        if self.floor is None:
            return GOAL_FLOOR if self.goal else POLICY_FLOOR
        return np.minimum(self.floor * arms, 1.0)

    def question(self, arms: Sequence[str]) -> Question:
        control = None if self.control is None else list(arms).index(self.control)
        ignored = self.silence == "ignored"
        return Question(
            self.binary, self.minimize, self.alpha, ignored, control, self.margin, self.drop
        )

    def batch_end(self, made: int) -> int:
        """How many decisions there will be when the split next changes, after `made` of them."""
        end = max(self.burn_in, made + self.batch - (made - self.burn_in) % self.batch)
        return min(end, self.horizon or end)


def save_design(path: str | os.PathLike[str], design: Design, **rest: Any) -> None:
    """`rest` has the `arms`, and any settings that only a store needs."""
    with replacing(path) as temporary:
        contents = {"format": FORMAT, **rest, **asdict(design)}
        temporary.write_text(json.dumps(contents, indent=1, ensure_ascii=False) + "\n", "utf-8")


def read_design(source: Source) -> dict[str, Any]:
    """The arms and the settings in a saved design, or in its contents."""
    try:
        saved = dict(
            source if isinstance(source, Mapping) else json.loads(Path(source).read_bytes())
        )
        if saved.pop("format", FORMAT) > FORMAT:
            raise ValueError("a newer Brazo saved it")
        saved["arms"] = list(saved["arms"])
    except (OSError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise InputError(f"The design cannot be read: {error!s:.200}") from None
    return saved


def design_in(saved: Mapping[str, Any]) -> Design:
    return Design(**{f.name: saved[f.name] for f in fields(Design) if f.name in saved})
