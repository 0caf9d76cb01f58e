"""A chosen split, a share exposed, pauses, and whether choosing by context pays."""

import unicodedata
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from visitors import HOUR

import brazo as bz
from brazo.stats.gains import Gains

UNITS = [f"u{k}" for k in range(4000)]


def test_a_starting_split_holds_until_it_is_released(shop):
    experiment = shop.create(split={"a": 90, "b": 10}, confirm=0)
    shop.traffic(experiment, {"a": 0.1, "b": 0.4})
    assert experiment.decide().probabilities == pytest.approx({"a": 0.9, "b": 0.1})
    assert stats.binomtest(experiment.status()["arms"][1]["decisions"], 4001, 0.1).pvalue > 0.001
    assert experiment.status()["verdict"]["winner"] == "b"
    experiment.set_split(None)
    assert experiment.decide().probabilities["b"] > 0.9
    assert shop.create(split=[0.9, 0.1], confirm=0).decide().probabilities["b"] > 0.9


def test_a_starting_split_ends_with_the_burn_in(shop):
    experiment = shop.create(split=[3, 1], burn_in=100)
    shares = [decision.probabilities["a"] for decision in experiment.decide_many([None] * 101)]
    assert shares == pytest.approx([0.75] * 100 + [0.5])


@pytest.mark.parametrize("split", [[1], [1, 0], {"a": 1, "c": 1}, "90/10", [1, float("nan")]])
def test_a_bad_split_is_refused(shop, split):
    with pytest.raises(bz.InputError, match="share"):
        shop.create(split=split)


def test_raising_the_exposure_only_adds_units(shop):
    experiment = shop.create(control="b", exposure=0.1)
    first = experiment.decide_many(UNITS)
    assert experiment.decide_many(UNITS) == first
    inside = [k for k, decision in enumerate(first) if decision.reason == "drawn"]
    assert stats.binomtest(len(inside), len(UNITS), 0.1).pvalue > 0.001
    assert {(d.arm, d.reason) for d in first if d.reason != "drawn"} == {("b", "unexposed")}
    answers = Counter(experiment.reward_many([(None, unit, 1) for unit in UNITS]))
    assert answers == {"accepted": len(inside), "ignored": len(UNITS) - len(inside)}
    experiment.set_exposure(0.5)
    second = experiment.decide_many(UNITS)
    assert [second[k] for k in inside] == [first[k] for k in inside]
    assert stats.binomtest(experiment.status()["decisions"], len(UNITS), 0.5).pvalue > 0.001


def test_a_pause_shows_the_chosen_arm_to_those_chosen(shop):
    experiment = shop.create("abc")
    own = [decision.arm for decision in experiment.decide_many(UNITS[:30])]
    experiment.pause("c")
    assert [d.arm for d in experiment.decide_many(UNITS[:31])] == [*own, "c"]
    experiment.pause("b", everyone=True)
    assert {d.arm for d in experiment.decide_many(UNITS[:31])} == {"b"}
    assert (
        experiment.status().answer().startswith('The experiment is paused, and serves "b" to every')
    )
    experiment.resume()
    assert [d.arm for d in experiment.decide_many(UNITS[:30])] == own


def test_names_in_any_language(shop):
    shop.create(name=unicodedata.normalize("NFD", "promoción de otoño"))
    shop.create(name="長" * 200)
    assert shop.store["promoción de otoño"].status()["name"] == "promoción de otoño"
    for name in ("a/b", "..", "", "a\nb", "x" * 201):
        with pytest.raises(bz.InputError):
            shop.create(name=name)
        assert name not in shop.store


@pytest.mark.parametrize(("rates", "words"), [((0.5, 0.1), "pays. With"), ((0.3, 0.3), "not yet")])
def test_whether_choosing_by_context_pays(shop, rates, words):
    experiment, rng = shop.create(context=True), np.random.default_rng(1)
    for _ in range(10):
        likes = rng.choice(["a", "b"], 400)
        made = experiment.decide_many([None] * 400, contexts=[{"likes": str(v)} for v in likes])
        chances = np.where(likes == [d.arm for d in made], *rates)
        experiment.reward_many(
            [(d.id, rng.random() < p) for d, p in zip(made, chances, strict=True)]
        )
        shop.now += HOUR
    status, log = experiment.status(), experiment.export()
    assert words in status.answer()
    truth = np.where(log["arm"] == log["context_likes"], *rates).mean() - np.mean(rates)
    assert status["gain"]["low"] < truth < status["gain"]["high"] < status["gain"]["low"] + 0.3


def test_the_interval_of_the_gain_holds_at_every_look():
    rng, missed = np.random.default_rng(0), 0
    means, probabilities = np.array([0.05, 0.3, 0.3]), np.tile([0.02, 0.49, 0.49], (200, 1))
    truth = probabilities[0] @ means - means.max()
    for _ in range(200):
        gains, covered = Gains.empty(3), True
        for _ in range(15):
            arms = rng.choice(3, 200, p=probabilities[0])
            gains.add(arms, (rng.random(200) < means[arms]) - 0.25, probabilities)
            _, low, high = gains.over_the_best(np.ones(3, bool), 1.0, 1.0, 0.05)
            covered &= low <= truth <= high
        missed += not covered
    assert missed <= 10
