"""Hand-worked sequences for AANN. Helpers that take only a record run as plain Python."""

import numpy as np
import pytest

from boundnet import NetworkObjective, minimize
from boundnet.optimize import Solver
from boundnet.optimize.methods.aann.projection import (
    record_lipschitz_estimate,
    record_step,
    update_cyclic_step,
    update_memory_length,
    update_reference_value,
)
from boundnet.optimize.methods.aann.state import CONJUGATE, PROJECTION, AannOptions, AannState
from boundnet.optimize.methods.aann.switching import (
    is_undecided,
    switch_after_conjugate,
    switch_after_projection,
)
from boundnet.optimize.options import get_option_fields
from boundnet.optimize.records import make_structure
from tests.optimize.objectives import Spy, rosenbrock
from tests.optimize.problems import load_problem


def make_state(rules="asa", **fields):
    state = make_structure(AannState)(**fields)
    option_names = get_option_fields(AannOptions)
    options = {name: value for name, value in fields.items() if name in option_names}
    AannOptions(rules=rules, **options).write_to_record(state)
    return state


def test_defaults_are_tables_4_to_6():
    printed = {"eta_min": 1e-20, "eta_max": 1e20, "lipschitz_min": 1e-3, "lipschitz_max": 1e8, "cycle": 4}
    printed |= {
        "horizon_min": 3,
        "horizon_max": 15,
        "sigma": 1e-4,
        "sigma1": 0.1,
        "sigma2": 0.9,
        "delta": 0.4,
    }
    printed |= {"mu": 0.1, "rho": 0.5, "n1": 2, "n2": 1}
    assert printed.items() <= vars(AannOptions()).items()


def test_first_steps_on_a_quadratic():
    # f = (x^2 + 4 y^2)/2 from (2, 1): g = (2, 4) and eta = 2/4, so the trial (1, -1) clips to (1, -0.5).
    # Then s = (-1, -1.5) and y = (-1, -6), so eta = 3.25/10; g = (1, -2) gives (0.675, 0.15).
    spy = Spy(lambda x: (0.5 * x @ (x * [1, 4]), x * [1, 4]))
    result = minimize(spy, [2, 1], jac=True, bounds=(-0.5, 3), method="aann")
    np.testing.assert_allclose(spy.points[:3], [(2, 1), (1, -0.5), (0.675, 0.15)])
    first = result.history[0]
    assert (first["value"], first["phase"], first["horizon"], first["on_bound"]) == (1, 1, 8, 1)
    assert first["residual"] == 2


@pytest.mark.parametrize("rules", ["paper", "asa"])
@pytest.mark.parametrize("target_scale", [1.0, 1e3])
def test_first_step_on_a_network_is_one_percent_of_the_largest_weight(rules, target_scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 3))
    objective = NetworkObjective(X, target_scale * X[:, 0], (4,), output="linear")
    x0 = rng.normal(size=objective.n_weights)
    solver = Solver(objective, x0, method="aann", options={"rules": rules, "max_step": None})
    solver.run(1)
    assert np.abs(solver.iterate - x0).max() == pytest.approx(0.01 * np.abs(x0).max())


def test_paper_rules_use_the_fixed_cycle_of_equation_6():
    # The step was truncated, and s and y are parallel: either would end ASA's cycle.
    state = make_state("paper", eta=7, ss=4, sy=2, yy=1, ends_cycle=1)
    step_lengths = []
    for _ in range(4):
        record_step(state, 1.0, False)
        update_cyclic_step(state, 0.5, 0.01)
        step_lengths.append(state.eta)
    assert step_lengths == [7, 7, 7, 2]


def test_memory_length_follows_step_4_across_phases():
    problem = load_problem("BIGGSB1")
    points = [problem.x0]
    options = {"rules": "paper"}
    history = minimize(
        problem.function,
        problem.x0,
        (),
        "aann",
        True,
        problem.bounds,
        callback=points.append,
        options=options,
    ).history
    gradients = [problem.function(x)[1] for x in points]
    estimates = np.linalg.norm(np.diff(gradients, axis=0), axis=1) / np.linalg.norm(
        np.diff(points, axis=0), axis=1
    )
    expected = [8]
    for k in range(1, len(history)):
        changes = np.sign(np.diff(estimates[max(k - 3, 0) : k]))
        is_updated = history["phase"][k] == PROJECTION and abs(changes.sum()) == 2
        expected.append(np.clip(expected[-1] - changes[0], 3, 15) if is_updated else expected[-1])
    assert history["horizon"].tolist() == expected
    is_entry = np.diff(history["phase"]) < 0
    assert np.any(history["horizon"][1:][is_entry] != 8)


def test_stall_after_a_nonmonotone_increase_resumes_from_the_best_point():
    options = {"n1": 10**6, "patience": 5}
    assert minimize(rosenbrock, np.full(8, -1.0), jac=True, method="aann", options=options).success


def test_backtracking_interpolates():
    # f = (x - 3)^2 from 4: eta = 4/2 gives the trial 0, where f = 9. The parabola's vertex is at t = 1/4.
    spy = Spy(lambda x: ((x[0] - 3) ** 2, 2 * (x - 3)))
    minimize(spy, [4], jac=True, method="aann")
    assert np.ravel(spy.points).tolist() == [4, 0, 3]


@pytest.mark.parametrize(
    ("fields", "eta", "cycle_step_count"),
    [
        ({"cycle_step_count": 3}, 7, 3),
        ({"cycle_step_count": 4}, 2, 0),
        ({"cycle_step_count": 1, "ends_cycle": 1}, 2, 0),
        ({"cycle_step_count": 1, "yy": 1.05}, 2, 0),  # The cosine is 2/(2 sqrt(1.05)) = 0.976.
        ({"cycle_step_count": 1, "yy": 1.06}, 7, 1),
        ({"cycle_step_count": 5, "sy": -1}, 7, 5),
        ({"cycle_step_count": 6, "sy": -1}, 50, 0),  # min(1, 0.5)/0.01
        ({"cycle_step_count": 4, "sy": 1e-30}, 1e20, 0),
    ],
)
def test_cyclic_step(fields, eta, cycle_step_count):
    state = make_state(**{"eta": 7, "ss": 4, "sy": 2, "yy": 9} | fields)
    update_cyclic_step(state, 0.5, 0.01)
    assert (state.eta, state.cycle_step_count) == (eta, cycle_step_count)


@pytest.mark.parametrize(("f_max", "expected"), [(10, 6), (9, 9)])
def test_reference_resets_after_three_steps_without_a_new_best(f_max, expected):
    # The best value is 4 and the maximum since then 6. That maximum is taken if f_max - 4 > (8/3) 2.
    state = make_state("paper", memory_length=8, reference_value=10, best_value=10, max_value_since_best=10)
    for value in (4, 6, 5):
        record_step(state, value, True)
        assert update_reference_value(state, value, 10) == 10
    record_step(state, 5.5, True)
    assert update_reference_value(state, 5.5, f_max) == expected
    assert state.steps_since_best == 0


@pytest.mark.parametrize(
    ("full_step_count", "f_max", "expected"), [(41, 2, 2), (40, 2, 10), (41, 3, 10), (41, 1, 10)]
)
def test_reference_tightens_after_forty_full_steps(full_step_count, f_max, expected):
    # With f = 1 it tightens when 10 - 1 > (40/8)(f_max - 1) > 0.
    state = make_state(memory_length=8, reference_value=10, full_step_count=full_step_count)
    update_reference_value(state, 1, f_max)
    assert state.reference_value == expected


@pytest.mark.parametrize(
    ("rules", "cycle_step_count", "expected"), [("paper", 0, 3), ("asa", 0, 10), ("asa", 1, 3)]
)
def test_only_asa_relaxes_the_reference_at_the_start_of_a_cycle(rules, cycle_step_count, expected):
    state = make_state(rules, memory_length=8, reference_value=10, cycle_step_count=cycle_step_count)
    assert update_reference_value(state, 1, 3) == expected


def test_memory_length_follows_the_lipschitz_estimates():
    state = make_state(memory_length=8, ss=1, horizon_min=7, horizon_max=10)
    memory_lengths = []
    for estimate in (9, 8, 7, 6, 5, 5, 6, 7, 8, 9, 10, 1e-4, 1e-5, 1e-6):
        state.yy = estimate**2
        record_lipschitz_estimate(state)
        update_memory_length(state)
        memory_lengths.append(state.memory_length)
    # The last three estimates are clipped to lipschitz_min, so they are equal.
    assert memory_lengths == [8, 8, 9, 10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 7]


@pytest.mark.parametrize(
    ("has_undecided", "free_gradient_norm", "unchanged_step_count", "active_set_change_count", "phase", "mu"),
    [
        (False, 0.09, 0, 1, PROJECTION, 0.05),  # Step 9
        (False, 0.10, 0, 1, CONJUGATE, 0.1),  # Step 11
        (True, 0.5, 0, 0, PROJECTION, 0.1),
        (True, 0.5, 1, 0, CONJUGATE, 0.1),  # Step 15
        (True, 0.5, 5, 1, PROJECTION, 0.1),
        (True, 0.09, 5, 0, PROJECTION, 0.1),
    ],
)
def test_switch_after_phase_one(
    has_undecided, free_gradient_norm, unchanged_step_count, active_set_change_count, phase, mu
):
    state = make_state(
        phase=PROJECTION, current_mu=0.1, projected_gradient_norm=1, free_gradient_norm=free_gradient_norm
    )
    state.unchanged_step_count = unchanged_step_count
    state.active_set_change_count = active_set_change_count
    switch_after_projection(state, has_undecided)
    assert (state.phase, state.current_mu, state.is_phase_start) == (phase, mu, phase == CONJUGATE)


@pytest.mark.parametrize(
    ("has_undecided", "free_gradient_norm", "new_active_count", "phase", "restart"),
    [
        (False, 0.09, 0, PROJECTION, True),  # Step 21
        (True, 0.5, 1, PROJECTION, True),  # Step 25
        (True, 0.5, 2, CONJUGATE, True),  # Step 27
        (False, 0.5, 1, CONJUGATE, True),
        (True, 0.5, 0, CONJUGATE, False),  # Step 29
    ],
)
def test_switch_after_phase_two(has_undecided, free_gradient_norm, new_active_count, phase, restart):
    state = make_state(
        phase=CONJUGATE, current_mu=0.1, projected_gradient_norm=1, free_gradient_norm=free_gradient_norm
    )
    switch_after_conjugate(state, has_undecided, new_active_count)
    assert (state.phase, state.is_phase_start) == (phase, restart)


@pytest.mark.parametrize(
    ("g", "lower_distance", "upper_distance", "paper", "asa"),
    [(3, 9, 9, True, True), (1, 9, 9, False, False), (3, 9, 1, False, True), (-3, 9, 1, False, False)],
)
def test_undecided_set(g, lower_distance, upper_distance, paper, asa):
    assert [
        is_undecided(g, lower_distance >= 8, upper_distance >= 8, 2, nearest) for nearest in (True, False)
    ] == [paper, asa]


def test_undecided_threshold_keeps_asa_in_phase_one_for_longer():
    def get_first_phases(rules):
        def evaluate_scaled(x):
            return tuple(1e-3 * part for part in rosenbrock(x))

        result = minimize(evaluate_scaled, [-1.2, 1], jac=True, method="aann", options={"rules": rules})
        return list(result.history["phase"][:3])

    assert (get_first_phases("paper"), get_first_phases("asa")) == ([1, 2, 2], [1, 1, 2])


def test_phase_one_is_nonmonotone_unless_memory_length_is_one():
    def get_history(**options):
        options |= {"n1": 10**6, "maxiter": 60}
        rows = minimize(rosenbrock, np.full(8, -1.0), jac=True, method="aann", options=options).history
        return rows[rows["phase"] == 1]

    assert len(set(get_history()["horizon"])) > 1
    assert np.any(np.diff(get_history()["value"]) > 0)
    monotone = get_history(horizon_min=1, horizon_max=1, rules="paper")
    assert set(monotone["horizon"]) == {1}
    assert np.all(np.diff(monotone["value"]) <= 0)
