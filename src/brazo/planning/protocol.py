"""What a plan found, and which design it recommends."""

import os
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from brazo._base.errors import InputError, choices
from brazo.planning.characteristics import Candidate
from brazo.planning.rules import assumptions, look_table, rules, scenario_table, share_of
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page, Picture
from brazo.presentation.text import Numeral, Text, amounts, figure, paragraph, percent, quoted
from brazo.problems.problem import Problem
from brazo.stats.design import save_design
lazy from brazo.planning.trade_off import trade_off

EVEN_SPLIT = "even-split"
USUAL_POWER = 0.8
# A design may give up this much of the best power, or add this much to the least size, if it treats
# more patients well.
POWER_KEPT, SIZE_ADDED = 0.88, 1.15
CLEARLY_MORE = 0.05  # power by which adapting must beat the even split to be chosen for power alone
TRIAL_WINDOW = "30d"


@dataclass(repr=False)
class Plan(Answer):
    problem: Problem
    designs: list[Candidate]  # the even split first
    horizon: int | None
    power: float | None
    settings: dict[str, Any]
    outcome: str | None  # what a reward counts, such as "deaths"
    code: str
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Candidate:
        found = {each.name: each for each in self.designs}
        if name not in found:
            raise InputError(f"There is no design {name!r}. They are: {choices(name, found)}")
        return found[name]

    @cached_property
    def recommended(self) -> Candidate:
        """Of the designs that are nearly as good at finding the answer, the best for patients."""
        sound = [each for each in self.designs if not self._errs(each)] or self.designs[:1]
        if self.horizon is None:
            sized = [each for each in sound if each.size_needed] or sound
            least = min(each["rounds"] for each in sized)
            near = [each for each in sized if each["rounds"] <= SIZE_ADDED * least]
        else:
            best = max(sound, key=lambda each: each["power"])
            if best["power"] > self.designs[0]["power"] + CLEARLY_MORE:
                return best
            near = [each for each in sound if each["power"] >= POWER_KEPT * best["power"]]
        return max(near, key=lambda each: self.problem.family.sign * each["mean_reward"])

    def _errs(self, each: Candidate) -> bool:
        rates = (
            each.measures[key] for key in ("false_winner_rate", "false_winner_rate_with_drift")
        )
        return any(rate > self.settings["alpha"] + 3 * error for rate, error in rates)

    def save(self, path: str | os.PathLike[str], name: str | None = None) -> None:
        """Write the recommended design, or the one named, for a store and for `analyze`."""
        design = (self.recommended if name is None else self[name]).design
        window = {"window": TRIAL_WINDOW} if design.leaves_out_silence else {}
        save_design(path, design, arms=list(self.problem.names), **window)

    def _benefit(self, each: Candidate) -> Text:
        design, change = each.design, each["mean_reward"] - self.designs[0]["mean_reward"]
        if not design.binary:
            words = {"noun": self.outcome or Text("reward"), "size": figure(abs(change), 2)}
            if change < 0:
                return Text("a mean {noun} {size} lower for each patient", **words)
            return Text("a mean {noun} {size} higher for each patient", **words)
        noun = self.outcome or (Text("deaths") if design.minimize else Text("successes"))
        words = {"noun": noun, "size": figure(100 * abs(change), 2)}
        if change < 0:
            return Text("{size} fewer {noun} in every 100 patients", **words)
        return Text("{size} more {noun} in every 100 patients", **words)

    def answer(self) -> str:
        best, even = self.recommended, self.designs[0]
        if self.horizon is None:
            strength = Text(
                "needs {size} for {power:.0%} power", size=_needed(best), power=self.power
            )
            against = Text("needs {size}", size=_needed(even))
        else:
            strength, against = (
                Text("has {power} power", power=percent(e["power"])) for e in (best, even)
            )
        answer = Text(
            "Use the even split: it {strength}, and adapting would gain too little.",
            strength=strength,
        )
        if best is not even:
            answer = Text(
                "Use {name}: it {strength}, where the even split {against}. It puts {share} on the "
                "best arm, for {benefit}.",
                name=quoted(best.name),
                strength=strength,
                against=against,
                share=percent(best["share_on_best"]),
                benefit=self._benefit(best),
            )
        weak = self.power is None and max(each["power"] for each in self.designs) < USUAL_POWER
        return paragraph(answer, Text("No design reaches 80% power at this size.") if weak else "")

    def warnings(self) -> list[str]:
        errs = (quoted(each.name) for each in self.designs if self._errs(each))
        return [*self.notes, *(Text("{name} names too many false winners.", name=e) for e in errs)]

    def to_dict(self) -> dict[str, Any]:
        designs = [
            {
                "name": each.name,
                "horizon": each.horizon,
                **{key: finite(value) for key, (value, _) in each.measures.items()},
                "stderr": {key: finite(error) for key, (_, error) in each.measures.items()},
                "size_needed": each.size_needed,
                "arm_sizes": dict(zip(self.problem.names, each.arm_sizes, strict=True)),
                "stopping_by_look": each.stopping,
                "runs": each.runs,
                "design": {"arms": list(self.problem.names), **asdict(each.design)},
            }
            for each in self.designs
        ]
        return {
            "recommended": self.recommended.name,
            "designs": designs,
            "answer": self.answer(),
            "warnings": self.warnings(),
            **self.settings,
        }

    def comparison(self) -> Grid:
        def shares(key: str) -> list[str]:
            return [share_of(each, key) for each in self.designs]

        design, sized = self.recommended.design, self.power is not None
        columns: dict[str, Any] = {
            Text("Design"): [each.name for each in self.designs],
            Text("Power"): shares("power"),
            Text("False, all equal"): shares("false_winner_rate_equal"),
            Text("False, any tied"): shares("false_winner_rate_any") * (self.problem.arms > 2),
            Text("On best arm"): shares("share_on_best"),
            self.outcome or Text("Mean outcome"): amounts(
                [e["mean_reward"] for e in self.designs], design.binary
            ),
            Text("Mean size"): [Numeral(f"{each['rounds']:,.0f}") for each in self.designs],
            Text("Largest size"): [_needed(each) for each in self.designs] * sized,
        }
        power = Text("Power is the chance that the best arm is named the winner.")
        if design.control and self.problem.gaps[self.problem.names.index(design.control)]:
            power = Text(
                "Power is the chance that the best arm is found better than {control}.",
                control=quoted(design.control),
            )
        errors = Text(
            "False is the chance of any false claim. ± is the Monte Carlo standard error, from "
            "{runs:,} runs.",
            runs=self.recommended.runs,
        )
        return Grid.of(columns, paragraph(power, errors))

    def describe(self) -> Document:
        each = self.recommended
        said = paragraph(*rules(each.design, self.settings))
        return Document(
            [self.answer(), *self.warnings(), self.comparison(), said, *look_table(each)]
        )

    def page(self, lang: str, command: str | None) -> Page:
        each, by_size = self.recommended, self.horizon is None
        caption = Text("Each point is a design. Up and to the right is better.")
        if by_size:
            caption = Text(
                "Each point is a design, at the same power. Down and to the right is better."
            )
        picture = Picture(Text("The trade"), caption, trade_off(self.designs, each, by_size, lang))
        sections: list[Any] = [
            (Text("The designs"), [picture, self.comparison()]),
            (Text("Assumptions"), [assumptions(self.problem, each, self.settings["delay"])]),
            (
                Text("The rules of {name}", name=quoted(each.name)),
                [*rules(each.design, self.settings), *look_table(each)],
            ),
            (Text("Its operating characteristics"), [scenario_table(each)]),
        ]
        code, seed = command or self.code, self.settings["seed"]
        return Page(Text("A plan"), self.answer(), self.warnings(), sections, code, seed)


def _needed(each: Candidate) -> str:
    return Numeral(f"{each.size_needed:,}") if each.size_needed else Text("more than was searched")
