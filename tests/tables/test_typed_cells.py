"""A cell that is stored as a number keeps its value, whatever decimal mark the text cells use."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import brazo as bz
from brazo.context.columns import feature_roles, read_features
from brazo.logs.reading import read_log
from brazo.tables.table import FileOptions


@pytest.fixture(params=["xlsx", "jsonl", "dict", "pandas"])
def stored(request, tmp_path):
    """Puts columns of Python values into each kind of source whose cells have types."""

    def store(**columns):
        path = tmp_path / f"log.{request.param}"
        if request.param == "xlsx":
            return workbook(path, columns)
        if request.param == "jsonl":
            rows = zip(*columns.values(), strict=True)
            path.write_text("\n".join(json.dumps(dict(zip(columns, r, strict=True))) for r in rows))
            return path
        return columns if request.param == "dict" else pd.DataFrame(columns, dtype=object)

    return store


def workbook(path, columns):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for k, (name, cells) in enumerate(columns.items()):
            for row, cell in enumerate([name, *cells]):
                if str(cell).startswith("#"):
                    sheet.write_formula(row, k, "=1/0", None, cell)
                else:
                    sheet.write(row, k, cell)
    return path


def read(source, decimal=None, **columns):
    return read_log(source, columns, FileOptions(decimal=decimal))


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        ([1.125, 2, 3], ",", [1.125, 2, 3]),
        ([1.5, 2.25, 1e-7], ",", [1.5, 2.25, 1e-7]),
        ([1.125, "1.125", "2,5"], ",", [1.125, 1125, 2.5]),
        ([1.125, "2,5", True], None, [1.125, 2.5, 1]),
    ],
)
def test_numbers_stay_numbers(stored, cells, decimal, values):
    assert read(stored(arm=list("abc"), reward=cells), decimal).rewards.tolist() == values


def test_a_stored_number_does_not_settle_the_mark_of_a_text_cell(stored):
    with pytest.raises(bz.InputError, match=r'"1,234".*decimal='):
        read(stored(arm=["a", "b"], reward=[1.5, "1,234"]))


def test_a_stored_fraction_is_no_count_of_thousands(stored):
    with pytest.raises(bz.InputError, match=r'"2.125".*not a count'):
        read(stored(arm=["a", "b"], reward=[1, 2], n=[2.125, 30]), trials="n")


def test_probabilities_features_and_labels(stored):
    source = stored(arm=[1.125, 7], reward=[0, 1], probability=[0.125, "0,5"], x=[2.125, "3,5"])
    log = read(source, ",", **feature_roles(["x"]))
    assert (log.names, log.probability.tolist()) == (["1.125", "7"], [0.125, 0.5])
    assert read_features(log.table).frame["x"].to_list() == [2.125, 3.5]


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1.125, None, 2], "Float64"),
        pd.Series([1.125, None, 2], dtype="category"),
        np.array([np.float32(1.125), None, np.int64(2)], object),
        [Decimal("1.125"), float("nan"), Decimal(2)],
    ],
)
def test_other_kinds_of_number(column):
    assert read({"arm": "abc", "reward": column}, ",").rewards.tolist() == [1.125, 2]


def test_the_right_arm_wins(cli, tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"arm": "ab" * 200, "reward": [1.125, 2, 1, 3] * 100})
    assert json.loads(cli("analyze", path, "--decimal", ",", "--json")[1])["winner"] == "b"


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"])
def test_error_cells_are_refused(tmp_path, error):
    path = workbook(tmp_path / "a.xlsx", {"arm": "abc", "reward": [1, error, 2]})
    with pytest.raises(bz.InputError) as refusal:
        read(path)
    assert f'row 3: "{error}" in column "reward" is not a number' in str(refusal.value)


def test_error_cells_that_a_csv_would_accept(tmp_path):
    columns = {"arm": ["a", "b", "#REF!"], "reward": [1, "#N/A", 2]}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    for path in (tmp_path / "a.csv", workbook(tmp_path / "a.xlsx", columns)):
        log = read(path)
        assert (log.names, log.table.missing) == (["#REF!", "a"], {"b": 1})
