"""Original values for copying, and escaped formulas."""

import datetime

import pandas as pd
import pytest

from boundnet.files.tables import read_table, read_with_notes, write_table


@pytest.mark.parametrize(
    ("texts", "typed_values"),
    [
        (["NA", "NULL", "-1,234.50", "-5%", "007"], ["NA", "NULL", "-1,234.50", "-5%", "007"]),
        (["12.50", "NA", "-3", "12345678901234567"], ["12.50", "NA", -3, "12345678901234567"]),
        (["12.50", "NA", "1e-07"], [12.5, "NA", 1e-7]),
        (["2024-01-31", "2024-02-30"], [datetime.date(2024, 1, 31), "2024-02-30"]),
    ],
)
def test_text_file_values(write_file, texts, typed_values):
    path = write_file("x,y\n" + "".join(f'{row}.5,"{text}"\n' for row, text in enumerate([*texts, ""])))
    table = read_with_notes(path, keep_original_values=True)
    assert table.get_original_values("y").fillna("(missing)").tolist() == [*texts, "(missing)"]
    assert table.get_original_values("y", typed=True).tolist() == [*typed_values, None]


def test_workbook_values_keep_their_types(write_workbook):
    values = [0.1 + 0.7, 7, "007", "2024-01-31", datetime.datetime(2024, 1, 31, 18), True, None]
    rows = [["Title"], [None, "x", "y"], *([None, index, value] for index, value in enumerate(values))]
    table = read_with_notes(write_workbook(data=rows), keep_original_values=True)
    original = table.get_original_values("y", typed=True).tolist()
    assert original == values
    assert list(map(type, original)) == list(map(type, values))


def test_parquet_values_keep_their_types(tmp_path):
    pd.DataFrame({"key": pd.array([2**60 + 1, None], "Int64")}).to_parquet(tmp_path / "a.parquet")
    table = read_with_notes(tmp_path / "a.parquet", keep_original_values=True)
    assert table.get_original_values("key", typed=True).tolist() == [2**60 + 1, pd.NA]


def test_original_values_need_the_option(write_file):
    with pytest.raises(ValueError, match="keep_original_values=True"):
        read_with_notes(write_file("x\n1\n")).get_original_values("x")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_escaped_formulas_round_trip(tmp_path, suffix):
    labels = ["=1+1", "@home", "-a", "+44 20 x", "'=quoted", "'tis", "plain"]
    path = tmp_path / f"out{suffix}"
    write_table(pd.DataFrame({"=name": labels, "x": range(len(labels))}), path)
    assert read_table(path)["=name"].tolist() == labels
    assert read_with_notes(path, keep_original_values=True).get_original_values("=name").tolist() == labels


@pytest.mark.parametrize("repeat_count", [1, 150], ids=["csv module", "Arrow"])
def test_leading_spaces_of_unquoted_cells_are_kept(write_file, repeat_count):
    rows = '1, padded , 7\n2," quoted ", 8\n' * repeat_count + '3,  "a, ""b""\n c",  9\n'
    table = read_with_notes(write_file("x,label,count\n" + rows), keep_original_values=True)
    labels = table.get_original_values("label").tolist()
    assert labels == [" padded ", " quoted "] * repeat_count + ['a, "b"\n c']
    assert table.get_original_values("count").tolist()[-2:] == [" 8", "  9"]
    assert table.get_original_values("count", typed=True).tolist()[-2:] == [8, 9]
    assert table.frame["label"][0] == "padded"
