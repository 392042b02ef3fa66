import dataclasses
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boundnet import minimize
from boundnet.optimize import METHODS, Solver
from boundnet.optimize.conjugate import ASA, PAPER, StepProducts, compute_beta
from boundnet.optimize.function import FunctionObjective
from boundnet.optimize.methods.aann.state import CONJUGATE
from boundnet.optimize.workspace import _DIRECTION_ROW
from tests.optimize.objectives import Spy, rosenbrock
from tests.optimize.problems import load_problem


@given(seed=st.integers(0, 10**6), theta=st.sampled_from([1.0, 2.0]), rules=st.sampled_from([ASA, PAPER]))
def test_direction_satisfies_sufficient_descent(seed, theta, rules):
    previous_g, g, d = np.random.default_rng(seed).normal(size=(3, 4))
    d *= -np.sign(d @ previous_g)
    y = g - previous_g
    state = SimpleNamespace(theta=theta, rules=rules, delta=0.4)
    beta = compute_beta(
        state, StepProducts(d @ y, d @ g, y @ y, y @ g, previous_g @ previous_g), d @ previous_g, d @ d
    )
    assert g @ (beta * d - g) <= -(1 - 1 / (4 * theta)) * (g @ g) * (1 - 1e-9)


@pytest.mark.parametrize(("rules", "expected"), [(PAPER, -1 / (2 * 0.4)), (ASA, 0.4 * -3 / 4)])
def test_beta_is_clipped_to_its_lower_limit(rules, expected):
    state = SimpleNamespace(theta=1, rules=rules, delta=0.4)
    assert compute_beta(state, StepProducts(dy=1, dg=0, yy=1, yg=-100, previous_gg=9), -3, 4) == expected


def test_a_quadratic_takes_as_many_steps_as_it_has_variables():
    scale = np.array([1.0, 3, 10, 30, 100])
    result = minimize(lambda x: (x @ (scale * x), 2 * scale * x), np.ones(5), jac=True, method="cg-descent")
    assert result.success
    assert result.history["value"][3] > 0.1
    assert result.history["value"][4] < 1e-8


@pytest.fixture
def take_bounded_step(monkeypatch):
    """Return a function that takes one Phase II step from (1, 1), with no preceding Phase I step."""
    method = dataclasses.replace(METHODS["cg-descent"], takes_bounds=True)
    monkeypatch.setattr("boundnet.optimize.solver.find_method", lambda name: method)

    def take_step(function, upper, **options):
        solver = Solver(
            FunctionObjective(function, True, (), 2),
            [1, 1],
            None,
            upper,
            options={"rules": "paper", **options},
        )
        solver.run(1)
        return solver.iterate

    return take_step


def make_quadratic(center):
    return Spy(lambda x: ((x - center) @ (x - center) / 2, x - center))


def test_projected_search_crosses_a_bound_in_one_trial(take_bounded_step):
    # d = (4, 4) and phi'(0) = -32. The probe at t = 0.0005 fits a parabola with its minimum at t = 1.
    # P(5, 5) = (2, 5) decreases f from 16 to 4.5, by more than 3.2, and has phi'(1) = 0.
    quadratic = make_quadratic([5, 5])
    np.testing.assert_allclose(take_bounded_step(quadratic, [2, np.inf]), (2, 5))
    np.testing.assert_allclose(quadratic.points[:3], [(1, 1), (1.002, 1.002), (2, 5)])


def test_projected_search_omits_active_variables_from_the_derivative(take_bounded_step):
    # d = (9, 1), f = 41 and phi'(0) = -82, so sufficient decrease is 8.2 t. The first variable stops at 1.5.
    # t = 1 decreases f by 4.875 only. There phi' = 0, so h' runs from -73.8 to 8.2: the secant step is 0.9.
    # That decreases f by 4.87 < 7.38. Bisection gives t = 0.45, with 4.72 >= 3.69 and phi' = -0.55 >= -73.8.
    quadratic = make_quadratic([10, 2])
    np.testing.assert_allclose(take_bounded_step(quadratic, [1.5, np.inf]), (1.5, 1.45))
    np.testing.assert_allclose(quadratic.points[2:], [(1.5, 2), (1.5, 1.9), (1.5, 1.45)])


def test_projected_search_accepts_the_end_of_the_path(take_bounded_step):
    # phi' = -2 until both variables reach their bounds at t = 1, so no shorter step has enough curvature.
    assert take_bounded_step(lambda x: (-x.sum(), -np.ones(2)), [2, 2]).tolist() == [2, 2]


def test_max_step_overrides_the_curvature_condition(take_bounded_step):
    # d = (30, 40), so a step of length 1 has t = 0.02 and phi'(t) = 0.98 phi'(0).
    np.testing.assert_allclose(take_bounded_step(make_quadratic([31, 41]), [9, 9], max_step=1), (1.6, 1.8))


@pytest.mark.parametrize("rules", ["paper", "asa"])
def test_phase_two_steps_satisfy_the_wolfe_conditions_on_the_projected_path(rules):
    """The exception: the approximate conditions may replace sufficient decrease once they are enabled."""
    crossing_count = 0
    for name in ["HS1", "HS38", "HATFLDB", "BIGGSB1", "CHENHARK", "EXPLIN", "OBSTCLAE", "JNLBRNGA"]:
        problem = load_problem(name)
        lower = problem.bounds.lb
        upper = problem.bounds.ub
        objective = FunctionObjective(problem.function, True, (), problem.x0.size)
        solver = Solver(objective, problem.x0, lower, upper, "aann", {"rules": rules})
        solver.run(0)
        while solver.status.name == "RUNNING":
            x = solver.iterate
            solver.run(1)
            if solver.history["phase"][-1] != CONJUGATE:
                continue
            state = solver._workspace.method_state
            d = solver._workspace._rows[_DIRECTION_ROW]
            z = solver.iterate
            np.testing.assert_allclose(z, np.clip(x + state.step_length * d, lower, upper), atol=1e-12)
            crossing_count += not np.allclose(z, x + state.step_length * d)
            initial_value, initial_gradient = problem.function(x)
            value, gradient = problem.function(z)
            initial_derivative = initial_gradient @ d
            derivative = gradient @ (d * ((lower < z) & (z < upper)))
            assert derivative >= 0.9 * initial_derivative
            if value - initial_value > 0.1 * state.step_length * initial_derivative:
                assert state.uses_approximate_wolfe
                assert value <= initial_value + 1e-6 * state.average_magnitude
                assert derivative <= -0.8 * initial_derivative
        assert solver.status.success
    assert crossing_count > 0


def test_steps_meet_the_wolfe_conditions():
    points = [np.full(6, -1.0)]
    minimize(rosenbrock, points[0], jac=True, method="cg-descent", callback=points.append, tol=1e-4)
    for x, z in pairwise(points):
        (f, g) = rosenbrock(x)
        (value, gradient) = rosenbrock(z)
        s = z - x
        assert gradient @ s >= 0.9 * (g @ s)
        assert value - f <= 0.1 * (g @ s) or (value <= f * (1 + 1e-5) and gradient @ s <= -0.8 * (g @ s))
