import csv
import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

from boundnet.files.tables import read_table, write_table

FORMULAS = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "\t=1", "'=1", "-A1", "-1-1", "+44 20 7946"]
SIGNED_NUMBERS = ["-1.5", "+", "-1,234.50", "-5%", "-$3", "+1e-3", "-1.234,5 €"]


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".parquet", ".xlsx"])
def test_round_trip(tmp_path, to_lists, suffix):
    frame = pd.DataFrame({"p, é": [-0.1, 1e-300, np.nan], "label": ['a,"b"\nc', "-", None], "n": [-1, 2, 3]})
    write_table(frame, tmp_path / f"out{suffix}")
    assert to_lists(read_table(tmp_path / f"out{suffix}")) == to_lists(frame)


def test_formulas_are_escaped_in_csv_but_numbers_are_not(tmp_path):
    write_table(pd.DataFrame({"=name": [*FORMULAS, *SIGNED_NUMBERS], "x": -2.5}), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="", encoding="utf-8-sig") as file:
        labels, numbers = zip(*csv.reader(file), strict=True)
    assert list(labels) == ["'=name", *(f"'{text}" for text in FORMULAS), *SIGNED_NUMBERS]
    assert set(numbers[1:]) == {"-2.5"}


def test_formulas_are_text_in_a_workbook(tmp_path):
    write_table(pd.DataFrame({"=name": FORMULAS}), tmp_path / "out.xlsx")
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in column] == [(text, "s") for text in ["=name", *FORMULAS]]


def test_simple_csv_has_no_quotes_or_bom(tmp_path):
    write_table(pd.DataFrame({"prediction": ["a", "b"], "p": [1.0, 1 / 3]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == b"prediction,p\na,1\nb,0.3333333333333333\n"


def write_and_read_sheet(values, path):
    write_table(pd.DataFrame({"value": pd.Series(values, dtype=object)}), path)
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    return [row[0] for row in sheet.to_python()[1:]]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx"])
def test_formulas_read_back_unchanged(tmp_path, suffix):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "+44 20 7946", "'=1", "''-5", "'quoted'", "-5%", "a_x0041_b"]
    frame = pd.DataFrame({"=name": labels, "x": np.arange(len(labels)) / 7})
    write_table(frame, tmp_path / f"out{suffix}")
    assert read_table(tmp_path / f"out{suffix}").to_dict("list") == frame.to_dict("list")


def test_xlsx_floats_keep_every_digit(tmp_path):
    rng = np.random.default_rng(0)
    values = [0.1 + 0.2, 5e-324, *(rng.normal(size=200) * 10.0 ** rng.integers(-300, 300, 200))]
    assert write_and_read_sheet(values, tmp_path / "out.xlsx") == values


def test_xlsx_strings_round_trip(tmp_path):
    values = ["a_x0041_b", "_x005F_", "_x0041_x0042_", "_x0041\x01", "a\r\nb", " padded ", "#N/A", "007"]
    assert write_and_read_sheet(values, tmp_path / "out.xlsx") == values


def test_xlsx_keeps_the_types_that_excel_has(tmp_path):
    values = [
        True,
        123_456_789_012_345,
        Decimal("12.50"),
        datetime.date(2024, 2, 29),
        datetime.datetime(2024, 2, 29, 13, 14, 15),
        datetime.time(13, 14),
        datetime.timedelta(hours=30),
    ]
    assert write_and_read_sheet(values, tmp_path / "out.xlsx") == values


def test_xlsx_stores_as_text_what_excel_would_alter(tmp_path):
    values = [
        2**53 + 1,
        Decimal("1234567890.1234567890"),
        float("inf"),
        datetime.date(1850, 1, 1),
        datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC),
        pd.Timestamp("2024-01-01 00:00:00.000000001"),
    ]
    assert write_and_read_sheet(values, tmp_path / "out.xlsx") == list(map(str, values))


def test_xlsx_rejects_a_string_that_it_would_truncate(tmp_path):
    with pytest.raises(ValueError, match="32,768 characters"):
        write_table(pd.DataFrame({"text": ["x" * 32_768]}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_parquet_loses_no_value_of_an_object_column(tmp_path):
    noon = datetime.datetime(2024, 1, 2, 12)
    columns = {
        "time": [datetime.date(2024, 1, 1), noon, None],
        "mixed": [1.5, "NA", None],
        "id": [2**70, 1, None],
    }
    write_table(pd.DataFrame(columns, dtype=object), tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict() == {
        "time": [datetime.datetime(2024, 1, 1), noon, None],
        "mixed": ["1.5", "NA", None],
        "id": [str(2**70), "1", None],
    }


def test_unknown_suffix_raises(tmp_path):
    with pytest.raises(ValueError, match=r"\.csv, \.tsv"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / "out.doc")
    assert not list(tmp_path.iterdir())
