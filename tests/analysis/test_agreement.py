"""Nothing that is printed may argue against the headline."""

import numpy as np
import polars as pl
import pytest

import brazo as bz


def test_a_guardrail_that_decides_shows_its_harm(tmp_path):
    cells = {"arm": ["new", "old"], "reward": [700, 500], "refunds": [300, 100], "n": [5000, 5000]}
    found = bz.analyze(cells, trials="n", guardrail="refunds", control="old")
    assert 'refunds is 2.00% with "old" and 6.00% with "new"' in found.answer()
    assert "reward is" not in found.answer()
    assert [arm.probability_best for arm in found.arms] == [0, 1]
    assert str(found).index("refunds (must not rise)") < str(found).index("Each arm's mean")
    found.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.index("Harm to refunds") < page.index("Means, with their intervals")
    assert all("new (harmful)" in chart.split("</svg>")[0] for chart in page.split("<svg")[1:])


@pytest.mark.parametrize("control", [None, "old"])
def test_a_segment_that_loses_is_named(control):
    cells = {
        "arm": ["new", "old"] * 3,
        "by": ["android"] * 2 + ["desktop"] * 2 + ["ios"] * 2,
        "reward": [300, 500, 900, 500, 900, 500],
        "n": [5000] * 6,
    }
    found = bz.analyze(cells, trials="n", by="by", control=control)
    assert found.winner == "new"
    assert '"new" loses to "old" in "android".' in found.answer()


def test_no_winner_is_not_shown_over_a_near_certainty():
    cells = {"arm": ["gate_30", "gate_40"], "reward": [8502, 8279], "n": [44_700, 45_489]}
    found = bz.analyze(cells, trials="n")
    assert found.winner is None
    assert "Chance best" not in str(found)
    assert "-0.82 points" in str(found)
    assert "-4.3%" in str(found)


def test_a_long_table_counts_the_rest_and_keeps_flagged_arms():
    rewards, refunds = np.linspace(520, 480, 30).round(), [100] * 29 + [400]
    cells = {"arm": [f"v{k}" for k in range(30)], "reward": rewards, "refunds": refunds}
    found = bz.analyze(
        pl.DataFrame(cells).with_columns(n=5000), trials="n", guardrail="refunds", control="v0"
    )
    for table in (found.arm_table(), *found.comparisons()[2:]):
        assert "v29 (harmful)" in [row[0] for row in table.rows]
        assert "9 more arms are not shown" in table.caption


@pytest.mark.slow
def test_a_large_offset_changes_no_regret():
    rng = np.random.default_rng(0)
    rewards = [rng.normal(mean, 1, 500) for mean in (0, 0.3, 0.6)]
    plain, shifted = (
        bz.simulate(bz.Resampled([arm + shift for arm in rewards]), "auto", horizon=2000, runs=300)
        for shift in (0, 1e12)
    )
    assert shifted["auto"].mean == pytest.approx(plain["auto"].mean, rel=0.15)
