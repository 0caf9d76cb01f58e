"""Charts of a problem's arms, and of what one run came to believe about them."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from brazo._base.errors import InputError
from brazo.presentation.canvas import COLOURS, INK, MARKERS, Canvas, Chart, series_style
from brazo.presentation.text import Text, figure
from brazo.problems.changing import Changing
from brazo.problems.families import as_problem
from brazo.problems.problem import NO_BOUND, Problem
from brazo.problems.summary import LISTED_ARMS, arm_labels, listed_arms

SAMPLE, BINS = 20_000, 48
MARKED_ARMS = 6


def most_pulled(pulls: np.ndarray) -> np.ndarray:
    return np.sort((-pulls).argsort(kind="stable")[:MARKED_ARMS])


def arms(problem: Problem, *, lang: str = "en") -> Chart:
    """Each arm's distribution of rewards or, with more than 12 arms, all their means in order.

    Returns
    -------
    matplotlib.figure.Figure
        The chart. With `lang="es"`, its words are Spanish.

    Examples
    --------
    >>> bz.charts.arms(bz.problem("B")).savefig("arms.svg")
    """
    if isinstance(problem, Changing):
        return _means_over_time(problem, lang)
    if as_problem(problem, same_in_every_run=True).arms > LISTED_ARMS or problem.features:
        canvas = Canvas(lang, Text("Arms, best first"), Text("Mean reward"))
        canvas.axes.plot(
            1 + np.arange(problem.arms), problem.means[problem.gaps.argsort()], color=COLOURS[0]
        )
        return canvas.chart
    if problem.family.binary:
        canvas = Canvas(lang, Text("Chance of a reward of 1"))
        canvas.axes.barh(canvas.rows(arm_labels(problem)), problem.means, 1, color=COLOURS[0])
        canvas.axes.set_xlim(0, min(1, 1.1 * problem.means.max()) or 1)
        canvas.percent_ticks(canvas.axes.xaxis)
        return canvas.chart
    return _histograms(problem, lang)


def _means_over_time(problem: Changing, lang: str) -> Chart:
    canvas = Canvas(lang, Text("Round"), Text("Mean reward"))
    means = problem.sampled_means()
    parts = np.array_split(np.arange(len(means)), min(len(means), 100))
    rounds = [1 + part.mean() * problem.horizon / len(means) for part in parts]
    entries: list[tuple[Artist, str]] = []
    for index, arm in enumerate(listed_arms(problem, MARKED_ARMS)):
        heights = [means[part, arm].mean() for part in parts]
        line = canvas.axes.plot(rounds, heights, **series_style(index, len(parts)))[0]
        entries.append((line, arm_labels(problem)[arm]))
    canvas.legend(entries)
    return canvas.chart


def _histograms(problem: Problem, lang: str) -> Chart:
    samples = [problem.typical_rewards(arm, SAMPLE) for arm in range(problem.arms)]
    ends = np.r_[np.ravel([np.quantile(s, [0.002, 0.998]) for s in samples]), problem.means]
    low, high = ends.min(), ends.max()
    whole = all((s == s.round()).all() for s in samples)
    step = (np.ceil((high - low) / BINS) if whole else (high - low) / BINS) or max(
        1, abs(low) / 1e6
    )
    start = np.floor(low) - 0.5 if whole else low
    edges = start + step * np.arange(int((high - start) / step) + 2)
    canvas = Canvas(lang, Text("Reward"))
    rows = canvas.rows(arm_labels(problem), height=2)
    for floor, sample in zip(rows - 1, samples, strict=True):
        counts = np.histogram(sample, edges)[0]
        heights = np.where(counts > 0, np.maximum(2 * counts / counts.max(initial=1), 0.06), 0)
        canvas.axes.stairs(floor + heights, edges, baseline=floor, fill=True, color="#7fb8d8")
    canvas.axes.vlines(problem.means, rows - 1, rows + 1, color=INK)
    mean = Line2D([], [], marker="|", markersize=11, linestyle="", color=INK)
    canvas.legend([(Patch(color="#7fb8d8"), Text("Rewards")), (mean, Text("Mean"))])
    return canvas.chart


def kl(problem: Problem, *, lang: str = "en") -> Chart:
    """KL divergence to the best mean, against an arm's own. It vanishes faster than the gap.

    Returns
    -------
    matplotlib.figure.Figure
        The chart. With `lang="es"`, its words are Spanish.

    Examples
    --------
    >>> bz.charts.kl(bz.problem("A")).savefig("kl.svg")
    """
    if not as_problem(problem, same_in_every_run=True).has_bound:
        raise InputError(NO_BOUND)
    canvas = Canvas(lang, Text("An arm's mean"), Text("KL divergence to the best mean"))
    shown = listed_arms(problem, MARKED_ARMS)
    shown = shown[np.isfinite(problem.divergences[shown])]
    reach = 1.25 * (problem.gaps[shown].max() or abs(problem.best_mean) / 2 or 0.5)
    means = (problem.best_mean + np.linspace(-reach, reach, 200)).clip(*problem.mean_range)
    curves = problem.family.kl(means[:, None], problem.best_mean)
    for curve in np.unique(curves[:, shown] if curves.shape[1] > 1 else curves, axis=1).T:
        canvas.axes.plot(means, curve, color=INK, lw=1)
    entries: list[tuple[Artist, str]] = []
    for index, arm in enumerate(shown):
        style: dict[str, Any] = {
            "marker": MARKERS[index],
            "color": COLOURS[index],
            "clip_on": False,
        }
        point = canvas.axes.plot(problem.means[arm], problem.divergences[arm], ls="", **style)
        entries.append((point[0], arm_labels(problem)[arm]))
    canvas.axes.set_ylim(0, 1.6 * problem.divergences[shown].max() or None)
    canvas.legend(entries)
    return canvas.chart


def beliefs(trace: Any, *, lang: str = "en") -> Chart:
    """Each arm's posterior mean and 90% interval after every round, above the arms played.

    Returns
    -------
    matplotlib.figure.Figure
        The chart. With `lang="es"`, its words are Spanish.

    Examples
    --------
    >>> bz.charts.beliefs(bz.trace("A", "thompson")).savefig("beliefs.svg")
    """
    problem, rounds = trace.problem, 1 + np.arange(len(trace.choices))
    pulls = np.bincount(trace.choices, minlength=problem.arms)
    shown = most_pulled(pulls)
    canvas = Canvas(
        lang, Text("Round"), Text("Belief about the mean"), 0.8 + 1.15 * len(shown), len(shown)
    )
    low, middle, high = trace.beliefs[:, :, shown]
    bottom = min(np.nanmin(np.r_[low[len(low) // 4 :].ravel(), np.inf]), problem.means[shown].min())
    top = max(np.nanmax(np.r_[high[len(high) // 4 :].ravel(), -np.inf]), problem.means[shown].max())
    step, colour = (top - bottom or 1) / 10, COLOURS[0]
    for index, (arm, panel) in enumerate(zip(shown, canvas.panels, strict=True)):
        name, truth = arm_labels(problem)[arm], problem.means[arm]
        canvas.title(panel, Text("{arm}: true mean {mean}", arm=name, mean=figure(truth)))
        band, played = (
            np.clip([low[:, index], high[:, index]], bottom, top),
            rounds[trace.choices == arm],
        )
        entries = [
            (panel.plot(rounds, middle[:, index], color=colour)[0], Text("Belief")),
            (
                panel.fill_between(rounds, *band, color=colour, alpha=0.2, lw=0),
                Text("90% interval"),
            ),
            (panel.axhline(truth, color=INK, lw=1, ls="--"), Text("True mean")),
            (
                panel.plot(played, 0 * played + bottom - step, "|", ms=4, color=INK)[0],
                Text("Played"),
            ),
        ]
    canvas.axes.set_ylim(bottom - 2 * step, top + step)
    canvas.legend(entries)
    return canvas.chart
