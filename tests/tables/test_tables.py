import csv
import json

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brazo as bz
from brazo.tables import delimited
from brazo.tables.observations import observations
from brazo.tables.results import read_results
from brazo.tables.table import FileOptions

CLEAN = "arm,pay\n007,1200.5\n7,0\nBotón azul,3\n"
ROWS = [("007", 1200.5), ("7", 0), ("Botón azul", 3)]


def read(source, trials=None, **options):
    columns = {"arm": "arm", "reward": "pay", "trials": trials}
    reading = FileOptions(**options)
    table = observations(read_results(source, columns, reading))
    return table.frame.select(list(table.wanted)).rows(), table.notes


@pytest.fixture(params=["careful", "fast"])
def saved(request, tmp_path, monkeypatch):
    """Writes a file, which each of the two CSV parsers then gets first try at."""
    if request.param == "fast":
        monkeypatch.setattr(delimited, "LARGE_BYTES", 0)

    def save(text, encoding="utf-8", name="results.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("arm,pay", " ARM ,Pay"),
        CLEAN.replace("\n7", "\n\n,\n  \n7") + "\n\n",
        CLEAN.replace("ó", "o\N{COMBINING ACUTE ACCENT}").replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("1200.5", '"1,200.5"'),
        CLEAN.replace("007,", ' "007", '),
        'My "big" test, May\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace("1200.5", "1.200,5"),
        CLEAN.replace(",", ";").replace("1200.5", "1 200,5"),
        'note,pay,arm\n"two\nlines",1.2005e3,007\n5" nail,no,7\n,3.0,Botón azul',
    ],
)
def test_files_as_people_save_them(saved, text):
    assert read(saved(text)) == (ROWS, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(saved, encoding):
    assert read(saved(CLEAN, encoding))[0] == ROWS


def test_other_formats(tmp_path):
    frame = pl.DataFrame(ROWS, schema={"arm": pl.String, "pay": pl.Float64}, orient="row")
    frame.write_parquet(tmp_path / "a [1].parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_excel(tmp_path / "a.xlsx", position="B3")
    columns = frame.to_dict(as_series=False)
    for source in (*tmp_path.iterdir(), frame, columns, pd.DataFrame(columns)):
        assert read(source) == (ROWS, [])


def test_a_spreadsheets_own_row_numbers_and_tiny_values(tmp_path):
    pl.DataFrame({"arm": [7, 8, 9], "pay": [1.5e-13, None, 2]}).write_excel(
        tmp_path / "a.xlsx", position="B3"
    )
    rows, notes = read(tmp_path / "a.xlsx")
    assert (rows, notes) == ([("7", 1.5e-13), ("9", 2)], ['Left out 1 row with no "pay" (row 5).'])


def test_truth_values(saved):
    rows, _ = read(saved("arm,pay\na,TRUE\na,no\na,Yes\na,false\na,1\n"))
    assert [pay for _, pay in rows] == [1, 0, 1, 0, 1]


def test_dropped_rows_are_reported_and_make_no_arm(saved):
    rows, notes = read(saved("Title\narm,pay\na,1\n\nghost,n/a\n,4\nb,2\nghost,\nTotal,3\n"))
    assert rows == [("a", 1), ("b", 2)]
    assert notes == [
        "Left out 1 row of totals (line 9).",
        'Left out 1 row with no "arm" (line 6).',
        'Left out 2 rows with no "pay" (lines 5, 8).',
    ]


def test_thousands_in_counts_are_not_decimals(saved):
    assert read(saved("arm;pay;n\na;12;2.500\n"), "n")[0] == [("a", 12, 2500)]
    assert read(saved('arm,pay,n\na,12,"2,500"\n'), "n")[0] == [("a", 12, 2500)]


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.234), (",", 1234)])
def test_an_ambiguous_mark_takes_an_option(saved, decimal, value):
    path = saved("arm;pay\na;7\nb;1.234\n")
    with pytest.raises(bz.InputError, match=r'line 3: "1.234".*decimal='):
        read(path)
    assert read(path, decimal=decimal)[0][1] == ("b", value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("arm,pay\n", "no rows"),
        ("Title\narm;payment;day\na;1;2\n", "no column 'pay'. It has: 'arm', 'payment', 'day'"),
        ("arm,pay,pay\na,1,2\n", "2 columns named"),
        ('arm,pay\n"a\nb",1\n\nc,about 3\n', 'line 5: "about 3"'),
        ("arm,pay\na,1\nb,inf\n", "line 3"),
        ("arm,pay\na,1\nb,1,200\n", "line 3: there are more cells than the header's 2"),
        ('arm,pay\na,1\n"b,2\nc,3\n', "line 3: a quote"),
        ("arm;pay\na;1,5\nb;2,5\nc;2.5\n", 'line 4: "2.5"'),
        ('{"arm": "a", "pay": 1}\n\n{"arm": \n', "line 3"),
    ],
)
def test_errors_name_the_cause_and_the_line(saved, text, cause):
    with pytest.raises(bz.InputError, match=cause):
        read(saved(text))


@pytest.mark.parametrize("row", ["a,11,10", "a,1.5,10", "a,-1,10", "a,1,2.25"])
def test_impossible_totals(saved, row):
    with pytest.raises(bz.InputError, match=r"line 2.*not a count"):
        read(saved(f"arm,pay,n\n{row}\n"), "n")


@given(
    rows=st.lists(
        st.tuples(st.text('ab7,;"\n|é=', min_size=1).map("<{}>".format), st.floats(-1e9, 1e9)),
        min_size=1,
    ),
    separator=st.sampled_from(",;\t"),
)
def test_what_python_writes_comes_back(tmp_path_factory, rows, separator):
    folder = tmp_path_factory.mktemp("round")
    with (folder / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("arm", "pay"), *rows])
    (folder / "a.jsonl").write_text("\n".join(json.dumps({"arm": a, "pay": p}) for a, p in rows))
    assert read(folder / "a.csv", decimal=".", as_written=True)[0] == rows
    assert read(folder / "a.jsonl", as_written=True)[0] == rows
