import numpy as np
import pytest
from sklearn import metrics

from boundnet.evaluation.metrics import compute_macro_f1, compute_regression_errors, compute_scores


@pytest.mark.parametrize("class_count", [2, 5])
def test_classification_scores_equal_scikit_learn(class_count):
    rng = np.random.default_rng(0)
    y_true = rng.integers(class_count, size=60)
    probabilities = rng.dirichlet(np.ones(class_count), 60)
    probabilities[0] = np.eye(class_count)[y_true[0] - 1]  # The true class has probability 0.
    y_pred = probabilities.argmax(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred),
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred),
        "log_loss": metrics.log_loss(y_true, probabilities),
    }
    if class_count == 2:
        expected["auc"] = metrics.roc_auc_score(y_true, probabilities[:, 1])
    assert compute_scores(y_true, probabilities) == pytest.approx(expected)


def test_macro_f1_ignores_classes_absent_from_both_arrays():
    y_true = np.array([0, 0, 2, 2, 4])
    y_pred = np.array([0, 2, 2, 5, 0])
    assert compute_macro_f1(y_true, y_pred) == metrics.f1_score(y_true, y_pred, average="macro")


def test_regression_scores_match_hand_computed_values():
    scores = compute_scores(np.array([0.0, 4.0]), np.array([1.0, 1.0]))
    assert list(scores.items()) == [("r2", -0.25), ("rmse", np.sqrt(5)), ("mae", 2)]


def test_regression_errors_pool_all_targets():
    assert compute_regression_errors(np.zeros((2, 2)), np.array([[1, 7], [1, 7]])) == {"rmse": 5, "mae": 4}


def test_r2_and_auc_are_nan_for_constant_targets():
    assert np.isnan(compute_scores(np.ones(2), np.array([1.0, 2.0]))["r2"])
    scores = compute_scores(np.zeros(2, int), np.array([[0.9, 0.1], [0.2, 0.8]]))
    assert np.isnan(scores["auc"])
    assert scores["balanced_accuracy"] == 0.5
