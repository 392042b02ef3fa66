"""Rows that total other rows, and `keep_all_rows`."""

import numpy as np
import pandas as pd
import pytest

from boundnet.files.tables import fast_path, read_table, read_with_notes

HEADER = "region,units,price\n"
NORTH = "North,3,1.5\nNorth,4,2.25\nNorth,9,4\n"
SOUTH = "South,5,7\nSouth,8,1.25\n"
WEST = "West,6,2\n"
CLEAN = HEADER + NORTH + SOUTH + WEST


def add_subtotals(label, north="16,7.75", south="13,8.25", west="6,2"):
    blocks = zip((NORTH, SOUTH, WEST), ("North", "South", "West"), (north, south, west), strict=True)
    return HEADER + "".join(f"{rows}{label.format(name)},{values}\n" for rows, name, values in blocks)


REPORTS = {
    "suffix": add_subtotals("{} Total"),
    "grand total": add_subtotals("{} Total") + "Grand Total,35,18\n",
    "prefix": add_subtotals("Total for {}"),
    "bare": add_subtotals("Subtotal") + "Total,35,18\n",
    "German": add_subtotals("{} Ergebnis") + "Gesamtergebnis,35,18\n",
    "one column": add_subtotals("{} Total", "16,", "13,", "6,"),
    "sum and mean": add_subtotals("TOTAL", "16,2.583", "13,4.125"),
    "means": add_subtotals("{} Average", "5.333,2.583", "6.5,4.125"),
    "stale": add_subtotals("{} Total", "17,9", "15,11", "7,3"),
    "one stale": add_subtotals("Sum ({})", north="19,9"),
    "no label": f"{HEADER}{NORTH},16,7.75\n{SOUTH},13,8.25\n{WEST}",
    "above": f"{HEADER}North Total,16,7.75\n{NORTH}South Total,13,8.25\n{SOUTH}West Total,6,2\n{WEST}",
    "only one, rounded": f"{HEADER}{NORTH}North Total,17,8\n{SOUTH}{WEST}",
    "rounded total": CLEAN + "Total,36,19\n",
}


@pytest.mark.parametrize("text", REPORTS.values(), ids=REPORTS)
def test_subtotal_rows_are_excluded_with_a_note(write_file, text):
    frame = read_table(write_file(text))
    pd.testing.assert_frame_equal(frame, read_table(write_file(CLEAN)))
    assert any("subtotals" in note for note in frame.attrs["notes"])


def test_subtotal_label_in_a_numeric_column(write_file, to_lists):
    text = 'year,sales\n2023,"1,200"\n2023,900\n2023 Total,"2,100"\n2024,800\n2024,700\n2024 Total,"1,500"\n'
    assert to_lists(read_table(write_file(text))) == {
        "year": [2023, 2023, 2024, 2024],
        "sales": [1200, 900, 800, 700],
    }


@pytest.mark.parametrize("name", ["Total", "Total Wine", "Colgate Total", "Average", ""])
@pytest.mark.parametrize("index", range(5))
def test_data_row_named_total_is_kept(write_file, name, index):
    rows = ["Shell,310,9.5\n", "Eni,120,3.25\n", "BP,240,7\n", "Repsol,70,2.5\n"]
    rows.insert(index, f"{name},200,8.5\n")
    assert len(read_table(write_file("company,revenue,profit\n" + "".join(rows)))) == 5


def test_frequent_category_with_coincidental_sum_is_kept(write_file):
    rows = "Minor,1\nMinor,2\nTotal loss,3\n" + "Minor,4\nTotal loss,9\n" * 30
    assert len(read_table(write_file("damage,cost\n" + rows))) == 63


def test_many_total_labels_with_coincidental_sums_are_kept(write_file):
    units = np.random.default_rng(0).integers(1, 4, 300)
    names = [f"Total brand {row}" if row % 3 == 2 else f"Brand {row}" for row in range(300)]
    assert (
        len(read_table(write_file(pd.DataFrame({"name": names, "units": units}).to_csv(index=False)))) == 300
    )


def test_one_summed_column_identifies_several_subtotals(write_file):
    text = "r,a,b,c,y\nN,1,4,2,10\nN,2,5,9,20\nNorth Total,9,1,4,30\n"
    text += "S,1,3,3,7\nS,2,3,4,8\nSouth Total,7,8,1,15\n"
    assert read_table(write_file(text))["y"].tolist() == [10, 20, 7, 8]


def test_fast_path_excludes_late_subtotals(write_file, monkeypatch):
    block = "North,2,0.5\n" * 400
    path = write_file(f"{HEADER}{block}North Total,800,200\n{block}")
    expected = read_with_notes(path)
    monkeypatch.setattr(fast_path, "MIN_BYTES", 1000)
    monkeypatch.setattr("boundnet.files.tables.reader.read_bytes", None)
    table = read_with_notes(path)
    assert len(table.frame) == 800
    pd.testing.assert_frame_equal(table.frame, expected.frame)
    assert table.notes == expected.notes


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (HEADER + SOUTH + "Total,13,8.25\n", [2, 3, 4]),
        (HEADER + SOUTH + "Total,,\n", [2, 3, 4]),
        (HEADER + SOUTH + ",13,8.25\n", [2, 3, 4]),
        (HEADER + SOUTH + "South Total,13,8.25\n" + WEST, [2, 3, 4, 5]),
        (HEADER + ",,\n" + SOUTH + ",,\n" + WEST + ",,\n", [2, 3, 4, 5, 6, 7]),
        (HEADER + ",,\n", [2]),
        ("units,price,region\n5,7,a\n8,1,b\nTotal,8,\n", [2, 3, 4]),
        ("Title,,\n,,\n" + HEADER + SOUTH + "\n" + WEST + "\n", [4, 5, 7]),
        (HEADER + SOUTH + ",,\nSource: a survey,,\n", [2, 3]),
        ((HEADER + SOUTH + ",,\n").replace("\n", ",\n"), [2, 3]),
        (HEADER + WEST * 300 + "\n,,\n" + WEST * 50, [*range(2, 302), *range(303, 354)]),
    ],
    ids=range(11),
)
def test_keep_all_rows(write_file, text, lines):
    schema = read_with_notes(write_file(CLEAN)).layout(["region", "units", "price"])
    table = read_with_notes(write_file(text), like=schema, keep_all_rows=True)
    assert table.line_numbers.tolist() == lines
    assert len(table.frame) == len(lines)


def test_keep_all_rows_of_one_column_and_of_a_sheet(write_file, write_workbook, to_lists):
    schema = read_with_notes(write_file(CLEAN)).layout(["units"])
    table = read_with_notes(write_file('units\n1\n\n2\n""\n\n'), like=schema, keep_all_rows=True)
    assert to_lists(table.frame) == {"units": [1, None, 2, None]}
    path = write_workbook(data=[["region", "units"], ["a", 1], [], ["b", 2], ["Total", 3]])
    assert to_lists(read_with_notes(path, like=schema, keep_all_rows=True).frame)["units"] == [1, None, 2, 3]
