"""Datasets on which a simple model is right, or on which a column needs its own treatment."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, roc_auc_score

from boundnet import BoundedMLPClassifierCV, BoundedMLPRegressor, BoundedMLPRegressorCV, TargetOutlierWarning

SEEDS = range(3)


def fit_regressor(X, y, estimator_type=BoundedMLPRegressorCV, **parameters):
    return estimator_type(random_state=0, **parameters).fit(X, y)


@pytest.mark.parametrize("seed", [*SEEDS, 8, 10, 17])
def test_pure_noise_scores_about_zero(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1080, 60))
    y = rng.normal(size=1080)
    assert fit_regressor(X[:80], y[:80]).score(X[80:], y[80:]) > -0.1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("estimator_type", [BoundedMLPRegressorCV, BoundedMLPRegressor])
def test_line_over_a_heavy_tailed_feature_matches_least_squares(estimator_type, seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(sigma=1.5, size=(3000, 1))
    y = 5 * X[:, 0] + rng.normal(size=3000)
    expected = LinearRegression().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    assert fit_regressor(X[:1000], y[:1000], estimator_type).score(X[1000:], y[1000:]) > expected - 0.001


@pytest.mark.parametrize("seed", range(5))
def test_linear_trend_continues_beyond_the_training_range(seed):
    rng = np.random.default_rng(seed)
    area = rng.uniform(25, 140, (400, 1))
    model = fit_regressor(area, 700 + 3 * area[:, 0] + rng.normal(0, 10, 400))
    assert model.predict([[400.0]]) == pytest.approx(1900, rel=0.02)


@pytest.mark.parametrize("estimator_type", [BoundedMLPRegressorCV, BoundedMLPRegressor])
def test_gross_target_outlier_is_named_and_ignored(estimator_type):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = 100 + 10 * X[:, 0] + 5 * np.sin(2 * X[:, 1]) + rng.normal(size=600)
    corrupted = np.where(np.arange(300) == 17, 9999, y[:300])
    with pytest.warns(TargetOutlierWarning, match="row 17"):
        model = fit_regressor(X[:300], corrupted, estimator_type)
    assert model.score(X[300:], y[300:]) > 0.95


@pytest.mark.parametrize("seed", SEEDS)
def test_heavy_tailed_target_keeps_its_mean(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 3))
    y = np.exp(0.5 * X[:, 0] + 1.5 * rng.normal(size=2000))
    with warnings.catch_warnings(action="error", category=TargetOutlierWarning):
        model = fit_regressor(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.1)


def test_rare_extreme_targets_that_a_feature_explains_are_kept():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=600), np.arange(600) < 6])
    with warnings.catch_warnings(action="error", category=TargetOutlierWarning):
        model = fit_regressor(X, X[:, 0] + 1000 * X[:, 1], preset="fast")
    assert model.predict([[0.0, 1.0]]) == pytest.approx(1000, rel=0.1)


def test_sparse_signal_among_many_columns_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 1500))
    y = X[:, :10] @ rng.choice([-1.0, 1.0], 10) + 0.5 * rng.normal(size=700)
    assert fit_regressor(X[:300], y[:300], preset="fast").score(X[300:], y[300:]) > 0.93


def test_column_of_surnames_is_ignored():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(6000, 4)), columns=list("abcd"))
    y = X["a"] * X["b"] + X["c"] + rng.logistic(size=6000) > 1
    with_names = X.assign(surname=[f"name{code}" for code in rng.zipf(1.2, 6000) % 2000])
    scores = []
    for frame in (X, with_names):
        model = BoundedMLPClassifierCV(preset="fast", random_state=0).fit(frame[:3000], y[:3000])
        with warnings.catch_warnings(action="ignore"):
            scores.append(roc_auc_score(y[3000:], model.predict_proba(frame[3000:])[:, 1]))
    assert scores[1] > scores[0] - 0.003


@pytest.mark.parametrize("as_text", [False, True])
def test_hour_and_weekday_are_derived_from_a_timestamp(as_text):
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=4000, freq="h")
    expected = (30 + 25 * np.sin(times.hour / 24 * 2 * np.pi)) * np.where(times.day_of_week < 5, 1.0, 0.4)
    y = rng.poisson(expected)
    X = pd.DataFrame({"time": times.astype(str) if as_text else times})
    model = fit_regressor(X[:3000], y[:3000], preset="fast")
    assert model.score(X[3000:], y[3000:]) > r2_score(y[3000:], expected[3000:]) - 0.02


def test_free_text_is_scored_by_its_words():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 900)
    filler = [" ".join(f"word{code}" for code in rng.integers(0, 200, 8)) for _ in y]
    X = pd.DataFrame(
        {"review": [f"{text} {('awful', 'great')[label]}" for text, label in zip(filler, y, strict=True)]}
    )
    X.loc[::50, "review"] = None
    model = BoundedMLPClassifierCV(preset="fast", random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.97


def test_multiplicative_target_gets_a_log_link():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 6))
    model = fit_regressor(X, np.exp(X.sum(axis=1)) * rng.gamma(100, 0.01, 2000), preset="fast")
    assert model.model_.link == "exp"
    assert model.predict(-np.ones((1, 6))) > 0


@pytest.mark.parametrize("features", [["code"], [1], [False, True]])
def test_categorical_features_names_numeric_codes(features):
    X = pd.DataFrame({"x": np.linspace(0, 1, 60), "code": np.arange(60) % 3})
    model = fit_regressor(X, X["x"], BoundedMLPRegressor, categorical_features=features, max_iter=32)
    assert model.model_.schema.categories == (None, ("0", "1", "2"))


def test_unknown_categorical_feature_is_rejected():
    with pytest.raises(ValueError, match="categorical_features holds 'size'"):
        fit_regressor(pd.DataFrame({"x": range(9)}), range(9), categorical_features=["size"])


@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
def test_single_network_continues_a_trend_beside_other_columns(solver):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "area": rng.uniform(25, 140, 400),
            "noise": rng.normal(size=400),
            "town": rng.choice(["a", "b"], 400),
        }
    )
    y = 700 + 3 * X["area"] + 20 * (X["town"] == "a") + rng.normal(0, 10, 400)
    model = fit_regressor(X, y, BoundedMLPRegressor, solver=solver)
    assert model.predict(X[:1].assign(area=400.0, town="b")) == pytest.approx(1900, rel=0.02)


@pytest.mark.parametrize(
    ("row_count", "sentinels"), [(25, [9999]), (100, [-9999, 9999]), (150, [999.9] * 2), (300, [-9999] * 10)]
)
def test_repeated_sentinels_are_ignored(row_count, sentinels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = 100 + 10 * X[:, 0] + rng.normal(size=600)
    corrupted = np.concatenate([sentinels, y[len(sentinels) : row_count]])
    with pytest.warns(TargetOutlierWarning):
        model = fit_regressor(X[:row_count], corrupted, preset="fast")
    assert model.score(X[300:], y[300:]) > 0.95


def test_rare_extreme_targets_beyond_a_threshold_of_a_feature_are_kept():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    with warnings.catch_warnings(action="error", category=TargetOutlierWarning):
        model = fit_regressor(X, X[:, 0] + 500 * (X[:, 1] > 2.5), preset="fast")
    assert model.predict([[0.0, 3.0, 0.0]]) > 100  # It is 0 if the rows are excluded.


def test_negative_sentinel_does_not_prevent_the_log_link():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 6))
    y = np.exp(X.sum(axis=1))
    y[0] = -9999
    model = BoundedMLPRegressorCV(preset="fast", random_state=0).fit(X, y, sample_weight=y > 0)
    assert model.model_.link == "exp"


@pytest.mark.parametrize(
    "estimator",
    [
        BoundedMLPRegressorCV(preset="fast", random_state=0),
        BoundedMLPRegressor(solver="adam", random_state=0),
        BoundedMLPRegressor(bounds=2, early_stopping=True, random_state=0),
    ],
)
@pytest.mark.parametrize("first_index", [360, 380])
def test_category_that_occurs_only_in_the_latest_rows_is_learned(estimator, first_index):
    rng = np.random.default_rng(0)
    times = np.arange(400)
    is_new = (times >= first_index) & (times % 2 == 0)
    shops = np.where(is_new, "new", rng.choice(["a", "b", "c"], 400))
    X = pd.DataFrame({"x": rng.normal(size=400), "shop": shops})
    estimator.fit(X, 1 + 0.3 * X["x"] + 19 * is_new + rng.normal(0, 0.1, 400), times=times)
    assert estimator.predict(X[:2].assign(x=0.0, shop=["new", "a"])) == pytest.approx([20, 1], abs=0.5)


def test_frequent_categories_without_a_main_effect_can_interact():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 40, 4000)
    X = pd.DataFrame({"x": rng.normal(size=4000), "region": codes.astype(str)})
    y = X["x"] * rng.normal(size=40)[codes] + rng.normal(0, 0.3, 4000)
    assert fit_regressor(X[:3000], y[:3000], preset="fast").score(X[3000:], y[3000:]) > 0.8


def make_reviews(rng, row_count):
    """Return a frame with one text column, and whether each text is positive."""
    is_positive = rng.integers(0, 2, row_count)
    filler = [" ".join(f"word{code}" for code in rng.integers(0, 100, 6)) for _ in is_positive]
    texts = [f"{text} {('awful', 'great')[label]}" for text, label in zip(filler, is_positive, strict=True)]
    return pd.DataFrame({"review": texts}), is_positive


def test_text_is_used_when_the_target_has_a_heavy_tail():
    rng = np.random.default_rng(0)
    X, is_positive = make_reviews(rng, 1200)
    y = np.exp(2 * is_positive + 2 * rng.normal(size=1200))
    model = fit_regressor(X[:800], y[:800], loss="poisson", preset="fast")
    assert roc_auc_score(is_positive[800:], model.predict(X[800:])) > 0.8


def test_text_is_used_under_uneven_sample_weights():
    rng = np.random.default_rng(0)
    X, is_positive = make_reviews(rng, 1200)
    model = BoundedMLPClassifierCV(preset="fast", random_state=0)
    model.fit(X[:800], is_positive[:800], sample_weight=rng.lognormal(sigma=3, size=800))
    assert roc_auc_score(is_positive[800:], model.predict_proba(X[800:])[:, 1]) > 0.9


@pytest.mark.parametrize("unit", [2.0**-660, 2.0**660])
def test_derived_features_and_oof_score_do_not_depend_on_the_target_unit(unit):
    rng = np.random.default_rng(0)
    X, is_positive = make_reviews(rng, 300)
    y = is_positive + rng.normal(0, 0.3, 300)
    expected = fit_regressor(X, y, preset="fast")
    model = fit_regressor(X, unit * y, preset="fast")
    assert model.predict(X) / unit == pytest.approx(expected.predict(X), abs=1e-3)
    assert model.oof_score_ == pytest.approx(expected.oof_score_, abs=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_adam_learns_from_warm_starts_of_one_epoch():
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = BoundedMLPRegressor(solver="adam", bounds=2, max_iter=1, warm_start=True, random_state=0)
    for _ in range(30):
        model.fit(X, X[:, 0])
    assert model.score(X, X[:, 0]) > 0.9


def test_ensemble_takes_an_array_of_bounds_for_its_first_layer():
    X = np.random.default_rng(0).normal(size=(200, 2))
    limits = np.array([[1.0], [0.0]])
    model = fit_regressor(X, X.sum(axis=1), hidden_layer_sizes=4, bounds=[limits, 2], preset="fast")
    first, second, third = model.predict([[0.0, 0.0], [0.0, 2.0], [2.0, 0.0]])
    assert first == second < third


def test_trend_within_one_year_continues_after_new_year():
    rng = np.random.default_rng(0)
    days = np.arange(420)
    X = pd.DataFrame({"date": pd.Timestamp("2023-01-20") + pd.to_timedelta(days, "D")})
    y = 100 + 5 * days + rng.normal(0, 20, days.size)
    model = BoundedMLPRegressorCV(random_state=0).fit(X[:330], y[:330], times=days[:330])
    np.testing.assert_allclose(model.predict(X[330:]), 100 + 5 * days[330:], rtol=0.03)
