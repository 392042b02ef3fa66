import numpy as np
import pandas as pd
import pytest

from boundnet.files.tables import find_column, find_excluded_columns, infer_task

ROW_COUNT = 300
rng = np.random.default_rng(0)
INDICES = np.arange(ROW_COUNT)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("a", np.full(ROW_COUNT, np.nan), "empty"),
        ("a", np.full(ROW_COUNT, 7), "constant"),
        ("a", INDICES + 1, "a row number"),
        ("No.", INDICES + 500, "a row number"),
        ("a", rng.permutation(ROW_COUNT), "an identifier"),
        ("unnamed 1", INDICES * 3, "an identifier"),
        ("PassengerId", INDICES * 7 + 100, "an identifier"),
        ("1", rng.integers(10**5, 10**7, ROW_COUNT), "an identifier"),
        ("a", [f"K{index}" for index in INDICES], "an identifier"),
        ("a", [f"remark number {index}" for index in INDICES], "short text that seldom repeats"),
        ("a", [f"this is remark number {index}" for index in INDICES], None),
        ("a", ["31/01/2024", "01/02/2024"] * 150, None),
        ("a", ["5 March 2024", "Jan 3, 2024", "2024-01-31T18:00:00+01:00"] * 100, None),
        ("a", 20240101 + INDICES % 28, None),
        ("order date", 45000 + INDICES // 2, None),
        ("year", 1700 + INDICES, None),
        ("hour", INDICES % 24, None),
        ("count", rng.permutation(10 * ROW_COUNT)[:ROW_COUNT], None),
        ("population", rng.integers(10**5, 10**8, ROW_COUNT), None),
        ("depth", np.sort(rng.normal(size=ROW_COUNT)), None),
        ("NO", rng.permutation(10 * ROW_COUNT)[:ROW_COUNT], None),
        ("store_id", INDICES % 12, None),
        ("acid", INDICES * 3, None),
        ("country", [f"Land {index % 142}" for index in INDICES], None),
        ("month", ["May", "June"] * 150, None),
        ("age", ["10-19", "20-29"] * 150, None),
        ("ticked", ["x", None] * 150, None),
    ],
)
def test_exclusion_reason_is_inferred(name, values, reason):
    frame = pd.DataFrame({name: values, "other": rng.normal(size=ROW_COUNT), "y": INDICES})
    expected = {name: reason} if reason else {}
    assert find_excluded_columns(frame, "y") == expected
    assert find_excluded_columns(pd.concat([frame] * 3), "y") == expected


def test_row_number_is_kept_if_it_is_the_only_feature():
    assert find_excluded_columns(pd.DataFrame({"x": INDICES, "y": INDICES**2}), "y") == {}


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", ["a", "b", None], "classification"),
        ("y", [0, 1, np.nan], "classification"),
        ("y", INDICES % 7, "classification"),
        ("letter", INDICES % 26, "classification"),
        ("y", INDICES % 26, "regression"),
        ("y", INDICES % 5 * 250, "regression"),
        ("y", INDICES % 5 / 2, "regression"),
        ("y", [1, 2, 3, 5], "regression"),
    ],
)
def test_task_is_inferred(name, values, task):
    assert infer_task(pd.Series(values, name=name))[0] == task


@pytest.mark.parametrize(
    ("values", "message"),
    [([1, 1], "only the value"), ([np.nan], "no values"), ([f"K{i}" for i in INDICES], "too many")],
)
def test_invalid_target_raises(values, message):
    with pytest.raises(ValueError, match=message):
        infer_task(pd.Series(values, name="y"))


def test_find_column():
    assert find_column(" unit  PRICE", ["Unit price", "y"]) == "Unit price"
    assert find_column("t", ["T", "t"]) == "t"
    with pytest.raises(ValueError, match=r'^Column "prise" is not in sales.csv. Did you mean "price"\?$'):
        find_column("prise", ["price", "y"], "sales.csv")
    with pytest.raises(ValueError, match=r'It has "a\\x1b" and "b"'):
        find_column("zzz", ["a\x1b", "b"])
