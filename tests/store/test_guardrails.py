"""Harm stops at once, for everyone, and the advice says what a guardrail leaves open."""

import pytest
from visitors import DAY, HOUR

import brazo as bz

REFUND = {"reward": "binary", "minimize": True, "guardrail": True}
HARMLESS = {"a": 0.1, "b": 0.1, "c": 0.1}
UNITS = [f"u{k}" for k in range(1500)]


def guarded(shop, refunds, arms="ab", size=1500, guardrail=REFUND, before=None, **settings):
    """Arm b sells best. `before` is called while the decisions are open."""
    experiment = shop.create(arms, metrics={"refund": guardrail}, confirm=0, **settings)
    contexts = [{"device": "phone" if k % 2 else "laptop"} for k in range(size)]
    made = experiment.decide_many(
        UNITS[:size], contexts=contexts if "context" in settings else None
    )
    for metric, rates in ((None, {"a": 0.2, "b": 0.6, "c": 0.2}), ("refund", refunds)):
        paid = [d for d in made if shop.rng.random() < rates[d.arm]]
        experiment.reward_many([{"decision": d.id, "metric": metric} for d in paid])
    if before:
        before(experiment)
    shop.now += 8 * DAY
    return experiment


def harmful(shop, *arms, **settings):
    return guarded(shop, HARMLESS | {"b": 0.4}, *arms, **settings)


def test_nobody_gets_a_harmful_arm(shop):
    waiting = [f"p{k}" for k in range(200)]
    experiment = harmful(shop, before=lambda e: e.decide_many(waiting, prefetch=True))
    for prefetch in (True, False):
        made = experiment.decide_many([*UNITS[:200], *waiting, None], prefetch=prefetch)
        assert {decision.arm for decision in made} == {"a"}
    assert experiment.decide(force="b").arm == "a"
    with pytest.raises(bz.InputError, match="harmful"):
        experiment.decide(eligible=["b"])
    with pytest.raises(bz.InputError, match='harms "refund"'):
        experiment.pause("b")


@pytest.mark.parametrize("stop", ["pause", "conclude"])
def test_harm_that_shows_after_a_stop_ends_that_arm_too(shop, stop):
    experiment = harmful(shop, before=lambda e: getattr(e, stop)("b"))
    assert (experiment.decide("new").arm, experiment.status()["serving"]) == ("a", "a")


def test_harm_outlasts_a_longer_window(shop):
    (experiment := harmful(shop)).lengthen_window("30d")
    experiment.discard(before=shop.now - 20 * DAY)  # which is before it began
    for _ in range(2):
        assert experiment.status()["harmed"] == {"b": ["refund"]}
        assert {decision.arm for decision in experiment.decide_many([None] * 100)} == {"a"}
        shop.now += 22 * DAY


def test_revised_data_overturn_harm(shop):
    then, experiment = shop.now, harmful(shop)
    assert experiment.status()["harmed"]
    own = [unit for unit, arm in experiment.export().select("unit", "arm").rows() if arm == "a"]
    experiment.reward_many([{"unit": u, "metric": "refund", "time": then} for u in own[::3]])
    assert (experiment.status()["harmed"], bz.analyze(experiment.export()).harmed) == ({}, {})
    assert "b" in {decision.arm for decision in experiment.decide_many([None] * 100)}


def test_harm_outlasts_the_arm_that_showed_it(shop):
    (experiment := harmful(shop)).add_arm("c")
    experiment.retire_arm("a")
    assert {decision.arm for decision in experiment.decide_many([None] * 100)} == {"c"}
    assert bz.analyze(experiment.export()).harmed == {"b": ["refund"]}


def test_one_more_uploaded_event_frees_no_harmful_arm(shop):
    then, experiment = shop.now, guarded(shop, {"a": 0, "b": 0.3})
    assert experiment.status()["harmed"]
    spared = experiment.export().filter(arm="b", refund=0)["unit"][0]
    assert experiment.reward(unit=spared, metric="refund", time=then) == "accepted"
    assert experiment.status()["harmed"] == {"b": ["refund"]}


def test_more_arms_leave_the_past_looks_alone(shop):
    experiment = harmful(shop)
    before = experiment.status()["metrics"][1]["differences"]
    for k in range(12):
        experiment.add_arm(f"new {k}")
    assert experiment.status()["metrics"][1]["differences"][0] == before[0]
    assert experiment.status()["harmed"] == {"b": ["refund"]}


def test_arms_are_guarded_after_the_control_is_retired(shop):
    def replace_the_control(experiment):
        experiment.add_arm("c")
        experiment.retire_arm("a")
        made = experiment.decide_many([None] * 1000)
        refunded = [d for d in made if shop.rng.random() < (0.5 if d.arm == "c" else 0.1)]
        experiment.reward_many([{"decision": d.id, "metric": "refund"} for d in refunded])

    experiment = guarded(shop, HARMLESS, size=200, before=replace_the_control, control="a")
    assert experiment.status()["harmed"] == {"c": ["refund"]}


def test_the_advice_names_a_silent_guardrail(shop):
    experiment = guarded(shop, dict.fromkeys("ab", 0), stop_on_verdict=True)
    status = experiment.status()
    for answer in (status.answer(), bz.analyze(experiment.export()).answer()):
        assert '"refund" has had no event at all' in answer
        assert ("Conclude" in answer, "so use it" in answer) == (False, False)
    assert (status["advice"]["action"], status["state"]) == ("check", "running")


@pytest.mark.parametrize("control", [None, "a"])
def test_the_advice_says_what_is_not_ruled_out(shop, control):
    experiment = guarded(shop, HARMLESS, control=control)
    plain = experiment.export().select("arm", "reward", "refund")
    filed = bz.analyze(plain, guardrail="refund", control=control).answer()
    assert "so use it" not in filed
    for answer in (experiment.status().answer(), filed):
        assert 'It is not ruled out that "refund" is up to' in answer
    (gap,) = experiment.status()["metrics"][1]["differences"]
    worst = gap["relative_high"] if gap["arm"] == "b" else 1 / (1 + gap["relative_low"]) - 1
    assert f"up to {worst:.0%} higher" in experiment.status()["advice"]["reason"]


def test_the_advice_says_when_a_guardrail_has_too_few_data(shop):
    amounts = {"reward": "real", "minimize": True, "guardrail": True}
    experiment = guarded(shop, dict.fromkeys("ab", 0.005), guardrail=amounts)
    assert "too few data to rule out" in experiment.status().answer()


@pytest.mark.parametrize(("margin", "action"), [(0.01, "wait"), (0.3, "conclude")])
def test_a_guardrails_margin_must_be_cleared(shop, margin, action):
    rates = HARMLESS | {"b": 0.22} if action == "conclude" else HARMLESS
    status = guarded(shop, rates, guardrail=REFUND | {"margin": margin}, control="a").status()
    assert (status["harmed"], status["advice"]["action"]) == ({}, action)


def test_a_guardrail_has_its_own_window(shop):
    guardrail = REFUND | {"window": "30d", "margin": 0.1}
    experiment = guarded(shop, HARMLESS, guardrail=guardrail, control="a")
    assert experiment.status()["advice"]["action"] == "wait"  # refunds may still come
    own = [unit for unit, arm in experiment.export().select("unit", "arm").rows() if arm == "b"]
    answers = experiment.reward_many([{"unit": unit, "metric": "refund"} for unit in own[::2]])
    assert set(answers) == {"accepted", "duplicate"}
    assert "late" in experiment.reward_many([(None, unit, 1) for unit in own[:50]])
    shop.now += HOUR
    status = experiment.status()
    assert (status["harmed"], status["advice"]["action"]) == ({"b": ["refund"]}, "wait")
    shop.now += 22 * DAY
    assert experiment.status()["advice"]["action"] == "conclude"


def test_concluding_on_a_harmful_arm_needs_an_override(shop):
    experiment = harmful(shop)
    with pytest.raises(bz.InputError, match="override=True"):
        experiment.conclude("b")
    experiment.conclude("b", override=True)
    assert experiment.decide("u1").arm == "b"
    experiment.resume()
    assert {decision.arm for decision in experiment.decide_many(UNITS[:100])} == {"a"}


def test_a_contextual_experiment_names_its_harmful_arm_and_never_favours_it(shop):
    experiment = harmful(shop, "abc", context=True)
    status = experiment.status()
    assert 'harms "refund"' in status.answer()
    assert "refund (must not rise)" in str(status)
    assert '"b"' not in repr(status["segments"]).replace("'", '"')
    assert bz.analyze(experiment.export()).harmed == status["harmed"] == {"b": ["refund"]}
