import numpy as np
import pytest
from scipy.optimize import least_squares

from boundnet import minimize
from boundnet.optimize import Solver
from tests.optimize.objectives import LeastSquaresObjective, make_logistic_objective

RIDGES = {"none": 0.0, "even": 0.05, "mixed": np.tile([0.0, 0.05, 0.05, 0.3], 5)}


@pytest.mark.parametrize("row_count", [80, 9], ids=["primal", "dual"])
@pytest.mark.parametrize("bound", [0.3, np.inf])
@pytest.mark.parametrize("ridge", RIDGES)
def test_agrees_with_least_squares(row_count, bound, ridge):
    objective = make_logistic_objective(row_count, 20, RIDGES[ridge])
    root = np.sqrt(objective.ridge)
    expected = least_squares(
        lambda x: np.r_[objective.function(x)[0], root * x],
        np.zeros(20),
        lambda x: np.r_[objective.function(x)[1], np.diag(root)],
        (-bound, bound),
        **dict.fromkeys(["ftol", "xtol", "gtol"], 1e-15),
    )
    result = minimize(objective, np.zeros(20), bounds=(-bound, bound), method="lm", tol=1e-10)
    assert result.success
    assert result.fun == pytest.approx(2 * expected.cost / row_count, rel=1e-9, abs=1e-15)
    assert np.abs(objective.points).max() <= bound


@pytest.mark.parametrize("row_count", [80, 9], ids=["primal", "dual"])
def test_steps_solve_the_damped_normal_equations(row_count):
    objective = make_logistic_objective(row_count, 20, RIDGES["mixed"])
    x = np.full(20, 0.1)
    solver = Solver(objective, x, method="lm")
    for mu in (1e-3, 1e-4):
        e, jacobian = objective.function(x)
        matrix = jacobian.T @ jacobian + np.diag(objective.ridge + mu)
        x = x - np.linalg.solve(matrix, jacobian.T @ e + objective.ridge * x)
        solver.run(1)
        np.testing.assert_allclose(solver.iterate, x, rtol=1e-7)


def test_rejects_a_problem_above_max_gigabytes():
    with pytest.raises(ValueError, match=r"60 GB for its 50,000 x 50,000.*'lbfgs'"):
        minimize(LeastSquaresObjective(None, 50_000, 10**6), np.zeros(50_000), method="lm")
