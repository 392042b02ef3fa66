"""All four estimators on data with categories, missing values, outliers and extreme units."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss

import boundnet

pytestmark = pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")


@pytest.fixture(params=[boundnet.BoundedMLPRegressor, boundnet.BoundedMLPRegressorCV])
def regressor(request):
    return request.param(random_state=0)


@pytest.fixture(params=[boundnet.BoundedMLPClassifier, boundnet.BoundedMLPClassifierCV])
def classifier(request):
    return request.param(random_state=0)


def make_housing_data(row_count, seed):
    rng = np.random.default_rng(seed)
    area = rng.normal(size=row_count)
    town = rng.integers(0, 150, row_count)
    house_type = rng.integers(0, 3, row_count)
    is_missing = rng.random(row_count) < 0.15
    price = (
        np.where(is_missing, 2, area)
        + np.sin(town * 12.9)
        + (house_type == 1)
        + 0.1 * rng.normal(size=row_count)
    )
    columns = {
        "area": np.where(is_missing, np.nan, 1e7 + 1e3 * area),
        "town": [f"town {code}" for code in town],
        "kind": np.array(["flat", "house", None])[house_type].tolist(),
        "year": np.full(row_count, 2020),
        "reference": [f"#{code}" for code in rng.integers(10**9, size=row_count)],
    }
    return columns, price


def test_regressor_fits_high_cardinality_missing_and_constant_columns(regressor):
    columns, price = make_housing_data(1500, 0)
    test_columns, y_true = make_housing_data(500, 1)
    regressor.fit(pd.DataFrame(columns), price)
    assert regressor.score(pd.DataFrame(test_columns), y_true) > 0.95
    shuffled = pl.DataFrame(test_columns).select(reversed(test_columns)).with_columns(year=2021)
    np.testing.assert_array_equal(regressor.predict(shuffled), regressor.predict(pd.DataFrame(test_columns)))
    unseen = regressor.predict(shuffled.with_columns(town=pl.lit("new"), kind=pl.lit("boat")))
    assert np.corrcoef(unseen, y_true)[0, 1] > 0.7


def test_classifier_fits_a_polars_frame(classifier):
    columns, price = make_housing_data(1500, 0)
    test_columns, y_true = make_housing_data(500, 1)
    shuffled = pl.DataFrame(test_columns).select(reversed(test_columns)).with_columns(year=2021)
    classifier.fit(pl.DataFrame(columns), pl.Series(np.where(price > 0.5, "expensive", "cheap")))
    assert classifier.score(shuffled, np.where(y_true > 0.5, "expensive", "cheap")) > 0.9
    assert classifier.feature_names_in_.tolist() == list(columns)


@pytest.mark.parametrize("unit", [2.0**-14, 2.0**400])
def test_predictions_are_invariant_to_units(regressor, unit):
    X, y = make_friedman1(200, noise=1, random_state=0)
    expected = regressor.fit(X, y).predict(X)
    np.testing.assert_allclose(
        regressor.fit(X / unit, y * unit).predict(X / unit) / unit, expected, rtol=1e-6
    )


def test_fit_is_robust_to_feature_outliers_and_with_huber_loss_to_target_outliers(regressor):
    X, y = make_friedman1(900, noise=0.5, random_state=0)
    X_outliers = X[:600].copy()
    y_outliers = y[:600].copy()
    X_outliers[:10, 0] = 1e12
    y_outliers[10:40] = 1e6
    assert regressor.fit(X_outliers, y[:600]).score(X[600:], y[600:]) > 0.9
    assert regressor.set_params(loss="huber").fit(X_outliers, y_outliers).score(X[600:], y[600:]) > 0.9
    assert np.isfinite(regressor.predict(np.full((1, 10), 1e308))).all()


def test_poisson_loss_recovers_the_rate(regressor):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 3))
    rate = np.exp(1 + np.sin(3 * X[:, 0]) + X[:, 1])
    counts = rng.poisson(rate)
    assert regressor.set_params(loss="poisson").fit(X[:1500], counts[:1500]).score(X, rate) > 0.97
    lower, upper = regressor.predict_interval(X[1500:]).T
    assert lower.min() == 0
    assert 0.86 < np.mean((lower <= counts[1500:]) & (counts[1500:] <= upper)) < 0.95


def test_regressor_fits_several_targets_in_different_units(regressor):
    X, y = make_friedman1(500, noise=0.3, random_state=0)
    Y = np.c_[y * 1e6, 1e-6 * X[:, 5] * X[:, 6], np.full(500, 3.0)]
    predicted = regressor.fit(X[:400], Y[:400]).predict(X[400:])
    assert np.all(np.std(predicted - Y[400:], axis=0)[:2] < 0.3 * Y.std(axis=0)[:2])
    np.testing.assert_allclose(predicted[:, 2], 3.0)
    assert regressor.predict_interval(X).shape == (500, 3, 2)


def test_classifier_fits_more_columns_than_rows(classifier):
    rng = np.random.default_rng(0)
    y = np.arange(260) % 2
    X = rng.normal(size=(260, 600))
    X[:, :40] += y[:, None]
    assert classifier.fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9


def test_fit_accepts_a_singleton_class_and_eight_rows(classifier, regressor):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [20, 20, 1])
    X = rng.normal(size=(41, 3)) + 8 * np.eye(3)[y]
    assert classifier.fit(X, y).score(X, y) == 1
    X_linear = np.arange(8.0)[:, None]
    assert regressor.fit(X_linear, 3 * X_linear[:, 0]).score(X_linear, 3 * X_linear[:, 0]) > 0.9
    assert np.isinf(regressor.predict_interval(X_linear, 0.99)).all()


def test_fit_ignores_rows_with_zero_sample_weight(regressor):
    X, y = make_friedman1(150, noise=1, random_state=0)
    sample_weight = np.arange(150) < 100
    expected = regressor.fit(X[:100], y[:100]).predict(X)
    X_outliers = np.where(sample_weight[:, None], X, 1e9)
    y_outliers = np.where(sample_weight, y, -1e9)
    np.testing.assert_allclose(
        regressor.fit(X_outliers, y_outliers, sample_weight).predict(X), expected, rtol=1e-9
    )


def test_conformal_intervals_have_the_nominal_coverage(regressor):
    results_by_coverage = {0.5: [], 0.9: []}
    for seed in range(3):  # Conformal coverage holds on average over training sets.
        X, y = make_friedman1(5000, noise=2, random_state=seed)
        regressor.fit(X[:1000], y[:1000])
        for coverage, is_covered in results_by_coverage.items():
            lower, upper = regressor.predict_interval(X[1000:], coverage).T
            is_covered.append((lower <= y[1000:]) & (y[1000:] <= upper))
    for coverage, is_covered in results_by_coverage.items():
        assert np.mean(is_covered) == pytest.approx(coverage, abs=0.04)


def test_probabilities_are_calibrated(classifier):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    true_probabilities = 1 / (1 + np.exp(1 - 2 * X[:, 0] * X[:, 1] - X[:, 2]))
    predicted = classifier.fit(X[:2000], rng.random(2000) < true_probabilities[:2000]).predict_proba(
        X[2000:]
    )[:, 1]
    for bin_indices in np.array_split(np.argsort(predicted), 8):
        assert predicted[bin_indices].mean() == pytest.approx(
            true_probabilities[2000:][bin_indices].mean(), abs=0.06
        )


def test_wide_noise_dataset_gives_no_overconfident_probabilities(classifier):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 100))
    y = rng.integers(0, 2, 500)
    assert log_loss(y[100:], classifier.fit(X[:100], y[:100]).predict_proba(X[100:])) < 0.8


def test_identifier_column_does_not_leak_the_target_through_duplicates(regressor):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=600), "id": [f"#{row}" for row in range(600)]})
    y = frame.x + 0.25 * rng.normal(size=600)
    repeated_indices = np.arange(900) % 300
    assert (
        regressor.fit(frame.iloc[repeated_indices], y.iloc[repeated_indices]).score(frame[300:], y[300:])
        > 0.9
    )


def test_integer_labels_match_by_name_and_constant_columns_are_ignored(regressor):
    X, y = make_friedman1(100, 5, random_state=0)
    for names in ([2019, 2020, 2021, 2022, 2023], [0, 1, 2, 3, 4], [4, 3, 2, 1, 0]):
        frame = pd.DataFrame(X, columns=names)
        expected = regressor.fit(frame, y).predict(frame)
        np.testing.assert_array_equal(regressor.predict(frame[names[::-1]]), expected)
    frame = pd.DataFrame({"x": X[:, 0], "note": pd.Series([None] * 100, dtype="string"), "shop": "a"})
    expected = regressor.fit(frame, y).predict(frame)
    np.testing.assert_array_equal(regressor.predict(frame.assign(note="new", shop="b")), expected)
