import numpy as np
import pytest
import scipy.optimize

from boundnet import minimize
from boundnet.optimize import Solver
from tests.optimize.objectives import make_logistic_objective


@pytest.mark.parametrize("memory", [1, 3, 10])
@pytest.mark.parametrize("fixed_count", [0, 4])
def test_direction_is_that_of_dense_bfgs_on_the_free_variables(memory, fixed_count):
    objective = make_logistic_objective()
    x = np.full(12, 0.5)
    objective.natural_step = 100.0  # With the scale known, the pairs are not corrected.
    lower = np.full(12, -np.inf)
    upper = np.full(12, np.inf)
    lower[:fixed_count] = upper[:fixed_count] = 0.5
    solver = Solver(objective, x, lower, upper, options={"memory": memory})
    pairs = []
    g = np.empty(12)
    make_logistic_objective().evaluate_point(x, g)
    for _ in range(12):
        call_count = len(objective.points)
        solver.run(1)
        if pairs:
            s, y = pairs[-1]
            inverse = np.eye(s.size) * (s @ y) / (y @ y)
            for s, y in pairs[-memory:]:
                update_matrix = np.eye(s.size) - np.outer(s, y) / (s @ y)
                inverse = update_matrix @ inverse @ update_matrix.T + np.outer(s, s) / (s @ y)
            expected = -inverse @ g[fixed_count:]
            actual = (objective.points[call_count] - x)[fixed_count:]
            assert np.linalg.norm(actual - expected) <= 1e-4 * np.linalg.norm(expected)
        previous_g = g.copy()
        s = solver.iterate - x
        x = solver.iterate
        make_logistic_objective().evaluate_point(x, g)
        pairs.append((s[fixed_count:], (g - previous_g)[fixed_count:]))


def test_many_variables_reach_their_bounds_in_one_step():
    center = np.linspace(-5, 5, 1000)
    result = minimize(
        lambda x: ((x - center) @ (x - center), 2 * (x - center)), 0 * center, jac=True, bounds=(-1, 1)
    )
    assert result.nit <= 4
    np.testing.assert_allclose(result.x, center.clip(-1, 1), atol=1e-6)


def test_diagonal_scaling_handles_variables_in_different_units():
    scale = np.logspace(0, 5, 40)
    arguments = {"fun": lambda x: (x @ (scale * x), 2 * scale * x), "x0": np.ones(40), "jac": True}
    baseline = scipy.optimize.minimize(**arguments, method="L-BFGS-B", options={"ftol": 0, "gtol": 1e-6})
    result = minimize(**arguments)
    assert result.success
    assert result.nfev < baseline.nfev / 4


def test_float32_pairs_handle_a_condition_number_of_1e10():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    root = np.logspace(-2, 3, 5)[:, None] * rotation
    result = minimize(
        lambda x: ((root @ x) @ (root @ x), 2 * root.T @ (root @ x)), np.ones(5), jac=True, tol=1e-9
    )
    assert result.success
    np.testing.assert_allclose(result.x, 0, atol=1e-5)
