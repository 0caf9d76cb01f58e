"""What a plan found, in figures and in words that can go into a protocol."""

import os
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from brazo._base.errors import InputError, choices
from brazo.planning.characteristics import Candidate
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid, finite
from brazo.presentation.page import Page, Picture
from brazo.presentation.text import distinct_figures, figure, percent, quoted
from brazo.problems.problem import Problem
from brazo.stats.design import EVEN, save_design

EVEN_SPLIT = "even-split"
USUAL_POWER = 0.8
# A design may give up this much of the best power, or add this much to the least size, if it treats
# more patients well.
POWER_KEPT, SIZE_ADDED = 0.88, 1.15
CLEARLY_MORE = 0.05  # power by which adapting must beat the even split to be chosen for power alone
TRIAL_WINDOW = "30d"
BOUNDARIES = {"obrien-fleming": "O'Brien-Fleming", "pocock": "Pocock"}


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

    def _benefit(self, each: Candidate) -> str:
        design, even = each.design, self.designs[0]
        change, noun = each["mean_reward"] - even["mean_reward"], self.outcome
        if not design.binary:
            way = "lower" if change < 0 else "higher"
            return f"a mean {noun or 'reward'} {figure(abs(change), 2)} {way} for each patient"
        noun = noun or ("deaths" if design.minimize else "successes")
        way = "fewer" if change < 0 else "more"
        return f"{figure(100 * abs(change), 2)} {way} {noun} in every 100 patients"

    def answer(self) -> str:
        best, even = self.recommended, self.designs[0]
        if self.horizon is None:
            strength = f"needs {_needed(best)} for {self.power:.0%} power"
            against = f"needs {_needed(even)}"
        else:
            strength, against = (f"has {percent(each['power'])} power" for each in (best, even))
        answer = f"Use the even split: it {strength}, and adapting would gain too little."
        if best is not even:
            answer = (
                f"Use {quoted(best.name)}: it {strength}, where the even split {against}. It puts "
                f"{percent(best['share_on_best'])} on the best arm, for {self._benefit(best)}."
            )
        weak = self.power is None and max(each["power"] for each in self.designs) < USUAL_POWER
        return answer + f" No design reaches {USUAL_POWER:.0%} power at this size." * weak

    def warnings(self) -> list[str]:
        errs = (each for each in self.designs if self._errs(each))
        return [*self.notes, *(f"{quoted(e.name)} names too many false winners." for e in errs)]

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
        columns = {"power": "Power", "false_winner_rate_equal": "False, all equal"}
        if self.problem.arms > 2:
            columns["false_winner_rate_any"] = "False, any tied"
        columns |= {"share_on_best": "On best arm"}
        means = [figure(each["mean_reward"]) for each in self.designs]
        rows = [
            [
                each.name,
                *(_share(each, key) for key in columns),
                mean,
                f"{each['rounds']:,.0f}",
                *[_needed(each)] * (self.power is not None),
            ]
            for each, mean in zip(self.designs, means, strict=True)
        ]
        headings = ["Design", *columns.values(), "Mean outcome", "Mean size"]
        design = self.recommended.design
        found = "is named the winner"
        if design.control and self.problem.gaps[self.problem.names.index(design.control)]:
            found = f"is found better than {quoted(design.control)}"
        caption = (
            f"Power is the chance that the best arm {found}. False is the chance of any false "
            f"claim. ± is the Monte Carlo standard error, from {self.recommended.runs:,} runs."
        )
        return Grid(headings + ["Largest size"] * (self.power is not None), rows, caption)

    def rules(self) -> list[str]:
        """The recommended design in words."""
        design, settings = self.recommended.design, self.settings
        split = f"Up to {design.horizon:,} patients are split evenly"
        if design.policy != EVEN:
            rule = f"the probabilities of {design.policy}"
            if design.goal:
                rule = "a race, in which an arm gets less the further it trails the leader"
                rule += f" and a clear leader gets up to {design.lean:g} times its usual weight" * (
                    design.lean > 1
                )
            start = f"The first {design.burn_in:,} are split evenly. " * bool(design.burn_in)
            split = (
                f"There are up to {design.horizon:,} patients. {start}The split follows {rule}. "
                f"It is updated every {design.batch:,} patients"
            )
        rules = [split + f", in shuffled blocks of {design.batch:,}" * design.blocks + "."]
        if design.protect_control and design.policy != EVEN:
            rules.append(
                f"The control, {quoted(design.control or '')}, keeps at least an even share."
            )
        if not design.looks:
            rules.append("The verdict may come after any batch, by the anytime boundary.")
        else:
            tied = (
                "whichever arms are tied"
                if settings["null"] == "any"
                else "when all arms are equal"
            )
            shape = f"follow {BOUNDARIES[settings['boundary']]} spending, and " * (
                len(design.looks) > 1
            )
            rules.append(
                "An arm beats another when their z statistic passes the look's threshold. The "
                f"thresholds {shape}are calibrated by simulation, so that the chance of a false "
                f"claim is at most {100 * design.alpha:g}% {tied}."
            )
        if design.stop_on_verdict:
            rules.append("It stops as soon as it has its answer.")
        if design.futility:
            rules.append(
                f"It stops for futility if the chance of success falls below {design.futility:.0%}."
            )
        if design.drop:
            rules.append("An arm that the leader has beaten is dropped, unless it is the control.")
        if design.leaves_out_silence:
            rules.append("A patient with no recorded outcome is missing, and never a success.")
        return rules

    def look_table(self) -> list[Grid]:
        each, design = self.recommended, self.recommended.design
        columns = {"Outcomes": [f"{size:,}" for size in design.looks]}
        if self.problem.arms > 2 or not design.control:
            columns["z to win"] = [f"{z:.3f}" for z in design.thresholds]
        if design.control:
            columns["z to be better"] = [f"{z:.3f}" for z in design.better_thresholds]
            columns["z to be worse"] = [f"{z:.3f}" for z in design.worse_thresholds]
        columns["Ends here"] = [f"{share:.1%}" for share in each.stopping]
        columns["If all are equal"] = [f"{share:.1%}" for share in each.null_stopping]
        rows = [[str(k), *row] for k, row in enumerate(zip(*columns.values(), strict=True), 1)]
        return [Grid(["Look", *columns], rows)] if rows else []

    def scenario_table(self) -> Grid:
        each, drift = self.recommended, f"drifting by {figure(self.recommended.drift, 2)}"
        rows = [
            ["Power, as planned", _share(each, "power")],
            [f"Power, with all means {drift}", _share(each, "power_with_drift")],
            ["False claims, all arms equal", _share(each, "false_winner_rate_equal")],
            [f"False claims, all equal and {drift}", _share(each, "false_winner_rate_with_drift")],
            ["False claims, at worst among tied arms", _share(each, "false_winner_rate_any")],
            ["Mean size, as planned", f"{each['rounds']:,.0f}"],
            ["Mean size, all arms equal", f"{each['null_rounds']:,.0f}"],
            ["Bias of the best arm's plain lead", figure(each["bias"], 2)],
        ]
        return Grid(["Measure", "Value"], rows)

    def arm_table(self) -> Grid:
        problem, sizes = self.problem, self.recommended.arm_sizes
        means = distinct_figures(problem.means.tolist())
        rows = [
            [*row, f"{size:,.0f}"] for *row, size in zip(problem.names, means, sizes, strict=True)
        ]
        delay = f" Each outcome is known {self.settings['delay']:,} patients later."
        caption = f"{'Lower' if problem.minimize else 'Higher'} is better."
        return Grid(
            ["Arm", "Assumed mean", "Expected size"],
            rows,
            caption + delay * bool(self.settings["delay"]),
        )

    def describe(self) -> Document:
        return Document(
            [
                self.answer(),
                *self.warnings(),
                self.comparison(),
                " ".join(self.rules()),
                *self.look_table(),
            ]
        )

    def page(self, lang: str, command: str | None) -> Page:
        from brazo.planning.trade_off import trade_off  # imports Matplotlib

        caption = "Each point is a design. Up and to the right is better."
        if self.horizon is None:
            caption = "Each point is a design, at the same power. Down and to the right is better."
        picture = Picture(
            "The trade", caption, trade_off(self.designs, self.recommended, self.horizon is None)
        )
        name = quoted(self.recommended.name)
        sections: list[Any] = [
            ("The designs", [picture, self.comparison()]),
            ("Assumptions", [self.arm_table()]),
            (f"The rules of {name}", [*self.rules(), *self.look_table()]),
            ("Its operating characteristics", [self.scenario_table()]),
        ]
        return Page(
            "A plan",
            self.answer(),
            self.warnings(),
            sections,
            command or self.code,
            self.settings["seed"],
        )


def _share(each: Candidate, key: str) -> str:
    return "{:.1f} ± {:.1f}%".format(*(100 * value for value in each.measures[key]))


def _needed(each: Candidate) -> str:
    return f"{each.size_needed:,}" if each.size_needed else "more than was searched"
