"""Non-finite values, bad scaling, wrong gradients and evaluation limits, for every method."""

import numpy as np
import pytest
from scipy.optimize import rosen

from boundnet import Status, minimize
from boundnet.optimize import METHODS
from tests.optimize.objectives import (
    BOUNDED_METHODS,
    GENERAL_METHODS,
    LeastSquaresObjective,
    Spy,
    make_logistic_objective,
    quartic,
    rosenbrock,
)

every_method = pytest.mark.parametrize("method", GENERAL_METHODS)
bounded_methods = pytest.mark.parametrize("method", BOUNDED_METHODS)
with_and_without_gradient = pytest.mark.parametrize("has_gradient", [True, False])


def run_minimize(function, x0, has_gradient=True, **arguments):
    with np.errstate(all="ignore"):
        return minimize(
            function if has_gradient else lambda x: function(x)[0], x0, jac=has_gradient, **arguments
        )


@every_method
@with_and_without_gradient
@pytest.mark.parametrize("start", [1.0, 0.9])
def test_infinite_on_the_bound(method, has_gradient, start):
    bounds = [(0, 2)] if METHODS[method].takes_bounds else None
    result = run_minimize(
        lambda x: (5 * x[0] - np.log(x[0]), 5 - 1 / x), [start], has_gradient, bounds=bounds, method=method
    )
    assert result.success
    assert result.x == pytest.approx(0.2, abs=1e-5)


@every_method
@with_and_without_gradient
@pytest.mark.parametrize("nonfinite_value", [np.inf, np.nan, -np.inf])
def test_nonfinite_region_beyond_the_minimum(method, has_gradient, nonfinite_value):
    result = run_minimize(
        lambda x: (nonfinite_value if x[0] > 0.6 else (x[0] - 0.5) ** 2, 2 * x - 1),
        [0],
        has_gradient,
        method=method,
    )
    assert result.success
    assert result.x == pytest.approx(0.5, abs=1e-5)


@every_method
def test_gradient_alone_not_finite_beyond_the_minimum(method):
    result = run_minimize(
        lambda x: ((x[0] - 0.5) ** 2, np.where(x > 0.6, np.nan, 2 * x - 1)), [0], method=method
    )
    assert result.success
    assert result.x == pytest.approx(0.5, abs=1e-5)


@every_method
def test_nonfinite_region_containing_the_minimum(method):
    result = run_minimize(
        lambda x: (np.nan if x[0] > 0.3 else (x[0] - 0.5) ** 2, 2 * x - 1), [0], method=method
    )
    assert result.status in (Status.NOT_FINITE, Status.STALLED)
    assert result.x == pytest.approx(0.3, abs=1e-3)


@every_method
@with_and_without_gradient
def test_always_nan(method, has_gradient):
    result = run_minimize(lambda x: (np.nan, x), [1, 2], has_gradient, method=method)
    assert (result.status, result.success, result.nfev) == (Status.NOT_FINITE, False, 1)
    assert "not finite" in result.message
    assert np.isnan(result.jac).all()


@every_method
@pytest.mark.parametrize("function", [rosenbrock, quartic, lambda x: (np.sin(x).sum(), np.cos(x))])
@pytest.mark.parametrize("has_bounds", [False, True])
def test_gradient_of_the_wrong_sign(method, function, has_bounds):
    bounds = (-2, 2) if has_bounds and METHODS[method].takes_bounds else None
    result = run_minimize(
        lambda x: (function(x)[0], -function(x)[1]), [-1.2, 1], method=method, bounds=bounds
    )
    assert result.status is Status.STALLED
    assert "Check the gradient" in result.message
    assert result.fun <= function(np.array([-1.2, 1]))[0]


@every_method
@with_and_without_gradient
@pytest.mark.parametrize(("factor", "offset"), [(1e-8, 0), (1, 1e10)])
def test_no_success_far_from_the_minimum(method, has_gradient, factor, offset):
    def function(x):
        value, gradient = rosenbrock(x)
        return factor * value + offset, factor * gradient

    for start in [(-1.2, 1), (2, -1), (0.5, 0.25)]:
        result = run_minimize(function, start, has_gradient, method=method, options={"maxiter": 300})
        if result.success or method in ("lbfgs", "aann", "cg-descent"):
            np.testing.assert_allclose(result.x, 1, atol=0.01 if result.success else 0.2)


@every_method
@pytest.mark.parametrize(
    "function",
    [
        lambda x: (-x.sum(), -np.ones(2)),
        lambda x: (-x @ x, -2 * x),
        lambda x: (-np.exp(x).sum(), -np.exp(x)),
        lambda x: ((x**3).sum() - 20 * x[0] ** 2, 3 * x**2 - [40 * x[0], 0]),
    ],
)
def test_unbounded_below(method, function):
    result = run_minimize(function, [-1.0, -2.0], method=method)
    assert result.status is Status.UNBOUNDED
    assert not result.success


@every_method
@pytest.mark.parametrize("maxfun", [1, 10, 51, 52, 160])
def test_maxfun_includes_finite_differences(method, maxfun):
    spy = Spy(rosen)
    result = minimize(spy, np.zeros(50), method=method, options={"maxfun": maxfun})
    assert result.status is Status.MAX_EVALUATIONS
    assert result.nfev == len(spy.points) <= maxfun
    assert result.fun == rosen(result.x)


@every_method
def test_maxfun_returns_the_best_evaluated_point(method):
    for maxfun in range(1, 50):
        spy = Spy(rosenbrock)
        result = minimize(spy, np.full(6, -1.0), jac=True, method=method, options={"maxfun": maxfun})
        assert result.nfev == len(spy.points) <= maxfun
        assert result.fun == min(spy.values) == rosen(result.x)
        np.testing.assert_array_equal(result.jac, rosenbrock(result.x)[1])


@bounded_methods
@with_and_without_gradient
def test_every_evaluation_is_inside_the_bounds(method, has_gradient):
    bounds = np.array([(0.1, 0.7), (-0.3, 0.1), (3.1, 3.3), (0.3, 0.3), (1 / 3, 1 / 3 + 1e-9), (0.1, 7.7)])
    spy = Spy(quartic)
    result = run_minimize(spy, np.full(6, 0.2), has_gradient, bounds=bounds, method=method)
    assert result.success
    assert np.all((bounds[:, 0] <= spy.points) & (spy.points <= bounds[:, 1]))
    np.testing.assert_allclose(result.x, np.clip(np.arange(1, 7), *bounds.T), atol=1e-5)


@every_method
@pytest.mark.parametrize("result_type", [np.float32, float])
@pytest.mark.parametrize("offset", [0, 1, 1000])
def test_float32_without_a_gradient(method, result_type, offset):
    def function(x):
        return result_type(np.sum((x.astype(np.float32) - np.float32(1.7)) ** 2) + np.float32(offset))

    result = minimize(function, [0.3, -2.0, 5.0], method=method)
    np.testing.assert_allclose(result.x, 1.7, atol=1e-3 if result.success else 0.03)
    assert result.success or offset > 0


@every_method
@pytest.mark.parametrize("jac", [True, None, "separate"])
def test_objective_that_mutates_x(method, jac):
    def run_method(x_factor):
        def make_function(result_index):
            def function(x):
                result = quartic(x)[result_index]
                x *= x_factor
                return result

            return function

        fun = make_function(slice(None) if jac is True else 0)
        return minimize(fun, np.zeros(3), jac=make_function(1) if jac == "separate" else jac, method=method)

    np.testing.assert_equal(dict(run_method(np.nan)), dict(run_method(1.0)))


@every_method
def test_objective_that_reuses_its_gradient_array(method):
    stored = np.empty(3)

    def function(x):
        value, stored[:] = quartic(x)
        return value, stored

    np.testing.assert_equal(*(dict(run_minimize(f, np.zeros(3), method=method)) for f in (function, quartic)))


@pytest.mark.parametrize("method", METHODS)
def test_callbacks(method):
    def run_method(callback):
        return minimize(make_logistic_objective(), np.zeros(12), method=method, callback=callback)

    stored = []
    baseline = run_method(None)
    with_callback = run_method(stored.append)
    np.testing.assert_equal(dict(baseline), dict(with_callback))
    assert len(stored) == baseline.nit
    assert not np.shares_memory(stored[0], stored[1])
    assert [make_logistic_objective().evaluate_point(x, None) for x in stored] == list(
        baseline.history["value"]
    )

    def stop_at_second_iteration(intermediate_result):
        if intermediate_result.nit == 2:
            raise StopIteration

    stopped = run_method(stop_at_second_iteration)
    assert (stopped.status, stopped.success, stopped.nit) == (Status.STOPPED, False, 2)
    assert stopped.keys() == baseline.keys()
    assert stopped.fun <= baseline.history["value"][:2].min()


@pytest.mark.parametrize("method", [*BOUNDED_METHODS, "lm"])
def test_every_variable_fixed(method):
    result = minimize(make_logistic_objective(), np.zeros(12), bounds=(0.5, 0.5), method=method)
    assert (result.success, result.nit, result.nfev, result.residual) == (True, 0, 1, 0)
    assert np.all(result.x == 0.5)
    assert np.isfinite(result.jac).all()
    assert minimize(rosen, [0, 0], bounds=(2, 2), method="lbfgs" if method == "lm" else method).fun == 401


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("pair", "cause"),
    [((np.nan, 1), "NaN"), ((2, 1), "lower bound exceeds"), ((np.inf, None), "no finite number")],
)
def test_bad_bounds_name_the_variable(method, pair, cause):
    with pytest.raises(ValueError, match=f"variable 1 .*{cause}"):
        minimize(rosen, [0, 0], bounds=[(0, 1), pair], method=method)


def test_lm_shortens_a_step_that_is_not_finite():
    with np.errstate(all="ignore"):
        objective = LeastSquaresObjective(lambda x: (np.log(5 * x), np.diag(1 / x)), 1, 1)
        result = minimize(objective, [1.9], bounds=(0, 2), method="lm")
    assert result.success
    assert result.x == pytest.approx(0.2)


def test_lm_with_wrong_jacobian_small_scale_and_nan():
    wrong = minimize(LeastSquaresObjective(lambda x: (x - 1, -np.eye(2)), 2, 2), [3, 4], method="lm")
    assert wrong.status is Status.STALLED
    tiny = minimize(
        LeastSquaresObjective(lambda x: (1e-6 * (x - 1), 1e-6 * np.eye(2)), 2, 2), [3, 4], method="lm"
    )
    np.testing.assert_allclose(tiny.x, 1, atol=1e-5)
    assert (
        minimize(LeastSquaresObjective(lambda x: (x * np.nan, np.eye(2)), 2, 2), [3, 4], method="lm").nfev
        == 1
    )


@pytest.mark.parametrize("method", ["lbfgs", "aann"])
@pytest.mark.parametrize(
    ("function", "start", "expected", "atol"),
    [
        (lambda x: 5e5 * x[0] - np.log(x[0]), 1e-5, 2e-6, 1e-9),
        (lambda x: np.exp(x[0] - 1e6) - (x[0] - 1e6), 1e6 + 2, 1e6, 1e-3),
        (lambda x: np.exp(1e4 * x[0]) - 1e4 * x[0], 1e-4, 0, 1e-10),
    ],
)
def test_differences_adapt_to_a_variable_on_another_scale(method, function, start, expected, atol):
    with np.errstate(all="ignore"):
        result = minimize(function, [start], method=method)
    assert result.x == pytest.approx(expected, abs=atol)


def test_difference_steps_lengthen_for_a_large_objective_value():
    result = minimize(lambda x: 1e9 + (x - [1, 2]) @ (x - [1, 2]), [0, 0])
    assert result.success
    np.testing.assert_allclose(result.x, [1, 2], atol=1e-5)
