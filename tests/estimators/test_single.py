import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, make_friedman1
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier

from boundnet import BoundedMLPClassifier, BoundedMLPRegressor, Status

X, y = load_iris(return_X_y=True)
X_friedman, y_friedman = make_friedman1(300, noise=1, random_state=0)
EXACT_FIT_PARAMETERS = {"bounds": None, "scaling": None, "dtype": "float64", "tol": 1e-9, "max_iter": 5000}


def test_predictions_match_mlp_classifier_with_the_same_weights():
    model = BoundedMLPClassifier((6, 4), bounds=1, scaling=None, max_iter=30, random_state=0).fit(X, y)
    oracle = MLPClassifier((6, 4), "tanh").partial_fit(X, y, classes=[0, 1, 2])
    oracle.coefs_ = model.coefs_
    oracle.intercepts_ = model.intercepts_
    X_test = np.random.default_rng(0).normal(4, 2, (9001, 4))
    np.testing.assert_allclose(model.predict_proba(X_test), oracle.predict_proba(X_test), atol=1e-13)
    np.testing.assert_array_equal(model.predict_proba(X_test[-1:]), model.predict_proba(X_test)[-1:])


def test_alpha_and_sample_weight_match_scikit_learn_linear_models():
    sample_weight = np.random.default_rng(0).uniform(1, 9, 300)
    labels = y_friedman > np.median(y_friedman)
    counts = np.round(y_friedman)
    cases = [
        (BoundedMLPRegressor((), alpha=30, **EXACT_FIT_PARAMETERS), Ridge(30), y_friedman),
        (
            BoundedMLPClassifier((), alpha=4, **EXACT_FIT_PARAMETERS),
            LogisticRegression(alpha=4, tol=1e-10),
            labels,
        ),
        (
            BoundedMLPRegressor((), loss="poisson", alpha=50, **EXACT_FIT_PARAMETERS),
            PoissonRegressor(alpha=50 / sample_weight.sum(), tol=1e-10),
            counts,
        ),
    ]
    for model, oracle, target in cases:
        result = model.fit(X_friedman, target, sample_weight).coefs_[0].ravel()
        np.testing.assert_allclose(
            result, oracle.fit(X_friedman, target, sample_weight).coef_.ravel(), atol=1e-4
        )


@pytest.mark.parametrize("bounds", ["auto", 1])
def test_loss_is_a_mean_in_target_units(bounds):
    parameters = {"bounds": bounds, "random_state": 0, "max_iter": 80}
    for labels in (y, y == 1):
        model = BoundedMLPClassifier(**parameters).fit(X, labels)
        assert model.loss_ == pytest.approx(log_loss(labels, model.predict_proba(X)), rel=1e-4)
    for targets in (y_friedman, np.c_[y_friedman, 1000 * X_friedman[:, 0]]):
        model = BoundedMLPRegressor(**parameters).fit(X_friedman, targets)
        assert model.loss_ == pytest.approx(mean_squared_error(targets, model.predict(X_friedman)), rel=1e-4)
    model = BoundedMLPRegressor(loss="poisson", **parameters).fit(X_friedman, y_friedman)
    assert model.loss_ == pytest.approx(
        mean_poisson_deviance(y_friedman, model.predict(X_friedman)), rel=1e-3
    )
    assert model.loss_curve_[-1] == pytest.approx(model.loss_, rel=1e-3)


@pytest.mark.parametrize("targets", [100 * y_friedman, np.c_[100 * y_friedman, X_friedman[:, 0]]])
def test_training_stops_at_the_error_goal(targets):
    model = BoundedMLPRegressor(bounds=2, error_goal=2e4, solver="aann", random_state=0).fit(
        X_friedman, targets
    )
    assert model.status_ == Status.TARGET_REACHED
    assert 1e4 < mean_squared_error(targets, model.predict(X_friedman)) <= 2e4 < model.loss_curve_[-2]


def test_paper_configuration_fits_and_records_both_phases():
    model = BoundedMLPClassifier(
        (16,), "logistic", loss="squared_error", bounds=2, solver="aann", init="nguyen-widrow",
        scaling="minmax", error_goal=0.02, max_iter=2000, random_state=0,
        solver_options={"rules": "paper", "max_step": None},
    ).fit(X, y)  # fmt: skip
    assert model.score(X, y) > 0.95
    assert set(model.history_["phase"]) == {1, 2}
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_diabetes_score_is_close_to_ridge():
    data = load_diabetes(return_X_y=True)
    score, ridge_score = (
        cross_val_score(model, *data).mean() for model in (BoundedMLPRegressor(random_state=0), Ridge(0.01))
    )
    assert score > ridge_score - 0.025


def test_every_seed_fits_unscaled_breast_cancer():
    data = load_breast_cancer(return_X_y=True)
    assert (
        min(BoundedMLPClassifier((8,), random_state=seed).fit(*data).score(*data) for seed in range(10))
        > 0.97
    )


def test_early_stopping_restores_the_best_weights_on_x_val():
    frame = pd.DataFrame(X, columns=list("abcd"))
    labels = np.array(["x", "y", "z"])[y]
    model = BoundedMLPClassifier(bounds=None, n_iter_no_change=7, random_state=0)
    model.fit(frame[::2], labels[::2], X_val=frame[1::2][list("dcba")], y_val=labels[1::2])
    assert model.status_ == Status.STOPPED
    assert np.argmin(model.validation_curve_) == model.n_iter_ - 8
    assert log_loss(labels[1::2], model.predict_proba(frame[1::2])) == pytest.approx(
        min(model.validation_curve_), 1e-4
    )
    assert model.set_params(early_stopping=True).fit(frame, labels).score(frame, labels) > 0.9


def test_path_selects_on_x_val_without_training_on_it():
    model = BoundedMLPRegressor(random_state=0).fit(
        X_friedman[:200], y_friedman[:200], X_val=X_friedman[200:], y_val=y_friedman[200:]
    )
    validation_loss = (
        mean_squared_error(y_friedman[200:], model.predict(X_friedman[200:])) / y_friedman[:200].var()
    )
    assert validation_loss == pytest.approx(model.path_["loss"].min(), rel=1e-4)
    assert model.loss_ == pytest.approx(
        mean_squared_error(y_friedman[:200], model.predict(X_friedman[:200])), rel=1e-4
    )


@pytest.mark.parametrize("bounds", ["auto", 2])
def test_warm_start_is_unchanged_by_pickling(bounds):
    model = BoundedMLPClassifier(bounds=bounds, warm_start=True, max_iter=5, random_state=0).fit(X, y)
    for _ in range(2):
        assert 1 <= model.n_iter_ <= 5
        previous_loss = model.loss_
        unpickled = pickle.loads(pickle.dumps(model))
        assert model.fit(X, y).loss_ < previous_loss
        np.testing.assert_array_equal(unpickled.fit(X, y).predict_proba(X), model.predict_proba(X))
    assert model.n_iter_ == 5


def test_warm_start_projects_onto_new_bounds_and_rejects_incompatible_changes():
    model = BoundedMLPClassifier((4,), bounds=3, warm_start=True, max_iter=20, random_state=0).fit(X, y)
    assert np.abs(copy.deepcopy(model).set_params(bounds=0.2).fit(X, y).coefs_[0]).max() == 0.2
    with pytest.raises(ValueError, match=r"classes changed from \[0, 1, 2\] to \[0, 1\]"):
        model.fit(X[:100], y[:100])
    with pytest.raises(ValueError, match="scaling changed"):
        copy.deepcopy(model).set_params(scaling=None).fit(X, y)
    model.coefs_ = [10 * matrix for matrix in model.coefs_]
    assert np.abs(model.fit(X, y).coefs_[0]).max() <= 3
    with pytest.raises(ValueError, match="hidden_layer_sizes changed"):
        model.set_params(hidden_layer_sizes=(5,)).fit(X, y)
    assert model.score(X, y) > 0.9


def test_class_weight_equals_sample_weight():
    row_slice = slice(40, 110)
    parameters = {"bounds": 1, "max_iter": 20, "random_state": 0}
    with_sample_weight = BoundedMLPClassifier(**parameters).fit(
        X[row_slice], y[row_slice], np.array([7 / 3, 7 / 15, 7 / 3])[y[row_slice]]
    )
    for class_weight in ("balanced", {0: 7 / 3, 1: 7 / 15, 2: 7 / 3}):
        model = BoundedMLPClassifier(class_weight=class_weight, **parameters).fit(X[row_slice], y[row_slice])
        np.testing.assert_allclose(model.predict_proba(X), with_sample_weight.predict_proba(X), atol=1e-5)


def test_verbose_prints_progress_and_does_not_change_the_fit(capsys):
    quiet_model, verbose_model = (
        BoundedMLPClassifier(bounds=1, verbose=verbose, random_state=0).fit(X, y) for verbose in (False, True)
    )
    assert "loss" in capsys.readouterr().err
    assert quiet_model.loss_curve_ == verbose_model.loss_curve_


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({}, {"y": np.zeros(150)}, "only one class"),
        ({}, {"y": y[:-1]}, "150 rows but y"),
        ({}, {"y": np.where(y, y, np.nan)}, "NaN in row 0"),
        ({}, {"y": np.array(["a", None] * 75)}, "missing label"),
        ({}, {"y": ["a", np.nan] * 75}, "missing label"),
        ({}, {"groups": [1, None] * 75}, "groups is missing in row 1"),
        ({}, {"X": X[:0], "y": y[:0]}, "empty"),
        ({}, {"X": X * np.inf}, "infinity"),
        ({}, {"sample_weight": y - 1}, "negative"),
        ({}, {"X_val": X}, "both X_val and y_val"),
        ({}, {"X_val": X, "y_val": y + 1}, "class 3, which y lacks"),
        (
            {"scaling": None, "bounds": (1e30, 1e31), "activation": "relu"},
            {"X": X * 1e20},
            "overflows float32",
        ),
        ({"solver": "sgd"}, {}, "no method 'sgd'"),
        ({"solver_options": {"memroy": 3}}, {}, "Did you mean 'memory'"),
        ({"solver": "lm", "loss": "log_loss"}, {}, "squared_error"),
        ({"loss": "poisson"}, {}, "loss must be one of"),
        ({"alpha": -1}, {}, "alpha must be"),
        ({"max_iter": 0}, {}, "max_iter must be"),
        ({"tol": -1}, {}, "tol must be"),
        ({"init": "xavier"}, {}, "init must be"),
        ({"scaling": "z"}, {}, "scaling must be"),
        ({"validation_fraction": 1}, {}, "validation_fraction must be"),
        ({"class_weight": {7: 1}}, {}, "names 7"),
    ],
)
def test_invalid_input_raises(parameters, data, message):
    with pytest.raises(ValueError, match=message):
        BoundedMLPClassifier(**parameters).fit(**{"X": X, "y": y} | data)
