"""Random histories: `python benchmarks/histories.py [COUNT] [FIRST_SEED] [postgresql]`.

After each step, the status must agree with a plain reference model, with the same store opened
again, and with `analyze` of its export. A failure names its seed, which repeats it.
"""

import contextlib
import math
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from reference_model import Reference
from visitors import DAY, HOUR, MINUTE, Shop

import brazo as bz

STEPS = 8
SHARED = ("leader", "control", "harmed", "suspected", "obstacle", "change", "provisional_until")
CLAIMS = ("winner", "good_enough", "better_than_control", "worse_than_control")
# Only rewards, erasure and discarding can overturn harm.
KEEP_HARM = ("prefetch", "pause", "conclude", "resume", "add_arm", "retire_arm", "lengthen_window")
WEIGHTS = {
    **{"traffic": 9, "upload": 4, "late": 2, "repeat": 1, "cancel": 1, "wait": 3, "turn": 2},
    **{"prefetch": 1, "pause": 1, "conclude": 0.5, "resume": 1, "add_arm": 1, "retire_arm": 1},
    **{"lengthen_window": 1, "discard": 1, "restore": 0.3, "forget": 1, "restart": 1},
}


def assert_same(ours, theirs, where=""):
    if isinstance(ours, dict):
        for key in ours.keys() & theirs.keys():
            assert_same(ours[key], theirs[key], f"{where}.{key}")
    elif isinstance(ours, list):
        assert len(ours) == len(theirs), (where, ours, theirs)
        for k, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where}[{k}]")
    elif isinstance(ours, float) and isinstance(theirs, float):
        assert math.isclose(ours, theirs, rel_tol=1e-7, abs_tol=1e-7), (where, ours, theirs)
    else:
        assert ours == theirs, (where, ours, theirs)


class History:
    def __init__(self, place, seed):
        self.shop, self.name = Shop(place, seed, timeout=30), f"x{seed}"
        self.rng, self.seen = self.shop.rng, Counter()
        arms, self.settings = "abc"[: self.pick(2, 2, 3)], self.random_settings()
        self.shop.create(arms, self.name, **self.settings)
        self.model = Reference(arms, self.settings)
        rates = self.rng.permutation(self.pick([0.2, 0.2, 0.9], [0.15, 0.5, 0.95]))
        self.rates = dict(zip("abcde", [*rates, 0.2, 0.95], strict=True))
        self.refunds = dict(
            zip("abcde", [0.15, self.pick(0.15, 0.8, 0.8), 0.15, 0.8, 0.15], strict=True)
        )
        self.unsent, self.sent, self.prefetched, self.bystanders = [], [], [], []
        self.units, self.several, self.kept_harm, self.status = 0, False, False, None

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def some(self, items, share):
        return [item for item in items if self.rng.random() < share]

    def random_settings(self):
        guardrail = {"reward": "binary", "minimize": True, "guardrail": True}
        guardrail |= self.pick({}, {}, {"margin": 0.2}, {"window": DAY})
        return {
            "reward": self.pick("binary", "binary", "real"),
            "silence": self.pick(0, 0, "missing"),
            "window": HOUR,
            "minimize": self.pick(False, False, True),
            "control": self.pick(None, "a"),
            "margin": self.pick(None, None, None, 0.25),
            "metrics": self.pick(
                {}, {}, {}, {"refund": guardrail}, {"refund": guardrail, "seen": {}}
            ),
            "confirm": self.pick(0, 2 * HOUR, None),
            "stop_on_verdict": self.pick(False, False, True),
            "horizon": self.pick(None, None, None, 150),
            "holdout": self.pick(0, 0, 0.2),
            "drop": self.pick(False, False, False, True),
            "batch": self.pick(1, 1, 1, 25),
            **self.pick({}, {}, {}, {"policy": "uniform"}, {"goal": "earn"}),
        }

    @property
    def experiment(self):
        return self.shop.store[self.name]

    def fresh_units(self, count):
        self.units += count
        return [f"{self.name}-{k}" for k in range(self.units - count, self.units)]

    def decide(self, units, prefetch=False):
        made = self.experiment.decide_many(units, prefetch=prefetch)
        status = self.status = self.experiment.status() if self.status is None else self.status
        active = set(self.model.arms) - self.model.retired
        safe = (active - status["harmed"].keys()) or active
        assert {decision.arm for decision in made} <= safe, "a harmful or retired arm was served"
        return made

    def traffic(self):
        units = self.fresh_units(self.pick(30, 80, 80, 120)) + self.prefetched
        units, self.prefetched = units + self.some(list(self.model.by_unit), 0.1), []
        rewards, now = [], self.shop.now
        for unit, decision in zip(units, self.decide(units), strict=True):
            if known := self.model.by_unit.get(unit):
                assert decision.id == "uncounted" or decision.arm == known.arm
            elif decision.id != "uncounted":
                assert math.isclose(sum(decision.probabilities.values()), 1)
                self.model.add(unit, decision, now)
                rewards += self.outcomes(unit, decision.arm)
            elif decision.reason == "paused":
                self.bystanders.append(unit)
        held = self.some(rewards, self.pick(0, 0, 0, 0.2, 1))
        self.unsent += [{**reward, "time": now + self.pick(0, MINUTE)} for reward in held]
        self.send([reward for reward in rewards if reward not in held])
        self.shop.now += self.pick(10 * MINUTE, HOUR, HOUR, 2 * HOUR, DAY, DAY)

    def outcomes(self, unit, arm):
        converts, value = self.rng.random() < self.rates[arm], 1.0
        if self.settings["reward"] == "real":
            value = self.pick(1.0, 2.5, 4.0) if self.rng.random() > 0.002 else 1e9
        if converts or self.model.silence_is_missing:
            yield {"unit": unit, "value": value * converts, "event": self.pick(None, "e1", "e1")}
        for metric in self.settings["metrics"]:
            if self.rng.random() < self.refunds[arm]:
                yield {"unit": unit, "value": 1.0, "metric": metric}

    def send(self, rewards):
        rewards = [reward for reward in rewards if reward["unit"] in self.model.by_unit]
        for sent, answer in zip(rewards, self.experiment.reward_many(rewards), strict=True):
            details = (
                sent.get("metric", "reward"),
                sent["value"],
                sent.get("event"),
                sent.get("time"),
            )
            assert answer in self.model.reward(sent["unit"], *details, self.shop.now), (
                sent,
                answer,
            )
            self.several |= len(self.model.by_unit[sent["unit"]].rewards) > 1
        self.sent += rewards

    def take_unsent(self):
        """All, or those of one arm, in any order."""
        arm, visits = self.pick(None, None, "a", "b"), self.model.by_unit
        self.unsent = [each for each in self.unsent if each["unit"] in visits]
        taken = [each for each in self.unsent if arm in (None, visits[each["unit"]].arm)]
        self.unsent = [each for each in self.unsent if each not in taken]
        return [taken[k] for k in self.rng.permutation(len(taken))]

    def upload(self):
        self.send(self.take_unsent())

    def late(self):
        self.send([{**each, "time": None} for each in self.take_unsent()])

    def repeat(self):
        self.send(self.some(self.sent, 0.2))
        if self.bystanders:
            assert self.experiment.reward(unit=self.bystanders.pop()) == "ignored"

    def cancel(self):
        visits = self.model.by_unit
        amounts = [r for r in self.sent if r["value"] > 1 and r["unit"] in visits]
        chosen = [r for r in amounts if r["value"] > 1e6] + self.some(amounts, 0.1)
        self.send([{**r, "value": -r["value"], "time": visits[r["unit"]].time} for r in chosen])

    def wait(self):
        self.shop.now += self.pick(10 * MINUTE, HOUR, DAY, 8 * DAY)

    def turn(self):
        self.rates = {arm: 1 - rate for arm, rate in self.rates.items()}
        self.traffic()

    def prefetch(self):
        self.prefetched = self.fresh_units(20)
        self.decide(self.prefetched, prefetch=True)

    def operate(self, name, *arguments, **options):
        """Returns whether it was allowed. One that is refused must change nothing."""
        try:
            getattr(self.experiment, name)(*arguments, **options)
        except bz.InputError:
            assert self.status is None or self.experiment.status().facts == self.status.facts
            return False
        return True

    def pause(self):
        was_paused = self.status and self.status["state"] == "paused"
        if not was_paused and self.operate("pause", everyone=self.pick(False, True)):
            self.model.stops.add(len(self.model.visits))

    def conclude(self):
        if self.operate("conclude", self.pick(*self.model.arms)):
            self.model.stops.add(len(self.model.visits))

    def resume(self):
        assert self.operate("resume")

    def add_arm(self):
        arm = self.pick(*sorted(self.model.retired), "abcde"[len(self.model.arms) % 5])
        if self.operate("add_arm", arm):
            self.model.retired.discard(arm)
            if arm not in self.model.arms:
                self.model.arms.append(arm)

    def retire_arm(self):
        if self.operate("retire_arm", arm := self.pick(*self.model.arms)):
            self.model.retired.add(arm)

    def lengthen_window(self):
        self.model.window *= self.pick(2, 30)
        assert self.operate("lengthen_window", self.model.window)
        self.kept_harm |= bool(self.status["harmed"])

    def discard(self):
        times = sorted({visit.time for visit in self.model.visits})
        start, end = self.pick(None, None, *times), self.pick(self.shop.now, *times)
        if self.operate("discard", since=start, before=end):
            self.model.discarded.append((start or 0, end))

    def restore(self):
        assert self.operate("restore")
        self.model.discarded.clear()

    def forget(self):
        units = self.some(list(self.model.by_unit), 0.05)
        units += [
            r["unit"] for r in self.sent if r["value"] > 1e6 and r["unit"] in self.model.by_unit
        ]
        assert self.shop.store.forget(*units) == len(set(units))
        for unit in set(units):
            self.model.by_unit.pop(unit).forgotten = True
        self.sent = [reward for reward in self.sent if reward["unit"] not in units]

    def restart(self):
        self.shop.restart()

    def check(self, through_a_file=None):
        status = self.status = self.experiment.status()
        assert str(status.answer())
        self.check_the_model(status)
        with bz.open(self.shop.path, clock=lambda: self.shop.now, timeout=30) as again:
            assert again[self.name].status().facts == status.facts
        self.check_the_export(status, through_a_file)

    def check_the_model(self, status):
        model, winner = self.model, (status["verdict"] or {}).get("winner")
        model.close(self.shop.now, self.several)
        assert (status["decisions"], status["closed"]) == (len(model.visits), model.closed)
        assert math.isclose(sum(arm["probability"] for arm in status["arms"]), 1)
        for metric in status["metrics"][1:] if status["change"] else status["metrics"]:
            figures = model.figures(metric["name"])
            for arm in metric["arms"]:
                count, total, missing = figures[arm["name"]]
                expected = [count, total / count if count else None, missing]
                assert_same([arm["n"], arm["mean"], arm["missing"]], expected, metric["name"])
        # With doubts the store may withhold a claim, but it may never add one.
        has_doubts = status["late"] or self.unsent or any("upload" in w for w in status["warnings"])
        has_doubts = has_doubts or any(v.rewards and v.rewards[0][2] > 0 for v in model.visits)
        if "refund" in self.settings["metrics"] and not self.kept_harm:
            assert status["harmed"].keys() <= model.harmful("refund")
        if model.is_binary("reward") and not status["change"]:
            ever, standing = model.winners(status["harmed"])
            assert winner is None or winner in ever
            missing = any(arm["missing"] for arm in status["arms"])
            if standing and not (
                has_doubts or missing or status["suspected"] or status["obstacle"]
            ):
                self.seen["verdicts that the model requires"] += 1
                assert winner == standing
        for key in ("verdict", "harmed", "change", "provisional_until", "obstacle"):
            self.seen[key] += bool(status[key])

    def check_the_export(self, status, path):
        rows = self.experiment.export()
        assert len(rows) == sum(not v.forgotten for v in self.model.visits[: self.model.closed])
        if not self.model.counting():
            return
        if path:
            self.experiment.export(path)
        filed = bz.analyze(path or rows).to_dict()
        assert not any("lacks" in warning for warning in filed["warnings"])
        assert_same({key: status[key] for key in SHARED}, filed)
        assert_same({key: status.with_claims()[key] for key in CLAIMS}, filed)
        if status["advice"]["action"] != "none":
            assert_same(status["advice"], filed["advice"])
        for live, theirs in zip(status["metrics"], filed["metrics"], strict=True):
            for key, name in (("arms", "name"), ("differences", "arm")):
                sides = ({each[name]: each for each in side[key]} for side in (live, theirs))
                ours, others = sides
                assert ours.keys() == others.keys()
                for each in others.values():
                    each.pop("probability_best", None), each.pop("expected_loss", None)
                assert_same(ours, others, key)
        assert_same(status["periods"], filed["periods"], "periods")

    def run(self, folder, steps):
        names, weights = list(WEIGHTS), np.array(list(WEIGHTS.values()))
        chosen = ["traffic", *self.rng.choice(names, steps - 1, p=weights / weights.sum())]
        for step, name in enumerate(chosen, 1):
            harmed = set(self.status["harmed"] if self.status else ())
            getattr(self, name)()
            self.check(Path(folder, "log.csv") if step == steps else None)
            if name in KEEP_HARM:
                assert harmed - self.model.retired <= self.status["harmed"].keys(), name
        return self.seen


def run(seed, place=None, steps=STEPS):
    """Returns how many steps had a verdict, harm and so on."""
    with tempfile.TemporaryDirectory() as folder:
        history = History(place or Path(folder, "shop.db"), seed)
        try:
            return history.run(folder, steps)
        finally:
            if place:
                history.shop.store.delete(history.name)
            history.shop.store.close()


def _attempt(seed, place):
    try:
        return run(seed, place)
    except Exception:
        print(f"Seed {seed} failed: {traceback.format_exc(limit=-2)[-700:]}", flush=True)
        return Counter(failed=1)


def _attempts(seeds, place):
    return sum((_attempt(seed, place) for seed in seeds), Counter())


def main(count=10_000, first=0, database="sqlite"):
    seeds = range(int(first), int(first) + int(count))
    with contextlib.ExitStack() as stack:
        places = [None, None]
        if database == "postgresql":
            from postgresql import postgresql

            server = stack.enter_context(postgresql())
            places = [server.new_database() for _ in places]
        with ProcessPoolExecutor(2) as pool:
            seen = sum(pool.map(_attempts, [seeds[::2], seeds[1::2]], places), Counter())
    failed = seen.pop("failed", 0)
    print(f"{len(seeds):,} histories of {STEPS} steps on {database}: {failed:,} failed.")
    print("Steps with:", ", ".join(f"{key} {count:,}" for key, count in sorted(seen.items())))


if __name__ == "__main__":
    main(*sys.argv[1:])
