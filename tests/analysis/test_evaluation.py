import json

import numpy as np
import pytest

import brazo as bz

RATES = np.array([0.2, 0.5, 0.8])


def logged(seed, rows=3000, chances=(0.6, 0.3, 0.1)):
    rng = np.random.default_rng(seed)
    arms = rng.choice(3, rows, p=chances)
    return {
        "arm": arms,
        "reward": rng.random(rows) < RATES[arms],
        "probability": np.array(chances)[arms],
    }


@pytest.mark.slow
def test_intervals_cover_at_their_stated_rate():
    results = [bz.evaluate(logged(seed), {"0": 0.2, "2": 0.8}) for seed in range(300)]
    for name in ("ips", "snips", "dr"):
        values, lows, highs = np.array([result.estimates[name] for result in results]).T
        assert ((lows < 0.68) & (highs > 0.68)).mean() == pytest.approx(0.95, abs=0.04)
        assert values.mean() == pytest.approx(0.68, abs=4 * values.std() / 300**0.5)
    assert not results[0].warnings


def test_targets_from_columns_equal_the_same_fixed_target():
    log = logged(0)
    log.update(choice=np.full(3000, 2), share=1.0 * (log["arm"] == 2))
    fixed = bz.evaluate(log, "2").estimates
    assert bz.evaluate(log, target_column="choice").estimates["dr"] == pytest.approx(fixed["dr"])
    assert bz.evaluate(log, target_probability="share").estimates["ips"] == pytest.approx(
        fixed["ips"]
    )


def test_no_overlap_gives_no_number(cli, tmp_path):
    (tmp_path / "log.csv").write_text("arm,reward,probability\nA,1,1\nA,0,1\n")
    answer = json.loads(cli("evaluate", tmp_path / "log.csv", "--target", "B", "--json")[1])
    assert {estimate["value"] for estimate in answer["estimates"].values()} == {None}
    assert "Cannot be estimated" in answer["warnings"][0]
    partly = {"arm": "AAB", "reward": [1, 0, 1], "probability": [1, 0.5, 0.5]}
    assert "cannot be estimated" in bz.evaluate(partly, "B").answer()


def test_one_weight_dominates():
    log = {
        "arm": "a" * 100,
        "reward": [1] * 100,
        "probability": [0.001] + [0.5] * 99,
        "q": [1] + [0.5] * 99,
    }
    result = bz.evaluate(log, target_probability="q")
    assert round(result.effective_n, 1) == 1.2
    assert "not to be trusted" in result.warnings[0]


def test_the_origin_only_shifts_the_answer():
    log = {"arm": "ab", "reward": np.array([1, 0]), "probability": [0.4, 0.4], "q": [0.8, 0.2]}
    usual = bz.evaluate(log, target_probability="q").estimates
    # Rates are held within 0 and 1, so the rewards that are compared are other amounts.
    near, far = (
        bz.evaluate({**log, "reward": log["reward"] + origin}, target_probability="q").estimates
        for origin in (2, 102)
    )
    assert (usual["ips"][0], usual["snips"][0]) == pytest.approx((1.0, 0.8))
    for name in ("snips", "dr"):
        assert far[name] == pytest.approx(np.array(near[name]) + 100)


def test_open_bandit(cli, data):
    columns = ["--arm", "item_id", "--reward", "click", "--probability", "propensity_score"]
    out = cli("evaluate", data / "obd_bts_men.csv", *columns, "--target", "uniform", "--json")[1]
    answer = json.loads(out)
    ips = answer["estimates"]["ips"]
    assert (round(ips["value"], 7), round(answer["mean_weight"], 4)) == (0.0030086, 0.9433)


@pytest.mark.parametrize("policy", ["thompson", "uniform"])
@pytest.mark.slow
def test_replay_matches_simulation(policy):
    result = bz.evaluate(logged(1, 20_000), policy=policy)
    rounds, (value, low, high) = int(result.effective_n), result.estimates["replay"]
    truth = 0.8 - bz.simulate(bz.Bernoulli(RATES), policy, rounds)[policy].mean / rounds
    assert low < truth < high < value + 0.04


@pytest.mark.parametrize(
    ("function", "options"),
    [(bz.analyze, {}), (bz.evaluate, {"policy": "thompson"})],
    ids=["analyze", "evaluate"],
)
@pytest.mark.slow
def test_the_code_in_a_report_gives_the_same_result(function, options):
    table = logged(0)
    table["reward"] = np.where(table["reward"], "1,250", "0,250")  # ambiguous without `decimal`
    result = function(table, minimize=True, alpha=0.2, decimal=",", **options)
    assert eval(result.code, {"bz": bz, "table": table}).to_dict() == result.to_dict()
