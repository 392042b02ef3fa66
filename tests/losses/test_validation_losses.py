"""Each loss's `compute_validation_losses` against `sklearn.metrics`."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from boundnet.losses.registry import LOSSES, find_loss

ROW_COUNT = 12


def compute_poisson_deviance(y_true, y_pred, sample_weight):
    """Return the mean over outputs, since scikit-learn's deviance takes one output."""
    pairs = zip(y_true.T, y_pred.T, strict=True)
    return np.mean([metrics.mean_poisson_deviance(*pair, sample_weight=sample_weight) for pair in pairs])


INVERSE_LINKS = {
    "linear": lambda raw: raw,
    "exp": np.exp,
    "logistic": expit,
    "softmax": lambda raw: softmax(raw, axis=1),
}
# The metric and the output counts to test, by loss and link. Huber's loss is validated by absolute error.
ORACLES = {
    ("squared_error", "linear"): (metrics.mean_squared_error, (1, 3)),
    ("huber", "linear"): (metrics.mean_absolute_error, (1, 3)),
    ("poisson", "exp"): (compute_poisson_deviance, (1, 3)),
    ("log_loss", "logistic"): (metrics.log_loss, (1,)),
    ("log_loss", "softmax"): (metrics.log_loss, (2, 4)),
    ("squared_error", "logistic"): (metrics.mean_squared_error, (1, 3)),
    ("squared_error", "softmax"): (metrics.mean_squared_error, (2, 4)),
}


def make_targets(loss, output_count, rng):
    """Return one-hot classes or counts that include 0, of shape (rows, outputs)."""
    if not loss.link.gives_probabilities:
        return rng.integers(5, size=(ROW_COUNT, output_count)).astype(float)
    class_count = max(output_count, 2)
    return np.eye(class_count)[np.arange(ROW_COUNT) % class_count, -output_count:]


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: type(loss).__name__)
def test_row_losses_match_scikit_learn(loss):
    rng = np.random.default_rng(0)
    metric, output_counts = ORACLES[loss.name, loss.link.name]
    for output_count in output_counts:
        raw = rng.normal(scale=2, size=(ROW_COUNT, output_count))
        targets = make_targets(loss, output_count, rng)
        predictions = INVERSE_LINKS[loss.link.name](raw)
        # A one-hot sample weight selects the loss of one row.
        expected = [metric(targets, predictions, sample_weight=weights) for weights in np.eye(ROW_COUNT)]
        np.testing.assert_allclose(loss.compute_validation_losses(raw.T, targets.T), expected, rtol=1e-9)


def test_binary_log_loss_is_exact_for_extreme_logits():
    raw = np.array([[1000.0, -1000.0, 50.0]])
    targets = np.array([[0.0, 1.0, 1.0]])
    actual = find_loss("log_loss", "logistic").compute_validation_losses(raw, targets)
    np.testing.assert_allclose(actual, [1000, 1000, np.exp(-50)], rtol=1e-12)


def test_multinomial_log_loss_is_exact_for_extreme_logits():
    raw = np.array([[1000.0, 1000.0], [-1000.0, 1000.0]])
    targets = np.array([[0.0, 0.0], [1.0, 1.0]])
    actual = find_loss("log_loss", "softmax").compute_validation_losses(raw, targets)
    np.testing.assert_allclose(actual, [2000, np.log(2)], rtol=1e-12)
