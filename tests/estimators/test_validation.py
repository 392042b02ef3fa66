"""The validation splits that `fit` makes for itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold

import boundnet
from boundnet import BoundedMLPClassifier, BoundedMLPClassifierCV, BoundedMLPRegressor, BoundedMLPRegressorCV

RATES = np.array([0.5, 0.1, 0.9, 0.3, 0.7, 0.2])


@pytest.mark.parametrize("estimator_class", [BoundedMLPClassifier, BoundedMLPClassifierCV])
@pytest.mark.parametrize("total_count", [100, 10**6])
def test_aggregated_classes_fit_as_repeated_rows(estimator_class, total_count):
    X = pd.DataFrame({"segment": list("abcdef") * 2})
    y = np.repeat([1, 0], 6)
    counts = np.round(total_count * np.r_[RATES, 1 - RATES]).astype(int)
    model = estimator_class(hidden_layer_sizes=(4,), random_state=0).fit(X, y, sample_weight=counts)
    np.testing.assert_allclose(model.predict_proba(X[:6])[:, 1], RATES, atol=0.05)
    if total_count == 100:
        repeated = clone(model).fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
        np.testing.assert_allclose(model.predict_proba(X), repeated.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("estimator_class", [BoundedMLPRegressor, BoundedMLPRegressorCV])
def test_aggregated_rates_are_recovered(estimator_class):
    X = pd.DataFrame({"segment": list("abcdefghijkl")})
    rates = np.random.default_rng(0).permutation(np.linspace(0.1, 0.9, 12))
    model = estimator_class(hidden_layer_sizes=(4,), random_state=0)
    model.fit(X, rates, sample_weight=np.arange(20, 32) + 0.5)
    np.testing.assert_allclose(model.predict(X), rates, atol=0.02)
    if estimator_class is BoundedMLPRegressorCV:
        assert model.oof_prediction_.shape == rates.shape


@pytest.mark.parametrize(
    "estimator",
    [
        BoundedMLPRegressor(random_state=0),
        BoundedMLPRegressor(bounds=2, early_stopping=True, random_state=0),
        BoundedMLPRegressorCV(hidden_layer_sizes=(8,), random_state=0),
    ],
)
def test_fit_with_times_trains_on_the_latest_rows(estimator):
    rng = np.random.default_rng(0)
    days = rng.permutation(400)
    shops = np.where((days >= 340) & (rng.random(400) < 0.6), "new", rng.choice(["a", "b"], 400))
    X = pd.DataFrame({"shop": shops, "x": rng.normal(size=400)})
    y = np.where(shops == "new", 20.0, shops == "a") + X["x"] + 0.3 * rng.normal(size=400)
    model = estimator.fit(X, y, times=np.datetime64("2024-01-01") + days.astype("timedelta64[D]"))
    assert model.predict(pd.DataFrame({"shop": ["new"], "x": [0.0]})) == pytest.approx(20, abs=3)


def test_times_select_the_validation_rows_unless_cv_is_a_splitter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    times = rng.permutation(60)
    model = BoundedMLPRegressorCV(hidden_layer_sizes=(2,), random_state=0).fit(X, X[:, 0], times=times)
    np.testing.assert_array_equal(np.isfinite(model.oof_prediction_), times >= 30)
    model.set_params(cv=KFold(2)).fit(X, X[:, 0], times=times)
    assert np.isfinite(model.oof_prediction_).all()


@pytest.mark.parametrize("times", [[0.0, np.nan, 2, 3], ["a", None, "c", "d"]])
def test_missing_time_raises_with_the_row_index(times):
    with pytest.raises(ValueError, match="times is missing in row 1"):
        BoundedMLPRegressor().fit(np.eye(4), np.arange(4), times=times)


def test_warm_start_after_load_equals_warm_start_without_saving(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    y = X[:, 0] + rng.normal(size=80)
    model = BoundedMLPRegressor((4,), bounds=1, early_stopping=True, warm_start=True).fit(X, y)
    boundnet.save(model, tmp_path / "first.model")
    loaded = boundnet.load(tmp_path / "first.model")
    np.testing.assert_array_equal(loaded.fit(X, y).predict(X), model.fit(X, y).predict(X))
    with pytest.raises(ValueError, match="scaling changed"):
        boundnet.load(tmp_path / "first.model").set_params(scaling="minmax").fit(X, y)


def test_groups_with_times_validate_on_the_later_rows_of_each_group():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    groups, times = np.divmod(np.arange(90), 9)
    model = BoundedMLPRegressorCV(hidden_layer_sizes=(2,), random_state=0)
    model.fit(X, X[:, 0], groups=groups, times=times)
    np.testing.assert_array_equal(np.isfinite(model.oof_prediction_), times >= 6)
