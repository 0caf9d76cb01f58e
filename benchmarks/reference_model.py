"""What a live experiment must show, worked out plainly from a list of its decisions."""

import math
from dataclasses import dataclass, field

import numpy as np

from brazo.stats.boundary import radius
from brazo.stats.looks import Looks


@dataclass
class Visit:
    unit: str
    arm: str
    time: float
    probabilities: dict
    rewards: list = field(default_factory=list)  # each is (metric, value, delay, event)
    forgotten: bool = False


class Reference:
    def __init__(self, arms, settings):
        self.arms, self.retired, self.starters = list(arms), set(), len(arms)
        self.settings, self.window = settings, settings["window"]
        self.visits, self.by_unit, self.discarded, self.stops = [], {}, [], set()
        self.closed = 0

    def add(self, unit, decision, now):
        self.by_unit[unit] = Visit(unit, decision.arm, now, decision.probabilities)
        self.visits.append(self.by_unit[unit])

    def window_of(self, metric):
        return self.settings["metrics"].get(metric, {}).get("window", self.window)

    def is_binary(self, metric):
        return metric != "reward" or self.settings["reward"] == "binary"

    @property
    def silence_is_missing(self):
        return self.settings["silence"] == "missing"

    def reward(self, unit, metric, value, event, time, now):
        """Returns the answer that the store must give."""
        visit, window = self.by_unit[unit], self.window_of(metric)
        for known_metric, known_value, delay, known_event in visit.rewards:
            if self.is_binary(metric):
                first_counts = metric == "reward" and self.silence_is_missing
                sooner = time is not None and delay >= window and event != known_event
                same = first_counts or (known_value >= value and not sooner)
            else:
                same = event is not None and (event, value < 0) == (known_event, known_value < 0)
            if known_metric == metric and same:
                return {"duplicate", "late"}
        delay = (now if time is None else time) - visit.time
        visit.rewards.append((metric, value, delay, event))
        return {"accepted" if delay < window else "late"}

    def value(self, visit, metric):
        window = self.window_of(metric)
        values = [v for name, v, delay, _ in visit.rewards if name == metric and delay < window]
        if not values:
            return math.nan if metric == "reward" and self.silence_is_missing else 0.0
        return max(values) if self.is_binary(metric) else sum(values)

    def close(self, now, several):
        """`several` says whether some decision has ever had two rewards."""
        early = self.silence_is_missing and not self.settings["metrics"] and not several
        self.closed = 0
        for visit in self.visits:
            answered = early and (visit.rewards or visit.forgotten)
            if now - visit.time < self.window and not answered:
                return
            self.closed += 1

    def counting(self):
        """The closed decisions that count, each with its position."""
        return [
            (position, visit)
            for position, visit in enumerate(self.visits[: self.closed], 1)
            if not visit.forgotten and not any(a <= visit.time < b for a, b in self.discarded)
        ]

    def figures(self, metric):
        """By arm: the number of rewards, their sum, and the number that are missing."""
        found = {arm: [0, 0.0, 0] for arm in self.arms}
        for _, visit in self.counting():
            if math.isnan(value := self.value(visit, metric)):
                found[visit.arm][2] += 1
            else:
                found[visit.arm][0] += 1
                found[visit.arm][1] += value
        return found

    def leads(self, metric, sign, risks):
        """For 0/1 rewards: at each look, each arm's estimated lead over each, and its low end."""
        rows = [(p, v, self.value(v, metric)) for p, v in self.counting()]
        rows = [row for row in rows if not math.isnan(row[2])]
        extra = tuple(sorted(self.stops | {self.settings["horizon"] or 0}))
        looks = Looks(((0, len(self.arms)),), extra, self.visits[0].time if self.visits else 0.0)
        sizes, arms = looks.up_to(self.closed), len(self.arms)
        if not rows or not len(sizes):
            return np.zeros((2, 0, arms, arms))
        positions, rewards = (np.array([row[k] for row in rows]) for k in (0, 2))
        played = np.array([[v.arm == arm for arm in self.arms] for _, v, _ in rows])
        p = np.array([[v.probabilities.get(arm, 0) for arm in self.arms] for _, v, _ in rows])
        # A reward's centre is the mean as of the first look, hour or day after the last doubling.
        periods = looks.periods(np.array([v.time for _, v, _ in rows]))
        block = np.searchsorted(sizes, positions) + np.cumsum(np.diff(periods, prepend=0) > 0)
        earlier = np.searchsorted(block, block)
        first_with = {count.bit_length(): count for count in reversed(earlier.tolist())}
        earlier = np.array([first_with[count.bit_length()] for count in earlier.tolist()])
        centres = (np.append(0, rewards.cumsum())[earlier] + 0.5) / (earlier + 1)
        q = p[:, :, None] / (p[:, :, None] + p[:, None, :] + 1e-300)
        x = played[:, :, None] * (1 - q) - played[:, None, :] * q
        x = sign * x * (rewards - centres)[:, None, None]
        weight = (played[:, :, None] | played[:, None, :]) * q * (1 - q)
        counted = np.searchsorted(positions, sizes, "right")
        weight, total, squares, cubes, fourths = (
            np.concatenate([np.zeros((1, arms, arms)), terms.cumsum(axis=0)])[counted]
            for terms in (weight, x, x * x, x * x * x, x * x * x * x)
        )
        seen = np.concatenate([np.zeros((1, arms)), played.cumsum(axis=0)])[counted] > 0
        known = (weight > 1e-9) & seen[:, :, None] & seen[:, None, :] & (total > 0)
        risk = np.broadcast_to(np.minimum.outer(risks, risks), total.shape)
        reach = np.full(total.shape, np.inf)
        reach[known] = radius(squares[known], 1.0, risk[known], cubes[known], fourths[known])
        weight = np.where(weight > 1e-9, weight, np.inf)
        return total / weight, np.where(known, (total - reach.clip(0, 1e9)) / weight, -1)

    def risks(self, alpha, strict, controlled=True):
        count = self.starters
        if self.settings["control"] and controlled:
            first = alpha / (2 * (count - 1))
        else:
            first = alpha / (count if strict else 2)
        later = [0.2 * alpha / (m * (m + 1)) for m in range(1, len(self.arms) - count + 1)]
        return np.array([first] * count + [min(first, risk) for risk in later])

    def winners(self, harmful):
        """The arms that have ever beaten all others, and the one that has led ever since."""
        settings = self.settings
        risks = self.risks(0.05, settings["margin"] or settings["drop"])
        leads, lows = self.leads("reward", -1 if settings["minimize"] else 1, risks)
        active = [k for k, arm in enumerate(self.arms) if arm not in self.retired]
        safe = [k for k in active if self.arms[k] not in harmful]
        racing, ever, standing = safe if len(safe) > 1 else active, set(), None
        for arm in safe if len(racing) > 1 else ():
            rivals = [k for k in racing if k != arm]
            wins = np.flatnonzero((lows[:, arm, rivals] > 0).all(axis=1))
            if len(wins):
                ever.add(self.arms[arm])
                if (leads[wins[-1] :, arm, rivals] > 0).all():
                    standing = self.arms[arm]
        return ever, standing

    def harmful(self, guardrail):
        """The arms that some look has shown to be worse than the control, or than any arm."""
        risks = self.risks(0.05, True)
        if self.arms[0] in self.retired:
            risks = np.maximum(risks, self.risks(0.05, True, controlled=False))
        _, lows = self.leads(guardrail, -1, risks)
        active = [k for k, arm in enumerate(self.arms) if arm not in self.retired]
        # The arms beside which it was shown may have been retired since.
        controlled = self.settings["control"] and self.arms[0] not in self.retired
        bases = [0] if controlled else list(range(len(self.arms)))
        margin = self.settings["metrics"][guardrail].get("margin", 0)
        return {self.arms[k] for k in active if (lows[:, bases, k] > margin).any()}
