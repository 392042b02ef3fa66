"""Missing-value tokens, `na_values` and sentinels."""

import json

import numpy as np
import pytest

from boundnet.files.tables import ReadSchema, read_table, read_with_notes

RATINGS = "x,y\n" + "".join(f"{row / 4},{row % 6 or -200}\n" for row in range(60))


def test_one_note_covers_all_columns_with_the_same_token(write_file):
    rows = [[f"c{index}" for index in range(14)], ["1"] * 14, ["NA"] * 14, ["2"] * 14]
    notes = read_table(write_file("\n".join(map(",".join, rows)))).attrs["notes"]
    assert [note for note in notes if "NA" in note] == [
        'Columns "c0", "c1", "c2", "c3", "c4" and 9 more: "NA" taken as missing, in 14 cells on line 3.'
    ]


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#GETTING_DATA", "#ERROR!", "Err:502", "#BEZUG!"])
def test_spreadsheet_errors_are_missing(write_file, to_lists, error):
    frame = read_table(write_file(f"x,label\n1,a\n{error},{error}\n{error},b\n2,a\n"))
    assert to_lists(frame) == {"x": [1, None, None, 2], "label": ["a", None, "b", "a"]}
    assert f'"{error}" taken as missing' in frame.attrs["notes"][-1]


@pytest.mark.parametrize("na_values", [["-200", "unknown"], (-200.0, " unknown")])
def test_na_values_match_text_and_numbers(write_file, to_lists, na_values):
    text = "x;label\n-200,0;a\n1,5;unknown\nunknown;-200\nunknown;b\n"
    frame = read_table(write_file(text), na_values=na_values)
    assert to_lists(frame) == {"x": [None, 1.5, None, None], "label": ["a", None, None, "b"]}


def test_na_values_that_match_nothing_are_reported(write_file):
    assert "No cell matches" in read_table(write_file(RATINGS), na_values="-200,-999").attrs["notes"][-1]


@pytest.mark.parametrize(
    ("na_values", "missing_count"), [(None, 10), (-200, 10), ("none", 0), (["none"], 0), ([], 0)]
)
def test_target_sentinel_is_masked_in_later_files(write_file, na_values, missing_count):
    table = read_with_notes(write_file(RATINGS), na_values=na_values).mask_sentinels()
    assert table.frame["y"].isna().sum() == missing_count
    assert any("-200" in note for note in table.notes) == bool(missing_count)
    schema = ReadSchema.from_dict(json.loads(json.dumps(table.layout(["x"], "y").to_dict())))
    assert read_with_notes(write_file(RATINGS), like=schema).mask_sentinels().frame.equals(table.frame)
    later = read_with_notes(write_file("x,y\n1,-200\n"), like=schema).frame
    assert later["y"].isna().sum() == bool(missing_count)


def test_later_file_has_sentinels_detected_only_in_targets(write_file):
    schema = read_with_notes(write_file("x,y\n1,2\n3,4\n")).layout(["x"], "y")
    later = write_file("x,y\n" + "".join(f"{row % 6 or -200},{row % 6 or -200}\n" for row in range(60)))
    assert read_with_notes(later, like=schema).find_sentinels() == {"y": (-200,)}


def test_read_table_names_a_sentinel(write_file):
    assert 'Column "y": the code -200' in read_table(write_file(RATINGS)).attrs["notes"][-1]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([1, 2, 3, 4, 5, 99], (99,)),
        ([1, 2, 3, 4, 5, -9], (-9,)),
        ([23, 45, 67, 81, 34, 999], (999,)),
        ([-12.5, 3, 28, 14, 7, -999.9], (-999.9,)),
        ([120, 4500, 80_000, 7, 0, -999], (-999,)),
        ([1, 2, 3, 4, -99, -9999], (-9999, -99)),
        ([1, 2, 3, 4, 998, 999], (999, 998)),
        ([1, 2, 3, 4, 5, -123], (-123,)),
        ([23, 45, 67, 81, 34, 99], ()),
        ([9, 19, 19, 9, 9, 99], ()),
        ([80, 95, 150, 300, 110, -100], ()),
        ([-150, -20, 35, 180, 4, -200], ()),
        ([1, 2, 3, 4, 5, 1000], ()),
        ([0, 1, 0, 1, 0, -1], ()),
        ([0, 0, 0, 0, 0, 999], ()),
    ],
)
def test_find_sentinels(write_file, values, codes):
    table = read_with_notes(write_file("x\n" + "".join(f"{value}\n" for value in values * 4)))
    assert table.find_sentinels().get("x", ()) == codes


def test_air_quality_sentinels(shared_data):
    table = read_with_notes(shared_data / "as-saved" / "AirQualityUCI.csv")
    raw = table.frame.select_dtypes("number")
    assert np.array_equal(table.mask_sentinels().frame[raw.columns].isna(), raw == -200)
