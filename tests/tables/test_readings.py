"""Totals, further headings, codes and event logs: read rightly, or asked about."""

import gzip
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brazo as bz

COUNTS = {"arm": "ad", "reward": "clicks", "trials": "views"}
DAYS = ["a,1 May,40,1000", "a,2 May,50,900", "b,1 May,70,1100", "b,2 May,55,800"]
RIGHT = {"a": (1900, 90 / 1900), "b": (1900, 125 / 1900)}


@pytest.fixture
def saved(tmp_path):
    def save(*lines, name="report.csv"):
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
        return tmp_path / name

    return save


def means(found):
    return {arm.name: (arm.n, pytest.approx(arm.mean)) for arm in found.arms}


@pytest.mark.parametrize(
    "rows",
    [
        [*DAYS, "Total,,215,3800"],
        [*DAYS, ",Grand Total,215,3800"],
        [*DAYS, "All ads,,215,3800"],
        [*DAYS, "Gesamt,,215,3800"],
        [*DAYS, "--,Total: Account,999,99999"],
        [",,215,3800", *DAYS],
        [*DAYS[:2], "a,Total,90,1900", *DAYS[2:], "b,Total,125,1900"],
        [*DAYS[:2], "a Total,,90,1900", *DAYS[2:], "b Total,,125,1900", "Grand Total,,215,3800"],
        [*DAYS, "a,(all),90,1900", "b,(all),125,1900", "(all),(all),215,3800"],
        [*DAYS, "Total,1 May,110,2100", "Total,2 May,105,1700"],
        ["a,x,90,1900", "a,Total,90,1900", "b,x,125,1900", "b,Total,125,1900"],
        [*DAYS, "a,,90,1900", "b,,125,1900", ",1 May,110,2100", ",2 May,105,1700", ",,215,3800"],
        [DAYS[0], DAYS[1][1:], "a Total,,90,1900", DAYS[2], DAYS[3][1:], "b Total,,125,1900"],
        [*DAYS[:2], "ad,day,clicks,views", *DAYS[2:]],
        ["Ad name,Date,Link clicks,Times shown", *DAYS],
    ],
)
def test_totals_and_headings_are_no_data(saved, rows):
    found = bz.analyze(saved("ad,day,clicks,views", *rows), **COUNTS)
    assert means(found) == RIGHT
    assert "Left out" in " ".join(found.warnings)


@pytest.mark.parametrize(
    "rows",
    [
        ["a,x,40,1000", "a,y,50,900", "a,z,90,1900", "b,x,90,1100", "b,y,45,800", "b,z,135,1900"],
        ["a,,100,2000", "b,,190,2000", "Yhteensä,,290,4000"],
        ["a,,100,2000", "b,,110,2000", "Total,,900,9000"],
    ],
)
def test_rows_that_may_be_totals_are_asked_about_where_that_matters(saved, rows):
    path = saved("ad,day,clicks,views", *rows)
    with pytest.raises(bz.InputError, match="drop_totals"):
        bz.analyze(path, **COUNTS, cumulative=False)
    dropped, kept = (
        bz.analyze(path, **COUNTS, cumulative=False, **{option: True})
        for option in ("drop_totals", "as_written")
    )
    assert [arm.name for arm in dropped.arms] == ["a", "b"]
    assert sum(arm.n for arm in kept.arms) >= 2 * sum(arm.n for arm in dropped.arms)


def test_names_that_only_sound_like_totals_stay(saved):
    rows = ["Total Gym,All,50,1000", "All in,All,60,1000", "plain,New users,40,900"]
    assert len(bz.analyze(saved("ad,audience,clicks,views", *rows), **COUNTS).arms) == 3
    rated = {
        "arm": ["a", "b"] * 30,
        "reward": range(60),
        "rating": ["Average", "Good", "Poor"] * 20,
    }
    assert [arm.n for arm in bz.analyze(pl.DataFrame(rated)).arms] == [30, 30]


def test_a_wide_sheets_sums_and_means_are_no_data(saved):
    rows = [f"p{k},{k % 5},{k % 7}" for k in range(35)]
    path = saved("who,a,b", *rows, "Total,70,105", "Average,2,3")
    assert means(bz.analyze(path, columns=["a", "b"])) == {"a": (35, 2), "b": (35, 3)}


def scored(drug, placebo):
    return {"arm": ["drug"] * len(drug) + ["placebo"] * len(placebo), "reward": drug + placebo}


@pytest.mark.parametrize(
    "codes", [[9] * 8, [8, 9] * 4, [99], [-1] * 9, [-99], [97, 98, 99], [888], [999.9]]
)
def test_a_code_that_changes_the_answer_is_asked_about(codes):
    high, low = [3, 4, 5, 4] * 5, [2, 3, 4, 3] * 5
    table = scored(high + codes, low) if codes[0] < 0 else scored(high, low + codes)
    with pytest.raises(bz.InputError, match="code for a missing value"):
        bz.analyze(table, fixed=True)
    assert means(bz.analyze(table, fixed=True, missing=codes)) == {
        "drug": (20, 4),
        "placebo": (20, 3),
    }


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("reward", range(1, 10)),
        ("reward", range(100)),
        ("revenue", [0, 9, 99]),
        ("reward", [-1, 0, 1]),
    ],
)
def test_real_nines_and_losses_are_no_codes(name, values):
    table = scored([*values] * 20, [*values] * 20)
    assert bz.analyze({"arm": table["arm"], name: table["reward"]}, reward=name).warnings == []


def test_a_missing_code_is_not_a_blank_that_means_zero(saved):
    path = saved("arm,reward", "a,4", "a,", "a,refused", "a,-9", "b,2")
    found = bz.analyze(path, missing=["Refused", -9], blank="zero")
    assert means(found) == {"a": (2, 2), "b": (1, 2)}


@pytest.mark.parametrize("code", ["9", "Refused"])
def test_a_code_among_outcomes_is_asked_about(code):
    table = scored(["1"] * 150 + ["2"] * 350, ["1"] * 75 + ["2"] * 175 + [code] * 250)
    with pytest.raises(bz.InputError, match="may mean a missing value"):
        bz.analyze(table, event="1")
    assert means(bz.analyze(table, event="1", missing=code))["placebo"] == (250, 0.3)


def test_a_ratios_blank_bottom_is_asked_about():
    table = {"arm": ["a", "b"] * 20, "reward": [9] * 40, "orders": [2, 1, None, 1] * 10}
    with pytest.raises(bz.InputError, match='"orders" is blank'):
        bz.analyze(table, per="orders")
    assert means(bz.analyze(table, per="orders", blank="zero")) == {"a": (20, 9), "b": (20, 9)}


def test_each_file_has_its_own_time_and_spelling_of_ids(saved):
    seen = saved("user,arm,assigned_at", "1,a,2026-03-02 12:00", "2,b,2026-03-02 12:00")
    rows = ["1.0,5,2026-03-02 09:00,2026-03-04", "2.0,7,2026-03-02 15:00,2026-03-04"]
    paid = saved("user,amount,ordered,shipped_at", *rows, name="paid.csv")
    asked = {"arm": "arm", "reward": "amount", "unit": "user"}
    with pytest.raises(bz.InputError, match='"ordered" and "shipped_at"'):
        bz.analyze([seen, paid], **asked)
    for time in ("ordered", "assigned_at,ordered"):
        assert means(bz.analyze([seen, paid], **asked, time=time)) == {"a": (1, 0), "b": (1, 7)}
    with pytest.raises(bz.InputError, match="No event has"):
        bz.analyze([seen, saved("user,amount", "u1,5", name="other.csv")], **asked)


def test_an_amount_is_no_count_of_successes():
    with pytest.raises(bz.InputError, match="named like an amount"):
        bz.analyze(
            {"arm": "ab", "revenue": [300, 450], "n": [1000, 1000]}, reward="revenue", trials="n"
        )


def test_one_name_in_another_case_is_a_stray():
    found = bz.analyze({"arm": ["old", "new"] * 30 + ["OLD"], "reward": [0, 1, 1, 0] * 15 + [1]})
    assert [arm.name for arm in found.arms] == ["new", "old"]
    assert '"OLD" as a stray' in " ".join(found.warnings)


def test_a_header_whose_first_cell_is_empty(saved):
    with pytest.raises(bz.InputError, match="arm='variant', reward='click'"):
        bz.analyze(saved(",variant,click", "0,a,1", "1,b,0", "2,a,0"))


def test_pandas_times():
    table = pd.DataFrame({"arm": ["a", "b"] * 60, "reward": [0, 1, 1] * 40})
    table["day"] = np.repeat(np.array(["2026-01-01", "2026-01-02"], "datetime64[s]"), 60)
    table["phase"] = pd.Categorical(["pre"] * 60 + ["post"] * 60, ["pre", "post"], ordered=True)
    starts = {t: [p.start for p in bz.analyze(table, time=t).periods] for t in ("day", "phase")}
    assert starts == {"day": ["2026-01-01", "2026-01-02"], "phase": ["pre", "post"]}


def test_a_time_format_settles_an_ambiguous_date():
    table = {"arm": ["a", "b"] * 60, "reward": [0, 1, 1] * 40}
    table["day"] = ["02/01/2026"] * 60 + ["01/02/2026"] * 60
    with pytest.raises(bz.InputError, match="time_format"):
        bz.analyze(table, time="day")
    assert bz.analyze(table, time="day", time_format="%m/%d/%Y").periods[0].start == "01/02/2026"


EVENTS = st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9), st.integers(1, 50)), min_size=1)


@given(
    events=EVENTS, one_file=st.booleans(), days=st.lists(st.integers(1, 9), min_size=8, max_size=8)
)
def test_events_count_from_the_first_exposure(tmp_path_factory, events, one_file, days):
    events = [(0, 1, 1), *events]  # a file with no event of any exposed user is refused
    first = [(f"u{k}", "ab"[k % 2], date(2026, 3, day)) for k, day in enumerate(days)]
    again = [(user, arm, date(2026, 3, 20)) for user, arm, _ in first[:3]]
    exposures = pl.DataFrame(again + first, ["user", "variant", "exposed_at"], orient="row")
    rows = [(f"u{k}", datetime(2026, 3, day, 9), 1.0 * paid) for k, day, paid in events]
    purchases = pl.DataFrame(rows, ["user", "timestamp", "revenue"], orient="row")
    paths = [tmp_path_factory.mktemp("events") / name for name in ("seen.csv", "paid.parquet")]
    exposures.write_csv(paths[0])
    purchases.write_parquet(paths[1])
    if one_file:
        exposures = exposures.rename({"exposed_at": "timestamp"})
        paths = pl.concat([purchases, exposures], how="diagonal_relaxed")
    found = bz.analyze(paths, arm="variant", reward="revenue", unit="user", as_written=True)
    counted = [(k % 2, paid) for k, day, paid in events if k < 8 and day >= days[k]]
    totals = [sum(paid for arm, paid in counted if arm == side) for side in (0, 1)]
    assert means(found) == {"a": (4, totals[0] / 4), "b": (4, totals[1] / 4)}


def test_being_in_the_second_file_is_the_conversion(saved):
    exposures = saved("user,arm", "1,a", "2,a", "3,b", "4,b", "5,a", "5,b")
    conversions = saved("user", "1", "3", "3", "4", "5", "77", name="converted.csv")
    found = bz.analyze([exposures, conversions], arm="arm", unit="user")
    assert means(found) == {"a": (2, 0.5), "b": (2, 1)}
    assert "more than one arm" in " ".join(found.warnings)


def test_a_patient_with_no_score_did_not_score_zero(saved):
    arms = saved("id,arm", *(f"{k},{'ab'[k % 2]}" for k in range(40)))
    scores = saved("id,score", *(f"{k},{5 + k % 3}" for k in range(20)), name="scores.csv")
    asked = {"arm": "arm", "reward": "score", "unit": "id"}
    with pytest.raises(bz.InputError, match="20 of its units"):
        bz.analyze([arms, scores], **asked)
    assert [arm.n for arm in bz.analyze([arms, scores], **asked, blank="missing").arms] == [10, 10]


def test_value_labels_and_declared_missing_codes(tmp_path):
    table = pd.DataFrame({"arm": [1.0] * 4 + [2.0] * 4, "cured": [1.0, 1, 2, 8, 2, 2, 2, 1]})
    pyreadstat.write_sav(
        table,
        tmp_path / "trial.sav",
        variable_value_labels={"arm": {1: "drug", 2: "placebo"}, "cured": {1: "Yes", 2: "No"}},
        missing_ranges={"cured": [8]},
    )
    found = bz.analyze(tmp_path / "trial.sav", arm="arm", reward="cured")
    assert means(found) == {"drug": (3, 2 / 3), "placebo": (4, 0.25)}


@pytest.mark.parametrize(
    "contents", [b"%PDF-1.7\n\xe2\xe3", b"\x89PNG\r\n\x1a\n\0\0\0\r", b"<html>"]
)
def test_an_unknown_kind_is_named_as_such(tmp_path, contents):
    (tmp_path / "results").write_bytes(contents)
    with pytest.raises(bz.InputError, match="not a kind of file"):
        bz.analyze(tmp_path / "results", arm="a", reward="b")


def test_an_archive_is_held_to_the_memory_limit(tmp_path, monkeypatch):
    text = b"arm,reward\n" + b"a,1\nb,0\n" * 2**23
    (tmp_path / "big.gz").write_bytes(gzip.compress(text, 1))
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("big.csv", text)
    monkeypatch.setenv("BRAZO_MEMORY_GB", "0.05")
    for name in ("big.gz", "big.zip"):
        with pytest.raises(bz.InputError, match="GB of memory"):
            bz.analyze(tmp_path / name)
