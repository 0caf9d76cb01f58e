"""Charts of how a policy learns: where its pulls go, and what it believes."""

from typing import Any

import numpy as np
from scipy import special

from brazo._base.checks import whole
from brazo._base.errors import InputError
from brazo.presentation.canvas import Canvas, Chart, fill_style, series_style
from brazo.presentation.text import Text, figure
from brazo.problems.summary import arm_labels
from brazo.simulation.reports.arm_charts import most_pulled

LEVELS = special.ndtr(np.linspace(-3.6, 3.6, 240))


def pull_shares(result: Any, policy: str | None = None, *, lang: str = "en") -> Chart:
    """Each arm's share of the pulls around each round, over the first 128 runs.

    Parameters
    ----------
    result : Result
        What `simulate` returned for one problem of up to 30 arms.
    policy : str, optional
        The default is the one that lost least.

    Returns
    -------
    matplotlib.figure.Figure
        The chart. With `lang="es"`, its words are Spanish.

    Examples
    --------
    >>> bz.charts.pull_shares(bz.simulate("A", "thompson")).savefig("shares.svg")
    """
    outcome = result[policy or result.best]
    if not np.size(getattr(outcome, "pulls_so_far", ())):
        raise InputError("Pulls are kept over time for one problem with up to 30 arms.")
    pulls = np.diff(outcome.pulls_so_far.mean(axis=1), axis=0, prepend=0)
    shares, shown = pulls / pulls.sum(axis=1, keepdims=True), most_pulled(pulls.sum(axis=0))
    layers = [(arm_labels(outcome.problem)[arm], shares[:, arm]) for arm in shown]
    if others := shares.shape[1] - len(shown):
        layers.append((Text("{n:,} more", n=others), np.delete(shares, shown, 1).sum(axis=1)))
    canvas, rounds = Canvas(lang, Text("Round"), Text("Share of pulls")), outcome.curve.t
    floor, ends = np.zeros(len(rounds)), []
    for index, (label, share) in enumerate(layers):
        canvas.axes.fill_between(rounds, floor, floor + share, lw=0, **fill_style(index))
        ends.append((floor[-1] + share[-1] / 2, label, fill_style(index)["facecolor"]))
        floor = floor + share
    canvas.axes.set(xlim=(0, rounds[-1]), ylim=(0, 1))
    canvas.percent_ticks(canvas.axes.yaxis)
    canvas.label_ends(ends)
    return canvas.chart


def posteriors(trace: Any, after: int | None = None, *, lang: str = "en") -> Chart:
    """The posterior density of each arm's mean, in one run. A dashed line is the true mean.

    Parameters
    ----------
    trace : Trace
        What `trace` returned.
    after : int, optional
        The number of rounds played. The default is all of them.

    Returns
    -------
    matplotlib.figure.Figure
        The chart. With `lang="es"`, its words are Spanish.

    Examples
    --------
    >>> bz.charts.posteriors(bz.trace("A", "thompson", 100), after=20).savefig("posteriors.svg")
    """
    after = len(trace.choices) if after is None else whole("after", after, 1, len(trace.choices))
    pulls = np.bincount(trace.choices[:after], minlength=trace.problem.arms)
    canvas, entries = Canvas(lang, Text("An arm's mean"), Text("Posterior density")), []
    quantiles, means = trace.quantiles(LEVELS, after - 1), trace.problem.means
    for index, arm in enumerate(most_pulled(pulls)):
        values, style = quantiles[:, arm], series_style(index, len(LEVELS))
        if np.isfinite(values).all() and (np.diff(values) > 0).all():  # else it is not yet proper
            density = np.diff(LEVELS) / np.diff(values)
            (line,) = canvas.axes.plot((values[1:] + values[:-1]) / 2, density, **style)
            canvas.axes.axvline(means[arm], color=style["color"], lw=0.8, ls="--")
            name, mean = arm_labels(trace.problem)[arm], figure(means[arm])
            entries.append((line, Text("{arm}: true mean {mean}", arm=name, mean=mean)))
    canvas.axes.set_ylim(bottom=0)
    if entries:
        canvas.legend(entries)
    return canvas.chart
