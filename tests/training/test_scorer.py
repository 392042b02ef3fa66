"""Validation losses, temperature scaling and conformity scores, on constructed raw predictions."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.metrics import log_loss, mean_squared_error

from boundnet.losses.registry import select_loss
from boundnet.preprocessing.schema import Schema
from boundnet.training.data import TrainingData
from boundnet.training.fold import FoldData
from boundnet.training.scorer import ValidationScorer


def make_scorer(targets, loss="auto", class_count=0, sample_weight=None, train=None, is_calibrated=True):
    """Return a scorer that validates on every row. `train` selects the rows that fit the target scaling."""
    targets = np.asarray(targets)
    row_indices = np.arange(len(targets))
    data = TrainingData(
        Schema((None,)),
        np.zeros((len(targets), 1)),
        targets if class_count else targets.reshape(len(targets), -1).astype(float),
        select_loss(loss, class_count),
        None if sample_weight is None else np.asarray(sample_weight, float),
        np.arange(class_count) if class_count else None,
    )
    fold = FoldData(data, row_indices if train is None else np.array(train), row_indices, "standard")
    return ValidationScorer([fold], uses_temperature_scaling=is_calibrated)


def test_regression_loss_is_the_weighted_squared_error_over_the_training_variance():
    targets = [0, 4, 10]
    raw = np.array([[1.0, 2.0, 7.0]])
    scorer = make_scorer(targets, sample_weight=[1, 1, 2], train=[0, 1])
    expected = mean_squared_error(targets, raw[0], sample_weight=[1, 1, 2]) / np.var([0, 4])
    assert scorer.compute_loss(raw) == pytest.approx(expected)


def test_loss_ignores_a_class_that_is_absent_from_the_training_rows():
    scorer = make_scorer([0, 1, 2], class_count=3, train=[0, 1], is_calibrated=False)
    probabilities = np.array([[0.5, 0.3, 0.2], [0.25, 0.25, 0.5], [0.9, 0.099, 0.001]])
    assert scorer.compute_loss(np.log(probabilities).T) == pytest.approx((np.log(2) + np.log(4)) / 2)


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("overconfidence", [0.7, 1.0, 2.5])
def test_inverse_temperature_minimizes_the_penalized_log_loss(class_count, overconfidence):
    rng = np.random.default_rng(0)
    row_count = 300
    true_logits = rng.normal(scale=1.5, size=(row_count, class_count))
    labels = np.argmax(true_logits + rng.gumbel(size=true_logits.shape), axis=1)
    logits = overconfidence * (true_logits - true_logits[:, :1])
    raw = logits.T[1:] if class_count == 2 else logits.T
    sample_weight = rng.uniform(0.5, 2, row_count)

    def compute_log_loss(factor):
        return log_loss(labels, softmax(factor * logits, axis=1), sample_weight=sample_weight)

    # The prior is Gaussian around 1, with the strength of 4 rows.
    expected = minimize_scalar(
        lambda factor: compute_log_loss(factor) + 4 / row_count * (factor - 1) ** 2 / 2, bounds=(0.1, 3)
    ).x
    scorer = make_scorer(labels, class_count=class_count, sample_weight=sample_weight)
    factor = scorer.fit_inverse_temperature(raw)
    assert factor == pytest.approx(expected, abs=1e-3)
    assert scorer.compute_loss(raw) == pytest.approx(compute_log_loss(factor))


@pytest.mark.parametrize(("margin", "expected"), [(1.0, 2.0), (-1.0, 0.25)])
def test_inverse_temperature_is_clipped_if_all_predictions_are_right_or_wrong(margin, expected):
    labels = np.arange(400) % 2
    raw = margin * (2.0 * labels[None] - 1)
    assert make_scorer(labels, class_count=2).fit_inverse_temperature(raw) == expected


@pytest.mark.parametrize(
    "parameters",
    [{"class_count": 2, "is_calibrated": False}, {"class_count": 2, "loss": "squared_error"}, {}],
)
def test_inverse_temperature_is_one_unless_a_log_loss_is_calibrated(parameters):
    assert make_scorer([0, 1], **parameters).fit_inverse_temperature(np.array([[5.0, -5.0]])) == 1


def test_conformity_scores_are_each_targets_sorted_residuals():
    scorer = make_scorer([[1, 10], [5, 20], [2, 60]])
    raw = np.array([[0.0, 7.0, 2.0], [30.0, 15.0, 20.0]])
    np.testing.assert_array_equal(scorer.compute_conformity_scores(raw), [[-2, -20], [0, 5], [1, 40]])


def test_poisson_conformity_scores_are_divided_by_the_predicted_deviation():
    # For the predicted means 2, 6 and 12, sqrt(mean + 0.25) is 1.5, 2.5 and 3.5.
    scores = make_scorer([5, 1, 19], "poisson").compute_conformity_scores(np.log([[2.0, 6.0, 12.0]]))
    np.testing.assert_allclose(scores[:, 0], [-2, 2, 2])


def test_conformity_scores_are_weighted_quantiles():
    # Three rows have a weight. Their CDF is 0.1, 0.4 and 1, and is inverted at 1/4, 2/4 and 3/4.
    scorer = make_scorer([1, 2, 3, -100], sample_weight=[1, 3, 6, 0])
    np.testing.assert_array_equal(scorer.compute_conformity_scores(np.zeros((1, 4)))[:, 0], [2, 3, 3])


def test_conformity_scores_are_limited_to_2000_quantiles():
    residuals = np.random.default_rng(0).normal(size=5000)
    scores = make_scorer(residuals).compute_conformity_scores(np.zeros((1, 5000)))
    expected = np.quantile(residuals, np.arange(1, 2001) / 2001, method="inverted_cdf")
    np.testing.assert_array_equal(scores[:, 0], expected)


def test_classifier_has_no_conformity_scores():
    assert make_scorer([0, 1], class_count=2).compute_conformity_scores(np.zeros((1, 2))) is None
