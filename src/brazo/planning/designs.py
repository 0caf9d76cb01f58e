"""What a plan found, in figures and in words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page, Picture
from brazo.presentation.text import figure, percent, quoted

if TYPE_CHECKING:
    from brazo.problems.problem import Problem

EVEN = "even-split"
POWER_THAT_MATTERS, USUAL_POWER = 0.05, 0.8
HEADINGS = {
    "power": "Power",
    "false_winner_rate": "False winner",
    "rounds": "Size",
    "reward": "Reward",
    "share_on_best": "On best arm",
    "bias": "Bias",
}
SHARES = ("power", "false_winner_rate", "share_on_best")


@dataclass
class Design:
    name: str
    horizon: int
    measures: dict[str, tuple[float, float]]  # each with its Monte Carlo standard error
    size_needed: int | None = None

    def __getitem__(self, measure: str) -> float:
        return self.measures[measure][0]


@dataclass(repr=False)
class Plan(Answer):
    problem: Problem
    designs: list[Design]  # the even split first
    horizon: int | None
    power: float | None
    settings: dict[str, Any]
    code: str
    notes: tuple[str, ...] = ()

    def answer(self) -> str:
        limit = self.settings["alpha"]
        for design in self.designs[1:]:
            rate, error = design.measures["false_winner_rate"]
            if rate > limit + 2 * error:
                return (
                    f"Do not use {quoted(design.name)} as designed: between equal arms it names a "
                    f"winner {rate:.0%} of the time. Under drift it needs more --looks."
                )
        even, *adaptive = self.designs
        if self.horizon is None:
            sizes = "; ".join(f"{quoted(d.name)} needs {_needed(d)}" for d in self.designs)
            smallest = min(
                self.designs, key=lambda d: d["rounds"] if d.size_needed else float("inf")
            )
            advice = " To decide soonest, the even split is the better choice." * (smallest is even)
            return f"For {self.power:.0%} power, {sizes}.{advice}"
        sign = self.problem.family.sign
        strong = [d for d in adaptive if d["power"] >= even["power"] - POWER_THAT_MATTERS]
        best = max(strong or adaptive, key=lambda design: sign * design["reward"])
        gain = sign * (best["reward"] - even["reward"])
        powers = (
            f"power of {percent(best['power'])} against the even split's {percent(even['power'])}"
        )
        change = (
            f"{'improves' if gain > 0 else 'worsens'} the total reward by {figure(abs(gain), 3)}"
        )
        if strong and gain > 2 * best.measures["reward"][1]:
            answer = f"{quoted(best.name)} is the better choice: it {change}, with {powers}."
        else:
            answer = (
                f"The even split is the better choice for finding the winner: {quoted(best.name)} "
                f"{change}, but has {powers}."
            )
        weak = max(d["power"] for d in self.designs) < USUAL_POWER
        return answer + f" No design reaches {USUAL_POWER:.0%} power at this size." * weak

    def to_dict(self) -> dict[str, Any]:
        designs = [
            {
                "name": design.name,
                "horizon": design.horizon,
                **{key: finite(value) for key, (value, _) in design.measures.items()},
                "stderr": {key: finite(error) for key, (_, error) in design.measures.items()},
                "size_needed": design.size_needed,
            }
            for design in self.designs
        ]
        return {
            "designs": designs,
            "answer": self.answer(),
            "warnings": self.notes,
            **self.settings,
        }

    def _parts(self) -> list[str | Grid]:
        def cell(key: str, value: float, error: float) -> str:
            if key in SHARES:
                return f"{100 * value:.1f} ± {100 * error:.1f}%"
            return f"{figure(value, 2 if key == 'bias' else 4)} ± {figure(error, 2)}"

        sized = self.power is not None
        rows = [
            [d.name, *(cell(key, *d.measures[key]) for key in HEADINGS), *([_needed(d)] * sized)]
            for d in self.designs
        ]
        caption = f"± is the Monte Carlo standard error, from {self.settings['runs']:,} runs."
        return [
            Grid(["Design", *HEADINGS.values(), *(["Size needed"] * sized)], rows, caption),
            "The even split gets the ordinary fixed-size test, and adaptive designs the anytime "
            "verdict of analyze. False winner is with all arms equal to the control, or to "
            "the first. "
            "Reward covers the whole horizon, the winner being played after an early stop. Bias is "
            "that of the plain difference between the best arm and the control or runner-up.",
        ]

    def describe(self) -> Document:
        return Document([self.answer(), *self.notes, *self._parts()])

    def page(self, lang: str, command: str | None) -> Page:
        from brazo.presentation.interval_charts import intervals

        def picture(key: str, label: str, factor: float) -> Picture:
            figures = ((d.name, factor * d[key], factor * d.measures[key][1]) for d in self.designs)
            rows = [
                (name, value, value - 2 * error, value + 2 * error)
                for name, value, error in figures
            ]
            return Picture(
                HEADINGS[key], "With two Monte Carlo errors each way.", intervals(rows, label)
            )

        pictures = [
            picture("power", "Chance of naming the best arm (%)", 100),
            picture("reward", "Total reward", 1),
        ]
        sections: list[Any] = [("The designs", [*pictures, *self._parts()])]
        return Page(
            "A plan",
            self.answer(),
            self.notes,
            sections,
            command or self.code,
            self.settings["seed"],
        )


def _needed(design: Design) -> str:
    return f"{design.size_needed:,}" if design.size_needed else "more than was searched"
