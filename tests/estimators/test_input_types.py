"""The containers and dtypes of `X`, through the estimators. An unexpected warning fails a test."""

import io

import numpy as np
import pandas as pd
import pytest

from boundnet import BoundedMLPRegressor, UnseenCategoryWarning, load, save

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]

ROW_COUNT = 24
TARGET = np.arange(ROW_COUNT) % 3 + np.linspace(0, 1, ROW_COUNT)


def make_frame(values):
    return pd.DataFrame({"x": np.linspace(0, 1, ROW_COUNT), "a": values})


def make_categorical_frame(categories):
    return make_frame([categories[index % len(categories)] for index in range(ROW_COUNT)])


def fit_regressor(X, **parameters):
    return BoundedMLPRegressor(3, bounds=1, max_iter=10, random_state=0, **parameters).fit(X, TARGET)


def assert_same_predictions(estimator, X, expected_X):
    np.testing.assert_array_equal(estimator.predict(X), estimator.predict(expected_X))


@pytest.mark.parametrize("training_has_nan", [False, True])
def test_nan_in_a_cut_column_affects_only_its_row(training_has_nan):
    complete = make_frame(pd.cut(np.arange(ROW_COUNT) % 3 + 1, [0, 1, 2, 3]))
    with_nan = complete.copy()
    with_nan.loc[0, "a"] = np.nan
    estimator = fit_regressor(with_nan if training_has_nan else complete)
    assert estimator.model_.schema.categories[1] == ("(0, 1]", "(1, 2]", "(2, 3]")
    np.testing.assert_array_equal(estimator.predict(with_nan)[1:], estimator.predict(complete)[1:])


@pytest.mark.parametrize("categories", [["01", "02", "03"], ["1.0", "2.50", "3.0"], ["true", "false"]])
def test_categories_match_after_pandas_parses_them(categories):
    X = make_categorical_frame(categories)
    parsed = pd.read_csv(io.StringIO(X.to_csv(index=False)))
    assert parsed["a"].dtype.kind in "bif"
    assert_same_predictions(fit_regressor(X), parsed, X)


def test_number_that_fits_two_categories_warns():
    estimator = fit_regressor(make_categorical_frame(["01", "1", "2"]))
    with pytest.warns(UnseenCategoryWarning, match='in 16 rows: "1"'):
        estimator.predict(make_categorical_frame([1, 1, 2]))


def test_float64_categories_match_as_float32():
    X = make_categorical_frame([0.1, 0.2, 0.3]).astype({"a": "category"})
    estimator = fit_regressor(X)
    narrowed = X.astype({"a": np.float32})
    assert_same_predictions(estimator, narrowed, X)
    assert_same_predictions(estimator, narrowed.astype({"a": "category"}), X)


def test_case_and_whitespace_variants_match_and_unseen_categories_warn():
    X = make_categorical_frame(["Paris", "Lyon", "Nice"])
    estimator = fit_regressor(X)
    assert_same_predictions(estimator, make_categorical_frame(["paris", "Lyon ", " NICE"]), X)
    with pytest.warns(UnseenCategoryWarning, match='"a" .* in 8 rows: "Rome"') as records:
        estimator.predict(make_categorical_frame(["Paris", "Rome", None]))
    assert [record.filename for record in records] == [__file__]


def test_period_column_predicts_as_its_start_times():
    months = pd.period_range("2024-01", periods=ROW_COUNT, freq="M")
    estimator = fit_regressor(make_frame(months))
    assert_same_predictions(estimator, make_frame(months + 24), make_frame((months + 24).to_timestamp()))


@pytest.mark.parametrize("dtype", [complex, object, "category"])
def test_complex_column_is_rejected(dtype):
    X = make_frame(TARGET * 1j).astype({"a": dtype})
    with pytest.raises(ValueError, match='Complex data not supported in column "a"'):
        fit_regressor(X)
    with pytest.raises(ValueError, match='Complex data not supported in column "a"'):
        fit_regressor(make_frame(TARGET)).predict(X)


def test_loaded_datetime_model_accepts_iso_strings_and_rejects_integers(tmp_path):
    times = pd.date_range("2024-01-01", periods=ROW_COUNT, freq="7h")
    X = make_frame(times)
    save(fit_regressor(X), tmp_path / "saved.model")
    estimator = load(tmp_path / "saved.model")
    assert_same_predictions(estimator, make_frame(times.strftime("%Y-%m-%dT%H:%M:%S")), X)
    with pytest.raises(ValueError, match='"a" held datetimes in training, but row 0 holds 17040672'):
        estimator.predict(make_frame(times.astype("int64")))
    with pytest.raises(ValueError, match="row 0 holds '01/01/2024'"):
        estimator.predict(make_frame(times.strftime("%d/%m/%Y")))


def test_numeric_column_rejects_datetimes():
    with pytest.raises(ValueError, match='"a" held numbers in training, but row 0 holds Timestamp'):
        fit_regressor(make_frame(TARGET)).predict(make_frame(pd.Timestamp("2024-01-01")))


@pytest.mark.parametrize("scaling", ["robust", None])
@pytest.mark.parametrize("missing_value", [np.nan, None])
def test_all_missing_training_column_is_ignored(missing_value, scaling):
    X = make_frame(missing_value)
    estimator = fit_regressor(X, scaling=scaling)
    for value in ("text", 5.0, pd.Timestamp("2024-01-01")):
        assert_same_predictions(estimator, make_frame(value), X)


def test_dask_frame_keeps_names_and_dtypes():
    dask_dataframe = pytest.importorskip("dask.dataframe")
    X = make_categorical_frame(["30", "10", "20"])
    partitioned = dask_dataframe.from_pandas(X, npartitions=3)
    estimator = fit_regressor(partitioned)
    assert estimator.feature_names_in_.tolist() == ["x", "a"]
    np.testing.assert_array_equal(estimator.predict(partitioned[["a", "x"]]), fit_regressor(X).predict(X))


def test_list_of_dicts_is_matched_by_name():
    estimator = fit_regressor(make_categorical_frame(["Paris", "Lyon", None]))
    rows = [{"a": "Lyon", "x": 0.5, "extra": 1}, {"x": 1}]
    assert_same_predictions(estimator, rows, pd.DataFrame({"x": [0.5, 1], "a": ["Lyon", None]}))
    with pytest.raises(ValueError, match=r'lacks 1 .* "a"'):
        estimator.predict([{"x": 1, "A": "Lyon"}])
    with pytest.raises(ValueError, match=r"Pass \[X\]"):
        estimator.predict(rows[0])


def test_feature_name_mismatch_issues_scikit_learn_warnings():
    X = make_frame(TARGET)
    with pytest.warns(UserWarning, match="X does not have valid feature names, but BoundedMLPRegressor was"):
        fit_regressor(X).predict(X.to_numpy())
    with pytest.warns(UserWarning, match="X has feature names, but BoundedMLPRegressor was fitted without"):
        fit_regressor(X.to_numpy()).predict(X)


@pytest.mark.parametrize("labels", [[0, 1], [7, 3]])
def test_integer_column_labels_set_no_feature_names(labels, tmp_path):
    X = make_frame(TARGET).set_axis(labels, axis="columns")
    save(fit_regressor(X), tmp_path / "saved.model")
    estimator = load(tmp_path / "saved.model")
    assert not hasattr(estimator, "feature_names_in_")
    assert_same_predictions(estimator, X[labels[::-1]], X)
    assert_same_predictions(estimator, X.to_numpy(), X)
