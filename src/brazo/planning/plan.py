"""`plan`: simulate whole designs before a test or trial starts."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from brazo._base.checks import checked_seed, number, whole
from brazo._base.errors import InputError, choices
from brazo._base.memory import require_memory
from brazo.engine import available_cores
from brazo.planning.calibration import calibrated
from brazo.planning.characteristics import Candidate, characteristics, succeeded
from brazo.planning.outcomes import Payouts
from brazo.planning.protocol import EVEN_SPLIT, Plan
from brazo.planning.rehearsal import Rehearsal, Scenario
from brazo.planning.stage import Stage
from brazo.policies.machinery.lookup import Policies, labelled
from brazo.problems.families import as_problem
from brazo.problems.problem import Problem
from brazo.stats.design import EVEN, LARGEST_SIZE, LEARN, MOST_LOOKS, THRESHOLDS, Design
from brazo.stats.spending import SPENDING
lazy from brazo.problems.observed import one_problem

LEANS = {"adaptive": 1.0, "adaptive-2:1": 2.0, "adaptive-4:1": 4.0}
FOCUS = 1.0  # a trial need only pass one modest threshold, so it gives up on an arm sooner
ANYTIME, MOST_ARMS, MOST_BATCHES = "anytime", 100, 5000
USUAL_LOOKS, USUAL_BATCHES, ANYTIME_BATCHES = 10, 15, 100
USUAL_RUNS, CALIBRATION_RUNS, FEWEST_RUNS = 4000, 20_000, 400
WORK = 8_000_000  # runs times batches times pairs of arms, for a default number of runs


def plan(
    problem: Any,
    policies: Policies | None = None,
    horizon: int | None = None,
    *,
    power: float | None = None,
    alpha: float = 0.05,
    control: str | int | None = None,
    null: str = "any",
    looks: int | None = None,
    boundary: str = "obrien-fleming",
    stop_early: bool | None = None,
    futility: float = 0.0,
    drop: bool = False,
    burn_in: int | None = None,
    batch: int | None = None,
    floor: float | None = None,
    cap: float = 1.0,
    softening: float = 0.0,
    silence: Any = "default",
    delay: int = 0,
    drift: float = 0.0,
    outcome: str | None = None,
    runs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    client: Any = None,
    checkpoint: Any = None,
    **file: Any,
) -> Plan:
    """Simulate an even split and some adaptive designs for a test or trial, and recommend one.

    Give `horizon`, `power` or both.

    Parameters
    ----------
    problem : Problem, str, path or data frame
        The arms, with the means that you expect, or results to take them from.
    policies : list, optional
        Policies to try in place of the usual adaptive designs.
    horizon : int, optional
        The largest number of patients or visitors.
    power : float, optional
        The power to find a size for, such as 0.8.
    alpha : float
        The two-sided error rate.
    control : str, optional
        The arm that others must beat. It keeps at least an even share.
    null : {"any", "equal"}
        Whether the error rate must hold whichever arms are tied, or only when all are equal.
    looks : int, optional
        How many times the data are judged. The default is 1, or 10 in order to stop or drop early.
    boundary : {"obrien-fleming", "pocock", "anytime"}
        How alpha is spent over the looks. The last is the rule of an experiment with no fixed size.
    stop_early : bool, optional
        Whether a verdict ends the trial. By default it does, if there are several looks.
    futility : float
        The trial stops at a look where its chance of success is below this.
    drop : bool
        Whether an arm that the leader has beaten gets no more patients.
    burn_in : int, optional
        The number of patients on an even split at the start. The default is about a fifth.
    batch : int, optional
        The number of patients between changes of the split.
    floor, cap : float, optional
        Each arm's least and largest share.
    softening : float
        From 0, which leaves the probabilities alone, to 1, which is an even split.
    silence : {"missing", "ignored"} or float, optional
        What it means when a patient has no recorded outcome. The default for a trial is "missing".
    delay : int
        The number of patients who enrol before an outcome is known.
    drift : float
        An amount that is added gradually to every mean.
    outcome : str, optional
        What a reward counts, such as "deaths", for the report's sentences.
    runs, seed, threads, client, checkpoint : optional
        As for `simulate`.
    **file
        With results, `minimize` and the options that describe them, as for `analyze`.

    Returns
    -------
    Plan
        Its `designs` have their power, error rates and sizes. `recommended` is one of them, and
        `save(path)` writes it for a store and for `analyze`.

    Examples
    --------
    >>> plan = bz.plan(bz.Bernoulli([0.3, 0.5]), horizon=148)
    >>> 0.6 < plan.recommended["power"] < 0.75
    True
    """
    given = {key: value for key, value in locals().items() if key not in NOT_IN_CODE}
    notes: tuple[str, ...] = ()
    if file:
        problem, _, notes = one_problem(problem, file, bool(file.pop("minimize", False)))
    problem = as_problem(problem, same_in_every_run=True)
    if problem.changes or not 2 <= problem.arms <= MOST_ARMS:
        raise InputError(
            f"A plan needs 2 to {MOST_ARMS} arms with fixed means, typed in or from a file."
        )
    if horizon is None and power is None:
        raise InputError("Give the --horizon, or the --power to find a size for.")
    if power is not None and (problem.gaps == 0).sum() > 1 and control is None:
        raise InputError("No size gives that power: the best arms are equal.")
    for name, value, known in (
        ("null", null, ("any", "equal")),
        ("boundary", boundary, (*SPENDING, ANYTIME)),
    ):
        if value not in known:
            raise InputError(
                f"There is no {name} {value!r}. They are: {choices(str(value), known)}"
            )
    if boundary == ANYTIME and (null == "equal" or futility):
        raise InputError(
            "The anytime boundary has no calibrated looks, so it takes no null or futility."
        )
    if looks is None:
        looks = (
            ANYTIME_BATCHES
            if boundary == ANYTIME
            else USUAL_LOOKS
            if stop_early or drop or futility
            else 1
        )
    payouts = Payouts.of(problem)
    payouts.with_means(problem.means + number("drift", drift))  # it refuses rates past 0 or 1
    planner = Planner(
        problem=problem,
        scenario=Scenario(payouts, drift, whole("delay", delay, 0)),
        settings={
            "reward": payouts.kind,
            "minimize": problem.minimize,
            "silence": silence,
            "control": control,
            "protect_control": control is not None,
            "alpha": alpha,
            "floor": floor,
            "cap": cap,
            "softening": softening,
            "drop": bool(drop),
            "stop_on_verdict": looks != 1 if stop_early is None else bool(stop_early),
        },
        looks=whole("looks", looks, 1, MOST_LOOKS),
        boundary=boundary,
        null=null,
        futility=futility,
        burn_in=burn_in,
        batch=batch,
        runs=None if runs is None else whole("runs", runs, 2),
        seed=checked_seed(seed),
        stage=Stage(
            available_cores() if threads is None else whole("threads", threads, 1, 1024),
            client,
            checkpoint and _folder(checkpoint),
        ),
    )
    require_memory(100 * (runs or 0) * problem.arms, "Use fewer runs")
    rules: dict[str, dict[str, Any]] = {EVEN_SPLIT: {"policy": EVEN}}
    if policies is None and boundary == ANYTIME:
        rules[LEARN] = {"goal": LEARN}  # the default of a live experiment
    elif policies is None:
        leans = {name: lean for name, lean in LEANS.items() if lean > 1 or problem.arms > 2}
        rules |= {name: {"lean": lean, "focus": FOCUS} for name, lean in leans.items()}
    else:
        rules |= {name: {"policy": policy} for name, policy in labelled(policies).items()}
    if horizon is not None:
        horizon = whole("horizon", horizon, 2 * problem.arms, LARGEST_SIZE)
    power = None if power is None else number("power", power, 0.1, 0.999)
    candidates = [planner.candidate(name, rule, horizon, power) for name, rule in rules.items()]
    listed = "".join(f", {key}={value!r}" for key, value in given.items() if value is not None)
    code = f"bz.plan(bz.{problem!r}, {policies and list(rules)[1:]}{listed})"
    shown = {key: given[key] for key in ("alpha", "null", "boundary", "delay", "drift", "seed")}
    return Plan(problem, candidates, horizon, power, shown, outcome, code, notes)


NOT_IN_CODE = ("problem", "policies", "threads", "client", "checkpoint", "file")


def _folder(checkpoint: Any) -> Path:
    try:
        (folder := Path(checkpoint).expanduser()).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot keep a checkpoint in {checkpoint}: {error.strerror}.") from None
    return folder


@dataclass
class Planner:
    """What all the designs of one plan share, so that they are compared like with like."""

    problem: Problem
    scenario: Scenario
    settings: dict[str, Any]
    looks: int
    boundary: str
    null: str
    futility: float
    burn_in: int | None
    batch: int | None
    runs: int | None
    seed: int
    stage: Stage

    def candidate(
        self, name: str, rule: dict[str, Any], horizon: int | None, power: float | None
    ) -> Candidate:
        needed, planned = None, None
        if power is not None:
            planned, needed = self.sized(rule, power)
        if horizon is not None or planned is None:
            planned = self.calibrated(self.rehearsal(rule, horizon or 0))
        return characteristics(name, planned, self.null, needed, self.stage)

    def rehearsal(self, rule: dict[str, Any], size: int, like: Design | None = None) -> Rehearsal:
        """The design at that size, with the thresholds of one `like` it, or else with none yet."""
        arms, policy = list(self.problem.names), rule.get("policy")
        looks = sorted({math.ceil(size * (k + 1) / self.looks) for k in range(self.looks)})
        if self.boundary == ANYTIME:
            timing: dict[str, Any] = {"batch": looks[0], "burn_in": 0}
        else:
            batches = self.looks * math.ceil(USUAL_BATCHES / self.looks)
            batch = max(math.ceil(size / batches), 2 * len(arms))
            unknown = [0.0] * len(looks)
            timing = {
                "batch": batch,
                "burn_in": min(looks[0], batch * round(size / 5 / batch)),
                "blocks": True,
                "looks": looks,
                "futility": self.futility,
                **{k: getattr(like, k)[-len(looks) :] if like else unknown for k in THRESHOLDS},
            }
        timing |= {k: v for k in ("burn_in", "batch") if (v := getattr(self, k)) is not None}
        design = Design(
            **self.settings, **timing, **{**rule, "policy": policy and str(policy)}, horizon=size
        )
        design.check_arms(arms)
        if (batches := size // design.batch) > MOST_BATCHES:
            raise InputError(
                f"A plan simulates at most {MOST_BATCHES:,} batches. For {size:,} decisions, give "
                f"a --batch of at least {math.ceil(size / MOST_BATCHES):,}."
            )
        affordable = int(WORK / (batches + 10) / len(arms) ** 2)
        runs = self.runs or int(np.clip(affordable // 100 * 100, FEWEST_RUNS, USUAL_RUNS))
        if self.boundary == ANYTIME and not self.runs:
            runs = max(runs // 4, FEWEST_RUNS)
        policy = None if design.policy == EVEN else policy
        return Rehearsal(design, policy, arms, self.scenario, runs, (self.seed,))

    def calibrated(self, planned: Rehearsal) -> Rehearsal:
        if self.boundary == ANYTIME:
            return planned
        design = planned.design
        affordable = 4 * WORK / (design.looks[-1] / design.batch + 10) / len(planned.arms) ** 2
        runs = int(max(min(affordable, CALIBRATION_RUNS), min(100 / design.alpha, 10**6)))
        return replace(
            planned,
            design=calibrated(replace(planned, runs=runs), self.boundary, self.null, self.stage),
        )

    def sized(self, rule: dict[str, Any], power: float) -> tuple[Rehearsal, int | None]:
        """The design at the size that gives that power, and that size if there is one."""
        level, least = -special.ndtri(self.settings["alpha"] / 2), 2 * self.problem.arms
        size = first = self._first_guess(level + special.ndtri(power))
        planned = self.calibrated(self.rehearsal(rule, size))
        for attempt in range(1, 13):
            (runs,) = self.stage.rehearse([planned])
            reached = float(succeeded(planned, runs).mean())
            # A test's z grows with the root of its size.
            z = max(level + special.ndtri(np.clip(reached, 0.01, 0.9995)), 0.5)
            growth = np.clip(((level + special.ndtri(power)) / z) ** 2, 0.25, 4) ** min(
                1, 3 / attempt
            )
            wanted = int(np.clip(math.ceil(size * growth), least, LARGEST_SIZE))
            if abs(wanted - size) <= max(0.02 * size, 1):
                break
            size, planned = wanted, self.rehearsal(rule, wanted, planned.design)
            if (
                len(planned.design.looks) != len(planned.design.thresholds)
                or not 0.5 < size / first < 2
            ):
                first, planned = size, self.calibrated(planned)
        if size != first and size < 10**5:  # thresholds depend on the size only while it is small
            planned = self.calibrated(planned)
        return planned, size if reached > power - 0.05 else None

    def _first_guess(self, z: float) -> int:
        """What an even split needs for one comparison."""
        gaps, spread = self.problem.gaps, (self.scenario.payouts.spreads**2).mean()
        control = self.settings["control"]
        rival = (
            self.problem.names.index(str(control)) if str(control) in self.problem.names else None
        )
        gap = (rival is not None and gaps[rival]) or np.sort(gaps)[1]
        if not gap:
            raise InputError("No size gives that power: no arm is better than the control.")
        guess = 2 * self.problem.arms * spread * (z / gap) ** 2
        return int(np.clip(guess, max(4 * self.problem.arms, self.looks), LARGEST_SIZE))
