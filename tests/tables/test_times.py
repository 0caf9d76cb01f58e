"""A time column comes out in true order, or is refused with the ambiguity named."""

from datetime import UTC, date, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import brazo as bz
from brazo.logs.reading import read_log
from brazo.tables.table import FileOptions


def ranks(times, **options):
    log = {"arm": ["a"] * len(times), "reward": [0] * len(times), "time": times}
    return read_log(log, {}, FileOptions(**options)).times.tolist()


@pytest.mark.parametrize(
    "in_order",
    [
        "31-Jan-24 | 01-Feb-24 | 15-Feb-24",
        "31/12/23 | 02/01/24 | 15/01/24",
        "12/31/23 | 1/2/24 | 1/15/24",
        "99-01-31 | 99-02-01 | 99-10-01",
        "31.12.2023 | 2.1.2024 | 15.1.2024",
        "31. 12. 2023 | 2. 1. 2024 | 15. 1. 2024",
        "30.01 | 31.01 | 01.02",
        "11.2023 | 12.2023 | 01.2024",
        "30/01 | 31/01 | 1/2",
        "Jan 30 | Jan 31 | Feb 1",
        "31JAN2024 | 01FEB2024 | 01APR2024",
        "January 31st, 2024 | February 1st, 2024 | April 2nd, 2024",
        "2024-01-30 | 2024-01-31 | 13/02/2024",
        "9:00 AM | 11:00 AM | 12:30 PM | 1:00 PM",
        "12:30 a. m. | 1:00 a. m. | 7:15 a. m. | 1:00 p. m.",
        "9am | 11.30am | 2pm",
        "9:05:09 | 9:05:10.25 | 9:05:10.5 | 10:00",
        "9:00:00 | 23:00:00 | 100:00:00",
        "1/31/2024 11:00\N{NARROW NO-BREAK SPACE}AM | 1/31/2024 1:00 PM | 2/1/2024 12:00 AM",
        "2024-01-31 11:00 AM | 2024-01-31 01:00 PM | 2024-02-01",
        "2024-01-31 09 | 2024-01-31 10 | 2024-02-01 00",
        "20240131T100000+0200 | 20240131T090000Z | 20240131T050000-0500",
        "31/Jan/2024:10:00:00 +0200 | 31/Jan/2024:09:00:00 +0000 | 01/Feb/2024:01:00:00 +0000",
        "Wed Jan 31 09:30:00 UTC 2024 | Wed Jan 31 05:00:00 EST 2024 | Thu Feb 1 0:00:00 UTC 2024",
        "2024-01-31 12:00 UTC | 2024-01-31 08:00 EST | 2024-01-31 06:00 PST",
        "2024-11-03 01:30 EDT | 2024-11-03 01:10 EST | 2024-11-03 02:00 EST",
        "2024-11-03 01:30 CDT | 2024-11-03 01:10 CST | 2024-11-03 02:00 CST",
        "2024-01-31 9:00 IST | 2024-01-31 10:00 IST | 2024-02-01 8:00 IST",
        "2024-01-31 10:00 GMT+0100 | 2024-01-31 09:30 GMT | 2024-01-31 09:00 GMT-1",
        "2024-01-31 14:00 UTC+5:30 | 2024-01-31 08:45 UTC | 2024-01-31 05:30 UTC-03:30",
        "Sun Oct 27 2024 02:30:00 GMT+0200 (Central European Summer Time)"
        " | Sun Oct 27 2024 02:10:00 GMT+0100 (Central European Standard Time)",
        "Jan | Feb | Mar | April",
        "enero | Febrero | marzo | ABRIL",
        "Dec 2023 | Feb 2024 | Apr 2024",
        "Jan-24 | Feb-24 | Apr-24",
        "9:00 AM Jan 31, 2024 | 1:00 PM Jan 31, 2024 | 8:00 AM Feb 1, 2024",
        "9:00-10:00 | 12:00-13:00 | 16:00-0:00",
        "day -2 | day -1 | day 0 | day 1",
        "dic. 2023 | enero de 2024 | ago 2024",
        "mar, 30 ene 2024 | miércoles, 31 de enero de 2024 a las 9:00 | 5 mar 2024",
        "Mon | Tues | Wednesday | Thu | Fri",
        "lunes | mar | miércoles | jueves",
        "Mon 9:00 AM | Mon 1:00 PM | Tue 8:00 AM",
        "Q4 2023 | Q1 2024 | 2024-Q2",
        "Q4 '23 | Q1-24 | 2Q24",
        "2023-W52 | 2024-W05 | 2024-W10",
        "2023-W52-7 | 2024-W05-1 | 2024-W05-3",
        "Week 52, 2023 | Week 5, 2024 | Week 10, 2024",
        "2023-52 | 2024-05 | 2024-13",
        "-1,5 | 0,25 | 0,5 | 10",
        "0.25 | 0.5 | 09.45 | 1e3",
        "wave 2 | wave 10 | wave 2024",
        "wave 2 (Dec) | wave 10 (Jan)",
        "baseline | wave 2 | wave 10",
        "m | t",
        "wave \u0662 | wave \u0663",
        "1-7 | 8-14 | 15-21",
        "day 2 9:00 | day 2 10:00 | day 10 8:00",
    ],
)
def test_true_order(in_order):
    times = in_order.split(" | ")
    rows = [*range(len(times))]
    assert ranks(times) == rows
    mixed = [*rows[::-1], *rows]
    assert ranks([times[row] for row in mixed]) == mixed


@pytest.mark.parametrize(
    "in_order",
    [
        "Nov Dec Jan Feb",
        "Dec-23 Jan-24",
        "Sun Mon Tue Wed Thu Fri Sat",
        "22:00 23:30 0:15",
        "30/12 31/12 01/01",
    ],
)
def test_rows_may_run_past_the_end_of_the_year_week_or_day(in_order):
    times = in_order.split()
    assert ranks(times) == [*range(len(times))]


def test_one_time_in_many_spellings():
    same = ["2024-01-31 15:00Z", "31 Jan 2024 10:00 AM EST", "31/01/24 16:00:00 GMT+0100"]
    assert ranks([*same, "2024-01-31 14:59 UTC"]) == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("24-01-31 | 24-02-01", "day-month-year or as year-month-day"),
        ("24-Jan-31 | 24-Feb-01", "day-month-year or as year-month-day"),
        ("2024-01-31 | 24-02-01", "year-month-day"),
        ("01/02/2024 | 02/01/2024", "day-month-year or as month-day-year"),
        ("01/02/2024 9:00 | 02/01/2024 9:00", "day-month-year or as month-day-year"),
        ("01/02 | 02/01 | 03/01", "day-month or as month-day"),
        ("Jan-23 | Feb-23 | Jan-24", "month-year"),
        ("2024-12-01 | 13/01/2024 | 2024-01-02", "or as year-day-month"),
        ("13/01/2024 | 01/14/2024", 'row 2: "01/14/2024".*not a date'),
        ("2024-01-31 | 2024-02-31", 'row 2: "2024-02-31".*not a date'),
        ("11:00 AM | 13:00 PM", 'row 2: "13:00 PM".*not a date'),
        ("2024-01-31 9:00 | 10:00", 'row 2: "10:00".*not a date'),
        ("2024-01-31 09:00:00Z | 2024-01-31 09:30:00", "row 2.*has no time zone"),
        ("2024-01-31 09:00 | 2024-01-31 09:30 EST", "row 1.*has no time zone"),
        ("2024-01-31 09:00 UTC | 2024-01-31 09:30 IST", "row 2.*IST, with no single meaning"),
        ("2024-01-31 09:00 CST | 2024-01-31 09:30 EST", "row 1.*CST, with no single meaning"),
        ("Jan | Dec | Nov | Feb", '"Nov".*no full date'),
        ("0:15 | 23:30 | 22:00", '"22:00".*no full date'),
        ("Spring 2024 | Fall 2024", "not a date"),
        ("31-janv-24 | 01-févr-24", "not a date"),
        ("soon | Jan | Feb", 'row 1: "soon".*not a date'),
        ("0.25 | 0.5 | #REF!", "not a date"),
        ("1,250 | 900", "decimal="),
    ],
)
def test_what_is_in_doubt_is_named(times, cause):
    with pytest.raises(bz.InputError, match=cause):
        ranks(times.split(" | "))


def test_the_decimal_mark_applies_to_times():
    assert ranks(["1.250", "900", "2,5"], decimal=",") == [2, 1, 0]
    assert ranks([1.125, 900, "2,5"], decimal=",") == [0, 2, 1]


@pytest.mark.parametrize(
    ("cells", "style"),
    [
        ([datetime(2024, 2, 1, 9), date(2024, 2, 1), date(2024, 1, 31)], "d-mmm-yy h:mm"),
        ([time(13), time(11, 0, 30), time(9)], "h:mm AM/PM"),
        ([timedelta(hours=50), timedelta(hours=26), timedelta(hours=9)], "[h]:mm:ss"),
    ],
)
def test_spreadsheet_cells(tmp_path, cells, style):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["arm", "reward", "time"])
        for row, cell in enumerate(cells, 1):
            sheet.write_row(row, 0, ["a", 1])
            sheet.write_datetime(row, 2, cell, book.add_format({"num_format": style}))
    assert read_log(tmp_path / "a.xlsx", {}, FileOptions()).times.tolist() == [2, 1, 0]


def test_pandas_times():
    zoned = pd.date_range("2024-10-27 00:10", periods=4, freq="40min", tz="UTC")
    assert ranks(pd.Series(zoned.tz_convert("Europe/Madrid"))) == [0, 1, 2, 3]
    assert ranks(pd.Series(pd.to_timedelta([50, 26, 9], unit="h"))) == [2, 1, 0]
    assert ranks(pd.Series(pd.period_range("2023Q4", periods=3, freq="Q")[::-1])) == [2, 1, 0]


def test_a_long_column_in_a_local_format():
    start, seconds = datetime(2024, 1, 31, 11), np.random.default_rng(0).permutation(60_000)
    times = [f"{start + timedelta(seconds=int(s)):%m/%d/%Y %I:%M:%S %p}" for s in seconds]
    assert ranks(times) == seconds.tolist()


@given(
    moments=st.lists(
        st.tuples(st.integers(0, 3 * 365 * 1440), st.integers(-24, 28)), min_size=1, max_size=6
    ),
    day=st.sampled_from(["%d/%m/%y", "%m/%d/%Y", "%y-%m-%d", "%d-%b-%y", "%a, %B %d, %Y"]),
    clock=st.sampled_from(["%H:%M %z", "%I:%M:%S %p GMT%z"]),
)
def test_never_a_wrong_order(moments, day, clock):
    start = datetime(2023, 1, 1, tzinfo=UTC)
    local = [
        (start + timedelta(minutes=minutes)).astimezone(timezone(timedelta(minutes=30 * zone)))
        for minutes, zone in moments
    ]
    try:
        found = ranks([moment.strftime(f"{day} {clock}") for moment in local])
    except bz.InputError as error:
        found = str(error)
    truth = (rankdata([minutes for minutes, _ in moments], "dense") - 1).tolist()
    assert found == truth or ("can be read as" in found and "%B" not in day)
