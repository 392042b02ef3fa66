"""The estimators under `solver="adam"`, and ensembles of other solvers on the lookup layer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge

from boundnet import BoundedMLPClassifier, BoundedMLPRegressor, BoundedMLPRegressorCV, Status

X, Y = make_friedman1(900, 6, noise=0.5, random_state=0)


@pytest.mark.parametrize(
    "parameters",
    [{}, {"bounds": 2}, {"bounds": None, "early_stopping": True}, {"loss": "huber"}, {"loss": "poisson"}],
)
def test_single_network_learns(parameters):
    model = BoundedMLPRegressor((32,), "relu", solver="adam", random_state=0, **parameters).fit(
        X[:700], Y[:700]
    )
    assert model.score(X[700:], Y[700:]) > 0.9


def test_linear_network_approaches_ridge():
    standardized = (X - X.mean(axis=0)) / X.std(axis=0)
    y = (Y - Y.mean()) / Y.std()
    model = BoundedMLPRegressor((), solver="adam", bounds=None, alpha=300.0, scaling=None, random_state=0)
    expected = Ridge(300.0).fit(standardized, y).coef_
    np.testing.assert_allclose(model.fit(standardized, y).coefs_[0][:, 0], expected, atol=0.02)


def test_weights_stay_inside_per_weight_bounds():
    frame = pd.DataFrame({"x": X[:, 0], "group": (X[:, 3] * 5).astype(int).astype(str)})
    upper = np.random.default_rng(0).uniform(0.01, 0.1, (6, 3))
    model = BoundedMLPClassifier((3,), solver="adam", bounds=[(-upper / 2, upper), 0.3], random_state=0)
    model.fit(frame, Y > 14)
    assert np.all((-upper / 2 <= model.coefs_[0]) & (model.coefs_[0] <= upper))
    assert np.isclose(model.coefs_[0], upper, rtol=0.05).any()
    assert np.abs(model.coefs_[1]).max() <= 0.3


def test_warm_start_lowers_the_training_loss():
    model = BoundedMLPRegressor((8,), solver="adam", bounds=2, max_iter=3, warm_start=True, random_state=0)
    first_loss = model.fit(X, Y).loss_
    assert (model.n_iter_, model.status_) == (3, Status.MAX_ITERATIONS)
    assert model.fit(X, Y).loss_ < first_loss


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_ensemble_is_monotone_and_inside_its_bounds(preset):
    model = BoundedMLPRegressorCV(
        solver="adam", preset=preset, monotonic_cst=[0, 0, 1, 1, 0, 0], random_state=0
    )
    rows = np.random.default_rng(0).uniform(-1, 2, (500, 6))
    assert np.all(model.fit(X, Y).predict(rows + np.eye(6)[2] * 0.05) >= model.predict(rows) - 1e-9)
    for member in model.model_.members:
        assert np.all((member.lower <= member.weights) & (member.weights <= member.upper))


def test_ensemble_does_not_depend_on_n_jobs():
    first, second = (BoundedMLPRegressorCV(solver="adam", n_jobs=n, random_state=0).fit(X, Y) for n in (1, 2))
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


def test_aann_trains_a_whole_ensemble_with_many_categories():
    frame = pd.DataFrame(X).assign(group=(X[:, 3] * 60).astype(int).astype(str)).drop(columns=3)
    frame.columns = frame.columns.astype(str)
    model = BoundedMLPRegressorCV(solver="aann", preset="fast", random_state=0).fit(frame[:700], Y[:700])
    assert not any("Adam" in name for name in model.path_["network"])
    assert model.score(frame[700:], Y[700:]) > 0.9


@pytest.mark.parametrize("parameters", [{"solver_options": {"history": 3}}, {"error_goal": 0.1}])
def test_full_batch_options_are_rejected(parameters):
    with pytest.raises(ValueError, match="solver='adam' takes no"):
        BoundedMLPRegressor(solver="adam", **parameters).fit(X, Y)
