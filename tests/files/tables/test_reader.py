"""Formats, encodings, limits, and real-world files."""

import datetime
import decimal
import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from boundnet.files.tables import find_excluded_columns, infer_task, read_table, read_with_notes, source
from boundnet.files.tables import workbook as workbook_module

ROWS = [["x", "y"], [1, 2], [3, 4]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["µm °C €", "Größe", "±½", "coding: cp1252 é"])
def test_encoding_is_detected(write_file, encoding, name):
    assert list(read_table(write_file(f"{name},y\n1,2\n", encoding))) == [name, "y"]


def test_other_encodings_require_encoding_option(write_file):
    assert list(read_table(write_file("Цена,y\n1,2\n", "cp1251"), encoding="cp1251")) == ["Цена", "y"]
    with pytest.raises(ValueError, match="give encoding"):
        read_table(write_file("x,y\n1,2\n", "utf-16-le"))


def test_all_formats_give_one_frame(write_file, tmp_path):
    frame = pd.DataFrame({"x": [0.1, 1.234, np.nan], "n": [1, 2, 3], "label": ["a b", None, "é"]})
    frame["day"] = pd.to_datetime(["2024-01-31", "2024-02-01", "2024-02-02"])
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.astype({"label": "category"}).to_parquet(tmp_path / "a.parquet")
    arff = (
        "% A comment\n@RELATION r\n@attribute x REAL\n@attribute 'n' integer\n@attribute label {'a b',é}\n"
        "@attribute day date \"yyyy-MM-dd\"\n@data\n0.1,1,'a b',2024-01-31\n"
        '% more\n1.234, 2, ?, "2024-02-01"\n'
        "?,3,é,2024-02-02\n"
    )
    expected = read_table(write_file(frame.to_csv(index=False)))
    for path in (tmp_path / "a.xlsx", tmp_path / "a.parquet", write_file(arff, name="a.arff")):
        pd.testing.assert_frame_equal(read_table(path), expected, check_exact=True)


def test_arff_escapes_nominal_numbers_and_sparse_rows(write_file, to_lists):
    head = "@relation r\n@attribute 'a b' numeric\n@attribute s string\n@attribute c{0,1}\n@data\n"
    frame = read_table(write_file(head + "1,'it\\'s, 5%',1 % why\n{1 \"x\"}\n{0 2.5, 2 1}\n"))
    assert to_lists(frame) == {"a b": [1, 0, 2.5], "s": ["it's, 5%", "x", None], "c": ["1", "0", "1"]}
    with pytest.raises(ValueError, match="line 6 has 2 values for 3"):
        read_table(write_file(head + "1,a\n"))


def test_parquet_types(tmp_path, to_lists):
    path = tmp_path / "a.parquet"
    columns = {
        "code": ["1", "2"],
        "ok": [True, None],
        "price": [decimal.Decimal("1.10"), None],
        "key": [2**60 + 1, 1],
    }
    parquet.write_table(pa.table(columns), path)
    expected = {"code": ["1", "2"], "ok": ["True", None], "price": [1.1, None], "key": [str(2**60 + 1), "1"]}
    assert to_lists(read_table(path)) == expected
    parquet.write_table(pa.table({"nested": [[1], [2]]}), path)
    with pytest.raises(ValueError, match='column "nested" holds'):
        read_table(path)


def test_workbook_cells_are_converted(write_workbook, to_lists):
    rows = [
        [],
        [None, "Title"],
        [None, "x", "t", "ok"],
        [None, 1.234, datetime.datetime(2024, 1, 31, 18), True],
    ]
    rows += [[None, "2,5", datetime.datetime(2024, 2, 1), False], [None, "#DIV/0!", None, True]]
    table = read_with_notes(write_workbook(data=rows))
    assert to_lists(table.frame) == {
        "x": [1.234, 2.5, None],
        "t": ["2024-01-31 18:00:00", "2024-02-01", None],
        "ok": ["TRUE", "FALSE", "TRUE"],
    }
    assert list(table.line_numbers) == [4, 5, 6]
    assert 'Column "x": "#DIV/0!" taken as missing, on row 6.' in table.notes


def test_sheet_is_selected_by_content_or_option(write_workbook):
    path = write_workbook(
        notes=[["About"], ["Our data"]], legend=[["x", "length"], ["y", "width"]], data=ROWS, blank=[]
    )
    assert read_table(path).shape == (2, 2)
    path = write_workbook(May=ROWS, June=[*ROWS, [5, 6]])
    with pytest.raises(ValueError, match=r'"May" and "June" .* with sheet'):
        read_table(path)
    assert [len(read_table(path, sheet=sheet)) for sheet in ("june", 2, "1")] == [3, 3, 2]
    with pytest.raises(ValueError, match='Did you mean "June"'):
        read_table(path, sheet="Juni")


def test_size_limits_raise(write_file, write_workbook, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="limit is 100,000"):
        read_table(write_file("1," * 100_001))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "sparse.xlsx")
    with pytest.raises(ValueError, match="1,048,576 rows by 16,384 columns"):
        read_table(tmp_path / "sparse.xlsx")
    monkeypatch.setattr(workbook_module, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks to"):
        read_table(write_workbook(data=ROWS))
    monkeypatch.setattr(source, "MAX_BYTES", 5)
    with pytest.raises(ValueError, match="larger than the limit"):
        read_table(write_file("x,y\n1,2\n"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "table.csv: it is empty"),
        (b",,\n \n", {}, "it is empty"),
        (b"x,y\n", {}, "no rows"),
        (gzip.compress(b"x,y\n1,2\n", mtime=0)[:-9], {}, "damaged gzip file"),
        (b"PK\x03\x04 cut", {}, "damaged workbook"),
        (b"PAR1\0 cut", {}, "damaged Parquet"),
        (b'[{"x": 1, "y": 2},\n{"x": 3, "y": 4}]', {}, "JSON"),
        (b"<!DOCTYPE html>\n<html>\n", {}, "web page"),
        (b"x\n\xe9\n", {"encoding": "utf-8"}, "not utf-8"),
        (b"x\n1\n", {"encoding": "hex"}, "encoding must be"),
        (b"x\n1\n", {"header": 0}, "counted from 1"),
        (b"x\n1\n", {"header": 9}, "past the end"),
        (b"x\n1\n", {"sep": "::"}, "sep must be"),
        (b"x\n1\n", {"decimal": ",", "thousands": ","}, "must differ"),
        (b"x\n1\n", {"sheet": 1}, "no sheets"),
    ],
)
def test_invalid_input_raises(write_file, content, options, message):
    with pytest.raises(ValueError, match=message):
        read_table(write_file(content), **options)


def test_corrupt_workbook_raises(write_file, write_workbook):
    data = write_workbook(data=ROWS).read_bytes()
    with pytest.raises(ValueError, match="damaged workbook"):
        read_table(write_file(data[:100] + data[105:]))


def test_missing_file_raises(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"Cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_real_world_files_match_expected_values(shared_data):
    directory = shared_data / "as-saved"
    for name, expected in json.loads((directory / "expected.json").read_text("utf-8")).items():
        table = read_with_notes(directory / name)
        frame = table.frame
        target = str(expected["target"])
        assert frame.shape == (expected["rows"], expected["columns"])
        assert (list(frame) if table.has_header else None) == expected["column_names"]
        assert list(frame.select_dtypes("number")) == list(map(str, expected["numeric"]))
        assert frame.isna().sum().sum() == expected["missing_cells"]
        assert infer_task(frame[target])[0] == expected["task"]
        if expected["task"] == "regression":
            assert frame[target].mean() == pytest.approx(expected["target_mean"], abs=1e-6)
        else:
            assert frame[target].value_counts().to_dict() == expected["class_counts"]
        unusable = {
            column for column, reason in find_excluded_columns(frame, target).items() if reason != "constant"
        }
        assert unusable <= set(map(str, expected["not_features"]))
        again = read_with_notes(directory / name, like=table.layout(frame.columns.drop(target), target))
        pd.testing.assert_frame_equal(again.frame, frame, check_exact=True)


def test_clean_files_agree_with_pandas_and_lose_no_column(shared_data):
    for path in sorted((shared_data / "tune").rglob("*.csv")):
        frame = read_table(path)
        pd.testing.assert_frame_equal(frame, pd.read_csv(path), check_dtype=False, rtol=1e-14, atol=0)
        assert find_excluded_columns(frame) == {}
