import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from boundnet.preprocessing.categories import UnseenCategories, UnseenCategoryWarning
from boundnet.preprocessing.matrix import convert_table, infer_schema, to_matrix

COLUMNS = {"size": [1.5, None, 3.0], "colour": ["red", "blue", None], "sold": [True, False, True]}
EXPECTED = np.array([[1.5, 1, 1], [np.nan, 0, 0], [3, np.nan, 1]])


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(COLUMNS).astype(object),
        pd.DataFrame(COLUMNS, index=[7, 3, 5]).astype({"colour": "category"}),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"colour": pl.Categorical}),
        pd.DataFrame(COLUMNS).to_numpy(),
        [list(row) for row in zip(*COLUMNS.values(), strict=True)],
    ],
)
def test_every_container_gives_the_same_matrix(X):
    schema, matrix = infer_schema(X)
    assert schema.categories == (None, ("blue", "red"), None)
    np.testing.assert_array_equal(matrix, EXPECTED)


def test_columns_match_by_name_and_unseen_categories_warn():
    schema, _ = infer_schema(pd.DataFrame(COLUMNS))
    X_new = pl.DataFrame({"sold": [False], "note": ["x"], "colour": ["green"], "size": [2]})
    with pytest.warns(UnseenCategoryWarning):
        np.testing.assert_array_equal(to_matrix(X_new, schema), [[2, -1, 0]])
    with pytest.raises(ValueError, match=r'lacks 1 .* "size"'):
        to_matrix(X_new.drop("size"), schema)
    with pytest.raises(ValueError, match=r"\"size\" held numbers in training, but row 0 holds 'big'"):
        to_matrix(X_new.with_columns(size=pl.lit("big")), schema)


def test_numeric_category_matches_in_any_dtype():
    schema, _ = infer_schema(pd.DataFrame({"code": pd.Categorical([10, 2, 2])}))
    for X_new in ([2, 10], [2.0, 10.0], ["2", "10"]):
        np.testing.assert_array_equal(to_matrix(pd.DataFrame({"code": X_new}), schema), [[1], [0]])


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("value_class", [datetime.datetime, datetime.date])
def test_datetimes_convert_to_seconds(frame_class, value_class):
    X = frame_class({"when": [value_class(1970, 1, 2), None], "n": [1.0, 2.0]})
    np.testing.assert_array_equal(infer_schema(X)[1], [[86400, 1], [np.nan, 2]])


def test_numeric_array_is_not_copied_and_sparse_and_masked_arrays_convert():
    X = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert infer_schema(X)[1] is X
    np.testing.assert_array_equal(infer_schema(sparse.csr_array(X))[1], X)
    assert np.isnan(infer_schema(np.ma.masked_equal(X, 3))[1][1, 1])


def test_infinity_raises_with_the_column_name():
    with pytest.raises(ValueError, match='"b" contains infinity in row 1'):
        infer_schema(pd.DataFrame({"a": [1, 2], "b": [0, np.inf]}))


def test_string_column_is_numeric_only_if_unambiguous():
    integers = [str(n) for n in range(100, 140)]
    decimals = [f"{text}.5" for text in integers]
    columns = {
        "with_missing": [*integers[1:], " ?"],
        "decimal": decimals,
        "code": integers,
        "icd": ["007.1", *decimals[1:]],
    }
    schema, matrix = infer_schema(pd.DataFrame(columns | {"declared": pd.Categorical(decimals)}))
    assert [categories is None for categories in schema.categories] == [True, True, False, False, False]
    np.testing.assert_array_equal(matrix[-2:, 0], [139, np.nan])
    with pytest.warns(UserWarning, match="\"power\" is nearly all numbers but also holds '12 hp'"):
        infer_schema(pd.DataFrame({"power": [*integers, "12 hp"]}))


@pytest.mark.filterwarnings("error")
def test_convert_table_returns_unseen_categories_without_warning():
    schema, _ = infer_schema(pd.DataFrame(COLUMNS))
    rows = [[1, "green", 0], [1, "RED", 0], [1, None, 0], [1, "pink", 0], [1, "green", 0]]
    matrix, unseen = convert_table(rows, schema)
    np.testing.assert_array_equal(matrix[:, 1], [-1, 1, np.nan, -1, -1])
    assert unseen == [UnseenCategories("colour", ("green", "pink"), 3)]


def test_true_and_one_get_their_own_codes_in_any_order():
    schema, _ = infer_schema(pd.DataFrame({"a": ["1", "True"]}))
    for values, expected in [([1, True], [0, 1]), ([True, 1], [1, 0])]:
        assert to_matrix(pd.DataFrame({"a": values}, dtype=object), schema).ravel().tolist() == expected


def test_conversion_does_not_change_the_pickle_of_a_schema():
    schema, _ = infer_schema(pd.DataFrame(COLUMNS))
    expected = pickle.dumps(schema)
    to_matrix(pd.DataFrame(COLUMNS).assign(colour="RED"), schema)
    assert pickle.dumps(schema) == expected


@pytest.mark.parametrize(
    ("column", "expected_type", "expected"),
    [
        (pd.Series(pd.PeriodIndex(["1970-02", None], freq="M")), "datetime", 31 * 86400),
        (pd.Series([pd.Period("1970Q2"), None], dtype=object), "datetime", 90 * 86400),
        (pd.Series([np.datetime64(60 * 10**9, "ns"), None], dtype=object), "datetime", 60),
        (pd.Series([pd.Timestamp("1970-01-01 02:00+01:00"), None], dtype=object), "datetime", 3600),
        (pd.Series(pd.to_timedelta(["1h", None])), "duration", 3600),
        (pd.Series([datetime.timedelta(hours=1), None], dtype="duration[s][pyarrow]"), "duration", 3600),
        (pl.Series([datetime.timedelta(hours=1), None]), "duration", 3600),
        (pl.Series([datetime.time(1, 30), None]), "time", 5400),
        (pl.Series([2**100, None], dtype=pl.Int128), "number", 2.0**100),
        (pl.Series([2**100, None], dtype=pl.UInt128), "number", 2.0**100),
    ],
)
def test_dtype_converts_to_numbers(column, expected_type, expected):
    schema, matrix = infer_schema(column.to_frame("a"))
    assert schema.column_types == (expected_type,)
    np.testing.assert_array_equal(matrix, [[expected], [np.nan]])
    np.testing.assert_array_equal(to_matrix(column.to_frame("a"), schema), matrix)


@pytest.mark.parametrize(
    ("training_value", "text", "expected"),
    [
        (pd.Timestamp(0), "1970-02", 31 * 86400),
        (pd.Timestamp(0), "1970-01-01T02:00:00.5+01:00", 3600.5),
        (pd.Timedelta(0), "0 days 01:30:00", 5400),
        (pd.Timedelta(0), "PT1H", 3600),
        (datetime.time(0), "01:30", 5400),
    ],
)
def test_temporal_column_parses_strings_and_rejects_numbers(training_value, text, expected):
    schema, _ = infer_schema(pd.DataFrame({"a": [training_value]}))
    np.testing.assert_array_equal(
        to_matrix(pd.DataFrame({"a": [text, "", "NaT"]}), schema)[:, 0], [expected, np.nan, np.nan]
    )
    assert np.isnan(to_matrix(pd.DataFrame({"a": [np.nan]}), schema)).all()
    for value in (19700101, 1.5, "19700101"):
        with pytest.raises(ValueError, match=r'"a" held .* row 1 holds'):
            to_matrix(pd.DataFrame({"a": [None, value]}), schema)
