"""`predict` writes one row for each input row, with copied values unchanged."""

import csv
import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from boundnet import BoundedMLPRegressor, load, save
from boundnet.cli import main
from boundnet.files.tables import read_table, read_with_notes
from tests.files.synthetic import get_fitted_estimator, make_dataset

TEXT_VALUES = ["NA", "NULL", "-1,234.50", "-5%", "007", "12345678901234567890", "12.50", "=1+1", "a_x0041_b"]


@pytest.fixture(autouse=True)
def model_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(get_fitted_estimator("linear"), "m")


def make_features(row_count):
    return {"size": [index + 0.5 for index in range(row_count)], "age": [2.25] * row_count}


def read_strings(path, delimiter=","):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return {name: values for name, *values in zip(*csv.reader(file, delimiter=delimiter), strict=True)}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    "rows",
    [
        [["a", 1, 2], ["b", 3, 4], ["c", 5, 7], ["Total", 9, 13]],
        [["a", 1, 2], ["b", 3, 4], ["North Total", 4, 6], ["c", 5, 7]],
        [["a", 1, 2], [None, None, None], ["b", 3, 4], ["c", 5, 7]],
        [[None, None, None], ["a", 1, 2], ["b", 3, 4], ["c", 5, 7]],
        [["a", 1, 2], ["b", 3, 4], ["c", 5, 7], ["d", None, None]],
    ],
)
def test_each_input_row_has_one_output_row(run_command, rows, suffix):
    frame = pd.DataFrame(rows, columns=["name", "size", "age"])
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(f"rows{suffix}", index=False)
    run_command(f"predict m rows{suffix} --out p.csv")
    np.testing.assert_allclose(pd.read_csv("p.csv").prediction, load("m").predict(frame[["size", "age"]]))


def test_a_last_row_of_empty_cells_has_an_output_row(run_command):
    Path("rows.csv").write_text("size,age\n1,2\n3,4\n,\n")
    assert run_command("predict m rows.csv --out p.csv")["rows"] == len(pd.read_csv("p.csv")) == 3


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_copied_strings_read_back_unchanged(run_command, suffix):
    values = [value for value in TEXT_VALUES if (suffix, value) != (".xlsx", "12.50")]  # A number in xlsx.
    pd.DataFrame(make_features(len(values)) | {"code": values}).to_csv("rows.csv", index=False)
    run_command(f"predict m rows.csv --copy code --out p{suffix}")
    assert (
        read_with_notes(f"p{suffix}", keep_original_values=True).get_original_values("code").tolist()
        == values
    )


def test_copy_all_keeps_the_spelling_of_features_and_escapes_only_formulas(run_command):
    columns = {
        "size": ["-1,234.50", "NA", "007", "1.50"],
        "age": ["1e3", "", "+2", "NULL"],
        "note": ["-5%", " padded ", "true", "=1+1"],
    }
    pd.DataFrame(columns).to_csv("rows.csv", index=False)
    run_command("predict m rows.csv --copy-all --out p.csv")
    written = read_strings("p.csv")
    del written["prediction"]
    assert written == columns | {"note": ["-5%", " padded ", "true", "'=1+1"]}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_numbers_and_dates_keep_their_types_in_xlsx(run_command, suffix):
    columns = make_features(2) | {
        "amount": [-1234.5, 0.125],
        "count": [3, 4],
        "day": [datetime.datetime(2024, 1, 31), datetime.datetime(2024, 2, 29, 13, 30)],
        "code": ["007", "0042"],
    }
    frame = pd.DataFrame(columns)
    {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[suffix](
        f"rows{suffix}", index=False
    )
    run_command(f"predict m rows{suffix} --copy-all --out p.xlsx")
    sheet = openpyxl.load_workbook("p.xlsx").active
    assert {name: values for name, *values in sheet.iter_cols(min_col=2, values_only=True)} == columns


def test_parquet_columns_keep_their_types_and_digits(run_command):
    copied = {
        "id": pa.array([2**63 - 1, None]),
        "amount": pa.array([Decimal("12.50"), Decimal("-0.10")]),
        "time": pa.array([1, 2], pa.timestamp("ns", "Europe/Paris")),
    }
    parquet.write_table(pa.table(make_features(2) | copied), "rows.parquet")
    run_command("predict m rows.parquet --copy-all --out p.parquet")
    assert parquet.read_table("p.parquet").select(list(copied)) == pa.table(copied)
    run_command("predict m rows.parquet --copy-all --out p.csv")
    assert read_strings("p.csv")["id"] == [str(2**63 - 1), ""]


def test_xlsx_predictions_keep_every_digit(run_command):
    features = make_dataset(30)[0][["size", "age"]].dropna()
    features.to_csv("rows.csv", index=False)
    run_command("predict m rows.csv --out p.xlsx")
    np.testing.assert_array_equal(read_table("p.xlsx").prediction, load("m").predict(features))


def test_na_values_are_missing_in_features_and_unchanged_in_copies(run_command):
    Path("rows.csv").write_text("size,age\n-999,2\n,2\n3,2\n")
    run_command("predict m rows.csv --na-values -999 --copy size --out p.csv")
    written = read_strings("p.csv")
    assert written["prediction"][0] == written["prediction"][1]
    assert written["size"] == ["-999", "", "3"]


@pytest.mark.parametrize("command", ["predict m rows.csv --out p.csv", "evaluate m rows.csv"])
def test_only_categories_that_match_no_training_category_are_reported_once(capsys, command):
    save(get_fitted_estimator("average"), "m")
    colours = ["red", "RED", " Blue ", "gru\u0308n", "mauve", None]
    columns = make_features(6) | {"colour": colours, "shop": "shop 1", "price": range(6)}
    pd.DataFrame(columns).to_csv("rows.csv", index=False)
    assert main(command.split()) == 0
    (note,) = [line for line in "".join(capsys.readouterr()).splitlines() if "not seen in training" in line]
    assert 'in 1 row: "mauve"' in note


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize(
    "values",
    [
        pd.date_range("2024-01-01", periods=20),
        pd.to_timedelta(np.arange(20) * 95, unit="min"),
        [datetime.time(hour, 30) for hour in range(20)],
    ],
    ids=["datetime", "duration", "time"],
)
def test_a_temporal_feature_is_predicted_as_in_python(run_command, values, suffix):
    features = pd.DataFrame({"when": values, "size": np.arange(20) % 3})
    model = BoundedMLPRegressor((2,), bounds=1, max_iter=5, random_state=0).fit(features, np.arange(20.0))
    save(model, "m")
    features.loc[3, "when"] = None
    if suffix == ".xlsx":  # pandas would write durations as plain numbers.
        workbook = openpyxl.Workbook()
        for row in [list(features), *features.astype(object).where(features.notna(), None).values.tolist()]:
            workbook.active.append(row)
        workbook.save("rows.xlsx")
    else:
        (features.to_csv if suffix == ".csv" else features.to_parquet)(f"rows{suffix}", index=False)
    run_command(f"predict m rows{suffix} --out p.csv")
    np.testing.assert_allclose(pd.read_csv("p.csv").prediction, model.predict(features))


def test_a_model_trained_on_two_targets_predicts_and_evaluates(run_command):
    X, signal = make_dataset(40)
    X = X[["size", "age"]]
    X.assign(a=signal, b=signal**2).to_csv("rows.csv", index=False)
    run_command("train rows.csv --target a --target b --hidden 2 --bounds 1 --max-iter 5 --folds 0 --out ab")
    expected = load("ab").predict(X)
    X.to_csv("features.csv", index=False)
    assert run_command("predict ab features.csv --out p.csv")["columns"] == ["prediction_a", "prediction_b"]
    np.testing.assert_allclose(pd.read_csv("p.csv"), expected)
    r2 = 1 - np.mean((expected[:, 1] - signal**2) ** 2) / np.var(signal**2)
    assert run_command("evaluate ab rows.csv --target b")["score"] == pytest.approx(r2)
    assert run_command("evaluate ab rows.csv")["targets"]["b"]["score"] == pytest.approx(r2)
