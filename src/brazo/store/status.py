"""An experiment as it stands."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from brazo.analysis import advice, claims, grids
from brazo.analysis.findings import Findings
from brazo.analysis.live import together
from brazo.context.segments import segment_table
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid
from brazo.presentation.text import Text, figure, percent, quoted
from brazo.stats.inquiry import MAIN
from brazo.stats.sums import Tally
from brazo.store import reviewing, rollout, timeline
from brazo.store.alerts import warnings_of
from brazo.store.allocation import Allocator
from brazo.store.contextual import recent_contexts
from brazo.store.record import CONCLUDED, RUNNING, Record
from brazo.store.rows import Rows
from brazo.store.state import NEVER, Claims
from brazo.store.verdicts import verdict_facts

NO_CLAIMS = asdict(Claims())
MOST_PROVISIONAL = 20_000  # open decisions that a status reads


@dataclass(repr=False)
class Status(Answer, Mapping[str, Any]):
    facts: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.facts[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.facts)

    def __len__(self) -> int:
        return len(self.facts)

    def to_dict(self) -> dict[str, Any]:
        return {**self.facts, "answer": self.answer()}

    def with_claims(self) -> dict[str, Any]:
        """The facts as a file's analysis has them, where the winner is the verdict's."""
        verdict = self["verdict"] or NO_CLAIMS
        made = {key: verdict[key] for key in NO_CLAIMS}
        return {**self.facts, **made, "futile": made["futile"] or self["futile"]}

    def answer(self) -> str:
        """A stopped experiment says so first, since that decides what visitors see."""
        facts = self.with_claims()
        if self["segments"] is not None:
            harm = claims.harm_sentences(facts)
            return " ".join([*self._state_sentences(), *harm, *self.gain_sentences()])
        won = None
        if facts["winner"]:
            size = self["verdict"]["closed"]
            won = Text(
                "{arm} won, after {n:,} closed decisions.", arm=quoted(facts["winner"]), n=size
            )
        facts["final"] |= self["state"] == CONCLUDED
        said: list[str] = [*claims.verdict_sentences(facts, won), *claims.figure_sentences(facts)]
        gap = claims.main_gap(facts)
        if won and gap and claims.known(gap["low"], gap["high"]) and gap["low"] < 0 < gap["high"]:
            said.append(
                "That range left out 0 when the verdict came, which is all that a win needs."
            )
        said += claims.change_sentences(facts)
        return " ".join([*self._state_sentences(), *said, *self.advice_sentences()])

    def _state_sentences(self) -> list[str]:
        if self["serving"] is None:
            return []
        whom = "everyone" if self["serves_everyone"] else "new visitors"
        serving = f"serves {quoted(self['serving'])} to {whom}"
        state = "full" if self["state"] == RUNNING else self["state"]
        return [f"The experiment is {state}, and {serving}."]

    def gain_sentences(self) -> list[str]:
        if not (gain := self["gain"]):
            return ["It is too soon to say whether choosing by context pays."]
        said = "It is not yet clear whether choosing by context pays."
        if gain["low"] > 0 or gain["high"] < 0:
            said = f"Choosing by context {'pays' if gain['low'] > 0 else 'has not paid so far'}."
        sign = -1 if self["minimize"] else 1
        size, low, high = (claims.change(sign * v, False, self["is_rate"]) for v in gain.values())
        return [
            said,
            f"With it, {self['metric']} is {size} than with the best single arm "
            f"({100 * (1 - self['alpha']):g}% range: {low} to {high}).",
        ]

    def advice_sentences(self) -> list[str]:
        """The advice, in the words that suit the experiment's state."""
        action, reason = self["advice"]["action"], self["advice"]["reason"]
        if self["state"] == CONCLUDED:
            return []
        if action == advice.CONCLUDE:
            return [*filter(None, [reason]), "Conclude the experiment to show it to everyone."]
        if ahead := [size for size in self["settings"]["looks"] if size > self["closed"]]:
            return [f"The next look is at {ahead[0]:,} outcomes."]
        if action == advice.WAIT and self["serving"] is not None:  # so it cannot keep running
            waiting = self["state"] == RUNNING and self["open"]
            return ["Choose an arm once the last windows have ended."] if waiting else []
        return [reason] if reason else []

    def table(self) -> Grid:
        arms, adjusted, as_rate = (
            claims.ranked(self.facts),
            self["plain_means_mislead"],
            self["is_rate"],
        )
        columns = {
            "Arm": [arm["name"] + " (retired)" * arm["retired"] for arm in arms],
            "Traffic now": [percent(arm["probability"]) for arm in arms],
            "Decisions": [f"{arm['decisions']:,}" for arm in arms],
            "Open": [f"{arm['open']:,}" for arm in arms],
            "Forgotten": [f"{arm['forgotten']:,}" for arm in arms]
            * any(arm["forgotten"] for arm in arms),
            "Missing": [f"{arm['missing']:,}" for arm in arms]
            * any(arm["missing"] for arm in arms),
            "Counted": [f"{arm['n']:,}" for arm in arms],
            "Mean": claims.means_column(arms, "mean", as_rate),
            "Like for like": claims.means_column(arms, "like_for_like", as_rate) * adjusted,
            "Interval": [claims.span(arm["low"], arm["high"], as_rate) for arm in arms],
        }
        if any(arm["provisional"] for arm in arms):
            so_far = [arm["provisional"] or {"n": 0, "mean": None} for arm in arms]
            columns["Provisional count"] = [f"{each['n']:,}" for each in so_far]
            columns["Provisional mean"] = claims.means_column(so_far, "mean", as_rate)
        caption = (
            "{decisions:,} decisions, {open:,} still open. Rewards: {rewards:,} accepted, "
            "{duplicate:,} repeated, {late:,} late, {unknown:,} unknown."
        ).format(**self.facts)
        if self["segments"] is not None:
            caption += " Arms serve different requests, so their means do not rank them."
        caption += f" {claims.LIKE_FOR_LIKE}" * adjusted
        if "Provisional mean" in columns:
            caption += (
                " Provisional figures add the rewards of open decisions, which the verdict counts "
                "once every earlier decision has closed."
            )
        if self["discarded"]:
            caption += " Discarded periods are not counted."
        if held := self["holdout"]:
            caption += (
                f" The holdout's {held['n']:,} earned {figure(held['mean'])} on an even split."
            )
        caption += " Lower is better." * self["minimize"]
        return Grid.of(columns, caption)

    def tables(self) -> list[Grid]:
        found, facts = [self.table()], self.with_claims()
        if self["segments"]:
            found.insert(0, segment_table(self["segments"]))
        if self["closed"] and self["segments"] is None:
            found += [*grids.gap_table(facts), *grids.period_table(facts)]
        return found + grids.metric_table(facts) if self["closed"] else found

    def describe(self) -> Document:
        return Document(
            [self.answer(), *(f"Warning: {w}" for w in self["warnings"]), *self.tables()]
        )


def _gain(record: Record, step: float | None) -> dict[str, float] | None:
    """How much better choosing by context has done than the best single arm would have."""
    if not record.contextual or step is None:
        return None
    settings, gains = record.settings, record.learning.gains
    if not (among := record.active() & (gains.tally.count > 0)).any():
        return None
    gain = gains.over_the_best(among, step, settings.sign, settings.alpha)
    limit = 1 if settings.binary else np.inf
    return {end: float(np.clip(value, -limit, limit)) for end, value in gain._asdict().items()}


def _provisional(record: Record, findings: Findings) -> list[dict[str, float] | None]:
    """Each arm's count and mean with its open decisions' rewards, where silence has no value."""
    arms, rows = len(record.arms), []
    if record.settings.leaves_out_silence and not record.settings.looks:
        waiting = record.rows_after(record.state.frontier.place, MOST_PROVISIONAL)
        rows = [row for row in waiting if row.reward is not None and record.counts(row)]
    if not rows:
        return [None] * arms
    arrays = Rows.read(record.sql, rows, arms, MAIN, record.settings)
    arrays = arrays[~np.isnan(arrays.reward)]
    n, mean = np.nan_to_num([(arm.n, arm.mean) for arm in findings.arms]).T
    tally = Tally(n, n * mean, 0 * n) + Tally.of(arrays.arm, arrays.reward, arms)
    return [
        {"n": round(count), "mean": mean} if count else None
        for count, mean in zip(tally.count.tolist(), tally.mean.tolist(), strict=True)
    ]


def _traffic(record: Record, allocator: Allocator, contexts: list[Any]) -> list[float]:
    """Each arm's share of new visitors."""
    if record.stage != RUNNING or record.is_full:
        return [float(arm == record.serving) for arm in record.arms]
    offered = np.array(record.offered())
    each = [allocator.probabilities(record, offered, context) for context in contexts or [{}]]
    return list(map(float, np.mean(each, axis=0)))


def status_of(record: Record, allocator: Allocator) -> Status:
    settings, state, reviewed = record.settings, record.state, reviewing.reviewed(record)
    main = reviewed[MAIN]
    findings = together(list(settings.by_metric), {k: v.replayed for k, v in reviewed.items()})
    facts = findings.all_facts()
    contexts = recent_contexts(record) if record.contextual else []
    traffic, segments, identifiers = _traffic(record, allocator, contexts), None, []
    if record.contextual:
        segments = allocator.context_model.favoured(record, contexts)
        identifiers = allocator.context_model.run.encoder.left_out
    if record.stage == CONCLUDED and facts["advice"]["action"] != advice.CONCLUDE:
        facts["advice"] = {"action": "none", "arm": None, "reason": "It is concluded."}
    arms = [
        {
            **{key: arm[key] for key in arm if key not in ("probability_best", "expected_loss")},
            "probability": share,
            "decisions": counts.served,
            "open": counts.served - counts.closed,
            "late": counts.late,
            "forgotten": counts.forgotten,
            "provisional": so_far,
        }
        for arm, share, counts, so_far in zip(
            facts["arms"], traffic, state.by_arm, _provisional(record, findings), strict=True
        )
    ]
    holdout = None
    if main.held_out:
        holdout = {"n": main.held_out, "mean": main.held_out_total / main.held_out}
    return Status(
        {
            **{key: facts[key] for key in facts if key == "futile" or key not in NO_CLAIMS},
            "name": record.name,
            "archived": bool(record.archived),
            "state": record.stage,
            "winner": record.winner,
            "serving": None if record.stage == RUNNING and not record.is_full else record.serving,
            "serves_everyone": record.serves_everyone,
            "exposure": rollout.exposure(record),
            "split_is_held": rollout.chosen_split(record) is not None,
            "decisions_per_second": timeline.pace(record),
            "gain": _gain(record, main.replayed.step),
            "verdict": verdict_facts(main.replayed),
            "arms": arms,
            "decisions": state.served.decisions,
            "closed": state.frontier.closed,
            "open": state.served.decisions - state.frontier.closed,
            "silent": main.silent,
            "rewards": state.answers.accepted,
            "duplicate": state.answers.duplicate,
            "late": state.answers.late,
            "unknown": state.answers.unknown,
            "ignored": state.answers.ignored,
            "discarded": [
                {"since": None if start == -NEVER else start, "before": end}
                for start, end in state.operations.discarded
            ],
            "holdout": holdout,
            "segments": segments,
            "warnings": warnings_of(record, findings, reviewed, identifiers),
            "history": record.history(),
            "settings": asdict(settings),
        }
    )
