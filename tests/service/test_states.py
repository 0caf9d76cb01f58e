"""An experiment can be described, in words and on its page, whatever state it is in."""

import pytest
from visitors import HOUR

import brazo as bz
from brazo.presentation.rendering import render
from brazo.service.console import drawing, summaries

SETTINGS = [
    {},
    {"control": "a"},
    {
        "control": "a",
        "reward": "real",
        "metrics": {"refund": {"minimize": True, "guardrail": True}},
    },
    {"reward": "duration", "minimize": True},
    {"context": True},
]


def described(experiment):
    status = experiment.status()
    shown = {"status": status, "pictures": drawing.pictures(status, experiment.timeline())}
    given = {"admin": True, "quote": lambda name, safe: name, "words": summaries, "token": ""}
    page = render("experiment.html", package="brazo.service.console", **shown, **given)
    return " ".join([str(status), page, summaries.lift(status), summaries.verdict(status)])


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings))
def test_from_the_first_visitor_to_a_retired_control(shop, settings, monkeypatch):
    monkeypatch.setattr(drawing, "PATIENCE", 0)
    experiment = shop.create("abc", **settings)
    experiment.reward(experiment.decide().id, 1)
    shop.now += HOUR
    assert "1 decisions" in described(experiment)
    shop.traffic(experiment, dict.fromkeys("abcd", 0.3), 2, 100)
    experiment.add_arm("d")
    experiment.retire_arm("a")
    shop.traffic(experiment, dict.fromkeys("abcd", 0.3), 2, 100)
    assert "a (retired)" in described(experiment)
    experiment.pause()
    assert 'paused, and serves "b"' in described(experiment)


def test_with_no_reward_at_all_no_arm_is_ahead(shop):
    experiment = shop.create(control="a")
    shop.traffic(experiment, {"a": 0, "b": 0}, 3, 100)
    for facts in (experiment.status(), bz.analyze(experiment.export()).to_dict()):
        assert facts["differences"][0]["estimate"] == 0
    assert "different times" not in described(experiment)


def test_retiring_a_harmful_arm_leaves_the_others_in_the_race(shop):
    refund = {"minimize": True, "guardrail": True}
    experiment = shop.create("abc", control="a", metrics={"refund": refund})
    made = experiment.decide_many([None] * 900)
    refunded = [d for d in made if shop.rng.random() < (0.6 if d.arm == "b" else 0.1)]
    experiment.reward_many([{"decision": d.id, "metric": "refund"} for d in refunded])
    shop.now += 72 * HOUR
    assert list(experiment.status()["harmed"]) == ["b"]
    experiment.retire_arm("b")
    assert "No winner yet" in described(experiment)
