"""An experiment as it stands."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from brazo.context.encoder import MOST_FEATURES
from brazo.context.segments import segment_table
from brazo.document import Answer, Document, Grid, finite
from brazo.inference.verdict import span
from brazo.live.record import CODE, COUNTED, NUMBER, RUNNING, Record
from brazo.live.sums import HELD, HELD_TOTAL
from brazo.text import figure, percent, quoted

SILENT_TOO_LONG = 1000


@dataclass(repr=False)
class Status(Answer):
    facts: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.facts[key]

    def to_dict(self) -> dict[str, Any]:
        return self.facts

    def answer(self) -> str:
        verdict, state = self["verdict"], self["state"]
        found = "No winner yet."
        if self["segments"] is not None:
            found = "Each request gets the arm that suits its context."
        if verdict:
            found = (
                f"{quoted(verdict['winner'])} won, after {verdict['closed']:,} closed decisions."
            )
        serving = f", and serves {quoted(self['winner'])}" if self["winner"] is not None else ""
        return found if state == RUNNING else f"{found} The experiment is {state}{serving}."

    def table(self) -> Grid:
        rows = [
            [
                arm["name"] + " (retired)" * arm["retired"],
                percent(arm["probability"]),
                f"{arm['decisions']:,}",
                f"{arm['n']:,}",
                "" if arm["mean"] is None else figure(arm["mean"]),
                "too few data" if arm["low"] is None else span(arm["low"], arm["high"]),
            ]
            for arm in self["arms"]
        ]
        caption = (
            "{decisions:,} decisions, {open:,} still open. Rewards: {rewards:,} accepted, "
            "{duplicate:,} repeated, {late:,} late, {unknown:,} unknown."
        ).format(**self.facts)
        if self["segments"] is not None:
            caption += " Arms serve different requests, so their means do not rank them."
        if held := self["holdout"]:
            caption += (
                f" The holdout's {held['n']:,} earned {figure(held['mean'])} on an even split."
            )
        return Grid(
            ["Arm", "Traffic now", "Decisions", "Closed", "Mean", "Interval"], rows, caption
        )

    def for_whom(self) -> list[Grid]:
        return [segment_table(self["segments"])] if self["segments"] else []

    def describe(self) -> Document:
        warnings = (f"Warning: {w}" for w in self["warnings"])
        return Document([self.answer(), *warnings, *self.for_whom(), self.table()])


def _warnings(counts: dict[str, Any]) -> list[str]:
    found = []
    if not counts["rewards"] and counts["closed"] >= SILENT_TOO_LONG:
        found.append(f"{counts['closed']:,} decisions have closed, and no reward has ever arrived.")
    advice = {
        "late": "came after the window; it may be too short",
        "unknown": "named no known decision",
    }
    found += [
        f"{counts[k]:,} rewards {why}."
        for k, why in advice.items()
        if counts[k] > 0.05 * counts["rewards"]
    ]
    return found


def _context_warnings(record: Record) -> list[str]:
    counts, listed, found = record.counts, record.settings.context, []
    kinds = counts.get("features", {})
    if kinds and not record.personal:
        found.append(
            "Contexts are logged, but the policy does not use them. To choose by context, create "
            "an experiment with context=True."
        )
    if record.personal and counts["decisions"]:
        unseen = (
            [quoted(name) for name in listed if name not in kinds]
            if isinstance(listed, list)
            else []
        )
        if unseen or not (kinds or record.arm_features):
            found.append(f"No request has had {', '.join(unseen) or 'any context'} yet.")
    found += [
        f"{quoted(name)} has come both as a number and as digits in text, which are learned apart."
        for name, kind in kinds.items()
        if kind & NUMBER and kind & CODE
    ]
    if "cut" in counts:
        found.append(
            f"{counts['cut']:,} contexts had features past the first {MOST_FEATURES} names, which "
            "were left out. Create the experiment with a list of the features to use."
        )
    return found


def status_of(name: str, record: Record, shares: np.ndarray, segments: Any) -> Status:
    """`segments` is None unless arms are chosen by context."""
    sums, counts = record.sums, record.counts
    if record.state != RUNNING:
        served = (
            record.active().argmax() if record.winner is None else record.number_of(record.winner)
        )
        shares = 1.0 * (np.arange(len(shares)) == served)
    ends = np.where(sums.counts > 0, sums.arm_intervals(record.settings.alpha), np.nan)
    arms = [
        {
            "name": arm,
            "retired": k in record.retired,
            "probability": float(shares[k]),
            "decisions": counts["served"][k],
            "n": int(sums.counts[k]),
            **dict(zip(("mean", "low", "high"), map(finite, ends[:, k]), strict=True)),
        }
        for k, arm in enumerate(record.arms)
    ]
    held, total = sums.table[:, [HELD, HELD_TOTAL]].sum(axis=0).tolist()
    return Status(
        {
            "name": name,
            "state": record.state,
            "winner": record.winner,
            "verdict": record.verdict,
            "arms": arms,
            **{key: counts[key] for key in COUNTED if key != "settled"},
            "open": counts["decisions"] - counts["closed"],
            "holdout": {"n": int(held), "mean": total / held} if held else None,
            "segments": segments,
            "warnings": _warnings(counts) + _context_warnings(record),
            "settings": asdict(record.settings),
        }
    )
