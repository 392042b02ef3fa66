"""Every method on standard problems with known minima."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, lsq_linear

from boundnet import minimize
from boundnet.optimize.status import Status
from tests.optimize.objectives import LeastSquaresObjective, Spy, quartic, rosenbrock
from tests.optimize.problems import KNOWN_MINIMA, load_problem

BOUNDED_VARIANTS = {
    "lbfgs": ("lbfgs", {}),
    "aann": ("aann", {}),
    "aann-paper": ("aann", {"rules": "paper"}),
    "wcnn": ("wcnn", {}),
    "rprop": ("rprop", {"maxfun": 1000}),
}
UNCONSTRAINED_VARIANTS = {
    "cg-descent": ("cg-descent", {}),
    "cg-descent-paper": ("cg-descent", {"rules": "paper"}),
    "nmcg": ("nmcg", {}),
    "nmcg-monotone": ("nmcg", {"form": "monotone"}),
    "nmcg-classical": ("nmcg", {"form": "classical"}),
}
NONSEPARABLE = "Rprop scales each variable separately, so a narrow diagonal valley takes over 1,000 steps"
EXPECTED_FAILURES = {
    ("rprop", name): NONSEPARABLE for name in ["HS1", "HS38", "HATFLDA", "LOGROS", "MDHOLE", "PALMER2B"]
}
# Runs that reach the minimum value, but whose convergence depends on the processor's rounding.
ALLOWED_STALLS = {
    ("wcnn", "PALMER1"): "SciPy's line search requires a decrease in f. With f = 1.2e4 and curvature up to "
    "7.7e6, the decrease that remains at a gradient norm of 2.5e-4 can be less than the rounding error of f"
}


def assert_solved(problem, name, result, may_stall):
    value, gradient = problem.function(result.x)
    assert result.fun == value
    if may_stall and result.status is Status.STALLED:
        assert value == pytest.approx(KNOWN_MINIMA[name][1], rel=1e-9)
        return
    assert result.success
    assert problem.compute_projected_gradient_norm(result.x, gradient) <= 1e-6
    atol = 1e-9 if name == "BQPGABIM" else 1e-6
    assert any(value == pytest.approx(known, rel=1e-6, abs=atol) for known in KNOWN_MINIMA[name][1:])


@pytest.mark.parametrize("name", KNOWN_MINIMA)
@pytest.mark.parametrize("variant", BOUNDED_VARIANTS)
def test_box_problem(variant, name):
    (method, options) = BOUNDED_VARIANTS[variant]
    problem = load_problem(name)
    spy = Spy(problem.function)
    if (variant, name) in EXPECTED_FAILURES:
        options = {"maxfun": 30}
    result = minimize(spy, problem.x0, jac=True, bounds=problem.bounds, method=method, options=options)
    assert np.all((problem.bounds.lb <= spy.points) & (spy.points <= problem.bounds.ub))
    assert result.nfev == len(spy.points)
    if (variant, name) in EXPECTED_FAILURES:
        assert not result.success
        assert result.fun == min(spy.values)
    else:
        assert_solved(problem, name, result, may_stall=(variant, name) in ALLOWED_STALLS)


def wood(x):
    a, b, c, d = x
    value = 100 * (b - a * a) ** 2 + (1 - a) ** 2 + 90 * (d - c * c) ** 2 + (1 - c) ** 2
    value += 10.1 * ((b - 1) ** 2 + (d - 1) ** 2) + 19.8 * (b - 1) * (d - 1)
    return value, np.array(
        [
            -400 * a * (b - a * a) - 2 * (1 - a),
            200 * (b - a * a) + 20.2 * (b - 1) + 19.8 * (d - 1),
            -360 * c * (d - c * c) - 2 * (1 - c),
            180 * (d - c * c) + 20.2 * (d - 1) + 19.8 * (b - 1),
        ]
    )


@pytest.mark.parametrize("name", ["HS1", "HS38", "CAMEL6", "HART6", "HATFLDC"])
@pytest.mark.parametrize("variant", UNCONSTRAINED_VARIANTS)
def test_unconstrained_problem(variant, name):
    (method, options) = UNCONSTRAINED_VARIANTS[variant]
    problem = load_problem(name)
    # The same functions written directly, since these take nmcg thousands of evaluations.
    function = {"HS1": rosenbrock, "HS38": wood}.get(name, problem.function)
    result = minimize(function, problem.x0, jac=True, method=method, options=options)
    assert result.success
    assert np.abs(problem.function(result.x)[1]).max() <= 1.001e-6
    assert result.fun == pytest.approx(KNOWN_MINIMA[name][1], abs=1e-6)


@pytest.mark.parametrize("method", ["lbfgs", "aann", "rprop", "wcnn", "lm"])
@given(seed=st.integers(0, 10**6), size=st.integers(1, 40))
def test_random_bounds_agree_with_lsq_linear(method, seed, size):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(3 * size + 2, size))
    targets = 3 * rng.normal(size=3 * size + 2)
    lower = rng.normal(size=size) / 3
    upper = lower + rng.exponential(size=size)
    lower[rng.random(size) < 0.2] = -np.inf
    upper[rng.random(size) < 0.2] = np.inf
    objective = LeastSquaresObjective(lambda x: (matrix @ x - targets, matrix), size, len(targets))
    result = minimize(objective, rng.normal(size=size), bounds=Bounds(lower, upper), method=method)
    assert result.success
    assert np.all((lower <= objective.points) & (objective.points <= upper))
    expected = lsq_linear(matrix, targets, (lower, upper), method="bvls", tol=1e-14).x
    np.testing.assert_allclose(result.x, expected, atol=2e-5)


@pytest.mark.parametrize("method", ["lbfgs", "aann", "cg-descent"])
@pytest.mark.parametrize("value_scale", [1e-100, 1e-12, 1.0, 1e12])
@pytest.mark.parametrize("x_scale", [1e-3, 1.0, 1e8])
def test_solution_is_scale_invariant(method, value_scale, x_scale):
    def evaluate_scaled(x):
        value, gradient = quartic(x / x_scale)
        return value_scale * value, value_scale / x_scale * gradient

    result = minimize(evaluate_scaled, np.full(5, -x_scale), jac=True, method=method)
    np.testing.assert_allclose(result.x / x_scale, np.arange(1, 6), rtol=5e-3)
