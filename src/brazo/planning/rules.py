"""One design in the words and tables that a protocol needs."""

from collections.abc import Iterator, Mapping
from typing import Any

from brazo.planning.characteristics import Candidate
from brazo.presentation.document import Grid
from brazo.presentation.text import Numeral, Text, amounts, figure, paragraph, quoted
from brazo.problems.problem import Problem
from brazo.stats.design import EVEN, Design

BOUNDARIES = {"obrien-fleming": "O'Brien-Fleming", "pocock": "Pocock"}


def rules(design: Design, settings: Mapping[str, Any]) -> list[Text]:
    return [paragraph(*part) for part in (_split(design), _test(design, settings), _rest(design))]


def _split(design: Design) -> Iterator[Text]:
    yield Text("There are up to {n:,} patients.", n=design.horizon)
    if design.policy == EVEN:
        yield Text("They are split evenly.")
    else:
        if design.burn_in:
            yield Text("The first {n:,} are split evenly.", n=design.burn_in)
        if design.goal:
            yield Text(
                "The split follows a race, in which an arm gets less the further it trails the "
                "leader."
            )
        else:
            yield Text("The split follows the probabilities of {policy}.", policy=design.policy)
        if design.goal and design.lean > 1:
            yield Text(
                "A clear leader gets up to {lean:g} times its usual weight.", lean=design.lean
            )
        yield Text("The split is updated every {n:,} patients.", n=design.batch)
        if design.protect_control:
            yield Text(
                "The control, {name}, keeps at least an even share.",
                name=quoted(design.control or ""),
            )
    if design.blocks:
        yield Text("Arms are dealt in shuffled blocks of {n:,}.", n=design.batch)


def _test(design: Design, settings: Mapping[str, Any]) -> Iterator[Text]:
    if not design.looks:
        yield Text("The verdict may come after any batch, by the anytime boundary.")
        return
    yield Text("An arm beats another when their z statistic passes the look's threshold.")
    if design.looks[1:]:
        yield Text(
            "The thresholds follow {shape} spending.", shape=BOUNDARIES[settings["boundary"]]
        )
    tied = (
        Text("whichever arms are tied")
        if settings["null"] == "any"
        else Text("when all arms are equal")
    )
    yield Text(
        "The test is calibrated by simulation, so that the chance of a false claim is at most "
        "{alpha:g}% {tied}.",
        alpha=100 * design.alpha,
        tied=tied,
    )


def _rest(design: Design) -> Iterator[Text]:
    if design.stop_on_verdict:
        yield Text("It stops as soon as it has its answer.")
    if design.futility:
        yield Text(
            "It stops for futility if the chance of success falls below {p:.0%}.", p=design.futility
        )
    if design.drop:
        yield Text("An arm that the leader has beaten is dropped, unless it is the control.")
    if design.leaves_out_silence:
        yield Text("A patient with no recorded outcome is missing, and never a success.")
    if design.silence == "missing":
        yield Text(
            "A claim must hold even if every missing outcome goes against it, so the power "
            "assumes that none is missing."
        )


def look_table(each: Candidate) -> list[Grid]:
    design, controlled = each.design, bool(each.design.control)

    def cells(values: Any, form: str) -> list[str]:
        return [Numeral(format(value, form)) for value in values]

    columns = {
        Text("Look"): cells(range(1, len(design.looks) + 1), "d"),
        Text("Outcomes"): cells(design.looks, ","),
        Text("z to win"): cells(design.thresholds, ".3f")
        * (len(each.arm_sizes) > 2 or not controlled),
        Text("z to be better"): cells(design.better_thresholds, ".3f") * controlled,
        Text("z to be worse"): cells(design.worse_thresholds, ".3f") * controlled,
        Text("Ends here"): cells(each.stopping, ".1%"),
        Text("If all are equal"): cells(each.null_stopping, ".1%"),
    }
    return [Grid.of(columns)] if design.looks else []


def scenario_table(each: Candidate) -> Grid:
    drift = figure(each.drift, 2)
    rows = {
        Text("Power, as planned"): share_of(each, "power"),
        Text("Power, with all means drifting by {drift}", drift=drift): share_of(
            each, "power_with_drift"
        ),
        Text("False claims, all arms equal"): share_of(each, "false_winner_rate_equal"),
        Text("False claims, all equal and drifting by {drift}", drift=drift): share_of(
            each, "false_winner_rate_with_drift"
        ),
        Text("False claims, at worst among tied arms"): share_of(each, "false_winner_rate_any"),
        Text("Mean size, as planned"): Numeral(f"{each['rounds']:,.0f}"),
        Text("Mean size, all arms equal"): Numeral(f"{each['null_rounds']:,.0f}"),
        Text("Bias of the best arm's plain lead"): figure(each["bias"], 2),
    }
    return Grid([Text("Measure"), Text("Value")], list(rows.items()))


def assumptions(problem: Problem, each: Candidate, delay: int) -> Grid:
    columns = {
        Text("Arm"): problem.names,
        Text("Assumed mean"): amounts(problem.means.tolist(), each.design.binary),
        Text("Expected size"): [Numeral(f"{size:,.0f}") for size in each.arm_sizes],
    }
    caption = paragraph(
        Text("Lower is better.") if problem.minimize else Text("Higher is better."),
        Text("Each outcome is known {n:,} patients later.", n=delay) if delay else "",
    )
    return Grid.of(columns, caption)


def share_of(each: Candidate, key: str) -> Numeral:
    return Numeral("{:.1f} ± {:.1f}%".format(*(100 * value for value in each.measures[key])))
