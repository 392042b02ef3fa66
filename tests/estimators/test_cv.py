import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit

from boundnet import BoundedMLPClassifier, BoundedMLPClassifierCV, BoundedMLPRegressor, BoundedMLPRegressorCV

X_friedman, y_friedman = make_friedman1(300, noise=1, random_state=0)


@pytest.mark.parametrize("estimator_class", [BoundedMLPRegressor, BoundedMLPRegressorCV])
def test_model_depends_on_the_seed_but_not_on_n_jobs(estimator_class):
    first, *others = (
        estimator_class(n_jobs=n_jobs, random_state=0).fit(X_friedman, y_friedman).predict(X_friedman)
        for n_jobs in (1, 2, -1, 12)
    )
    for other in others:
        np.testing.assert_array_equal(other, first)
    assert not np.array_equal(
        estimator_class(random_state=1).fit(X_friedman, y_friedman).predict(X_friedman), first
    )


def test_path_and_out_of_fold_attributes_are_consistent():
    model = BoundedMLPRegressorCV(random_state=0, max_networks=10).fit(X_friedman, y_friedman)
    assert model.path_["share"].sum() == pytest.approx(1)
    assert len(model.model_.members) <= 10
    assert model.oof_score_ == pytest.approx(r2_score(y_friedman, model.oof_prediction_))
    assert 0.85 < model.oof_score_ < model.score(X_friedman, y_friedman)
    assert len(model.set_params(max_networks=1).fit(X_friedman, y_friedman).model_.members) == 1


def test_fold_preprocessing_ignores_validation_rows():
    train = np.arange(200)
    validation = np.arange(200, 300)
    X_shifted = X_friedman.copy()
    X_shifted[validation] = 5 + 3 * X_friedman[validation]
    models = [
        BoundedMLPRegressorCV(
            cv=[(train, validation), (validation, train)], hidden_layer_sizes=(4,), random_state=0
        ).fit(X, y_friedman)
        for X in (X_friedman, X_shifted)
    ]
    expected_center = y_friedman[train].mean()
    for model in models:
        member = next(m for m in model.model_.members if m.target_center == pytest.approx(expected_center))
        np.testing.assert_array_equal(
            member.encoder.center[:10], np.quantile(X_friedman[train], 0.5, 0, method="inverted_cdf")
        )


def test_duplicates_and_groups_do_not_inflate_the_out_of_fold_score():
    rng = np.random.default_rng(0)
    group_ids = np.arange(600) % 150
    X = rng.normal(size=(150, 6))[group_ids]
    y = rng.integers(0, 2, 150)[group_ids]
    X_near_duplicates = X + 1e-3 * rng.normal(size=X.shape)
    model = BoundedMLPClassifierCV(hidden_layer_sizes=(16,), random_state=0)
    assert model.fit(X_near_duplicates, y).oof_score_ > 0.9
    assert model.fit(X, y).oof_score_ < 0.63
    assert model.fit(X_near_duplicates, y, groups=group_ids).oof_score_ < 0.63
    assert model.set_params(cv=GroupKFold(4)).fit(X_near_duplicates, y, groups=group_ids).oof_score_ < 0.63


def test_time_series_split_still_trains_on_the_latest_rows():
    time_step = np.linspace(0, 1, 400)
    X = np.c_[time_step, np.sin(90 * time_step)]
    y = 3 * time_step + np.sin(90 * time_step)
    model = BoundedMLPRegressorCV(cv=TimeSeriesSplit(3), random_state=0).fit(X, y)
    assert np.isnan(model.oof_prediction_).tolist() == [True] * 100 + [False] * 300
    assert model.score(X[300:], y[300:]) > 0.99


@pytest.mark.parametrize("estimator_class", [BoundedMLPRegressor, BoundedMLPRegressorCV])
def test_time_limit_reduces_iterations_and_returns_a_model(estimator_class):
    time_limited, unlimited = (
        estimator_class(time_limit=limit, random_state=0).fit(X_friedman, y_friedman)
        for limit in (1e-6, None)
    )
    assert time_limited.n_iter_ < unlimited.n_iter_ / 10
    assert np.isfinite(time_limited.predict(X_friedman)).all()


def test_large_dataset_uses_one_validation_split():
    X, y = make_friedman1(42_000, 5, noise=1, random_state=0)
    model = BoundedMLPRegressorCV(hidden_layer_sizes=(12,), random_state=0, n_jobs=2).fit(
        X[:40_000], y[:40_000]
    )
    assert np.isnan(model.oof_prediction_).mean() > 0.8
    assert model.score(X[40_000:], y[40_000:]) > 0.95


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_parallel_grid_search_matches_serial(backend):
    data = load_iris(return_X_y=True)
    search = GridSearchCV(BoundedMLPClassifier(random_state=0, n_jobs=2), {"bounds": [0.1, "auto"]}, cv=2)
    serial = search.fit(*data).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend):
        np.testing.assert_array_equal(
            search.set_params(n_jobs=2).fit(*data).cv_results_["mean_test_score"], serial
        )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"cv": 1}, "cv must be"),
        ({"cv": [([0, 1], [1, 2])]}, "does not also train on"),
        ({"max_networks": 0}, "max_networks"),
    ],
)
def test_invalid_parameters_raise(parameters, message):
    with pytest.raises(ValueError, match=message):
        BoundedMLPRegressorCV(**parameters).fit(X_friedman, y_friedman)


LONG_FIT_SCRIPT = """
import numpy as np, boundnet
rng = np.random.default_rng(0)
for estimator, row_count in [
    (boundnet.BoundedMLPRegressor((64,), bounds=5, solver="aann", tol=0, max_iter=10**9), 2000),
    (boundnet.BoundedMLPRegressor((256, 256), bounds=5, tol=0, max_iter=10**9, n_jobs=2), 100_000),
    (boundnet.BoundedMLPRegressorCV(hidden_layer_sizes=(256, 256), n_jobs=2), 40_000),
]:
    X = rng.normal(size=(row_count, 10))
    y = rng.normal(size=row_count)
    for solver in (estimator.solver, "adam"):
        boundnet.BoundedMLPRegressor(solver=solver, max_iter=1).fit(X[:9], y[:9])
    try:
        print("fitting", flush=True)
        estimator.fit(X, y)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_keyboard_interrupt_stops_any_fit():
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        [sys.executable, "-c", prelude + LONG_FIT_SCRIPT], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            for _ in range(3):
                assert process.stdout.readline() == "fitting\n"
                time.sleep(0.4)
                process.send_signal(signal.SIGINT)
                assert process.stdout.readline() == "interrupted\n"
            assert process.wait() == 0
        finally:
            process.kill()
