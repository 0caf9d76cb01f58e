"""`analyze`: a verdict that holds under adaptive assignment, peeking and drift."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

from brazo._base.checks import checked_seed, number
from brazo._base.errors import InputError
from brazo.analysis.exports import inquiry_in, replayed_export
from brazo.analysis.factorial import Factorial, analysed_by_factor
from brazo.analysis.groups import Analyses
from brazo.analysis.judging import Method, Split
from brazo.analysis.parts import Request, analysed, analysed_export, metric_and_direction
from brazo.analysis.result import Analysis
from brazo.logs.exported import POSITION, QUESTION
from brazo.logs.factors import split_arms
from brazo.logs.reading import drop_discarded, read_rows
from brazo.presentation.text import Text, call_text, listed, quoted
from brazo.stats.design import Source, design_in, read_design
from brazo.stats.inquiry import MAIN, Inquiry
from brazo.tables.header import MissingColumn
from brazo.tables.readings import settled
from brazo.tables.table import FileOptions, Table, roles_of

ONE_COLUMN = (
    "arm",
    "trials",
    "variance",
    "sd",
    "probability",
    "time",
    "unit",
    "by",
    "group",
    "per",
)
OWN_ROLES = ("arm", "reward", "probability", "time", "unit")
# With any of these, an export is not asked its own question.
OTHER_QUESTIONS = (
    *("trials", "cumulative", "columns", "arms", "event", "blank", "combine"),
    *("guardrail", "covariate", "cap", "group", "fixed", "per", "factors", "missing", "paired"),
)
MOST_METRICS, MOST_GROUPS, MOST_FACTORS = 100, 100_000, 20
SMALL_FILE = 2**26  # bytes, up to which a column that is named like a unit is checked for repeats
Names = str | Sequence[str] | None


def analyze(
    table: Any,
    *,
    arm: str | None = None,
    reward: Names = None,
    trials: str | None = None,
    variance: str | None = None,
    sd: str | None = None,
    cumulative: bool | None = None,
    columns: Sequence[str] | None = None,
    arms: Sequence[str] | None = None,
    event: str | None = None,
    blank: str | None = None,
    missing: Sequence[str | float] | str | float | None = None,
    drop_totals: bool | None = None,
    as_written: bool | None = None,
    probability: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    unit: str | None = None,
    combine: str | None = None,
    paired: bool | None = None,
    per: str | None = None,
    factors: Sequence[str] | None = None,
    guardrail: Names = None,
    covariate: Names = None,
    cap: float | None = None,
    by: str | None = None,
    group: str | None = None,
    control: str | None = None,
    minimize: bool = False,
    fixed: bool = False,
    alpha: float | None = None,
    margin: float | None = None,
    split: Split | None = None,
    design: Source | None = None,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Any:
    """Say whether an experiment has a winner, by a rule that allows for peeking and drift.

    Parameters
    ----------
    table : path, list of paths, data frame or dict of columns
        The log. With several files and no `arm`, each file is an arm. With a `unit`, exposures and
        events may be in different files.
    arm : str, optional
        The column that holds each row's arm.
    reward : str or list of str, optional
        The column of rewards. In a list, the first decides and the others are only reported.
    trials : str, optional
        A column of counts. Each row is then `reward` successes in `trials` tries, or their rate.
    variance, sd : str, optional
        With `trials`, a column of variances or standard deviations. `reward` is then a mean.
    cumulative : bool, optional
        Whether the rows are running totals.
    columns : list of str, optional
        One column for each arm, in place of `arm` and `reward`.
    arms : list of str, optional
        The only arms to keep.
    event : str, optional
        The text that counts as a reward of 1.
    blank : {"zero", "missing"}, optional
        What a blank reward means. It is needed only where that changes the answer.
    missing : list, optional
        Codes for a missing value, such as 999 or "not done".
    drop_totals, as_written : bool, optional
        Whether rows that look like totals are, or else that every row is data and every number an
        amount. They are needed only where that changes the answer.
    probability : str, optional
        The column with the probability of the arm played. Columns named p_<arm> give every arm's.
    time, unit : str, optional
        The columns that say when each row happened, and who it is about.
    time_format : str, optional
        How times are written, such as "%d/%m/%Y %H:%M", where that cannot be told.
    combine : {"total", "rate", "mean", "any"}, optional
        How a unit's rows make one observation. The default is a total for amounts, a rate per row
        for rewards of 0 and 1, and whether it had any for an `event`.
    paired : bool, optional
        Whether each unit, or each row of `columns`, meets every arm. With a `unit`, the
        default is to see from the rows.
    per : str, optional
        A column to divide by. Each arm's mean is then its total reward over its total of this.
    factors : list of str, optional
        The columns of a multivariate test, or names for the parts of each arm's name. The result
        then has an analysis for each of its `factors`, and says whether they `interact`.
    guardrail : str or list of str, optional
        Metrics that the winner must not harm. "refunds:lower" says that lower is better.
    covariate : str or list of str, optional
        Columns of what was known before assignment. Adjusting for them narrows the intervals.
    cap : float, optional
        A quantile, such as 0.99, at which to limit outliers on both tails.
    by : str, optional
        A column of segments, each of which gets its own result too.
    group : str, optional
        A column whose every value is a test of its own. The result is then a mapping of analyses.
    control : str, optional
        The arm that others are compared with.
    minimize : bool
        Whether lower rewards are better.
    fixed : bool
        Whether to use the ordinary test, for a finished experiment whose size and split were set in
        advance.
    alpha : float, optional
        The largest chance of a false claim. The default is 0.05.
    margin : float, optional
        The smallest difference that matters.
    split : list or dict, optional
        The intended shares, which the traffic is checked against.
    design : path or dict, optional
        A design that `plan` saved. It settles the question and the looks.
    seed : int
        It fixes the draws behind "chance best", where there are over 50 arms.
    encoding, decimal, sheet : str, optional
        The file's encoding, decimal mark and sheet, where they cannot be told from the file.

    Returns
    -------
    Analysis
        It has the `winner` or None, the `advice`, `better_than_control`, the `arms`, their
        `differences`, the `periods`, the `metrics`, the `segments` and any `warnings`. It prints as
        tables, and `report(path)` writes a page.

    Examples
    --------
    >>> totals = {"page": ["old", "new"], "sales": [150, 240], "visits": [2000, 2000]}
    >>> bz.analyze(totals, arm="page", reward="sales", trials="visits").winner
    'new'
    """
    given = {key: value for key, value in locals().items() if key != "table"}
    options = FileOptions(**{each.name: given[each.name] for each in fields(FileOptions)})
    roles, directions = _roles(given)
    asked = {key: given[key] for key in ("control", "alpha", "margin") if given[key] is not None}
    request = Request(
        question=asked | ({"minimize": True} if minimize or directions.get("reward") else {}),
        saved=None if design is None else read_design(design),
        method=Method(bool(fixed), split, checked_seed(seed)),
        cap=None if cap is None else number("cap, a quantile,", cap, 0.5, 1),
        directions=directions,
    )
    paths = table if isinstance(table, list | tuple) else [table]
    on_disk = [p for p in paths if isinstance(p, str | os.PathLike) and os.path.isfile(p)]
    read = partial(
        read_rows,
        table,
        options=options,
        suspects=sum(map(os.path.getsize, on_disk)) < SMALL_FILE,
    )
    results = read(roles) if factors is None else _with_factors(read, roles, given)

    inquiry, replay = inquiry_in(results), None
    _note_gaps(results, inquiry)
    drop_discarded(results)
    if inquiry and _asks_the_same(inquiry, given, request):
        replay = replayed_export(results, inquiry)
        request = replace(request, guardrails=[m for m in replay.metrics if m.guardrail])
    if inquiry and design is None:
        request = replace(request, question=_own_question(inquiry, results) | request.question)

    def work(reading: Table) -> Analysis | Analyses | Factorial:
        if factors:
            return analysed_by_factor(reading, request)
        return _by_group(reading, request) if group else analysed(reading, request)

    found: Analysis | Analyses | Factorial
    if inquiry and replay and not inquiry.by_context:
        found = analysed_export(replay, inquiry, results, request)
    elif design is not None or "holdout" in results.wanted:  # these say how to read the rows
        found = work(results)
    else:
        found, notes = settled(results, work, lambda each: each.claims, minimize)
        found.warnings += notes
    given["design"] = design if isinstance(design, Mapping) else design and os.fspath(design)
    found.code = call_text("analyze", table, given)
    return found


def _with_factors(
    read: Callable[[dict[str, Any]], Table], roles: dict[str, Any], given: Mapping[str, Any]
) -> Table:
    """The factors are columns or, in an export or beside an `arm`, the parts of its names."""
    factors = given["factors"]
    if isinstance(factors, str) or not 0 < len({*factors}) == len(factors) <= MOST_FACTORS:
        raise InputError(f"--factors must be a list of up to {MOST_FACTORS} different names.")
    for option in ("group", "design", "columns", "split"):
        if given[option] is not None:
            raise InputError(f"--{option} does not go with --factors.")
    try:
        if given["reward"] is not None:
            return read(roles | {f"factor {k + 1}": name for k, name in enumerate(factors)})
        missing = None
    except MissingColumn as error:
        missing = error
    try:
        results = read(roles)
    except InputError as error:
        raise missing or error from None
    split_arms(results, factors)
    return results


def _asks_the_same(inquiry: Inquiry, given: Mapping[str, Any], request: Request) -> bool:
    """Whether the options leave an export's rows and its question as they are."""
    design = inquiry.metrics[MAIN].design
    if request.saved is not None and design_in(request.saved) != design:
        return False
    if any(getattr(design, key) != value for key, value in request.question.items()):
        return False
    own_columns = all(given[role] in (None, role, [role]) for role in OWN_ROLES)
    return own_columns and not any(given[option] for option in OTHER_QUESTIONS)


def _own_question(inquiry: Inquiry, results: Table) -> dict[str, Any]:
    """What an export asks, as far as that still applies to another question about its rows."""
    design = inquiry.metrics[MAIN].design
    question: dict[str, Any] = {"alpha": design.alpha}
    has_control = design.control is not None and not roles_of(results.wanted, "factor")
    if has_control and (results.frame["arm"].cast(str) == design.control).any():
        question["control"] = design.control
    if results.wanted["reward"] == MAIN:
        question["margin"] = design.margin
    return question


def _note_gaps(results: Table, inquiry: Inquiry | None) -> None:
    if inquiry is None and POSITION in results.wanted:
        results.notes.append(
            Text(
                "This export has lost its question, which is in the first row of {column}. So it "
                "is judged like any file, and its verdict may differ from the experiment's.",
                column=QUESTION,
            )
        )
    elif inquiry and (lacking := inquiry.closed - inquiry.forgotten - results.frame.height) > 0:
        results.notes.append(
            Text(
                "This export lacks {n:,} of its rows, so its verdict may differ from the "
                "experiment's.",
                n=lacking,
            )
        )


def _roles(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, bool]]:
    """Each wanted column by its role, and the metrics whose direction was given."""
    roles, directions = {role: given[role] for role in ONE_COLUMN}, dict[str, bool]()
    for kind in ("reward", "guardrail", "covariate"):
        names = given[kind] if isinstance(given[kind], list | tuple) else [given[kind]]
        if len(names) > MOST_METRICS:
            raise InputError(f"Give --{kind} at most {MOST_METRICS} times.")
        for position, text in enumerate(name for name in names if name is not None):
            role = kind if (kind, position) == ("reward", 0) else f"{kind} {position + 1}"
            roles[role], lower = metric_and_direction(text)
            directions |= {} if lower is None else {role: lower}
    return roles, directions


def _by_group(results: Table, request: Request) -> Analyses:
    if results.frame["group"].n_unique() > MOST_GROUPS:
        raise InputError(f"{results.title('group')} has over {MOST_GROUPS:,} groups.")
    found, trouble = dict[str, Analysis](), dict[str, InputError]()
    parts = results.frame.drop_nulls("group").sort("group", maintain_order=True)
    for (name,), rows in parts.partition_by("group", as_dict=True).items():
        try:
            found[str(name)] = analysed(results.with_rows(rows), request)
            found[str(name)].name = str(name)
        except InputError as error:
            if rows["arm"].n_unique() > 1:
                raise InputError(f"In group {quoted(str(name))}: {error.args[0]}") from None
            trouble[str(name)] = error
    if not found:
        raise InputError(f"{results.source} has only one arm in each group.")
    notes: list[str] = list(results.notes)
    if trouble:
        notes.append(
            Text(
                "These groups have only one arm, and are left out: {names}.",
                names=listed(list(trouble)),
            )
        )
    if blanks := results.frame["group"].null_count():
        notes.append(Text("Rows with no group are left out: {n:,}.", n=blanks))
    return Analyses(found, notes)
