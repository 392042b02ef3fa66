"""A vanishing gradient at saturated outputs is reported as `Status.SATURATED`, not as convergence."""

import numpy as np
import pytest

from boundnet import BoundedMLPClassifier, NetworkObjective, Status, minimize
from boundnet.optimize import METHODS

X = np.random.default_rng(0).normal(size=(60, 2))
LABELS = (X[:, 0] > 0).astype(int)
TARGETS = np.eye(2)[LABELS]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("output", ["logistic", "softmax"])
def test_every_solver_reports_saturated_outputs(method, output):
    objective = NetworkObjective(X, TARGETS, (3,), output=output)
    x0 = np.zeros(objective.n_weights)
    x0[-2:] = [40, -40]  # The output biases.
    result = minimize(objective, x0, method=method)
    assert result.status is Status.SATURATED
    assert not result.success
    assert result.fun == pytest.approx(LABELS.mean())


def test_one_saturated_output_is_reported_after_the_other_is_fitted():
    objective = NetworkObjective(X, TARGETS, (), output="logistic")
    x0 = np.zeros(objective.n_weights)
    x0[-1] = -40
    result = minimize(objective, x0)
    assert result.status is Status.SATURATED
    assert result.fun == pytest.approx(LABELS.mean() / 2, abs=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimator_reports_saturated_outputs():
    model = BoundedMLPClassifier((3,), loss="squared_error", bounds=1, bias_bounds=(30, 40), random_state=0)
    assert model.fit(X, LABELS).status_ is Status.SATURATED


def test_outputs_saturated_at_their_targets_converge():
    objective = NetworkObjective(X + np.sign(X), TARGETS, ())
    result = minimize(objective, np.zeros(objective.n_weights))
    assert result.fun < 1e-4
    assert result.status is Status.CONVERGED


def test_calibrated_probability_of_a_rare_class_converges():
    targets = np.arange(500) == 0
    objective = NetworkObjective(np.zeros((500, 1)), targets.astype(float), (), dtype="float64")
    result = minimize(objective, np.zeros(2), tol=1e-9)
    assert 1 / (1 + np.exp(-result.x[-1])) == pytest.approx(1 / 500, rel=0.01)
    assert result.status is Status.CONVERGED


def test_saturation_ignores_rows_with_zero_sample_weight():
    weights = np.array([0, 0, 0, 0, 40, -40.0])  # Predicts class 0 for every row.
    assert NetworkObjective(X, TARGETS, ()).is_saturated(weights)
    assert not NetworkObjective(X, TARGETS, (), sample_weight=1 - LABELS).is_saturated(weights)
