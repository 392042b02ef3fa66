import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.datasets import load_iris, make_regression

from boundnet import BoundedMLPClassifier, BoundedMLPRegressor

X, y = load_iris(return_X_y=True)
BOUNDED_SOLVERS = ["lbfgs", "aann", "rprop", "lm", "wcnn"]


def fit_classifier(**parameters):
    return BoundedMLPClassifier((5,), **{"random_state": 0, "max_iter": 100} | parameters).fit(X, y)


@pytest.mark.parametrize("init", ["fan-in", "nguyen-widrow", "nguyen-widrow-shrink"])
@pytest.mark.parametrize("solver", BOUNDED_SOLVERS)
def test_bounds_hold_exactly_in_float32(solver, init):
    model = fit_classifier(solver=solver, bounds=0.1, init=init)
    assert max(np.abs(array).max() for array in model.coefs_ + model.intercepts_) == 0.1
    assert model.bounds_ == (-0.1, 0.1)


@pytest.mark.parametrize("solver", BOUNDED_SOLVERS)
def test_every_solver_fits_the_path_and_reports_reusable_bounds(solver):
    model = fit_classifier(solver=solver, max_iter=320)
    assert model.score(X, y) > 0.95
    assert np.all(np.diff(model.path_["bound"]) > 0)
    selected_bound = model.path_["bound"][model.path_["share"] == 1]
    for matrix, (lower, upper) in zip(model.coefs_, model.bounds_, strict=True):
        assert np.all((lower <= matrix) & (matrix <= upper))
    assert model.bounds_[-1][1] == pytest.approx(selected_bound / np.sqrt(5))
    np.testing.assert_equal(fit_classifier(solver=solver, bounds=model.bounds_).bounds_, model.bounds_)


@pytest.mark.parametrize("solver", ["cg-descent", "nmcg"])
def test_unconstrained_solver_stops_early_and_rejects_bounds(solver):
    model = fit_classifier(solver=solver)
    assert model.bounds_ is None
    assert len(model.validation_curve_) == model.n_iter_
    assert fit_classifier(solver=solver, bounds=None).validation_curve_ is None
    with pytest.raises(ValueError, match=r"takes no bounds.*'aann'"):
        fit_classifier(solver=solver, bounds=1)


@pytest.mark.parametrize("solver", ["lbfgs", "aann", "lm"])
def test_linear_model_with_per_weight_bounds_matches_lsq_linear(solver):
    X_linear, y_linear = make_regression(60, 5, noise=10, bias=20, random_state=0)
    lower, upper = np.array([[0, -np.inf, 7, -5, 200.0], [30, 10, 7 + 1e-13, np.inf, np.inf]])[:, :, None]
    model = BoundedMLPRegressor(
        (),
        bounds=[(lower, upper)],
        scaling=None,
        dtype="float64",
        solver=solver,
        solver_options={"max_step": None},
    ).fit(X_linear, y_linear)
    expected = lsq_linear(
        np.c_[X_linear, np.ones(60)], y_linear, (np.append(lower, -np.inf), np.append(upper, np.inf)), "bvls"
    )
    np.testing.assert_allclose(np.append(model.coefs_[0], model.intercepts_[0]), expected.x, atol=1e-4)


def test_each_form_of_bounds_is_applied():
    by_layer = fit_classifier(bounds=[0.2, (None, 0.3)], bias_bounds=0)
    assert by_layer.bounds_ == [(-0.2, 0.2), (-np.inf, 0.3)]
    assert by_layer.coefs_[1].max() == 0.3 < -by_layer.coefs_[1].min()
    assert not np.any(np.concatenate(by_layer.intercepts_))

    assert min(array.min() for array in fit_classifier(bounds=(0, None)).coefs_) == 0

    lower = [np.full((4, 5), -1.0), np.full((5, 3), -2.0)]
    upper = [np.ones((4, 5)), 2]
    lower[0][2] = upper[0][2] = 0.25
    with_fixed_weights = fit_classifier(bounds=(lower, upper))
    np.testing.assert_array_equal(with_fixed_weights.coefs_[0][2], 0.25)
    assert with_fixed_weights.score(X, y) > 0.9

    assert fit_classifier(bounds=(0, 1), bias_bounds=None).intercepts_[1].min() < 0


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ((1, -1), "infeasible"),
        (-1, "cannot be negative"),
        (np.nan, "NaN"),
        ([1, 1, 1], "has 2 layers"),
        ([-1, 1], "write a tuple"),
        ([0, 1], "write a tuple"),
        ([np.ones((5, 4)), 1], r"shape \(5, 4\)"),
        ("tight", "must be a number"),
        ((0, 1, 2), "must be a number"),
        (True, "must be a number"),
    ],
)
def test_invalid_bounds_raise(bounds, message):
    with pytest.raises(ValueError, match=message):
        fit_classifier(bounds=bounds)
